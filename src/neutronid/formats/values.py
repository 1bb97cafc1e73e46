"""Opens a value in memory, with the readers that would open the same data in a file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neutronid.core.arrays import Array, columns_of
from neutronid.core.errors import InputError
from neutronid.core.events import Batch, Events, Waveforms
from neutronid.core.options.read import ReadOptions
from neutronid.core.origin import InMemory
from neutronid.core.runs import Run
from neutronid.core.spectra import UNITS, Measurement, Spectrum
from neutronid.formats.containers.container import Arrays, Container
from neutronid.formats.containers.memory_columns import as_arrow, as_table, named_columns
from neutronid.formats.contents import Contents, Unresolved
from neutronid.formats.lists.events import open_events
from neutronid.formats.lists.segment import TableSegment
from neutronid.formats.recognition import recognise
from neutronid.formats.spectra.checks import check_edges, check_values
from neutronid.formats.spectra.csv_file import BINNED_FIELDS, binned_columns, read_spectrum

_FORMAT = "memory"
_OURS_ALONE = ("after_loss", "edge_time_ns")
"""What a batch can hold and no column of another program's table is taken for."""


def open_value(origin: InMemory, options: ReadOptions) -> Contents:
    """Return what a value holds.

    Parameters
    ----------
    origin
        The value. Of a `Measurement`, the first spectrum is opened.
    options
        Which column holds what, and which rows to keep.
    """
    value = origin.value
    if value is None:
        raise InputError("stayed in the memory of the process that it was given to")
    if hasattr(type(value), "as_run"):
        value = value.as_run()
    if hasattr(type(value), "event_table"):
        value = value.event_table()
    match value:
        case Run():
            return replace(value, path=origin)
        case Measurement(spectra=()):
            raise InputError("holds no spectrum")
        case Measurement(spectra=[spectrum, *_]) | (Spectrum() as spectrum):
            return _checked_spectrum(origin, spectrum, options)
        case Batch():
            return _open_batch(origin, value, options)
    if (table := as_arrow(value)) is not None:
        from neutronid.formats.stored.events import open_event_table

        if own := open_event_table(origin, table):
            return own
    columns = named_columns(value if table is None else table)
    has_lists = any(hasattr(each, "lists") and len(each.shape) == 2 for each in columns.values())
    return recognise(
        origin, Container(_FORMAT, Arrays(columns), rows_are_events=has_lists), options
    )


def _checked_spectrum(origin: InMemory, spectrum: Spectrum, options: ReadOptions) -> Spectrum:
    if spectrum.kind not in UNITS:
        raise InputError(f"its kind is {spectrum.kind!r}, and must be {' or '.join(UNITS)}")
    edges = np.asarray(spectrum.edges, np.float64)
    check_edges(edges)
    binned = {
        name: np.asarray(getattr(spectrum, name), np.float64)
        for name in ("counts", *BINNED_FIELDS)
        if getattr(spectrum, name) is not None
    }
    for name, values in binned.items():
        # The reader forgives the slivers below zero that rebinning leaves in the counts.
        if values.shape != edges[1:].shape or not np.isfinite(values).all():
            check_values(name, values, edges)
    if spectrum.live_time_s is not None and not 0 < spectrum.live_time_s < np.inf:
        raise InputError(f"the live time is {spectrum.live_time_s:g} s, and must be above zero")
    notes = (("livetime", repr(float(spectrum.live_time_s))),) if spectrum.live_time_s else ()
    table = as_table(origin, Arrays(binned_columns(spectrum.kind, edges) | binned), notes)
    read = read_spectrum(table, options)
    return replace(spectrum, live_time_s=read.live_time_s, **columns_of(read))


@dataclass(frozen=True, eq=False)
class _BatchSegment:
    """A batch that is read as a table, and gets back the columns of `_OURS_ALONE`."""

    table: TableSegment
    more: Mapping[str, Array]
    events: int

    def read(self, start: int, stop: int) -> Waveforms | Events:
        batch, kept = self.table.read(start, stop), self.table.kept_rows
        rows = slice(start, stop) if kept is None else kept[start:stop]
        more: dict[str, Any] = {name: values[rows] for name, values in self.more.items()}
        return replace(batch, **more)


def _open_batch(origin: InMemory, batch: Batch, options: ReadOptions) -> Run | Unresolved:
    # A simulation's truth is in `extra`, and must not be taken for a measurement unasked.
    asked = {*options.columns.values(), *options.where}
    columns = {name: values for name, values in batch.extra.items() if name in asked}
    columns |= columns_of(batch)
    sample_ns, adc_bits = getattr(batch, "sample_ns", None), getattr(batch, "adc_bits", None)
    run = open_events(origin, _FORMAT, Arrays(named_columns(columns)), options, sample_ns)
    if isinstance(run, Unresolved):
        return run
    more = {name: columns[name] for name in _OURS_ALONE if name in columns}
    tables = [each for each in run.segments if isinstance(each, TableSegment)]
    segments = tuple(_BatchSegment(each, more, each.events) for each in tables)
    return replace(run, segments=segments, adc_bits=adc_bits)
