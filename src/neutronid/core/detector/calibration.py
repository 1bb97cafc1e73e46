"""The energy scale and resolution of a channel."""

from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from neutronid.core.arrays import Floats
from neutronid.core.values import Value

FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))


class Resolution(Value):
    """The resolution of a cell, as a function of light.

    ``FWHM / L = sqrt(alpha^2 + beta^2 / L + gamma^2 / L^2)``, with L in MeVee.
    """

    alpha: NonNegativeFloat
    beta: NonNegativeFloat
    gamma: NonNegativeFloat = 0.0

    @property
    def fwhm_at_1_mevee(self) -> float:
        """The full width at half maximum at 1 MeVee, as a fraction."""
        return float(FWHM_PER_SIGMA * self.sigma_mevee(np.ones(1))[0])

    def sigma_mevee(self, light_mevee: Floats) -> Floats:
        """Return the standard deviation of the measured light.

        Parameters
        ----------
        light_mevee
            The true light.
        """
        fwhm_squared = (self.alpha * light_mevee) ** 2 + self.beta**2 * light_mevee + self.gamma**2
        return np.asarray(np.sqrt(fwhm_squared) / FWHM_PER_SIGMA)


class ComptonEdge(Value):
    """Where an edge was found. ``charge`` is the true edge, not the half height of the data."""

    nuclide: str
    light_mevee: PositiveFloat
    charge: PositiveFloat
    charge_error: NonNegativeFloat = 0.0


class Calibration(Value):
    """The energy scale of a channel, with its resolution and drift.

    ``light = mevee_per_charge * charge + offset_mevee``, at the start of the run.
    """

    mevee_per_charge: PositiveFloat
    offset_mevee: float = 0.0
    resolution: Resolution | None = None
    scale_error: NonNegativeFloat | None = None
    resolution_error: NonNegativeFloat | None = None
    """Relative standard deviations of the light and of the FWHM, both at 1 MeVee. They are
    reported with the scale; a fit has tolerances of its own."""
    end_gain_ratio: PositiveFloat | None = None
    """Charge for the same light at the end of the run, over that at its start."""
    edges: tuple[ComptonEdge, ...] = ()
    gate_ns: tuple[float, float] | None = None
    """The total gate that it holds for; None for a board's own charges."""
    gain_settings: dict[str, str] = {}  # noqa: RUF012 - pydantic copies defaults
    """The digitizer settings that it holds for, where they were recorded."""

    def light_mevee(self, charge: Floats, run_fraction: Floats | float = 0.0) -> Floats:
        """Return the light of pulses, with the gain taken to drift linearly.

        Parameters
        ----------
        charge
            The pulses' charges, in the unit of the calibration.
        run_fraction
            How far through the run each pulse came, from 0 to 1.
        """
        gain = 1 + ((self.end_gain_ratio or 1.0) - 1) * run_fraction
        return charge * (self.mevee_per_charge / gain) + self.offset_mevee


@dataclass(frozen=True, kw_only=True, eq=False)
class EdgeFit:
    """A check-source spectrum with the fit to its edges, for drawing."""

    label: str
    charge_edges: Floats
    counts: Floats
    expected: Floats
    """NaN in bins that were not fitted."""
    edges: tuple[ComptonEdge, ...]
