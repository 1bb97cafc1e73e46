"""What a file can turn out to hold, short of a run or a neutron spectrum."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.runs import ReadOptions
from neutronid.core.spectra import Spectrum
from neutronid.formats.columns import conversion_for, find_name, listing
from neutronid.formats.spectrum_checks import check_spectrum

Axis: TypeAlias = Literal["pulse height", "PSD", "time"]
_AFTER_CUTS = "The file's live time is that after CoMPASS's cuts, and is not used."


@dataclass(frozen=True, kw_only=True)
class Unresolved:
    """A file that is understood, but whose events cannot be read until the user says more."""

    format: str
    need: str
    events: int | None = None
    columns: tuple[str, ...] = ()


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
    live_time_after_cuts: bool = False
    """It counts rejected events as dead time, so it is not the detector's."""
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not len(self.counts) or not np.isfinite(self.counts).all():
            raise InputError(f"spectrum {self.name} does not have a number in every channel")

    def light_edges(self, options: ReadOptions) -> Floats | None:
        """In MeVee, by the user's scale or else by the file's."""
        if self.axis == "pulse height" and (way := conversion_for("light_mevee", options)):
            channels = np.arange(len(self.counts) + 1.0)
            return way.convert(channels if self.raw_edges is None else self.raw_edges)
        return self.edges_mevee


@dataclass(frozen=True)
class Histograms:
    format: str
    histograms: tuple[Histogram, ...]

    def chosen(self, options: ReadOptions) -> Histogram:
        """The one that ``dataset`` names; else the first."""
        names = [histogram.name for histogram in self.histograms]
        name = find_name(options.dataset, names, "spectrum") if options.dataset else names[0]
        return self.histograms[names.index(name)]

    def needs(self, options: ReadOptions) -> list[str]:
        """What stands between the chosen histogram and a spectrum of neutron recoils."""
        histogram, needs = self.chosen(options), []
        if len(self.histograms) > 1 and not options.dataset:
            names = listing([h.name for h in self.histograms if h.axis == histogram.axis])
            needs.append(f"holds several spectra ({names}): choose one with --dataset NAME")
        if histogram.axis != "pulse height":
            return [*needs, f"holds counts against {histogram.axis}, not against pulse height"]
        if histogram.light_edges(options) is None:
            needs.append(
                "has no energy scale: give the MeVee of one channel with "
                "--convert light_mevee=SCALE[:OFFSET]"
            )
        if not options.neutrons_only:
            needs.append(
                "is not known to hold neutrons only: if gammas were cut away, "
                "say so with --neutrons-only"
            )
        return needs

    def to_spectrum(self, options: ReadOptions) -> Spectrum:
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
                live_time_s=None if histogram.live_time_after_cuts else histogram.live_time_s,
                warnings=histogram.warnings + (_AFTER_CUTS,) * histogram.live_time_after_cuts,
            )
        )
