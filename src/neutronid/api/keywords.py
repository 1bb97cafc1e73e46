"""How a public function's keywords become a group of options, and then what the stages take."""

import difflib
import inspect
import os
import textwrap
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from threadpoolctl import threadpool_limits

from neutronid.api.spelling import in_python, respelt
from neutronid.core.errors import NeutronidError
from neutronid.core.options.declaration import Option, Options, declared
from neutronid.core.options.run import Data, RunOptions, SelectionOptions
from neutronid.core.options.values import PathText
from neutronid.formats.memory import Origin, as_input
from neutronid.runtime.outputs import Outputs, writing

Parameters = ParamSpec("Parameters")
Group = TypeVar("Group", bound=Options)
Result = TypeVar("Result")

_CALLBACKS = ("on_each", "on_update")


def takes(
    group: Callable[Parameters, Group], uses_blas: bool = True
) -> Callable[[Callable[[Group], Result]], Callable[Parameters, Result]]:
    """Return a decorator that gives a function the signature of a group of options.

    Any keyword may be None, for its default, and any path may start with ``~/``. Errors and results
    name options as Python spells them; the attribute ``for_command`` is the same function with the
    command line's spelling. The docstring gains its ``Parameters`` from the declarations.

    Parameters
    ----------
    group
        The dataclass of which the function takes one instance.
    uses_blas
        Whether it does linear algebra, for which BLAS is limited to one thread.
    """
    options = declared(cast(type, group))
    parameters = [
        each.replace(default=options[name].default, annotation=options[name].annotation)
        for name, each in inspect.signature(group).parameters.items()
    ]

    def decorate(function: Callable[[Group], Result]) -> Callable[Parameters, Result]:
        name = function.__name__
        signature = inspect.signature(function).replace(parameters=parameters)

        def for_command(*arguments: Any, **keywords: Any) -> Result:
            for unknown in (keyword for keyword in keywords if keyword not in options):
                near = difflib.get_close_matches(unknown, options, n=1)
                raise TypeError(
                    f"{name}() got an unexpected keyword argument {unknown!r}"
                    + "".join(f". Did you mean {each!r}?" for each in near)
                )
            bound = signature.bind_partial(*arguments, **keywords).arguments
            given = {key: _at_home(value) for key, value in bound.items() if value is not None}
            signature.bind(**given)
            checked = cast(Callable[..., Group], group)(**given)
            with _one_blas_thread() if uses_blas else nullcontext():
                return function(checked)

        def public(*arguments: Any, **keywords: Any) -> Result:
            for key in _CALLBACKS:
                if callback := keywords.get(key):
                    keywords[key] = lambda value, callback=callback: callback(respelt(value))
            try:
                return respelt(for_command(*arguments, **keywords))
            except NeutronidError as error:
                error.cause = in_python(error.cause)
                error.args = error.cause, error.path
                raise

        public.__name__ = public.__qualname__ = name
        public.__module__ = function.__module__
        public.__doc__ = _documented(function, [options[each.name] for each in parameters])
        vars(public).update(__signature__=signature, for_command=for_command)
        return public

    return decorate


def _one_blas_thread() -> Any:
    """Return a context in which BLAS has one thread.

    Our matrices are small. On a busy machine BLAS's threads spin on each other, and a fit takes
    thirty times as long.
    """
    # SciPy's own OpenBLAS must be loaded to be limited, unless it will start with one thread.
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import_module("scipy.linalg")
    return threadpool_limits(1, user_api="blas")


def _documented(function: Callable[..., Any], options: list[Option]) -> str:
    entries = ["Parameters", "----------"]
    for option in options:
        text = option.help + (f" As in ``{option.example!r}``." if option.example else "")
        entries += [option.name, textwrap.indent(textwrap.fill(text, 92), "    ")]
    summary, heading, rest = (inspect.getdoc(function) or "").partition("Returns\n-------")
    return "\n\n".join([summary.rstrip(), "\n".join(entries), heading + rest])


def _at_home(value: Any) -> Any:
    """Return a value with ``~`` expanded in its paths, as a shell does for the commands."""
    if type(value) in (list, tuple):
        return type(value)(map(_at_home, value))
    if type(value) is dict:
        return {key: _at_home(item) for key, item in value.items()}
    if isinstance(value, str | Path) and str(value).startswith(("~/", "~\\")):
        return type(value)(Path(value).expanduser())
    return value


def run_options(arguments: SelectionOptions) -> RunOptions:
    """Return the options of a run, with each check source's data marked as in memory.

    Parameters
    ----------
    arguments
        Those of a command that reads runs.
    """
    runs = {
        name: [(nuclide, as_input(run)) for nuclide, run in getattr(arguments, name, ())]
        for name in ("calibration", "calibration_end")
    }
    return arguments.part(RunOptions, **runs)


def optional_input(given: Data | None) -> Origin | None:
    """Return `as_input` of a run that may be left out.

    Parameters
    ----------
    given
        A path, data in memory, or None.
    """
    return None if given is None else as_input(given)


def optional_path(given: PathText | None) -> Path | None:
    """Return a path that may be left out as a `Path`.

    Parameters
    ----------
    given
        A path, or None.
    """
    return None if given is None else Path(given)


def optional_outputs(
    given: Any, names: Sequence[str], command: str, inputs: Sequence[Path] = ()
) -> AbstractContextManager[Outputs | None]:
    """Return the claim on a command's output folder, which gives None if it has no ``output``.

    Parameters
    ----------
    given
        The command's arguments, among which are ``output`` and ``overwrite``.
    names, command, inputs
        The files that it may write, its own name, and the files that it reads.
    """
    if given.output is None:
        return nullcontext()
    return writing(Path(given.output), names, command, inputs=inputs, overwrite=given.overwrite)
