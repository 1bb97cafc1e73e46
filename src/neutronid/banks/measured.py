"""Templates from the measured run of a single source."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy  # It loads each of its parts on first use.

from neutronid.banks.gam import Gam, end_point, fit_gam
from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.core.binning import centres, rebinned
from neutronid.core.errors import FitError, InputError, MissingFactError
from neutronid.core.spectra import LEAKAGE_ERROR, UNITS, Measurement, Spectrum, SpectrumKind
from neutronid.reduction.exposure.efficiency import relative_efficiency
from neutronid.reduction.spectrum.trimming import trim_artefacts

FEWEST_NEUTRONS = 50
"""A judgement: with fewer, even the template's area is uncertain by over 14 %."""
_FEWEST_BINS = 5
"""A judgement: one more than the coefficients of a single cubic."""
_MOST_BINS = 400
"""Finer bins are merged. A judgement, which bounds the fit's time and keeps the resolution."""
_FINE_BINS_PER_BIN = 5
"""A template is stored finer than its data, so that rebinning leaves no steps; a judgement."""
_UNSEEN_COUNTS = 0.5
"""Empty bins do not prove a rate of zero. Jeffreys' half count is spread over the band."""
_SPARSE_COUNTS_PER_BIN = 0.3
"""The mean excess under which bins hold lone counts and no spectrum; a judgement."""
_FEWEST_SPARSE_BINS = 30
"""So many sparse bins are always given a flat level of their own; a judgement."""
_FAINT_LEVEL = 0.01
"""The highest flat level that is tried otherwise, as a share of the highest bin; a judgement."""
_SMALLEST_MODE = 0.05
"""In counting errors of the run itself. A smaller mode adds under 0.25 % to the variance."""


@dataclass(frozen=True, kw_only=True, eq=False)
class _Bins:
    """What is fitted, with one value a bin."""

    kind: SpectrumKind
    edges: Floats
    counts: Floats
    acceptance: Floats
    known: Floats
    """Counts that are not the source's."""
    known_modes: Floats
    """(bins, modes) of the error of ``known``."""


def template_from_measurement(
    measurement: Measurement, name: str, *, emission_rate_per_s: float | None
) -> tuple[Template, ...]:
    """Return a smooth template for each spectrum of a measurement.

    A template is in counts per emitted neutron if the emission rate and the live time are known,
    and is a shape of unit area otherwise.

    Parameters
    ----------
    measurement
        The run of a single source, with its background if there is one.
    name
        The name of the templates and of their family.
    emission_rate_per_s
        The neutrons that the source emits each second, if known.
    """
    if not measurement.spectra:
        raise MissingFactError("a template needs an energy scale: give --calibration NUCLIDE=PATH")
    return tuple(
        _template(spectrum, measurement, name, emission_rate_per_s)
        for spectrum in measurement.spectra
    )


def _template(
    spectrum: Spectrum, measurement: Measurement, name: str, emission_rate_per_s: float | None
) -> Template:
    bins = _bins(spectrum, _fitted_edges(spectrum))
    for background in measurement.background:
        if background.kind == spectrum.kind:
            bins = _with_background(bins, background, spectrum)
    _require_neutrons(bins)
    gam, counts, modes = _smooth(bins)
    shares = _fine_shares(bins, counts)
    emitted = (emission_rate_per_s or 0.0) * (spectrum.live_time_s or 0.0)
    scale = emitted or float(counts.sum())
    return Template(
        name=name,
        family=name,
        kind=spectrum.kind,
        origin="measured",
        edges=_subdivided(bins.edges),
        values=(shares * counts[:, None]).ravel() / scale,
        error_modes=(shares[:, :, None] * modes[:, None, :]).reshape(shares.size, -1) / scale,
        normalisation="per_emitted" if emitted else "shape",
        distance_cm=measurement.distance_cm if emitted else None,
        data=spectrum,
        provenance={
            "run": measurement.name,
            "emission_rate_per_s": emission_rate_per_s,
            "gam": {
                "splines": gam.splines.size,
                "smoothing": gam.smoothing,
                "effective_parameters": gam.effective_parameters,
                "deviance": gam.deviance,
                "counts_per_value": scale,
                "edges": bins.edges.tolist(),
                "acceptance": bins.acceptance.tolist(),
                "other_counts": bins.known.tolist(),
            },
        },
    )


def _fitted_edges(spectrum: Spectrum) -> Floats:
    """The edges of the usable bins, merged where there are very many."""
    edges = spectrum.edges
    low, high = spectrum.usable_band or (max(edges[0], 0.0), edges[-1])
    if spectrum.usable_band is None and spectrum.kind == "recoil":
        (low, high), _ = trim_artefacts(spectrum, (low, high))
    slack = 1e-6 * np.diff(edges).min()
    edges = edges[(edges >= low - slack) & (edges <= high + slack)]
    if len(edges) <= _FEWEST_BINS:
        raise FitError(f"a template needs at least {_FEWEST_BINS} bins in the usable band")
    return np.asarray(edges[:: math.ceil((len(edges) - 1) / _MOST_BINS)])


def _bins(spectrum: Spectrum, edges: Floats) -> _Bins:
    def per_bin(counts: Floats | None) -> Floats:
        if counts is None:
            return np.zeros(len(edges) - 1)
        return rebinned(np.nan_to_num(counts), spectrum.edges, edges)

    acceptance = np.ones(len(edges) - 1)
    if spectrum.acceptance is not None:
        acceptance = per_bin(spectrum.acceptance * np.diff(spectrum.edges)) / np.diff(edges)
    leakage = per_bin(spectrum.gamma_leakage)
    return _Bins(
        kind=spectrum.kind,
        edges=edges,
        counts=per_bin(spectrum.counts),
        acceptance=np.maximum(acceptance, 1e-6),
        known=leakage + per_bin(spectrum.accidentals),
        known_modes=LEAKAGE_ERROR * leakage[:, None],
    )


def _with_background(bins: _Bins, background: Spectrum, spectrum: Spectrum) -> _Bins:
    """Add the background's neutrons alone: the run's own leakage already covers its gammas."""
    if not (spectrum.live_time_s and background.live_time_s):
        raise MissingFactError("a background needs the live time of both runs: give --live-time-s")
    low = bins.edges[0]
    if background.edges[0] > low + 1e-9:
        raise InputError(f"the background must reach down to {low:g} {UNITS[bins.kind]}")
    quiet = _bins(background, bins.edges)
    net = quiet.counts.sum() - quiet.known.sum()
    if net >= FEWEST_NEUTRONS:
        _, counts, modes = _smooth(quiet)
    else:
        # Too few for a curve, so they stay where they fell, with one error for them all.
        counts = quiet.counts / quiet.acceptance * max(net, 0.0) / max(quiet.counts.sum(), 1.0)
        modes = counts[:, None] / np.sqrt(max(net, 1.0))
    scale = bins.acceptance * spectrum.live_time_s / background.live_time_s
    scale *= relative_efficiency(spectrum, background)
    return replace(
        bins,
        known=bins.known + scale * counts,
        known_modes=np.hstack([bins.known_modes, scale[:, None] * modes]),
    )


def _require_neutrons(bins: _Bins) -> None:
    net = bins.counts.sum() - bins.known.sum()
    error = np.sqrt(bins.known.sum() + np.sum(bins.known_modes.sum(axis=0) ** 2))
    needed = max(FEWEST_NEUTRONS, 3 * error)
    if net < needed:
        raise FitError(
            f"{max(net, 0):.0f} neutrons above background between {bins.edges[0]:g} and "
            f"{bins.edges[-1]:g} {UNITS[bins.kind]} are too few for a template, which needs "
            f"{needed:.0f}: count longer"
        )


def _smooth(bins: _Bins) -> tuple[Gam, Floats, Floats]:
    """The fit, and the source's counts at full acceptance with their error modes."""
    widths, positions = np.diff(bins.edges), _positions(bins.edges, bins.kind)
    exposure = bins.acceptance * widths
    fits = [
        (fit, level, error)
        for level, error in _stray_levels(bins)
        if (fit := fit_gam(positions, bins.counts, exposure, bins.known + level * exposure))
    ]
    if not fits:
        raise FitError("no smooth curve fits the spectrum: its counts lie in too few bins")
    gam, stray, stray_error = min(fits, key=lambda fit: fit[0].aic + 2 * (fit[1] > 0))
    known = bins.known + stray * exposure
    density, log_modes = gam.curve(positions), gam.log_error_modes(positions)

    signal = density * exposure
    counting = (density * widths)[:, None] * log_modes
    subtracting = -counting @ (log_modes.T * (signal / (signal + known))) @ bins.known_modes
    unseen = _UNSEEN_COUNTS / widths.sum()
    counts = (density + stray + unseen) * widths
    modes = _main_modes(np.hstack([counting, subtracting]), counts)
    return gam, counts, np.column_stack([modes, (stray_error + unseen) * widths])


def _stray_levels(bins: _Bins) -> list[tuple[float, float]]:
    """Flat densities worth trying, with their errors, for the counts far above the end point.

    A curve that is supple enough for the end point would chase each lone count.
    """

    def level(top_bins: int) -> tuple[float, float]:
        counts, known = bins.counts[-top_bins:].sum(), bins.known[-top_bins:].sum()
        exposure = (bins.acceptance * np.diff(bins.edges))[-top_bins:].sum()
        return max(counts - known, 0.0) / exposure, np.sqrt(counts) / exposure

    sparse_bins = len(bins.counts) - end_point(bins.counts, bins.known + _SPARSE_COUNTS_PER_BIN)
    if sparse_bins >= _FEWEST_SPARSE_BINS:
        return [level(sparse_bins * 2 // 3)]
    top = level(len(bins.counts) // 3)
    faint = 0 < top[0] < _FAINT_LEVEL * np.max(bins.counts / np.diff(bins.edges))
    return [(0.0, 0.0), top] if faint else [(0.0, 0.0)]


def _main_modes(modes: Floats, counts: Floats) -> Floats:
    """The same covariance in fewer modes, the largest first."""
    error = np.sqrt(counts)[:, None]
    directions, sizes, _ = np.linalg.svd(modes / error, full_matrices=False)
    return np.asarray((error * directions * sizes)[:, sizes > _SMALLEST_MODE])


def _fine_shares(bins: _Bins, counts: Floats) -> Floats:
    """(bins, fine bins): how each bin is shared out, by a curve that adds no wiggle of its own."""
    curve = scipy.interpolate.PchipInterpolator(
        _positions(bins.edges, bins.kind), np.log(counts / np.diff(bins.edges))
    )
    shares = np.exp(curve(_positions(_subdivided(bins.edges), bins.kind))).reshape(len(counts), -1)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _positions(edges: Floats, kind: SpectrumKind) -> Floats:
    # A recoil spectrum's features are as wide as the resolution, which grows as the root of light.
    return np.sqrt(centres(edges)) if kind == "recoil" else centres(edges)


def _subdivided(edges: Floats) -> Floats:
    steps = np.arange((len(edges) - 1) * _FINE_BINS_PER_BIN + 1) / _FINE_BINS_PER_BIN
    return np.interp(steps, np.arange(len(edges)), edges)
