"""The lines of the gamma band, and the brightness of the rest, as an observable."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import rebinned
from neutronid.core.detector.cells import Cell
from neutronid.model.emerging import Shields, gammas_behind
from neutronid.model.gamma_band.band import cells_of
from neutronid.model.gamma_band.edges import EdgeFit, fit_edges
from neutronid.model.gamma_band.response import ENERGIES_MEV, WIDTHS
from neutronid.model.nuisances.base import Distortion, Nuisance, Placement
from neutronid.model.nuisances.surroundings import room_strength
from neutronid.model.observables.base import Candidate
from neutronid.model.observables.companion import Companion, physical_source
from neutronid.model.observables.recoil import Recoil
from neutronid.physics.shield_gammas import GAMMA_ENERGIES_MEV, LINE_SLOTS, emitted_gammas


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
_REST = _Line("All other gammas, as of 2 MeV", 0.05, 0.05, 0.1, 0.2)
"""Fission and a moderator must give gammas, so their lack tells against both. Anything may add
more, so the tail is nearly even in the logarithm, and an excess says next to nothing."""
_REST_MEVEE, _REST_MEV = (0.7, 3.5), 2.0
"""The light in which the rest is counted, clear of most decay lines, and the gammas in whose
fluence it is stated."""
_FAST_MEVEE = 2.5
"""Recoils above this are of neutrons that can excite carbon, from about 5.5 MeV."""
LEAST_YIELD = 0.002
"""Added to every prediction, to keep its logarithm smooth. It is also part of each line's error."""
_OWN_LINE_ERROR = 0.2
"""In log counts: the yields of real sources span 0.53 to 0.75 for beryllium, their capsules absorb
some, and the cell's efficiency for gammas is good to about 10 %."""
_UNSIZED_ERROR = 0.4
"""In log counts, of all the bins together, where the cell's size was assumed. A judgement: a
25 mm cell loses far more of the 4.44 MeV edge than of the neutrons, as if it were behind metal."""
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
    own = p.observable.weights @ emitted_gammas(source) if source else 0 * p.shape
    for k, label in enumerate(p.observable.labels):
        spread = _OWN_LINE_ERROR if own[k] > 0.05 and label != _REST.label else size / 100
        scale = spread * np.eye(len(own))[k] * (source is not None)
        yield Distortion(scale=scale, name=f"yield of {label}")
    if source and not all(cell.size_mm for cell in simulated_cells(p.candidate)):
        yield Distortion(scale=_UNSIZED_ERROR, name="efficiency for gammas")


def _bins(fit: EdgeFit) -> tuple[list[_Line], Floats, Floats, Floats]:
    """Return the bins, their fluences with errors, and the weight of each slot in each bin."""
    energies_mev, band = [mev for mev in _LINES if mev in fit.lines], fit.band
    lines, slots = [_LINES[mev] for mev in energies_mev], [LINE_SLOTS[mev] for mev in energies_mev]
    fluences = np.array([fit.lines[mev].fluence_per_cm2 for mev in energies_mev])
    errors = np.array([fit.lines[mev].error_per_cm2 for mev in energies_mev])
    weights = np.eye(len(GAMMA_ENERGIES_MEV))[slots]
    low, high = _REST_MEVEE
    inside = band.is_whole & (band.edges[:-1] >= low) & (band.edges[1:] <= high)
    gammas_mev = np.append(GAMMA_ENERGIES_MEV.clip(ENERGIES_MEV[0]), _REST_MEV)
    *each_cm2, unit_cm2 = band.lines(gammas_mev, fit.gain, len(WIDTHS) // 2)[inside].sum(axis=0)
    if not inside.any() or band.edges[:-1][inside][0] > _REST_MEV / 2:
        return lines, fluences, errors, weights
    rest = np.array(each_cm2).clip(0) / unit_cm2
    counts, failed = band.counts[inside].sum(), band.failed_neutrons[inside].sum()
    fluence = (counts - failed) / unit_cm2 - rest[slots] @ fluences
    error = np.linalg.norm([np.sqrt(counts + 1 + failed**2) / unit_cm2, *rest[slots] * errors])
    # Over a bright band the prediction's own error is far larger, and the fit converges faster.
    error = np.hypot(error, 0.05 * fluence)
    rest[slots] = 0
    return [*lines, _REST], np.r_[fluences, fluence], np.r_[errors, error], np.r_[weights, [rest]]


@dataclass(kw_only=True, eq=False)
class GammaLines(Companion):
    """The lines that mark sources and shields, from their Compton edges, and all other gammas."""

    kind, name = "gamma", "the gamma band"
    nuisances = (Nuisance("line yield", _line_yield, 40, "%", "our tables against Geant4 scenes"),)

    weights: Floats
    """What a gamma of each slot of `neutronid.physics.shield_gammas` adds to each bin."""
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
        if fit is None or not _LINES.keys() & fit.lines.keys():
            return None
        lines, fluences, errors, weights = _bins(fit)
        area_cm2 = float(np.median([areas[each.name] for each in known]))
        neutron_fluence = (1 + neutrons.counts.sum()) / area_cm2
        whole = neutrons.whole  # Neutrons beyond the fit range excite carbon too.
        fast = rebinned(whole.counts, whole.edges, np.array([_FAST_MEVEE, 1e3]))[0] / area_cm2
        errors = np.hypot(errors, LEAST_YIELD * neutron_fluence)
        scale = _COUNTS_A_SIGMA / errors
        level = np.full(len(lines), _COUNTS_A_SIGMA**2)
        room = neutron_fluence * room_strength(neutrons.run.distance_cm)
        usual = np.array([e.room_yield * room + e.fast_yield * fast for e in lines])
        return cls(
            counts=np.maximum(level + scale * fluences, 0),
            neutrons=neutrons,
            labels=tuple(each.label for each in lines),
            known_counts=level,
            known_variance=0 * level,
            unrelated=scale * (usual + errors / 4),
            tail_index=np.array([each.tail_index for each in lines]),
            typical=scale * [each.typical_yield for each in lines] / area_cm2,
            detail=fit,
            weights=weights,
            counts_per_fluence=scale,
            areas_cm2=areas,
        )

    def per_neutron(self, source: Candidate, shields: Shields) -> Floats | None:
        """Return the gammas that leave each shield: the source's own and the shield's."""
        physical, area_cm2 = physical_source(source), self.areas_cm2.get(source.name)
        if physical is None or area_cm2 is None:
            return None
        yields = gammas_behind(physical, shields) @ self.weights.T
        return np.asarray((yields + LEAST_YIELD) * self.counts_per_fluence / area_cm2)

    def display_unit(self, neutrons: Mapping[str, float]) -> tuple[str, Floats]:
        """Show each line beside the neutrons that the fitted sources emit."""
        if not neutrons or not neutrons.keys() <= self.areas_cm2.keys():
            return "gammas per cm2", 1 / self.counts_per_fluence
        fluence = sum(counts / self.areas_cm2[name] for name, counts in neutrons.items())
        return "gammas per emitted neutron", 1 / (self.counts_per_fluence * fluence)
