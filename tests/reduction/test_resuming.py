import errno
import itertools
import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid.core.errors import InputError
from neutronid.reduction.streaming import stream as streaming


def interrupt_after(parts):
    def progress(task, done, total):
        if done == parts:
            raise KeyboardInterrupt

    return progress


def interrupted(lab, output, **options):
    with pytest.raises(KeyboardInterrupt):
        lab.reduce(output, threads=1, progress=interrupt_after(4), **options)
    return sorted(output.glob(".neutronid/*/0*.parquet"))


def test_two_threads_give_what_one_gives(lab, tmp_path, assert_same):
    assert lab.reduce(tmp_path, threads=2).reused_events == 0
    assert_same(tmp_path, lab.expected)


def test_an_interrupted_run_goes_on(lab, tmp_path, assert_same, contents):
    parts = interrupted(lab, tmp_path)
    assert 4 <= len(parts) < 12
    assert not contents(tmp_path)
    assert lab.reduce(tmp_path).reused_events == 1000 * len(parts)
    assert_same(tmp_path, lab.expected)
    assert not list(tmp_path.glob(".neutronid/*/*"))


def test_damaged_parts_are_done_again(lab, tmp_path, assert_same):
    cut, holed, empty, *whole = interrupted(lab, tmp_path)
    cut.write_bytes(cut.read_bytes()[:-100])
    content = holed.read_bytes()
    holed.write_bytes(content[:2000] + bytes(512) + content[2512:])
    empty.write_bytes(b"")
    (cut.parent / ".0000000009000.parquet.0a1b.partial").write_bytes(b"PAR1")
    assert lab.reduce(tmp_path).reused_events == 1000 * len(whole)
    assert_same(tmp_path, lab.expected)
    assert len(list((tmp_path / "events.parquet").iterdir())) == 13


@pytest.mark.parametrize("events", [(None, None), (500, 3500)], ids=["folder", "one file"])
def test_finished_work_is_not_done_again(lab, tmp_path, monkeypatch, contents, events):
    first = lab.reduce(tmp_path, events=events)
    before = contents(tmp_path)
    monkeypatch.setattr(streaming, "apply", None)
    assert lab.reduce(tmp_path, events=events, threads=2).reused_events == first.events
    assert contents(tmp_path) == before


def test_a_part_may_be_empty(lab, tmp_path):
    first = lab.reduce(tmp_path, time_s=(None, 10))
    assert 0 < first.events < 5000
    assert lab.reduce(tmp_path, time_s=(None, 10)).reused_events == first.events


def edit_a_sample(run, detector):
    (path,) = run.rglob("*.BIN")
    stat, content = path.stat(), bytearray(path.read_bytes())
    content[2 + 25 + 2 * 50] ^= 0x40
    path.write_bytes(content)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    return {}


def edit_the_scale(run, detector):
    detector.write_text(detector.read_text().replace("offset_mevee = ", "offset_mevee = 0.01 #"))
    return {}


@pytest.mark.parametrize("finish", [True, False], ids=["finished", "interrupted"])
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(
            edit_a_sample,
            marks=pytest.mark.skipif(os.name == "nt", reason="Windows keeps no time of change"),
        ),
        edit_the_scale,
        lambda run, detector: {"events": (0, 11_500)},
    ],
)
def test_nothing_is_reused_after_a_change(lab, tmp_path, assert_same, change, finish):
    run, detector, output = lab.copy_run(tmp_path / "run"), tmp_path / "own.toml", tmp_path / "out"
    detector.write_text(lab.detector.read_text())
    if finish:
        lab.reduce(output, run, detector=detector)
    else:
        interrupted(lab, output, run=run, detector=detector)
    options = {"detector": detector, **change(run, detector)}
    assert lab.reduce(output, run, **options).reused_events == 0
    lab.reduce(tmp_path / "afresh", run, **options)
    assert_same(output, tmp_path / "afresh")
    assert not pq.read_table(output / "events.parquet").equals(
        pq.read_table(lab.expected / "events.parquet")
    )


def test_a_full_disk_loses_nothing(lab, tmp_path, monkeypatch, assert_same, contents):
    lab.reduce(tmp_path, events=(0, 3000))
    before, write, calls = contents(tmp_path), pq.ParquetWriter.write_table, itertools.count()

    def write_until_full(writer, table, **options):
        if next(calls) >= 7:
            writer.where.write(b"PAR1")
            raise OSError(errno.ENOSPC, "Error writing bytes to file")
        write(writer, table, **options)

    with monkeypatch.context() as patch:
        patch.setattr(pq.ParquetWriter, "write_table", write_until_full)
        with pytest.raises(InputError, match=r"events.parquet: .*No space left.*parts are kept"):
            lab.reduce(tmp_path, threads=1)
    assert contents(tmp_path) == before
    assert lab.reduce(tmp_path).reused_events == 7000
    assert_same(tmp_path, lab.expected)


@pytest.mark.parametrize("moves", range(6))
def test_old_and_new_files_are_never_mixed(lab, tmp_path, monkeypatch, contents, moves):
    lab.reduce(tmp_path, events=(0, 3000))
    old, done = contents(tmp_path), itertools.count()

    def move(self, target):
        if next(done) == moves:
            raise KeyboardInterrupt
        os.replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", move)
        patch.setattr(Path, "replace", move)
        with pytest.raises(KeyboardInterrupt):
            lab.reduce(tmp_path)
    left = contents(tmp_path).items()
    lab.reduce(tmp_path)
    assert left <= old.items() or left <= contents(tmp_path).items()
    assert neutronid.reduce(tmp_path / "events.parquet").events == 12_000
