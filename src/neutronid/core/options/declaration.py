"""How an option is declared, and how a value is checked against its declaration.

An option is a field of a frozen dataclass. One that has no default carries its `Option` in its
annotation instead, so that a type checker sees that it must be given::

    path: Annotated[Data, Option("A raw run.", "PATH", place="argument")]
    distance_cm: float | None = option("To the front face.", within=POSITIVE)

The Python keyword, its entry in the docstring and the command's option are all made from that.
No module of this folder imports NumPy when it is loaded, so that ``--help`` stays quick.
"""

import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from numbers import Real
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar, Union, get_args, get_origin

from neutronid.core.errors import InputError

Situation: TypeAlias = Literal[
    "spectrum", "coincidences", "exact model", "watch", "plan", "calibrate"
]
"""A kind of input, a kind of model or a command to which some options cannot apply."""

_REFUSALS: dict[Situation, str] = {
    "spectrum": "is a spectrum, and {} needs events",
    "coincidences": "is a table of coincidences, and {} needs events",
    "exact model": "{} does not apply to a model that takes its templates as exact, as paper does",
    "watch": "{} is for a finished run",
    "plan": "{} is for a run that has been taken; --source says what a plan is for",
    "calibrate": "{} does not apply to check-source runs, which are read whole",
}
_EXAMPLES: dict[Any, Any] = {float: 1.5, int: 3, str: "text", bool: True}
_DECLARED: dict[type, dict[str, "Option"]] = {}
_Group = TypeVar("_Group", bound="Options")


@dataclass(frozen=True)
class Range:
    """The finite numbers from ``low`` to ``high``; an end that is open is left out."""

    low: float
    high: float = math.inf
    open_low: bool = False
    open_high: bool = False

    def __contains__(self, value: float) -> bool:
        above = self.low < value if self.open_low else self.low <= value
        below = value < self.high if self.open_high else value <= self.high
        return above and below and math.isfinite(value)

    def __str__(self) -> str:
        if self.high < math.inf:
            low, high = "above " * self.open_low, "below " * self.open_high
            return f"from {low}{self.low:g} to {high}{self.high:g}"
        if self.open_low:
            return f"above {self.low:g}" if self.low else "a positive number"
        return f"at least {self.low:g}"


POSITIVE = Range(0, open_low=True)


@dataclass(frozen=True, eq=False)
class Option:
    """All that is known of an option. Its name, type and default are those of its field."""

    help: str
    """For ``--help`` and for the docstring."""
    metavar: str = ""
    """What stands for the value in ``--help``."""
    panel: str | None = None
    """The title that it is listed under in ``--help``."""
    flag: str = ""
    """Its spelling at the command line, if that is not its name with hyphens."""
    place: Literal["option", "required", "argument", "python"] = "option"
    """How the command takes it; ``python`` if it does not."""
    repeatable: bool = False
    within: Range | None = None
    """The range of the number, or of each of several."""
    example: Any = None
    """Shown to a caller who gives a value of another form."""
    parse: Callable[[Any], Any] | None = None
    """Turns the command's text, or its list of texts if repeatable, into the value."""
    tidy: Callable[[Any], Any] | None = None
    """Expands shorthand, and makes the checks that a range cannot. It and ``parse`` raise
    ValueError with words that follow the option's name."""
    not_for: tuple[Situation, ...] = ()
    """Where the option is refused."""
    recorded: bool = True
    """Whether it can change a result, and is therefore stored with it."""
    name: str = ""
    annotation: Any = None
    default: Any = inspect.Parameter.empty
    """These three are filled in from the field."""

    @property
    def forms(self) -> tuple[Any, ...]:
        """The types that the value may have, None aside. The command takes the first."""
        return tuple(form for form in _members(self.annotation) if form is not NoneType)

    def apply(self, step: Callable[[Any], Any] | None, value: Any) -> Any:
        """Return a value after one step, whose complaint is reported under the option's name.

        Parameters
        ----------
        step
            ``parse`` or ``tidy``.
        value
            What the step takes.
        """
        try:
            return step(value) if step else value
        except ValueError as error:
            raise InputError(f"{self.flag} {error}") from None

    def checked(self, value: Any) -> Any:
        """Return a value in the declared form, made of Python's own numbers, or refuse it.

        Parameters
        ----------
        value
            What the caller gave, which may be a NumPy scalar or array.
        """
        if value is None or value is self.default:
            return value
        try:
            value = _in_form(value, self.annotation)
        except TypeError:
            example = self.example or _EXAMPLES.get(self.forms[0])
            wanted = f"in {example!r}" if example else str(self.forms[0])
            raise TypeError(f"{self.name} is given as {wanted}, not as {value!r:.80}") from None
        except ValueError as error:
            raise InputError(f"{self.flag} {error}") from None
        for number in value if isinstance(value, tuple) else [value]:
            if self.within and number not in self.within:
                raise InputError(f"{self.flag} must be {self.within}, not {number:g}")
        return self.apply(self.tidy, value)


def option(*description: Any, default: Any = None, **details: Any) -> Any:
    """Return the dataclass field of an option that may be left out.

    Parameters
    ----------
    *description, **details
        The arguments of its `Option`.
    default
        Its value if it is left out.
    """
    metadata = {"option": Option(*description, **details)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def same_option(group: type, name: str, **changes: Any) -> Any:
    """Return the dataclass field of an option that another group has declared.

    Parameters
    ----------
    group, name
        That group, and the option's name in it.
    **changes
        Fields of its `Option` that differ here.
    """
    known = declared(group)[name]
    return field(default=known.default, metadata={"option": replace(known, **changes)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options, whose values are checked when it is made."""

    situation: ClassVar[Situation | None] = None
    """The options that are not for this are always refused, and ``--help`` leaves them out."""

    def __post_init__(self) -> None:
        for name, option in declared(type(self)).items():
            object.__setattr__(self, name, option.checked(getattr(self, name)))
        if self.situation:
            self.refuse_for(self.situation)

    def refuse_for(self, situation: Situation) -> None:
        """Raise InputError if an option is given that is declared not to apply.

        Parameters
        ----------
        situation
            The kind of input or of model at hand.
        """
        for option in declared(type(self)).values():
            if situation in option.not_for and self._is_given(option):
                raise InputError(_REFUSALS[situation].format(option.flag))

    def part(self, group: type[_Group], **others: Any) -> _Group:
        """Return another group of options, with the values of those that the two share.

        Parameters
        ----------
        group
            Its class.
        **others
            Further values, which come first.
        """
        shared = declared(group).keys() & declared(type(self)).keys()
        return group(**{name: getattr(self, name) for name in shared} | others)

    def settings(self) -> dict[str, Any]:
        """Return every option that is stored with a result, as JSON values."""
        options = declared(type(self)).values()
        return {each.name: _plain(getattr(self, each.name)) for each in options if each.recorded}

    def stated(self) -> dict[str, Any]:
        """Return those of the `settings` that differ from their defaults."""
        options = declared(type(self))
        return {name: v for name, v in self.settings().items() if self._is_given(options[name])}

    def _is_given(self, option: Option) -> bool:
        value = getattr(self, option.name)
        return value is not None and (option.default is None or value != option.default)


def declared(group: type) -> dict[str, Option]:
    """Return the options of a group by name, each completed from its field.

    Parameters
    ----------
    group
        A dataclass whose fields are all options.
    """
    if group in _DECLARED:
        return _DECLARED[group]
    options = {}
    for each in fields(group):
        annotation, option = (
            (each.type, each.metadata["option"]) if each.metadata else get_args(each.type)
        )
        default = each.default if each.default_factory is MISSING else each.default_factory()
        options[each.name] = replace(
            option,
            name=each.name,
            annotation=annotation,
            default=inspect.Parameter.empty if default is MISSING else default,
            flag=option.flag or "--" + each.name.replace("_", "-"),
        )
    return _DECLARED.setdefault(group, options)


def _members(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _in_form(value: Any, annotation: Any) -> Any:
    """Return the value as the first type of a union that it fits, or raise TypeError."""
    if Any in _members(annotation):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    for form in _members(annotation):
        try:
            return _as(value, form)
        except TypeError:
            continue
    raise TypeError


def _as(value: Any, form: Any) -> Any:
    origin, parts = get_origin(form) or form, get_args(form)
    is_several = isinstance(value, list | tuple | range | set)
    if origin in (float, int) and isinstance(value, Real):
        if origin is int and not float(value).is_integer():
            raise ValueError(f"takes a whole number, not {value}")
        return origin(value)
    if origin is bool and value in (0, 1):
        return bool(value)
    if origin is Literal and isinstance(value, str):
        if value not in parts:
            raise ValueError(f"takes {' or '.join(parts)}, not {value!r}")
        return value
    if origin is Sequence and is_several:
        return tuple(_in_form(each, parts[0]) for each in value)
    if origin is Sequence:
        return (_in_form(value, parts[0]),)
    if origin is tuple and is_several and len(value) == len(parts):
        return tuple(map(_in_form, value, parts))
    if origin is Mapping and isinstance(value, Mapping):
        return {_in_form(key, parts[0]): _in_form(each, parts[1]) for key, each in value.items()}
    if origin in (str, NoneType, os.PathLike):
        fits = isinstance(value, origin)
    else:
        # Any other type stands for an object, which the stage that uses it checks.
        is_plain = origin in (*_EXAMPLES, Literal, tuple, Mapping)
        fits = not (is_plain or is_several or isinstance(value, str | Real | NoneType))
    if not fits:
        raise TypeError
    return value


def _plain(value: Any) -> Any:
    """Return a JSON value. An object that has none is known by its name or its class."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str | Real | NoneType):
        return None if value in (math.inf, -math.inf) else value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    is_named = hasattr(value, "name") and not hasattr(value, "predict_proba")
    return value.name if is_named else type(value).__name__
