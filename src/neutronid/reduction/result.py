"""What reducing a run gives."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neutronid.core.coincidences import Coincidences
from neutronid.core.detector.bands import PsdMap
from neutronid.core.detector.calibration import Calibration, EdgeFit
from neutronid.core.detector.layout import Detector
from neutronid.core.drawing import Drawable
from neutronid.core.errors import InputError
from neutronid.core.format_version import FORMAT_VERSION
from neutronid.core.origin import Record
from neutronid.core.spectra import Measurement, NeutronCount
from neutronid.core.version import VERSION
from neutronid.reduction.drift.result import Drift

if TYPE_CHECKING:
    import pyarrow as pa

UNCLASSIFIED, GAMMAS = "not classified", "gamma"
"""The last two cuts in `Reduction.lost`."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CalibratedDetector(Drawable):
    """The result of ``calibrate``."""

    detector: Detector
    coincidences: Coincidences | None = None
    edge_fits: tuple[EdgeFit, ...] = ()
    warnings: tuple[str, ...] = ()
    record: Record | None = None
    """The dates and checksums, if it was written, or an item or an operator was named."""
    written: tuple[Path, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reduction(Drawable):
    """A run's spectra, and how they came about."""

    measurement: Measurement
    """It has no spectra where the energy scale is unknown."""
    detector: Detector
    events: int
    """How many events were read; `event_table` gives the events themselves."""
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
    record: Record | None = None
    """The dates and checksums, if it was written, or an item or an operator was named."""
    written: tuple[Path, ...] = ()
    replay: Callable[[], "pa.Table"] | None = None
    """What `event_table` calls; None for a table of coincidences, which has no single events."""

    def to_dict(self) -> dict[str, Any]:
        """Return what ``reduce --json`` prints."""
        pairs = self.measurement.pairs
        scales = {each.label: each.calibration for each in self.detector.channels}
        scales |= {cell.name: cell.bar.calibration for cell in self.detector.cells if cell.bar}
        return {
            "format_version": FORMAT_VERSION,
            "neutronid_version": VERSION,
            "name": self.measurement.name,
            "events": self.events,
            "lost": dict(self.lost),
            "neutrons": self.neutrons,
            "neutron_count": self.neutron_count and asdict(self.neutron_count),
            "live_time_s": self.live_time_s,
            "calibrations": [_scale_entry(name, each) for name, each in scales.items() if each],
            "figures_of_merit": [
                {"label": each.label.lower(), "light_mevee": light, "value": value, "error": error}
                for each in self.psd_maps
                for light, (value, error) in each.merits().items()
            ],
            "pairs": pairs and pairs.to_dict(),
            "warnings": list(self.warnings),
            "record": self.record and self.record.to_dict(),
        }

    def event_table(self) -> "pa.Table":
        """Return every event as an Arrow table, with the columns of ``events.parquet``.

        A reduction keeps no events, so that its memory is bounded. Each call reads those that it
        wrote to ``output``, or else measures the run again with the fitted detector; the run must
        then be unchanged. The table takes about 45 bytes an event.

        Returns
        -------
        pyarrow.Table
            Its metadata hold the detector and the live time, so `neutronid.identify` takes it.
        """
        if self.replay is None:
            raise InputError("was not reduced from single events", self.measurement.name)
        return self.replay()


def _scale_entry(label: str, scale: Calibration) -> dict[str, Any]:
    fwhm = scale.resolution.fwhm_at_1_mevee if scale.resolution else None
    return {
        "label": label,
        "mevee_per_charge": scale.mevee_per_charge,
        "mevee_per_charge_error": scale.scale_error and scale.scale_error * scale.mevee_per_charge,
        "offset_mevee": scale.offset_mevee,
        "fwhm_at_1_mevee": fwhm,
        "fwhm_error": fwhm and scale.resolution_error and fwhm * scale.resolution_error,
    }
