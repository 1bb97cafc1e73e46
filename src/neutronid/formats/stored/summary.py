"""One row for each of many runs, for a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from neutronid.core.format_version import FORMAT_VERSION
from neutronid.core.text import printable
from neutronid.core.version import VERSION
from neutronid.runtime.atomic import write_text

Row = Mapping[str, str | float | None]


def write_summary(path: Path, columns: Sequence[str], rows: Sequence[Row]) -> None:
    """Write a CSV table of runs. The versions are columns, so that it opens anywhere as it is.

    Parameters
    ----------
    path
        The file.
    columns, rows
        The names of the columns, and each run's values by name.
    """
    text, versions = io.StringIO(), {"format_version": FORMAT_VERSION, "neutronid": VERSION}
    writer = csv.DictWriter(text, [*columns, *versions], lineterminator="\n")
    # A column may be named after one of the user's sources.
    writer.writerow({name: _as_text(name) for name in writer.fieldnames})
    for row in rows:
        writer.writerow({name: _as_text(value) for name, value in row.items()} | versions)
    write_text(path, text.getvalue())


def _as_text(value: str | float | None) -> str | float | None:
    """A spreadsheet would take these first characters for a formula."""
    return re.sub(r"^(?=\s*[=+\-@])", "'", printable(value)) if isinstance(value, str) else value
