"""Finds the waveforms, the event list or the spectrum in named arrays, whatever held them."""

from dataclasses import replace

from neutronid.core.errors import MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.core.origin import Origin
from neutronid.core.runs import Run
from neutronid.core.spectra import Spectrum
from neutronid.formats.columns import Column, find_columns, named_waveforms
from neutronid.formats.containers.container import Container, Source
from neutronid.formats.containers.memory_columns import as_table
from neutronid.formats.contents import Contents, Unresolved
from neutronid.formats.layouts import grids, matrices
from neutronid.formats.layouts.attributes import live_time_notes, sample_period_ns
from neutronid.formats.layouts.jagged import as_hits
from neutronid.formats.limits import MAX_BINS
from neutronid.formats.lists.events import open_events, unresolved, waveform_names
from neutronid.formats.spectra.binned import binned_contents, histogram_with_edges
from neutronid.formats.spectra.csv_file import live_time_s


def recognise(path: Origin, container: Container, options: ReadOptions) -> Contents:
    """Return what a container holds, or what the user must still say about it.

    Parameters
    ----------
    path
        A path, or data in memory.
    container
        The opened input.
    options
        What the user said about how to read it.
    """
    source = matrices.with_vectors_as_columns(container)
    if events := grids.events_of_matrix(source, options, container.rows_are_events):
        return recognise_events(path, _of_bins(container), events, options)
    source = matrices.with_matrices_split(source, options, container.rows_are_events)
    source = as_hits(source, options)
    is_table = all(len(shape) == 1 and shape[0] <= MAX_BINS + 1 for shape in source.shapes.values())
    if is_table or "counts" in options.columns:
        table = as_table(path, source, live_time_notes(container))
        binned = histogram_with_edges(table, options) or binned_contents(table, options)
        if binned:
            return (
                binned if isinstance(binned, Spectrum) else replace(binned, format=container.format)
            )
    return recognise_events(path, container, source, options)


def recognise_events(
    path: Origin, container: Container, source: Source, options: ReadOptions
) -> Run | Unresolved:
    """Return the waveforms or the event list in a container that holds no spectrum.

    Parameters
    ----------
    path
        A path, or data in memory.
    container
        The opened input.
    source
        Its arrays, as columns and matrices.
    options
        What the user said about how to read it.
    """
    columns = find_columns([n for n, shape in source.shapes.items() if len(shape) == 1], options)
    if events := grids.events_of_rows(source, columns):
        container, source, columns = _of_bins(container), events, {}
        options = replace(options, columns=_without_counts(options))
    try:
        source, options, axis_ns = _with_waveforms(container, source, columns, options)
    except MissingFactError as error:
        return unresolved(container.format, source, error.cause)
    has_waveforms = any(len(shape) == 2 for shape in source.shapes.values())
    sample_ns = sample_period_ns(container) if has_waveforms else None
    run = open_events(
        path, container.format, source, options, axis_ns if sample_ns is None else sample_ns
    )
    if isinstance(run, Unresolved):
        return run
    stated_s = live_time_s(as_table(path, source, live_time_notes(container)))
    return replace(run, live_time_s=stated_s, warnings=container.warnings)


def _with_waveforms(
    container: Container, source: Source, columns: dict[str, Column], options: ReadOptions
) -> tuple[Source, ReadOptions, float | None]:
    """With each array of waveforms as events by samples, and the period in ns of their axis."""
    is_span = ":" in (named_waveforms(options) or "")
    source, options = matrices.with_samples_joined(source, columns, options)
    stored, laid_out, period_ns = container.source.shapes, source, None
    for name in waveform_names(source.shapes, options):
        # A table that has a sample in each column may still have a pulse in each.
        if not container.rows_are_events or (name == "waveforms" and name not in stored):
            laid_out, axis_ns = matrices.with_events_in_rows(laid_out, name, columns, is_span)
            period_ns = period_ns or axis_ns
    return laid_out, options, period_ns


def _of_bins(container: Container) -> Container:
    return replace(container, warnings=(*container.warnings, grids.SPREAD_IN_BINS))


def _without_counts(options: ReadOptions) -> dict[str, str]:
    return {ours: name for ours, name in options.columns.items() if ours != "counts"}
