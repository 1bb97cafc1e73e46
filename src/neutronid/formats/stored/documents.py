"""Our values as JSON values and back, by their annotations, so that a new field needs no code."""

import unicodedata
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from neutronid.core.arrays import Floats
from neutronid.core.errors import InputError
from neutronid.core.options.validation import cause_of

_hints = cache(get_type_hints)


def to_json(value: Any) -> Any:
    """Return a value as the lists, mappings and numbers that JSON holds.

    Parameters
    ----------
    value
        A dataclass, a model, an array, or any nesting of them.
    """
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value


def from_json(kind: Any, value: Any, place: str) -> Any:
    """Return a JSON value as the type that an annotation names, checked.

    Parameters
    ----------
    kind
        The annotation.
    value
        What the JSON held.
    place
        What messages call the value.
    """
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin in (Union, UnionType) and arguments[1:] == (NoneType,):
        return None if value is None else from_json(arguments[0], value, place)
    if kind == Floats:
        try:
            return np.array(value, np.float64)
        except (ValueError, TypeError, OverflowError):
            raise InputError(f"{place} is not an array of numbers") from None
    if is_dataclass(kind):
        return _dataclass(kind, _expect(dict, value, place), place)
    if origin is Mapping:
        items = _expect(dict, value, place).items()
        return {key: from_json(arguments[1], item, f"{place}.{key}") for key, item in items}
    if origin is tuple and arguments[-1] is ...:
        numbered = enumerate(_expect(list, value, place), 1)
        return tuple(from_json(arguments[0], item, f"{place}[{n}]") for n, item in numbered)
    if isinstance(value, str):
        value = value.strip().lower() if origin is Literal else unicodedata.normalize("NFC", value)
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        raise invalid(error, place) from None


def invalid(error: ValidationError, place: str = "") -> InputError:
    """Return the first fault that pydantic found as our error, with lists counted from 1.

    Parameters
    ----------
    error
        Pydantic's error.
    place
        What messages call the value that was checked.
    """
    steps = error.errors()[0]["loc"]
    place += "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps)
    return InputError(f"{place.lstrip('.')}: {cause_of(error)}")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
    return TypeAdapter(kind, config=None if is_model else ConfigDict(allow_inf_nan=False))


def _expect(container: type, value: Any, place: str) -> Any:
    if not isinstance(value, container):
        raise InputError(f"{place} must be {'a list' if container is list else 'an object'}")
    return value


def _dataclass(kind: Any, stated: dict[str, Any], place: str) -> Any:
    hints = _hints(kind)
    if unknown := stated.keys() - hints.keys():
        raise InputError(f"{place}.{min(unknown)}: there is no such setting")
    for field in fields(kind):
        if field.name not in stated and field.default is field.default_factory is MISSING:
            raise InputError(f"{place}.{field.name} is missing")
    return kind(
        **{key: from_json(hints[key], item, f"{place}.{key}") for key, item in stated.items()}
    )
