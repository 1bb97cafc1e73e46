"""The whole chain on measured runs."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.optimize import curve_fit
from scipy.stats import norm

import neutronid
from neutronid.core.errors import MissingFactError

MERIT_BY_KEVEE = {
    (80, 120): 0.82,
    (120, 200): 1.07,
    (200, 300): 1.37,
    (300, 500): 1.65,
    (500, 1000): 1.83,
    (1000, 2000): 1.87,
}
"""What a plain analysis with fixed gates gives on the EJ-309 Am-Be run."""


@pytest.fixture(scope="module")
def ej309(data):
    return data / "measured/ej309-waveforms"


@pytest.fixture(scope="module")
def ej301(data):
    return data / "measured/ej301-events"


@pytest.fixture(scope="module")
def reduced(ej309, tmp_path_factory):
    output = tmp_path_factory.mktemp("ambe")
    neutronid.reduce(ej309 / "ambe.npz", calibration={"Na-22": ej309 / "na22.npz"}, output=output)
    return output


def figure_of_merit(psd):
    def two_peaks(x, *terms):
        return terms[0] * norm.pdf(x, *terms[1:3]) + terms[3] * norm.pdf(x, *terms[4:6])

    counts, edges = np.histogram(psd, 80, (0, 0.6))
    low, high = np.quantile(psd, [0.2, 0.7])
    start = [len(psd) / 400, low, 0.03, len(psd) / 400, high, 0.03]
    fit, _ = curve_fit(two_peaks, edges[:-1], counts, start, sigma=np.sqrt(counts.clip(1)))
    return abs(fit[4] - fit[1]) / (2.355 * (fit[2] + fit[5]))


def test_tuned_gates_separate_as_well_as_a_plain_analysis(reduced):
    events = pq.read_table(reduced / "events.parquet", filters=[("flags", "=", 0)])
    light_kevee, psd = 1000 * events["light_mevee"].to_numpy(), events["psd"].to_numpy()
    for (low, high), plain in MERIT_BY_KEVEE.items():
        assert figure_of_merit(psd[(light_kevee >= low) & (light_kevee < high)]) > plain - 0.03


def test_rejected_events_stay_in_the_list(reduced):
    events = pq.read_table(reduced / "events.parquet")
    assert events["event_index"].to_pylist() == list(range(23_490))
    assert np.count_nonzero(events["flags"].to_numpy() & 8) == 28
    assert events["time_ps"].null_count == 23_490


def test_the_scale_puts_the_edges_where_a_plain_analysis_does(ej309):
    result = neutronid.calibrate({"Na-22": ej309 / "na22.npz"}, gates_ns=(-12, 16, 180))
    light_mevee = result.detector.channels[0].calibration.light_mevee(np.array([703.9, 2218.8]))
    assert light_mevee == pytest.approx([0.3407, 1.0617], rel=0.02)


@pytest.mark.parametrize("model", ["paper", "tolerant"])
def test_a_gamma_source_gives_no_neutrons(ej309, verdict, model):
    run = ej309 / "na22.npz"
    options = "--calibration", f"Na-22={run}", "--scintillator", "EJ-309", "--model", model
    assert verdict(run, *options)["verdict"] == "no_neutrons"


def test_a_raw_run_its_events_and_its_spectrum_agree(ej309, reduced, verdict):
    candidates = "--scintillator", "EJ-309"
    raw = verdict(ej309 / "ambe.npz", "--calibration", f"Na-22={ej309 / 'na22.npz'}", *candidates)
    assert raw["present"] == ["alpha-Be"]
    for name in ("events.parquet", "recoil.csv"):
        later = verdict(reduced / name, *candidates)
        for key in ("verdict", "present", "sources", "models", "warnings"):
            assert later[key] == raw[key]


def test_templates_from_first_halves_name_the_second_halves(ej301, command, verdict, tmp_path):
    reference = np.loadtxt(ej301 / "spectra.csv", delimiter=",", skiprows=3)
    bank, spectra = tmp_path / "bank.json", []
    runs = {"Am-Be": ("events_ambe.csv.gz", 2), "D-T": ("events_dt.csv.gz", 4)}
    halves = {}
    for name, (file, column) in runs.items():
        whole = neutronid.reduce(ej301 / file)
        (spectrum,) = whole.measurement.spectra
        expected = reference[reference[:, 0] >= 0.5, column].sum()
        assert spectrum.counts[10:].sum() == pytest.approx(expected, rel=0.05)
        half = whole.events // 2
        added = command("bank", "add", bank, ej301 / file, "--name", name, "--events", f":{half}")
        assert added.status == 0
        halves[name] = ej301 / file, "--events", f"{half}:"
        spectra += neutronid.reduce(ej301 / file, events=(half, None)).measurement.spectra

    summed = np.zeros(400)
    for spectrum in spectra:
        summed[: len(spectrum.counts)] += spectrum.counts
    rows = [f"{i / 20},{(i + 1) / 20},{summed[i]}" for i in range(10, 200)]
    (tmp_path / "sum.csv").write_text("\n".join(["low_mevee,high_mevee,counts", *rows]))
    for model in ("paper", "tolerant"):
        options = "--bank", bank, "--model", model
        for name, half in halves.items():
            assert verdict(*half, *options)["present"] == [name]
        assert sorted(verdict(tmp_path / "sum.csv", *options)["present"]) == ["Am-Be", "D-T"]


@pytest.mark.parametrize("part", ["", "_1", "_2"])
def test_the_pile_up_of_photopeaks_is_no_neutron_band(data, tmp_path, part):
    folder = data / "formats/LIBRA-project_libra-toolbox/Na22_run3/UNFILTERED"
    result = neutronid.reduce(next(folder.glob(f"*run3{part}.CSV")), output=tmp_path)
    assert any("one band" in warning for warning in result.warnings)
    assert pq.read_table(tmp_path / "events.parquet")["p_neutron"].null_count == result.events


def test_a_list_with_gaps_and_an_inorganic_crystal_claims_nothing(data, refusal):
    run = data / "formats/LIBRA-project_libra-toolbox/Na22_run3"
    result = neutronid.reduce(run)
    assert result.live_time_s == pytest.approx(9, abs=1)
    assert any("gap" in warning for warning in result.warnings)
    assert "Na22_run3" in refusal("calibrate", f"Na-22={run}")
    assert "Na-22" in refusal(
        "identify", run, "--calibration", f"Na-22={run}", "--scintillator", "EJ-309"
    )


def test_a_channel_of_noise_does_not_hide_what_another_lacks(data):
    run = data / "formats/nu-ZOO_MULE/three_channels_WD2.bin"
    with pytest.raises(MissingFactError, match="lone_band"):
        neutronid.identify(run, scintillator="EJ-309")
    assert "none of them classified" in str(neutronid.reduce(run))
