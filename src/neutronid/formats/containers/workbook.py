"""A sheet of an Excel or OpenDocument workbook, read as the same table in text would be."""

import csv
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from python_calamine import CalamineWorkbook

from neutronid.core.errors import InputError, MissingFactError, NeutronidError
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.columns import find_name, listing
from neutronid.formats.contents import Contents
from neutronid.formats.limits import MAX_DOCUMENT_BYTES, refuse_above
from neutronid.formats.text.contents import open_text
from neutronid.formats.text.numbers import is_number


def open_workbook(path: Path, options: ReadOptions) -> Contents:
    """Open the sheet that ``dataset`` names, or else the only one that holds numbers.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    refuse_above(path.stat().st_size, MAX_DOCUMENT_BYTES, "; save the sheet as CSV")
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        names = [find_name(options.dataset, names, "sheet")] if options.dataset else names
        # Empty rows and columns are kept, so that numbers in options and messages are the sheet's.
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in names
        }
    names = [n for n in names if any(is_number(str(c)) for row in sheets[n] for c in row)]
    if not names:
        raise InputError("holds no numbers")
    if len(names) > 1:
        raise MissingFactError(f"has the sheets {listing(names)}; choose one with --dataset NAME")
    with TemporaryDirectory() as folder:
        text = Path(folder, path.name)
        with text.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([_as_text(cell) for cell in row] for row in sheets[names[0]])
        try:
            contents = open_text(text, replace(options, dataset=None))
        except NeutronidError as error:
            error.path = path
            raise
    if isinstance(contents, Run):
        return replace(contents, path=path, files=(path,), format="workbook")
    return contents


def _as_text(cell: object) -> str:
    """A workbook stores whole numbers as floats, and a cell may hold several lines."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())
