"""How long to count."""

from dataclasses import replace

from neutronid.api.filing import filing
from neutronid.api.identify import request_of, result_text
from neutronid.api.keywords import optional_outputs, takes
from neutronid.banks.placed import placed_distance_cm
from neutronid.banks.time_of_flight import with_time_of_flight
from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError, concerning
from neutronid.core.options.commands import PlanArguments
from neutronid.core.options.fit import PlanOptions
from neutronid.core.progress import Progress
from neutronid.formats.memory import Origin, as_input, files_among
from neutronid.inference.identify import Identifier, Request
from neutronid.measurement.measure import measure
from neutronid.planning.plan import plan_counting
from neutronid.planning.result import Plan
from neutronid.reduction.fitting.setup import stated_detector, with_options

_PAGE_NAME, _RESULT_NAME = "plan.html", "plan.json"


@takes(PlanArguments)
def plan(given: PlanArguments) -> Plan:
    """Find how many events, and seconds, it takes to name a source or a mixture.

    Returns
    -------
    Plan
        ``sentence`` is the answer, and ``curves`` are those of Figs. 4 to 6 of arXiv:2512.10044.
    """
    if given.engine != "fast":
        raise InputError("a plan needs thousands of fits, and takes only --engine fast")
    asked, progress = given.part(PlanOptions, sources=given.source or {}), given.progress
    request, paths = request_of(given), [] if given.path is None else [as_input(given.path)]
    inputs = [*files_among(*paths), *request.files]
    with (
        filing(given, writes=given.output is not None) as filed,
        optional_outputs(given, (_PAGE_NAME, _RESULT_NAME), "plan", inputs) as outputs,
    ):
        result = filed.recorded(_planned(paths, asked, request, progress), paths)
        if outputs is None:
            return result
        from neutronid.report.sections.plan import plan_page

        outputs.text(_PAGE_NAME, plan_page(result))
        outputs.text(_RESULT_NAME, result_text(result.to_dict()))
        filed.stage(result, outputs, _PAGE_NAME)
        return replace(result, written=outputs.commit())


def _planned(paths: list[Origin], asked: PlanOptions, request: Request, progress: Progress) -> Plan:
    shared, options = Identifier.load(request, progress), request.run_options
    if paths:
        measured = measure(paths[0], options, progress, request.background, shared.check_runs)
        with concerning(paths[0]):
            (run,), bank = with_time_of_flight([measured.measurement], shared.bank, progress)
            result = plan_counting(bank, asked, request.fit_options, options, run, progress)
    elif request.background or options.background_live_time_s:
        raise InputError("--background goes with a run to resample, and none is named")
    else:
        detector = with_options(stated_detector(options.detector) or Detector(), options)
        options = replace(
            options, distance_cm=detector.distance_cm or placed_distance_cm(shared.bank)
        )
        result = plan_counting(
            shared.bank, asked, request.fit_options, options, None, progress, detector.cells
        )
    return replace(result, inputs=request.inputs(paths))
