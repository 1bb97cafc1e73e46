"""Our matrices are small, so BLAS's own threads only get in the way."""

import functools
import os
from collections.abc import Callable
from importlib import import_module
from typing import ParamSpec, TypeVar

from threadpoolctl import threadpool_limits

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def one_blas_thread(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Return a function that runs with BLAS limited to one thread.

    On a busy machine BLAS's threads spin on each other, and a fit takes thirty times as long.

    Parameters
    ----------
    function
        The function to wrap.
    """

    @functools.wraps(function)
    def limited(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        # SciPy's own OpenBLAS must be loaded to be limited, unless it will start with one thread.
        if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
            import_module("scipy.linalg")
        with threadpool_limits(1, user_api="blas"):
            return function(*arguments, **keywords)

    return limited
