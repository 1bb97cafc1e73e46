"""From flashes of light to what a digitizer records: waveforms, or its own two charges."""

from dataclasses import dataclass
from math import ceil, hypot

import numpy as np
from numpy.random import Generator

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.physics.scintillators import Scintillator
from neutronid.simulation.photons import draw_records
from neutronid.simulation.scene import Digitizer

# The board's gates, from the start of a flash. Light is defined in the long one, as it is measured.
GATE_START_NS, SHORT_GATE_END_NS, LONG_GATE_END_NS = -12.0, 20.0, 300.0
_PHOTON_DETECTION = 0.1
"""Photoelectrons for each photon: a model value, for light collection and quantum efficiency."""
_GAIN_VARIANCE = 0.2
"""The relative variance of one photoelectron's gain; a model value for a photomultiplier."""
_TUBE_SPREAD_NS, _TUBE_TAIL_NS = 2.0, 2.5
"""The Gaussian width and the exponential tail of one photoelectron's pulse. They are model values;
studies/physics_pulses.py compares the result with real pulses."""
_JITTER_NS = 3.5
"""The timing error of one photoelectron: a model value, which stands in for drawn waveforms."""
_BASELINE_MARGIN = 0.1
"""The baseline lies this share of the ADC's range from its end, as is commonly set."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Pulses:
    """The flashes in each record: record i holds ``first[i]`` up to ``first[i + 1]``."""

    first: Ints
    delay_ns: Floats
    """After the flash that triggered."""
    light_mevee: Floats
    ionisation: Floats

    def summed(self, values: Floats) -> Floats:
        """Return the sum of a quantity over the flashes of each record.

        Parameters
        ----------
        values
            The quantity for each flash.
        """
        return np.add.reduceat(values, self.first[:-1])


class Readout:
    """A scintillator's pulse shapes, seen through a photomultiplier and a digitizer.

    Parameters
    ----------
    scintillator
        The material, which gives the decay times, light yield and resolution.
    digitizer
        The photomultiplier and the board.
    """

    def __init__(self, scintillator: Scintillator, digitizer: Digitizer) -> None:
        self._digitizer, self._resolution = digitizer, scintillator.resolution
        self._yield = (
            digitizer.photoelectrons_per_mevee or _PHOTON_DETECTION * scintillator.photons_per_mevee
        )
        self._steps_per_sample = ceil(digitizer.sample_ns)
        self._step_ns = digitizer.sample_ns / self._steps_per_sample
        self._lead_steps, self._response = _single_photoelectron(digitizer.sample_ns, self._step_ns)

        decay = scintillator.decay
        self._decay_ns = np.array(decay.times_ns, float)
        shares = np.array([decay.electron_shares, decay.ion_shares])
        self._shares = shares / (shares @ -np.expm1(-LONG_GATE_END_NS / self._decay_ns))[:, None]
        steps = np.arange(ceil(8 * self._decay_ns.max() / self._step_ns))
        emitted = self._shares @ -np.diff(np.exp(-np.outer(self._step_ns / self._decay_ns, steps)))
        shapes = np.array([np.convolve(each, self._response) for each in emitted])
        self._shape_ns = (np.arange(shapes.shape[1]) - self._lead_steps + 1) * self._step_ns
        self._cumulative, self._peaks = np.cumsum(shapes, axis=1), shapes.max(axis=1)

        self._top_adc = 2.0**digitizer.adc_bits - 1
        self._sign = -1 if digitizer.polarity == "negative" else 1
        self._baseline_adc = self._top_adc * (0.5 - self._sign * (0.5 - _BASELINE_MARGIN))
        self.after_trigger_ns = digitizer.record_ns - digitizer.trigger_sample * digitizer.sample_ns
        self._mevee_per_adc_sample = (
            self._peaks[0] * self._steps_per_sample / digitizer.adc_per_mevee
        )

    def collected(self, light_mevee: Floats, rng: Generator) -> Floats:
        """Return the light smeared by the part of the resolution that is not photon counting.

        Parameters
        ----------
        light_mevee
            The light of each flash.
        rng
            The source of random numbers.
        """
        counting = light_mevee * (1 + _GAIN_VARIANCE) / self._yield
        rest = np.sqrt(np.maximum(self._resolution.sigma_mevee(light_mevee) ** 2 - counting, 0))
        return np.maximum(light_mevee + rest * rng.standard_normal(len(rest)), 0)

    def jitter_ns(self, light_mevee: Floats) -> Floats:
        """Return the standard deviation of each time stamp, as 1 / sqrt(photoelectrons).

        Parameters
        ----------
        light_mevee
            The light of each flash.
        """
        return np.asarray(_JITTER_NS / np.sqrt(1 + light_mevee * self._yield))

    def height_mevee(self, light_mevee: Floats, ionisation: Floats) -> Floats:
        """Return each pulse's mean height, as the light of a gamma's pulse of that height.

        Parameters
        ----------
        light_mevee
            The light of each flash.
        ionisation
            Each flash's ionisation density, from 0 for electrons to nearly 1 for alphas.
        """
        return np.asarray(light_mevee * (1 + ionisation * (self._peaks[1] / self._peaks[0] - 1)))

    def passes_threshold(self, light_mevee: Floats, ionisation: Floats, rng: Generator) -> Bools:
        """Return whether each pulse, with its fluctuations and noise, exceeds the threshold.

        Parameters
        ----------
        light_mevee
            The light of each flash.
        ionisation
            Each flash's ionisation density, from 0 for electrons to nearly 1 for alphas.
        rng
            The source of random numbers.
        """
        digitizer, height = self._digitizer, self.height_mevee(light_mevee, ionisation)
        variance = (
            height * (1 + _GAIN_VARIANCE) / self._yield
            + (digitizer.noise_adc / digitizer.adc_per_mevee) ** 2
        )
        return np.asarray(
            height + np.sqrt(variance) * rng.standard_normal(len(height))
            > digitizer.threshold_mevee
        )

    def charges(self, pulses: Pulses, gain: Floats, rng: Generator) -> tuple[Floats, Floats, Bools]:
        """Return the board's two charges for each record, without drawing waveforms.

        Parameters
        ----------
        pulses
            The flashes in each record.
        gain
            Each record's gain over the nominal one.
        rng
            The source of random numbers.

        Returns
        -------
        long, short
            The charges in the long and the short gate, in MeVee.
        clipped
            Whether the pulse left the ADC's range.
        """
        digitizer = self._digitizer
        limits_ns = np.minimum(
            (GATE_START_NS, SHORT_GATE_END_NS, LONG_GATE_END_NS), self.after_trigger_ns
        )
        reached = []
        for limit_ns in limits_ns:
            electron, ion = (
                np.interp(limit_ns - pulses.delay_ns, self._shape_ns, each)
                for each in self._cumulative
            )
            share = electron + pulses.ionisation * (ion - electron)
            reached.append(pulses.summed(pulses.light_mevee * share))
        counts = rng.poisson(np.maximum(np.diff(reached, axis=0), 0) * self._yield)
        noise = (
            (digitizer.noise_adc * self._mevee_per_adc_sample) ** 2
            * np.diff(limits_ns)
            / digitizer.sample_ns
        )
        spread = np.sqrt(counts * _GAIN_VARIANCE / self._yield**2 + noise[:, None])
        short, tail = gain * (counts / self._yield + spread * rng.standard_normal(counts.shape))
        heights = self.height_mevee(pulses.light_mevee, pulses.ionisation)
        height = gain * np.maximum.reduceat(heights, pulses.first[:-1])
        ceiling_mevee = (1 - _BASELINE_MARGIN) * self._top_adc / digitizer.adc_per_mevee
        kept = np.minimum(1, ceiling_mevee / np.maximum(height, 1e-9))
        short *= kept * (2 - kept)  # the area of a triangle that has lost its top
        return short + tail, short, kept < 1

    def waveforms(self, pulses: Pulses, phase_ns: Floats, gain: Floats, rng: Generator) -> Ints:
        """Return the digitized records as uint16, (records, samples).

        Parameters
        ----------
        pulses
            The flashes in each record.
        phase_ns
            Each trigger's delay after a tick of the clock.
        gain
            Each record's gain over the nominal one.
        rng
            The source of random numbers.
        """
        digitizer, response = self._digitizer, self._response
        start_ns = pulses.delay_ns + np.repeat(phase_ns, np.diff(pulses.first))
        trigger_step = (
            digitizer.trigger_sample * self._steps_per_sample + len(response) - self._lead_steps
        )
        electron, ion = self._shares
        shares = electron + pulses.ionisation[:, None] * (ion - electron)
        samples = np.empty((len(gain), digitizer.samples), np.uint16)
        steps = digitizer.samples * self._steps_per_sample
        draw_records(
            pulses.first,
            trigger_step + start_ns / self._step_ns,
            rng.poisson(shares * (pulses.light_mevee * self._yield)[:, None]),
            self._decay_ns / self._step_ns,
            rng.gamma(1 / _GAIN_VARIANCE, _GAIN_VARIANCE, 2**16).astype(np.float32),
            response[::-1].astype(np.float32),
            self._steps_per_sample,
            gain * (self._sign * digitizer.adc_per_mevee / self._yield / self._peaks[0]),
            (self._baseline_adc, float(digitizer.noise_adc), self._top_adc),
            np.empty(steps + len(response), np.float32),
            np.empty(steps, np.float32),
            rng,
            samples,
        )
        return samples

    def charges_of(self, samples: Ints) -> tuple[Floats, Floats, Bools]:
        """Return the long and short charges in MeVee of drawn records, and which are clipped.

        Parameters
        ----------
        samples
            The ADC codes, (records, samples).
        """
        digitizer = self._digitizer
        limits_ns = np.array([GATE_START_NS, SHORT_GATE_END_NS, LONG_GATE_END_NS])
        limits = (
            digitizer.trigger_sample + np.round(limits_ns / digitizer.sample_ns).astype(int) + 1
        )
        start, short_end, long_end = np.clip(limits, 0, digitizer.samples)
        long, short = (
            (samples[:, start:end].sum(axis=1) - (end - start) * self._baseline_adc)
            * (self._sign * self._mevee_per_adc_sample)
            for end in (long_end, short_end)
        )
        clipped = (
            samples.min(axis=1) == 0 if self._sign < 0 else samples.max(axis=1) == self._top_adc
        )
        return long, short, clipped


def _single_photoelectron(sample_ns: float, step_ns: float) -> tuple[int, Floats]:
    """The steps before its centre, and its pulse of unit area; slower boards filter it more."""
    sigma_ns = hypot(_TUBE_SPREAD_NS, sample_ns / 2)
    lead_steps = ceil(3.5 * sigma_ns / step_ns)
    spread = np.exp(-0.5 * (np.arange(-lead_steps, lead_steps + 1) * step_ns / sigma_ns) ** 2)
    response = np.convolve(
        spread, np.exp(-np.arange(0, 6 * _TUBE_TAIL_NS, step_ns) / _TUBE_TAIL_NS)
    )
    return lead_steps, response / response.sum()
