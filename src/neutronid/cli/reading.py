"""The options that say how to read a file, shared by every command that reads one."""

import math
from typing import Annotated, Any, Literal

from neutronid.cli.panels import panel
from neutronid.core.errors import InputError

_option = panel("Reading a file")


def file_options(
    column: Annotated[
        list[str] | None,
        _option(
            "The column, branch or array that holds NAME, as in light_mevee=E. Repeatable.",
            metavar="NAME=COLUMN",
        ),
    ] = None,
    convert: Annotated[
        list[str] | None,
        _option(
            "NAME is SCALE times the file's value, plus OFFSET. Repeatable.",
            metavar="NAME=SCALE[:OFFSET]",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        _option(
            "Keep the rows of a table with this value, or from LOW to HIGH. Repeatable.",
            metavar="COLUMN=VALUE|LOW:HIGH",
        ),
    ] = None,
    dataset: Annotated[
        str | None, _option("Which tree, HDF5 group, spectrum or run, of several.", metavar="NAME")
    ] = None,
    neutron_band: Annotated[
        Literal["upper", "lower"] | None, _option("Where neutrons lie in the file's PSD column.")
    ] = None,
    neutrons_only: Annotated[
        bool, _option("State that a spectrum or list holds no gammas.", "--neutrons-only")
    ] = False,
    record_samples: Annotated[
        int | None, _option("Samples an event, in a WaveDump file without headers.", min=1)
    ] = None,
    sample_type: Annotated[
        Literal["uint8", "uint16", "float32"] | None,
        _option("How a binary WaveDump file stores a sample."),
    ] = None,
) -> dict[str, Any]:
    return {
        "columns": _pairs("--column", column),
        "conversions": {
            name: _conversion(text) for name, text in _pairs("--convert", convert).items()
        },
        "where": {name: _interval(text) for name, text in _pairs("--where", where).items()},
        "dataset": dataset,
        "neutron_band": neutron_band,
        "neutrons_only": neutrons_only,
        "record_samples": record_samples,
        "sample_type": sample_type,
    }


def _pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not name or not equals:
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}")
        if name in pairs:
            raise InputError(f"{option} gives {name} twice")
        pairs[name] = value
    return pairs


def _conversion(text: str) -> tuple[float, float]:
    scale_text, _, offset_text = text.partition(":")
    return _number("--convert", scale_text), _number("--convert", offset_text or "0")


def _interval(text: str) -> tuple[float, float]:
    low, colon, high = text.partition(":")
    if not colon:
        return _number("--where", text), _number("--where", text)
    return (
        _number("--where", low) if low else -math.inf,
        _number("--where", high) if high else math.inf,
    )


def _number(option: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{option} needs a number such as 0.5 in place of {text!r}")
    return number
