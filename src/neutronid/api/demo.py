"""The main job, on simulated raw files."""

from pathlib import Path

from neutronid.api.identify import identified
from neutronid.api.keywords import takes
from neutronid.api.simulate import simulate
from neutronid.core.options.commands import IdentifyArguments
from neutronid.core.options.physics import DemoArguments
from neutronid.inference.result import Identification

SCINTILLATOR = "EJ-309"
SOURCES_PER_S = {"Cf-252": 1e6, "D-T": 2e5}
CHECK_SOURCE = "Na-22"
DISTANCE_CM = 50.0


@takes(DemoArguments)
def demo(given: DemoArguments) -> Identification:
    """Simulate a Na-22 run and a run of Cf-252 with a D-T generator, and identify the second.

    Both are written as CoMPASS folders, and read back as any real run would be.

    Returns
    -------
    Identification
        The verdict, whose report is written beside the runs.
    """
    folder = Path(given.output)
    runs = {
        "simulated-na22": ({CHECK_SOURCE: 1e6}, 30_000),
        "simulated-run": (SOURCES_PER_S, 60_000),
    }
    check_source, unknown = (
        simulate(
            sources,
            output=folder / name,
            events=events,
            seed=given.seed,
            overwrite=given.overwrite,
            scintillator=SCINTILLATOR,
            distance_cm=DISTANCE_CM,
            progress=given.progress,
        ).path
        for name, (sources, events) in runs.items()
    )
    arguments = given.part(
        IdentifyArguments,
        path=unknown,
        calibration={CHECK_SOURCE: check_source},
        scintillator=SCINTILLATOR,
        distance_cm=DISTANCE_CM,
    )
    truth = " and ".join(f"{name} at {rate:,.0f} n/s" for name, rate in SOURCES_PER_S.items())
    return identified(arguments, [f"This run is simulated. The truth is {truth}."])
