"""What each built-in nuisance does to a spectrum. Their sizes are in `model.models`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres, rebinned
from neutronid.model.arrays import GAMMAS, GENERATORS, LINE
from neutronid.model.nuisances.base import Distortion, Placement, upper_end
from neutronid.model.observables.base import Observable
from neutronid.model.observables.spectrum import SpectrumObservable
from neutronid.reduction.spectrum.usable import FAST_MEVEE, FAST_SHARE

InSpectrum: TypeAlias = Placement[SpectrumObservable]

SHAPE_LENGTH, _MOST_SHAPE_MODES = 0.4, 9
"""The shape error's correlation length in log energy, which is that of the differences between
Geant4 and NRESP, and the modes that it takes to span 0.1 to 15 MeVee."""
_LINES = LINE, *GENERATORS
_GAMMA_LENGTH = 0.7
"""In log light: the usual distance between a source's lines."""
_MOST_TEMPLATE_MODES = 5
"""A measured template is a smooth curve, and further modes of its error are too small to notice."""
_FULL_SPREAD = 0.05
"""The tolerance on a source's energy for physics templates. Narrower ones narrow a family too."""
_EDGE_BINS = 8
"""A spectrum that takes more bins than this to fall from 1 % to 0.01 % has a tail, not an edge."""
_EDGE_TAIL = 3.0
"""The error of an edge's foot over that of a smooth tail. A judgement from measured lines."""
ALPHA_BUMPS = (
    (0.55, 0.5, 0.35),
    *((centre, 0.12, 0.22) for centre in (0.3, 0.39, 0.5, 0.63, 0.78)),
    *((centre, 0.07, 0.15) for centre in (0.92, 1.05, 1.2, 1.36)),
)
"""Centres in MeVee, widths in log light, and sizes. Geant4 and NRESP differ by as much."""
_BENDS = {"saturation": (1, 0.9, 2.0), "sharp saturation": (3, 0.33, 1.5)}
"""Light L is seen as ``L / (1 + (L / limit)^k)^(1 / k)``. Each is k, the standard deviation as a
part of that bend, and the limit over the top of the spectrum. From studies/misfits.py."""
_CEILING_KNEE, _CEILING_REACH = 5, 1.02
"""The same k and limit for a ceiling, with the limit over the brightest count."""


def gain(p: InSpectrum, size: float) -> Distortion:
    """Move the energy scale, by the template's tolerance and any drift that was not corrected."""
    spread = size * float(np.hypot(p.tolerances.gain, p.observable.spectrum.gain_drift))
    return Distortion(gain=spread, name=_of_kind(p, "gain"), tolerance=100 * spread, unit="%")


def gain_fault(p: InSpectrum, size: float) -> Distortion:
    """Move the energy scale further, as a change of high voltage would."""
    spread = size * p.observable.fault_gain
    return Distortion(gain=spread, name=_of_kind(p, "gain fault"), tolerance=100 * spread, unit="%")


def resolution(p: InSpectrum, size: float) -> Distortion:
    """Widen or narrow the resolution."""
    name, tolerance = _of_kind(p, "resolution"), 100 * size * p.tolerances.resolution
    return Distortion(resolution=size * bool(tolerance), name=name, tolerance=tolerance, unit="%")


def proton_light(p: InSpectrum, size: float) -> Distortion:
    """Bend the light curve. Published ones differ most where the light is least."""
    spread = size * p.tolerances.light_curve
    shift = spread * light_curve_shift(p.centres)
    # Where a shift changes with light, the same counts fill bins of another width.
    crowding = shift * p.centres / (0.8 + p.centres)
    return Distortion(gain=shift, scale=crowding, tolerance=100 * spread, unit="%")


def light_curve_shift(light_mevee: Floats) -> Floats:
    """Return the error of proton light, over that at 1 MeVee.

    Parameters
    ----------
    light_mevee
        Where it is wanted.
    """
    return 1.8 / (0.8 + light_mevee)


def saturation(p: InSpectrum, size: float) -> Iterator[Distortion]:
    """Compress the light, gently or sharply, about the bulk of the spectrum."""
    top = upper_end(p.observable.edges, p.observable.counts)
    for name, (knee, part, limit) in _BENDS.items():
        bend = size * part * _compression(p.centres / (limit * top), knee)
        tolerance = -100 * size * part * float(_compression(np.array(1 / limit), knee))
        yield Distortion(gain=bend, scale=-knee * bend, name=name, tolerance=tolerance, unit="%")


def ceiling(p: InSpectrum, size: float) -> Distortion:
    """Compress the light just below the brightest count."""
    bend = size * _compression(_over_brightest(p), _CEILING_KNEE)
    is_likely = p.observable.fit_range.may_saturate
    return Distortion(gain=bend, scale=-_CEILING_KNEE * bend, role="always" if is_likely else None)


def cut(p: InSpectrum, size: float) -> Distortion:
    """Empty the bins above the brightest count, as a board does that drops what it clips."""
    return Distortion(scale=-size * np.interp(_over_brightest(p), (0.96, 1.02), (0, 1)))


def source_energy(p: InSpectrum, size: float) -> Distortion:
    """Move one source's energy alone: a family's members differ, and lines move with angle."""
    spread, name = size * p.tolerances.source_energy, f"{p.source.name} energy scale"
    return Distortion(gain=spread, name=name, tolerance=100 * spread, unit="%")


def peak_width(p: InSpectrum, size: float) -> Iterator[Distortion]:
    """Sharpen or broaden each side of a line in time of flight, by raising its shape to a power.

    Its width hangs on each cell's timing and light scale, which a template knows only on average.
    """
    if p.source.family not in _LINES or p.template.origin != "physics":
        return
    density, seen = np.array([p.shape / p.shape.max(), p.observable.counts + 1e-9]) / np.diff(
        p.observable.edges
    )
    # The power acts in fixed bins, so it is centred where the line's own energy error can put it.
    offset = np.average(p.centres, weights=density**4) / np.average(p.centres, weights=seen**4)
    moved = np.interp(p.centres * np.clip(offset, 0.9, 1.1), p.centres, density / density.max())
    depth = np.log(np.maximum(moved, 1e-3))
    is_low = np.arange(len(depth)) < depth.argmax()
    for side, bins in ("low", is_low), ("high", ~is_low):
        name = f"{p.source.name} peak, {side} side"
        yield Distortion(scale=size / 100 * depth * bins, name=name, tolerance=size)


def hardness(p: InSpectrum, size: float) -> Distortion:
    """Tilt one source's spectrum, from its bottom to its top."""
    size *= min(p.tolerances.source_energy / _FULL_SPREAD, 1.0)
    tilt = size / 100 * np.minimum(p.centres / upper_end(p.observable.edges, p.shape), 1.0)
    return Distortion(scale=tilt, name=f"{p.source.name} hardness", tolerance=size)


def gamma_shape(p: InSpectrum, size: float) -> Iterator[Distortion]:
    """Reshape a gamma spectrum: lines differ in strength, and shields and cells scatter them."""
    if p.source.family == GAMMAS:
        for k, mode in enumerate(smooth_modes(tuple(p.peers), _GAMMA_LENGTH)[p.observable]):
            yield Distortion(scale=size / 100 * mode, name=f"{GAMMAS} {k}")


def tail(p: InSpectrum, size: float) -> Distortion:
    """Raise or lower the last few per cent of a spectrum."""
    size *= min(p.tolerances.source_energy / _FULL_SPREAD, 1.0)
    left = np.cumsum(p.shape[::-1])[::-1] / p.shape.sum()
    decades = np.clip(-np.log10(left + 1e-300) - 2, 0, 3)
    if np.count_nonzero((decades > 0) & (decades < 2)) > _EDGE_BINS:
        return Distortion(scale=size / 100 * decades**2 / 2, name=f"{p.source.name} tail")
    # Beyond an edge lie multiple scatters and the resolution's own tail, and neither is Gaussian.
    beyond = np.clip(-np.log10(left + 1e-300) - 1, 0, 4)
    return Distortion(scale=_EDGE_TAIL * size / 100 * beyond, name=f"{p.source.name} tail")


def alphas(p: InSpectrum, size: float) -> Iterator[Distortion]:
    """Reshape the bump of alphas from carbon, which 14 MeV neutrons make and which looks like D-D.

    Its steps hang on the alphas' light and on whether the PSD cut takes them. A generator's own
    few D-D neutrons fall there too.
    """
    values, name = p.template.values, f"{p.source.name} alphas"
    fast = values[p.template.edges[:-1] > FAST_MEVEE].sum() / values.sum()
    if fast < FAST_SHARE or not p.tolerances.source_energy:
        return
    # Under the alphas the protons' plateau is flat, so a shift there moves only the alphas.
    shift = size / 100 / (1 + (p.centres / 1.6) ** 4)
    yield Distortion(gain=shift, name=f"{name}' light", tolerance=size)
    for centre, width, height in ALPHA_BUMPS:
        if centre * np.exp(width) > p.observable.edges[0]:
            bump = height * np.exp(-0.5 * (np.log(p.centres / centre) / width) ** 2)
            yield Distortion(scale=bump, name=f"{name} near {centre} MeVee")


def efficiency(p: InSpectrum, size: float) -> Distortion:
    """Scale the counts of a template from physics, which a spectrum's shape cannot show."""
    return Distortion(scale=size / 100 * (p.template.origin == "physics"))


def shape(p: InSpectrum, size: float) -> Iterator[Distortion]:
    """Multiply all sources by one smooth curve."""
    modes = smooth_modes(tuple(p.peers), SHAPE_LENGTH)[p.observable]
    for k, mode in enumerate(size * p.tolerances.shape[1] * modes):
        yield Distortion(scale=mode, name=f"{p.observable.kind} shape {k}")


def statistics(p: InSpectrum, size: float) -> Iterator[Distortion]:
    """Add those modes of a measured template's counting error that these data could notice."""
    template = p.template
    if template.error_modes is None or not template.error_modes.size:
        return
    modes = np.zeros((template.error_modes.shape[1], len(p.source.shape)))
    for peer in p.peers:
        values = rebinned(template.values, template.edges, peer.edges)
        errors = [rebinned(mode, template.edges, peer.edges) for mode in template.error_modes.T]
        modes[:, p.layout[peer]] = np.clip(errors / np.maximum(values, 1e-300), -1, 1)
    expected = (1 + sum(each.counts.sum() for each in p.peers)) * p.source.shape
    precision = np.sqrt(expected / (1 + (0.5 * p.tolerances.shape[0]) ** 2 * expected))
    mixing, sizes, _ = np.linalg.svd(modes * precision, full_matrices=False)
    for k, mode in enumerate((mixing.T @ modes)[sizes > 0.5][:_MOST_TEMPLATE_MODES]):
        name = f"{p.source.name} {template.kind} statistics {k}"
        yield Distortion(scale=size * mode[p.layout[p.observable]], name=name)


@lru_cache(maxsize=4)
def smooth_modes(
    observables: tuple[Observable, ...], length: float, top: float = np.inf
) -> dict[Observable, Floats]:
    """Return the leading modes of a Gaussian process of unit variance in log energy.

    Parameters
    ----------
    observables
        Those in whose bins the modes are wanted, as (modes, bins) for each.
    length
        The correlation length, in log energy.
    top
        The energy above which the modes are flat.
    """
    places = {each: np.log(centres(each.edges) + 0.05) for each in observables}
    low, high = min(p[0] for p in places.values()), max(p[-1] for p in places.values())
    grid = np.linspace(low, min(high, np.log(top + 0.05)) + 1e-6, 40)
    length = max(length, (grid[-1] - grid[0]) / (_MOST_SHAPE_MODES + 1))
    variances, vectors = np.linalg.eigh(np.exp(-0.5 * ((grid[:, None] - grid) / length) ** 2))
    modes = (vectors * np.sqrt(np.abs(variances)) * np.sign(vectors[0])).T[::-1]
    modes = modes[variances[::-1] > 0.01 * variances[-1]][:_MOST_SHAPE_MODES]
    return {each: np.array([np.interp(at, grid, m) for m in modes]) for each, at in places.items()}


def _of_kind(p: InSpectrum, name: str) -> str:
    return f"{p.observable.name} {name}".removeprefix("recoil ")


def _over_brightest(p: InSpectrum) -> Floats:
    spectrum = p.observable.spectrum
    filled = np.flatnonzero(spectrum.counts)
    return p.centres / (_CEILING_REACH * spectrum.edges[filled[-1] + 1] if len(filled) else np.inf)


def _compression(reach: Floats, knee: int) -> Floats:
    """Return the log of the light seen over the true light, at these parts of the limit."""
    return np.log1p(-np.minimum(reach**knee, 0.9)) / knee
