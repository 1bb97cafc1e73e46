"""Bars: their ends are paired and matched, and each is then fitted as if it were one channel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from neutronid.coincidences.bars.position import fit_bar
from neutronid.coincidences.building.order import in_order, take_rows
from neutronid.coincidences.building.pairs import (
    END_FACTORS,
    build_hits,
    delays_ps,
    end_charges,
    end_pairs,
)
from neutronid.coincidences.building.wiring import Address, Wiring, label_at
from neutronid.coincidences.timeline import Timeline
from neutronid.coincidences.timing.peaks import SEARCH_NS, find_peak
from neutronid.core.arrays import Bools, Ints
from neutronid.core.coincidences import Columns
from neutronid.core.detector.bars import BarFit
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Channel, Detector
from neutronid.core.errors import FitError, InputError, NeutronidError, concerning
from neutronid.core.events import STORED_MEASURES, Events
from neutronid.core.options.run import RunOptions
from neutronid.core.runs import Run
from neutronid.reduction.fitting.check_sources import CheckRun, CheckRuns
from neutronid.reduction.fitting.fit import DetectorFit, fit, fit_each_channel, only_timed
from neutronid.reduction.selection import Sample, Selection
from neutronid.reduction.spectrum.tally import EndTally
from neutronid.reduction.streaming.applying import RunSpan
from neutronid.reduction.streaming.stream import Tallies, classify, tally_channels

Faults: TypeAlias = dict[int, NeutronidError]
"""By the cell's place in the detector."""

_DEAD_SHARE = 0.05
"""An end with less than this share of the other end's pulses is dead. This is a judgement."""
_FEWEST_TO_JUDGE = 30
"""With fewer pulses, a silent or unpaired end may be chance. This is a judgement."""
_LEAST_PAIRED_SHARE = 0.05
"""Two channels that fire together less often than this are not one bar's ends. This is a
judgement."""
_CLASSIFIED = ("flags", "light_mevee", "p_neutron")


@dataclass(frozen=True, eq=False)
class Cells:
    """A fitted array, which turns pulses into classified hits."""

    wiring: Wiring
    fitted: DetectorFit
    """With one channel for each cell, at the address of the cell's first."""
    faults: Faults
    """Of the cells that give no hits."""
    span: RunSpan | None = None
    neutrons_only: bool = False
    drift_span: RunSpan | None = None
    """The whole run's, of which ``span`` may be a stretch."""
    built: tuple[Columns, Wiring, Columns] | None = None
    """The sample that the bars were fitted to, the wiring that timed it, and its bare hits."""

    def address(self, cell: int) -> Address:
        """Return the (board, channel) under which a cell's hits are fitted and tallied.

        Parameters
        ----------
        cell
            The cell's index in the detector.
        """
        return self.wiring.cells[cell].channels[0]

    @property
    def working(self) -> list[int]:
        """The indices of the cells that give hits."""
        return [cell for cell in range(len(self.wiring.cells)) if cell not in self.faults]

    def hits(self, pulses: Columns) -> Columns:
        """Return the calibrated and classified hits of the working cells, in order of time.

        Parameters
        ----------
        pulses
            A table of pulses, in order of their fine times.
        """
        return self._classified(build_hits(pulses, self.wiring))

    def _classified(self, bare: Columns) -> Columns:
        hits = bare | {name: bare[name].copy() for name in _CLASSIFIED}
        if self.faults:
            hits = take_rows(hits, np.flatnonzero(~np.isin(hits["cell"], list(self.faults))))
        for cell, rows in _rows_by_bar(hits, self.wiring).items():
            measured, span = _events(hits, rows, self.address(cell)), self.drift_span or self.span
            events = classify(measured, self.fitted.detector, span, self.neutrons_only)
            for name in _CLASSIFIED:
                if (values := getattr(events, name)) is not None:
                    hits[name][rows] = values
        return hits

    def sample_hits(self, stamped: Columns) -> Columns:
        """Return the hits of a sample, as `hits` does, after giving its pulses their fine times.

        Parameters
        ----------
        stamped
            A table of pulses with the file's own stamps, in their order.
        """
        if self.built and self.built[0] is stamped and self.wiring.has_offsets_of(self.built[1]):
            return self._classified(self.built[2])
        return self._classified(_bare_hits(stamped, self.wiring))

    def bar_tallies(self, hits: Columns, counted: Bools | None = None) -> Tallies:
        """Return the histograms of each bar's hits.

        Parameters
        ----------
        hits
            A table of hits, in order of time.
        counted
            Whether each hit is counted. By default all are.
        """
        tallies: Tallies = {}
        for cell, every in _rows_by_bar(hits, self.wiring).items():
            rows = every if counted is None else every[counted[every]]
            if not len(rows):
                continue
            events = _events(hits, rows, address := self.address(cell))
            ends = EndTally.of(events, np.array([hits[name][rows] for name in END_FACTORS]))
            tally = tally_channels([events], self.fitted.detector)[address]
            tallies[address] = replace(tally, ends=ends)
        return tallies


def dead_cells(wiring: Wiring, events: Mapping[Address, int], fitted: DetectorFit) -> Faults:
    """Return the fault of each cell that has no pulses, or has a dead end.

    Parameters
    ----------
    wiring
        The map from channels to cells.
    events
        The number of pulses in each (board, channel).
    fitted
        The fitted channels, with the reason for each that could not be measured.
    """
    faults: Faults = {}
    typical = np.median([events.get(address, 0) for address in wiring.inputs] or [0])
    for index, cell in enumerate(wiring.cells):
        counts = [events.get(address, 0) for address in cell.channels]
        if not any(counts):
            names = " and ".join(map(label_at, cell.channels))
            cause = f"there are no pulses in {names}" if names else "the file gives it no channel"
            obstacle = fitted.obstacles.get(cell.channels[0]) if cell.channels else None
            faults[index] = obstacle or FitError(cause)
        elif len(counts) == 2 and min(counts) < _DEAD_SHARE * min(max(counts), max(typical, 1)):
            dead = cell.channels[int(np.argmin(counts))]
            if max(counts) >= _FEWEST_TO_JUDGE or dead in fitted.obstacles:
                why = f": {fitted.obstacles[dead]}" if dead in fitted.obstacles else ""
                faults[index] = FitError(
                    f"its end on {label_at(dead)} is dead, with {min(counts):,} pulses against "
                    f"the other end's {max(counts):,}{why}"
                )
    return faults


def fit_bars(
    selection: Selection, fitted: DetectorFit, wiring: Wiring, stamped: Columns, faults: Faults
) -> tuple[Cells, list[Columns]]:
    """Match each bar's ends, and then fit its energy scale and PSD bands as a single channel's.

    Parameters
    ----------
    selection
        The run, and the events of it that were asked for.
    fitted
        The fitted channels, with any check-source runs.
    wiring
        The map from channels to cells.
    stamped
        A table of pulses with the file's own stamps, in their order.
    faults
        The cells that are already known to give no hits.

    Returns
    -------
    The fitted array, and a sample of each check-source run, whose gammas can time the cells.
    """
    run, options, checks = selection.run, selection.options, fitted.check_runs
    wiring, faults, hits = _with_ends(wiring, stamped, run, faults, afresh=checks is not None)
    built = stamped, wiring, hits
    sample = _bar_sample(hits, wiring, faults)
    faults |= {
        bar: FitError("its two ends never fired together")
        for bar in wiring.bars
        if bar not in faults and wiring.cells[bar].channels[0] not in sample
    }
    singles = [c for c in fitted.detector.channels if c.address not in _end_addresses(wiring)]
    if not sample:
        return Cells(wiring, _with_channels(fitted, singles), faults, built=built), []
    check_samples: list[Columns] = []
    if checks:
        opened = [_check_pulses(c, run, options, wiring) for c in (*checks.start, *checks.end)]
        bare = (_bare_hits(pulses, wiring) for pulses in opened)
        of_hits = [
            CheckRun(check.nuclide, _as_list(check.run), _bar_sample(each, wiring, faults))
            for check, each in zip((*checks.start, *checks.end), bare, strict=True)
        ]
        checks = CheckRuns(of_hits[: len(checks.start)], of_hits[len(checks.start) :])
        check_samples = opened[: len(checks.start)]
    units = [_as_channel(wiring.cells[bar]) for bar in wiring.bars if bar not in faults]
    stated = RunOptions(
        detector=Detector(channels=tuple(units)),
        lone_band="gamma" if fitted.is_check_source else options.lone_band,
        neutrons_only=options.neutrons_only,
        neutron_band=options.neutron_band or ("upper" if run.samples_per_event else None),
    )
    bars = fit(_as_list(run), sample, stated, fitted.keeps_bands, checks)
    merged = replace(
        _with_channels(fitted, [*singles, *bars.detector.channels]),
        edge_fits=fitted.edge_fits + bars.edge_fits,
        warnings=fitted.warnings + _grouped(bars.warnings, units),
        obstacles={**fitted.obstacles, **bars.obstacles},
    )
    wiring = wiring.with_cells([_with_fits(cell, bars.detector) for cell in wiring.cells])
    cells = Cells(wiring, merged, faults, neutrons_only=options.neutrons_only, built=built)
    return cells, check_samples


def _with_ends(
    wiring: Wiring, stamped: Columns, run: Run, faults: Faults, afresh: bool
) -> tuple[Wiring, Faults, Columns]:
    """Match the ends of each bar that is not described yet, check the rest, and build the hits."""
    cells, faults = list(wiring.cells), dict(faults)
    # One that was never matched was written by hand, and what it states is laid over the fit.
    stated = [cell.bar if cell.bar and not cell.bar.typical_charge else BarFit() for cell in cells]
    for index, cell in enumerate(cells):
        if afresh or not (cell.bar and cell.bar.typical_charge):
            cells[index] = cell.model_copy(update={"bar": None})
    before = wiring.with_cells(cells)
    pulses = in_order(before.timed(stamped))
    rows = end_pairs(pulses, wiring, SEARCH_NS) if wiring.bars else np.empty((2, 0), np.intp)
    of_bar = wiring.cell_of[pulses["input"][rows[0]]]
    fired = np.bincount(pulses["input"], minlength=len(wiring.inputs))
    for index in (bar for bar in wiring.bars if bar not in faults):
        cell, gates_ns = cells[index], _gates_ns(wiring.detector, cells[index], run)
        fewer = int(fired[wiring.cell_of == index].min())
        try:
            bar = _matched(cell, pulses, rows[:, of_bar == index], fewer, wiring)
        except FitError as error:
            faults[index] = error
            continue
        if cell.bar:
            bar = _checked_against_gates(bar, gates_ns, cell.name)
        own = {name: getattr(stated[index], name) for name in stated[index].model_fields_set}
        bar = bar.model_copy(update=own | {"gates_ns": gates_ns})
        cells[index] = cell.model_copy(update={"bar": bar})
    wiring = wiring.with_cells(cells)
    is_timed = wiring.has_offsets_of(before)
    return wiring, faults, build_hits(pulses, wiring) if is_timed else _bare_hits(stamped, wiring)


def _matched(cell: Cell, pulses: Columns, rows: Ints, fired: int, wiring: Wiring) -> BarFit:
    delay_ns, window_ns = delays_ps(pulses, rows) / 1000, wiring.settings.ends_window_ns
    enough = _LEAST_PAIRED_SHARE * fired
    if cell.bar and (fired < _FEWEST_TO_JUDGE or np.sum(np.abs(delay_ns) < window_ns) > enough):
        return cell.bar
    peak = find_peak(delay_ns)
    if (peak is None and fired >= _FEWEST_TO_JUDGE) or (peak and peak.counts < enough):
        first, second = cell.channels
        advice = "check its channels in the detector file"
        if first[0] != second[0]:
            advice = f"boards {first[0]} and {second[0]} are not synchronised, or else {advice}"
        raise FitError(f"{label_at(first)} and {label_at(second)} do not fire together; {advice}")
    centre_ns = peak.time_ns if peak else 0.0
    if cell.bar:
        return cell.bar.model_copy(update={"delay_ns": round(cell.bar.delay_ns + centre_ns, 3)})
    charges = end_charges(pulses, rows)
    good = (np.abs(delay_ns - centre_ns) < window_ns) & (charges > 0).all(axis=0)
    good &= (pulses["flags"][rows] == 0).all(axis=0)
    return fit_bar(charges[:, good].astype(np.float64), delay_ns[good], max(cell.extent_cm))


def _gates_ns(detector: Detector, cell: Cell, run: Run) -> tuple[tuple[float, ...], ...]:
    """Return the start, end and tail of each end's gates; nothing for a board's own charges."""
    ends = [detector.channel_at(address) for address in cell.channels]
    if not (run.samples_per_event or run.detector):
        return ()
    return tuple((*end.gates.total_ns, *(end.tail_ns or ())) for end in ends if end and end.gates)


def _checked_against_gates(
    bar: BarFit, gates_ns: tuple[tuple[float, ...], ...], name: str
) -> BarFit:
    if bar.calibration and [gate[:2] for gate in bar.gates_ns] != [gate[:2] for gate in gates_ns]:
        theirs, ours = (
            f"a gate from {gates[0][0]:g} to {gates[0][1]:g} ns" if gates else "the board's charges"
            for gates in (bar.gates_ns, gates_ns)
        )
        raise InputError(f"the calibration of {name} holds for {theirs}, but the run has {ours}")
    return bar if bar.gates_ns == gates_ns else bar.model_copy(update={"bands": None})


def _check_pulses(check: CheckRun, run: Run, options: RunOptions, wiring: Wiring) -> Columns:
    """Return a sample of a check-source run, measured under the same gates as ``run``."""
    whole = replace(options, events=(None, None), time_s=(None, None))
    unlaid = [each.model_copy(update={"layout": None}) for each in wiring.detector.channels]
    detector = check.run.detector or wiring.detector.model_copy(update={"channels": (*unlaid,)})
    with concerning(check.run.path):
        ends = {key: check.sample[key] for key in _end_addresses(wiring) if key in check.sample}
        if not ends:
            raise FitError("has no events in the bars' channels")
        stated = replace(whole, detector=detector)
        detector = fit_each_channel(check.run, ends, stated, only_timed).detector
        for cell in (wiring.cells[bar] for bar in wiring.bars if wiring.cells[bar].bar):
            theirs = [gate[:2] for gate in _gates_ns(detector, cell, check.run)]
            ours = [gate[:2] for gate in _gates_ns(wiring.detector, cell, run)]
            if theirs != ours and all(address in ends for address in cell.channels):
                raise InputError(f"has other gates for {cell.name} than the run, or other charges")
        return Timeline.of_raw(Selection(check.run, whole), detector).sample(wiring)


def _bare_hits(stamped: Columns, wiring: Wiring) -> Columns:
    return build_hits(in_order(wiring.timed(stamped)), wiring)


def _bar_sample(hits: Columns, wiring: Wiring, faults: Faults) -> Sample:
    addresses = {bar: wiring.cells[bar].channels[0] for bar in wiring.bars if bar not in faults}
    return {
        addresses[bar]: [_events(hits, rows, addresses[bar])]
        for bar, rows in _rows_by_bar(hits, wiring).items()
        if bar in addresses
    }


def _rows_by_bar(hits: Columns, wiring: Wiring) -> dict[int, Ints]:
    if not wiring.bars:
        return {}
    ends = np.bincount(hits["cell"], minlength=len(wiring.cells)).cumsum()
    rows = np.split(np.argsort(hits["cell"], kind="stable"), ends)
    return {bar: rows[bar] for bar in wiring.bars if len(rows[bar])}


def _events(hits: Columns, rows: Ints, address: Address) -> Events:
    measured = {name: hits[name][rows] for name in STORED_MEASURES}
    return Events(
        event_index=hits["event_index"][rows],
        board=np.full(len(rows), address[0], np.uint16),
        channel=np.full(len(rows), address[1], np.uint16),
        flags=hits["flags"][rows],
        time_ps=hits["time_ps"][rows],
        **{name: values for name, values in measured.items() if not np.isnan(values).all()},  # type: ignore[arg-type]
    )


def _grouped(warnings: Sequence[str], units: Sequence[Channel]) -> tuple[str, ...]:
    """Return the warnings, with those that several bars share merged into one."""
    names: dict[str, list[str]] = {}
    for warning in warnings:
        prefixes = (f"{unit.label.capitalize()}: " for unit in units)
        prefix = next(filter(warning.startswith, prefixes), "")
        names.setdefault(warning.removeprefix(prefix), []).append(prefix[:-2])
    who = {t: "Every bar" if len(n) == len(units) else ", ".join(n) for t, n in names.items()}
    return tuple(f"{who[text]}: {text}" if each[0] else text for text, each in names.items())


def _as_list(run: Run) -> Run:
    return replace(run, detector=None, samples_per_event=None, sample_ns=None)


def _as_channel(cell: Cell) -> Channel:
    (board, channel), bar = cell.channels[0], cell.bar or BarFit()
    return Channel(
        board=board, channel=channel, name=cell.name, calibration=bar.calibration, bands=bar.bands
    )


def _with_fits(cell: Cell, units: Detector) -> Cell:
    unit = units.channel_at(cell.channels[0]) if len(cell.channels) == 2 else None
    if not (unit and cell.bar):
        return cell
    bar = cell.bar.model_copy(update={"calibration": unit.calibration, "bands": unit.bands})
    return cell.model_copy(update={"bar": bar})


def _with_channels(fitted: DetectorFit, channels: list[Channel]) -> DetectorFit:
    return replace(fitted, detector=fitted.detector.model_copy(update={"channels": (*channels,)}))


def _end_addresses(wiring: Wiring) -> set[Address]:
    return {address for bar in wiring.bars for address in wiring.cells[bar].channels}
