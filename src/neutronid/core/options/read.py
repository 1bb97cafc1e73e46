"""What a reader may need to be told about a file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from neutronid.core.options.declaration import POSITIVE, Options, Range, option
from neutronid.core.options.values import finite_number, named_texts

BandSide: TypeAlias = Literal["upper", "lower"]
SampleType: TypeAlias = Literal["uint8", "uint16", "float32"]
SET_UP = "The set-up"

# A lone number may be given for a pair. The stages, and so their type checker, only see pairs.
if TYPE_CHECKING:
    _Pair: TypeAlias = tuple[float, float] | Any
else:
    _Pair = tuple[float, float] | float

_reading = partial(option, panel="Reading a file")


def _parse_conversions(texts: Sequence[str]) -> dict[str, tuple[float, float]]:
    parts = {name: text.partition(":") for name, text in named_texts(texts).items()}
    return {
        name: (finite_number(scale), finite_number(offset or "0"))
        for name, (scale, _, offset) in parts.items()
    }


def _with_offsets(conversions: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    pairs = {name: (v, 0.0) if isinstance(v, float) else v for name, v in conversions.items()}
    if not all(scale for scale, _ in pairs.values()):
        raise ValueError("needs a scale other than zero")
    return pairs


def _parse_interval(text: str) -> float | tuple[float, float]:
    low, colon, high = text.partition(":")
    if not colon:
        return finite_number(text)
    return finite_number(low) if low else -math.inf, finite_number(high) if high else math.inf


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """The options that say how to read a file."""

    columns: Mapping[str, str] = _reading(
        "The column, branch or array that holds a quantity, such as light_mevee.",
        "NAME=COLUMN",
        flag="--column",
        repeatable=True,
        parse=named_texts,
        example={"psd": "ratio"},
        default={},
    )
    conversions: Mapping[str, _Pair] = _reading(
        "Convert a column's unit: the quantity is SCALE times the file's value, plus OFFSET. "
        "For light in keVee, give light_mevee=0.001.",
        "NAME=SCALE[:OFFSET]",
        flag="--convert",
        repeatable=True,
        parse=_parse_conversions,
        tidy=_with_offsets,
        example={"light_mevee": (0.001, -0.2)},
        default={},
    )
    where: Mapping[str, _Pair] = _reading(
        "Keep the rows of a table in which a column has this value, or lies in this range.",
        "COLUMN=VALUE|LOW:HIGH",
        repeatable=True,
        parse=lambda texts: {k: _parse_interval(v) for k, v in named_texts(texts).items()},
        tidy=lambda cuts: {k: (v, v) if isinstance(v, float) else v for k, v in cuts.items()},
        example={"route": 4, "E": (1, 5)},
        default={},
    )
    dataset: str | None = _reading(
        "Which ROOT tree, HDF5 group, spectrum or run to read, if there are several.", "NAME"
    )
    neutron_band: BandSide | None = _reading(
        "Whether neutrons are the upper or the lower band in the file's own PSD column."
    )
    neutrons_only: bool = _reading("State that a spectrum or list holds no gammas.", default=False)
    record_samples: int | None = _reading(
        "The number of samples in each event of a WaveDump file without headers.", within=Range(1)
    )
    sample_type: SampleType | None = _reading("How a binary WaveDump file stores a sample.")
    live_time_s: float | None = option(
        "The live time of the events selected, in place of what the files say.",
        panel=SET_UP,
        within=POSITIVE,
        not_for=("watch", "calibrate"),
    )
