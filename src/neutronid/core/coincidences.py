"""Pairs of hits, and what a run's coincidences came to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from neutronid.core.arrays import Array, Bools, Floats, Ints
from neutronid.core.detector.cells import Cell

Columns: TypeAlias = dict[str, Array]
"""Arrays with a row for each event or hit; one is ``time_ps``."""

CUTS = (
    "accepted",
    "light outside the usable band",
    "faster than light, or outside the window",
    "second hit has more energy than the neutron had left",
    "energy too uncertain",
    "start outside its gate",
    "stop is flagged",
    "stop is a gamma",
    "outside the neutrons' times",
)
"""By the code in a coincidence's ``cut``. Stored, so never renumbered."""
ACCEPTED, DIM, UNTIMELY, KINEMATIC, UNCERTAIN, UNGATED, FLAGGED, GAMMA, NO_FLIGHT = range(len(CUTS))


@dataclass(frozen=True, kw_only=True, eq=False)
class Pairs:
    """A table of coincidences between two hits.

    Arrays of hits are (2, pairs): the first scatter or the start, and then the other.
    """

    cell: Ints
    light_mevee: Floats
    place_cm: Floats
    """(2, pairs, 3)."""
    dt_ns: Floats
    weight: Floats
    """1 on time. Off time it is negative, so that a weighted sum is free of accidentals."""
    details: Mapping[str, Array] = field(default_factory=dict)
    """More about the hits, such as ``psd`` and ``event_index``."""

    def select(self, rows: Bools | Ints | slice) -> "Pairs":
        """Return some of the pairs.

        Parameters
        ----------
        rows
            A mask, the indices or a slice of the pairs.
        """
        return Pairs(
            cell=self.cell[:, rows],
            light_mevee=self.light_mevee[:, rows],
            place_cm=self.place_cm[:, rows],
            dt_ns=self.dt_ns[rows],
            weight=self.weight[rows],
            details={name: values[:, rows] for name, values in self.details.items()},
        )

    def followed_by(self, *others: "Pairs") -> "Pairs":
        """Return these pairs and others as one table.

        Parameters
        ----------
        *others
            The pairs to append, with the same ``details``.
        """
        parts = (self, *others)
        return Pairs(
            cell=np.hstack([part.cell for part in parts]),
            light_mevee=np.hstack([part.light_mevee for part in parts]),
            place_cm=np.hstack([part.place_cm for part in parts]),
            dt_ns=np.hstack([part.dt_ns for part in parts]),
            weight=np.hstack([part.weight for part in parts]),
            details={name: np.hstack([p.details[name] for p in parts]) for name in self.details},
        )


@dataclass(frozen=True, eq=False)
class PairSample:
    """Accepted double scatters, on time and off time, and the share of the run's that they are."""

    pairs: Pairs
    share: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Energies:
    """The energy of the neutron behind each pair, or NaN, and the index of its cut in `CUTS`."""

    energy_mev: Floats
    error_mev: Floats
    cut: Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class Tags:
    """Stop events that time of flight names, in the order of the run.

    An off-time event stands under both labels, with the negative weights that subtract the
    accidentals in the two windows.
    """

    event_index: Ints
    label: Ints
    """1 for a neutron, 0 for a gamma."""
    weight: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Histogram:
    """Counts between edges, for drawing."""

    edges: Floats
    counts: Floats


@dataclass(frozen=True, kw_only=True)
class CellHealth:
    """What one cell of an array recorded, and its fault if it was left out."""

    name: str
    events: tuple[int, ...]
    """In each of its channels."""
    hits: int | None = None
    threshold_mevee: float | None = None
    fault: str | None = None


@dataclass(frozen=True, kw_only=True)
class Flash:
    """The gammas that a stop sees at the moment of the start."""

    name: str
    time_ns: float
    """Stop less start, by the digitizer's clock."""
    sigma_ns: float
    counts: float


@dataclass(frozen=True, kw_only=True, eq=False)
class TagCheck:
    """The PSD cut against time-of-flight tags, for the dimmest third of the stops."""

    windows_ns: tuple[tuple[float, float], tuple[float, float]]
    """After the flash, for gammas and for neutrons."""
    psd_edges: Floats
    counts: Floats
    """(tagged gamma or neutron, classified gamma or neutron, PSD bins), less accidentals."""
    energies: Histogram | None
    """Of those stops, by their flights, less accidentals."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Coincidences:
    """The counts, losses and timing checks of a run's coincidences."""

    kind: Literal["double_scatter", "start_stop"]
    found: int = 0
    window_ns: float | None = None
    by_cut: Mapping[str, int] = field(default_factory=dict)
    """Those accepted, and those lost at each cut."""
    accidentals: float | None = None
    """Expected among the accepted; None where there is no off-time window."""
    times: Histogram | None = None
    """Between the hits of a double scatter, or after the gamma flash."""
    gamma_times: Histogram | None = None
    """Between the hits of a gamma, after the cells' offsets."""
    start_charges: Histogram | None = None
    by_scintillator: Mapping[str, Floats] = field(default_factory=dict)
    """The time-of-flight spectrum's counts by the material of the first hit, where they differ."""
    flashes: tuple[Flash, ...] = ()
    tag_check: TagCheck | None = None
    tags: Tags | None = None
    health: tuple[CellHealth, ...] = ()
    sample: PairSample | None = None


@dataclass(frozen=True, eq=False)
class Coincident:
    """Coincidences as they were counted, with the accidentals among them. Arrays have one shape."""

    counts: Floats
    accidentals: Floats
    """Measured off time, so that a nearly empty bin may hold a little less than none."""
    variance: Floats
    """Of ``accidentals``, independent from bin to bin."""

    def __getitem__(self, index: Any) -> "Coincident":
        return Coincident(self.counts[index], self.accidentals[index], self.variance[index])

    def __mul__(self, factor: float) -> "Coincident":
        return Coincident(factor * self.counts, factor * self.accidentals, factor * self.variance)

    @property
    def net(self) -> float:
        """The sum of the counts, less the accidentals."""
        return float(np.sum(self.counts - self.accidentals))

    @property
    def error(self) -> float:
        """The standard deviation of `net`."""
        return math.sqrt(max(self.counts.sum(), self.accidentals.sum(), 1) + self.variance.sum())


@dataclass(frozen=True, kw_only=True, eq=False)
class PairCounts:
    """The singles, pairs and triples of the cells that share a clock.

    An axis of particles has gammas at 0 and neutrons at 1. The hits of a pair or a triple are in
    different cells, and lie within the last of ``delay_edges_ns`` of each other.
    """

    cells: tuple[Cell, ...]
    """Each has the ``time_offset_ns`` that was taken out of its hits."""
    is_aligned: bool
    """Whether gammas fixed every offset. If not, delays may be off by several ns."""
    is_pooled: bool = False
    """Whether the cells had too few hits for PSD bands of their own, and shared one pair."""
    light_mevee: tuple[float, float]
    """The least and the most light of a hit."""
    singles: Floats
    """(particles, cells)."""
    angle_edges_deg: Floats
    """Between two cells as the source sees them; one bin if their places are unknown."""
    delay_edges_ns: Floats
    pairs: Coincident
    """(earlier particle, later particle, angles, delays)."""
    triples: Coincident
    """By the number of neutrons among the three, from 0 to 3."""
    period_ns: float | None = None
    """That of a source with short pulses, whose accidentals are measured one pulse later."""
    live_time_s: float | None = None

    def lengthened(self, factor: float) -> "PairCounts":
        """Return the counts that a longer or a shorter run would have at the same rates.

        Parameters
        ----------
        factor
            Its length over that of this run.
        """
        return replace(
            self,
            singles=self.singles * factor,
            pairs=self.pairs * factor,
            triples=self.triples * factor,
            live_time_s=self.live_time_s and self.live_time_s * factor,
        )

    def totals(self) -> dict[str, Coincident]:
        """Return the neutron singles, doubles and triples, and the pairs that hold gammas."""
        return {
            "singles": Coincident(self.singles[1], np.zeros(1), np.zeros(1)),
            "doubles": self.pairs[1, 1],
            "triples": self.triples[3:],
            "gamma_neutron": self.pairs[[0, 1], [1, 0]],
            "gamma_gamma": self.pairs[0, 0],
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the totals, less accidentals, as JSON values."""
        live_s = self.live_time_s
        return {
            "cells": len(self.cells),
            "window_ns": float(self.delay_edges_ns[-1]),
            "light_mevee": list(self.light_mevee),
            "period_ns": self.period_ns,
        } | {
            name: {
                "counts": each.net,
                "error": each.error,
                "accidentals": float(each.accidentals.sum()),
                "rate_per_s": each.net / live_s if live_s else None,
                "rate_error_per_s": each.error / live_s if live_s else None,
            }
            for name, each in self.totals().items()
        }
