"""A run with known truth, a stretch of time after another, in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from neutronid.core.arrays import Floats, Ints
from neutronid.core.errors import InputError
from neutronid.physics.scintillators import scintillator_of
from neutronid.physics.sources import Source
from neutronid.physics.transport import Target
from neutronid.simulation.readout import Readout
from neutronid.simulation.recorder import Recorder
from neutronid.simulation.scene import DEFAULT_EVENTS, RunPlan, Scene, Stretch
from neutronid.simulation.streams import bursts_of, flashes

_PARTICLES_A_STRETCH, _SAMPLES_A_STRETCH = 300_000, 120_000_000
"""Bounds on the memory of one stretch, whose samples then take up to 240 MB; judgements."""
_MAX_PARTICLES_A_RECORD, _MAX_PARTICLES = 300, 1e12
"""Judgements of where a run is all pile-up, and of where it would take days to simulate."""
_MAX_PARTICLES_AN_EVENT = 100_000
"""A run that needs more for each trigger is taken to have stalled; a judgement."""
_MAX_TIME_S = 9e6  # int64 picoseconds


class Simulator:
    """One pass over a planned run of a single cell.

    Parameters
    ----------
    plan
        The scene, the digitizer, and the run's length and seed.
    sources
        The sources that the scene names, in its order.
    """

    def __init__(self, plan: RunPlan, sources: Sequence[Source]) -> None:
        scene = plan.scene
        self._plan, self._rng = plan, np.random.default_rng(plan.seed)
        self._target = Target(scene.cells or [scene.cell])
        self._bursts = bursts_of(scene, sources, self._target, _origins_cm(scene, self._target))
        self._streams = [stream for each in self._bursts for stream in each.streams]
        self._readout = Readout(scintillator_of(scene.cell), plan.digitizer)
        self._recorder = Recorder(
            readout=self._readout, digitizer=plan.digitizer, streams=self._streams, rng=self._rng
        )
        self._rate_per_s = sum(each.particles_per_s for each in self._bursts)
        self._wanted = None if plan.duration_s else plan.events or DEFAULT_EVENTS
        self._check_rate()
        self.events, self.real_time_s = 0, 0.0

    @property
    def live_time_s(self) -> float:
        """The live time so far. The board is dead from each trigger to the end of its record."""
        return max(self.real_time_s - self.events * self._readout.after_trigger_ns * 1e-9, 0.0)

    def stretches(self, *, waveforms: bool) -> Iterator[Stretch]:
        """Yield the run's events in order of time, in stretches of bounded size.

        Parameters
        ----------
        waveforms
            Whether to draw the samples, or only the board's two charges.
        """
        most = min(_PARTICLES_A_STRETCH, _SAMPLES_A_STRETCH // self._plan.digitizer.samples)
        spent = 0
        while self._done < 1:
            particles, left_s = most, np.inf
            if self._plan.duration_s:
                left_s = self._plan.duration_s - self.real_time_s
            elif self._wanted:
                particles = min(most, 5000 + spent // 4 + 10 * (self._wanted - self.events))
                self._check_progress(spent, particles)
            spent += particles
            if stretch := self._advance(min(particles / self._rate_per_s, left_s), waveforms):
                yield stretch

    @property
    def _done(self) -> float:
        if self._plan.duration_s:
            return self.real_time_s / self._plan.duration_s + 1e-12
        return self.events / (self._wanted or 1)

    def _check_rate(self) -> None:
        if not self._streams:
            raise InputError("nothing reaches the cell; give a --source")
        if self._rate_per_s * self._plan.digitizer.record_ns * 1e-9 > _MAX_PARTICLES_A_RECORD:
            raise InputError(
                f"over {_MAX_PARTICLES_A_RECORD} particles would reach the cell in each record; "
                "lower the source's rate or raise --distance-cm"
            )
        if self._rate_per_s * (self._plan.duration_s or 0) > _MAX_PARTICLES:
            raise InputError(f"the run has over {_MAX_PARTICLES:g} particles; lower --duration-s")

    def _check_progress(self, spent: int, particles: int) -> None:
        is_slow = spent > _MAX_PARTICLES_AN_EVENT * (self.events + 30)
        if is_slow or self.real_time_s + particles / self._rate_per_s > _MAX_TIME_S:
            raise InputError(
                f"the run stalls after {self.events} events, since almost nothing triggers; "
                "lower --threshold-mevee or --distance-cm, or raise the source's rate"
            )

    def _advance(self, duration_s: float, waveforms: bool) -> Stretch | None:
        recorder = self._recorder
        parts = flashes(self._bursts, self._target, duration_s, self._rng)
        found = np.concatenate([each.records for each in parts])
        found = found.take(np.argsort(found["time_ns"]))
        light = recorder.readout.collected(found["light_mevee"], self._rng)
        triggers = recorder.triggers(found, light, self._wanted and self._wanted - self.events)
        time_ps = self._stamps_ps(found["time_ns"][triggers])
        self.events += len(triggers)
        if self.events == self._wanted:
            duration_s = recorder.ready_ns * 1e-9
        self.real_time_s += duration_s
        recorder.ready_ns -= duration_s * 1e9
        if not len(triggers):
            return None
        index = np.arange(self.events - len(triggers), self.events)
        gain = self._gain(time_ps, index)
        stretch = recorder.record(found, light, triggers, time_ps, index, gain, waveforms)
        return replace(stretch, done=min(self._done, 1.0))

    def _stamps_ps(self, time_ns: Floats) -> Ints:
        return round(self.real_time_s * 1e12) + np.round(time_ns * 1e3).astype(np.int64)

    def _gain(self, time_ps: Ints, index: Ints) -> Floats:
        duration_s = self._plan.duration_s
        passed = time_ps * 1e-12 / duration_s if duration_s else index / (self._wanted or 1)
        return 1 + self._plan.digitizer.gain_drift * passed


def _origins_cm(scene: Scene, target: Target) -> list[Floats]:
    """On an arc about the centre of the cells, ``distance_cm`` before their front at no angle.

    The detector's ``source_cm``, or a flight path in its time-of-flight settings, comes first.
    """
    centre_cm, flight = (target.low_cm + target.high_cm) / 2, scene.time_of_flight
    if source_cm := (scene.cells or [scene.cell])[0].source_cm or (flight and flight.source_cm):
        return [np.array(source_cm)] * len(scene.sources)
    radius_cm = centre_cm[2] - target.low_cm[2] + scene.distance_cm
    radius_cm = (flight and flight.flight_path_cm) or radius_cm
    angles = np.radians([scene.azimuths_deg.get(name, 0.0) for name in scene.sources])
    return [centre_cm + radius_cm * np.array([np.sin(a), 0, -np.cos(a)]) for a in angles]
