"""Choosing the tail gate that best separates neutrons from gammas."""

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.bands import Bands
from neutronid.core.detector.layout import Gates
from neutronid.psd.bands.probability import cut_quality, neutron_probability
from neutronid.pulses.measuring import Profiles

_EVENTS_A_CLASS = 600
"""The events of each particle in a slice. As a judgement they are enough to rank gates, since
all gates are scored on the same events."""
_SLICE_WIDTH = 0.4
"""The width of a slice in log charge. It is a judgement: a band moves little across it."""
_CLEAN_MERIT = 0.9
"""From this figure of merit on, under 2 % of the labels are wrong for equal Gaussian bands."""


def first_tail_gate(gates: Gates, fall_ns: float) -> tuple[float, float]:
    """Return a tail gate in ns that separates well enough to find the bands.

    Parameters
    ----------
    gates
        The channel's gates.
    fall_ns
        The time in ns from the half height until the fast light has gone.
    """
    end_ns = gates.tail_end_ns or gates.end_ns
    return min(2.0 * round(0.4 * fall_ns + 0.5), end_ns / 2), end_ns


def candidate_times_ns(gates: Gates, first_tail_ns: tuple[float, float]) -> list[float]:
    """Return the times in ns, rising, at which the tail gate may start or end.

    Parameters
    ----------
    gates
        The channel's gates.
    first_tail_ns
        The result of `first_tail_gate`.
    """
    start_ns, end_ns = first_tail_ns
    starts = np.round(start_ns * np.geomspace(0.45, 3.3, 14))
    ends = [] if gates.tail_end_ns else np.round(end_ns * np.array([0.3, 0.4, 0.5, 0.65, 0.8]))
    return sorted({float(time) for time in (*starts, *ends, *first_tail_ns) if 0 < time <= end_ns})


def tune_tail_gate(profiles: Profiles, bands: Bands, gates: Gates) -> tuple[float, float]:
    """Return the tail gate in ns with the best mean log figure of merit over the slices.

    Events are labelled by ``bands``, and only where those are apart, since labels from an
    overlap would favour the gate that made them.

    Parameters
    ----------
    profiles
        The pulses, measured at `candidate_times_ns`.
    bands
        The bands at the first tail gate.
    gates
        The channel's gates.
    """
    first_start_ns, first_end_ns = first = bands.tail_ns or (0.0, 0.0)
    times_ns = candidate_times_ns(gates, first)
    pairs = [
        (start, end)
        for start in times_ns
        for end in times_ns
        if 3 * start <= end <= first_end_ns and gates.tail_end_ns in (None, end)
        if start <= 3.5 * first_start_ns
    ]
    if not pairs:
        return first
    heads, totals = np.array([[profiles.times_ns.index(time) for time in pair] for pair in pairs]).T
    charge = profiles.charge
    p_neutron, _ = neutron_probability(bands, charge, profiles.psd(first), profiles.flags)
    merits = cut_quality(bands, np.array(bands.knots)).figure_of_merit
    clean_knots = np.array(bands.knots)[merits >= min(_CLEAN_MERIT, 0.8 * merits.max())]
    score = np.zeros(len(pairs))
    for low in np.exp(np.arange(np.log(clean_knots[0]), np.log(bands.knots[-1]), _SLICE_WIDTH)):
        in_slice = np.flatnonzero((charge >= low) & (charge < low * np.exp(_SLICE_WIDTH)))
        classes = in_slice[p_neutron[in_slice] < 0.5], in_slice[p_neutron[in_slice] >= 0.5]
        if (fewest := min(map(len, classes))) < 20:
            continue
        (gamma, gamma_sigma), (neutron, neutron_sigma) = (
            _centre_and_width(profiles.running_charge[rows[:_EVENTS_A_CLASS]], heads, totals)
            for rows in classes
        )
        merit = np.maximum((neutron - gamma) / (gamma_sigma + neutron_sigma + 1e-9), 1e-3)
        score += min(fewest / 200, 1) * np.log(merit)
    return pairs[int(score.argmax())] if score.any() else first


def _centre_and_width(running_charge: Floats, heads: Ints, totals: Ints) -> tuple[Floats, ...]:
    psd = 1 - running_charge[:, heads] / np.maximum(running_charge[:, totals], 1e-30)
    psd = psd.clip(-1, 2)
    centre = psd.mean(axis=0)
    # The mean deviation, because undetected pile-up would rule a variance.
    return centre, np.abs(psd - centre).mean(axis=0)
