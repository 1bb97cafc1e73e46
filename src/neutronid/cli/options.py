"""Groups of options that several commands share. Each turns into keywords of the Python API."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import typer

from neutronid.cli.panels import panel
from neutronid.core.errors import InputError

Keywords: TypeAlias = dict[str, Any]
Command: TypeAlias = Callable[..., None]


def with_options(*groups: Callable[..., Keywords]) -> Callable[[Command], Command]:
    """Give a command the parameters of ``groups``, and their results as ``**options``."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = {group: inspect.signature(group).parameters for group in groups}

        @functools.wraps(command)
        def call(**arguments: Any) -> None:
            options: Keywords = {}
            for group, names in shared.items():
                options |= group(**{name: arguments.pop(name) for name in names})
            command(**arguments, **options)

        parameters = [*own, *(each for names in shared.values() for each in names.values())]
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return call

    return decorate


_setup, _part, _fit = panel("The set-up"), panel("Part of a run"), panel("The fit")


Overwrite: TypeAlias = Annotated[
    bool,
    typer.Option(
        "--overwrite", help="Replace even files that are not neutronid's, or were edited."
    ),
]
Scheduler: TypeAlias = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on a Dask cluster that shares this file system."),
]
JsonVerdicts: TypeAlias = Annotated[
    bool, typer.Option("--json", help="Print one JSON line for each verdict.")
]
SamplePeriod: TypeAlias = Annotated[float | None, _setup("The time between samples.")]
Channels: TypeAlias = Annotated[list[int] | None, _part("Only this channel. Repeatable.", min=0)]


def stretch_options(
    events: Annotated[
        str | None, _part("Events from A up to B, counted from 0.", metavar="A:B")
    ] = None,
    time_s: Annotated[str | None, _part("Seconds after the first event.", metavar="A:B")] = None,
) -> Keywords:
    return {"events": _limits("--events", events), "time_s": _limits("--time-s", time_s)}


def digitizer_options(
    detector: Annotated[
        Path | None, _setup("A detector file; what it lacks is fitted.", metavar="FILE")
    ] = None,
    calibration: Annotated[
        list[str] | None,
        _setup("A run of Na-22, Cs-137, Co-60 or Am-Be. Repeatable.", metavar="NUCLIDE=PATH"),
    ] = None,
    calibration_end: Annotated[
        list[str] | None,
        _setup("The same, taken after the run, for its drift.", metavar="NUCLIDE=PATH"),
    ] = None,
    sample_ns: SamplePeriod = None,
    polarity: Annotated[
        Literal["negative", "positive"] | None, _setup("Of the pulses; found if not given.")
    ] = None,
    gates_ns: Annotated[
        tuple[float, float, float] | None,
        _setup(
            "From the leading edge's half height; tuned if not given.", metavar="START TAIL END"
        ),
    ] = None,
    channel: Channels = None,
    threads: Annotated[int | None, _setup("How many threads to use; by default all.")] = None,
) -> Keywords:
    return locals() | {
        "calibration": nuclide_runs(calibration),
        "calibration_end": nuclide_runs(calibration_end),
    }


def run_options(
    distance_cm: Annotated[float | None, _setup("From the source to the front face.")] = None,
    live_time_s: Annotated[float | None, _setup("In place of what the files say.")] = None,
    lone_band: Annotated[
        Literal["gamma", "neutron"] | None, _setup("What the events are if they form one band.")
    ] = None,
    psd: Annotated[
        str | None,
        _setup(
            "The classifier: filter (the default), bands, mlp, svm, or a file from psd train.",
            metavar="METHOD|FILE",
        ),
    ] = None,
    start_channel: Annotated[
        int | None, _setup("The start detector of a time-of-flight run.", min=0)
    ] = None,
    window_ns: Annotated[float | None, _setup("The longest time in a coincidence.")] = None,
    tof_threshold_mevee: Annotated[
        float | None, _setup("The least light of a hit for time of flight.")
    ] = None,
) -> Keywords:
    return locals()


def background_options(
    background: Annotated[
        Path | None, _setup("A run with the sources taken away.", metavar="PATH")
    ] = None,
    background_live_time_s: Annotated[
        float | None, _setup("In place of what its files say.")
    ] = None,
) -> Keywords:
    return locals()


def candidate_options(
    bank: Annotated[
        list[Path] | None, _fit("Candidate sources, as JSON or CSV. Repeatable.", metavar="FILE")
    ] = None,
    scintillator: Annotated[
        str | None, _fit("Make candidates from physics, as for EJ-309.", metavar="NAME")
    ] = None,
    cell_mm: Annotated[
        tuple[float, float] | None,
        _setup("The cylinder's size; 51 x 51 if not given.", metavar="DIAMETER DEPTH"),
    ] = None,
) -> Keywords:
    return locals() | {"bank": bank or ()}


def fit_options(
    model: Annotated[
        Literal["tolerant", "paper"] | None,
        _fit("tolerant, the default, allows for imperfect templates; paper does not."),
    ] = None,
    shield: Annotated[
        str | None, _fit("What stands in the way: none, or as in lead:5.", metavar="MATERIAL:CM")
    ] = None,
    band_mevee: Annotated[
        tuple[float, float] | None, _fit("The recoil band to fit.", metavar="LOW HIGH")
    ] = None,
    tof_band_mev: Annotated[
        tuple[float, float] | None, _fit("The time-of-flight band to fit.", metavar="LOW HIGH")
    ] = None,
    gain_tolerance: Annotated[
        float | None, _fit("How well the energy scale is known, as in 0.03.")
    ] = None,
    shape_tolerance: Annotated[
        float | None, _fit("How well the templates' shapes are known, as in 0.05.")
    ] = None,
    max_sources: Annotated[int | None, _fit("The most sources to try at once.")] = None,
    prior_exponent: Annotated[
        float | None, _fit("A model's prior is 2 to the power of this times its sources.")
    ] = None,
    engine: Annotated[
        Literal["fast", "nested"] | None, _fit("nested runs dynesty, as a slow cross-check.")
    ] = None,
) -> Keywords:
    return locals()


def nuclide_runs(texts: list[str] | None) -> list[tuple[str, Path]]:
    runs = []
    for text in texts or ():
        nuclide, _, path = text.partition("=")
        if not (nuclide and path):
            hint = "; a saved calibration goes after --detector" if text.endswith(".toml") else ""
            raise InputError(f"a check source is given as in Na-22=PATH, not as {text!r}{hint}")
        # The shell leaves a ~ alone after an equals sign.
        runs.append((nuclide, Path(path).expanduser()))
    return runs


def _limits(option: str, text: str | None) -> tuple[float | None, float | None]:
    try:
        start, stop = (float(side) if side else None for side in (text or ":").split(":"))
    except ValueError as error:
        raise InputError(f"{option} takes A:B, as in 0:1000 or 1000:, not {text!r}") from error
    return start, stop
