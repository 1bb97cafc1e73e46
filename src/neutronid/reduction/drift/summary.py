"""Drift into a run's result: shown and passed to the fit, or refused if it is a large jump."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from neutronid.core.errors import FitError
from neutronid.reduction.drift.jumps import find_gain_jump
from neutronid.reduction.drift.result import Drift
from neutronid.reduction.drift.trends import measure_drift
from neutronid.reduction.result import Reduction
from neutronid.reduction.spectrum.tally import Tally

_NOTABLE_GAIN = 0.01
"""The relative drift that earns a warning: about a calibration's own error. This is a judgement."""
_NOTABLE_BAND_SIGMAS = 0.3
"""A shift that raises a Gaussian tail beyond 3 sigmas by a factor of 2.6. This is a judgement."""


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
