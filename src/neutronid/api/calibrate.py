"""Check-source runs to a detector."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from neutronid.api.keywords import RUN, takes
from neutronid.core.options.run import CheckSourceRuns, PathText, RunOptions
from neutronid.measurement.calibrate import calibrate_detector
from neutronid.reduction.result import CalibratedDetector
from neutronid.runtime.blas import one_blas_thread
from neutronid.runtime.outputs import DETECTOR_NAME, REPORT_NAME, writing, writing_file


@takes([name for name in RUN if name not in ("events", "time_s", "live_time_s")])
@one_blas_thread
def calibrate(
    calibration: CheckSourceRuns,
    *,
    output: PathText | None = None,
    overwrite: bool = False,
    **options: Any,
) -> CalibratedDetector:
    """Find each channel's energy scale, resolution and gamma band.

    Parameters
    ----------
    calibration
        Runs by nuclide, such as ``{"Na-22": "na22/"}``.
    output
        A ``.toml`` file, or a folder for ``detector.toml`` and ``report.html``.
    overwrite
        Whether to replace even a file that is not neutronid's, or was edited since.
    **options
        As for `neutronid.reduce`; ``calibration_end`` measures the drift.

    Returns
    -------
    CalibratedDetector
        Its ``detector`` can be passed to the other functions.
    """
    run_options = RunOptions(calibration=calibration, **options)
    if output is None:
        return calibrate_detector(run_options, None)
    target, inputs = Path(output), run_options.detector_files
    if target.suffix.lower() == ".toml":
        with writing_file(target, inputs=inputs, overwrite=overwrite) as outputs:
            result = calibrate_detector(run_options, outputs.path(target.name))
            return replace(result, written=outputs.commit())
    from neutronid.report.pages import calibration_page

    names = DETECTOR_NAME, REPORT_NAME
    with writing(target, names, "calibrate", inputs=inputs, overwrite=overwrite) as outputs:
        result = calibrate_detector(run_options, outputs.path(DETECTOR_NAME))
        outputs.text(REPORT_NAME, calibration_page(result))
        return replace(result, written=outputs.commit())
