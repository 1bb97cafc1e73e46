"""Messages in Python's spelling of the options.

Every stage names an option as the command line does, and so do the files that are written. What a
Python caller gets is respelt here, from the options' declarations.
"""

import re
from copy import copy
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

from neutronid.core.errors import NeutronidError
from neutronid.core.options import commands, physics, unfold
from neutronid.core.options.declaration import Option, Options, declared

Value = TypeVar("Value")

# A flag, and its value where that is NAME=VALUE or a range A:B.
_FLAG = re.compile(
    r"(?<![^\s(])(?P<flag>--[a-z][a-z0-9-]*|-o)(?![\w/-]|\.\w)"
    r"(?: (?P<key>[\w-]+)=(?P<value>(?:[^\s,;]*[^\s,;.])?)| (?P<a>A|[\d.]+):(?P<b>B|[\d.]*\d))?"
)
_MESSAGES = {
    "warnings",
    "doubts",
    "notes",
    "next_step",
    "sentence",
    "needs",
    "blind_spots",
    "live_time_origin",
}
"""The fields of results that speak to the user. The others may hold the user's own words."""


def in_python(message: str) -> str:
    """Return a message with each option spelt as its Python keyword.

    Parameters
    ----------
    message
        Text that may name options as the command line does.

    Examples
    --------
    >>> in_python("give --convert light_mevee=SCALE, --time-s A:B or --neutrons-only")
    "give conversions={'light_mevee': SCALE}, time_s=(A, B) or neutrons_only=True"
    """
    return _FLAG.sub(_keyword, message)


def respelt(value: Value) -> Value:
    """Return a result with `in_python` applied to its messages, and to those of its parts.

    Parameters
    ----------
    value
        Any result. It is not changed, and its parts that name no option are not copied.
    """
    result: Value = _respelt(value, is_message=False)
    return result


def _respelt(value: Any, is_message: bool) -> Any:
    if isinstance(value, str):
        return in_python(value) if is_message else value
    if isinstance(value, NeutronidError):
        return type(value)(in_python(value.cause), value.path)
    if type(value) is tuple:
        items = tuple(_respelt(item, is_message) for item in value)
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if not is_dataclass(value) or isinstance(value, type | Options):
        return value
    result = value
    for field in fields(value):
        old = getattr(value, field.name)
        if (new := _respelt(old, field.name in _MESSAGES)) is not old:
            result = copy(value) if result is value else result
            object.__setattr__(result, field.name, new)
    return result


def _keyword(match: re.Match[str]) -> str:
    flag = match["flag"]
    option = _by_flag().get(flag) or _by_flag().get(flag.replace("--no-", "--"))
    if option is None:
        return match[0]
    rest = match[0].removeprefix(flag)
    if option.forms[0] is bool:
        return f"{option.name}={flag == option.flag}{rest}"
    if match["key"] and "=" in option.metavar:
        is_name = option.name == "columns" and not match["value"].isupper()
        value = repr(match["value"]) if is_name else match["value"]
        return f"{option.name}={{{match['key']!r}: {value}}}"
    if match["a"] and option.metavar == "A:B":
        return f"{option.name}=({match['a']}, {match['b']})"
    return f"`{option.name}`{rest}"


@cache
def _by_flag() -> dict[str, Option]:
    """Return the options of every command, since a message may speak of another's."""
    groups = [each for module in (unfold, physics, commands) for each in vars(module).values()]
    options = {
        option.flag: option
        for group in groups
        if isinstance(group, type) and issubclass(group, Options)
        for option in declared(group).values()
    }
    return options | {"-o": options["--output"]}
