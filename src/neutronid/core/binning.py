"""The centres of bins, and moving counts between sets of bins."""

import numpy as np

from neutronid.core.arrays import Floats


def centres(edges: Floats) -> Floats:
    """Return the midpoint of each bin.

    Parameters
    ----------
    edges
        The bins' edges, one more than the bins.
    """
    return (edges[1:] + edges[:-1]) / 2


def rebinned(counts: Floats, edges: Floats, new_edges: Floats) -> Floats:
    """Return counts moved to other bins, taking them as uniform within each bin.

    Parameters
    ----------
    counts
        The counts in each bin.
    edges, new_edges
        The rising edges of the present and of the new bins. Outside ``edges`` there are no counts.
    """
    return np.asarray(np.diff(np.interp(new_edges, edges, np.append(0.0, np.cumsum(counts)))))
