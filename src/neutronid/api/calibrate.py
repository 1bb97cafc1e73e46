"""Check-source runs to a detector."""

from dataclasses import replace
from pathlib import Path

from neutronid.api.keywords import run_options, takes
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
    options, overwrite = run_options(given), given.overwrite
    if given.output is None:
        return calibrate_detector(options, None)
    target, inputs = Path(given.output), options.detector_files
    if target.suffix.lower() == ".toml":
        with writing_file(target, inputs=inputs, overwrite=overwrite) as outputs:
            result = calibrate_detector(options, outputs.path(target.name))
            return replace(result, written=outputs.commit())
    from neutronid.report.pages import calibration_page

    names = DETECTOR_NAME, REPORT_NAME
    with writing(target, names, "calibrate", inputs=inputs, overwrite=overwrite) as outputs:
        result = calibrate_detector(options, outputs.path(DETECTOR_NAME))
        outputs.text(REPORT_NAME, calibration_page(result))
        return replace(result, written=outputs.commit())
