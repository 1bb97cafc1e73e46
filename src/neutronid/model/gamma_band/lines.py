"""The gamma lines that a fit of the gamma band holds."""

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.model.gamma_band.band import GammaBand

LINES = {
    0.414: "Pu-239",
    0.511: "annihilation",
    0.583: "Tl-208 or fluorine",
    0.662: "Cs-137",
    0.847: "iron",
    1.001: "U-238",
    1.173: "Co-60",
    1.275: "Na-22 or iron",
    1.332: "Co-60",
    1.461: "K-40",
    1.764: "Bi-214 or silicon",
    2.223: "hydrogen capture",
    2.615: "Tl-208 or lead",
    3.684: "C-13",
    4.439: "C-12",
    6.129: "O-16",
    7.5: "iron or lead capture",
}
"""By energy in MeV. No cell resolves the captures at 7.37 and 7.64 MeV, so they are one line."""
LINES_MEV = np.array(list(LINES))

_SERIES = {
    "thorium series": {
        0.463: 4, 0.511: 8, 0.583: 31, 0.727: 7, 0.795: 5, 0.861: 5, 0.911: 26, 0.968: 21, 1.6: 7,
        2.615: 36,
    },
    "radium series": {
        0.609: 45, 0.768: 5, 0.934: 3, 1.12: 15, 1.238: 6, 1.39: 8, 1.509: 2, 1.764: 20,
        2.118: 1, 2.204: 5, 2.448: 2,
    },
}  # fmt: skip
"""Gammas in 100 decays, in equilibrium, rounded and with close lines joined."""
_HARDENING_MEV = 0.0, 4.0
"""A series is fitted bare and times exp(-this / energy), which is about the effect of 10 cm of
iron or 5 cm of lead. Sums of the two stand for thinner shields."""

LABELS = (
    *(f"{mev:.2f} MeV ({name})" for mev, name in LINES.items()),
    *(name for name in _SERIES for _ in _HARDENING_MEV),
)
"""Of the columns of `known_shapes`."""
_SERIES_MEV = np.array([mev for lines in _SERIES.values() for mev in lines])
_SERIES_SHARES = np.transpose(
    [
        [
            part / 100 * np.exp(-hardening / mev) * (other == name)
            for other, lines in _SERIES.items()
            for mev, part in lines.items()
        ]
        for name in _SERIES
        for hardening in _HARDENING_MEV
    ]
)


def known_shapes(band: GammaBand, gain: float, width: int) -> Floats:
    """Return the counts of each of `LINES`, and then of the decay series, (bins, `LABELS`).

    Parameters
    ----------
    band, gain, width
        As for `GammaBand.lines`.
    """
    lines = band.lines(np.r_[LINES_MEV, _SERIES_MEV], gain, width)
    return np.hstack([lines[:, : len(LINES)], lines[:, len(LINES) :] @ _SERIES_SHARES])
