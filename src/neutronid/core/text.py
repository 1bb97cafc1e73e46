r"""The user's names as text that any file can hold and any terminal can show.

A file name is bytes, which need not be UTF-8, and any name may hold control codes. Both are
written as escapes, such as ``mesure_\xe9.csv``.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

_SURROGATES = r"\ud800-\udfff"
"""Python keeps a file name's undecodable byte as U+DC00 plus that byte (PEP 383)."""
_CONTROLS = r"\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff"
"""Those of terminals, those that reverse the writing direction, and what XML forbids."""
_NOT_UNICODE = re.compile(f"[{_SURROGATES}]")
_NOT_IN_LINES = re.compile(f"[{_SURROGATES}{_CONTROLS}]")
_NOT_IN_A_LINE = re.compile(f"[{_SURROGATES}{_CONTROLS}\n]")
_ALPHA_N = re.compile(r"(?<![^\s(])alpha-(Be|B|Li|C|O|F)(?![\w/=-]|\.\w)")


def in_prose(names: str) -> str:
    """Return names of sources as a reader would write them: ``alpha-Be`` becomes Be(α,n).

    Files, JSON and options keep the plain names.

    Parameters
    ----------
    names
        One name, or a label or sentence that holds several.
    """
    return _ALPHA_N.sub(r"\1(α,n)", names)


def short_number(value: float, digits: int = 2) -> str:
    """Return a number as a user would type it: ``2e5``, and not ``2e+05``.

    Parameters
    ----------
    value, digits
        The number, and how many significant figures to keep.
    """
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}")


def printable(text: str, *, multiline: bool = False) -> str:
    """Return ``text`` with its control codes and undecodable bytes written as escapes.

    Parameters
    ----------
    text
        Any text. What is printable already comes back unchanged.
    multiline
        Whether line feeds are kept.
    """
    return (_NOT_IN_LINES if multiline else _NOT_IN_A_LINE).sub(_escape, text)


def encodable(value: Any) -> Any:
    """Return a JSON value whose strings are valid Unicode, with undecodable bytes as escapes.

    Parameters
    ----------
    value
        Text, or mappings and lists that hold text. Control codes are left for JSON to escape.
    """
    if isinstance(value, str):
        return _NOT_UNICODE.sub(_escape, value)
    if isinstance(value, Mapping):
        return {encodable(key): encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encodable(item) for item in value]
    return value


def json_text(value: Any, **options: Any) -> str:
    """Return JSON that a strict reader accepts, whatever names it holds.

    Parameters
    ----------
    value
        A JSON value. Anything else in it, such as a path, is written as text.
    **options
        Those of `json.dumps`.
    """
    return json.dumps(encodable(value), default=lambda other: encodable(str(other)), **options)


def _escape(character: re.Match[str]) -> str:
    code = ord(character[0])
    if 0xDC80 <= code <= 0xDCFF:
        code -= 0xDC00
    return f"\\x{code:02x}" if code <= 0xFF else f"\\u{code:04x}"
