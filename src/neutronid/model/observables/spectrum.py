"""What recoil and time-of-flight spectra share as observables: templates, and a fit range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.core.binning import rebinned
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.model.arrays import GAMMAS, MEASURED_BACKGROUND
from neutronid.model.backgrounds import smoothed
from neutronid.model.fit_range import FitRange, RangeRules, choose_range
from neutronid.model.folding import folded, neutrons_of, plain_response
from neutronid.model.observables.base import BackgroundCounts, Candidate, Observable
from neutronid.model.response import TYPICAL_RESOLUTION, curve_of, floor_of, response_of
from neutronid.reduction.exposure.efficiency import cell_factor, relative_efficiency

_BACKGROUND_DRIFT = 0.05
"""How far a measured background may have changed by the time of the run. Cosmic neutrons move by
0.7 % for each hPa of air pressure."""
_ACCIDENTALS_ERROR = 0.1
"""Relative, for rates that were not steady during the run. A judgement."""


@dataclass(kw_only=True, eq=False)
class SpectrumObservable(Observable):
    """A spectrum of neutron counts, which is compared with templates of its kind."""

    name: ClassVar[str]
    """The kind, in prose."""
    rules: ClassVar[RangeRules]
    is_light: ClassVar[bool]
    """Whether its axis is the light of recoils, and not the energy of neutrons."""
    fault_gain: ClassVar[float]
    """The standard deviation of the log of its scale, in a detector with a fault."""

    fit_range: FitRange
    run: Measurement
    is_exact: bool
    """Whether templates are taken as exact, with no modelled background."""
    is_placed: bool = True
    """Whether the distance of every run in the fit is known."""
    background_templates: Sequence[Template] = ()

    @classmethod
    def of(
        cls,
        spectrum: Spectrum,
        run: Measurement,
        templates: Sequence[Template],
        options: FitOptions,
        is_exact: bool,
    ) -> Self:
        """Choose a spectrum's fit range, and make it an observable.

        Parameters
        ----------
        spectrum, run
            The spectrum, and the measurement that holds it.
        templates
            All those of its kind, backgrounds included.
        options, is_exact
            The fit's options, and whether its model takes templates as exact.
        """
        sources = [template for template in templates if not template.is_background]
        asked = getattr(options, cls.rules.option)
        fit_range = choose_range(spectrum, sources, asked, cls.rules, is_exact)
        own, idle = len(spectrum.cells), len(spectrum.idle_cells)
        cells = f"{own} of the detector's {own + idle} cells" if idle else f"{own} cells"
        return cls(
            counts=fit_range.merged(fit_range.spectrum.counts),
            edges=fit_range.edges,
            label=run.name,
            live_time_s=spectrum.live_time_s,
            run=run,
            notes=(*fit_range.notes, *[f"The counts are from {cells}."] * (own + idle > 1)),
            warnings=fit_range.warnings,
            blind_spots=fit_range.blind_spots,
            fit_range=fit_range,
            is_exact=is_exact,
            background_templates=[template for template in templates if template.is_background],
        )

    @property
    def spectrum(self) -> Spectrum:
        """The whole spectrum, less any peaks that were taken out."""
        return self.fit_range.spectrum

    def expected(self, source: Candidate) -> Floats:
        """Return a template's counts after the cuts."""
        template = source.templates[self.kind]
        counts = self._accepted(template)
        if not self.is_exact or template.origin == "physics":
            counts = counts + floor_of(template, counts, self.edges)
        geometry = self._geometry(template)
        if geometry is None:
            geometry = (self.run.distance_cm or 1.0) ** -2 if self.is_placed else 1.0
        return counts * geometry * self._cell_factor(template) * (self.live_time_s or 1.0)

    def scale(self, source: Candidate) -> Literal["per_emitted", "per_fluence", "shape"]:
        """Say how the template is normalised, once any distance is applied."""
        template = source.templates[self.kind]
        return "per_emitted" if self._geometry(template) else template.normalisation

    def coverage(self, source: Candidate) -> tuple[float, float]:
        """Return the shares of the template that pass the cuts in the fit range, and lie above."""
        template = source.templates[self.kind]
        above = curve_of(template, self.spectrum.resolution).between(np.r_[self.edges[-1], np.inf])
        total = float(template.values.sum())
        return float(self._accepted(template).sum()) / total, float(above[0]) / total

    def response(self, source: Candidate) -> Floats:
        """Return how the template changes with resolution and gain."""
        return response_of(source.templates[self.kind], self.fit_range)

    def folding(self, source: Candidate) -> tuple[Floats, Floats] | None:
        """Return the template's own neutrons and response, or else those of plain physics."""
        if source.family == GAMMAS:
            return None
        template, plain = source.templates[self.kind], plain_response(self.is_light)
        is_smeared = template.response is not None and template.resolution is None
        resolution = self.spectrum.resolution or template.resolution or TYPICAL_RESOLUTION
        matrix = folded(
            template.response or plain, self.fit_range, None if is_smeared else resolution
        )
        return neutrons_of(template, plain), matrix

    def backgrounds(self) -> dict[str, BackgroundCounts]:
        """Return a measured background and accidentals, where there are any."""
        measured = next((each for each in self.run.background if each.kind == self.kind), None)
        found = {MEASURED_BACKGROUND: self._measured(measured)} if measured else {}
        if self.spectrum.accidentals is not None:
            counts = self.fit_range.merged(np.nan_to_num(self.spectrum.accidentals))
            if counts.sum() > 0:
                known = self.spectrum.accidentals_error or _ACCIDENTALS_ERROR
                error = np.hypot(known, 1 / np.sqrt(1 + counts.sum()))
                found["accidentals"] = BackgroundCounts(smoothed(counts, self.edges, 0.1)[0], error)
        return found

    def _accepted(self, template: Template) -> Floats:
        return curve_of(template, self.spectrum.resolution).accepted(self.fit_range)

    def _geometry(self, template: Template) -> float | None:
        """Return the factor from a template's values to counts per emitted neutron, if known."""
        distance_cm = self.run.distance_cm
        if template.normalisation == "per_emitted":
            return ((template.distance_cm or distance_cm) / distance_cm) ** 2 if distance_cm else 1
        if template.normalisation == "per_fluence" and distance_cm and self.is_placed:
            return 1 / (4 * math.pi * (distance_cm + template.depth_cm) ** 2)
        return None

    def _cell_factor(self, template: Template) -> float:
        return cell_factor(self.spectrum, template)

    def _measured(self, background: Spectrum) -> BackgroundCounts:
        if not (self.live_time_s and background.live_time_s):
            raise MissingFactError(
                "a background needs the live time of both runs: give --live-time-s, "
                "or put '# live_time_s: ...' at the top of each spectrum"
            )
        if not np.all(np.isfinite(background.counts) & (background.counts >= 0)):
            raise InputError("the background's counts must be finite and not negative")
        if background.edges[0] > self.edges[0] + 1e-6:
            raise InputError(
                f"the background must reach down to {self.edges[0]:g} {self.unit}, "
                "where the fit range starts"
            )
        kept = background.counts * self.fit_range.is_open(background.edges)
        counts = rebinned(kept, background.edges, self.edges)
        smooth, behind_each = smoothed(counts, self.edges)
        smooth *= self.live_time_s / background.live_time_s
        smooth *= relative_efficiency(self.spectrum, background)
        error = np.hypot(1 / np.sqrt(1 + counts.sum()), 0 if self.is_exact else _BACKGROUND_DRIFT)
        return BackgroundCounts(smooth, error, smooth**2 / behind_each)
