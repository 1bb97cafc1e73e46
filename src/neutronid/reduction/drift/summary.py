"""Drift of the gain and of the bands: measured from a run's own events, and put into its result."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import rebinned
from neutronid.core.errors import FitError
from neutronid.reduction.drift import history as layout
from neutronid.reduction.drift.history import LOG_BIN, History, first_clipped_bin, foot_bin
from neutronid.reduction.drift.jumps import find_gain_jump
from neutronid.reduction.drift.result import Drift, Trend
from neutronid.reduction.result import Reduction
from neutronid.reduction.spectrum.tally import Tally

_NOTABLE_GAIN = 0.01
"""The relative drift that earns a warning: about a calibration's own error. This is a judgement."""
_NOTABLE_BAND_SIGMAS = 0.3
"""A shift that raises a Gaussian tail beyond 3 sigmas by a factor of 2.6. This is a judgement."""

_BIN_EDGES = np.arange(len(layout.SIZE_EDGES), dtype=np.float64)
_MOST_POINTS = 16
"""More points follow faster changes, and each is noisier. This is a judgement."""
_EVENTS_A_POINT = 2000
"""The fewest events that are given a gain of their own. This is a judgement."""
_SIGNIFICANT_SIGMAS = 4.0
"""It balances missed drifts against false ones, which ``studies/drift.py`` counts. This is a
judgement."""
_ABOVE_FOOT_BINS = 26
"""A factor of 2.5, which clears the trigger's turn-on. That stays put while the gain moves."""
_MARGIN_BINS = 5
"""The bins left out below the spectrum's end: 19 %, so that a drift cannot move the end in."""
_FEWEST_BINS = 8
"""A range under a factor of 1.3 has too little shape to show a gain. This is a judgement."""
_FEWEST_A_BIN = 30
"""Counts from which Poisson errors are taken as Gaussian, by the usual rule of thumb."""
_ALIGNMENTS, _ALIGNED_ERRORS = 8, 0.1
"""The most iterations, and the step, in standard errors, at which they stop. This is a
judgement."""
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16
_SLOPE_NOISE = float(np.sum(np.convolve(_SMOOTHING, [0.5, 0, -0.5]) ** 2))
"""The variance of a logarithmic slope, times the counts in a bin."""
_LEAST_REAL_SHARE = 0.3
"""Of the Fisher information on the gain; the rest comes from noise in the slopes. This is a
judgement."""
_COARSE_BINS = 4
"""Bins that are joined for the chi-square, so that most expect five counts or more. This is a
judgement."""
_UNEXPLAINED_SHARE = 0.25
"""If alignment leaves more of the chi-square than this, the spectrum itself changed. This is a
judgement."""


def check_steady_gain(tally: Tally, first_time_ps: int | None) -> None:
    """Raise `FitError` if a channel's gain jumped, naming the part of the run to take instead.

    Parameters
    ----------
    tally
        The channel's events.
    first_time_ps
        The time stamp from which ``--time-s`` counts.
    """
    history = tally.history
    if history is None or (jump := find_gain_jump(history)) is None:
        return
    start, stop = history.first_mark + history.edges[[0, jump.steady_slices]]
    if history.is_timed:
        start_s, stop_s = ((mark - (first_time_ps or 0)) / 1e12 for mark in (start, stop))
        part = f"--time-s {max(start_s, 0):.3f}:{stop_s:.3f}"
    else:
        part = f"--events {start:.0f}:{stop:.0f}"
    advice = (
        f"give {part} for the part before it, which has the gain of an earlier calibration"
        if jump.steady_slices
        else "it did so near the start, so calibrate again and leave that out with "
        + ("--time-s" if history.is_timed else "--events")
    )
    raise FitError(
        f"the gain jumped during the run to {jump.ratio:.2g} times what it was, so the light has "
        f"no one scale; {advice}"
    )


def with_drift(reduction: Reduction, tallies: Mapping[tuple[int, int], Tally]) -> Reduction:
    """Return a reduction with each channel's drift, and with the warnings that it earns.

    The largest drift of gain goes into the recoil spectrum, where it widens the fit's tolerance.

    Parameters
    ----------
    reduction
        The run's result so far.
    tallies
        The histograms of each channel or bar, by (board, channel).
    """
    drifts = tuple(
        measure_drift(history, channel.label.capitalize())
        for channel in reduction.detector.channels
        if channel.address in tallies and (history := tallies[channel.address].history)
    )
    warnings = tuple(
        f"{drift.label}: {text}" if len(drifts) > 1 else text
        for drift in drifts
        for text in _warnings(drift)
    )
    gain_drift = round(max((drift.gain.change for drift in drifts if drift.gain), default=0.0), 4)
    spectra = tuple(
        replace(
            spectrum,
            gain_drift=max(spectrum.gain_drift, gain_drift if spectrum.kind == "recoil" else 0.0),
            warnings=tuple(dict.fromkeys([*spectrum.warnings, *warnings])),
        )
        for spectrum in reduction.measurement.spectra
    )
    return replace(
        reduction,
        measurement=replace(reduction.measurement, spectra=spectra),
        drifts=drifts,
        warnings=tuple(dict.fromkeys([*reduction.warnings, *warnings])),
    )


def _warnings(drift: Drift) -> Iterator[str]:
    if drift.gain and drift.gain.change >= _NOTABLE_GAIN:
        yield (
            f"The gain moved by {100 * drift.gain.change:.1f} % during the run, and the fit's gain "
            "tolerance is widened for it. A check source afterwards (--calibration-end) corrects "
            "a steady drift."
        )
    if drift.spectrum_changed:
        yield (
            "The spectrum changed its shape during the run, as when a source or a shield is moved, "
            "so the gain could not be followed. --time-s takes a part of the run."
        )
    if drift.band and drift.band.change >= _NOTABLE_BAND_SIGMAS:
        yield (
            f"The PSD bands moved by {drift.band.change:.1f} sigma during the run, while the cut "
            "stayed where it was: more gammas may pass it than expected. --time-s takes a part "
            "of the run."
        )


def measure_drift(history: History, label: str) -> Drift:
    """Return the trends of a channel's gain and PSD band over a run.

    The gain of each stretch of time is the shift in log size that lays its spectrum on that of the
    others, found by Fisher scoring of the Poisson likelihood.

    Parameters
    ----------
    history
        The channel's spectra, by slices of time.
    label
        The channel's name, for the report.
    """
    edges = history.edges * (1e-12 if history.is_timed else 1.0)
    counts = history.sums[:, :, layout.EVENTS].astype(np.float64)
    starts = _group_starts(counts.sum(axis=1))
    time = (edges[starts] + edges[[*starts[1:], -1]]) / 2
    gain, changed = _gain(time, np.add.reduceat(history.sizes, starts).astype(np.float64))
    return Drift(
        label=label,
        is_timed=history.is_timed,
        edges=edges,
        gammas=counts[:, 0],
        neutrons=counts[:, 1],
        gain=gain,
        band=_band(time, np.add.reduceat(history.sums, starts).astype(np.float64)),
        spectrum_changed=changed,
    )


def _group_starts(events: Floats) -> list[int]:
    """Return the first slice of each group of neighbours that has enough events for a point."""
    enough = max(_EVENTS_A_POINT, 0.7 * events.sum() / _MOST_POINTS)
    running, starts = np.append(0, events.cumsum()), [0]
    for at in range(len(events)):
        if min(running[at] - running[starts[-1]], running[-1] - running[at]) >= enough:
            starts.append(at)
    return starts


def _band(time: Floats, sums: Floats) -> Trend | None:
    fuller = sums[:, sums[:, :, layout.PULLED].min(axis=0).argmax()]
    events = fuller[:, layout.PULLED]
    if len(time) < 2 or events.min() < _FEWEST_A_BIN:
        return None
    mean = fuller[:, layout.PULL] / events
    variance = np.maximum(fuller[:, layout.PULL_SQUARED] / events - mean**2, 1)
    return _trend(time, mean / layout.PULL_STEPS, np.sqrt(variance / events) / layout.PULL_STEPS)


def _gain(time: Floats, sizes: Floats) -> tuple[Trend | None, bool]:
    """Slide each group's spectrum along log size until it lies on that of the others.

    Gammas and neutrons each have their own scale, so that their ratio may change freely.
    """
    spectra, window = sizes[:, :2], _window(sizes.sum(axis=0))
    if len(time) < 2 or window.stop - window.start < _FEWEST_BINS:
        return None, False
    shifts, aligned = np.zeros(len(time)), spectra
    for _ in range(_ALIGNMENTS):
        score, information, from_noise = _shift_score(aligned, window)
        if information.min() <= 0:
            return None, False
        step = np.clip(score / information, -2, 2) * (1 - information / information.sum())
        shifts += step
        shifts -= np.average(shifts, weights=information)
        moved = zip(spectra, _BIN_EDGES - shifts[:, None], strict=True)
        aligned = np.array([[rebinned(c, at, _BIN_EDGES) for c in both] for both, at in moved])
        if np.max(np.abs(step) * np.sqrt(information)) < _ALIGNED_ERRORS:
            break
    before, _ = _disagreement(spectra[..., window])
    after, noise = _disagreement(aligned[..., window])
    if after > _UNEXPLAINED_SHARE * before + _SIGNIFICANT_SIGMAS * noise:
        return None, True
    real = information - from_noise
    if np.min(real / information) < _LEAST_REAL_SHARE:
        return None, False
    return _trend(time, np.expm1(shifts * LOG_BIN), LOG_BIN * np.sqrt(information) / real), False


def _window(sizes: Floats) -> slice:
    """Return the bins that move with the gain: above the trigger, and below clipping or any cut."""
    good = sizes[:2].sum(axis=0)
    full = np.flatnonzero(good >= _FEWEST_A_BIN)
    if not len(full):
        return slice(0, 0)
    end = min(np.flatnonzero(good)[-1], first_clipped_bin(sizes, 0.03))
    return slice(foot_bin(good) + _ABOVE_FOOT_BINS, int(min(full[-1] + 1, end - _MARGIN_BINS)))


def _shift_score(spectra: Floats, window: slice) -> tuple[Floats, Floats, Floats]:
    """Return each group's score for a shift in bins, its information, and the noise in that."""
    smooth = np.apply_along_axis(np.convolve, -1, spectra, _SMOOTHING, "same")
    # The others alone, or a group would find its own noise there and stay put.
    others = smooth.sum(axis=0) - smooth + 1.0
    slope = -np.gradient(np.log(others), axis=-1)[..., window]
    share = others[..., window] / others[..., window].sum(axis=-1, keepdims=True)
    slope -= (share * slope).sum(axis=-1, keepdims=True)
    own = smooth[..., window]
    expected = share * own.sum(axis=-1, keepdims=True)
    terms = own * slope, expected * slope**2, expected * _SLOPE_NOISE / others[..., window]
    score, information, from_noise = np.sum(terms, axis=(2, 3))
    return score, information, from_noise


def _disagreement(spectra: Floats) -> tuple[float, float]:
    """Return the chi-square between the groups' shapes beyond chance, and its own noise."""
    coarse = np.add.reduceat(spectra, np.arange(0, spectra.shape[-1], _COARSE_BINS), axis=-1)
    events = coarse.sum(axis=-1, keepdims=True)
    expected = events * coarse.sum(axis=0) / np.maximum(events.sum(axis=0), 1)
    used = expected >= 5
    freedom = used.sum() * (1 - 1 / len(coarse))
    chi_square = ((coarse - expected)[used] ** 2 / expected[used]).sum()
    return float(chi_square - freedom), float(np.sqrt(2 * freedom) + _SIGNIFICANT_SIGMAS / 2)


def _trend(time: Floats, value: Floats, error: Floats) -> Trend:
    weights, points = error**-2, len(value)
    value = value - np.average(value, weights=weights)
    centred = time - np.average(time, weights=weights)
    leverage = np.sum(weights * centred**2)
    slope = np.sum(weights * centred * value) / leverage
    scatter, in_slope = float(np.sum(weights * value**2)), float(slope**2 * leverage)
    change = 0.0
    # A steady drift shows in its slope long before it does in the scatter.
    if in_slope > _SIGNIFICANT_SIGMAS**2 and not _is_significant(scatter - in_slope, points - 2):
        change = abs(slope) * np.ptp(time) * points / (points - 1)
    elif in_slope > _SIGNIFICANT_SIGMAS**2 or _is_significant(scatter, points - 1):
        variance = (scatter - points + 1) / weights.sum()
        change = np.ptp(value * variance / (variance + error**2))
    return Trend(time=time, value=value, error=error, change=float(change))


def _is_significant(chi_square: float, freedom: int) -> bool:
    """Return whether a chi-square is significant, by Wilson and Hilferty's cube root (1931)."""
    freedom = max(freedom, 1)
    spread = 2 / (9 * freedom)
    return bool(chi_square > freedom * (1 - spread + _SIGNIFICANT_SIGMAS * spread**0.5) ** 3)
