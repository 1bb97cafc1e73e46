"""The pieces of scintillator in a detector."""

import math
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, NonNegativeInt, PositiveFloat, model_validator

from neutronid.core.detector.bars import BarFit
from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.light import LightCurve
from neutronid.core.values import Value

DEFAULT_SIZE_MM = (51.0, 51.0)
"""The common cell of 2 by 2 inches."""
SIZE_LIMITS_MM = (1.0, 3000.0)
"""A side outside these is taken for a mistake of unit. This is a judgement."""

Address: TypeAlias = Annotated[
    tuple[NonNegativeInt, NonNegativeInt],
    BeforeValidator(lambda given: (0, given) if isinstance(given, int) else given),
]
"""(board, channel); a channel's number alone is one of board 0."""


class Cell(Value):
    """A cylinder that faces the source, or a bar whose sides lie along x, y and z."""

    name: str = "cell"
    scintillator: str | None = None
    shape: Literal["cylinder", "bar"] = "cylinder"
    size_mm: tuple[PositiveFloat, ...] | None = None
    """Diameter and depth of a cylinder; the sides of a bar along x, y and z."""
    position_cm: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Of its centre."""
    source_cm: tuple[float, float, float] | None = None
    """The detector's ``source_cm``. Without one, neutrons arrive travelling along +z."""
    channels: tuple[Address, ...] = ()
    """Its read-outs: one for a cylinder; for a bar, its low end and then its high."""
    resolution: Resolution | None = None
    light_curve: LightCurve | None = None
    """The cell's own, in place of its scintillator's."""

    time_offset_ns: float | None = None
    """By how much its hits are late, beside those of the other cells or of the start."""
    bar: BarFit | None = None

    @model_validator(mode="before")
    @classmethod
    def _three_sides_make_a_bar(cls, stated: Any) -> Any:
        size_mm = stated.get("size_mm") if isinstance(stated, dict) else None
        is_bar = isinstance(size_mm, list | tuple) and len(size_mm) == 3
        return {"shape": "bar"} | stated if is_bar else stated

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        low, high = SIZE_LIMITS_MM
        size_mm = self.size_mm or DEFAULT_SIZE_MM
        sides = 3 if self.shape == "bar" else 2
        if len(size_mm) != sides or not all(low <= side <= high for side in size_mm):
            raise ValueError(
                "size_mm is the diameter and depth of a cylinder, or the three sides of a bar, "
                f"each from {low:g} to {high:g} mm"
            )
        return self

    @property
    def long_axis(self) -> int:
        """The axis of its longest side: 0 for x, 1 for y and 2 for z."""
        return self.extent_cm.index(max(self.extent_cm))

    @property
    def extent_cm(self) -> tuple[float, ...]:
        """Its size along x, y and z; for a cylinder, before it is turned to the source."""
        size_cm = tuple(side / 10 for side in self.size_mm or DEFAULT_SIZE_MM)
        return size_cm if self.shape == "bar" else (size_cm[0], *size_cm)

    @property
    def offset_cm(self) -> tuple[float, ...]:
        """Its centre as seen from the source, or from the origin if there is none."""
        source_cm = self.source_cm or (0.0, 0.0, 0.0)
        return tuple(own - other for own, other in zip(self.position_cm, source_cm, strict=True))

    @property
    def ray(self) -> tuple[float, ...]:
        """The unit direction in which neutrons reach its centre, and so a cylinder's axis."""
        length_cm = math.hypot(*self.offset_cm) if self.source_cm else 0.0
        return tuple(part / length_cm for part in self.offset_cm) if length_cm else (0.0, 0.0, 1.0)

    @property
    def reach_cm(self) -> tuple[float, ...]:
        """How far it reaches from its centre along x, y and z, as it stands."""
        if self.shape == "bar":
            return tuple(side / 2 for side in self.extent_cm)
        across_cm, _, depth_cm = self.extent_cm
        return tuple(
            (depth_cm * abs(part) + across_cm * math.sqrt(max(1 - part**2, 0))) / 2
            for part in self.ray
        )
