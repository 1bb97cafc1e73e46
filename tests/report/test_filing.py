"""The record, the figures' files and the exports, against hashlib, SpecUtils and uproot."""

import hashlib
import json
import os
import time
from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import pytest
import SpecUtils
import uproot

import neutronid
from neutronid.core.origin import RunDates
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.formats.stored.exports import write_n42, write_root
from neutronid.runtime import ledger as ledgers

ITEM = '=<b>Drum "7" & Ø</b>\x1b'


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_n42(path):
    file = SpecUtils.SpecFile()
    file.loadFile(str(path), SpecUtils.ParserType.N42_2012)
    return file


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name in "Na-22", "D-T":
        neutronid.simulate(name, output=folder / name, events=8000, waveforms=False)
    return folder / "D-T", {"Na-22": folder / "Na-22"}


@pytest.fixture(scope="module")
def reduced(runs, tmp_path_factory):
    output = tmp_path_factory.mktemp("a:b")
    filing = {"item": ITEM, "operator": "K. Ito", "export": ["n42", "root"], "report": True}
    return neutronid.reduce(runs[0], calibration=runs[1], output=output, **filing), output


def test_the_record_has_every_file_and_the_dates_that_the_run_states(runs, reduced):
    result, output = reduced
    run, check = result.record.inputs
    for given, folder in (run, runs[0]), (check, runs[1]["Na-22"]):
        read = [p for p in folder.rglob("*") if p.suffix.lower() in (".bin", ".xml", ".info")]
        assert {(str(p), sha256(p)) for p in read} <= {(f.path, f.sha256) for f in given.files}
    assert (check.role, run.dates.start) == ("calibration", "2000-01-01T00:00:00+00:00")
    age = datetime.now(UTC) - datetime.fromisoformat(result.record.analysed_at)
    assert 0 <= age.total_seconds() < 600
    page = (output / "report.html").read_text("utf-8")
    assert "=&lt;b&gt;Drum" in page and "<b>" not in page and "\x1b" not in page
    assert "2000-01-01 00:00:00 UTC" in page and run.files[0].sha256 in page


@pytest.mark.parametrize("name", ["events.parquet", "recoil.csv"])
def test_stored_events_and_spectra_keep_the_dates(reduced, name):
    result, output = reduced
    field = neutronid.unfold(output / name, scintillator="EJ-309", item="7")
    assert field.record.inputs[0].dates == result.record.inputs[0].dates
    assert field.record.inputs[0].files[0].sha256 is None  # Nothing was written.


def test_the_libraries_read_a_run_back(reduced):
    result, output = reduced
    (spectrum,) = result.measurement.spectra
    ElementTree.parse(output / "result.n42")
    file = read_n42(output / "result.n42")
    (record,) = file.measurements()
    np.testing.assert_array_equal(record.gammaCounts(), spectrum.counts)
    np.testing.assert_allclose(record.channelEnergies(), 1000 * spectrum.edges, rtol=1e-6)
    assert record.liveTime() == pytest.approx(spectrum.live_time_s, rel=1e-6)
    assert 'Item: =<b>Drum "7" & Ø</b>\\x1b' in file.remarks()
    with (output / "result.root").open("rb") as stream, uproot.open(stream) as file:
        counts, edges = file["recoil"].to_numpy()
        assert file["spectra"]["live_time_s"].array().tolist() == [spectrum.live_time_s]
        assert json.loads(str(file["result_json"]))["record"]["item"] == ITEM
    np.testing.assert_array_equal(counts, spectrum.counts)
    np.testing.assert_array_equal(edges, spectrum.edges)


@pytest.mark.parametrize("command", [neutronid.identify, neutronid.unfold])
def test_the_libraries_read_a_fit_back(reduced, command, tmp_path, monkeypatch):
    monkeypatch.setattr("neutronid.report.figures.style.image_uri", lambda *_: "")
    (spectrum,), path = reduced[0].measurement.spectra, reduced[1] / "recoil.csv"
    result = command(path, scintillator="EJ-309", output=tmp_path, export=["n42", "root"])
    (record,) = read_n42(tmp_path / "result.n42").measurements()
    np.testing.assert_array_equal(record.gammaCounts(), spectrum.counts)
    np.testing.assert_allclose(record.channelEnergies(), 1000 * spectrum.edges, rtol=1e-6)
    assert record.liveTime() == pytest.approx(spectrum.live_time_s, rel=1e-6)
    with uproot.open(tmp_path / "result.root") as file:
        np.testing.assert_array_equal(file["recoil"].values(), spectrum.counts)
        np.testing.assert_allclose(file["recoil"].axis().edges(), spectrum.edges)
        np.testing.assert_array_equal(file["fit"].values(), result.fits[0].expected)
        assert file["spectra"]["live_time_s"].array()[0] == pytest.approx(spectrum.live_time_s)
        assert ("sources" if command is neutronid.identify else "fluence") in file


@pytest.fixture
def far_time_zone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XYZ-9")
        time.tzset()
        yield
    time.tzset()


def test_uneven_bins_backgrounds_and_dates_survive_an_export(tmp_path, far_time_zone):
    random, dates = np.random.default_rng(3), RunDates("2025-03-18T12:11:24-04:00", None, "", 61.0)
    spectra = [
        Spectrum(edges=edges, counts=random.poisson(9e5, 40) * 1.0, live_time_s=live_s, dates=dates)
        for edges, live_s in ((np.geomspace(0.1, 9, 41), 59.5), (np.linspace(0.2, 4.2, 41), 30.25))
    ]
    run = Measurement(name="a&b", spectra=(spectra[0],), background=(spectra[1],))
    write_n42(tmp_path / "a.n42", [run], [])
    write_root(tmp_path / "a.root", [run], {}, {}, {})
    records = read_n42(tmp_path / "a.n42").measurements()
    assert [each.sourceType().name for each in records] == ["Foreground", "Background"]
    with uproot.open(tmp_path / "a.root") as file:
        listed = file["spectra"].arrays().tolist()
        for spectrum, record, row in zip(spectra, records, listed, strict=True):
            np.testing.assert_array_equal(record.gammaCounts(), spectrum.counts)
            np.testing.assert_allclose(record.channelEnergies(), 1000 * spectrum.edges, rtol=5e-6)
            assert record.liveTime() == row["live_time_s"] == spectrum.live_time_s
            np.testing.assert_array_equal(file[row["name"]].axis().edges(), spectrum.edges)
            np.testing.assert_allclose(file[row["name"]].errors(), np.sqrt(spectrum.counts))
    assert "<StartDateTime>2025-03-18T16:11:24Z" in (tmp_path / "a.n42").read_text()
    again = neutronid.unfold(
        tmp_path / "a.n42", dataset="2", neutrons_only=True, scintillator="EJ-309", item="7"
    )
    assert again.record.inputs[0].dates.start == "2025-03-18T16:11:24"


def test_checksums_follow_the_reading_and_notice_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr(ledgers, "_STEP_BYTES", 1000)
    files = [tmp_path / name for name in "abc"]
    for file, size in zip(files, (2500, 0, 7501), strict=True):
        file.write_bytes(np.random.default_rng(size).bytes(size))
    with ledgers.keeping_ledger(hashes=True) as ledger:
        ledger.note(tmp_path, files)
        for share in np.linspace(0, 0.5, 30):
            ledger.follow(tmp_path, share)
        hashed = sum(digest._done for digest in ledger._digests.values())
        assert 4000 <= hashed <= 6000
        assert [f.sha256 for f in ledger.record("run", tmp_path).files] == [*map(sha256, files)]
        os.utime(files[0], (1, 1))
        assert ledger.record("run", tmp_path).files[0].sha256 is None


def test_a_plain_reduction_takes_no_checksum(runs, tmp_path, monkeypatch):
    monkeypatch.delattr(ledgers, "_Digest")
    assert neutronid.reduce(runs[0], output=tmp_path).record is None


@pytest.mark.parametrize("asked", [{"figures": "svg"}, {"export": "root"}])
def test_files_with_nowhere_to_go_are_refused(asked):
    with pytest.raises(neutronid.InputError, match="name a folder"):
        neutronid.identify("absent", scintillator="EJ-309", **asked)


def test_figures_are_written_in_each_format_and_stale_ones_go(runs, tmp_path):
    result = neutronid.calibrate(runs[1], output=tmp_path, figures=["svg", "pdf", "png"])
    assert result.figure_names == ("edge_fit",)
    for format, start in ("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG"):
        assert (tmp_path / f"report_edge_fit.{format}").read_bytes().startswith(start)
    neutronid.calibrate(runs[1], output=tmp_path, figures="svg")
    assert [path.name for path in tmp_path.glob("report_*")] == ["report_edge_fit.svg"]


def test_an_unfolding_does_not_replace_a_verdict(tmp_path):
    run = neutronid.simulate("Cf-252", events=3000, waveforms=False)
    check = neutronid.simulate("Na-22", events=8000, waveforms=False)
    options = {"scintillator": "EJ-309", "calibration": {"Na-22": check}, "output": tmp_path}
    neutronid.identify(run, cross_checks=False, **options)
    verdict = (tmp_path / "result.json").read_bytes()
    with pytest.raises(neutronid.InputError, match="holds the result of `identify`"):
        neutronid.unfold(run, **options)
    assert (tmp_path / "result.json").read_bytes() == verdict
