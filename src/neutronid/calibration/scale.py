"""From check-source runs to a channel's energy scale, resolution and drift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neutronid.calibration.nuclides import canonical_nuclide
from neutronid.calibration.source import CheckSource, SourceFit, fit_source
from neutronid.core.arrays import Floats
from neutronid.core.detector.calibration import Calibration, ComptonEdge, EdgeFit, Resolution
from neutronid.core.errors import FitError, MissingFactError

__all__ = ["CalibrationFit", "CheckSource", "fit_calibration"]

_EDGE_MODEL_ERROR = 0.005
"""Relative. The bias in ``studies/calibration.py`` runs from +0.7 % to -0.6 % with cell size."""
_NONPROPORTIONALITY_MEVEE = 0.005
"""Slow electrons give less light, which shows most at low edges. The size is a judgement."""
_OFFSET_CHI_SQUARE = 6.0
"""The fall in chi-square that earns an offset, which chance gives in 1.4 % of runs."""
_LARGEST_OFFSET_MEVEE = 0.06
"""A larger offset more likely means a misnamed source or saturation. This is a judgement."""
_NOTABLE_MISMATCH, _LARGEST_MISMATCH = 0.03, 0.07
"""Between two edges' scales, for a warning and for a refusal. Sound edges scatter by 0.6-1.5 % in
``studies/calibration.py``. This is a judgement."""
_LARGEST_RESOLUTION_ERROR = 0.4
"""Relative. A width that is known less well is not reported. This is a judgement."""
_NOTABLE_DRIFT, _LARGEST_DRIFT = 0.05, 0.25
"""Of the gain, for a warning and for a refusal: a large change suggests other settings. This is a
judgement."""


@dataclass(frozen=True, eq=False)
class CalibrationFit:
    """A channel's calibration, with the fitted spectra to draw and any doubts."""

    calibration: Calibration
    edge_fits: tuple[EdgeFit, ...]
    warnings: tuple[str, ...]


def fit_calibration(
    start: Sequence[CheckSource], end: Sequence[CheckSource] = ()
) -> CalibrationFit:
    """Return a channel's energy scale, resolution and drift, from its check-source runs.

    It raises a `FitError` that names the source and the cause, rather than return a doubtful scale.

    Parameters
    ----------
    start
        The runs that were taken before the measurement.
    end
        Those that were taken after it, which give the drift.
    """
    if not start:
        raise MissingFactError("an energy scale needs a check source: --calibration NUCLIDE=PATH")
    first = [_fit_labelled(source, "") for source in start]
    last = [_fit_labelled(source, " (end)") for source in end]
    warnings = [warning for fit in first + last for warning in fit.warnings]
    calibration = _fit_scale(_edges(first), warnings)
    ratio = _gain_ratio(calibration, _edges(last), warnings) if last else None
    resolution, error = _fit_resolution(first, warnings)
    update = {"resolution": resolution, "resolution_error": error, "end_gain_ratio": ratio}
    calibration, drawings = calibration.model_copy(update=update), [f.drawing for f in first + last]
    return CalibrationFit(calibration, tuple(drawings), tuple(dict.fromkeys(warnings)))


def _fit_labelled(source: CheckSource, suffix: str) -> SourceFit:
    label = canonical_nuclide(source.nuclide) + suffix
    try:
        fit = fit_source(source)
    except FitError as error:
        raise FitError(f"cannot calibrate with {label}: {error.cause}") from error
    return replace(fit, drawing=replace(fit.drawing, label=label))


def _edges(fits: Sequence[SourceFit]) -> tuple[ComptonEdge, ...]:
    return tuple(edge for fit in fits for edge in fit.drawing.edges)


def _columns(edges: Sequence[ComptonEdge]) -> tuple[Floats, Floats, Floats]:
    """Return the light, the charge and the relative error of each edge."""
    light, charge, error = np.array([(e.light_mevee, e.charge, e.charge_error) for e in edges]).T
    systematic = np.hypot(_EDGE_MODEL_ERROR, _NONPROPORTIONALITY_MEVEE / light)
    return light, charge, np.hypot(error / charge, systematic)


def _fit_scale(edges: tuple[ComptonEdge, ...], warnings: list[str]) -> Calibration:
    """Return a line through zero, unless the edges rule that out and a small offset mends it."""
    light, charge, error = _columns(edges)
    slope, offset = float(np.average(light / charge, weights=error**-2)), 0.0
    mismatch = slope * charge / light - 1
    if light.max() > 2 * light.min():
        line = np.polyfit(charge, light, 1, w=1 / (error * light))
        left = np.polyval(line, charge) / light - 1
        needed = np.sum((mismatch**2 - left**2) / error**2) > _OFFSET_CHI_SQUARE
        # Between two runs, a change of gain would pass for an offset; Na-22 shows it in one run.
        testable = len(np.unique(light)) > 2 or len({edge.nuclide for edge in edges}) == 1
        if needed and testable and abs(line[1]) < _LARGEST_OFFSET_MEVEE:
            slope, offset, mismatch = float(line[0]), float(line[1]), left
            warnings.append(f"The edges call for an offset of {1000 * offset:+.0f} keVee.")
    else:
        warnings.append(
            f"The calibration rests on one edge, at {light.mean():.2f} MeVee, which cannot confirm "
            "the nuclide or show an offset or how resolution varies; Na-22 or a second source can."
        )
    _check_agreement(edges, mismatch, error, warnings)
    scale_error = np.sum(error**-2) ** -0.5
    if scale_error > _NOTABLE_MISMATCH:
        warnings.append(
            f"The energy scale is uncertain by {scale_error:.0%}; a longer calibration run helps."
        )
    at_one_mevee = _scale_error(light, error, mismatch, has_offset=bool(offset))
    return Calibration(
        mevee_per_charge=slope, offset_mevee=offset, scale_error=at_one_mevee, edges=edges
    )


def _scale_error(light: Floats, error: Floats, mismatch: Floats, *, has_offset: bool) -> float:
    """Return the relative error of the scale at 1 MeVee, widened if the edges scatter too much.

    All edges share the bias of the model, so that part does not average away.
    """
    own = np.sqrt(error**2 - _EDGE_MODEL_ERROR**2)
    terms = np.array([np.ones_like(light), 1 / light][: 1 + has_offset]) / own
    misfit = np.sum((mismatch / own) ** 2) / max(len(light) - len(terms), 1)
    variance = np.linalg.inv(terms @ terms.T).sum() * max(misfit, 1)
    return round(float(np.sqrt(variance + _EDGE_MODEL_ERROR**2)), 4)


def _check_agreement(
    edges: Sequence[ComptonEdge], mismatch: Floats, error: Floats, warnings: list[str]
) -> None:
    low, high = int(mismatch.argmin()), int(mismatch.argmax())
    gap = (1 + mismatch[high]) / (1 + mismatch[low]) - 1
    chance = 2 * np.hypot(error[low], error[high])
    names = [f"{edges[i].nuclide} at {edges[i].light_mevee:.3f} MeVee" for i in (low, high)]
    finding = f"edges of {names[0]} and {names[1]} disagree by {gap:.0%} on the energy scale"
    if gap > _LARGEST_MISMATCH + chance / 2:
        raise FitError(
            f"the {finding}; check the nuclides given, and that the runs share one gain and "
            "the detector does not saturate"
        )
    if gap > max(_NOTABLE_MISMATCH, chance):
        warnings.append(f"The {finding}; the scale lies between them.")


def _gain_ratio(
    calibration: Calibration, edges: tuple[ComptonEdge, ...], warnings: list[str]
) -> float:
    light, charge, error = _columns(edges)
    before = (light - calibration.offset_mevee) / calibration.mevee_per_charge
    for index, edge in enumerate(edges):
        # An edge compared with itself is free of the model's bias and of any bend in the scale.
        if same := [e.charge for e in calibration.edges if e.light_mevee == edge.light_mevee]:
            before[index] = np.mean(same)
    ratio = float(np.average(charge / before, weights=error**-2))
    _check_agreement(edges, charge / before / ratio - 1, error, warnings)
    finding = f"gain changed by {ratio - 1:+.0%} between the start and end calibrations"
    if abs(ratio - 1) > _LARGEST_DRIFT:
        raise FitError(
            f"the {finding}, too much for drift; check the nuclides given to --calibration and "
            "--calibration-end, and that the settings stayed the same"
        )
    if abs(ratio - 1) > _NOTABLE_DRIFT:
        warnings.append(f"The {finding}; it is taken to have drifted evenly.")
    return ratio


def _fit_resolution(
    fits: Sequence[SourceFit], warnings: list[str]
) -> tuple[Resolution, float] | tuple[None, None]:
    """Fit the constant and statistical terms; no edge is low enough to show the noise term.

    Every split between the two is equally likely beforehand, and the mean split is returned, so
    edges that cannot tell them apart give two equal terms through the measured width. The
    relative error of the FWHM at 1 MeVee comes with it.
    """
    light = np.array([edge.light_mevee for edge in _edges(fits)])
    fwhm, error = np.array([(e.fwhm, e.log_fwhm_error) for fit in fits for e in fit.edges]).T
    weights = 1 / (error**2 + 0.05**2)
    if weights.sum() < _LARGEST_RESOLUTION_ERROR**-2:
        warnings.append("The calibration run has too few events to measure the resolution.")
        return None, None

    def size_and_misfit(angle: float) -> tuple[float, float]:
        logs = np.log(fwhm) - np.log(np.cos(angle) ** 2 + np.sin(angle) ** 2 / light) / 2
        mean = np.average(logs, weights=weights)
        return float(np.exp(mean)), float(weights @ (logs - mean) ** 2)

    angles = np.linspace(0, np.pi / 2, 31)
    sizes, misfits = np.array([size_and_misfit(angle) for angle in angles]).T
    posterior = np.exp((misfits.min() - misfits) / 2)
    angle = float(np.average(angles, weights=posterior))
    size, _ = size_and_misfit(angle)
    variance = 1 / weights.sum() + np.average(np.log(sizes / size) ** 2, weights=posterior)
    resolution = Resolution(alpha=size * float(np.cos(angle)), beta=size * float(np.sin(angle)))
    return resolution, round(float(np.sqrt(variance)), 3)
