"""Live time with a pulsed source, a stalling acquisition, and lost triggers."""

from functools import reduce
from operator import add

import numpy as np
import pytest

from neutronid.core.events import Events
from neutronid.reduction.exposure.clock import Clock
from neutronid.reduction.exposure.live_time import choose_live_time

RUN_S = 100.0


def live(time_s, after_loss=None, recorded_s=None):
    clocks = []
    for rows in np.array_split(np.arange(len(time_s)), 3):
        zeros = np.zeros(len(rows), np.uint16)
        events = Events(
            event_index=rows,
            board=zeros,
            channel=zeros,
            flags=zeros,
            time_ps=np.round(time_s[rows] * 1e12).astype(np.int64),
            after_loss=None if after_loss is None else after_loss[rows],
        )
        clocks.append(Clock.of(events))
    return choose_live_time([reduce(add, clocks)], None, recorded_s, None)


def steady(count=50_000):
    return np.sort(np.random.default_rng(1).uniform(0, RUN_S, count))


def pulsed(period_s, duty, background=0, count=50_000):
    rng = np.random.default_rng(2)
    pulses = rng.integers(0, round(RUN_S / period_s), count) + rng.uniform(0, duty, count)
    return np.sort(np.r_[pulses * period_s, steady(background)])


def without(time_s, is_lost):
    return time_s[~is_lost], np.r_[False, is_lost[:-1]][~is_lost]


@pytest.mark.parametrize("background", [0, 30, 300, 5000])
@pytest.mark.parametrize("duty", [0.001, 0.1, 0.5, 0.9])
def test_a_pulsed_source_gives_its_mean_rate(duty, background):
    for period_s in (1e-4, 0.004, 0.01, 0.02, 0.1, 0.5, 1, 10, 25, 100 / 3):
        seconds = live(pulsed(period_s, duty, background)).seconds
        assert seconds == pytest.approx(RUN_S, rel=0.08), period_s


@pytest.mark.parametrize("period_s", [0.01, 0.1, 1, 5])
def test_a_pause_of_the_acquisition_is_dead_with_a_pulsed_source_too(period_s):
    time_s = pulsed(period_s, 0.1)
    found = live(time_s + 60 * (time_s > 40 + 0.05 * period_s))
    assert found.seconds == pytest.approx(RUN_S, rel=0.03)


@pytest.mark.parametrize("pauses_s", [{50: 80}, {10: 30, 35: 30}, {20: 9, 30: 9, 75: 9, 90: 40}])
def test_a_few_pauses_are_dead(pauses_s):
    time_s = steady()
    time_s = time_s + sum(length * (time_s > at) for at, length in pauses_s.items())
    assert live(time_s).seconds == pytest.approx(RUN_S, rel=0.01)


def test_the_readout_of_a_full_buffer_is_dead():
    time_s = steady() + 0.5 * (np.arange(50_000) // 128)
    assert live(time_s).seconds == pytest.approx(RUN_S, rel=0.02)


def test_many_irregular_gaps_leave_the_live_time_to_the_record():
    rng, time_s = np.random.default_rng(3), steady()
    time_s = time_s + np.cumsum((rng.random(50_000) < 1e-3) * rng.uniform(1, 3, 50_000))
    assert live(time_s).seconds is None and "--live-time-s" in live(time_s).warnings[-1]
    for recorded_s in (RUN_S, time_s[-1]):
        assert live(time_s, recorded_s=recorded_s).seconds == recorded_s


@pytest.mark.parametrize("share", [0.05, 0.3, 0.7])
@pytest.mark.parametrize("period_s", [None, 0.002, 0.01, 0.05, 1, 30])
def test_the_time_in_which_triggers_were_lost_is_dead(period_s, share):
    time_s = steady()
    chance = np.random.default_rng(4).random(50_000) if period_s is None else time_s / period_s % 1
    kept = without(time_s, chance > 1 - share)
    true_s = RUN_S * len(kept[0]) / 50_000
    assert live(*kept).seconds == pytest.approx(true_s, rel=0.2 if share > 0.5 else 0.07)
    assert live(*kept, recorded_s=true_s).seconds == true_s


def test_a_record_that_ignores_the_losses_is_overruled():
    time_s = steady()
    found = live(*without(time_s, time_s % 0.1 > 0.06), recorded_s=RUN_S)
    assert found.seconds == pytest.approx(60, rel=0.02)
    assert "about 40 %" in found.warnings[0]


def test_single_losses_from_a_pulsed_source():
    is_lost = np.random.default_rng(5).random(50_000) < 0.3
    assert live(*without(pulsed(0.1, 0.1), is_lost)).seconds == pytest.approx(70, rel=0.05)


def test_a_loss_in_every_burst_leaves_the_live_time_to_the_record():
    time_s = pulsed(10, 0.02)
    after_gap = np.r_[False, np.diff(time_s) > 1]
    assert live(time_s, after_gap).seconds is None
    assert live(time_s, after_gap, recorded_s=RUN_S).seconds == RUN_S


def test_rare_flags_allow_a_shorter_record_only_as_far_as_they_reach():
    time_s = steady()
    assert live(time_s, np.arange(50_000) % 1024 == 9, recorded_s=50.0).seconds == 50
    assert live(time_s, np.arange(50_000) == 9, recorded_s=50.0).seconds > 99
