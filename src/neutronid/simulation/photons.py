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
    """Fill ``samples``. Record i holds pulses ``first_pulse[i]`` up to ``first_pulse[i + 1]``.

    Photoelectrons, counted by (pulse, exponential), land in ``arrivals``, a scratch grid of fine
    steps. ``response``, the pulse of one of them reversed in time, slides along it to give
    ``signal``. ``levels_adc`` are the baseline, the noise and the highest code.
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
    """Set ``accepted`` for the pulses that find the board ready."""
    for pulse in range(len(time_ns)):
        accepted[pulse] = time_ns[pulse] >= ready_ns
        if accepted[pulse]:
            ready_ns = time_ns[pulse] + hold_off_ns
