"""The arguments of the commands that start from physics, and of ``bank show``."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Any, Literal

from neutronid.core.options.commands import Drawing, Exporting, LongWork, Writing, output_option
from neutronid.core.options.declaration import POSITIVE, Option, Range, option
from neutronid.core.options.fit import shield_option
from neutronid.core.options.values import (
    Bank,
    Detector,
    HoldsDetector,
    LightCurve,
    PathText,
    Resolution,
    Sources,
    source_rates,
)

_cell = partial(option, panel="The cell")
_scintillator = partial(
    _cell, "EJ-301 (NE-213, BC-501A), EJ-309, EJ-276, stilbene, organic-glass or M600.", "NAME"
)
_response = partial(option, panel="Your own response matrix")
_scene = partial(option, panel="Sources and surroundings")
_board = partial(option, panel="The digitizer")
_SOURCES = (
    "Cf-252, Pu-240, Cm-244, U-238, Am-Be, Pu-Be, Am-B, Am-Li, alpha-O, alpha-F, alpha-C, D-D, "
    "D-T, an item (Pu-metal, PuO2, PuF4, U-metal, UO2, UF6, AmO2), an energy (5MeV), a spectrum "
    "(.csv)"
)


@dataclass(frozen=True, kw_only=True)
class CellOptions(LongWork, Writing):
    """The options that describe a cell to the physics model."""

    scintillator: str | None = _scintillator()
    cell_mm: tuple[float, float] | tuple[float, float, float] | None = _cell(
        "The diameter and depth of the scintillator's cylinder; 51 x 51 if not given.",
        "DIAMETER DEPTH",
        example=(51, 51),
    )
    detector: PathText | Detector | HoldsDetector | None = _cell(
        "A detector file, whose cells supply what the other options leave out.",
        "FILE",
        tidy=lambda given: getattr(given, "detector", given),
    )
    light_curve: str | LightCurve | None = _cell(
        "Your own light output for protons: rational:A,B,C or exponential:A,B,C,D or birks:S,KB.",
        "FORM:...",
    )
    resolution: tuple[float, float, float] | Resolution | None = _cell(
        "Your A, B and C in FWHM/L = sqrt(A^2 + B^2/L + C^2/L^2), with L in MeVee.",
        "A B C",
        example=(0.1, 0.1, 0.01),
    )


@dataclass(frozen=True)
class BankBuildArguments(CellOptions):
    """The arguments of ``bank_build``."""

    scintillator: str | None = _scintillator()
    _: KW_ONLY
    output: PathText | None = output_option(
        "The bank's file: .json, or .csv, which leaves out the shielded templates.", metavar="FILE"
    )
    source: Sequence[PathText] = option(
        f"{_SOURCES}; the first thirteen unless given.", "NAME", repeatable=True, default=()
    )
    bank: Sequence[PathText] = option(
        "Another bank to include. Its templates replace those of the same name.",
        "FILE",
        repeatable=True,
        default=(),
    )
    response: PathText | None = _response(
        "A CSV matrix with a row for each neutron energy and a column for each bin of light.",
        "FILE",
    )
    response_area_cm2: float | None = _response(
        "The beam's area if the matrix is per neutron; 1 if it is in cm2.", within=POSITIVE
    )
    response_smeared: bool = _response("The matrix already includes the resolution.", default=False)


@dataclass(frozen=True)
class BankShowArguments(Drawing):
    """The arguments of ``bank_show``."""

    bank: Annotated[PathText | Bank, Option("A bank, as JSON or CSV.", "BANK", place="argument")]
    _: KW_ONLY
    output: PathText | None = output_option(
        "Draw the templates in this .html file, or a folder's bank.html.", metavar="PATH"
    )


@dataclass(frozen=True)
class DemoArguments(LongWork, Exporting):
    """The arguments of ``demo``."""

    output: PathText = output_option(
        "The folder for the simulated runs and the report.", default="neutronid-demo"
    )
    _: KW_ONLY
    seed: int = option(
        "The random seed. Another seed gives other runs.", within=Range(0), default=0
    )


@dataclass(frozen=True)
class SimulateArguments(CellOptions):
    """The arguments of ``simulate``. `Scene` and `Digitizer` fill in and check their own."""

    source: Sources = _scene(
        f"{_SOURCES}, or the gammas Na-22, Cs-137, Co-60, C-12 (4.44 MeV). A rate, as in "
        "Cf-252=2e5, is neutrons or decays a second; 1e6 unless given.",
        "NAME[=RATE]",
        repeatable=True,
        tidy=source_rates,
        default=(),
    )
    _: KW_ONLY
    output: PathText | None = output_option(
        "The run folder: a new one, or an earlier simulated run.", place="required"
    )
    events: int | None = option("The number of events to record; 20,000 if not given.")
    duration_s: float | None = option("The run's real time, in place of a number of events.")
    seed: int = option("The same seed gives the same run.", default=0)
    distance_cm: float | None = _scene(
        "The distance from the sources to the detector's front face; 50 if not given."
    )
    shield: str | Sequence[str] | None = shield_option(
        "A spherical shield around the sources. Give", panel="Sources and surroundings"
    )
    room_scatter: bool = _scene("Add the neutrons that concrete walls send back.", default=False)
    gammas_per_neutron: float | None = _scene(
        "The gammas emitted for each neutron, in place of each source's own number."
    )
    cosmic: bool = _scene("Add cosmic neutrons at sea level.", default=True)
    ambient_gammas: bool = _scene("Add a room's own gammas.", default=False)
    azimuths_deg: Mapping[str, float] | None = option(
        "Each source's angle from the axis.", place="python"
    )
    time_of_flight: Any = option("A `TimeOfFlight`, in place of the detector's.", place="python")
    only_coincidences: bool = option(
        "Record a stop only with a start.", place="python", default=False
    )
    waveforms: bool = _board("Record waveforms, or only the board's two charges.", default=True)
    sample_ns: float | None = _board("The sample period; 2 if not given.")
    samples: int | None = _board("The number of samples in each waveform; 400 if not given.")
    pre_trigger_samples: int | None = _board(
        "The number of samples before the trigger; a fifth of them if not given."
    )
    polarity: Literal["negative", "positive"] = _board(
        "The sign of the pulses.", default="negative"
    )
    adc_bits: int | None = _board(
        "The digitizer's bits; 14 if not given. Pulses beyond its range are clipped."
    )
    adc_per_mevee: float | None = _board("The height of a 1 MeVee gamma pulse; 1200 if not given.")
    noise_adc: float | None = _board("The rms noise of a sample, in ADC counts; 2.5 if not given.")
    threshold_mevee: float | None = _board("The trigger threshold; 0.05 if not given.")
    photoelectrons_per_mevee: float | None = _board(
        "The light collected; a tenth of the photons if not given."
    )
    gain_drift: float = _board(
        "The relative change of gain from the start of the run to its end, as in -0.03.",
        default=0.0,
    )
    pile_up: bool = _board(
        "Let each waveform hold any other pulses that arrive during it.", default=True
    )
