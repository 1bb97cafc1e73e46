"""Fixtures of a short run that is reduced in many parts, as a long one would be."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid.formats.stored import events as events_parquet
from neutronid.reduction import selection

EVENTS = 12_000


@contextmanager
def small_parts():
    """So that a short run has many parts, and stays a folder of them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "PART_EVENTS", 1000)
        patch.setattr(events_parquet, "_SINGLE_FILE_EVENTS", 5000)
        yield


@dataclass
class Lab:
    run: Path
    check: Path
    detector: Path
    expected: Path
    """The run, reduced on one thread and in one go."""

    def reduce(self, output, run=None, **options):
        options.setdefault("detector", self.detector)
        return neutronid.reduce(run or self.run, output=output, **options)

    def copy_run(self, folder):
        return shutil.copytree(self.run, folder)


@pytest.fixture(scope="session")
def reduced_in_parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    run = neutronid.simulate("Am-Be", output=folder / "run", events=EVENTS, samples=200).path
    check = neutronid.simulate("Na-22", output=folder / "na22", samples=200, seed=1).path
    lab = Lab(run, check, folder / "fitted" / "detector.toml", folder / "expected")
    with small_parts():
        neutronid.reduce(run, calibration={"Na-22": check}, output=folder / "fitted")
        lab.reduce(lab.expected, threads=1)
    return lab


@pytest.fixture(scope="module")
def lab(reduced_in_parts):
    with small_parts():
        yield reduced_in_parts


@pytest.fixture
def assert_same():
    def spectrum(folder):
        lines = (folder / "recoil.csv").read_text().splitlines()
        return [line for line in lines if not line.startswith("# provenance")]

    def check(folder, expected):
        events = pq.read_table(folder / "events.parquet")
        assert events["event_index"].to_pylist() == list(range(len(events)))
        assert events.equals(pq.read_table(expected / "events.parquet"))
        assert spectrum(folder) == spectrum(expected)

    return check


@pytest.fixture
def contents():
    """Every visible file under a folder, by its name there."""

    def read(folder):
        paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
        return {
            name: path.read_bytes()
            for name, path in paths.items()
            if path.is_file() and ".neutronid" not in name
        }

    return read


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    path = tmp_path_factory.mktemp("bank") / "bank.json"
    neutronid.bank_build("EJ-309", source=["Cf-252", "Am-Be"], output=path)
    return path
