"""Cells that face a source from any side: their templates, and the rates that they give."""

from functools import partial

import numpy as np
import pytest

import neutronid
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError
from neutronid.formats.stored.detector import read_detector, write_detector
from neutronid.physics.transport import Target
from neutronid.simulation.simulate import simulate_events

RATE_PER_S = 2e5
# Two cells at 20 cm, one at 45 cm, and one in the shadow of the first.
ARRAY = """
source_cm = [10, 0, 0]
cells = [
  { position_cm = [33.8, 0, 0], channels = [0] },
  { position_cm = [-4.28, 19.04, 0], channels = [1] },
  { position_cm = [10, 0, -48.8], channels = [2] },
  { position_cm = [43.8, 0, 0], channels = [3] },
]
[every_cell]
scintillator = "EJ-309"
size_mm = [76, 76]
"""
identify = partial(neutronid.identify, shield="none", cross_checks=False)


def placed(*positions_cm, size_mm=(76, 76)):
    cell = {"scintillator": "EJ-309", "size_mm": size_mm}
    cells = [cell | {"position_cm": each} for each in positions_cm]
    return Detector(cells=cells, source_cm=(0, 0, 0)).cells


def hits_per_neutron(cells, from_point=False):
    target, rng, energy_mev = Target(cells), np.random.default_rng(0), np.full(200_000, 2.5)
    particles, share = target.beam(energy_mev, rng), target._rays.solid_angle / (4 * np.pi)
    if from_point:
        particles = target.from_point("neutron", energy_mev, np.zeros(3), rng)
        share = target.aimed_share(np.zeros(3))
    return share * np.bincount(target.follow(particles, rng).cell) / len(energy_mev)


def test_a_cylinder_counts_the_same_from_any_side():
    ahead = hits_per_neutron(placed((0, 0, 20), size_mm=(127, 20)))
    for position_cm in (20, 0, 0), (0, -12, -16):
        turned = hits_per_neutron(placed(position_cm, size_mm=(127, 20)))
        assert turned == pytest.approx(ahead, rel=0.02)


@pytest.mark.parametrize("size_mm", [(76, 76), (60, 150, 40)])
def test_aimed_rays_give_what_an_isotropic_source_does(size_mm):
    cells = placed((22, 4, 1), (12, 0, 0), (-6, 5, 9), size_mm=size_mm)
    assert hits_per_neutron(cells) == pytest.approx(hits_per_neutron(cells, True), rel=0.08)


@pytest.fixture(scope="module")
def array(tmp_path_factory):
    """The folder of a detector file, of a bank for it, and of a reduced run of its cells."""
    folder = tmp_path_factory.mktemp("array")
    (folder / "array.toml").write_text(ARRAY)
    options = {"detector": folder / "array.toml", "waveforms": False}
    run = neutronid.simulate({"Cf-252": RATE_PER_S}, events=10, **options)
    assert run.plan.scene.distance_cm == 20
    seen = simulate_events(run.plan.model_copy(update={"events": None, "duration_s": 20}))
    is_neutron, light = seen.extra["label"] == 1, seen.extra["true_light_mevee"]
    rng = np.random.default_rng(0)
    events = {
        "channel": seen.channel,
        "light_mevee": light * rng.normal(1, 0.06, len(light)),
        "psd": rng.normal(0.15 + 0.15 * is_neutron, 0.012),
    }
    events = {name: values[light > 0.1] for name, values in events.items()}
    neutronid.reduce(
        events, detector=folder / "array.toml", live_time_s=20, output=folder / "reduced"
    )
    neutronid.bank_build(detector=folder / "array.toml", output=folder / "bank.json")
    return folder


def rate(result):
    assert result.present == ("fission",)
    return result.sources[0].rate_per_s


@pytest.mark.parametrize("channel", [None, 2])
def test_the_rate_is_right_from_near_and_far_cells(array, channel):
    options = {} if channel is None else {"channel": channel}
    result = identify(array / "reduced/events.parquet", bank=array / "bank.json", **options)
    assert rate(result) == pytest.approx(RATE_PER_S, rel=0.12)


def test_a_cell_that_is_left_out_still_casts_its_shadow(array):
    result = identify(array / "reduced/events.parquet", channel=3)
    assert rate(result) == pytest.approx(RATE_PER_S, rel=0.12)


def test_a_stored_spectrum_keeps_the_geometry(array):
    spectrum = array / "reduced/recoil.csv"
    assert rate(identify(spectrum, bank=array / "bank.json")) == pytest.approx(RATE_PER_S, rel=0.1)
    assert rate(identify(spectrum)) == pytest.approx(RATE_PER_S, rel=0.1)
    with pytest.raises(InputError, match="puts it 20 cm from"):
        identify(spectrum, bank=array / "bank.json", distance_cm=50)


def test_a_measured_template_of_one_cell_serves_a_farther_one(array, tmp_path):
    events, bank = array / "reduced/events.parquet", tmp_path / "bank.json"
    neutronid.bank_add(bank, events, name="fission", emission_rate_per_s=RATE_PER_S, channel=1)
    assert rate(identify(events, bank=bank, channel=2)) == pytest.approx(RATE_PER_S, rel=0.1)


def test_one_edit_of_a_written_file_moves_the_source(array, tmp_path):
    path, detector = tmp_path / "detector.toml", read_detector(array / "array.toml")
    assert not detector.needs_coincidences
    write_detector(path, detector, {})
    assert read_detector(path) == detector
    path.write_text(path.read_text().replace("source_cm = [10.0", "source_cm = [15.0"))
    assert read_detector(path).distance_cm == 15


def test_the_place_under_time_of_flight_means_the_same():
    cells, place = [Cell(position_cm=(30, 0, 0))], {"source_cm": (0, 0, 0)}
    assert Detector(cells=cells, time_of_flight=place).cells == Detector(cells=cells, **place).cells


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source_cm = [0, 0, 0]", "inside a cell"),
        ("source_cm = [0, 0, -50]\ndistance_cm = 20", "puts it 47.45 cm"),
        ("source_cm = [0, 0, -50]\ntime_of_flight.source_cm = [0, 0, -9]", "stated twice"),
    ],
)
def test_a_place_that_cannot_be_is_refused(tmp_path, text, message):
    (tmp_path / "detector.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_detector(tmp_path / "detector.toml")
