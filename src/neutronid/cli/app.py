"""The ``neutronid`` command."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from neutronid.cli.console import BAD_INPUT, complain, escape_unprintable, show_notices
from neutronid.core.errors import NeutronidError
from neutronid.core.version import VERSION

_COMMANDS = (
    "demo",
    "identify",
    "inspect",
    "calibrate",
    "reduce",
    "watch",
    "plan",
    "simulate",
    "psd",
    "bank",
)
"""Each is a module, with a function or a group of that name."""


def build_app(first_word: str | None = None) -> typer.Typer:
    """With every command, unless ``first_word`` names one: the others take time to set up."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        command = getattr(import_module(f"neutronid.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command()(command)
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
    escape_unprintable()
    show_notices()
    try:
        build_app(*sys.argv[1:2])(prog_name="neutronid")
    except NeutronidError as error:
        complain(error)
        sys.exit(BAD_INPUT)
