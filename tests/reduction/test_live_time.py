from functools import reduce
from operator import add

import numpy as np
import pytest

from neutronid.core.events import Events
from neutronid.reduction.exposure.clock import Clock
from neutronid.reduction.exposure.live_time import choose_live_time


def clock(time_s, pieces=1):
    clocks = []
    for piece in np.array_split(np.round(time_s * 1e12).astype(np.int64), pieces):
        zeros = np.zeros(len(piece), np.uint16)
        events = Events(event_index=piece, board=zeros, channel=zeros, flags=zeros, time_ps=piece)
        clocks.append(Clock.of(events))
    return reduce(add, clocks)


def arrivals(count=50_000, rate_per_s=1e4, dead_s=0.0, seed=0):
    return np.cumsum(np.random.default_rng(seed).exponential(1 / rate_per_s, count) + dead_s)


@pytest.mark.parametrize("dead_s", [0, 1e-6, 5e-5])
def test_live_time_gives_back_the_true_rate(dead_s):
    live = choose_live_time([clock(arrivals(dead_s=dead_s))], None, None, None)
    assert 50_000 / live.seconds == pytest.approx(1e4, rel=0.015)
    assert not live.warnings


def test_gaps_are_named_and_left_out_however_the_run_is_batched():
    time_s = arrivals() + 20 * (np.arange(50_000) // 10_000)
    whole, pieces = (choose_live_time([clock(time_s, n)], None, 85.0, None) for n in (1, 5))
    assert whole.seconds == pytest.approx(5, rel=0.015)
    assert pieces.seconds == pytest.approx(whole.seconds, rel=1e-9)
    assert "4 gaps" in pieces.warnings[0] and "85 s" in pieces.warnings[1]


def test_a_recorded_time_that_the_events_bear_out_is_kept():
    assert choose_live_time([clock(arrivals())], None, 4.9, 5.1).seconds == 4.9


def test_stamps_out_of_order_or_reset_give_no_live_time():
    shuffled = np.random.default_rng(0).permutation(arrivals())
    for time_s in (shuffled, np.concatenate([arrivals(), arrivals(seed=1)])):
        assert choose_live_time([clock(time_s)], None, None, None).seconds is None
