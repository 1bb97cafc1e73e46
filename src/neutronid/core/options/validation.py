"""What to say when a checked value is refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from neutronid.core.errors import InputError


@contextmanager
def as_options(option: str | None = None) -> Iterator[None]:
    """Turn the first fault that pydantic finds in a value into an `InputError`.

    Parameters
    ----------
    option
        The flag to report it under; by default the one that has the faulty field's name.
    """
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        name = option or (f"--{fault['loc'][0]}".replace("_", "-") if fault["loc"] else None)
        raise InputError(f"{name}: {cause_of(error)}" if name else cause_of(error)) from None


def cause_of(error: ValidationError) -> str:
    """Return the first fault, in words that follow its place and a colon.

    Parameters
    ----------
    error
        What pydantic raised.
    """
    fault = error.errors()[0]
    if fault["type"] == "extra_forbidden":
        return "there is no such setting"
    cause = fault["msg"].removeprefix("Value error, ")
    if isinstance(fault["input"], str | int | float):
        cause += f", not {fault['input']!r:.40}"
    return cause[0].lower() + cause[1:]
