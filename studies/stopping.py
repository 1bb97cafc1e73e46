"""How often a watch stops on a false source, and how soon it stops on a true one.

Simulated CoMPASS lists grow, and go through the warm-up, the looks and the stopping rule of
`watch`. The scale is from a simulated Na-22 run, and each run's gain is off by a further 2 %.
Neutrons are counted in the usable band. A look is weighed with fewer draws than `watch` takes,
unless a false source is near being claimed: then it gets the full verdict.
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import neutronid
from neutronid.banks.candidates import load_candidates
from neutronid.core.errors import FitError, NeutronidError
from neutronid.core.options.fit import FitOptions, WatchOptions
from neutronid.core.options.run import RunOptions
from neutronid.core.progress import silent
from neutronid.formats.opening import open_input
from neutronid.inference.claims import claim
from neutronid.inference.submodels.comparison import QUICK
from neutronid.inference.verdict import identify_measurements
from neutronid.inference.weighing import compute_evidences
from neutronid.model.forward import build_forward
from neutronid.reduction.selection import Selection
from neutronid.watching.reduction import LiveReduction
from neutronid.watching.stopping import FIRST_LOOK, is_confident, next_look, usable_neutrons

FAMILIES = {
    "Cf-252": "fission",
    "Am-Be": "alpha-Be",
    "Am-B": "alpha-B",
    "Am-Li": "alpha-Li",
    "D-D": "D-D",
    "D-T": "D-T",
}
SCENES = [
    *(({name: 1e6}, None, stated) for stated in (None, "none") for name in FAMILIES),
    ({"Cf-252": 1e6}, "lead:5", None),
    ({"Cf-252": 1e6}, "polyethylene:10", None),
    ({"Am-Be": 1e6}, "iron:5", None),
    ({"Am-Be": 1e6}, "polyethylene:5", None),
    ({"Cf-252": 1e6, "Am-Be": 5e5}, None, None),
    ({"Cf-252": 1e6, "D-T": 1e5}, None, None),
    ({"Am-Be": 1e6, "D-D": 1e6}, None, None),
    ({"Na-22": 1e6}, None, None),
]
"""Sources, their shield, and what --shield says of it."""
MOST_EVENTS = 120_000
LAST_LOOK = 4096
GAIN_ERROR = 0.02
BY_NEUTRONS = 1500


@dataclass(frozen=True)
class Stretch:
    """The start of one run, cut from a long list."""

    segment: object
    first: int
    events: int
    gain: float

    def read(self, start, stop):
        batch = self.segment.read(self.first + start, self.first + stop)
        charge = batch.charge * np.float32(self.gain)
        return replace(batch, event_index=batch.event_index - self.first, charge=charge)


def stopping_claims(measurement, truth, bank, settings):
    ranking = compute_evidences(build_forward([measurement], bank, settings), settings, QUICK)
    sources = [
        SimpleNamespace(name=family, probability=ranking.probability([family]))
        for family in ranking.space.forward.families
    ]
    if any(each.probability > 0.9 and each.name not in truth for each in sources):
        result = identify_measurements([measurement], bank, settings)
    else:
        result = SimpleNamespace(sources=sources, **vars(claim(ranking)))
    return set(result.present) if is_confident(result, WatchOptions().confidence) else None


def watched(run, stretch, options, judge):
    """The neutrons at the stop and the claims; None if it does not stop."""
    live, events, look = LiveReduction(None, run.path), FIRST_LOOK, FIRST_LOOK
    while events <= stretch.events and look <= LAST_LOOK:
        so_far = replace(run, segments=(replace(stretch, events=events),))
        try:
            summary = live.summary(live.update(Selection(so_far, options), False, silent), silent)
        except FitError:
            events = int(1.2 * events)
            continue
        neutrons = usable_neutrons(summary.reduction.measurement)
        if neutrons >= look and not summary.obstacle:
            look = next_look(neutrons)
            with suppress(NeutronidError):
                if claims := judge(summary.reduction.measurement):
                    return neutrons, claims
        # The files are read far more often than they are judged.
        events = int(events * np.clip(look / max(neutrons, 1), 1.005, 1.5)) + 1
    return None


def true_families(sources):
    return {FAMILIES[name] for name in sources if name in FAMILIES}


def scene_runs(number, runs, options):
    sources, shield, stated = SCENES[number]
    judge = partial(
        stopping_claims,
        truth=true_families(sources),
        bank=load_candidates([], "EJ-309", None),
        settings=FitOptions(shield=stated, cross_checks=False),
    )
    with tempfile.TemporaryDirectory() as folder:
        scene = {"output": folder, "shield": shield, "waveforms": False, "seed": number + 1}
        neutronid.simulate(sources, **scene)
        trial = neutronid.reduce(folder, detector=options.detector)
        share = (usable_neutrons(trial.measurement) + 1) / trial.events
        length = min(int(1.15 * LAST_LOOK / share), MOST_EVENTS)
        neutronid.simulate(sources, events=length * runs, **scene)
        run = replace(open_input(Path(folder), options), channels={}, real_time_s=None)
        gains = np.random.default_rng(number).normal(1, GAIN_ERROR, runs)
        return [
            watched(run, Stretch(run.segments[0], at * length, length, gain), options, judge)
            for at, gain in enumerate(gains)
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs = max(parser.parse_args().runs // len(SCENES), 1)
    with tempfile.TemporaryDirectory() as folder:
        neutronid.simulate("Na-22", output=folder, events=100_000, waveforms=False)
        options = RunOptions(detector=neutronid.calibrate({"Na-22": folder}).detector, threads=1)
    false_stops, in_time_shares = 0, {None: [], "none": []}
    print(f"{runs} simulated runs of each {'':17} stopped false  by {BY_NEUTRONS}  median neutrons")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        results = pool.map(partial(scene_runs, runs=runs, options=options), range(len(SCENES)))
        for (sources, shield, stated), ends in zip(SCENES, results, strict=True):
            stops, truth = [end for end in ends if end], true_families(sources)
            false = [claims - truth for _, claims in stops if claims - truth]
            in_time = sum(count <= BY_NEUTRONS and claims <= truth for count, claims in stops)
            false_stops += len(false)
            if len(truth) == 1 and not shield:
                in_time_shares[stated].append(in_time / runs)
            median = f"{np.median([count for count, _ in stops]):8.0f}" if stops else ""
            name = " + ".join(sources) + (f" behind {shield}" if shield else "")
            name += f", --shield {stated}" if stated else ""
            counts = f"{len(stops):7} {len(false):5} {in_time:8}"
            print(f"{name:44} {counts} {median}", *sorted(set().union(*false)), flush=True)
    in_all = runs * len(SCENES)
    print(f"False source at the stop: {false_stops / in_all:.2%} of {in_all:,} (target: up to 1 %)")
    for stated, shares in in_time_shares.items():
        print(
            f"Bare single sources named by {BY_NEUTRONS:,} neutrons, shield {stated or 'unknown'}: "
            f"{np.mean(shares):.1%} (target: 90 %)"
        )


if __name__ == "__main__":
    main()
