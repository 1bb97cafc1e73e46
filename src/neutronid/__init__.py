"""From a digitizer's raw files to a named neutron source.

Each command is a function of the same name::

    import neutronid

    result = neutronid.identify("run/", calibration={"Na-22": "na22/"}, scintillator="EJ-309")
    print(result.sentence)
"""

from importlib import import_module
from typing import Any

from neutronid.core import drawing as _drawing
from neutronid.core.version import VERSION as __version__  # noqa: N811

_EXPORTS = {
    "BayesianMLP": "psd.classifiers.estimators",
    "GaussianSVM": "psd.classifiers.estimators",
    "Labels": "core.labels",
    "NeutronidError": "core.errors",
    "PulseFeatures": "training.features",
    "bank_add": "api.bank_add",
    "bank_build": "api.bank_build",
    "bank_show": "api.bank_show",
    "calibrate": "api.calibrate",
    "demo": "api.demo",
    "identify": "api.identify",
    "identify_each": "api.identify",
    "inspect": "api.inspect",
    "plan": "api.plan",
    "psd_evaluate": "api.psd_evaluate",
    "psd_features": "api.psd_features",
    "psd_train": "api.psd_train",
    "reduce": "api.reduce",
    "reduce_each": "api.reduce",
    "simulate": "api.simulate",
    "watch": "api.watch",
}
__all__ = ["__version__", *_EXPORTS]  # noqa: PLE0604

# This file runs before any result exists, even one that a worker unpickles.
_drawing.register_viewer(lambda result: import_module("neutronid.report.views").view_of(result))


def __getattr__(name: str) -> Any:
    # Lazy, so that `--help` does not wait for SciPy and Numba.
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
