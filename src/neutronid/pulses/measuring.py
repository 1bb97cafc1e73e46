"""Waveforms to charges, through the compiled pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from neutronid.core.arrays import Array, Bools, Floats, Ints, columns_of, select_rows
from neutronid.core.detector.layout import Channel, Gates, Polarity, PulseLayout
from neutronid.core.errors import InputError
from neutronid.core.events import Waveforms
from neutronid.pulses.kernel import SMOOTHED_SAMPLES, Settings, measure_records

SIGNS: dict[Polarity, float] = {"negative": -1.0, "positive": 1.0}
_PAPER_WINDOWS_NS = np.array([6.0, 16.0, 46.0, 188.0])
"""Those of arXiv:2506.13802, whose pulses reach half height about 62 ns into the record."""
_FAST_RISE_NS = 12.0
"""Pulses that rise within this time keep the paper's windows. It is a judgement of what a
photomultiplier gives."""
_LATE_GATES = (0.25, 1, 2, 4, 8)
"""The edges of the windows of late light, in lengths of the total gate. The last is 2.4 µs for the
usual gate, or three decay times of the slowest light of EJ-276."""
_SHORTEST_LATE_WINDOW = 1.25
"""The least ratio of a late window's end to its start. A shorter one joins the one before it."""


@dataclass(frozen=True, eq=False)
class Profiles:
    """How each pulse's charge builds up. Differences between columns are time-bin sums."""

    times_ns: tuple[float, ...]
    """From the half height of the leading edge; the last is the end of the total gate."""
    running_charge: Floats
    """(events, times): the charge from the start of the total gate to each time."""
    edge_time_ns: Floats
    flags: Ints
    late_ns: tuple[float, ...]
    late_light: Floats
    """(events, 2 * windows): in each window between those times, the charge and the roughness.

    This roughness is of the smoothed signal, in which a lone photoelectron stands out from the
    noise. By Campbell's theorem it grows with their number, whatever the error of the baseline.
    It is NaN from the first window that holds another pulse, or passes the end of the record.
    """
    variables: Floats | None = None
    """(events, 3) where they were asked for: Eqs. 1 to 3 of arXiv:2506.13802."""
    rough_ns: tuple[float, ...] = ()
    roughness: Floats | None = None
    """Of the tail from the first of those times on, over steps of the second."""

    @classmethod
    def joined(cls, parts: Sequence["Profiles"]) -> "Profiles":
        """Return the events of several measurements as one.

        Parameters
        ----------
        parts
            They must have been measured at the same times.
        """
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in columns_of(parts[0])
        }
        return replace(parts[0], **columns)

    def select(self, rows: Bools | Ints) -> "Profiles":
        """Return some of the events.

        Parameters
        ----------
        rows
            A mask or the indices of the events to keep.
        """
        return replace(self, **select_rows(self, rows))

    @cached_property
    def charge(self) -> Floats:
        """Each pulse's charge in the total gate, in ADC units."""
        return np.ascontiguousarray(self.running_charge[:, -1])

    def psd(self, tail_ns: tuple[float, float]) -> Floats:
        """Return 1 - Q(start) / Q(end) for each pulse, where Q is the charge before a time.

        Parameters
        ----------
        tail_ns
            The start and end of the tail gate. Both must be among `times_ns`.
        """
        # Copied, since a column's values lie far apart and are each read more than once.
        head, total = (self.running_charge[:, self.times_ns.index(t)].copy() for t in tail_ns)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(total > 0, 1 - head / total, np.float32(np.nan))


@dataclass(frozen=True)
class PulseMeter:
    """All that the pass needs to know about a channel."""

    sample_ns: float
    polarity: Polarity
    layout: PulseLayout
    gates: Gates
    run_noise_adc: float | None = None
    """The noise that is taken out of each roughness, where it is not the layout's."""

    @classmethod
    def of(cls, channel: Channel, sample_ns: float | None) -> "PulseMeter | None":
        """Return a channel's meter, or None if its polarity, layout or gates are not yet known.

        Parameters
        ----------
        channel
            The channel.
        sample_ns
            The time between samples, in ns.
        """
        if sample_ns and channel.polarity and channel.layout and channel.gates:
            return cls(sample_ns, channel.polarity, channel.layout, channel.gates)
        return None

    @property
    def unresolved_pile_up(self) -> float:
        """The time in which a second pulse hides on the first, over the time that is searched."""
        searched_samples = self.layout.baseline_samples + self.gates.end_ns / self.sample_ns
        return 1.5 * self.layout.rise_samples / searched_samples

    @property
    def windows_ns(self) -> tuple[float, float, float, float]:
        """The end of the head, the start and end of the mean time's window, and the end of all.

        They stretch for pulses that are slower than a photomultiplier's.
        """
        stretch = max(self.layout.rise_samples * self.sample_ns / _FAST_RISE_NS, 1)
        stretch = min(stretch, 0.8 * self.gates.end_ns / _PAPER_WINDOWS_NS[2])
        head, start, end, last = (_PAPER_WINDOWS_NS * stretch).round(1).tolist()
        return head, start, end, min(last, self.gates.end_ns)

    @property
    def rough_ns(self) -> tuple[float, float]:
        """Where the tail has levelled off, and about the width of one photoelectron's pulse."""
        rise_ns = self.layout.rise_samples * self.sample_ns
        return min(4 * rise_ns, self.gates.end_ns / 2), rise_ns

    def late_ns(self, record_samples: int) -> tuple[float, ...]:
        """Return the edges of the windows of late light: one in the gate, and any after it.

        Parameters
        ----------
        record_samples
            The length of a record.
        """
        layout, gate_ns = self.layout, self.gates.end_ns
        smoothing = max(layout.rise_samples, SMOOTHED_SAMPLES)
        room_ns = (record_samples - layout.peak_before_sample - smoothing) * self.sample_ns
        start_ns, *ends_ns = (gate_ns * gates for gates in _LATE_GATES)
        last_ns = min(room_ns, ends_ns[-1])
        ends_ns = [end for end in ends_ns if end * _SHORTEST_LATE_WINDOW <= last_ns]
        samples = np.unique(np.floor(np.divide([start_ns, *ends_ns, last_ns], self.sample_ns)))
        return tuple((samples * self.sample_ns).tolist()) if last_ns > 2 * start_ns else ()

    def profiles(
        self,
        batches: Sequence[Waveforms],
        times_ns: Sequence[float] = (),
        windows_ns: Sequence[float] = (),
        rough_ns: tuple[float, ...] = (),
        late_ns: tuple[float, ...] = (),
        plain: tuple[float, Sequence[float]] = (np.inf, ()),
    ) -> Profiles:
        """Measure how the charge of each pulse builds up.

        Parameters
        ----------
        batches
            The channel's waveforms.
        times_ns
            Times inside the total gate, in ns from the half height. Its end is always measured.
        windows_ns
            The windows of the features, if they are wanted; see `windows_ns`.
        rough_ns
            The start and step of the tail's roughness, if it is wanted; see `rough_ns`.
        late_ns
            The edges of the windows of late light, if it is wanted; see `late_ns`.
        plain
            A charge from which on pulses are measured at only a few of the times, and those times.
        """
        times = tuple(sorted({*times_ns, *windows_ns, self.gates.end_ns}))
        times_samples = np.array([self.gates.start_ns, *times]) / self.sample_ns
        flags = np.concatenate([batch.flags for batch in batches], dtype=np.uint16)
        running_charge = np.full((len(flags), len(times)), np.nan, np.float32)
        edge_sample = np.empty(len(flags), np.float32)
        moments = np.zeros((len(flags) if windows_ns else 0, 2), np.float32)
        roughness = np.zeros(len(flags) if rough_ns else 0, np.float32)
        late_light = np.full((len(flags), 2 * len(late_ns[1:])), np.nan, np.float32)
        is_plain = np.array([time in plain[1] for time in times[:-1]], bool)
        columns, plain_columns = np.argsort(~is_plain).astype(np.uint64), int(is_plain.sum())
        start = 0
        for batch in filter(len, batches):
            rows = slice(start, start + len(batch))
            samples = _readable(batch.samples)
            measure_records(
                _memory_of(samples),
                self._settings(samples),
                times_samples,
                running_charge[rows],
                edge_sample[rows],
                flags[rows],
                np.array(windows_ns[1:], np.float64) / self.sample_ns,
                moments[rows],
                np.array(rough_ns, np.float64) / self.sample_ns,
                roughness[rows],
                np.rint(np.divide(late_ns, self.sample_ns)).astype(np.int64),
                late_light[rows],
                columns,
                float(plain[0]),
                plain_columns,
            )
            start = rows.stop
        edge_time_ns = edge_sample * np.float32(self.sample_ns)
        profiles = Profiles(times, running_charge, edge_time_ns, flags, late_ns, late_light)
        if rough_ns:
            profiles = replace(profiles, rough_ns=rough_ns, roughness=roughness)
        if not windows_ns:
            return profiles
        head = 1 - profiles.psd((windows_ns[0], windows_ns[3]))
        moments *= np.array([self.sample_ns, self.sample_ns**2], np.float32)
        # Noise can leave a window empty; the event then counts as an extreme of its kind.
        variables = np.nan_to_num(np.column_stack([head, moments])).clip(-1e9, 1e9)
        return replace(profiles, variables=variables)

    def _settings(self, samples: Array) -> Settings:
        layout, record_samples = self.layout, samples.shape[1]
        if not layout.baseline_samples < layout.peak_before_sample <= record_samples:
            raise InputError(
                f"records have {record_samples} samples, but the detector looks for the peak "
                f"between samples {layout.baseline_samples} and {layout.peak_before_sample}"
            )
        return Settings(
            record_samples=record_samples,
            row_bytes=samples.strides[0],
            sign=SIGNS[self.polarity],
            baseline_samples=layout.baseline_samples,
            peak_before_sample=layout.peak_before_sample,
            rise_samples=layout.rise_samples,
            noise_adc=layout.noise_adc,
            run_noise_adc=self.run_noise_adc or layout.noise_adc,
            shot_noise_adc=layout.shot_noise_adc,
            ripple=layout.ripple,
            clip_adc=np.nan if layout.clip_adc is None else layout.clip_adc,
        )


def _readable(samples: Array) -> Array:
    """The kernel is compiled for two sample types, in rows that run forwards."""
    if samples.dtype not in (np.uint16, np.float32):
        return np.ascontiguousarray(samples, np.float32)
    if samples.strides[1] != samples.itemsize or samples.strides[0] < 0:
        return np.ascontiguousarray(samples)
    return samples


def _memory_of(samples: Array) -> tuple[Array, ...]:
    span = (len(samples) - 1) * samples.strides[0] + samples.shape[1] * samples.itemsize
    memory = as_strided(samples[0].view(np.uint8), (span,), (1,), writeable=False)
    size = samples.itemsize
    return tuple(
        np.frombuffer(memory, samples.dtype, (span - at) // size, at) for at in range(size)
    )
