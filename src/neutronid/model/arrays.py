"""Measured counts beside what each candidate would give there, as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from neutronid.core.arrays import Floats

GAIN_STEPS = np.linspace(-1.8, 0.75, 171)
"""Logarithms of the changes of energy scale at which a component's response is tabulated."""
RESOLUTION_STEPS = np.linspace(-3.0, 3.0, 7)
"""Changes of resolution at which it is tabulated, in tolerances."""
MEASURED_BACKGROUND = "measured background"
UNKNOWN, LINE = "unknown spectrum", "monoenergetic"
"""The families of the rivals that every name must beat. Only the second can be claimed."""
GENERATORS = "D-D", "D-T"
"""The families whose neutrons form a line too."""
GAMMAS = "gammas left in"
"""The family of Compton spectra, in a spectrum whose gammas someone else was to remove."""
RIVALS = UNKNOWN, GAMMAS
Role: TypeAlias = Literal["always", "fault", "shape"]
"""A detector fault may be absent, and the size of the shape error is unknown."""
Materials: TypeAlias = tuple[str, ...]
"""Those of a shield's layers, from the source outwards."""
OWN_SHIELDS: Materials = ("each its own",)
ONSET, ONSET_WIDTHS = "onset", 0.2
"""In place of a second parameter, this makes a term go as x / (x + 0.2) and not as x. That fits the
log of what a shield itself gives off, such as capture gammas, which rises from almost nothing."""


class Effect(IntEnum):
    """What a nuisance changes in each bin of a component."""

    SCALE = 0
    """The logarithm of its counts."""
    GAIN = 1
    """The logarithm of its energy scale."""
    RESOLUTION = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Component:
    """A source or a background. Its amplitude is the counts that it gives in the spectra."""

    name: str
    shape: Floats
    """Adds up to one over the bins of neutrons, or over all bins if it has no neutrons."""
    response: Floats | None = None
    """(bins, blurs, shifts): the logarithm of the factor on ``shape``, for those that move."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Source(Component):
    """A candidate, in the bins of the fit."""

    family: str
    counts_per_rate: float | None = None
    """Counts for one neutron emitted each second, where that is known."""
    efficiency: float | None = None
    """The same on a scale that is common to the sources, where that is known."""
    energy_mev: float | None = None
    """Of a line, before its energy scale is fitted; the mean of an unknown spectrum."""
    description: str | None = None
    """What an unknown spectrum looks like, as a clause."""
    commonness: float = 1.0
    """A factor on the prior of each model that holds its family."""
    member_weight: float = 1.0
    """Its prior within its family, beside that of the other members."""
    tail_only: bool = False
    """The fit range sees too little of it for a claim."""
    outruns_range: bool = False
    """Its end point is above the fit range."""
    dispersion_limit: float = 0.0
    """The largest relative scatter between bins that its tolerances allow."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Background(Component):
    """A background, in the bins of the fit."""

    counts: float
    """The prior's mean."""
    counts_error: float | None = None
    """None if only the order of magnitude is known."""
    tail_index: float | None = None
    """As `Companion.tail_index`, for one of a companion. ``counts`` is then only the usual one."""

    @property
    def is_unrelated(self) -> bool:
        """Whether it is of a companion, and so holds no neutrons."""
        return self.tail_index is not None


@dataclass(frozen=True)
class KnownCounts:
    """The counts that a background was measured or predicted to give in one spectrum."""

    counts: float
    error: float
    is_certain: bool = True
    """False for one that may be absent, as cosmic neutrons are underground."""


class Term(NamedTuple):
    """What a parameter does to one component."""

    component: Component
    effect: Effect
    times: str | None
    """The name of a second parameter, by which the first is multiplied."""
    profile: Floats
    """The change in each bin, for one standard deviation of the parameter."""


@dataclass(frozen=True, eq=False)
class Parameter:
    """A nuisance parameter, with a standard normal prior."""

    name: str
    terms: tuple[Term, ...]
    role: Role = "always"
    positive: bool = False
    tolerance: float | None = None
    """One standard deviation in ``unit``, for those that a result lists."""
    unit: str = "%"
    shield: Materials | None = None
    """The one shield behind which it exists, if it is a thickness."""
    doubted: str | None = None
    """The kind of companion that must contradict the spectra for it to exist."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ForwardModel:
    """The counts of all observables, laid end to end, and all that could have given them."""

    layout: Mapping[Any, slice]
    """Each `Observable` that counts neutrons, and where its bins lie."""
    companions: Mapping[Any, slice] = field(default_factory=dict)
    """The same for each `Companion`, whose bins come last."""
    counts: Floats
    extra_dispersion: Floats
    """Relative variance of each bin from the counting error of measured backgrounds."""
    sources: tuple[Source, ...]
    backgrounds: tuple[Background, ...] = ()
    known_backgrounds: tuple[KnownCounts, ...] = ()
    """What is known of the backgrounds. Their priors are far wider, to protect a source's name."""
    blind_spots: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    shape_error: tuple[float, float] | None = None
    """The range of sizes of the smooth error; None for exact templates, as in the paper."""
    layers: tuple[tuple[str, float], ...] | None = None
    """The stated shield's materials and thicknesses in cm; None if it is unknown."""
    affinity: Mapping[frozenset[str], float] = field(default_factory=dict)
    """A factor on the prior of each set that holds these families together."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def neutron_counts(self) -> Floats:
        """The counts without those of the companions."""
        return self.counts[: max(bins.stop for bins in self.layout.values())]

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of observable that count neutrons. Each has its own dispersion."""
        return tuple(dict.fromkeys(each.kind for each in self.layout))

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The options that would state the fit ranges, each from its lowest edge to its highest."""
        edges: dict[str, list[float]] = {}
        for each in (each for each in self.layout if each.range_option):
            edges.setdefault(each.range_option, []).extend(each.edges[[0, -1]].tolist())
        return {option: (min(own), max(own)) for option, own in edges.items()}

    @property
    def families(self) -> tuple[str, ...]:
        """The families of the sources, in their order."""
        return tuple(dict.fromkeys(source.family for source in self.sources))

    @property
    def named_families(self) -> tuple[str, ...]:
        """Those that can be claimed."""
        return tuple(family for family in self.families if family not in RIVALS)
