from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neutronid.coincidences.building.builder import exclusive_pairs, find_pairs
from neutronid.coincidences.building.order import Block, in_order, stretches
from neutronid.core.errors import InputError

LATE_PS = 2**62
"""Far beyond what a float64 holds to the picosecond."""


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    events=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 3)), max_size=70),
    origin=st.sampled_from([0, -300, LATE_PS]),
    window=st.tuples(st.integers(0, 30), st.integers(0, 60)),
    batch=st.integers(1, 40),
    size=st.integers(1, 50),
    by_channel=st.booleans(),
)
def test_pairs_equal_a_naive_search_whatever_the_batches(
    events, origin, window, batch, size, by_channel
):
    if by_channel:
        events = sorted(events, key=lambda event: event[::-1])
    time_ps = np.array([origin + time for time, _ in events], np.int64)
    channel = np.array([channel for _, channel in events], np.uint16)
    low, high = window[0], sum(window)
    expected = [
        (i, j)
        for j in range(len(events))
        for i in range(j)
        if channel[i] != channel[j] and low <= abs(events[i][0] - events[j][0]) <= high
    ]

    def read(rows):
        return {"time_ps": time_ps[rows], "input": channel[rows], "row": rows}

    batches = np.split(np.arange(len(events)), np.arange(batch, len(events), batch))
    blocks = [Block(int(time_ps[b].min()), partial(read, b)) for b in batches if len(b)]
    found = []
    for stretch in stretches(blocks, high, size):
        own = stretch.events
        rows = find_pairs(own["time_ps"], own["input"], ~np.eye(4, dtype=bool), low, high)
        rows = own["row"][rows[:, stretch.owns(own["time_ps"][rows[0]])]]
        found += map(tuple, np.sort(rows, axis=0).T.tolist())
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("bursts", [False, True])
def test_time_order_is_that_of_a_stable_sort(bursts):
    rng = np.random.default_rng(0)
    time_ps = rng.integers(0, 30_000, 20_000) + bursts * 10**15 * rng.integers(0, 3, 20_000)
    ordered = in_order({"time_ps": time_ps, "row": np.arange(len(time_ps))})
    assert np.array_equal(ordered["row"], np.argsort(time_ps, kind="stable"))
    assert np.array_equal(ordered["time_ps"], np.sort(time_ps))


def test_only_blocks_that_overlap_in_time_are_held():
    read = []

    def block(start):
        read.append(start)
        return {"time_ps": np.arange(start, start + 1000)}

    blocks = [Block(start, partial(block, start)) for start in range(0, 100_000, 1000)] * 2
    for stretch in stretches(blocks, 10, 1000):
        assert max(read) <= max(stretch.start_ps, 0) + 2000


def test_an_event_with_two_partners_is_in_no_pair():
    assert exclusive_pairs(np.array([[0, 0, 3], [1, 2, 4]]), 5).tolist() == [[3], [4]]


def test_stamps_that_all_coincide_are_refused_at_once():
    with pytest.raises(InputError, match="unit of the time stamps"):
        find_pairs(np.zeros(10**6, np.int64), np.zeros(10**6, int), np.ones((1, 1), bool), 0, 10)
