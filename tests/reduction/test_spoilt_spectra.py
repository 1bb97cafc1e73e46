"""Limits, jumps and pulsers are found in the events, and never become a source."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import neutronid
from neutronid.core.spectra import Spectrum
from neutronid.formats.spectra.csv_file import write_spectrum
from neutronid.reduction.spectrum.artefacts import narrow_peaks
from neutronid.simulation.scene import RunPlan, Scene
from neutronid.simulation.simulate import simulate_events
from studies._scenes import run_of

EVENTS = 30_000
ELAPSED = np.linspace(0, 1, EVENTS)


def simulated(source):
    events = simulate_events(RunPlan(scene=Scene(sources={source: 1e6}), events=EVENTS))
    return events.light_mevee, events.psd, events.extra["label"] == 1


@pytest.fixture(scope="module")
def ambe():
    return simulated("Am-Be")


@pytest.fixture
def listed(tmp_path):
    def write(light, psd, kept=True, **more):
        kept = kept & (light > 0.06) & np.isfinite(psd)
        columns = {"light_mevee": light, "psd": psd} | more
        table = pa.table({name: values[kept] for name, values in columns.items()})
        pq.write_table(table, tmp_path / "list.parquet")
        return tmp_path / "list.parquet"

    return write


def usable_band(path):
    return neutronid.reduce(path).measurement.spectra[0].usable_band


def identify(path, scintillator="EJ-309", **options):
    return neutronid.identify(path, scintillator=scintillator, cross_checks=False, **options)


@pytest.mark.parametrize("limit_mevee", [0.8, 1.5, 3.2])
def test_the_band_stops_below_a_cut_on_height(listed, ambe, limit_mevee):
    light, psd, is_neutron = ambe
    blur = np.random.default_rng(0).normal(1, 0.04, EVENTS)
    path = listed(light, psd, light * blur < limit_mevee * np.where(is_neutron, 1.2, 1))
    assert 0.8 * limit_mevee < usable_band(path)[1] < 1.15 * limit_mevee


def test_the_band_stops_below_saturation_that_no_flag_marks(listed, ambe):
    light, psd, _ = ambe
    seen = np.minimum(light, 1.5 + 0.25 * (light - 1.5))
    assert 1.0 <= usable_band(listed(seen, psd * light / seen))[1] <= 1.5


def test_a_pooled_list_is_used_where_all_its_cells_record(listed):
    events = simulate_events(RunPlan(scene=Scene(sources={"Am-Be": 1e6}), events=150_000))
    light, is_narrow = events.light_mevee, np.arange(len(events)) % 3 > 0
    low, high = usable_band(listed(light, events.psd, ~is_narrow | (light > 0.4) & (light < 1.6)))
    assert 0.4 <= low <= 0.55
    assert 1.2 <= high <= 1.6


@pytest.mark.parametrize(("blur", "lowest_mevee"), [(0, (0.2, 0.2)), (0.12, (0.25, 0.5))])
def test_a_cut_on_charge_is_told_from_a_trigger_in_a_short_run(listed, ambe, blur, lowest_mevee):
    light, psd, is_neutron = ambe
    kept = light * np.random.default_rng(0).normal(1, blur, EVENTS) > 0.2
    # As behind lead, few of the events are gammas.
    kept &= np.where(is_neutron, ELAPSED < 0.5, ELAPSED < 0.15)
    assert lowest_mevee[0] <= usable_band(listed(light, psd, kept))[0] <= lowest_mevee[1]


def test_the_own_ends_of_alpha_be_are_no_limit(listed, ambe):
    light, psd, is_neutron = ambe
    assert usable_band(listed(light, psd))[1] > light[is_neutron].max()


@pytest.mark.parametrize("seed", range(3))
def test_a_cut_just_below_the_edge_of_carbon_is_not_the_end_of_alpha_be(listed, ambe, seed):
    light, psd, is_neutron = ambe
    blur = np.random.default_rng(seed).normal(1, 0.02, EVENTS)
    kept = (light * blur < np.where(is_neutron, 4.15, 3.85)) & (ELAPSED < 0.3)
    assert usable_band(listed(light, psd, kept))[1] <= 4.15


@pytest.mark.parametrize(
    "sources", [{"Cs-137": 1e8, "Cf-252": 1.5e6}, {"Na-22": 3e7, "Cf-252": 1e6}]
)
def test_a_piled_up_compton_edge_is_not_the_end_of_a_cell(sources, listed):
    scene = Scene(sources=sources, distance_cm=30)
    events = simulate_events(RunPlan(scene=scene, events=3_000_000, seed=1))
    scale = np.nanmedian(events.extra["true_light_mevee"] / events.charge)
    assert usable_band(listed(scale * events.charge, events.psd))[1] > 4


def test_the_edge_of_dd_is_kept(listed):
    assert identify(listed(*simulated("D-D")[:2])).present == ("D-D",)


@pytest.mark.parametrize("height_adc", [350, 500, 600])
def test_measured_ambe_under_a_cut_on_height_is_not_dd(data, tmp_path, height_adc):
    folder = data / "measured" / "ej309-waveforms"
    records = np.load(folder / "ambe.npz")["waveforms"]
    kept = np.median(records[:, :50]) - records.min(axis=1) < height_adc
    np.savez(tmp_path / "run.npz", waveforms=records[kept], dt_ns=4.0)
    result = identify(tmp_path / "run.npz", calibration={"Na-22": folder / "na22.npz"})
    assert result.verdict in ("identified", "ambiguous")
    assert all("alpha-Be" in group for group in (*result.one_of, *zip(result.present)))


@pytest.mark.parametrize(("gain", "when"), [(0.5, 0.2), (0.7, 0.5), (1.4, 0.3), (2.0, 0.96)])
@pytest.mark.parametrize("is_timed", [True, False])
def test_a_gain_jump_is_refused_with_the_part_to_take(listed, ambe, gain, when, is_timed):
    light, psd, _ = ambe
    stamps = {"time_ps": (ELAPSED * 100e12).astype(np.int64)} if is_timed else {}
    path = listed(light * np.where(when < ELAPSED, gain, 1), psd, **stamps)
    with pytest.raises(neutronid.NeutronidError, match="the gain jumped") as refusal:
        identify(path)
    ratio, option, stop = re.search(
        r"to (\S+) times.*give (\w+)=\(\S+, (\S+)\)", str(refusal.value)
    ).groups()
    assert float(ratio) == pytest.approx(gain, rel=0.15)
    assert option == ("time_s" if is_timed else "events")
    part = {"time_s": (0, float(stop))} if is_timed else {"events": (0, int(stop))}
    result = neutronid.reduce(path, **part)
    steady = np.count_nonzero(light[when >= ELAPSED] > 0.06)
    assert result.measurement.spectra
    assert 0.5 * steady < result.events <= steady


@pytest.mark.parametrize("gain", [0.87, 1.14])
def test_a_mild_step_is_fitted(listed, ambe, gain):
    light, psd, _ = ambe
    assert identify(listed(light * np.where(ELAPSED > 0.4, gain, 1), psd)).present == ("alpha-Be",)


def test_softer_neutrons_beside_steady_gammas_are_no_jump(listed, ambe):
    light, psd, is_neutron = ambe
    path = listed(light * np.where(is_neutron & (ELAPSED > 0.5), 0.6, 1), psd)
    assert neutronid.reduce(path).measurement.spectra


def test_harder_gammas_beside_steady_neutrons_are_no_jump(listed):
    light, psd, is_neutron = simulated("D-D")
    other_light, other_psd, is_other_neutron = simulated("Am-Be")
    gammas = np.random.default_rng(0).choice(np.flatnonzero(~is_other_neutron), EVENTS)
    is_gamma = ~is_neutron | (np.arange(EVENTS) % 5 == 0)
    scale = np.where(ELAPSED > 0.6, 1, 1 / 3.4)
    light = np.where(is_gamma, other_light[gammas] * scale, light)
    psd = np.where(is_gamma, other_psd[gammas], psd)
    path = listed(light, psd, time_ps=(ELAPSED * 100e12).astype(np.int64))
    assert neutronid.reduce(path).measurement.spectra


@pytest.mark.parametrize(
    ("scene", "source", "seed"),
    [("lead5", "Cf-252", 0), ("poly10", "Am-Be", 0), ("bare", "Am-Be", 1)],
)
def test_a_chance_limit_in_one_cell_does_not_cut_a_ring(data, scene, source, seed):
    columns, detector, _ = run_of(scene, {source: 1.0}, 2e4, seed, is_ring=True)
    assert neutronid.reduce(columns, detector=detector).measurement.spectra[0].usable_band[1] > 5


def test_cells_that_differ_a_little_in_bright_pulses_do_not_cut_a_long_run(data):
    columns, detector, _ = run_of("bare", {"D-T": 1.0}, 1e5, 6, is_ring=True)
    assert neutronid.reduce(columns, detector=detector).measurement.spectra[0].usable_band[1] > 10


@pytest.mark.parametrize("limited", [1, 4], ids=["one channel", "all"])
@pytest.mark.parametrize("saturates", [False, True])
def test_a_true_limit_stands_against_the_other_channels(listed, ambe, limited, saturates):
    light, psd, _ = ambe
    channel = np.arange(EVENTS) % 4
    is_over = (channel < limited) & (light > 1.5)
    seen = np.where(is_over, 1.5 + 0.25 * (light - 1.5), light)
    path = listed(seen, psd * light / seen, ~is_over | saturates, channel=channel)
    assert 0.8 <= usable_band(path)[1] <= 1.5


@pytest.mark.parametrize("place_mevee", [0.4, 2.0, 9.0])
def test_a_pulser_is_left_out_of_the_fit(listed, ambe, tmp_path, place_mevee):
    light, _, is_neutron = ambe
    pulses = np.random.default_rng(0).normal(place_mevee, 0.02 * place_mevee, 2000)
    edges = np.arange(2, 241) / 20
    counts = np.histogram(np.append(light[is_neutron], pulses), edges)[0].astype(float)
    write_spectrum(tmp_path / "spectrum.csv", Spectrum(edges=edges, counts=counts), {})
    result = identify(tmp_path / "spectrum.csv")
    assert result.present == ("alpha-Be",)
    assert any("pulser" in warning for warning in result.warnings)


@pytest.mark.parametrize(("first", "verdict"), [(0, "ambiguous"), (20, "no_neutrons")])
def test_a_peak_at_the_threshold_could_hide_a_source(tmp_path, first, verdict):
    edges, counts = np.arange(6, 201) / 20, np.zeros(194)
    counts[first : first + 2] = 35_000, 40_000
    write_spectrum(tmp_path / "spectrum.csv", Spectrum(edges=edges, counts=counts), {})
    result = identify(tmp_path / "spectrum.csv")
    assert result.verdict == verdict
    assert any("edge of D-D" in warning for warning in result.warnings) == (first == 0)


@pytest.mark.parametrize("source", ["D-D", "D-T", "Cf-252", "Am-Li"])
def test_no_source_has_a_narrow_peak(source):
    light, _, is_neutron = simulated(source)
    edges = np.arange(401) / 20
    assert not narrow_peaks(edges, 30.0 * np.histogram(light[is_neutron], edges)[0].clip(5), 0.1)


@pytest.mark.parametrize("limit_mevee", [0.55, 0.8])
def test_a_spectrum_that_is_cut_off_low_is_not_dd(ambe, tmp_path, limit_mevee):
    light, _, is_neutron = ambe
    edges = np.arange(4, 101) / 20
    light = light[is_neutron][:1500]
    counts = np.histogram(light[light < limit_mevee], edges)[0].astype(float)
    write_spectrum(tmp_path / "spectrum.csv", Spectrum(edges=edges, counts=counts), {})
    result = identify(tmp_path / "spectrum.csv")
    assert result.verdict == "ambiguous"
    assert any("ends abruptly" in note for note in result.notes)


def test_measured_stilbene_cells_give_fission_alone_and_together(data, listed):
    folder = data / "measured" / "stilbene-cf252"
    lists, spectra = (sorted(folder.glob(pattern)) for pattern in ("*.csv.gz", "*_neutrons.csv"))
    rows = np.vstack([np.loadtxt(path, delimiter=",", skiprows=1) for path in lists])
    pooled = listed(*rows.T)
    assert 3.0 < usable_band(pooled)[1] < 3.9
    for paths in (*lists, *spectra, pooled, lists, spectra):
        assert identify(paths, "stilbene").present == ("fission",)


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(("neutrons", "seed"), [(68380.93, 1822303687), (4969.48, 664602439)])
def test_the_alphas_of_d_t_make_no_limit(neutrons, seed):
    # In these runs the alphas' edge at 1.6 MeVee lies just above a step of the gammas.
    columns, detector, _ = run_of("bare", {"D-T": 1}, neutrons, seed)
    (spectrum,) = neutronid.reduce(columns, detector=detector).measurement.spectra
    assert spectrum.usable_band[1] > 4


@pytest.mark.usefixtures("data")
def test_the_alphas_of_d_t_make_no_heap():
    # In this run one cell's pulses step up at the alphas' edge, as they do at saturation.
    rng = np.random.default_rng([1, 9])
    rng.choice(8), rng.integers(7), rng.random(2)
    columns, detector, _ = run_of("poly10", {"D-T": 1}, 10256.023855437654, rng, is_ring=True)
    assert neutronid.reduce(columns, detector=detector).measurement.spectra[0].usable_band[1] > 4


def test_the_ratios_of_coarse_charges_are_no_pulser():
    scene = Scene(sources={"Am-Be": 1e6})
    run = simulate_events(RunPlan(scene=scene, events=100_000, seed=1))
    scale = 100 * np.nanmedian(run.extra["true_light_mevee"] / run.charge)
    long, short = np.floor(scale * run.charge), np.floor(scale * run.charge * (1 - run.psd))
    kept = long > 2
    reduced = neutronid.reduce({"charge": long[kept], "psd": 1 - short[kept] / long[kept]})
    (warning,) = reduced.warnings
    assert reduced.neutrons > 20_000 and "the energy scale of channel 0 is unknown" in warning


@pytest.mark.parametrize("charges_per_mevee", [100, 130, 150, 170])
def test_the_comb_of_coarse_charges_is_no_limit(listed, ambe, charges_per_mevee):
    light, psd, _ = ambe
    path = listed(np.floor(charges_per_mevee * light) / charges_per_mevee, psd)
    low, high = usable_band(path)
    assert low <= 0.2 and high > 5
