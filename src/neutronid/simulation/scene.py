"""What a simulated run is made from, and what was written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from neutronid.core.arrays import Floats, Ints
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Polarity
from neutronid.core.detector.spectrometer import TimeOfFlight
from neutronid.core.drawing import Drawable
from neutronid.core.events import Events, Waveforms
from neutronid.core.runs import Run
from neutronid.core.values import Value

if TYPE_CHECKING:
    import pyarrow as pa

DEFAULT_RATE_PER_S = 1e6
"""Neutrons a second: a judgement, typical of a laboratory's source."""
DEFAULT_EVENTS = 20_000
"""A judgement: enough to fit the PSD bands, and quick to simulate."""


class Scene(Value):
    """Point sources on the axis of a cell, and the fields around it."""

    sources: dict[str, PositiveFloat]
    """By name: neutrons emitted per second, or decays per second of a check source."""
    cell: Cell = Cell(scintillator="EJ-309")
    cells: tuple[Cell, ...] = ()
    """An array with its channels, in place of ``cell``."""
    time_of_flight: TimeOfFlight | None = None
    only_coincidences: bool = False
    """Whether a stop is recorded only with a start."""
    azimuths_deg: dict[str, float] = {}  # noqa: RUF012 - pydantic copies defaults
    """By source: its angle from the axis, about the upright through the cells' centre."""
    distance_cm: Annotated[float, Field(gt=0, le=1e5)] = 50.0
    """From the sources to the front face."""
    shield: str | tuple[str, ...] | None = None
    """A sphere around the sources, as ``lead:5``, or layers from the sources outwards."""
    room_scatter: bool = False
    gammas_per_neutron: NonNegativeFloat | None = None
    """Emitted by each neutron source, in place of its own number."""
    cosmic: bool = True
    ambient_gammas: bool = False

    @model_validator(mode="after")
    def _angles_are_of_sources(self) -> Self:
        if unknown := self.azimuths_deg.keys() - self.sources.keys():
            raise ValueError(f"there is an azimuth for {min(unknown)}, which is not a source")
        if self.azimuths_deg and self.cell.source_cm:
            raise ValueError("the detector's source_cm places the sources, so give no azimuth")
        return self

    @property
    def addresses(self) -> list[tuple[int, int]]:
        """The board and channel of every input, in order; (0, 0) for a single cell."""
        start = self.time_of_flight and self.time_of_flight.start
        wired = [address for cell in self.cells for address in cell.channels]
        return sorted([*wired, *([start] if start else [])]) or [(0, 0)]


class Digitizer(Value):
    """The photomultiplier and the board that reads it."""

    sample_ns: Annotated[float, Field(ge=0.1, le=20)] = 2.0
    samples: Annotated[int, Field(ge=16, le=20_000)] = 400
    pre_trigger_samples: NonNegativeInt | None = None
    """A fifth of the record, unless given."""
    polarity: Polarity = "negative"
    adc_bits: Annotated[int, Field(ge=8, le=16)] = 14
    adc_per_mevee: PositiveFloat = 1200.0
    """The gain: the height of a 1 MeVee gamma pulse, and its charge in the board's channels."""
    noise_adc: NonNegativeFloat = 2.5
    threshold_mevee: NonNegativeFloat = 0.05
    """On the height of a pulse, so a neutron needs a little more light than this."""
    photoelectrons_per_mevee: Annotated[float, Field(ge=10, le=1e5)] | None = None
    """A tenth of the scintillator's photons, unless given."""
    gain_drift: Annotated[float, Field(gt=-1, le=1)] = 0.0
    """The relative change of gain, linear from the start of the run to its end."""
    pile_up: bool = True
    """Whether a record also holds the other pulses that fall in it."""

    @model_validator(mode="after")
    def _trigger_is_in_the_record(self) -> Self:
        if self.trigger_sample >= self.samples:
            raise ValueError("pre_trigger_samples must be fewer than samples")
        return self

    @property
    def trigger_sample(self) -> int:
        """The index of the sample at which a record's trigger falls."""
        return self.samples // 5 if self.pre_trigger_samples is None else self.pre_trigger_samples

    @property
    def record_ns(self) -> float:
        """The length of a record."""
        return self.samples * self.sample_ns


class RunPlan(Value):
    """Everything that decides a simulated run."""

    scene: Scene
    digitizer: Digitizer = Digitizer()
    events: Annotated[int, Field(ge=1, le=10**10)] | None = None
    duration_s: Annotated[float, Field(gt=0, le=5e6)] | None = None
    """In place of ``events``; with neither, the run has `DEFAULT_EVENTS`."""
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if self.events is not None and self.duration_s is not None:
            raise ValueError("give events or duration_s, not both")
        return self


@dataclass(frozen=True, kw_only=True, eq=False)
class Stretch:
    """The events of a stretch of time, of which there is at least one.

    ``events`` has the board's charge, and light at the nominal gain. Its ``extra`` is the truth:
    ``label`` (1 for a neutron, 0 for a gamma), ``source``, ``true_light_mevee``,
    ``true_energy_mev`` (of the particle), ``ionisation``, ``pile_up``, ``pile_up_mevee`` (the
    light of other flashes that start in the record) and ``clipped``.
    """

    events: Events
    short_charge: Floats
    samples: Ints | None
    done: float
    """The share of the run that has passed."""

    @property
    def waveforms(self) -> Waveforms:
        """The events with their samples. `ValueError` is raised if none were drawn."""
        if self.samples is None:
            raise ValueError("the run was simulated without waveforms")
        return self.events.recast(Waveforms, samples=self.samples)


@dataclass(frozen=True, kw_only=True, repr=False)
class Simulation(Drawable):
    """A simulated run, on disk or in memory. Any function takes it as a run."""

    path: Path | None = None
    """The run folder; None for a run in memory."""
    truth_path: Path | None = None
    """Parquet, with a row for each event in the order of the run."""
    run: Run | None = None
    """The events of a run in memory."""
    truth: "pa.Table | None" = None
    """For a run in memory, the table that would be at ``truth_path``."""
    plan: RunPlan
    events: int
    neutrons: Mapping[str, int]
    """Events by source."""
    gammas: Mapping[str, int]
    piled_up: int
    clipped: int
    real_time_s: float
    live_time_s: float

    def as_run(self) -> Run | Path | None:
        """Return what is read when this is given as an input: its folder, or else its events."""
        return self.path or self.run
