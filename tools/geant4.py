"""Builds and runs geant4_model.cc. NEUTRONID_GEANT4 names the folder where Geant4 is installed.

micromamba create -p .geant4 -c conda-forge "geant4=11.4.2=noqt*"
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
PREFIX = Path(os.environ.get("NEUTRONID_GEANT4", ROOT / ".geant4"))
DATA_SETS = PREFIX / "share" / "Geant4" / "data"
SHIPPED = ROOT / "src" / "neutronid" / "physics" / "data"
_SOURCE = Path(__file__).with_name("geant4_model.cc")
_LIBRARIES = (
    "G4physicslists G4run G4event G4tracking G4processes_hadronic G4processes_core G4track "
    "G4particles G4geometry G4materials G4graphics_reps G4intercoms G4global CLHEP G4ptl"
)
_DATA_VARIABLES = {
    "G4NEUTRONHPDATA": "NDL",
    "G4LEDATA": "EMLOW",
    "G4ENSDFSTATEDATA": "ENSDFSTATE",
    "G4PARTICLEXSDATA": "PARTICLEXS",
    "G4LEVELGAMMADATA": "PhotonEvaporation",
    "G4RADIOACTIVEDATA": "RadioactiveDecay",
    "G4SAIDXSDATA": "SAIDDATA",
}


def data_set(name):
    return next(DATA_SETS.glob(f"{name}*"))


def program(source=_SOURCE):
    """The path of the program made from ``source``, which is compiled if need be."""
    built = ROOT / "build" / source.stem
    if not built.exists() or built.stat().st_mtime < source.stat().st_mtime:
        built.parent.mkdir(exist_ok=True)
        include, lib = PREFIX / "include", PREFIX / "lib"
        flags = ["-O2", "-std=c++17", f"-I{include}", f"-I{include}/Geant4", f"-L{lib}"]
        libraries = [f"-l{name}" for name in _LIBRARIES.split()]
        link = [f"-Wl,-rpath,{lib}", *libraries]
        subprocess.run(["g++", *flags, source, "-o", built, *link], check=True)
    return built


def environment():
    return os.environ | {
        variable: str(data_set(name)) for variable, name in _DATA_VARIABLES.items()
    }


def run(mode, material, size_cm, energies_mev):
    """The model's rows (history, MeV, weight or code), and the CPU seconds of its event loop."""
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.txt"
        finished = subprocess.run(
            [program(), mode, material, str(size_cm), rows],
            input="\n".join(f"{energy:.6f}" for energy in energies_mev),
            env=environment(),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        return np.loadtxt(rows), float(finished.stdout.rsplit("cpu_s", 1)[1].split()[0])
