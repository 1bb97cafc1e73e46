"""A fitted run with its labels, from a table, a column, time of flight or a gamma run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.classifiers import Estimator, FeatureClassifier, Filter
from neutronid.core.detector.layout import Channel
from neutronid.core.errors import FitError, InputError, MissingFactError, NeutronidError, concerning
from neutronid.core.events import Events, Labels, Waveforms
from neutronid.core.flags import Flag
from neutronid.core.options.run import RunOptions
from neutronid.core.options.values import PathText
from neutronid.core.origin import Origin
from neutronid.core.progress import Progress
from neutronid.core.runs import Run
from neutronid.formats.lists.labels import as_labels, read_labels
from neutronid.measurement.opening import open_path
from neutronid.measurement.reduce import reduce_run
from neutronid.psd.bands.probability import neutron_log_odds
from neutronid.psd.classifiers.filter import filter_times_ns
from neutronid.psd.classifiers.ksigma import fit_cubics, k_sigma_labels
from neutronid.psd.evaluation.labelled import LabelledChannel, Pulses, gamma_run_weights
from neutronid.pulses.measuring import Profiles, PulseMeter
from neutronid.reduction.fitting.channel_sample import ChannelSample
from neutronid.reduction.fitting.check_sources import CheckRun, open_check_run, under_same_gates
from neutronid.reduction.fitting.fit import DetectorFit, fit
from neutronid.reduction.selection import AnyBatch, Sample, Selection

Result = TypeVar("Result")

LabelSource: TypeAlias = PathText | Labels | None
TIME_OF_FLIGHT = "tof"
_MOST_EVENTS = 1 << 18
"""This and the number of samples below bound the memory of labelled waveforms, to 256 MiB at 16
bits."""
_MOST_VALUES = 1 << 27


@dataclass(frozen=True, eq=False)
class TrainingInput:
    """A run to train or to judge classifiers on, and the source of its labels."""

    path: Origin
    options: RunOptions
    labels: LabelSource
    """A table, a column's name, ``"tof"``, weights, or None."""
    gamma_run: Origin | None
    """A run of gammas alone, in place of labels."""
    progress: Progress


@dataclass(frozen=True, eq=False)
class LabelledRun:
    """A run's sample, its fitted detector, and whatever labels its events."""

    run: Run
    sample: Sample
    fitted: DetectorFit
    labels: Labels | None
    labelled: Sample
    gamma_run: CheckRun | None

    @classmethod
    def open(cls, given: TrainingInput, psd: PathText | Estimator | None) -> "LabelledRun":
        """Open a run, fit its detector, and gather its labelled events.

        Parameters
        ----------
        given
            The run and the source of its labels.
        psd
            The classifier to fit the detector with, in place of the one in the options.
        """
        path, options, source = given.path, replace(given.options, psd=psd), given.labels
        if source is not None and given.gamma_run:
            raise InputError("give --labels or --gamma-run, not both")
        run = open_path(path, _with_label_column(options, source))
        if not isinstance(run, Run):
            raise InputError("is a spectrum, with no pulses to classify", path)
        gamma_run = open_check_run("gamma", given.gamma_run, options) if given.gamma_run else None
        with concerning(path):
            selection = Selection(run, options)
            sample = selection.sample()
            fitted = fit(run, sample, options)
            labels = None if source is None else _stated_labels(selection, source, given.progress)
            labelled = _labelled_sample(selection, labels) if labels else {}
        return cls(run, sample, fitted, labels, labelled, gamma_run)

    @property
    def labelled_by(self) -> str:
        """Where the labels come from, in words for a report."""
        if self.gamma_run:
            return f"the gamma run {self.gamma_run.run.path.resolve().name}"
        return self.labels.origin if self.labels else "kSigma"

    def each_channel(
        self, work: Callable[[LabelledChannel], Result]
    ) -> tuple[tuple[Result, ...], list[str]]:
        """Do some work on every channel, and raise an error only if it fails on all.

        Parameters
        ----------
        work
            Called with each channel's labelled pulses.

        Returns
        -------
        The results, and warnings that name the channels that gave none.
        """
        results, failures = [], dict[str, NeutronidError]()
        with concerning(self.run.path):
            for address, channel in self._channels():
                try:
                    if address in self.fitted.obstacles:
                        raise self.fitted.obstacles[address]
                    results.append(work(self._labelled(channel)))
                except (FitError, MissingFactError) as error:
                    failures[channel.label.capitalize()] = error
            if not results:
                raise next(
                    iter(failures.values()), FitError("has no channel that is classified alone")
                )
        left_out = (f"{label} is left out: {error}." for label, error in failures.items())
        of_gammas = self.gamma_run.warnings if self.gamma_run else ()
        return tuple(results), [*self.run.warnings, *of_gammas, *self.fitted.warnings, *left_out]

    def _channels(self) -> Iterator[tuple[tuple[int, int], Channel]]:
        for address in self.sample:
            if self.fitted.detector.is_only_timed(address):
                continue
            known = self.fitted.detector.channel_at(address)
            yield address, known or Channel(board=address[0], channel=address[1])

    def _labelled(self, channel: Channel) -> LabelledChannel:
        bands, batches = channel.bands, self.sample[channel.address]
        if not (bands and bands.gamma and bands.neutron):
            raise FitError("it does not show both a neutron and a gamma band in PSD")
        measured = ChannelSample(self.run, batches, channel, self.fitted.detector.sample_ns)
        pool = _pulses(channel, [(measured.meter, batches)])
        cubics = fit_cubics(bands, pool.size)
        labelled = pool = replace(pool, weights=k_sigma_labels(cubics, pool.size, pool.psd).T)
        if self.gamma_run:
            with concerning(self.gamma_run.run.path):
                gammas = under_same_gates(self.gamma_run, measured)
                if gammas.has_waveforms != measured.has_waveforms:
                    raise InputError("must hold waveforms if, and only if, the run does")
            labelled = _pulses(channel, [(measured.meter, batches), (gammas.meter, gammas.batches)])
            is_gamma_run = labelled.record >= sum(map(len, batches))
            weights = gamma_run_weights(labelled.size, is_gamma_run, bands)
            labelled, batches = replace(labelled, weights=weights), [*batches, *gammas.batches]
        elif self.labels:
            if not (batches := self.labelled.get(channel.address, [])):
                raise FitError("none of its events has a label")
            labelled = _pulses(channel, [(measured.meter, batches)])
            neutron, gamma = self.labels.weights_of(labelled.event_index)
            labelled = replace(labelled, weights=np.column_stack([gamma, neutron]))
        if labelled is not pool:
            labelled = labelled.select(np.flatnonzero(labelled.weights.any(axis=1)))
        if not len(labelled.psd):
            raise FitError("too few events have labels: none of them could be measured")
        records = [batch for batch in batches if isinstance(batch, Waveforms)]
        return LabelledChannel(
            channel=channel,
            bands=bands,
            meter=measured.meter,
            pool=pool,
            labelled=labelled,
            records=records,
        )


def _pulses(
    channel: Channel, runs: Sequence[tuple[PulseMeter | None, Sequence[AnyBatch]]]
) -> Pulses:
    """The unflagged events of one or more runs, each with the meter that suits its records."""
    assert channel.bands
    batches = [batch for _, each in runs for batch in each]
    profiles = None
    charge: Floats | None
    if runs[0][0] and channel.tail_ns:
        profiles = _profiles(channel, runs)
        charge, light, flags = profiles.charge, None, profiles.flags
        psd = profiles.psd(channel.tail_ns)
    else:
        first, *rest = (replace(each, extra={}) for each in batches if isinstance(each, Events))
        events = first.followed_by(*rest)
        assert events.psd is not None
        charge, light, psd = events.charge, events.light_mevee, events.psd
        flags = events.flags & ~np.uint16(Flag.BEYOND_BANDS)
    if channel.calibration and charge is not None:
        light = channel.calibration.light_mevee(charge, 0.5)
    size = light if charge is None else charge
    assert size is not None
    pulses = Pulses(
        event_index=np.concatenate([batch.event_index for batch in batches]),
        record=np.arange(len(psd)),
        size=size,
        light_mevee=light,
        psd=psd,
        profiles=profiles,
        weights=np.zeros((len(psd), 2)),
    )
    return pulses.select(np.isfinite(neutron_log_odds(channel.bands, size, psd, flags)[0]))


def _profiles(
    channel: Channel, runs: Sequence[tuple[PulseMeter | None, Sequence[AnyBatch]]]
) -> Profiles:
    """With all that any method needs. The first run's pulses set the times."""
    lead, stated = runs[0][0], channel.classifier
    assert lead and channel.tail_ns
    times_ns = [*channel.tail_ns, *filter_times_ns(lead), *lead.windows_ns]
    if isinstance(stated, Filter):
        times_ns += [*stated.times_ns, *(stated.bands.tail_ns or ())]
    windows_ns = stated.windows_ns if isinstance(stated, FeatureClassifier) else lead.windows_ns
    lengths = (b.samples.shape[1] for _, each in runs for b in each if isinstance(b, Waveforms))
    rough_ns, late_ns = lead.rough_ns, lead.late_ns(min(lengths))
    if isinstance(stated, Filter):
        rough_ns, late_ns = stated.rough_ns, stated.late_ns or late_ns
        if stated.noise_adc is None:
            runs = [(meter and replace(meter, run_noise_adc=None), each) for meter, each in runs]
    wanted = times_ns, windows_ns, rough_ns, late_ns
    return Profiles.joined(
        [
            meter.profiles([b for b in batches if isinstance(b, Waveforms)], *wanted)
            for meter, batches in runs
            if meter
        ]
    )


def _label_file(source: LabelSource) -> Path | None:
    """Return the file that holds the labels, or None if they are not in one.

    A name with no ending, and no file of its own, is that of a column.

    Parameters
    ----------
    source
        Where the labels come from: a table, a column's name, ``"tof"``, weights, or None.
    """
    if source is None or isinstance(source, Labels) or source == TIME_OF_FLIGHT:
        return None
    path = Path(source)
    is_column = isinstance(source, str) and source == path.stem and not path.is_file()
    return None if is_column else path


def _with_label_column(options: RunOptions, source: LabelSource) -> RunOptions:
    """Return the options, set to read the column of labels if the source names one.

    Parameters
    ----------
    options
        What the user has stated about the run.
    source
        Where the labels come from: a table, a column's name, ``"tof"``, weights, or None.
    """
    if isinstance(source, str) and source != TIME_OF_FLIGHT and not _label_file(source):
        return replace(options, columns={**options.columns, "label": source})
    return options


def _stated_labels(selection: Selection, source: LabelSource, progress: Progress) -> Labels:
    """Read or compute the labels that the user has asked for.

    Parameters
    ----------
    selection
        The run, and the part of it that is wanted.
    source
        Where the labels come from: a table, a column's name, ``"tof"``, weights, or None.
    progress
        Called with the task, the steps that are done and their total.
    """
    if isinstance(source, Labels):
        return source
    if source == TIME_OF_FLIGHT:
        return _time_of_flight_labels(selection, progress)
    if path := _label_file(source):
        return read_labels(path, selection.run.events)
    indices, values = [], []
    for batch in selection.batches(selection.span):
        if "label" not in batch.extra:
            raise InputError(f"has no column {source!r} of labels, nor is there such a file")
        indices.append(batch.event_index)
        values.append(batch.extra["label"])
    return as_labels(np.concatenate(indices), np.concatenate(values), f"the column {source}")


def _time_of_flight_labels(selection: Selection, progress: Progress) -> Labels:
    """The tags rest on times alone: no pulse shape enters, except in finding the gamma flash."""
    found = reduce_run(selection.run, selection.options, progress).reduction.coincidences
    if found is None or found.kind != "start_stop":
        raise MissingFactError(
            "tags need a start: give --start-channel, or the list's time of flight with "
            "--column tof_ns=NAME"
        )
    if (tags := found.tags) is None:
        raise FitError(
            f"the gamma flash was not found among {found.found:,} coincidences, so there are "
            "no tags; count longer, or give the cell's time_offset_ns in the detector file"
        )
    event_index, rows = np.unique(tags.event_index, return_inverse=True)
    gamma, neutron = (
        np.bincount(rows, tags.weight * (tags.label == label)).astype(np.float64)
        for label in (0, 1)
    )
    return Labels(event_index=event_index, neutron=neutron, gamma=gamma, origin="time of flight")


def _labelled_sample(selection: Selection, labels: Labels) -> Sample:
    """Return the labelled events by channel, however rare they are, up to a bounded number.

    Parameters
    ----------
    selection
        The run, and the part of it that is wanted.
    labels
        The labels of the run's events.
    """
    most = min(_MOST_EVENTS, _MOST_VALUES // (selection.run.samples_per_event or 1))
    listed = len(labels.event_index)
    rows = np.sort(np.random.default_rng(0).choice(listed, min(listed, most), replace=False))
    wanted = labels.event_index[rows]
    sample: Sample = {}
    for batch in selection.batches(selection.span):
        kept = batch.select(np.flatnonzero(np.isin(batch.event_index, wanted)))
        for address, own in kept.by_channel().items():
            sample.setdefault(address, []).append(kept.select(own))
    return sample
