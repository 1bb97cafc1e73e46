"""A run fitted as far as its bands, and measured together with its labelled events."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.detector.classifiers import FeatureClassifier, Filter
from neutronid.core.detector.layout import Channel
from neutronid.core.errors import FitError, InputError, MissingFactError, NeutronidError, concerning
from neutronid.core.events import Events, Waveforms
from neutronid.core.flags import Flag
from neutronid.core.labels import Labels
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.progress import Progress
from neutronid.core.runs import Run
from neutronid.measurement.opening import open_path
from neutronid.psd.bands.probability import neutron_log_odds
from neutronid.psd.classifiers.filter import filter_times_ns
from neutronid.psd.classifiers.ksigma import fit_cubics, k_sigma_labels
from neutronid.psd.evaluation.labelled import LabelledChannel, Pulses, gamma_run_weights
from neutronid.pulses.measuring import Profiles, PulseMeter
from neutronid.reduction.fitting.channel_sample import ChannelSample
from neutronid.reduction.fitting.check_sources import CheckRun, open_check_run, under_same_gates
from neutronid.reduction.fitting.fit import DetectorFit, fit
from neutronid.reduction.selection import AnyBatch, Sample, Selection
from neutronid.training.labelling import (
    LabelSource,
    labelled_sample,
    stated_labels,
    with_label_column,
)

Result = TypeVar("Result")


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
    def open(
        cls,
        path: Origin,
        options: RunOptions,
        source: LabelSource,
        gamma_path: Origin | None,
        progress: Progress,
    ) -> "LabelledRun":
        """Open a run, fit its detector, and gather its labelled events.

        Parameters
        ----------
        path
            The run's file or folder.
        options
            What the user has stated about the run.
        source
            Where the labels come from: a table, a column's name, ``"tof"``, weights, or None.
        gamma_path
            A run of gammas alone, in place of labels.
        progress
            Called with the task, the steps that are done and their total.
        """
        if source is not None and gamma_path:
            raise InputError("give --labels or --gamma-run, not both")
        run = open_path(path, with_label_column(options, source))
        if not isinstance(run, Run):
            raise InputError("is a spectrum, with no pulses to classify", path)
        gamma_run = open_check_run("gamma", gamma_path, options) if gamma_path else None
        with concerning(path):
            selection = Selection(run, options)
            sample = selection.sample()
            fitted = fit(run, sample, options)
            labels = None if source is None else stated_labels(selection, source, progress)
            labelled = labelled_sample(selection, labels) if labels else {}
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
    wanted = times_ns, windows_ns, stated.rough_ns if isinstance(stated, Filter) else lead.rough_ns
    return Profiles.joined(
        [
            meter.profiles([b for b in batches if isinstance(b, Waveforms)], *wanted)
            for meter, batches in runs
            if meter
        ]
    )
