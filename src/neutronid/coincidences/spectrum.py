"""Time-of-flight spectra, counted as coincidences stream past."""

import numpy as np

from neutronid.core import binning
from neutronid.core import coincidences as cuts
from neutronid.core.arrays import Floats, Ints
from neutronid.core.coincidences import CUTS, Energies, Pairs
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.core.spectra import TOF_EDGES_MEV, Spectrum
from neutronid.reduction.spectrum.recoil import RECOIL_CENTRES_MEVEE, smoothed
from neutronid.reduction.spectrum.tally import BINS_PER_MEVEE

TOF_CENTRES_MEV = binning.centres(TOF_EDGES_MEV)
_ACCIDENTALS_LOG_WIDTH, _ACCEPTANCE_LOG_WIDTH = 0.08, 0.15
"""Sigmas in log energy, which trade the noise of these smooth curves against their detail. This is
a judgement."""


class TofTally:
    """The histograms of a time-of-flight spectrum, to which pairs are added as they are found.

    Parameters
    ----------
    acceptance
        That of each cell's neutron cut, with shape (cells, bins of the recoil spectrum).
    """

    def __init__(self, acceptance: Floats) -> None:
        self._acceptance = acceptance
        self.by_cut = np.zeros(len(CUTS), np.int64)
        self.by_first_cell = np.zeros((len(acceptance), len(TOF_CENTRES_MEV)))
        self.accidentals = np.zeros(len(TOF_CENTRES_MEV))
        self.recoils = np.zeros(acceptance.shape)
        """The hits that the spectrum holds, which the recoil spectrum must then leave out."""
        self._without_psd_cut = np.zeros(len(TOF_CENTRES_MEV))

    def add(self, pairs: Pairs, energies: Energies, hits: slice = slice(None)) -> None:
        """Count some pairs.

        Parameters
        ----------
        pairs
            The coincidences.
        energies
            Their neutrons' energies and their cuts.
        hits
            Which of a pair's two hits are in cells: both, or the stop alone.
        """
        on_time, accepted = pairs.weight > 0, energies.cut == cuts.ACCEPTED
        self.by_cut += np.bincount(energies.cut[on_time], minlength=len(CUTS))
        accepted &= energies.energy_mev < TOF_EDGES_MEV[-1]
        bins = TOF_EDGES_MEV.searchsorted(energies.energy_mev, "right") - 1
        np.add.at(self.accidentals, bins[accepted & ~on_time], -pairs.weight[accepted & ~on_time])
        counted = accepted & on_time
        cell, light = pairs.cell[hits, counted], _recoil_bins(pairs.light_mevee[hits, counted])
        np.add.at(self.by_first_cell, (cell[0], bins[counted]), 1)
        passing = self._acceptance[cell, light].prod(axis=0)
        np.add.at(self._without_psd_cut, bins[counted], 1 / np.maximum(passing, 0.05))
        once = np.arange(cell.size)
        if "event_index" in pairs.details:
            once = np.unique(pairs.details["event_index"][hits, counted], return_index=True)[1]
        if "p_neutron" in pairs.details:
            once = once[pairs.details["p_neutron"][hits, counted].ravel()[once] >= 0.5]
        np.add.at(self.recoils, (cell.ravel()[once], light.ravel()[once]), 1)

    def spectrum(
        self,
        spectrometer: Spectrometer,
        usable_band: tuple[float, float],
        accidentals: Floats | None,
        live_time_s: float | None,
    ) -> Spectrum:
        """Return the time-of-flight spectrum of the pairs so far.

        Parameters
        ----------
        spectrometer
            The geometry, thresholds and timing that shaped it.
        usable_band
            The range of energy that may be fitted, in MeV.
        accidentals
            The accidentals that are expected in each bin, if they were measured.
        live_time_s
            The live time, if it is known.
        """
        counts = self.by_first_cell.sum(axis=0)
        kept, whole = (
            smoothed(each, TOF_CENTRES_MEV, _ACCEPTANCE_LOG_WIDTH)
            for each in (counts, self._without_psd_cut)
        )
        low, high = np.ceil(10 * usable_band[0]) / 10, np.floor(10 * usable_band[1]) / 10
        return Spectrum(
            kind="tof",
            edges=TOF_EDGES_MEV,
            counts=counts,
            live_time_s=live_time_s,
            acceptance=((kept + 1e-9) / (whole + 1e-9)).round(6),
            accidentals=None if accidentals is None else accidentals.round(6),
            usable_band=(float(low), float(high)),
            spectrometer=spectrometer,
        )

    @property
    def smooth_accidentals(self) -> Floats:
        """The accidentals in each bin, from the off-time pairs, with their noise smoothed away."""
        return smoothed(self.accidentals, TOF_CENTRES_MEV, _ACCIDENTALS_LOG_WIDTH)


def _recoil_bins(light_mevee: Floats) -> Ints:
    """Return the hits' bins, rounded as the recoil spectrum rounds, so that the two agree."""
    place = np.nan_to_num(light_mevee).astype(np.float32) * np.float32(BINS_PER_MEVEE)
    return place.clip(0, len(RECOIL_CENTRES_MEVEE) - 1).astype(np.intp)
