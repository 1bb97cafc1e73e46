"""A table in text as a container, of which only the columns that can be of use are parsed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from neutronid.core.options.read import ReadOptions
from neutronid.formats.columns import find_columns, find_name, is_time
from neutronid.formats.containers.container import Arrays, Container
from neutronid.formats.containers.records import cut_off
from neutronid.formats.contents import Contents, Unresolved
from neutronid.formats.layouts.attributes import is_attribute
from neutronid.formats.layouts.evidence import axis_step
from neutronid.formats.layouts.matrices import sample_columns
from neutronid.formats.recognition import recognise, recognise_events
from neutronid.formats.spectra.binned import binned_contents
from neutronid.formats.spectra.csv_file import live_time_s
from neutronid.formats.text.numbers import is_number, parse_number
from neutronid.formats.text.tables import Table, open_table


def open_text(path: Path, options: ReadOptions) -> Contents:
    """Return the spectrum, the histogram or the run in a table, or what must still be said.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    table = open_table(path)
    if grid := _matrix_of_counts(table):
        return recognise(path, grid, options)
    if binned := binned_contents(table, options):
        return binned
    live_time_s(table)  # Notes that disagree were typed wrongly, and are refused.
    container = _container(table.without_cut_row(), options)
    opened = recognise_events(path, container, container.source, options)
    return replace(opened, format="table-csv") if isinstance(opened, Unresolved) else opened


def _container(table: Table, options: ReadOptions) -> Container:
    columns = find_columns(table.names, options)
    samples = [n for n in sample_columns(table.names, columns, options) if table.holds_numbers(n)]
    wanted = [column.name for column in columns.values()] + samples
    wanted += [find_name(name, table.names) for name in options.where]
    # A column beside waveforms may hold the times of their samples, or their period.
    beside = (name for name in table.names if samples and (is_attribute(name) or is_time(name)))
    wanted += filter(table.holds_numbers, beside)
    wanted = wanted or [next(filter(table.holds_numbers, table.names), table.names[0])]
    labels = [columns["label"].name] if "label" in columns else []
    read = table.read(list(dict.fromkeys(wanted)), text=labels)
    # Columns that were not read are still named, for the message that offers them.
    unread = np.broadcast_to(np.nan, len(read[wanted[0]]))
    names = [name for name in table.names if name in read or not samples]
    return Container(
        "events-csv",
        Arrays({name: read.get(name, unread) for name in names}),
        attributes=table.notes,
        warnings=cut_off(table.path, table.skipped_tail_bytes),
    )


def _matrix_of_counts(table: Table) -> Container | None:
    """Counts with the bins of one axis above them, and those of the other to their left."""
    corner, *names = table.names
    if not (table.has_header and len(names) > 2 and all(map(is_number, names))):
        return None
    top, left = (
        np.array([parse_number(cell, table.mark) for cell in cells], float)
        for cells in (names, table.first_cells(corner))
    )
    # Waveforms may be numbered on both sides, but hardly have a code of zero.
    has_zeros = any(parse_number(cell, table.mark) == 0 for cell in table.first_rows[-1][1:])
    if not (has_zeros and axis_step(left) and (left % 1).any() | (top % 1).any()):
        return None
    read = table.read(table.names)
    counts = np.column_stack([read[name] for name in names])
    if counts.min() < 0:
        return None
    arrays = Arrays({"counts": counts, "rows": read[corner], "columns": top})
    return Container("histogram-2d-csv", arrays, attributes=table.notes, rows_are_events=True)
