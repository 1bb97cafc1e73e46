"""A command's process loads only what its job needs, and ends with all that it had to say."""

import json
import subprocess
import sys

import pytest

import neutronid

NEVER = {"awkward", "uproot", "h5py", "sklearn", "matplotlib", "distributed", "dynesty"}
SCIPY = {"scipy.linalg", "scipy.special", "scipy.optimize", "scipy.stats"}
FOR_RUNS = {"neutronid.measurement.reduce", "neutronid.formats.compass.binary", "pyarrow"}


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
    others = {"jinja2", "tomlkit", "neutronid.cli.simulate"}
    assert not (modules - of_numba) & (NEVER | SCIPY | FOR_RUNS | others)


def test_reducing_with_a_known_scale_loads_no_scipy(tmp_path, of_numba):
    path = neutronid.simulate("Cf-252", output=tmp_path / "run", events=5000).path
    na22 = neutronid.simulate("Na-22", output=tmp_path / "na22", events=10_000).path
    (detector,) = neutronid.calibrate({"Na-22": na22}, output=tmp_path / "detector.toml").written
    assert "sample_ns = 2.0 # ns between samples" in detector.read_text()
    neutronid.reduce(path, detector=detector, output=tmp_path / "first")
    process, modules = run("reduce", path, "--detector", detector, "-o", tmp_path / "out")
    assert process.returncode == 0 and (tmp_path / "out/recoil.csv").exists()
    assert not (modules - of_numba) & (NEVER | SCIPY | {"jinja2", "neutronid.inference"})


def test_help_loads_no_numerical_library():
    process, modules = run("--help")
    assert "identify" in process.stdout and "typer" in modules
    assert not modules & {"numpy", "numba"}


def test_bad_input_keeps_its_exit_status(tmp_path):
    process, _ = run("inspect", tmp_path / "absent.csv")
    assert process.returncode == 2
    assert "absent.csv" in process.stderr
