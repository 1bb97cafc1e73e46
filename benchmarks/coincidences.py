"""The coincidence builder against a sorted ``searchsorted`` join in NumPy.

Both start from one sorted array of time stamps for each of 24 channels, and end with the times and
channels of all pairs of events in different channels within a window.
"""

import time
from functools import partial

import numpy as np

from neutronid.coincidences.building.builder import find_pairs
from neutronid.coincidences.building.order import Block, stretches

EVENTS, CHANNELS, WINDOW_PS, RATE_PER_S = 10_000_000, 24, 20_000, 1e5
BLOCK_EVENTS = 1 << 16
TARGET = 2.0


def bar_array(rng):
    """Twelve bars whose two ends both fire, and a second bar in one event of fifty."""
    hits = EVENTS // 2
    time_ps = rng.integers(0, hits / RATE_PER_S * 1e12, hits)
    time_ps[: hits // 50] = time_ps[-hits // 50 :] + rng.integers(0, 8000, hits // 50)
    bar = rng.integers(0, CHANNELS // 2, hits)
    return [
        np.sort(own + rng.integers(0, 3000, len(own)))
        for channel in range(CHANNELS)
        for own in [time_ps[bar == channel // 2]]
    ]


def singles(rng):
    """Unrelated channels, so that pairs are rare and the merge is all the work."""
    span_ps = EVENTS / RATE_PER_S * 1e12
    return [np.sort(rng.integers(0, span_ps, EVENTS // CHANNELS)) for _ in range(CHANNELS)]


def by_numpy(channels):
    time_ps = np.concatenate(channels)
    channel = np.repeat(np.arange(CHANNELS, dtype=np.uint16), [len(each) for each in channels])
    order = np.argsort(time_ps, kind="stable")  # which merges sorted runs, and is the quicker
    time_ps, channel = time_ps[order], channel[order]
    partners = np.searchsorted(time_ps, time_ps + WINDOW_PS, "right") - np.arange(len(order)) - 1
    first = np.repeat(np.arange(len(order)), partners)
    second = first + 1 + np.arange(len(first)) - np.repeat(partners.cumsum() - partners, partners)
    apart = channel[first] != channel[second]
    rows = np.array([first[apart], second[apart]])
    return time_ps[rows], channel[rows]


def by_builder(channels):
    def read(time_ps, channel):
        return {"time_ps": time_ps, "input": np.full(len(time_ps), channel, np.uint16)}

    blocks = [
        Block(int(each[start]), partial(read, each[start : start + BLOCK_EVENTS], channel))
        for channel, each in enumerate(channels)
        for start in range(0, len(each), BLOCK_EVENTS)
    ]
    joins, times, inputs = ~np.eye(CHANNELS, dtype=bool), [], []
    for stretch in stretches(blocks, WINDOW_PS):
        time_ps, channel = stretch.events["time_ps"], stretch.events["input"]
        rows = find_pairs(time_ps, channel, joins, 0, WINDOW_PS)
        rows = rows.compress(stretch.owns(time_ps[rows[0]]), axis=1)
        times.append(time_ps[rows])
        inputs.append(channel[rows])
    return np.hstack(times), np.hstack(inputs)


def seconds(join, channels):
    start = time.process_time()
    join(channels)
    return time.process_time() - start


def main():
    for make in (bar_array, singles):
        channels = make(np.random.default_rng(0))
        ours, theirs = by_builder(channels), by_numpy(channels)
        if not np.array_equal(*(np.sort(times, axis=1) for times, _ in (ours, theirs))):
            raise SystemExit("the two joins disagree")
        runs = [[seconds(join, channels) for join in (by_builder, by_numpy)] for _ in range(3)]
        builder_s, numpy_s = np.min(runs, axis=0)
        print(
            f"{make.__name__:10} {EVENTS:,} events, {ours[0].shape[1]:,} pairs: builder "
            f"{builder_s:.3f} s, NumPy {numpy_s:.3f} s of CPU: {numpy_s / builder_s:.1f}x "
            f"(target {TARGET:g}x)"
        )


if __name__ == "__main__":
    main()
