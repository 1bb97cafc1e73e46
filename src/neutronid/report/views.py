"""How each kind of result shows itself in Python: as a line, on axes and in a notebook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, singledispatch
from typing import TYPE_CHECKING, Any

from neutronid.core.bank import Bank
from neutronid.core.errors import InputError
from neutronid.core.outcomes import Outcomes
from neutronid.core.spectra import Spectrum
from neutronid.core.text import in_prose
from neutronid.inference.result import Identification
from neutronid.inference.unfolding.result import Unfolding
from neutronid.measurement.inspection import Inspection
from neutronid.planning.result import Plan
from neutronid.psd.results import PsdEvaluation, PsdTraining
from neutronid.reduction.result import CalibratedDetector, Reduction
from neutronid.report.blocks import Block, Bullets, Plot, Section, named_figures
from neutronid.report.figures.style import draw_on
from neutronid.report.numbers import counted
from neutronid.report.page import render_fragment
from neutronid.report.sections import (
    bank,
    detector,
    identification,
    inspection,
    outcomes,
    plan,
    reduction,
    simulation,
    unfolding,
    watch,
)
from neutronid.report.sections.psd import evaluation, training
from neutronid.simulation.scene import Simulation
from neutronid.watching.result import Watch

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class View:
    """The ways in which one result shows itself."""

    line: str
    """The result in one line of text."""
    blocks: Sequence[Block]
    """What a notebook shows. The first figure among them is the main one."""
    sections: Callable[[], Sequence[Section]] | None = None
    """Makes the sections of the result's page, if it has one. Printing it does not need them."""

    @property
    def figure_names(self) -> tuple[str, ...]:
        """Return the names of the figures on the result's page, in their order."""
        return tuple(self.figures())

    def html(self) -> str:
        """Return the result as HTML for a notebook."""
        return render_fragment(self.blocks)

    def plot(self, ax: "Axes | None", figure: str | None) -> "Axes":
        """Draw one figure, and return its axes.

        Parameters
        ----------
        ax
            The axes to draw on, or None for a new pyplot figure.
        figure
            One of `figure_names`, or None for the main figure.
        """
        figures = named_figures(self.blocks) if figure is None else self.figures()
        if not figures:
            raise InputError(f"there is nothing to plot in {self.line}")
        name = next(iter(figures)) if figure is None else figure
        if name not in figures:
            raise InputError(f"there is no figure {name!r}; choose from {', '.join(figures)}")
        return draw_on(ax, figures[name].draw)

    def figures(self) -> dict[str, Plot]:
        """Return every figure on the result's page, by its name."""
        return named_figures(self.sections() if self.sections else self.blocks)


@singledispatch
def view_of(result: object) -> View:
    """Return the view of a result. Each kind of result registers its own below.

    Parameters
    ----------
    result
        The result of a command, or a spectrum.
    """
    raise TypeError(f"no view is registered for {type(result).__name__}")


@view_of.register
def _identification(result: Identification) -> View:
    blocks = [*identification.verdict_blocks(result), *identification.fit_blocks(result)]
    sections = partial(identification.identification_sections, result)
    return View(f"{result.name}: {in_prose(result.sentence)}", blocks, sections)


@view_of.register
def _unfolding(result: Unfolding) -> View:
    blocks = [*unfolding.unfolding_lead(result), *unfolding.spectrum_blocks(result)]
    sections = partial(identification.unfolding_sections, result)
    return View(f"{result.name}: {result.sentence}", blocks, sections)


@view_of.register
def _reduction(result: Reduction) -> View:
    blocks = [
        *reduction.reduction_summary(result),
        *map(reduction.spectrum_plot, result.measurement.spectra),
        *detector.psd_plots(result.psd_maps),
        reduction.cut_table(result),
    ]
    line = f"{result.measurement.name}: {reduction.reduction_line(result)}"
    return View(line, blocks, partial(reduction.reduction_sections, result))


@view_of.register
def _calibration(result: CalibratedDetector) -> View:
    blocks = [*detector.calibration_summary(result), *detector.edge_plots(result.edge_fits)]
    return View(
        detector.calibration_line(result), blocks, partial(detector.calibration_sections, result)
    )


@view_of.register
def _bank(result: Bank) -> View:
    blocks = [
        *bank.bank_summary(result),
        *(bank.shape_plots(result) or bank.template_plots(result)),
    ]
    return View(bank.bank_line(result), blocks, partial(bank.bank_sections, result))


@view_of.register
def _spectrum(result: Spectrum) -> View:
    return View(reduction.spectrum_line(result), [reduction.spectrum_plot(result)])


@view_of.register
def _inspection(result: Inspection) -> View:
    return View(inspection.inspection_line(result), inspection.inspection_summary(result))


@view_of.register(Outcomes)
def _outcomes(result: Outcomes[Any]) -> View:
    line = f"{counted(len(result.runs), 'run')}, {len(result.errors) or 'none'} with an error"
    return View(line, outcomes.outcome_blocks(result))


@view_of.register
def _simulation(result: Simulation) -> View:
    lines = simulation.simulation_lines(result)
    return View(
        f"{result.path or 'In memory'}: {lines[0]}",
        [Bullets(lines), simulation.origin_plot(result)],
    )


@view_of.register
def _watch(result: Watch) -> View:
    latest = result.identification or result.reduction
    blocks = [*(view_of(latest).blocks if latest else ()), *watch.status_blocks(result)]
    line = f"{result.name}: {watch.watch_line(result)}"
    return View(line, blocks, partial(watch.watch_sections, result))


@view_of.register
def _plan(result: Plan) -> View:
    blocks = [*plan.plan_summary(result), *plan.plan_plots(result)]
    return View(in_prose(result.sentence), blocks, partial(plan.plan_sections, result))


@view_of.register
def _psd_training(result: PsdTraining) -> View:
    blocks = [*training.training_summary(result), *map(training.roc_plot, result.channels)]
    line = f"{result.name}: {training.training_line(result)}"
    return View(line, blocks, partial(training.training_sections, result))


@view_of.register
def _psd_evaluation(result: PsdEvaluation) -> View:
    blocks = [*evaluation.evaluation_summary(result), *evaluation.size_plots(result.channels[0])]
    line = f"{result.name}: {evaluation.evaluation_line(result)}"
    return View(line, blocks, partial(evaluation.evaluation_sections, result))
