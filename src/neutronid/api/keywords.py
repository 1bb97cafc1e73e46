"""The ``**options`` of a public function, which are the fields of the core's option classes."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from neutronid.core.options.run import RunOptions

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def names_of(options: type[Any], but: Collection[str] = ()) -> list[str]:
    return [each.name for each in fields(options) if each.name not in but]


RUN = names_of(RunOptions, but=["background_live_time_s"])
WITH_BACKGROUND = names_of(RunOptions)


def takes(
    *groups: Iterable[str],
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Limit a function's ``**options`` to these names, and list them in its signature.

    Any keyword may be None, for its default, and any path may start with ``~/``.
    """

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        signature = inspect.signature(function)
        own = {n: each for n, each in signature.parameters.items() if each.kind != each.VAR_KEYWORD}
        known = own | {
            name: inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for names in groups
            for name in names
            if name not in own
        }

        @functools.wraps(function)
        def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            for name, value in list(keywords.items()):
                if name not in known:
                    near = difflib.get_close_matches(name, known, n=1)
                    raise TypeError(
                        f"{function.__name__}() got an unexpected keyword argument {name!r}"
                        + "".join(f". Did you mean {each!r}?" for each in near)
                    )
                if value is None and known[name].default is not inspect.Parameter.empty:
                    del keywords[name]
            return function(*_at_home(arguments), **_at_home(keywords))

        parameters = list(known.values())
        checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return checked

    return decorate


def _at_home(value: Any) -> Any:
    """With ``~`` expanded in paths, as a shell does for the commands."""
    if type(value) in (list, tuple):
        return type(value)(map(_at_home, value))
    if type(value) is dict:
        return {key: _at_home(item) for key, item in value.items()}
    if isinstance(value, str | Path) and str(value).startswith(("~/", "~\\")):
        return type(value)(Path(value).expanduser())
    return value


def taken(options: dict[str, Any], kind: type[Any]) -> dict[str, Any]:
    """Remove and return those of ``options`` that are fields of ``kind``."""
    return {name: options.pop(name) for name in names_of(kind) if name in options}
