"""What the package exports, as Python and a type checker see it, and its docstrings' examples."""

import ast
import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

import neutronid
from neutronid.api import spelling

PUBLIC = """
    __version__ bank_add bank_build bank_show calibrate demo identify identify_each inspect plan
    psd_evaluate psd_features psd_train read_waveforms reduce reduce_each simulate simulate_events
    simulate_waveforms watch unfold GroupValues Unfolding
    Bank BayesianMLP CalibratedDetector Calibration Cell Channel Detector Digitizer Events FitError
    GaussianSVM Hits Identification InputError Inspection Labels LightCurve Measurement PairCounts
    MissingFactError NeutronidError Outcome Outcomes Particles Place Plan PsdEvaluation PsdTraining
    EnergyScale
    BackgroundCounts Candidate Distortion Model Nuisance Observable PAPER Placement TOLERANT
    FileChecksum GoodnessOfFit InputRecord Record RunDates
    PulseFeatures Reduction Resolution RunPlan Scene Simulation Spectrum Target Template
    TimeOfFlight Tolerances Watch Waveforms
    Band Bands BarFit CellHealth ChannelEvaluation ChannelSummary ChannelTraining Coincidences
    Coincident CompanionFit Comparison ComptonEdge Confusion CrossCheck CubicBands Declaration
    Direction Distribution Drift EdgeFit EnergySpectrum Evidence FitOptions Flash Gates Histogram
    MethodResult ModelResult NeutronCount NuisanceResult PairSample Pairs PlanCurve PlanOptions
    Proportion PsdMap PulseExamples PulseLayout Rates Response Roc ShieldLayer ShieldResult
    SourceResult Spectrometer SpectrumFit SpectrumSummary Spot TagCheck Tags TrainedMethod Trend
    Trial TrueSource Truth WatchOptions
"""
# A user passes these on, but does not look inside: fitted classifiers, open runs, a model's arrays.
OPAQUE = """
    Estimator External Filter InMemory KnownCounts NamedModel Network PlainBands Run Source SvmModel
    Trained
"""
EXAMPLES = [
    value
    for value in (*(getattr(neutronid, name) for name in neutronid.__all__), spelling.in_python)
    if callable(value) and ">>>" in value.__doc__
]
SCRIPT = """\
import numpy as np
import neutronid

result: neutronid.Identification = neutronid.identify("run", distance_cm=50, model="paper")
run = neutronid.reduce(path=np.zeros((2, 9)), calibration={"Na-22": "na22"}, where={"route": 4})
neutronid.identify(run, detector=run, bank=neutronid.bank_build("EJ-309"), band_mevee=(1, 5))
neutronid.identfy("run")  # attr-defined
neutronid.identify("run", distance_cm="far")  # arg-type
neutronid.identify("run", distance=50)  # call-arg
neutronid.reduce("run").verdict  # attr-defined
"""


def test_the_public_names_change_only_on_purpose():
    assert sorted(neutronid.__all__) == sorted(PUBLIC.split())


def held_types(holder):
    """Yield the package's types that the annotations of a class's public members name."""
    for base in (each for each in holder.__mro__ if each.__module__.startswith("neutronid")):
        members = dict(vars(base).get("__annotations__", {}))
        for name, member in list(vars(base).items()):
            if annotations := getattr(getattr(member, "fget", member), "__annotations__", None):
                members[name] = annotations.get("return")
        text = " ".join(str(hint) for name, hint in members.items() if not name.startswith("_"))
        for module, name in re.findall(r"([\w.]*?)\.?\b([A-Z]\w+)", text):
            found = getattr(sys.modules.get(module or base.__module__), name, None)
            if isinstance(found, type) and found.__module__.startswith("neutronid"):
                yield found


def test_every_type_that_a_result_holds_is_exported():
    public = {getattr(neutronid, name) for name in neutronid.__all__}
    held = {each for value in public if isinstance(value, type) for each in held_types(value)}
    assert {neutronid.Declaration, neutronid.ShieldLayer, neutronid.GroupValues} <= held
    assert {each.__name__ for each in held - public} <= set(OPAQUE.split())


def test_a_type_checker_is_shown_every_name_that_python_loads():
    tree = ast.parse(Path(neutronid.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom)]
    shown = {alias.asname: node.module for node in imports for alias in node.names}
    loaded = set(neutronid.__all__) - {"__version__"}
    assert shown.keys() == loaded
    for name in loaded:
        assert getattr(neutronid, name) is getattr(sys.modules[shown[name]], name)


def test_mypy_rejects_misspelt_names_and_wrong_types(tmp_path):
    (tmp_path / "user.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, capture_output=True, text=True, cwd=root)
    report = done.stdout + done.stderr
    lines = enumerate(SCRIPT.splitlines(), start=1)
    expected = [(str(number), line.split("# ")[1]) for number, line in lines if "#" in line]
    assert re.findall(r"user.py:(\d+): error: .*\[([a-z-]+)\]", report) == expected, report


@pytest.mark.parametrize("value", EXAMPLES, ids=lambda value: getattr(value, "__name__", None))
def test_a_docstring_example_runs(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"neutronid": neutronid, "TOLERANT": neutronid.TOLERANT, value.__name__: value}
    example = doctest.DocTestParser().get_doctest(value.__doc__, names, value.__name__, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed
