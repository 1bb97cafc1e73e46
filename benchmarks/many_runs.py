"""Peak memory of one `identify` command for many spectra, which should be within 1.3x of few."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import neutronid

FEW = 10
MANY = {"without -o": 150, "with -o": 40}


def write_spectra(folder, number):
    template, random = neutronid.bank_build("EJ-309").templates[0], np.random.default_rng(0)
    paths = [folder / f"{index}.csv" for index in range(number)]
    for path in paths:
        counts = random.poisson(3000 * template.values / template.values.sum())
        rows = np.c_[template.edges[:-1], template.edges[1:], counts]
        np.savetxt(path, rows, "%g", ",", header="low_mevee,high_mevee,counts", comments="")
    return paths


def peak_mb(paths, options):
    command = [sys.executable, "-m", "neutronid", "identify", *paths, "--scintillator", "EJ-309"]
    process = subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError("identify failed")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        # In another process, since on Linux a child's peak starts from its parent's.
        with ProcessPoolExecutor(1) as other:
            paths = other.submit(write_spectra, Path(scratch), max(MANY.values())).result()
        peak_mb(paths[:2], [])  # Compiling takes more memory than any fit.
        for label, number in MANY.items():
            options = ["-o", Path(scratch, "out")] if label == "with -o" else []
            few, started = peak_mb(paths[:FEW], options), time.perf_counter()
            many = peak_mb(paths[:number], options)
            print(
                f"{label}: {few:.0f} MB for {FEW} spectra, {many:.0f} MB for {number}, "
                f"or {many / few:.2f}x; {(time.perf_counter() - started) / number:.2f} s each",
                flush=True,
            )


if __name__ == "__main__":
    main()
