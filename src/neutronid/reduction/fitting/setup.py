"""What is known of the detector before any fit: its file, the options and the run's own files."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from neutronid.core.detector.layout import Channel, Detector, Gates
from neutronid.core.detector.placement import agreed_distance_cm
from neutronid.core.detector.spectrometer import TimeOfFlight
from neutronid.core.errors import InputError
from neutronid.core.options.run import RunOptions
from neutronid.core.options.validation import as_options
from neutronid.core.options.values import HoldsDetector, PathText
from neutronid.core.runs import Run
from neutronid.formats.stored.detector import read_detector


def stated_detector(detector: PathText | Detector | HoldsDetector | None) -> Detector | None:
    """Return the detector that the user gave, reading its file if need be.

    Parameters
    ----------
    detector
        A detector, the path of its file, a result that holds one, or None.
    """
    if detector is None or isinstance(detector, Detector):
        return detector
    if isinstance(detector, str | PathLike):
        return read_detector(Path(detector))
    return detector.detector


def known_detector(run: Run, options: RunOptions) -> Detector:
    """Return the stated detector, or the run's own, with the options and the sample period.

    Parameters
    ----------
    run
        The opened run.
    options
        What the user has stated about the run.
    """
    detector = stated_detector(options.detector) or run.detector or Detector()
    periods_ns = {
        "the run's files": run.sample_ns,
        "--sample-ns": options.sample_ns,
        "the detector file": detector.sample_ns,
    }
    known = {origin: period_ns for origin, period_ns in periods_ns.items() if period_ns}
    if known and max(known.values()) > 1.001 * min(known.values()):
        claims = ", but ".join(f"{period:g} ns by {origin}" for origin, period in known.items())
        raise InputError(f"the sample period is {claims}")
    update = {"sample_ns": next(iter(known.values()), None)}
    return with_options(detector.model_copy(update=update), options)


def with_options(detector: Detector, options: RunOptions) -> Detector:
    """Return a detector with the distance and time-of-flight settings that the options state.

    Parameters
    ----------
    detector
        The detector, as far as it is known.
    options
        What the user has stated about the run.
    """
    stated = {"start": options.start_channel, "window_ns": options.window_ns}
    if detector.needs_coincidences or options.start_channel is not None:
        stated["threshold_mevee"] = options.tof_threshold_mevee
    settings = detector.time_of_flight
    if stated := {name: value for name, value in stated.items() if value is not None}:
        with as_options():
            settings = TimeOfFlight.model_validate(dict(settings or {}) | stated)
    distance_cm = agreed_distance_cm(options.distance_cm or detector.distance_cm, detector.cells)
    return detector.model_copy(update={"distance_cm": distance_cm, "time_of_flight": settings})


def on_own_board(detector: Detector, addresses: Collection[tuple[int, int]]) -> Detector:
    """Return a detector whose channels without a board are on the run's, if that has only one.

    Parameters
    ----------
    detector
        The detector, as far as it is known.
    addresses
        The (board, channel) of each channel in the run.
    """
    settings, boards = detector.time_of_flight, {board for board, _ in addresses}
    start = [settings.start] if settings and settings.start else []
    wired = [address for cell in detector.cells for address in cell.channels] + start
    if len(boards) > 1 or boards == {0} or any(board for board, _ in wired):
        return detector
    board = boards.pop()
    cells = tuple(
        cell.model_copy(update={"channels": tuple((board, each) for _, each in cell.channels)})
        for cell in detector.cells
    )
    if settings and start:
        settings = settings.model_copy(update={"start": (board, start[0][1])})
    return detector.model_copy(update={"cells": cells, "time_of_flight": settings})


def known_channel(detector: Detector, address: tuple[int, int], options: RunOptions) -> Channel:
    """Return one of the detector's channels, with the options laid over it.

    Parameters
    ----------
    detector
        The detector, as far as it is known.
    address
        Its (board, channel).
    options
        What the user has stated about the run.
    """
    channel = detector.channel_at(address) or Channel(board=address[0], channel=address[1])
    calibration = None if options.calibration else channel.calibration
    gates = _gates(options.gates_ns) if options.gates_ns else channel.gates
    if not gates and calibration and calibration.gate_ns:
        gates = Gates(start_ns=calibration.gate_ns[0], end_ns=calibration.gate_ns[1])
    polarity = options.polarity or channel.polarity
    channel = channel.model_copy(
        update={"calibration": calibration, "gates": gates, "polarity": polarity}
    )
    if channel.bands and channel.bands.tail_ns != channel.tail_ns:
        return channel.model_copy(update={"bands": None})
    return channel


def _gates(times_ns: tuple[float, float, float]) -> Gates:
    start_ns, tail_start_ns, end_ns = times_ns
    try:
        return Gates(start_ns=start_ns, tail_start_ns=tail_start_ns, end_ns=end_ns)
    except ValidationError as error:
        raise InputError("--gates-ns START TAIL END needs START < 0 < TAIL < END") from error
