"""Which of a source's neutrons come with a gamma that can start a clock."""

from dataclasses import replace

import numpy as np

from neutronid.core import binning
from neutronid.core.arrays import Floats
from neutronid.core.sources import EnergySpectrum
from neutronid.physics.sources import Source

# Only 9Be(alpha,n) to the 4.44 MeV level of C-12 gives a gamma. With Q = 1.26 MeV and alphas of up
# to 5.5 MeV, its neutrons end near 6.4 MeV. The ground state's begin near 5.5 MeV, and those of the
# 7.65 MeV level and of break-up, which give none, end near 3 MeV. The ramps between, and a floor
# for those that slowed down in the source, are a model: they put the tagged share of Am-Be at the
# 0.58 gammas that are measured for each neutron.
_BERYLLIUM_MEV = (1.2, 2.0, 2.7, 3.1, 5.6, 6.5)
_BERYLLIUM_SHARE = (0.2, 0.65, 0.75, 1.0, 1.0, 0.0)


def tagged_share(source: Source, energy_mev: Floats) -> Floats:
    """Return the share of a source's neutrons that come with a start gamma, at each energy.

    Parameters
    ----------
    source
        The source. For all but beryllium sources, the share is taken to be one.
    energy_mev
        The neutron energies, in one dimension.
    """
    if source.family != "alpha-Be":
        return np.ones(len(energy_mev))
    return beryllium_share(energy_mev)


def beryllium_share(energy_mev: Floats) -> Floats:
    """Return the share of a beryllium source's neutrons that leave C-12 excited.

    Parameters
    ----------
    energy_mev
        The neutron energies.
    """
    return np.asarray(np.interp(energy_mev, _BERYLLIUM_MEV, _BERYLLIUM_SHARE))


def tagged(source: Source) -> Source:
    """Return the source with only those of its neutrons that come with a start gamma.

    Parameters
    ----------
    source
        The source, which is returned as it is if it emits no neutrons.
    """
    if source.neutrons is None:
        return source
    edges = source.neutrons.edges_mev
    weights = source.neutrons.weights * tagged_share(source, binning.centres(edges))
    return replace(source, neutrons=EnergySpectrum(edges_mev=edges, weights=weights))
