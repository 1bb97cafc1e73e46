"""The detector file: TOML that a person can edit."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError, concerning
from neutronid.core.format_version import FORMAT_VERSION, check_version
from neutronid.core.text import json_text, printable
from neutronid.core.version import VERSION
from neutronid.formats.limits import read_document
from neutronid.formats.stored.documents import invalid
from neutronid.runtime.atomic import write_text

_KEYWORDS = ("polarity", "shape", "axis")
_VERBATIM = ("gain_settings", "provenance")
# With three decimals it could be a thousands separator, so that is left to be refused.
_DECIMAL_COMMA = re.compile(r"^([ \t]*\w+[ \t]*=[ \t]*-?\d+),(?!\d{3}\b)(\d+[ \t]*(#.*)?)$", re.M)
_HINTS = {
    "sample_ns": "ns between samples",
    "distance_cm": "from the source to the front face",
    "source_cm": "where the source stands; cylinders face it",
    "scintillator": "such as EJ-309",
    "size_mm": "diameter and depth of a cylinder; the three sides of a bar",
    "polarity": "negative or positive",
    "start_ns": "times count from the half height of the leading edge",
    "mevee_per_charge": "holds only for these gates and this gain",
}
_EXAMPLES = {
    "": {"sample_ns": "2.0", "distance_cm": "100.0"},
    "cells": {"scintillator": '"EJ-309"', "size_mm": "[51.0, 51.0]"},
}


def read_detector(path: Path) -> Detector:
    """Read and check a detector file.

    Parameters
    ----------
    path
        The file.
    """
    with concerning(path):
        if path.is_dir():
            own = next(iter(sorted(path.glob("*.toml"))), "detector.toml")
            raise InputError(f"is a folder, and --detector takes a file, such as {own}")
        document = _normalised(_parse(read_document(path)))
        if not document:
            raise InputError("holds no settings")
        check_version(document.pop("format_version", FORMAT_VERSION))
        for key in ("neutronid", "provenance"):
            document.pop(key, None)
        try:
            return Detector.model_validate(document)
        except ValidationError as error:
            raise invalid(error) from None


def write_detector(path: Path, detector: Detector, provenance: Mapping[str, Any]) -> None:
    """Write a detector file, with hints for whoever edits it.

    Parameters
    ----------
    path
        The file.
    detector
        The detector.
    provenance
        The inputs and settings that made it, which are stored with it.
    """
    import tomlkit

    document = tomlkit.document()
    document.add(tomlkit.comment("A neutronid detector. What is left out is fitted from the run."))
    head = {"format_version": FORMAT_VERSION, "neutronid": VERSION}
    origin = _without_nulls(json.loads(json_text(provenance)))
    settings = detector.model_dump(mode="json", exclude_none=True)
    if detector.source_cm:
        # What follows from it is left out, so that one edit moves the source.
        del settings["distance_cm"]
        for table in (*settings["cells"], settings.get("time_of_flight", {})):
            table.pop("source_cm", None)
    for channel in settings.get("channels", ()):
        # No file can hold a user's estimator. The provenance names it.
        if channel.get("classifier", {}).get("method") == "external":
            del channel["classifier"]
    _fill(document, head | settings | {"provenance": origin}, "")
    write_text(path, re.sub(r"\n+(?=\[)", "\n\n", tomlkit.dumps(document)))


def _parse(content: bytes) -> dict[str, Any]:
    try:
        text = content.decode("utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; save it with that encoding") from None
    lines = re.split(r"\r\n?|\n", unicodedata.normalize("NFC", text))
    try:
        return tomllib.loads(_DECIMAL_COMMA.sub(r"\1.\2", "\n".join(lines)))
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        shown = f": {lines[int(place[1]) - 1].strip()[:80]}" if place else ""
        raise InputError(f"is not valid TOML: {error}{shown}") from None


def _normalised(value: Any) -> Any:
    """Keys and keywords in lower case."""
    if isinstance(value, list):
        return [_normalised(item) for item in value]
    if not isinstance(value, dict):
        return value
    table = {}
    for given, item in value.items():
        key = given.lower().replace("-", "_")
        if key in table:
            raise InputError(f"sets {key} twice")
        if key in _KEYWORDS and isinstance(item, str):
            item = item.strip().lower()
        table[key] = item if key in _VERBATIM else _normalised(item)
    return table


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value if item is not None]
    return value


def _as_text(value: Any) -> Any:
    """tomlkit writes some control codes with escapes that TOML 1.0 lacks."""
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return printable(value, multiline=True) if isinstance(value, str) else value


def _fill(table: Any, settings: dict[str, Any], name: str) -> None:
    import tomlkit

    nested = {key: value for key, value in settings.items() if _holds_tables(value)}
    for key, value in settings.items():
        if key not in nested and value != []:
            item = tomlkit.item(_as_text(value))
            if key in _HINTS and name != "provenance":
                item.comment(_HINTS[key])
            table[printable(key)] = item
    for key, example in _EXAMPLES.get(name, {}).items():
        if key not in settings and not (key == "distance_cm" and "source_cm" in settings):
            table.add(tomlkit.comment(f"{key} = {example}  # {_HINTS[key]}"))
    for key, value in nested.items():
        children = []
        for child_settings in value if isinstance(value, list) else [value]:
            children.append(tomlkit.table())
            _fill(children[-1], child_settings, key)
        if isinstance(value, list):
            table[key] = tomlkit.aot()
            for child in children:
                table[key].append(child)
        elif value or key not in _VERBATIM:
            table[key] = children[0]


def _holds_tables(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, dict) for item in items)
