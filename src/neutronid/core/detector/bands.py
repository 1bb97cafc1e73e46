"""The gamma and neutron bands of a channel."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, model_validator

from neutronid.core.arrays import Bools, Floats
from neutronid.core.values import Value

MERIT_LIGHTS_MEVEE = (0.1, 0.2, 0.5, 1.0, 2.0)
"""Round values, chosen to span the light from poor to good separation."""


class Band(Value):
    """A Gaussian in PSD at each knot, which may be skewed."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    mean: tuple[float, ...]
    sigma: tuple[PositiveFloat, ...]
    skew: tuple[Annotated[float, Field(gt=-1, lt=1)], ...] = Field(default=(), alias="lean")
    """Far out, the band is ``1 / (1 - skew)`` as wide above and ``1 / (1 + skew)`` below.
    Files store it under the key ``lean``."""


class Spot(Value):
    """A box in pulse size and PSD that the pulses of a pulser or LED fill."""

    size: tuple[float, float]
    psd: tuple[float, float]

    def spans(self, size: Floats) -> Bools:
        """Return which pulses have a size within the box, whatever their PSD value.

        Parameters
        ----------
        size
            Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
        """
        return (size >= self.size[0]) & (size <= self.size[1])

    def holds(self, size: Floats, psd: Floats) -> Bools:
        """Return which pulses lie in the box.

        Parameters
        ----------
        size
            Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
        psd
            Each event's PSD value, which is the tail's share of the charge.
        """
        return self.spans(size) & (psd >= self.psd[0]) & (psd <= self.psd[1])


class Bands(Value):
    """Bands against pulse size: linear in log size between knots, and flat beyond them."""

    axis: Literal["charge", "light_mevee"]
    knots: tuple[PositiveFloat, ...]
    gamma: Band | None = None
    neutron: Band | None = None
    """A band is None where the run that was fitted does not show it."""
    neutron_share: tuple[Annotated[float, Field(ge=0, le=1)], ...]
    merit_error: tuple[NonNegativeFloat, ...] = ()
    """The relative standard deviation of the figure of merit, where two bands were fitted."""
    tail_ns: tuple[float, float] | None = None
    """The tail gate that they hold for; None for a PSD value that came with the events."""
    pulsers: tuple[Spot, ...] = ()
    """Events in these boxes are flagged, and not classified."""
    pulser_beyond: bool = False
    """Whether what lies far above the bands comes from a pulser or LED, and is no pile-up."""

    @model_validator(mode="after")
    def _one_value_a_knot(self) -> Self:
        bands = [band for band in (self.gamma, self.neutron) if band]
        curves = [self.neutron_share, *(b.mean for b in bands), *(b.sigma for b in bands)]
        curves += [band.skew for band in bands if band.skew]
        curves += [self.merit_error] if self.merit_error else []
        if not bands or not self.knots or any(len(curve) != len(self.knots) for curve in curves):
            raise ValueError("at least one band is needed, with one value for each knot")
        if np.any(np.diff(self.knots) <= 0):
            raise ValueError("knots must rise")
        return self

    @property
    def lone(self) -> Band:
        """The only band, or the lower of two."""
        return next(band for band in (self.gamma, self.neutron) if band)

    def at(self, curve: tuple[float, ...] | Floats, size: Floats) -> Floats:
        """Return a curve at some pulse sizes, interpolated linearly in log size.

        Parameters
        ----------
        curve
            A value for each knot.
        size
            Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
        """
        return np.interp(np.log(np.maximum(size, self.knots[0])), np.log(self.knots), curve)


@dataclass(frozen=True, kw_only=True, eq=False)
class CutQuality:
    """What the neutron cut does at some pulse sizes."""

    acceptance: Floats
    leakage_per_gamma: Floats
    """Gammas that pass, for each one that fails."""
    leakage_per_stray: Floats
    """Pile-up that passes, for each event that lies beyond the bands."""
    figure_of_merit: Floats
    height_ratio: Floats
    """How much taller a gamma pulse is than a neutron pulse of the same charge."""
    band_acceptance: Floats | None = None
    """For a user's classifier, the acceptance of the bands' own cut. Where that is high, the
    bands say which events are neutrons, so even a low acceptance is well measured."""

    @classmethod
    def perfect(cls, sizes: int) -> Self:
        """Return the quality of a cut that makes no errors, for events classified elsewhere.

        Parameters
        ----------
        sizes
            The number of pulse sizes.
        """
        none, whole = np.zeros(sizes), np.ones(sizes)
        return cls(
            acceptance=whole,
            leakage_per_gamma=none,
            leakage_per_stray=none,
            figure_of_merit=np.full(sizes, np.inf),
            height_ratio=whole,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class PsdMap:
    """A channel's events in the plane of size and PSD, with its bands, for drawing."""

    label: str
    axis: Literal["charge", "light_mevee"]
    size_edges: Floats
    """Spaced evenly in log size."""
    psd_edges: Floats
    counts: Floats
    """(size bins, PSD bins)."""
    method: str = "bands"
    """What classified the events. Any other than the bands makes its own cut."""
    curves: dict[str, Floats]
    """At the size bins' centres: ``cut``, and ``gamma_mean``, ``gamma_sigma``, ``neutron_mean``,
    ``neutron_sigma``, ``figure_of_merit`` and ``merit_error`` as far as the run shows them."""

    def merits(self) -> dict[float, tuple[float, float | None]]:
        """Return the figure of merit and its error, at those `MERIT_LIGHTS_MEVEE` that it spans."""
        if self.axis != "light_mevee" or "figure_of_merit" not in self.curves:
            return {}
        sizes, errors = (
            np.sqrt(self.size_edges[:-1] * self.size_edges[1:]),
            self.curves.get("merit_error"),
        )
        return {
            light: (
                float(np.interp(light, sizes, self.curves["figure_of_merit"])),
                None if errors is None else float(np.interp(light, sizes, errors)),
            )
            for light in MERIT_LIGHTS_MEVEE
            if sizes[0] <= light <= sizes[-1]
        }
