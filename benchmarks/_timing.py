"""Clocks, the command line of any call, and the simulated set-ups that benchmarks share."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import neutronid

FRESH = "fresh"
"""An output folder that is emptied before each timing, or `reduce` would reuse its work."""
ON_PROCESSOR = bool(os.environ.get("BENCH_PROCESSOR_TIME"))
"""Whether to count processor time, which a busy computer spoils less than it does the clock's."""
# A process's peak memory starts from its parent's, so a small one stands between.
_LAUNCHER = """
import json, os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
clocks_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
print(json.dumps([status, clocks_s, megabytes]))
"""


def seconds(work, *arguments, **keywords):
    shutil.rmtree(FRESH, ignore_errors=True)
    clock = time.process_time if ON_PROCESSOR else time.perf_counter
    started = clock()
    work(*arguments, **keywords)
    return clock() - started


def process(words, **environment):
    """The seconds and the peak megabytes of a whole Python process."""
    shutil.rmtree(FRESH, ignore_errors=True)
    launch = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, words)]
    done = subprocess.run(launch, capture_output=True, text=True, env=os.environ | environment)
    status, clocks_s, megabytes = json.loads(done.stdout)
    if status:
        raise RuntimeError(f"{words} failed:\n{done.stderr}")
    return clocks_s[ON_PROCESSOR], megabytes


def command(function, *arguments, **keywords):
    """The words that do at the command line what a call does in Python."""
    words = ["-m", "neutronid", *function.split("_"), *arguments]
    for name, value in keywords.items():
        words.append("--" + name.replace("_", "-"))
        if isinstance(value, dict):
            words += ["=".join(pair) for pair in value.items()]
        elif value is not True:
            words.append(value)
    return words


@dataclass(frozen=True)
class SetUp:
    """A detector with its digitizer, whose files go in the working folder."""

    name: str
    events: int
    """The size of a usual run."""
    described: dict
    digitizer: dict
    check_events: int = 30_000

    @property
    def check_source(self):
        return {"Na-22": f"{self.name}-na22"}

    @property
    def detector(self):
        return f"{self.name}.toml"

    def simulate(self, run, events, source="Pu-Be=1e7"):
        neutronid.simulate(source, output=run, events=events, **self.described, **self.digitizer)
        return run

    @property
    def layout(self):
        """What `calibrate` must be told of the detector."""
        return {key: value for key, value in self.described.items() if key == "detector"}

    @property
    def physics(self):
        """What a verdict must be told beside the detector file."""
        return {} if self.layout else self.described

    def calibrate(self):
        self.simulate(self.check_source["Na-22"], self.check_events, "Na-22=1e7")
        neutronid.calibrate(self.check_source, output=self.detector, **self.layout)
        return self


_CELL = {"scintillator": "EJ-309"}
_BARS = {"detector": str(Path(__file__).parents[1] / "examples" / "twelve-bars.toml")}
_CELLS = {"detector": str(Path(__file__).with_name("four-cells.toml"))}
CELLS = SetUp("cells", 30_000, _CELLS, {}, 80_000)
CELL = SetUp("cell", 20_000, _CELL, {})
CELL_LIST = SetUp("cell-list", 420_000, _CELL, {"waveforms": False})
BARS_LIST = SetUp("bars-list", 200_000, _BARS, {"waveforms": False}, 300_000)
BARS = SetUp("bars", 100_000, _BARS, {"samples": 240, "adc_per_mevee": 1000}, 300_000)
