"""The default beside charge comparison on measured EJ-309 waveforms (Z. Hartwig, MIT).

Each half of the Am-Be run is classified by the detector that was fitted to the other half, and the
cut in each bin lets 1 % of the Na-22 run through.
"""

from itertools import pairwise

import numpy as np

import neutronid
from neutronid.core.options.run import RunOptions
from neutronid.formats.opening import open_input
from neutronid.reduction.selection import Selection
from neutronid.reduction.streaming.applying import RunSpan, apply
from studies.reference import DATA

FOLDER = DATA / "measured" / "ej309-waveforms"
EDGES_KEVEE = (40, 80, 120, 200, 300, 500, 1000, 2000)
PLAIN_PASSING = (np.nan, 0.516, 0.649, 0.630, 0.644, 0.701, 0.658)
NEUTRON_SHARE = (np.nan, 0.555, 0.649, 0.626, 0.643, 0.698, 0.656)
"""By a plain analysis, with gates of -12, 16 and 180 ns and two Gaussians in each bin."""


def waveforms(name):
    selection = Selection(open_input(FOLDER / name, RunOptions()), RunOptions())
    first, *rest = selection.batches(selection.span)
    return first.followed_by(*rest)


def passing_shares(method):
    """By bin: the share of Am-Be events that pass, and their number."""
    ambe, na22 = waveforms("ambe.npz"), waveforms("na22.npz")
    halves = (0, len(ambe) // 2), (len(ambe) // 2, len(ambe))
    passed, events = np.zeros((2, len(EDGES_KEVEE) - 1))
    for fitted, judged in (halves, halves[::-1]):
        options = {"calibration": {"Na-22": FOLDER / "na22.npz"}, "events": fitted, "psd": method}
        detector = neutronid.reduce(FOLDER / "ambe.npz", **options).detector
        runs = [apply(run, detector, RunSpan(0, 1)) for run in (ambe.select(slice(*judged)), na22)]
        for index, (low, high) in enumerate(pairwise(np.array(EDGES_KEVEE) / 1000)):
            mixed, gammas = (
                run.p_neutron[
                    (run.flags == 0) & (run.light_mevee >= low) & (run.light_mevee < high)
                ]
                for run in runs
            )
            passed[index] += np.sum(mixed > np.quantile(gammas, 0.99))
            events[index] += len(mixed)
    return passed / events, events


def main():
    (default, events), (bands, _) = passing_shares("filter"), passing_shares("bands")
    rows = {
        "plain analysis": PLAIN_PASSING,
        "charge comparison, tuned": bands,
        "default": default,
        "  its standard error": np.sqrt(default * (1 - default) / events),
        "neutron share + 0.03": np.add(NEUTRON_SHARE, 0.03),
    }
    print("Am-Be events that pass at 1 % Na-22 leakage. Target: the default is within two errors")
    print("of both rows above it or higher, and below the last.")
    print(f"{'keVee':26}" + "".join(f"{f'{a}-{b}':>10}" for a, b in pairwise(EDGES_KEVEE)))
    for name, values in rows.items():
        print(f"{name:26}" + "".join(f"{value:10.3f}" for value in values))


if __name__ == "__main__":
    main()
