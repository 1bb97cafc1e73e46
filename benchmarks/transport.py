"""Neutrons per second through a 51 x 51 mm EJ-309 cell, beside Geant4, and the time for a bank.

Geant4 runs only where it is installed (see tools/geant4.py). Its start-up is not counted.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from neutronid.core.detector.cells import Cell
from neutronid.physics.sources import NEUTRON_SOURCES, source_named
from neutronid.physics.transport import Target
from tools import geant4

_LOAD = """
import time
from neutronid.banks.candidates import load_candidates
start = time.perf_counter()
load_candidates([], "EJ-309", None)
print(time.perf_counter() - start)
"""


def our_rate(spectrum, target, rng, batch=50_000, batches=60):
    start = time.process_time()
    for _ in range(batches):
        target.follow(target.beam(spectrum.quantiles(rng.random(batch)), rng), rng)
    return batch * batches / (time.process_time() - start)


def geant4_rate(spectrum, rng, histories=200_000):
    _, seconds = geant4.run("cell", "EJ-309", 5.1, spectrum.quantiles(rng.random(histories)))
    return histories / seconds


def bank_seconds(bank_cache, kernel_cache):
    caches = {"NEUTRONID_CACHE": bank_cache, "NUMBA_CACHE_DIR": kernel_cache}
    return float(subprocess.check_output([sys.executable, "-c", _LOAD], env=os.environ | caches))


def main():
    target, rng = Target([Cell(scintillator="EJ-309")]), np.random.default_rng(0)
    target.follow(target.beam(np.ones(1), rng), rng)
    print("Neutrons per CPU second, on one core. Target: 20x Geant4")
    for name in ("Cf-252", "Am-Be", "D-D", "D-T"):
        spectrum = source_named(name, NEUTRON_SOURCES).neutrons
        ours, beside = our_rate(spectrum, target, rng), "Geant4 is not installed"
        if geant4.DATA_SETS.is_dir():
            theirs = geant4_rate(spectrum, rng)
            beside = f"Geant4 {theirs:8,.0f}   {ours / theirs:.0f}x"
        print(f"  {name:7} {ours:11,.0f}   {beside}")
    print("A bank from physics. Target: seconds")
    with tempfile.TemporaryDirectory() as folder:
        for label, cache in (
            ("first ever, with compilation", "a"),
            ("new detector", "b"),
            ("cached", "b"),
        ):
            print(f"  {label:29} {bank_seconds(f'{folder}/{cache}', f'{folder}/kernels'):.3f} s")


if __name__ == "__main__":
    main()
