"""How much light a recoil proton gives."""

from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from neutronid.core.arrays import Floats
from neutronid.core.values import Value

_COEFFICIENTS = {
    "rational": ("a", "b", "c"),
    "exponential": ("a", "b", "c", "d"),
    "birks": ("S", "kB"),
}
_TOP_MEV = 200.0
"""The top of the tabulated curves, ten times the energy of any source's neutrons."""
_PROTON_MEV = 938.272


class LightCurve(Value):
    """The light L, in MeVee, of a proton of E MeV that stops in the scintillator.

    ``rational``: ``E (a + b E / (1 + c E))``. ``exponential``: ``a E - b (1 - exp(-c E^d))``.
    ``birks``: ``dL/dE = S / (1 + kB dE/dx)``, with kB in mg/(cm2 MeV). ``table``: ``points`` of
    (E, L), joined by power laws, and continued by one below and by a straight line above.
    """

    form: Literal["rational", "exponential", "birks", "table"]
    coefficients: tuple[float, ...] = ()
    points: tuple[tuple[PositiveFloat, PositiveFloat], ...] = ()

    @model_validator(mode="after")
    def _is_a_light_curve(self) -> Self:
        if self.form == "table":
            is_table = len(self.points) >= 3 and not self.coefficients
            if not is_table or (np.diff(self.points, axis=0) <= 0).any():
                raise ValueError("a table needs 3 or more points (MeV, MeVee), rising in both")
        elif len(self.coefficients) != len(names := _COEFFICIENTS[self.form]) or self.points:
            raise ValueError(f"the {self.form} form needs the coefficients {', '.join(names)}")
        energy_mev = np.linspace(1, 20, 39)
        with np.errstate(all="ignore"):
            light = self.light_mevee(energy_mev)
            plausible = (np.diff(light) > 0).all() and 0.02 < light[0] < 1 and light[-1] < 30
        if not plausible:
            raise ValueError("light must rise with energy, from 0.02-1 MeVee for a 1 MeV proton")
        return self

    def light_mevee(self, energy_mev: Floats) -> Floats:
        """Return the light of protons that stop in the scintillator.

        Parameters
        ----------
        energy_mev
            Their kinetic energies.
        """
        match self.form:
            case "rational":
                a, b, c = self.coefficients
                light = energy_mev * (a + b * energy_mev / (1 + c * energy_mev))
            case "exponential":
                a, b, c, d = self.coefficients
                light = a * energy_mev + b * np.expm1(-c * energy_mev**d)
            case "birks":
                light = self._birks(energy_mev)
            case "table":
                light = self._tabulated(energy_mev)
        # Published fits can dip below zero under their range of validity.
        return np.asarray(np.maximum(light, 0.0))

    def energy_mev(self, light_mevee: Floats) -> Floats:
        """Return the energy of the single proton that gives each light.

        Parameters
        ----------
        light_mevee
            The light.
        """
        energy_mev = _energy_grid()
        return np.asarray(np.interp(light_mevee, self.light_mevee(energy_mev), energy_mev))

    def _birks(self, energy_mev: Floats) -> Floats:
        scale, kb = self.coefficients
        grid = _energy_grid()
        slope = scale / (1 + 1e-3 * kb * _stopping_power((grid[1:] + grid[:-1]) / 2))
        return np.asarray(np.interp(energy_mev, grid, np.r_[0, np.cumsum(slope * np.diff(grid))]))

    def _tabulated(self, energy_mev: Floats) -> Floats:
        energy, light = np.transpose(self.points)
        log_energy = np.log(np.maximum(energy_mev, energy[0]))
        log_light = np.interp(log_energy, np.log(energy), np.log(light))
        # The end slopes span two intervals, since measured points scatter.
        power = np.log(light[2] / light[0]) / np.log(energy[2] / energy[0])
        slope = (light[-1] - light[-3]) / (energy[-1] - energy[-3])
        below = np.minimum(energy_mev / energy[0], 1) ** power
        above = slope * np.maximum(energy_mev - energy[-1], 0)
        return np.asarray(np.exp(log_light) * below + above)


def _energy_grid() -> Floats:
    return _TOP_MEV * np.linspace(0, 1, 4001) ** 2


def _stopping_power(energy_mev: Floats) -> Floats:
    """Bethe's formula for a hydrocarbon (Z/A 0.55, I 64.7 eV) in MeV cm2/g; flat past its peak."""
    gamma = 1 + np.maximum(energy_mev, 0.1) / _PROTON_MEV
    beta_squared = 1 - gamma**-2
    logarithm = np.log(1.022 * beta_squared * gamma**2 / 64.7e-6)
    return np.asarray(0.307075 * 0.55 / beta_squared * (logarithm - beta_squared))
