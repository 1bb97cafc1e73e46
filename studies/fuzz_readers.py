"""Damage files of every format at random: each must be read or refused, quickly and cleanly.

python -m studies.fuzz_readers [--seconds 600] [--seed 0] [--kinds PATTERN]
"""

import argparse
import faulthandler
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import neutronid
from neutronid.core.bank import Bank, Template
from neutronid.core.detector.calibration import Calibration, Resolution
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Channel, Detector, Gates
from neutronid.core.errors import NeutronidError
from neutronid.core.spectra import Spectrum
from neutronid.formats.compass.settings import Board, read_settings, write_settings
from neutronid.formats.spectra.csv_file import write_spectrum
from neutronid.formats.stored.banks import read_bank, write_bank
from neutronid.formats.stored.detector import read_detector, write_detector
from studies._format_samples import OTHER_WRITERS, WRITERS, make_truth, write_sample
from studies.reference import SEED

SLOW_S = 5.0
MEMORY_CAP_BYTES = 1 << 30
PIECES = [
    *(b"\xff" * 4, b"\0" * 8, b"\xff\xff\xff\x7f", b"9" * 30, b"1e999", b"nan", b"-", b"\xc3"),
    *(b"\n", b"\r", b",", b";", b"\t", b'"', b"#", b"[", b"{", b"=", b" ", b"R", b"null"),
]


def mutate(content, random):
    """Overwrite, insert, delete, repeat or cut off; half of the time near the start."""
    content = bytearray(content)
    for _ in range(random.integers(1, 4)):
        reach = len(content) if random.random() < 0.5 else min(len(content), 160)
        at, size = int(random.integers(reach + 1)), int(random.geometric(0.15))
        piece = (
            PIECES[random.integers(len(PIECES))] if random.random() < 0.6 else random.bytes(size)
        )
        match random.integers(6):
            case 0 | 1:
                content[at : at + len(piece)] = piece
            case 2:
                content[at:at] = piece
            case 3:
                del content[at : at + size]
            case 4:
                content[at:at] = content[at : at + 8 * size]
            case _:
                del content[at:]
    return bytes(content)


def targets(folder):
    """By name: a sound file, and the call that reads all of it."""
    found = {}
    for number, kind in enumerate(WRITERS):
        (folder / str(number)).mkdir()
        path, options = write_sample(kind, folder / str(number), make_truth(12, 20))
        found[kind] = path, partial(neutronid.inspect, **vars(options))
    for number, (kind, write) in enumerate(OTHER_WRITERS.items(), len(WRITERS)):
        (folder / str(number)).mkdir()
        found[kind] = write(folder / str(number), make_truth(12, 20)), neutronid.inspect
    edges, counts = np.linspace(0.5, 1.3, 9), np.arange(8.0) * 100
    resolution = Resolution(alpha=0.1, beta=0.1)
    spectrum = Spectrum(
        edges=edges,
        counts=counts,
        live_time_s=60.0,
        acceptance=np.full(8, 0.9),
        usable_band=(0.5, 1.0),
        resolution=resolution,
    )
    write_spectrum(folder / "spectrum.csv", spectrum, {})
    found["spectrum CSV"] = folder / "spectrum.csv", neutronid.inspect
    template = partial(Template, origin="measured", edges=edges, normalisation="shape")
    templates = [template(name=n, family=n, values=counts, data=spectrum) for n in ("a", "b")]
    for name in ("bank.csv", "bank.json"):
        write_bank(folder / name, Bank(templates=tuple(templates)))
        found[name] = folder / name, read_bank
    calibration = Calibration(mevee_per_charge=1e-4, resolution=resolution)
    channel = Channel(gates=Gates(start_ns=-10, end_ns=200), calibration=calibration)
    write_detector(folder / "d.toml", Detector(cells=(Cell(),), channels=(channel,)), {})
    found["detector TOML"] = folder / "d.toml", read_detector
    (folder / "s").mkdir()
    write_settings(folder / "s/settings.xml", Board("DT5730", 2.0, 14, {0: {"CH_GATE": "3"}}))
    found["settings.xml"] = folder / "s/settings.xml", read_settings
    histogram = folder / "CH0@DT5730_1_EspectrumR_run_20250101_120000.txt"
    histogram.write_text("0\n5\n17\n" * 20)
    found["CoMPASS text spectrum"] = histogram, neutronid.inspect
    return found


def attempt(path, read, content):
    """Whether it was read or refused; anything else is raised."""
    path.write_bytes(content)
    try:
        read(path)
    except NeutronidError as error:
        assert error.path is not None, error
        return "refused"
    return "read"


def _cap_memory():
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--kinds", default="", help="a pattern that their names must hold")
    arguments = parser.parse_args()
    _cap_memory()
    random, outcomes, slowest_s = np.random.default_rng(arguments.seed), Counter(), 0.0
    with tempfile.TemporaryDirectory() as folder:
        cases = [(n, p, read, p.read_bytes()) for n, (p, read) in targets(Path(folder)).items()]
        cases = [case for case in cases if re.search(arguments.kinds, case[0])]
        warnings.simplefilter("error", RuntimeWarning)
        stop = time.monotonic() + arguments.seconds
        while time.monotonic() < stop:
            for name, path, read, sound in cases:
                started = time.process_time()
                # A hang ends the study with its stack, and leaves the file in the folder.
                faulthandler.dump_traceback_later(10 * SLOW_S, exit=True)
                try:
                    outcomes[attempt(path, read, mutate(sound, random))] += 1
                except Exception:
                    print(f"{name}, file {outcomes.total()}:\n{traceback.format_exc(-2)}")
                    outcomes["crashed"] += 1
                took_s = time.process_time() - started
                slowest_s = max(slowest_s, took_s)
                if took_s > SLOW_S:
                    print(f"{name}, file {outcomes.total()}: {took_s:.1f} s")
    print(f"{outcomes.total():,} damaged files of {len(cases)} kinds, under a 1 GB cap")
    print(f"read {outcomes['read']:,}, refused {outcomes['refused']:,}")
    print(
        f"crashed {outcomes['crashed']} (target 0); slowest {slowest_s:.2f} s (target {SLOW_S} s)"
    )
    sys.exit(bool(outcomes["crashed"]) or slowest_s > SLOW_S)


if __name__ == "__main__":
    main()
