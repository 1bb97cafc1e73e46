"""The paths that were slow in release 0.1.0, as whole commands, now and then, in one run.

That release is taken from git. All runs are simulated. Of the other targets, `containers` has the
libraries' own reads, `throughput` has dspeed, and `evidence` has dynesty.
"""

import argparse
import compileall
import io
import os
import subprocess
import tarfile
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import neutronid
from benchmarks._timing import BARS, BARS_LIST, CELL, FRESH, command, process, seconds

ROOT = Path(__file__).parents[1]
BASELINE = "58e932a"


def checkouts():
    """The environment of each release, with no kernel compiled and no template made."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", BASELINE, "src"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall("baseline", filter="data")
    environments = {}
    for name, source in (("then", Path("baseline/src").absolute()), ("now", ROOT / "src")):
        compileall.compile_dir(source, quiet=1)  # As pip does on installing.
        kernels, templates = (str(Path(name, each).absolute()) for each in ("kernels", "templates"))
        environments[name] = {
            "PYTHONPATH": str(source),
            "NUMBA_CACHE_DIR": kernels,
            "NEUTRONID_CACHE": templates,
        }
    return environments


def compare(label, target, releases, words):
    """``words`` gives the command for a release's name."""
    then_s, now_s = (process(words(name), **releases[name])[0] for name in ("then", "now"))
    print(f"{label:50}{then_s:8.1f}{now_s:8.1f}{now_s / then_s:7.2f}  {target}", flush=True)


def prepare(setup, releases, run):
    """Each release calibrates for itself, and compiles all that reducing the run needs."""
    setup.simulate(setup.check_source["Na-22"], setup.check_events, "Na-22=1e7")
    for name, environment in releases.items():
        scale = f"{name}-{setup.detector}"
        check = {"calibration": setup.check_source, "output": scale, **setup.layout}
        process(command("calibrate", **check), **environment)
        process(command("reduce", run, detector=scale, output=FRESH), **environment)


def first_install(releases):
    run, check = CELL.simulate("run", CELL.events), CELL.calibrate().check_source
    words = command("identify", run, calibration=check, **CELL.physics)
    compare("The first identify after installing", "0.5", releases, lambda _: words)


def first_array(releases):
    run = BARS_LIST.simulate("array", BARS_LIST.events)
    prepare(BARS_LIST, releases, run)
    compare(
        "The first identify of twelve bars",
        "0.2",
        releases,
        lambda name: command("identify", run, detector=f"{name}-{BARS_LIST.detector}"),
    )


def bars_against_one_cell(events):
    times_s = {"as a command": [], "in Python": []}
    for setup in (replace(CELL, name="short-cell", digitizer=BARS.digitizer), BARS):
        run, scale = setup.simulate("waveforms", events), setup.calibrate().detector
        given = {"detector": scale, "output": FRESH}
        calls_s = [seconds(neutronid.reduce, run, **given) for _ in range(3)]
        commands_s = [process(command("reduce", run, **given))[0] for _ in range(3)]
        times_s["in Python"].append(min(calls_s))
        times_s["as a command"].append(min(commands_s))
    for way, (cell_s, bars_s) in times_s.items():
        print(
            f"reduce of {events:,} waveforms {way}: {bars_s:.2f} s from twelve bars and "
            f"{cell_s:.2f} s from one cell, or {bars_s / cell_s:.2f} times; target 1.5"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=10, help="of the long runs, in usual runs")
    size = parser.parse_args().size
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        releases = checkouts()
        print(
            f"{f'Seconds on {os.cpu_count()} cores':50}{BASELINE:>8}{'now':>8}{'ratio':>7}  target"
        )
        first_install(releases)
        first_array(releases)
        bars_against_one_cell(int(size * BARS.events))


if __name__ == "__main__":
    main()
