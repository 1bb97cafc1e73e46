"""Fixtures of simulated EJ-276 runs, and of a network trained on one."""

import pytest

import neutronid
from studies._psd_runs import reduced, simulated


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("psd")


@pytest.fixture(scope="session")
def gammas(folder):
    return simulated(folder / "na22", "Na-22", scintillator="EJ-276", events=20_000, seed=1)


@pytest.fixture(scope="session")
def scale(gammas):
    return neutronid.calibrate({"Na-22": gammas.path}).detector


@pytest.fixture(scope="session")
def mixed(folder):
    return simulated(folder / "ambe", "Am-Be", scintillator="EJ-276", events=40_000)


@pytest.fixture(scope="session")
def default(mixed, scale):
    return reduced(mixed, detector=scale)


@pytest.fixture(scope="session")
def trained(mixed, folder):
    return neutronid.psd_train(mixed.path, epochs=40, output=folder / "trained")
