"""What to say when a checked value is refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from neutronid.core.errors import InputError
from neutronid.core.options.run import option_name


@contextmanager
def as_options(option: str | None = None) -> Iterator[None]:
    """Report a value's first fault under ``option``, or else under that of the field's name."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        name = option or (option_name(str(fault["loc"][0])) if fault["loc"] else None)
        raise InputError(f"{name}: {cause_of(error)}" if name else cause_of(error)) from None


def cause_of(error: ValidationError) -> str:
    """The first fault, in words that follow its place and a colon."""
    fault = error.errors()[0]
    if fault["type"] == "extra_forbidden":
        return "there is no such setting"
    cause = fault["msg"].removeprefix("Value error, ")
    if isinstance(fault["input"], str | int | float):
        cause += f", not {fault['input']!r:.40}"
    return cause[0].lower() + cause[1:]
