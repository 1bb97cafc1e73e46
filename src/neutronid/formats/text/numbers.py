"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, TypeAlias

from neutronid.core.errors import InputError

DecimalMark: TypeAlias = Literal[".", ","]

_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{grouping} ']\d{{3}})+|\d{{0,400}})"
        rf"([{mark}]\d*)?",
        re.ASCII,
    )
    for mark, grouping in (".,", ",.")
}
# Nobody groups the digits of a mantissa, so either mark is a decimal mark there.
_SCIENTIFIC = re.compile(r"[+-]?(?=[.,]?\d)\d*([.,]\d*)?[eE][+-]?\d+", re.ASCII)
_HEX = re.compile(r"0[xX][0-9a-fA-F]{1,15}")
_ANY_NUMBER = re.compile(
    "|".join(form.pattern for form in (*_NUMBER.values(), _SCIENTIFIC, _HEX)), re.ASCII
)


def plain(text: str) -> str:
    """Return text without padding, and with full-width forms and special spaces made ordinary.

    Parameters
    ----------
    text
        The text.
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return text.strip()


def is_number(text: str) -> bool:
    """Return whether a cell is a number, with either decimal mark.

    Parameters
    ----------
    text
        The cell.
    """
    return bool(_ANY_NUMBER.fullmatch(text))


def is_missing(text: str) -> bool:
    """Return whether a cell is empty or says that it has no value.

    Parameters
    ----------
    text
        The cell.
    """
    return text.casefold() in _MISSING


def decimal_mark(cells: Iterable[str], usual: DecimalMark | None) -> DecimalMark:
    """Return the decimal mark that most cells demand.

    Parameters
    ----------
    cells
        The cells.
    usual
        The mark to take where, as with 1,234, all can be read both ways.
    """
    lead_of_point, doubtful = 0, None
    for cell in cells:
        if "." in cell or "," in cell:
            point, comma = (bool(form.fullmatch(cell)) for form in _NUMBER.values())
            lead_of_point += point - comma
            if point and comma:
                doubtful = cell
            elif not usual and _SCIENTIFIC.fullmatch(cell):
                usual = "." if "." in cell else ","
    if lead_of_point:
        return "." if lead_of_point > 0 else ","
    if doubtful and not usual:
        raise InputError(
            f"{doubtful} may have a decimal mark or a thousands separator; "
            "save it without thousands separators, or with a fourth decimal"
        )
    return usual or "."


def parse_number(text: str, mark: DecimalMark) -> float | None:
    """Return a cell's number: an int if it is written so, NaN if missing, and None for words.

    Parameters
    ----------
    text
        The cell.
    mark
        The table's decimal mark.
    """
    if _NUMBER[mark].fullmatch(text):
        digits = text.replace("," if mark == "." else ".", "").replace(mark, ".")
        digits = digits.replace(" ", "").replace("'", "")
        whole = digits.lstrip("+-").isdigit() and abs(int(digits[:30])) < 1 << 63
        return int(digits) if whole else float(digits)
    if _SCIENTIFIC.fullmatch(text):
        return float(text.replace(",", "."))
    if _HEX.fullmatch(text):
        return int(text, 16)
    if text.casefold().lstrip("+-") in ("inf", "infinity"):
        return -math.inf if text.startswith("-") else math.inf
    return math.nan if is_missing(text) else None
