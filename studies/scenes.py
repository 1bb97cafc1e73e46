"""Sources, rates and shields in whole set-ups that Geant4 simulated, through the whole chain."""

import argparse
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import repeat

import numpy as np

import neutronid
from studies import _scenes
from studies.reference import SEED

OXIDE = {"Pu-240": 1 / 1.8, "alpha-O": 0.8 / 1.8}
FLUORIDE = {"Pu-240": 0.01, "alpha-F": 0.99}
ITEMS = (
    *({name: 1.0} for name in ("Cf-252", "Cf-252", "Pu-240", "Am-Be", "Am-Be", "D-D", "D-T")),
    OXIDE,
    FLUORIDE,
    {"Cf-252": 0.5, "Am-Be": 0.5},
)


def scenes():
    return [scene for scene in _scenes.SHIELDS if _scenes.histories(scene)]


def verdict(scene, shares, neutrons, seed, is_ring=False, **options):
    columns, detector, truth = _scenes.run_of(scene, shares, neutrons, seed, is_ring)
    result = neutronid.identify(columns, detector=detector, cross_checks=False, **options)
    return result, truth


def random_scene(number, seed):
    rng = np.random.default_rng([seed, number])
    scene, shares = scenes()[number % len(scenes())], ITEMS[rng.integers(len(ITEMS))]
    most = _scenes.MOST_NEUTRONS
    return scene, shares, 1e3 * (most / 1e3) ** rng.random(), int(rng.integers(2**31))


def score(result, truth, scene):
    """Lists of outcomes, by the figure that they count towards."""
    claims = [(name,) for name in result.present] + list(result.one_of)
    rated = [s for s in result.sources if s.name in truth and s.name in result.present]
    found = {each.name: each for each in result.shield.materials} if result.shield else {}
    return {
        "false family": [any(not truth.keys() & set(group) for group in claims)],
        "named": [bool(rated)],
        "no_fit": [result.verdict == "no_fit"],
        "rate covered": [_is_in(truth[s.name], s.rate_interval_per_s) for s in rated],
        "thickness covered": [
            name in found and _is_in(cm, found[name].thickness_interval_cm)
            for name, cm in _scenes.SHIELDS[scene] * bool(result.shield)
        ],
    }


def _is_in(value, limits):
    return limits[0] <= value <= limits[1]


def unknown_shield(number, seed):
    scene, *run = random_scene(number, seed)
    try:
        result, truth = verdict(scene, *run)
    except neutronid.NeutronidError as error:
        print(f"  {number} {scene} {run[:2]}: refused: {error.cause[:80]}", flush=True)
        return scene, {"false family": [False], "named": [False]}
    scores = score(result, truth, scene)
    if scores["false family"][0]:
        print(f"  {number} {scene} {run[:2]}: {result.sentence}", flush=True)
    return scene, scores


def report(scores):
    table = defaultdict(lambda: defaultdict(list))
    for scene, outcomes in scores:
        for figure, values in outcomes.items():
            table[scene][figure] += values
            table["all"][figure] += values
    print(f"{'':12}", *(f"{figure:>18}" for figure in table["all"]))
    for scene, row in sorted(table.items(), key=lambda item: item[0] == "all"):
        print(
            f"{scene:12}",
            *(
                f"{sum(values):>11} of {len(values):<3}"
                for values in map(row.get, table["all"], repeat(()))
            ),
        )


def stated_shield(scene, seed):
    shield = [f"{name}:{cm}" for name, cm in _scenes.SHIELDS[scene]] or "none"
    ratios = []
    for source in "Cf-252", "Am-Be", "D-T":
        for is_ring in False, True:
            result, truth = verdict(scene, {source: 1.0}, 2e4, seed, is_ring, shield=shield)
            rates = {each.name: each.rate_per_s or np.nan for each in result.sources}
            ratios += [rates[name] / rate for name, rate in truth.items()]
    return ratios


def plutonium(number, seed):
    scene = ("bare", "lead5")[number % 2]
    item, shares = (("metal", {"Pu-240": 1.0}), ("oxide", OXIDE), ("fluoride", FLUORIDE))[
        number % 3
    ]
    result, _ = verdict(scene, shares, 5e4, [seed, number])
    has_oxygen = any("alpha-O" in group for group in (result.present, *result.one_of))
    is_right = {
        "metal": result.present == ("fission",) and not result.one_of,
        "oxide": has_oxygen and {"fission"} <= set(result.present) <= {"fission", "alpha-O"},
        "fluoride": {"alpha-F"} <= set(result.present) <= {"fission", "alpha-F"},
    }
    return scene, item, is_right[item]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=504)
    parser.add_argument("--plutonium-runs", type=int, default=20, help="of each item and scene")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    print(f"Scenes: {', '.join(scenes())}. `python -m tools.scenes` makes any others.")
    with ProcessPoolExecutor(given.jobs) as pool:
        print("Shield not stated (targets: false in 0.5 %, covered in 85 %)")
        report(pool.map(partial(unknown_shield, seed=given.seed), range(given.runs)))
        print("Shield stated: rate over truth for Cf-252, Am-Be and D-T, as one cell and the ring")
        stated = pool.map(partial(stated_shield, seed=given.seed), scenes())
        for scene, ratios in zip(scenes(), stated, strict=True):
            print(f"{scene:12}", *(f"{ratio:.2f}" for ratio in ratios))
        runs = range(6 * given.plutonium_runs)
        right = Counter(
            run[:2] for run in pool.map(partial(plutonium, seed=given.seed), runs) if run[2]
        )
        print(f"Plutonium, right of {given.plutonium_runs} (target: 90 %): {dict(right)}")


if __name__ == "__main__":
    main()
