"""How a run is watched, and how it stands."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from neutronid.core.drawing import Drawable
from neutronid.core.options.fit import WatchOptions
from neutronid.inference.result import Identification, SourceResult
from neutronid.reduction.result import Reduction

Ending: TypeAlias = Literal["confident", "finished", "idle", "interrupted", "failed"]


@dataclass(frozen=True, kw_only=True)
class Rates:
    """The rates of events and of neutrons over the last seconds of a run."""

    events_per_s: float
    neutrons_per_s: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Watch(Drawable):
    """The state of a watched run: its reduction, its latest verdict, and why it ended."""

    name: str
    options: WatchOptions
    ending: Ending | None = None
    """None while it goes on."""
    waiting: str | None = None
    """Why there is no verdict yet."""
    reduction: Reduction | None = None
    rates: Rates | None = None
    identification: Identification | None = None
    """The latest, which may be of fewer events than ``reduction``."""
    time_needed_s: float | None = None
    """Until the confidence is reached, if the likeliest model is true; infinite if it will not
    be in 100 times the time so far, and None if there is nothing to go by."""
    fits: int = 0
    """How often the detector was fitted; each time, the run was read again from its start."""
    fitted_events: int = 0
    is_frozen: bool = False
    written: tuple[Path, ...] = ()

    @property
    def hiding(self) -> list[SourceResult]:
        """The candidates that are not claimed, those that could give the most counts first."""
        result = self.identification
        if result is None or not result.present:
            return []
        unclaimed = (source for source in result.sources if source.name not in result.present)
        return sorted(unclaimed, key=lambda source: -source.share_upper)

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict as JSON values, with the state of the watch under ``watch``."""
        needed_s, reduction = self.time_needed_s, self.reduction
        state = {
            "ending": self.ending,
            "confidence": self.options.confidence,
            "events": reduction.events if reduction else 0,
            "neutrons": reduction.neutrons if reduction else 0,
            "live_time_s": reduction.live_time_s if reduction else None,
            "rates": self.rates and asdict(self.rates),
            "time_needed_s": None if needed_s == float("inf") else needed_s,
            "hiding": {source.name: source.share_upper for source in self.hiding},
        }
        return (self.identification.to_dict() if self.identification else {}) | {"watch": state}
