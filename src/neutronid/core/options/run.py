"""What a user can say about a run."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from neutronid.core.options.declaration import POSITIVE, Range, option
from neutronid.core.options.read import SET_UP, ReadOptions
from neutronid.core.options.values import (
    Detector,
    Estimator,
    HoldsDetector,
    PathText,
    check_source_runs,
    nuclide_paths,
)

if TYPE_CHECKING:
    from neutronid.core.runs import Input

    Data: TypeAlias = Input
    CheckSourceRuns: TypeAlias = Mapping[str, Data] | Sequence[tuple[str, Data]]
    _EventNumber: TypeAlias = int
else:
    # The readers check data, whose types would load NumPy. An event's number may be 1e6 or inf.
    Data, CheckSourceRuns, _EventNumber = Any, Any, float

Particle: TypeAlias = Literal["gamma", "neutron"]


def _parse_limits(text: str) -> tuple[float | None, float | None]:
    try:
        start, stop = (float(side) if side else None for side in text.split(":"))
    except ValueError:
        raise ValueError(f"takes A:B, as in 0:1000 or 1000:, not {text!r}") from None
    return start, stop


def _ordered(limits: tuple[Any, Any]) -> tuple[Any, Any]:
    start, stop = limits
    if not 0 <= (start or 0) < (math.inf if stop is None else stop):
        given = ":".join("" if side is None else f"{side:.12g}" for side in limits)
        raise ValueError(f"A:B needs 0 <= A < B, not {given}")
    return limits


def _usable_classifier(psd: Any) -> Any:
    is_estimator = hasattr(psd, "predict_proba") and not isinstance(psd, type)
    if not (is_estimator or isinstance(psd, str | os.PathLike)):
        raise ValueError(
            f"takes a word, a file or an object with fit and predict_proba, not {psd!r}"
        )
    return psd


_REDUCED = "spectrum", "coincidences"
_set_up = partial(option, panel=SET_UP)
_of_events = partial(_set_up, not_for=("spectrum",))
_part = partial(option, panel="Part of a run", not_for=_REDUCED)
_stretch = partial(
    _part, metavar="A:B", parse=_parse_limits, not_for=(*_REDUCED, "watch", "calibrate")
)
_check_sources = partial(
    _set_up, metavar="NUCLIDE=PATH", repeatable=True, parse=nuclide_paths, tidy=check_source_runs
)
calibration_option = partial(
    _check_sources,
    "A run of a check source (Na-22, Cs-137, Co-60 or Am-Be) for the energy scale, as in "
    "Na-22=na22/.",
    not_for=_REDUCED,
    default=(),
)


@dataclass(frozen=True, kw_only=True)
class SelectionOptions(ReadOptions):
    """The options that open a run and choose a part of it."""

    sample_ns: float | None = _of_events(
        "The digitizer's sample period, if the files do not state it.", within=POSITIVE
    )
    channel: Sequence[int] = _part(
        "Use only this digitizer channel.",
        repeatable=True,
        within=Range(0),
        example=[0, 2],
        default=(),
    )
    events: tuple[_EventNumber | None, _EventNumber | None] = _stretch(
        "Use only the events from A up to but not including B, counted from 0.",
        example=(1000, None),
        tidy=lambda ends: tuple(None if n in (None, math.inf) else int(n) for n in _ordered(ends)),
        default=(None, None),
    )
    time_s: tuple[float | None, float | None] = _stretch(
        "Use only the time from A to B, in seconds after the first event.",
        example=(60, None),
        tidy=_ordered,
        default=(None, None),
    )

    @property
    def selects(self) -> bool:
        """Whether only a stretch of the run is wanted."""
        return any(limit is not None for limit in (*self.events, *self.time_s))

    def provenance(self, path: object) -> dict[str, Any]:
        """Return what is stored with a result to say how it was made.

        Parameters
        ----------
        path
            The run.
        """
        return {"path": str(path), **self.stated()}


@dataclass(frozen=True, kw_only=True)
class ReductionOptions(SelectionOptions):
    """The options that turn a run's events into spectra."""

    detector: PathText | Detector | HoldsDetector | None = _set_up(
        "A detector file, such as the detector.toml that calibrate writes. What it leaves out "
        "is fitted from the run.",
        "FILE",
        tidy=lambda given: getattr(given, "detector", given),
    )
    calibration: CheckSourceRuns = calibration_option()
    calibration_end: CheckSourceRuns = _check_sources(
        "A run of a check source taken after the measurement, to find the drift of the gain.",
        not_for=(*_REDUCED, "watch"),
        default=(),
    )
    distance_cm: float | None = _set_up(
        "The distance from the source to the detector's front face. Emission rates need it.",
        within=POSITIVE,
    )
    polarity: Literal["negative", "positive"] | None = _of_events(
        "The sign of the pulses; found from the run if not given."
    )
    gates_ns: tuple[float, float, float] | None = _set_up(
        "The start, the tail's start and the end of the charge integral, from the leading "
        "edge's half height; tuned if not given.",
        "START TAIL END",
        example=(-12, 16, 300),
        not_for=_REDUCED,
    )
    lone_band: Particle | None = _of_events(
        "Which particle the events are, if pulse-shape discrimination (PSD) shows only one band."
    )
    psd: PathText | Estimator | None = _of_events(
        "How pulse shapes tell neutrons from gammas: filter (a linear filter, the default), "
        "bands (tail over total charge), mlp (a neural network), svm (a support vector "
        "machine), or a file from psd train.",
        "METHOD|FILE",
        tidy=_usable_classifier,
    )
    start_channel: int | None = _set_up(
        "The channel of the start detector in a time-of-flight run.",
        within=Range(0),
        not_for=_REDUCED,
    )
    window_ns: float | None = _of_events(
        "The longest time between two hits that count as a coincidence."
    )
    tof_threshold_mevee: float | None = _set_up(
        "Hits with less light than this are not used for time of flight.", within=POSITIVE
    )
    threads: int | None = _set_up(
        "How many threads to use; by default all.", within=POSITIVE, recorded=False
    )
    scheduler: str | None = option(
        "The address of a Dask cluster to work on. It must share this file system.",
        "ADDRESS",
        not_for=("watch",),
        recorded=False,
    )

    @property
    def detector_files(self) -> list[Path]:
        """The detector's file and the classifier's, where they were given."""
        given = self.detector, self.classifier_file
        return [Path(path) for path in given if isinstance(path, str | os.PathLike) and path]

    @property
    def classifier_file(self) -> Path | None:
        """The file that ``psd`` names, if it is neither a method nor an object."""
        # Late, as it loads NumPy.
        from neutronid.core.detector.classifiers import METHODS

        if isinstance(self.psd, str | os.PathLike) and self.psd not in METHODS:
            return Path(self.psd)
        return None

    @property
    def estimator(self) -> Estimator | None:
        """The object that was given as ``psd``. Compare it with None, as it may have a length."""
        return None if isinstance(self.psd, str | os.PathLike) else self.psd


@dataclass(frozen=True, kw_only=True)
class RunOptions(ReductionOptions):
    """All the options of a run and of its background, as the stages take them."""

    background_live_time_s: float | None = _set_up(
        "The background's live time, in place of what its files say.", within=POSITIVE
    )
