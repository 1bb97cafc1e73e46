"""A bounded sample of a run's double scatters, which does not depend on how they were batched."""

from dataclasses import replace

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.coincidences import Pairs, PairSample

MOST_PAIRS = 30_000
"""With more, neither a direction nor a place's spectrum is limited by counting. A judgement."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio, as in Knuth's multiplicative hashing."""


def with_pairs(sample: PairSample | None, pairs: Pairs) -> PairSample:
    """Return a sample with more pairs in it, thinned evenly if it has grown too large.

    Parameters
    ----------
    sample
        The sample so far, if there is one.
    pairs
        Accepted pairs, on time and off time.
    """
    joined, share = replace(pairs, details={}), 1.0
    if sample:
        joined, share = sample.pairs.followed_by(joined), sample.share
    lots = lots_of(joined)
    if np.count_nonzero(lots < share) > MOST_PAIRS:
        share = float(np.partition(lots, MOST_PAIRS)[MOST_PAIRS])
    return PairSample(joined.select(lots < share), share)


def lots_of(pairs: Pairs) -> Floats:
    """Return a number from 0 to 1 for each pair, which is as good as random but always the same.

    Parameters
    ----------
    pairs
        The pairs, whose times and lights decide.
    """
    state = np.zeros(len(pairs.dt_ns), np.uint64)
    for values in (pairs.dt_ns, *pairs.light_mevee):
        state = (state + values.astype(np.float32).view(np.uint32)) * _MULTIPLIER
        state ^= state >> np.uint64(32)
    return np.asarray((state * _MULTIPLIER >> np.uint64(11)) / 2.0**53)
