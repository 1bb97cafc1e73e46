"""Figures of templates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template
from neutronid.core.binning import centres, rebinned
from neutronid.core.spectra import AXIS_LABELS, UNITS
from neutronid.inference.result import SpectrumFit
from neutronid.report.figures.spectrum import BACKGROUND
from neutronid.report.figures.style import BLUE, legend, series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIGMAS_99 = 2.576
_DECADES_SHOWN = 4
_PER = {"shape": "", "per_emitted": " per neutron emitted", "per_fluence": " per neutron/cm²"}


def fit_to_own_run(template: Template) -> SpectrumFit | None:
    """The template over the counts that it came from, with a 99 % prediction interval."""
    if template.data is None or "gam" not in template.provenance:
        return None
    from scipy.special import nbdtrik

    gam = template.provenance["gam"]
    edges, scale = np.array(gam["edges"]), gam["counts_per_value"] * np.array(gam["acceptance"])
    source = scale * rebinned(template.values, template.edges, edges)
    expected = source + gam["other_counts"]
    modes = () if template.error_modes is None else template.error_modes.T
    variance = sum((scale * rebinned(mode, template.edges, edges)) ** 2 for mode in modes)
    # Poisson counts about an uncertain mean are close to negative binomial.
    shape = expected**2 / np.maximum(variance, 1e-6 * expected)
    lower, upper = np.ceil(nbdtrik([[0.005], [0.995]], shape, shape / (shape + expected)))
    return SpectrumFit(
        label=template.name,
        kind=template.kind,
        axis_label=AXIS_LABELS[template.kind],
        unit=UNITS[template.kind],
        edges=edges,
        counts=rebinned(template.data.counts, template.data.edges, edges),
        expected=expected,
        components={"template": source, BACKGROUND: expected - source},
        lower=lower,
        upper=upper,
    )


def draw_shapes(ax: "Axes", templates: Sequence[Template]) -> None:
    """Templates of one kind, with equal areas where they overlap."""
    kind = templates[0].kind
    low = max(_first_edge(template) for template in templates)
    curves = []
    for index, template in enumerate(templates):
        area = template.values[template.edges[1:] > low].sum() or template.values.sum() or 1.0
        curves.append(_density(template, template.values / area))
        ax.plot(*curves[-1], label=template.name, **series(index))
    _frame(ax, curves, AXIS_LABELS[kind], f"Share of counts per {UNITS[kind]}")
    if kind == "recoil":
        ax.set_xlim(left=min(x[0] for x, _ in curves))
        ax.set_xscale("log")
    legend(ax)


def draw_variants(ax: "Axes", template: Template) -> None:
    curves = [_density(template, template.values)]
    ax.plot(*curves[0], color=BLUE, label="bare" if template.variants else "template", zorder=3)
    if template.error_modes is not None:
        x, error = _density(template, _SIGMAS_99 * np.linalg.norm(template.error_modes, axis=1))
        bounds = curves[0][1] - error, curves[0][1] + error
        ax.fill_between(x, *bounds, color=BLUE, alpha=0.22, linewidth=0, label="99 % interval")
    for index, name in enumerate(_thickest(list(template.variants))):
        material, _, thickness_cm = name.partition(":")
        curves.append(_density(template, template.variants[name]))
        label = f"{material}, {thickness_cm} cm" if thickness_cm else material
        ax.plot(*curves[-1], label=label, linewidth=1.1, **series(index))
    per = " per second" if template.is_background else _PER[template.normalisation]
    _frame(ax, curves, AXIS_LABELS[template.kind], f"Counts per {UNITS[template.kind]}{per}")
    legend(ax)


def _thickest(variants: list[str]) -> list[str]:
    """One variant of each material, the last of its series."""
    return list({name.partition(":")[0]: name for name in variants}.values())


def _first_edge(template: Template) -> float:
    """Physics templates start at no light at all, where nothing can be detected."""
    return max(float(template.edges[0]), 0.05 if template.origin == "physics" else 0.0)


def _density(template: Template, values: Floats) -> tuple[Floats, Floats]:
    shown = template.edges[1:] > _first_edge(template)
    return centres(template.edges)[shown], (values / np.diff(template.edges))[shown]


def _frame(ax: "Axes", curves: list[tuple[Floats, Floats]], xlabel: str, ylabel: str) -> None:
    top = max(float(y.max(initial=0)) for _, y in curves) or 1.0
    bottom = top / 10**_DECADES_SHOWN
    end = max(x[y >= bottom].max(initial=x[0]) for x, y in curves)
    ax.set_ylim(bottom, 2 * top)
    ax.set(yscale="log", xlim=(0, 1.1 * end), xlabel=xlabel, ylabel=ylabel)
