"""Compiles the engine on a second core, while a first run makes its templates and is reduced.

Numba compiles one kernel at a time in a process, so this takes a process of its own. It only stores
kernels. Whatever it has not reached by the time it is needed is compiled as usual.
"""

import atexit
import gc
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np

from neutronid.inference.engine import density, modes, sampling
from neutronid.runtime.compiled import awaits_storing


@cache
def compile_ahead() -> None:
    """Start compiling the engine in the background, unless it is stored already."""
    if (os.cpu_count() or 1) > 1 and awaits_storing(sampling.integrate):
        nowhere = subprocess.DEVNULL
        with suppress(OSError):
            command = [sys.executable, "-P", "-m", __name__]
            process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
            atexit.register(process.wait)
            atexit.register(process.kill)


def signatures() -> dict[Any, tuple[Any, ...]]:
    """Return the types with which a verdict calls each kernel.

    The one that it needs first is last, so that it can compile that one itself meanwhile.
    """
    vector, matrix, codes = np.empty(0), np.empty((0, 0)), np.empty(0, np.int64)
    problem = density.Problem(
        shapes=matrix,
        responses=np.empty((0, 0, 0, 0)),
        response_rows=codes,
        terms=codes[:, None],
        profiles=matrix,
        known_counts=vector,
        neutron_bins=0,
        bin_kinds=codes,
        extra_dispersion=vector,
        prior=matrix,
        dispersion_prior=vector,
        log_prior_norm=0.0,
        kinds=0,
        pooled=0,
        positive=0,
        outer=0,
    )
    grid = modes.DispersionGrid(matrix, matrix, vector, vector, 0.0)
    examples: dict[Any, tuple[Any, ...]] = {
        sampling.integrate: (problem, vector, grid, matrix, 0.0, (0, 0), False),
        density.predict: (problem, matrix),
        modes.build_grid: (problem, vector, vector, vector, 0.0),
    }
    return {kernel: tuple(map(numba.typeof, values)) for kernel, values in examples.items()}


if __name__ == "__main__":
    gc.disable()
    for kernel, signature in signatures().items():
        kernel.compile(signature)
