"""What a nuisance is, and how its effects become parameters of the fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template, Tolerances
from neutronid.core.binning import centres
from neutronid.model.arrays import Component, Effect, Materials, Parameter, Role, Source, Term
from neutronid.model.observables.base import Candidate, Observable
from neutronid.physics.shields import Layer

Kind = TypeVar("Kind", bound=Observable)
_EFFECTS = tuple(Effect)


@dataclass(frozen=True, eq=False)
class Placement(Generic[Kind]):
    """One source in one observable: all that a nuisance may depend on."""

    candidate: Candidate
    observable: Kind
    source: Source
    tolerances: Tolerances
    layout: Mapping[Observable, slice]
    """Where the bins of each observable of the fit lie, among all its bins."""
    layers: tuple[Layer, ...] | None = None
    """The stated shield; None if it is unknown."""

    @cached_property
    def centres(self) -> Floats:
        """The centres of the observable's bins, in its unit."""
        return centres(self.observable.edges)

    @property
    def shape(self) -> Floats:
        """The source's nominal counts in those bins, on an arbitrary scale."""
        return self.source.shape[self.layout[self.observable]]

    @property
    def template(self) -> Template:
        """The source's template, for an observable that is a spectrum."""
        return self.candidate.templates[self.observable.kind]

    @property
    def peers(self) -> list[Any]:
        """The fit's observables of the same kind, this one among them."""
        return [each for each in self.layout if each.kind == self.observable.kind]


@dataclass(frozen=True, kw_only=True, eq=False)
class Distortion:
    """What one standard deviation of a parameter does to a source's counts, in each bin."""

    scale: Floats | float = 0.0
    """The change in the logarithm of the counts."""
    gain: Floats | float = 0.0
    """The change in the logarithm of the energy scale."""
    resolution: Floats | float = 0.0
    """The change of resolution, in the template's tolerances."""
    name: str | None = None
    """Distortions of one name share a parameter. By default it is the nuisance's name."""
    tolerance: float | None = None
    """One standard deviation in ``unit``. A result lists only the parameters that have one."""
    unit: str | None = None
    role: Role | None = None
    """These two are the nuisance's, unless they are given."""
    positive: bool = False
    """Whether the parameter cannot be negative."""
    times: str | None = None
    """The name of a second parameter, by which this one is multiplied."""
    shield: Materials | None = None
    """The one shield behind which the parameter exists, if it is a thickness."""
    doubted: str | None = None
    """The kind of companion that must contradict the spectra for the parameter to exist."""


@dataclass(frozen=True, eq=False)
class Nuisance:
    """An error of the templates, as parameters with standard normal priors.

    Examples
    --------
    >>> def slope(placement, size):
    ...     return Distortion(scale=size / 100 * placement.centres, tolerance=size)
    >>> Nuisance("slope", slope, size=3, unit="%", source="our own runs").name
    'slope'
    """

    name: str
    effect: Callable[[Placement[Any], float], Distortion | Iterable[Distortion]]
    """Gives the distortions of one source in one observable. Every effect takes the `Placement`,
    which holds those two, and ``size`` in ``unit``."""
    size: float
    unit: str
    source: str
    """Where the size comes from."""
    kinds: tuple[str, ...] | None = None
    """The kinds of observable that it acts on; None for all that count neutrons."""
    role: Role = "always"
    on_companions: bool = False
    """Whether it also acts on the gamma lines and the coincidences."""


@dataclass
class Parameters:
    """Gathers distortions into one parameter of each name."""

    bins: int
    _terms: dict[tuple[str, Materials | None], dict[Any, Term]] = field(default_factory=dict)
    _blanks: dict[tuple[str, Materials | None], Parameter] = field(default_factory=dict)

    def apply(self, nuisances: Sequence[Nuisance], p: Placement[Any]) -> None:
        """Add the distortions that nuisances make.

        Parameters
        ----------
        nuisances
            Those that are not for this kind of observable are passed over.
        p
            The source and the observable.
        """
        for n in (n for n in nuisances if n.kinds is None or p.observable.kind in n.kinds):
            made = n.effect(p, n.size)
            for each in [made] if isinstance(made, Distortion) else made:
                self.add(each, p.source, p.layout[p.observable], n)

    def add(
        self, d: Distortion, component: Component, bins: slice, of: Nuisance | None = None
    ) -> None:
        """Add one distortion.

        Parameters
        ----------
        d
            The distortion.
        component, bins
            The source or background that it distorts, and where.
        of
            The nuisance that gives it any name, role or unit that it lacks.
        """
        key = d.name or (of.name if of else ""), d.shield
        for effect, values in zip(_EFFECTS, (d.scale, d.gain, d.resolution), strict=True):
            if values.any() if isinstance(values, np.ndarray) else values:
                terms, action = self._terms.setdefault(key, {}), (component, effect, d.times)
                if action not in terms:
                    terms[action] = Term(*action, np.zeros(self.bins))
                terms[action].profile[bins] += values
        known = self._blanks.get(key)
        if known is None or (d.tolerance or 0) > (known.tolerance or 0):
            role, unit = d.role or (of.role if of else "always"), d.unit or (of.unit if of else "%")
            self._blanks[key] = Parameter(
                key[0], (), role, d.positive, d.tolerance, unit, d.shield, d.doubted
            )

    def gathered(self) -> tuple[Parameter, ...]:
        """Return the parameters that have any effect."""
        return tuple(
            replace(self._blanks[key], terms=tuple(terms.values()))
            for key, terms in self._terms.items()
        )


def upper_end(edges: Floats, counts: Floats) -> float:
    """Return the edge below which 99.5 % of a histogram's counts lie.

    Parameters
    ----------
    edges, counts
        The histogram.
    """
    return float(edges[1:][np.searchsorted(np.cumsum(counts), 0.995 * counts.sum())])
