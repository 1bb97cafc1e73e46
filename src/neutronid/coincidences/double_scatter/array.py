"""Double scatters in an array (arXiv:2512.10044, Appendix C): its timing, and then its pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neutronid.coincidences.bars.fit import Cells
from neutronid.coincidences.building import pairs as pairing
from neutronid.coincidences.building.order import Stretch
from neutronid.coincidences.building.pairs import Windows, between_cells, delays_ps
from neutronid.coincidences.building.wiring import Wiring
from neutronid.coincidences.direction.sample import with_pairs
from neutronid.coincidences.spectrum import TofTally
from neutronid.coincidences.timing.offsets import Timing, fit_timing
from neutronid.coincidences.timing.peaks import SEARCH_NS, recorded_reach
from neutronid.core.arrays import Floats
from neutronid.core.coincidences import (
    ACCEPTED,
    CUTS,
    Coincidences,
    Columns,
    Histogram,
    Pairs,
    PairSample,
)
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.spectrometer import LONGEST_WINDOW_NS, Spectrometer, TimeOfFlight
from neutronid.core.errors import FitError, InputError
from neutronid.core.spectra import Spectrum
from neutronid.formats.stored.coincidences import double_scatter_columns
from neutronid.physics import kinematics
from neutronid.physics.scintillators import scintillator_of

_PAPER_JITTER_NS = 0.27
"""The sigma of a flight time where none is stated or fitted. It is the time resolution between two
bars that arXiv:2512.10044 quotes, read as a standard deviation."""
_LEAST_ENERGY_OVER_THRESHOLDS = 1.5
"""Near the sum of the two thresholds, the spectrum shows them more than it does the source. This is
a judgement."""
_HIGHEST_MEV = 20.0
"""The top of the fit range. No common source has faster neutrons."""
_FAR_CM = 1000.0
"""Stands for an unknown distance when gammas are timed: far enough for parallel rays."""
_TIME_BINS = 60
_LEAST_PAIRED_SHARE = 5e-4
"""Even a sparse array has this many coincidences for each hit. This is a judgement."""


@dataclass(frozen=True, eq=False)
class TimedCells:
    """An array with its time offsets fitted, each cell's clock, and the gammas' residual times."""

    cells: Cells
    clocks: tuple[int, ...]
    gamma_times: Histogram | None
    warnings: tuple[str, ...]


def time_cells(cells: Cells, samples: Sequence[Columns]) -> TimedCells:
    """Fit an array's time offsets and jitter to the gammas that light two cells.

    Parameters
    ----------
    cells
        The fitted array.
    samples
        Tables of pulses with the files' own stamps. Each in turn fills in the offsets that are
        missing, and checks the others.
    """
    _require_places(cells.wiring.cells)
    working = np.isin(np.arange(len(cells.wiring.cells)), cells.working)
    warnings: list[str] = []
    for stamped in samples:
        wiring, hits = cells.wiring, cells.sample_hits(stamped)
        is_gamma = (hits["flags"] == 0) & ~(hits["p_neutron"] >= 0.5)
        rows = between_cells(hits, is_gamma, (working - 1).tolist(), 0, round(1000 * SEARCH_NS))
        gammas = pairing.on_time_pairs(hits, rows, wiring)
        timing = fit_timing(gammas, wiring.cells, working, source_cm(wiring, _FAR_CM))
        wiring = wiring.with_offsets(timing.offsets_ns)
        if timing.jitter_ns and wiring.settings.jitter_ns is None:
            constant_ns, photon_ns = timing.jitter_ns
            wiring = wiring.with_settings(jitter_ns=constant_ns, photon_jitter_ns=photon_ns)
        if timing.moved:
            warnings.append(
                f"The gammas contradict the time offsets of {_names(wiring.cells, timing.moved)}, "
                "so the offsets were fitted again."
            )
        cells = replace(cells, wiring=wiring)
    reach_ns = 5 * np.median(np.abs(np.r_[timing.residuals_ns, 0.1])).clip(0.1, 4) + 1
    counts, edges = np.histogram(timing.residuals_ns, _TIME_BINS, (-reach_ns, reach_ns))
    times = Histogram(edges=edges, counts=counts.astype(float)) if counts.any() else None
    return TimedCells(cells, timing.clocks, times, (*warnings, *_clock_warnings(cells, timing)))


def source_cm(wiring: Wiring, unknown_distance_cm: float = np.nan) -> Floats:
    """Return the source's x, y and z: as stated, or else on the array's axis, in front of it.

    Parameters
    ----------
    wiring
        The map from channels to cells.
    unknown_distance_cm
        The distance to take if the detector states none.
    """
    if stated_cm := wiring.detector.source_cm or wiring.settings.source_cm:
        return np.array(stated_cm)
    low_cm, high_cm = kinematics.bounds_cm(wiring.cells)
    distance_cm = wiring.detector.distance_cm or unknown_distance_cm
    return np.array([*(low_cm + high_cm)[:2] / 2, low_cm[2] - distance_cm])


def array_spectrometer(
    cells: Sequence[Cell],
    settings: TimeOfFlight,
    clocks: Sequence[int],
    thresholds_mevee: tuple[float, float],
    ceiling_mevee: float,
) -> Spectrometer:
    """Return the description of an array from which double-scatter templates are made.

    Parameters
    ----------
    cells
        The detector's cells.
    settings
        The time-of-flight settings.
    clocks
        The number of each cell's clock, or -1 for a cell that is left out.
    thresholds_mevee
        The least light of the first and of the second hit.
    ceiling_mevee
        The most light of either.
    """
    window_ns = settings.window_ns or kinematics.longest_flight_ns(cells, thresholds_mevee[1])
    return Spectrometer(
        kind="double_scatter",
        cells=bare_cells(cells),
        clocks=tuple(clocks),
        position_errors_cm=tuple(map(_position_error_cm, cells)),
        thresholds_mevee=thresholds_mevee,
        ceiling_mevee=ceiling_mevee,
        window_ns=round(min(window_ns, LONGEST_WINDOW_NS), 2),
        jitter_ns=_PAPER_JITTER_NS if settings.jitter_ns is None else settings.jitter_ns,
        photon_jitter_ns=settings.photon_jitter_ns,
        largest_error=settings.largest_error,
    )


def bare_cells(cells: Sequence[Cell]) -> tuple[Cell, ...]:
    """Return cells with their materials and places alone, and nothing of their read-out.

    Parameters
    ----------
    cells
        The detector's cells.
    """
    bare = {"channels": (), "time_offset_ns": None, "bar": None}
    return tuple(cell.model_copy(update=bare) for cell in cells)


@dataclass(eq=False)
class DoubleScatterCounter:
    """The histograms of a run's or a table's double scatters."""

    spectrometer: Spectrometer
    tally: TofTally
    has_off_time: bool
    times: Floats = field(default_factory=lambda: np.zeros(_TIME_BINS))
    sample: PairSample | None = None

    def add(self, pairs: Pairs) -> Columns:
        """Count some pairs, and return their rows for the table of coincidences.

        Parameters
        ----------
        pairs
            The coincidences.
        """
        energies = kinematics.double_scatter(pairs, self.spectrometer)
        self.tally.add(pairs, energies)
        self.sample = with_pairs(self.sample, pairs.select(energies.cut == ACCEPTED))
        self.times += np.histogram(pairs.dt_ns[pairs.weight > 0], self._time_edges_ns)[0]
        return double_scatter_columns(pairs, energies)

    def spectrum(self, live_time_s: float | None) -> Spectrum:
        """Return the time-of-flight spectrum, or raise a `FitError` if thresholds leave no range.

        Parameters
        ----------
        live_time_s
            The live time, if it is known.
        """
        spectrometer = self.spectrometer
        cells, thresholds = spectrometer.cells, spectrometer.thresholds_mevee or ()
        least_mev = sum(kinematics.least_proton_mev(cells, light) for light in thresholds)
        band = min(_LEAST_ENERGY_OVER_THRESHOLDS * least_mev, least_mev + 1), _HIGHEST_MEV
        if band[0] > _HIGHEST_MEV - 1:
            raise FitError(
                f"hits of {max(thresholds):g} MeVee and more take neutrons of over "
                f"{_HIGHEST_MEV - 1:g} MeV; check the unit of light, and --tof-threshold-mevee"
            )
        accidentals = self.tally.smooth_accidentals if self.has_off_time else None
        return self.tally.spectrum(spectrometer, band, accidentals, live_time_s)

    def result(self) -> Coincidences:
        """Return the counts and histograms of the pairs so far."""
        tally = self.tally
        materials = np.array([scintillator_of(cell).name for cell in self.spectrometer.cells])
        by_material = {
            name: tally.by_first_cell[materials == name].sum(axis=0)
            for name in dict.fromkeys(materials.tolist())
        }
        return Coincidences(
            kind="double_scatter",
            found=int(tally.by_cut.sum()),
            window_ns=self.spectrometer.window_ns,
            by_cut=dict(zip(CUTS, tally.by_cut.tolist(), strict=True)),
            accidentals=float(tally.accidentals.sum()) if self.has_off_time else None,
            times=Histogram(edges=self._time_edges_ns, counts=self.times),
            by_scintillator=by_material if len(by_material) > 1 else {},
            sample=self.sample,
        )

    @property
    def _time_edges_ns(self) -> Floats:
        return np.linspace(0, self.spectrometer.window_ns, _TIME_BINS + 1)


@dataclass(frozen=True, eq=False)
class DoubleScatterFinder:
    """The windows and the counter with which each stretch of a run is searched for flights."""

    wiring: Wiring
    counter: DoubleScatterCounter
    windows: Windows
    is_triggered: bool
    """Whether the run recorded little else than coincidences."""

    @classmethod
    def fit(
        cls, cells: Cells, hits: Columns, spectrometer: Spectrometer, acceptance: Floats
    ) -> "DoubleScatterFinder":
        """Return a finder with the off-time windows that a run recorded.

        It raises a `FitError` if the cells have no coincidences beyond chance.

        Parameters
        ----------
        cells
            The fitted array.
        hits
            The hits of a sample of the run, in order of time.
        spectrometer
            The array's thresholds, clocks and window.
        acceptance
            That of each cell's neutron cut, with shape (cells, bins of the recoil spectrum).
        """
        if max(spectrometer.clocks) < 0:
            raise FitError(
                "no two cells have gamma coincidences to time them by; calibrate on a longer run, "
                "or give each cell its time_offset_ns in the detector file"
            )
        windows, good = Windows(round(1000 * spectrometer.window_ns)), hits["flags"] == 0
        low_ps, high_ps = windows.off_time_ps
        late_ps = delays_ps(hits, between_cells(hits, good, spectrometer.clocks, low_ps, high_ps))
        recorded_ps = recorded_reach(late_ps - float(low_ps), high_ps - low_ps)
        windows = replace(windows, off_time_copies=int(recorded_ps // windows.width_ps))
        prompt = between_cells(hits, good, spectrometer.clocks, 0, windows.width_ps).shape[1]
        by_chance = len(late_ps) * windows.width_ps / max(recorded_ps, windows.width_ps)
        if prompt - by_chance < 3 * np.sqrt(by_chance + 1) < _LEAST_PAIRED_SHARE * good.sum():
            raise FitError(
                f"there are no coincidences at all, beyond chance, among {good.sum():,} hits; "
                "check that the cells share one clock, and their time_offset_ns"
            )
        counter = DoubleScatterCounter(
            spectrometer, TofTally(acceptance), windows.off_time_copies > 0
        )
        return cls(cells.wiring, counter, windows, bool(prompt - by_chance > good.sum() / 4))

    @property
    def reach_ns(self) -> float:
        """The longest time between two hits that must be seen together."""
        return (self.windows.off_time_ps[1] + 2 * self.windows.width_ps) / 1000

    def add(self, hits: Columns, stretch: Stretch) -> Columns:
        """Count the double scatters of a stretch, and return their rows for the table.

        Parameters
        ----------
        hits
            A table of hits, in order of time.
        stretch
            The stretch that the hits are of. It counts the pairs whose first hit it owns.
        """
        spectrometer, light = self.counter.spectrometer, hits["light_mevee"]
        chosen = (hits["flags"] == 0) & (hits["p_neutron"] >= 0.5)
        chosen &= light >= min(spectrometer.thresholds_mevee or (0,))
        chosen &= light <= spectrometer.ceiling_mevee
        clocks = spectrometer.clocks
        pairs = pairing.double_scatters(hits, chosen, clocks, self.windows, self.wiring)
        return self.counter.add(pairs.select(stretch.owns(pairs.details["time_ps"][0])))


def _position_error_cm(cell: Cell) -> float:
    """Return the error at 1 MeVee; without a position, one so large that the length decides."""
    bar = cell.bar
    if not (bar and bar.position_error_cm):
        return 100 * max(cell.extent_cm)
    light_mevee = 1.0
    if bar.typical_charge and bar.calibration:
        light_mevee = bar.typical_charge * bar.calibration.mevee_per_charge
    return round(bar.position_error_cm * float(np.sqrt(light_mevee)), 4)


def _require_places(cells: Sequence[Cell]) -> None:
    places = [cell.position_cm for cell in cells]
    if twins := [index for index, place in enumerate(places) if places.count(place) > 1]:
        raise InputError(
            f"{_names(cells, twins)} stand in the same place; a flight between cells needs each "
            "one's position_cm in the detector file"
        )


def _clock_warnings(cells: Cells, timing: Timing) -> list[str]:
    every, warnings = cells.wiring.cells, []
    clocks = np.array(timing.clocks)
    for pair in timing.unsynchronised:
        members = [np.flatnonzero(clocks == clock).tolist() for clock in pair]
        boards = [{board for i in group for board, _ in every[i].channels} for group in members]
        sides = [_names(every, group) for group in members]
        if not boards[0] & boards[1]:
            sides = ["board " + " and ".join(map(str, sorted(each))) for each in boards]
        one, other = sorted(sides)
        warnings.append(
            f"The clocks of {one} and {other} are not synchronised: no gamma lights both within "
            f"{SEARCH_NS:g} ns. Flights between them are left out. Share one clock and one start "
            "signal between the boards; a constant delay can be given as time_offset_ns."
        )
    untimed = [index for index in cells.working if clocks[index] < 0]
    if untimed and clocks.max() >= 0:
        warnings.append(
            f"No time of flight is taken with {_names(every, untimed)}: too few gammas coincide "
            "with those of the other cells to fix a time offset. Calibrate on a longer run, or "
            "give time_offset_ns in the detector file."
        )
    return warnings


def _names(cells: Sequence[Cell], indices: Sequence[int]) -> str:
    return ", ".join(cells[index].name for index in indices)
