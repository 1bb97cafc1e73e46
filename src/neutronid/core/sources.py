"""Particles by energy, the light that a detector makes of them, and a simulated run's sources."""

from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import rebinned


@dataclass(frozen=True, kw_only=True, eq=False)
class EnergySpectrum:
    """Particles in groups, spread evenly within each. A group of no width is a line."""

    edges_mev: Floats
    weights: Floats

    @property
    def total(self) -> float:
        """The sum of the weights of all groups."""
        return float(self.weights.sum())

    def quantiles(self, shares: Floats) -> Floats:
        """Return the energies in MeV below which given shares of the particles lie.

        Parameters
        ----------
        shares
            Numbers from 0 to 1.
        """
        cumulative = np.r_[0, np.cumsum(self.weights)]
        return np.asarray(np.interp(shares * cumulative[-1], cumulative, self.edges_mev))

    def regrouped(self, edges_mev: Floats) -> Floats:
        """Return the weight in each of other groups, which rounding never makes negative.

        Parameters
        ----------
        edges_mev
            The rising edges of those groups.
        """
        return np.maximum(rebinned(self.weights, self.edges_mev, edges_mev), 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Response:
    """Counts in each bin of light for one neutron per cm2 in each group of energy."""

    energy_edges_mev: Floats
    light_edges_mevee: Floats
    counts_cm2: Floats
    """(groups, bins)."""
    depth_cm: float = 0.0
    """How far behind the front face the counts arise, on average."""


@dataclass(frozen=True, kw_only=True)
class TrueSource:
    """One source of a simulated run."""

    name: str
    family: str
    """The name that a right verdict gives it."""
    rate_per_s: float
    """The neutrons that it emits."""


@dataclass(frozen=True, kw_only=True)
class Truth:
    """What a simulated run was made from."""

    sources: tuple[TrueSource, ...]
    shield_material: str
    shield_cm: float
