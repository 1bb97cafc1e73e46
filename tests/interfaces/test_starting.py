"""A command's process loads only what its job needs, and ends with all that it had to say."""

import json
import subprocess
import sys

import pytest

import neutronid

NEVER = {"awkward", "uproot", "h5py", "sklearn", "matplotlib", "distributed", "dynesty"}
COMPILER = {"numba.np.arraymath", "numba.np.arrayobj", "numba.np.linalg"}
SCIPY = {"scipy.linalg", "scipy.special", "scipy.optimize", "scipy.stats"}
FOR_RUNS = {"neutronid.pipeline.reduce", "neutronid.formats.compass_bin", "pyarrow"}


def run(*arguments):
    """The process, and the modules that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "neutronid", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True)
    return process, {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


@pytest.fixture(scope="module")
def spectrum(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starting")
    template = neutronid.bank_build("EJ-309").templates[0]
    counts = (3000 * template.values / template.values.sum()).round()
    rows = zip(template.edges, template.edges[1:], counts, strict=False)
    path = folder / "spectrum.csv"
    path.write_text("low_mevee,high_mevee,counts\n" + "".join(f"{a},{b},{n}\n" for a, b, n in rows))
    return path


def test_identifying_a_spectrum_loads_nothing_heavy(spectrum):
    expected = neutronid.identify(spectrum, scintillator="EJ-309")
    process, modules = run("identify", spectrum, "--scintillator", "EJ-309", "--json")
    assert process.returncode == 0
    probabilities = [source["probability"] for source in json.loads(process.stdout)["sources"]]
    assert probabilities == pytest.approx([source.probability for source in expected.sources])
    assert "numba" in modules
    others = {"jinja2", "tomlkit", "filelock", "neutronid.cli.simulate"}
    assert not modules & (NEVER | COMPILER | SCIPY | FOR_RUNS | others)


def test_help_loads_no_numerical_library():
    process, modules = run("--help")
    assert "identify" in process.stdout and "typer" in modules
    assert not modules & {"numpy", "numba"}


def test_bad_input_keeps_its_exit_status(tmp_path):
    process, _ = run("inspect", tmp_path / "absent.csv")
    assert process.returncode == 2
    assert "absent.csv" in process.stderr
