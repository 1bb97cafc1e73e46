"""Runs of several channels: bars that are read at both ends, and a start detector.

The read-out's faults belong to the detector, not to the run: each channel's gain and cable delay
follow from its address, so that a calibration run and a measurement share them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neutronid.core.arrays import Array, Floats
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.spectrometer import TimeOfFlight
from neutronid.physics.neutrons import LIGHT_SPEED_CM_NS
from neutronid.physics.scintillators import scintillator_of
from neutronid.physics.sources import Source
from neutronid.physics.tagging import tagged_share
from neutronid.simulation.readout import Readout
from neutronid.simulation.recorder import Recorder
from neutronid.simulation.runs import Simulator
from neutronid.simulation.scene import RunPlan, Stretch
from neutronid.simulation.streams import FLASH, Stream, flashes

GAIN_SPREAD, LONGEST_CABLE_NS = 0.15, 8.0
"""Model values: gains within 15 % and cables within 1.6 m, which a reduction must calibrate."""
ATTENUATION_LENGTHS = 1.5
"""The attenuation length, in lengths of the bar; a model value."""
LIGHT_IN_BAR_CM_NS = 12.0
"""A model value: light's 19 cm/ns in a scintillator, slowed by its reflections."""
START_EFFICIENCY = 0.05
"""The chance that a gamma of the source fires the start detector; a model value."""
_GAMMAS_WITH_A_START = 0.3
"""A gamma's chance of a start over a neutron's, for cascades and escapes; a model value."""
_START_PEAKS_MEVEE = (3.42, 3.93, 4.44)
"""The 4.44 MeV gamma of C-12, after its double and single escape peaks."""
_START_REACH_NS = 600.0
"""Starts are recorded this near a stop: a judgement, as long as 8 m of flight at 1 MeV."""


@dataclass(frozen=True, eq=False)
class _Input:
    recorder: Recorder
    gain: float
    cable_ns: float
    cell: int
    """-1 for the start."""
    end: int
    """-1 or 1 at a bar's ends, and else 0."""


def cable_and_gain(address: tuple[int, int]) -> tuple[float, float]:
    """Return a channel's cable delay in ns and its relative gain, the same in every run.

    Parameters
    ----------
    address
        The board and the channel, which seed both.
    """
    cable, gain = np.random.default_rng(address).random(2)
    return float(LONGEST_CABLE_NS * cable), float(1 + GAIN_SPREAD * (2 * gain - 1))


class ArraySimulator(Simulator):
    """One pass over a planned run of several channels.

    A run of a number of events ends with the stretch in which it reaches that number.

    Parameters
    ----------
    plan
        The scene, the digitizer, and the run's length and seed.
    sources
        The sources that the scene names, in its order.
    """

    def __init__(self, plan: RunPlan, sources: Sequence[Source]) -> None:
        super().__init__(plan, sources)
        self._sources = {source.name: source for source in sources}
        self._settings = plan.scene.time_of_flight or TimeOfFlight()
        self._cells = plan.scene.cells
        self._inputs = [
            self._input(cell, address, index, end)
            for index, cell in enumerate(self._cells)
            for address, end in zip(
                cell.channels, (-1, 1) if len(cell.channels) > 1 else (0,), strict=False
            )
        ]
        if start := self._settings.start:
            self._inputs.append(self._input(self._cells[0], start, -1, 0))
        self._readouts = {each.cell: each.recorder.readout for each in self._inputs}

    @property
    def live_time_s(self) -> float:
        """The live time so far of the average channel."""
        dead_s = self.real_time_s - super().live_time_s
        return self.real_time_s - dead_s / len(self._inputs)

    def _input(self, cell: Cell, address: tuple[int, int], index: int, end: int) -> _Input:
        digitizer, (cable_ns, gain) = self._plan.digitizer, cable_and_gain(address)
        if end:  # The gain and the threshold are those of the whole bar, and an end sees half.
            halved = {
                "adc_per_mevee": 2 * digitizer.adc_per_mevee,
                "threshold_mevee": digitizer.threshold_mevee / 2,
            }
            digitizer = digitizer.model_copy(update=halved)
        readout = Readout(scintillator_of(cell), digitizer)
        recorder = Recorder(
            readout=readout,
            digitizer=digitizer,
            streams=self._streams,
            rng=self._rng,
            address=address,
        )
        return _Input(
            recorder, gain, cable_ns + (cell.time_offset_ns or 0) * (index >= 0), index, end
        )

    def _advance(self, duration_s: float, waveforms: bool) -> Stretch | None:
        found, cell, along_cm, start_ns = map(
            np.concatenate, zip(*self._flashes(duration_s), strict=True)
        )
        starts = np.empty(0, FLASH)
        if self._settings.start:
            starts, recorded = self._starts(found["time_ns"], start_ns)
            cell = np.where(recorded, cell, -2)
        light = found["light_mevee"].astype(np.float64)
        for index in self._readouts.keys() - {-1}:
            light[cell == index] = self._readouts[index].collected(light[cell == index], self._rng)
        parts = []
        for each in self._inputs:
            rows = np.flatnonzero(cell == each.cell)
            seen = self._seen(each, found[rows], light[rows], along_cm[rows])
            if each.cell < 0:
                seen = starts, starts["light_mevee"].astype(np.float64)
            part = self._recorded(each, *seen, waveforms)
            each.recorder.ready_ns -= duration_s * 1e9
            parts += [part] if part else []
        self.real_time_s += duration_s
        if not parts:
            return None
        return Stretch(
            events=parts[0].events.followed_by(*(part.events for part in parts[1:])),
            short_charge=np.concatenate([part.short_charge for part in parts]),
            samples=np.concatenate([np.asarray(p.samples) for p in parts]) if waveforms else None,
            done=min(self._done, 1.0),
        )

    def _flashes(self, duration_s: float) -> Iterator[tuple[Array, Array, Floats, Floats]]:
        """For each stream: its flashes, their cells and places along them, and their starts."""
        rng = self._rng
        centres = np.array([cell.position_cm for cell in self._cells])
        axes = np.array([cell.long_axis for cell in self._cells])
        for each in flashes(self._bursts, self._target, duration_s, rng):
            _, first, particle = np.unique(each.particle, return_index=True, return_inverse=True)
            chance = self._start_chance(each.stream, each.records["energy_mev"][first])
            has_start = (rng.random(len(first)) < chance)[particle]
            from_centre_cm = each.place_cm - centres[each.cell]
            along_cm = from_centre_cm[np.arange(len(particle)), axes[each.cell]]
            yield each.records, each.cell, along_cm, np.where(has_start, each.emitted_ns, np.nan)

    def _start_chance(self, stream: Stream, energy_mev: Floats) -> Floats | float:
        if stream.origin_cm is None or not self._settings.start:
            return 0.0
        if stream.member.kind == "gamma":
            return START_EFFICIENCY * _GAMMAS_WITH_A_START
        return START_EFFICIENCY * tagged_share(self._sources[stream.source], energy_mev)

    def _starts(self, stop_ns: Floats, start_ns: Floats) -> tuple[Array, Array]:
        """The start is recorded only near a stop, which spares the millions that are not."""
        rng, scene = self._rng, self._plan.scene
        reach_ns = self._settings.window_ns or _START_REACH_NS
        per_ns = START_EFFICIENCY * sum(scene.sources.values()) * 1e-9
        stray_ns = np.repeat(stop_ns, rng.poisson(2 * reach_ns * per_ns, len(stop_ns)))
        stray_ns += reach_ns * rng.uniform(-1, 1, len(stray_ns))
        true_ns = np.unique(start_ns[np.isfinite(start_ns)])
        time_ns = np.r_[true_ns + self._settings.start_distance_cm / LIGHT_SPEED_CM_NS, stray_ns]
        starts = np.zeros(len(time_ns), FLASH)
        peaks = rng.choice(_START_PEAKS_MEVEE, len(starts)) * rng.normal(1, 0.015, len(starts))
        in_peak = rng.random(len(starts)) < 0.5
        starts["light_mevee"] = np.where(in_peak, peaks, rng.uniform(0.3, 4.2, len(starts)))
        starts["time_ns"], starts["energy_mev"] = np.sort(time_ns), _START_PEAKS_MEVEE[-1]
        of_sources = (i for i, each in enumerate(self._streams) if each.origin_cm is not None)
        starts["stream"] = max(of_sources, default=0)
        near = np.diff(
            starts["time_ns"].searchsorted([stop_ns - reach_ns, stop_ns + reach_ns]), axis=0
        )[0]
        return starts, (near > 0) | (not scene.only_coincidences)

    def _seen(
        self, end: _Input, found: Array, light: Floats, along_cm: Floats
    ) -> tuple[Array, Floats]:
        """The flashes as one end of a bar sees them."""
        if not end.end:
            return found, light
        length_cm = max(self._cells[end.cell].extent_cm)
        nearer_cm = end.end * along_cm
        found["time_ns"] += (length_cm / 2 - nearer_cm) / LIGHT_IN_BAR_CM_NS
        return found, light / 2 * np.exp(nearer_cm / (ATTENUATION_LENGTHS * length_cm))

    def _recorded(
        self, each: _Input, found: Array, light: Floats, waveforms: bool
    ) -> Stretch | None:
        recorder = each.recorder
        found["time_ns"] += each.cable_ns
        if not waveforms:  # A waveform's own photons make its jitter.
            found["time_ns"] += recorder.readout.jitter_ns(light) * self._rng.standard_normal(
                len(light)
            )
        order = np.argsort(found["time_ns"])
        found, light = found[order], light[order]
        triggers = recorder.triggers(found, light)
        if not len(triggers):
            return None
        time_ps = self._stamps_ps(found["time_ns"][triggers] + _START_REACH_NS)
        self.events += len(triggers)
        index = np.arange(self.events - len(triggers), self.events)
        gain = each.gain * self._gain(time_ps, index)
        return recorder.record(found, light, triggers, time_ps, index, gain, waveforms)
