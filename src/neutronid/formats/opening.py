"""Opens any input, by what it holds more than by its name.

A reader is loaded only for a file of its own: together they take as long as a small job does.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeGuard

from neutronid.core.errors import AbsentNameError, InputError, MissingFactError, concerning
from neutronid.core.options.read import ReadOptions
from neutronid.core.origin import InMemory, Origin, RunDates
from neutronid.core.runs import Run
from neutronid.core.spectra import Spectrum
from neutronid.formats import signatures
from neutronid.formats.columns import conversion_for, listing, our_name
from neutronid.formats.containers.container import Container
from neutronid.formats.containers.records import first_bytes
from neutronid.formats.contents import Contents, Histograms, Unresolved
from neutronid.formats.failures import reading
from neutronid.formats.foreign import refuse_foreign
from neutronid.formats.recognition import recognise
from neutronid.formats.registry import format_of
from neutronid.formats.spectra.event_counts import doubt_of_scale
from neutronid.formats.text.contents import open_text
from neutronid.runtime.ledger import current_ledger

_DESCRIPTIONS = ("settings.xml", "run.info", "wavedumpconfig.txt")
_FIXED_LAYOUTS = ("compass", "wavedump", "scope")


def open_input(path: Origin, options: ReadOptions) -> Run | Spectrum:
    """Return a run or a neutron spectrum. An error names any fact that the user must add.

    Parameters
    ----------
    path
        A path, or data in memory.
    options
        What the user said about how to read it.
    """
    return run_or_spectrum(path, open_contents(path, options), options)


def run_or_spectrum(path: Origin, contents: Contents, options: ReadOptions) -> Run | Spectrum:
    """Return an opened input as a run or a neutron spectrum, or ask for the fact that it lacks.

    Parameters
    ----------
    path
        A path, or data in memory.
    contents
        What `open_contents` found there.
    options
        What the user said about how to read it.
    """
    with concerning(path):
        if isinstance(contents, Unresolved):
            raise MissingFactError(contents.need)
        opened = contents.to_spectrum(options) if isinstance(contents, Histograms) else contents
        if isinstance(opened, Spectrum) and (doubt := doubt_of_scale(opened.counts, options)):
            raise MissingFactError(doubt)
        return opened


def open_contents(path: Origin, options: ReadOptions) -> Contents:
    """Return whatever an input holds, even if it is not enough to go on with.

    Parameters
    ----------
    path
        A path, or data in memory.
    options
        What the user said about how to read it.
    """
    with reading(path):
        contents = _anything(path, options)
        _refuse_idle_options(contents, options)
        if ledger := current_ledger():
            ledger.note(path, _files(path, contents), _dates(contents, options))
        if _is_board_list(contents) and (scale := conversion_for("light_mevee", options)):
            from neutronid.formats.compass.known_scale import InLight

            segments = tuple(InLight(segment, scale) for segment in contents.segments)
            contents = replace(contents, segments=segments)
        if not isinstance(contents, Run) or contents.first_time_ps is not None:
            return contents
        times = (segment.read(0, 1).time_ps for segment in contents.segments if segment.events)
        first = min((int(time[0]) for time in times if time is not None), default=None)
        return replace(contents, first_time_ps=first)


def _files(path: Origin, contents: Contents) -> Sequence[Path]:
    if isinstance(path, InMemory):
        return ()
    if isinstance(contents, Run):
        return [*contents.files, *contents.descriptions]
    return (
        sorted(each for each in path.glob("[!.]*") if each.is_file()) if path.is_dir() else [path]
    )


def _dates(contents: Contents, options: ReadOptions) -> RunDates | None:
    if isinstance(contents, Histograms):
        return contents.chosen(options).dates
    return None if isinstance(contents, Unresolved) else contents.dates


def _anything(path: Origin, options: ReadOptions) -> Contents:
    if isinstance(path, InMemory):
        from neutronid.formats.values import open_value

        return open_value(path, options)
    return _folder(path, options) if path.is_dir() else _file(path, options)


def _folder(folder: Path, options: ReadOptions) -> Contents:
    from neutronid.formats.compass import run as compass_run
    from neutronid.formats.scopes import traces
    from neutronid.formats.wavedump import run as wavedump_run

    if run := compass_run.open_folder(folder, options) or wavedump_run.open_folder(folder, options):
        return run
    for place in (folder, folder / "events.parquet"):
        if (place.is_file() or any(place.glob("*.parquet"))) and (run := _own_events(place)):
            return run
    if run := traces.open_folder(folder, options):
        return run
    names = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    names = [name for name in names if not name.lower().endswith(_DESCRIPTIONS)]
    if len(names) == 1 and (folder / names[0]).is_file():
        return open_contents(folder / names[0], options)
    raise InputError(
        "holds no CoMPASS lists or WaveDump files"
        + (f"; name one of {listing(names)}" if names else "")
    )


def _file(path: Path, options: ReadOptions) -> Contents:
    if path.exists() and not path.is_file():
        raise InputError("is not a regular file; save what it gives to one")
    head = first_bytes(path, 4096)
    if path.name.lower().endswith(_DESCRIPTIONS):
        raise InputError("describes a run but holds no events; name the run's folder")
    if head.startswith(b"PAR1") and (own := _own_events(path)):
        return own
    if format := format_of(path, head):
        opened = format.open(path, options)
        return recognise(path, opened, options) if isinstance(opened, Container) else opened
    refuse_foreign(path, head)
    if contents := _of_instrument(path, head, options):
        return contents
    if not head:
        raise InputError("is empty")
    if kind := signatures.document_kind(path, head):
        raise InputError(f"is {kind}, not a run, an event list or a spectrum")
    if not signatures.is_binary(head):
        return open_text(path, options)
    from neutronid.formats.compass import binary as compass_bin
    from neutronid.formats.compass import run as compass_run

    if compass_bin.recognise(path):
        return compass_run.open_file(path)
    from neutronid.formats.wavedump.bare import looks_like_samples

    if looks_like_samples(head):
        raise InputError(
            "has no known header, but looks like bare samples; if WaveDump saved it without "
            "headers, give the length of its records with --record-samples N"
        )
    raise InputError(
        "is in no known format; export its waveforms or events as HDF5, NumPy, Parquet or CSV"
    )


def _of_instrument(path: Path, head: bytes, options: ReadOptions) -> Contents | None:
    if signatures.is_compass_list(path, head):
        from neutronid.formats.compass import run as compass_run

        return compass_run.open_file(path)
    if format := signatures.spectrum_format(path, head):
        from neutronid.formats.spectra.vendor import open_spectra

        return open_spectra(path, format)
    if signatures.is_compass_spectrum(path):
        from neutronid.formats.compass.spectra import open_text_spectrum

        return open_text_spectrum(path)
    if options.record_samples is not None or signatures.may_be_wavedump(path, head):
        from neutronid.formats.wavedump import run as wavedump_run

        return wavedump_run.open_file(path, options)
    return None


def _own_events(path: Path) -> Run | None:
    from neutronid.formats.stored import events as events_parquet

    return events_parquet.open_events(path) if events_parquet.is_own_events(path) else None


def _is_board_list(contents: Contents) -> TypeGuard[Run]:
    return (
        isinstance(contents, Run)
        and contents.format.startswith("compass")
        and not contents.samples_per_event
    )


def _refuse_idle_options(contents: Contents, options: ReadOptions) -> None:
    """A selection or conversion that silently did nothing would give a wrong result."""
    if isinstance(contents, Unresolved):
        return
    convertible = {"light_mevee", "counts"} if isinstance(contents, Histograms) else set()
    if isinstance(contents, Run):
        if contents.detector is None and not contents.format.startswith(_FIXED_LAYOUTS):
            return
        for given, name in options.columns.items():
            if our_name(given)[0] != "label":
                cause = f"--column {given} does not apply to {contents.format}"
                raise AbsentNameError.of(name, cause)
        convertible = {"time_ps"} if contents.format.startswith("wavedump") else set()
        convertible |= {"light_mevee"} if _is_board_list(contents) else set()
    for given in options.conversions:
        if not isinstance(contents, Spectrum) and our_name(given)[0] not in convertible:
            cause = f"--convert {given} does not apply to {contents.format}"
            raise AbsentNameError.of(given, cause)
    if options.where:
        cause = "--where selects rows of a table of events, which this is not"
        raise AbsentNameError.of(min(options.where), cause)
