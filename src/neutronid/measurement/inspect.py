"""Reads all of an input, which finds any damage, and says what it holds."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Channel, Detector
from neutronid.core.errors import InputError, concerning
from neutronid.core.events import STORED_MEASURES, Events
from neutronid.core.flags import FLAG_MEANINGS
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.progress import Progress
from neutronid.core.runs import ChannelSettings, Run
from neutronid.core.spectra import UNITS, Spectrum
from neutronid.formats.contents import Histograms, Unresolved
from neutronid.formats.memory import files_among
from neutronid.formats.opening import open_contents
from neutronid.formats.spectra.event_counts import doubt_of_scale
from neutronid.formats.stored.detector import read_detector, write_detector
from neutronid.measurement.inspection import ChannelSummary, Inspection, SpectrumSummary
from neutronid.reduction.exposure.clock import Clock
from neutronid.reduction.exposure.live_time import determine_live_time
from neutronid.reduction.fitting.setup import known_detector
from neutronid.reduction.selection import AnyBatch, Selection
from neutronid.runtime.outputs import DETECTOR_NAME, writing_file

_MOST_CHANNELS = 4096
"""As many as 32 boards of 128 channels. A column with more values holds something else."""


@dataclass
class _Census:
    events: Counter[tuple[int, int]] = field(default_factory=Counter)
    clocks: dict[tuple[int, int], Clock] = field(default_factory=dict)
    flagged: Counter[str] = field(default_factory=Counter)
    columns: dict[str, None] = field(default_factory=dict)

    def add(self, batch: AnyBatch) -> None:
        names = ("time_ps", *STORED_MEASURES) if isinstance(batch, Events) else ("time_ps",)
        self.columns |= {name: None for name in names if getattr(batch, name) is not None}
        for flag, meaning in FLAG_MEANINGS.items():
            self.flagged[meaning] += int(np.count_nonzero(batch.flags & flag.value))
        stamps = batch.recast(Events, extra={})
        channels = stamps.by_channel()
        if len(channels.keys() | self.events.keys()) > _MOST_CHANNELS:
            raise InputError(
                f"has over {_MOST_CHANNELS} channels; --column channel= leaves that column out"
            )
        for address, rows in channels.items():
            own = stamps.select(rows)
            self.events[address] += len(own)
            clock = Clock.of(own)
            self.clocks[address] = self.clocks[address] + clock if address in self.clocks else clock


def inspect_path(
    path: Origin, output: Path | None, options: RunOptions, progress: Progress, overwrite: bool
) -> Inspection:
    """Read all of an input, and return what it holds and what it still needs.

    Parameters
    ----------
    path
        A path, or data in memory.
    output
        A file or a folder for a draft of the detector, if one is wanted.
    options
        What the user said about how to read it.
    progress
        Called as the work advances.
    overwrite
        Whether files that are not neutronid's, or were edited, may be replaced.
    """
    contents = open_contents(path, options)
    with concerning(path):
        match contents:
            case Run():
                result = _of_run(contents, options, progress)
            case Spectrum():
                result = _of_spectrum(path, contents, options)
            case Histograms():
                result = _of_histograms(path, contents, options)
            case Unresolved(spectrum=Spectrum() as spectrum, need=need):
                result = _of_spectrum(path, spectrum, options)
                result = replace(result, needs=(*result.needs, need))
            case Unresolved(format=format, events=events, columns=columns, need=need):
                result = Inspection(
                    path=path, format=format, events=events, columns=columns, needs=(need,)
                )
    if output is None:
        return result
    own = contents.detector if isinstance(contents, Run) else None
    written = _write_draft(output, own or _draft(result), options.provenance(path), overwrite)
    return replace(result, written=written)


def _of_run(run: Run, options: RunOptions, progress: Progress) -> Inspection:
    census = _Census()
    if run.events:
        selection = Selection(run, options)
        parts = selection.pieces()
        for done, part in enumerate(parts, 1):
            for batch in selection.reader.batches(part):
                census.add(batch)
            progress("Reading", done, len(parts))
    whole = not (options.selects or options.channel)
    is_folder = isinstance(run.path, Path) and run.path.is_dir()
    silent = run.channels if whole and (is_folder or not run.events) else {}
    channels = tuple(
        _channel(address, census.events[address], run.channels.get(address, ChannelSettings()))
        for address in sorted({*census.events, *silent})
    )
    live_time = determine_live_time(run, options, census.clocks)
    sample_ns = known_detector(run, options).sample_ns
    firsts = [clock.first_ps for clock in census.clocks.values() if clock.first_ps is not None]
    lasts = [clock.last_ps for clock in census.clocks.values() if clock.last_ps is not None]
    return Inspection(
        path=run.path,
        format=run.format,
        events=census.events.total() // (run.channels_per_event if whole else 1),
        samples_per_event=run.samples_per_event,
        sample_ns=sample_ns,
        adc_bits=run.adc_bits,
        first_time_ps=run.first_time_ps if whole else min(firsts, default=None),
        last_time_ps=max(lasts, default=None),
        channels=channels,
        flagged=dict(+census.flagged),
        columns=tuple(census.columns),
        live_time_s=live_time.seconds,
        live_time_origin=live_time.origin if live_time.seconds else None,
        real_time_s=run.real_time_s,
        files=run.files,
        needs=_needs(run, options, census, sample_ns),
        warnings=(*run.warnings, *live_time.warnings),
    )


def _channel(address: tuple[int, int], events: int, settings: ChannelSettings) -> ChannelSummary:
    return ChannelSummary(
        board=address[0],
        channel=address[1],
        events=events,
        polarity=settings.polarity,
        live_time_s=settings.live_time_s,
        recorded_events=settings.recorded_events,
    )


def _needs(
    run: Run, options: RunOptions, census: _Census, sample_ns: float | None
) -> tuple[str, ...]:
    if not census.events:
        return ()
    needs = []
    if run.samples_per_event and not sample_ns:
        needs.append("does not record its sample period: give --sample-ns")
    if "light_mevee" not in census.columns:
        needs.append(
            "has no energy scale: give a check source's run with --calibration NUCLIDE=PATH"
        )
    if not (run.samples_per_event or options.neutrons_only or "psd" in census.columns):
        needs.append(
            "has no PSD: name its column with --column psd=COLUMN, or give --neutrons-only"
        )
    return tuple(needs)


def _of_spectrum(path: Origin, spectrum: Spectrum, options: RunOptions) -> Inspection:
    doubt = doubt_of_scale(spectrum.counts, options)
    return Inspection(
        path=path,
        format="spectrum-csv" if isinstance(path, Path) else "memory",
        total_counts=_total(spectrum.counts.sum()),
        bins=len(spectrum.counts),
        energy_range=(float(spectrum.edges[0]), float(spectrum.edges[-1])),
        energy_unit=UNITS[spectrum.kind],
        live_time_s=spectrum.live_time_s,
        files=tuple(files_among(path)),
        needs=(doubt,) if doubt else (),
        warnings=spectrum.warnings,
    )


def _of_histograms(path: Origin, file: Histograms, options: RunOptions) -> Inspection:
    chosen = file.chosen(options)
    edges = chosen.light_edges(options)
    return Inspection(
        path=path,
        format=file.format,
        total_counts=_total(chosen.counts.sum()),
        bins=len(chosen.counts),
        energy_range=None if edges is None else (float(edges[0]), float(edges[-1])),
        energy_unit=None if edges is None else UNITS["recoil"],
        spectra=tuple(
            SpectrumSummary(
                name=each.name,
                title=each.title,
                axis=each.axis,
                bins=len(each.counts),
                total_counts=_total(each.counts.sum()),
                live_time_s=each.live_time_s,
            )
            for each in file.histograms
        ),
        live_time_s=chosen.live_time_s,
        real_time_s=chosen.real_time_s,
        files=tuple(files_among(path)),
        needs=tuple(file.needs(options)),
        warnings=chosen.all_warnings,
    )


def _total(counts: float) -> float:
    return int(counts) if float(counts).is_integer() else float(counts)


def _draft(result: Inspection) -> Detector:
    """A cell on each channel that has events."""
    active = [each for each in result.channels if each.events]
    cells = (
        Cell(name=f"cell {number}", channels=((each.board, each.channel),))
        for number, each in enumerate(active, 1)
    )
    return Detector(
        sample_ns=result.sample_ns,
        cells=tuple(cells) or (Cell(),),
        channels=tuple(
            Channel(board=each.board, channel=each.channel, polarity=each.polarity)
            for each in active
        ),
    )


def _write_draft(output: Path, draft: Detector, inputs: dict[str, Any], overwrite: bool) -> Path:
    path = output if output.suffix.lower() == ".toml" else output / DETECTOR_NAME
    # Even our own calibration would be lost to a draft.
    if path.exists() and not overwrite and read_detector(path) != draft:
        raise InputError("already describes a detector; give another -o, or --overwrite", path)
    if overwrite or not path.exists():
        with writing_file(path, overwrite=overwrite) as outputs:
            write_detector(outputs.path(path.name), draft, inputs)
            outputs.commit()
    return path
