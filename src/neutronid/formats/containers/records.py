"""Binary files of packed records, read a range at a time without copying."""

import mmap
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from neutronid.core.arrays import Array, Bools
from neutronid.core.errors import InputError, concerning
from neutronid.formats.growing import is_growing
from neutronid.formats.limits import MAX_LENGTH_CHANGES, MAX_SAMPLES

# A mapping holds a file descriptor, and callers keep hundreds of small ranges at once.
_SMALLEST_MAPPING = 1 << 21
_SCAN_BYTES = 1 << 26
"""Read at a time. It bounds memory, and changes no result."""
_PROBES = 16
"""Headers that are tried on opening. It keeps that quick, and reading checks them all."""


def byte_range(path: Path, start: int, size: int) -> bytes | memoryview:
    """Return read-only bytes of a file, which stay in memory only while they are referred to.

    Parameters
    ----------
    path
        The file.
    start, size
        The offset and the length in bytes.
    """
    with concerning(path), path.open("rb") as file:
        if os.fstat(file.fileno()).st_size < start + size:
            raise InputError("has become shorter since it was opened")
        if size < _SMALLEST_MAPPING:
            file.seek(start)
            return file.read(size)
        lead = start % mmap.ALLOCATIONGRANULARITY
        mapping = mmap.mmap(
            file.fileno(), lead + size, offset=start - lead, access=mmap.ACCESS_READ
        )
        return memoryview(mapping)[lead:]


def first_bytes(path: Path, size: int) -> bytes:
    """Return the start of a file.

    Parameters
    ----------
    path
        The file.
    size
        The most bytes to read.
    """
    with path.open("rb") as file:
        return file.read(size)


class Layout(Protocol):
    """A record: a header, then as many samples as the header says."""

    @property
    def header(self) -> np.dtype[Any]:
        """The type of a header."""
        ...

    @property
    def sample(self) -> np.dtype[Any]:
        """The type of a sample."""
        ...

    def lengths(self, headers: Array) -> Array:
        """Return the number of samples after each header.

        Parameters
        ----------
        headers
            The records' headers, as a structured array.
        """
        ...

    def plausible(self, headers: Array) -> Bools:
        """Return which headers an instrument could have written.

        Parameters
        ----------
        headers
            The records' headers, as a structured array.
        """
        ...


@dataclass(frozen=True)
class Stretch:
    """Consecutive records of one length."""

    path: Path
    layout: Layout
    offset: int
    length: int
    events: int

    @property
    def record_bytes(self) -> int:
        """The size of one record, with its header."""
        return self.layout.header.itemsize + self.length * self.layout.sample.itemsize

    @property
    def end(self) -> int:
        """The offset in bytes just past the last record."""
        return self.offset + self.events * self.record_bytes

    @property
    def events_a_scan(self) -> int:
        """How many records a scan reads at a time."""
        return _SCAN_BYTES // self.record_bytes + 1

    def read(self, start: int, stop: int) -> tuple[Array, Array]:
        """Return the checked headers of some records, and a view of their samples.

        Parameters
        ----------
        start, stop
            The first row and one past the last, counted from 0.
        """
        headers, samples = self._unchecked(start, stop)
        sound = self._sound(headers)
        if not sound.all():
            raise self.damage_at(start + int(sound.argmin()))
        return headers, samples

    def damage_at(self, event: int) -> InputError:
        """Return the error that names a record's place in the file.

        Parameters
        ----------
        event
            The record, counted from the start of the stretch.
        """
        return damage(self.path, self.offset + event * self.record_bytes)

    def ranges(self) -> Iterator[tuple[int, int]]:
        """Yield ranges that cover the stretch, starting small in case the caller stops early."""
        start, step = 0, 16
        while start < self.events:
            yield start, min(start + step, self.events)
            start += step
            step = min(8 * step, self.events_a_scan)

    def looks_uniform(self) -> bool:
        """Return whether evenly spaced records are all valid and of this length."""
        probes = {(self.events - 1) * probe // _PROBES for probe in range(_PROBES + 1)}
        size = self.layout.header.itemsize
        with self.path.open("rb", buffering=0) as file:
            headers = bytearray()
            for event in probes:
                file.seek(self.offset + event * self.record_bytes)
                headers += file.read(size)
        return bool(self._sound(np.frombuffer(headers, self.layout.header)).all())

    def sound_part(self) -> "Stretch":
        """Return the stretch up to the first record that is damaged or of another length."""
        for start, stop in self.ranges():
            sound = self._sound(self._unchecked(start, stop)[0])
            if not sound.all():
                return replace(self, events=start + int(sound.argmin()))
        return self

    def _unchecked(self, start: int, stop: int) -> tuple[Array, Array]:
        header, size = self.layout.header, self.record_bytes
        raw = byte_range(self.path, self.offset + start * size, (stop - start) * size)
        rows = np.frombuffer(raw, np.uint8).reshape(-1, size)
        # Gathered once, so that each field does not cost a cache miss of its own.
        headers = np.ascontiguousarray(rows[:, : header.itemsize].view(f"V{header.itemsize}"))
        return headers.view(header)[:, 0], rows[:, header.itemsize :].view(self.layout.sample)

    def _sound(self, headers: Array) -> Bools:
        return np.asarray(
            self.layout.plausible(headers) & (self.layout.lengths(headers) == self.length)
        )


def damage(path: Path, offset: int) -> InputError:
    """Return the error for a place where no valid event starts.

    Parameters
    ----------
    path
        The file.
    offset
        The place in bytes.
    """
    return InputError(f"is damaged at byte {offset}: no valid event starts there", path)


def cut_off(path: Path, left_bytes: int) -> tuple[str, ...]:
    """Return the warning, if one is due, about a file that ends inside an event.

    Parameters
    ----------
    path
        The file.
    left_bytes
        The bytes after the last whole event.
    """
    warning = f"{path.name} ends inside an event: its last {left_bytes} bytes were left out."
    return (warning,) if left_bytes and not is_growing() else ()


def stretch_at(path: Path, layout: Layout, offset: int, size: int) -> Stretch | None:
    """Return the records from an offset on, as if all were as long as the first.

    The result is None if the first is not valid.

    Parameters
    ----------
    path
        The file.
    layout
        The layout of a record.
    offset, size
        The place of the first record and the size of the file, in bytes.
    """
    header = np.frombuffer(byte_range(path, offset, layout.header.itemsize), layout.header)
    length = int(layout.lengths(header)[0])
    if not (layout.plausible(header)[0] and 0 <= length <= MAX_SAMPLES):
        return None
    stretch = Stretch(path, layout, offset, length, 0)
    return replace(stretch, events=(size - offset) // stretch.record_bytes)


def find_stretches(
    path: Path, layout: Layout, offset: int = 0
) -> tuple[list[Stretch], tuple[str, ...]]:
    """Return every whole record of a file, and warnings. A uniform file is not scanned.

    Parameters
    ----------
    path
        The file.
    layout
        The layout of a record.
    offset
        The place of the first record in bytes.
    """
    size = path.stat().st_size
    stretches: list[Stretch] = []
    while size - offset >= layout.header.itemsize:
        stretch = stretch_at(path, layout, offset, size)
        if stretch is None:
            # After a lone record of another length, it is that length which was wrong.
            lone = len(stretches) > 1 and stretches[-1].events == 1
            raise damage(path, stretches[-1].offset if lone else offset)
        if not stretch.events:
            if stretches and stretch.length not in {known.length for known in stretches}:
                raise damage(path, offset)
            break
        if stretches or not stretch.looks_uniform():
            stretch = stretch.sound_part()
        stretches.append(stretch)
        offset = stretch.end
        if len(stretches) > MAX_LENGTH_CHANGES:
            raise InputError(f"changes its record length over {MAX_LENGTH_CHANGES} times", path)
    return stretches, cut_off(path, size - offset)
