"""The cells and the sources that a user states, for templates and for simulation alike."""

from collections.abc import Sequence
from pathlib import Path

from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.cells import SIZE_LIMITS_MM, Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.detector.light import LightCurve
from neutronid.core.errors import InputError, concerning
from neutronid.core.options.validation import as_options
from neutronid.physics.sources import Source, own_source, source_named


def stated_cells(
    scintillator: str | None,
    detector: Detector | None,
    cell_mm: Sequence[float] | None,
    light_curve: str | LightCurve | None = None,
    resolution: Sequence[float] | Resolution | None = None,
) -> tuple[Cell, ...]:
    """Return the detector's cells, or else one cylinder, with the user's options applied.

    Parameters
    ----------
    scintillator
        The name of the scintillator, if the user gave one.
    detector
        The detector, if the user gave one.
    cell_mm
        A cylinder's diameter and depth, or a bar's three sides, if the user gave them.
    light_curve
        The protons' light curve, or its form and coefficients, as ``rational:A,B,C``.
    resolution
        The resolution, or its three terms alpha, beta and gamma.
    """
    stated = {
        "scintillator": scintillator,
        "light_curve": _light_curve(light_curve) if isinstance(light_curve, str) else light_curve,
        "resolution": _resolution(resolution) if isinstance(resolution, Sequence) else resolution,
        **(_size(cell_mm) if cell_mm else {}),
    }
    update = {name: value for name, value in stated.items() if value is not None}
    cells = (detector and detector.cells) or [Cell()]
    return tuple(cell.model_copy(update=update) for cell in cells)


def _source(name: str, among: tuple[Source, ...]) -> Source:
    """A source by name, or from a file, whose stem then names it."""
    path = Path(name)
    if path.suffix.lower() not in (".csv", ".tsv", ".txt", ".dat", ".gz"):
        return source_named(name, among)
    from neutronid.formats.spectra.source_csv import read_source_spectrum

    with concerning(path):
        return own_source(path.stem, read_source_spectrum(path))


def stated_sources(names: Sequence[str], among: tuple[Source, ...]) -> tuple[Source, ...]:
    """Return the sources that a user named, and refuse any that is named twice.

    Parameters
    ----------
    names
        Built-in sources, single energies (``5MeV``), or files of spectra.
    among
        The built-in sources that may be named.
    """
    sources = tuple(_source(name, among) for name in names)
    found = [source.name for source in sources]
    if repeated := [name for name in found if found.count(name) > 1]:
        raise InputError(f"--source gives {repeated[0]} twice")
    return sources


def _size(cell_mm: Sequence[float]) -> dict[str, object]:
    low, high = SIZE_LIMITS_MM
    if len(cell_mm) not in (2, 3) or not all(low <= side <= high for side in cell_mm):
        raise InputError(
            f"--cell-mm takes the cell's diameter and depth, each from {low:g} to {high:g} mm, "
            f"not {' '.join(f'{side:g}' for side in cell_mm)}"
        )
    shape = "bar" if len(cell_mm) == 3 else "cylinder"
    return {"shape": shape, "size_mm": tuple(map(float, cell_mm))}


def _light_curve(text: str) -> LightCurve:
    form, _, coefficients = text.lower().replace(" ", "").partition(":")
    if form not in ("rational", "exponential", "birks"):
        raise InputError(
            "--light-curve takes rational:A,B,C or exponential:A,B,C,D or birks:S,KB, "
            f"not {text!r}; a table of points goes in the detector file"
        )
    with as_options("--light-curve"):
        return LightCurve.model_validate({"form": form, "coefficients": coefficients.split(",")})


def _resolution(terms: Sequence[float]) -> Resolution:
    if len(terms) != 3 or not all(0 <= term < 1 for term in terms):
        raise InputError(
            "--resolution takes ALPHA BETA GAMMA of FWHM / L, each a fraction from 0 to 1"
        )
    return Resolution(alpha=terms[0], beta=terms[1], gamma=terms[2])
