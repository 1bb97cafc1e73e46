from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid.reduction import selection
from neutronid.reduction.drift.history import MOST_SLICES
from neutronid.reduction.spectrum.tally import Tally
from neutronid.report.figures.style import image_uri
from neutronid.report.sections.drift import drift_blocks
from neutronid.simulation.scene import RunPlan, Scene
from neutronid.simulation.simulate import simulate_events

EVENTS = 100_000
ELAPSED = np.linspace(0, 1, EVENTS)


@pytest.fixture(autouse=True)
def whole_parts(monkeypatch):
    monkeypatch.setattr(selection, "PART_EVENTS", 30_000)


@pytest.fixture(scope="module")
def steady():
    return simulate_events(RunPlan(scene=Scene(sources={"Am-Be": 1e6}), events=EVENTS))


@pytest.fixture
def reduced(tmp_path, steady):
    def reduce_list(light=steady.light_mevee, psd=steady.psd, timed=True, **options):
        # As a real trigger and a real ADC do, these stay put while the gain moves.
        kept = (light > 0.1) & (light < 5.5)
        columns = {"light_mevee": light[kept], "psd": psd[kept]}
        columns |= {"time_ps": steady.time_ps[kept]} if timed else {}
        pq.write_table(pa.table(columns), tmp_path / "list.parquet")
        return neutronid.reduce(tmp_path / "list.parquet", **options)

    return reduce_list


@pytest.mark.parametrize("seed", range(3))
def test_a_steady_run_shows_no_drift(reduced, steady, seed):
    order = np.random.default_rng(seed).permutation(EVENTS)
    result = reduced(steady.light_mevee[order], steady.psd[order])
    (drift,) = result.drifts
    assert (drift.gain.change, drift.band.change, result.warnings) == (0, 0, ())
    assert 0.5 < np.std(drift.gain.value / drift.gain.error) < 1.6
    assert result.measurement.spectra[0].gain_drift == 0


@pytest.mark.parametrize(
    ("gain", "change"),
    [
        (1 + 0.08 * ELAPSED, 0.077),
        (1 - 0.15 * (ELAPSED > 0.6), 0.162),
        (1 + 0.04 * np.sin(4 * np.pi * ELAPSED), 0.08),
    ],
    ids=["steady", "step", "day and night"],
)
@pytest.mark.parametrize("timed", [True, False])
def test_gain_drift_is_measured_and_not_corrected(reduced, steady, gain, change, timed):
    result = reduced(steady.light_mevee * gain, timed=timed)
    assert result.measurement.spectra[0].gain_drift == pytest.approx(change, rel=0.25)
    assert "The gain moved" in result.warnings[0]


def test_drift_widens_the_tolerance_from_the_stored_spectrum(reduced, steady, bank, tmp_path):
    tolerances = []
    for gain in 1.0, 0.93 + 0.14 * ELAPSED:
        reduced(steady.light_mevee * gain, output=tmp_path / "out")
        result = neutronid.identify(tmp_path / "out" / "recoil.csv", bank=bank, cross_checks=False)
        tolerances += [each.tolerance for each in result.nuisances if "gain" in each.name.lower()]
    assert tolerances[1] > 1.2 * tolerances[0]


def test_another_mix_of_neutrons_and_gammas_is_not_drift(reduced, steady):
    is_gone = (steady.extra["label"] == 0) & (ELAPSED > 0.5) & (np.arange(EVENTS) % 3 > 0)
    assert reduced(np.where(is_gone, 0, steady.light_mevee)).drifts[0].gain.change == 0


def test_another_source_is_not_taken_for_drift(reduced, steady):
    other = simulate_events(RunPlan(scene=Scene(sources={"Cf-252": 1e6}), events=EVENTS))
    light, psd = (
        np.where(ELAPSED < 0.5, getattr(steady, name), getattr(other, name))
        for name in ("light_mevee", "psd")
    )
    result = reduced(light, psd)
    assert result.measurement.spectra[0].gain_drift == 0
    assert "changed its shape" in result.warnings[0]


def test_band_drift_is_shown(reduced, steady):
    result = reduced(psd=steady.psd + 0.015 * ELAPSED)
    (drift,) = result.drifts
    assert np.corrcoef(drift.band.time, drift.band.value)[0, 1] > 0.98
    assert "PSD bands moved" in result.warnings[0]
    plots = drift_blocks(result.drifts)
    assert [plot.title for plot in plots] == ["Rates", "Gain", "PSD band"]
    assert len({image_uri(plot.draw, 4, plot.aspect) for plot in plots}) == 3


def test_the_history_is_the_same_however_the_run_is_cut(reduced, steady):
    bands = reduced().detector.channels[0].bands
    events = replace(steady, p_neutron=steady.extra["label"].astype(np.float32))
    whole = Tally.of(events, bands).history
    cuts = np.sort(np.random.default_rng(0).integers(0, EVENTS, 30))
    pieces = [events.select(rows) for rows in np.split(np.arange(EVENTS), [1, 2, *cuts])]
    summed = reduce(add, (Tally.of(piece, bands) for piece in pieces)).history
    assert MOST_SLICES / 2 <= len(whole.sums) <= MOST_SLICES
    assert np.array_equal(summed.sizes, whole.sizes)
    assert np.array_equal(summed.sums, whole.sums)
    good = events.flags == 0
    counts, _ = np.histogram(events.time_ps[good] - whole.first_mark, whole.edges)
    assert np.array_equal(whole.sums[:, :, 0].sum(axis=1), counts)
