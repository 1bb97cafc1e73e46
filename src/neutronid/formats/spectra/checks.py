"""What must hold of binned values, whichever file they come from."""

import math

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import InputError
from neutronid.core.spectra import Spectrum
from neutronid.formats.limits import MAX_BINS


def check_edges(edges: Floats) -> None:
    """Refuse bin edges that are too few, too many, not finite or not rising.

    Parameters
    ----------
    edges
        The bin edges, in MeVee or MeV.
    """
    if edges.ndim != 1 or not 2 <= len(edges) <= MAX_BINS + 1:
        raise InputError(f"needs from 1 to {MAX_BINS} bins")
    if not np.isfinite(edges).all():
        raise InputError(f"bin edge {np.isfinite(edges).argmin() + 1} is not a finite number")
    rising = edges[1:] > edges[:-1]
    if not rising.all():
        raise InputError(f"bin edges do not rise after {edges[rising.argmin()]:g}")


def check_values(name: str, values: Floats, edges: Floats) -> None:
    """Refuse binned values unless each bin has one finite value of zero or more.

    Parameters
    ----------
    name
        What a message calls them.
    values
        One value a bin.
    edges
        The bin edges, in MeVee or MeV.
    """
    if values.shape != (len(edges) - 1,):
        raise InputError(f"{name} has {values.size} values for {len(edges) - 1} bins")
    sound = np.isfinite(values) & (values >= 0)
    if not sound.all():
        place = int(sound.argmin())
        found = "missing" if np.isnan(values[place]) else f"{values[place]:g}"
        raise InputError(
            f"{name} is {found} in the bin from {edges[place]:g} to {edges[place + 1]:g}, "
            "and must be a number of zero or more"
        )


def check_spectrum(spectrum: Spectrum) -> Spectrum:
    """Return the spectrum if its edges, counts, acceptance and live time are possible.

    Parameters
    ----------
    spectrum
        The spectrum.
    """
    check_edges(spectrum.edges)
    check_values("counts", spectrum.counts, spectrum.edges)
    if spectrum.acceptance is not None and (spectrum.acceptance > 1).any():
        raise InputError(f"acceptance reaches {spectrum.acceptance.max():g}, and is a share of 1")
    if spectrum.live_time_s is not None and not 0 < spectrum.live_time_s < math.inf:
        raise InputError(f"the live time is {spectrum.live_time_s:g} s, and must be above zero")
    return spectrum
