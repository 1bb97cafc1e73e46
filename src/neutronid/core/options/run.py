"""What a user can say about a run. The API's keywords and the command's options are these."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from neutronid.core.detector.classifiers import METHODS, Estimator
from neutronid.core.detector.layout import Detector, Polarity
from neutronid.core.errors import InputError
from neutronid.core.runs import BandSide, ReadOptions, SampleType

PathText: TypeAlias = str | os.PathLike[str]
CheckSourceRuns: TypeAlias = Mapping[str, PathText] | Sequence[tuple[str, PathText]]
Sources: TypeAlias = PathText | Sequence[PathText] | Mapping[str, float | None]
Particle: TypeAlias = Literal["gamma", "neutron"]

_CHOICES = {
    "neutron_band": get_args(BandSide),
    "sample_type": get_args(SampleType),
    "polarity": get_args(Polarity),
    "lone_band": get_args(Particle),
}


@dataclass(frozen=True, kw_only=True)
class RunOptions(ReadOptions):
    detector: PathText | Detector | None = None
    calibration: CheckSourceRuns = ()
    """Check-source runs by nuclide, taken before the run."""
    calibration_end: CheckSourceRuns = ()
    """The same, taken after it."""
    sample_ns: float | None = None
    distance_cm: float | None = None
    background_live_time_s: float | None = None
    """In place of what the background's files say."""
    polarity: Polarity | None = None
    gates_ns: tuple[float, float, float] | None = None
    """Start, start of the tail, and end, from the half height of the leading edge."""
    lone_band: Particle | None = None
    """What the events are if they form only one band."""
    psd: PathText | Estimator | None = None
    """``filter``, ``bands``, ``mlp``, ``svm``, a file from ``psd train``, or an estimator."""
    start_channel: int | None = None
    """The start detector of a time-of-flight run."""
    window_ns: float | None = None
    tof_threshold_mevee: float | None = None
    channel: Sequence[int] = ()
    events: tuple[int | None, int | None] = (None, None)
    """First event and one past the last, counted from 0."""
    time_s: tuple[float | None, float | None] = (None, None)
    """Counted from the first time stamp."""
    threads: int | None = None
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers share this file system."""

    def __post_init__(self) -> None:
        self._accept_shorthand()
        require_like("events", self.events, (1000, None))
        require_like("time_s", self.time_s, (60, None))
        require_like("gates_ns", self.gates_ns, (-12, 16, 300))
        for name, words in _CHOICES.items():
            if (word := getattr(self, name)) not in (None, *words):
                raise InputError(f"{option_name(name)} takes {' or '.join(words)}, not {word!r}")
        for name in ("sample_ns", "distance_cm", "live_time_s", "threads"):
            require_positive(name, getattr(self, name))
        for name in ("tof_threshold_mevee", "background_live_time_s"):
            require_positive(name, getattr(self, name))
        if not all(scale for scale, _ in self.conversions.values()):
            raise InputError("--convert needs a scale other than zero")
        for name in ("events", "time_s"):
            start, stop = getattr(self, name)
            if not 0 <= (start or 0) < (math.inf if stop is None else stop):
                given = ":".join("" if side is None else f"{side:.12g}" for side in (start, stop))
                raise InputError(f"{option_name(name)} A:B needs 0 <= A < B, not {given}")
        whole = tuple(None if side in (None, math.inf) else int(side or 0) for side in self.events)
        object.__setattr__(self, "events", whole)

    def _accept_shorthand(self) -> None:
        """A lone number where the command line takes one, and a result for its detector."""
        full: dict[str, Any] = {
            "detector": getattr(self.detector, "detector", self.detector),
            "channel": (int(self.channel),)
            if isinstance(self.channel, Integral)
            else tuple(self.channel),
            "where": {k: (v, v) if isinstance(v, Real) else v for k, v in self.where.items()},
            "conversions": {
                k: (v, 0.0) if isinstance(v, Real) else v for k, v in self.conversions.items()
            },
        }
        for name, value in full.items():
            object.__setattr__(self, name, value)

    @property
    def selects(self) -> bool:
        """Whether only a stretch of the run is wanted."""
        return any(limit is not None for limit in (*self.events, *self.time_s))

    @property
    def detector_files(self) -> list[Path]:
        """The detector's file and the classifier's, where they were given."""
        own = None if isinstance(self.detector, Detector) else self.detector
        return [Path(path) for path in (own, self.classifier_file) if path]

    @property
    def classifier_file(self) -> Path | None:
        psd = self.psd
        return Path(psd) if isinstance(psd, str | os.PathLike) and psd not in METHODS else None

    @property
    def estimator(self) -> Estimator | None:
        """The object that was given as ``psd``. Compare it with None, as it may have a length."""
        if self.psd is None or isinstance(self.psd, str | os.PathLike):
            return None
        if isinstance(self.psd, type) or not hasattr(self.psd, "predict_proba"):
            raise InputError(
                f"psd takes a word, a file or an object with fit and predict_proba, not "
                f"{self.psd!r}"
            )
        return self.psd

    def stated(self) -> dict[str, Any]:
        """Those that differ from their defaults and can change a result, as JSON values."""
        defaults = type(self)()
        return {
            option.name: _plain(getattr(self, option.name))
            for option in fields(self)
            if getattr(self, option.name) not in (getattr(defaults, option.name), [], {})
            and option.name not in ("threads", "scheduler")
        }

    def provenance(self, path: Path) -> dict[str, Any]:
        return {"path": str(path), **self.stated()}


def check_source_runs(runs: CheckSourceRuns) -> list[tuple[str, Path]]:
    pairs = list(runs.items()) if isinstance(runs, Mapping) else runs
    if not isinstance(pairs, list | tuple) or any(isinstance(pair, str) for pair in pairs):
        hint = "; a result of calibrate goes in detector=" if hasattr(runs, "detector") else ""
        raise InputError(f"a check source is given as in {{'Na-22': PATH}}, not as {runs!r}{hint}")
    return [(nuclide, Path(path)) for nuclide, path in pairs]


def listed(names: PathText | Sequence[PathText]) -> list[str]:
    """One name or path, or several."""
    if isinstance(names, str | os.PathLike):
        return [os.fspath(names)]
    several = list(names) if isinstance(names, Iterable) else [names]
    for name in several:
        if not isinstance(name, str | os.PathLike):
            raise TypeError(
                f"a path or a name is needed, not a {type(name).__name__}; write results to "
                "files with output=, and waveforms with numpy.savez(path, waveforms=..., dt_ns=...)"
            )
    return [os.fspath(name) for name in several]


def source_rates(source: Sources) -> dict[str, float | None]:
    """Names, each with the rate that follows it as in ``Cf-252=2e5``, if one does."""
    if isinstance(source, Mapping):
        source = [name if rate is None else f"{name}={rate}" for name, rate in source.items()]
    rates: dict[str, float | None] = {}
    for text in listed(source):
        name, equals, digits = text.rpartition("=") if "=" in text else (text, "", "")
        if name in rates:
            raise InputError(f"--source gives {name} twice")
        try:
            rate = rates[name] = float(digits) if equals else None
        except ValueError:
            rate = math.nan
        if rate is not None and not 0 < rate < math.inf:
            raise InputError(
                f"--source takes NAME or NAME=RATE, with a positive rate, not {text!r}"
            )
    return rates


def option_name(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def require_like(keyword: str, value: Any, example: Any) -> None:
    """A number, a text or a tuple of numbers, as ``example`` is. Only Python can give another."""
    if not isinstance(example, tuple):
        fits = isinstance(value, str if isinstance(example, str) else Real)
    else:
        fits = (
            isinstance(value, Sized)
            and isinstance(value, Iterable)
            and len(value) == len(example)
            and all(isinstance(each, Real) or (each is None and None in example) for each in value)
        )
    if value is not None and not fits:
        raise TypeError(f"{keyword} is given as in {example!r}, not as {value!r}")


def require_positive(keyword: str, value: float | None) -> None:
    require_like(keyword, value, 1.5)
    if value is not None and not 0 < value < math.inf:
        raise InputError(f"{option_name(keyword)} must be a positive number, not {value}")


def _plain(value: Any) -> Any:
    if isinstance(value, Detector):
        return value.model_dump(mode="json", exclude_none=True)
    if hasattr(value, "predict_proba"):
        return type(value).__name__
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value
