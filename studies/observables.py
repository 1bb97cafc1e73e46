"""What the gamma lines and the coincidences add, in whole set-ups that Geant4 simulated.

No shield is stated. The ring counts 1e5 neutrons, and one cell 5e4. Shares are of the emission.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import neutronid
from studies import _scenes
from studies.reference import SEED
from studies.scenes import FLUORIDE, OXIDE, verdict

NEUTRONS = {True: 1e5, False: 5e4}
METALS = "lead5", "iron5"
# The ring or one cell, the scenes, the hidden source with its share, and the other source.
HIDDEN = (
    (True, ("bare",), "Cf-252", 0.05, "Am-Be"),
    (True, METALS, "Cf-252", 0.1, "Am-Be"),
    (False, ("bare",), "Cf-252", 0.5, "Am-Be"),
    (False, METALS, "Cf-252", 0.5, "Am-Be"),
    (False, ("bare",), "Am-Be", 0.1, "Cf-252"),
)
SHARES = 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01
# Gamma sources emit this many times as much as the neutron source.
CONFUSING = (
    ("bare", {"Am-Be": 1, "Cs-137": 30}),
    ("bare", {"Am-Be": 1, "Co-60": 10}),
    ("bare", {"Am-Be": 1, "thorium": 10}),
    ("lead5", {"D-T": 1}),
    ("poly10", {"D-T": 1}),
    ("poly10", {"Cf-252": 1}),
    # These are weaker, or their gammas' pile-up would bury the neutron band, and be refused.
    ("bare", {"Cf-252": 0.01, "fission gammas": 4}),
    ("bare", {"Pu-240": 0.01, "fission gammas": 4}),
)
PLAIN = (*({name: 1} for name in ("Cf-252", "Pu-240", "Am-Be", "D-D", "D-T")), OXIDE, FLUORIDE)
RATE_SCENES = "lead5", "iron5", "poly10", "water12"


def made(scenes):
    return [scene for scene in scenes if _scenes.histories(scene)]


def is_found(number, case, seed, share=None, ignore=()):
    is_ring, scenes, hidden, usual_share, other = case
    scene, share = made(scenes)[number % len(made(scenes))], share or usual_share
    shares = {hidden: share, other: 1 - share}
    try:
        result, truth = verdict(
            scene, shares, NEUTRONS[is_ring], [seed, number], is_ring, ignore=ignore
        )
    except neutronid.NeutronidError:
        return False
    return _scenes.FAMILIES[hidden] in result.present and set(result.present) <= truth.keys()


def faintest(job, runs, seed):
    """The least share that is found in nine of ten runs, by bisection over `SHARES`."""
    case, ignore = job
    low, high = 0, len(SHARES)
    while low < high:
        middle, misses = (low + high) // 2, 0
        for number in range(runs):
            misses += not is_found(number, case, seed, SHARES[middle], ignore)
            if misses > runs // 10:
                break
        low, high = (low, middle) if misses > runs // 10 else (middle + 1, high)
    return f"{SHARES[low - 1]:.0%}" if low else "none"


def false_family(number, seed):
    rng = np.random.default_rng([seed, number])
    scene, shares = CONFUSING[number // 2 % len(CONFUSING)]
    if number % 2:
        scene, shares = str(rng.choice(made(_scenes.SHIELDS))), PLAIN[rng.integers(len(PLAIN))]
    # A run holds at most about 1e6 gammas, to bound the time.
    most = _scenes.MOST_NEUTRONS
    if shares.keys() & set(_scenes.GAMMA_SOURCES):
        most = min(most, 1e6 * min(shares.values()) / sum(shares.values()))
    neutrons, is_ring = 1e3 * (most / 1e3) ** rng.random(), rng.random() < 0.5
    kind = f"{scene} {' + '.join(shares)}" if number % 2 == 0 else "others"
    try:
        result, truth = verdict(scene, shares, neutrons, rng, is_ring)
    except neutronid.NeutronidError as error:
        print(f"  {number} {scene} {shares}: refused: {error.cause[:80]}", flush=True)
        return kind, False, False
    claims = [(name,) for name in result.present] + list(result.one_of)
    is_false = any(not truth.keys() & set(group) for group in claims)
    if is_false:
        print(
            f"  {number} {scene} {shares} {neutrons:.0f} {is_ring}: {result.sentence}", flush=True
        )
    return kind, is_false, bool(truth.keys() & set(result.present))


def rate(number, seed):
    scene, is_ring = made(RATE_SCENES)[number % len(made(RATE_SCENES))], number // 4 % 2 == 0
    source = ("Cf-252", "Am-Be", "Pu-240", "D-T", "D-D")[number // 8 % 5]
    try:
        result, truth = verdict(scene, {source: 1}, NEUTRONS[is_ring], [seed, number], is_ring)
    except neutronid.NeutronidError:
        return scene, False, False
    ((name, true_rate),) = truth.items()
    found = next((each for each in result.sources if each.name == name), None)
    if found is None:
        return scene, False, False
    low, high = found.rate_interval_per_s or (0, 0)
    return scene, 1 / 1.5 <= (found.rate_per_s or 0) / true_rate <= 1.5, low <= true_rate <= high


def material(number, seed):
    item, shares = [*{"Cf-252": {"Cf-252": 1}, "metal": {"Pu-240": 1}, "oxide": OXIDE}.items()][
        number % 3
    ]
    result, truth = verdict("bare", shares, NEUTRONS[True], [seed, number], True)
    members = next(each for each in result.sources if each.name == "fission").members or {}
    nuclide = members.get(next(iter(shares)), 0) >= 0.95 or item == "oxide"
    return item, set(result.present) == truth.keys() and not result.one_of and nuclide


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["hidden", "false", "rates", "items", "table"])
    parser.add_argument("--runs", type=int, default=20, help="of each case")
    parser.add_argument("--false-runs", type=int, default=1008)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    runs, seed = given.runs, given.seed
    with ProcessPoolExecutor(given.jobs) as pool:
        for case in HIDDEN * ("hidden" in given.parts):
            found = sum(pool.map(partial(is_found, case=case, seed=seed), range(runs)))
            print(f"{_named(case)} at {case[3]:.0%}: found in {found} of {runs} (target: 90 %)")
        if "false" in given.parts:
            rows = list(pool.map(partial(false_family, seed=seed), range(given.false_runs)))
            _tally(rows, "a false family (target: 0.5 %)", "a true one named")
        if "rates" in given.parts:
            rows = list(pool.map(partial(rate, seed=seed), range(4 * runs)))
            _tally(rows, "rate within 1.5 times (target: 80 %)", "covered (target: 85 %)")
        if "items" in given.parts:
            _tally(list(pool.map(partial(material, seed=seed), range(3 * runs))), "told (90 %)")
        for case in HIDDEN * ("table" in given.parts):
            ignored = {"all": (), "no gammas": ["gamma"]}
            if case[0]:
                ignored |= {"no pairs": ["coincidences"], "neither": ["gamma", "coincidences"]}
            jobs = [(case, ignore) for ignore in ignored.values()]
            shares = pool.map(partial(faintest, runs=runs // 2, seed=seed), jobs)
            print(f"Faintest {_named(case)}: {dict(zip(ignored, shares, strict=True))}", flush=True)


def _named(case):
    is_ring, scenes, hidden, _, other = case
    return f"{hidden} beside {other}, {'ring' if is_ring else 'one cell'}, {'/'.join(made(scenes))}"


def _tally(rows, *titles):
    print(f"Runs, and those with: {'; '.join(titles)}")
    for kind, runs in [*Counter(row[0] for row in rows).items(), ("all", len(rows))]:
        own = np.array([row[1:] for row in rows if kind in ("all", row[0])])
        print(f"  {kind:32} {runs:5}", *(f"{count:5}" for count in own.sum(axis=0)), flush=True)


if __name__ == "__main__":
    main()
