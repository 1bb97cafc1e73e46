import os
import sys
from dataclasses import dataclass

import pytest

from studies.reference import DATA
from tests.long_run import assert_same, bank, contents, lab, reduced_in_parts  # noqa: F401


@pytest.fixture(scope="session")
def data():
    """The folder of measured runs and reference tables, which is not part of the project."""
    if not DATA.is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"CI needs the reference data in {DATA}")
        pytest.skip("the reference data are absent; NEUTRONID_DATA names their folder")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEUTRONID_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command line in this process, through its real entry point."""
    from neutronid.cli.app import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["neutronid", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
