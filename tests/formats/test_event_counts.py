"""Rates, densities and scaled spectra give their counts of events back, or are refused."""

import re
import shlex

import numpy as np
import pytest

from neutronid import NeutronidError
from neutronid.core.options.run import RunOptions
from neutronid.formats.opening import open_input

EDGES = np.linspace(0.5, 6.5, 121)
COUNTS = np.random.default_rng(0).poisson(3000 * np.exp(-EDGES[:-1])).astype(float)


@pytest.fixture
def read(tmp_path):
    def read(name, values, top="", **options):
        header = f"{top}low_mevee,high_mevee,{name}"
        table = np.column_stack([EDGES[:-1], EDGES[1:], values])
        np.savetxt(tmp_path / "s.csv", table, "%.5g", ",", header=header, comments="")
        return open_input(tmp_path / "s.csv", RunOptions(**options)).counts

    return read


@pytest.mark.parametrize("name", ["cps", "Counts/s", "counts_per_s", "Count rate (Hz)"])
def test_a_rate_is_counted_over_its_live_time(read, name):
    np.testing.assert_array_equal(read(name, COUNTS / 201, live_time_s=201), COUNTS)
    np.testing.assert_array_equal(read(name, COUNTS / 201, "# live_time_s: 201\n"), COUNTS)
    with pytest.raises(NeutronidError, match="--live-time-s"):
        read(name, COUNTS / 201)


@pytest.mark.parametrize(("name", "width"), [("counts_per_mevee", 0.05), ("Counts/keV", 50)])
def test_a_density_is_counted_over_its_bin(read, name, width):
    np.testing.assert_array_equal(read(name, COUNTS / width), COUNTS)


@pytest.mark.parametrize("factor", [1 / COUNTS.sum(), 1 / 201, 1 / 60, 2, 20, 87.13])
def test_scaled_counts_are_refused_until_the_scale_is_given(read, factor):
    with pytest.raises(NeutronidError, match="does not hold counts of events"):
        read("counts", factor * COUNTS)
    undone = read("counts", factor * COUNTS, conversions={"counts": 1 / factor})
    np.testing.assert_allclose(undone, COUNTS, rtol=1e-4)
    kept = read("counts", factor * COUNTS, conversions={"counts": 1})
    np.testing.assert_allclose(kept, factor * COUNTS, rtol=1e-4)


def test_a_rate_that_is_called_counts_can_be_named(read):
    options = {"columns": {"counts_per_s": "counts"}, "live_time_s": 201}
    np.testing.assert_array_equal(read("counts", COUNTS / 201, **options), COUNTS)


@pytest.mark.parametrize("total", [30, 1e3, 1e5, 1e7])
@pytest.mark.parametrize("own_bins", [100, 120, 1000])
def test_counts_rebinned_to_like_or_wider_bins_pass(read, total, own_bins):
    edges = np.linspace(0.47, 6.6, own_bins + 1)
    shape = np.exp(-edges[:-1])
    counts = np.random.default_rng(1).poisson(total * shape / shape.sum())
    rebinned = np.diff(np.interp(EDGES, edges, np.r_[0, counts.cumsum()]))
    np.testing.assert_allclose(read("counts", rebinned), rebinned, rtol=1e-4)


@pytest.mark.parametrize("header", ["Energy (keV),Counts", "x,y", ""])
def test_the_options_that_a_message_offers_work(command, tmp_path, header):
    path, centres = tmp_path / "s.csv", EDGES[:-1] + 0.025
    table = np.column_stack([centres * (1000 if "keV" in header else 1), COUNTS])
    np.savetxt(path, table, "%g", ",", header=header, comments="")
    offered = re.findall(r'--column (?:"[^"]+"|\w+=\w+)', command("identify", path).err)
    outcome = command("inspect", path, "--json", *shlex.split(" ".join(offered)))
    assert f'"total_counts": {COUNTS.sum():.0f}' in outcome.out


def test_a_lone_column_counts_channels(tmp_path):
    np.savetxt(tmp_path / "s.txt", COUNTS, "%d")
    with pytest.raises(NeutronidError, match="--column counts=1"):
        open_input(tmp_path / "s.txt", RunOptions())
    options = RunOptions(
        columns={"counts": "1"}, conversions={"light_mevee": (0.05, 0.5)}, neutrons_only=True
    )
    spectrum = open_input(tmp_path / "s.txt", options)
    np.testing.assert_allclose(spectrum.edges, EDGES)
    np.testing.assert_array_equal(spectrum.counts, COUNTS)


def test_points_off_a_figure_are_not_bins(tmp_path):
    def write(centres):
        table = np.column_stack([centres, COUNTS])
        np.savetxt(tmp_path / "s.csv", table, "%g", ",", header="centre_mevee,counts")
        return open_input(tmp_path / "s.csv", RunOptions(neutrons_only=True))

    assert len(write(np.geomspace(0.1, 10, 120)).counts) == 120
    with pytest.raises(NeutronidError, match="unevenly spaced"):
        write(np.random.default_rng(0).uniform(0.01, 0.1, 120).cumsum())


def test_dataset_chooses_a_spectrum_of_several(tmp_path):
    (tmp_path / "s.csv").write_text("low_mevee,high_mevee,a,b\n0,1,5,7\n1,2,3,4\n")
    assert open_input(tmp_path / "s.csv", RunOptions(dataset="b")).counts.tolist() == [7, 4]
