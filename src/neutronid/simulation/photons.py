"""The compiled waveform maker: every photoelectron is drawn, with its time and its gain."""

from numpy.random import Generator

from neutronid.core.arrays import Floats, Ints
from neutronid.runtime.compiled import vectorised


@vectorised
def draw_records(
    first_pulse: Ints,
    start_step: Floats,
    photoelectrons: Ints,
    decay_steps: Floats,
    gains: Floats,
    response: Floats,
    steps_per_sample: int,
    scale_adc: Floats,
    levels_adc: tuple[float, float, float],
    arrivals: Floats,
    signal: Floats,
    rng: Generator,
    samples: Ints,
) -> None:
    """Draw digitized records, one photoelectron after another.

    Times are in steps of a grid that is finer than the samples.

    Parameters
    ----------
    first_pulse
        Record i holds the pulses from ``first_pulse[i]`` up to ``first_pulse[i + 1]``.
    start_step
        When each pulse starts.
    photoelectrons
        Their number, (pulses, exponentials).
    decay_steps
        The decay time of each exponential.
    gains
        A pool of single-photoelectron gains, whose length is a power of two.
    response
        The pulse of one photoelectron, reversed in time.
    steps_per_sample
        The steps in one sample period.
    scale_adc
        For each record, the signed factor from photoelectrons a step to ADC codes.
    levels_adc
        The baseline, the rms noise and the highest code.
    arrivals, signal
        Working space: the record's steps with the response's length added, and without.
    rng
        The source of random numbers.
    samples
        Receives the ADC codes, (records, samples).
    """
    baseline, noise, top = levels_adc
    for record in range(len(samples)):
        for step in range(len(arrivals)):
            arrivals[step] = 0
        for pulse in range(first_pulse[record], first_pulse[record + 1]):
            for part in range(len(decay_steps)):
                first_gain = int(rng.random() * len(gains))
                for photon in range(photoelectrons[pulse, part]):
                    time = start_step[pulse] + decay_steps[part] * rng.standard_exponential()
                    if 0 <= time < len(arrivals):
                        arrivals[int(time)] += gains[(first_gain + photon) & (len(gains) - 1)]
        for step in range(len(signal)):
            signal[step] = 0
        for tap in range(len(response)):
            shifted, weight = arrivals[tap:], response[tap]
            for step in range(len(signal)):
                signal[step] += weight * shifted[step]
        for sample in range(samples.shape[1]):
            height = scale_adc[record] * signal[sample * steps_per_sample]
            code = baseline + height + noise * rng.standard_normal()
            samples[record, sample] = min(max(code + 0.5, 0.0), top)


@vectorised
def mark_triggers(time_ns: Floats, hold_off_ns: float, ready_ns: float, accepted: Ints) -> None:
    """Mark the pulses that find the board ready, given a non-paralysable dead time.

    Parameters
    ----------
    time_ns
        The times of the pulses above threshold, in rising order.
    hold_off_ns
        The dead time after each trigger.
    ready_ns
        When the board is first ready.
    accepted
        Receives 1 for each pulse that triggers, and 0 for the others.
    """
    for pulse in range(len(time_ns)):
        accepted[pulse] = time_ns[pulse] >= ready_ns
        if accepted[pulse]:
            ready_ns = time_ns[pulse] + hold_off_ns
