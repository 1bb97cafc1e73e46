"""An array's scatters are simulated once, while its run is reduced, and only if they are needed."""

import threading
from pathlib import Path

import numpy as np
import pytest

import neutronid
from neutronid.banks.simulated import flight_response, scatters
from neutronid.core.detector.cells import Cell

BARS = Path(__file__).parents[2] / "examples" / "twelve-bars.toml"
PAIR = [Cell(scintillator="EJ-309", position_cm=(0, 0, z_cm)) for z_cm in (0, 30)]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUTRONID_CACHE", str(tmp_path / "cache"))


def test_identify_finds_the_scatters_that_were_made_during_its_reduction(tmp_path, monkeypatch):
    threads, simulate = [], flight_response.multiple_scatters

    def noted(*arguments):
        threads.append(threading.current_thread())
        return simulate(*arguments)

    monkeypatch.setattr(flight_response, "multiple_scatters", noted)
    monkeypatch.setattr(flight_response, "_WANTED_PAIRS", 10_000)
    run, check = (
        neutronid.simulate(name, output=tmp_path / name, detector=BARS, events=n, waveforms=False)
        for name, n in (("Am-Be", 100_000), ("Na-22", 200_000))
    )
    result = neutronid.identify(run.path, detector=BARS, calibration={"Na-22": check.path})
    assert any(template.kind == "tof" for template in result.bank.templates)
    assert len(threads) == 1 and threads[0] is not threading.main_thread()


def test_scatters_that_are_not_waited_for_are_abandoned(tmp_path, monkeypatch):
    def long_work(cells, spectra, progress):
        for step in range(1000):
            progress("Simulating", step, 1000)
            threading.Event().wait(0.01)
        return {"cell": np.zeros(1)}

    monkeypatch.setattr(flight_response, "multiple_scatters", long_work)
    with scatters.scatters_ahead(PAIR):
        pass
    assert not list(tmp_path.rglob("*.npz"))
