"""Every feature through Python and through the command line, on a small and a large simulated run.

Each is run once beforehand, so compilation is left out. A command's time is its whole process.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial

import numpy as np

import neutronid
from neutronid.inference.engine.nested import NestedIntegral
from studies._evidence import reference_cases

EVENTS = {"small": 10_000, "large": 500_000}
SCINTILLATOR = "stilbene"
REPEATS = {"identify its spectrum": 7}
"""For the figure that is set beside dynesty, of which the median counts."""


def features(run, events):
    """A label, the function's name, its arguments and its keywords."""
    physics, scale = {"scintillator": SCINTILLATOR}, {"detector": "detector.toml"}
    spectrum, output = f"{run}-reduced/recoil.csv", {"output": "out"}
    made = {"output": run, "events": events, **physics}
    return [
        ("simulate", "simulate", [], {"source": "Pu-Be", **made}),
        ("inspect", "inspect", [run], {}),
        ("calibrate", "calibrate", [], {"calibration": {"Na-22": f"{run}-na22"}}),
        ("reduce", "reduce", [run], scale | {"output": "fresh"}),
        ("identify a run", "identify", [run], scale | physics),
        ("identify its events", "identify", [f"{run}-reduced/events.parquet"], physics),
        ("identify its spectrum", "identify", [spectrum], physics),
        ("  with the report", "identify", [spectrum], physics | output),
        ("bank add", "bank_add", ["bank.json", spectrum], {"name": "x", "replace": True}),
        ("bank build, cached", "bank_build", [], physics),
        ("bank show", "bank_show", ["bank.json"], output),
        ("psd train", "psd_train", [run], scale | output),
        ("psd evaluate", "psd_evaluate", [run], scale | {"labels": f"{run}/truth.parquet"}),
        ("plan", "plan", [spectrum], physics),
        ("watch, to its stop", "watch", [run], scale | physics),
    ]


def command_line(function, arguments, keywords):
    words = [*function.split("_"), *arguments]
    for name, value in keywords.items():
        words.append("--" + name.replace("_", "-"))
        if isinstance(value, dict):
            words += ["=".join(pair) for pair in value.items()]
        elif value is not True:
            words.append(str(value))
    return ["-m", "neutronid", *words]


def seconds(work, *arguments, **keywords):
    shutil.rmtree("fresh", ignore_errors=True)  # Or `reduce` would reuse its finished work.
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


def python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def time_features():
    times_s = {}
    for size, events in EVENTS.items():
        settings = {"events": events, "scintillator": SCINTILLATOR}
        neutronid.simulate("Na-22", output=f"{size}-na22", seed=1, **settings)
        neutronid.simulate("Pu-Be", output=size, **settings)
        neutronid.calibrate({"Na-22": f"{size}-na22"}, output="detector.toml")
        neutronid.reduce(size, detector="detector.toml", output=f"{size}-reduced")
        for label, function, arguments, keywords in features(size, events):
            call = getattr(neutronid, function)
            if label not in times_s:
                seconds(call, *arguments, **keywords)
            ways = (
                partial(call, *arguments, **keywords),
                partial(python, *command_line(function, arguments, keywords)),
            )
            times_s.setdefault(label, []).extend(
                np.median([seconds(way) for _ in range(REPEATS.get(label, 1))]) for way in ways
            )
    return times_s


def main():
    # As pip does on installing; a checkout may have none, under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(neutronid.__path__[0], quiet=1)
    cases = [case for case, _ in reference_cases()][1::12]
    dynesty_s = np.median(
        [seconds(NestedIntegral, case, case.space.forward.counts) for case in cases]
    )
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["NEUTRONID_CACHE"] = scratch
        times_s = time_features()
        help_s, import_s = (
            min(seconds(python, *arguments) for _ in range(5))
            for arguments in (("-m", "neutronid", "--help"), ("-c", "import numpy, numba"))
        )
    sizes = "".join(f"{f'{events:,} events':>18}" for events in EVENTS.values())
    print(f"{'Seconds':24}{sizes}\n{'':24}" + f"{'Python':>9}{'command':>9}" * len(EVENTS))
    for label, row in times_s.items():
        print(f"{label:24}" + "".join(f"{each:9.2f}" for each in row))
    print(
        f"--help: {help_s:.2f} s; target: no more than importing NumPy and Numba, {import_s:.2f} s"
    )
    spectrum_s = max(times_s["identify its spectrum"][1::2])
    print(
        f"identify of a spectrum, whole process: {spectrum_s / dynesty_s:.2f} of a dynesty fit "
        f"({dynesty_s:.1f} s)"
    )


if __name__ == "__main__":
    main()
