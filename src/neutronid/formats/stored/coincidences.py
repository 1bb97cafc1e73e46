"""Our own table of coincidences, in Parquet, and the histograms of pairs, in CSV."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from neutronid.core.arrays import Array, Bools, Floats, Ints
from neutronid.core.coincidences import CUTS, Columns, Energies, PairCounts, Pairs
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.placement import angle_bins
from neutronid.core.format_version import FORMAT_VERSION
from neutronid.core.text import json_text
from neutronid.core.version import VERSION
from neutronid.formats.containers.parquet_files import parquet_writer
from neutronid.formats.lists.pairs import NOTES_KEY, OFF_TIME_WEIGHT
from neutronid.formats.stored.documents import to_json
from neutronid.formats.text.tables import json_note, write_table
from neutronid.runtime.atomic import replacing

Destination: TypeAlias = Callable[[], Path] | None
"""Asked for its path only if there is a table to write."""

_TAGS = np.array(["gamma", "neutron", "off time", None])


class Appender:
    """Writes rows of coincidences as they come.

    Parameters
    ----------
    path
        Gives the file's path. With None, nothing is written.
    files
        Closes the file in the end.
    """

    def __init__(self, path: Destination, files: ExitStack) -> None:
        self._path, self._files = path, files
        self._writer: Any = None

    def __call__(self, columns: Columns) -> None:
        if self._path is None:
            return
        table = pa.table({name: _as_arrow(values) for name, values in columns.items()})
        if self._writer is None:
            scratch = self._files.enter_context(replacing(self._path()))
            self._writer = self._files.enter_context(parquet_writer(scratch, table.schema))
        self._writer.write_table(table)

    def describe(self, live_time_s: float | None, inputs: Mapping[str, Any]) -> None:
        """Store the live time and the inputs with the table.

        Parameters
        ----------
        live_time_s
            The run's live time, if it is known.
        inputs
            The inputs and settings that made the table.
        """
        notes = {"format_version": FORMAT_VERSION, "neutronid": VERSION, "cuts": CUTS}
        notes |= {"live_time_s": live_time_s, "inputs": inputs}
        if self._writer is not None:
            self._writer.add_key_value_metadata({NOTES_KEY: json_text(notes)})


@contextmanager
def appending(path: Destination) -> Iterator[Appender]:
    """Yield an `Appender`, whose file appears only when it is whole.

    Parameters
    ----------
    path
        Gives the file's path. With None, nothing is written.
    """
    with ExitStack() as files:
        yield Appender(path, files)


def double_scatter_columns(pairs: Pairs, energies: Energies) -> Columns:
    """Return the columns that are stored for double scatters.

    Parameters
    ----------
    pairs
        The pairs of hits.
    energies
        Each pair's neutron energy and the cut that it met.
    """
    columns: Columns = {"bar1": pairs.cell[0], "bar2": pairs.cell[1], "dt_ns": pairs.dt_ns}
    for hit in range(2):
        columns |= {
            f"{axis}{hit + 1}_cm": pairs.place_cm[hit, :, i] for i, axis in enumerate("xyz")
        }
        columns[f"light{hit + 1}_mevee"] = pairs.light_mevee[hit]
        for name in sorted(pairs.details.keys() & {"event_index", "psd"}):
            columns[f"{name}{hit + 1}"] = pairs.details[name][hit]
    if "time_ps" in pairs.details:
        columns["time_ps"] = pairs.details["time_ps"][0]
    return columns | _energy_columns(energies) | {OFF_TIME_WEIGHT: np.maximum(-pairs.weight, 0)}


def start_stop_columns(
    pairs: Pairs,
    energies: Energies,
    cells: Sequence[Cell],
    after_flash_ns: Floats,
    tag: Ints,
    is_gated: Bools,
) -> Columns:
    """Return the columns that are stored for start-stop pairs.

    The stop's columns have the names of an event list's, so the table reads back as one.

    Parameters
    ----------
    pairs
        The pairs of hits.
    energies
        Each pair's neutron energy and the cut that it met.
    cells
        The detector's cells, which the pairs number.
    after_flash_ns
        Each stop's time after the gamma flash.
    tag
        0 for a gamma, 1 for a neutron, 2 for a pair in the off-time window and 3 for none.
    is_gated
        Which stops keep their time of flight.
    """
    addresses = np.array(
        [cell.channels[0] if cell.channels else (0, 0) for cell in cells], np.uint16
    )
    board, channel = addresses[pairs.cell[1]].T
    return {
        "board": board,
        "channel": channel,
        "light_mevee": pairs.light_mevee[1],
        **{name: values[1] for name, values in pairs.details.items()},
        "start_event_index": pairs.details["event_index"][0],
        "start_charge": pairs.details["charge"][0],
        "dt_ns": pairs.dt_ns,
        "tof_ns": np.where(is_gated, after_flash_ns, np.nan),
        "tag": _TAGS[tag],
        **_energy_columns(energies),
    }


def _energy_columns(energies: Energies) -> Columns:
    return {
        "neutron_mev": energies.energy_mev,
        "neutron_error_mev": energies.error_mev,
        "cut": energies.cut,
    }


def _as_arrow(values: Array) -> pa.Array:
    return pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)


def write_pair_counts(path: Path, found: PairCounts, provenance: Mapping[str, Any]) -> None:
    """Write the histograms of pairs as CSV, with the singles and triples in its notes.

    Parameters
    ----------
    path
        The file. It has a row for each delay, at each angle that some two cells have.
    found
        The run's pairs.
    provenance
        The inputs and settings that made them, which are stored with them.
    """
    seen = np.unique(angle_bins(found.cells)[1][np.triu_indices(len(found.cells), 1)])
    delays = np.arange(len(found.delay_edges_ns) - 1)
    angle, delay = (each.ravel() for each in np.meshgrid(seen, delays, indexing="ij"))
    columns = {
        "low_deg": found.angle_edges_deg[angle],
        "high_deg": found.angle_edges_deg[angle + 1],
        "low_ns": found.delay_edges_ns[delay],
        "high_ns": found.delay_edges_ns[delay + 1],
    }
    for (first, earlier), (second, later) in product([(1, "neutron"), (0, "gamma")], repeat=2):
        part, name = found.pairs[first, second, angle, delay], f"{earlier}_{later}"
        columns[name], columns[f"{name}_accidentals"] = part.counts, part.accidentals
        columns[f"{name}_accidentals_variance"] = part.variance
    notes = {
        "provenance": dict(provenance),
        "live_time_s": found.live_time_s,
        "totals": found.to_dict(),
        "time_offsets_ns": {cell.name: cell.time_offset_ns for cell in found.cells},
        "triples_by_neutrons": to_json(found.triples),
    }
    write_table(path, [(key, json_note(value)) for key, value in notes.items()], columns)
