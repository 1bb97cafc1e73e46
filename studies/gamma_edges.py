"""The lines that the gamma band gives against the truth, and the energy scale that they set."""

import argparse
import time
from collections import Counter, defaultdict

import numpy as np

import neutronid
from neutronid.core.spectra import Measurement
from neutronid.inference.energy_scale import check_energy_scale
from neutronid.model.gamma_band.edges import fit_edges
from studies import _scenes
from studies._gamma_spectra import SOURCES, cell_spectrum, scene_spectrum
from studies.reference import DATA, SEED

UNLISTED = {"Mn-54": 0.835, "Zn-65": 1.116, "Y-88": 1.836, "Na-24": 2.754}
CASCADES = {
    "Y-88": {0.898: 0.94, 1.836: 1},
    "Na-24": {1.369: 1, 2.754: 1},
    "Bi-207": {0.57: 0.98, 1.064: 0.75, 1.77: 0.07},
    "Eu-152": {0.344: 0.27, 0.779: 0.13, 0.964: 0.15, 1.086: 0.1, 1.112: 0.14, 1.408: 0.21},
}
MARKERS = 0.847, 2.223, 4.439, 6.129
# Per cm at 4.44 MeV, from NIST's mass attenuation coefficients.
_ATTENUATION = {"lead": 0.477, "iron": 0.253, "polyethylene": 0.030, "water": 0.0321}
# A point source's fluence, averaged over the depth of a cell of the ring.
_PER_EMITTED = 1 / (4 * np.pi * 20 * 27.6)


def _pulls(label, pulls):
    pulls = np.array(pulls)
    print(
        f"  {label:34} mean {pulls.mean():5.2f}  rms {np.sqrt(np.mean(pulls**2)):4.2f}  "
        f"largest {np.abs(pulls).max():3.1f}  of {len(pulls)}"
    )


def _faults(rng, gain_error):
    return {
        "gain": rng.normal(1, gain_error),
        "width": rng.uniform(0.6, 1.6),
        "bend": rng.normal(0, 0.01),
        "pile_up": 10 ** rng.uniform(-4, -1.5),
    }


def unrelated(runs, seed):
    """Gamma sources of any strength on a right scale, with no neutrons to defend it."""
    print("Unrelated gammas on a right scale (simulated). Target: at most 0.5 % rescaled")
    rng = np.random.default_rng(seed)
    for name, lines in (SOURCES | CASCADES).items():
        checks = []
        for _ in range(runs):
            strength, weak = 10 ** rng.uniform(3, 7.5), 10 ** rng.uniform(1.5, 4)
            fluences = {mev: strength * part for mev, part in lines.items()}
            fluences |= {mev: weak * (rng.random() < 0.4) for mev in (None, 2.223, 4.439)}
            spectrum = cell_spectrum(fluences, rng, **_faults(rng, 0.025))
            checks.append(check_energy_scale([Measurement(name=name, spectra=(spectrum,))]))
        rescaled = [each.scale for each in checks if each.scale and each.scale.corrected]
        warned = sum(bool(each.warnings) for each in checks)
        print(f"  {name:8} {len(rescaled)} rescaled and {warned} warned of {runs}", *rescaled)


def strangers(runs, seed):
    """Lines beside unrelated sources of any strength, with the gain and resolution off."""
    print("Pulls beside unrelated gammas (simulated). Target: mean within 0.5, rms at most 1.1")
    rng, pulls = np.random.default_rng(seed), defaultdict(list)
    others = SOURCES | {"fission": {None: 1}}
    for _ in range(runs):
        for name, lines in others.items():
            strength = 10 ** rng.uniform(3, 7.5)
            fluences = defaultdict(float, {mev: strength * part for mev, part in lines.items()})
            fluences[None] += (weak := 10 ** rng.uniform(1.5, 4))
            truth = {mev: weak * rng.random() * (rng.random() < 0.5) for mev in MARKERS}
            fit = fit_edges(cell_spectrum(fluences | truth, rng, **_faults(rng, 0.04)))
            for mev, fluence in truth.items():
                line = fit.lines[mev]
                pull = (line.fluence_per_cm2 - fluence) / line.error_per_cm2
                if abs(pull) > 4:
                    print(f"  {mev} MeV beside {strength:.0e} of {name}: {pull:.1f} sigma")
                pulls[f"beside {name}"].append(pull)
                pulls[f"{mev} MeV, {'present' if fluence else 'absent'}"].append(pull)
    for label in sorted(pulls):
        _pulls(label, pulls[label])


def scenes(runs, seed):
    """The 4.44 MeV line of Am-Be in Geant4, and what the other markers show."""
    print("Geant4 scenes: 4.44 MeV over the truth (target 0.9 to 1.1), and each line in sigmas")
    composer = _scenes.composer()
    per_neutron = composer.AM_BE[(composer.MEV > 2.2) & (composer.MEV < 6.5)].sum()
    for scene, layers in _scenes.SHIELDS.items():
        if not _scenes.histories(scene) or not {name for name, _ in layers} <= set(_ATTENUATION):
            continue
        passing = np.exp(-sum(_ATTENUATION[name] * cm for name, cm in layers))
        for source, seconds in ("Am-Be", 0.4), ("Am-Be", 20), ("Cf-252", 20):
            spectra = (scene_spectrum(scene, {source: 1e5}, seconds, seed + k) for k in range(runs))
            fits = [fit for fit in map(fit_edges, spectra) if fit and 4.439 in fit.lines]
            if not fits:
                continue
            truth = 1e5 * seconds * per_neutron * passing * _PER_EMITTED
            ratios = np.array([_of(fit.lines[4.439]) for fit in fits]) / truth
            sigmas = {
                mev: np.mean([np.divide(*_of(fit.lines[mev])) for fit in fits if mev in fit.lines])
                for mev in MARKERS[:3]
            }
            print(
                f"  {scene:10} {source:6} {1e5 * seconds:.0e} emitted: {ratios[:, 0].mean():5.2f}, "
                f"scatter {ratios[:, 0].std():.3f}, error {ratios[:, 1].mean():.3f};",
                *(f"{mev}: {value:4.1f}" for mev, value in sigmas.items()),
                f"gain {np.mean([fit.gain for fit in fits]):.3f}",
            )


def _of(line):
    return line.fluence_per_cm2, line.error_per_cm2


def measured(_runs, _seed):
    """Real runs on their own scale, and the Am-Be list on wrong ones."""
    print("Measured runs. Target: corrected only at 0.5 and 1.5, where Am-Be is still alpha-Be")
    folder = DATA / "measured"
    waveforms = folder / "ej309-waveforms"
    checked = {"calibration": {"Na-22": waveforms / "na22.npz"}, "scintillator": "EJ-309"}
    light, psd = np.loadtxt(folder / "ej301-events/events_ambe.csv.gz", delimiter=",", skiprows=1).T
    runs = {
        f"Am-Be list x {gain}": (
            {"light_mevee": gain * light, "short_over_long": psd},
            {"scintillator": "EJ-301"},
        )
        for gain in (1, 0.5, 1.5)
    }
    runs["D-T list"] = folder / "ej301-events/events_dt.csv.gz", {"scintillator": "EJ-301"}
    runs |= {name: (waveforms / f"{name}.npz", checked) for name in ("ambe", "na22")}
    for path in sorted(folder.glob("stilbene-cf252/*.gz")):
        runs[f"Cf-252 {path.name[:-7]}"] = path, {"scintillator": "stilbene"}
    for label, (run, options) in runs.items():
        result = neutronid.identify(run, **options)
        as_reduced, start = [result.reductions[0].measurement], time.process_time()
        check_energy_scale(as_reduced, result.bank, result.options)
        print(f"  {label:18} {result.verdict} {result.present}; {_scale(result)}")
        print(f"{'':21}{_beryllium(result)}; the check takes {time.process_time() - start:.2f} s")


def _scale(result):
    if not (scale := result.energy_scale):
        return "no edge"
    done = "corrected" if scale.corrected else "left"
    return f"scale {scale.factor:.3f} +- {scale.error:.3f} ({scale.probability:.1%}), {done}"


def _beryllium(result):
    """The 4.44 MeV line for each neutron, and what the gamma band weighs for alpha-Be."""
    weights = {(e.observable, e.source): e.log_bayes_factor for e in result.evidence}
    for fit in result.companion_fits:
        for k in (k for k, name in enumerate(fit.bins) if name.startswith("4.44")):
            return (
                f"4.44 MeV {fit.measured[k]:.3f} +- {fit.error[k]:.3f}, {fit.nominal[k]:.3f} if "
                f"bare; ln B for alpha-Be {weights.get(('gamma', 'alpha-Be'), np.nan):+.1f}"
            )
    return "4.44 MeV is not measured"


def gains(runs, seed):
    """Scenes on a right scale and on wrong ones, half of them beside a gamma source."""
    print("Scenes (simulated). Target: none rescaled at gain 1, and no false claim at any gain")
    rng, composer, counts = np.random.default_rng(seed), _scenes.composer(), Counter()
    composer.LONE_GAMMAS.update(UNLISTED)
    available = [scene for scene in _scenes.SHIELDS if _scenes.histories(scene)]
    for number in range(runs):
        scene, source = (
            rng.choice(available),
            rng.choice(["Am-Be", "Am-Be", "Cf-252", "Cf-252", "D-T"]),
        )
        gain = 1.0 if number % 2 else np.exp(rng.choice([-1, 1]) * rng.uniform(0.2, 0.8))
        rates = {source: 1e5}
        if rng.random() < 0.5:
            rates[rng.choice([*UNLISTED, "Cs-137", "Co-60", "thorium"])] = 10 ** rng.uniform(4.5, 6)
        seconds = 10 ** rng.uniform(0, 1.2)
        columns = composer.compose(_scenes.histories(scene), rates, seconds, number + seed, gain)
        del columns["true_neutron"]
        run = composer.as_one_cell(columns, seconds)
        result = neutronid.identify(run, detector=_scenes.ONE_CELL, cross_checks=False)
        scale = result.energy_scale
        factor = scale.factor if scale and scale.corrected else 1.0
        truth = _scenes.FAMILIES.get(source, source)
        outcomes = {
            "runs": True,
            "corrected rightly": factor != 1 and abs(factor / gain - 1) < 0.06,
            "corrected wrongly": factor != 1 and abs(factor / gain - 1) >= 0.06,
            "missed": gain != 1 and factor == 1,
            "named": truth in result.present,
            "false claim": bool(set(result.present) - {truth}),
        }
        counts.update((gain == 1, name) for name, happened in outcomes.items() if happened)
        if outcomes["corrected wrongly"] or outcomes["false claim"] or not outcomes["named"]:
            said = f"{result.verdict} {result.present}; {_scale(result)}"
            print(f"  {scene} {'+'.join(rates)} {seconds:.1f} s at {gain:.2f}: {said}")
    for is_right in True, False:
        listed = ", ".join(f"{counts[is_right, name]} {name}" for name in outcomes)
        print(f"  {'gain 1' if is_right else 'other gains':12} {listed}")


PARTS = {
    "strangers": (strangers, 10),
    "unrelated": (unrelated, 10),
    "scenes": (scenes, 1),
    "measured": (measured, 1),
    "gains": (gains, 12),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, default=4, help="of each case")
    parser.add_argument("--seed", type=int, default=SEED)
    given = parser.parse_args()
    for part in given.parts:
        study, factor = PARTS[part]
        study(max(round(factor * given.runs), 1), given.seed)
