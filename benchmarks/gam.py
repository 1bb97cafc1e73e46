"""Template fitting beside pyGAM's grid search: CPU time on one core, and held-out deviance.

Measured spectra are split at random into a part to fit and a part to hold out. Simulated ones
are drawn afresh. Ours is timed for the whole template, with its fine grid and error modes.
"""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from scipy.special import kl_div
from threadpoolctl import threadpool_limits

from benchmarks.peers import PEER_PYTHON
from neutronid.banks.measured import template_from_measurement
from neutronid.core.spectra import Measurement, Spectrum
from studies.reference import DATA

BINS = 68
TARGET_RATIO = 20
FRESH_DRAWS = 200


def read_table(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return np.genfromtxt(lines, delimiter=",", names=True)


def cases(random):
    """Name, edges, counts to fit, held-out counts (draws, bins), and held-out over fitted size."""
    measured = read_table(DATA / "measured/ej301-events/spectra.csv")[10 : 10 + BINS]
    edges = np.append(measured["L_lo_MeVee"], measured["L_hi_MeVee"][-1])
    for name, column in ("Am-Be", "ambe_neutron"), ("D-T", "dt_neutron"):
        counts = measured[column].astype(int)
        for share in 0.02, 0.1, 0.5:
            fitted = random.binomial(counts, share)
            yield f"measured {name}", edges, fitted, (counts - fitted)[None], (1 - share) / share
    simulated = read_table(DATA / "geant4/source_smeared.csv")
    edges = 0.1 + 0.05 * np.arange(BINS + 1)
    for name, column in ("Cf-252", "cf252"), ("Pu-Be", "pube"):
        shape = np.diff(np.interp(edges, simulated["L_hi_MeVee"], np.cumsum(simulated[column])))
        for total in 300, 1e4, 1e6:
            draws = random.poisson(total * shape / shape.sum(), (FRESH_DRAWS + 1, BINS))
            yield f"simulated {name}", edges, draws[0], draws[1:], 1.0


def ours(edges, counts):
    spectrum = Spectrum(edges=edges, counts=counts * 1.0, usable_band=(edges[0], edges[-1]))
    started = time.process_time()
    (template,) = template_from_measurement(
        Measurement(name="run", spectra=(spectrum,)), "source", emission_rate_per_s=None
    )
    seconds = time.process_time() - started
    scale = template.provenance["gam"]["counts_per_value"]
    return seconds, scale * template.values.reshape(len(counts), -1).sum(axis=1)


def theirs(peer, edges, counts):
    centres = (edges[:-1] + edges[1:]) / 2
    print(json.dumps([centres.tolist(), counts.tolist()]), file=peer.stdin, flush=True)
    seconds, expected = json.loads(peer.stdout.readline())
    return seconds, np.array(expected)


def main():
    rows = []
    random = np.random.default_rng(2512)
    print(f"{'':18}{'':>9}{'CPU seconds':>18}{'held-out deviance':>22}")
    print(f"{'spectrum':18}{'counts':>9}{'ours':>9}{'pyGAM':>9}{'ours':>11}{'pyGAM':>11}")
    with subprocess.Popen(
        [PEER_PYTHON, "-I", "-W", "ignore", Path(__file__).with_name("_gam_peer.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
    ) as peer:
        for name, edges, counts, held_out, scale in [*cases(random), *cases(random)]:
            with threadpool_limits(1):
                fits = ours(edges, counts), theirs(peer, edges, counts)
            seconds = [fit[0] for fit in fits]
            deviances = [2 * kl_div(held_out, scale * fit[1]).sum(axis=1).mean() for fit in fits]
            rows.append(seconds + deviances)
            print(
                f"{name:18}{counts.sum():9}{seconds[0]:9.3f}{seconds[1]:9.2f}"
                f"{deviances[0]:11.1f}{deviances[1]:11.1f}"
            )
    our_s, their_s, our_deviance, their_deviance = np.array(rows).T
    print(
        f"Speed: {their_s.sum() / our_s.sum():.0f}x pyGAM, {min(their_s / our_s):.0f}x at least "
        f"(target {TARGET_RATIO}x)\n"
        f"Held-out deviance over pyGAM's: {np.mean(our_deviance / their_deviance):.3f} on average "
        f"(target at most 1); lower in {sum(our_deviance < their_deviance)} of {len(rows)}"
    )


if __name__ == "__main__":
    main()
