"""The light of each kind of recoil, tabulated for the transport kernel."""

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.light import LightCurve

PROTON, DEUTERON, ALPHA, HEAVY_ION = range(4)
NODES_PER_ROOT_MEV = 100
"""Nodes are 20 keV apart at 1 MeV: a judgement, fine enough for linear interpolation."""
_ENERGY_MEV = (np.arange(13 * NODES_PER_ROOT_MEV) / NODES_PER_ROOT_MEV) ** 2

# NE-213: Verbinski et al., NIM 65 (1968) 8, table 1, whose unit of light is 1.2307 MeVee.
_VERBINSKI_MEVEE = 1.2307
_VERBINSKI_MEV = (0.1, 0.3, 0.6, 1, 2, 3, 4, 4.8, 6, 8.4, 10, 13, 20, 40)
_VERBINSKI_ALPHA = (
    *(0.00164, 0.0049, 0.0108, 0.021, 0.0562, 0.11, 0.1815),
    *(0.2555, 0.407, 0.87, 1.32, 2.35, 5.44, 15.5),
)
_VERBINSKI_CARBON = (
    *(0.001038, 0.002506, 0.004361, 0.006569, 0.011647, 0.016615, 0.021859),
    *(0.026054, 0.032347, 0.045154, 0.053986, 0.071346, 0.12144, 0.312432),
)


def light_table(protons: LightCurve) -> Floats:
    """Return the light in MeVee, (kind of recoil, node), at nodes even in sqrt(energy).

    A deuteron gives twice the light of a proton of the same speed. Alphas and heavier ions follow
    Verbinski's curves in every material.

    Parameters
    ----------
    protons
        The scintillator's light curve for protons.
    """
    ions = [
        _VERBINSKI_MEVEE * _verbinski(light).light_mevee(_ENERGY_MEV)
        for light in (_VERBINSKI_ALPHA, _VERBINSKI_CARBON)
    ]
    deuterons = 2 * protons.light_mevee(_ENERGY_MEV / 2)
    return np.array([protons.light_mevee(_ENERGY_MEV), deuterons, *ions])


def _verbinski(light: tuple[float, ...]) -> LightCurve:
    # Unchecked, because ions give less light than is plausible for a proton.
    points = tuple(zip(_VERBINSKI_MEV, light, strict=True))
    return LightCurve.model_construct(form="table", points=points)
