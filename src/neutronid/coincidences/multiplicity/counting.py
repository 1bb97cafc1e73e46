"""Histograms of pairs and triples, to which a run is added a stretch at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neutronid.coincidences.building.order import Stretch
from neutronid.coincidences.multiplicity.clocks import (
    Clock,
    pulse_period_ps,
    shared_clock,
    without_offsets,
)
from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.coincidences import Coincident, Columns, PairCounts
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.placement import angle_bins
from neutronid.core.errors import InputError
from neutronid.physics.kinematics import flight_time_ns
from neutronid.runtime.compiled import compiled

_BIN_PS = 2000
"""Of delay: about the time that a neutron takes to cross a cell."""
_SLOWEST_MEV, _SPARE_NS = 0.7, 10.0
"""The window lets a neutron that can just be told from a gamma fly to the farthest cell, and spares
some time for a shield. These are judgements."""
_WINDOW_LIMITS_NS, _USUAL_WINDOW_NS = (40.0, 400.0), 100.0
"""Where the distance is unknown, the window serves for up to a metre."""
_OFF_TIME_LAGS = np.arange(3, 23)
"""In windows. After three, the neutrons that the room returns are too slow to be seen."""
_OFF_TIME_WEIGHTS = np.linalg.pinv(np.vander(_OFF_TIME_LAGS, 2))[1]
"""They extrapolate a straight line through those windows to no lag. That is exact for a source that
is switched on and off, and adds 0.28 of the accidentals to the variance."""
_SAMPLE_HITS = 1 << 19
_MOST_NEIGHBOURS = 200
"""A mean number of hits in reach beyond which the stamps must be wrong. It keeps time linear."""


@dataclass(eq=False)
class PairCounter:
    """Counts the singles, pairs and triples of the cells that share a clock."""

    cells: Sequence[Cell]
    clock: Clock
    light_mevee: tuple[float, float]
    window_ps: int
    period_ps: int | None
    is_pooled: bool = False

    def __post_init__(self) -> None:
        members = np.flatnonzero(self.clock.is_member)
        self._angle_edges_deg, bins = angle_bins([self.cells[cell] for cell in members.tolist()])
        self._angle_bins = np.zeros((len(self.cells),) * 2, np.int64)
        self._angle_bins[np.ix_(members, members)] = bins
        self._singles = np.zeros((2, len(self.cells)))
        shape = 3, 2, 2, len(self._angle_edges_deg) - 1, self.window_ps // _BIN_PS
        self._pairs, self._triples = np.zeros(shape), np.zeros((3, 4))
        self._lag_ps = self.period_ps or int(_OFF_TIME_LAGS[0]) * self.window_ps
        self._weights = np.ones(1) if self.period_ps else _OFF_TIME_WEIGHTS

    @classmethod
    def fit(
        cls,
        cells: Sequence[Cell],
        counted: Collection[int],
        hits: Columns,
        light_mevee: tuple[float, float],
        distance_cm: float | None,
    ) -> Self | None:
        """Return a counter for a run, or None if no two of its cells show that they share a clock.

        Parameters
        ----------
        cells, counted
            The detector's cells, and the indices of those that tell neutrons from gammas.
        hits
            The hits of a sample of the run, in order of time.
        light_mevee
            The least and the most light of a hit.
        distance_cm
            From the source to the cells, if it is known.
        """
        sample = {name: values[:_SAMPLE_HITS] for name, values in hits.items()}
        # Gammas too dim for the spectrum are still good for timing.
        chosen = _chosen(sample, np.isin(np.arange(len(cells)), list(counted)), (0, np.inf))
        window_ps = _window_ps(cells, distance_cm)
        try:
            clock = shared_clock(chosen, len(cells), window_ps)
        except InputError:
            # The stamps are too coarse, or all alike.
            return None
        if clock.is_member.sum() < 2:
            return None
        aligned = without_offsets(_chosen(sample, clock.is_member, light_mevee), clock.offsets_ns)
        period_ps = pulse_period_ps(aligned["time_ps"][aligned["is_neutron"]], window_ps)
        return cls(cells, clock, light_mevee, window_ps, period_ps)

    @property
    def reach_ns(self) -> float:
        """The longest time between two hits that must be seen together."""
        off_time_ps = self._lag_ps + (len(self._weights) + 1) * self.window_ps
        return float(2 * off_time_ps / 1000 + np.abs(self.clock.offsets_ns).max())

    def add(self, hits: Columns, stretch: Stretch) -> None:
        """Count the hits that a stretch owns, and the pairs and triples that they begin.

        Parameters
        ----------
        hits
            A table of hits, in order of time.
        stretch
            The stretch that the hits are of.
        """
        chosen = _chosen(hits, self.clock.is_member, self.light_mevee)
        chosen = without_offsets(chosen, self.clock.offsets_ns)
        time_ps = chosen["time_ps"]
        first, stop = time_ps.searchsorted([stretch.start_ps, stretch.stop_ps]).tolist()
        columns = time_ps, chosen["cell"], chosen["is_neutron"].view(np.uint8)
        windows = self.window_ps, self._lag_ps, self._weights
        histograms = self._singles, self._pairs, self._triples
        if not _count(*columns, first, stop, *windows, self._angle_bins, *histograms):
            raise InputError(
                f"more than {_MOST_NEIGHBOURS} events fall within {self.reach_ns / 2:.0f} ns of "
                "each other all the time; check the unit of the time stamps"
            )

    def result(self, live_time_s: float | None) -> PairCounts:
        """Return all that has been counted.

        Parameters
        ----------
        live_time_s
            The live time, if it is known.
        """
        cells = (
            cell.model_copy(update={"time_offset_ns": round((cell.time_offset_ns or 0) + ns, 2)})
            for cell, ns, is_member in zip(
                self.cells, self.clock.offsets_ns.tolist(), self.clock.is_member, strict=True
            )
            if is_member
        )
        return PairCounts(
            cells=tuple(cells),
            is_aligned=self.clock.is_aligned,
            is_pooled=self.is_pooled,
            light_mevee=self.light_mevee,
            singles=self._singles[:, self.clock.is_member],
            angle_edges_deg=self._angle_edges_deg,
            delay_edges_ns=np.arange(0, self.window_ps + 1, _BIN_PS) / 1000,
            pairs=Coincident(*self._pairs.round(6)),
            triples=Coincident(*self._triples.round(6)),
            period_ns=self.period_ps / 1000 if self.period_ps else None,
            live_time_s=live_time_s,
        )


def no_pairs(
    cells: Sequence[Cell], light_mevee: tuple[float, float], distance_cm: float | None
) -> PairCounts:
    """Return the empty histograms of one second, for cells that are all in time with each other.

    Parameters
    ----------
    cells, light_mevee, distance_cm
        As for `PairCounter.fit`.
    """
    clock = Clock(np.ones(len(cells), bool), np.zeros(len(cells)), is_aligned=True)
    return PairCounter(cells, clock, light_mevee, _window_ps(cells, distance_cm), None).result(1.0)


def _window_ps(cells: Sequence[Cell], distance_cm: float | None) -> int:
    placed_cm = [float(np.linalg.norm(cell.offset_cm)) for cell in cells if cell.source_cm]
    window_ns = _USUAL_WINDOW_NS
    if farthest_cm := max(placed_cm, default=distance_cm):
        window_ns = float(flight_time_ns(farthest_cm, _SLOWEST_MEV)) + _SPARE_NS
    return _BIN_PS * int(np.ceil(1000 * np.clip(window_ns, *_WINDOW_LIMITS_NS) / _BIN_PS))


def _chosen(hits: Columns, is_counted: Bools, light_mevee: tuple[float, float]) -> Columns:
    """Return the time, cell and class of the sound hits in some cells and some range of light."""
    light, chance = hits["light_mevee"], hits["p_neutron"]
    # A start detector comes after the cells.
    is_chosen = np.r_[is_counted, False][hits["cell"]] & (hits["flags"] == 0) & (chance >= 0)
    rows = np.flatnonzero(is_chosen & (light >= light_mevee[0]) & (light < light_mevee[1]))
    kept = {name: hits[name][rows] for name in ("time_ps", "cell")}
    return kept | {"is_neutron": chance[rows] >= 0.5}


@compiled
def _count(
    time_ps: Ints,
    cell: Ints,
    particle: Ints,
    first: int,
    stop: int,
    window_ps: int,
    lag_ps: int,
    weights: Floats,
    angle_bins: Ints,
    singles: Floats,
    pairs: Floats,
    triples: Floats,
) -> bool:
    """Add to the counts, accidentals and variances, which lie along the histograms' first axis.

    A pair with a third hit from off time stands for a true pair with a stray hit once, and for
    three strays thrice. Three hits that are all off time measure those, and take two away.
    """
    hits, copies = len(time_ps), len(weights)
    near, allowance = first, _MOST_NEIGHBOURS * (hits + 10_000)
    for one in range(first, stop):
        singles[particle[one], cell[one]] += 1
        near = max(near, one + 1)
        while near < hits and time_ps[near] < time_ps[one] + lag_ps:
            near += 1
        for is_late in range(2):
            two = near if is_late else one + 1
            start_ps = time_ps[one] + is_late * lag_ps
            while two < hits and time_ps[two] < start_ps + (copies if is_late else 1) * window_ps:
                other, two, allowance = two, two + 1, allowance - 1
                if cell[other] == cell[one]:
                    continue
                copy, delay_ps = divmod(time_ps[other] - start_ps, window_ps)
                angle = angle_bins[cell[one], cell[other]]
                weight = weights[copy] if is_late else 1.0
                at = particle[one], particle[other], angle, delay_ps // _BIN_PS
                pairs[(is_late, *at)] += weight
                pairs[(2, *at)] += is_late * weight**2
                if is_late and copy:
                    continue
                # Thirds within a window of both hits, in copies of that span which do not overlap.
                from_ps = time_ps[other] - window_ps + lag_ps
                span_ps, spans = 2 * window_ps - delay_ps, (copies + 1) // 2
                share = (-2 / 3 if is_late else 1.0) / spans
                third = two
                if not is_late:
                    while third < hits and time_ps[third] < start_ps + window_ps:
                        if cell[third] != cell[one] and cell[third] != cell[other]:
                            triples[0, particle[one] + particle[other] + particle[third]] += 1
                        third += 1
                if third < hits and time_ps[third] < from_ps:
                    third += np.searchsorted(time_ps[third:], from_ps)
                while third < hits and time_ps[third] < from_ps + spans * span_ps:
                    if cell[third] != cell[one] and cell[third] != cell[other]:
                        neutrons = particle[one] + particle[other] + particle[third]
                        triples[1, neutrons] += share
                        triples[2, neutrons] += share**2
                    third, allowance = third + 1, allowance - 1
        if allowance < 0:
            return False
    return True
