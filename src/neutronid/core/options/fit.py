"""What a user can say about a fit, about a plan of many fits, and about a watch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from neutronid.core.errors import InputError
from neutronid.core.options.declaration import POSITIVE, Options, Range, option
from neutronid.core.options.values import NamedModel, Sources, source_rates

THE_FIT, THE_PLAN = "The fit", "The plan"
_MOST_RUNS = 10**7
"""A judgement: a plan of more trial runs would take days, so it is taken for a typing error."""


def _not_empty(band: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= band[0] < band[1] < math.inf:
        raise ValueError(f"needs 0 <= LOW < HIGH; the band is empty at {band}")
    return band


def shield_option(opening: str, panel: str) -> Any:
    """Declare ``--shield``, whose value is a text for one layer and a tuple for several.

    Parameters
    ----------
    opening
        The first words of its help.
    panel
        The title that it is listed under.
    """
    return option(
        f"{opening} each layer from the source outwards, as lead:5. The materials are lead, iron, "
        "tungsten, polyethylene, water and concrete.",
        "MATERIAL:CM",
        panel=panel,
        repeatable=True,
        example=["lead:5", "water:10"],
        tidy=lambda layers: layers[0] if len(layers) == 1 else layers or None,
    )


_fit, _plan = partial(option, panel=THE_FIT), partial(option, panel=THE_PLAN)
_fit_range = partial(_fit, metavar="LOW HIGH", tidy=_not_empty, example=(0.5, 5))
_tolerance = partial(_fit, metavar="FRACTION", not_for=("exact model",))
_stopping = partial(option, panel="When to stop")


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    """The options of a fit of templates to spectra."""

    model: Literal["tolerant", "paper"] | NamedModel = _fit(
        "The tolerant model allows for errors in the candidates' expected spectra. The paper "
        "model, that of arXiv:2512.10044, takes them as exact.",
        example="paper",
        default="tolerant",
    )
    engine: Literal["fast", "nested"] = _fit(
        "How the Bayesian evidence is computed. Nested sampling (dynesty) is a slow cross-check.",
        default="fast",
    )
    band_mevee: tuple[float, float] | None = _fit_range(
        "The range of light to fit, in MeV electron-equivalent; chosen from the run if not given."
    )
    tof_band_mev: tuple[float, float] | None = _fit_range(
        "The range of time-of-flight energies to fit."
    )
    shield: str | Sequence[str] | None = shield_option(
        "The shield, which is fitted if not given. Give none, or", panel=THE_FIT
    )
    declared: Sources | None = _fit(
        "What the item is said to be, as Cf-252 or PuO2, or with its neutrons a second, as "
        "Cf-252=2e5. The result says whether the run bears that out.",
        "NAME[=RATE]",
        repeatable=True,
        tidy=source_rates,
        not_for=("exact model", "plan"),
        example="Cf-252=2e5",
    )
    ignore: Sequence[Literal["gamma", "coincidences"]] = _fit(
        "Evidence to leave out of the fit: gamma (the lines in the gamma band) or coincidences.",
        "gamma|coincidences",
        repeatable=True,
        example=["gamma"],
        default=(),
    )
    max_sources: int | None = _fit(
        "The largest number of sources that a mixture may hold.", within=Range(1)
    )
    prior_exponent: float | None = _fit(
        "Each further source multiplies a mixture's prior probability by 2 to this power, so a "
        "negative value favours fewer sources.",
        within=Range(-100, 100),
    )
    gain_tolerance: float | None = _tolerance(
        "The relative uncertainty of the energy scale, as in 0.03 for 3 %.", within=Range(0, 0.3)
    )
    shape_tolerance: float | None = _tolerance(
        "The relative uncertainty of the candidates' expected spectra, as in 0.05 for 5 %.",
        within=Range(0.001, 0.5),
    )
    cross_checks: bool = option(
        "Repeat the fit over shifted ranges, and with each kind of observable alone. Without that, "
        "recoils and times of flight that contradict each other go unnoticed.",
        place="python",
        default=True,
    )
    observables: Sequence[Any] = option(
        "Further evidence to fit beside the spectra.", place="python", recorded=False, default=()
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model == "paper" or getattr(self.model, "is_exact", False):
            self.refuse_for("exact model")


@dataclass(frozen=True, kw_only=True)
class TrialOptions(Options):
    """The options of a plan's trial runs."""

    kind: Literal["recoil", "tof"] | None = _plan(
        "The spectrum to plan for: recoil light or time of flight."
    )
    ratios: Sequence[float] = _plan(
        "Also plan for a mixture in which the first source emits this many times as much as "
        "each other one; 10 and 100 by default.",
        flag="--ratio",
        repeatable=True,
        within=POSITIVE,
        default=(10.0, 100.0),
    )
    count_rate_per_s: float | None = _plan(
        "Neutrons counted in the fit range each second.", flag="--count-rate", within=POSITIVE
    )
    success: float = _plan(
        "The share of trial runs that must name the right sources.",
        within=Range(0.5, 1, open_high=True),
        default=0.95,
    )
    points: int | None = _plan("How many lengths of run to try.", within=Range(2))
    replicates: int | None = _plan("How many trial runs to make of each length.", within=Range(2))
    most_events: float = _plan(
        "The neutron events in the longest trial run.", within=Range(10, 1e10), default=1e6
    )
    seed: int = _plan("The random seed of the trial runs.", within=Range(0), default=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.points or 0, 20) * max(self.replicates or 0, 20) > _MOST_RUNS:
            raise InputError(f"--points and --replicates may ask for at most {_MOST_RUNS:,} runs")


@dataclass(frozen=True, kw_only=True)
class PlanOptions(TrialOptions):
    """The options of a plan, with the sources that it is for."""

    sources: Mapping[str, float | None] = option(
        "What is there, with neutrons a second where that is known.", place="python", default={}
    )


@dataclass(frozen=True, kw_only=True)
class WatchOptions(Options):
    """The options that say when a watch ends."""

    confidence: float = _stopping(
        "Stop once the sources reach this probability. The verdict is tested many times as the "
        "run grows, so a value as low as 0.95 is sometimes reached by chance.",
        within=Range(0.95, 1, open_high=True),
        default=0.995,
    )
    keep_going: bool = _stopping(
        "Go on to the end of the run even when the verdict is sure.", default=False
    )
    idle_s: float = _stopping(
        "A run that has not grown for this long is over.", within=POSITIVE, default=300.0
    )
    interval_s: float = _stopping("How often to look for new events.", within=POSITIVE, default=1.0)
