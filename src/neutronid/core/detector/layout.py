"""The detector: what a person states about it, and what was fitted from its runs."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from neutronid.core.detector.bands import Bands
from neutronid.core.detector.calibration import Calibration
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.classifiers import Classifier
from neutronid.core.detector.placement import agreed_distance_cm, front_distance_cm
from neutronid.core.detector.spectrometer import TimeOfFlight
from neutronid.core.errors import InputError
from neutronid.core.values import Value

Polarity: TypeAlias = Literal["negative", "positive"]


class Gates(Value):
    """The integration gates of a pulse.

    Times in ns from the half height of the leading edge.

    Charge is summed from ``start_ns`` to ``end_ns``. PSD is the share of the charge up to
    ``tail_end_ns`` that comes after ``tail_start_ns``, so tuning it leaves the energy scale alone.
    """

    start_ns: float
    end_ns: float
    tail_start_ns: float | None = None
    tail_end_ns: float | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        tail_end_ns = self.end_ns if self.tail_end_ns is None else self.tail_end_ns
        if not self.start_ns < 0 < tail_end_ns <= self.end_ns:
            raise ValueError("gates need start_ns < 0 < tail_end_ns <= end_ns")
        if self.tail_start_ns is not None and not 0 < self.tail_start_ns < tail_end_ns:
            raise ValueError("the tail must start after 0 ns and before it ends")
        return self

    @property
    def total_ns(self) -> tuple[float, float]:
        """The start and the end of the gate for the total charge."""
        return self.start_ns, self.end_ns

    def with_tail(self, tail_ns: tuple[float, float]) -> Self:
        """Return these gates with another tail gate.

        Parameters
        ----------
        tail_ns
            Its start and its end, after the half height of the leading edge.
        """
        return self.model_copy(update={"tail_start_ns": tail_ns[0], "tail_end_ns": tail_ns[1]})


class PulseLayout(Value):
    """Where pulses sit in a record, and how rough they are when nothing piles up."""

    baseline_samples: Annotated[int, Field(ge=1)]
    """How many samples at the start of a record come before any pulse."""
    peak_before_sample: Annotated[int, Field(ge=2)]
    rise_samples: Annotated[int, Field(ge=1)]
    noise_adc: NonNegativeFloat
    shot_noise_adc: NonNegativeFloat = 0.0
    """Variance of a sample for each ADC code of signal: about one photoelectron's height."""
    ripple: NonNegativeFloat = 0.0
    """Ringing and reflections, as a share of the pulse height."""
    clip_adc: float | None = None
    """The code at which the input saturates, where that is not an end of the ADC's range."""


class Channel(Value):
    """One digitizer input. Whatever is None is fitted from the run."""

    board: NonNegativeInt = 0
    channel: NonNegativeInt = 0
    name: str | None = None
    trigger_ns: float | None = None
    """Where in a record the time stamp points."""
    polarity: Polarity | None = None
    layout: PulseLayout | None = None
    gates: Gates | None = None
    calibration: Calibration | None = None
    bands: Bands | None = None
    classifier: Classifier | None = None
    """What gives the probability of a neutron, where the bands alone do not."""

    @property
    def address(self) -> tuple[int, int]:
        """Its (board, channel)."""
        return self.board, self.channel

    @property
    def label(self) -> str:
        """Its name in messages, such as ``channel 3 of board 1``."""
        board = f" of board {self.board}" if self.board else ""
        return self.name or f"channel {self.channel}{board}"

    @property
    def tail_ns(self) -> tuple[float, float] | None:
        """The tail gate. A run with one band cannot tune it, so that band carries its own."""
        if self.gates and self.gates.tail_start_ns is not None:
            return self.gates.tail_start_ns, self.gates.tail_end_ns or self.gates.end_ns
        return self.bands.tail_ns if self.bands else None


class Detector(Value):
    """Cells or bars and the channels that read them."""

    sample_ns: PositiveFloat | None = None
    distance_cm: PositiveFloat | None = None
    """From the source to the front face; with ``source_cm``, that of the nearest cell."""
    source_cm: tuple[float, float, float] | None = None
    """Where the source stands, among the cells' positions. Cylinders face it."""
    cells: tuple[Cell, ...] = ()
    channels: tuple[Channel, ...] = ()
    time_of_flight: TimeOfFlight | None = None

    @model_validator(mode="before")
    @classmethod
    def _spread_every_cell(cls, stated: Any) -> Any:
        """A table ``every_cell`` holds what the cells have in common."""
        if not (isinstance(stated, dict) and isinstance(stated.get("every_cell"), dict)):
            return stated
        stated = dict(stated)
        common, cells = stated.pop("every_cell"), stated.get("cells", [{}])
        if isinstance(cells, list | tuple):
            stated["cells"] = [common | each if isinstance(each, dict) else each for each in cells]
        return stated

    @model_validator(mode="after")
    def _cells_face_the_source(self) -> Self:
        """Tell each cell where the source is, so that spectra and templates keep the geometry."""
        flight = self.time_of_flight or TimeOfFlight()
        # A flight path stands in place of the positions, which then need not be real ones.
        of_flight = None if flight.flight_path_cm else flight.source_cm
        stated = {self.source_cm, of_flight} - {None}
        places = stated or {cell.source_cm for cell in self.cells} - {None}
        if not places:
            return self
        if len(places) > 1:
            raise ValueError("source_cm is stated twice, with different places; keep one")
        placed = {"source_cm": places.pop()}
        cells = tuple(cell.model_copy(update=placed) for cell in self.cells or (Cell(),))
        if not front_distance_cm(cells):
            raise ValueError("source_cm lies inside a cell; give each cell's position_cm")
        try:
            # Under time_of_flight, source_cm stands in place of distance_cm.
            distance_cm = agreed_distance_cm(self.distance_cm if self.source_cm else None, cells)
        except InputError as error:
            raise ValueError(error.cause) from None
        vars(self).update(placed, cells=cells, distance_cm=distance_cm)
        return self

    @property
    def needs_coincidences(self) -> bool:
        """Whether its spectra take a second pass, over the events in order of time."""
        return bool(self.time_of_flight) or any(len(cell.channels) > 1 for cell in self.cells)

    @property
    def may_have_pairs(self) -> bool:
        """Whether its events must be kept for a second pass, for its spectra or for their pairs."""
        return self.needs_coincidences or len(self.channels) > 1

    def is_only_timed(self, address: tuple[int, int]) -> bool:
        """Return whether a channel gives no spectrum by itself.

        That holds for a bar's end, a start detector, and a channel that an array does not use.

        Parameters
        ----------
        address
            The (board, channel).
        """
        if not self.needs_coincidences:
            return False
        if self.time_of_flight and address == self.time_of_flight.start:
            return True
        wired = [cell.channels for cell in self.cells if cell.channels]
        return bool(wired) and (address,) not in wired

    def channel_at(self, address: tuple[int, int]) -> Channel | None:
        """Return the channel at an address, or None if the detector has none there.

        Parameters
        ----------
        address
            The (board, channel).
        """
        return next((channel for channel in self.channels if channel.address == address), None)
