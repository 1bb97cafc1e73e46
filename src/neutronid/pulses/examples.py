"""Records lined up on their leading edges, to be looked at."""

from collections.abc import Sequence

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.events import Waveforms
from neutronid.pulses.measuring import SIGNS, Profiles, PulseMeter


def example_times_ns(meter: PulseMeter) -> Floats:
    """Return the times at which pulses are drawn, in ns from the half height of their edge.

    Parameters
    ----------
    meter
        How the channel's pulses are measured.
    """
    return np.arange(meter.gates.start_ns, meter.gates.end_ns, meter.sample_ns)


def aligned_pulses(
    meter: PulseMeter, batches: Sequence[Waveforms], records: Ints, profiles: Profiles
) -> Floats:
    """Return pulses lined up on their edges, as the share of their charge in each ns.

    Parameters
    ----------
    meter
        How the channel's pulses are measured.
    batches
        The channel's waveforms.
    records
        The rows to take, counted through all batches.
    profiles
        The measurements of those rows.

    Returns
    -------
    An array of shape (records, times), at `example_times_ns`.
    """
    times_ns, starts = example_times_ns(meter), np.cumsum([0, *map(len, batches)])
    places = (profiles.edge_time_ns[:, None] + times_ns) / meter.sample_ns
    pulses, batch_of = np.empty(places.shape), np.searchsorted(starts, records, "right") - 1
    for batch in np.unique(batch_of):
        rows = batch_of == batch
        codes = batches[batch].samples[records[rows] - starts[batch]].astype(np.float64)
        pulses[rows] = _above_baseline(codes, places[rows])
    return pulses * SIGNS[meter.polarity] / (profiles.charge[:, None] * meter.sample_ns)


def _above_baseline(codes: Floats, places: Floats) -> Floats:
    """Each record at its own row of ``places``, less its mean before the first of them."""
    samples = np.arange(codes.shape[1])
    baseline = codes.mean(axis=1, where=samples < np.maximum(np.floor(places[:, :1]), 1))
    end_to_end = places.clip(0, samples[-1]) + len(samples) * np.arange(len(codes))[:, None]
    return np.asarray(
        np.interp(end_to_end, np.arange(codes.size), codes.ravel()) - baseline[:, None]
    )
