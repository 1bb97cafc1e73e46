"""The detector's response in the fitted bins, and the ways in which it may be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial
from numpy.random import Generator

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.bank import Template, Tolerances
from neutronid.core.binning import centres
from neutronid.core.detector.calibration import Resolution
from neutronid.core.sources import Response
from neutronid.model.arrays import Background
from neutronid.model.folding import ENERGIES_MEV, folded
from neutronid.model.models import TOLERANT
from neutronid.model.nuisances.effects import (
    ALPHA_BUMPS,
    SHAPE_LENGTH,
    light_curve_shift,
    smooth_modes,
)
from neutronid.model.observables.spectrum import SpectrumObservable
from neutronid.model.response import TYPICAL_RESOLUTION
from neutronid.physics.shields import COARSE_EDGES_MEV, GROUP_EDGES_MEV
from neutronid.reduction.exposure.efficiency import cell_factor

_ALPHAS_FROM_MEV = 9.0
"""Slower neutrons give too little light through carbon's break-up to matter (Geant4 tables)."""
_SMOOTH_FROM_MEV = 0.6
"""The recoils of slower neutrons are lost in the light of carbon and in the noise."""
_CURVES_SPREAD, _BEND = 1.5, 0.15
"""Here no source's edges hold the light curve. The four published curves of EJ-309 in
studies/_geant4.py lie 1.3 tolerances from ours (rms), but mostly on one side, so it takes a normal
spread this wide to hold them. They also bow from 0.1 to 10 MeVee, by up to this part of it."""
_OWN_LEVEL = 1.0
"""In log counts: a further run may have stood elsewhere, so it gives only the spectrum's shape."""


def in_fine_groups(neutrons: Floats) -> Floats:
    """Return spectra in the groups of `GROUP_EDGES_MEV`.

    Parameters
    ----------
    neutrons
        In the coarse groups, along the last axis.
    """
    parts = np.diff(np.searchsorted(GROUP_EDGES_MEV, COARSE_EDGES_MEV))
    return np.repeat(neutrons / parts, parts, axis=-1)


@dataclass(frozen=True, eq=False)
class DetectorResponse:
    """The response of the spectra that are unfolded together, which are all of one kind."""

    observables: Sequence[SpectrumObservable]
    template: Template
    """Any that holds the response."""
    tolerances: Tolerances

    @cached_property
    def matrix(self) -> Floats:
        """(groups, bins): counts for one neutron per cm2 in the first run."""
        return self._folded(1.0)

    @cached_property
    def efficiency_cm2(self) -> Floats:
        """The counts in the first run's fit range for one neutron per cm2, in each group."""
        return np.asarray(self.matrix[:, : len(self.observables[0].counts)].sum(axis=1))

    @property
    def efficiency_error(self) -> float:
        """In log counts, as in the fit of sources."""
        return next(each.size for each in TOLERANT.nuisances if each.name == "efficiency") / 100

    @property
    def light_curve_error(self) -> float:
        """Relative, of proton light at 1 MeVee."""
        return _CURVES_SPREAD * self.tolerances.light_curve

    @property
    def resolved_mev(self) -> float:
        """The energy of the neutrons whose edge lies at the top of the fit range."""
        top = max(each.edges[-1] for each in self.observables)
        log_edge = self._smooth[0]
        return float(np.interp(np.log(top), log_edge, GROUP_EDGES_MEV))

    @property
    def is_beyond(self) -> Bools:
        """Whether each bin of light reaches above that of the response's fastest neutrons."""
        fastest_mev = COARSE_EDGES_MEV[np.flatnonzero(self.efficiency_cm2)[-1] + 1]
        top = np.exp(np.interp(fastest_mev, GROUP_EDGES_MEV, self._smooth[0]))
        return np.concatenate([(each.edges[1:] > top) & each.is_light for each in self.observables])

    def faster_neutrons(self) -> tuple[Background, ...]:
        """Return a plateau that ends in each bin beyond the response, or pile-up would fill it."""
        own = self.observables
        counts = np.concatenate([each.counts for each in own])
        widths = np.concatenate([np.diff(each.edges) for each in own])
        run, bins = self._runs, np.arange(len(counts))
        found = []
        for last in bins[self.is_beyond & (counts > 0)]:
            shape = widths * (run == run[last]) * (bins <= last)
            # The plateaus of the bins above give part of this bin's counts.
            total = float(counts[last] * shape.sum() / shape[last] / 2)
            found.append(
                Background(name="faster neutrons", shape=shape / shape.sum(), counts=total)
            )
        return tuple(found)

    @cached_property
    def smooth_errors(self) -> Floats:
        """The last of the `errors`, which multiply the counts by a smooth curve."""
        modes = smooth_modes(tuple(self.observables), SHAPE_LENGTH)
        return np.hstack([*modes.values()]) * self.tolerances.shape[0]

    def errors(self, neutrons: Floats) -> Floats:
        """Return what one standard deviation of each error of shape does to the log counts.

        Parameters
        ----------
        neutrons
            A spectrum that fits, on which the effects of resolution and of alphas depend.
        """
        own = self.observables
        counts = neutrons @ self.matrix
        floor = 1e-3 * counts.sum() / len(counts) + 1e-300
        wider = neutrons @ self._folded(np.exp(self.tolerances.resolution))
        modes = [np.clip(np.log((wider + floor) / (counts + floor)), -0.5, 0.5)]
        modes += [_OWN_LEVEL * (self._runs == index) for index in range(1, len(own))]
        if own[0].is_light:
            light = np.concatenate([centres(each.edges) for each in own])
            fast = (neutrons * (ENERGIES_MEV > _ALPHAS_FROM_MEV)) @ self.matrix / (counts + floor)
            bumps = (
                fast * height * np.exp(-0.5 * (np.log(light / centre) / width) ** 2)
                for centre, width, height in ALPHA_BUMPS
            )
            modes += [bump for bump in bumps if bump.max() > 0.01]
        return np.vstack([*modes, self.smooth_errors])

    def on_other_scales(self, neutrons: Floats, random: Generator) -> Floats:
        """Return what each spectrum would be under a random error of gain and of light curve.

        The counts cannot show these errors, which only give each edge another energy. The neutrons
        move to that energy, and their number changes by the ratio of the two efficiencies.

        Parameters
        ----------
        neutrons
            (draws, fine groups).
        random
            Draws the errors.
        """
        first, (log_edge, log_efficiency) = self.observables[0], self._smooth
        gain, tilt, bend = random.standard_normal((3, len(neutrons), 1))
        shifts = gain * np.hypot(self.tolerances.gain, first.spectrum.gain_drift)
        curve = tilt * light_curve_shift(np.exp(log_edge))
        curve += bend * _BEND * np.cos(np.clip(log_edge * np.pi / 2.3, -np.pi, np.pi))
        shifts = shifts + self.light_curve_error * curve
        efficiency = np.exp(centres(log_efficiency))
        scattered = np.pad(np.cumsum(neutrons * efficiency, axis=1), ((0, 0), (1, 0)))
        moved = np.maximum.accumulate(log_edge + shifts, axis=1)
        moved[:, -1] = np.inf  # What moves past the last group stays in it.
        below = [np.interp(at, log_edge, row) for at, row in zip(moved, scattered, strict=True)]
        return np.asarray(np.diff(below) / efficiency)

    @property
    def _runs(self) -> Ints:
        """The index of each bin's spectrum."""
        sizes = [len(each.counts) for each in self.observables]
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def _response(self) -> Response:
        assert self.template.response
        return self.template.response

    @cached_property
    def _smooth(self) -> tuple[Floats, Floats]:
        """Return the logs of the response's upper edge and of its height, at the fine edges."""
        counts, light = self._response.counts_cm2, centres(self._response.light_edges_mevee)
        used = (ENERGIES_MEV > _SMOOTH_FROM_MEV) & (counts @ light > 0)
        counts, log_mev = counts[used], np.log(ENERGIES_MEV[used])
        # This ratio of moments is 3/4 of the edge of a box, and is blind to faint events.
        edge = (counts @ light**3) / (counts @ light**2)
        height = (counts @ light**2) / edge**2
        edge /= 0.75 if self.observables[0].is_light else 1
        at = np.log(np.maximum(GROUP_EDGES_MEV, 0.01))
        inside = np.clip(at, log_mev[0], log_mev[-1])
        log_edge, log_height = (
            Polynomial.fit(log_mev, np.log(each), 2, w=np.sqrt(height))(inside)
            for each in (edge, height)
        )
        return np.maximum.accumulate(log_edge) + at - inside, log_height

    def _folded(self, widening: float) -> Floats:
        blocks = []
        for each in self.observables:
            known = each.spectrum.resolution or self.template.resolution or TYPICAL_RESOLUTION
            # A response that is smeared already can only be smeared further.
            factor = widening if self.template.resolution else np.sqrt(widening**2 - 1)
            terms = {name: factor * getattr(known, name) for name in ("alpha", "beta", "gamma")}
            matrix = folded(self._response, each.fit_range, Resolution(**terms) if factor else None)
            blocks.append(matrix * cell_factor(each.spectrum, self.template))
        levels = [
            (1 + each.counts.sum()) / (np.exp(-ENERGIES_MEV / 2) @ block.sum(axis=1) + 1e-300)
            for each, block in zip(self.observables, blocks, strict=True)
        ]
        return np.hstack([b * level / levels[0] for b, level in zip(blocks, levels, strict=True)])
