"""A run with known truth."""

from neutronid.api.keywords import optional_path, takes
from neutronid.banks.stated import stated_cells
from neutronid.core.detector.placement import agreed_distance_cm
from neutronid.core.options.physics import SimulateArguments
from neutronid.core.options.validation import as_options
from neutronid.core.options.values import source_rates
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.simulation.scene import DEFAULT_RATE_PER_S, Digitizer, RunPlan, Scene, Simulation
from neutronid.simulation.simulate import wired_cells, write_run

_DEFAULT_SCINTILLATOR = "EJ-309"


@takes(SimulateArguments)
def simulate(given: SimulateArguments) -> Simulation:
    """Simulate a run with known truth, in memory or as CoMPASS 2 would have written it.

    The cell is 51 x 51 mm of EJ-309 unless stated. A detector also gives its distance and sample
    period, and may be an array of bars or have a start channel.

    Returns
    -------
    Simulation
        The events by particle and source, and the real and live time. Any function takes it as a
        run.

    Examples
    --------
    >>> neutronid.simulate({"Cf-252": 2e5}, events=1000).events
    1000
    """
    detector = stated_detector(given.detector)
    cells = [
        cell.model_copy(update={"scintillator": cell.scintillator or _DEFAULT_SCINTILLATOR})
        for cell in stated_cells(
            given.scintillator, detector, given.cell_mm, given.light_curve, given.resolution
        )
    ]
    stated = (
        detector.model_dump(
            include={"sample_ns", "distance_cm", "time_of_flight"}, exclude_none=True
        )
        if detector
        else {}
    )
    names = Scene.model_fields | Digitizer.model_fields
    stated |= {name: value for name in names if (value := getattr(given, name, None)) is not None}
    if detector and detector.source_cm:
        stated["distance_cm"] = agreed_distance_cm(given.distance_cm, cells)
    of_scene = {name: stated.pop(name) for name in Scene.model_fields if name in stated}
    rates = {name: rate or DEFAULT_RATE_PER_S for name, rate in source_rates(given.source).items()}
    with as_options():
        array = wired_cells(detector, cells) if detector else ()
        scene = Scene(sources=rates, cell=cells[0], cells=array, **of_scene)
        plan = RunPlan(
            scene=scene,
            digitizer=Digitizer(**stated),
            events=given.events,
            duration_s=given.duration_s,
            seed=given.seed,
        )
    return write_run(
        plan,
        optional_path(given.output),
        waveforms=given.waveforms,
        overwrite=given.overwrite,
        progress=given.progress,
    )
