"""Spectra of multichannel analysers keep their own channels, times and energy scale."""

import io
import struct

import numpy as np
import pytest
import SpecUtils

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_contents, open_input

COUNTS = np.random.default_rng(0).poisson(300, 128)
LINES = "\r\n".join(map(str, COUNTS))


def histogram_of(path):
    return open_contents(path, ReadOptions()).histograms[0]


def spe(folder, first=0, times="60 61", scale="15 8 0"):
    path = folder / "made.Spe"
    path.write_text(
        f"$SPEC_ID:\nmade\n$MEAS_TIM:\n{times}\n$DATA:\n{first} {first + 127}\n{LINES}\n"
        f"$MCA_CAL:\n3\n{scale} keV\n"
    )
    return path


def amptek(folder, calibration="", end="<<END>>"):
    path = folder / "made.mca"
    path.write_text(
        "<<PMCA SPECTRUM>>\r\nTAG - live_data\r\nGAIN - 3\r\nLIVE_TIME - 60,500000\r\n"
        f"REAL_TIME - 61,500000\r\n{calibration}<<DATA>>\r\n{LINES}\r\n{end}\r\n"
    )
    return path


def written_by_the_library(kind):
    record, file, stream = SpecUtils.Measurement.new(), SpecUtils.SpecFile(), io.BytesIO()
    record.setGammaCounts(COUNTS.astype(float).tolist(), 60.0, 61.0)
    record.setEnergyCalibration(SpecUtils.EnergyCalibration.fromPolynomial(128, [15.0, 8.0]))
    file.addMeasurement(record, True)
    kind = getattr(SpecUtils.SaveSpectrumAsType, kind)
    file.writeToStream(stream, file.sampleNumbers(), file.detectorNames(), kind)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "live_time_s", "range_mevee"),
    [("from50.Spe", 60, (0.4, 1.424)), ("comma.Spe", 60.5, (0.015, 1.0134))],
)
def test_reference_spe_files(data, name, live_time_s, range_mevee):
    found = neutronid.inspect(data.parent / "faults/files" / name)
    assert found.live_time_s == live_time_s
    assert found.energy_range == pytest.approx(range_mevee)


def test_reference_tka_and_amptek_files(data):
    tka = neutronid.inspect(data.parent / "faults/files/run.TKA")
    assert (tka.total_counts, tka.live_time_s, tka.real_time_s) == (620, 3600, 3613)
    mca = neutronid.inspect(data / "formats/mauricioAyllon_NASA-gamma/gui_test_data_3He.mca")
    assert (mca.bins, mca.total_counts, mca.live_time_s) == (512, 196_716, 1200)
    assert mca.energy_range is None


def test_a_curved_scale_counts_from_channel_zero(tmp_path):
    histogram, channels = histogram_of(spe(tmp_path, 300, scale="15 8 0.001")), np.arange(300, 429)
    np.testing.assert_allclose(histogram.edges_mevee * 1000, 15 + 8 * channels + channels**2 / 1000)
    np.testing.assert_array_equal(histogram.counts, COUNTS)


def test_a_comma_may_also_divide_two_times(tmp_path):
    histogram = histogram_of(spe(tmp_path, times="60,61"))
    assert (histogram.live_time_s, histogram.real_time_s) == (60, 61)


def test_a_chn_file_that_starts_at_a_later_channel(tmp_path):
    content = bytearray(written_by_the_library("Chn"))
    struct.pack_into("<H", content, 28, 50)
    (tmp_path / "a.chn").write_bytes(content)
    assert histogram_of(tmp_path / "a.chn").edges_mevee[0] == pytest.approx(0.415)


@pytest.mark.parametrize("kind", ["SpcAscii", "SpcBinaryInt", "SpcBinaryFloat"])
def test_spc(tmp_path, kind):
    (tmp_path / "a.spc").write_bytes(written_by_the_library(kind))
    histogram = histogram_of(tmp_path / "a.spc")
    np.testing.assert_array_equal(histogram.counts, COUNTS)
    assert histogram.edges_mevee[[0, -1]] == pytest.approx([0.015, 1.039])
    assert histogram.live_time_s == 60


@pytest.mark.parametrize("overwritten", [0, 2])
def test_the_scale_that_a_tka_file_asks_for_counts_its_own_channels(tmp_path, overwritten):
    path = tmp_path / "a.TKA"
    path.write_text("\n".join(map(str, ["60,5", 61, *COUNTS[overwritten:]])))
    with pytest.raises(MissingFactError, match=r"--convert light_mevee=.*--neutrons-only"):
        open_input(path, ReadOptions())
    spectrum = open_input(path, ReadOptions(conversions={"light_mevee": 0.01}, neutrons_only=True))
    assert (spectrum.edges[-1], spectrum.live_time_s) == (pytest.approx(1.28), 60.5)
    np.testing.assert_array_equal(spectrum.counts, COUNTS[overwritten:])


def test_an_amptek_scale_comes_from_its_points_and_not_its_gain(tmp_path):
    assert histogram_of(amptek(tmp_path)).edges_mevee is None
    points = "<<CALIBRATION>>\r\nLABEL - keV\r\n10 95\r\n100,5 819\r\n"
    histogram = histogram_of(amptek(tmp_path, points))
    assert histogram.edges_mevee[[0, -1]] == pytest.approx([0.015, 1.039])
    assert histogram.live_time_s == 60.5


def test_a_cut_amptek_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"cut off|not a valid"):
        histogram_of(amptek(tmp_path, end=""))
