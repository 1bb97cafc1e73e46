"""What every command shares: messages, progress bars and the exit status for bad input."""

import codecs
import io
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from neutronid.core.errors import NeutronidError
from neutronid.core.progress import NOTICES, Progress, silent
from neutronid.core.text import json_text, printable

BAD_INPUT = 2
_IN_ASCII = str.maketrans({"α": "alpha", "±": "+-", "µ": "u", "²": "2", "∞": "infinity"})

# Markup is off, so that a name such as "[red]" stays text.
output = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True)


def complain(error: NeutronidError) -> None:
    """Print an error on standard error.

    Parameters
    ----------
    error
        What stopped the job.
    """
    messages.print(printable(f"Error: {error}"), style="red", soft_wrap=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if messages.is_terminal or record.levelno > logging.INFO:
            messages.print(printable(record.getMessage()), style="dim", soft_wrap=True)


_NOTICE_HANDLER = _Notices()


def escape_unprintable() -> None:
    """Spell out or escape the letters that a console's code page lacks, as on Windows."""
    codecs.register_error("neutronid", _spelt_out)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="neutronid")


def _spelt_out(error: Any) -> tuple[str, int]:
    lacking = error.object[error.start : error.end].translate(_IN_ASCII)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


def show_notices() -> None:
    """Tell a person at a terminal why there is a wait."""
    logging.getLogger(NOTICES).setLevel(logging.INFO)
    logging.getLogger(NOTICES).addHandler(_NOTICE_HANDLER)


def print_json(value: dict[str, Any]) -> None:
    """Print one line of JSON at once.

    Parameters
    ----------
    value
        A result's ``to_dict()``.
    """
    output.file.write(json_text(value, allow_nan=False) + "\n")
    output.file.flush()


def say(*lines: str) -> None:
    """Print plain text, for the terminal to wrap.

    Parameters
    ----------
    *lines
        Each starts a new line.
    """
    for line in lines:
        output.print(printable(line), soft_wrap=True)


def show_written(paths: Iterable[Path]) -> None:
    """Say which files were written.

    Parameters
    ----------
    paths
        The files.
    """
    for path in paths:
        say(f"Wrote {path}")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Show bars on standard error, if it is a terminal, until the work is done."""
    if not messages.is_terminal:
        yield silent
        return
    from rich import progress as bars

    tasks: dict[str, bars.TaskID] = {}
    description = bars.TextColumn("{task.description}", markup=False)
    columns = description, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeRemainingColumn()
    with bars.Progress(
        *columns, console=messages, transient=True, redirect_stdout=output.is_terminal
    ) as display:

        def show(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = display.add_task(printable(task))
            display.update(tasks[task], completed=done, total=total, visible=done < total)

        yield show
