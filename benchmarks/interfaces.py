"""Every command, in Python and as a process, for a cell and an array, at one size and ten times it.

The runs are simulated. Compiling and making templates are left out; `benchmarks.targets` has those.
A command whose work does not depend on the run's length is timed once.
"""

import argparse
import compileall
import os
import tempfile
from contextlib import chdir
from typing import NamedTuple

import neutronid
from benchmarks._timing import BARS_LIST, CELL, CELLS, FRESH, command, process, seconds


class Job(NamedTuple):
    label: str
    function: str
    arguments: list
    keywords: dict
    grows: bool = True


def jobs(setup, run, events):
    scale, output = {"detector": setup.detector}, {"output": FRESH}
    training = [
        Job("psd train", "psd_train", [run], scale | output),
        Job("psd evaluate", "psd_evaluate", [run], scale | {"labels": f"{run}/truth.parquet"}),
    ]
    if setup is CELLS:
        return training
    verdict, reduced = scale | setup.physics, f"{run}-reduced"
    fitted = verdict | {"detector": f"{reduced}/detector.toml"}
    spectrum, made = f"{reduced}/recoil.csv", {"source": "Pu-Be=1e7", "events": events}
    no_waveforms = {"no_waveforms": True} if setup.digitizer.get("waveforms") is False else {}
    check = {"calibration": setup.check_source, "output": f"{FRESH}/scale.toml"}
    material = setup.physics or {"scintillator": "organic-glass"}
    files = {"figures": "svg", "export": "n42"} | output
    either = [
        Job("simulate", "simulate", [], made | setup.described | no_waveforms | output),
        Job("inspect", "inspect", [run], {}),
        Job("calibrate", "calibrate", [], check | setup.layout, False),
        Job("reduce", "reduce", [run], scale | output),
        Job("identify a run", "identify", [run], verdict),
        Job("  with a declaration", "identify", [run], verdict | {"declared": "Pu-Be"}, False),
        Job("  with every file", "identify", [run], verdict | files, False),
        Job("identify its events", "identify", [f"{reduced}/events.parquet"], material),
        Job("identify its spectrum", "identify", [spectrum], fitted, False),
        Job("unfold", "unfold", [run], verdict | output),
        Job("watch, to its stop", "watch", [run], verdict | output | {"idle_s": 0.1}),
        Job("bank add", "bank_add", ["bank.json", spectrum], {"name": "x", "replace": True}, False),
        Job("bank build, cached", "bank_build", [], verdict, False),
        Job("bank show", "bank_show", ["bank.json"], output, False),
        Job("plan", "plan", [spectrum], fitted, False),
    ]
    return either if no_waveforms else [*either, *training, Job("demo", "demo", [], output, False)]


def costs(job, is_warm):
    """The seconds in Python, and the seconds and megabytes of the command."""
    own = {key: value for key, value in job.keywords.items() if key != "no_waveforms"}
    own |= {"waveforms": False} if "no_waveforms" in job.keywords else {}
    call = getattr(neutronid, job.function)
    times_s = [seconds(call, *job.arguments, **own) for _ in range(1 if is_warm else 2)]
    return times_s[-1], *process(command(job.function, *job.arguments, **job.keywords))


def table(setup, sizes, only):
    pairs = zip(*(jobs(setup, f"{setup.name}-{n}", n) for n in sizes), strict=True)
    if not (pairs := [pair for pair in pairs if not only or pair[0].function in only]):
        return
    setup.calibrate()
    for run in (setup.simulate(f"{setup.name}-{events}", events) for events in sizes):
        if setup is not CELLS:
            neutronid.reduce(run, detector=setup.detector, output=f"{run}-reduced")
    print(f"\n{setup.name:24}" + "".join(f"{f'{events:,} events':>25}" for events in sizes))
    print(
        f"{'':24}" + f"{'Python s':>10}{'command s':>10}{'MB':>5}" * 2 + "   growth: time, memory"
    )
    called, cells = set(), "{:10.2f}{:10.2f}{:5.0f}"
    for usual, longer in pairs:
        small = costs(usual, is_warm=usual.function in called)
        called.add(usual.function)
        line = f"{usual.label:24}{cells.format(*small)}"
        if usual.grows:
            large = costs(longer, is_warm=True)
            line += f"{cells.format(*large)}{large[0] / small[0]:13.1f}x{large[2] / small[2]:7.1f}x"
        print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="functions to time, such as identify or bank_add")
    parser.add_argument("--growth", type=int, default=10, help="the larger run over the usual one")
    given = parser.parse_args()
    # As pip does on installing; a checkout may have none, under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(neutronid.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["NEUTRONID_CACHE"] = scratch
        for setup in (CELL, BARS_LIST, CELLS):
            table(setup, (setup.events, given.growth * setup.events), given.only)
        help_s, import_s = (
            min(process(words)[0] for _ in range(3))
            for words in (["-m", "neutronid", "--help"], ["-c", "import numpy, numba"])
        )
    print(f"--help: {help_s:.2f} s; target: within importing NumPy and Numba, {import_s:.2f} s")


if __name__ == "__main__":
    main()
