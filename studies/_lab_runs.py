"""Runs redrawn from measured pulses and lists, and the faults that a laboratory can put in them."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.signal import lfilter

import neutronid
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from studies.reference import DATA

MEASURED = DATA / "measured"
BASELINE_ADC, TOP_ADC, SAMPLE_NS, PULSE_SAMPLE = 3841, 4095, 4, 97
ADC_PER_MEVEE = 528
"""The height of a gamma pulse: Na-22's upper edge, at 1.06 MeVee, lies near 560."""
EVENTS_PER_S = 300.0
DISTANCE_CM = 50.0
MOST_CELLS = 4
_LOST_TRIGGER_FLAGS = 0x30

# What is there, the scintillator, and the file.
SOURCES = {
    "ambe waveforms": ("alpha-Be", "EJ-309", "ej309-waveforms/ambe.npz"),
    "na22 waveforms": (None, "EJ-309", "ej309-waveforms/na22.npz"),
    "ambe list": ("alpha-Be", "EJ-301", "ej301-events/events_ambe.csv.gz"),
    "dt list": ("D-T", "EJ-301", "ej301-events/events_dt.csv.gz"),
    "cf252 list 2": ("fission", "stilbene", "stilbene-cf252/cell2.csv.gz"),
    "cf252 list 10": ("fission", "stilbene", "stilbene-cf252/cell10.csv.gz"),
    "cf252 list 18": ("fission", "stilbene", "stilbene-cf252/cell18.csv.gz"),
}


@cache
def measured(source):
    """A row for each event: its samples above the baseline, or its light and tail over total."""
    path = MEASURED / SOURCES[source][2]
    if path.suffix == ".npz":
        return BASELINE_ADC - np.load(path)["waveforms"].astype(np.float32)
    rows = np.loadtxt(path, delimiter=",", skiprows=1, dtype=np.float32)
    if "ej301" in str(path):
        rows[:, 1] = 1 - rows[:, 1]
    return rows


@dataclass
class Readout:
    """One channel's events."""

    rows: np.ndarray
    time_s: np.ndarray
    flags: np.ndarray

    def keep(self, kept):
        self.rows, self.time_s, self.flags = self.rows[kept], self.time_s[kept], self.flags[kept]

    def add(self, rows, time_s):
        self.rows = np.concatenate([self.rows, rows.astype(np.float32)])
        self.time_s = np.append(self.time_s, time_s)
        self.flags = np.append(self.flags, np.zeros(len(rows), np.uint32))
        self.keep(np.argsort(self.time_s))


@dataclass
class LabRun:
    """A run as it is being spoilt, with the truth about it."""

    source: str
    events: int
    rng: np.random.Generator
    readouts: list = field(default_factory=list)
    options: dict = field(default_factory=dict)
    stated_cells: int = 0
    calibrated_channels: int = MOST_CELLS
    stream: str = "RAW"
    recorded_live_s: float | None = None
    end_gain: float | None = None
    relabelling_cut: float | None = None
    added_source: str | None = None
    strength: float = 1.0
    """The source's emission rate, over that which gives `EVENTS_PER_S` in a cell."""

    @property
    def has_waveforms(self):
        return self.source.endswith("waveforms")

    @property
    def emitter(self):
        return self.added_source or self.source

    @property
    def truth(self):
        return SOURCES[self.emitter][0]

    @property
    def duration_s(self):
        return self.events / EVENTS_PER_S

    def times(self, count):
        return np.sort(self.rng.uniform(0, self.duration_s, count))

    def readout(self, rows):
        return Readout(rows, self.times(len(rows)), np.zeros(len(rows), np.uint32))

    def draw(self, count, source=None):
        rows = measured(source or self.source)
        return rows[self.rng.choice(len(rows), count, replace=False)]

    def fill(self, cells):
        """Give each cell its own draw of the measured events."""
        self.events = min(self.events, len(measured(self.source)))
        self.readouts = [self.readout(self.draw(self.events)) for _ in range(cells)]

    def log_uniform(self, low, high):
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def scale(self, readout, gain):
        """Multiply each event's signal by its gain."""
        if self.has_waveforms:
            readout.rows *= np.where(_is_clipped(readout), 1, gain)[:, None]
        else:
            readout.rows[:, 0] *= gain

    def height_mevee(self, readout):
        return (
            readout.rows.max(axis=1) / ADC_PER_MEVEE if self.has_waveforms else readout.rows[:, 0]
        )


def _is_clipped(readout):
    """Pulses that the ADC flattened. It comes after any gain or cable, so they stay as they are."""
    return readout.rows.max(axis=1) >= BASELINE_ADC


def short_run(run):
    run.events = int(run.log_uniform(30, 500))
    run.fill(len(run.readouts))


def several_cells(run):
    run.fill(run.rng.integers(2, MOST_CELLS + 1))


def one_channel_of_several(run):
    several_cells(run)
    run.stated_cells = len(run.readouts)
    run.options["channel"] = int(run.rng.integers(len(run.readouts)))


def dead_cells(run):
    """Channels of the detector file that are silent, or that trigger on noise."""
    run.stated_cells = MOST_CELLS
    for _ in range(len(run.readouts), MOST_CELLS):
        if run.has_waveforms and run.rng.random() < 0.5:
            shape = run.events // 4, run.readouts[0].rows.shape[1]
            run.readouts.append(run.readout(run.rng.normal(0, 12, shape).astype(np.float32)))


def weak_source(run):
    """Six in ten of the Am-Be run's events are neutrons, so these hold 20 to 100 or more."""
    run.added_source, count = "ambe waveforms", int(run.log_uniform(45, 400))
    run.strength = count / run.events
    for readout in run.readouts:
        readout.add(run.draw(count, run.added_source), run.times(count))


def left_out_channel(run):
    """The only channel that sees the source has no calibration."""
    run.calibrated_channels = len(run.readouts)
    run.added_source, count = "ambe waveforms", int(run.log_uniform(300, 20_000))
    run.readouts.append(run.readout(run.draw(count, run.added_source)))
    run.options.pop("channel", None)


def pulsed_source(run):
    period_s = run.duration_s / round(run.log_uniform(20, 1e5))
    duty = run.log_uniform(0.02, 0.7)
    for readout in run.readouts:
        cycle, phase = np.divmod(readout.time_s / period_s, 1)
        readout.time_s = (cycle + duty * phase) * period_s


def lost_triggers(run):
    """The board is full for a part of each spell, and flags the next event that it records."""
    period_s, lost = run.duration_s / round(run.log_uniform(20, 2000)), run.rng.uniform(0.05, 0.6)
    for readout in run.readouts:
        kept = readout.time_s / period_s % 1 >= lost
        readout.flags[1:][kept[1:] & ~kept[:-1]] |= _LOST_TRIGGER_FLAGS
        readout.keep(kept)
    if run.rng.random() < 0.5:
        run.recorded_live_s = (1 - lost) * run.duration_s


def filtered_live_time(run):
    run.stream, run.recorded_live_s = "FILTERED", run.rng.uniform(0.05, 0.9) * run.duration_s


def part_of_a_drifting_run(run):
    run.end_gain = run.rng.uniform(0.8, 1.2)
    for readout in run.readouts:
        run.scale(readout, 1 + (run.end_gain - 1) * readout.time_s / run.duration_s)
    start = run.rng.uniform(0, 0.6)
    run.options["time_s"] = start * run.duration_s, (start + 0.4) * run.duration_s


def replaced_p_neutron(run):
    run.relabelling_cut = run.rng.uniform(0.1, 0.7)


def upper_cut(run, lowest_mevee=0.6):
    limit_mevee = run.log_uniform(lowest_mevee, 7)
    for readout in run.readouts:
        readout.keep(run.height_mevee(readout) < limit_mevee)


def clipping(run, readouts=None):
    limit_mevee = run.log_uniform(0.6, 7)
    for readout in readouts or run.readouts:
        if run.has_waveforms:
            np.minimum(readout.rows, limit_mevee * ADC_PER_MEVEE, out=readout.rows)
        else:
            # The head of the pulse is flattened, so light is lost and the tail's share grows.
            light, psd = readout.rows.T
            seen = np.minimum(light, limit_mevee + 0.3 * (light - limit_mevee))
            readout.rows = np.column_stack([seen, np.minimum(psd * light / seen, 0.9)])


def cells_of_different_range(run):
    """Each cell has its own threshold and clipping. A list may pool them with no channel."""
    if len(run.readouts) == 1:
        several_cells(run)
    for readout in run.readouts:
        readout.keep(run.height_mevee(readout) > run.log_uniform(0.05, 0.4))
        clipping(run, [readout])


def gain_jump(run, largest=2.5):
    gain = run.log_uniform(1 / largest, largest)
    at_s = run.rng.uniform(0.1, 0.9) * run.duration_s
    for readout in run.readouts:
        run.scale(readout, np.where(readout.time_s > at_s, gain, 1).astype(np.float32))


def changed_shape(run):
    """A longer cable or an echo, which the calibration did not have."""
    if run.rng.random() < 0.5:
        kept = np.exp(-SAMPLE_NS / run.log_uniform(2, 12))
        taps, poles = [1 - kept], [1, -kept]
    else:
        taps, poles = np.zeros(run.rng.integers(5, 20)), [1]
        taps[[0, -1]] = 1, run.rng.uniform(0.03, 0.2)
    for readout in run.readouts:
        whole = ~_is_clipped(readout)
        readout.rows[whole] = lfilter(taps, poles, readout.rows[whole])


def pulser_or_led(run):
    count, size_mevee = int(run.events * run.log_uniform(0.005, 0.3)), run.log_uniform(0.2, 3)
    is_spread = run.has_waveforms and run.rng.random() < 0.5
    spread = run.rng.exponential(1, count) if is_spread else run.rng.normal(1, 0.02, count)
    if run.has_waveforms:
        samples = np.arange(run.readouts[0].rows.shape[1])
        after = np.maximum(samples - PULSE_SAMPLE - run.rng.random((count, 1)), 0)
        shape = -np.expm1(-after) * np.exp(-after * SAMPLE_NS / run.log_uniform(6, 40))
        height = 35 + size_mevee * ADC_PER_MEVEE / 2 * spread
        rows = shape / shape.max(axis=1, keepdims=True) * height[:, None]
        rows += run.rng.normal(0, 0.8, rows.shape)
    else:
        psd = run.rng.uniform(*np.quantile(run.readouts[0].rows[:, 1], [0.1, 0.95]))
        rows = np.column_stack([size_mevee * spread, run.rng.normal(psd, 0.004, count)])
    is_periodic = run.rng.random() < 0.5
    for readout in run.readouts:
        regular_s = (np.arange(count) + 0.5) * run.duration_s / count
        readout.add(rows, regular_s if is_periodic else run.times(count))


def wild_psd_values(run):
    for readout in run.readouts:
        wild = run.rng.random(len(readout.rows)) < run.log_uniform(2e-4, 0.01)
        readout.rows[wild, 1] = run.rng.normal(0, run.log_uniform(1, 1e4), wild.sum())


def mild_gain_step(run):
    gain_jump(run, 1.15)


def mild_cut(run):
    upper_cut(run, 3.0)


def _any(run):
    return True


def _waveforms(run):
    return run.has_waveforms


def _gammas(run):
    return run.source == "na22 waveforms"


# In the order in which they are applied, each with the runs that it can befall.
FAULTS = {
    short_run: _any,
    several_cells: _any,
    one_channel_of_several: _any,
    cells_of_different_range: _any,
    weak_source: _gammas,
    left_out_channel: _gammas,
    pulsed_source: _any,
    pulser_or_led: _any,
    changed_shape: _waveforms,
    part_of_a_drifting_run: _waveforms,
    gain_jump: _any,
    clipping: _any,
    upper_cut: _any,
    wild_psd_values: lambda run: not run.has_waveforms,
    lost_triggers: _waveforms,
    filtered_live_time: _waveforms,
    dead_cells: _any,
    replaced_p_neutron: lambda run: run.truth,
}
MILD_FAULTS = {mild_gain_step: lambda run: run.truth, mild_cut: lambda run: run.truth}


def write_compass(folder, readouts, stream="RAW", live_s=None, real_s=None):
    (folder / stream).mkdir(parents=True)
    for channel, readout in enumerate(readouts):
        length = readout.rows.shape[1]
        layout = "<u2, <u2, <u8, <u2, <u2, <u4, u1, <u4", ("samples", "<u2", length)
        records = np.zeros(len(readout.rows), [*np.dtype(layout[0]).descr, layout[1]])
        heading = 0, channel, readout.time_s * 1e12, 100, 80, readout.flags, 1, length
        for name, values in zip(records.dtype.names, heading, strict=False):
            records[name] = values
        records["samples"] = np.rint(BASELINE_ADC - readout.rows).clip(0, TOP_ADC)
        name = f"Data{stream[0]}_CH{channel}@DT5720_1_run.BIN"
        (folder / stream / name).write_bytes(b"\xed\xca" + records.tobytes())
    if live_s:
        real, live = (f"0:{each // 60:02.0f}:{each % 60:06.3f}" for each in (real_s, live_s))
        times = f"\n\tReal time = {real}\n\tLive time = {live}\n"
        text = "".join(f"CH{channel}@DT5720_1{times}" for channel in range(len(readouts)))
        (folder / "run_info.txt").write_text(text)
    return folder


def write_list(path, readouts):
    rows = np.concatenate([readout.rows for readout in readouts])
    time_s = np.concatenate([readout.time_s for readout in readouts])
    channel = np.arange(len(readouts)).repeat([len(readout.rows) for readout in readouts])
    columns = {"light_mevee": rows[:, 0], "psd": rows[:, 1], "channel": channel}
    table = pa.table(columns | {"time_ps": (time_s * 1e12).astype(np.int64)})
    pq.write_table(table.take(np.argsort(time_s)), path)
    return path


def write_check_source(folder, channels, gain=1.0):
    run = LabRun("na22 waveforms", len(measured("na22 waveforms")), np.random.default_rng(0))
    return write_compass(folder, [run.readout(gain * measured(run.source))] * channels)


def identify(run, folder, check_source):
    """The default verdict. ``check_source(n)`` is a Na-22 run of n channels, with its detector."""
    scintillator, options = SOURCES[run.source][1], dict(run.options)
    detector = Detector()
    if run.has_waveforms:
        times = run.recorded_live_s, run.duration_s
        path = write_compass(folder / "run", run.readouts, run.stream, *times)
        channels = min(run.calibrated_channels, len(run.readouts))
        na22, calibrated = check_source(channels)
        if run.end_gain:
            end = write_check_source(folder / "end", channels, run.end_gain)
            options["calibration_end"] = {"Na-22": end}
        # Both ways in which users give an energy scale.
        if run.end_gain or run.rng.random() < 0.3:
            options["calibration"] = {"Na-22": na22}
        else:
            detector = calibrated
    else:
        path = write_list(folder / "run.parquet", run.readouts)
    cells = tuple(
        Cell(scintillator=scintillator, channels=(each,)) for each in range(run.stated_cells)
    )
    options |= {"detector": detector.model_copy(update={"cells": cells}), "threads": 1}
    if run.relabelling_cut:
        neutronid.reduce(path, output=folder / "out", **options)
        path, options = _relabelled(folder / "out/events.parquet", run.relabelling_cut), {}
    return neutronid.identify(
        path, scintillator=scintillator, distance_cm=DISTANCE_CM, cross_checks=False, **options
    )


def _relabelled(path, cut):
    """The user's own, stricter cut: it drops this share of the neutrons, those of lowest PSD."""
    table = pq.read_table(path)
    p_neutron, psd = (table[name].to_numpy() for name in ("p_neutron", "psd"))
    if (p_neutron >= 0.5).any():
        is_kept = psd > np.quantile(psd[p_neutron >= 0.5], cut)
        column = pa.array(np.where(is_kept, p_neutron, 0 * p_neutron), from_pandas=True)
        table = table.set_column(table.column_names.index("p_neutron"), "p_neutron", column)
    pq.write_table(table, path.with_name("own.parquet"))
    return path.with_name("own.parquet")
