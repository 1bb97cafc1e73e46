"""A run with known truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neutronid.api.keywords import takes
from neutronid.banks.stated import stated_cells
from neutronid.core.detector.calibration import Resolution
from neutronid.core.detector.layout import Detector
from neutronid.core.detector.light import LightCurve
from neutronid.core.options.run import PathText, Sources, source_rates
from neutronid.core.options.validation import as_options
from neutronid.core.progress import Progress, silent
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.runtime.blas import one_blas_thread
from neutronid.simulation.scene import DEFAULT_RATE_PER_S, Digitizer, RunPlan, Scene, Simulation
from neutronid.simulation.simulate import wired_cells, write_run

_DEFAULT_SCINTILLATOR = "EJ-309"
_DERIVED = ("sources", "cell", "cells")


@takes([name for name in Scene.model_fields if name not in _DERIVED], Digitizer.model_fields)
@one_blas_thread
def simulate(
    source: Sources = (),
    *,
    output: PathText,
    events: int | None = None,
    duration_s: float | None = None,
    seed: int = 0,
    scintillator: str | None = None,
    cell_mm: Sequence[float] | None = None,
    detector: PathText | Detector | None = None,
    light_curve: str | LightCurve | None = None,
    resolution: Sequence[float] | Resolution | None = None,
    waveforms: bool = True,
    overwrite: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Simulation:
    """Simulate a run, and write it as CoMPASS 2 would, with a table of the truth.

    Parameters
    ----------
    source
        Names, each as ``"Cf-252"`` or ``"Cf-252=2e5"``, or a mapping of names to rates: neutrons
        emitted per second, or decays per second of a check source. The default rate is 1e6.
        A name may also be an energy (``"5MeV"``) or a CSV file of a spectrum.
    output
        The run folder: a new one, an empty one, or an earlier simulated run, which is replaced.
    events, duration_s
        The length of the run, one way or the other; 20,000 events if neither is given.
    seed
        The same seed and settings give the same files.
    scintillator, cell_mm, detector, light_curve, resolution
        The cell, as for `bank_build`; 51 x 51 mm of EJ-309 unless stated. A detector also gives
        its distance and sample period, and may be an array of bars or have a start channel.
    waveforms
        False writes the board's two charges alone.
    overwrite
        Whether to replace an earlier simulated run even if it was edited since.
    **settings
        Fields of `neutronid.simulation.scene.Scene` (``distance_cm``, ``shield``,
        ``room_scatter``, ``gammas_per_neutron``, ``cosmic``, ``ambient_gammas``,
        ``azimuths_deg``, ``only_coincidences``) and of
        `neutronid.simulation.scene.Digitizer` (``sample_ns``, ``samples``, ``polarity``,
        ``adc_per_mevee``, ``noise_adc``, ``threshold_mevee``, ``gain_drift`` and others).

    Returns
    -------
    Simulation
        The paths, the events by particle and source, and the real and live time.
    """
    detector = stated_detector(detector)
    cells = [
        cell.model_copy(update={"scintillator": cell.scintillator or _DEFAULT_SCINTILLATOR})
        for cell in stated_cells(scintillator, detector, cell_mm, light_curve, resolution)
    ]
    stated = (
        detector.model_dump(
            include={"sample_ns", "distance_cm", "time_of_flight"}, exclude_none=True
        )
        if detector
        else {}
    )
    stated |= settings
    of_scene = {name: stated.pop(name) for name in Scene.model_fields if name in stated}
    rates = {name: rate or DEFAULT_RATE_PER_S for name, rate in source_rates(source).items()}
    with as_options():
        array = wired_cells(detector, cells) if detector else ()
        scene = Scene(sources=rates, cell=cells[0], cells=array, **of_scene)
        plan = RunPlan(
            scene=scene,
            digitizer=Digitizer(**stated),
            events=events,
            duration_s=duration_s,
            seed=seed,
        )
    return write_run(
        plan, Path(output), waveforms=waveforms, overwrite=overwrite, progress=progress
    )
