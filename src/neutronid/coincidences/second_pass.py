"""The second pass over a run's events: hits from bars, coincidences, and both spectra."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neutronid.coincidences import health
from neutronid.coincidences.bars.fit import Cells, dead_cells, fit_bars
from neutronid.coincidences.building.order import BEGINNING_PS, END_PS, Stretch
from neutronid.coincidences.building.pairs import STAMP_MARGIN_NS, listed_stops, starts_and_stops
from neutronid.coincidences.building.wiring import Address, Wiring, label_at
from neutronid.coincidences.double_scatter import array
from neutronid.coincidences.multiplicity.counting import PairCounter
from neutronid.coincidences.multiplicity.run import count_pairs
from neutronid.coincidences.start_stop.counting import StartStopCounter
from neutronid.coincidences.start_stop.flash import fit_flights, sample_pairs, search_reach_ns
from neutronid.coincidences.timeline import Timeline
from neutronid.core.arrays import Ints
from neutronid.core.coincidences import Coincidences, Columns, Pairs
from neutronid.core.errors import FitError, MissingFactError, NeutronidError
from neutronid.core.flags import Flag
from neutronid.core.progress import Progress
from neutronid.core.spectra import Spectrum
from neutronid.formats.stored.coincidences import Destination, appending
from neutronid.reduction.drift.summary import with_drift
from neutronid.reduction.fitting.fit import DetectorFit
from neutronid.reduction.result import Reduction
from neutronid.reduction.selection import Selection
from neutronid.reduction.spectrum.recoil import without_paired
from neutronid.reduction.streaming.applying import RunSpan
from neutronid.reduction.streaming.stream import Streamed, Tallies, add_tallies
from neutronid.reduction.summary import NO_SPECTRUM, Summary, summarise
from neutronid.runtime.executors import map_in_order

_TRIGGERED = (
    "The run recorded little else than coincidences, so its pulse heights are not those of the "
    "whole field, and no recoil spectrum is made of them."
)


@dataclass(frozen=True, eq=False)
class _Pass:
    """The run to go through, and where its pairs are written."""

    timeline: Timeline
    samples: Sequence[Columns]
    """Of the check sources and, last, of the run; none for a list that holds flight times."""
    singles: Tallies
    """Of the cells that have one channel."""
    progress: Progress
    append: Callable[[Columns], None]

    def hits(
        self, cells: Cells, reach_ns: float, tallies: Tallies | None
    ) -> Iterator[tuple[Columns, Stretch]]:
        """A stretch at a time. Those of bars are added to ``tallies``."""
        task = "Finding the gamma flash" if tallies is None else "Finding coincidences"

        def built(stretch: Stretch) -> tuple[Columns, Stretch]:
            hits = cells.hits(stretch.events)
            if tallies is not None:
                add_tallies(tallies, cells.bar_tallies(hits, stretch.owns(hits["time_ps"])))
            return hits, stretch

        # One thread, which keeps the tallies in order, builds hits while the next stretch is read.
        stretches = self.timeline.stretches(cells.wiring, reach_ns, self.progress, task)
        return map_in_order(built, stretches, threads=1, ahead=2)


@dataclass(frozen=True, eq=False)
class _Found:
    """What the pass came to, before it is put beside the recoil spectrum."""

    cells: Cells
    usable: health.UsableLight
    bar_tallies: Tallies
    counter: array.DoubleScatterCounter | StartStopCounter | NeutronidError | None
    """Or why there are no coincidences; None for a lone bar, which can have none."""
    coincidences: Coincidences
    is_triggered: bool = False
    warnings: tuple[str, ...] = ()
    pairs: PairCounter | None = None


def second_pass(
    selection: Selection,
    fitted: DetectorFit,
    streamed: Streamed,
    progress: Progress,
    pairs_path: Destination,
) -> Summary:
    """Go through a run's events in order of time, and return its recoil and flight spectra.

    It takes the place of `summarise` for a detector that has bars or measures time of flight.

    Parameters
    ----------
    selection
        The run, and the events of it that were asked for.
    fitted
        The detector as it was fitted to the run.
    streamed
        The stored parts and the tallies of the first pass.
    progress
        Called with the task's name, the steps done and their number.
    pairs_path
        Where the table of coincidences is written, if anywhere.
    """
    timeline = Timeline.of_parts(streamed.segments, selection.options.threads)
    tallies = streamed.tallies
    wiring = Wiring.of(fitted.detector, tallies)
    pulses = {address: _pulses(tally.by_flags) for address, tally in tallies.items()}
    cells = Cells(wiring, fitted, dead_cells(wiring, pulses, fitted))
    is_listed = timeline.has_flight_times and not (wiring.settings.start or wiring.bars)
    samples: list[Columns] = []
    if not is_listed:
        stamped = timeline.sample(wiring)
        triggered = wiring.with_triggers(stamped)
        cells, checks = fit_bars(selection, fitted, triggered, stamped, cells.faults)
        drift_span = (RunSpan.around(selection) if wiring.bars else None) or timeline.span
        cells = replace(cells, span=timeline.span, drift_span=drift_span)
        samples = [*checks, stamped]
    if not cells.working:
        causes = health.wiring_warnings(cells, pulses)[:3] or ["There are events only in the start"]
        raise FitError("no cell gives hits. " + " ".join(causes))
    addresses = [cells.address(cell) for cell in cells.working if cell not in wiring.bars]
    singles = {address: tallies[address] for address in addresses}
    with appending(pairs_path) as append:
        analyse = _start_stop if is_listed or wiring.settings.start else _array
        found = analyse(cells, _Pass(timeline, samples, singles, progress, append))
        summary = _summary(selection, found, singles | found.bar_tallies, pulses)
        provenance = selection.options.provenance(selection.run.path)
        append.describe(summary.reduction.live_time_s, provenance)
    return _with_all_events(summary, tallies, found.cells.wiring)


def _array(cells: Cells, run: _Pass) -> _Found:
    result = Coincidences(kind="double_scatter")
    warnings: tuple[str, ...] = ()
    clocks: tuple[int, ...] = ()
    if len(cells.working) > 1:
        timed = array.time_cells(cells, run.samples)
        cells, warnings, clocks = timed.cells, timed.warnings, timed.clocks
        result = replace(result, gamma_times=timed.gamma_times)
    hits = cells.sample_hits(run.samples[-1])
    tallies = cells.bar_tallies(hits)
    usable = health.usable_cells(cells, run.singles | tallies)
    finder: array.DoubleScatterFinder | None = None
    obstacle: NeutronidError | None = None
    try:
        if clocks:
            if usable.light_mevee is None:
                raise next(iter(usable.obstacles.values()))
            low, high = usable.light_mevee
            clocks = tuple(clock if i in usable.cells else -1 for i, clock in enumerate(clocks))
            spectrometer = array.array_spectrometer(
                cells.wiring.cells, cells.wiring.settings, clocks, (low, low), high
            )
            finder = array.DoubleScatterFinder.fit(cells, hits, spectrometer, usable.acceptance)
    except (FitError, MissingFactError) as error:
        obstacle = error
    pairs, wiring = None, cells.wiring
    if len(usable.cells) > 1 and not (finder and finder.is_triggered):
        distance_cm = wiring.detector.distance_cm
        pairs = PairCounter.fit(wiring.cells, usable.cells, hits, usable.common_mevee, distance_cm)
    reach_ns = max((each.reach_ns for each in (finder, pairs) if each), default=0)
    stretches: Iterable[tuple[Columns, Stretch]] = [(hits, Stretch(hits, BEGINNING_PS, END_PS))]
    if not run.timeline.is_all_sampled:
        tallies = {}
        stretches = run.hits(cells, reach_ns, tallies)
    for hits, stretch in stretches:
        if pairs:
            pairs.add(hits, stretch)
        if finder:
            run.append(finder.add(hits, stretch))
    if finder is None:
        return _Found(cells, usable, tallies, obstacle, result, warnings=warnings, pairs=pairs)
    result = replace(finder.counter.result(), gamma_times=result.gamma_times)
    is_triggered = finder.is_triggered
    return _Found(cells, usable, tallies, finder.counter, result, is_triggered, warnings, pairs)


def _start_stop(cells: Cells, run: _Pass) -> _Found:
    stated = cells.wiring
    # The window and the flash are on the digitizer's own clock, as its software shows them.
    raw = replace(cells, wiring=stated.with_offsets([None] * len(stated.cells)))
    sampled = raw.bar_tallies(raw.sample_hits(run.samples[-1])) if run.samples else {}
    usable = health.usable_for_flights(cells, run.singles | sampled)
    tallies: Tallies = {}

    def pairs(reach_ns: float, seen: Counter[str], of_bars: Tallies | None) -> Iterator[Pairs]:
        if not run.samples:
            for columns in run.timeline.as_listed(stated):
                found = listed_stops(columns, stated)
                seen.update({"stops": len(columns["input"]), "started stops": len(found.dt_ns)})
                yield found
            return
        for hits, stretch in run.hits(raw, reach_ns + STAMP_MARGIN_NS, of_bars):
            found = starts_and_stops(hits, round(1000 * reach_ns), stated)
            found = found.select(stretch.owns(found.details["time_ps"][1]))
            is_start = hits["cell"][stretch.owns(hits["time_ps"])] == len(stated.cells)
            seen.update({"starts": int(is_start.sum()), "stops": int(np.sum(~is_start))})
            seen["started stops"] += len(np.unique(found.details["event_index"][1]))
            yield found

    sample = sample_pairs(pairs(search_reach_ns(stated), Counter(), None))
    fitted = fit_flights(stated, sample, usable.stops, usable.light_mevee)
    counter, seen = StartStopCounter(fitted, sample, usable.acceptance), Counter[str]()
    for found in pairs(counter.reach_ns, seen, tallies):
        run.append(counter.add(found))
    duration_ns = (cells.span.last - cells.span.first + 1) / 1000 if cells.span else np.inf
    alone_by_chance = seen["stops"] * np.exp(-2 * counter.reach_ns * seen["starts"] / duration_ns)
    is_triggered = bool(seen["stops"] - seen["started stops"] < alone_by_chance / 2)
    cells = replace(cells, wiring=fitted.wiring)
    whole = _Found(cells, usable, tallies, counter, counter.result(), is_triggered, fitted.warnings)
    among = count_pairs(run.timeline, cells, usable.cells, usable.common_mevee, run.progress)
    return replace(whole, pairs=among)


def _summary(
    selection: Selection, found: _Found, tallies: Tallies, pulses: Mapping[Address, int]
) -> Summary:
    cells, usable = found.cells, found.usable
    checked = health.cell_health(cells, usable, pulses, tallies)
    own = (*health.wiring_warnings(cells, pulses), *health.pairing_warnings(cells, checked))
    obstacles = {cells.address(cell): error for cell, error in usable.obstacles.items()}
    fitted = replace(
        cells.fitted,
        warnings=(*cells.fitted.warnings, *own, *usable.warnings, *found.warnings),
        obstacles={address: error for address, error in obstacles.items() if address in tallies},
    )
    of_recoils = summarise(selection, fitted, tallies)
    reduction = with_drift(of_recoils.reduction, tallies)
    tof, obstacle = _tof_spectrum(found, reduction.live_time_s)
    recoil = _recoil_spectrum(found, reduction, tof)
    texts = [text for text in reduction.warnings if not text.startswith(NO_SPECTRUM)]
    if found.is_triggered:
        texts.append(_TRIGGERED)
    elif of_recoils.obstacle:
        texts.append(f"There is no recoil spectrum: {of_recoils.obstacle}.")
    if obstacle and obstacle is not of_recoils.obstacle:
        texts.append(f"There is no time-of-flight spectrum: {obstacle}.")
    if tof and tof.accidentals is None:
        texts.append("The run recorded no off-time window, so accidentals are not allowed for.")
    warnings = tuple(dict.fromkeys(texts))
    wiring = cells.wiring
    if usable.light_mevee and tof:
        wiring = wiring.with_settings(threshold_mevee=usable.light_mevee[0])
    spectra = tuple(replace(each, warnings=warnings) for each in (recoil, tof) if each)
    pairs, scatters = (
        found.pairs.result(reduction.live_time_s) if found.pairs else None,
        found.coincidences,
    )
    reduction = replace(
        reduction,
        measurement=replace(
            reduction.measurement, spectra=spectra, pairs=pairs, double_scatters=scatters.sample
        ),
        detector=wiring.detector,
        neutron_count=reduction.neutron_count if recoil else None,
        coincidences=replace(found.coincidences, health=checked),
        warnings=warnings,
    )
    obstacle = (obstacle if found.is_triggered else None) or of_recoils.obstacle
    return Summary(reduction, None if spectra else obstacle)


def _recoil_spectrum(found: _Found, reduction: Reduction, tof: Spectrum | None) -> Spectrum | None:
    if found.is_triggered or not reduction.measurement.spectra:
        return None
    (recoil,) = reduction.measurement.spectra
    paired = np.zeros(len(recoil.counts))
    if tof and isinstance(found.counter, array.DoubleScatterCounter | StartStopCounter):
        paired = found.counter.tally.recoils.sum(axis=0)
    return without_paired(recoil, paired)


def _tof_spectrum(
    found: _Found, live_time_s: float | None
) -> tuple[Spectrum | None, NeutronidError | None]:
    counter, wiring = found.counter, found.cells.wiring
    if counter is None or isinstance(counter, NeutronidError):
        return None, counter
    start = wiring.settings.start
    if not found.coincidences.found and start:
        stops = ", ".join(wiring.cells[cell].name for cell in found.cells.working)
        return None, FitError(
            f"there are no coincidences at all between the start, {label_at(start)}, and {stops} "
            f"within {found.coincidences.window_ns:g} ns; check the channels and --window-ns"
        )
    try:
        return counter.spectrum(live_time_s), None
    except (FitError, MissingFactError) as error:
        return None, error


def _with_all_events(summary: Summary, tallies: Tallies, wiring: Wiring) -> Summary:
    """Add to the losses, which so far are of hits, the events that did not become a hit."""
    reduction = summary.reduction
    events = {address: tally.events for address, tally in tallies.items()}
    checked = reduction.coincidences.health if reduction.coincidences else ()
    bar_hits = sum(checked[bar].hits or 0 for bar in wiring.bars)
    ends = sum(events.get(end, 0) for bar in wiring.bars for end in wiring.cells[bar].channels)
    starts = events.get(wiring.settings.start, 0) if wiring.settings.start else 0
    before = {
        "in the start channel": starts,
        "one end of a bar alone": ends - 2 * bar_hits,
        "joined to the bar's other end": bar_hits,
    }
    elsewhere = sum(events.values()) - reduction.events - sum(before.values())
    lost = {"in no working cell": elsewhere, **before, **reduction.lost}
    lost = {cut: count for cut, count in lost.items() if count}
    return replace(summary, reduction=replace(reduction, events=sum(events.values()), lost=lost))


def _pulses(by_flags: Ints) -> int:
    blank = Flag.MARKER | Flag.NO_PULSE | Flag.UNKNOWN_CHANNEL
    return int(by_flags[np.arange(len(by_flags)) & blank == 0].sum())
