"""The strengths of known gamma lines, from their Compton edges over a free continuum.

A fit that keeps every shape positive finds the gain and the resolution. A linear fit around it then
gives each line a signed strength, whose error allows for all the other shapes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from operator import itemgetter
from weakref import WeakKeyDictionary

import numpy as np
import scipy  # It loads each of its parts on first use.
from scipy.special import softmax

from neutronid.core.arrays import Floats
from neutronid.core.detector.cells import Cell
from neutronid.core.spectra import Spectrum
from neutronid.model.gamma_band.band import GammaBand, gamma_band
from neutronid.model.gamma_band.lines import LABELS, LINES, LINES_MEV, known_shapes
from neutronid.model.gamma_band.response import ENERGIES_MEV, LOG_STEP, WIDTHS, edges_of

CONTINUUM, FAILED_NEUTRONS = "continuum", "neutrons that failed the cut"
GAIN_ERROR = 0.05
"""The prior's sigma in log gain, for a scale that is taken as right. A calibration on the half
height of an edge is off by about this much."""

_LOG_GAINS = 0.02 * np.arange(-5, 6)
"""The steps are twice the bend that the band's errors allow."""
_EDGE_REACH = 0.85, 1.08
"""The light, over an edge's, that the fit must cover for its line to be given."""
_FREEDOM = 0.15
"""A shape's prior sigma is its fitted strength, and this part of the most that the counts allow.
With it the pulls in studies/gamma_edges.py are just under one."""
_SCATTERED = 0.7
"""The sigma of the gammas that reach the cell after a scatter, for each that comes straight. 5 cm
of lead give about 1.5 at 4.4 MeV, most of them far below the edge. This is a judgement."""
_LEAST_WEIGHT = 0.02
"""Gains and resolutions that are less probable than this, beside the best, are left out."""


@dataclass(frozen=True, kw_only=True)
class LineStrength:
    """How many gammas of one energy reached a cell uncollided, over the whole run."""

    fluence_per_cm2: float
    """That of a parallel beam on the cell's front, as the mean over the counted cells. A point
    source gives it at about the cell's centre. It is unbiased, and so may be negative."""
    error_per_cm2: float
    """One sigma, without the error of the cell's efficiency."""
    counts_per_fluence: float
    """In the fit range and in all the counted cells, in cm2."""


@dataclass(frozen=True, kw_only=True, eq=False)
class EdgeFit:
    """A run's gamma band, fitted as Compton edges over a continuum."""

    lines: Mapping[float, LineStrength]
    """By energy in MeV, for those of `LINES` whose edge lies in the fit range. Where the spectrum
    dies away below an edge, that line is given as zero, with the most that it can be as its
    error."""
    edges: Floats
    counts: Floats
    gain: float
    """The spectrum's light over the true light."""
    gain_error: float
    band: GammaBand
    """What was fitted."""

    @cached_property
    def components(self) -> Mapping[str, Floats]:
        """The positive parts of the fit that follows the counts most closely, for a figure.

        The fit of `lines` forgives a wrong resolution, so its own curve may miss a sharp edge.
        """
        band, weights = self.band, self.band.is_whole / np.sqrt(self.band.level + 1)
        gains = self.gain + self.gain_error * np.linspace(-2, 2, 7)
        fits = []
        for gain, width in product(gains, range(len(WIDTHS))):
            shapes = np.c_[known_shapes(band, gain, width), band.continuum]
            strengths, misfit = positive_fit(
                weights[:, None] * shapes, weights * (band.counts - band.failed_neutrons)
            )
            fits.append((misfit, shapes * strengths))
        known, smooth = np.split(min(fits, key=itemgetter(0))[1], [len(LABELS)], axis=1)
        parts = {label: known @ (np.array(LABELS) == label) for label in LABELS}
        parts |= {CONTINUUM: smooth.sum(axis=1), FAILED_NEUTRONS: band.failed_neutrons}
        return {name: part * band.is_whole for name, part in parts.items() if part.any()}

    @property
    def expected(self) -> Floats:
        """The sum of `components`."""
        return sum(self.components.values(), 0 * self.counts)


_FITS: WeakKeyDictionary[Spectrum, dict[tuple[Cell, ...], EdgeFit | None]] = WeakKeyDictionary()


def fit_edges(spectrum: Spectrum, cells: Sequence[Cell] = ()) -> EdgeFit | None:
    """Return the fit of a spectrum's gamma band, or None if it has no usable one.

    The energy scale is taken to be right within about 10 %.

    Parameters
    ----------
    spectrum
        Its ``gamma_counts`` are fitted.
    cells
        They stand in for the spectrum's own, if those have no sizes. Else a 51 mm cell does.
    """
    fits, key = _FITS.setdefault(spectrum, {}), tuple(cells)
    if key not in fits:
        band = gamma_band(spectrum, cells)
        fits[key] = _fit(band) if band else None
    return fits[key]


def _fit(band: GammaBand) -> EdgeFit:
    gammas, whitener = band.counts - band.failed_neutrons, band.whitener(band.level)
    trials, log_weights = _trials(band, gammas, whitener)
    weights = softmax(log_weights)
    gains = np.array([trial.gain for trial in trials])
    gain, best = float(weights @ gains), trials[int(weights.argmax())]
    parts = best.shapes * best.strengths
    expected = parts.sum(axis=1) + band.failed_neutrons
    # Where the fit falls short, as beyond a steep edge, the counts themselves set the noise.
    whitener = band.whitener(np.maximum(expected, band.level / 2), parts[:, -1])
    kept = np.flatnonzero(weights > _LEAST_WEIGHT * weights.max())
    values, variances = np.stack([_signed(band, trials[i], whitener) for i in kept], axis=1)
    fluences = np.average(values, 0, weights[kept])
    errors = np.sqrt(np.average(variances + (values - fluences) ** 2, 0, weights[kept]))
    low, high = np.outer(_EDGE_REACH, gain * edges_of(LINES_MEV))
    is_inside = (band.edges[0] <= low) & (high <= band.edges[-1])
    is_bounded = (high > band.edges[-1]) & (band.last_mevee is not None)
    for line in np.flatnonzero(is_bounded):
        fluences[line], errors[line] = 0.0, _bound(band, best.shapes[:, line])
    return EdgeFit(
        lines={
            mev: LineStrength(
                fluence_per_cm2=float(fluences[i]),
                error_per_cm2=float(errors[i]),
                counts_per_fluence=float(best.shapes[:, i].sum()),
            )
            for i, mev in enumerate(LINES)
            if is_inside[i] or is_bounded[i]
        },
        edges=band.edges,
        counts=band.counts,
        gain=gain,
        gain_error=float(np.sqrt(weights @ (gains - gain) ** 2 + 0.01**2)),
        band=band,
    )


def _bound(band: GammaBand, shape: Floats) -> float:
    """Return the most that a line can be, from the counts under the spectrum's brightest pulse."""
    is_seen = band.is_whole & (band.edges[1:] <= max(band.last_mevee or 0.0, band.edges[1]))
    counts, expected = (np.cumsum((each * is_seen)[::-1]) for each in (band.counts, shape))
    return float(np.min((counts + 2 * np.sqrt(counts) + 2) / (expected + 1e-9)))


@dataclass(frozen=True, eq=False)
class _Trial:
    """The best positive fit at one gain and resolution. The lines lead the shapes."""

    gain: float
    width: int
    log_prior: float
    shapes: Floats
    strengths: Floats
    misfit: float


def _trials(band: GammaBand, gammas: Floats, whitener: Floats) -> tuple[list[_Trial], Floats]:
    """Return fits at each gain, and at each resolution near the best, with their log posteriors."""
    whitened, continuum = whitener @ gammas, whitener @ band.continuum
    found: dict[tuple[float, int], _Trial] = {}

    def log_posterior(log_gain: float, width: int) -> float:
        if (log_gain, width) not in found:
            lines = known_shapes(band, gain := float(np.exp(log_gain)), width)
            fitted = positive_fit(np.hstack([whitener @ lines, continuum]), whitened)
            prior = band.log_width_prior[width] - 0.5 * (log_gain / GAIN_ERROR) ** 2
            shapes = np.hstack([lines, band.continuum])
            found[log_gain, width] = _Trial(gain, width, prior, shapes, *fitted)
        return found[log_gain, width].log_prior - found[log_gain, width].misfit / 2

    width = int(band.log_width_prior.argmax())
    for _ in range(2):
        near = sorted(_LOG_GAINS, key=partial(log_posterior, width=width))[-4:]
        width = max(range(len(WIDTHS)), key=partial(log_posterior, near[-1]))
    for log_gain, other in product(near, range(max(width - 1, 0), min(width + 2, len(WIDTHS)))):
        log_posterior(log_gain, other)
    priors, misfits = np.transpose([(each.log_prior, each.misfit) for each in found.values()])
    # Lines that are not listed spoil every fit, and must not choose between the gains.
    return list(found.values()), priors - misfits / 2 / max(2 * misfits.min() / len(whitened), 1)


def positive_fit(shapes: Floats, values: Floats) -> tuple[Floats, float]:
    """Return the least-squares strengths that are not negative, and the sum of squares left.

    Parameters
    ----------
    shapes, values
        The whitened shapes, (bins, shapes), and the whitened counts.
    """
    norms = np.linalg.norm(shapes, axis=0)
    # A line far below the range leaves only rounding errors in it.
    scales = (norms > 1e-9) / (norms + 1e-30)
    strengths, distance = scipy.optimize.nnls(shapes * scales, values, maxiter=30 * len(norms))
    return strengths * scales, float(distance**2)


def _signed(band: GammaBand, trial: _Trial, whitener: Floats) -> Floats:
    """Return each line's fluence and its variance, with no prior on that line itself."""
    count = len(LINES)
    # Small angles cost a gamma little energy, so scattered ones fill all energies below a line.
    below = (ENERGIES_MEV[:, None] < LINES_MEV) * ENERGIES_MEV[:, None] * LOG_STEP / LINES_MEV
    scattered = band.response.matrix(band.edges / trial.gain, trial.width) @ below
    most = band.most(trial.shapes)
    sigmas = np.r_[trial.strengths + _FREEDOM * most, _SCATTERED * trial.strengths[:count]]
    design = whitener @ np.c_[trial.shapes, scattered] * sigmas
    residuals = whitener @ (band.counts - band.failed_neutrons - trial.shapes @ trial.strengths)
    inverse = np.linalg.inv(np.eye(len(design)) + design @ design.T)
    lines = design[:, :count]
    # The share of each line's prior variance that the counts take away.
    known = np.einsum("bl,bl->l", lines, inverse @ lines).clip(1e-12, 1 - 1e-12)
    shifts = lines.T @ inverse @ residuals / known
    # A misfit shows structure that no shape holds, and the errors grow with it.
    misfit = max(residuals @ inverse @ residuals / np.trace(inverse), 1.0)
    variances = misfit * sigmas[:count] ** 2 * (1 / known - 1)
    return np.array([trial.strengths[:count] + sigmas[:count] * shifts, variances])
