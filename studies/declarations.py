"""True and false declarations, in whole set-ups that Geant4 simulated, with no shield stated."""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import neutronid
from studies import _scenes
from studies.observables import METALS, NEUTRONS, made
from studies.reference import SEED
from studies.scenes import FLUORIDE, OXIDE, verdict

ITEMS = {name: {name: 1} for name in ("Cf-252", "Am-Be", "D-D", "D-T")}
ITEMS |= {"Pu-metal": {"Pu-240": 1}, "PuO2": OXIDE, "PuF4": FLUORIDE}
RATE = _scenes.RATE_PER_S
# What is there, and what is declared.
FALSE = {
    "another family": (({"Cf-252": 1}, "Am-Be"), ({"Am-Be": 1}, "Cf-252"), (OXIDE, "D-D")),
    "20 % of hidden Cf-252": (({"Am-Be": 0.8, "Cf-252": 0.2}, "Am-Be"),),
    "three times the rate": tuple(({name: 1}, {name: RATE / 3}) for name in ("Am-Be", "Cf-252")),
}


def true_declaration(number, seed):
    rng = np.random.default_rng([seed, number])
    scene, name = str(rng.choice(made(_scenes.SHIELDS))), str(rng.choice(list(ITEMS)))
    neutrons = 1e3 * (_scenes.MOST_NEUTRONS / 1e3) ** rng.random()
    is_ring, declared = rng.random() < 0.5, {name: RATE if rng.random() < 0.7 else None}
    try:
        result, _ = verdict(scene, ITEMS[name], neutrons, rng, is_ring, declared=declared)
    except neutronid.NeutronidError:
        return "refused"
    found = result.declaration
    if found.verdict == "inconsistent":
        print(f"  {number} {scene} {neutrons:.0f} {is_ring}: {found.reason}", flush=True)
    return found.verdict


def false_declaration(number, kind, seed):
    scene = made(METALS)[number % len(made(METALS))]
    shares, declared = FALSE[kind][number // 2 % len(FALSE[kind])]
    result, _ = verdict(scene, shares, NEUTRONS[True], [seed, number], True, declared=declared)
    return result.declaration.verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--true-runs", type=int, default=300)
    parser.add_argument("--runs", type=int, default=20, help="of each false declaration")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    with ProcessPoolExecutor(given.jobs) as pool:
        found = pool.map(partial(true_declaration, seed=given.seed), range(given.true_runs))
        print(f"True (target: 1 % inconsistent): {dict(Counter(found))}", flush=True)
        for kind in FALSE:
            job = partial(false_declaration, kind=kind, seed=given.seed)
            found = Counter(pool.map(job, range(given.runs)))
            print(f"Ring, 5 cm of metal, {kind} (target: 95 % inconsistent): {dict(found)}")


if __name__ == "__main__":
    main()
