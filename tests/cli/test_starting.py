"""A command's process loads only what its job needs, and ends with all that it had to say."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest
from typer.testing import CliRunner

import neutronid
from neutronid.cli.app import build_app
from neutronid.cli.commands import COMMANDS

NEVER = {"awkward", "uproot", "h5py", "sklearn", "matplotlib", "distributed", "dynesty"}
SCIPY = {"scipy.linalg", "scipy.optimize", "scipy.stats"}
FOR_RUNS = {"neutronid.measurement.reduce", "neutronid.formats.compass.binary", "pyarrow"}
FOR_SPECTRA = {"neutronid.inference.verdict", "neutronid.inference.identify"}
FOR_WRITING = {"jinja2", "tomlkit", "neutronid.api.simulate"}


@pytest.mark.parametrize("name", sorted(NEVER | SCIPY | FOR_RUNS | FOR_SPECTRA | FOR_WRITING))
def test_a_module_that_must_not_load_exists(name):
    """Otherwise a rename would make the other tests here always pass."""
    assert find_spec(name)


def run(*arguments):
    """The process, and the modules that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "neutronid", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True)
    return process, {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


@pytest.fixture(scope="module")
def of_numba():
    """The modules that Numba imports to run any kernel, such as other packages' extensions."""
    code = "import sys, numba; numba.njit(lambda: 0)(); print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


@pytest.fixture(scope="module")
def spectrum(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starting")
    template = neutronid.bank_build("EJ-309").templates[0]
    counts = (3000 * template.values / template.values.sum()).round()
    rows = zip(template.edges, template.edges[1:], counts, strict=False)
    path = folder / "spectrum.csv"
    path.write_text("low_mevee,high_mevee,counts\n" + "".join(f"{a},{b},{n}\n" for a, b, n in rows))
    return path


def test_identifying_a_spectrum_loads_nothing_heavy(spectrum, of_numba):
    expected = neutronid.identify(spectrum, scintillator="EJ-309")
    process, modules = run("identify", spectrum, "--scintillator", "EJ-309", "--json")
    assert process.returncode == 0
    probabilities = [source["probability"] for source in json.loads(process.stdout)["sources"]]
    assert probabilities == pytest.approx([source.probability for source in expected.sources])
    assert "numba" in modules
    assert modules >= FOR_SPECTRA
    assert not (modules - of_numba) & (NEVER | SCIPY | FOR_RUNS | FOR_WRITING)


def test_reducing_with_a_known_scale_loads_no_scipy(tmp_path, of_numba):
    path = neutronid.simulate("Cf-252", output=tmp_path / "run", events=5000).path
    na22 = neutronid.simulate("Na-22", output=tmp_path / "na22", events=10_000).path
    (detector,) = neutronid.calibrate({"Na-22": na22}, output=tmp_path / "detector.toml").written
    assert "sample_ns = 2.0 # ns between samples" in detector.read_text()
    neutronid.reduce(path, detector=detector, output=tmp_path / "first")
    process, modules = run("reduce", path, "--detector", detector, "-o", tmp_path / "out")
    assert process.returncode == 0 and (tmp_path / "out/recoil.csv").exists()
    assert not (modules - of_numba) & (NEVER | SCIPY | FOR_SPECTRA | {"jinja2", "scipy.special"})
    assert modules >= FOR_RUNS


def test_inspecting_loads_neither_the_compiler_nor_the_model(spectrum):
    process, modules = run("inspect", spectrum)
    assert process.returncode == 0
    assert not modules & {"numba", "scipy.special", "neutronid.model.forward"}


@pytest.mark.parametrize("words", [(), ("identify",)])
def test_help_loads_no_numerical_library(words):
    process, modules = run(*words, "--help")
    assert "identify" in process.stdout and "typer" in modules
    assert not modules & {"numpy", "numba"}


def test_bad_input_keeps_its_exit_status(tmp_path):
    process, _ = run("inspect", tmp_path / "absent.csv")
    assert process.returncode == 2
    assert "absent.csv" in process.stderr


@pytest.mark.parametrize("words", COMMANDS)
def test_help_shows_no_python_type(words):
    outcome = CliRunner().invoke(build_app(words.split()[0]), [*words.split(), "--help"])
    assert outcome.exit_code == 0 and "--help" in outcome.output
    assert not re.search(r"<\w+|list\[|\bNone\b", outcome.output)
