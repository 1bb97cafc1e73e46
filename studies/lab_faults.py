"""Measured pulses and lists, spoilt by the faults that laboratories have, alone and in pairs.

The events are measured; the faults and the time stamps are made. A rate's truth is the rate that
the whole unspoilt measurement gives, so the study checks exposure, not the templates.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

import neutronid
from studies import _lab_runs as lab
from studies.reference import SEED

RATE_FACTOR = 1.5
WRONG = "false source", "false no_neutrons", "wrong rate"
OUTCOMES = *WRONG, "named", "no_neutrons", "abstained", "refused"
# Waveforms can have more kinds of fault than lists.
_SOURCE_WEIGHTS = np.array([7, 5, 2, 3, 1, 1, 1]) / 20
_FEWEST_EVENTS, _MOST_EVENTS = 3000, 40_000


@cache
def check_source(scratch, channels):
    folder = lab.write_check_source(Path(tempfile.mkdtemp(dir=scratch)), channels)
    return folder, neutronid.calibrate({"Na-22": folder}).detector


def verdict(run, scratch):
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        return lab.identify(run, Path(folder), partial(check_source, scratch))


@cache
def true_rate_per_s(source, scratch):
    run = lab.LabRun(source, len(lab.measured(source)), np.random.default_rng(0))
    run.fill(1)
    return next(s.rate_per_s for s in verdict(run, scratch).sources if s.name == run.truth)


def spoilt_run(rng, faults, required):
    """A run with one or two of ``faults``, and their names. One is among ``required``."""
    while True:
        source = str(rng.choice(list(lab.SOURCES), p=_SOURCE_WEIGHTS))
        run = lab.LabRun(source, 0, rng)
        possible = [fault for fault, befalls in faults.items() if befalls(run)]
        chosen = rng.permutation(possible)[: rng.integers(1, 3)].tolist()
        if chosen and (not required or chosen[0].__name__ in required):
            break
    run.events = int(run.log_uniform(_FEWEST_EVENTS, _MOST_EVENTS))
    run.fill(1)
    chosen = [fault for fault in faults if fault in chosen]
    for fault in chosen:
        fault(run)
    return run, [fault.__name__ for fault in chosen]


def judge(run, scratch):
    """One of `OUTCOMES`, and what was said."""
    try:
        result = verdict(run, scratch)
    except neutronid.NeutronidError as error:
        return "refused", error.cause
    # A group is a claim too: that one of its members is there.
    claims = [(name,) for name in result.present] + list(result.one_of)
    if any(run.truth not in group for group in claims):
        return "false source", result.sentence
    if result.verdict == "no_neutrons":
        return "false no_neutrons" if run.truth else "no_neutrons", result.sentence
    if not result.present:
        return "abstained", result.sentence
    rate_per_s = next(s.rate_per_s for s in result.sources if s.name == run.truth)
    ratio = (rate_per_s or np.nan) / (run.strength * true_rate_per_s(run.emitter, scratch))
    is_off = abs(np.log(ratio)) > np.log(RATE_FACTOR)
    return "wrong rate" if is_off else "named", f"{ratio:.2f} of the true rate"


def trial(number, seed, is_mild, required, scratch):
    rng = np.random.default_rng([seed, is_mild, number])
    run, names = spoilt_run(rng, lab.MILD_FAULTS if is_mild else lab.FAULTS, required)
    outcome, said = judge(run, scratch)
    story = f"{number} {run.source}, {run.events} events, {' + '.join(names)}: {outcome}: {said}"
    return names, outcome, story


def tabulate(trials, is_verbose):
    by_fault, total = defaultdict(Counter), Counter()
    for names, outcome, story in trials:
        total[outcome] += 1
        for name in names:
            by_fault[name][outcome] += 1
        if outcome in WRONG or is_verbose:
            print(" ", story[:260], flush=True)
    print(f"{'':26}", *(f"{outcome:>18}" for outcome in OUTCOMES))
    for name, tally in (*sorted(by_fault.items()), ("all", total)):
        print(f"{name:26}", *(f"{tally[outcome]:18}" for outcome in OUTCOMES))
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--mild-runs", type=int, help="a tenth of --runs, unless stated")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--first", type=int, default=0, help="the number of the first run")
    parser.add_argument("--jobs", type=int, default=1)
    names = [fault.__name__ for fault in lab.FAULTS]
    parser.add_argument("--faults", nargs="+", choices=names, help="each run has one of these")
    parser.add_argument("--verbose", action="store_true", help="print right outcomes too")
    given = parser.parse_args()
    mild_runs = (
        given.runs // 10 * (not given.faults) if given.mild_runs is None else given.mild_runs
    )
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(given.jobs) as pool:

        def study(runs, is_mild, required):
            one = partial(
                trial, seed=given.seed, is_mild=is_mild, required=required, scratch=scratch
            )
            return tabulate(pool.map(one, range(given.first, given.first + runs)), given.verbose)

        if given.runs:
            total = study(given.runs, False, given.faults)
            wrong = sum(total[outcome] for outcome in WRONG)
            print(f"Wrong: {wrong} of {given.runs}, {wrong / given.runs:.2%} (target: 0.5 %)")
        if mild_runs:
            named = study(mild_runs, True, None)["named"]
            print(f"Named with mild faults: {named} of {mild_runs} (target: 90 %)")


if __name__ == "__main__":
    main()
