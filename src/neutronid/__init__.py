"""From a digitizer's raw files to a named neutron source.

Each command is a function of the same name::

    import neutronid

    result = neutronid.identify("run/", calibration={"Na-22": "na22/"}, scintillator="EJ-309")
    print(result.sentence)
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

from neutronid.core import drawing as _drawing
from neutronid.core.version import VERSION as _VERSION

__version__ = _VERSION

# The stub beside this file lists the public names. Each is loaded at its first use, so that
# `--help` does not wait for SciPy and Numba (Scientific Python's SPEC 1).
_MODULES = {
    alias.name: node.module
    for node in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
}
__all__ = ["__version__", *_MODULES]  # noqa: PLE0604

# This file runs before any result exists, even one that a worker unpickles.
_drawing.register_viewer(lambda result: import_module("neutronid.report.views").view_of(result))


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
