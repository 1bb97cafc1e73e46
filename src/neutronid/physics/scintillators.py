"""The scintillators that are built in. docs/methods/physics.md gives the source of each value."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.light import LightCurve
from neutronid.core.errors import InputError, MissingFactError


@dataclass(frozen=True, kw_only=True)
class Decay:
    """Shares of the light in each exponential. Model values, which only the simulator uses."""

    times_ns: tuple[float, ...]
    electron_shares: tuple[float, ...]
    ion_shares: tuple[float, ...]
    """For the densest tracks; a proton lies between the two."""


@dataclass(frozen=True, kw_only=True)
class Scintillator:
    """An organic scintillator: its composition, light output, resolution and pulse shape."""

    name: str
    aliases: tuple[str, ...] = ()
    hydrogen_per_cm3: float
    carbon_per_cm3: float
    photons_per_mevee: float
    light_curve: LightCurve
    resolution: Resolution
    decay: Decay
    unverified: tuple[str, ...] = ()
    """The fields that shape a template and were not traced to a measurement of this material."""

    @property
    def density_g_cm3(self) -> float:
        """The mass density that the numbers of hydrogen and carbon atoms imply."""
        return (1.008 * self.hydrogen_per_cm3 + 12.011 * self.carbon_per_cm3) / 6.02214e23


def _rational(a: float, b: float, c: float) -> LightCurve:
    return LightCurve(form="rational", coefficients=(a, b, c))


_TYPICAL_RESOLUTION = Resolution(alpha=0.08, beta=0.10, gamma=0.01)
_PLASTIC_RESOLUTION = Resolution(alpha=0.09, beta=0.12, gamma=0.01)
"""This and the value above are judgements, for materials whose resolution is unverified."""

_EJ_276 = Scintillator(
    name="EJ-276",
    aliases=("EJ-276D",),
    hydrogen_per_cm3=4.647e22,
    carbon_per_cm3=4.944e22,
    photons_per_mevee=8600,
    light_curve=LightCurve(form="exponential", coefficients=(0.75, 3.2, 0.22, 1)),
    resolution=_PLASTIC_RESOLUTION,
    decay=Decay(
        times_ns=(4, 17, 100, 750),
        electron_shares=(0.71, 0.12, 0.09, 0.08),
        ion_shares=(0.45, 0.13, 0.16, 0.26),
    ),
    unverified=("light_curve", "resolution"),
)

SCINTILLATORS = (
    Scintillator(
        name="EJ-301",
        aliases=("NE-213", "BC-501A", "BC-501"),
        hydrogen_per_cm3=4.82e22,
        carbon_per_cm3=3.98e22,
        photons_per_mevee=12000,
        light_curve=_rational(0.0461, 0.1829, 0.2563),
        resolution=_TYPICAL_RESOLUTION,
        decay=Decay(
            times_ns=(3.16, 32.3, 270),
            electron_shares=(0.78, 0.13, 0.09),
            ion_shares=(0.38, 0.29, 0.33),
        ),
        unverified=("resolution",),
    ),
    Scintillator(
        name="EJ-309",
        hydrogen_per_cm3=5.43e22,
        carbon_per_cm3=4.35e22,
        photons_per_mevee=12300,
        light_curve=_rational(0.082, 0.136, 0.180),
        resolution=Resolution(alpha=0.094, beta=0.089, gamma=0.012),
        decay=Decay(
            times_ns=(3.5, 31, 140, 700),
            electron_shares=(0.80, 0.10, 0.07, 0.03),
            ion_shares=(0.48, 0.18, 0.22, 0.12),
        ),
    ),
    _EJ_276,
    replace(
        _EJ_276, name="EJ-299-33", aliases=(), hydrogen_per_cm3=5.13e22, carbon_per_cm3=4.86e22
    ),
    Scintillator(
        name="stilbene",
        aliases=("trans-stilbene",),
        hydrogen_per_cm3=4.61e22,
        carbon_per_cm3=5.38e22,
        photons_per_mevee=14000,
        light_curve=_rational(0.1235, 0.0807, 0.1184),
        resolution=_TYPICAL_RESOLUTION,
        decay=Decay(
            times_ns=(4.5, 40, 300),
            electron_shares=(0.82, 0.10, 0.08),
            ion_shares=(0.42, 0.25, 0.33),
        ),
        # The curve is the mean over directions; a crystal's own axes are not known.
        unverified=("density", "light_curve", "resolution"),
    ),
    Scintillator(
        name="organic-glass",
        aliases=("OGS",),
        hydrogen_per_cm3=4.18e22,
        carbon_per_cm3=5.15e22,  # with its 5 % of silicon counted as carbon, by mass
        photons_per_mevee=15800,
        light_curve=_rational(0.1454, 0.0951, 0.1347),
        resolution=_TYPICAL_RESOLUTION,
        decay=Decay(
            times_ns=(3.4, 28, 130),
            electron_shares=(0.89, 0.08, 0.03),
            ion_shares=(0.64, 0.17, 0.19),
        ),
        unverified=("density", "resolution"),
    ),
    Scintillator(
        name="M600",
        hydrogen_per_cm3=4.647e22,
        carbon_per_cm3=4.944e22,
        photons_per_mevee=8600,
        light_curve=_rational(0.0408, 0.0794, 0.1002),
        resolution=_PLASTIC_RESOLUTION,
        decay=Decay(
            times_ns=(3.5, 25, 200),
            electron_shares=(0.82, 0.10, 0.08),
            ion_shares=(0.58, 0.18, 0.24),
        ),
        unverified=("density", "light_curve", "resolution"),
    ),
)
_ACCEPTED = ", ".join(
    known.name + (f" ({', '.join(known.aliases)})" if known.aliases else "")
    for known in SCINTILLATORS
)


def spelling_key(name: str) -> str:
    """Return a key that is the same for names that differ only in case, spaces and dashes.

    Parameters
    ----------
    name
        The name of a material or a source, as a user wrote it.
    """
    return re.sub(r"[\W_]", "", name).casefold()


@lru_cache
def scintillator_named(name: str) -> Scintillator:
    """Return the built-in scintillator of a name, or raise `InputError` if there is none.

    Parameters
    ----------
    name
        Its name or an alias, in any spelling.
    """
    for known in SCINTILLATORS:
        if spelling_key(name) in map(spelling_key, (known.name, *known.aliases)):
            return known
    raise InputError(
        f"unknown scintillator {name!r}; --scintillator takes {_ACCEPTED}. For another, name the "
        "nearest and give its light curve (light_curve in the detector file's cell)"
    )


def scintillator_of(cell: Cell) -> Scintillator:
    """Return a cell's material, with the cell's own light curve and resolution if it has them.

    Parameters
    ----------
    cell
        The cell. `MissingFactError` is raised if it names no scintillator.
    """
    if cell.scintillator is None:
        raise MissingFactError(
            f"the scintillator of {cell.name!r} is not stated; --scintillator takes {_ACCEPTED}"
        )
    known = scintillator_named(cell.scintillator)
    return replace(
        known,
        light_curve=cell.light_curve or known.light_curve,
        resolution=cell.resolution or known.resolution,
        unverified=tuple(name for name in known.unverified if getattr(cell, name, None) is None),
    )
