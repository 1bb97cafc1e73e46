"""Event lists of whole set-ups, from Geant4 histories that share nothing with the templates.

The reference data hold three scenes and the programs that made them. ``python -m tools.scenes``
makes more with other shields.
"""

import importlib.util
from functools import cache
from pathlib import Path

import numpy as np

from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from studies.reference import DATA

REFERENCE = DATA / "scenes"
OWN = Path(__file__).parents[1] / "build" / "scenes"
# Each scene's layers from the source outwards, in cm.
SHIELDS = {
    "bare": (),
    "lead5": (("lead", 5),),
    "poly10": (("polyethylene", 10),),
    "iron5": (("iron", 5),),
    "water12": (("water", 12),),
    "tungsten4": (("tungsten", 4),),
    "concrete10": (("concrete", 10),),
    "lead3poly5": (("lead", 3), ("polyethylene", 5)),
}
_CASCADES = {
    "Co-60": ((1.0, (1.173, 1.332)),),
    "thorium": ((0.36, (0.583, 2.615)), (0.26, (0.911,)), (0.16, (0.969,)), (0.07, (0.727,))),
}
GAMMA_SOURCES = ("Cs-137", "fission gammas", *_CASCADES)


@cache
def composer():
    """The reference data's own module, which turns histories into runs."""
    spec = importlib.util.spec_from_file_location("compose", REFERENCE / "compose.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return _with_gamma_sources(module)


def _with_gamma_sources(module):
    """Teach the composer `GAMMA_SOURCES`. Each emission of Co-60 and thorium is a cascade."""
    emit = module.emit

    def emit_more(rng, neutrons, gammas, source, emitted, seconds):
        if source == "fission gammas":
            yield gammas.lone(module.FISSION_GAMMAS, emitted, seconds)
        elif source in _CASCADES:
            for share, energies_mev in _CASCADES[source]:
                times = module.arrivals(rng, share * emitted, seconds)
                for mev in energies_mev:
                    # The histories hold few of any one energy, so a line takes its neighbours too.
                    line = module.line(mev) if mev > 2 else module.bell(mev, 0.02)
                    yield gammas.bursts(line, times, np.ones(len(times), int))
        else:
            yield from emit(rng, neutrons, gammas, source, emitted, seconds)

    module.emit = emit_more
    return module


def histories(scene):
    """The file of a scene's histories, or None if it has not been made."""
    paths = (folder / f"{scene}.npz" for folder in (REFERENCE, OWN))
    return next((path for path in paths if path.exists()), None)


ONE_CELL = Detector(distance_cm=20.0, cells=(Cell(scintillator="EJ-309", size_mm=(76, 76)),))
FAMILIES = {"Cf-252": "fission", "Pu-240": "fission", "Am-Be": "alpha-Be"}
RATE_PER_S = 1e5
MOST_NEUTRONS = 1e5
"""The longest run that a scene's histories can give."""


def run_of(scene, shares, neutrons, seed, is_ring=False):
    """A run with about so many neutrons above 0.2 MeVee, its detector, and each family's rate.

    ``shares`` are those of the emission, by the name of the source.
    """
    rates = {name: share * RATE_PER_S for name, share in shares.items()}
    neutron_rates = {name: rate for name, rate in rates.items() if name not in GAMMA_SOURCES}
    seconds = neutrons / sum(r * _efficiency(scene, name) for name, r in neutron_rates.items())
    columns = composer().compose(histories(scene), rates, seconds, seed)
    if not is_ring:
        if shares.keys() & _CASCADES.keys():
            # Each cell has few histories of these lines, so end to end they are no steady run.
            columns["channel"] = np.random.default_rng(seed).permutation(columns["channel"])
        columns = composer().as_one_cell(columns, seconds)
    del columns["true_neutron"]
    truth = {FAMILIES.get(name, name): rate for name, rate in neutron_rates.items()}
    return columns, REFERENCE / "ring.toml" if is_ring else ONE_CELL, truth


@cache
def _efficiency(scene, source):
    columns = composer().compose(histories(scene), {source: RATE_PER_S}, 2.0)
    return np.sum(columns["true_neutron"] & (columns["light_mevee"] > 0.2)) / (2 * RATE_PER_S)
