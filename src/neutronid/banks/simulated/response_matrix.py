"""Templates from a response matrix that the user brings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neutronid.core.bank import Template
from neutronid.core.binning import rebinned
from neutronid.core.errors import InputError
from neutronid.core.sources import EnergySpectrum, Response
from neutronid.physics.sources import Source

_MOST_OUTSIDE = 0.01
"""The share of a source's neutrons that may lie above the matrix; a judgement."""
_DARK_BELOW_MEV = 0.3
"""Slower neutrons give about 0.05 MeVee at most, which is below any usual threshold."""
_COARSEST_MEV, _COARSEST_SHARE = 0.51, 0.11
"""Rows may be 0.5 MeV or 10 % apart, with room for rounding: a judgement of when steps show."""


def covered(response: Response, sources: Sequence[Source]) -> tuple[Source, ...]:
    """Return the sources that end within a response matrix and do not lie wholly below it.

    Parameters
    ----------
    response
        The detector's response to neutrons of each energy.
    sources
        The neutron sources.
    """
    low, high = response.energy_edges_mev[[0, -1]]
    steps = np.diff(response.energy_edges_mev)
    if (steps > np.maximum(_COARSEST_MEV, _COARSEST_SHARE * response.energy_edges_mev[1:])).any():
        raise InputError(
            f"has energies up to {steps.max():g} MeV apart, which would show as steps in a "
            "template; rows may be 0.5 MeV or 10 % apart"
        )

    def is_covered(spectrum: EnergySpectrum) -> bool:
        _, inside, above = spectrum.regrouped(np.array([0, low, high, np.inf]))
        return bool(above < _MOST_OUTSIDE < inside)

    return tuple(source for source in sources if source.neutrons and is_covered(source.neutrons))


def complete_part(response: Response) -> Response:
    """Return a response without the bins that neutrons below its first row would also reach.

    Parameters
    ----------
    response
        The detector's response to neutrons of each energy.
    """
    lit = np.flatnonzero(response.counts_cm2[0])
    if response.energy_edges_mev[0] <= _DARK_BELOW_MEV or not len(lit):
        return response
    first = min(lit[-1], response.counts_cm2.shape[1] - 1)
    edges, counts_cm2 = response.light_edges_mevee[first:], response.counts_cm2[:, first:]
    return replace(response, light_edges_mevee=edges, counts_cm2=counts_cm2)


def marked_if_cut_off(template: Template) -> Template:
    """Return the template, marked as a table if its spectrum goes on above its last bin.

    A template from physics counts as zero above its bins, which is right only if it has ended.

    Parameters
    ----------
    template
        A template from a user's response matrix.
    """
    is_cut_off = template.values[-1] > 1e-5 * template.values.max()
    return replace(template, origin="table") if is_cut_off else template


def on_bins_of(background: Template, other: Template) -> Template:
    """Return a background's template on the bins of another template.

    Parameters
    ----------
    background, other
        The template to rebin, and the one whose edges it takes.
    """
    values = rebinned(background.values, background.edges, other.edges)
    return replace(background, edges=other.edges, values=values)
