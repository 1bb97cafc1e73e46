"""Candidate sources, as the spectra that they would give."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from neutronid.core.arrays import Floats
from neutronid.core.detector.calibration import Resolution
from neutronid.core.drawing import Drawable
from neutronid.core.sources import EnergySpectrum, Response
from neutronid.core.spectra import Spectrum, SpectrumKind


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    """How far a real spectrum may differ from its template: relative standard deviations."""

    gain: float
    resolution: float
    light_curve: float
    """Of proton light at 1 MeVee. It is larger below and smaller above, as published curves are."""
    shape: tuple[float, float]
    """The range of sizes of the smooth multiplicative error."""
    source_energy: float = 0.0
    """Of this source's light alone: its family's members differ, and lines move with angle."""


MEASURED_TOLERANCES = Tolerances(gain=0.02, resolution=0.1, light_curve=0.0, shape=(0.01, 0.03))
"""Judgements of how well one set-up repeats itself from run to run."""
PHYSICS_TOLERANCES = Tolerances(
    gain=0.07, resolution=0.3, light_curve=0.12, shape=(0.04, 0.12), source_energy=0.05
)
"""Judgements of how far real cells differ from the model. studies/measured_spectra.py checks them
against real spectra, and studies/false_claims.py against simulated ones."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Template:
    """One source's spectrum on a fine grid, with acceptance divided out."""

    name: str
    family: str
    """What is claimed when it fits: ``fission`` and the like from physics, else its own name."""
    kind: SpectrumKind = "recoil"
    origin: Literal["measured", "physics", "table"]
    edges: Floats
    """Nothing is known outside them, unless it is from physics: then it is zero above them."""
    values: Floats
    """Counts per bin, on the scale that ``normalisation`` names."""
    normalisation: Literal["shape", "per_emitted", "per_fluence"]
    """Arbitrary; per neutron emitted, in the set-up as measured; or per neutron/cm2 at the
    front face that the bare source would give there."""
    distance_cm: float | None = None
    """Where the source stood: for a ``per_emitted`` template, or one made for a ``source_cm``."""
    depth_cm: float = 0.0
    """How far behind the front face a ``per_fluence`` template's counts arise, on average."""
    error_modes: Floats | None = None
    """(bins, modes): the covariance of ``values`` is ``error_modes @ error_modes.T``."""
    resolution: Resolution | None = None
    """The smearing still to apply, unless the measurement has its own; None if already smeared."""
    tolerances: Tolerances = MEASURED_TOLERANCES
    variants: Mapping[str, Floats] = field(default_factory=dict)
    """For display: ``values`` behind a shield (``lead:5``), or of the room's scatter (``room``)."""
    neutrons: EnergySpectrum | None = None
    response: Response | None = None
    """The source's spectrum and the detector's response, which gave a template from physics."""
    is_background: bool = False
    """In every model and never claimed, as cosmic neutrons are; ``values`` are then per second."""
    data: Spectrum | None = None
    """The measured spectrum that it was fitted to."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """Inputs and settings, as JSON values."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Bank(Drawable):
    """The templates of the candidate sources and of their backgrounds."""

    templates: tuple[Template, ...]
    notes: tuple[str, ...] = ()
    """Assumptions that a result must repeat, such as a default cell size."""
