import errno
import importlib.util
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching

import neutronid
from neutronid.inference.engine import ahead
from neutronid.model.arrays import GAIN_STEPS
from neutronid.runtime import compiled, kernel_cache

SOURCE = """
from neutronid.runtime.compiled import compiled
SCALE = {scale}

@compiled
def total(values):
    return SCALE * (values[0] + values[1])
"""
SHIFTED = """
from neutronid.runtime.compiled import compiled
from neutronid.model.arrays import GAIN_STEPS

@compiled
def shifts():
    return len(GAIN_STEPS)

print(shifts(), len(shifts.stats.cache_hits))
"""
NESTED = """
from neutronid.runtime.compiled import compiled, inlined

@inlined
def doubled(value):
    return 2 * value

@compiled
def total():
    return doubled(2) + doubled(3)

print(total(), len(doubled.within.signatures), doubled(4))
"""
RACING = """
import sys, time
from pathlib import Path
import numpy as np
from numba.core import caching, event
from kernel import total

class Meeting(event.Listener):
    def on_start(self, _):
        Path(sys.argv[1] + ".ready").touch()
        while len(list(Path().glob("*.ready"))) < 2:
            time.sleep(0.01)

    def on_end(self, _):
        pass

def save_late(self, index, save=caching.IndexDataCacheFile._save_index):
    time.sleep(1)
    save(self, index)

caching.IndexDataCacheFile._save_index = save_late
event.register("numba:compile", Meeting())
total(np.ones(2, sys.argv[1]))
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Load the kernel as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = tmp_path / "kernel.py"

    def load(scale=None, name="neutronid.kernel"):
        compiled._folder_at.cache_clear()
        if scale:
            path.write_text(SOURCE.format(scale=scale))
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        return module.total

    return load


def test_starts_side_by_side_keep_each_signature_apart(start, tmp_path):
    """Each process dawdles between reading Numba's index and writing it."""
    start(1)
    settings = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    racers = [
        subprocess.Popen([sys.executable, "-c", RACING, kind], **settings)
        for kind in ("int64", "float64")
    ]
    assert [racer.wait(120) for racer in racers] == [0, 0]
    third = start(name="kernel")
    assert (third(np.array([1, 2])), third(np.array([0.5, 0.25]))) == (3, 0.75)
    assert not third.stats.cache_misses


def test_of_two_starts_side_by_side_one_compiles_and_one_waits(start, tmp_path):
    start(1)
    script = (
        "import numpy as np; from kernel import total; total(np.ones(2)); "
        "print(len(total.stats.cache_misses))"
    )
    settings = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    both = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, **settings)
        for _ in range(2)
    ]
    assert sorted(int(each.communicate()[0]) for each in both) == [0, 1]


def test_a_kernel_awaits_storing_until_it_is_stored_and_once_it_is_stale(start, monkeypatch):
    assert compiled.awaits_storing(start(1))
    start()(np.ones(2))
    assert not compiled.awaits_storing(start())
    monkeypatch.setattr(kernel_cache, "package_digest", lambda: "newer")
    assert compiled.awaits_storing(start())


def test_what_is_compiled_ahead_is_what_a_verdict_calls():
    template = neutronid.bank_build("EJ-309").templates[0]
    counts = np.round(3000 * template.values / template.values.sum())
    neutronid.identify(
        neutronid.Spectrum(edges=template.edges, counts=counts), scintillator="EJ-309"
    )
    for kernel, signature in ahead.signatures().items():
        assert kernel.signatures == [signature]


def test_an_inlined_kernel_is_stored_within_its_caller_and_can_be_called_alone(tmp_path):
    (tmp_path / "nested.py").write_text(NESTED)
    command = [sys.executable, "-W", "error", tmp_path / "nested.py"]
    first, second = (subprocess.check_output(command, text=True).split() for _ in range(2))
    assert first == ["10", "1", "8"]
    assert second == ["10", "0", "8"]


def test_a_changed_source_is_compiled_again(start):
    assert start(1)(np.array([1, 2])) == 3
    assert start(10)(np.array([1, 2])) == 30


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi", "*.seal"])
@pytest.mark.parametrize("damage", ["cut", "zeroed"])
def test_a_damaged_cache_is_rebuilt(start, tmp_path, pattern, damage):
    start(1)(np.ones(2))
    (path,) = tmp_path.rglob(pattern)
    whole = path.read_bytes()
    third = len(whole) // 3
    path.write_bytes(whole[:third] + (bytes(third) + whole[2 * third :]) * (damage == "zeroed"))
    rebuilt, stored = start(), start()
    assert rebuilt(np.ones(2)) == stored(np.ones(2)) == 2
    assert rebuilt.stats.cache_misses and not stored.stats.cache_misses


def test_a_constant_from_another_subpackage_is_never_stale(tmp_path):
    package = tmp_path / "neutronid"
    shutil.copytree(neutronid.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "inference" / "shifted.py").write_text(SHIFTED)

    def shifts_and_hits():
        command = [sys.executable, "-c", "import neutronid.inference.shifted"]
        return [*map(int, subprocess.check_output(command, cwd=tmp_path).split())]

    assert (shifts_and_hits(), shifts_and_hits()) == ([len(GAIN_STEPS), 0], [len(GAIN_STEPS), 1])
    with (package / "model" / "arrays.py").open("a") as source:
        source.write("GAIN_STEPS = GAIN_STEPS[1:]\n")
    assert shifts_and_hits() == [len(GAIN_STEPS) - 1, 0]


def test_two_versions_that_run_at_once_never_share_code(start, monkeypatch):
    older = start(1)
    monkeypatch.setattr(kernel_cache, "package_digest", lambda: "newer")
    newer = start()
    older(np.ones(2)), newer(np.ones(2))
    newer(np.ones(2, int)), older(np.ones(2, int))
    assert not older.stats.cache_hits and not newer.stats.cache_hits


def test_a_full_disk_stops_no_kernel(start, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    inner = start(1)

    @compiled.compiled
    def thrice(values):
        return 3 * inner(values)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", refuse)
        patch.setattr(Path, "write_bytes", refuse)
        assert thrice(np.ones(2)) == 6
    assert start()(np.ones(2)) == 2


def test_a_new_kernel_can_call_a_stored_one(start):
    start(3)(np.ones(2))
    stored = start()

    @compiled.compiled
    def twice(values):
        return 2 * stored(values)

    assert (stored(np.ones(2)), twice(np.ones(2))) == (6, 12)
    assert not stored.stats.cache_misses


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


def test_numbas_extensions_are_loaded_before_any_thread_calls_a_kernel():
    script = "import sys, neutronid.runtime.compiled; sys.exit('awkward.numba' not in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
