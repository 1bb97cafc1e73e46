"""Measured pulses and lists, spoilt by what passes for neutrons or hides them."""

import numpy as np
import pytest
from scipy.signal import lfilter

import neutronid
from neutronid.core.errors import MissingFactError
from neutronid.formats.stored.detector import read_detector, write_detector
from neutronid.psd.bands.fit import PsdSample, fit_bands
from neutronid.psd.bands.slices import without_comb
from neutronid.psd.screening.foreign import find_spots

BASELINE_ADC, SAMPLE_NS, EVENTS = 3841.0, 4.0, 6000


@pytest.fixture(scope="module")
def pulses(data):
    """Upright, on a baseline of zero."""
    folder = data / "measured/ej309-waveforms"
    return {n: BASELINE_ADC - np.load(folder / f"{n}.npz")["waveforms"] for n in ("ambe", "na22")}


@pytest.fixture(scope="module")
def detector(data):
    return neutronid.calibrate({"Na-22": data / "measured/ej309-waveforms/na22.npz"}).detector


@pytest.fixture(scope="module")
def stilbene(data):
    def read(cell):
        lines = np.loadtxt(data / f"measured/stilbene-cf252/cell{cell}.csv.gz", str, delimiter=",")
        return lines[1:20_001].astype(float)

    return [read(cell) for cell in (2, 18)]


@pytest.fixture
def reduce(tmp_path, detector):
    def run(rows, detector=detector):
        path = tmp_path / "run.npz"
        if rows.shape[1] == 2:
            np.savez(path, light_mevee=rows[:, 0], psd=rows[:, 1])
            return neutronid.reduce(path)
        np.savez(path, waveforms=codes(rows), dt_ns=SAMPLE_NS)
        return neutronid.reduce(path, detector=detector)

    return run


def codes(rows):
    return np.rint(BASELINE_ADC - rows).clip(0, 4095).astype(np.uint16)


def mixed(*parts):
    return np.random.default_rng(0).permutation(np.concatenate(parts))


def led(decay_ns, heights):
    rng = np.random.default_rng(1)
    after = np.maximum(np.arange(150) - 97 - rng.random((len(heights), 1)), 0)
    shape = -np.expm1(-after) * np.exp(-after * SAMPLE_NS / decay_ns)
    return shape / shape.max(axis=1, keepdims=True) * heights[:, None] + rng.normal(
        0, 0.8, shape.shape
    )


def cable(rows):
    return lfilter([0.4], [1, -0.6], rows)


def echo(rows):
    return lfilter([1, *[0] * 9, 0.12], [1], rows)


def refusal(reduction):
    assert not reduction.measurement.spectra
    return next(text for text in reduction.warnings if text.startswith("There is no spectrum"))


@pytest.mark.parametrize("events", [32, 40, 50, 70])
def test_a_short_run_is_classified_against_the_calibration(reduce, pulses, events):
    for start in range(0, 2000, 400):
        rows = slice(start, start + events)
        # 43 % of the Am-Be events are neutrons above 0.2 MeVee.
        assert 0.2 < reduce(pulses["ambe"][rows]).neutron_count.count / events < 0.7
        (gammas,) = reduce(pulses["na22"][rows]).measurement.spectra
        assert gammas.counts.sum() == 0
        assert not gammas.blind_spots


def test_a_short_run_with_no_band_to_go_by_has_a_blind_spot(tmp_path, stilbene):
    light, psd = stilbene[0][:40].T
    np.savez(tmp_path / "run.npz", light_mevee=light, psd=psd)
    (spectrum,) = neutronid.reduce(tmp_path / "run.npz", lone_band="gamma").measurement.spectra
    assert "too few to show two PSD bands" in spectrum.blind_spots[0]


@pytest.mark.parametrize("change", [cable, echo])
@pytest.mark.parametrize(("source", "events"), [("na22", 100), ("na22", EVENTS), ("ambe", EVENTS)])
def test_pulses_that_changed_since_the_calibration_are_refused(
    reduce, pulses, change, source, events
):
    assert "changed shape" in refusal(reduce(change(pulses[source][:events])))


@pytest.mark.parametrize("source", ["na22", "ambe"])
def test_pulses_that_change_during_the_run_are_refused(reduce, pulses, source):
    rows = np.concatenate([pulses[source][:4000], cable(pulses[source][4000:EVENTS])])
    assert "change shape about 6" in refusal(reduce(rows))


def test_changed_gammas_do_not_pass_for_the_neutrons_of_a_detector_file(reduce, pulses):
    stored = reduce(pulses["ambe"][:EVENTS]).detector
    assert reduce(pulses["ambe"][-200:], stored).neutron_count.count > 60
    assert "changed shape" in refusal(reduce(echo(pulses["na22"][:200]), stored))


def test_neutrons_that_arrive_during_the_run_are_no_change_of_shape(reduce, pulses):
    arriving = pulses["ambe"][:3000]
    found = reduce(np.concatenate([pulses["na22"][:3000], arriving])).neutron_count.count
    assert found == pytest.approx(reduce(arriving).neutron_count.count, rel=0.03)


def test_a_list_whose_lone_band_has_moved_is_not_neutrons(stilbene):
    light, psd = stilbene[0][stilbene[0][:, 1] < 0.15].T
    reference = fit_bands(PsdSample("light_mevee", light, psd), lone_band="gamma")
    with pytest.raises(MissingFactError, match="changed shape"):
        fit_bands(PsdSample("light_mevee", light, psd + 0.1), reference)


@pytest.mark.parametrize("source", ["na22", "ambe"])
@pytest.mark.parametrize("decay_ns", [12, 14, 18, 25, 60])
@pytest.mark.parametrize("is_spread", [False, True])
def test_an_led_is_left_out_or_named(reduce, pulses, source, decay_ns, is_spread):
    rng = np.random.default_rng(2)
    heights = 35 + rng.exponential(150, 1000) if is_spread else rng.normal(400, 8, 1000)
    clean = pulses[source][:EVENTS]
    spoilt = reduce(mixed(clean, led(decay_ns, heights)))
    if spoilt.measurement.spectra:
        expected = reduce(clean).neutron_count.count
        assert spoilt.neutron_count.count == pytest.approx(expected, rel=0.04, abs=5)
    else:
        assert "pulser or LED" in refusal(spoilt)


@pytest.mark.parametrize("psd", [0.32, 0.7])
def test_a_pulser_in_a_list_is_flagged_and_costs_no_acceptance(reduce, stilbene, psd):
    pulser = np.random.default_rng(3).normal([1.5, psd], [0.02, 0.004], (20_000, 2))
    spoilt = reduce(mixed(stilbene[0], pulser))
    assert spoilt.lost["from a pulser or LED"] == pytest.approx(20_000, abs=10)
    expected = reduce(stilbene[0]).neutron_count.count
    assert spoilt.neutron_count.count == pytest.approx(expected, rel=0.01)


def test_a_pulser_is_stored_with_the_bands(reduce, stilbene, tmp_path):
    pulser = np.random.default_rng(3).normal([1.5, 0.4], [0.02, 0.004], (500, 2))
    detector = reduce(mixed(stilbene[0], pulser)).detector
    write_detector(tmp_path / "detector.toml", detector, {})
    assert detector.channels[0].bands.pulsers
    assert read_detector(tmp_path / "detector.toml") == detector


def test_the_end_of_a_sloping_band_is_no_spot():
    rng = np.random.default_rng(0)
    light = rng.uniform(0.1, 7, 50_000)
    assert not find_spots(light, rng.normal(0.33 - 0.05 * np.log(light), 0.012 / np.sqrt(light)))


@pytest.mark.parametrize("pulses", [0, 3000])
def test_the_pile_up_of_compton_edges_is_no_spot_but_a_pulser_beside_it_is(pulses):
    rng = np.random.default_rng(0)
    light = np.minimum(rng.uniform(0.05, 0.55, 400_000), 0.48) * rng.normal(1, 0.03, 400_000)
    tail = light * rng.normal(0.12, 0.006, len(light))
    second = rng.permutation(light) * (rng.random(len(light)) < 0.05)
    pulser = rng.normal([0.7, 0.3], [0.01, 0.004], (pulses, 2))
    rows = mixed(np.c_[light + second, (tail + second) / (light + second)], pulser)
    spots = find_spots(*rows.T)
    assert len(spots) == bool(pulses)
    assert all(spot.holds(*pulser.T).mean() > 0.99 for spot in spots)


@pytest.mark.parametrize("failures", [0, 20_000])
def test_the_ratios_of_whole_charges_are_spread_but_failed_gates_are_not(failures):
    rng = np.random.default_rng(0)
    charge = rng.integers(20, 40, 100_000).astype(float)
    tail = np.rint(rng.normal(1, 2, len(charge)))
    tail[:failures] = 0
    spread = without_comb(tail / charge, charge)
    assert np.abs(spread * charge - tail).max() <= 0.501
    assert np.count_nonzero(spread == 0) == (np.count_nonzero(tail == 0) if failures else 0)
    assert np.array_equal(without_comb(tail / charge, charge + 0.3), tail / charge)


def test_pooled_cells_are_no_change_of_shape(reduce, stilbene):
    apart = sum(reduce(cell).neutron_count.count for cell in stilbene)
    assert reduce(np.concatenate(stilbene)).neutron_count.count == pytest.approx(apart, rel=0.02)


@pytest.mark.parametrize("wild", [(-1e30, 1e30), (-40, 7, 300), (-2, 2), (0,), (1,)])
@pytest.mark.parametrize("every", [30, 400])
def test_wild_psd_values_hide_no_band(reduce, stilbene, wild, every):
    rows = stilbene[0].copy()
    rows[::every, 1] = np.resize(wild, len(rows[::every]))
    expected = reduce(stilbene[0]).neutron_count.count
    assert reduce(rows).neutron_count.count == pytest.approx(expected, rel=0.05)


def test_both_bands_of_the_chi_nu_hits_are_found(data):
    hits = np.genfromtxt(data / "measured/chinu-hits/hits.csv", delimiter=",")[1:]
    bands = fit_bands(PsdSample("light_mevee", hits[:, 5], hits[:, 6]))
    assert np.median(bands.gamma.mean) == pytest.approx(0.12, abs=0.01)
    assert np.median(bands.neutron.mean) > 0.17


@pytest.mark.parametrize("added", [50, 100, 230])
def test_a_few_neutrons_among_many_gammas_are_all_counted(reduce, pulses, added):
    few = pulses["ambe"][1000 : 1000 + added]
    alone = reduce(pulses["na22"]).neutron_count
    assert abs(alone.count) < 2 * alone.error
    found = reduce(mixed(pulses["na22"], few)).neutron_count.count - alone.count
    assert found == pytest.approx(reduce(few).neutron_count.count, rel=0.1, abs=2)


@pytest.mark.parametrize(
    ("content", "said"),
    [("ambe", "shows a neutron band"), ("few", "may hold"), ("na22", None), ("noise", None)],
)
def test_a_channel_that_is_left_out_is_a_blind_spot_unless_it_holds_no_neutrons(
    tmp_path, pulses, detector, content, said
):
    noise = np.random.default_rng(0).normal(0, 1, (2000, 150))
    other = (pulses | {"noise": noise, "few": pulses["ambe"][:12]})[content][-2000:]
    rows = np.concatenate([pulses["na22"][:2000], other])
    channel = np.arange(len(rows)) // 2000
    np.savez(tmp_path / "run.npz", waveforms=codes(rows), dt_ns=SAMPLE_NS, channel=channel)
    reduction = neutronid.reduce(tmp_path / "run.npz", detector=detector)
    (spectrum,) = reduction.measurement.spectra
    warning = next(text for text in reduction.warnings if text.startswith("Channel 1 is left out"))
    assert len(spectrum.blind_spots) == bool(said)
    if said:
        assert said in warning
        assert spectrum.blind_spots[0].startswith(f"channel 1 is left out, and {said}")
