"""The main job, on simulated raw files."""

from pathlib import Path
from typing import Any

from neutronid.api.identify import identified
from neutronid.api.keywords import takes
from neutronid.api.simulate import simulate
from neutronid.core.options.commands import IdentifyArguments
from neutronid.core.options.physics import DemoArguments
from neutronid.core.sources import TrueSource, Truth
from neutronid.inference.result import Identification

SCINTILLATOR = "EJ-309"
CHECK_SOURCE = "Na-22"
DISTANCE_CM = 50.0
TRUTH = Truth(
    sources=(
        TrueSource(name="Cf-252", family="fission", rate_per_s=1e6),
        TrueSource(name="Am-Be", family="alpha-Be", rate_per_s=6e5),
    ),
    shield_material="lead",
    shield_cm=5.0,
)
"""Lead softens the spectrum of Am-Be much as fission neutrons would, so the case is not easy."""


@takes(DemoArguments)
def demo(given: DemoArguments) -> Identification:
    """Simulate a run of Cf-252 and Am-Be together inside 5 cm of lead, and identify it.

    That run and one of a Na-22 check source are written as CoMPASS folders, and read back as any
    real run would be. The analysis is told only the scintillator and the distance.

    Returns
    -------
    Identification
        The verdict, with what was simulated as its ``truth``. The report is beside the runs.
    """

    def simulated(name: str, sources: dict[str, float], events: int, shield: str | None) -> Any:
        return simulate(
            sources,
            shield=shield,
            output=Path(given.output) / name,
            events=events,
            seed=given.seed,
            overwrite=given.overwrite,
            scintillator=SCINTILLATOR,
            distance_cm=DISTANCE_CM,
            progress=given.progress,
        ).path

    check_source = simulated("simulated-na22", {CHECK_SOURCE: 1e6}, 30_000, None)
    rates = {source.name: source.rate_per_s for source in TRUTH.sources}
    shield = f"{TRUTH.shield_material}:{TRUTH.shield_cm:g}"
    arguments = given.part(
        IdentifyArguments,
        path=simulated("simulated-run", rates, 150_000, shield),
        calibration={CHECK_SOURCE: check_source},
        scintillator=SCINTILLATOR,
        distance_cm=DISTANCE_CM,
    )
    return identified(arguments, TRUTH)
