"""Made-up results whose every part is filled in."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from neutronid.banks.measured import template_from_measurement
from neutronid.core.bank import Bank
from neutronid.core.detector.bands import PsdMap
from neutronid.core.detector.calibration import Calibration, ComptonEdge, EdgeFit, Resolution
from neutronid.core.detector.layout import Channel, Detector, Gates
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.inference import result as found
from neutronid.reduction.result import Reduction

EDGES = 0.05 * np.arange(4, 101)
CENTRES = EDGES[:-1] + 0.025


def made_up_run(channels=1):
    random = np.random.default_rng(1)
    size_edges, psd_edges = np.geomspace(0.05, 8, 81), np.linspace(0, 0.5, 81)
    sizes = np.sqrt(size_edges[:-1] * size_edges[1:])
    sigma = 0.012 / np.sqrt(sizes)
    curves = {"gamma_mean": 0 * sizes + 0.12, "neutron_mean": 0.27 - 0.03 * np.log(sizes)}
    counts = sum(
        30 * np.exp(-0.5 * ((psd_edges[1:] - mean[:, None]) / sigma[:, None]) ** 2)
        for mean in curves.values()
    )
    curves |= {"gamma_sigma": sigma, "neutron_sigma": sigma, "cut": 0.12 + 3 * sigma}
    curves["figure_of_merit"] = (curves["neutron_mean"] - 0.12) / (4.71 * sigma)
    edge = ComptonEdge(nuclide="Cs-137", light_mevee=0.477, charge=1000.0, charge_error=4.0)
    charges = np.linspace(0, 2000, 101)
    expected = 500 / (1 + np.exp((charges[1:] - 1000) / 40)) + 2
    calibration = Calibration(
        mevee_per_charge=0.000477, resolution=Resolution(alpha=0.06, beta=0.08), edges=(edge,)
    )
    gates = Gates(start_ns=-12, end_ns=180, tail_start_ns=16)
    spectrum = Spectrum(
        edges=EDGES,
        counts=random.poisson(900 * np.exp(-CENTRES / 0.7)).astype(float),
        gamma_counts=3000 * np.exp(-CENTRES / 0.5),
        live_time_s=600.0,
        usable_band=(0.3, 5.0),
    )
    return Reduction(
        measurement=Measurement(name="run", spectra=(spectrum,)),
        detector=Detector(
            channels=tuple(
                Channel(channel=n, polarity="negative", gates=gates, calibration=calibration)
                for n in range(channels)
            )
        ),
        events=40_000,
        lost={"clipped": 28, "pile-up": 972, "gamma": 29_000},
        neutrons=10_000,
        live_time_s=600.0,
        live_time_origin="time stamps",
        psd_maps=tuple(
            PsdMap(
                label=f"channel {n}",
                axis="light_mevee",
                size_edges=size_edges,
                psd_edges=psd_edges,
                counts=random.poisson(counts).astype(float),
                curves=curves,
            )
            for n in range(channels)
        ),
        edge_fits=tuple(
            EdgeFit(
                label=f"Cs-137, channel {n}",
                charge_edges=charges,
                counts=random.poisson(expected).astype(float),
                expected=np.where(charges[1:] > 700, expected, np.nan),
                edges=(edge,),
            )
            for n in range(channels)
        ),
    )


def made_up_verdict(first="fission", channels=1):
    random = np.random.default_rng(2)
    names = [first, "alpha-Be", "D-T", "D-D", "alpha-B", "alpha-Li"]
    sets = [s for size in (2, 3, 1, 0) for s in itertools.combinations(names, size)]
    models = [
        found.ModelResult(
            sources=sources,
            log_evidence=-300.0 - 9 * rank if sources else -np.inf,
            log_evidence_error=0.01,
            probability=float(rank == 0),
        )
        for rank, sources in enumerate(sets)
    ]
    components = {first: 900 * np.exp(-CENTRES / 0.7), "alpha-Be": 60 / (1 + CENTRES**2)}
    expected = sum(components.values())
    fit = found.SpectrumFit(
        label=first,
        kind="recoil",
        axis_label="Light (MeVee)",
        unit="MeVee",
        edges=EDGES,
        counts=random.poisson(expected).astype(float),
        expected=expected,
        components=components,
        lower=np.maximum(expected - 2.6 * np.sqrt(expected), 0).round(),
        upper=(expected + 2.6 * np.sqrt(expected)).round(),
    )
    check = found.CrossCheck(
        label="0.22-5 MeVee",
        verdict="identified",
        present=sets[0],
        best_model=sets[0],
        probability=1.0,
    )
    draws = random.normal(size=(3, 2000))
    return found.Identification(
        name=f"run of {first}",
        verdict="identified",
        sentence=f"{first} and alpha-Be are present.",
        present=sets[0],
        one_of=(),
        sources=tuple(
            found.SourceResult(
                name=name,
                probability=float(name in sets[0]),
                share=0.5 * (name in sets[0]),
                share_upper=0.0312,
                rate_per_s=1.7e6,
                rate_interval_per_s=(1.6e6, 1.8e6),
            )
            for name in names
        ),
        models=tuple(models),
        options=found.FitOptions(),
        warnings=(f"Mind {first}.",),
        notes=("Nothing is known of a shield.",),
        fits=(fit,),
        posterior={
            f"{first} (counts)": 9000 + 150 * draws[0],
            "alpha-Be (counts)": 1400 + 60 * (draws[1] - draws[0]),
            "dispersion": np.exp(draws[2] / 2 - 7),
        },
        comparisons=tuple(
            found.Comparison(
                model=a.sources,
                rival=b.sources,
                log_bayes_factor=a.log_evidence - b.log_evidence,
                log_bayes_factor_error=0.014,
                log_odds=a.log_evidence - b.log_evidence + 1.4,
                grade="decisive",
                sigma=4.6,
            )
            for a, b in itertools.combinations(models[:6], 2)
        ),
        nuisances=(found.NuisanceResult(name="gain", value=2.1, error=0.8, tolerance=7, unit="%"),),
        band_checks=(check, replace(check, label="0.2-4.5 MeVee", verdict="no_fit", present=())),
        reductions=(made_up_run(channels),),
        inputs={"paths": [f"/runs/{first}"], "calibration": {"Cs-137": "cs.bin"}},
    )


@pytest.fixture(scope="session")
def make_verdict():
    return made_up_verdict


@pytest.fixture(scope="session")
def run():
    return made_up_run()


@pytest.fixture(scope="session")
def bank(run):
    (measured,) = template_from_measurement(run.measurement, "Cf-252", emission_rate_per_s=1e6)
    values = np.exp(-CENTRES)
    computed = replace(
        measured,
        name="Am-Be",
        family="alpha-Be",
        origin="physics",
        edges=EDGES,
        values=values,
        normalisation="per_fluence",
        error_modes=None,
        data=None,
        variants={"lead:5": values / 2, "lead:10": values / 4, "room": values**3 / 9},
    )
    return Bank(templates=(measured, computed), notes=("The cell is 51 x 51 mm.",))
