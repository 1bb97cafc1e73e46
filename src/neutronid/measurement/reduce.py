"""A run to its spectra: fit, then stream, then sum up."""

import secrets
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from neutronid.core.detector.spectrometer import TimeOfFlight
from neutronid.core.errors import InputError, concerning
from neutronid.core.events import Events
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.progress import Progress, silent
from neutronid.core.runs import Run
from neutronid.formats.lists.pairs import holds_pairs
from neutronid.formats.memory import files_among
from neutronid.formats.spectra.csv_file import write_spectrum
from neutronid.formats.stored.coincidences import Destination, write_pair_counts
from neutronid.formats.stored.detector import write_detector
from neutronid.formats.stored.event_table import as_table
from neutronid.formats.stored.events import (
    assemble,
    neutrons_in,
    stored_table,
    with_manifest,
)
from neutronid.formats.stored.manifest import Manifest
from neutronid.measurement.opening import open_path
from neutronid.reduction.drift.summary import with_drift
from neutronid.reduction.fitting.check_sources import CheckRuns
from neutronid.reduction.fitting.fit import DetectorFit, fit
from neutronid.reduction.result import Reduction
from neutronid.reduction.selection import Selection
from neutronid.reduction.streaming.applying import RunSpan
from neutronid.reduction.streaming.stream import Job, Streamed, job_key, parts_folder, stream
from neutronid.reduction.summary import Summary, summarise
from neutronid.runtime import outputs as names
from neutronid.runtime.executors import map_in_order
from neutronid.runtime.ledger import current_ledger
from neutronid.runtime.outputs import Outputs, writing

_CHANGED = "has changed since it was reduced, so its events are lost; reduce it again"


@dataclass(frozen=True)
class Extras:
    """Files that a caller adds to those of a reduction, such as its report."""

    names: Sequence[str] = ()
    stage: Callable[[Reduction, Outputs], Reduction] = lambda reduction, outputs: reduction


@dataclass(frozen=True, eq=False)
class EventReplay:
    """All that it takes to give a reduction's events again. It holds no event itself."""

    path: Origin
    job: Job
    manifest: Manifest
    file_states: tuple[tuple[int, int], ...]
    """As `file_states` gave them when the run was reduced."""
    stored: Path | None = None
    """The event list that the reduction wrote, if it wrote one."""

    def __call__(self) -> pa.Table:
        """Return the stored events while they are this job's, and else measure the run again."""
        if self.stored and (table := stored_table(self.stored, self.manifest.job_key)) is not None:
            return with_manifest(table, self.manifest)
        with concerning(self.path):
            options = replace(self.job.reader.options, scheduler=None)
            run = open_path(self.path, options)
            if not isinstance(run, Run) or _file_states(run) != self.file_states:
                raise InputError(_CHANGED)
            pieces = Selection(run, options).pieces()
            parts = map_in_order(self.job.classified_events, pieces, threads=options.threads)
            table = pa.concat_tables(as_table(batch) for part in parts for batch in part)
            table = with_manifest(table, self.manifest)
            # All that can show a change to data in memory.
            if neutrons_in(table) != self.manifest.neutrons:
                raise InputError(_CHANGED)
            return table


def _file_states(run: Run) -> tuple[tuple[int, int], ...]:
    """Return the size in bytes and the time of the last change, in ns, of each file of a run.

    Parameters
    ----------
    run
        The run, which has no files if it is in memory.
    """
    return tuple((state.st_size, state.st_mtime_ns) for state in map(Path.stat, run.files))


def prepare(
    selection: Selection, check_runs: CheckRuns | None, keep_bands: bool = False
) -> tuple[DetectorFit, Job]:
    """Fit the detector to a sample of the run, and return the fit and the job that applies it.

    Parameters
    ----------
    selection
        The run, and which of its events are wanted.
    check_runs
        The check-source runs, where they are open already.
    keep_bands
        Whether to keep the detector's PSD bands as they are, as a background needs.
    """
    run, options, sample = selection.run, selection.options, selection.sample()
    fitted = fit(run, sample, options, keep_bands, check_runs)
    is_timed = any(isinstance(b[0], Events) and b[0].tof_ns is not None for b in sample.values())
    if is_timed and not fitted.detector.time_of_flight:
        timed = fitted.detector.model_copy(update={"time_of_flight": TimeOfFlight()})
        fitted = replace(fitted, detector=timed)
    keeps_light = run.detector and not (options.calibration or options.detector)
    span = None if keeps_light else RunSpan.around(selection) or RunSpan.of(sample)
    return fitted, Job(selection.reader, fitted.detector, span)


def conclude(
    selection: Selection,
    fitted: DetectorFit,
    streamed: Streamed,
    progress: Progress,
    pairs_path: Destination = None,
) -> Summary:
    """Sum up a streamed run, with a second pass where its detector needs coincidences.

    Parameters
    ----------
    selection
        The run, and which of its events are wanted.
    fitted
        The detector as it was fitted to the run's sample.
    streamed
        The tallies and the parts of the first pass.
    progress
        Called as the work advances.
    pairs_path
        Gives the path for the table of coincidences, if one is to be written.
    """
    if fitted.detector.needs_coincidences:
        from neutronid.coincidences.second_pass import second_pass

        summary = second_pass(selection, fitted, streamed, progress, pairs_path)
        reduction = summary.reduction
    else:
        summary = summarise(selection, fitted, streamed.tallies)
        reduction = with_drift(summary.reduction, streamed.tallies)
        if len(streamed.tallies) > 1 and streamed.segments:
            from neutronid.coincidences.multiplicity.run import pairs_of_channels

            pairs = pairs_of_channels(summary, fitted, streamed, progress)
            reduction = replace(reduction, measurement=replace(reduction.measurement, pairs=pairs))
    spectra = tuple(replace(each, dates=selection.dates) for each in reduction.measurement.spectra)
    reduction = replace(reduction, measurement=replace(reduction.measurement, spectra=spectra))
    return replace(summary, reduction=replace(reduction, reused_events=streamed.reused_events))


def reduce_run(
    run: Run,
    options: RunOptions,
    progress: Progress,
    check_runs: CheckRuns | None = None,
    keep_bands: bool = False,
) -> Summary:
    """Reduce an opened run, and keep none of its events.

    Parameters
    ----------
    run
        The run.
    options
        How to read and reduce it.
    progress
        Called as the work advances.
    check_runs
        The check-source runs, where they are open already.
    keep_bands
        Whether to keep the detector's PSD bands as they are, as a background needs.
    """
    with concerning(run.path):
        selection = Selection(run, options)
        fitted, job = prepare(selection, check_runs, keep_bands)
        # A cluster's workers see the working folder, but not this machine's temporary one.
        place = Path.cwd() if options.scheduler else None
        with (
            tempfile.TemporaryDirectory(prefix=".neutronid-", dir=place)
            if fitted.detector.may_have_pairs
            else nullcontext()
        ) as scratch:
            folder = Path(scratch) if scratch else None
            streamed = _stream_all(selection, replace(job, folder=folder), progress)
            summary = conclude(selection, fitted, streamed, progress)
        manifest = _manifest(selection, job, streamed, summary.reduction)
        return _with_replay(summary, selection, job, manifest)


def reduce_path(
    path: Origin,
    output: Path | None,
    options: RunOptions,
    progress: Progress = silent,
    *,
    check_runs: CheckRuns | None = None,
    overwrite: bool = False,
    extras: Extras = Extras(),
) -> Reduction:
    """Reduce a run or a table of coincidences. Earlier output goes only once all is computed.

    Parameters
    ----------
    path
        A path, or data in memory.
    output
        The folder for the events, the spectra and the detector, if they are wanted.
    options
        How to read and reduce it.
    progress
        Called as the work advances.
    check_runs
        The check-source runs, where they are open already.
    overwrite
        Whether files that are not neutronid's, or were edited, may be replaced.
    extras
        Further files for ``output``.
    """
    if options.detector and holds_pairs(path, options):
        return _reduce_table(path, output, options, overwrite, extras)
    run = open_path(path, options)
    if not isinstance(run, Run):
        raise InputError("is a spectrum already, with no events to reduce", path)
    if output is None:
        return reduce_run(run, options, progress, check_runs).reduction
    check_runs = check_runs or CheckRuns.open(options)
    more = [*extras.names]
    with claim(output, "reduce", run.files, options, check_runs, overwrite, more) as outputs:
        with concerning(run.path):
            selection = Selection(run, options)
            fitted, job = prepare(selection, check_runs)
        reduction = stage_reduction(outputs, selection, fitted, job, progress).reduction
        return replace(extras.stage(reduction, outputs), written=outputs.commit())


def _reduce_table(
    path: Origin, output: Path | None, options: RunOptions, overwrite: bool, extras: Extras
) -> Reduction:
    from neutronid.coincidences.double_scatter.table import reduce_table

    if output is None:
        return reduce_table(path, options)
    more = [*extras.names]
    with claim(output, "reduce", files_among(path), options, None, overwrite, more) as outputs:
        reduction = reduce_table(path, options, partial(outputs.path, names.COINCIDENCES_NAME))
        _stage_results(outputs, reduction, options.provenance(path))
        return replace(extras.stage(reduction, outputs), written=outputs.commit())


def claim(
    output: Path,
    command: str,
    files: Sequence[Path],
    options: RunOptions,
    check_runs: CheckRuns | None,
    overwrite: bool,
    more_names: list[str],
) -> AbstractContextManager[Outputs]:
    """Reserve a folder for the files of a reduction, and yield the place to stage them.

    Parameters
    ----------
    output
        The folder.
    command
        The command that writes there.
    files, options, check_runs
        The run's files, options and check sources. No input may be replaced.
    overwrite
        Whether files that are not neutronid's, or were edited, may be replaced.
    more_names
        Further files that the command writes.
    """
    inputs = [*files, *options.detector_files, *(check_runs.files if check_runs else ())]
    detector_name = names.DETECTOR_NAME
    # Editing the detector file where it was written, and running again, is the usual way.
    if (output / detector_name).resolve() in map(Path.resolve, inputs) and not overwrite:
        detector_name = names.USED_DETECTOR_NAME
    own = [names.EVENTS_NAME, detector_name, *names.SPECTRUM_NAMES.values()]
    own += [names.COINCIDENCES_NAME, names.PAIRS_NAME, *more_names]
    return writing(output, own, command, inputs=inputs, overwrite=overwrite)


def stage_reduction(
    outputs: Outputs,
    selection: Selection,
    fitted: DetectorFit,
    job: Job,
    progress: Progress,
    supply: Callable[[Path], None] | None = None,
) -> Summary:
    """Stream what is not done yet, and stage the events, the detector and the spectra.

    Parameters
    ----------
    outputs
        The place that `claim` gave.
    selection
        The run, and which of its events are wanted.
    fitted
        The detector as it was fitted to the run's sample.
    job
        The job that `prepare` gave.
    progress
        Called as the work advances.
    supply
        May put finished parts into the folder that it is given.
    """
    run = selection.run
    # Nothing tells whether data in memory are those of an earlier call, so they never resume.
    key = job_key(selection, job) if run.files else secrets.token_hex()
    with parts_folder(outputs, key) as folder:
        if supply:
            supply(folder)
        with concerning(run.path):
            streamed = _stream_all(selection, replace(job, folder=folder), progress)
            pairs_path = partial(outputs.path, names.COINCIDENCES_NAME)
            summary = conclude(selection, fitted, streamed, progress, pairs_path)
        manifest = _manifest(selection, job, streamed, summary.reduction, key)
        events = assemble(folder, manifest, outputs.path(names.EVENTS_NAME))
        outputs.adopt(names.EVENTS_NAME, events, spent=folder)
    _stage_results(outputs, summary.reduction, selection.options.provenance(run.path))
    stored = outputs.folder.absolute() / names.EVENTS_NAME
    with concerning(run.path):
        return _with_replay(summary, selection, job, manifest, stored)


def _manifest(
    selection: Selection, job: Job, streamed: Streamed, reduction: Reduction, key: str | None = None
) -> Manifest:
    run, spectra = selection.run, reduction.measurement.spectra
    return Manifest(
        parts=tuple(segment.part for segment in streamed.segments),
        detector=reduction.detector,
        first_time_ps=run.first_time_ps,
        live_time_s=reduction.live_time_s,
        live_time_origin=reduction.live_time_origin,
        blind_spots=next((each.blind_spots for each in spectra), run.blind_spots),
        warnings=next((each.warnings for each in spectra), ()),
        inputs=selection.options.provenance(run.path),
        job_key=key,
        neutrons=sum(tally.neutrons for tally in streamed.tallies.values()),
        whole_span=_whole_span(selection, job),
        dates=selection.dates,
    )


def _with_replay(
    summary: Summary, selection: Selection, job: Job, manifest: Manifest, stored: Path | None = None
) -> Summary:
    run = selection.run
    path = run.path.absolute() if isinstance(run.path, Path) else run.path
    replay = EventReplay(path, job, manifest, _file_states(run), stored)
    return replace(summary, reduction=replace(summary.reduction, replay=replay))


def _whole_span(selection: Selection, job: Job) -> tuple[int, int] | None:
    """What a list of a stretch must keep, if a drift is to be applied to it later."""
    span = job.span if job.span and selection.options.selects else RunSpan.around(selection)
    return (span.first, span.last) if span else None


def _stage_results(outputs: Outputs, reduction: Reduction, inputs: dict[str, Any]) -> None:
    is_input = names.USED_DETECTOR_NAME in outputs.names
    detector_name = names.USED_DETECTOR_NAME if is_input else names.DETECTOR_NAME
    write_detector(outputs.path(detector_name), reduction.detector, inputs)
    for spectrum in reduction.measurement.spectra:
        pairs = reduction.coincidences if spectrum.kind == "tof" else None
        path = outputs.path(names.SPECTRUM_NAMES[spectrum.kind])
        write_spectrum(path, spectrum, inputs, pairs.by_scintillator if pairs else None)
    if reduction.measurement.pairs:
        write_pair_counts(outputs.path(names.PAIRS_NAME), reduction.measurement.pairs, inputs)


def _stream_all(selection: Selection, job: Job, progress: Progress) -> Streamed:
    path, ledger = selection.run.path, current_ledger()

    def advance(task: str, done: int, total: int) -> None:
        if ledger:
            ledger.follow(path, done / total)
        progress(task, done, total)

    return stream(job, selection.pieces(), advance, f"Reading {path.name}")
