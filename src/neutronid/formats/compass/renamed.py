"""Finds the place in a run of a list that the user has renamed, from the events in it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from neutronid.core.errors import InputError
from neutronid.formats.compass.list_files import OUT_OF_STEP_PS, SCAN_EVENTS, end_ps, open_list
from neutronid.formats.compass.names import STREAMS, ListName

_QUIET_INTERVALS = 10
"""A channel is silent for so many of its mean intervals once in 22,000 runs."""


@dataclass(frozen=True)
class _Outline:
    """What the events of one input say of the run that they belong to."""

    name: ListName
    addresses: frozenset[tuple[int, int]]
    end_ps: int
    events: int

    def ends_with(self, other: "_Outline") -> bool:
        earlier, later = sorted((self, other), key=lambda each: each.end_ps)
        quiet_ps = _QUIET_INTERVALS * earlier.end_ps / earlier.events
        return later.end_ps - earlier.end_ps <= OUT_OF_STEP_PS + quiet_ps


def renamed_lists(
    strays: Sequence[Path], named: Sequence[ListName], run_id: str | None
) -> list[ListName]:
    """Return those files under other names that hold further channels of a folder's run.

    Such a file shares no channel with another of its stream, and ends when the run does. Any other
    may be a copy, or another run.

    Parameters
    ----------
    strays
        The files of events that are not named as CoMPASS names them.
    named
        The lists that are.
    run_id
        The run's name in ``run.info``, if there is one.
    """
    runs = {name.run for name in named} or {run_id or ""}
    if not strays or len(runs) > 1:
        return []
    run = runs.pop()
    inputs = defaultdict(list)
    for name in sorted(named, key=lambda name: name.part):
        inputs[replace(name, path=Path(), part=0)].append(name)
    known = [outline for parts in inputs.values() if (outline := _outline(parts))]
    outlines = (_outline([ListName(path, _stream(path, named), run=run)]) for path in strays)
    renamed, found = [outline for outline in outlines if outline], list[ListName]()
    for own in renamed:
        others = [each for each in (*known, *renamed) if each is not own]
        peers = [each for each in others if each.name.stream == own.name.stream]
        last = max(known or renamed, key=lambda each: each.end_ps)
        if own.ends_with(last) and all(own.addresses.isdisjoint(e.addresses) for e in peers):
            found.append(_with_input(own, known, [*named, *found], alone=not peers))
    return found


def _stream(path: Path, named: Sequence[ListName]) -> str | None:
    beside = {name.stream for name in named if name.path.parent == path.parent}
    return STREAMS.get(path.parent.name.upper(), beside.pop() if len(beside) == 1 else None)


def _outline(parts: Sequence[ListName]) -> _Outline | None:
    # A file that cannot be read is reported by whatever reads it or passes it over.
    with suppress(InputError):
        lists = [open_list(name.path, parts[0].path) for name in parts]
        if segments := [segment for each in lists for segment in each.segments if segment.events]:
            start = segments[0].read(0, min(segments[0].events, SCAN_EVENTS))
            events = sum(segment.events for segment in segments)
            return _Outline(parts[0], frozenset(start.by_channel()), end_ps(segments), events)
    return None


def _with_input(
    own: _Outline, known: Sequence[_Outline], taken: Sequence[ListName], *, alone: bool
) -> ListName:
    """The input's name ties a file to its copies in other streams, and to its board."""
    if twin := next((each.name for each in known if each.addresses == own.addresses), None):
        return replace(own.name, input=twin.input, model=twin.model)
    if len(own.addresses) > 1 and alone:
        return own.name
    board, model = next(((n.input.partition("@")[2], n.model) for n in taken), ("", ""))
    numbered = f"CH{min(own.addresses)[1]}@{board}"
    is_free = len(own.addresses) == 1 and all(name.input != numbered for name in taken)
    unnumbered = f"{own.name.path.name.replace('@', '')}@{board}"
    return replace(own.name, input=numbered if is_free else unnumbered, model=model)
