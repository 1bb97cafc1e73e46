"""The rivals that every name must beat: a line of free energy, and free spectra.

A free spectrum is a Gaussian process on the logarithm of the neutrons in each energy group. Its
mode is found first, and the engine takes it as linear in the log counts about that mode, which is
Laplace's approximation. The same process on the counts themselves stands for what is not neutrons.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.core.binning import centres
from neutronid.core.sources import EnergySpectrum
from neutronid.model.arrays import GAMMAS, LINE, UNKNOWN, Source
from neutronid.model.folding import ENERGIES_MEV
from neutronid.model.free_spectrum import (
    FALL_MEV,
    PROCESSES,
    energy_modes,
    fit_process,
    process_modes,
)
from neutronid.model.generic import gamma_templates
from neutronid.model.nuisances.base import upper_end
from neutronid.model.observables.base import Candidate, Observable
from neutronid.model.observables.recoil import Recoil
from neutronid.physics.shields import COARSE_EDGES_MEV
from neutronid.physics.tagging import beryllium_share

LINE_LIGHT_WIDTH = 0.3
"""The prior on a line's log light is a Gaussian this wide about the best group. That is flat beside
the detector's own errors, so it stands for a flat prior over all of `_LINE_RANGE`."""
_LINE_RANGE = 5.0
"""In log light, from 0.5 to 20 MeV."""
LINE_PRIOR_FACTOR = np.sqrt(2 * np.pi) * LINE_LIGHT_WIDTH / _LINE_RANGE
_LINE_WIDTH = 0.015
"""Relative, in energy: that of a beam from a thin target, and about half a group."""
_FORWARD_DD_MEV, _FORWARD_WEIGHT = 2.9, 0.7
"""Along the beam of a generator of 100 to 200 kV, where detectors often stand."""
_LIGHT_WIDTHS = {LINE: LINE_LIGHT_WIDTH, "D-D": 0.12}
"""In log light. The forward energy depends on the generator's voltage."""
_TAGGED_WEIGHT = 0.04
"""How often a beryllium source's spectrum was taken in coincidence with its gamma, which makes it
look like alpha-C. A judgement: it is commoner than that family."""
_ONE_LINE_REACH, _ONE_LINE_SHARE = 0.22, 0.95
"""A line gives this share of its counts within this reach in log energy, when it is fitted as the
peaked process. The reach is 1.5 correlation lengths. A larger rest could pass for a second
source if the free spectrum were not there to take it."""
_NOT_RECOILS_WEIGHT = 0.1
"""Beside those: the commonest cause, gammas, has a hypothesis of its own."""
_NOT_RECOILS = 0.2, 1.5, 20
"""The same three numbers for log counts against log light, short enough for a Compton edge."""


@dataclass(frozen=True, eq=False)
class FreeSpectrum:
    """A free spectrum as a source, with what each of its standard normal parameters does."""

    source: Source
    slopes: Floats
    """(parameters, bins): the change of the log counts."""


def line_candidate(like: Candidate, observables: Sequence[Observable]) -> Candidate | None:
    """Return the line that best fits the counts, or None if the detector's response is unknown.

    Parameters
    ----------
    like
        Any candidate, whose response and tolerances the line takes.
    observables
        Those of the fit. Each must be able to predict a line.
    """
    templates = [like.templates.get(each.kind) for each in observables]
    if not all(template and template.response for template in templates):
        return None
    scores = np.zeros(len(ENERGIES_MEV))
    for each in observables:
        matrix = each.folding(like)[1]  # type: ignore[index]
        shapes = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)
        # A few counts above a line's edge are background, and must not drag it up.
        scores += np.log(shapes + 0.01 / len(each.counts)) @ each.counts
    group = int(np.argmax(np.where(ENERGIES_MEV > 0.5, scores, -np.inf)))
    return _with_neutrons(like, LINE, LINE, _line(ENERGIES_MEV[group]))


def further_members(
    candidates: Sequence[Candidate], observables: Sequence[Observable]
) -> dict[Candidate, float]:
    """Return forms in which built-in sources are also met, each with its weight in its family.

    Parameters
    ----------
    candidates, observables
        Those of the fit. Only a candidate from physics has such forms.
    """
    found = {}
    for each in (c for c in candidates if all(t.response for t in c.templates.values())):
        template = next(iter(each.templates.values()))
        if each.name == "D-D":
            forward = _with_neutrons(each, "D-D, forward", each.family, _line(_FORWARD_DD_MEV))
            found[forward] = _FORWARD_WEIGHT
        if (
            each.name == "Am-Be"
            and template.neutrons
            and all(isinstance(o, Recoil) for o in observables)
        ):
            weights = template.neutrons.regrouped(COARSE_EDGES_MEV) * beryllium_share(ENERGIES_MEV)
            found[_with_neutrons(each, "Am-Be, gamma-tagged", each.family, weights)] = (
                _TAGGED_WEIGHT
            )
    return found


def gamma_candidates(observables: Sequence[Observable]) -> list[Candidate]:
    """Return the spectra of common gamma sources, unless we removed the gammas ourselves.

    Parameters
    ----------
    observables
        Those of the fit.
    """
    is_foreign = (isinstance(o, Recoil) and o.spectrum.gamma_counts is None for o in observables)
    if not all(is_foreign):
        return []
    return [Candidate(each.name, GAMMAS, {"recoil": each}) for each in gamma_templates()]


def free_spectra(
    like: Candidate, layout: Mapping[Observable, slice], background: Floats
) -> list[FreeSpectrum]:
    """Return the free neutron spectra, and last the free spectrum of something else.

    Parameters
    ----------
    like
        Any candidate, whose response they are folded with.
    layout
        The observables, and where their bins lie.
    background
        The counts in each bin that are known not to be a source's.
    """
    counts = np.concatenate([each.counts for each in layout])
    widths_mev, matrix = np.diff(COARSE_EDGES_MEV), _stacked(like, layout)
    is_seen = matrix.sum(axis=1) > 0.03 * matrix.sum(axis=1).max()
    found = []
    for name, (weight, process) in PROCESSES.items():
        modes = np.vstack([ENERGIES_MEV / FALL_MEV, energy_modes(*process)])
        mean = np.log(widths_mev) - ENERGIES_MEV / FALL_MEV
        shape, slopes, neutrons = fit_process(matrix, mean, modes, counts, background)
        if name == "peaked" and _is_one_line(neutrons * matrix.sum(axis=1)):
            continue
        seen = neutrons * is_seen
        mean_mev = float(np.average(ENERGIES_MEV, weights=seen + 1e-300))
        description = (
            f"above {COARSE_EDGES_MEV[is_seen.argmax()]:.2g} MeV its neutrons have a mean energy "
            f"of {mean_mev:.2g} MeV, and reach about {upper_end(COARSE_EDGES_MEV, seen):.2g} MeV"
        )
        source = Source(name=name, family=UNKNOWN, shape=shape, energy_mev=mean_mev)
        found.append(
            FreeSpectrum(replace(source, description=description, member_weight=weight), slopes)
        )

    # Each observable has a curve of its own, about a power law.
    blocks = np.zeros((len(layout), _NOT_RECOILS[2] + 2, len(counts)))
    mean = np.zeros(len(counts))
    for block, (each, bins) in zip(blocks, layout.items(), strict=True):
        place = np.log(centres(each.edges) - min(each.edges[0], 0) + 0.05)
        block[:, bins] = 0 * place + 1, place - place.mean(), *process_modes(place, *_NOT_RECOILS)
        power_law = np.diff(each.edges) * np.exp(-2 * place)
        mean[bins] = np.log((1 + each.counts.sum()) * power_law / power_law.sum())
    kinds = np.array([each.kind for each in layout])
    modes = np.vstack([blocks[kinds == kind].sum(axis=0) for kind in dict.fromkeys(kinds)])
    shape, slopes, _ = fit_process(np.eye(len(counts)), mean, modes, counts, background)
    return [
        *found,
        FreeSpectrum(
            Source(
                name="not recoils", family=UNKNOWN, shape=shape, member_weight=_NOT_RECOILS_WEIGHT
            ),
            slopes,
        ),
    ]


def _is_one_line(counts: Floats) -> bool:
    """Return whether the counts that each group gives are nearly all of one energy.

    The free line stands for such a spectrum, which would else be its own rival.
    """
    is_near = np.abs(np.log(ENERGIES_MEV[:, None] / ENERGIES_MEV)) < _ONE_LINE_REACH
    return bool((is_near @ counts).max() > _ONE_LINE_SHARE * counts.sum())


def _line(energy_mev: float) -> Floats:
    weights = np.exp(-0.5 * ((ENERGIES_MEV / energy_mev - 1) / _LINE_WIDTH) ** 2)
    weights *= np.diff(COARSE_EDGES_MEV)
    return np.asarray(weights / weights.sum())


def _with_neutrons(like: Candidate, name: str, family: str, weights: Floats) -> Candidate:
    made = {
        kind: _refolded(each, name, family, weights.tobytes())
        for kind, each in like.templates.items()
        if each.response
    }
    return Candidate(name, family, made)


@lru_cache(maxsize=32)
def _refolded(like: Template, name: str, family: str, neutrons: bytes) -> Template:
    assert like.response
    weights = np.frombuffer(neutrons)
    values = weights @ like.response.counts_cm2
    spread = _LIGHT_WIDTHS.get(family, like.tolerances.source_energy)
    return replace(
        like,
        name=name,
        family=family,
        values=values + 1e-12 * (np.arange(len(values)) == 0),
        neutrons=EnergySpectrum(edges_mev=COARSE_EDGES_MEV, weights=weights),
        tolerances=replace(like.tolerances, source_energy=spread),
    )


def _stacked(like: Candidate, layout: Mapping[Observable, slice]) -> Floats:
    """Lay the response matrices side by side, each scaled so that it can give its own counts."""
    typical = np.diff(COARSE_EDGES_MEV) * np.exp(-ENERGIES_MEV / FALL_MEV)
    blocks = []
    for each in layout:
        folding = each.folding(like)
        matrix = np.outer(ENERGIES_MEV > 1, each.counts + 1) if folding is None else folding[1]
        blocks.append(matrix * (1 + each.counts.sum()) / (typical @ matrix.sum(axis=1) + 1e-300))
    return np.hstack(blocks)
