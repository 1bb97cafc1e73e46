import importlib.util
import logging
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core import caching

from neutronid.core import compiled

SOURCE = """
from runpy import run_path
from neutronid.core.compiled import compiled
SCALE = {scale}

@compiled
def total(values):
    return SCALE * (values[0] + values[1])
"""
ALLOCATING = """
import sys
import numpy as np
from neutronid.core.compiled import compiled

@compiled
def draw(random, size):
    if not size:
        raise ValueError("empty")
    return np.sort(np.ones(size) + np.floor(random.random(size)))

print(draw(np.random.default_rng(), 7).sum())
try:
    draw(np.random.default_rng(), 0)
except ValueError as error:
    print(error)
print("numba.np.arraymath" in sys.modules)
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Load the kernel as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = tmp_path / "kernel.py"

    def load(scale=None):
        compiled._package_stamp.cache_clear()
        if scale:
            path.write_text(SOURCE.format(scale=scale))
        spec = importlib.util.spec_from_file_location("neutronid.kernel", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        return module.total

    return load


def test_starts_side_by_side_keep_each_signature_apart(start, monkeypatch):
    first, second = start(1), start()
    with monkeypatch.context() as patch:
        # Neither sees what the other has stored, as when both save at one moment.
        patch.setattr(caching.IndexDataCacheFile, "_load_index", lambda self: {})
        first(np.array([1, 2]))
        second(np.array([0.5, 0.25]))
    third = start()
    assert (third(np.array([1, 2])), third(np.array([0.5, 0.25]))) == (3, 0.75)
    assert not third.stats.cache_misses


def test_a_changed_source_or_a_cut_entry_is_compiled_again(start, tmp_path):
    assert start(1)(np.array([1, 2])) == 3
    assert start(10)(np.array([1, 2])) == 30
    (entry,) = tmp_path.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:500])
    assert start()(np.array([1, 2])) == 30
    assert pickle.loads(entry.read_bytes())


def test_a_changed_neighbour_is_compiled_in(start, tmp_path):
    neighbour = tmp_path / "neighbour.py"
    neighbour.write_text("SCALE = 1")
    assert start(f"run_path({str(neighbour)!r})['SCALE']")(np.ones(2)) == 2
    neighbour.write_text("SCALE = 5")
    assert start()(np.ones(2)) == 10


def test_a_new_kernel_can_call_a_stored_one(start):
    start(3)(np.ones(2))
    stored = start()

    @compiled.compiled
    def twice(values):
        return 2 * stored(values)

    assert (stored(np.ones(2)), twice(np.ones(2))) == (6, 12)
    assert not stored.stats.cache_misses


def test_a_stored_kernel_runs_without_the_compiler(tmp_path):
    (tmp_path / "kernel.py").write_text(ALLOCATING)
    command = [sys.executable, "-W", "error", str(tmp_path / "kernel.py")]
    compiling, loading = (subprocess.check_output(command, text=True) for _ in range(2))
    assert compiling.split() == ["7.0", "empty", "True"]
    assert loading.split() == ["7.0", "empty", str(not compiled._IS_KNOWN_NUMBA)]


def test_with_nowhere_to_store_it_still_runs(start, monkeypatch):
    stored_too_late = start(1)

    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert stored_too_late(np.array([1, 2])) == start()(np.array([1, 2])) == 3


def test_compiling_is_announced_once(start, caplog, monkeypatch):
    monkeypatch.setattr(compiled._ANNOUNCER, "has_spoken", False)
    with caplog.at_level(logging.INFO, "neutronid"):
        kernel = start(1)
        assert not caplog.messages
        kernel(np.array([1, 2])), kernel(np.array([1.0, 2.0]))
    assert ["first run" in message for message in caplog.messages] == [True]
