"""A command's options, made from their declarations."""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from neutronid.core.options.declaration import Option, Options, declared

_METAVARS: dict[Any, str] = {float: "NUMBER", int: "N"}
_PATHS = ("FILE", "DIR", "PATH", "BANK")
"""The metavars of the values that are paths."""


def with_options(group: type[Options], command: Callable[..., None]) -> Callable[..., None]:
    """Return a function whose signature tells Typer of a command's options.

    Parameters
    ----------
    group
        The declarations.
    command
        Takes the keywords that were given, as a mapping, and then any parameters of its own.
    """
    options = [each for each in declared(group).values() if each.place != "python"]
    # What is particular to a command is declared last, and is listed first.
    order = [name for base in group.__mro__ for name in vars(base).get("__annotations__", ())]
    options.sort(key=lambda option: order.index(option.name))

    def call(**values: Any) -> None:
        given = {option.name: values.pop(option.name) for option in options}
        keywords = {
            option.name: option.apply(option.parse, given[option.name])
            for option in options
            if given[option.name] not in (None, [])
        }
        command(keywords, **values)

    _, *own = signature(command).parameters.values()
    parameters = [_parameter(option, group.situation in option.not_for) for option in options]
    parameters += [each.replace(kind=Parameter.KEYWORD_ONLY) for each in own]
    call.__doc__ = command.__doc__
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return call


def _parameter(option: Option, is_hidden: bool) -> Parameter:
    kind: Any = str if option.parse else option.forms[0]
    if get_origin(kind) is Sequence:
        (kind,) = get_args(kind)
    metavar = option.metavar or _METAVARS.get(kind)
    if get_origin(kind) is Literal:
        metavar, kind = "|".join(get_args(kind)), str
    elif kind not in (float, int, bool) and get_origin(kind) is not tuple:
        kind = Path if metavar in _PATHS else str
    default: Any = option.default if isinstance(option.default, str | int | float) else None
    if option.default is Parameter.empty or option.place == "required":
        default = Parameter.empty
    if option.place == "argument":
        about = typer.Argument(metavar=metavar, help=option.help)
    else:
        about = typer.Option(
            option.flag + (f"/--no-{option.flag[2:]}" if default is True else ""),
            *["-o"] * (option.name == "output"),
            metavar=metavar,
            help=option.help + " Repeatable." * option.repeatable,
            rich_help_panel=option.panel,
            hidden=is_hidden,
        )
    annotation = Annotated[list[kind] if option.repeatable else kind, about]  # type: ignore[valid-type]
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
