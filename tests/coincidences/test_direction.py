"""Directions from simulated and measured double scatters, against where the sources stood."""

from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.coincidences.direction import sample
from neutronid.coincidences.direction.result import angles_deg, unit_vector
from neutronid.core.binning import centres
from neutronid.core.coincidences import ACCEPTED, Pairs
from neutronid.core.detector.cells import Cell
from neutronid.physics.kinematics import double_scatter
from neutronid.physics.transport import Target
from neutronid.simulation.runs import _origins_cm
from neutronid.simulation.scene import Scene
from studies._double_scatters import as_table, located, scatters, spectrometer_of
from studies.directions import measured, miss_deg, nearest

LEFT, RIGHT = (-30, 15), (35, 0)


def bars_at(*places):
    return [
        Cell(scintillator="OGS", size_mm=(20, 100, 20), position_cm=(x, 0, z)) for x, z in places
    ]


@pytest.fixture(scope="module")
def array():
    return spectrometer_of(bars_at(*((x + z / 3, z) for x in (-6, 0, 6) for z in (0, 6))), 0.15)


@pytest.fixture(scope="module")
def two_sources(array):
    rng = np.random.default_rng(0)
    return [
        scatters(array, name, angles, 100, 1500, rng)
        for name, angles in (("D-T", LEFT), ("Cf-252", RIGHT))
    ]


def test_azimuth_is_that_of_simulate():
    cells = tuple(bars_at((-3, 0), (3, 0)))
    scene = Scene(sources={"D-T": 1}, cell=cells[0], cells=cells, azimuths_deg={"D-T": 35})
    (origin_cm,) = _origins_cm(scene, Target(cells))
    assert angles_deg(origin_cm) == (35, 0)
    assert angles_deg(unit_vector(-120, 40)) == (-120, 40)


@pytest.mark.parametrize(
    ("truth", "distance_cm"), [((0, 0), 300), ((60, -25), 25), ((170, 10), 80)]
)
def test_one_source_is_one_place_within_its_error(array, truth, distance_cm):
    pairs = scatters(array, "Am-Be", truth, distance_cm, 1000, np.random.default_rng(1))
    (place,) = located(array, pairs).directions
    assert miss_deg(place, truth) < 2 * place.error_deg < 7
    assert place.alternative_deg is None


def test_two_places_keep_their_own_spectra(array, two_sources):
    places = located(array, *two_sources).directions
    assert len(places) == 2
    for truth, pairs in zip((LEFT, RIGHT), two_sources, strict=True):
        place, energies = nearest(places, truth), double_scatter(pairs, array)
        assert miss_deg(place, truth) < 2 * place.error_deg < 8
        true_mev = energies.energy_mev[(energies.cut == ACCEPTED) & (energies.energy_mev < 25)]
        own = place.spectrum
        counts = (own.counts - own.accidentals) / own.acceptance
        assert counts.sum() == pytest.approx(len(true_mev), rel=0.1)
        mean_mev = np.average(centres(own.edges), weights=counts)
        assert mean_mev == pytest.approx(true_mev.mean(), rel=0.07)


def test_a_plane_of_bars_gives_the_mirror_image_too():
    plane = spectrometer_of(bars_at(*((x, 0) for x in (-8, -4, 0, 4, 8))), 0.15)
    pairs = scatters(plane, "Am-Be", (135, 10), 100, 1000, np.random.default_rng(2))
    sky = located(plane, pairs)
    (place,) = sky.directions
    # Flights in one plane hardly tell a turn out of it from an offset of every cone's angle.
    assert miss_deg(place, (45, 10)) < place.error_deg < 15
    assert place.alternative_deg == pytest.approx((135, 10), abs=place.error_deg)
    assert "one plane" in sky.note


def test_two_cells_give_a_ring_and_no_direction():
    cells = [Cell(scintillator="EJ-309", position_cm=(0, 0, z)) for z in (0, 20)]
    two = spectrometer_of(cells)
    sky = located(two, scatters(two, "Am-Be", (40, 0), 300, 100, np.random.default_rng(3)))
    assert not sky.directions
    angle, _, rest = sky.note.partition("The source is ")[2].partition(" degrees from ")
    assert float(angle) == pytest.approx(40, abs=4)
    assert rest.startswith("azimuth 0, elevation 0")


def test_neutrons_from_all_sides_point_nowhere(array):
    sky = located(array, scatters(array, "Am-Be", None, 0, 1500, np.random.default_rng(4)))
    assert not sky.directions
    assert "do not meet" in sky.note


def test_pairs_that_only_favour_one_order_point_nowhere(array, two_sources):
    """Their flights are those of a source, and their energies have nothing to do with them."""
    pairs = two_sources[1]
    other = pairs.select(np.random.default_rng(5).permutation(len(pairs.dt_ns)))
    own_cm, other_cm = (
        np.linalg.norm(np.diff(x.place_cm, axis=0)[0], axis=1) for x in (pairs, other)
    )
    mixed = replace(pairs, light_mevee=other.light_mevee, dt_ns=other.dt_ns * own_cm / other_cm)
    assert located(array, pairs).directions
    assert not located(array, mixed).directions


def test_the_sample_is_bounded_and_fair_and_takes_no_notice_of_batches(monkeypatch):
    monkeypatch.setattr(sample, "MOST_PAIRS", 2000)
    rng, count = np.random.default_rng(6), 20_000
    pairs = Pairs(
        cell=np.zeros((2, count), int),
        light_mevee=rng.uniform(0.2, 3, (2, count)).round(2),
        place_cm=np.zeros((2, count, 3)),
        dt_ns=np.linspace(1, 9, count),
        weight=np.ones(count),
    )
    whole, batched = sample.with_pairs(None, pairs), None
    for start in range(0, count, 1500):
        batched = sample.with_pairs(batched, pairs.select(slice(start, start + 1500)))
    assert len(whole.pairs.dt_ns) == 2000
    assert np.array_equal(batched.pairs.dt_ns, whole.pairs.dt_ns)
    assert batched.share == whole.share == pytest.approx(0.1, rel=0.08)
    assert whole.pairs.dt_ns.mean() == pytest.approx(5, abs=0.2)


def test_a_run_and_its_stored_table_point_alike(reduced):
    table = next(path for path in reduced.written if path.name == "coincidences.parquet")
    again = neutronid.reduce(table, detector=reduced.detector)
    places = [
        located(run.spectra[-1].spectrometer, run.double_scatters.pairs).directions
        for run in (reduced.measurement, again.measurement)
    ]
    (place,), (stored,) = places
    assert miss_deg(place, (0, 0)) < 2 * place.error_deg
    assert miss_deg(stored, (place.azimuth_deg, place.elevation_deg)) < place.error_deg / 2


def test_identify_names_each_place(array, two_sources, tmp_path):
    """With measured templates, from a beam along the axis."""
    rng, bank = np.random.default_rng(7), tmp_path / "bank.json"
    settings = neutronid.TimeOfFlight(jitter_ns=array.jitter_ns)
    cells = [cell.model_copy(update={"name": f"bar {i}"}) for i, cell in enumerate(array.cells)]
    detector = neutronid.Detector(cells=cells, time_of_flight=settings)
    for name in ("D-T", "Cf-252"):
        table = as_table(scatters(array, name, (0, 0), 100, 2500, rng))
        neutronid.bank_add(bank, neutronid.reduce(table, detector=detector).measurement, name=name)
    given = {"detector": detector, "bank": bank, "cross_checks": False, "shield": "none"}
    result = neutronid.identify(as_table(*two_sources), output=tmp_path / "out", **given)
    entries = sorted(result.to_dict()["directions"], key=lambda entry: entry["azimuth_deg"])
    for entry, own, other in zip(entries, ("D-T", "Cf-252"), ("Cf-252", "D-T"), strict=True):
        chances = {source["name"]: source["probability"] for source in entry["sources"]}
        assert chances[own] > 0.5 > 0.05 > chances[other]
    assert entries[1]["present"] == ["Cf-252"]
    assert [entry["azimuth_deg"] for entry in entries] == pytest.approx([-30, 35], abs=5)
    assert "2 places" in result.sentence
    assert {"directions", "place", "place_2"} <= set(result.figure_names)


def test_the_measured_source_is_where_its_authors_put_it(data):
    truth, sky = measured()
    (place,) = sky.directions
    assert miss_deg(place, truth) < 2 * place.error_deg < 5
