"""Counts the flights from a start detector to the cells, and the tags that they give."""

import numpy as np

from neutronid.coincidences.double_scatter.array import bare_cells
from neutronid.coincidences.spectrum import TofTally
from neutronid.coincidences.start_stop.flash import USUAL_JITTER_NS, FlightFit, search_reach_ns
from neutronid.coincidences.start_stop.flights import GAMMA_TAG, NEUTRON_TAG, OFF_TIME, gated
from neutronid.core import coincidences as cuts
from neutronid.core.arrays import Floats
from neutronid.core.coincidences import Coincidences, Columns, Histogram, Pairs, TagCheck, Tags
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.core.errors import FitError, MissingFactError
from neutronid.core.spectra import TOF_EDGES_MEV, Spectrum
from neutronid.formats.stored.coincidences import start_stop_columns
from neutronid.physics import kinematics

_MOST_TAGS = 5_000_000
"""It bounds the tags' memory at under 100 MB, and is far more than training needs."""
_RANGE_MEV = (1.0, 20.0)
"""The widest range of energy that is fitted. Slower neutrons are seldom above threshold. This is a
judgement."""
_BINS, _TIME_BINS = 60, 600


class StartStopCounter:
    """The histograms and tags of a start-stop run, to which pairs are added as they are found.

    Parameters
    ----------
    fit
        The run's time zeros and windows.
    sample
        The pairs that they were fitted to, which set the histograms' ranges.
    acceptance
        That of each cell's neutron cut, with shape (cells, bins of the recoil spectrum).
    """

    def __init__(self, fit: FlightFit, sample: Pairs, acceptance: Floats) -> None:
        self.wiring, self.flights, self.flashes = fit.wiring, fit.flights, fit.flashes
        self.tally = TofTally(acceptance)
        self.tags: list[Tags] = []
        self.times = np.zeros(_TIME_BINS)
        self.off_time, self.dim_off_time = np.zeros((2, len(acceptance)))
        top_charge = 1.2 * _quantiles(sample.details["charge"][0], (0, 0.995))[1]
        self.start_edges = np.linspace(0, max(top_charge, 1), 2 * _BINS + 1)
        self.start_charges = np.zeros(2 * _BINS)
        # PSD is checked against the tags where it is weakest: in the dimmest third of the stops.
        tagged = sample.select(fit.flights.regions(sample) <= NEUTRON_TAG)
        self.dim_below = _quantiles(_sizes(tagged), (1 / 3, 1))[0]
        dim_psd = tagged.details["psd"][1][_sizes(tagged) <= self.dim_below]
        low, high = _quantiles(dim_psd, (0.002, 0.998))
        self.psd_edges = np.linspace(low, high + 1e-6, _BINS + 1)
        self.dim_psd = np.zeros((OFF_TIME + 1, 2, _BINS))
        self.dim_energies = np.zeros(len(TOF_EDGES_MEV) - 1)

    @property
    def reach_ns(self) -> float:
        """The longest time between a start and a stop that any of the windows needs."""
        flights = self.flights
        if self.wiring.settings.window_ns or np.isnan(flights.flash_ns).all():
            return search_reach_ns(self.wiring)
        after_ns = np.array([[self._time_edges_ns[0]], [self._time_edges_ns[-1]]])
        return float(np.ceil(np.nanmax(np.abs(flights.flash_ns + after_ns))))

    def add(self, pairs: Pairs) -> Columns:
        """Count some pairs, and return their rows for the table of coincidences.

        Parameters
        ----------
        pairs
            The coincidences.
        """
        flights, cells = self.flights, len(self.off_time)
        energies = flights.energies(pairs, self.wiring.settings.jitter_ns or USUAL_JITTER_NS)
        regions, time_ns = flights.regions(pairs), flights.after_flash_ns(pairs)
        self.tally.add(pairs, energies, slice(1, 2))
        is_off = (regions == OFF_TIME) & (flights.stop_cuts(pairs) == cuts.ACCEPTED)
        self.off_time += np.bincount(pairs.cell[1, is_off], minlength=cells)
        is_gated = gated(pairs, flights.settings)
        self.times += np.histogram(time_ns[is_gated & np.isfinite(time_ns)], self._time_edges_ns)[0]
        start_charge = np.nan_to_num(pairs.details["charge"][0], nan=-1)
        self.start_charges += np.histogram(start_charge, self.start_edges)[0]
        if sum(len(each.label) for each in self.tags) < _MOST_TAGS:
            self.tags.append(flights.tags(pairs))

        is_dim = (_sizes(pairs) <= self.dim_below) & is_gated & (pairs.details["flags"][1] == 0)
        psd, p_neutron = pairs.details["psd"][1], pairs.details["p_neutron"][1]
        is_classified = is_dim & np.isfinite(psd + p_neutron)
        rows = np.column_stack([regions, p_neutron >= 0.5, psd])[is_classified]
        limits = (0, OFF_TIME + 1), (0, 2), (self.psd_edges[0], self.psd_edges[-1])
        self.dim_psd += np.histogramdd(rows[rows[:, 0] <= OFF_TIME], self.dim_psd.shape, limits)[0]
        energy_mev = energies.energy_mev[is_dim & np.isfinite(energies.energy_mev)]
        self.dim_energies += np.histogram(energy_mev, TOF_EDGES_MEV)[0]
        is_dim_off = is_dim & (regions == OFF_TIME)
        self.dim_off_time += np.bincount(pairs.cell[1, is_dim_off], minlength=cells)
        return start_stop_columns(pairs, energies, self.wiring.cells, time_ns, regions, is_gated)

    def spectrum(self, live_time_s: float | None) -> Spectrum:
        """Return the time-of-flight spectrum, or raise the reason why there is none.

        Parameters
        ----------
        live_time_s
            The live time, if it is known.
        """
        flights, cells = self.flights, self.wiring.cells
        if np.isnan(flights.flash_ns).all():
            raise FitError(
                f"the gamma flash was not found among {self.tally.by_cut.sum():,} coincidences; "
                "count longer, or give the cell's time_offset_ns in the detector file"
            )
        if np.isnan(flights.path_cm).any():
            raise MissingFactError(
                "the flight path is unknown; give --distance-cm, or flight_path_cm in the "
                "detector file"
            )
        spectrometer = Spectrometer(
            kind="start_stop",
            cells=bare_cells(cells),
            clocks=tuple(np.where(np.isnan(flights.flash_ns), -1, 0).tolist()),
            flight_paths_cm=tuple(flights.path_cm.round(3).tolist()),
            thresholds_mevee=flights.light_mevee and (flights.light_mevee[0],) * 2,
            ceiling_mevee=flights.light_mevee[1] if flights.light_mevee else _RANGE_MEV[1],
            window_ns=flights.latest_ns,
            jitter_ns=self.wiring.settings.jitter_ns or USUAL_JITTER_NS,
        )
        low, high = flights.timed_range_mev
        band = max(low, self._least_mev), min(high, _RANGE_MEV[1])
        if band[1] - band[0] < 1:
            raise FitError(
                f"flights can be timed from {low:.3g} to {high:.3g} MeV, and the threshold passes "
                f"neutrons above {self._least_mev:.3g} MeV, which leaves no band; check "
                "--distance-cm, --window-ns and --tof-threshold-mevee"
            )
        accidentals = flights.accidentals(self.off_time)
        return self.tally.spectrum(spectrometer, band, accidentals, live_time_s)

    def result(self) -> Coincidences:
        """Return the counts, histograms and tags of the pairs so far."""
        flights, by_cut = self.flights, self.tally.by_cut
        is_timed = bool(np.isfinite(flights.flash_ns).any())
        off_ns = flights.off_time_ns[1] - flights.off_time_ns[0]
        on_ns = flights.latest_ns - flights.gamma_ns[1]
        has_start = self.wiring.settings.start is not None and self.start_charges.any()
        chance = float(self.off_time.sum() * on_ns / off_ns) if off_ns and is_timed else None
        start_charges = Histogram(edges=self.start_edges, counts=self.start_charges)
        return Coincidences(
            kind="start_stop",
            found=int(by_cut.sum()),
            window_ns=self.reach_ns if self.wiring.settings.start else None,
            by_cut=dict(zip(cuts.CUTS, by_cut.tolist(), strict=True)),
            accidentals=chance,
            times=Histogram(edges=self._time_edges_ns, counts=self.times) if is_timed else None,
            start_charges=start_charges if has_start else None,
            flashes=self.flashes,
            tag_check=self._tag_check() if is_timed else None,
            tags=self._joined_tags() if is_timed else None,
        )

    @property
    def _least_mev(self) -> float:
        """Return the neutron energy from which the spectrum may be fitted.

        Near the threshold, efficiency hangs on the light curve more than a template can know.
        """
        if self.flights.light_mevee is None:
            return _RANGE_MEV[0]
        cells = kinematics.with_scintillators(self.wiring.cells)
        least_mev = kinematics.least_proton_mev(cells, self.flights.light_mevee[0])
        return max(min(1.6 * least_mev, least_mev + 1), _RANGE_MEV[0])

    def _tag_check(self) -> TagCheck:
        flights = self.flights
        accidentals = flights.off_time_weights[:, None, None] * self.dim_psd[OFF_TIME]
        energies = self.dim_energies
        if (of_energies := flights.accidentals(self.dim_off_time)) is not None:
            energies = energies - of_energies
        spectrum = Histogram(edges=TOF_EDGES_MEV, counts=energies)
        return TagCheck(
            windows_ns=(flights.gamma_ns, flights.neutron_ns),
            psd_edges=self.psd_edges,
            counts=self.dim_psd[[GAMMA_TAG, NEUTRON_TAG]] - accidentals,
            energies=spectrum if self.dim_energies.any() else None,
        )

    def _joined_tags(self) -> Tags:
        index, label, weight = (
            np.concatenate([getattr(each, name) for each in self.tags])
            for name in ("event_index", "label", "weight")
        )
        order = np.argsort(index, kind="stable")
        return Tags(event_index=index[order], label=label[order], weight=weight[order])

    @property
    def _time_edges_ns(self) -> Floats:
        flights = self.flights
        marks_ns = (*flights.off_time_ns, flights.gamma_ns[0], flights.latest_ns)
        return np.linspace(min(marks_ns), max(marks_ns), _TIME_BINS + 1)


def _sizes(pairs: Pairs) -> Floats:
    light = pairs.light_mevee[1]
    return np.asarray(np.where(np.isnan(light), pairs.details["charge"][1], light))


def _quantiles(values: Floats, shares: tuple[float, float]) -> list[float]:
    known = values[np.isfinite(values)]
    return [float(each) for each in np.quantile(known, shares)] if len(known) else [0.0, 1.0]
