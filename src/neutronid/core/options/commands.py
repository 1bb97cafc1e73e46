"""The arguments of each command that reads runs: the groups that it shares, and its own."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias

from neutronid.core.options.declaration import POSITIVE, Option, Options, Range, option
from neutronid.core.options.fit import THE_FIT, THE_PLAN, FitOptions, TrialOptions, WatchOptions
from neutronid.core.options.read import SET_UP
from neutronid.core.options.run import (
    CheckSourceRuns,
    Data,
    ReductionOptions,
    RunOptions,
    SelectionOptions,
    calibration_option,
)
from neutronid.core.options.values import Bank, Labels, PathText, Sources, source_rates
from neutronid.core.progress import Progress, silent

_MOST_NODES, _MOST_EPOCHS = 64, 10_000
"""A judgement: far beyond the network of arXiv:2506.13802, which has 19 nodes and 200 epochs."""

output_option = partial(option, metavar="DIR", flag="--output")
_argument = partial(Option, metavar="PATH", place="argument")
_python = partial(option, place="python")
_of_reports = partial(option, panel="The report", recorded=False)
_Image: TypeAlias = Literal["svg", "pdf", "png"]
_Export: TypeAlias = Literal["n42", "root"]


def _parse_layers(text: str) -> list[int]:
    try:
        return [int(each) for each in text.split(",")]
    except ValueError:
        raise ValueError(f"takes numbers as in 7,7,5, not {text!r}") from None


def _few_nodes(layers: tuple[int, ...]) -> tuple[int, ...]:
    if not 0 < sum(layers) <= _MOST_NODES:
        raise ValueError(f"needs from 1 to {_MOST_NODES} nodes in all")
    return layers


@dataclass(frozen=True, kw_only=True)
class LongWork(Options):
    """The options of a function that may take a while."""

    progress: Progress = _python(
        "Called with a task's name, its steps done and its steps in all.", default=silent
    )


@dataclass(frozen=True, kw_only=True)
class Writing(Options):
    """The options of a function that can write files."""

    overwrite: bool = option(
        "Replace output files even if neutronid did not write them, or they were edited since.",
        default=False,
    )


@dataclass(frozen=True, kw_only=True)
class Drawing(Writing):
    """The options of a function that can write a report."""

    figures: Sequence[_Image] | _Image = _of_reports(
        "Also write each plot of the report as a file.", repeatable=True, default=()
    )


@dataclass(frozen=True, kw_only=True)
class Recording(Drawing):
    """The options of a function whose report records what was analysed."""

    item: str | None = _of_reports("The name or number of the item that was measured.", "TEXT")
    operator: str | None = _of_reports(
        "The name of the person who is responsible for the measurement.", "TEXT"
    )
    checksums: bool = _of_reports(
        "List each input file's SHA-256, which reads all of a file even if only a part is used.",
        default=True,
    )


@dataclass(frozen=True, kw_only=True)
class Exporting(Recording):
    """The options of a function that can write its spectra for other programs."""

    export: Sequence[_Export] | _Export = _of_reports(
        "Also write the spectra and results for InterSpec (n42) or for ROOT.",
        repeatable=True,
        default=(),
    )


@dataclass(frozen=True, kw_only=True)
class WithBackground(RunOptions, LongWork):
    """The options of a command that reads runs and a background."""

    background: Data | None = option("A run with the sources taken away.", "PATH", SET_UP)


@dataclass(frozen=True, kw_only=True)
class VerdictOptions(FitOptions, WithBackground, Recording):
    """The options of every command that gives a verdict."""

    bank: Sequence[PathText] | PathText | Bank = option(
        "A bank: a JSON or CSV file with the template (expected spectrum) of each candidate "
        "source.",
        "FILE",
        THE_FIT,
        repeatable=True,
        default=(),
    )
    scintillator: str | None = option(
        "The detector's scintillator, such as EJ-309. The candidates' spectra are then "
        "calculated, and no bank is needed.",
        "NAME",
        THE_FIT,
    )
    cell_mm: tuple[float, float] | None = option(
        "The diameter and depth of the scintillator's cylinder; 51 x 51 if not given.",
        "DIAMETER DEPTH",
        SET_UP,
        example=(51, 51),
    )
    output: PathText | None = output_option("The folder for report.html and result.json.")


@dataclass(frozen=True)
class _ManyRuns(Options):
    paths: Annotated[
        Sequence[Data] | Data,
        _argument("The runs. A bad one does not stop the rest.", repeatable=True),
    ]
    _: KW_ONLY
    on_each: Callable[[Any], object] | None = _python(
        "Called with each run's `Outcome` once it is known."
    )
    keep_details: bool = _python(
        "Keep the results' large arrays. Without them memory stays level over many runs, and "
        "``on_each`` still gets each result whole.",
        default=True,
    )


@dataclass(frozen=True)
class IdentifyArguments(VerdictOptions, Exporting):
    """The arguments of ``identify``."""

    path: Annotated[
        Sequence[Data] | Data, _argument("Raw runs, event lists or spectra.", repeatable=True)
    ]


@dataclass(frozen=True)
class IdentifyEachArguments(_ManyRuns, VerdictOptions, Exporting):
    """The arguments of ``identify_each``."""


@dataclass(frozen=True, kw_only=True)
class _Reducing(ReductionOptions, LongWork, Exporting):
    output: PathText | None = output_option(
        "The folder for events.parquet, recoil.csv and detector.toml.", place="required"
    )
    report: bool = option("Write report.html too.", default=False)


@dataclass(frozen=True)
class ReduceArguments(_Reducing):
    """The arguments of ``reduce``."""

    path: Annotated[Data, _argument("A raw run or an event list.")]


@dataclass(frozen=True)
class ReduceEachArguments(_ManyRuns, _Reducing):
    """The arguments of ``reduce_each``."""


@dataclass(frozen=True)
class InspectArguments(SelectionOptions, LongWork, Writing):
    """The arguments of ``inspect``."""

    path: Annotated[Data, _argument("A file or a run folder.")]
    _: KW_ONLY
    output: PathText | None = output_option(
        "Write a draft detector file: this .toml file, or detector.toml in this folder.",
        metavar="PATH",
    )


@dataclass(frozen=True)
class ReadWaveformsArguments(SelectionOptions):
    """The arguments of `neutronid.read_waveforms`."""

    path: Annotated[Data, _argument("A raw run.")]


@dataclass(frozen=True)
class CalibrateArguments(ReductionOptions, Recording):
    """The arguments of ``calibrate``."""

    situation = "calibrate"
    calibration: CheckSourceRuns = calibration_option()
    _: KW_ONLY
    output: PathText | None = output_option(
        "A .toml file, or a folder for detector.toml and a report.", metavar="PATH"
    )


@dataclass(frozen=True)
class WatchArguments(VerdictOptions, Exporting, WatchOptions):
    """The arguments of ``watch``."""

    situation = "watch"
    path: Annotated[PathText, _argument("The folder that CoMPASS or WaveDump writes.")]
    _: KW_ONLY
    output: PathText | None = output_option(
        "The folder for a live report.html, and for the results at the end."
    )
    on_update: Callable[[Any], None] | None = _python(
        "Called with the `Watch` so far, after each look at the files."
    )


@dataclass(frozen=True)
class PlanArguments(VerdictOptions, TrialOptions):
    """The arguments of ``plan``."""

    situation = "plan"
    path: Data | None = option(
        "A run or a spectrum to resample, in place of the templates.", "PATH", place="argument"
    )
    _: KW_ONLY
    source: Sources = option(
        "What is there, as Cf-252, or with its neutrons a second, as Cf-252=2e5. By default "
        "what the run is found to hold, or else the first two candidates.",
        "NAME[=RATE]",
        THE_PLAN,
        repeatable=True,
        tidy=source_rates,
        default=(),
    )
    output: PathText | None = output_option("The folder for plan.html and plan.json.")


@dataclass(frozen=True)
class BankAddArguments(WithBackground):
    """The arguments of ``bank_add``."""

    bank: Annotated[
        PathText, _argument("The bank's file, which is made if it is absent.", metavar="BANK")
    ]
    path: Annotated[Data, _argument("A raw run, event list or spectrum of one source.")]
    _: KW_ONLY
    name: Annotated[str, Option("What a verdict will call the source.", "NAME", place="required")]
    emission_rate_per_s: float | None = option(
        "The neutrons that the source emits per second. With it, later fits give emission rates.",
        flag="--emission-rate",
        within=POSITIVE,
    )
    replace: bool = option("Replace a template of the same name.", default=False)


@dataclass(frozen=True)
class PsdFeaturesArguments(ReductionOptions, LongWork):
    """The arguments of ``psd_features``."""

    path: Annotated[Data, _argument("A run with neutrons and gammas.")]
    _: KW_ONLY
    labels: PathText | Labels | None = option(
        "Which events are neutrons: a table with a column named label (1 for a neutron, 0 for a "
        "gamma), such a column of the run itself, or tof to go by time of flight.",
        "FILE|COLUMN|tof",
    )
    gamma_run: Data | None = option("A run of gammas alone, in place of labels.", "PATH")


@dataclass(frozen=True, kw_only=True)
class PsdEvaluateArguments(PsdFeaturesArguments, Recording):
    """The arguments of ``psd_evaluate``."""

    output: PathText | None = output_option("The folder for report.html and evaluation.csv.")


@dataclass(frozen=True, kw_only=True)
class PsdTrainArguments(PsdEvaluateArguments):
    """The arguments of ``psd_train``."""

    output: PathText | None = output_option(
        "The folder for the classifiers and a report.", place="required"
    )
    method: Sequence[Literal["filter", "mlp", "svm"]] | Literal["filter", "mlp", "svm"] = option(
        "The classifier to train: a linear filter, a neural network (mlp) or a support vector "
        "machine (svm). By default all three are trained.",
        repeatable=True,
        default=(),
    )
    layers: Sequence[int] | None = option(
        "The nodes in each hidden layer of the neural network; 7,7,5 if not given.",
        "N,N",
        within=Range(1),
        parse=_parse_layers,
        tidy=_few_nodes,
    )
    epochs: int | None = option(
        "How many passes over the events train the neural network; 200 if not given.",
        within=Range(1, _MOST_EPOCHS),
    )
    gamma: float | None = option(
        "The support vector machine's kernel coefficient; 0.25 if not given.", within=POSITIVE
    )
    tune: bool = option(
        "Search for better values of the classifiers' settings that were not given.", default=False
    )
    seed: int = option(
        "The random seed for the choice of events and the first weights.",
        within=Range(0),
        default=0,
    )
