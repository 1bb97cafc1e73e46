"""How a detector measures time of flight: what a person states, and what a spectrum depends on."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from neutronid.core.detector.cells import Address, Cell
from neutronid.core.values import Value

LONGEST_WINDOW_NS = 20_000.0
"""A neutron of 0.25 MeV flies 138 m in this time, so a longer window is taken for a mistake."""
Window: TypeAlias = Annotated[float, Field(ge=0.1, le=LONGEST_WINDOW_NS)]


class TimeOfFlight(Value):
    """The time-of-flight settings that a detector file states.

    With a ``start`` channel, flights run from the source; without, from one cell to another.

    Whatever is None is fitted from the run, or follows from the geometry.
    """

    start: Address | None = None
    start_gate_charge: tuple[float, float] | None = None
    start_gate_mevee: tuple[float, float] | None = None
    start_distance_cm: NonNegativeFloat = 0.0
    """From the source to the start detector."""
    flight_path_cm: PositiveFloat | None = None
    """From the source to the centre of every cell, in place of their positions."""
    source_cm: tuple[float, float, float] | None = None
    """The detector's ``source_cm``, which may be stated here as well."""
    window_ns: Window | None = None
    """The longest time between the two hits of a coincidence."""
    neutron_tag_ns: tuple[PositiveFloat, PositiveFloat] | None = None
    """The times after the gamma flash that tag a neutron."""
    ends_window_ns: Window = 20.0
    bar_light: Literal["sum", "geometric"] = "sum"
    threshold_mevee: PositiveFloat | None = None
    jitter_ns: NonNegativeFloat | None = None
    photon_jitter_ns: NonNegativeFloat = 0.0
    """Standard deviations of a flight time: a constant, and a part that is this at 1 MeVee."""
    largest_error: PositiveFloat = 0.5
    """The relative error of energy above which a double scatter is left out."""

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for name in ("start_gate_charge", "start_gate_mevee", "neutron_tag_ns"):
            if (limits := getattr(self, name)) and limits[0] >= limits[1]:
                raise ValueError(f"{name} is [LOW, HIGH], with LOW below HIGH")
        if self.start is None and (self.start_gate_charge or self.start_gate_mevee):
            raise ValueError("a start gate needs the start channel, as in start = 0")
        return self


class Spectrometer(Value):
    """All that shapes a time-of-flight spectrum, so that templates can be made for it."""

    kind: Literal["double_scatter", "start_stop"]
    cells: tuple[Cell, ...]
    clocks: tuple[int, ...]
    """For each cell. Only cells on one clock coincide; -1 is for those that are left out."""
    position_errors_cm: tuple[PositiveFloat, ...] = ()
    """Along each cell's longest side, at 1 MeVee."""
    flight_paths_cm: tuple[PositiveFloat, ...] = ()
    thresholds_mevee: tuple[PositiveFloat, PositiveFloat] | None = None
    """Of the first and the second hit; None where the energy scale is unknown."""
    ceiling_mevee: PositiveFloat = 20.0
    window_ns: PositiveFloat
    jitter_ns: NonNegativeFloat
    photon_jitter_ns: NonNegativeFloat = 0.0
    largest_error: PositiveFloat = 0.5

    @model_validator(mode="after")
    def _one_value_a_cell(self) -> Self:
        own = self.flight_paths_cm if self.kind == "start_stop" else self.position_errors_cm
        if not len(self.cells) == len(self.clocks) == len(own) > 0:
            raise ValueError("each cell needs its clock, and its flight path or position error")
        return self
