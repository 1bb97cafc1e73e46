"""The same simulated events from every container, at one size and ten times it.

A cell's list is identified. A cell's waveforms and an array's list are reduced. The target is at
most twice the time in which the container's own library reads the file, plus that of the same job
on the arrays in memory. The last column is our time over that sum, so it should be at most 1.
"""

import argparse
import gzip
import os
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path

import awkward as ak
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import uproot
from pyarrow import csv
from scipy.io import loadmat, savemat

import neutronid
from benchmarks._timing import BARS_LIST, CELL, CELL_LIST, FRESH, command, process, seconds
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input


def columns_of(run):
    (segment,) = open_input(Path(run), ReadOptions()).segments
    batch = segment.read(0, segment.events)
    columns = {"time_ps": batch.time_ps, "board": batch.board, "channel": batch.channel}
    if hasattr(batch, "samples"):
        return columns | {"waveforms": np.ascontiguousarray(batch.samples)}
    return columns | {"charge": batch.charge, "psd": batch.psd}


def as_table(columns):
    listed = pa.FixedSizeListArray.from_arrays
    return pa.table(
        {n: listed(v.ravel(), v.shape[1]) if v.ndim == 2 else v for n, v in columns.items()}
    )


def write_parquet(path, columns):
    pq.write_table(as_table(columns), path)


def write_hdf5(path, columns):
    with h5py.File(path, "w") as file:
        for name, values in columns.items():
            file.create_dataset(name, data=values, compression="gzip", compression_opts=1)


def read_hdf5(path):
    with h5py.File(path) as file:
        return [each[:] for each in file.values()]


def write_tree(path, columns):
    with uproot.recreate(path) as file:
        tree = file.mktree("events", {n: (v.dtype, v.shape[1:]) for n, v in columns.items()})
        for start in range(0, len(columns["time_ps"]), 100_000):
            tree.extend({n: v[start : start + 100_000] for n, v in columns.items()})


def write_rntuple(path, columns):
    with uproot.recreate(path) as file:
        file.mkrntuple("events", ak.Array(columns))


def read_root(path):
    with uproot.open(path) as file:
        return file["events"].arrays()


def write_csv(path, columns):
    with pa.output_stream(path) as file:
        csv.write_csv(as_table(columns), file)


def write_gzipped_csv(path, columns):
    with gzip.open(path, "wb", compresslevel=1) as file:
        csv.write_csv(as_table(columns), file)


def write_npz(path, columns):
    """As `numpy.savez_compressed` does, at a level that is much quicker to write."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in columns.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, values)


def read_npz(path):
    with np.load(path) as file:
        return dict(file)


def read_compass(folder):
    return [np.fromfile(path, np.uint8) for path in Path(folder).rglob("*.BIN")]


CONTAINERS = {
    "run.parquet": (write_parquet, pq.read_table),
    "gzipped.h5": (write_hdf5, read_hdf5),
    "tree.root": (write_tree, read_root),
    "rntuple.root": (write_rntuple, read_root),
    "compressed.npz": (write_npz, read_npz),
    "compressed.mat": (lambda path, c: savemat(path, c, do_compression=True), loadmat),
    "list.csv": (write_csv, csv.read_csv),
    "list.csv.gz": (write_gzipped_csv, csv.read_csv),
    "CoMPASS": (None, read_compass),
}


def job(setup):
    """The name of the function, and its keywords."""
    scale = {"detector": setup.detector}
    return ("identify", scale | setup.physics) if setup is CELL_LIST else ("reduce", scale)


def table(setup, events, names):
    run = setup.simulate("CoMPASS", events)
    columns, (function, keywords) = columns_of(run), job(setup)
    call = getattr(neutronid, function)
    memory_s = min(seconds(call, columns, **keywords) for _ in range(2))
    print(f"\n{function} {setup.name}, {events:,} events: {memory_s:.2f} s from memory")
    print(f"{'':16}{'library s':>10}{'Python s':>10}{'command s':>10}{'MB':>6}{'of target':>11}")
    for name in names:
        if "csv" in name and "waveforms" in columns:
            continue  # `benchmarks.readers` has waveforms in text.
        write, read = CONTAINERS[name]
        if write:
            write(name, columns)
        read_s, ours_s = seconds(read, name), seconds(call, name, **keywords)
        output = {"output": FRESH} if function == "reduce" else {}
        command_s, megabytes = process(command(function, name, **keywords, **output))
        share = ours_s / (2 * read_s + memory_s)
        costs = f"{read_s:10.2f}{ours_s:10.2f}{command_s:10.2f}{megabytes:6.0f}"
        print(f"{name:16}{costs}{share:11.2f}", flush=True)
        if write:
            os.remove(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"some of {', '.join(CONTAINERS)}")
    parser.add_argument("--sizes", type=float, nargs="+", default=(1, 10), help="in usual runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for setup in (CELL_LIST, CELL, BARS_LIST):
            setup.calibrate()
            for size in given.sizes:
                table(setup, int(size * setup.events), given.only or CONTAINERS)


if __name__ == "__main__":
    main()
