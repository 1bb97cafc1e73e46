"""What a file or a run folder holds."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from neutronid.core.detector.layout import Polarity
from neutronid.core.drawing import Drawable
from neutronid.core.origin import Origin
from neutronid.core.version import VERSION


@dataclass(frozen=True, kw_only=True)
class ChannelSummary:
    """What one channel of a run holds."""

    board: int
    channel: int
    events: int
    polarity: Polarity | None = None
    live_time_s: float | None = None
    """As recorded, unchecked."""
    recorded_events: int | None = None
    """Those that the acquisition software counted in that time."""


@dataclass(frozen=True, kw_only=True)
class SpectrumSummary:
    """What one of a file's spectra holds."""

    name: str
    """What ``--dataset`` takes."""
    title: str = ""
    axis: str
    bins: int
    total_counts: float
    live_time_s: float | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection(Drawable):
    """The result of ``inspect``. Whatever does not apply, or is unknown, is None or empty."""

    path: Origin
    format: str
    events: int | None = None
    """As the vendor counts them: an event of WaveDump 2 holds every channel."""
    samples_per_event: int | None = None
    sample_ns: float | None = None
    adc_bits: int | None = None
    first_time_ps: int | None = None
    last_time_ps: int | None = None
    channels: tuple[ChannelSummary, ...] = ()
    flagged: Mapping[str, int] = field(default_factory=dict)
    """Events that the digitizer marked, or that have no pulse, by the reason."""
    columns: tuple[str, ...] = ()
    """Ours that the events have; the file's own, while it is not known what they hold."""
    total_counts: float | None = None
    """Of the chosen spectrum, or the first; so are the bins, range and times."""
    bins: int | None = None
    energy_range: tuple[float, float] | None = None
    energy_unit: str | None = None
    spectra: tuple[SpectrumSummary, ...] = ()
    live_time_s: float | None = None
    live_time_origin: str | None = None
    real_time_s: float | None = None
    files: tuple[Path, ...] = ()
    needs: tuple[str, ...] = ()
    """What the user must add before it can be identified."""
    warnings: tuple[str, ...] = ()
    written: Path | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the result as ``inspect --json`` prints it."""
        paths = {
            "path": str(self.path),
            "files": [str(path) for path in self.files],
            "written": self.written and str(self.written),
        }
        return {"format_version": 1, "neutronid_version": VERSION, **asdict(self), **paths}
