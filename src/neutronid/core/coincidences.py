"""Pairs of hits, and what a run's coincidences came to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from neutronid.core.arrays import Array, Bools, Floats, Ints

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
