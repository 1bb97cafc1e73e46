"""What each command calls and prints. Imports are late, so that each loads only what it needs."""

import re
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

import neutronid
from neutronid.cli import console
from neutronid.core.errors import InputError
from neutronid.core.options import commands, physics, unfold
from neutronid.core.options.declaration import Options, declared

Keywords: TypeAlias = dict[str, Any]
_Json: TypeAlias = Annotated[
    bool,
    typer.Option("--json", help="Print each result as one line of JSON, in place of the tables."),
]


def _call(name: str, keywords: Keywords) -> Any:
    """Call the package's function, and leave its messages in the command line's spelling."""
    function = getattr(neutronid, name)
    with console.progress_bars() as progress:
        bars = {"progress": progress} if "progress" in signature(function).parameters else {}
        return function.for_command(**keywords, **bars)


def _show(blocks: Any) -> None:
    from neutronid.report.terminal import show_blocks

    show_blocks(console.output, blocks)


def _each(name: str, keywords: Keywords, as_json: bool = False) -> Any:
    def announce(run: Any) -> None:
        if run.error:
            console.complain(run.error)
        elif as_json:
            console.print_json(run.result.to_dict())

    return _call(name, keywords | {"on_each": announce, "keep_details": False})


def _demo(keywords: Keywords) -> None:
    """Simulate two sources behind a shield, identify them, and compare with the truth."""
    from neutronid.report.terminal import show_identification

    show_identification(console.output, result := _call("demo", keywords))
    console.show_written(result.written)


def _identify(
    keywords: Keywords,
    as_json: _Json = False,
    combine: Annotated[
        bool, typer.Option("--combine", help="Fit all the paths together, for one verdict.")
    ] = False,
) -> None:
    """Say which neutron sources are there, how surely, and behind what shield.

    Several paths get a verdict each, and with -o a summary.csv and an index.html of all.

    Example: neutronid identify run/ --calibration Na-22=na22/ --scintillator EJ-309 -o out
    """
    from neutronid.report.sections.outcomes import verdicts_table
    from neutronid.report.terminal import show_identification

    # The shell splits NAME = RATE into words, and the name would be tested without its rate.
    if any(re.fullmatch(r"=[\d.eE+]*", str(path)) for path in keywords["path"]):
        raise InputError("put no spaces around an equals sign, as in --declared Cf-252=2e5")
    if combine or len(keywords["path"]) == 1:
        result = _call("identify", keywords)
        if as_json:
            console.print_json(result.to_dict())
        else:
            show_identification(console.output, result)
            console.show_written(result.written)
        return
    keywords["paths"] = keywords.pop("path")
    outcomes = _each("identify_each", keywords, as_json)
    if not as_json:
        _show([verdicts_table(outcomes)])
        console.show_written(path for result in outcomes.results for path in result.written[:1])
        console.show_written(outcomes.written)
    if outcomes.errors:
        raise typer.Exit(console.BAD_INPUT)


def _unfold(
    keywords: Keywords,
    as_json: _Json = False,
    combine: Annotated[
        bool, typer.Option("--combine", help="Fit all the paths together, for one spectrum.")
    ] = False,
) -> None:
    """Find the neutron spectrum, fluence rate and dose rate at the detector, assuming no source.

    Example: neutronid unfold run/ --calibration Na-22=na22/ --scintillator EJ-309 -o out
    """
    from neutronid.report.sections.unfolding import unfolding_summary

    if len(keywords["path"]) > 1 and not combine:
        raise InputError("unfold one run at a time, or give --combine for runs of one field")
    result = _call("unfold", keywords)
    if as_json:
        console.print_json(result.to_dict())
    else:
        _show(unfolding_summary(result))
        console.show_written(result.written)


def _inspect(keywords: Keywords, as_json: _Json = False) -> None:
    """Say what a file or a run folder holds, and check all of it for damage.

    Example: neutronid inspect run/ -o detector.toml
    """
    result = _call("inspect", keywords)
    if as_json:
        console.print_json(result.to_dict())
        return
    from neutronid.report.sections.inspection import inspection_summary

    _show(inspection_summary(result))


def _calibrate(
    keywords: Keywords,
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="NUCLIDE=PATH", help="Runs of Na-22, Cs-137, Co-60 or Am-Be."),
    ] = None,
) -> None:
    """Find the energy scale and resolution from the Compton edges of check sources.

    Example: neutronid calibrate Na-22=na22/ -o detector.toml
    """
    from neutronid.report.terminal import show_calibration

    option = declared(commands.CalibrateArguments)["calibration"]
    sources = [*option.apply(option.parse, runs or ()), *keywords.get("calibration", ())]
    result = _call("calibrate", keywords | {"calibration": sources})
    show_calibration(console.output, result)
    console.show_written(result.written)


def _reduce(keywords: Keywords, as_json: _Json = False) -> None:
    """Turn a run into events, a neutron spectrum and the detector file that was used.

    If it is interrupted, the same command goes on from where it stopped.

    Example: neutronid reduce run/ --calibration Na-22=na22/ -o out
    """
    from neutronid.report.sections.outcomes import reductions_table
    from neutronid.report.terminal import show_reduction

    if len(keywords["paths"]) == 1:
        (keywords["path"],) = keywords.pop("paths")
        result = _call("reduce", keywords)
        if as_json:
            console.print_json(result.to_dict())
        else:
            show_reduction(console.output, result)
        return
    outcomes = _each("reduce_each", keywords, as_json)
    if not as_json:
        _show([reductions_table(outcomes)])
        console.show_written(outcomes.written)
    if outcomes.errors:
        raise typer.Exit(console.BAD_INPUT)


def _watch(keywords: Keywords, as_json: _Json = False) -> None:
    """Give a running verdict while a run is being written. Ctrl-C ends it with the result so far.

    Example: neutronid watch run/ --detector detector.toml --scintillator EJ-309 -o out
    """
    from neutronid.report.sections.watch import ending_blocks
    from neutronid.report.watch_terminal import live_display

    printed: list[object] = [None]
    watch: Any = neutronid.watch
    with live_display(console.messages) as display:

        def show(state: Any) -> None:
            display.update(state)
            if as_json and state.identification and state.identification is not printed[0]:
                printed[0] = state.identification
                console.print_json(state.to_dict())

        state = watch.for_command(on_update=show, progress=display.progress, **keywords)
    if as_json:
        console.print_json(state.to_dict())
    else:
        _show(ending_blocks(state))
        console.show_written(state.written)


def _plan(keywords: Keywords, as_json: _Json = False) -> None:
    """Say how many events and seconds it takes to tell sources apart.

    Example: neutronid plan --scintillator EJ-309 --source Cf-252=2e4 --distance-cm 100
    """
    from neutronid.report.sections.plan import plan_summary

    result = _call("plan", keywords)
    if as_json:
        console.print_json(result.to_dict())
    else:
        console.show_written(result.written)
        _show(plan_summary(result))


def _simulate(keywords: Keywords) -> None:
    """Write a simulated CoMPASS run with a table of the truth; EJ-309 unless stated.

    Example: neutronid simulate --source Cf-252=2e5 --shield lead:5 --events 50000 -o run
    """
    from neutronid.report.sections.simulation import simulation_lines

    console.say(*simulation_lines(_call("simulate", keywords)))


def _psd_train(keywords: Keywords) -> None:
    """Train classifiers that tell neutrons from gammas, for use with --psd FILE.

    Without --labels or --gamma-run, it labels the events from their own PSD bands.

    Example: neutronid psd train ambe/ -o classifiers
    """
    from neutronid.report.sections.psd.training import training_summary

    _show(training_summary(result := _call("psd_train", keywords)))
    console.show_written(result.written)


def _psd_evaluate(keywords: Keywords) -> None:
    """Compare every way of telling neutrons from gammas, by energy.

    Example: neutronid psd evaluate ambe/ --gamma-run na22/ --calibration Na-22=na22/ -o out
    """
    from neutronid.report.sections.psd.evaluation import evaluation_summary

    _show(evaluation_summary(result := _call("psd_evaluate", keywords)))
    console.show_written(result.written)


def _show_bank(name: str, keywords: Keywords) -> None:
    from neutronid.report.terminal import show_bank

    show_bank(console.output, _call(name, keywords))


def _bank_add(keywords: Keywords) -> None:
    """Add a template from a measured run to a bank.

    Example: neutronid bank add bank.json cf252/ --name Cf-252 --detector detector.toml
    """
    _show_bank("bank_add", keywords)
    console.show_written([keywords["bank"]])


def _bank_build(keywords: Keywords) -> None:
    """Calculate templates (expected spectra) for sources that you have not measured.

    Example: neutronid bank build --scintillator EJ-309 --cell-mm 76 76 -o bank.json
    """
    _show_bank("bank_build", keywords)
    if "output" in keywords:
        console.say(f"Bank: {keywords['output']}")


def _bank_show(keywords: Keywords) -> None:
    """List a bank's templates, and draw each over its data with a 99 % interval.

    Example: neutronid bank show bank.json -o bank.html
    """
    from neutronid.banks.show import page_path

    _show_bank("bank_show", keywords)
    if "output" in keywords:
        console.show_written([page_path(Path(keywords["output"]))])


COMMANDS: dict[str, tuple[type[Options], Callable[..., None]]] = {
    "demo": (physics.DemoArguments, _demo),
    "identify": (commands.IdentifyArguments, _identify),
    "unfold": (unfold.UnfoldArguments, _unfold),
    "inspect": (commands.InspectArguments, _inspect),
    "calibrate": (commands.CalibrateArguments, _calibrate),
    "reduce": (commands.ReduceEachArguments, _reduce),
    "watch": (commands.WatchArguments, _watch),
    "plan": (commands.PlanArguments, _plan),
    "simulate": (physics.SimulateArguments, _simulate),
    "psd train": (commands.PsdTrainArguments, _psd_train),
    "psd evaluate": (commands.PsdEvaluateArguments, _psd_evaluate),
    "bank add": (commands.BankAddArguments, _bank_add),
    "bank build": (physics.BankBuildArguments, _bank_build),
    "bank show": (physics.BankShowArguments, _bank_show),
}
GROUPS = {
    "psd": "Train and compare classifiers that tell neutrons from gammas by pulse shape.",
    "bank": "Make and look at banks: files of the spectra expected of candidate sources.",
}
