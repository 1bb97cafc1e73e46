"""Check-source runs to a detector."""

from dataclasses import replace
from typing import Any

from neutronid.api.filing import filing
from neutronid.api.keywords import optional_path, run_options, takes
from neutronid.core.errors import InputError
from neutronid.core.options.commands import CalibrateArguments
from neutronid.measurement.calibrate import calibrate_detector
from neutronid.reduction.result import CalibratedDetector
from neutronid.runtime.outputs import DETECTOR_NAME, REPORT_NAME, writing, writing_file


@takes(CalibrateArguments)
def calibrate(given: CalibrateArguments) -> CalibratedDetector:
    """Find each channel's energy scale, resolution and gamma band from check-source runs.

    Returns
    -------
    CalibratedDetector
        It can be given to the other functions as ``detector``.

    Examples
    --------
    >>> na22 = neutronid.simulate("Na-22", waveforms=False)
    >>> (channel,) = neutronid.calibrate({"Na-22": na22}).detector.channels
    >>> round(1 / channel.calibration.mevee_per_charge, -2)
    1200.0
    """
    options, target = run_options(given), optional_path(given.output)
    guards: dict[str, Any] = {"inputs": options.detector_files, "overwrite": given.overwrite}
    is_one_file = target is not None and target.suffix.lower() == ".toml"
    if is_one_file and (given.item or given.operator):
        raise InputError("--item and --operator are for a report: name a folder with -o")
    with filing(given, writes=target is not None and not is_one_file) as filed:
        if target is None:
            return filed.recorded(calibrate_detector(options, None), ())
        if is_one_file:
            with writing_file(target, **guards) as outputs:
                result = calibrate_detector(options, outputs.path(target.name))
                return replace(result, written=outputs.commit())
        from neutronid.report.pages import calibration_page

        with writing(target, (DETECTOR_NAME, REPORT_NAME), "calibrate", **guards) as outputs:
            result = filed.recorded(calibrate_detector(options, outputs.path(DETECTOR_NAME)), ())
            outputs.text(REPORT_NAME, calibration_page(result))
            filed.stage(result, outputs)
            return replace(result, written=outputs.commit())
