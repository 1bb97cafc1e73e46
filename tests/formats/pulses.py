"""Waveforms with a decaying pulse at about one place, as a triggered digitizer saves them."""

import numpy as np


def pulses(events=200, length=64, baseline=14_000, height=-1500, jitter=2, seed=0):
    random = np.random.default_rng(seed)
    since = np.arange(length) - length // 4 - random.uniform(0, jitter, (events, 1))
    shape = (np.exp(-since.clip(0) / 4) - np.exp(-since.clip(0))) / 0.47
    heights = height * random.gamma(2, 0.5, (events, 1)).clip(0.05, 5)
    return np.rint(baseline + heights * shape + random.normal(0, 2, (events, length))).astype("i4")


PULSES = pulses().astype(np.uint16)
