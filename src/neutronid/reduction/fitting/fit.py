"""Fit, before streaming: fill in what the detector lacks from a sample of the run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from neutronid.core.detector.bands import Bands
from neutronid.core.detector.calibration import EdgeFit
from neutronid.core.detector.classifiers import Classifier
from neutronid.core.detector.layout import Channel, Detector
from neutronid.core.errors import FitError, InputError, MissingFactError, NeutronidError
from neutronid.core.options.run import RunOptions
from neutronid.core.runs import Run
from neutronid.psd.bands.fit import (
    MIN_EVENTS,
    SHORT_RUN_EVENTS,
    Particle,
    PsdSample,
    adapt_bands,
    fit_bands,
)
from neutronid.psd.gates import tune_tail_gate
from neutronid.psd.screening.reference import has_gammas_at, passes_cut
from neutronid.reduction.fitting.channel_sample import ChannelFit, ChannelSample
from neutronid.reduction.fitting.charge_scale import stored_calibration
from neutronid.reduction.fitting.check_sources import CheckRuns, calibrate_channel
from neutronid.reduction.fitting.classifier_choice import (
    chosen_classifier,
    stated_classifiers,
    with_stated_classifier,
)
from neutronid.reduction.fitting.screening import neutron_content, screened, without_pulsers
from neutronid.reduction.fitting.setup import known_channel, known_detector, on_own_board
from neutronid.reduction.selection import Sample

_HIGHEST_GAMMA_PSD = 0.55
"""Gammas have most of their light in the head, so a band above this runs the other way. The
value is a judgement."""


@dataclass(frozen=True, eq=False)
class DetectorFit:
    """A fitted detector, with the Compton edges, warnings and obstacles of all its channels."""

    detector: Detector
    edge_fits: tuple[EdgeFit, ...] = ()
    warnings: tuple[str, ...] = ()
    obstacles: Mapping[tuple[int, int], NeutronidError] = field(default_factory=dict)
    blind_spots: tuple[str, ...] = ()
    """As `Spectrum.blind_spots`, from the sample of every channel."""
    neutron_content: Mapping[tuple[int, int], str | None] = field(default_factory=dict)
    """What each of several channels shows of neutrons; None where it holds gammas or noise."""
    check_runs: CheckRuns | None = None
    keeps_bands: bool = False
    is_check_source: bool = False
    """How it was fitted, for bars, which can be fitted only once their ends are paired."""


def fit(
    run: Run,
    sample: Sample,
    options: RunOptions,
    keep_bands: bool = False,
    check_runs: CheckRuns | None = None,
) -> DetectorFit:
    """Fit the gates, energy scale, bands and classifier of every channel in a sample.

    Bands that the detector has are checked against the run, unless ``keep_bands``. Our own
    events keep the bands that they were classified by.

    Parameters
    ----------
    run
        The opened run.
    sample
        Events from all over the run, by (board, channel).
    options
        What the user has stated about the run.
    keep_bands
        Whether to leave the detector's bands and classifiers as they are.
    check_runs
        The opened check-source runs, if there are any.
    """
    classifiers = None if keep_bands else stated_classifiers(options)
    keep_bands = keep_bands or bool(run.detector and not options.detector)
    if check_runs := check_runs or CheckRuns.open(options):
        check_runs = check_runs.for_channels(sample)
    unfinished: dict[tuple[int, int], ChannelSample] = {}
    content: dict[tuple[int, int], str | None] = {}

    def fit_channel(measured: ChannelSample) -> ChannelFit:
        unfinished[measured.stated.address] = measured
        fit = with_scale(measured, check_runs)
        keep = keep_bands and bool(measured.stated.bands)
        if not keep:
            whole, measured = measured, without_pulsers(measured)
            fit = _with_screened_bands(whole, measured, fit, options)
        del unfinished[measured.stated.address]
        if len(sample) > 1:
            content[measured.stated.address] = neutron_content(measured, fit.channel.bands)
        classifier = chosen_classifier(measured, fit.channel, options, keep)
        return replace(fit, channel=fit.channel.model_copy(update={"classifier": classifier}))

    fitted = fit_each_channel(run, sample, options, fit_channel, classifiers)
    if options.psd not in (None, "bands") and all(map(fitted.detector.is_only_timed, sample)):
        raise InputError(
            f"--psd {options.stated()['psd']} does not apply to bars, which use the bands"
        )
    content |= {address: neutron_content(each, None) for address, each in unfinished.items()}
    return replace(fitted, neutron_content=content, check_runs=check_runs, keeps_bands=keep_bands)


def fit_each_channel(
    run: Run,
    sample: Sample,
    options: RunOptions,
    fit_channel: Callable[[ChannelSample], ChannelFit],
    classifiers: Mapping[tuple[int, int], Classifier] | None = None,
) -> DetectorFit:
    """Fit every channel. One that cannot be fitted is named and left out, unless all are.

    Parameters
    ----------
    run
        The opened run.
    sample
        Events from all over the run, by (board, channel).
    options
        What the user has stated about the run.
    fit_channel
        Fits a channel that is classified by itself.
    classifiers
        Those of the file that ``--psd`` names, by (board, channel).
    """
    detector = on_own_board(known_detector(run, options), sample)
    fits: list[ChannelFit] = []
    end_tails_ns: dict[object, tuple[float, float] | None] = {}
    obstacles: dict[tuple[int, int], NeutronidError] = {}
    for address, batches in sample.items():
        stated = known_channel(detector, address, options)
        try:
            if detector.is_only_timed(address):
                measured = ChannelSample(run, batches, stated, detector.sample_ns)
                fits.append(only_timed(measured, _end_tail_ns(measured, detector, end_tails_ns)))
                continue
            stated = with_stated_classifier(stated, classifiers)
            fits.append(fit_channel(ChannelSample(run, batches, stated, detector.sample_ns)))
        except FitError as error:
            obstacles[address] = error
    if not fits:
        raise next(iter(obstacles.values()))

    def named(channel: Channel, text: str) -> str:
        return f"{channel.label.capitalize()}: {text}" if len(sample) > 1 else text

    channels = {each.address: each for each in (*detector.channels, *(f.channel for f in fits))}
    return DetectorFit(
        detector=detector.model_copy(
            update={"channels": tuple(channels[key] for key in sorted(channels))}
        ),
        edge_fits=tuple(
            replace(edges, label=named(fit.channel, edges.label))
            for fit in fits
            for edges in fit.edge_fits
        ),
        warnings=tuple(named(fit.channel, text) for fit in fits for text in fit.warnings),
        blind_spots=tuple(text for fit in fits for text in fit.blind_spots),
        obstacles=obstacles | {fit.channel.address: fit.obstacle for fit in fits if fit.obstacle},
    )


def only_timed(measured: ChannelSample, tail_ns: tuple[float, float] | None = None) -> ChannelFit:
    """Fit the gates alone, since a bar is calibrated and classified once its ends are summed.

    Parameters
    ----------
    measured
        One channel's share of the run's sample.
    tail_ns
        The start and end of the tail gate, in ns from the half height of the leading edge.
    """
    channel = _with_tail(measured.channel, tail_ns or measured.first_tail_ns, None)
    return ChannelFit(channel.model_copy(update={"classifier": None}))


def _end_tail_ns(
    measured: ChannelSample, detector: Detector, tuned: dict[object, tuple[float, float] | None]
) -> tuple[float, float] | None:
    """Tuned on one end for all bars of its kind; without neutrons, that of the bar's gamma band."""
    address, gates = measured.stated.address, measured.channel.gates
    cell = next((cell for cell in detector.cells if address in cell.channels), None)
    if not (cell and gates and measured.has_waveforms) or gates.tail_start_ns is not None:
        return None
    kind = cell.scintillator, cell.size_mm, gates
    if kind not in tuned:
        found = _with_bands(measured, ChannelFit(measured.channel), RunOptions(lone_band="gamma"))
        bands = found.channel.bands
        tuned[kind] = bands.tail_ns if bands and bands.neutron and not found.obstacle else None
    stored = cell.bar.gates_ns[cell.channels.index(address) :] if cell.bar else ()
    has_tail = stored and len(stored[0]) == 4 and stored[0][3] <= gates.end_ns
    return tuned[kind] or ((stored[0][2], stored[0][3]) if has_tail else None)


def with_scale(measured: ChannelSample, check_runs: CheckRuns | None) -> ChannelFit:
    """Return a channel with its energy scale, from check sources or else from the detector.

    Parameters
    ----------
    measured
        One channel's share of the run's sample.
    check_runs
        The opened check-source runs, if there are any.
    """
    if check_runs:
        return calibrate_channel(measured, check_runs)
    channel = measured.channel
    if channel.calibration and not measured.has_waveforms and measured.charge is None:
        warning = "The list has light but no charge, so the detector's calibration is not applied."
        return ChannelFit(channel, warnings=(warning,))
    channel, warnings = stored_calibration(measured)
    return ChannelFit(channel, warnings=warnings)


def _with_bands(measured: ChannelSample, scaled: ChannelFit, options: RunOptions) -> ChannelFit:
    channel, warnings = scaled.channel, scaled.warnings
    tail_ns = measured.first_tail_ns if measured.has_waveforms or measured.run.detector else None
    events = measured.psd_sample(tail_ns)
    if events is None:
        return replace(scaled, channel=channel.model_copy(update={"bands": None}))
    known = channel.bands
    if known and (known.axis, known.tail_ns) != (events.axis, events.tail_ns):
        known = None
    lone_band: Particle | None = "neutron" if options.neutrons_only else options.lone_band
    if known and known.gamma and known.neutron:
        if adapted := adapt_bands(known, events):
            channel = channel.model_copy(update={"bands": adapted})
            obstacle = None if lone_band else _why_gammas_are_missing(known, events)
            return replace(scaled, channel=channel, obstacle=obstacle)
        warnings += ("The detector file's bands do not match this run, so they were fitted again.",)
    try:
        bands = fit_bands(events, known, lone_band)
        if not (measured.has_waveforms or options.neutron_band):
            _require_tail_over_total(bands)
        if known and not known.neutron and bands.gamma and not lone_band:
            _require_gammas_below_cut(known, bands)
    except (FitError, MissingFactError) as error:
        return replace(scaled, channel=_with_tail(channel, tail_ns, None), obstacle=error)
    if bands.gamma and bands.neutron:
        bands = _tuned(measured, bands)
        channel = _with_tail(channel, bands.tail_ns, bands)
    return replace(scaled, channel=channel.model_copy(update={"bands": bands}), warnings=warnings)


def _with_screened_bands(
    whole: ChannelSample, clean: ChannelSample, scaled: ChannelFit, options: RunOptions
) -> ChannelFit:
    """Fit the bands to ``clean``, which lacks the pulsers of ``whole``, and check them."""
    fit, known = _with_bands(clean, scaled, options), scaled.channel.bands
    if fit.obstacle or not (bands := fit.channel.bands):
        return fit
    try:
        checked = screened(whole, bands, has_spots=bool(clean.pulsers))
    except FitError as error:
        return replace(fit, obstacle=error)
    events = np.count_nonzero(clean.flags == 0)
    if events < SHORT_RUN_EVENTS and not bands.neutron and bands is not known:
        blind_spot = (
            f"the {events} usable events of {fit.channel.label} are too few to show two PSD "
            "bands, and match no calibration's gamma band"
        )
        fit = replace(fit, blind_spots=(*fit.blind_spots, blind_spot))
    return replace(fit, channel=fit.channel.model_copy(update={"bands": checked}))


def _why_gammas_are_missing(known: Bands, events: PsdSample) -> MissingFactError | None:
    """Gammas whose shape has changed can fill a stored neutron band, and leave their own empty."""
    gammas = known.model_copy(update={"neutron": None})
    if events.usable.sum() < MIN_EVENTS or has_gammas_at(gammas, events.size, events.psd):
        return None
    try:
        fit_bands(events, known)
    except MissingFactError as error:
        return error
    return None


def _tuned(measured: ChannelSample, bands: Bands) -> Bands:
    gates = measured.channel.gates
    if not (measured.profiles and gates and gates.tail_start_ns is None):
        return bands
    tail_ns = tune_tail_gate(measured.profiles, bands, gates)
    events = measured.psd_sample(tail_ns)
    if events is None or tail_ns == bands.tail_ns:
        return bands
    tuned = fit_bands(events, lone_band="gamma")
    return tuned if tuned.neutron else bands


def _with_tail(
    channel: Channel, tail_ns: tuple[float, float] | None, bands: Bands | None
) -> Channel:
    gates = channel.gates.with_tail(tail_ns) if channel.gates and tail_ns else channel.gates
    return channel.model_copy(update={"gates": gates, "bands": bands})


def _require_gammas_below_cut(known: Bands, bands: Bands) -> None:
    if passes_cut(known, bands):
        raise FitError(
            "the lowest band lies so far below the calibration's gamma band that gammas would "
            "count as neutrons. Either it comes from a pulser or LED, or the pulses have changed "
            "shape since the calibration; remove the cause, or calibrate again"
        )


def _require_tail_over_total(bands: Bands) -> None:
    if bands.gamma and bands.neutron and np.median(bands.gamma.mean) > _HIGHEST_GAMMA_PSD:
        raise MissingFactError(
            f"both bands lie above {_HIGHEST_GAMMA_PSD} in PSD, which is unlike tail over total; "
            "either the short gate is too short for this scintillator, or the column runs the "
            "other way: say which band is the neutrons with --neutron-band upper or lower"
        )
