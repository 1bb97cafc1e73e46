"""Nuclear materials and layered shields, against published numbers and through the commands."""

import numpy as np
import pytest

import neutronid
from neutronid.core.options.fit import FitOptions, PlanOptions
from neutronid.physics.items import ITEM_SHARES, ITEMS
from neutronid.physics.shields import transmitted
from neutronid.physics.sources import NEUTRON_SOURCES, source_named
from neutronid.planning.scenes import scenes_from_templates
from studies.physics_validation import table

SHARES = (np.arange(20_000) + 0.5) / 20_000


def neutrons(name):
    return source_named(name, NEUTRON_SOURCES + ITEMS).neutrons


def above(spectrum, energy_mev):
    return spectrum.regrouped(np.array([energy_mev, 20]))[0]


@pytest.mark.parametrize(
    ("name", "stem", "column"),
    [
        ("alpha-O", "measured_templates", "puo2_wg"),
        ("alpha-F", "measured_templates", "puf4_wg"),
        ("alpha-C", "measured_templates", "am_c13"),
        ("Am-B", "measured_templates", "amb"),
        ("Pu-Be", "beryllium", "pube_iso_anchored"),
    ],
)
def test_alpha_n_spectra_have_the_published_shape_and_end(data, name, stem, column):
    read = table(data / "reference" / f"spectra_alphan_{stem}.csv")
    edges, below = np.r_[0, read["E_hi_MeV"]], np.r_[0, read[column].cumsum()]
    shares = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.999])
    assert neutrons(name).quantiles(shares) == pytest.approx(
        np.interp(shares, below, edges), abs=0.06
    )


@pytest.mark.parametrize(
    ("name", "mean_mev"),
    [("Pu-240", 1.933), ("Cm-244", 2.111), ("U-238", 1.688), ("puo2", 1.928), ("PuF4", 1.173)],
)
def test_mean_energies(name, mean_mev):
    assert neutrons(name).total == pytest.approx(1)
    assert neutrons(name).quantiles(SHARES).mean() == pytest.approx(mean_mev, abs=0.01)


@pytest.mark.parametrize(("item", "column"), [("UO2", 1), ("UF6", 3)])
def test_uranium_compounds_follow_from_the_yields_of_their_isotopes(data, item, column):
    lines = (data / "reference" / "alphan_yields.csv").read_text().splitlines()
    rows = {cells[0]: cells for cells in (line.split(",") for line in lines)}
    masses = {"U-234": 0.0004, "U-235": 0.045, "U-238": 0.9546}
    alpha_n, fission = (
        sum(mass * float(rows[name][at]) for name, mass in masses.items()) for at in (column, -1)
    )
    assert ITEM_SHARES[item]["U-238"] == pytest.approx(fission / (fission + alpha_n), rel=0.01)


# Removal cross sections for fission neutrons, per cm (Chapman and Storrs, ORNL-1843; Lamarsh and
# Baratta, Introduction to Nuclear Engineering). They hold only roughly without water behind.
@pytest.mark.parametrize(
    ("material", "per_cm"),
    [("lead", 0.118), ("iron", 0.168), ("tungsten", 0.212), ("water", 0.103), ("concrete", 0.089)],
)
def test_fast_neutrons_are_removed_at_the_handbook_rate(material, per_cm):
    thin, thick = (above(transmitted(neutrons("Cf-252"), f"{material}:{cm}"), 4) for cm in (5, 15))
    assert np.log(thin / thick) / 10 == pytest.approx(per_cm, rel=0.25)


def test_an_item_is_simulated_behind_both_of_its_layers():
    def counted(shield):
        options = {"duration_s": 3, "waveforms": False, "cosmic": False, "gammas_per_neutron": 0}
        return neutronid.simulate({"PuO2": 2e7}, shield=shield, **options).neutrons["PuO2"]

    assert counted(["W:5", "water:10"]) < 0.7 * min(counted("W:5"), counted("water:10"))


def test_the_settings_keep_one_layer_as_a_text():
    assert FitOptions(shield=["lead:5"]).settings()["shield"] == "lead:5"
    assert FitOptions(shield=["lead:5", "PE:9"]).settings()["shield"] == ["lead:5", "PE:9"]


@pytest.fixture(scope="module")
def planned():
    bank = neutronid.bank_build("EJ-309", source=["Cf-252", "Am-Be", "alpha-O", "alpha-F", "UO2"])

    def scene(**sources):
        return scenes_from_templates(bank, PlanOptions(sources=sources), FitOptions(), 50)[0][0]

    return scene


def test_a_plan_takes_an_item_as_the_mixture_of_its_families(planned):
    oxide, parts = planned(PuO2=1.8e5), planned(**{"Pu-240": 1e5, "alpha-O": 8e4})
    assert (oxide.label, oxide.truth) == ("PuO2", ("fission", "alpha-O"))
    assert oxide.count_rate_per_s == pytest.approx(parts.count_rate_per_s)
    assert planned(PuF4=None).truth == ("alpha-F",)
    assert planned(UO2=None).truth == ("UO2",)
    assert planned().label == "Cf-252 + Am-Be"


def test_a_plan_draws_a_source_that_is_no_candidate_with_its_own_spectrum(planned):
    uranium, curium, californium = (
        planned(**{name: 1e5}) for name in ("U-238", "Cm-244", "Cf-252")
    )
    assert uranium.truth == ("fission",)

    def bright(scene):
        (spectrum,) = scene.measurement.spectra
        return spectrum.counts[spectrum.edges[:-1] >= 2].sum()

    assert bright(uranium) < 0.5 * bright(californium)
    assert curium.count_rate_per_s == pytest.approx(californium.count_rate_per_s, rel=0.05)
