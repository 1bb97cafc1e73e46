"""Compressed containers are decoded a block at a time, each once, in bounded memory."""

import pickle
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from neutronid.core.options.read import ReadOptions
from neutronid.core.options.run import RunOptions
from neutronid.formats.containers import blocks, hdf5, parquet, root_tree
from neutronid.formats.opening import open_input
from neutronid.formats.stored import events
from neutronid.reduction.selection import Selection

ROWS, BLOCK = 600_000, 150_000
LIGHT = np.random.default_rng(0).uniform(0.1, 5, ROWS)


class Counting:
    """Decodes row numbers, and records each call and each result."""

    def __init__(self):
        self.calls, self.results = Counter(), []

    def __call__(self, names, start, stop):
        self.calls.update((name, start) for name in names)
        decoded = {name: np.arange(start, stop) for name in names}
        self.results += map(weakref.ref, decoded.values())
        return decoded

    def held_bytes(self):
        return sum(each().nbytes for each in self.results if each() is not None)


def test_threads_get_any_range_and_share_one_decoding():
    rng, decode = np.random.default_rng(1), Counting()
    column = blocks.Blocks(np.array([0, 7, 8, 50, 100]), decode)
    ranges = [(0, 0), (7, 7), (100, 100), *np.sort(rng.integers(101, size=(300, 2))).tolist()]
    with ThreadPoolExecutor(4) as pool:
        read = pool.map(lambda ends: column.read("ab"[: 1 + ends[0] % 2], *ends), ranges)
        for ends, parts in zip(ranges, read, strict=True):
            np.testing.assert_array_equal(np.concatenate(parts["a"]), np.arange(*ends))
    assert set(decode.calls.values()) == {1}


def test_memory_is_bounded_and_a_second_pass_still_finds_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_HELD_BYTES", 20 * 800)
    decode = Counting()
    column = blocks.Blocks(np.arange(0, 4001, 100), decode)
    for start in [*range(0, 4000, 50)] * 2:
        column.read(["a"], start, start + 50)
        assert decode.held_bytes() <= 20 * 800
    assert max(decode.calls.values()) == 2
    assert decode.calls.total() <= 70
    del column
    assert decode.held_bytes() == 0


def write_parquet(path):
    pq.write_table(pa.table({"light_mevee": LIGHT}), path, row_group_size=BLOCK)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("light_mevee", data=LIGHT, chunks=(BLOCK,), compression="lzf")


def write_root(path):
    with uproot.recreate(path, compression=None) as file:
        tree = file.mktree("events", {"light_mevee": "f8"})
        for part in np.split(LIGHT, ROWS // BLOCK):
            tree.extend({"light_mevee": part})


@pytest.mark.parametrize(
    ("name", "write", "module", "decoder"),
    [
        ("run.parquet", write_parquet, parquet, "read_row_groups"),
        ("run.h5", write_hdf5, hdf5, "_decode"),
        ("run.root", write_root, root_tree, "_decode"),
    ],
)
def test_the_sample_and_the_stream_decode_each_row_once(
    tmp_path, monkeypatch, name, write, module, decoder
):
    write(tmp_path / name)
    monkeypatch.setattr("neutronid.formats.lists.events._HELD_IN_MEMORY_VALUES", 0)
    (segment,) = pickle.loads(pickle.dumps(open_input(tmp_path / name, ReadOptions()).segments))
    np.testing.assert_allclose(segment.read(10, ROWS).light_mevee, LIGHT[10:], rtol=1e-6)

    decode, decoded = getattr(module, decoder), []

    def counted(*arguments):
        decoded.append(arguments[-2:])
        return decode(*arguments)

    monkeypatch.setattr(module, decoder, counted)
    selection = Selection(open_input(tmp_path / name, ReadOptions()), RunOptions())
    selection.sample()
    light = np.concatenate([batch.light_mevee for batch in selection.batches(selection.span)])
    np.testing.assert_allclose(light, LIGHT, rtol=1e-6)
    assert len(decoded) > 1
    assert sum(stop - start for start, stop in decoded) == ROWS


def test_our_own_list_in_large_row_groups_is_decoded_once(tmp_path, monkeypatch):
    path = tmp_path / "events.parquet"
    table = pa.table({name: np.ones(ROWS, int) for name in events.SCHEMA.names})
    table = table.set_column(0, "event_index", [np.arange(ROWS)]).cast(events.SCHEMA)
    pq.write_table(table, path, row_group_size=BLOCK)
    read, decoded = pq.ParquetFile.read_row_groups, []

    def counted(file, groups, *arguments, **keywords):
        decoded.extend(groups)
        return read(file, groups, *arguments, **keywords)

    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", counted)
    segment = events.EventFile(path, ROWS)
    batches = [segment.read(start, start + 40_000) for start in range(0, ROWS, 40_000)]
    np.testing.assert_array_equal(np.concatenate([b.event_index for b in batches]), np.arange(ROWS))
    assert decoded == list(range(ROWS // BLOCK))
