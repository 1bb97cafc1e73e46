"""What reducing a run gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from neutronid.core.coincidences import Coincidences
from neutronid.core.detector.bands import PsdMap
from neutronid.core.detector.calibration import EdgeFit
from neutronid.core.detector.layout import Detector
from neutronid.core.drawing import Drawable
from neutronid.core.spectra import Measurement, NeutronCount
from neutronid.reduction.drift.result import Drift

UNCLASSIFIED, GAMMAS = "not classified", "gamma"
"""The last two cuts in `Reduction.lost`."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CalibratedDetector(Drawable):
    """The result of ``calibrate``."""

    detector: Detector
    coincidences: Coincidences | None = None
    edge_fits: tuple[EdgeFit, ...] = ()
    warnings: tuple[str, ...] = ()
    written: tuple[Path, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reduction(Drawable):
    """A run's spectra, and how they came about."""

    measurement: Measurement
    """It has no spectra where the energy scale is unknown."""
    detector: Detector
    events: int
    lost: Mapping[str, int]
    """Events lost at each cut, in the order of the cuts."""
    neutrons: int
    """Those that are left."""
    neutron_count: NeutronCount | None = None
    """What they stand for; None where there is no recoil spectrum."""
    live_time_s: float | None
    live_time_origin: str
    psd_maps: tuple[PsdMap, ...] = ()
    coincidences: Coincidences | None = None
    drifts: tuple[Drift, ...] = ()
    reused_events: int = 0
    """Those that an earlier call with the same inputs and settings had finished."""
    edge_fits: tuple[EdgeFit, ...] = ()
    warnings: tuple[str, ...] = ()
    written: tuple[Path, ...] = ()
