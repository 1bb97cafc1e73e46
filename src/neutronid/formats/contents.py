"""What a file can turn out to hold, short of a run or a neutron spectrum."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.core.origin import RunDates
from neutronid.core.runs import Run
from neutronid.core.spectra import Spectrum
from neutronid.formats.columns import conversion_for, find_name, listing
from neutronid.formats.spectra.checks import check_spectrum

Axis: TypeAlias = Literal["pulse height", "PSD", "time"]
NEEDS_NEUTRONS_ONLY = (
    "is not known to hold neutrons only: if gammas were cut away, say so with --neutrons-only"
)
_AFTER_CUTS = (
    "The file's live time is not used: in a FILTERED spectrum, CoMPASS counts the events that its "
    "cuts removed as dead time. For a rate, give that of the RAW spectrum with --live-time-s."
)
_CLOSE_TO_REAL_TIME = 0.95
"""Keeps the error of a rate under 5 %, well below that of a cell's efficiency."""


@dataclass(frozen=True, kw_only=True)
class Unresolved:
    """A file that is understood, but whose events cannot be read until the user says more."""

    format: str
    need: str
    events: int | None = None
    columns: tuple[str, ...] = ()
    spectrum: Spectrum | None = None
    """The counts in the file, where only the particle that made them is in doubt."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Histogram:
    """A spectrum as an instrument saved it: of any particle, and perhaps with no energy scale."""

    name: str
    counts: Floats
    title: str = ""
    axis: Axis = "pulse height"
    raw_edges: Floats | None = None
    """On the file's own axis; None for channels counted from 0."""
    edges_mevee: Floats | None = None
    live_time_s: float | None = None
    real_time_s: float | None = None
    dates: RunDates | None = None
    live_time_after_cuts: bool = False
    """It counts rejected events as dead time, so it is not the detector's."""
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.counts) or not np.isfinite(self.counts).all():
            raise InputError(f"spectrum {self.name} does not have a number in every channel")

    @property
    def exposure_s(self) -> float | None:
        """The time that a rate may rest on.

        The detector's live time lies between a live time after cuts and the real time, so it is
        known only where those two nearly agree.
        """
        live_s, real_s = self.live_time_s, self.real_time_s
        if not self.live_time_after_cuts:
            return live_s
        return real_s if live_s and real_s and live_s >= _CLOSE_TO_REAL_TIME * real_s else None

    @property
    def all_warnings(self) -> tuple[str, ...]:
        """The reader's warnings, and one for a live time that cannot be used."""
        return self.warnings + (_AFTER_CUTS,) * bool(self.live_time_s and not self.exposure_s)

    def light_edges(self, options: ReadOptions) -> Floats | None:
        """Return the edges in MeVee, by the user's scale or else the file's; None without one.

        Parameters
        ----------
        options
            What the user said about how to read it.
        """
        if self.axis == "pulse height" and (way := conversion_for("light_mevee", options)):
            channels = np.arange(len(self.counts) + 1.0)
            return way.convert(channels if self.raw_edges is None else self.raw_edges)
        return self.edges_mevee


@dataclass(frozen=True)
class Histograms:
    """The spectra in one file of an instrument."""

    format: str
    histograms: tuple[Histogram, ...]

    def chosen(self, options: ReadOptions) -> Histogram:
        """Return the histogram that ``dataset`` names, or else the first.

        Parameters
        ----------
        options
            What the user said about how to read it.
        """
        names = [histogram.name for histogram in self.histograms]
        name = find_name(options.dataset, names, "spectrum") if options.dataset else names[0]
        return self.histograms[names.index(name)]

    def needs(self, options: ReadOptions) -> list[str]:
        """Return what the user must add for the chosen histogram to be a recoil spectrum.

        Parameters
        ----------
        options
            What the user said about how to read it.
        """
        histogram, needs = self.chosen(options), []
        if len(self.histograms) > 1 and not options.dataset:
            names = listing([h.name for h in self.histograms if h.axis == histogram.axis])
            needs.append(f"holds several spectra ({names}): choose one with --dataset NAME")
        if histogram.axis != "pulse height":
            return [*needs, f"holds counts against {histogram.axis}, not against pulse height"]
        if histogram.light_edges(options) is None:
            needs.append(
                f"has no energy scale: give the MeVee of {_unit_of_axis(histogram)} with "
                "--convert light_mevee=SCALE[:OFFSET], or a check source's spectrum with "
                "--calibration NUCLIDE=PATH"
            )
        if not options.neutrons_only:
            needs.append(NEEDS_NEUTRONS_ONLY)
        return needs

    def to_spectrum(self, options: ReadOptions) -> Spectrum:
        """Return the chosen histogram as a spectrum of neutron recoils.

        Parameters
        ----------
        options
            What the user said about how to read it.
        """
        histogram = self.chosen(options)
        edges, needs = histogram.light_edges(options), self.needs(options)
        if needs or edges is None:
            raise MissingFactError("; ".join(needs))
        # An offset puts the first channels below zero light.
        first = min(int(np.searchsorted(edges, 0.0)), len(edges) - 2)
        way = conversion_for("counts", options)
        return check_spectrum(
            Spectrum(
                edges=edges[first:],
                counts=(way.convert(histogram.counts) if way else histogram.counts)[first:],
                live_time_s=histogram.exposure_s,
                dates=histogram.dates,
                warnings=histogram.all_warnings,
            )
        )


def _unit_of_axis(histogram: Histogram) -> str:
    """A scale applies to the file's own axis, on which a bin need not be one unit wide."""
    edges = histogram.raw_edges
    if edges is None or np.allclose(np.diff(edges), 1):
        return "one channel"
    return (
        f"one unit of its axis, which runs from {edges[0]:g} to {edges[-1]:g} "
        "(1 if that is in MeVee, 0.001 if in keVee),"
    )


Contents: TypeAlias = Run | Spectrum | Histograms | Unresolved
