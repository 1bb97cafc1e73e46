"""The lines of the gamma band as an observable."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import rebinned
from neutronid.core.detector.cells import Cell
from neutronid.model.emerging import Shields, gammas_behind
from neutronid.model.gamma_band.band import cells_of
from neutronid.model.gamma_band.edges import fit_edges
from neutronid.model.nuisances.base import Distortion, Nuisance, Placement
from neutronid.model.nuisances.surroundings import room_strength
from neutronid.model.observables.base import Candidate
from neutronid.model.observables.companion import Companion, physical_source
from neutronid.model.observables.recoil import Recoil
from neutronid.physics.shield_gammas import LINE_SLOTS, emitted_gammas


@dataclass(frozen=True)
class _Line:
    """A line that marks a source or a shield. Yields are for each emitted neutron."""

    label: str
    room_yield: float
    """What the room usually adds at 1 m, whatever the neutrons' energy."""
    fast_yield: float
    """What the cells and their stands add, if all the recoils are above `_FAST_MEVEE`."""
    typical_yield: float
    """Of a source of which nothing is known."""
    tail_index: float
    """As `Companion.tail_index`. Sealed sources have lines near 0.847 MeV, but only neutrons make
    the others."""


# The yields are judgements from Geant4 scenes and measured runs (studies/gamma_edges.py).
_LINES = {
    0.847: _Line("0.847 MeV (iron)", 0.05, 0.03, 0.003, 0.5),
    2.223: _Line("2.22 MeV (hydrogen)", 0.2, 0.0, 0.003, 2.0),
    4.439: _Line("4.44 MeV (beryllium or carbon)", 0.005, 0.03, 0.02, 2.0),
    6.129: _Line("6.13 MeV (oxygen)", 0.01, 0.04, 0.003, 1.0),
}
_FAST_MEVEE = 2.5
"""Recoils above this are of neutrons that can excite carbon, from about 5.5 MeV."""
LEAST_YIELD = 0.002
"""Added to every prediction, to keep its logarithm smooth. It is also part of each line's error."""
_OWN_LINE_ERROR = 0.2
"""In log counts: the yields of real sources span 0.53 to 0.75 for beryllium, their capsules absorb
some, and the cell's efficiency for gammas is good to about 10 %."""
_COUNTS_A_SIGMA = 100.0
"""A line's strength has a Gaussian error. It enters the likelihood as this many counts for each
standard deviation, over a known level of this number squared, whose counting error is the same."""


def simulated_cells(source: Candidate) -> list[Cell]:
    """Return the shapes of the cells for which a template from physics was made.

    Parameters
    ----------
    source
        A candidate with a recoil template.
    """
    return cells_of(source.templates[Recoil.kind])


def _line_yield(p: "Placement[GammaLines]", size: float) -> Iterator[Distortion]:
    """Scale each line. What a shield makes is less sure than what a source emits."""
    source = physical_source(p.candidate)
    for mev, unit in zip(p.observable.energies_mev, np.eye(len(p.shape)), strict=True):
        is_own = source is not None and emitted_gammas(source)[LINE_SLOTS[mev]] > 0.05
        spread = _OWN_LINE_ERROR if is_own else size / 100
        yield Distortion(scale=spread * unit * (source is not None), name=f"{mev} MeV yield")


@dataclass(kw_only=True, eq=False)
class GammaLines(Companion):
    """The strengths of the lines that mark sources and shields, from their Compton edges."""

    kind, name = "gamma", "the gamma band"
    nuisances = (Nuisance("line yield", _line_yield, 40, "%", "our tables against Geant4 scenes"),)

    energies_mev: tuple[float, ...]
    counts_per_fluence: Floats
    """For one uncollided gamma on each cm2 of the cells."""
    areas_cm2: Mapping[str, float]
    """By the name of each candidate that has one, its counts for a neutron on each cm2."""

    @classmethod
    def of(cls, neutrons: Recoil, candidates: Sequence[Candidate]) -> Self | None:
        """Fit the run's gamma band, if it has one and any candidate's gammas are known."""
        areas = {c.name: area for c in candidates if (area := neutrons.effective_area_cm2(c))}
        known = [c for c in candidates if c.name in areas and physical_source(c)]
        fit = fit_edges(neutrons.whole, simulated_cells(known[0])) if known else None
        energies_mev = tuple(mev for mev in _LINES if fit and mev in fit.lines)
        if fit is None or not energies_mev:
            return None
        lines, found = [_LINES[mev] for mev in energies_mev], [fit.lines[e] for e in energies_mev]
        area_cm2 = float(np.median([areas[each.name] for each in known]))
        neutron_fluence = (1 + neutrons.counts.sum()) / area_cm2
        fast = rebinned(neutrons.counts, neutrons.edges, np.array([_FAST_MEVEE, 1e3]))[0] / area_cm2
        errors = np.hypot([each.error_per_cm2 for each in found], LEAST_YIELD * neutron_fluence)
        scale = _COUNTS_A_SIGMA / errors
        level = np.full(len(lines), _COUNTS_A_SIGMA**2)
        room = neutron_fluence * room_strength(neutrons.run.distance_cm)
        usual = np.array([e.room_yield * room + e.fast_yield * fast for e in lines])
        return cls(
            counts=np.maximum(level + scale * [each.fluence_per_cm2 for each in found], 0),
            neutrons=neutrons,
            labels=tuple(each.label for each in lines),
            known_counts=level,
            known_variance=0 * level,
            unrelated=scale * (usual + errors / 4),
            tail_index=np.array([each.tail_index for each in lines]),
            typical=scale * [each.typical_yield for each in lines] / area_cm2,
            detail=fit,
            energies_mev=energies_mev,
            counts_per_fluence=scale,
            areas_cm2=areas,
        )

    def per_neutron(self, source: Candidate, shields: Shields) -> Floats | None:
        """Return the lines that leave each shield uncollided: the source's own and the shield's."""
        physical, area_cm2 = physical_source(source), self.areas_cm2.get(source.name)
        if physical is None or area_cm2 is None:
            return None
        yields = gammas_behind(physical, shields)[:, [LINE_SLOTS[e] for e in self.energies_mev]]
        return np.asarray((yields + LEAST_YIELD) * self.counts_per_fluence / area_cm2)

    def display_unit(self, neutrons: Mapping[str, float]) -> tuple[str, Floats]:
        """Show each line beside the neutrons that the fitted sources emit."""
        if not neutrons or not neutrons.keys() <= self.areas_cm2.keys():
            return "gammas per cm2", 1 / self.counts_per_fluence
        fluence = sum(counts / self.areas_cm2[name] for name, counts in neutrons.items())
        return "gammas per emitted neutron", 1 / (self.counts_per_fluence * fluence)
