"""What stands between source and detector, as the logarithm of a factor on each bin."""

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.core.binning import centres
from neutronid.model.fit_range import FitRange
from neutronid.model.response import curve_of

_MOST_SCATTER = 6.0
_END_POINT_SHARE = 3e-3
"""Above the place where this share of a source's counts is left, a ratio is mostly noise."""


def stated_shield(text: str | None) -> tuple[str, float] | None:
    """Material and thickness in cm, if ``--shield`` names any."""
    if is_unknown(text) or is_bare(text):
        return None
    from neutronid.physics.shields import parse_shield

    return parse_shield(str(text))


def is_unknown(text: str | None) -> bool:
    return text is None or text.strip().lower() == "unknown"


def is_bare(text: str | None) -> bool:
    return text is not None and text.strip().lower() == "none"


def behind(
    template: Template, fit_range: FitRange, material: str, thickness_cm: float
) -> Floats | None:
    """Interpolated between the template's variants; None if it has none of this material."""
    known = sorted(
        (float(name.partition(":")[2]), name)
        for name in template.variants
        if name.startswith(f"{material}:")
    )
    if not known:
        return None
    thicknesses = [0.0, *(cm for cm, _ in known)]
    total = np.zeros(len(fit_range.cuts) - 1)
    for (_, name), unit in zip(known, np.eye(len(thicknesses))[1:], strict=True):
        if weight := np.interp(thickness_cm, thicknesses, unit):
            total += weight * np.log(_ratio(template, fit_range, name) + 1e-9)
    return total * max(1.0, thickness_cm / thicknesses[-1])


def unknown_shields(template: Template, fit_range: FitRange) -> tuple[Floats, Floats]:
    """5 cm of metal, and 10 cm of polyethylene.

    A template without variants takes curves that follow Geant4's for Cf-252 and Am-Be: metal
    softens both alike, and polyethylene hardens fission. (It softens Am-Be much as metal does.)
    """
    metals = [behind(template, fit_range, metal, 5.0) for metal in ("lead", "iron")]
    moderator = behind(template, fit_range, "polyethylene", 10.0)
    energy = centres(fit_range.edges)
    if fit_range.spectrum.kind == "recoil":
        softening, hardening = 0.95 * np.exp(-energy / 0.55), -0.5 * np.exp(-((energy / 1.8) ** 2))
    else:
        softening, hardening = 1.5 * np.exp(-energy / 1.5), -np.exp(-energy / 3.0)
    known = [metal for metal in metals if metal is not None]
    return np.mean(known or [softening], axis=0), hardening if moderator is None else moderator


def room_scatter(
    template: Template, fit_range: FitRange, distance_cm: float | None
) -> Floats | None:
    """The variant is for 1 m. A room's scatter is about even, and the direct flux is not."""
    if "room" not in template.variants:
        return None
    strength = np.clip(((distance_cm or 100.0) / 100) ** 2, 1, _MOST_SCATTER)
    return np.asarray(np.log1p(strength * _ratio(template, fit_range, "room")))


def _ratio(template: Template, fit_range: FitRange, variant: str) -> Floats:
    resolution = fit_range.spectrum.resolution
    bare = curve_of(template, resolution).between(fit_range.edges)
    changed = curve_of(template, resolution, variant).between(fit_range.edges)
    ratio = changed / np.maximum(bare, 1e-300)
    left = np.cumsum(bare[::-1])[::-1]
    last = max(int(np.sum(left > _END_POINT_SHARE * left[0])) - 1, 0)
    ratio[last:] = changed[last:].sum() / max(left[last], 1e-300)
    return np.clip(ratio, 0, 100)
