"""CoMPASS settings that change the scale of the charges or the sample period."""

from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.compass.binary import write_events
from neutronid.formats.compass.settings import Board, write_settings
from neutronid.formats.opening import open_input
from studies._format_samples import compass_bin, make_truth, read_all

PLAIN = ReadOptions()
TRUTH = make_truth(60)


@pytest.mark.parametrize(("stated", "sample_ns"), [("X1", 2), ("X2", 4), ("X8", 16), ("?", None)])
def test_downsampling_lengthens_the_period(tmp_path, stated, sample_ns):
    compass_bin(tmp_path, TRUTH, name=f"DataR_CH{TRUTH.channel}@DT2730_1_run")
    channels = {TRUTH.channel: {"WAVEFORM_DOWNSAMPLING": f"WAVE_DOWNSAMPLING_{stated}"}, 9: {}}
    write_settings(tmp_path / "settings.xml", Board("DT2730", 2.0, 14, channels))
    assert open_input(tmp_path, PLAIN).sample_ns == sample_ns


@pytest.mark.parametrize(
    ("settings", "added"),
    [
        ({"CH_SPECTRUM_NBINS": "BINS_16384"}, 512),
        ({"CH_SPECTRUM_NBINS": "BINS_4096"}, 128),
        ({"CH_SPECTRUM_NBINS": "BINS_4096", "CH_CHARGE_PEDESTAL": "512.0"}, 64),
        ({"CH_SPECTRUM_NBINS": "BINS_4096", "CH_PEDESTAL_EN": "false"}, 0),
    ],
)
def test_the_pedestal_is_taken_out_of_charge_and_psd(tmp_path, settings, added):
    raised = replace(TRUTH, long=TRUTH.long + added, short=TRUTH.short + added)
    compass_bin(tmp_path, raised, 5)
    channels = {TRUTH.channel: {"CH_PEDESTAL_EN": "true"} | settings}
    write_settings(tmp_path / "settings.xml", Board("DT5730", channels=channels))
    events = read_all(open_input(tmp_path, PLAIN))
    np.testing.assert_array_equal(events.charge, TRUTH.long)
    np.testing.assert_allclose(events.psd, TRUTH.psd, atol=1e-6)


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """Saves the same simulated pulses as CoMPASS would under various settings."""
    folder, pulses = tmp_path_factory.mktemp("settings"), {}
    for source in ("Na-22", "Cf-252"):
        neutronid.simulate(
            source=source, events=20_000, waveforms=False, adc_per_mevee=600, output=folder / source
        )
        pulses[source] = read_all(open_input(folder / source, PLAIN))

    def save(source, channels, pedestal=False, stated=None, **more):
        run, events = tmp_path_factory.mktemp("run"), pulses[source]
        long = np.nan_to_num(events.charge) * channels / 16384
        short, added = long * (1 - np.nan_to_num(events.psd)), pedestal * channels / 32
        with (run / "DataR_CH0@DT5730_1_run.BIN").open("wb") as file:
            write_events(
                file,
                time_ps=events.time_ps,
                charge=np.minimum(long + added, channels - 1),
                charge_short=np.minimum(short + added, channels - 1),
                flags=events.flags,
            )
        settings = {
            "CH_GATE": "300.0",
            "CH_SPECTRUM_NBINS": f"BINS_{stated or channels}",
            "CH_PEDESTAL_EN": str(pedestal).lower(),
        }
        write_settings(run / "settings.xml", Board("DT5730", channels={0: settings | more}))
        return run

    return save


def mevee_per_charge(reduction):
    return reduction.detector.channels[0].calibration.mevee_per_charge


@pytest.fixture(scope="module")
def plain(record):
    return neutronid.reduce(record("Cf-252", 16384), calibration={"Na-22": record("Na-22", 16384)})


@pytest.mark.parametrize(
    ("run", "check"), [((8192,), (16384,)), ((16384,), (4096,)), ((8192, True), (16384, False))]
)
def test_a_calibration_is_carried_to_other_energy_channels(record, plain, run, check):
    path = record("Cf-252", *run)
    expected = plain.measurement.spectra[0]
    for scale in (
        {"calibration": {"Na-22": record("Na-22", *check)}},
        {"detector": plain.detector},
    ):
        reduction = neutronid.reduce(path, **scale)
        ratio = mevee_per_charge(reduction) / mevee_per_charge(plain)
        assert ratio == pytest.approx(16384 / run[0], rel=0.01)
        spectrum = reduction.measurement.spectra[0]
        above = [each.counts[each.edges[:-1] >= 1].sum() for each in (spectrum, expected)]
        assert above[0] == pytest.approx(above[1], rel=0.05)
        assert not any("fitted again" in warning for warning in reduction.warnings)


def test_charges_that_do_not_follow_the_setting_are_not_rescaled(record, plain):
    with pytest.raises(InputError, match="not known to follow"):
        neutronid.reduce(record("Cf-252", 16384, stated=1024), detector=plain.detector)


def test_any_other_gain_is_compared(record):
    check = record("Na-22", 16384, CH_ENERGY_FINE_GAIN="1.0")
    with pytest.raises(InputError, match="CH_ENERGY_FINE_GAIN"):
        neutronid.reduce(
            record("Cf-252", 16384, CH_ENERGY_FINE_GAIN="2.0"), calibration={"Na-22": check}
        )


def test_a_calibration_that_records_neither_setting(record, plain):
    channel = plain.detector.channels[0]
    calibration = channel.calibration.model_copy(update={"gain_settings": {"CH_GATE": "300.0"}})
    channels = (channel.model_copy(update={"calibration": calibration}),)
    detector = plain.detector.model_copy(update={"channels": channels})
    reduction = neutronid.reduce(record("Cf-252", 16384), detector=detector)
    assert mevee_per_charge(reduction) == mevee_per_charge(plain)
    assert any("Energy N channels" in warning for warning in reduction.warnings)
    with pytest.raises(InputError, match="CH_PEDESTAL_EN"):
        neutronid.reduce(record("Cf-252", 16384, pedestal=True), detector=detector)
