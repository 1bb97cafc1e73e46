"""The pulse pass and the whole of `reduce`, beside NumPy and legend-daq2lh5 with dspeed.

All read the same simulated CoMPASS file from the page cache. Compilation, ours and dspeed's, is
left out.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import neutronid
from benchmarks.peers import PEER_PYTHON
from neutronid.core.options.run import RunOptions
from neutronid.formats.opening import open_input
from neutronid.pulses.measuring import PulseMeter
from neutronid.reduction.selection import Selection
from studies.reference import DATA

SAMPLES = 400
EVENT_BYTES = 25 + 2 * SAMPLES

PEER = """
import json, sys, time
from daq2lh5 import build_raw
from dspeed import build_dsp

def chain(source, folder, config):
    started = time.perf_counter()
    raw = {"key_list": [0], "out_stream": folder + "/raw.lh5", "out_name": "ch0/raw"}
    build_raw(source, in_stream_type="Compass", overwrite=True,
              out_spec={"CompassEventDecoder": {"ch0": raw}},
              hdf5_settings={"compression": None, "shuffle": False})
    build_dsp(folder + "/raw.lh5", folder + "/dsp.lh5", config, lh5_tables="ch0/raw",
              write_mode="r", block_width=256)
    return time.perf_counter() - started

small, large, folder, config = sys.argv[1:]
config = json.load(open(config))
chain(small, folder, config)
start_up_s = chain(small, folder, config)
print(json.dumps(chain(large, folder, config) - start_up_s))
"""


def numpy_pass(path):
    """Baseline, half-height time and two gates, in chunks that fit the cache."""
    record = np.dtype([("header", "V25"), ("samples", "<u2", SAMPLES)])
    records = np.memmap(path, record, "r", offset=2)["samples"]
    rows = np.arange(1024)
    for start in range(0, len(records), 1024):
        signal = records[start : start + 1024].astype(np.float32)
        np.subtract(signal[:, :64].mean(axis=1, keepdims=True), signal, out=signal)
        row = rows[: len(signal)]
        half = signal.max(axis=1) / 2
        edge = (signal > half[:, None]).argmax(axis=1).clip(6, SAMPLES - 151)
        before, after = signal[row, edge - 1], signal[row, edge]
        with np.errstate(all="ignore"):
            time_samples = edge - 1 + (half - before) / (after - before)
        gate = np.lib.stride_tricks.sliding_window_view(signal, 156, axis=1)[row, edge - 6]
        charges = gate[:, :14].sum(axis=1), gate.sum(axis=1)
    return time_samples, charges


def our_pass(path, detector):
    """The same, with 16 time-bin sums and the clipping and pile-up checks besides."""
    selection = Selection(open_input(path, RunOptions()), RunOptions())
    meter = PulseMeter.of(detector.channels[0], detector.sample_ns)
    times_ns = np.geomspace(2, meter.gates.end_ns, 16)[:-1].tolist()
    for batch in selection.batches(selection.span):
        meter.profiles([batch], times_ns)


def best_s(work, repeats=3):
    times_s = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - started)
    return min(times_s)


def peer_s(path, folder):
    small = folder / "small.BIN"
    with path.open("rb") as file:
        small.write_bytes(file.read(2 + 100 * EVENT_BYTES))
    arguments = [PEER_PYTHON, "-c", PEER, small, path, folder, DATA / "dspeed_config.json"]
    done = subprocess.run(arguments, check=True, capture_output=True, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4.0)
    events = int(parser.parse_args().gigabytes * 1e9 / EVENT_BYTES) + 1
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run = neutronid.simulate("Am-Be", output=folder / "run", events=events, samples=SAMPLES)
        check = neutronid.simulate("Na-22", output=folder / "na22", samples=SAMPLES, seed=1)
        (path,) = run.path.rglob("*.BIN")
        scale = folder / "detector.toml"
        neutronid.calibrate({"Na-22": check.path}, output=scale)
        detector = neutronid.reduce(run.path, detector=scale).detector
        outputs = (folder / f"out{number}" for number in itertools.count())

        def reduce(**options):
            neutronid.reduce(run.path, detector=scale, output=next(outputs), **options)

        def command():
            arguments = ["reduce", run.path, "--detector", scale, "-o", next(outputs)]
            subprocess.run(
                [sys.executable, "-m", "neutronid", *arguments], check=True, capture_output=True
            )

        numpy_s, peers_s = best_s(lambda: numpy_pass(path)), peer_s(path, folder)
        rows = [
            ("NumPy in chunks, one core", numpy_s, None, ""),
            ("pulse pass, one core", best_s(lambda: our_pass(path, detector)), numpy_s, "2x"),
            ("legend-daq2lh5 + dspeed", peers_s, None, ""),
            ("reduce, with its fit and files", best_s(reduce), peers_s, "150x"),
            ("  on one thread", best_s(lambda: reduce(threads=1)), peers_s, ""),
            ("  as a command, with start-up", best_s(command), peers_s, ""),
        ]
    print(f"{events:,} simulated events of {SAMPLES} samples, {events * EVENT_BYTES / 1e9:.1f} GB")
    for name, seconds, against_s, target in rows:
        ratio = f"{against_s / seconds:6.1f}x" if against_s else ""
        goal = f" (target {target})" if target else ""
        print(f"{name:32} {seconds:7.2f} s {events / seconds:12,.0f} events/s {ratio}{goal}")


if __name__ == "__main__":
    main()
