"""The campaign of arXiv:2512.10044, simulated, and analysed as that paper does.

    python examples/identification.py out          # shortened: raw waveforms, then event lists
    python examples/identification.py out --full   # event lists at the paper's live times

The six runs are those of its Table 1. Templates are measured at another angle, behind a lead
sleeve. Each folder under ``out`` gets its Figs. 2 and 3 (``D1-recoil/report.html`` and so on),
Figs. 4 to 6 (``plan-*/plan.html``) and Fig. 7 (``bank.html``). Everything here is simulated.
"""

import argparse
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import neutronid

DETECTOR = Path(__file__).with_name("twelve-bars.toml")
RATES_PER_S = {"Cf-252": 1.74e6, "Pu-Be": 1.70e6}
KINDS = ("recoil", "tof")
THRESHOLD_MEVEE = 0.15
"""Of a double scatter's hits. It is where the recoil spectra start, and serves every run."""
SHORTENED = {"raw": 0.03, "lists": 0.25}
"""Shares of the paper's live times."""
PAPER_EVENTS = {"Cf-252": "1e2", "Pu-Be": "1e2", "both, 1:1": "1e3", "both, 100:1": "1e6"}


@dataclass(frozen=True)
class Run:
    azimuths_deg: dict[str, float]
    live_time_s: float
    shield: str | None = None


TABLE_1 = {
    "D4": Run({"Cf-252": 0}, 5.63e4, "lead:0.68"),
    "D5": Run({"Pu-Be": 0}, 1.80e4, "lead:0.68"),
    "D1": Run({"Cf-252": 35}, 5.63e4),
    "D2": Run({"Pu-Be": -35}, 1.80e4),
    "D3": Run({"Cf-252": 35, "Pu-Be": -35}, 2.03e4),
    "Db": Run({}, 5.32e4),
}
TEMPLATE_RUNS, EXPERIMENTS = ("D4", "D5"), ("D1", "D2", "D3")


def simulate(folder, sources, waveforms, seed, **settings):
    """Records of 800 ns from 14-bit boards, in a room with its own gammas and cosmic neutrons."""
    return neutronid.simulate(
        sources,
        output=folder,
        detector=DETECTOR,
        waveforms=waveforms,
        ambient_gammas=True,
        seed=seed,
        **settings,
    ).path


def measure(out, share, waveforms):
    """Calibrate, and reduce each run to its two spectra. Raw files go once they are read."""
    checks = [
        simulate(out / f"cs-{seed}", "Cs-137=1e7", waveforms, seed, events=400_000)
        for seed in (100, 101)
    ]
    detector = neutronid.calibrate(
        {"Cs-137": checks[0]},
        calibration_end={"Cs-137": checks[1]},
        detector=DETECTOR,
        output=out / "calibration",
    ).detector
    for check in checks:
        shutil.rmtree(check)
    print(f"\n{'Run':4}{'Sources':16}{'Live (s)':>9}{'Events':>12}{'Recoil':>11}{'TOF':>8}")
    spectra = {}
    for seed, (name, run) in enumerate(TABLE_1.items()):
        sources = {source: RATES_PER_S[source] for source in run.azimuths_deg}
        settings = {"azimuths_deg": run.azimuths_deg, "shield": run.shield}
        duration_s = share * run.live_time_s
        raw = simulate(out / "raw", sources, waveforms, seed, duration_s=duration_s, **settings)
        result = neutronid.reduce(
            raw,
            detector=detector,
            tof_threshold_mevee=THRESHOLD_MEVEE,
            output=out / name,
            report=True,
        )
        shutil.rmtree(raw)
        if name == "D4":  # Its gates serve every later run.
            detector = result.detector
        spectra[name] = {each.kind: each for each in result.measurement.spectra}
        recoil, tof = (in_paper_band(spectra[name].get(kind)) for kind in KINDS)
        print(
            f"{name:4}{' + '.join(sources) or 'background':16}{result.live_time_s:9.0f}"
            f"{result.events:12,}{recoil:11,.0f}{tof:8,.0f}",
            flush=True,
        )
    return spectra


def in_paper_band(spectrum):
    if spectrum is None:
        return 0.0
    low, high = {"recoil": (0.1, 3.5), "tof": (2.0, 10.0)}[spectrum.kind]
    return spectrum.counts[(spectrum.edges[:-1] >= low) & (spectrum.edges[1:] <= high)].sum()


def make_bank(out):
    bank = out / "bank.json"
    for name in TEMPLATE_RUNS:
        (source,) = TABLE_1[name].azimuths_deg
        for kind in KINDS:
            known = {"name": source, "emission_rate_per_s": RATES_PER_S[source], "replace": True}
            neutronid.bank_add(bank, out / name / f"{kind}.csv", **known)
    neutronid.bank_show(bank, output=out / "bank.html")
    return bank


def identify(out, bank):
    print(f"\n{'Run':4}{'Spectrum':10}{'Paper model':17}{'ln B':>8}  The default claims")
    for name in EXPERIMENTS:
        truth = set(TABLE_1[name].azimuths_deg)
        for label, kinds in (("recoil", KINDS[:1]), ("tof", KINDS[1:]), ("together", KINDS)):
            files = [out / name / f"{kind}.csv" for kind in kinds]
            paper = neutronid.identify(
                files, bank=bank, model="paper", output=out / f"{name}-{label}"
            )
            log_bayes = log_bayes_factor(paper, truth)
            default = neutronid.identify(files, bank=bank, cross_checks=False)
            false = " (FALSE)" * bool(set(default.present) - truth)
            print(
                f"{name:4}{label:10}{' + '.join(paper.models[0].sources):17}{log_bayes:8.1f}  "
                f"{' + '.join(default.present) or default.verdict}{false}",
                flush=True,
            )
    print("ln B is of the true model against its best rival; the paper finds it above 8.")


def log_bayes_factor(result, truth):
    evidence = {frozenset(each.sources): each.log_evidence for each in result.models}
    return evidence.pop(frozenset(truth)) - max(evidence.values())


def without_sleeve(out, bank):
    """A control that the paper lacks: D1 against a Cf-252 template with no lead around it."""
    raw = simulate(out / "raw", {"Cf-252": RATES_PER_S["Cf-252"]}, False, 50, duration_s=14_000)
    neutronid.reduce(raw, detector=out / "D4" / "detector.toml", output=out / "bare")
    shutil.rmtree(raw)
    bare = shutil.copy(bank, out / "bare-bank.json")
    for kind in KINDS:
        known = {"name": "Cf-252", "emission_rate_per_s": RATES_PER_S["Cf-252"], "replace": True}
        neutronid.bank_add(bare, out / "bare" / f"{kind}.csv", **known)
        result = neutronid.identify(out / "D1" / f"{kind}.csv", bank=bare, model="paper")
        print(f"D1 by {kind}, with no sleeve: ln B = {log_bayes_factor(result, ['Cf-252']):.1f}")


def count_needed(out, bank):
    """As in the paper: the runs are resampled, and the templates for unequal sources."""
    needed = {}
    for kind in KINDS:
        asked = {"bank": bank, "model": "paper", "kind": kind, "prior_exponent": 0}
        for name, label in zip(EXPERIMENTS, PAPER_EVENTS, strict=False):
            plan = neutronid.plan(
                out / name / f"{kind}.csv",
                source=list(TABLE_1[name].azimuths_deg),
                ratios=(),
                output=out / f"plan-{name}-{kind}",
                **asked,
            )
            needed[label, kind] = events_for(plan.curves[0])
        unequal = {"source": RATES_PER_S, "most_events": 1e8, "output": out / f"plan-ratios-{kind}"}
        needed["both, 100:1", kind] = events_for(neutronid.plan(**unequal, **asked).curves[2])
    print(f"\n{'Events for a mean probability of 0.99':38}{'Paper':>6}{'Recoil':>10}{'TOF':>10}")
    for label, paper in PAPER_EVENTS.items():
        print(f"{label:38}{paper:>6}", *(f"{needed[label, kind]:>9}" for kind in KINDS))
    print("* It falls again at more events, as the templates' errors begin to tell.")


def events_for(curve, probability=0.99):
    """Where the true model's mean probability, with equal model priors, first gets that high."""
    mean = curve.probability[len(curve.probability) // 2]
    if mean.max() < probability:
        return f">{curve.events[-1]:.2g}"
    first = max(int(np.argmax(mean >= probability)), 1)
    near = slice(first - 1, first + 1)
    events = np.exp(np.interp(probability, mean[near], np.log(curve.events[near])))
    return f"{events:.2g}" + "*" * bool(mean[-1] < probability)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("out", type=Path, help="a folder for the results")
    parser.add_argument("--full", action="store_true", help="event lists, at full live times")
    arguments = parser.parse_args()
    for name, share in ({"full": 1.0} if arguments.full else SHORTENED).items():
        print(f"\n== Simulated: {name}, {share:.0%} of the paper's live times")
        out = arguments.out / name
        measure(out, share, waveforms=name == "raw")
        bank = make_bank(out)
        identify(out, bank)
        if name == "full":
            without_sleeve(out, bank)
        if name != "raw":
            count_needed(out, bank)


if __name__ == "__main__":
    main()
