"""Where the titles above a table end, and which of them names its columns."""

import re
from collections import Counter

import numpy as np

from neutronid.formats.layouts.evidence import axis_step
from neutronid.formats.limits import SHORTEST_WAVEFORM
from neutronid.formats.text.numbers import is_missing, is_number

_UNIT = re.compile(r"[\[(].*[\])]|-?|[km]?ev(ee)?|[pnuμm]?s|counts?|adc|ch|a\.u\.", re.IGNORECASE)
_RUNS_ON = re.compile(r"(sample|waveform|trace)s?", re.IGNORECASE)


def is_remark(cells: list[str]) -> bool:
    """Return whether a row is empty or a remark.

    Parameters
    ----------
    cells
        The row.
    """
    # Spreadsheets' own errors, such as #DIV/0!, are values gone wrong and not remarks.
    return not any(cells) or bool(re.match(r"#(?![A-Z/0]+[!?]$|N/A$)|```", cells[0]))


def find_header(rows: list[list[str]]) -> tuple[list[str], list[str], int]:
    """Return the column names and their units, if any, and the index of the first row after them.

    Parameters
    ----------
    rows
        The cells of the first lines.
    """
    filled = [place for place, row in enumerate(rows) if not is_remark(row)]
    numbers = {place: tuple(map(is_number, rows[place])) for place in filled}
    patterns = Counter(numbers[place] for place in reversed(filled) if any(numbers[place]))
    if not patterns:
        return [], [], len(rows)
    # Titles can hold numbers too, but not in the same places as most rows do.
    usual = patterns.most_common(1)[0][0]
    first = next(place for place in filled if numbers[place] == usual)
    titles = [place for place in filled if place < first and not any(numbers[place])]
    width = len(rows[first])
    is_wide = width >= SHORTEST_WAVEFORM
    start = next(place for place in filled if not is_wide or 2 * sum(numbers[place]) > sum(usual))
    if is_wide and (names := _axis_as_names(rows[start : start + 2])):
        return names, [], start + 1
    title = [cell for cell in rows[titles[-1]] if cell] if titles else []
    if is_wide and 1 < len(title) < width and _RUNS_ON.fullmatch(title[-1]):
        samples = [f"sample{number}" for number in range(width - len(title) + 1)]
        return title[:-1] + samples, [], titles[-1] + 1
    if not titles or 2 * len(title) <= width:
        # NumPy writes the names as a remark.
        remark = re.sub(r"^#", "", "\0".join(rows[first - 1])).strip("\0 ") if first else ""
        names = remark.split("\0")
        if len(names) == width > 1 and not any(map(is_number, names)):
            return names, [], first
        if is_wide or not titles:
            return [], [], start
        if len(rows[titles[-1]]) == 1 and width > 2:
            return [], [], titles[-1] + 1
    names, units = rows[titles[-1]], []
    if len(titles) > 1 and all(map(_UNIT.fullmatch, names)):
        names, units = rows[titles[-2]], [unit.strip("[]()-") for unit in names]
    return [name.removeprefix("'") for name in names], units, titles[-1] + 1


def _axis_as_names(rows: list[list[str]]) -> list[str]:
    """A first row that numbers or times the columns, as the next does not, is their heading."""
    if len(rows) < 2:
        return []
    row = rows[0]
    words = next((n for n in range(len(row), 0, -1) if row[n - 1] and not is_number(row[n - 1])), 0)
    skipped = max(words, 1)
    if not _rises_evenly(row[skipped:]) or _rises_evenly(rows[1][skipped:]):
        return []
    has_corner = is_missing(row[0]) or not (words or _rises_evenly(row))
    return ["index", *row[1:]] if has_corner else row


def _rises_evenly(cells: list[str]) -> bool:
    try:
        return bool(axis_step(np.array([cell.replace(",", ".") for cell in cells if cell], float)))
    except ValueError:
        return False
