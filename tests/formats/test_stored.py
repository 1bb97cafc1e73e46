"""Our own files read back exactly."""

import csv
import json
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from neutronid.core.bank import PHYSICS_TOLERANCES, Bank, Template
from neutronid.core.detector.bands import Band, Bands
from neutronid.core.detector.calibration import Calibration, ComptonEdge, Resolution
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Channel, Detector, Gates
from neutronid.core.errors import InputError
from neutronid.core.events import Events
from neutronid.core.options.read import ReadOptions
from neutronid.core.spectra import Spectrum
from neutronid.formats.opening import open_input
from neutronid.formats.spectra.csv_file import write_spectrum
from neutronid.formats.stored.banks import read_bank, write_bank
from neutronid.formats.stored.detector import read_detector, write_detector
from neutronid.formats.stored.events import write_part

RANDOM = np.random.default_rng(0)
RESOLUTION = Resolution(alpha=0.1 / 3, beta=0.12, gamma=1e-7)
AWKWARD = '=HYPERLINK("x"),@a;+1\n# counts: ½ \\'
SPECTRUM = Spectrum(
    edges=np.cumsum(RANDOM.random(7)),
    counts=RANDOM.poisson(1e6, 6).astype(float),
    live_time_s=1 / 3,
    acceptance=RANDOM.random(6),
    gamma_leakage=RANDOM.random(6) * 1e-30,
    gamma_counts=np.arange(6.0),
    accidentals=RANDOM.random(6),
    usable_band=(0.1 + 0.2, 4.0),
    resolution=RESOLUTION,
    gain_drift=-0.013,
    warnings=(AWKWARD, "two"),
)
TEMPLATE = Template(
    name="Cf-252",
    family="fission",
    origin="physics",
    edges=SPECTRUM.edges,
    values=RANDOM.random(6) * 1e-7,
    normalisation="per_fluence",
    distance_cm=50.0,
    resolution=RESOLUTION,
    tolerances=PHYSICS_TOLERANCES,
    provenance={"path": AWKWARD, "gam": {"size": 30}},
)
DETECTOR = Detector(
    sample_ns=2,
    distance_cm=1 / 3,
    cells=(Cell(name=AWKWARD, scintillator="EJ-309", size_mm=(51, 76), channels=((0, 1),)),),
    channels=(
        Channel(
            channel=1,
            polarity="negative",
            gates=Gates(start_ns=-12, end_ns=180, tail_start_ns=16),
            calibration=Calibration(
                mevee_per_charge=1e-3 / 7,
                resolution=RESOLUTION,
                edges=(ComptonEdge(nuclide="Na-22", light_mevee=0.3407, charge=703.9),),
                gate_ns=(-12, 180),
                gain_settings={"CH_GATE": "300.0"},
            ),
            bands=Bands(
                axis="charge",
                knots=(1, 2),
                gamma=Band(mean=(0.1, 0.2), sigma=(0.02, 0.01)),
                neutron=None,
                neutron_share=(0, 0),
            ),
        ),
        Channel(board=1, calibration=Calibration(mevee_per_charge=1)),
    ),
)


def assert_no_formula(path):
    for separator in ",;":
        with path.open(encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]


@pytest.mark.parametrize(
    "spectrum", [SPECTRUM, Spectrum(kind="tof", edges=np.array([1.0, 2]), counts=np.zeros(1))]
)
def test_spectrum(tmp_path, spectrum):
    write_spectrum(tmp_path / "s.csv", spectrum, {"path": AWKWARD})
    np.testing.assert_equal(vars(open_input(tmp_path / "s.csv", ReadOptions())), vars(spectrum))
    assert_no_formula(tmp_path / "s.csv")


def test_bank_json(tmp_path):
    full = replace(
        TEMPLATE,
        error_modes=RANDOM.normal(size=(6, 2)),
        variants={"lead:5": RANDOM.random(6)},
        is_background=True,
        data=SPECTRUM,
    )
    write_bank(tmp_path / "b.json", Bank(templates=(full,), notes=("a note",)))
    bank = read_bank(tmp_path / "b.json")
    assert bank.notes == ("a note",)
    np.testing.assert_equal(vars(bank.templates[0]) | {"data": 0}, vars(full) | {"data": 0})
    np.testing.assert_equal(vars(bank.templates[0].data), vars(SPECTRUM))


@pytest.mark.parametrize("name", ["=1+1", "Am-Be, 2 m", "252", "Pu-Be é", "'quoted", "#3"])
def test_bank_csv(tmp_path, name):
    templates = TEMPLATE, replace(TEMPLATE, name=name, normalisation="shape")
    write_bank(tmp_path / "b.csv", Bank(templates=templates, notes=(AWKWARD,)))
    bank = read_bank(tmp_path / "b.csv")
    np.testing.assert_equal(list(map(vars, bank.templates)), list(map(vars, templates)))
    assert bank.notes == (AWKWARD,)
    assert_no_formula(tmp_path / "b.csv")


def test_a_strangers_bank(tmp_path):
    text = "Low (keVee);High (keVee);Cf-252;Counts;Remarks\n500;600;1,5e-7;0,25;ok\n600;700;0;1;\n"
    (tmp_path / "b.csv").write_text(text)
    first, second = read_bank(tmp_path / "b.csv").templates
    assert (first.family, first.normalisation, second.name) == ("Cf-252", "per_emitted", "Counts")
    assert (first.edges.tolist(), first.values.tolist()) == ([0.5, 0.6, 0.7], [1.5e-7, 0])
    (tmp_path / "b.csv").write_text(text.replace("Counts", "Cf-252"))
    with pytest.raises(InputError, match="more than one column named 'Cf-252'"):
        read_bank(tmp_path / "b.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": [1, 2]}, "2 values for 6 bins"),
        ({"values": [-1] * 6}, "is -1"),
        ({"edges": [0] * 7}, "do not rise"),
        ({"error_modes": [1, 2]}, "error modes"),
        ({"kind": "gamma"}, r"templates\[1\].kind"),
        ({"famly": "x"}, "famly: there is no such setting"),
    ],
)
def test_an_edited_bank_is_checked(tmp_path, change, message):
    path = tmp_path / "b.json"
    write_bank(path, Bank(templates=(TEMPLATE,)))
    document = json.loads(path.read_text())
    document["templates"][0] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        read_bank(path)


@pytest.mark.parametrize("detector", [DETECTOR, Detector()])
def test_detector(tmp_path, detector):
    write_detector(tmp_path / "d.toml", detector, {"path": tmp_path, "events": [None, 5]})
    assert read_detector(tmp_path / "d.toml") == detector
    assert tomllib.loads((tmp_path / "d.toml").read_text("utf-8"))["format_version"] == 1


def test_a_typed_detector(tmp_path):
    text = 'Sample_NS\xa0= "4"\r\ndistance_cm = 12,5\r\n[[Channels]]\r\npolarity="Negative"'
    (tmp_path / "d.toml").write_bytes(text.encode("utf-8-sig"))
    expected = Detector(sample_ns=4, distance_cm=12.5, channels=(Channel(polarity="negative"),))
    assert read_detector(tmp_path / "d.toml") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sampel_ns = 2", "sampel_ns: there is no such setting"),
        ("sample_ns = -2", "sample_ns: input should be greater than 0, not -2"),
        ("distance_cm = 1,500", "line 1.*1,500"),
        ("[[channels]]\n[[channels]]\npolarity = 'up'", r"channels\[2\].polarity"),
        ("format_version = 2", "format version 2"),
        ("", "no settings"),
    ],
)
def test_a_mistyped_detector(tmp_path, text, message):
    (tmp_path / "d.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_detector(tmp_path / "d.toml")


def test_stored_events_join_up_where_a_range_has_no_value_in_a_column(tmp_path):
    codes, psd = np.zeros(3, np.uint16), np.array([np.nan, 0.25, np.nan], np.float32)
    events = Events(event_index=np.arange(3), board=codes, channel=codes, flags=codes, psd=psd)
    part = write_part(tmp_path / "part.parquet", [events])
    first, *rest = (part.read(row, row + 1) for row in range(3))
    np.testing.assert_equal(vars(first.followed_by(*rest)), vars(events))
