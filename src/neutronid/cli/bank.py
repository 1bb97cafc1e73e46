"""``neutronid bank``."""

import typer

from neutronid.cli import bank_add, bank_build, bank_show

bank = typer.Typer(no_args_is_help=True, help="Make and look at banks of candidate sources.")
bank.command()(bank_add.add)
bank.command()(bank_build.build)
bank.command()(bank_show.show)
