"""What a nuisance is, and how its effects become parameters of the fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template, Tolerances
from neutronid.core.binning import centres
from neutronid.model.arrays import Component, Effect, Parameter, Role, Source, Term
from neutronid.model.observables.base import Candidate, Observable

Kind = TypeVar("Kind", bound=Observable)


@dataclass(frozen=True, eq=False)
class Placement(Generic[Kind]):
    """One source in one observable: all that a nuisance may depend on."""

    candidate: Candidate
    observable: Kind
    source: Source
    tolerances: Tolerances
    layout: Mapping[Observable, slice]
    """Where the bins of each observable of the fit lie, among all its bins."""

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
    """Gives the distortions of one source in one observable, for a size."""
    size: float
    unit: str
    source: str
    """Where the size comes from."""
    kinds: tuple[str, ...] | None = None
    """The kinds of observable that it acts on; None for all."""
    role: Role = "always"
    positive: bool = False
    """Whether its parameters cannot be negative."""


@dataclass
class Parameters:
    """Gathers distortions into one parameter of each name."""

    bins: int
    _profiles: dict[str, dict[tuple[Component, Effect], Floats]] = field(default_factory=dict)
    _blanks: dict[str, Parameter] = field(default_factory=dict)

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
                own = {"name": each.name or n.name, "unit": each.unit or n.unit}
                named = replace(each, **own, role=each.role or n.role)  # type: ignore[arg-type]
                self.add(named, p.source, p.layout[p.observable], n.positive)

    def add(self, d: Distortion, component: Component, bins: slice, positive: bool = False) -> None:
        """Add one distortion.

        Parameters
        ----------
        d
            The distortion, which must have a name.
        component, bins
            The source or background that it distorts, and where.
        positive
            Whether its parameter cannot be negative.
        """
        name = str(d.name)
        for effect, profile in zip(Effect, (d.scale, d.gain, d.resolution), strict=True):
            if np.count_nonzero(profile):
                profiles = self._profiles.setdefault(name, {})
                profiles.setdefault((component, effect), np.zeros(self.bins))[bins] += profile
        known = self._blanks.get(name)
        if known is None or (d.tolerance or 0) > (known.tolerance or 0):
            role, unit = d.role or "always", d.unit or "%"
            self._blanks[name] = Parameter(name, (), role, positive, d.tolerance, unit)

    def gathered(self) -> tuple[Parameter, ...]:
        """Return the parameters that have any effect."""
        return tuple(
            replace(self._blanks[name], terms=tuple(Term(*key, p) for key, p in terms.items()))
            for name, terms in self._profiles.items()
        )


def upper_end(edges: Floats, counts: Floats) -> float:
    """Return the edge below which 99.5 % of a histogram's counts lie.

    Parameters
    ----------
    edges, counts
        The histogram.
    """
    return float(edges[1:][np.searchsorted(np.cumsum(counts), 0.995 * counts.sum())])
