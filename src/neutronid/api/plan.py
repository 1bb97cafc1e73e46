"""How long to count."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from neutronid.api.identify import VERDICT, request_of, result_text
from neutronid.api.keywords import names_of, taken, takes
from neutronid.banks.time_of_flight import with_time_of_flight
from neutronid.core.errors import InputError, concerning
from neutronid.core.options.run import PathText, Sources, source_rates
from neutronid.core.progress import Progress, silent
from neutronid.inference.identify import Identifier, Request
from neutronid.measurement.measure import measure
from neutronid.planning.plan import check_plan, plan_counting
from neutronid.planning.result import Plan, PlanOptions
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.runtime.blas import one_blas_thread
from neutronid.runtime.outputs import writing

_PAGE_NAME, _RESULT_NAME = "plan.html", "plan.json"


@takes(names_of(PlanOptions, but=["sources"]), VERDICT)
@one_blas_thread
def plan(
    path: PathText | None = None,
    *,
    source: Sources = (),
    output: PathText | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Plan:
    """Find how many events, and seconds, it takes to name a source or a mixture.

    Parameters
    ----------
    path
        A run or a spectrum to resample. Without one, runs are drawn from the templates.
    source
        What is really there: names, ``"Cf-252=2e5"``, or names with emission rates in neutrons a
        second. By default, what ``path`` is found to hold, or else the first two candidates.
    output
        A folder for ``plan.html`` and ``plan.json``.
    overwrite
        Whether to replace even files that are not neutronid's, or were edited since.
    **options
        Those of `neutronid.identify`, such as ``bank``, ``scintillator``, ``distance_cm`` and
        ``model``, and the fields of `neutronid.planning.result.PlanOptions`.

    Returns
    -------
    Plan
        ``sentence`` is the answer, and ``curves`` are those of Figs. 4 to 6 of arXiv:2512.10044.
    """
    asked = PlanOptions(sources=source_rates(source), **taken(options, PlanOptions))
    request, paths = request_of(**options), [] if path is None else [Path(path)]
    check_plan(asked, request.fit_options)
    if output is None:
        return _planned(paths, asked, request, progress)
    from neutronid.report.sections.plan import plan_page

    names, inputs = (_PAGE_NAME, _RESULT_NAME), [*paths, *request.files]
    with writing(Path(output), names, "plan", inputs=inputs, overwrite=overwrite) as outputs:
        result = _planned(paths, asked, request, progress)
        outputs.text(_PAGE_NAME, plan_page(result))
        outputs.text(_RESULT_NAME, result_text(result.to_dict()))
        return replace(result, written=outputs.commit())


def _planned(paths: list[Path], asked: PlanOptions, request: Request, progress: Progress) -> Plan:
    shared, run_options = Identifier.load(request, progress), request.run_options
    if paths:
        measured = measure(paths[0], run_options, progress, request.background, shared.check_runs)
        with concerning(paths[0]):
            (run,), bank = with_time_of_flight([measured.measurement], shared.bank, progress)
            result = plan_counting(bank, asked, request.fit_options, run_options, run, progress)
    elif request.background or run_options.background_live_time_s:
        raise InputError("--background goes with a run to resample, and none is named")
    else:
        if run_options.distance_cm is None and (detector := stated_detector(run_options.detector)):
            run_options = replace(run_options, distance_cm=detector.distance_cm)
        result = plan_counting(shared.bank, asked, request.fit_options, run_options, None, progress)
    return replace(result, inputs=request.inputs(paths))
