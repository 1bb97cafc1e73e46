"""A CoMPASS run, from its folder or from one of its files."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import ChannelSettings, Run
from neutronid.formats.compass.events import ListFile, WithoutStamps
from neutronid.formats.compass.list_files import OUT_OF_STEP_PS, SCAN_EVENTS, end_ps, open_list
from neutronid.formats.compass.live_time import recorded_times
from neutronid.formats.compass.names import (
    STREAMS,
    ListName,
    lists_in,
    one_run,
    parse_name,
    subfolder,
)
from neutronid.formats.compass.pedestal import WithoutPedestal
from neutronid.formats.compass.renamed import renamed_lists
from neutronid.formats.compass.settings import (
    Board,
    board_of_model,
    read_run_info,
    read_settings,
    real_time_s,
    run_dates,
)
from neutronid.formats.unread_files import stray_files, with_unread

_FILTERED = (
    "These are CoMPASS's FILTERED events: its energy, PSD or time cuts may have removed part of "
    "the spectrum, and its live time is not used."
)
_CUT_AWAY = "CoMPASS's cuts may have removed neutrons from these FILTERED events"


def open_folder(folder: Path, options: ReadOptions) -> Run | None:
    """Open the CoMPASS run in a folder, or return None if it holds no lists.

    Parameters
    ----------
    folder
        The folder.
    options
        What the user said about how to read it.
    """
    run_id = _run_info(folder).get("id")
    places = [folder, *(place for name in STREAMS if (place := subfolder(folder, name)))]
    names = [name for place in places for name in lists_in(place, run_id)]
    if not (names or len(places) > 1 or (_run_folder(folder) / "settings.xml").is_file()):
        return None
    strays = stray_files(places, [name.path for name in names])
    renamed = renamed_lists(strays, names, run_id)
    if not (names := names + renamed):
        return None
    inputs = one_run(names, options.dataset)
    with_firsts = [(name, parts[0].path) for parts in inputs for name in parts]
    run = _assemble(folder, with_firsts, whole=True)
    gaps = [
        f"Parts of {parts[-1].path.name} are missing: only {len(parts)} of {parts[-1].part + 1} "
        "are here."
        for parts in inputs
        if parts[-1].part >= len(parts)
    ]
    lacking = ("parts of the run are missing from its folder",) if gaps else ()
    run = replace(run, blind_spots=(*run.blind_spots, *lacking), warnings=(*run.warnings, *gaps))
    strays = [path for path in strays if all(name.path != path for name in renamed)]
    passed_over = [n for n in names if n.run == inputs[0][0].run and n.path not in run.files]
    read = [name for name, _ in with_firsts]
    unread = (*_other_inputs(passed_over, read, run), *_later_events(passed_over, run), *strays)
    return with_unread(run, list(dict.fromkeys(unread)))


def _later_events(passed_over: list[ListName], run: Run) -> list[Path]:
    """Return the binary lists of other streams that go on after the end of what was read."""
    copies = [name for name in passed_over if name.path.suffix.lower() == ".bin"]
    later, run_end_ps = [], end_ps(run.segments) if copies else 0
    for name in copies:
        first = next((n for n in copies if n == replace(name, path=n.path, part=0)), name)
        # Damage to a copy that is not needed is no reason to refuse the run.
        with suppress(InputError):
            if end_ps(open_list(name.path, first.path).segments) > run_end_ps + OUT_OF_STEP_PS:
                later.append(name.path)
    return later


def _other_inputs(passed_over: list[ListName], read: list[ListName], run: Run) -> list[Path]:
    """Return the lists of channels that the files which were read do not hold."""
    covered = {name.input for name in read if name.is_filled}
    others = [name for name in passed_over if name.input not in {"", *covered} and name.is_filled]
    if "" not in covered:
        return [name.path for name in others]
    absent = {name.channel for name in others} - {None}
    for segment in run.segments:
        for start in range(0, segment.events, SCAN_EVENTS):
            if not absent:
                return []
            batch = segment.read(start, min(start + SCAN_EVENTS, segment.events))
            absent -= set(np.unique(batch.channel).tolist())
    return [name.path for name in others if name.channel in absent]


def open_file(path: Path) -> Run:
    """Open one list alone, with the settings that lie beside it.

    Parameters
    ----------
    path
        The file.
    """
    if parse_name(path) is None:
        return _assemble(path, [(ListName(path, None), path)], whole=True)
    names = lists_in(path.parent, _run_info(path.parent).get("id"))
    own = next(name for name in names if name.path.name.casefold() == path.name.casefold())
    parts = [n for n in names if replace(n, path=own.path, part=own.part) == own]
    first = min(parts, key=lambda name: name.part)
    run = _assemble(path, [(own, first.path)], whole=len(parts) == 1)
    if len(parts) == 1:
        return run
    warning = f"{path.name} is one of {len(parts)} parts of a run; name its folder to read all."
    return replace(run, warnings=(*run.warnings, warning))


def _assemble(path: Path, parts: list[tuple[ListName, Path]], *, whole: bool) -> Run:
    """``parts`` pairs each file with the first part of its input."""
    names = [name for name, _ in parts]
    lists = [open_list(name.path, first) for name, first in parts]
    has_stamps = all(each.has_stamps for each in lists)
    if has_stamps:
        _refuse_other_runs(names, lists)
    first, folder = names[0], names[0].path.parent
    samples = max(each.samples_per_event for each in lists)
    settings_file, boards = _boards(names)
    run_info = _run_info(folder)
    if first.stream is not None and run_info.get("id") != first.run:
        run_info = {}
    channels = _channels(boards, names, waveforms=samples > 0)
    warnings = [warning for each in lists for warning in each.warnings]
    times_files: tuple[Path, ...] = ()
    if first.stream == STREAMS["FILTERED"]:
        warnings.append(_FILTERED)
    elif whole and first.stream is not None and len(boards) == 1:
        times = recorded_times(first, _run_folder(folder))
        times_files = times.files
        warnings += times.warnings
        for channel, (live_time_s, events) in times.channels.items():
            known = channels.get((0, channel), ChannelSettings())
            channels[0, channel] = replace(known, live_time_s=live_time_s, recorded_events=events)
    inputs = _inputs(boards, names, channels)
    periods = {board.stored_sample_ns(channel) for board, channel in inputs}
    bits = {board.adc_bits for board in boards}
    is_cut = first.stream == STREAMS["FILTERED"] and any(b.has_cuts(c) for b, c in inputs)
    segments = tuple(segment for each in lists for segment in each.segments if segment.events)
    if not samples and (pedestals := _pedestals(boards, channels)):
        segments = tuple(WithoutPedestal(segment, pedestals) for segment in segments)
    if not has_stamps:
        segments = tuple(map(WithoutStamps, segments))
    if len(periods) > 1 and samples:
        warnings.append("The channels differ in sample period: name one channel's file at a time.")
    return Run(
        path=path,
        format=next((each for each in lists if each.segments), lists[0]).format,
        files=(*(name.path for name in names), *settings_file, *times_files),
        descriptions=(_run_folder(folder) / "run.info",) if run_info else (),
        segments=segments,
        samples_per_event=samples or None,
        sample_ns=periods.pop() if len(periods) == 1 else None,
        adc_bits=bits.pop() if len(bits) == 1 else None,
        real_time_s=real_time_s(run_info) if whole else None,
        dates=run_dates(run_info, whole=whole),
        channels=channels,
        blind_spots=(_CUT_AWAY,) if is_cut else (),
        warnings=tuple(warnings),
    )


def _inputs(
    boards: list[Board], names: list[ListName], channels: Collection[tuple[int, int]]
) -> list[tuple[Board, int]]:
    """Return the channels that the files name, or else all that were switched on."""
    named = [name.channel for name in names if name.channel is not None]
    if len(boards) == 1 and len(named) == len(names):
        return [(boards[0], channel) for channel in named]
    return [(boards[number], channel) for number, channel in channels] or [(b, 0) for b in boards]


def _pedestals(
    boards: list[Board], channels: Collection[tuple[int, int]]
) -> dict[tuple[int, int], float]:
    return {
        (number, channel): pedestal
        for number, channel in channels
        if channel in boards[number].channels and (pedestal := boards[number].pedestal(channel))
    }


def _channels(
    boards: list[Board], names: list[ListName], *, waveforms: bool
) -> dict[tuple[int, int], ChannelSettings]:
    channels = {
        (number, channel): ChannelSettings(
            polarity=board.polarity(channel),
            gain_settings=board.gain_settings(channel, waveforms=waveforms),
        )
        for number, board in enumerate(boards)
        for channel, settings in board.channels.items()
        if settings.get("CH_ENABLED") != "false"
    }
    for name in names:
        if len(boards) == 1 and name.channel is not None:
            channels.setdefault((0, name.channel), ChannelSettings())
    return channels


def _refuse_other_runs(names: list[ListName], lists: list[ListFile]) -> None:
    for (before, earlier), (name, later) in pairwise(zip(names, lists, strict=True)):
        if name.input == before.input and _starts_again(earlier, later):
            raise InputError(
                "is named like a later part of a run, but its time stamps start again; "
                "keep each run in a folder of its own",
                name.path,
            )


def _starts_again(earlier: ListFile, later: ListFile) -> bool:
    """Channels are not in step within a file, so only a step far back counts."""
    if not (earlier.events and later.events):
        return False
    last = earlier.segments[-1]
    places = (earlier.segments[0], 0), (last, last.events - 1), (later.segments[0], 0)
    start, end, following = (
        int(np.asarray(segment.read(row, row + 1).time_ps)[0]) for segment, row in places
    )
    return 2 * following < start + end


def _run_folder(folder: Path) -> Path:
    folder = folder.absolute()
    return folder.parent if folder.name.upper() in STREAMS else folder


def _run_info(folder: Path) -> dict[str, str]:
    path = _run_folder(folder) / "run.info"
    return read_run_info(path) if path.is_file() else {}


def _boards(names: list[ListName]) -> tuple[tuple[Path, ...], list[Board]]:
    """The settings file, if there is one, and the boards that it or the names tell of."""
    first = names[0].path
    named = {name.input.partition("@")[2]: name.model for name in names}
    for path in (
        first.with_name(f"{first.stem}_settings.xml"),
        _run_folder(first.parent) / "settings.xml",
    ):
        if path.is_file() and (boards := read_settings(path)):
            models = {board.model.upper()[:5] for board in boards}
            if others := [m for m in named.values() if m and m.upper()[:5] not in models]:
                raise InputError(f"is not for the {others[0]} that wrote the lists beside it", path)
            return (path,), boards
    return (), [board_of_model(model) for model in named.values()]
