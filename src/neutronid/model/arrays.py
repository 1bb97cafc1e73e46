"""Measured counts beside what each candidate would give there, as plain arrays."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.spectra import SpectrumKind

SHIFTS = np.linspace(-1.8, 0.75, 171)
"""Logarithms of the changes of energy scale at which a component's response is tabulated."""
BLURS = np.linspace(-3.0, 3.0, 7)
"""Changes of resolution at which it is tabulated, in tolerances."""
MEASURED_BACKGROUND = "measured background"


class Effect(IntEnum):
    """What a nuisance changes in each bin of a component."""

    SCALE = 0
    """The logarithm of its counts."""
    SHIFT = 1
    BLUR = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Block:
    """One spectrum's band, within the bins of all spectra laid end to end."""

    label: str
    kind: SpectrumKind
    edges: Floats
    bins: slice
    is_timed: bool = True
    is_trimmed: bool = False
    """Whether the band was cut short of a threshold or an overflow that the counts show."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Component:
    """A source or a background. Its amplitude is the counts that it gives in all bins."""

    name: str
    shape: Floats
    """Adds up to one."""
    response: Floats | None = None
    """(bins, blurs, shifts): the logarithm of the factor on ``shape``, for those that move."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Source(Component):
    family: str
    counts_per_rate: float | None = None
    """Counts for one neutron emitted each second, where that is known."""
    commonness: float = 1.0
    """A factor on the prior of each model that holds its family."""
    tail_only: bool = False
    """The band sees too little of it for a claim."""
    outruns_band: bool = False
    """Its end point is above the band."""
    dispersion_limit: float = 0.0
    """The largest relative scatter between bins that its tolerances allow."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Background(Component):
    counts: float
    """The prior's mean."""
    counts_error: float | None = None
    """None if only the order of magnitude is known."""


@dataclass(frozen=True)
class KnownCounts:
    """The counts that a background was measured or predicted to give in one spectrum."""

    counts: float
    error: float
    is_certain: bool = True
    """False for one that may be absent, as cosmic neutrons are underground."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Term:
    component: Component
    effect: Effect
    profile: Floats
    """The change in each bin, for one standard deviation of the nuisance."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Nuisance:
    """A parameter with a standard normal prior."""

    name: str
    terms: tuple[Term, ...]
    role: Literal["always", "shield", "bend", "shape"] = "always"
    """A shield may be absent, a bend is a fault, and the size of the shape error is unknown."""
    positive: bool = False
    tolerance: float | None = None
    """One standard deviation in ``unit``, for those that a result lists."""
    unit: str = "%"


@dataclass(frozen=True, kw_only=True, eq=False)
class ForwardModel:
    blocks: tuple[Block, ...]
    counts: Floats
    extra_dispersion: Floats
    """Relative variance of each bin from the counting error of measured backgrounds."""
    sources: tuple[Source, ...]
    backgrounds: tuple[Background, ...] = ()
    known_backgrounds: tuple[KnownCounts, ...] = ()
    """What is known of the backgrounds. Their priors are far wider, to protect a source's name."""
    blind_spots: tuple[str, ...] = ()
    nuisances: tuple[Nuisance, ...] = ()
    shape_error: tuple[float, float] | None = None
    """The range of sizes of the smooth error; None for exact templates, as in the paper."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def kinds(self) -> tuple[SpectrumKind, ...]:
        return tuple(dict.fromkeys(block.kind for block in self.blocks))

    def band(self, kind: SpectrumKind) -> tuple[float, float] | None:
        """From the lowest to the highest edge of that kind's spectra, if there are any."""
        edges = [float(edge) for b in self.blocks if b.kind == kind for edge in b.edges[[0, -1]]]
        return (min(edges), max(edges)) if edges else None

    @property
    def families(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source.family for source in self.sources))
