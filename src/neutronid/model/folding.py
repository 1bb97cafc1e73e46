"""A template as a neutron spectrum and a response, so that the spectrum can be changed.

A template from physics brings both. For any other, a plain response stands in and the spectrum is
unfolded with it. That is too rough to predict counts, but good for their ratio behind a shield.
"""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from scipy.special import ndtr

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.core.binning import centres, rebinned
from neutronid.core.detector.calibration import Resolution
from neutronid.core.sources import EnergySpectrum, Response
from neutronid.model.fit_range import FitRange
from neutronid.model.response import TYPICAL_RESOLUTION
from neutronid.physics.shields import COARSE_EDGES_MEV
from neutronid.physics.sources import Source

ENERGIES_MEV = centres(COARSE_EDGES_MEV)
_UNFOLDING_STEPS = 50
"""Of MLEM. More change the attenuation of the Geant4 spectra by under 2 %."""
_ROUGH_ENERGY = 0.15
"""How far the light of the plain response may be off: the spread of published light curves."""
_PLAIN_DEPTH_PER_BARN = 0.27
"""Hydrogen atoms in a 51 mm cell of EJ-309, per barn."""


@cache
def plain_response(is_light: bool) -> Response:
    """Return the response of single scatters on hydrogen.

    Parameters
    ----------
    is_light
        Whether it gives the protons' light, by the curve of Tomanin et al. (NIM A 756 (2014) 45),
        or else the neutrons' energies above 1 MeV, as two hits do.
    """
    barns = 4.83 / np.sqrt(ENERGIES_MEV) - 0.578  # Marion and Young's fit to n-p scattering
    efficiency = -np.expm1(-_PLAIN_DEPTH_PER_BARN * barns)
    if not is_light:
        edges = COARSE_EDGES_MEV
        counts = np.diag(efficiency**2 * np.maximum(1 - 1 / ENERGIES_MEV, 1e-3))
    else:
        proton_mev = np.linspace(0, 20, 801)
        edges = proton_mev * (0.082 + 0.136 * proton_mev / (1 + 0.18 * proton_mev))
        counts = efficiency[:, None] * np.diff(np.minimum(proton_mev / ENERGIES_MEV[:, None], 1))
    return Response(energy_edges_mev=COARSE_EDGES_MEV, light_edges_mevee=edges, counts_cm2=counts)


@lru_cache(maxsize=64)
def neutrons_of(template: Template, plain: Response) -> Floats:
    """Return a source's neutrons in each coarse group, on an arbitrary scale.

    Parameters
    ----------
    template
        The source's template.
    plain
        The response to unfold with, if the template does not say what its neutrons are.
    """
    if template.neutrons is not None:
        return template.neutrons.regrouped(COARSE_EDGES_MEV)
    matrix = np.array(
        [rebinned(row, plain.light_edges_mevee, template.edges) for row in plain.counts_cm2]
    )
    efficiency = matrix.sum(axis=1)
    neutrons = np.diff(COARSE_EDGES_MEV) * np.exp(-ENERGIES_MEV / 3) * (efficiency > 0)
    for _ in range(_UNFOLDING_STEPS):
        expected = neutrons @ matrix
        ratios = template.values / np.maximum(expected, 1e-12 * expected.max() + 1e-300)
        neutrons = neutrons * (matrix @ ratios) / np.maximum(efficiency, 1e-300)
    return np.asarray(neutrons)


@lru_cache(maxsize=8)
def folded(response: Response, fit_range: FitRange, resolution: Resolution | None) -> Floats:
    """Return the counts that pass the cuts in each fitted bin, for a neutron in each coarse group.

    Parameters
    ----------
    response
        In the coarse groups.
    fit_range
        The bins, and the spectrum's acceptance.
    resolution
        The smearing that is still to be applied. Without any, a typical detector's smooths the
        response's own steps.
    """
    spectrum, light = fit_range.spectrum, centres(response.light_edges_mevee)
    sigma = (resolution or TYPICAL_RESOLUTION).sigma_mevee(light) * (1 if resolution else 0.3)
    sigma = np.hypot(sigma, 0.4 * np.diff(response.light_edges_mevee))
    shares = -np.diff(ndtr((light[:, None] - fit_range.edges) / sigma[:, None]))
    if spectrum.acceptance is not None:
        widths = np.diff(spectrum.edges)
        shares *= fit_range.merged(np.nan_to_num(spectrum.acceptance) * widths) / fit_range.merged(
            widths
        )
    return np.asarray(response.counts_cm2 @ shares)


def template_like(other: Template, source: Source) -> Template:
    """Return a source's template on the detector of another, roughly if its response is unknown.

    Parameters
    ----------
    other
        A template of the wanted kind.
    source
        A source of neutrons.
    """
    assert source.neutrons
    response = other.response or plain_response(other.kind == "recoil")
    weights = source.neutrons.regrouped(response.energy_edges_mev)
    if other.response is None:
        other = Template(
            name=other.name,
            family=other.family,
            kind=other.kind,
            origin="physics",
            edges=response.light_edges_mevee,
            values=other.values,
            normalisation="shape",
            resolution=TYPICAL_RESOLUTION,
            tolerances=replace(other.tolerances, source_energy=_ROUGH_ENERGY),
        )
    return replace(
        other,
        name=source.name,
        family=source.family or source.name,
        values=weights @ response.counts_cm2,
        neutrons=EnergySpectrum(edges_mev=response.energy_edges_mev, weights=weights),
    )
