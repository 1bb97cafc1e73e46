"""Every command, in Python and as a process, for a cell and an array, at one size and ten times it.

The runs are simulated. Compiling and making templates are left out; `benchmarks.targets` has those.
"""

import argparse
import compileall
import os
import tempfile
from contextlib import chdir

import neutronid
from benchmarks._timing import BARS_LIST, CELL, FRESH, command, process, seconds


def features(setup, run, events):
    """A label, the function's name, its arguments and its keywords."""
    scale, output = {"detector": setup.detector}, {"output": "out"}
    verdict, reduced = scale | setup.physics, f"{run}-reduced"
    fitted = verdict | {"detector": f"{reduced}/detector.toml"}
    spectrum, made = f"{reduced}/recoil.csv", {"source": "Pu-Be=1e7", "events": events}
    no_waveforms = {"no_waveforms": True} if setup.digitizer.get("waveforms") is False else {}
    check = {"calibration": setup.check_source}
    rows = [
        ("simulate", "simulate", [], made | setup.described | no_waveforms | {"output": FRESH}),
        ("inspect", "inspect", [run], {}),
        ("calibrate", "calibrate", [], check | setup.layout | {"output": f"{FRESH}/scale.toml"}),
        ("reduce", "reduce", [run], scale | {"output": FRESH}),
        ("identify a run", "identify", [run], verdict),
        ("  with a declaration", "identify", [run], verdict | {"declared": "Pu-Be"}),
        ("identify its events", "identify", [f"{reduced}/events.parquet"], setup.physics),
        ("identify its spectrum", "identify", [spectrum], fitted),
        ("  with the report", "identify", [spectrum], fitted | output),
        ("unfold", "unfold", [run], verdict | {"output": FRESH}),
        ("bank add", "bank_add", ["bank.json", spectrum], {"name": "x", "replace": True}),
        ("bank build, cached", "bank_build", [], verdict),
        ("bank show", "bank_show", ["bank.json"], {"output": FRESH}),
        ("plan", "plan", [spectrum], fitted),
    ]
    if no_waveforms:
        return rows
    return [
        *rows,
        ("psd train", "psd_train", [run], scale | {"output": FRESH}),
        ("psd evaluate", "psd_evaluate", [run], scale | {"labels": f"{run}/truth.parquet"}),
        ("watch, to its stop", "watch", [run], verdict),
    ]


def costs(function, arguments, keywords, is_first):
    """The seconds in Python, and the seconds and megabytes of the command."""
    own = {"waveforms" if key == "no_waveforms" else key: value for key, value in keywords.items()}
    own |= {"waveforms": False} if "waveforms" in own else {}
    times_s = [
        seconds(getattr(neutronid, function), *arguments, **own) for _ in range(1 + is_first)
    ]
    return times_s[-1], *process(command(function, *arguments, **keywords))


def table(setup, sizes, only):
    print(f"\n{setup.name:24}" + "".join(f"{f'{events:,} events':>25}" for events in sizes))
    print(
        f"{'':24}" + f"{'Python s':>10}{'command s':>10}{'MB':>5}" * 2 + "   growth: time, memory"
    )
    runs = [setup.simulate(f"{setup.name}-{events}", events) for events in sizes]
    for run in runs:
        neutronid.reduce(run, detector=setup.detector, output=f"{run}-reduced")
    for pair in zip(*map(features, [setup] * 2, runs, sizes), strict=True):
        if only and pair[0][1] not in only:
            continue
        small, large = (costs(*row[1:], is_first=row is pair[0]) for row in pair)
        cells = "".join("{:10.2f}{:10.2f}{:5.0f}".format(*each) for each in (small, large))
        growth = f"{large[0] / small[0]:13.1f}x{large[2] / small[2]:7.1f}x"
        print(f"{pair[0][0]:24}{cells}{growth}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="functions to time, such as identify or bank_add")
    parser.add_argument("--growth", type=int, default=10, help="the larger run over the usual one")
    given = parser.parse_args()
    # As pip does on installing; a checkout may have none, under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(neutronid.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["NEUTRONID_CACHE"] = scratch
        for setup in (CELL, BARS_LIST):
            table(setup.calibrate(), (setup.events, given.growth * setup.events), given.only)
        help_s, import_s = (
            min(process(words)[0] for _ in range(3))
            for words in (["-m", "neutronid", "--help"], ["-c", "import numpy, numba"])
        )
    print(f"--help: {help_s:.2f} s; target: within importing NumPy and Numba, {import_s:.2f} s")


if __name__ == "__main__":
    main()
