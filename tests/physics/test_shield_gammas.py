"""Gammas through shields, against XCOM and the conservation of energy."""

import numpy as np
import pytest

from neutronid.physics.items import ITEMS
from neutronid.physics.shield_gammas import (
    GAMMA_ENERGIES_MEV,
    LINE_SLOTS,
    emitted_gammas,
    gamma_production,
    gamma_transfer,
)
from neutronid.physics.shields import COARSE_EDGES_MEV, MATERIALS
from neutronid.physics.sources import NEUTRON_SOURCES, source_named


def named(name):
    return source_named(name, NEUTRON_SOURCES + ITEMS)


def made(name, material, thickness_cm, prompt_only=False):
    neutrons = named(name).neutrons.regrouped(COARSE_EDGES_MEV)
    return neutrons @ gamma_production(material, thickness_cm, prompt_only)


@pytest.mark.parametrize(
    ("material", "per_cm"),
    # NIST's XCOM at 2 MeV, with coherent scattering, which is up to 2 %.
    {
        "lead": 0.523,
        "iron": 0.336,
        "tungsten": 0.856,
        "polyethylene": 0.0476,
        "water": 0.0494,
        "concrete": 0.105,
    }.items(),
)
def test_lines_are_attenuated_as_in_xcom(material, per_cm):
    slots = [LINE_SLOTS[1.634], LINE_SLOTS[2.082]]
    attenuation = -np.log(gamma_transfer(material, 4.2)[slots, slots]) / 4.2
    assert np.interp(2, [1.634, 2.082], attenuation) == pytest.approx(per_cm, rel=0.03)


@pytest.mark.parametrize("material", MATERIALS)
def test_a_thicker_layer_lets_out_less_energy_and_none_changes_nothing(material):
    thicknesses_cm = np.linspace(0, MATERIALS[material].thicknesses_cm[-1], 41)
    leaving_mev = [gamma_transfer(material, cm) @ GAMMA_ENERGIES_MEV for cm in thicknesses_cm]
    assert (np.diff(leaving_mev, axis=0) < 1e-4).all()
    assert (gamma_transfer(material, 0) == np.eye(len(GAMMA_ENERGIES_MEV))).all()
    assert not gamma_production(material, 0).any()


def test_each_material_makes_its_own_lines():
    for material, mev in (("iron", 0.847), ("lead", 2.615), ("water", 2.223)):
        strongest = max(LINE_SLOTS, key=lambda line: made("Am-Be", material, 10)[LINE_SLOTS[line]])
        assert strongest == mev
    capture, carbon = LINE_SLOTS[2.223], LINE_SLOTS[4.439]
    every, prompt = made("Cf-252", "polyethylene", 15), made("Cf-252", "polyethylene", 15, True)
    assert prompt[capture] < 0.001 < 0.3 < every[capture]
    assert prompt[carbon] == every[carbon] > 0.002
    assert made("D-D", "polyethylene", 15)[carbon] == 0


def test_sources_emit_only_their_own_gammas():
    beryllium = emitted_gammas(named("Am-Be"))
    assert beryllium.sum() == beryllium[LINE_SLOTS[4.439]] == 0.575
    assert not emitted_gammas(named("D-T")).any()
    assert emitted_gammas(named("Cf-252"), prompt_only=True).sum() == pytest.approx(2.2, abs=0.05)
    assert emitted_gammas(named("Cf-252")).sum() == pytest.approx(4, abs=0.1)
    oxide = (emitted_gammas(named("Pu-240")) + 0.8 * emitted_gammas(named("alpha-O"))) / 1.8
    assert emitted_gammas(named("PuO2")) == pytest.approx(oxide)
