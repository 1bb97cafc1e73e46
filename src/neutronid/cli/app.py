"""The ``neutronid`` command."""

import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from neutronid.cli.commands import COMMANDS, GROUPS
from neutronid.cli.console import BAD_INPUT, complain, escape_unprintable, show_notices
from neutronid.cli.options import with_options
from neutronid.core.errors import NeutronidError
from neutronid.core.version import VERSION


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


def _without_types(parameters: list[Any]) -> list[Any]:
    """Keep Python's types, such as ``<bool>``, out of the help. Typer has no setting for that."""
    for each in parameters:
        if each.param_type_name == "argument" or each.is_flag:
            each.display_type_rich = lambda ctx: None
    return parameters


def build_app(first_word: str | None = None) -> typer.Typer:
    """Return the command line.

    Parameters
    ----------
    first_word
        If it names a command, the others are left out, as they take time to set up.
    """
    app = typer.Typer(
        cls=_Group,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    groups = {"": app}
    for words in [each for each in COMMANDS if each.split()[0] == first_word] or COMMANDS:
        group, _, name = words.rpartition(" ")
        if group not in groups:
            groups[group] = typer.Typer(cls=_Group, no_args_is_help=True, help=GROUPS[group])
            app.add_typer(groups[group], name=group)
        groups[group].command(name, cls=_Command)(with_options(*COMMANDS[words]))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"neutronid {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """From a digitizer's raw files to a named neutron source."""


def main() -> None:
    """Run the command in ``sys.argv``; bad input ends in a message and status 2."""
    escape_unprintable()
    show_notices()
    try:
        build_app(*sys.argv[1:2])(prog_name="neutronid")
    except NeutronidError as error:
        complain(error)
        sys.exit(BAD_INPUT)
