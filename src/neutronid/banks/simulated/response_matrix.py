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
_DARK_BELOW_MEV = 0.3
_COARSEST_MEV, _COARSEST_SHARE = 0.51, 0.11


def covered(response: Response, sources: Sequence[Source]) -> tuple[Source, ...]:
    """The sources that end within the matrix and do not lie wholly below it."""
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
    """Without the bins that neutrons below the first row would also reach."""
    lit = np.flatnonzero(response.counts_cm2[0])
    if response.energy_edges_mev[0] <= _DARK_BELOW_MEV or not len(lit):
        return response
    first = min(lit[-1], response.counts_cm2.shape[1] - 1)
    return replace(
        response,
        light_edges_mevee=response.light_edges_mevee[first:],
        counts_cm2=response.counts_cm2[:, first:],
    )


def marked_if_cut_off(template: Template) -> Template:
    """A template from physics counts as zero above its bins, which holds only if it has ended."""
    return (
        replace(template, origin="table")
        if template.values[-1] > 1e-5 * template.values.max()
        else template
    )


def on_bins_of(background: Template, other: Template) -> Template:
    values = rebinned(background.values, background.edges, other.edges)
    return replace(background, edges=other.edges, values=values)
