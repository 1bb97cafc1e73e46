"""Each reader on a small and a large file, on one core, beside what one could use instead.

Our time covers opening, checking every header, and summing every sample, so that a lazy mapping
earns nothing. Binary readers should be at least twice as fast as their peer; text readers should
take at most 1.5 times as long as a bare read by Arrow's CSV library.

python -m benchmarks.readers [KIND...]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pyarrow import csv

from benchmarks.peers import PEER_PYTHON
from neutronid.core.events import Waveforms
from neutronid.formats.containers.records import first_bytes
from neutronid.formats.opening import open_input
from studies._format_samples import (
    WRITERS,
    make_truth,
    wavedump_2,
    wavedump_bare_text,
    write_sample,
)

SAMPLES = 400
RANGE_VALUES = 1 << 23
REPEATS = 3
PEERS = {
    "CoMPASS 2 BIN": "legend-daq2lh5",
    "WaveDump binary": "nuzoo-colt WD1",
    "WaveDump 2": "nuzoo-colt WD2",
}
PEER = """
import json, sys, time
peer, path, repeats = sys.argv[1:]

def colt():
    from colt import EventReader
    return sum(1 for _ in EventReader(path, peer[-3:]))

def legend():
    # Decoding alone: nothing is written.
    from daq2lh5.compass.compass_streamer import CompassStreamer
    stream, events = CompassStreamer(), 0
    for header in stream.open_stream(path, buffer_size=8192):
        header.loc = 0
    while buffers := stream.read_chunk():
        for buffer in buffers:
            events, buffer.loc = events + buffer.loc, 0
    stream.close_stream()
    return events

times = []
for _ in range(int(repeats)):
    started = time.process_time()
    events = colt() if "colt" in peer else legend()
    times.append(time.process_time() - started)
print(json.dumps([min(times), events]))
"""


def best_s(work):
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def read_everything(path, options):
    run = open_input(path, options)
    step = RANGE_VALUES // (run.samples_per_event or 32)
    for segment in run.segments:
        for start in range(0, segment.events, step):
            batch = segment.read(start, min(start + step, segment.events))
            if isinstance(batch, Waveforms):
                np.einsum("ij->i", batch.samples)


def bare_read(path):
    """Rows of waveforms are wider than their header, so it is skipped."""
    head = first_bytes(path, 100)
    wide = b"SAMPLES" in head
    numbered = wide or path.suffix == ".txt"
    reading = csv.ReadOptions(
        use_threads=False, skip_rows=int(wide), autogenerate_column_names=numbered
    )
    parsing = csv.ParseOptions(delimiter=";" if path.suffix == ".CSV" else ",")
    # Between WaveDump's headers no type can be inferred; asking for text spares the attempts.
    has_headers = head.startswith(b"Record")
    converting = csv.ConvertOptions(column_types={"f0": "string"} if has_headers else {})
    return lambda: csv.read_csv(path, reading, parsing, converting)


def comparison(kind, path, ours_s, truth):
    if kind == "WaveDump text":
        as_text = ours_s / best_s(bare_read(path))
        as_numbers = ours_s / best_s(bare_read(wavedump_bare_text(path.parent, truth)))
        return (
            f"{as_numbers:6.2f} x the time of Arrow on its samples alone (target <= 1.5); "
            f"{as_text:.2f} x that of only splitting its lines"
        )
    if "CSV" in kind or "text" in kind:
        ratio = ours_s / best_s(bare_read(path))
        return f"{ratio:6.2f} x the time of Arrow (target <= 1.5)"
    if kind not in PEERS:
        return ""
    command = [PEER_PYTHON, "-c", PEER, PEERS[kind], path, str(REPEATS)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    peer_s, peer_events = json.loads(output.splitlines()[-1])
    assert peer_events == len(truth), peer_events
    return f"{peer_s / ours_s:6.1f} x the speed of {PEERS[kind]} (target >= 2)"


def main():
    print(f"{'':30}{'events':>9}{'MB':>7}{'ms':>9}{'events/s':>13}")
    for kind in sys.argv[1:] or WRITERS:
        is_list = "list" in kind or "events" in kind or kind == "Parquet"
        large = 1_000_000 if is_list else 20_000 if "CSV" in kind or "text" in kind else 100_000
        for events in (large // 100, large):
            with tempfile.TemporaryDirectory() as folder:
                truth = make_truth(events, 4 if is_list else SAMPLES)
                path, options = write_sample(kind, Path(folder), truth)
                if kind == "WaveDump 2":
                    path = wavedump_2(path.parent, truth, channels=3)  # The peer needs several.
                ours_s = best_s(lambda path=path, options=options: read_everything(path, options))
                print(
                    f"{kind:30}{events:9,}{path.stat().st_size / 1e6:7.1f}{ours_s * 1e3:9.1f}"
                    f"{events / ours_s:13,.0f}  {comparison(kind, path, ours_s, truth)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
