"""A run on disk or in memory: what is known of it, and how to read any range of its events."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from neutronid.core.detector.layout import Detector, Polarity
from neutronid.core.events import Events, Waveforms
from neutronid.core.origin import Origin, RunDates
from neutronid.core.spectra import Measurement, Spectrum


class _Array(Protocol):
    def __array__(self) -> Any: ...


class _Table(Protocol):
    def __arrow_c_stream__(self) -> Any: ...


class _Reduced(Protocol):
    def event_table(self) -> Any: ...


class _Simulated(Protocol):
    def as_run(self) -> Any: ...


_Data: TypeAlias = _Array | _Table | Mapping[str, Any] | Waveforms | Events | _Simulated
Input: TypeAlias = str | PathLike[str] | _Data | Spectrum | Measurement | _Reduced
"""What a caller may give as a run: a path, or data in memory."""


class Segment(Protocol):
    """Consecutive events of one layout, such as one file. Picklable, and safe across threads."""

    @property
    def events(self) -> int:
        """The number of events."""
        ...

    def read(self, start: int, stop: int) -> Waveforms | Events:
        """Return a range of this segment's events, with ``event_index`` counted in the segment.

        Parameters
        ----------
        start, stop
            The first row and one past the last, counted from 0.
        """
        ...


@dataclass(frozen=True, kw_only=True)
class ChannelSettings:
    """What the acquisition software recorded about one channel; None where it did not."""

    polarity: Polarity | None = None
    live_time_s: float | None = None
    recorded_events: int | None = None
    """How many events the software counted in that live time; the files may hold fewer."""
    gain_settings: Mapping[str, str] = field(default_factory=dict)
    """Settings that change the charge scale. A calibration holds only where they are the same."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """An opened run. Opening is cheap: events are read later, a range at a time."""

    path: Origin
    format: str
    files: tuple[Path, ...]
    """Every file that the result depends on; none for a run in memory."""
    descriptions: tuple[Path, ...] = ()
    """Further files, which only say when and for how long the run was taken."""
    segments: tuple[Segment, ...]
    samples_per_event: int | None = None
    """None for a list without waveforms. The longest, where segments differ."""
    channels_per_event: int = 1
    """Where the vendor's event holds several channels; each is an event of its own here."""
    sample_ns: float | None = None
    adc_bits: int | None = None
    first_time_ps: int | None = None
    live_time_s: float | None = None
    live_time_origin: str | None = None
    """Set where the live time was settled when the events were made."""
    real_time_s: float | None = None
    dates: RunDates | None = None
    whole_span: tuple[int, int] | None = None
    """The first and last `Batch.marks` of the raw run, where these events are a stretch of it."""
    channels: Mapping[tuple[int, int], ChannelSettings] = field(default_factory=dict)
    """By (board, channel); it may list silent channels and lack others."""
    detector: Detector | None = None
    """The detector that made these events, where they are our own."""
    blind_spots: tuple[str, ...] = ()
    """As `Spectrum.blind_spots`: files of events that lie beside the run and were not read."""
    warnings: tuple[str, ...] = ()

    @property
    def events(self) -> int:
        """The number of events in all segments."""
        return sum(segment.events for segment in self.segments)
