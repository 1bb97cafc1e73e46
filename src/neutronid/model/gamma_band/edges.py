"""The strengths of known gamma lines, from their Compton edges over a free continuum.

A fit that keeps every shape positive finds the gain and the resolution. A linear fit around it then
gives each line a signed strength, whose error allows for all the other shapes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from neutronid.core.arrays import Floats
from neutronid.core.detector.cells import Cell
from neutronid.core.spectra import Spectrum
from neutronid.model.gamma_band.band import GammaBand, gamma_band
from neutronid.model.gamma_band.response import ENERGIES_MEV, LOG_STEP, WIDTHS, edges_of

LINES = {
    0.414: "Pu-239",
    0.511: "annihilation",
    0.583: "Tl-208",
    0.662: "Cs-137",
    0.847: "iron",
    0.935: "Ac-228",
    1.173: "Co-60",
    1.275: "Na-22",
    1.332: "Co-60",
    1.461: "K-40",
    1.764: "Bi-214",
    2.223: "hydrogen capture",
    2.615: "Tl-208 or lead",
    3.684: "C-13",
    4.439: "C-12",
    6.129: "O-16",
    7.5: "iron or lead capture",
}
"""By energy in MeV. No cell resolves 0.911 from 0.969, or 7.37 from 7.64, so each pair is one."""
CONTINUUM, FAILED_NEUTRONS = "continuum", "neutrons that failed the cut"
GAIN_ERROR = 0.05
"""The prior's sigma in log gain, for a scale that is taken as right. A calibration on the half
height of an edge is off by about this much."""

_LINES_MEV = np.array(list(LINES))
_LOG_GAINS = 0.02 * np.arange(-7, 8)
"""The steps are twice the bend that the band's errors allow."""
_EDGE_REACH = 0.85, 1.08
"""The light, over an edge's, that the fit must cover for its line to be given."""
_FREEDOM = 0.3
"""A shape's prior sigma is its fitted strength, and this part of the most that the counts allow."""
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
    """By energy in MeV, for those of `LINES` whose edge lies in the fit range."""
    edges: Floats
    counts: Floats
    expected: Floats
    components: Mapping[str, Floats]
    """The best fit that keeps each positive. They add up to ``expected``."""
    gain: float
    """The spectrum's light over the true light."""
    gain_error: float
    hard_continuum: float
    """The counts of the continuum above 2.7 MeVee, as far as the fit range goes."""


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
        fits[key] = band and _fit(band)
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
    whitener = band.whitener(np.maximum(expected, band.level / 2))
    kept = np.flatnonzero(weights > _LEAST_WEIGHT * weights.max())
    values, variances = np.stack([_signed(band, trials[i], whitener) for i in kept], axis=1)
    fluences = np.average(values, 0, weights[kept])
    errors = np.sqrt(np.average(variances + (values - fluences) ** 2, 0, weights[kept]))
    low, high = np.outer(_EDGE_REACH, gain * edges_of(_LINES_MEV))
    continuum = parts[:, len(LINES) :].sum(axis=1)
    return EdgeFit(
        lines={
            mev: LineStrength(
                fluence_per_cm2=float(fluences[i]),
                error_per_cm2=float(errors[i]),
                counts_per_fluence=float(best.shapes[:, i].sum()),
            )
            for i, mev in enumerate(LINES)
            if band.edges[0] <= low[i] and high[i] <= band.edges[-1]
        },
        edges=band.edges,
        counts=band.counts,
        expected=expected * band.is_whole,
        components={
            label: part * band.is_whole
            for label, part in [
                *zip(
                    (f"{mev:.2f} MeV ({name})" for mev, name in LINES.items()),
                    parts.T,
                    strict=False,
                ),
                (CONTINUUM, continuum),
                (FAILED_NEUTRONS, band.failed_neutrons),
            ]
            if part.any()
        },
        gain=gain,
        gain_error=float(np.sqrt(weights @ (gains - gain) ** 2 + 0.01**2)),
        hard_continuum=float(continuum[band.edges[:-1] >= 2.7].sum()),
    )


@dataclass(frozen=True, eq=False)
class _Trial:
    """The best positive fit at one gain and resolution. The lines lead the shapes."""

    gain: float
    width: int
    shapes: Floats
    strengths: Floats


def _trials(band: GammaBand, gammas: Floats, whitener: Floats) -> tuple[list[_Trial], Floats]:
    """Return fits at each gain, and at each resolution near the best, with their log posteriors."""
    whitened, continuum = whitener @ gammas, whitener @ band.continuum
    found: dict[tuple[float, int], tuple[_Trial, float]] = {}

    def log_posterior(log_gain: float, width: int) -> float:
        if (log_gain, width) not in found:
            lines = band.lines(_LINES_MEV, gain := float(np.exp(log_gain)), width)
            strengths, misfit = positive_fit(np.c_[whitener @ lines, continuum], whitened)
            prior = band.log_width_prior[width] - 0.5 * (log_gain / GAIN_ERROR) ** 2
            trial = _Trial(gain, width, np.c_[lines, band.continuum], strengths)
            found[log_gain, width] = trial, prior - misfit / 2
        return found[log_gain, width][1]

    likeliest = int(band.log_width_prior.argmax())
    near = sorted(_LOG_GAINS, key=lambda log_gain: -log_posterior(log_gain, likeliest))[:4]
    width = max(range(len(WIDTHS)), key=lambda width: log_posterior(near[0], width))
    for log_gain in near:
        for other in range(max(width - 1, 0), min(width + 2, len(WIDTHS))):
            log_posterior(log_gain, other)
    return [each for each, _ in found.values()], np.array([each for _, each in found.values()])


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
    strengths, distance = nnls(shapes * scales, values, maxiter=30 * len(norms))
    return strengths * scales, float(distance**2)


def _signed(band: GammaBand, trial: _Trial, whitener: Floats) -> Floats:
    """Return each line's fluence and its variance, with no prior on that line itself."""
    count = len(LINES)
    # Small angles cost a gamma little energy, so scattered ones fill all energies below a line.
    below = (ENERGIES_MEV[:, None] < _LINES_MEV) * ENERGIES_MEV[:, None] * LOG_STEP / _LINES_MEV
    scattered = band.response.matrix(band.edges / trial.gain, trial.width) @ below
    most = ((band.level + 1)[:, None] / (trial.shapes.clip(0) + 1e-6)).min(axis=0)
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
