from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid.core.detector.layout import Detector
from neutronid.simulation.scene import Digitizer, RunPlan, Scene
from neutronid.simulation.simulate import simulate_events

EXAMPLES = Path(__file__).parents[2] / "examples"


def listed(detector, sources, events, seed=0, digitizer=None, **scene):
    """A simulated run as the columns of an event list, and its truth."""
    scene = Scene(
        sources=sources,
        cell=detector.cells[0],
        cells=detector.cells,
        time_of_flight=detector.time_of_flight,
        distance_cm=detector.distance_cm,
        **scene,
    )
    plan = RunPlan(scene=scene, digitizer=digitizer or Digitizer(), events=events, seed=seed)
    run = simulate_events(plan)
    names = ("board", "channel", "time_ps", "charge", "psd")
    return {name: getattr(run, name) for name in names}, run.extra


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def simulate_list():
    return listed


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    def write(columns, rows=slice(None)):
        path = tmp_path_factory.mktemp("run") / "run.parquet"
        pq.write_table(pa.table({name: values[rows] for name, values in columns.items()}), path)
        return path

    return write


@pytest.fixture(scope="session")
def bars():
    """Four thick bars in two planes, a board to each, so that coincidences are plentiful."""
    places = [(-2.5, 0, 0), (2.5, 0, 0), (-2.5, 0, 12), (2.5, 0, 12)]
    return Detector.model_validate(
        {
            "distance_cm": 100,
            "every_cell": {"scintillator": "OGS", "size_mm": [25, 140, 25]},
            "cells": [
                {"position_cm": place, "channels": [divmod(2 * i, 4), divmod(2 * i + 1, 4)]}
                for i, place in enumerate(places)
            ],
        }
    )


@pytest.fixture(scope="session")
def check_run(bars):
    return listed(bars, {"Na-22": 1e6}, 250_000)[0]


@pytest.fixture(scope="session")
def calibrated(bars, check_run, save):
    return neutronid.calibrate({"Na-22": save(check_run)}, detector=bars).detector


@pytest.fixture(scope="session")
def fission(bars):
    return listed(bars, {"Cf-252": 1e6}, 500_000, seed=1, gammas_per_neutron=1)[0]


@pytest.fixture(scope="session")
def reduced(fission, calibrated, save, tmp_path_factory):
    output = tmp_path_factory.mktemp("reduced")
    return neutronid.reduce(save(fission), detector=calibrated, output=output, report=True)


@pytest.fixture(scope="session")
def start_stop():
    return Detector.model_validate(
        {
            "distance_cm": 97.45,
            "cells": [{"scintillator": "EJ-309", "size_mm": [51, 51], "channels": [1]}],
            "channels": [{"channel": 1, "calibration": {"mevee_per_charge": 1 / 1200}}],
            "time_of_flight": {"start": 0},
        }
    )


@pytest.fixture(scope="session")
def peak_of():
    def peak(spectrum):
        from studies.time_of_flight import peak_mev

        counts = spectrum.counts - (0 if spectrum.accidentals is None else spectrum.accidentals)
        return peak_mev(np.convolve(spectrum.edges, [0.5, 0.5], "valid"), counts)

    return peak
