"""Nothing is assumed that a file does not say, and nothing that it says is passed over."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
from neutronid.formats.stored.banks import read_bank
from studies._format_samples import read_all

PLAIN, NEUTRONS = ReadOptions(), ReadOptions(neutrons_only=True)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Energy (keV),Counts\n500,7\n600,3\n", {"centre_mevee": "Energy (keV)"}),
        ("centre_mevee,counts\n0.5,7\n0.6,3\n", {}),
        ("low_mevee,counts\n0.5,7\n0.6,3\n", {}),
        ("centre_mev,counts\n0.5,7\n0.6,3\n", {}),
        ("a,b,counts\n0.5,0.6,7\n0.6,0.7,3\n", {"low_mevee": "a", "high_mevee": "b"}),
    ],
)
def test_counts_against_energy_may_be_gammas(tmp_path, text, columns):
    path = tmp_path / "s.csv"
    path.write_text(text)
    with pytest.raises(MissingFactError, match="--neutrons-only"):
        open_input(path, ReadOptions(columns=columns))
    seen = neutronid.inspect(path, columns=columns)
    assert seen.total_counts == 10
    assert "neutrons_only=True" in seen.needs[-1]
    assert open_input(path, ReadOptions(columns=columns, neutrons_only=True)).counts.sum() == 10


def test_a_column_of_neutrons_says_what_it_holds(tmp_path):
    (tmp_path / "s.csv").write_text("centre_mevee,Neutrons\n0.5,7\n0.6,3\n")
    assert open_input(tmp_path / "s.csv", PLAIN).counts.tolist() == [7, 3]


def n42(folder, name, coefficients="0 3 0", live_s=300, maker="CAEN"):
    pytest.importorskip("SpecUtils")
    counts = " ".join(map(str, range(200, 72, -1)))
    (folder / name).write_text(
        f"""<?xml version="1.0"?><RadInstrumentData><RadInstrumentInformation id="i">
        <RadInstrumentManufacturerName>{maker}</RadInstrumentManufacturerName>
        </RadInstrumentInformation><EnergyCalibration id="c">
        <CoefficientValues>{coefficients}</CoefficientValues></EnergyCalibration>
        <RadMeasurement id="m"><RealTimeDuration>PT300S</RealTimeDuration>
        <Spectrum id="s" energyCalibrationReference="c">
        <LiveTimeDuration>PT{live_s}S</LiveTimeDuration><ChannelData>{counts}</ChannelData>
        </Spectrum></RadMeasurement></RadInstrumentData>"""
    )
    return folder / name


def test_coefficients_0_1_0_are_no_calibration(tmp_path):
    spe = tmp_path / "a.spe"
    counts = "".join(f"{count}\n" for count in range(200, 72, -1))
    spe.write_text(f"$SPEC_ID:\na\n$MEAS_TIM:\n9 9\n$DATA:\n0 127\n{counts}$ENER_FIT:\n0 1\n")
    for path in (n42(tmp_path, "a.n42", "0 1 0"), spe):
        with pytest.raises(MissingFactError, match="no energy scale"):
            open_input(path, NEUTRONS)
    fitted = open_input(n42(tmp_path, "a.n42", "0 1.002 0"), NEUTRONS)
    assert fitted.edges[-1] == pytest.approx(0.128 * 1.002)


@pytest.mark.parametrize(
    ("name", "maker", "live_s", "used_s"),
    [
        ("CH0@DT5730_1_EspectrumF_a_20250101_000000.n42", "CAEN", 16, None),
        ("CH0@DT5730_1_EspectrumF_a_20250101_000000.n42", "CAEN", 295, 300),
        ("CH0@DT5730_1_EspectrumR_a_20250101_000000.n42", "CAEN", 200, 200),
        ("CH0@DT5730_1_Espectrum_Far_20250101_000000.n42", "CAEN", 200, 200),
        ("renamed.n42", "CAEN", 16, None),
        ("renamed.n42", "Other", 200, 200),
    ],
)
def test_a_live_time_after_cuts_gives_no_rate(tmp_path, name, maker, live_s, used_s):
    spectrum = open_input(n42(tmp_path, name, live_s=live_s, maker=maker), NEUTRONS)
    assert spectrum.live_time_s == used_s
    assert any("FILTERED" in warning for warning in spectrum.warnings) == (used_s is None)


def test_a_psd_spectrum_in_n42_is_not_one_of_light(tmp_path):
    with pytest.raises(MissingFactError, match="against PSD"):
        open_input(n42(tmp_path, "CH0@DT5730_1_PSDspectrum_a_20250101_000000.n42"), NEUTRONS)


@pytest.mark.parametrize("kind", [pa.duration("us"), pa.timestamp("us")])
@pytest.mark.parametrize("origin_us", [0, 1_700_000_000 * 10**6])
def test_the_type_of_a_time_column_gives_its_unit(tmp_path, kind, origin_us):
    times = pa.array(origin_us + np.array([5, 7, 20]), kind)
    pq.write_table(pa.table({"time_ns": times, "charge": [1, 2, 3]}), tmp_path / "a.parquet")
    time_ps = read_all(open_input(tmp_path / "a.parquet", PLAIN)).time_ps
    assert np.diff(time_ps).tolist() == [2_000_000, 13_000_000]


def test_a_spectrum_saved_in_a_windows_code_page(tmp_path):
    text = "# Küche, 25 °C\r\nlow_mevee,high_mevee,counts\r\n0.5,0.6,7\r\n"
    (tmp_path / "s.csv").write_bytes(text.encode("cp1252"))
    assert open_input(tmp_path / "s.csv", PLAIN).counts.tolist() == [7]


@pytest.mark.parametrize("baseline", [256, 257, 512, 513, 514, 769, 2056, 8193])
def test_a_baseline_near_a_multiple_of_256_is_not_taken_for_bytes(tmp_path, baseline):
    samples = np.random.default_rng(0).normal(baseline, 1.5, (20, 400)).round().astype("<u2")
    samples.tofile(tmp_path / "wave0.dat")
    run = open_input(tmp_path / "wave0.dat", ReadOptions(record_samples=400))
    assert np.array_equal(read_all(run).samples, samples)


def test_an_empty_column_of_a_bank_is_named(tmp_path):
    (tmp_path / "b.csv").write_text("low_mevee,high_mevee,Cf-252,D-T\n0,1,0.2,\n1,2,0.1,\n")
    with pytest.raises(InputError, match="D-T is missing"):
        read_bank(tmp_path / "b.csv")
