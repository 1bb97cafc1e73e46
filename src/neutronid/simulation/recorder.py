"""One channel of a digitizer: which flashes trigger it, and what it then records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neutronid.core.arrays import Array, Floats, Ints
from neutronid.core.events import Events
from neutronid.core.flags import Flag
from neutronid.simulation.photons import mark_triggers
from neutronid.simulation.readout import Pulses, Readout
from neutronid.simulation.scene import Digitizer, Stretch
from neutronid.simulation.streams import Stream


@dataclass(kw_only=True, eq=False)
class Recorder:
    """One channel of a digitizer, which keeps its dead time from one stretch to the next."""

    readout: Readout
    digitizer: Digitizer
    streams: Sequence[Stream]
    rng: Generator
    address: tuple[int, int] = (0, 0)
    ready_ns: float = 0.0
    """When its dead time ends, from the start of the present stretch."""

    def triggers(self, found: Array, light_mevee: Floats, most: int | None = None) -> Ints:
        """Return the indices of the flashes that start a record, and advance the dead time.

        Parameters
        ----------
        found
            The channel's `streams.FLASH` records, in order of time.
        light_mevee
            The light of each flash.
        most
            The most triggers to accept, if there is a limit.
        """
        passing = self.readout.passes_threshold(light_mevee, found["ionisation"], self.rng)
        candidates = np.flatnonzero(passing)
        time_ns, dead_ns = found["time_ns"][candidates], self.readout.after_trigger_ns
        accepted = np.empty(len(candidates), np.uint8)
        mark_triggers(time_ns, dead_ns, self.ready_ns, accepted)
        triggers = candidates[accepted > 0][:most]
        if len(triggers):
            self.ready_ns = found["time_ns"][triggers[-1]] + dead_ns
        return triggers

    def record(
        self,
        found: Array,
        light_mevee: Floats,
        triggers: Ints,
        time_ps: Ints,
        index: Ints,
        gain: Floats,
        waveforms: bool,
    ) -> Stretch:
        """Return the events that the triggers give, with their truth.

        Parameters
        ----------
        found
            The channel's `streams.FLASH` records, in order of time.
        light_mevee
            The light of each flash.
        triggers
            The index of the flash that starts each record.
        time_ps, index
            Each record's time stamp, and its number in the run.
        gain
            Each record's gain over the nominal one.
        waveforms
            Whether to draw the samples, or only the board's two charges.
        """
        pulses, truth = self._pulses(found, light_mevee, triggers)
        digitizer = self.digitizer
        if waveforms:
            phase_ns = time_ps % round(digitizer.sample_ns * 1e3) * 1e-3
            samples = self.readout.waveforms(pulses, phase_ns, gain, self.rng)
            long, short, clipped = self.readout.charges_of(samples)
        else:
            samples = None
            long, short, clipped = self.readout.charges(pulses, gain, self.rng)
        events = Events(
            event_index=index,
            board=np.full(len(index), self.address[0], np.uint16),
            channel=np.full(len(index), self.address[1], np.uint16),
            flags=(clipped * Flag.CLIPPED).astype(np.uint16),
            time_ps=time_ps,
            charge=(long * digitizer.adc_per_mevee).astype(np.float32),
            light_mevee=long.astype(np.float32),
            psd=(1 - short / np.where(long > 0, long, np.nan)).astype(np.float32),
            extra=truth | {"clipped": clipped},
        )
        short_charge = short * digitizer.adc_per_mevee
        return Stretch(events=events, short_charge=short_charge, samples=samples, done=0.0)

    def _pulses(
        self, found: Array, light_mevee: Floats, triggers: Ints
    ) -> tuple[Pulses, dict[str, Array]]:
        time_ns = np.ascontiguousarray(found["time_ns"])
        first, members = self._records(time_ns, triggers)
        delay_ns = time_ns[members] - np.repeat(time_ns[triggers], np.diff(first))
        pulses = Pulses(
            first=first,
            delay_ns=delay_ns,
            light_mevee=light_mevee[members],
            ionisation=found["ionisation"][members],
        )
        record_start_ns = self.readout.after_trigger_ns - self.digitizer.record_ns
        is_other = (delay_ns != 0) & (delay_ns > record_start_ns)
        others_mevee = pulses.summed(found["light_mevee"][members] * is_other)
        return pulses, self._truth(found.take(triggers), others_mevee)

    def _records(self, time_ns: Floats, triggers: Ints) -> tuple[Ints, Ints]:
        """Where each record's flashes start in the list of them all, and that list."""
        low, high = triggers, triggers + 1
        if self.digitizer.pile_up:
            # A record's length back reaches the flashes whose tails lift the baseline.
            low = np.searchsorted(time_ns, time_ns[triggers] - self.digitizer.record_ns)
            end_ns = time_ns[triggers] + self.readout.after_trigger_ns
            high = np.searchsorted(time_ns, end_ns, "right")
        first = np.r_[0, np.cumsum(high - low)]
        return first, np.arange(first[-1]) + np.repeat(low - first[:-1], high - low)

    def _truth(self, triggering: Array, others_mevee: Floats) -> dict[str, Array]:
        stream = triggering["stream"]
        return {
            "label": np.array([each.member.kind == "neutron" for each in self.streams], np.int8)[
                stream
            ],
            "source": np.array([each.source for each in self.streams])[stream],
            "true_light_mevee": triggering["light_mevee"].copy(),
            "true_energy_mev": triggering["energy_mev"].copy(),
            "ionisation": triggering["ionisation"].copy(),
            "pile_up": others_mevee > 0,
            "pile_up_mevee": others_mevee,
        }
