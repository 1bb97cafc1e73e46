"""A commit that is cut short at any step leaves, or brings back, the earlier results."""

import os
import shutil
from itertools import count

import pytest

from neutronid.core.errors import InputError
from neutronid.runtime.outputs import writing

NAMES = ["a.csv", "b.csv", "stale.csv", "fresh.csv", "events.parquet"]


def stage(outputs, version, names):
    for name in names:
        outputs.text(name, version)
    parts = outputs.own / "job.parts"
    parts.mkdir(exist_ok=True)
    (parts / "0.parquet").write_text(version)
    outputs.adopt("events.parquet", parts, spent=parts)


def write_earlier(folder):
    with writing(folder, NAMES, "job") as outputs:
        stage(outputs, "earlier", ["a.csv", "b.csv", "stale.csv"])
        outputs.commit()


def commit_later(folder, before_each_step):
    """Every change to the folder that a reader could see is a rename or a removal."""
    with writing(folder, NAMES, "job") as outputs, pytest.MonkeyPatch.context() as patch:
        stage(outputs, "later", ["a.csv", "b.csv", "fresh.csv"])
        for real in os.rename, os.replace, os.unlink:

            def step(*arguments, real=real, **keywords):
                before_each_step()
                return real(*arguments, **keywords)

            patch.setattr(os, real.__name__, step)
        try:
            outputs.commit()
        finally:
            patch.undo()


def failing_at(failing_step, steps, also=lambda: None):
    def before():
        also()
        if next(steps) == failing_step:
            raise PermissionError(13, "held open by another program")

    return before


def test_a_failure_at_any_step_puts_the_earlier_files_back(tmp_path, contents):
    failures = 0
    for failing_step in count():
        write_earlier(folder := tmp_path / str(failing_step))
        earlier, steps = contents(folder), count()
        try:
            commit_later(folder, failing_at(failing_step, steps))
        except InputError:
            failures += 1
            assert contents(folder) == earlier
            assert (folder / ".neutronid/job.parts/0.parquet").read_text() == "later"
            commit_later(folder, lambda: None)
        assert list(contents(folder).values()) == [b"later"] * 4
        if next(steps) <= failing_step:
            break
    assert failures > 12


@pytest.mark.parametrize("next_command", ["job", "other"])
@pytest.mark.parametrize("failing_step", [None, 16])
def test_a_kill_at_any_step_is_undone_at_the_next_start(
    tmp_path, contents, next_command, failing_step
):
    """A copy of the folder is what a kill would leave. With a failure, it falls in the undoing."""
    write_earlier(folder := tmp_path / "out")
    earlier, copies = contents(folder), []

    def copy():
        copies.append(shutil.copytree(folder, tmp_path / str(len(copies))))

    if failing_step:
        with pytest.raises(InputError):
            commit_later(folder, failing_at(failing_step, count(), copy))
    else:
        commit_later(folder, copy)
    final = contents(folder)
    assert any(contents(each) not in (earlier, final) for each in copies)
    for each in copies:
        assert len(set(contents(each).values())) <= 1
        with writing(each, NAMES, next_command):
            assert contents(each) in (earlier, final)


def test_a_file_made_after_the_kill_is_kept_beside_the_earlier_one(tmp_path, contents):
    write_earlier(folder := tmp_path / "out")
    killed = tmp_path / "killed"

    def copy():
        if not (folder / "a.csv").exists() and not killed.exists():
            shutil.copytree(folder, killed)

    commit_later(folder, copy)
    (killed / "a.csv").write_text("mine")
    with pytest.raises(InputError, match="has been changed"), writing(killed, NAMES, "job"):
        pass
    kept = contents(killed)
    assert (kept["a.csv"], kept["earlier-1-a.csv"]) == (b"mine", b"earlier")
