"""The usable part of a run's gamma band, and the shapes that a fit to it is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # It loads each of its parts on first use.
from scipy.linalg import cholesky, solve_triangular

from neutronid.core import binning
from neutronid.core.arrays import Bools, Floats
from neutronid.core.bank import Template
from neutronid.core.detector.cells import Cell
from neutronid.core.spectra import Spectrum
from neutronid.model.gamma_band.response import (
    ENERGIES_MEV,
    TABLE_RESOLUTION,
    WIDTHS,
    GammaResponse,
    gamma_response,
    hold_electrons,
)
from neutronid.reduction.spectrum.trimming import edges_inside, merged_edges
from neutronid.reduction.spectrum.usable import USUAL_HEIGHT_RATIO

_LOWEST_MEVEE = 0.3
"""Below this lie the edges of backscattered gammas, which depend on the room."""
_HIGHEST_MEVEE = 12.0
"""Well above the hardest lines of neutron capture."""
_RELATIVE_BIN = 0.02
"""About the sigma of the sharpest cells."""
_FEWEST_BINS, _FEWEST_GAMMAS = 10, 5
_LEAST_GAMMA_SHARE = 0.03
"""Of the neutrons. With fewer, the list was cut before it came here. Behind 5 cm of lead, Geant4
scenes still have twice as many."""
_KNOT_STEP = 0.28
"""Of the continuum's cubic splines in log energy: a bump of it is four times as wide as an edge."""
_SMOOTHING_COUNTS, _SMOOTHING_STEPS = 12.0, 0.02 * 1.4 ** np.arange(12)
"""A bin's noise is judged from about this many counts, within one of these widths in log light."""
_LEAST_VARIANCE = 0.1
"""Of a bin in counts squared, so that an empty stretch as wide as an edge is worth about one."""
_ERRORS = (0.015, 0.08), (0.01, 0.3), (0.03**2, 0.3)
"""What the shapes may miss, as factors on the counts and on their first two derivatives in log
light, each with the range in log light over which it is correlated. They are 1.5 % of the counts, a
bend of 1 % in the scale, and a further blur of 4 %: judgements that studies/gamma_edges.py
checks."""
_TAIL_ERROR, _TAIL_REACH = 0.004, 1.3
"""Multiple scatters and uneven light collection give an edge a foot. Its error is this part of the
counts at a light that is lower by this factor. A judgement, checked in the same way."""
_PILE_UP_ERROR = 0.15
"""Relative, in each stretch: how two pulses add up depends on the gates. This is a judgement."""
_LOSS_ERROR = 0.5
"""Relative, of the neutrons that failed the cut. The band model knows its tail only roughly."""
_WIDTH_ERRORS = 0.25, 0.45
"""Of the log of the resolution, where a calibration gave it and where none did. Judgements."""


@dataclass(frozen=True, kw_only=True, eq=False)
class GammaBand:
    """The gammas of a run, in the bins that can be fitted."""

    edges: Floats
    """In MeVee, on the spectrum's own scale."""
    counts: Floats
    failed_neutrons: Floats
    pile_up: Floats
    """The shape of two gammas taken for one, with as many counts as the whole band has."""
    is_whole: Bools
    """False in bins that were emptied, such as a pulser's."""
    live_share: float
    """Of all pulses, those that pile-up and the like leave."""
    log_width_prior: Floats
    """For each of `WIDTHS`."""
    response: GammaResponse
    last_mevee: float | None
    """The brightest pulse of a spectrum that ends by itself; None if it ends at a limit."""

    @cached_property
    def level(self) -> Floats:
        """The counts, smoothed as far as they are few."""
        places, widths = np.log(binning.centres(self.edges)), np.diff(self.edges)
        kernels = np.exp(-0.5 * ((places - places[:, None]) / _SMOOTHING_STEPS[:, None, None]) ** 2)
        sums, spans = kernels @ self.counts, kernels @ (widths * self.is_whole) + 1e-12
        step = (sums < _SMOOTHING_COUNTS).sum(axis=0).clip(max=len(sums) - 1)
        return np.asarray((sums / spans)[step, np.arange(len(step))] * widths)

    @cached_property
    def continuum(self) -> Floats:
        """The counts of smooth gamma spectra, of muons and lastly of pile-up, (bins, shapes)."""
        log_mev = np.log(ENERGIES_MEV)
        low, high = np.log(self.edges[[0, -1]]) + np.array([-0.1, 0.3])
        knots = np.arange(low - 3 * _KNOT_STEP, high + 4 * _KNOT_STEP, _KNOT_STEP)
        inside = log_mev.clip(knots[3], knots[-4])
        splines = scipy.interpolate.BSpline.design_matrix(inside, knots, 3).toarray()
        shapes = self.response.matrix(self.edges, len(WIDTHS) // 2) @ splines
        shapes = np.c_[shapes, np.diff(self.edges), self.pile_up]
        return np.asarray(shapes / (shapes.sum(axis=0) + 1e-3))

    def lines(self, energies_mev: Floats, gain: float, width: int) -> Floats:
        """Return the counts of lines for a fluence of one per cm2, (bins, lines).

        Parameters
        ----------
        energies_mev
            The lines.
        gain
            The spectrum's light over the true light.
        width
            The index of the resolution in `WIDTHS`.
        """
        return self.live_share * self.response.lines(energies_mev, self.edges / gain, width)

    def most(self, shapes: Floats) -> Floats:
        """Return the strength at which each shape alone would reach the counts.

        Parameters
        ----------
        shapes
            Their counts at unit strength, (bins, shapes).
        """
        return np.asarray(((self.level + 1)[:, None] / (shapes.clip(0) + 1e-6)).min(axis=0))

    def whitener(self, level: Floats, pile_up: Floats | float = 0.0) -> Floats:
        """Return the matrix that turns residuals into independent ones of unit variance.

        The variance is that of counting, and of what the shapes may miss.

        Parameters
        ----------
        level, pile_up
            The expected counts in each bin, and those among them that are piled up.
        """
        places, widths = np.log(binning.centres(self.edges)), np.diff(self.edges)
        apart, density = places - places[:, None], level / widths
        covariance = np.diag(level + _LEAST_VARIANCE)
        covariance += np.outer(self.failed_neutrons, self.failed_neutrons) * _LOSS_ERROR**2
        foot = _TAIL_ERROR * np.interp(places - np.log(_TAIL_REACH), places, density) * widths
        for order, (size, reach) in enumerate(_ERRORS):
            error = size * density * widths + (order == 0) * (foot + _PILE_UP_ERROR * pile_up)
            covariance += np.outer(error, error) * np.exp(-0.5 * (apart / reach) ** 2)
            density = np.gradient(density, places)
        lower = cholesky(covariance[np.ix_(self.is_whole, self.is_whole)], lower=True)
        return np.asarray(solve_triangular(lower, np.eye(len(level))[self.is_whole], lower=True))


def gamma_band(spectrum: Spectrum, cells: Sequence[Cell] = ()) -> GammaBand | None:
    """Return the usable gamma band of a spectrum, or None if it has none.

    Parameters
    ----------
    spectrum
        Any spectrum.
    cells
        They stand in for the spectrum's own, if those have no sizes.
    """
    sized = _sized(spectrum.cells, cells)
    if spectrum.kind != "recoil" or spectrum.gamma_counts is None or not hold_electrons(sized):
        return None
    gammas, neutrons = np.nan_to_num(spectrum.gamma_counts), spectrum.counts
    limits, last_mevee = _limits(spectrum, gammas + neutrons)
    inside = edges_inside(spectrum.edges, limits)
    if len(inside) <= _FEWEST_BINS:
        return None
    cuts = merged_edges(spectrum.edges, inside, 0.0, _RELATIVE_BIN)

    def merged(values: Floats) -> Floats:
        return np.asarray(np.diff(np.append(0.0, np.cumsum(values))[cuts]))

    acceptance = np.ones(len(gammas)) if spectrum.acceptance is None else spectrum.acceptance
    # Where the cut loses nothing, what is lost is pile-up, which takes gammas alike.
    live_share = float(acceptance[cuts[0] : cuts[-1]].max())
    is_emptied = acceptance <= 0
    failed = merged(neutrons * (live_share / np.where(is_emptied, 1, acceptance) - 1).clip(0))
    counts, is_whole = merged(gammas), merged(1.0 * is_emptied) == 0
    fewest = max(_FEWEST_GAMMAS, _LEAST_GAMMA_SHARE * merged(neutrons).sum())
    if is_whole.sum() < _FEWEST_BINS or (counts - failed).sum() < fewest:
        return None
    return GammaBand(
        edges=spectrum.edges[cuts],
        counts=counts * is_whole,
        failed_neutrons=failed * is_whole,
        pile_up=_folded_with_itself(gammas, spectrum.edges, spectrum.edges[cuts]),
        is_whole=is_whole,
        live_share=live_share,
        log_width_prior=_log_width_prior(spectrum),
        response=gamma_response(sized),
        last_mevee=last_mevee,
    )


def cells_of(template: Template) -> list[Cell]:
    """Return the shapes of the cells for which a template was made from physics.

    Parameters
    ----------
    template
        One of another origin gives none.
    """
    described = template.provenance.get("cells", ()) if template.origin == "physics" else ()
    return [Cell(shape=each["shape"], size_mm=each["size_mm"]) for each in described]


def _limits(spectrum: Spectrum, pulses: Floats) -> tuple[tuple[float, float], float | None]:
    last_mevee = float(spectrum.edges[np.flatnonzero(pulses).max(initial=0) + 1])
    low, high = spectrum.usable_band or (0.0, last_mevee)
    # A spectrum that ends by itself is empty at its top. A limit on height takes gammas first.
    is_limited = last_mevee > 0.97 * high
    high = min(high / USUAL_HEIGHT_RATIO if is_limited else high, _HIGHEST_MEVEE)
    return (max(low, _LOWEST_MEVEE), high), None if is_limited else last_mevee


def _sized(own: tuple[Cell, ...], others: Sequence[Cell]) -> tuple[Cell, ...]:
    if not others or (own and all(cell.size_mm for cell in own)):
        return own or (Cell(),)
    return tuple(others) if len(own) in (0, len(others)) else (others[0],) * len(own)


def _folded_with_itself(counts: Floats, edges: Floats, new_edges: Floats) -> Floats:
    grid = np.linspace(0, new_edges[-1], 301)
    single = binning.rebinned(counts, edges, grid)
    double = np.convolve(np.convolve(single, single / single.sum()), [0.5, 0.5])[: len(single)]
    return binning.rebinned(double, grid, new_edges).clip(0)


def _log_width_prior(spectrum: Spectrum) -> Floats:
    light_mevee = np.array(2.0)  # Amid the edges that matter.
    stated = spectrum.resolution or TABLE_RESOLUTION
    width = stated.sigma_mevee(light_mevee) / TABLE_RESOLUTION.sigma_mevee(light_mevee)
    error = _WIDTH_ERRORS[spectrum.resolution is None]
    return np.asarray(-0.5 * (np.log(WIDTHS / width.clip(WIDTHS[0], WIDTHS[-1])) / error) ** 2)
