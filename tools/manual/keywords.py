"""Show in the manual the keywords that a public function gains from its declared options."""

import inspect

import griffe


class DeclaredKeywords(griffe.Extension):
    """Take the signature and docstring of a function under ``@takes`` from the running package.

    In the source, such a function has one parameter, and its docstring describes none.
    """

    def on_function(self, *, func, **_):
        if not any(each.callable_path.endswith(".takes") for each in func.decorators):
            return
        public = griffe.dynamic_import(func.path)
        func.docstring.value = inspect.getdoc(public)
        func.parameters = griffe.Parameters(
            *(
                griffe.Parameter(
                    each.name,
                    kind=griffe.ParameterKind(each.kind.description),
                    default=_written(each.default),
                )
                for each in inspect.signature(public).parameters.values()
            )
        )


def _written(default):
    """Return a default as the manual shows it. None stands for any default, a function too."""
    if default is inspect.Parameter.empty:
        return None
    return "None" if callable(default) else repr(default)
