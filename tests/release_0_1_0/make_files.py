"""Write files of every stored kind with release 0.1.0, from simulated runs, and pack them.

git worktree add ../old 58e932a
PYTHONPATH=../old/src python tests/release_0_1_0/make_files.py
"""

import json
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import neutronid

ARCHIVE = Path(__file__).resolve().with_name("files.tar.xz")
BARS = """distance_cm = 100
every_cell = { scintillator = "OGS", size_mm = [25, 140, 25] }
cells = [
  { position_cm = [-2.5, 0, 0], channels = [[0, 0], [0, 1]] },
  { position_cm = [2.5, 0, 0], channels = [[0, 2], [0, 3]] },
  { position_cm = [-2.5, 0, 12], channels = [[1, 0], [1, 1]] },
  { position_cm = [2.5, 0, 12], channels = [[1, 2], [1, 3]] },
]
"""
START_STOP = """distance_cm = 97.45
cells = [{ scintillator = "EJ-309", size_mm = [51, 51], channels = [1] }]
channels = [{ channel = 1, calibration = { mevee_per_charge = 0.000833 } }]
time_of_flight = { start = 0 }
"""
# Waveforms are too large to keep, so the test simulates this run again.
RUN = {"source": "Cf-252", "output": "raw/run", "events": 3000, "distance_cm": 50, "seed": 1}
FROM_WAVEFORMS = {"path": "raw/run", "detector": "detector.toml", "bank": "measured.json"}
QUESTIONS = {
    "events": {"path": "reduced/events.parquet", "scintillator": "EJ-309"},
    "recoil": {"path": "reduced/recoil.csv", "scintillator": "EJ-309"},
    "time of flight": {"path": "tof.csv", "scintillator": "EJ-309"},
    "physics bank": {"path": "reduced/recoil.csv", "bank": "physics.json"},
    "physics bank as CSV": {"path": "reduced/recoil.csv", "bank": "physics.csv"},
    "measured bank": {"path": "reduced/recoil.csv", "bank": "measured.json"},
    "detector": FROM_WAVEFORMS,
    **{name: FROM_WAVEFORMS | {"psd": f"trained/{name}.json"} for name in ("filter", "mlp", "svm")},
}


def simulate(source, name, **settings):
    neutronid.simulate(source, output=f"raw/{name}", **settings)
    return f"raw/{name}"


def write_single_cell():
    neutronid.calibrate({"Na-22": simulate("Na-22", "na22")}, output="detector.toml")
    known = {"detector": "detector.toml"}
    neutronid.simulate(**RUN)
    neutronid.reduce(RUN["output"], distance_cm=50, output="reduced", **known)
    for seed, name in enumerate(("D-D", "Cf-252"), 2):
        run = simulate(name, name, events=40_000, distance_cm=50, seed=seed)
        neutronid.bank_add("measured.json", run, name=name, emission_rate_per_s=1e6, **known)
    neutronid.psd_train(run, layers=(6,), output="trained", **known)
    os.remove("trained/report.html")
    for name in ("physics.json", "physics.csv"):
        neutronid.bank_build("EJ-309", source=["Cf-252", "Am-Be"], output=name)


def write_coincidences():
    Path("raw/bars.toml").write_text(BARS)
    run = simulate("Na-22", "bars", detector="raw/bars.toml", events=250_000, waveforms=False)
    neutronid.calibrate({"Na-22": run}, detector="raw/bars.toml", output="array.toml")
    Path("raw/tof.toml").write_text(START_STOP)
    settings = {"detector": "raw/tof.toml", "waveforms": False, "only_coincidences": True}
    run = simulate("Am-Be=3e6", "tagged", events=90_000, **settings)
    neutronid.reduce(run, detector="raw/tof.toml", output="raw/flights")
    shutil.copy("raw/flights/tof.csv", "tof.csv")


def write_verdicts():
    answers = {name: neutronid.identify(**asked).to_dict() for name, asked in QUESTIONS.items()}
    Path("answers.json").write_text(json.dumps(answers))
    neutronid.identify(**QUESTIONS["measured bank"], output="identified")


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_single_cell()
        write_coincidences()
        write_verdicts()
        shutil.rmtree("raw")
        shutil.make_archive(str(ARCHIVE).removesuffix(".tar.xz"), "xztar")


if __name__ == "__main__":
    main()
