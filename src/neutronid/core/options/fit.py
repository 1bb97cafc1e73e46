"""What a user can say about a fit, about a plan of many fits, and about a watch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal

from neutronid.core.errors import InputError
from neutronid.core.options.declaration import POSITIVE, Option, Options, Range
from neutronid.core.options.values import NamedModel

THE_FIT, THE_PLAN = "The fit", "The plan"
_MOST_RUNS = 10**7
"""A judgement: a plan of more trial runs would take days, so it is taken for a typing error."""


def _not_empty(band: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= band[0] < band[1] < math.inf:
        raise ValueError(f"needs 0 <= LOW < HIGH; the band is empty at {band}")
    return band


_fit, _plan = partial(Option, panel=THE_FIT), partial(Option, panel=THE_PLAN)
_fit_range = partial(_fit, metavar="LOW HIGH", tidy=_not_empty, example=(0.5, 5))
_tolerance = partial(_fit, metavar="FRACTION", not_for=("exact model",))
_stopping = partial(Option, panel="When to stop")


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    """The options of a fit of templates to spectra."""

    model: Annotated[
        Literal["tolerant", "paper"] | NamedModel,
        _fit("tolerant allows for imperfect templates; paper does not.", example="paper"),
    ] = "tolerant"
    engine: Annotated[
        Literal["fast", "nested"], _fit("nested runs dynesty, as a slow cross-check.")
    ] = "fast"
    band_mevee: Annotated[tuple[float, float] | None, _fit_range("The range of light to fit.")] = (
        None
    )
    tof_band_mev: Annotated[
        tuple[float, float] | None, _fit_range("The range of time-of-flight energies to fit.")
    ] = None
    shield: Annotated[
        str | None,
        _fit("What stands in the way: none, or as in lead:5.", "MATERIAL:CM", example="lead:5"),
    ] = None
    max_sources: Annotated[
        int | None, _fit("The most sources to try at once.", within=Range(1))
    ] = None
    prior_exponent: Annotated[
        float | None,
        _fit(
            "A model's prior is 2 to the power of this times its number of sources.",
            within=Range(-100, 100),
        ),
    ] = None
    gain_tolerance: Annotated[
        float | None,
        _tolerance("How well the energy scale is known, as in 0.03.", within=Range(0, 0.3)),
    ] = None
    shape_tolerance: Annotated[
        float | None,
        _tolerance(
            "How well the templates' shapes are known, as in 0.05.", within=Range(0.001, 0.5)
        ),
    ] = None
    cross_checks: Annotated[
        bool,
        Option(
            "Repeat the fit over shifted ranges, and with each kind of spectrum alone.",
            place="python",
        ),
    ] = True
    observables: Annotated[
        Sequence[Any],
        Option("Further evidence to fit beside the spectra.", place="python", recorded=False),
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model == "paper" or getattr(self.model, "is_exact", False):
            self.refuse_for("exact model")


@dataclass(frozen=True, kw_only=True)
class TrialOptions(Options):
    """The options of a plan's trial runs."""

    kind: Annotated[Literal["recoil", "tof"] | None, _plan("The kind of spectrum.")] = None
    ratios: Annotated[
        Sequence[float],
        _plan(
            "A further emission ratio of the first source over the others; 10 and 100 by default.",
            flag="--ratio",
            repeatable=True,
            within=POSITIVE,
        ),
    ] = (10.0, 100.0)
    count_rate_per_s: Annotated[
        float | None,
        _plan(
            "Neutrons counted in the fit range each second.", flag="--count-rate", within=POSITIVE
        ),
    ] = None
    success: Annotated[
        float, _plan("The share of runs to succeed.", within=Range(0.5, 1, open_high=True))
    ] = 0.95
    points: Annotated[int | None, _plan("How many lengths of run to try.", within=Range(2))] = None
    replicates: Annotated[int | None, _plan("How many runs of each length.", within=Range(2))] = (
        None
    )
    most_events: Annotated[float, _plan("The longest run to try.", within=Range(10, 1e10))] = 1e6
    seed: Annotated[int, _plan("For the random runs.", within=Range(0))] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.points or 0, 20) * max(self.replicates or 0, 20) > _MOST_RUNS:
            raise InputError(f"--points and --replicates may ask for at most {_MOST_RUNS:,} runs")


@dataclass(frozen=True, kw_only=True)
class PlanOptions(TrialOptions):
    """The options of a plan, with the sources that it is for."""

    sources: Annotated[
        Mapping[str, float | None],
        Option("What is there, with neutrons a second where that is known.", place="python"),
    ] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class WatchOptions(Options):
    """The options that say when a watch ends."""

    confidence: Annotated[
        float,
        _stopping(
            "Stop once the sources are this sure. Many looks make 0.95 unsafe.",
            within=Range(0.95, 1, open_high=True),
        ),
    ] = 0.995
    keep_going: Annotated[bool, _stopping("Go on to the end of the run all the same.")] = False
    idle_s: Annotated[
        float, _stopping("A run that has not grown for this long is over.", within=POSITIVE)
    ] = 300.0
    interval_s: Annotated[
        float, _stopping("How often to look for new events.", within=POSITIVE)
    ] = 1.0
