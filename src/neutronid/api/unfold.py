"""The neutron spectrum, fluence and dose at the detector."""

from dataclasses import replace
from pathlib import Path

from neutronid.api.filing import filing
from neutronid.api.identify import result_text
from neutronid.api.keywords import optional_input, optional_outputs, run_options, takes
from neutronid.banks.build import OwnResponse, build_bank
from neutronid.banks.stated import stated_cells
from neutronid.core.bank import Bank
from neutronid.core.errors import InputError, concerning
from neutronid.core.options.fit import FitOptions
from neutronid.core.options.unfold import UnfoldArguments
from neutronid.formats.memory import as_inputs, files_among
from neutronid.formats.text.tables import write_table
from neutronid.inference.energy_scale import check_energy_scale
from neutronid.inference.identify import Identifier, Request, with_templates
from neutronid.inference.unfolding.result import Unfolding
from neutronid.inference.unfolding.unfold import unfold_measurements
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.runtime.outputs import REPORT_NAME, RESULT_NAME

_FLUENCE_NAME = "fluence.csv"
_SETTINGS = "above_mev", "kind", "band_mevee", "tof_band_mev", "gain_tolerance", "shape_tolerance"
_RESPONSE_INPUTS = "response", "response_area_cm2", "response_smeared"


@takes(UnfoldArguments)
def unfold(given: UnfoldArguments) -> Unfolding:
    """Find the neutron spectrum at the detector, with its mean energy, fluence and dose rate.

    It needs no candidates, start spectrum or stopping point. Several inputs are fitted together.

    Returns
    -------
    Unfolding
        The totals above ``threshold_mev``. ``shares`` and ``fluence_rates`` give the spectrum.

    Examples
    --------
    >>> na22 = neutronid.simulate("Na-22", waveforms=False)
    >>> run = neutronid.simulate("D-T", waveforms=False)
    >>> field = neutronid.unfold(run, calibration={"Na-22": na22}, scintillator="EJ-309")
    >>> round(field.mean_energy_mev)
    14
    """
    paths, progress = as_inputs(given.path), given.progress
    request = Request(
        background=optional_input(given.background),
        banks=given.bank if isinstance(given.bank, Bank) else files_among(*as_inputs(given.bank)),
        scintillator=given.scintillator,
        cell_mm=given.cell_mm,
        fit_options=given.part(FitOptions),
        run_options=run_options(given),
    )
    files = [*files_among(*paths), *request.files, *map(Path, filter(None, [given.response]))]
    inputs = request.inputs(paths) | {
        k: v for k, v in given.stated().items() if k in _RESPONSE_INPUTS
    }
    names = _FLUENCE_NAME, REPORT_NAME, RESULT_NAME
    with (
        filing(given, writes=given.output is not None) as filed,
        optional_outputs(given, [*names, *filed.export_names], "unfold", files) as outputs,
    ):
        identifier = Identifier.load(_with_own_response(request, given), progress)
        measured = identifier.measured(paths, progress)
        with concerning(", ".join(map(str, paths))):
            measurements, bank = with_templates(
                measured, identifier.bank, identifier.request, progress
            )
            scales = check_energy_scale(measurements, bank, request.fit_options)
            result = unfold_measurements(
                scales.measurements, bank, request.fit_options, given.above_mev, given.kind
            )
        result = replace(
            filed.recorded(scales.stated_in(result), paths),
            measurements=tuple(scales.measurements),
            reductions=tuple(each.reduction for each in measured if each.reduction),
            settings={name: value for name, value in given.settings().items() if name in _SETTINGS},
            inputs=inputs,
        )
        if outputs is None:
            return result
        from neutronid.report.pages import unfolding_page

        notes = [("threshold_mev", f"{result.threshold_mev:g}"), ("intervals", "central 90 %")]
        write_table(outputs.path(_FLUENCE_NAME), notes, result.columns())
        outputs.text(REPORT_NAME, unfolding_page(result))
        outputs.text(RESULT_NAME, result_text(result.to_dict()))
        filed.stage(result, outputs)
        return replace(result, written=outputs.commit())


def _with_own_response(request: Request, given: UnfoldArguments) -> Request:
    """Return the request with templates from the user's matrix, if there is one."""
    own = OwnResponse.stated(given.response, given.response_area_cm2, given.response_smeared)
    if own is None:
        return request
    if request.banks:
        raise InputError("--response and --bank would each give the response: leave one out")
    cells = stated_cells(given.scintillator, stated_detector(given.detector), given.cell_mm)
    return replace(request, banks=build_bank(cells, (), own, (), given.progress), scintillator=None)
