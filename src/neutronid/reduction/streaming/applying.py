"""Apply: a batch and a fitted detector to classified events, and nothing else."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.classifiers import ShapeClassifier
from neutronid.core.detector.layout import Channel, Detector
from neutronid.core.events import MEASURES, Batch, Events, Waveforms
from neutronid.core.flags import Flag
from neutronid.psd.bands.probability import neutron_log_odds, probability_of
from neutronid.psd.classifiers.apply import classify, profiles_for
from neutronid.pulses.measuring import Profiles, PulseMeter
from neutronid.reduction.selection import AnyBatch, Sample, Selection


@dataclass(frozen=True)
class RunSpan:
    """The run's two ends, in time stamps or else in event numbers, between which gain drifts."""

    first: int
    last: int

    @classmethod
    def of(cls, sample: Sample) -> "RunSpan":
        """Return the span from the first event of a sample to its last.

        Parameters
        ----------
        sample
            Events from all over the run, by (board, channel).
        """
        marks = [batch.marks for batches in sample.values() for batch in batches]
        return cls(min(int(each.min()) for each in marks), max(int(each.max()) for each in marks))

    @classmethod
    def around(cls, selection: Selection) -> "RunSpan | None":
        """Return the span of the whole run if only a stretch of it is selected, or else None.

        Check sources are measured before and after the run, whichever stretch of it is analysed.

        Parameters
        ----------
        selection
            The run, and the part of it that is wanted.
        """
        if selection.run.whole_span:
            return cls(*selection.run.whole_span)
        if not selection.options.selects:
            return None
        whole = replace(selection.options, events=(None, None), time_s=(None, None))
        return cls.of(Selection(selection.run, whole).sample())

    def fraction(self, batch: Batch) -> Floats:
        """Return how far through the run each event lies, from 0 to 1.

        Parameters
        ----------
        batch
            The events.
        """
        elapsed: Floats = (batch.marks - self.first) / max(self.last - self.first, 1)
        return elapsed.clip(0, 1)


def apply(batch: AnyBatch, detector: Detector, span: RunSpan | None) -> Events:
    """Measure, calibrate and classify a batch of events.

    Parameters
    ----------
    batch
        Waveforms or listed events, of any channels.
    detector
        The fitted detector.
    span
        The run's ends, between which the gain drifts. With None, events keep the light that they
        have.
    """
    groups = batch.by_channel()
    results = [
        _apply_channel(batch.select(rows), detector.channel_at(address), detector.sample_ns, span)
        for address, rows in groups.items()
    ]
    if len(results) == 1:
        return results[0]
    columns: dict[str, Any] = {"flags": np.empty_like(batch.flags)}
    for rows, events in zip(groups.values(), results, strict=True):
        for name in ("flags", *MEASURES):
            if (values := getattr(events, name)) is not None:
                if name not in columns:
                    columns[name] = np.full(len(batch), np.nan, np.float32)
                columns[name][rows] = values
    return batch.recast(Events, **columns)


def _apply_channel(
    batch: AnyBatch, channel: Channel | None, sample_ns: float | None, span: RunSpan | None
) -> Events:
    events, profiles = _measured(batch, channel, sample_ns) if channel else (None, None)
    if events is None or channel is None:
        listed = batch if isinstance(batch, Events) else batch.recast(Events)
        return replace(listed, flags=batch.flags | np.uint16(Flag.UNKNOWN_CHANNEL), p_neutron=None)
    if span and channel.calibration and events.charge is not None:
        fraction = span.fraction(events) if channel.calibration.end_gain_ratio else 0.0
        light = channel.calibration.light_mevee(events.charge, fraction)
        events = replace(events, light_mevee=light.astype(np.float32, copy=False))
    classifier = channel.classifier if isinstance(channel.classifier, ShapeClassifier) else None
    if classifier and not profiles:
        return events  # Our own list, which that classifier made.
    size = events.light_mevee if events.charge is None else events.charge
    flags: Ints = events.flags & ~np.uint16(Flag.BEYOND_BANDS)
    if size is not None:
        is_measured = (size > 0) & np.isfinite(size if events.psd is None else size + events.psd)
        flags[~is_measured & (flags == 0)] = Flag.NO_PULSE
    if not channel.bands or size is None or events.psd is None:
        return replace(events, flags=flags)
    log_odds, flags = neutron_log_odds(channel.bands, size, events.psd, flags)
    if classifier and profiles:
        log_odds, flags = classify(classifier, profiles, flags)
    return replace(events, flags=flags, p_neutron=probability_of(log_odds))


def _measured(
    batch: AnyBatch, channel: Channel, sample_ns: float | None
) -> tuple[Events | None, Profiles | None]:
    if not isinstance(batch, Waveforms):
        return batch, None
    meter = PulseMeter.of(channel, sample_ns)
    if not (meter and channel.tail_ns):
        return None, None
    profiles = profiles_for(
        channel.classifier, meter, [batch], channel.tail_ns, only_to_classify=True
    )
    events = batch.recast(
        Events,
        flags=profiles.flags,
        charge=profiles.charge,
        psd=profiles.psd(channel.tail_ns),
        edge_time_ns=profiles.edge_time_ns,
    )
    return events, profiles
