"""The cache of templates from physics: what its key covers, and its size."""

import os
import shutil

import numpy as np
import pytest

from neutronid.banks.simulated import cache
from neutronid.core.detector.cells import Cell
from neutronid.physics.sources import NEUTRON_SOURCES
from neutronid.runtime import kernel_cache


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package, which the key is made to describe."""
    copy = tmp_path / "neutronid"
    shutil.copytree(cache._PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    assert cache._PACKAGE == kernel_cache._PACKAGE
    for module in (cache, kernel_cache):
        monkeypatch.setattr(module, "_PACKAGE", copy)
    monkeypatch.setattr(cache, "package_digest", kernel_cache.package_digest.__wrapped__)
    monkeypatch.setattr(cache, "_model_digest", cache._model_digest.__wrapped__)
    return copy


def key():
    return cache.model_key([Cell(scintillator="EJ-309")], NEUTRON_SOURCES)


def test_the_key_follows_every_file_of_the_physics_wherever_it_is_moved(package):
    moved = (package / "physics").rename(package / "core" / "elsewhere")
    keys = [key()]
    assert key() == keys[0]
    files = [path for path in moved.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} >= {".py", ".npz"}
    for path in files:
        path.write_bytes(path.read_bytes() + b"\n")
        keys.append(key())
    assert len(set(keys)) == len(files) + 1


def test_a_full_cache_loses_its_oldest_entries_and_no_other_file(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUTRONID_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_MAX_CACHE_BYTES", 20_000)
    folder = tmp_path / "banks"
    folder.mkdir()
    (folder / "mine.npz").write_bytes(bytes(50_000))
    os.utime(folder / "mine.npz", (0, 0))
    for age, digit in enumerate("dcba"):
        cache.cached(digit * 32, lambda: {"values": np.zeros(1000)})
        os.utime(folder / f"{digit * 32}.npz", (age + 1, age + 1))
    assert {path.stem for path in folder.iterdir()} == {"mine", "a" * 32, "b" * 32}
