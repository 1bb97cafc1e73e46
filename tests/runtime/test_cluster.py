import socket
import sys
import time

import pytest

import neutronid
from benchmarks._cluster import cluster
from neutronid.core.errors import InputError
from neutronid.runtime import executors


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster"), workers=2) as started:
        yield started


def test_a_cluster_gives_what_one_thread_gives(
    command, lab, dask, tmp_path, monkeypatch, assert_same
):
    monkeypatch.chdir(tmp_path)
    lab.copy_run(tmp_path / "run")
    options = "--detector", lab.detector, "--scheduler", dask.address
    assert command("reduce", "run", *options, "-o", "out").status == 0
    assert_same(tmp_path / "out", lab.expected)
    assert neutronid.reduce("run", detector=lab.detector, output="out").reused_events == 12_000


def test_verdicts_on_a_cluster(lab, bank, dask, tmp_path):
    paths = [lab.run, tmp_path / "absent"]
    here, there = (
        neutronid.identify_each(paths, detector=lab.detector, bank=bank, scheduler=scheduler)
        for scheduler in (None, dask.address)
    )
    assert there.results[0].present == here.results[0].present == ("alpha-Be",)
    assert there.results[0].models[0].log_evidence == pytest.approx(
        here.results[0].models[0].log_evidence
    )
    assert list(map(str, there.errors)) == list(map(str, here.errors))


def test_damage_that_a_worker_finds_is_named(lab, dask, tmp_path):
    run = lab.copy_run(tmp_path / "run")

    def remove_the_list(task, done, total):
        for path in run.rglob("*.BIN"):
            path.unlink()

    with pytest.raises(InputError, match=r"\.BIN: a worker cannot see it"):
        lab.reduce(None, run, scheduler=dask.address, progress=remove_the_list)


def test_a_worker_of_another_version_is_refused(lab, dask, monkeypatch):
    monkeypatch.setattr(executors, "VERSION", "0.0.1")
    with pytest.raises(InputError, match=r"this computer has 0\.0\.1"):
        lab.reduce(None, scheduler=dask.address)


def test_a_lost_worker_loses_no_event(lab, dask, tmp_path, assert_same):
    lab.reduce(tmp_path, scheduler=dask.address, progress=lambda *_: dask.workers[0].kill())
    assert dask.workers[0].wait() != 0
    assert_same(tmp_path, lab.expected)


def test_a_lost_scheduler_is_named_and_the_work_is_kept(lab, dask, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_S", 1)
    with pytest.raises(InputError, match=r"scheduler at .* was lost"):
        lab.reduce(tmp_path, scheduler=dask.address, progress=lambda *_: dask.scheduler.kill())
    assert lab.reduce(tmp_path).reused_events >= 1000


def test_a_cluster_that_loses_its_last_worker_says_so(tmp_path, caplog):
    def items():
        yield -1
        started.workers[0].kill()
        deadline = time.monotonic() + 20
        while "lost its last worker" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.05)
        raise KeyboardInterrupt

    with cluster(tmp_path, workers=1) as started:
        with pytest.raises(KeyboardInterrupt):
            list(executors.map_in_order(abs, items(), scheduler=started.address))
        assert caplog.text.count("lost its last worker") == 1
        assert not list(executors.map_in_order(abs, [], scheduler=started.address))
        assert caplog.text.count("has no workers") == 1


def test_no_scheduler(lab, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            lab.reduce(None, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_no_dask(lab, dask, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"needs Dask.*\[cluster\]"):
        lab.reduce(None, scheduler=dask.address)
