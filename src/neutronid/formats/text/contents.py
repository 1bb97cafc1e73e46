"""What a table in text turns out to be: a spectrum, a histogram, events or waveforms."""

from dataclasses import replace

import numpy as np

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.core.spectra import Spectrum
from neutronid.formats.columns import QUANTITIES, Column, find_columns, find_name, listing
from neutronid.formats.containers.records import cut_off
from neutronid.formats.contents import (
    NEEDS_NEUTRONS_ONLY,
    Contents,
    Histogram,
    Histograms,
    Unresolved,
)
from neutronid.formats.lists.events import (
    SHORTEST_WAVEFORM,
    LoadedColumns,
    named_waveforms,
    open_events,
)
from neutronid.formats.spectra.checks import check_values
from neutronid.formats.spectra.csv_file import edge_columns, live_time_s, read_spectrum
from neutronid.formats.spectra.event_counts import as_events, form_of_counts
from neutronid.formats.text.numbers import parse_number
from neutronid.formats.text.tables import Table, key_of

_ROWS_OF_AN_AXIS = 10
"""So many events are in rising order by chance once in 10!, or 3.6 million, lists."""
_NEUTRON_COUNTS = ("neutrons", "neutroncounts")
_EDGE_NAMES = {"low": ("low_mevee", "low_mev"), "high": ("high_mevee", "high_mev")}


def table_contents(table: Table, options: ReadOptions) -> Contents:
    """Return the spectrum, the histogram or the run in a table, or what must still be said.

    Parameters
    ----------
    table
        The opened table.
    options
        What the user said about how to read it.
    """
    columns = find_columns(table.names, options)
    form = form_of_counts(columns, options)
    if edge_columns(columns):
        binned = _binned(table, columns, options)
        if isinstance(binned, Spectrum) and not _holds_neutrons_only(columns, options):
            return Unresolved(format="spectrum-csv", need=NEEDS_NEUTRONS_ONLY, spectrum=binned)
        return binned
    if "psd" not in columns and not named_waveforms(options):
        numbers = [name for name in table.names if table.holds_numbers(name)]
        if form in ("counts", "counts_per_s") and ("channel" in columns or len(numbers) == 1):
            return _histogram(table, columns, form, options)
        axis = _axis(table, columns, numbers, form)
        if form or axis:
            counts = columns[form].name if form else next(n for n in numbers if n != axis)
            need = _where_bins_lie(axis or "COLUMN", form or "counts", counts)
            return Unresolved(format="table-csv", need=need, columns=table.names)
    return _events(table.without_cut_row(), columns, options)


def _holds_neutrons_only(columns: dict[str, Column], options: ReadOptions) -> bool:
    """Return whether the user, the name of the counts, or our own layout says so.

    That layout has both edges of each bin, under names that need no ``--column``.
    """
    form = form_of_counts(columns, options)
    if options.neutrons_only or (form and key_of(columns[form].name) in _NEUTRON_COUNTS):
        return True
    binning = edge_columns(columns)
    sides = binning[1] if binning else {}
    return all(
        side in sides and any(QUANTITIES[ours].scale_of(sides[side].name) for ours in names)
        for side, names in _EDGE_NAMES.items()
    )


def _binned(
    table: Table, columns: dict[str, Column], options: ReadOptions
) -> Spectrum | Unresolved:
    taken = {column.name for column in columns.values()}
    curves = [name for name in table.names if name not in taken and table.holds_numbers(name)]
    if form_of_counts(columns, options) or len(curves) < 2:
        return read_spectrum(table, options)
    if options.dataset:
        chosen = {**options.columns, "counts": find_name(options.dataset, curves, "spectrum")}
        return read_spectrum(table, replace(options, columns=chosen))
    need = (
        "is a bank or holds several spectra; choose one with --column counts=COLUMN, "
        f"from {listing(curves)}"
    )
    return Unresolved(format="bank-csv", need=need, columns=tuple(curves))


def _axis(
    table: Table, columns: dict[str, Column], numbers: list[str], form: str | None
) -> str | None:
    """The light, or the first of two unknown columns, if it rises as in no list of events."""
    if len(numbers) > 1 and "light_mevee" in columns:
        name = columns["light_mevee"].name
    elif len(numbers) == 2 and columns.keys() <= {form}:
        name = numbers[0]
    else:
        return None
    values = [parse_number(cell, table.mark) or 0 for cell in table.first_cells(name)]
    return name if len(values) >= _ROWS_OF_AN_AXIS and (np.diff(values) > 0).all() else None


def _where_bins_lie(axis: str, form: str, counts: str) -> str:
    def option(ours: str, name: str) -> str:
        return (
            f"--column {ours}={name}"
            if name.isidentifier() or name.isdigit()
            else f'--column "{ours}={name}"'
        )

    return (
        f"looks like a spectrum, but does not say where its bins lie; give {option(form, counts)} "
        f"and {option('centre_mevee', axis)}, with low_mevee for lower edges, or channel for "
        "channel numbers, in place of centre_mevee; if its gammas were cut away, "
        "say so with --neutrons-only"
    )


def _histogram(
    table: Table, columns: dict[str, Column], form: str, options: ReadOptions
) -> Histograms:
    """Counts against channel, which a lone column counts from 0."""
    read = table.read([columns[ours].name for ours in ("channel", form) if ours in columns])
    values = read[columns[form].name].astype(float)
    rows = np.arange(len(values), dtype=float)
    channels = read[columns["channel"].name].astype(float) if "channel" in columns else rows
    if not len(channels) or not np.array_equal(channels, channels[0] + rows):
        raise InputError("its channels do not rise one by one")
    edges, stated_s = np.append(channels, channels[-1] + 1), live_time_s(table)
    counts = as_events(form, values, edges, options.live_time_s or stated_s)
    check_values("counts", counts, edges)
    histogram = Histogram(name="1", counts=counts, raw_edges=edges, live_time_s=stated_s)
    return Histograms("histogram-csv", (histogram,))


def _events(table: Table, columns: dict[str, Column], options: ReadOptions) -> Run | Unresolved:
    samples = _sample_columns(table, columns, options)
    scalars = [column.name for column in columns.values()]
    scalars += [find_name(name, table.names) for name in options.where]
    labels = [columns["label"].name] if "label" in columns else []
    first_numbers = [name for name in table.names if table.holds_numbers(name)][:1]
    arrays = table.read(list(dict.fromkeys(scalars + samples)) or first_numbers, text=labels)
    rows = len(next(iter(arrays.values()), ()))
    # Columns that were not read are still named, for the message that offers them.
    unread = np.broadcast_to(np.nan, rows)
    source = {name: arrays.get(name, unread) for name in table.names if name not in samples}
    if samples:
        source["waveforms"] = np.stack([arrays[name] for name in samples], 1, dtype=np.float32)
        options = replace(options, columns={**options.columns, "waveforms": "waveforms"})
    opened = open_events(table.path, "events-csv", LoadedColumns(source), options)
    if isinstance(opened, Unresolved):
        lone = f"; if it is a spectrum, give --column counts={table.names[0]}"
        return replace(opened, format="table-csv", need=opened.need + lone * (len(source) == 1))
    warnings = cut_off(table.path, table.skipped_tail_bytes)
    return replace(opened, live_time_s=live_time_s(table), warnings=warnings)


def _sample_columns(table: Table, columns: dict[str, Column], options: ReadOptions) -> list[str]:
    """The columns of a waveform a row: from FIRST to LAST, or all of a wide table without names."""
    names = list(table.names)
    if span := named_waveforms(options):
        first, _, last = span.partition(":")
        stop = names.index(find_name(last, names)) + 1 if last else None
        return names[names.index(find_name(first, names)) : stop]
    if table.has_header or columns or len(names) < SHORTEST_WAVEFORM:
        return []
    return [name for name in names if table.holds_numbers(name)]
