"""Neutron pulse heights as an observable."""

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import rebinned
from neutronid.core.spectra import LEAKAGE_ERROR, Spectrum
from neutronid.model.arrays import MEASURED_BACKGROUND, KnownCounts
from neutronid.model.backgrounds import COSMIC, NEGLIGIBLE_COUNTS, STRAY_COUNTS, cosmic, smoothed
from neutronid.model.fit_range import RangeRules
from neutronid.model.observables.base import BackgroundCounts, Candidate
from neutronid.model.observables.spectrum import SpectrumObservable
from neutronid.reduction.spectrum.trimming import RECOIL_BIN_MEVEE, without_artefacts

_COSMIC_PER_S = 0.02
"""Above 0.2 MeVee in a 51 mm cell at sea level, by the cosmic template, for a bank without one."""
_MARGIN = 1.5
"""The prior mean of a predicted background over the prediction, to err against a false source."""
_COSMIC_PER_GAMMA = 3e-4
"""Without a live time, the room's own gammas are the only clock: 70 a second in that cell."""
_STRAY_SHARE, _TAIL_SHARE, _PILE_UP_SHARE = 2e-4, 1e-3, 1e-3
"""Prior means: stray events over the counts, gammas that pass the cut although a Gaussian band says
that they cannot, and pile-up over the events. They keep studies/gamma_runs.py free of sources."""
_UNKNOWN_LEAK_SHARE = 0.01
"""Of the counts, where the gammas are unknown. Cuts are usually set to leak about this much."""
_UNRESOLVED_S = 1e-7
"""Two pulses closer than this may be taken for one: a third of the usual gate."""


class Recoil(SpectrumObservable):
    """The light of the events that pass the neutron cut."""

    kind = name = "recoil"
    unit, axis_label, range_option = "MeVee", "Light (MeVee)", "band_mevee"
    # Below 0.1 MeVee, light from carbon and the light curve itself are too poorly known.
    rules = RangeRules(
        range_option, unit, (0.1, 15), (0.1, 3.5), RECOIL_BIN_MEVEE, without_artefacts
    )
    fault_gain = 0.1
    is_light = has_supple_backgrounds = True

    @property
    def whole(self) -> Spectrum:
        """The spectrum as the run gave it."""
        return next(each for each in self.run.spectra if each.kind == self.kind)

    def effective_area_cm2(self, source: Candidate) -> float | None:
        """Return a source's counts for one neutron on each cm2 of the cells, if that is known.

        Parameters
        ----------
        source
            The candidate.
        """
        template = source.templates[self.kind]
        if template.normalisation != "per_fluence":
            return None
        return float(self._accepted(template).sum()) * self._cell_factor(template)

    def backgrounds(self) -> dict[str, BackgroundCounts]:
        """Return those of any spectrum, with cosmic neutrons, pile-up and leaked gammas."""
        found, spectrum, merged = super().backgrounds(), self.spectrum, self.fit_range.merged
        if self.is_exact:
            return found
        gammas = None if spectrum.gamma_counts is None else np.nan_to_num(spectrum.gamma_counts)
        found[COSMIC] = self._cosmic(gammas, MEASURED_BACKGROUND in found)
        found["pile-up"] = BackgroundCounts(self._pile_up(gammas))
        if gammas is None:
            # Bands merge towards low light, whatever the detector.
            total = 0.5 + _UNKNOWN_LEAK_SHARE * self.counts.sum()
            found["gamma leakage"] = BackgroundCounts(total * -np.diff(np.exp(-self.edges / 0.25)))
        else:
            tail = _TAIL_SHARE * smoothed(merged(gammas), self.edges)[0]
            found["gamma tail"] = BackgroundCounts(tail)
        if spectrum.gamma_leakage is not None:
            leak = merged(np.nan_to_num(spectrum.gamma_leakage))
            predicted = KnownCounts(float(leak.sum()), LEAKAGE_ERROR * float(leak.sum()))
            found["gamma leakage"] = BackgroundCounts(_MARGIN * leak, predicted=predicted)
        return found

    def _cosmic(self, gammas: Floats | None, is_measured: bool) -> BackgroundCounts:
        rates = -_COSMIC_PER_S * np.diff((0.4 / (self.edges + 0.2)) ** 0.4)
        known = [self._accepted(t) * self._cell_factor(t) for t in self.background_templates]
        # A little of the plain curve stays, for stray events above the template's end.
        rates = (
            rates / 50 + np.sum(known, axis=0) if known else rates * (len(self.spectrum.cells) or 1)
        )
        if is_measured:
            total = 0.1
        elif self.live_time_s:
            total = _MARGIN * self.live_time_s * rates.sum()
        else:
            total = STRAY_COUNTS + _COSMIC_PER_GAMMA * (0 if gammas is None else gammas.sum())
        prior = total + _STRAY_SHARE * self.counts.sum() + NEGLIGIBLE_COUNTS
        return cosmic(prior * rates / rates.sum(), total if self.live_time_s else 0.0)

    def _pile_up(self, gammas: Floats | None) -> Floats:
        """Fold the spectrum with itself: two pulses taken for one have the tail of a neutron."""
        events = self.spectrum.counts + (0 if gammas is None else gammas)
        total = float(events.sum())
        if total == 0:
            return np.zeros(len(self.counts))
        grid = np.arange(0, self.edges[-1] + 0.1, RECOIL_BIN_MEVEE)
        single = rebinned(events, self.spectrum.edges, grid) / total
        # Only pulses in the same cell pile up.
        rate_per_s = total / (self.live_time_s or np.inf) / (len(self.spectrum.cells) or 1)
        share = _PILE_UP_SHARE + min(_UNRESOLVED_S * rate_per_s, 0.05)
        double = np.convolve(np.convolve(single, single), [0.5, 0.5])[: len(single)]
        return np.clip(rebinned(share * total * double, grid, self.edges), 0, None)
