"""What holds for every reader."""

import gc
import gzip
import os
import pickle
import struct
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import uproot

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.lists import events as event_tables
from neutronid.formats.opening import open_input
from studies._format_samples import (
    WRITERS,
    compass_bin,
    make_truth,
    read_all,
    root_file,
    write_sample,
)
from studies.fuzz_readers import attempt, mutate, targets

TRUTH = make_truth(100)
STREAMED = [
    kind for kind in WRITERS if kind.startswith(("CoMPASS", "WaveD")) and "ROOT" not in kind
]
LISTS = {"events CSV", "events CSV, gzip", "Parquet"}
LISTS |= {kind for kind in WRITERS if kind.endswith("list")}
# These hold no time stamps, but for WaveDump 2, which does not record their unit.
UNTIMED = {kind for kind in WRITERS if "bare" in kind or "WaveDump 2" in kind} | {"npy"}


def assert_holds(kind, batch, truth):
    if kind in LISTS:
        assert np.array_equal(batch.charge, truth.long)
        assert batch.psd == pytest.approx(truth.psd, abs=1e-6)
    else:
        assert np.array_equal(batch.samples, truth.samples)
    assert np.array_equal(batch.time_ps, None if kind in UNTIMED else truth.time_ps)


@pytest.mark.parametrize("kind", WRITERS)
def test_any_range_on_any_thread_after_pickling(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(event_tables, "_HELD_IN_MEMORY_VALUES", 0)
    run = open_input(*write_sample(kind, tmp_path, TRUTH))
    assert (run.events, run.first_time_ps) == (100, None if kind in UNTIMED else TRUTH.time_ps[0])
    segment = pickle.loads(pickle.dumps(run.segments[0]))
    ranges = [(0, 100), (0, 0), (100, 100), *np.sort(np.random.default_rng(0).choice(101, (8, 2)))]
    with ThreadPoolExecutor(2) as threads:
        batches = threads.map(lambda ends: segment.read(*map(int, ends)), ranges)
        for (start, stop), batch in zip(ranges, batches, strict=True):
            assert batch.event_index.tolist() == list(range(start, stop))
            assert_holds(kind, batch, TRUTH[start:stop])


@pytest.mark.parametrize("kind", [*STREAMED, "npy"])
def test_a_file_cut_off_anywhere_gives_its_whole_events(tmp_path, kind):
    ends = [len(write_sample(kind, tmp_path, TRUTH[:n])[0].read_bytes()) for n in (5, 6)]
    path, options = write_sample(kind, tmp_path, TRUTH[:7])
    content = path.read_bytes()
    # A last line of text that lacks only its line end is whole.
    for size in range(ends[0] + 1, ends[1] - 1, 3):
        path.write_bytes(content[:size])
        run = open_input(path, options)
        assert_holds(kind, read_all(run), TRUTH[:5])
        assert f"last {size - ends[0]} bytes" in run.warnings[0]


@pytest.mark.parametrize("fill", [b"\xff", b"\0"])
@pytest.mark.parametrize("kind", [kind for kind in STREAMED if "bare" not in kind])
def test_damage_is_reported_with_its_offset(tmp_path, kind, fill):
    truth = make_truth(400)
    offset = len(write_sample(kind, tmp_path, truth[:333])[0].read_bytes())
    path, options = write_sample(kind, tmp_path, truth)
    content = path.read_bytes()
    path.write_bytes(content[:offset] + fill * 30 + content[offset + 30 :])
    with pytest.raises(InputError, match=rf"damaged.* byte {offset}\b"):
        read_all(open_input(path, options))


@pytest.mark.parametrize("kind", [k for k in STREAMED if "BIN" in k or k.endswith(("binary", "2"))])
def test_lost_bytes_are_never_read_past(tmp_path, kind):
    path, options = write_sample(kind, tmp_path, TRUTH)
    content, middle = path.read_bytes(), path.stat().st_size // 2
    for lost in range(1, 20):
        path.write_bytes(content[:middle] + content[middle + lost :])
        with pytest.raises(InputError, match="damaged at byte"):
            read_all(open_input(path, options))


def test_a_large_range_is_a_view_and_a_shrunk_file_is_an_error(tmp_path):
    truth = make_truth(4000, 400)
    path = compass_bin(tmp_path, truth)
    (segment,) = open_input(path, ReadOptions()).segments
    samples = segment.read(777, 4000).samples
    assert samples.strides == (825, 2)
    assert np.array_equal(samples, truth.samples[777:])
    del samples
    os.truncate(path, 10_000)
    with pytest.raises(InputError, match="shorter"):
        segment.read(0, 4000)


def test_damaged_files_are_read_or_refused(tmp_path):
    for name, (path, read) in targets(tmp_path).items():
        # Seeded by name, so that a new format leaves the others' damage as it is.
        sound, random = path.read_bytes(), np.random.default_rng(list(name.encode()))
        assert attempt(path, read, sound) == "read", name
        tries = 8 if "ROOT" in name else 25
        outcomes = [attempt(path, read, mutate(sound, random)) for _ in range(tries)]
        assert "refused" in outcomes, name
    gc.collect()  # A file that was left open warns now, and not in some later test.


def test_a_damaged_hdf5_index_is_refused(tmp_path):
    path, options = write_sample("HDF5", tmp_path, TRUTH)
    content = path.read_bytes()
    at = content.index(b"TREE") + 15
    path.write_bytes(content[:at] + content[at - 32 :])
    with pytest.raises(InputError, match="may be damaged or cut off"):
        open_input(path, options)


def absurd_files(folder):
    huge = 2**32 - 16
    event = struct.pack("<HHQHHIBI", 0, 0, 5, 9, 9, 0x4000, 1, huge)
    array = b"{'descr': '<u2', 'fortran_order': False, 'shape': (1000000000, 1000000000)}\n"
    array = b"\x93NUMPY\1\0" + struct.pack("<H", len(array)) + array + bytes(100)
    zeros = b'<RadInstrumentData><RadMeasurement><Spectrum><ChannelData compressionCode="Counted'
    contents = {
        "a.BIN": b"\xed\xca" + event + bytes(100),
        "wave0.dat": struct.pack("<6I", huge, 31, 0, 0, 0, 0) + bytes(100),
        "wave1.txt": b"Record Length: 999999999\nBoardID: 1\nChannel: 1\nTrigger Time Stamp: 1\n5",
        "a.npy": array,
        "a.spe": b"$MEAS_TIM:\n1 1\n$DATA:\n0 999999999\n1\n2\n",
        "a.n42": zeros
        + b'Zeroes">0 99999999999</ChannelData></Spectrum></RadMeasurement>'
        + b"</RadInstrumentData>",
        "line.csv.gz": gzip.compress(b"charge\n" + b"1\n" * 99 + b"1" * 10**7, 1),
        "deep.toml.csv": b"[" * 10**5,
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    with zipfile.ZipFile(folder / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("waveforms.npy", array)
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("waveforms", (10**12, 400), "u2", chunks=(10, 400))
    tree = root_file(folder / "a.root", T={"charge": np.ones(12345)})
    entries, claimed = (struct.pack(">q", rows) for rows in (12345, 10**17))
    tree.write_bytes(tree.read_bytes().replace(entries, claimed, 1))
    keys = root_file(folder / "keys.root", T={"charge": np.ones(5)})
    with uproot.open(keys) as file:
        listed = file.fSeekKeys
    keys.write_bytes(keys.read_bytes()[:listed] + b"\x7f" * 4 + bytes(4000))
    for name in ("long.csv", "long.spe"):
        with (folder / name).open("wb") as file:
            file.write(b"charge\n" + b"1\n" * 3000)
            file.truncate(5 << 30)
    return sorted(folder.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap and sparse files")
def test_absurd_sizes_are_refused_under_a_memory_cap(tmp_path):
    script = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
import neutronid
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
for name in sys.argv[1:]:
    try:
        print("read", name, open_input(pathlib.Path(name), ReadOptions(neutrons_only=True)))
    except neutronid.NeutronidError as error:
        print("short of memory" if "memory" in error.cause else "refused", error)
"""
    files = absurd_files(tmp_path)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", script, *files]
    output = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert [line.split()[0] for line in output.stdout.splitlines()] == ["refused"] * len(files)
