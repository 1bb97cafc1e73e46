"""A rate rests on the cells that gave the counts, and an absence on what the run could see."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats

import neutronid
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.spectra import Spectrum
from neutronid.formats.spectra.csv_file import write_spectrum
from neutronid.inference.counting import signal_upper_limit, unexplained_counts
from neutronid.model.arrays import ForwardModel, KnownCounts
from studies import _lab_runs as lab
from studies.weak_sources import weak_source_verdict

identify = partial(neutronid.identify, distance_cm=50, cross_checks=False)
# The gammas weigh more where the cell's size is stated, which is no matter of counting cells.
of_neutrons = partial(identify, ignore="gamma")


def rate(result):
    assert result.present == ("alpha-Be",)
    return result.sources[0].rate_per_s


@pytest.fixture(scope="module")
def cells(data, tmp_path_factory):
    """Lists in which each channel holds as many measured events, and the rate from one."""
    run = lab.LabRun("ambe list", 20_000, np.random.default_rng(0))
    run.fill(3)

    def listed(count):
        return lab.write_list(tmp_path_factory.mktemp("cells") / "a.parquet", run.readouts[:count])

    return listed, rate(of_neutrons(listed(1), scintillator="EJ-301"))


def detector_of(*sizes_mm, wired=True):
    return Detector(
        cells=tuple(
            Cell(scintillator="EJ-301", size_mm=(size, size), channels=(at,) * wired)
            for at, size in enumerate(sizes_mm)
        )
    )


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        (3, {"scintillator": "EJ-301"}),
        (3, {"detector": detector_of(51, 51, 51), "channel": 1}),
        (3, {"detector": detector_of(51, 51, 51, wired=False), "channel": (0, 2)}),
        (2, {"detector": detector_of(51, 51, 51)}),
        (3, {"detector": detector_of(51)}),
        (2, {"detector": detector_of(127, 51), "channel": 1}),
    ],
)
def test_the_rate_is_that_of_one_cell(cells, channels, options):
    listed, reference = cells
    assert rate(of_neutrons(listed(channels), **options)) == pytest.approx(reference, rel=0.08)


def test_a_stored_spectrum_and_a_measured_template_keep_their_cells(cells, tmp_path):
    listed, reference = cells
    neutronid.reduce(listed(3), output=tmp_path)
    stored = of_neutrons(tmp_path / "recoil.csv", scintillator="EJ-301")
    assert rate(stored) == pytest.approx(reference, rel=0.08)
    bank = tmp_path / "bank.json"
    neutronid.bank_add(bank, listed(2), name="alpha-Be", emission_rate_per_s=1e6, distance_cm=50)
    assert rate(identify(listed(3), bank=bank, shield="none")) == pytest.approx(1e6, rel=0.05)


@pytest.mark.parametrize("live_time_s", [None, 10])
@pytest.mark.parametrize("neutrons", [0, 30, 90])
def test_a_few_measured_neutrons_among_gammas_are_covered(data, tmp_path, neutrons, live_time_s):
    result, added = weak_source_verdict(neutrons, live_time_s, np.random.default_rng(1), tmp_path)
    assert (result.verdict == "no_neutrons") == (neutrons == 0)
    assert added <= result.signal_counts_upper < added + 5 * np.sqrt(added + 4)


def test_stored_events_remember_a_channel_with_neutrons_that_was_left_out(data, tmp_path):
    run = lab.LabRun("na22 waveforms", 5000, np.random.default_rng(0))
    run.fill(1)
    lab.left_out_channel(run)
    calibration = {"Na-22": lab.write_check_source(tmp_path / "na22", 1)}
    path = lab.write_compass(tmp_path / "run", run.readouts)
    neutronid.reduce(path, calibration=calibration, output=tmp_path / "out")
    for name in "events.parquet", "recoil.csv":
        result = identify(tmp_path / "out" / name, scintillator="EJ-309")
        assert result.verdict == "ambiguous" and "channel 1" in result.sentence


@pytest.mark.parametrize("limit_mevee", [0.9, 1.3])
def test_saturation_that_empties_the_gamma_band_ends_the_usable_range(data, tmp_path, limit_mevee):
    run = lab.LabRun("cf252 list 2", 7000, np.random.default_rng(0))
    run.fill(1)
    run.log_uniform = lambda low, high: limit_mevee
    lab.clipping(run)
    reduction = neutronid.reduce(lab.write_list(tmp_path / "list.parquet", run.readouts))
    assert limit_mevee / 2 < reduction.measurement.spectra[0].usable_band[1] <= limit_mevee


def test_a_blind_spot_is_no_absence_and_a_misfit_has_no_rates(tmp_path):
    edges = np.arange(4, 100) / 20
    empty = Spectrum(edges=edges, counts=0 * edges[1:], live_time_s=10.0)

    def verdict(spectrum):
        write_spectrum(tmp_path / "spectrum.csv", spectrum, {})
        return identify(tmp_path / "spectrum.csv", scintillator="EJ-309")

    assert verdict(empty).verdict == "no_neutrons"
    blind = verdict(replace(empty, blind_spots=("channel 1 was not read",)))
    assert blind.verdict == "ambiguous" and "channel 1 was not read" in blind.sentence
    rising = verdict(replace(empty, counts=np.rint(300 * edges[1:] ** 2)))
    assert rising.verdict == "no_fit"
    assert {(s.rate_per_s, s.rate_upper_per_s) for s in rising.sources} == {(None, None)}
    assert not any("neutrons/s" in label for label in rising.posterior)


def test_the_order_of_a_banks_columns_changes_nothing(tmp_path):
    edges = np.arange(3, 60) / 10
    shapes = {
        name: -np.diff(np.exp(-edges / s)) for name, s in zip("BCA", (0.7, 1.5, 4), strict=True)
    }
    counts = np.random.default_rng(0).poisson(5000 * shapes["B"]).astype(float)
    write_spectrum(tmp_path / "spectrum.csv", Spectrum(edges=edges, counts=counts), {})
    results = []
    for names in "ABC", "CBA":
        table = np.column_stack([edges[:-1], edges[1:], *map(shapes.get, names)])
        header = ",".join(["low_mevee", "high_mevee", *names])
        np.savetxt(tmp_path / "bank.csv", table, delimiter=",", header=header, comments="")
        results.append(identify(tmp_path / "spectrum.csv", bank=tmp_path / "bank.csv").to_dict())
    assert results[0] == results[1]


def counted(counts, *known):
    blank = {"layout": {"recoil": slice(0, 1)}, "extra_dispersion": np.zeros(1), "sources": ()}
    return ForwardModel(counts=np.array([counts]), known_backgrounds=known, **blank)


@pytest.mark.parametrize("counts", [0, 3, 80, 1e7])
def test_with_no_background_the_limit_is_the_poisson_one(counts):
    expected = stats.chi2.ppf(0.95, 2 * counts + 2) / 2
    limit = signal_upper_limit(counted(counts, KnownCounts(50, 30, is_certain=False)))
    assert limit - counts == pytest.approx(expected - counts, rel=0.01)


def test_a_background_alone_is_an_excess_once_in_a_hundred():
    rng = np.random.default_rng(0)
    draws = rng.poisson(rng.gamma(4, 50, 20_000))
    excesses = [bool(unexplained_counts(counted(each, KnownCounts(200, 100)))) for each in draws]
    assert np.mean(excesses) == pytest.approx(0.01, abs=0.003)
