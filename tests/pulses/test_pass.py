import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from neutronid.core.detector.layout import Gates
from neutronid.core.errors import FitError
from neutronid.core.events import Waveforms
from neutronid.core.flags import Flag
from neutronid.pulses.measuring import PulseMeter
from neutronid.pulses.survey import survey

SAMPLE_NS = 2.0
TIME_NS = SAMPLE_NS * np.arange(250)


def pulse(start_ns, height):
    since = np.maximum(TIME_NS - np.asarray(start_ns)[..., None], 0)
    shape = (1 - np.exp(-((since / 5) ** 2))) * (np.exp(-since / 8) + 0.03 * np.exp(-since / 80))
    return np.asarray(height)[..., None] * shape / 0.39


def pulses(seed=0, count=300, noise=1.0):
    rng = np.random.default_rng(seed)
    clean = pulse(rng.uniform(100, 104, count), rng.uniform(100, 3000, count))
    return clean + rng.normal(0, noise, clean.shape)


def as_batch(samples):
    zeros = np.zeros(len(samples), np.uint16)
    index = np.arange(len(samples))
    return Waveforms(event_index=index, board=zeros, channel=zeros, flags=zeros, samples=samples)


def meter_for(samples, gates=None):
    found = survey(samples, SAMPLE_NS)
    return PulseMeter(SAMPLE_NS, found.polarity, found.layout, gates or found.total_gate())


@pytest.mark.parametrize("seed", range(3))
def test_times_and_charges_match_a_plain_reference(seed):
    records = np.round(8000 - pulses(seed)).astype(np.uint16)
    meter = meter_for(records, Gates(start_ns=-13, end_ns=201))
    times_ns = [5.5, 17, 60, 201]
    measured = meter.profiles([as_batch(records)], times_ns)

    assert not measured.flags.any()
    for record, edge_ns, charges in zip(
        records, measured.edge_time_ns, measured.running_charge, strict=True
    ):
        signal = record[: meter.layout.baseline_samples].mean() - record
        after = np.argmax(signal > signal.max() / 2)
        pair = slice(after - 1, after + 1)
        expected_ns = np.interp(signal.max() / 2, signal[pair], TIME_NS[pair])
        running = CubicSpline(TIME_NS + SAMPLE_NS / 2, signal.cumsum())
        expected = running(expected_ns + np.array(times_ns)) - running(expected_ns - 13)
        assert edge_ns == pytest.approx(expected_ns, abs=1e-3)
        assert charges == pytest.approx(expected, rel=3e-3)


@pytest.mark.parametrize(
    "stored",
    [
        lambda codes: (3000 + codes).astype(np.uint16),
        lambda codes: (-codes).astype(np.int16),
        lambda codes: np.asfortranarray(9000.0 - codes),
        lambda codes: (9000 - codes).astype(">u2"),
        lambda codes: (9000 - codes[::-1]).astype(np.uint16)[::-1],
    ],
)
def test_polarity_pedestal_and_storage_do_not_change_the_charge(stored):
    codes = np.round(pulses())
    plain, other = (9000 - codes).astype(np.uint16), stored(codes)
    charges = [meter_for(each).profiles([as_batch(each)]).charge for each in (plain, other)]
    assert charges[1] == pytest.approx(charges[0], rel=1e-4)


def test_each_spoilt_record_gets_its_own_flag():
    good = pulses()
    meter = meter_for(np.round(4000 - good).astype(np.uint16))
    noise = np.random.default_rng(1).normal(0, 1, len(TIME_NS))
    cases = [
        (pulse(102, 1000), 0),
        (pulse(102, 1000) + pulse(200, 100), Flag.PILE_UP),
        (pulse(102, 300) + pulse(135, 2000), Flag.PILE_UP),
        (pulse(102, 1000) + pulse(20, 200), Flag.PILE_UP),
        (pulse(102, 1000) + pulse(470, 500), 0),
        (pulse(102, 6000), Flag.CLIPPED),
        (0 * noise, Flag.NO_PULSE),
    ]
    records = np.round(4000 - np.array([signal for signal, _ in cases]) - noise).clip(0)
    measured = meter.profiles([as_batch(records.astype(np.uint16))])
    assert measured.flags.tolist() == [flag for _, flag in cases]
    assert np.isnan(measured.charge[-1])


def test_a_gate_past_the_record_is_flagged_rather_than_cut_short():
    records = np.round(8000 - pulses()).astype(np.uint16)
    measured = meter_for(records, Gates(start_ns=-12, end_ns=420)).profiles([as_batch(records)])
    assert (measured.flags == Flag.GATE_OUTSIDE_RECORD).all()
    assert np.isnan(measured.charge).all()


def test_records_with_nan_are_flagged():
    records = pulses().astype(np.float32)
    records[0, 5], records[1, 100] = np.nan, np.inf
    flags = meter_for(records).profiles([as_batch(records)]).flags
    assert flags[:2].all() and not flags[2:].any()


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (np.random.default_rng(0).normal(500, 3, (300, 250)), "only noise"),
        (np.full((300, 250), 7.0), "only noise"),
        (pulses()[:3], "too few"),
        (pulses()[:, :70], "too short"),
        (pulses()[:, 48:], "pre-trigger"),
    ],
)
def test_records_that_cannot_be_measured_are_refused_by_cause(records, cause):
    with pytest.raises(FitError, match=cause):
        survey(records, SAMPLE_NS).total_gate()


def test_late_light_matches_a_plain_reference_until_a_pulse_or_the_end_of_the_record():
    signal = pulses(count=200)
    signal[0] += pulse(400, 50)
    records = np.round(8000 - signal).astype(np.uint16)
    meter = meter_for(records, Gates(start_ns=-12, end_ns=200))
    measured = meter.profiles([as_batch(records)], late_ns=(200, 260, 380, 420))
    late, lag = measured.late_light, meter.layout.rise_samples

    assert not measured.flags.any() and np.isnan(late[:, 4:]).all()
    assert np.isfinite(late[0, :2]).all() and np.isnan(late[0, 3:]).all()
    assert np.isfinite(late[:, 3]).mean() > 0.9
    compared = 0
    for record, edge_ns, values in zip(records, measured.edge_time_ns, late, strict=True):
        start = (round(edge_ns / SAMPLE_NS) + 100) // 2 * 2
        level = record[: meter.layout.baseline_samples].mean() - record
        smoothed = np.convolve(level, np.ones(4), "valid")[start : start + 30 : 2]
        squares = (smoothed[lag:] - smoothed[:-lag]) ** 2 - 8 * meter.layout.noise_adc**2
        if squares.max() < 40:
            expected = level[start : start + 30].sum(), squares.sum()
            assert values[:2] == pytest.approx(expected, abs=0.1)
            compared += 1
    assert compared > 20


def test_bright_pulses_are_measured_only_where_asked_and_just_as_the_others():
    records = np.round(8000 - pulses(count=203)).astype(np.uint16)
    meter, batches = meter_for(records, Gates(start_ns=-12, end_ns=200)), [as_batch(records)]
    whole = meter.profiles(batches, (10, 20, 60))
    least = float(np.median(whole.charge))
    brief = meter.profiles(batches, (10, 20, 60), plain=(least, (20, 200)))
    expected = whole.running_charge.copy()
    expected[whole.charge >= least, 0::2] = np.nan
    np.testing.assert_allclose(brief.running_charge, expected, rtol=1e-6)
