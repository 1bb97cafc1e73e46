"""Forward models straight from arrays, for testing the engine alone."""

import json
from functools import cache

import numpy as np

from neutronid.core.bank import Bank, Template
from neutronid.core.progress import silent
from neutronid.inference.submodels.cases import ModelSpace
from neutronid.inference.submodels.comparison import FULL, exact_integrals
from neutronid.model.arrays import ForwardModel, Source
from neutronid.model.observables.base import Observable
from studies.reference import DATA


class _Counted(Observable):
    """Bins whose expected counts are given outright."""

    kind, expected = "recoil", None


@cache
def reference():
    """Spectra of 0 to 1e7 counts, with the paper's log evidences by brute-force quadrature."""
    return json.loads((DATA / "evidence-cases.json").read_text())


def reference_bank(names):
    edges, templates = np.array(reference()["edges_mevee"]), reference()["templates"]
    return Bank(
        templates=tuple(
            Template(
                name=name,
                family=name,
                origin="table",
                edges=edges,
                values=np.array(templates[name]),
                normalisation="per_emitted",
            )
            for name in names
        )
    )


def reference_cases():
    """Each model of each spectrum, with its log evidence."""
    for spectrum in reference()["cases"]:
        for model in spectrum["models"]:
            templates = [reference()["templates"][name] for name in model["sources"]]
            case = paper_case(spectrum["counts"], spectrum["live_time_s"] * np.array(templates))
            yield case, model["log_evidence"]


def paper_case(counts, counts_per_rate, dispersion=None):
    """The paper's model with all of these (sources, bins) templates."""
    bins = len(counts)
    forward = ForwardModel(
        layout={_Counted(counts=counts): slice(0, bins)},
        counts=np.array(counts, float),
        extra_dispersion=np.zeros(bins),
        sources=tuple(
            Source(name=str(i), family=str(i), shape=row / row.sum(), counts_per_rate=row.sum())
            for i, row in enumerate(counts_per_rate)
        ),
    )
    return ModelSpace(forward, len(counts_per_rate), dispersion).sub_models(forward.sources)[0]


def integral_of(case):
    """As `identify` works it out."""
    return exact_integrals([case], case.space.forward.counts, FULL, silent)[case]


def random_case(random, sources, most_counts=1e9):
    """From no counts up; some fit badly, some lack sources, and some have twin templates."""
    bins = random.choice([10, 30, 68, 150])
    place = np.linspace(0, 1, bins)

    def template():
        bump = np.exp(-0.5 * ((place - random.random()) / random.uniform(0.05, 0.3)) ** 2)
        return np.exp(-random.uniform(0, 8) * place) * (1 + random.uniform(0, 2) * bump)

    shapes = np.array([template() for _ in range(sources)])
    if sources > 1 and random.random() < 0.3:
        shapes[1] = shapes[0] * (1 + 10 ** random.uniform(-4, -1) * np.sin(5 * place))
    shapes /= shapes.sum(axis=1, keepdims=True)
    shares = random.dirichlet(np.ones(sources)) * (random.random(sources) < 0.7)
    truth = shares @ shapes if shares.any() and random.random() < 0.7 else template()
    total = 10 ** random.uniform(-1, np.log10(most_counts))
    alpha = 10 ** random.uniform(-8, -0.5)
    counts = random.poisson(random.gamma(1 / alpha, alpha * total * truth / truth.sum()))
    return paper_case(counts, shapes * total / 10 ** random.uniform(5, 8.3))
