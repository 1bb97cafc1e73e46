"""Tells paths from values in memory, where a caller may give either."""

import os
from collections.abc import Mapping
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.events import Batch
from neutronid.core.origin import InMemory, Origin
from neutronid.core.runs import Input, Run
from neutronid.core.spectra import Measurement, Spectrum

__all__ = ["InMemory", "Origin", "as_input", "as_inputs", "files_among", "is_columns"]


def as_input(value: Input | Origin) -> Origin:
    """Return a path as a `Path`, and data as `InMemory`. Nothing is read or copied.

    Parameters
    ----------
    value
        A path, an array, a table, a mapping of columns, or one of neutronid's own values.
    """
    if isinstance(value, InMemory):
        return value
    if _has(value, "as_run") and isinstance(folder := getattr(value, "path", None), Path):
        return folder
    if isinstance(value, str | os.PathLike):
        return Path(value).expanduser() if os.fspath(value)[:2] in ("~/", "~\\") else Path(value)
    is_ours = isinstance(value, Batch | Run | Spectrum | Measurement)
    if not (is_ours or is_columns(value) or _has(value, "event_table", "as_run")):
        raise TypeError(
            "a path, an array, a table of columns, a Spectrum, a Measurement or a Reduction is "
            f"needed, not a {type(value).__name__}"
        )
    if hasattr(value, "read_all"):
        value = value.read_all()  # An Arrow stream can be read only once.
    own = getattr(value, "measurement", value) if _has(value, "event_table") else value
    name = own.name if isinstance(own, Measurement) else f"{type(value).__name__} in memory"
    return InMemory(value, name)


def as_inputs(values: Any) -> list[Origin]:
    """Return `as_input` of one input, or of each of several.

    Parameters
    ----------
    values
        One input, or any iterable of them. A list of rows of numbers is one input: waveforms.
    """
    try:
        return [as_input(values)]
    except TypeError:
        if not hasattr(values, "__iter__"):
            raise
    return [as_input(value) for value in values]


def files_among(*origins: Origin | None) -> list[Path]:
    """Return the inputs that are on disk, which an output must not replace.

    Parameters
    ----------
    *origins
        Inputs, or None for one that was not given.
    """
    return [origin for origin in origins if isinstance(origin, Path)]


def is_columns(value: object) -> bool:
    """Return whether a value is an array, a table or a mapping of columns.

    Parameters
    ----------
    value
        Any object.
    """
    is_table = _has(value, "__array__", "__arrow_c_stream__")
    return is_table or isinstance(value, Mapping) or _is_rows(value)


def _has(value: object, *methods: str) -> bool:
    return any(hasattr(type(value), method) for method in methods)


def _is_rows(value: object) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else None
    is_row = isinstance(first, list | tuple | np.ndarray) and len(first) > 0
    return is_row and isinstance(first[0], Number)  # type: ignore[index]
