"""The cone on which each double scatter puts its source, beside those that it might have given.

A neutron that leaves ``E_p`` to a proton and flies on with ``E_n`` has turned by an angle with
``tan^2 = E_p / E_n``. An array sees only the flights that end in another cell, and these pull any
sum of cones towards some directions. So each pair is set beside other flights of its length that
the cells allow, and only its preference among them is taken as evidence.
"""

from dataclasses import dataclass, fields

import numpy as np
from numpy.random import Generator

from neutronid.core.arrays import Floats, Ints
from neutronid.core.coincidences import Pairs
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.physics import kinematics
from neutronid.physics.neutrons import NEUTRON_MEV

_FLIGHTS = 16
"""Compared for each pair, its own included. A judgement of information against time."""
_DRAWN_FLIGHTS = 60_000
_LENGTH_STEP = 0.15
"""Flights are of one length if they share a bin this wide in its logarithm. A judgement."""
_LEAST_WIDTH = np.radians(1.0)
"""No cone is sharper, whatever the detector file says. A judgement."""
_LEAST_SINE = 0.05


@dataclass(frozen=True, eq=False)
class Cones:
    """Cones with shape (pairs, flights), after a first axis for x, y and z where there is one.

    Flight 0 is the pair's own. Angles are in radians.
    """

    apex: Floats
    """The first hit, from the array's centre, in units of the array's radius."""
    axis: Floats
    """The unit direction of the flight."""
    axis_variance: Floats
    """Of each component of the flight, over its squared length."""
    angle: Floats
    """By which the neutron turned, (pairs, 1)."""
    angle_variance: Floats
    """From the errors of time and light, (pairs, 1)."""
    length_class: Ints
    """(pairs, 1)."""

    def __len__(self) -> int:
        return len(self.angle)

    def select(self, rows: Ints | slice) -> "Cones":
        """Return the cones of some pairs.

        Parameters
        ----------
        rows
            Their indices, or a slice.
        """
        return Cones(*(getattr(self, each.name)[..., rows, :] for each in fields(self)))

    def principal_axes(self) -> tuple[Floats, Floats]:
        """Return the mean squares of the pairs' own flights along three axes, and those axes.

        The first is the normal of the plane that the flights lie nearest to, and the last the line.
        """
        own = self.axis[:, :, 0].astype(float)
        squares, axes = np.linalg.eigh(own @ own.T / len(self))
        return squares, axes.T

    def seen_from(self, direction: Floats, nearness: float) -> tuple[Floats, Floats]:
        """Return the angle by which a source's neutrons turn into each flight, and its error.

        The error is that of this angle less the measured one. A hit's position enters both.

        Parameters
        ----------
        direction
            The unit vector from the array's centre to the source.
        nearness
            The array's radius over the source's distance.
        """
        ray = np.float32(nearness) * self.apex - direction.astype(np.float32)[:, None, None]
        ray /= np.sqrt(np.einsum("i...,i...->...", ray, ray))
        cosine = np.einsum("i...,i...->...", ray, self.axis).clip(-0.9999, 0.9999)
        across = (ray - cosine * self.axis) / np.sqrt(1 - cosine**2)
        slope = across - np.sin(2 * self.angle) / 2 * self.axis
        variance = np.einsum("i...,i...,i...->...", slope, slope, self.axis_variance)
        return np.arccos(cosine), np.sqrt(variance + self.angle_variance)


def centre_and_radius_cm(spectrometer: Spectrometer) -> tuple[Floats, float]:
    """Return the centre of the box around an array's cells, and half of its diagonal.

    Parameters
    ----------
    spectrometer
        The array.
    """
    low_cm, high_cm = kinematics.bounds_cm(spectrometer.cells)
    return (low_cm + high_cm) / 2, float(np.linalg.norm(high_cm - low_cm)) / 2


def cones_of(pairs: Pairs, spectrometer: Spectrometer, rng: Generator) -> Cones:
    """Return the cones of accepted pairs.

    Parameters
    ----------
    pairs
        The double scatters.
    spectrometer
        The cells, with their timing and position errors.
    rng
        Draws the flights that each pair is compared with.
    """
    cells, light = spectrometer.cells, pairs.light_mevee.astype(float)
    length_cm = np.linalg.norm(pairs.place_cm[1] - pairs.place_cm[0], axis=1)
    flight_mev = kinematics.flight_energy_mev(length_cm, pairs.dt_ns)
    first = pairs.cell[0], light[0]
    proton_mev = kinematics.of_cells(cells, *first, lambda m, x: m.light_curve.energy_mev(x))
    proton_error = kinematics.of_cells(cells, *first, kinematics.recoil_error_mev) / proton_mev
    relativity = 1 + (proton_mev + flight_mev) / (2 * NEUTRON_MEV)
    angle = np.arctan(np.sqrt(proton_mev / flight_mev / relativity))
    time_error = kinematics.jitter_ns(spectrometer, light) / pairs.dt_ns
    variance = (np.sin(2 * angle) / 2) ** 2 * (time_error**2 + proton_error**2 / 4)

    length_class = _length_class(length_cm)
    cell, place_cm = _flights_like(length_class, light, spectrometer, rng)
    cell[:, :, 0], place_cm[:, :, 0] = pairs.cell, pairs.place_cm
    errors_cm = kinematics.position_errors_cm(spectrometer, cell, light[:, :, None])
    step_cm = place_cm[1] - place_cm[0]
    lengths_cm = np.linalg.norm(step_cm, axis=2, keepdims=True)
    centre_cm, radius_cm = centre_and_radius_cm(spectrometer)
    apex, axis, axis_variance = (
        np.ascontiguousarray(np.moveaxis(vectors, 2, 0), np.float32)
        for vectors in (
            (place_cm[0] - centre_cm) / radius_cm,
            step_cm / lengths_cm,
            np.sum(errors_cm**2, axis=0) / lengths_cm**2,
        )
    )
    return Cones(
        apex=apex,
        axis=axis,
        axis_variance=axis_variance,
        angle=angle.clip(_LEAST_SINE).astype(np.float32)[:, None],
        angle_variance=(variance + _LEAST_WIDTH**2).astype(np.float32)[:, None],
        length_class=length_class[:, None],
    )


def _length_class(length_cm: Floats) -> Ints:
    return np.floor(np.log(length_cm) / _LENGTH_STEP).astype(int)


def _flights_like(
    length_class: Ints, light_mevee: Floats, spectrometer: Spectrometer, rng: Generator
) -> tuple[Ints, Floats]:
    """Draw flights of each class of length, as they would be measured if no angle were favoured.

    Both ends are even over the cells' volume, and a flight is as likely as its inverse square.
    """
    cells, clocks = spectrometer.cells, np.array(spectrometer.clocks)
    centres_cm = np.array([each.position_cm for each in cells])
    sides_cm = np.array([each.extent_cm for each in cells])
    volumes = sides_cm.prod(axis=1) * [np.pi / 4 if c.shape == "cylinder" else 1 for c in cells]
    can_pair = (clocks[:, None] == clocks) & (clocks >= 0) & ~np.eye(len(cells), dtype=bool)
    chance = (np.outer(volumes, volumes) * can_pair).ravel()
    drawn = rng.choice(len(chance), _DRAWN_FLIGHTS, p=chance / chance.sum())
    cell = np.array(np.divmod(drawn, len(cells)))
    inside_cm = sides_cm[cell] * rng.uniform(-0.5, 0.5, (*cell.shape, 3))
    light = light_mevee[:, rng.integers(len(length_class), size=_DRAWN_FLIGHTS)]
    place_cm = kinematics.as_located(spectrometer, cell, centres_cm[cell] + inside_cm, light, rng)
    true_cm = np.diff(centres_cm[cell] + inside_cm, axis=0)[0]
    length_cm = np.linalg.norm(place_cm[1] - place_cm[0], axis=1)
    usable = np.flatnonzero(length_cm > 0)
    order = usable[np.argsort(length_cm[usable], kind="stable")]
    classes = _length_class(length_cm[order])
    cumulative = np.r_[0, np.cumsum(1 / np.sum(true_cm[order] ** 2, axis=1))]
    low, high = (cumulative[classes.searchsorted(length_class + up)][:, None] for up in (0, 1))
    lots = low + (high - low) * rng.random((len(length_class), _FLIGHTS))
    rows = order[(cumulative.searchsorted(lots) - 1).clip(0, len(order) - 1)]
    return cell[:, rows], place_cm[:, rows]
