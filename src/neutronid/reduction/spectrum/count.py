"""How many neutrons a recoil spectrum stands for."""

import numpy as np

from neutronid.core.spectra import LEAKAGE_ERROR, NeutronCount, Spectrum

LOWEST_MEVEE = 0.2
_LEAST_ACCEPTANCE = 0.15
_LOSS_ERROR = 0.25
"""Relative, of the neutrons that fail the cuts. All bins share it, as they do the leakage's."""


def count_neutrons(spectrum: Spectrum) -> NeutronCount | None:
    """From `LOWEST_MEVEE`, or from where the cut lets enough of them through to tell."""
    if spectrum.acceptance is None or spectrum.gamma_leakage is None:
        return None
    is_blind = (spectrum.edges[:-1] < LOWEST_MEVEE - 1e-9) | (
        spectrum.acceptance < _LEAST_ACCEPTANCE
    )
    if is_blind[-1]:
        return None
    first = int(np.flatnonzero(is_blind).max(initial=-1)) + 1
    acceptance = spectrum.acceptance[first:]
    counts, leaked = (
        spectrum.counts[first:] / acceptance,
        spectrum.gamma_leakage[first:] / acceptance,
    )
    neutrons = counts - leaked
    variance = (np.maximum(counts, leaked) / acceptance).sum() + 1
    variance += (LEAKAGE_ERROR * leaked.sum()) ** 2 + (
        _LOSS_ERROR * neutrons @ (1 - acceptance)
    ) ** 2
    return NeutronCount(
        above_mevee=float(spectrum.edges[first]),
        count=float(neutrons.sum()),
        error=float(np.sqrt(variance)),
    )
