"""The sample period and the live time, wherever a file states them and in whichever unit."""

import re
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from neutronid.core.errors import InputError
from neutronid.formats.containers.container import Container
from neutronid.formats.text.tables import key_of

_PERIOD_NS = {"ps": 1e-3, "ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9, "sec": 1e9, "seconds": 1e9}
_RATE_PER_NS = {
    prefix + unit: scale
    for prefix, scale in (("", 1e-9), ("k", 1e-6), ("m", 1e-3), ("g", 1.0))
    for unit in ("hz", "sps", "ss", "sas")
}
_PERIODS = (
    *("dt", "sample", "timestep", "tinterval", "xincr", "xincrement", "horizinterval"),
    *map("".join, product(("sample", "sampling"), ("period", "interval", "time"))),
)
_RATES = ("fs", *map("".join, product(("sample", "sampling"), ("rate", "freq", "frequency"))))
_NAME = re.compile(
    rf"({'|'.join(_PERIODS)})(?:in)?({'|'.join(_PERIOD_NS)})?"
    rf"|({'|'.join(_RATES)})(?:in)?({'|'.join(_RATE_PER_NS)})?"
)
_NUMBER_AND_UNIT = re.compile(r"([-+]?[\d.]+(?:e[-+]?\d+)?) *([^\d]*)", re.IGNORECASE)
_UNIT_NAMES = ("unit", "units")
LONGEST_PERIOD_S = 1e-6
"""A period without a unit is used only below this, where it can be in nothing but seconds."""
_HEAD_ROWS = 1000
"""Of a column that repeats an attribute for each event."""


def is_attribute(name: str) -> bool:
    """Return whether a name is one that is looked for, so that an opener need read no other.

    Parameters
    ----------
    name
        The name of an attribute or an array.
    """
    return _names_period(name) or _names_live_time(name) or _key(name) in _UNIT_NAMES


def sample_period_ns(container: Container) -> float | None:
    """Return the one sample period that a container states, or None if it states none.

    Parameters
    ----------
    container
        The opened input.
    """
    units = dict(_stated(container, lambda name: _key(name) in _UNIT_NAMES))
    periods = {
        _period_ns(name, text, units.get(f"{name}/units") or units.get(f"{name}/unit", ""))
        for name, text in _stated(container, _names_period)
    } - {None}
    if len(periods) > 1:
        raise InputError("states more than one sample period")
    return periods.pop() if periods else None


def live_time_notes(container: Container) -> tuple[tuple[str, str], ...]:
    """Return the live time as a note of a `Table`, unless the container states several.

    Parameters
    ----------
    container
        The opened input.
    """
    notes = {(_key(name), text) for name, text in _stated(container, _names_live_time)}
    known = {(key, text) for key, text in notes if re.match(r"0*[1-9]|0*\.0*[1-9]", text)}
    return tuple(known) if len(known) == 1 else ()


def _key(name: str) -> str:
    # A slash within brackets, as in "(GS/s)", ends no folder's name.
    return key_of(re.split(r"/(?![^(\[]*[)\]])", name)[-1]).replace("μ", "u")


def _names_period(name: str) -> bool:
    return bool(_NAME.fullmatch(_key(name)))


def _names_live_time(name: str) -> bool:
    return _key(name).startswith("livetime")


def _stated(container: Container, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """The attributes, and the arrays of one repeated value, that have such a name."""
    pairs = [(name, value) for name, value in container.attributes if is_wanted(name)]
    for name, shape in container.source.shapes.items():
        if is_wanted(name) and max(shape[1:], default=1) == 1:
            pairs.append((name, container.source.read([name], 0, min(shape[0], _HEAD_ROWS))[name]))
    for name, value in pairs:
        distinct = set(np.ravel(value)[:_HEAD_ROWS].tolist())
        # A dt that varies is the time between events.
        if len(distinct) == 1 or _key(name).startswith("sampl"):
            for each in distinct:
                yield name, each.decode(errors="replace") if isinstance(each, bytes) else str(each)


def _period_ns(name: str, text: str, stated_unit: str) -> float | None:
    named, written = _NAME.fullmatch(_key(name)), _NUMBER_AND_UNIT.fullmatch(text.strip())
    if not named or not written or written[1].count(".") > 1 or written[1].strip("+-") == ".":
        return None
    value, is_rate = float(written[1]), bool(named[3])
    unit = key_of(written[2] or named[2] or named[4] or stated_unit).replace("μ", "u")
    if not unit and value > 0 and (1 / value if is_rate else value) < LONGEST_PERIOD_S:
        unit = "hz" if is_rate else "s"
    scale = (_RATE_PER_NS if is_rate else _PERIOD_NS).get(unit)
    if scale is None:
        return None
    # Rounded to the digits of a float32, so that 2e-9 s and 500 MHz agree with 2 ns.
    return float(f"{1 / (value * scale) if is_rate and value else value * scale:.7g}")
