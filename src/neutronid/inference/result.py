"""How a fit is asked for, and what it finds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from neutronid.coincidences.direction.result import Direction
from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank
from neutronid.core.drawing import Drawable
from neutronid.core.options.fit import FitOptions
from neutronid.core.origin import Record
from neutronid.core.sources import Truth
from neutronid.core.spectra import Measurement
from neutronid.core.version import VERSION
from neutronid.inference.goodness import GoodnessOfFit
from neutronid.reduction.result import Reduction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Verdict: TypeAlias = Literal["identified", "ambiguous", "no_neutrons", "no_fit"]


@dataclass(frozen=True, kw_only=True)
class SourceResult:
    """What the fit says of one family of sources."""

    name: str
    probability: float
    share: float
    """Of the detected neutrons."""
    share_upper: float
    """95 % limit on its share, if it is there."""
    rate_per_s: float | None = None
    rate_interval_per_s: tuple[float, float] | None = None
    """Central 90 %. Both rates are given only for a source that is more likely there than not."""
    rate_upper_per_s: float | None = None
    """95 % limit, if it is there."""
    share_interval: tuple[float, float] | None = None
    """Central 90 %, for a source that is more likely there than not."""
    energy_mev: float | None = None
    """Of a ``monoenergetic`` source that is more likely there than not."""
    members: Mapping[str, float] | None = None
    """For ``fission`` that is more likely there than not, the probability of each nuclide. It
    needs coincidences between cells whose places are known."""


@dataclass(frozen=True)
class ShieldLayer:
    """One material that may stand between the sources and the detector."""

    name: str
    probability: float
    thickness_cm: float
    thickness_interval_cm: tuple[float, float]
    """The median and the central 90 %, if the material is there."""


@dataclass(frozen=True)
class ShieldResult:
    """What stands between the sources and the detector."""

    probability: float
    """That anything does."""
    materials: tuple[ShieldLayer, ...]
    """The most probable first; if they were stated, from the source outwards."""
    is_stated: bool = False


@dataclass(frozen=True, kw_only=True)
class EnergyScale:
    """What a run's own Compton edges say of its energy scale."""

    run: str
    factor: float
    """The light that the run reads, over the true light."""
    error: float
    lines_mev: tuple[float, ...]
    """The gamma lines whose edges gave it."""
    corrected: bool
    """Whether the light was divided by ``factor`` before the fit."""
    probability: float
    """That the edges are those of these lines, and of no others on another scale."""


@dataclass(frozen=True, kw_only=True)
class ModelResult:
    """The evidence for one set of families."""

    sources: tuple[str, ...]
    """Empty for background alone."""
    log_evidence: float
    """Minus infinity (null in JSON) if the model expects nothing in a bin that holds counts."""
    log_evidence_error: float
    probability: float
    log_prior: float = 0.0
    effective_samples: float | None = None
    efficiency: float | None = None
    """Nested sampling's iterations per likelihood call, or effective samples per draw."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One model against another; the logarithms are natural, and positive if ``model`` leads."""

    model: tuple[str, ...]
    rival: tuple[str, ...]
    log_bayes_factor: float
    log_bayes_factor_error: float
    log_odds: float
    grade: str
    """On Jeffreys' scale, for whichever leads."""
    sigma: float


@dataclass(frozen=True, kw_only=True)
class NuisanceResult:
    """A fitted departure from the templates, in the most probable model."""

    name: str
    value: float
    error: float
    tolerance: float
    """The prior's standard deviation, or the limit of a good fit."""
    unit: str


@dataclass(frozen=True, kw_only=True)
class CrossCheck:
    """The verdict from part of the data."""

    label: str
    verdict: Verdict
    present: tuple[str, ...]
    best_model: tuple[str, ...]
    probability: float
    """Of ``best_model``."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SpectrumFit:
    """The most probable model over one spectrum's fit range."""

    label: str
    kind: str
    axis_label: str
    """The quantity along ``edges``, with its unit, such as "Light (MeVee)"."""
    unit: str
    """The unit of ``edges``, such as "MeVee". It is empty if they have none."""
    edges: Floats
    counts: Floats
    expected: Floats
    components: Mapping[str, Floats]
    """Sources and backgrounds, which add up to ``expected``."""
    lower: Floats
    upper: Floats
    """The central 99 % posterior predictive interval."""
    goodness: GoodnessOfFit | None = None
    draw: Callable[["Axes", "SpectrumFit"], None] | None = None
    """Draws this fit on the axes that it is given, in place of the usual figure."""


@dataclass(frozen=True, kw_only=True, eq=False)
class CompanionFit:
    """The most probable model beside one run's gamma lines, or its coincidences."""

    label: str
    """The run's name."""
    kind: str
    name: str
    """The kind, in prose."""
    bins: tuple[str, ...]
    unit: str
    measured: Floats
    error: Floats
    """In each bin, less its continuum or its accidentals; and one standard deviation of that."""
    components: Mapping[str, Floats]
    """What each source gives behind the fitted shield, and what is put down to unrelated causes."""
    nominal: Floats
    """What the same sources would give with no unknown shield, and no error of the model."""
    goodness: GoodnessOfFit | None = None
    detail: Any = None
    """What its own figure needs, if it has one."""

    def to_dict(self) -> dict[str, Any]:
        """Return it as JSON values."""
        return {
            "label": self.label,
            "observable": self.kind,
            "unit": self.unit,
            "bins": [
                {
                    "name": name,
                    "measured": float(self.measured[k]),
                    "error": float(self.error[k]),
                    "nominal": float(self.nominal[k]),
                    "fitted": {source: float(each[k]) for source, each in self.components.items()},
                }
                for k, name in enumerate(self.bins)
            ],
        }


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """Whether the item is what it was declared to be."""

    verdict: Literal["consistent", "inconsistent", "inconclusive"]
    reason: str
    probability: float
    """Of the declaration's least likely part, which was as likely true as not before the run."""
    seconds_needed: float | None = None
    """Roughly the live time that would settle an inconclusive one, if counting can."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """How much one kind of observable weighs for one family of sources."""

    observable: str
    source: str
    log_bayes_factor: float
    """The change in the natural log of the odds on the family; negative if it speaks against it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Place(Direction):
    """A direction from which neutrons come, with its own verdict where there are several."""

    sentence: str | None = None
    """That verdict in plain words, or why there is none."""
    identification: "Identification | None" = None
    """From its time-of-flight spectrum alone."""

    def to_dict(self) -> dict[str, Any]:
        """Return it as JSON values."""
        entry = super().to_dict() | ({"sentence": self.sentence} if self.sentence else {})
        if own := self.identification:
            sources = [{"name": x.name, "probability": x.probability} for x in own.sources]
            entry |= {key: own.to_dict()[key] for key in ("verdict", "present", "one_of")}
            entry |= {"sources": sources, "warnings": list(own.warnings)}
        return entry


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Identification(Drawable):
    """The verdict on which sources are there, and the fit that it rests on."""

    name: str
    verdict: Verdict
    sentence: str
    """The verdict in plain words."""
    present: tuple[str, ...]
    one_of: tuple[tuple[str, ...], ...]
    sources: tuple[SourceResult, ...]
    models: tuple[ModelResult, ...]
    """Most probable first."""
    options: FitOptions
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was assumed."""
    next_step: str | None = None
    shield: ShieldResult | None = None
    """None where no source is seen, or the model looks for no shield."""
    alpha_ratio: float | None = None
    alpha_ratio_interval: tuple[float, float] | None = None
    """Where ``fission`` is claimed, the neutrons from (alpha,n) on oxygen and fluorine over its
    own, as they are emitted: the median and the central 90 %."""
    declaration: Declaration | None = None
    """None if nothing was declared."""
    energy_scale: EnergyScale | None = None
    """None where no edge of a known line is seen. Of several runs, it is the farthest off."""
    fits: tuple[SpectrumFit, ...] = ()
    companion_fits: tuple[CompanionFit, ...] = ()
    """Of the gamma lines and the coincidences, where the runs hold them."""
    evidence: tuple[Evidence, ...] = ()
    contradicted: tuple[str, ...] = ()
    """The kinds of observable that contradict the recoil spectrum."""
    directions: tuple[Place, ...] = ()
    """The places that an array's double scatters point at, the strongest first."""
    direction_note: str | None = None
    """How to read them, or why there are none. None if there are no double scatters."""
    sky_image: Floats | None = None
    """Of those places, on `neutronid.coincidences.direction.result.GRID_DEG`."""
    posterior: Mapping[str, Floats] = field(default_factory=dict)
    """Equally weighted samples of the most probable model, by axis label."""
    comparisons: tuple[Comparison, ...] = ()
    """Each pair among the leading models, the more probable first; best against second leads."""
    nuisances: tuple[NuisanceResult, ...] = ()
    band_checks: tuple[CrossCheck, ...] = ()
    """With each limit of the fit range moved inwards by 10 %."""
    kind_checks: tuple[CrossCheck, ...] = ()
    """With recoil and time of flight each alone, where both were fitted."""
    signal_counts: float | None = None
    signal_counts_upper: float | None = None
    """Counts from sources in the fit range, and their 95 % limit."""
    signal_to_background: float | None = None
    measurements: tuple[Measurement, ...] = ()
    bank: Bank | None = None
    """The spectra and the templates that were fitted, from which the report unfolds a spectrum."""
    reductions: tuple[Reduction, ...] = ()
    """Of those inputs that were runs."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Files and settings, as JSON values."""
    record: Record | None = None
    """The dates and checksums, if it was written, or an item or an operator was named."""
    truth: Truth | None = None
    """What was simulated, in the result of ``demo``."""
    written: tuple[Path, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return what ``identify --json`` prints."""
        return {
            "format_version": 1,
            "neutronid_version": VERSION,
            "name": self.name,
            "verdict": self.verdict,
            "sentence": self.sentence,
            "present": list(self.present),
            "one_of": [list(group) for group in self.one_of],
            "warnings": list(self.warnings),
            "notes": list(self.notes),
            "next_step": self.next_step,
            "sources": [asdict(source) for source in self.sources],
            "shield": self.shield and asdict(self.shield),
            "energy_scale": self.energy_scale and asdict(self.energy_scale),
            "directions": [place.to_dict() for place in self.directions],
            "direction_note": self.direction_note,
            "alpha_ratio": self.alpha_ratio,
            "alpha_ratio_interval": self.alpha_ratio_interval,
            "declaration": self.declaration and asdict(self.declaration),
            "models": [_strict(model) for model in self.models],
            "comparisons": [_strict(comparison) for comparison in self.comparisons],
            "bands": [
                {"label": fit.label, "kind": fit.kind, "limits": fit.edges[[0, -1]].tolist()}
                for fit in self.fits
            ],
            "goodness_of_fit": goodness_entries([*self.fits, *self.companion_fits]),
            "reductions": [run.to_dict() for run in self.reductions],
            "companions": [fit.to_dict() for fit in self.companion_fits],
            "evidence": [asdict(each) for each in self.evidence],
            "contradicted": list(self.contradicted),
            "nuisances": [asdict(nuisance) for nuisance in self.nuisances],
            "band_checks": [asdict(check) for check in self.band_checks],
            "kind_checks": [asdict(check) for check in self.kind_checks],
            "signal_counts": self.signal_counts,
            "signal_counts_upper": self.signal_counts_upper,
            "signal_to_background": self.signal_to_background,
            "pairs": [p.to_dict() for each in self.reductions if (p := each.measurement.pairs)],
            "settings": self.options.settings(),
            "inputs": dict(self.inputs),
            "record": self.record and self.record.to_dict(),
        } | ({"truth": asdict(self.truth)} if self.truth else {})


def goodness_entries(fits: Sequence[SpectrumFit | CompanionFit]) -> list[dict[str, Any]]:
    """Return the goodness of each fit as JSON values.

    Parameters
    ----------
    fits
        The fits of a result's observables.
    """
    return [
        {"label": fit.label, "observable": fit.kind, **asdict(fit.goodness)}
        for fit in fits
        if fit.goodness
    ]


def _strict(result: ModelResult | Comparison) -> dict[str, Any]:
    """JSON has no infinity."""
    return {
        key: None if isinstance(value, float) and math.isinf(value) else value
        for key, value in asdict(result).items()
    }
