"""Spectra of neutron counts."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.coincidences import PairCounts, PairSample
from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.core.drawing import Drawable
from neutronid.core.origin import RunDates

SpectrumKind: TypeAlias = Literal["recoil", "tof"]
"""Recoil spectra are in MeVee of light, time-of-flight spectra in MeV of neutron energy."""

AXIS_LABELS: dict[SpectrumKind, str] = {"recoil": "Light (MeVee)", "tof": "Neutron energy (MeV)"}
UNITS: dict[SpectrumKind, str] = {"recoil": "MeVee", "tof": "MeV"}
LEAKAGE_ERROR = 0.5
"""Relative, of `Spectrum.gamma_leakage`: the band model knows its own tail only roughly."""
BAND_OPTIONS: dict[SpectrumKind, str] = {"recoil": "--band-mevee", "tof": "--tof-band-mev"}
TOF_EDGES_MEV = np.arange(251) / 10
"""Of the time-of-flight spectra that we make."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Spectrum(Drawable):
    """Events that passed the neutron cut. Arrays have one value a bin; None means unknown."""

    kind: SpectrumKind = "recoil"
    edges: Floats
    counts: Floats
    live_time_s: float | None = None
    acceptance: Floats | None = None
    """The share of neutrons that pass every cut."""
    gamma_leakage: Floats | None = None
    """Gammas expected to pass the cut, by the band model; real tails can be heavier."""
    gamma_counts: Floats | None = None
    """Events that failed the cut, which set the scale of any such tail."""
    accidentals: Floats | None = None
    accidentals_error: float | None = None
    """Relative, where they are known less well than an off-time window tells them."""
    usable_band: tuple[float, float] | None = None
    """Above the trigger threshold and the merging of the bands, and below clipping."""
    resolution: Resolution | None = None
    """From the calibration, where there was one."""
    gain_drift: float = 0.0
    """Relative change of gain seen during the run and not corrected."""
    cells: tuple[Cell, ...] = ()
    """The cells that gave the counts; none if that is unknown."""
    idle_cells: tuple[Cell, ...] = ()
    """The detector's other cells: dead, left out, or not read."""
    spectrometer: Spectrometer | None = None
    """What made a time-of-flight spectrum."""
    dates: RunDates | None = None
    """Of the run that it comes from."""
    blind_spots: tuple[str, ...] = ()
    """Why neutrons may have gone uncounted, as clauses. With any, their absence is not claimed."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class NeutronCount:
    """Neutrons that were recorded unclipped: what passed the cut, less gammas, over acceptance."""

    above_mevee: float
    count: float
    error: float
    """One standard deviation, from counting and from the errors of both corrections."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Measurement:
    """A run's spectra, at most one of each kind, with their background."""

    name: str
    spectra: tuple[Spectrum, ...]
    background: tuple[Spectrum, ...] = ()
    distance_cm: float | None = None
    pairs: PairCounts | None = None
    """The coincidences of a run with two or more cells on one clock."""
    double_scatters: PairSample | None = None
    """Those behind its time-of-flight spectrum, which point to the sources."""
