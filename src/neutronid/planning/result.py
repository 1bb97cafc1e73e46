"""How long to count: what is asked, and the curves that answer it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.drawing import Drawable
from neutronid.core.options.fit import FitOptions, PlanOptions
from neutronid.core.origin import Record
from neutronid.core.version import VERSION

EXPONENTS = (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0)
"""The values of lambda, in the model prior ``2 ** (lambda * sources)``, that the curves are for."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PlanCurve:
    """One mixture, against the number of events. Errors are standard errors over the replicates."""

    label: str
    truth: tuple[str, ...]
    count_rate_per_s: float | None
    events: Floats
    replicates: Floats
    success: Floats
    """The share of runs that claim the true sources and no other."""
    success_error: Floats
    probability: Floats
    """(exponents, events): the mean posterior probability of the true model."""
    probability_error: Floats
    information_bits: Floats
    """(exponents, events): the mean information gain about the true model."""
    information_error: Floats
    events_needed: float | None
    """None if the wanted success is not reached."""
    events_needed_error: float | None

    @property
    def seconds_needed(self) -> float | None:
        """The live time that gives `events_needed`, if the count rate is known."""
        if self.events_needed is None or self.count_rate_per_s is None:
            return None
        return self.events_needed / self.count_rate_per_s

    def to_dict(self) -> dict[str, Any]:
        """Return the curve as JSON values."""
        values = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}
        return values | {"seconds_needed": self.seconds_needed}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Plan(Drawable):
    """How long to count, with the trial runs that say so."""

    sentence: str
    curves: tuple[PlanCurve, ...]
    """The mixture that was asked about, then any further emission ratios and sources alone."""
    exponent: float
    """The lambda under which a run succeeds or fails."""
    options: PlanOptions
    fit_options: FitOptions
    notes: tuple[str, ...] = ()
    inputs: Mapping[str, Any] = field(default_factory=dict)
    record: Record | None = None
    """The dates and checksums, if it was written, or an item or an operator was named."""
    written: tuple[Path, ...] = ()

    @property
    def events_needed(self) -> float | None:
        """The events that name the first mixture; None if the wanted success is not reached."""
        return self.curves[0].events_needed

    @property
    def seconds_needed(self) -> float | None:
        """The live time that gives those events, if the count rate is known."""
        return self.curves[0].seconds_needed

    def to_dict(self) -> dict[str, Any]:
        """Return what ``plan --json`` prints."""
        return {
            "format_version": 1,
            "neutronid_version": VERSION,
            "sentence": self.sentence,
            "truth": list(self.curves[0].truth),
            "events_needed": self.events_needed,
            "seconds_needed": self.seconds_needed,
            "notes": list(self.notes),
            "exponents": list(EXPONENTS),
            "curves": [curve.to_dict() for curve in self.curves],
            "settings": self.options.settings() | self.fit_options.settings(),
            "inputs": dict(self.inputs),
            "record": self.record and self.record.to_dict(),
        }
