"""Following a run while it is written, until it has said enough or is over."""

import gc
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from neutronid.core.detector.layout import Detector
from neutronid.core.errors import FitError, InputError, MissingFactError, NeutronidError, concerning
from neutronid.core.options.fit import WatchOptions
from neutronid.core.progress import Progress
from neutronid.core.runs import Run
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.formats.growing import Growth
from neutronid.formats.memory import files_among
from neutronid.inference.identify import Identifier, Request, verdict_of
from neutronid.inference.result import Identification
from neutronid.measurement.measure import Measured, background_spectra, check_background
from neutronid.measurement.opening import open_path
from neutronid.measurement.reduce import claim, stage_reduction
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.reduction.result import Reduction
from neutronid.reduction.selection import Selection
from neutronid.reduction.summary import Summary
from neutronid.runtime.outputs import EVENTS_NAME, REPORT_NAME, RESULT_NAME, Outputs
from neutronid.watching import stopping
from neutronid.watching.reduction import LiveReduction, Snapshot
from neutronid.watching.result import Ending, Watch

_PATIENCE_S = 5.0
"""The wait for a file that is caught half written, and for the last events after the run's end is
noted. Like the times below, it is a judgement of delay against wasted work."""
_DOUBT_S = 60.0
"""The wait for more events if the noted length of the run disagrees with its time stamps."""
_SHOWN_VERDICT_S = 30.0
"""Between two looks, the verdict on display is renewed this often."""
_PAGE_S = 4.0
"""The least time between two drawings of the page."""
_PAGE_SHARE = 0.2
"""The largest share of the time that goes to drawing the page."""


@dataclass(frozen=True)
class Publisher:
    """Where the state of a watch goes."""

    output: Path | None
    overwrite: bool
    page: Callable[[Watch], str]
    finish: Callable[[Watch, Outputs | None], Watch]
    """Completes the last state, and stages its files apart from the page."""
    on_update: Callable[[Watch], None]


def watch_path(
    path: Path, request: Request, options: WatchOptions, publisher: Publisher, progress: Progress
) -> Watch:
    """Follow a growing run until its verdict is confident or it ends; return the last state.

    Parameters
    ----------
    path
        The run's file or folder.
    request
        The candidates, and how to reduce and fit the run.
    options
        When to stop, and how often to look for new events.
    publisher
        Where each new state goes.
    progress
        Is told how far the work has come.
    """
    run_options = request.run_options
    channels = (stated_detector(run_options.detector) or Detector()).channels
    if any(channel.calibration and channel.calibration.end_gain_ratio for channel in channels):
        raise InputError("the detector's end_gain_ratio is for a finished run; delete that line")
    check_background(path, request.background, run_options)
    identifier = Identifier.load(request, progress)
    if all(template.is_background for template in identifier.bank.templates):
        raise MissingFactError("there are no candidates: give --bank FILE or --scintillator NAME")
    with ExitStack() as stack:
        outputs, names = None, [REPORT_NAME, RESULT_NAME]
        if publisher.output:
            inputs = [*([path] if path.is_file() else []), *request.files]
            inputs += [folder / EVENTS_NAME for folder in files_among(request.background)]
            check_runs, overwrite = identifier.check_runs, publisher.overwrite
            outputs = stack.enter_context(
                claim(publisher.output, "watch", inputs, run_options, check_runs, overwrite, names)
            )
        scratch = outputs.scratch if outputs else stack.enter_context(TemporaryDirectory())
        live = LiveReduction(identifier.check_runs, Path(scratch), keeps_parts=bool(outputs))
        state = Watch(name=path.resolve().name, options=options)
        with concerning(path):
            return _Watcher(path, identifier, live, outputs, publisher, progress, state).run()


@dataclass(eq=False)
class _Watcher:
    path: Path
    identifier: Identifier
    live: LiveReduction
    outputs: Outputs | None
    publisher: Publisher
    progress: Progress
    state: Watch
    growth: Growth = field(default_factory=Growth)
    events: int = 0
    grew_at: float = field(default_factory=time.monotonic)
    failing_since: float = math.inf
    fit_at_events: int = 0
    look_at_neutrons: int = stopping.FIRST_LOOK
    judged_at: float = -math.inf
    needed: float | None = None
    """The usable neutrons at which it is expected to stop."""
    objection: str | None = None
    """Why the last look gave no verdict."""
    page_at: float = -math.inf
    background: tuple[int, tuple[Spectrum, ...]] = (0, ())

    def run(self) -> Watch:
        ending: Ending | None = None
        try:
            while True:
                started = time.monotonic()
                if ending := self._poll_with_retries():
                    break
                self._publish()
                time.sleep(max(started + self.state.options.interval_s - time.monotonic(), 0))
        except KeyboardInterrupt:
            if self.live.snapshot is None:
                raise
        except NeutronidError as error:
            if self.state.written:
                self.state = replace(self.state, ending="failed", waiting=str(error))
                self._write_page()
            raise
        return self._ended(ending or "interrupted")

    def _poll_with_retries(self) -> Ending | None:
        """A fault counts only if it lasts: a file may be caught half written."""
        try:
            ending = self._poll()
        except NeutronidError as error:
            self.failing_since = min(self.failing_since, time.monotonic())
            # A folder is there before its lists are, and they may be long in coming.
            is_early = self.path.is_dir() and not self.events and isinstance(error, InputError)
            limit_s = min(self.state.options.idle_s, math.inf if is_early else _PATIENCE_S)
            if self.growth.is_over or time.monotonic() - self.failing_since >= limit_s:
                raise
            if not self.live.snapshot:
                self.state = replace(self.state, waiting=str(error))
            return None
        self.failing_since = math.inf
        return ending

    def _poll(self) -> Ending | None:
        run = self._open()
        if run.events != self.events:
            self.events, self.grew_at = run.events, time.monotonic()
        elif time.monotonic() - self.grew_at >= min(self._quiet_s(run), self.state.options.idle_s):
            self.growth.is_over = True
            self._reduce(self._open())
            return "idle" if run.real_time_s is None else "finished"
        summary = self._reduce(run)
        return "confident" if summary and self._judge(summary.reduction) else None

    def _quiet_s(self, run: Run) -> float:
        """CoMPASS notes the run's length as it stops. WaveDump leaves no such sign."""
        if run.real_time_s is None or not run.events:
            return math.inf
        stamps_s = self.live.snapshot.stamps_s if self.live.snapshot else None
        span_s = stamps_s[1] - stamps_s[0] if stamps_s else run.real_time_s
        # A note that does not match may be left from an earlier run of the same name.
        is_doubtful = abs(span_s - run.real_time_s) > 0.1 * run.real_time_s + 2
        return _DOUBT_S if is_doubtful else _PATIENCE_S

    def _open(self) -> Run:
        with self.growth.opening():
            run = open_path(self.path, self.identifier.request.run_options)
        if not isinstance(run, Run) or run.detector:
            self.growth.is_over = True
            raise InputError("is not a run that grows; `identify` reads it")
        return run

    def _reduce(self, run: Run) -> Summary | None:
        is_over = self.growth.is_over
        if run.events <= self.fit_at_events and not (is_over or self.live.snapshot):
            self.state = replace(self.state, waiting=self.state.waiting or "no events have come")
            return None
        try:
            selection = Selection(run, self.identifier.request.run_options)
            snapshot = self.live.update(selection, is_over, self.progress)
            summary = self.live.summary(snapshot, self.progress)
            if not summary.obstacle:
                self._background(summary.reduction)
        except FitError as error:
            # More events may cure the run's own faults, but not those of a check source.
            if is_over or error.path not in (None, self.identifier.request.background):
                raise
            self.fit_at_events = int(1.2 * run.events)
            self.state = replace(self.state, waiting=str(error))
            return None
        self.state = replace(
            self.state,
            reduction=summary.reduction,
            waiting=summary.obstacle.cause if summary.obstacle else self.objection,
            rates=self.live.rates(snapshot),
            fits=self.live.fits,
            fitted_events=snapshot.fitted_events,
            is_frozen=snapshot.is_frozen,
        )
        return None if summary.obstacle else summary

    def _judge(self, reduction: Reduction) -> bool:
        """Whether to stop. Verdicts between two looks are only shown."""
        options, measurement = self.state.options, reduction.measurement
        neutrons, confidence = stopping.usable_neutrons(measurement), options.confidence
        is_look = neutrons >= self.look_at_neutrons
        is_old = time.monotonic() - self.judged_at >= _SHOWN_VERDICT_S
        if is_look or (is_old and self.grew_at > self.judged_at):
            self.look_at_neutrons = max(stopping.next_look(neutrons), self.look_at_neutrons)
            self.judged_at = time.monotonic()
            judge = partial(self._verdict, reduction, cross_checks=False)
            try:
                result = judge(measurement)
            except NeutronidError as error:
                self.objection = error.cause
                self.state = replace(self.state, waiting=error.cause, identification=None)
                return False
            self.state, self.objection = replace(self.state, identification=result), None
            if not stopping.is_confident(result, confidence):
                self.needed = stopping.neutrons_needed(result, measurement, judge, confidence)
            elif is_look and not options.keep_going:
                return True
            else:
                self.needed = 0 if options.keep_going else self.look_at_neutrons
        self.state = replace(self.state, time_needed_s=self._time_needed_s(neutrons, reduction))
        return False

    def _time_needed_s(self, neutrons: int, reduction: Reduction) -> float | None:
        rates = self.state.rates
        if self.needed is None or not (rates and rates.neutrons_per_s and neutrons):
            return None
        usable_per_s = rates.neutrons_per_s * neutrons / max(reduction.neutrons, 1)
        return max(self.needed - neutrons, 0) / usable_per_s

    def _verdict(
        self, reduction: Reduction, measurement: Measurement, cross_checks: bool
    ) -> Identification:
        request = self.identifier.request
        measured = Measured(replace(measurement, background=self._background(reduction)), reduction)
        if not cross_checks:
            request = replace(request, fit_options=replace(request.fit_options, cross_checks=False))
        # The last fit left large arrays in reference cycles, which Python is slow to look for.
        gc.collect()
        return verdict_of([self.path], [measured], self.identifier.bank, request)

    def _background(self, reduction: Reduction) -> tuple[Spectrum, ...]:
        """Classified afresh after each fit."""
        request = self.identifier.request
        if request.background and self.background[0] != self.live.fits:
            path, options = request.background, request.run_options
            spectra = background_spectra(path, reduction, options, self.progress)
            self.background = self.live.fits, spectra
        return self.background[1]

    def _publish(self) -> None:
        self.publisher.on_update(self.state)
        started = time.monotonic()
        if self.outputs and self.state.reduction and started >= self.page_at:
            # On Windows a browser may hold the page. A lasting fault is reported at the end.
            with suppress(InputError):
                self._write_page()
            self.page_at = started + max((time.monotonic() - started) / _PAGE_SHARE, _PAGE_S)

    def _write_page(self) -> None:
        if self.outputs:
            self.outputs.text(REPORT_NAME, self.publisher.page(self.state))
            self.state = replace(self.state, written=self.outputs.commit())

    def _ended(self, ending: Ending) -> Watch:
        """The events are written even where no verdict can be had."""
        snapshot = self.live.snapshot
        assert snapshot, "a watch without events ends in an error"
        summary = self._last_summary(snapshot)
        result, failure = None, summary.obstacle
        if not failure:
            try:
                result = self._verdict(summary.reduction, summary.reduction.measurement, True)
            except NeutronidError as error:
                failure = error
        is_sure = result and stopping.is_confident(result, self.state.options.confidence)
        self.state = replace(
            self.state,
            ending=ending,
            waiting=failure.cause if failure else None,
            reduction=summary.reduction,
            identification=result,
            time_needed_s=0.0 if is_sure else self.state.time_needed_s or None,
        )
        self.state = self.publisher.finish(self.state, self.outputs)
        self._write_page()
        if failure:
            raise failure
        return self.state

    def _last_summary(self, snapshot: Snapshot) -> Summary:
        if not self.outputs:
            return self.live.summary(snapshot, self.progress, is_last=True)
        selection, follower = snapshot.selection, snapshot.follower
        supply = partial(follower.hand_over, selection.run)
        summary = stage_reduction(
            self.outputs, selection, snapshot.fitted, follower.job, self.progress, supply
        )
        return replace(summary, reduction=replace(summary.reduction, reused_events=0))
