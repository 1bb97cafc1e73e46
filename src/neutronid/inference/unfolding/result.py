"""What an unfolding finds."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neutronid.core.arrays import Floats
from neutronid.core.drawing import Drawable
from neutronid.core.errors import InputError
from neutronid.core.origin import Record
from neutronid.core.spectra import Measurement
from neutronid.core.version import VERSION
from neutronid.inference.result import EnergyScale, SpectrumFit, goodness_entries
from neutronid.physics.shields import GROUP_EDGES_MEV
from neutronid.reduction.result import Reduction

Interval = tuple[float, float]


class GroupValues(NamedTuple):
    """A value for each group of energy, with its central 90 % interval."""

    value: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Unfolding(Drawable):
    """The neutron spectrum at the detector. Every figure is for the neutrons above the threshold.

    Intervals are central 90 %, and include the errors of the detector's response.
    """

    name: str
    sentence: str
    """The result in plain words."""
    has_neutrons: bool
    """Whether there is more than background. If not, the rates are zero with an upper limit."""
    threshold_mev: float
    resolved_mev: float
    """Faster neutrons are counted, but the fit range ends too low to show their energies."""
    mean_energy_mev: float | None
    mean_energy_interval_mev: Interval | None
    fluence_rate_per_cm2_s: float | None
    fluence_rate_interval_per_cm2_s: Interval | None
    dose_rate_usv_per_h: float | None
    dose_rate_interval_usv_per_h: Interval | None
    """Of ambient dose equivalent H*(10). Rates need a live time and an absolute response."""
    edges_mev: Floats
    """Of the groups in which the spectrum is reported, from the threshold up."""
    samples: Floats
    """The estimate and then draws of the posterior, as fluence rates in 0.05 MeV groups."""
    fits: tuple[SpectrumFit, ...]
    warnings: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Those of the warnings that are about the unfolding itself, and not about the run."""
    notes: tuple[str, ...] = ()
    """What was assumed."""
    energy_scale: EnergyScale | None = None
    """What the run's own Compton edges say, if it shows any."""
    measurements: tuple[Measurement, ...] = ()
    """The whole spectra of each input, on the energy scale that was used."""
    reductions: tuple[Reduction, ...] = ()
    """Of those inputs that were runs."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """These two hold JSON values."""
    record: Record | None = None
    """The dates and checksums, if it was written, or an item or an operator was named."""
    written: tuple[Path, ...] = ()

    def shares(self, edges_mev: ArrayLike | None = None) -> GroupValues:
        """Return each group's share of the fluence in all the groups.

        Parameters
        ----------
        edges_mev
            Rising edges from the threshold up; by default `edges_mev`.
        """
        grouped = self._grouped(edges_mev)
        return with_interval(grouped / (grouped.sum(axis=1, keepdims=True) + 1e-300))

    def fluence_rates(self, edges_mev: ArrayLike | None = None) -> GroupValues | None:
        """Return the neutrons per cm2 and second in each group, or None if rates are unknown.

        Parameters
        ----------
        edges_mev
            Rising edges from the threshold up; by default `edges_mev`.
        """
        is_known = self.fluence_rate_per_cm2_s is not None
        return with_interval(self._grouped(edges_mev)) if is_known else None

    def columns(self) -> dict[str, Floats]:
        """Return the columns of ``fluence.csv``, which has no rows if there are no neutrons."""
        columns = {"low_mev": self.edges_mev[:-1], "high_mev": self.edges_mev[1:]}
        columns |= zip(("share", "share_lower", "share_upper"), self.shares(), strict=True)
        if rates := self.fluence_rates():
            names = (f"fluence_rate{end}_per_cm2_s" for end in ("", "_lower", "_upper"))
            columns |= zip(names, rates, strict=True)
        return columns if self.has_neutrons else {name: v[:0] for name, v in columns.items()}

    def to_dict(self) -> dict[str, Any]:
        """Return what ``unfold --json`` prints."""
        return {
            "format_version": 1,
            "neutronid_version": VERSION,
            **{name: getattr(self, name) for name in _PLAIN_FIELDS},
            "spectrum": {name: values.tolist() for name, values in self.columns().items()},
            "energy_scale": self.energy_scale and asdict(self.energy_scale),
            "warnings": list(self.warnings),
            "notes": list(self.notes),
            "bands": [
                {"label": fit.label, "kind": fit.kind, "limits": fit.edges[[0, -1]].tolist()}
                for fit in self.fits
            ],
            "goodness_of_fit": goodness_entries(self.fits),
            "reductions": [run.to_dict() for run in self.reductions],
            "settings": dict(self.settings),
            "inputs": dict(self.inputs),
            "record": self.record and self.record.to_dict(),
        }

    def _grouped(self, edges_mev: ArrayLike | None) -> Floats:
        edges = self.edges_mev if edges_mev is None else np.asarray(edges_mev, float)
        if edges.ndim != 1 or len(edges) < 2 or not np.all(np.diff(edges) > 0):
            raise InputError("the groups need two or more edges, in rising order")
        if edges[0] < self.threshold_mev - 1e-9:
            raise InputError(f"nothing is known below the threshold of {self.threshold_mev:g} MeV")
        return regrouped(self.samples, edges)


_PLAIN_FIELDS = (
    "name",
    "sentence",
    "has_neutrons",
    "threshold_mev",
    "resolved_mev",
    "mean_energy_mev",
    "mean_energy_interval_mev",
    "fluence_rate_per_cm2_s",
    "fluence_rate_interval_per_cm2_s",
    "dose_rate_usv_per_h",
    "dose_rate_interval_usv_per_h",
)


def regrouped(samples: Floats, edges_mev: Floats) -> Floats:
    """Return spectra in other groups.

    Parameters
    ----------
    samples, edges_mev
        A row in the fine groups for each spectrum, and the edges of the other groups.
    """
    below = np.clip(
        (edges_mev - GROUP_EDGES_MEV[:-1, None]) / np.diff(GROUP_EDGES_MEV)[:, None], 0, 1
    )
    return np.asarray(samples @ np.diff(below))


def with_interval(samples: Floats) -> GroupValues:
    """Return the estimate, and an interval that is widened to hold it where it does not.

    Parameters
    ----------
    samples
        The estimate, followed by the draws.
    """
    lower, upper = np.quantile(samples[1:], (0.05, 0.95), axis=0)
    return GroupValues(samples[0], np.minimum(lower, samples[0]), np.maximum(upper, samples[0]))
