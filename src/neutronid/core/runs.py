"""A run on disk or in memory: what is known of it, and how to read any range of its events."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from neutronid.core.detector.layout import Detector, Polarity
from neutronid.core.events import Events, Waveforms
from neutronid.core.origin import Origin
from neutronid.core.spectra import Measurement, Spectrum

BandSide: TypeAlias = Literal["upper", "lower"]
SampleType: TypeAlias = Literal["uint8", "uint16", "float32"]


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


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a reader may need to be told about a file."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name for a column, branch or array, to the file's; to "" for none."""
    conversions: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Our name, to the scale and offset that turn the file's values into ours."""
    where: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """A column of the file, to the lowest and highest value of the rows to keep."""
    dataset: str | None = None
    """Which of several: a tree, an HDF5 group, a spectrum or a run in a folder."""
    neutron_band: BandSide | None = None
    """Which way a stranger's PSD column runs."""
    neutrons_only: bool = False
    """The user states that a spectrum or list holds no gammas."""
    record_samples: int | None = None
    """The record length of a WaveDump file without headers."""
    sample_type: SampleType | None = None
    """How a binary WaveDump file stores a sample, where that cannot be seen."""
    live_time_s: float | None = None
    """Of the events selected."""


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
