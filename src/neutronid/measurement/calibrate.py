"""Check-source runs to a detector file."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from neutronid.core.detector.layout import Channel, Detector, Gates
from neutronid.core.errors import MissingFactError, concerning
from neutronid.core.options.run import RunOptions
from neutronid.formats.stored.detector import write_detector
from neutronid.reduction.fitting.check_sources import CheckRuns
from neutronid.reduction.fitting.fit import DetectorFit, fit_each_channel, with_scale
from neutronid.reduction.fitting.setup import known_channel, known_detector
from neutronid.reduction.result import CalibratedDetector


def calibrate_detector(options: RunOptions, output: Path | None) -> CalibratedDetector:
    """Fit each channel's energy scale and gamma band to check-source runs.

    Parameters
    ----------
    options
        The check-source runs, and how to read them.
    output
        The detector file to write, if any.
    """
    check_runs = CheckRuns.open(options, alone=True)
    if check_runs is None:
        raise MissingFactError("name a check-source run, such as Na-22=PATH")

    # A spectrum is for the channel of any events beside it.
    check_runs = check_runs.for_channels(
        min(check_runs.start, key=lambda run: run.is_spectrum).sample
    )
    first = check_runs.start[0]
    with concerning(first.run.path):
        fit = fit_each_channel(
            first.run, first.sample, options, partial(with_scale, check_runs=check_runs)
        )
        coincidences = None
        if fit.detector.needs_coincidences:
            from neutronid.coincidences.calibrate import calibrate_array

            fit, coincidences = calibrate_array(fit, check_runs, options)
        fit = _without_layouts(fit, known_detector(first.run, options), options)
    refusals = (
        f"{Channel(board=board, channel=channel).label.capitalize()} is not calibrated: {error}."
        for (board, channel), error in fit.obstacles.items()
    )
    if output:
        write_detector(output, fit.detector, options.stated())
    warnings = (*first.run.warnings, *fit.warnings, *refusals)
    return CalibratedDetector(
        detector=fit.detector,
        coincidences=coincidences,
        edge_fits=fit.edge_fits,
        warnings=warnings,
        written=(output,) if output else (),
    )


def _without_layouts(fit: DetectorFit, stated: Detector, options: RunOptions) -> DetectorFit:
    """Where pulses sit belongs to a run; the next may have another pre-trigger."""
    channels = []
    for channel in fit.detector.channels:
        known, gates = known_channel(stated, channel.address, options), channel.gates
        if gates and fit.detector.is_only_timed(channel.address) and not known.tail_ns:
            # The tail gate is left for a run with neutrons to tune.
            gates = known.gates or Gates(start_ns=gates.start_ns, end_ns=gates.end_ns)
        channels.append(channel.model_copy(update={"layout": known.layout, "gates": gates}))
    return replace(fit, detector=fit.detector.model_copy(update={"channels": tuple(channels)}))
