"""Spectra of neutron counts as CSV."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.core.spectra import UNITS, Spectrum, SpectrumKind
from neutronid.formats.columns import (
    Column,
    find_columns,
    last_part,
    listing,
    refuse_idle_conversions,
)
from neutronid.formats.spectra.checks import check_edges, check_spectrum, check_values
from neutronid.formats.spectra.event_counts import as_events, form_of_counts
from neutronid.formats.stored.documents import from_json, to_json
from neutronid.formats.text.numbers import decimal_mark, parse_number
from neutronid.formats.text.tables import Table, json_note, key_of, write_table

_IN_THE_TABLE = ("kind", "edges", "counts")
BINNED_FIELDS = [field.name for field in fields(Spectrum) if field.type == Floats | None]
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "min": 60.0, "h": 3600.0}
# Edges that were rounded one by one still meet, within this share of a bin (a judgement).
_EDGE_TOLERANCE = 0.02
# Rebinning by splines leaves a sliver of a count below zero in empty bins. Up to this share
# of the highest bin is forgiven (a judgement).
_REBINNING_ERROR = 1e-3
# A step that differs from the last by 30 % is a jump. Real binnings have up to four, or one in ten
# steps. These are judgements.
_JUMP, _MOST_JUMPS, _JUMP_SHARE = 0.3, 4, 0.1


def edge_columns(columns: Mapping[str, Column]) -> tuple[SpectrumKind, dict[str, Column]] | None:
    """Return a binned table's kind and its ``low``, ``high`` and ``centre`` columns, or None.

    Parameters
    ----------
    columns
        The table's columns, by our names.
    """
    for kind, unit in UNITS.items():
        names = {side: f"{side}_{unit.lower()}" for side in ("low", "high", "centre")}
        if sides := {side: columns[name] for side, name in names.items() if name in columns}:
            return kind, sides
    return None


def read_binned(
    table: Table, sides: Mapping[str, Column], names: Sequence[str]
) -> tuple[Floats, dict[str, Floats]]:
    """Return the bin edges and some columns of a table, in rising order.

    Parameters
    ----------
    table
        The opened table.
    sides
        The columns that place the bins, from `edge_columns`.
    names
        The columns of values.
    """
    read = table.read([*(column.name for column in sides.values()), *names])
    read = {name: values.astype(np.float64) for name, values in read.items()}
    at = {side: column.convert(read[column.name]) for side, column in sides.items()}
    for side, values in at.items():
        if not np.isfinite(values).all():
            row = np.isfinite(values).argmin() + 1
            raise InputError(f"data row {row} has no finite number under {sides[side].name!r}")
    order = np.argsort(next(iter(at.values())), kind="stable")
    with np.errstate(over="ignore", invalid="ignore"):
        edges = _edges({side: values[order] for side, values in at.items()})
    check_edges(edges)
    return edges, {name: read[name][order] for name in names}


def _edges(at: Mapping[str, Floats]) -> Floats:
    if "low" in at and "high" in at:
        low, high = at["low"], at["high"]
        apart = np.abs(low[1:] - high[:-1]) > _EDGE_TOLERANCE * np.abs(high - low)[:-1]
        if apart.any():
            place = apart.argmax()
            raise InputError(
                f"one bin ends at {high[place]:g} and the next starts at {low[place + 1]:g}; "
                "bins must meet, and an empty one needs its row too"
            )
        return np.append(low, high[-1:])
    side, marks = next(iter(at.items()))
    if len(marks) < 2:
        raise InputError("needs both edges of its one bin")
    if side == "centre" and _are_uneven(marks):
        raise InputError(
            "its centres are unevenly spaced, so they do not say how wide the bins are; give "
            "each bin's edges, or interpolate the points of a curve to even steps"
        )
    beyond = np.r_[2 * marks[0] - marks[1], marks, 2 * marks[-1] - marks[-2]]
    edges = {"low": beyond[1:], "high": beyond[:-1], "centre": centres(beyond)}
    return np.asarray(edges[side])


def _are_uneven(marks: Floats) -> bool:
    """Bins may widen smoothly, or in a few steps; points read off a figure jump about."""
    steps = np.diff(marks)
    jumps = np.count_nonzero(np.abs(np.diff(steps)) > _JUMP * np.maximum(steps[1:], steps[:-1]))
    return bool(jumps > max(_MOST_JUMPS, _JUMP_SHARE * len(steps)))


def binned_columns(kind: SpectrumKind, edges: Floats) -> dict[str, Floats]:
    """Return the two columns of bin edges, under the names that we write.

    Parameters
    ----------
    kind
        The kind of spectrum, which sets the unit.
    edges
        The bin edges, in MeVee or MeV.
    """
    unit = UNITS[kind].lower()
    return {f"low_{unit}": edges[:-1], f"high_{unit}": edges[1:]}


def read_spectrum(table: Table, options: ReadOptions) -> Spectrum:
    """Return the checked spectrum in a binned table, with whatever its notes state.

    Parameters
    ----------
    table
        The opened table.
    options
        What the user said about how to read it.
    """
    columns = find_columns(table.names, options)
    binning = edge_columns(columns)
    form = form_of_counts(columns, options)
    if binning is None or form is None:
        name = "counts" if binning else "low_mevee"
        raise MissingFactError(
            f"has no column {name}; name it with --column {name}=COLUMN, "
            f"from {listing(table.names)}"
        )
    binned = (columns[form], *binning[1].values())
    refuse_idle_conversions(options, [ours for ours, column in columns.items() if column in binned])
    by_key = {key_of(last_part(name)): name for name in table.names if table.holds_numbers(name)}
    arrays = {field: by_key[key_of(field)] for field in BINNED_FIELDS if key_of(field) in by_key}
    counts = columns[form]
    edges, read = read_binned(table, binning[1], [counts.name, *arrays.values()])
    for name in arrays.values():
        check_values(name, read[name], edges)
    stated_s = live_time_s(table)
    values = counts.convert(read[counts.name])
    values = as_events(form, values, edges, options.live_time_s or stated_s)
    sliver = min(0.5, _REBINNING_ERROR * float(np.nanmax(values, initial=0)))
    values[(values < 0) & (values > -sliver)] = 0
    stated: dict[str, Any] = {field: read[name] for field, name in arrays.items()}
    for field in fields(Spectrum):
        if field.name not in (*_IN_THE_TABLE, *BINNED_FIELDS, "live_time_s"):
            for note in table.noted(key_of(field.name)):
                stated[field.name] = from_json(field.type, parse_note(note), field.name)
    return check_spectrum(
        Spectrum(
            kind=binning[0],
            edges=edges,
            counts=values,
            live_time_s=stated_s,
            **stated,
        )
    )


def parse_note(note: str) -> Any:
    """Return the JSON value of a note above a table, even if a spreadsheet has saved it again.

    Parameters
    ----------
    note
        The text after the note's key.
    """
    # Saving with another separator swaps the commas between the items too.
    text = re.sub(r'("(?:\\.|[^"\\])*")|[;\t]', lambda match: match[1] or ",", note)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{note[:60]!r}, above the table, cannot be read") from None


def live_time_s(table: Table) -> float | None:
    """Return the live time that the notes above a table state, or None.

    Parameters
    ----------
    table
        The opened table.
    """
    times = set()
    for key, note in table.notes:
        key_unit = key.removeprefix("livetime")
        if key_unit == key or key_unit not in _SECONDS:
            continue
        text, unit = re.split(r"\s*(?=[a-zA-Z]*$)", note, maxsplit=1)
        number = parse_number(text, decimal_mark([text], table.mark))
        if number is None or unit.lower() not in _SECONDS:
            raise InputError(f"the live time {note[:40]!r} is not a number of seconds")
        if not math.isnan(number):
            times.add(number * _SECONDS[unit.lower() or key_unit])
    if len(times) > 1:
        raise InputError("states more than one live time")
    return times.pop() if times else None


def write_spectrum(
    path: Path,
    spectrum: Spectrum,
    provenance: Mapping[str, Any],
    parts: Mapping[str, Floats] | None = None,
) -> None:
    """Write every known field of a spectrum, so that it reads back exactly.

    Parameters
    ----------
    path
        The file.
    spectrum
        The spectrum.
    provenance
        The inputs and settings that made it, which are stored with it.
    parts
        Shares of the counts by name, each of which gets a column.
    """
    columns = binned_columns(spectrum.kind, spectrum.edges) | {"counts": spectrum.counts}
    notes = [("provenance", json_note(dict(provenance)))]
    for field in fields(Spectrum):
        value = getattr(spectrum, field.name)
        if field.name in _IN_THE_TABLE or value is None:
            continue
        if field.name in BINNED_FIELDS:
            columns[field.name] = value
        elif value != field.default:
            notes.append((field.name, json_note(to_json(value))))
    columns |= {f"counts_{name}": counts for name, counts in (parts or {}).items()}
    write_table(path, notes, columns)
