"""The files of ABCD, CAEN's older programs, HEPROW, MATLAB and Excel."""

import numpy as np
import pytest
from scipy.io import savemat

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
from studies._format_samples import (
    abcd,
    caen_list,
    excel,
    heprow,
    make_truth,
    matlab,
    read_all,
    workbook,
)

PLAIN, NEUTRONS = ReadOptions(), ReadOptions(neutrons_only=True)
TRUTH = make_truth(300)


@pytest.mark.parametrize("write", [abcd, caen_list])
def test_lists_give_their_two_charges(tmp_path, write):
    batch = read_all(open_input(write(tmp_path, TRUTH), PLAIN))
    np.testing.assert_array_equal(batch.charge, TRUTH.long)
    np.testing.assert_allclose(batch.psd, TRUTH.psd, atol=1e-6)
    assert batch.time_ps is None


def test_abcd_records_out_of_step_are_refused(tmp_path):
    path = abcd(tmp_path, TRUTH)
    path.write_bytes(path.read_bytes()[:800] + path.read_bytes()[803:])
    with pytest.raises(InputError, match="leap about"):
        open_input(path, PLAIN)


def test_the_advice_on_abcd_s_stamps_gives_the_times(tmp_path):
    path = abcd(tmp_path, TRUTH)
    assert "--column time_ps=timestamp with --convert" in open_input(path, PLAIN).warnings[0]
    options = ReadOptions(columns={"time_ps": "timestamp"}, conversions={"time_ps": 4000 / 1024})
    run = open_input(path, options)
    np.testing.assert_array_equal(read_all(run).time_ps, TRUTH.time_ps)
    assert run.warnings == ()


def test_a_known_scale_keeps_the_psd_of_an_abcd_list(tmp_path):
    columns = {"light_mevee": "qlong", "charge": "qlong"}
    options = ReadOptions(columns=columns, conversions={"light_mevee": 1e-3})
    batch = read_all(open_input(abcd(tmp_path, TRUTH), options))
    np.testing.assert_allclose(batch.light_mevee, TRUTH.long / 1000, rtol=1e-6)
    np.testing.assert_allclose(batch.psd, TRUTH.psd, atol=1e-6)


def test_reference_lists(data):
    (path,) = (data / "formats/ec-jrc_abcd").glob("*.ade")
    assert neutronid.inspect(path).events == 91_952
    (path,) = (data / "formats/mauricioAyllon_NASA-gamma").glob("*.txt")
    batch = read_all(open_input(path, PLAIN))
    rows = np.loadtxt(path, skiprows=5)
    np.testing.assert_array_equal(batch.charge, rows[:, 1])
    np.testing.assert_array_equal(batch.flags != 0, rows[:, 1] == -32768)


@pytest.mark.parametrize("mode", [1, 2])
def test_heprow_counts_and_densities(tmp_path, mode):
    path = heprow(tmp_path, TRUTH, mode)
    with pytest.raises(MissingFactError, match="--neutrons-only"):
        open_input(path, PLAIN)
    spectrum = open_input(path, NEUTRONS)
    assert spectrum.edges[[0, -1]] == pytest.approx([0.2, 4])
    assert spectrum.counts.sum() == pytest.approx(300)
    path.write_text(path.read_text().rsplit("\n", 2)[0])
    with pytest.raises(InputError, match="30 bins"):
        open_input(path, NEUTRONS)


def test_reference_heprow_file(data):
    spectrum = open_input(data / "measured/ej309-breakup/pulse_heights.phs", NEUTRONS)
    assert spectrum.edges[[0, -1]].tolist() == [0.24686, 11.706]
    assert (len(spectrum.counts), spectrum.counts[0]) == (466, 11066)


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_waveforms(tmp_path, compressed):
    run = open_input(matlab(tmp_path, TRUTH, compressed), PLAIN)
    np.testing.assert_array_equal(read_all(run).samples, TRUTH.samples)
    assert run.sample_ns == 2


def test_a_damaged_type_in_a_matlab_file_is_refused_before_scipy_crashes(tmp_path):
    path = matlab(tmp_path, TRUTH)
    content = bytearray(path.read_bytes())
    content[content.index(b"pulses") + 8] = 200
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        open_input(path, PLAIN)


def test_a_matlab_structure_for_each_event(tmp_path):
    events = np.empty(len(TRUTH), [("charge", object), ("psd", object), ("note", object)])
    events["charge"], events["psd"], events["note"] = TRUTH.long, TRUTH.psd, "text"
    savemat(tmp_path / "a.mat", {"events": events})
    batch = read_all(open_input(tmp_path / "a.mat", PLAIN))
    np.testing.assert_array_equal(batch.charge, TRUTH.long)


def test_an_excel_list_under_a_title(tmp_path):
    run = open_input(path := excel(tmp_path, TRUTH), PLAIN)
    batch = read_all(run)
    np.testing.assert_array_equal(batch.time_ps, TRUTH.time_ps)
    np.testing.assert_array_equal(batch.charge, TRUTH.long)
    assert run.files == (path,)


def test_a_workbook_of_spectra_asks_for_its_sheet(tmp_path):
    def spectrum(counts):
        rows = [[None, 0.5 + place, 1.5 + place, each] for place, each in enumerate(counts)]
        return [["live_time_s", 60], [None, "low_mevee", "high_mevee", "counts"], *rows]

    sheets = {"notes": [["No numbers"]], "AmBe": spectrum([7, 5, 3]), "Cf": spectrum([9, 4, 1])}
    path = workbook(tmp_path / "a.xlsx", **sheets, broken=spectrum([9, 8, 7, "many", 1]))
    with pytest.raises(
        MissingFactError, match="sheets AmBe, Cf, broken; choose one with --dataset"
    ):
        open_input(path, PLAIN)
    chosen = open_input(path, ReadOptions(dataset="cf"))
    assert (chosen.counts.tolist(), chosen.edges[0], chosen.live_time_s) == ([9, 4, 1], 0.5, 60)
    with pytest.raises(InputError, match="line 6") as refusal:
        open_input(path, ReadOptions(dataset="broken"))
    assert refusal.value.path == path


def test_reference_matlab_file(data):
    found = neutronid.inspect(data.parent / "faults/files/pulses.mat")
    assert (found.events, found.samples_per_event) == (300, 64)
