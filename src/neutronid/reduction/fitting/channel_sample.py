"""One channel's share of a run's sample, measured alike whether it is waveforms or a list."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.bands import Spot
from neutronid.core.detector.calibration import EdgeFit
from neutronid.core.detector.layout import Channel
from neutronid.core.errors import FitError, InputError, MissingFactError, NeutronidError
from neutronid.core.events import Events, Waveforms
from neutronid.core.flags import Flag
from neutronid.core.runs import ChannelSettings, Run
from neutronid.psd.bands.fit import PsdSample
from neutronid.psd.bands.slices import without_comb
from neutronid.psd.classifiers.filter import filter_times_ns
from neutronid.psd.gates import candidate_times_ns, first_tail_gate
from neutronid.psd.screening.foreign import late_gate_ns
from neutronid.pulses.measuring import Profiles, PulseMeter
from neutronid.pulses.survey import Survey, survey
from neutronid.reduction.selection import AnyBatch

_SURVEY_SAMPLES = 800_000
"""The samples that a survey reads: a few thousand records, as a judgement against its time."""
_FEW_EVENTS = 50
"""As a judgement, fewer events are too few to check a detector file against."""


@dataclass(frozen=True, eq=False)
class ChannelFit:
    """A fitted channel, with the Compton edges and warnings of its fit."""

    channel: Channel
    edge_fits: tuple[EdgeFit, ...] = ()
    warnings: tuple[str, ...] = ()
    obstacle: NeutronidError | None = None
    """Why it gives no spectrum, though its events can be listed."""
    blind_spots: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class ChannelSample:
    """One channel's share of a run's sample, measured when it is first needed."""

    run: Run
    batches: Sequence[AnyBatch]
    stated: Channel
    """What was known of the channel beforehand."""
    sample_ns: float | None
    pulsers: tuple[Spot, ...] = ()
    """Events of their sizes are flagged whatever their PSD value, so that no fit is biased."""

    @property
    def settings(self) -> ChannelSettings:
        """The digitizer's settings for this channel, as far as the run records them."""
        return self.run.channels.get(self.stated.address, ChannelSettings())

    @property
    def has_waveforms(self) -> bool:
        """Whether the events are waveforms rather than a list."""
        return isinstance(self.batches[0], Waveforms)

    @cached_property
    def channel(self) -> Channel:
        """The channel with polarity, layout and total gate filled in and checked."""
        if not self._is_surveyed:
            return self.stated
        found, stated = self._survey, self.stated
        layout = stated.layout or found.layout
        if not layout.baseline_samples < found.peak_sample < layout.peak_before_sample:
            raise InputError(
                f"pulses peak near sample {found.peak_sample}, but the detector expects them "
                f"between {layout.baseline_samples} and {layout.peak_before_sample}; delete the "
                "channel's layout from the detector file to have it found again"
            )
        if found.layout.clip_adc is not None:
            # A check source is too dim to show where pulses clip, so this run's code is taken.
            layout = layout.model_copy(update={"clip_adc": found.layout.clip_adc})
        gates = stated.gates or found.total_gate()
        if gates.end_ns > found.room_ns + 2 * found.width_ns:
            raise FitError(
                f"records are too short for the gates: they end {found.room_ns:.0f} ns after the "
                f"pulse starts, and the total gate ends at {gates.end_ns:g} ns"
            )
        update = {"polarity": found.polarity, "layout": layout, "gates": gates}
        return stated.model_copy(update=update)

    @cached_property
    def first_tail_ns(self) -> tuple[float, float] | None:
        """The tail gate to look for bands with: the stated one, or that of the known bands."""
        if self.channel.tail_ns or not (self.has_waveforms and self.channel.gates):
            return self.channel.tail_ns
        return first_tail_gate(self.channel.gates, self._survey.fall_ns)

    @cached_property
    def meter(self) -> PulseMeter | None:
        """How the pulses are measured, or None for a list."""
        meter = PulseMeter.of(self.channel, self.sample_ns) if self.has_waveforms else None
        if not (meter and self._is_surveyed):
            return meter
        return replace(meter, run_noise_adc=self._survey.layout.noise_adc or None)

    @cached_property
    def profiles(self) -> Profiles | None:
        """The pulses at every time that the tail gate or the filter may need; None for a list."""
        if not (self.meter and self.first_tail_ns):
            return None
        times_ns = candidate_times_ns(self.meter.gates, self.first_tail_ns)
        times_ns += (*filter_times_ns(self.meter), *late_gate_ns(self.meter.gates))
        late_ns = self.meter.late_ns(self.waveforms[0].samples.shape[1])
        profiles = self.meter.profiles(self.waveforms, times_ns, (), self.meter.rough_ns, late_ns)
        return self.without_pulsers(profiles)

    def without_pulsers(self, profiles: Profiles) -> Profiles:
        """Return measured pulses with those at the sizes of pulsers flagged.

        Parameters
        ----------
        profiles
            Measurements of this sample's waveforms.
        """
        return replace(profiles, flags=self._flagged(profiles.flags, profiles.charge))

    def _flagged(self, flags: Ints, size: Floats | None) -> Ints:
        for spot in self.pulsers if size is not None else ():
            flags = np.where(spot.spans(np.asarray(size)), np.uint16(Flag.PULSER), flags)
        return flags

    @property
    def waveforms(self) -> list[Waveforms]:
        """The batches of waveforms, of which a list has none."""
        return [batch for batch in self.batches if isinstance(batch, Waveforms)]

    @cached_property
    def flags(self) -> Ints:
        """Each event's `Flag` bits, apart from any that earlier bands gave it."""
        flags = (
            self.profiles.flags if self.profiles else self._flagged(self._list.flags, self._size)
        )
        return flags & ~np.uint16(Flag.BEYOND_BANDS)

    @cached_property
    def charge(self) -> Floats | None:
        """Each event's charge in ADC units, or None for a list that has only light."""
        return self.profiles.charge if self.profiles else self._list.charge

    def psd_sample(self, tail_ns: tuple[float, float] | None) -> PsdSample | None:
        """Return the sizes and PSD values of the unflagged events; None for a list with no PSD.

        Parameters
        ----------
        tail_ns
            The start and end of the tail gate, in ns from the half height of the leading edge.
        """
        psd = self.profiles.psd(tail_ns) if self.profiles and tail_ns else self._list_psd
        size = self._size
        if psd is None or size is None:
            return None
        good = self.flags == 0
        return PsdSample(
            "light_mevee" if self.charge is None else "charge", size[good], psd[good], tail_ns
        )

    def rescaled(self, factor: float) -> "ChannelSample":
        """Return the sample of a list with its charges in other units.

        Parameters
        ----------
        factor
            What each charge is multiplied by.
        """
        assert self._list.charge is not None
        # The ratios are spread first, since only the board's own units show the size of a code.
        events = replace(self._list, charge=self._list.charge * factor, psd=self._list_psd)
        return replace(self, batches=[events])

    @property
    def _size(self) -> Floats | None:
        return self._list.light_mevee if self.charge is None else self.charge

    @cached_property
    def _list_psd(self) -> Floats | None:
        psd, charge = self._list.psd, self._list.charge
        return psd if psd is None or charge is None else without_comb(psd, charge)

    @cached_property
    def _list(self) -> Events:
        first, *rest = (batch for batch in self.batches if isinstance(batch, Events))
        return first.followed_by(*rest)

    @property
    def _is_surveyed(self) -> bool:
        is_described = PulseMeter.of(self.stated, self.sample_ns) and self.stated.tail_ns
        is_few = sum(map(len, self.batches)) < _FEW_EVENTS
        return self.has_waveforms and not (is_described and is_few)

    @cached_property
    def _survey(self) -> Survey:
        if not self.sample_ns:
            raise MissingFactError(
                "the file does not say how far apart its samples are; give --sample-ns"
            )
        length = self.waveforms[0].samples.shape[1]
        if any(batch.samples.shape[1] != length for batch in self.waveforms):
            raise InputError("the record length changes during the run; use --events for one part")
        step = max(sum(map(len, self.batches)) // max(_SURVEY_SAMPLES // length, 300), 1)
        records = np.concatenate([batch.samples[::step] for batch in self.waveforms])
        return survey(records, self.sample_ns, self.stated.polarity, self.run.adc_bits)
