"""From a digitizer's raw files to a named neutron source.

Each command is a function of the same name::

    import neutronid

    result = neutronid.identify("run/", calibration={"Na-22": "na22/"}, scintillator="EJ-309")
    print(result.sentence)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neutronid.core import drawing as _drawing
from neutronid.core.version import VERSION as _VERSION

__version__ = _VERSION

# Type checkers and editors read these imports. Python loads each name of _EXPORTS at its first use,
# so that `--help` does not wait for SciPy and Numba.
if TYPE_CHECKING:
    from neutronid.api.bank_add import bank_add as bank_add
    from neutronid.api.bank_build import bank_build as bank_build
    from neutronid.api.bank_show import bank_show as bank_show
    from neutronid.api.calibrate import calibrate as calibrate
    from neutronid.api.demo import demo as demo
    from neutronid.api.identify import identify as identify
    from neutronid.api.identify import identify_each as identify_each
    from neutronid.api.inspect import inspect as inspect
    from neutronid.api.plan import plan as plan
    from neutronid.api.psd_evaluate import psd_evaluate as psd_evaluate
    from neutronid.api.psd_features import psd_features as psd_features
    from neutronid.api.psd_train import psd_train as psd_train
    from neutronid.api.read_waveforms import read_waveforms as read_waveforms
    from neutronid.api.reduce import reduce as reduce
    from neutronid.api.reduce import reduce_each as reduce_each
    from neutronid.api.simulate import simulate as simulate
    from neutronid.api.watch import watch as watch
    from neutronid.core.bank import Bank as Bank
    from neutronid.core.bank import Template as Template
    from neutronid.core.bank import Tolerances as Tolerances
    from neutronid.core.detector.calibration import Calibration as Calibration
    from neutronid.core.detector.calibration import Resolution as Resolution
    from neutronid.core.detector.cells import Cell as Cell
    from neutronid.core.detector.layout import Channel as Channel
    from neutronid.core.detector.layout import Detector as Detector
    from neutronid.core.detector.light import LightCurve as LightCurve
    from neutronid.core.detector.spectrometer import TimeOfFlight as TimeOfFlight
    from neutronid.core.errors import FitError as FitError
    from neutronid.core.errors import InputError as InputError
    from neutronid.core.errors import MissingFactError as MissingFactError
    from neutronid.core.errors import NeutronidError as NeutronidError
    from neutronid.core.events import Events as Events
    from neutronid.core.events import Waveforms as Waveforms
    from neutronid.core.labels import Labels as Labels
    from neutronid.core.outcomes import Outcome as Outcome
    from neutronid.core.outcomes import Outcomes as Outcomes
    from neutronid.core.spectra import Measurement as Measurement
    from neutronid.core.spectra import Spectrum as Spectrum
    from neutronid.inference.result import Identification as Identification
    from neutronid.measurement.inspection import Inspection as Inspection
    from neutronid.model.models import PAPER as PAPER
    from neutronid.model.models import TOLERANT as TOLERANT
    from neutronid.model.models import Model as Model
    from neutronid.model.nuisances.base import Distortion as Distortion
    from neutronid.model.nuisances.base import Nuisance as Nuisance
    from neutronid.model.nuisances.base import Placement as Placement
    from neutronid.model.observables.base import BackgroundCounts as BackgroundCounts
    from neutronid.model.observables.base import Candidate as Candidate
    from neutronid.model.observables.base import Observable as Observable
    from neutronid.physics.transport import Hits as Hits
    from neutronid.physics.transport import Particles as Particles
    from neutronid.physics.transport import Target as Target
    from neutronid.planning.result import Plan as Plan
    from neutronid.psd.classifiers.estimators import BayesianMLP as BayesianMLP
    from neutronid.psd.classifiers.estimators import GaussianSVM as GaussianSVM
    from neutronid.psd.results import PsdEvaluation as PsdEvaluation
    from neutronid.psd.results import PsdTraining as PsdTraining
    from neutronid.reduction.result import CalibratedDetector as CalibratedDetector
    from neutronid.reduction.result import Reduction as Reduction
    from neutronid.simulation.scene import Digitizer as Digitizer
    from neutronid.simulation.scene import RunPlan as RunPlan
    from neutronid.simulation.scene import Scene as Scene
    from neutronid.simulation.scene import Simulation as Simulation
    from neutronid.simulation.simulate import simulate_events as simulate_events
    from neutronid.simulation.simulate import simulate_waveforms as simulate_waveforms
    from neutronid.training.features import PulseFeatures as PulseFeatures
    from neutronid.watching.result import Watch as Watch

_EXPORTS = {
    "api.bank_add": "bank_add",
    "api.bank_build": "bank_build",
    "api.bank_show": "bank_show",
    "api.calibrate": "calibrate",
    "api.demo": "demo",
    "api.identify": "identify identify_each",
    "api.inspect": "inspect",
    "api.plan": "plan",
    "api.psd_evaluate": "psd_evaluate",
    "api.psd_features": "psd_features",
    "api.psd_train": "psd_train",
    "api.read_waveforms": "read_waveforms",
    "api.reduce": "reduce reduce_each",
    "api.simulate": "simulate",
    "api.watch": "watch",
    "core.bank": "Bank Template Tolerances",
    "core.detector.calibration": "Calibration Resolution",
    "core.detector.cells": "Cell",
    "core.detector.layout": "Channel Detector",
    "core.detector.light": "LightCurve",
    "core.detector.spectrometer": "TimeOfFlight",
    "core.errors": "FitError InputError MissingFactError NeutronidError",
    "core.events": "Events Waveforms",
    "core.labels": "Labels",
    "core.outcomes": "Outcome Outcomes",
    "core.spectra": "Measurement Spectrum",
    "model.models": "PAPER TOLERANT Model",
    "model.nuisances.base": "Distortion Nuisance Placement",
    "model.observables.base": "BackgroundCounts Candidate Observable",
    "inference.result": "Identification",
    "measurement.inspection": "Inspection",
    "physics.transport": "Hits Particles Target",
    "planning.result": "Plan",
    "psd.classifiers.estimators": "BayesianMLP GaussianSVM",
    "psd.results": "PsdEvaluation PsdTraining",
    "reduction.result": "CalibratedDetector Reduction",
    "simulation.scene": "Digitizer RunPlan Scene Simulation",
    "simulation.simulate": "simulate_events simulate_waveforms",
    "training.features": "PulseFeatures",
    "watching.result": "Watch",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

# This file runs before any result exists, even one that a worker unpickles.
_drawing.register_viewer(lambda result: import_module("neutronid.report.views").view_of(result))


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:
    __all__ = ["__version__", *_MODULES]  # noqa: PLE0604

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
