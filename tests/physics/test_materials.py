import numpy as np
import pytest
from pydantic import ValidationError

from neutronid.banks.simulated.templates import assumptions_of, tolerances_of
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.light import LightCurve
from neutronid.core.errors import InputError
from neutronid.physics import shields
from neutronid.physics.scintillators import SCINTILLATORS, scintillator_named
from neutronid.physics.sources import COSMIC_FLUX, GAMMA_SOURCES, NEUTRON_SOURCES, source_named
from studies.physics_validation import table

SHARES = (np.arange(20_000) + 0.5) / 20_000


def neutrons(name):
    return source_named(name, NEUTRON_SOURCES).neutrons


@pytest.mark.parametrize(
    ("name", "stem", "tolerance"),
    [
        ("Cf-252", "cf252_maxwell", 0.002),
        ("Am-Be", "ambe_iso8529", 0.002),
        ("Am-Li", "amli_gammatron_fit", 0.015),
    ],
)
def test_source_spectra_match_their_references(data, name, stem, tolerance):
    low, high, shares = table(data / "reference" / f"spectrum_{stem}.csv").values()
    ours = neutrons(name).regrouped(np.r_[low, high[-1]])
    assert np.abs(np.cumsum(ours - shares)).max() < tolerance


@pytest.mark.parametrize(
    ("name", "stem", "column"),
    [
        ("Pu-Be", "beryllium", "pube_iso_anchored"),
        ("Am-B", "measured_templates", "amb"),
        ("alpha-O", "measured_templates", "puo2_wg"),
        ("alpha-F", "measured_templates", "puf4_wg"),
        ("alpha-C", "measured_templates", "am_c13"),
    ],
)
def test_alpha_n_spectra_match_their_references(data, name, stem, column):
    read = table(data / "reference" / f"spectra_alphan_{stem}.csv")
    edges = np.r_[read["E_lo_MeV"], read["E_hi_MeV"][-1]]
    assert np.abs(np.cumsum(neutrons(name).regrouped(edges) - read[column])).max() < 0.005


def test_cosmic_flux_has_its_published_integral():
    assert COSMIC_FLUX.regrouped(np.array([1.0, 10.0]))[0] == pytest.approx(1.9e-3, rel=0.03)


@pytest.mark.parametrize("name", ["cf252", "252Cf", " CF 252", "Cf\N{EN DASH}252"])
def test_sources_go_by_their_usual_spellings(name):
    assert source_named(name, NEUTRON_SOURCES + GAMMA_SOURCES).name == "Cf-252"


@pytest.mark.parametrize("name", ["ej301", "NE213", "bc-501a", "EJ 301"])
def test_scintillators_go_by_their_usual_names(name):
    assert scintillator_named(name).name == "EJ-301"


@pytest.mark.parametrize(
    ("name", "density", "light_at_5_mev"),
    [
        ("EJ-301", 0.874, 2.24),
        ("EJ-309", 0.959, 2.20),
        ("stilbene", 1.15, 1.89),
        ("OGS", 1.096, 2.15),
    ],
)
def test_materials_have_their_published_values(name, density, light_at_5_mev):
    material = scintillator_named(name)
    assert material.density_g_cm3 == pytest.approx(density, rel=0.005)
    assert material.light_curve.light_mevee(np.array(5.0)) == pytest.approx(
        light_at_5_mev, rel=0.005
    )


@pytest.mark.parametrize("material", SCINTILLATORS, ids=lambda each: each.name)
def test_light_curves_invert(material):
    energy_mev, curve = np.geomspace(0.2, 20, 30), material.light_curve
    assert curve.energy_mev(curve.light_mevee(energy_mev)) == pytest.approx(energy_mev, rel=1e-3)


def test_birks_law_and_a_table_reproduce_a_measured_curve():
    measured, energy_mev = scintillator_named("EJ-309").light_curve, np.geomspace(0.6, 14, 20)
    nodes = np.array([0.7, 1, 2, 4, 7, 10, 12])
    points = np.column_stack([nodes, measured.light_mevee(nodes)]).tolist()
    for curve in (
        LightCurve(form="birks", coefficients=(1.21, 11.4)),
        LightCurve(form="table", points=points),
    ):
        assert curve.light_mevee(energy_mev) == pytest.approx(
            measured.light_mevee(energy_mev), rel=0.05
        )


@pytest.mark.parametrize(
    "stated",
    [
        {"form": "rational", "coefficients": (1, 2)},
        {"form": "rational", "coefficients": (82, 136, 0.18)},
        {"form": "rational", "coefficients": (0.1, 0.1, -0.5)},
        {"form": "table", "points": ((1, 0.2), (2, 0.1), (3, 1))},
        {"form": "table", "points": ((1000, 200), (2000, 560), (5000, 2200))},
    ],
)
def test_impossible_light_curves_are_refused(stated):
    with pytest.raises(ValidationError):
        LightCurve(**stated)


def test_unverified_values_are_named_and_widen_the_tolerances():
    verified, plastic = Cell(scintillator="EJ-309"), Cell(scintillator="EJ-276")
    own = plastic.model_copy(update={"light_curve": scintillator_named("M600").light_curve})
    assert "light curve" in assumptions_of([plastic])[-1]
    assert "light curve" not in assumptions_of([own])[-1]
    assert tolerances_of([plastic]).light_curve > tolerances_of([verified]).light_curve
    assert tolerances_of([own]).light_curve == tolerances_of([verified]).light_curve


@pytest.mark.parametrize(
    "shield", [f"{n}:{cm}" for n, m in shields.MATERIALS.items() for cm in m.thicknesses_cm]
)
def test_shields_only_slow_neutrons(shield):
    behind = shields.transmitted(neutrons("5MeV"), shield)
    assert behind.quantiles(SHARES).max() < 5.06
    assert 0 < behind.total < 1.01


def test_a_thin_shield_lies_between_none_and_the_thinnest_table():
    means = [
        shields.transmitted(neutrons("Am-Be"), f"Pb:{cm}").quantiles(SHARES).mean()
        for cm in (0, 0.7, 2)
    ]
    assert means[0] == pytest.approx(4.158, abs=0.005)
    assert means[0] > means[1] > means[2]


@pytest.mark.parametrize(("name", "column"), [("Cf-252", "4.VI_3"), ("Am-Be", "4.IX_3")])
def test_room_scatter_resembles_that_measured_behind_a_shadow_cone(data, name, column):
    read = table(data / "reference" / "trs403_spectra.csv")
    fast = read["E_lo_MeV"] >= 0.1
    edges, measured = np.r_[read["E_lo_MeV"][fast], read["E_hi_MeV"][-1]], read[column][fast]

    def distance(spectrum):
        ours = spectrum.regrouped(edges)
        return np.abs(np.cumsum(ours / ours.sum() - measured / measured.sum())).max()

    # Another room, and an unfolded spectrum, so the match is loose.
    assert distance(shields.transmitted(neutrons(name), shields.ROOM)) < 0.7 * distance(
        neutrons(name)
    )


@pytest.mark.parametrize("shield", ["lead", "gold:2", "lead:-1", "lead:50", "lead:nan"])
def test_unknown_shields_are_refused(shield):
    with pytest.raises(InputError, match="polyethylene up to 30 cm"):
        shields.transmitted(neutrons("D-D"), shield)


def test_ej_299_33_has_a_tenth_more_hydrogen_than_its_successor():
    earlier, later = scintillator_named("EJ299-33"), scintillator_named("EJ-276")
    assert earlier.hydrogen_per_cm3 / later.hydrogen_per_cm3 == pytest.approx(1.104, abs=0.001)
    # Eljen gives 1.08 g/cm3, of which a little is nitrogen and oxygen.
    assert 0.97 < earlier.density_g_cm3 / 1.08 < 1


def test_two_layers_of_one_material_are_one():
    layers = shields.stated_layers(["lead:5", "Lead:4", "water:2", "lead:1"])
    assert layers == (("lead", 9), ("water", 2), ("lead", 1))
