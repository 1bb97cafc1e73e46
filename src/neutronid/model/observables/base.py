"""What every kind of evidence must say of itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.core.errors import InputError
from neutronid.model.arrays import GAIN_STEPS, RESOLUTION_STEPS, KnownCounts
from neutronid.model.emerging import Shields, neutrons_behind

_END_POINT_SHARE = 3e-3
"""Above the place where this share of a source's counts is left, a ratio is mostly noise."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A source that the fit may find."""

    name: str
    family: str
    """What is claimed when it fits."""
    templates: Mapping[str, Template]
    """By the kind of spectrum."""


@dataclass(frozen=True, eq=False)
class BackgroundCounts:
    """What one background gives in each bin of an observable."""

    counts: Floats
    relative_error: float | None = None
    """Of the total; None if only its order of magnitude is known."""
    variance: Floats | None = None
    """Of each bin, for a background that was measured."""
    predicted: KnownCounts | None = None
    """For one whose prior is wider than what is known of it."""

    @property
    def known(self) -> KnownCounts | None:
        """The counts that were measured or predicted, if any were."""
        total, error = float(np.sum(self.counts)), self.relative_error
        return KnownCounts(total, error * total) if error else self.predicted


@dataclass(kw_only=True, eq=False)
class Observable(ABC):
    """Counts in some bins, and what any source would give there.

    A new kind of evidence is a subclass that defines `expected`. The other methods have defaults.

    Examples
    --------
    >>> class LongCounter(Observable):
    ...     kind = "long counter"
    ...     def expected(self, source):
    ...         return [2e-5 * self.live_time_s]
    >>> LongCounter(counts=[2040], live_time_s=100.0, exposure_error=0.05).edges
    array([0., 1.])
    """

    kind: ClassVar[str]
    """Observables of one kind share their scatter between bins, and their errors of shape."""
    unit: ClassVar[str] = "bin"
    axis_label: ClassVar[str] = "Bin"
    range_option: ClassVar[str | None] = None
    """The option that states its fit range, if one does."""
    draw: ClassVar[Callable[[Any, Any], None] | None] = None
    """A static method that draws its fit on Matplotlib axes, in place of the usual figure."""
    has_supple_backgrounds: ClassVar[bool] = False
    """Whether its modelled backgrounds may be off by a smooth curve in log energy."""
    rises_from_nothing: ClassVar[bool] = False
    """Whether a thin shield can multiply its counts many times over."""
    nuisances: ClassVar[tuple[Any, ...]] = ()
    """Its own `Nuisance` objects, which a model with exact templates leaves out."""

    counts: Floats
    """Of events, in the bins of its fit range."""
    edges: Floats = field(default_factory=lambda: np.empty(0))
    """Of those bins, in ``unit``. By default the bins are numbered."""
    label: str = ""
    live_time_s: float | None = None
    exposure_error: float = 0.5
    """How far its efficiency may be off, beside the first observable's, in log counts. The default
    lets a spectrum's shape decide, and its size hardly at all."""
    run: object = None
    """Observables that name the same run counted for the same time, even if that is unknown."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    blind_spots: tuple[str, ...] = ()
    """As `Spectrum.blind_spots`."""

    def __post_init__(self) -> None:
        self.counts, self.label = np.atleast_1d(self.counts).astype(float), self.label or self.kind
        numbered = np.arange(len(self.counts) + 1.0)
        self.edges = np.asarray(self.edges, float) if len(self.edges) else numbered
        if len(self.edges) != len(numbered) or not np.all(self.counts >= 0):
            raise InputError(f"{self.label} needs a count of zero or more between each two edges")

    @abstractmethod
    def expected(self, source: Candidate) -> ArrayLike:
        """Return a source's counts in each bin, over the whole live time.

        Parameters
        ----------
        source
            It emits one neutron each second, unless `scale` says that this cannot be known.
        """

    def scale(self, source: Candidate) -> Literal["per_emitted", "per_fluence", "shape"]:
        """Say what `expected` is for: a known emission, a known fluence, or any strength.

        Parameters
        ----------
        source
            The candidate.
        """
        return "per_emitted"

    def coverage(self, source: Candidate) -> tuple[float, float]:
        """Return the shares of a source's counts that fall inside the fit range, and above it.

        Parameters
        ----------
        source
            The candidate.
        """
        return float(np.any(self.expected(source))), 0.0

    def response(self, source: Candidate) -> Floats:
        """Return the log of the factor on each bin, at each change of resolution and of gain.

        Parameters
        ----------
        source
            The candidate.
        """
        return np.zeros((len(self.counts), len(RESOLUTION_STEPS), len(GAIN_STEPS)))

    def folding(self, source: Candidate) -> tuple[Floats, Floats] | None:
        """Return a source's neutrons by energy, and the counts that one of each energy gives.

        Without these, neither a shield nor an unknown spectrum can be predicted in its bins.

        Parameters
        ----------
        source
            The candidate.

        Returns
        -------
        The neutrons in `neutronid.physics.shields.COARSE_EDGES_MEV`, and a (groups, bins) matrix.
        """
        return None

    def log_transmissions(self, source: Candidate, shields: Shields) -> Floats | None:
        """Return the log of a source's counts behind each shield over its bare counts.

        Parameters
        ----------
        source, shields
            The candidate, and what may stand around it.

        Returns
        -------
        A (shields, bins) array, or None if there is no `folding` to predict it with.
        """
        folding = self.folding(source)
        if folding is None:
            return None
        bare, counts = folding[0] @ folding[1], neutrons_behind(folding[0], shields) @ folding[1]
        ratios = counts / np.maximum(bare, 1e-300)
        left = np.cumsum(bare[::-1])[::-1]
        if not left[0]:
            return np.zeros_like(ratios)
        last = max(int(np.sum(left > _END_POINT_SHARE * left[0])) - 1, 0)
        ratios[:, last:] = counts[:, last:].sum(axis=1, keepdims=True) / left[last]
        return np.asarray(np.log(np.where(bare > 0, ratios, ratios[:, -1:]).clip(1e-6, 100)))

    def backgrounds(self) -> dict[str, BackgroundCounts]:
        """Return what it counts besides the sources, by name."""
        return {}
