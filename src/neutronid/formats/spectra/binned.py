"""The spectrum or the histogram in a table, if that is what it holds."""

from dataclasses import replace
from itertools import islice

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.core.spectra import Spectrum
from neutronid.formats.columns import (
    QUANTITIES,
    Column,
    find_columns,
    find_name,
    last_part,
    light_scale,
    listing,
    named_waveforms,
    our_name,
)
from neutronid.formats.containers.memory_columns import ColumnTable
from neutronid.formats.contents import (
    NEEDS_NEUTRONS_ONLY,
    Histogram,
    Histograms,
    Unresolved,
)
from neutronid.formats.spectra.checks import check_edges, check_values
from neutronid.formats.spectra.csv_file import edge_columns, live_time_s, read_spectrum
from neutronid.formats.spectra.event_counts import as_events, form_of_counts
from neutronid.formats.text.numbers import parse_number
from neutronid.formats.text.tables import Table, key_of

_ROWS_OF_AN_AXIS = 10
"""So many events are in rising order by chance once in 10!, or 3.6 million, lists."""
_TIMES_STAND_OUT = 10
"""No spectrum falls so many times over from one channel to the next four. It is a judgement."""
_NEUTRON_COUNTS = ("neutrons", "neutroncounts")
_EDGE_NAMES = {"low": ("low_mevee", "low_mev"), "high": ("high_mevee", "high_mev")}


def binned_contents(
    table: Table, options: ReadOptions
) -> Spectrum | Histograms | Unresolved | None:
    """Return the binned counts in a table, or what must still be said; None if it holds events.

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
        numbers = list(islice(filter(table.holds_numbers, table.names), 3))
        if form in ("counts", "counts_per_s") and ("channel" in columns or len(numbers) == 1):
            return _histogram(table, columns, form, options)
        axis = None if options.where else _axis(table, columns, numbers, form)
        if form or axis:
            counts = columns[form].name if form else next(n for n in numbers if n != axis)
            need = _where_bins_lie(axis or "COLUMN", form or "counts", counts)
            return Unresolved(format="table-csv", need=need, columns=table.names)
    return None


def histogram_with_edges(table: ColumnTable, options: ReadOptions) -> Histograms | None:
    """Return the histogram in an array of counts and one of edges, which is longer by one.

    The result is None where there is no such pair.

    Parameters
    ----------
    table
        The arrays of one dimension.
    options
        What the user said about how to read it.
    """
    rows = {name: shape[0] for name, shape in table.source.shapes.items() if name in table.names}
    filled = [name for name in rows if rows[name] + 1 in rows.values()]
    columns = find_columns(table.names, options) if filled else {}
    form = form_of_counts(columns, options)
    is_pair = len(rows) == 2 and filled and not columns.keys() & {"psd", "charge"}
    counts = columns[form].name if form else filled[0] if is_pair else None
    axes = [name for name in rows if counts and rows[name] == rows[counts] + 1]
    if counts is None or len(axes) != 1 or form == "counts_per_mevee":
        return None
    edges, values = (table.read([name])[name].astype(float) for name in (axes[0], counts))
    check_edges(edges)
    stated_s = live_time_s(table)
    values = as_events(form or "counts", values, edges, options.live_time_s or stated_s)
    check_values(counts, values, edges)
    named = (our_name(given)[1] for given, name in options.columns.items() if name == axes[0])
    scale = light_scale(axes[0]) or next(named, None)
    histogram = Histogram(
        name=counts,
        counts=values,
        raw_edges=edges,
        edges_mevee=Column(axes[0], scale).convert(edges) if scale else None,
        live_time_s=stated_s,
    )
    return Histograms("histogram", (histogram,))


def _holds_neutrons_only(columns: dict[str, Column], options: ReadOptions) -> bool:
    """Return whether the user, the name of the counts, or our own layout says so.

    That layout has both edges of each bin, under names that need no ``--column``.
    """
    form = form_of_counts(columns, options)
    if options.neutrons_only or (form and key_of(last_part(columns[form].name)) in _NEUTRON_COUNTS):
        return True
    binning = edge_columns(columns)
    sides = binning[1] if binning else {}
    return all(
        side in sides
        and any(QUANTITIES[ours].scale_of(last_part(sides[side].name)) for ours in names)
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
        f"and {option('centre_mevee', axis)}, with low_mevee for lower edges, channel for channel "
        "numbers, or centre_mev for neutron energies, in place of centre_mevee; "
        "if its gammas were cut away, "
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
    warnings: tuple[str, ...] = ()
    if form == "counts" and "channel" not in columns and _starts_with_times(values):
        warnings = (
            f"The first two values, {values[0]:g} and {values[1]:g}, are taken for the live time "
            "and the real time in seconds, which analysers store in place of channels 0 and 1.",
        )
        stated_s, values = stated_s or float(values[0]), np.r_[0, 0, values[2:]]
    counts = as_events(form, values, edges, options.live_time_s or stated_s)
    check_values("counts", counts, edges)
    histogram = Histogram(
        name="1", counts=counts, raw_edges=edges, live_time_s=stated_s, warnings=warnings
    )
    return Histograms("histogram-csv", (histogram,))


def _starts_with_times(values: Floats) -> bool:
    """Two like values, the second no lower, above channels that a discriminator has emptied."""
    if len(values) < _ROWS_OF_AN_AXIS:
        return False
    live_s, real_s = values[:2]
    return bool(
        real_s / 2 <= live_s <= real_s and live_s >= _TIMES_STAND_OUT * max(*values[2:6], 1)
    )
