"""How each kind of result shows itself in Python: as a line, on axes and in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import TYPE_CHECKING, Any

from neutronid.core.bank import Bank
from neutronid.core.errors import InputError
from neutronid.core.outcomes import Outcomes
from neutronid.core.spectra import Spectrum
from neutronid.inference.result import Identification
from neutronid.measurement.inspection import Inspection
from neutronid.planning.result import Plan
from neutronid.psd.results import PsdEvaluation, PsdTraining
from neutronid.reduction.result import CalibratedDetector, Reduction
from neutronid.report.blocks import Block, Bullets, Gallery, Plot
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
    watch,
)
from neutronid.report.sections.psd import evaluation as psd_evaluation
from neutronid.report.sections.psd import training as psd_training
from neutronid.simulation.scene import Simulation
from neutronid.watching.result import Watch

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class View:
    line: str
    blocks: Sequence[Block]
    """What a notebook shows. The first figure among them is the one that ``plot`` draws."""

    def html(self) -> str:
        return render_fragment(self.blocks)

    def plot(self, ax: "Axes | None") -> "Axes":
        for block in self.blocks:
            match block:
                case Plot(draw) | Gallery([(_, draw), *_]):
                    return draw_on(ax, draw)
        raise InputError(f"there is nothing to plot in {self.line}")


@singledispatch
def view_of(result: object) -> View:
    raise TypeError(f"no view is registered for {type(result).__name__}")


@view_of.register
def _identification(result: Identification) -> View:
    blocks = [*identification.verdict_blocks(result), *identification.fit_blocks(result)]
    return View(f"{result.name}: {result.sentence}", blocks)


@view_of.register
def _reduction(result: Reduction) -> View:
    blocks = [
        *reduction.reduction_summary(result),
        *map(reduction.spectrum_plot, result.measurement.spectra),
        *detector.psd_plots(result.psd_maps),
        reduction.cut_table(result),
    ]
    return View(f"{result.measurement.name}: {reduction.reduction_line(result)}", blocks)


@view_of.register
def _calibration(result: CalibratedDetector) -> View:
    blocks = [*detector.calibration_summary(result), *detector.edge_plots(result.edge_fits)]
    return View(detector.calibration_line(result), blocks)


@view_of.register
def _bank(result: Bank) -> View:
    plots = bank.shape_plots(result) or bank.template_plots(result)
    return View(bank.bank_line(result), [*bank.bank_summary(result), *plots])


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
    blocks = [*(view_of(latest).blocks if latest else ()), watch.watch_facts(result)]
    return View(f"{result.name}: {watch.watch_line(result)}", [*blocks, watch.hiding_table(result)])


@view_of.register
def _plan(result: Plan) -> View:
    return View(result.sentence, [*plan.plan_summary(result), *plan.plan_plots(result)])


@view_of.register
def _psd_training(result: PsdTraining) -> View:
    blocks = [*psd_training.training_summary(result), *map(psd_training.roc_plot, result.channels)]
    return View(f"{result.name}: {psd_training.training_line(result)}", blocks)


@view_of.register
def _psd_evaluation(result: PsdEvaluation) -> View:
    plots = psd_evaluation.size_plots(result.channels[0])
    blocks = [*psd_evaluation.evaluation_summary(result), *plots]
    return View(f"{result.name}: {psd_evaluation.evaluation_line(result)}", blocks)
