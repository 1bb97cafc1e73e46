"""The five sums of a run's coincidences that are fitted, and what they hold without any source."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from neutronid.core.arrays import Bools, Floats
from neutronid.core.binning import rebinned
from neutronid.core.coincidences import Coincident, PairCounts
from neutronid.core.spectra import Spectrum
from neutronid.model.pairs.couples import Couples

LABELS = (
    "prompt neutron pairs",
    "other neutron pairs",
    "gamma-neutron pairs",
    "neutron triples",
    "gamma-gamma-neutron triples",
)
NEUTRONS, GAMMAS = np.array([[2, 2, 1, 3, 1], [0, 0, 1, 0, 2]])
"""In each bin's coincidences."""
HITS = NEUTRONS + GAMMAS

_ACCIDENTALS_ERROR = 0.02
"""Relative, for a rate whose changes are not straight over the off-time windows; a judgement."""
_MOST_LEAKAGE = 0.1
"""A larger share of pairs with the neutron first is of cross-talk, not of leaks; a judgement."""


@dataclass(frozen=True, eq=False)
class Bins:
    """Where the sums lie in an array's histograms."""

    is_prompt: Bools
    """As `Couples.is_prompt`."""
    is_used: Bools
    """Which of `LABELS` the array has."""

    @classmethod
    def of(cls, found: PairCounts, couples: Couples) -> Self:
        """Return the bins of a run.

        Parameters
        ----------
        found, couples
            Its histograms, and its geometry.
        """
        is_used = (len(found.cells) >= HITS) & np.r_[couples.shares[0] > 0, np.ones(4, bool)]
        return cls(couples.is_prompt, is_used)

    def measured(self, found: PairCounts, spectrum: Spectrum) -> Floats:
        """Return the counts, what the bins hold without any source, and the variance of that.

        Parameters
        ----------
        found, spectrum
            The run's histograms, and its recoil spectrum, which tells how many gammas leak.
        """
        parts = (getattr(found, name)[index] for name, index in self._places())
        counts, chance, variance = np.transpose(
            [(each.counts.sum(), each.accidentals.sum(), each.variance.sum()) for each in parts]
        )
        strays = self._strays(found, _leakage(spectrum, found.light_mevee))
        variance += (_ACCIDENTALS_ERROR * chance) ** 2 + strays**2 + 0.1
        return np.array([counts, np.maximum(chance, 0) + strays + 0.1, variance])[:, self.is_used]

    def holding(self, found: PairCounts, net: Floats) -> PairCounts:
        """Return a run's histograms with other sums, as a forecast needs them.

        Parameters
        ----------
        found, net
            The histograms, and the counts beyond the accidentals that each used bin is to have.
        """
        counts = {name: getattr(found, name).counts.copy() for name in ("pairs", "triples")}
        places = (each for each, used in zip(self._places(), self.is_used, strict=True) if used)
        for (name, index), total in zip(places, net.clip(0), strict=True):
            own = getattr(found, name)[index]
            weights = own.counts + 1e-12
            counts[name][index] = own.accidentals + total * weights / weights.sum()
        pairs, triples = (replace(getattr(found, name), counts=counts[name]) for name in counts)
        return replace(found, pairs=pairs, triples=triples)

    def _places(self) -> tuple[tuple[str, Any], ...]:
        return (
            ("pairs", (1, 1, self.is_prompt)),
            ("pairs", (1, 1, ~self.is_prompt)),
            ("pairs", ([0, 1], [1, 0])),
            ("triples", [3]),
            ("triples", [1]),
        )

    def _strays(self, found: PairCounts, leak: float) -> Floats:
        """Return the coincidences of other kinds in which a gamma passed for a neutron."""
        pairs, triples = found.pairs, found.triples
        mixed: Coincident = pairs[[0, 1], [1, 0]]
        gammas = pairs[0, 0]
        # A cascade's gammas show how often, as pairs whose neutron is no later than their gamma.
        seen = max(pairs[1, 0].net, 0) / (max(gammas.net, 0) + found.singles[1].sum() / 100 + 1)
        most = min(max(leak, seen), _MOST_LEAKAGE)
        doubles = (
            leak * mixed[:, mask].net + most**2 * gammas[mask].net
            for mask in (self.is_prompt, ~self.is_prompt)
        )
        others = 2 * leak * gammas.net, leak * triples[2:3].net, 3 * most * triples[:1].net
        return np.asarray(np.maximum([*doubles, *others], 0))


def _leakage(spectrum: Spectrum, light_mevee: tuple[float, float]) -> float:
    """Return the gammas that pass the neutron cut for each one that fails it."""
    if spectrum.gamma_leakage is None or spectrum.gamma_counts is None:
        return 0.0
    passed, failed = (
        rebinned(np.nan_to_num(each), spectrum.edges, np.array(light_mevee))[0]
        for each in (spectrum.gamma_leakage, spectrum.gamma_counts)
    )
    return float(passed / (failed + 1))
