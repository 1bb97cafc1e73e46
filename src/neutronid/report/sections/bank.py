"""The tables and figures of a bank."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank, Template
from neutronid.core.binning import centres, rebinned
from neutronid.core.spectra import AXIS_LABELS, UNITS
from neutronid.core.text import in_prose
from neutronid.inference.result import SpectrumFit
from neutronid.report.blocks import Banner, Block, Bullets, Plot, Section, Table
from neutronid.report.figures.spectrum import BACKGROUND, FIT_ASPECT, draw_fit
from neutronid.report.figures.style import BLUE, legend, line_style
from neutronid.report.numbers import counted, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KIND_NAMES = {"recoil": "recoil", "tof": "time of flight"}
_SCALES = {
    "shape": "relative",
    "per_emitted": "per emitted neutron",
    "per_fluence": "per neutron/cm²",
}
_SIGMAS_99 = 2.576
"""Half the width of the central 99 % of a normal distribution, in standard deviations."""
_DECADES_SHOWN = 4
"""The height of a template's figure. A judgement: more would flatten the part that has counts."""
_PER = {"shape": "", "per_emitted": " per neutron emitted", "per_fluence": " per neutron/cm²"}


def bank_line(bank: Bank) -> str:
    """Return the number and the names of a bank's candidate sources, in one line.

    Parameters
    ----------
    bank
        The bank of templates.
    """
    names = dict.fromkeys(t.name for t in bank.templates if not t.is_background)
    return f"{counted(len(names), 'candidate source')}: {', '.join(names)}"


def bank_summary(bank: Bank) -> list[Block]:
    """Return a bank's banner, its table of templates and its assumptions.

    Parameters
    ----------
    bank
        The bank of templates.
    """
    header = (
        "Template",
        "Reported as",
        "Spectrum",
        "Origin",
        "Counts are",
        "Range",
        "Counts in its run",
    )
    several_kinds = len({template.kind for template in bank.templates}) > 1
    families = any(template.family != template.name for template in bank.templates)
    rows = [_row(template, several_kinds, families) for template in bank.templates]
    headline, _, names = bank_line(bank).partition(": ")
    return [
        Banner(headline, [names]),
        Table(header, rows, text_columns=5, wide=True),
        Bullets([*map(in_prose, bank.notes)], title="Assumed"),
    ]


def bank_sections(bank: Bank) -> list[Section]:
    """Return the sections of a bank's page.

    Parameters
    ----------
    bank
        The bank of templates.
    """
    return [Section("Templates", [*shape_plots(bank), *template_plots(bank)])]


def shape_plots(bank: Bank) -> list[Block]:
    """Return a figure that compares the sources, for each kind of spectrum that has several.

    Parameters
    ----------
    bank
        The bank of templates.
    """
    caption = "Scaled to equal areas. The more alike two are, the more counts tell them apart."
    sources = [template for template in bank.templates if not template.is_background]
    return [
        Plot(
            "shapes", partial(_draw_shapes, templates=alike), caption, title=f"All {name} templates"
        )
        for kind, name in KIND_NAMES.items()
        if len(alike := [template for template in sources if template.kind == kind]) > 1
    ]


def template_plots(bank: Bank) -> list[Block]:
    """Return one figure for each template of a bank.

    Parameters
    ----------
    bank
        The bank of templates.
    """
    return [_template_plot(template) for template in bank.templates]


def _row(template: Template, with_kind: bool, with_family: bool) -> list[str]:
    claimed = in_prose(template.family) if with_family else ""
    return [
        template.name,
        "background" if template.is_background else claimed,
        KIND_NAMES[template.kind] if with_kind else "",
        template.origin,
        "per second" if template.is_background else _SCALES[template.normalisation],
        f"{template.edges[0]:.3g}-{template.edges[-1]:.3g} {UNITS[template.kind]}",
        "" if template.data is None else f"{template.data.counts.sum():,.0f}",
    ]


def _template_plot(template: Template) -> Plot:
    title = template.name if template.kind == "recoil" else f"{template.name}, time of flight"
    name = f"template {title}"
    if fit := fit_to_own_run(template):
        gam = template.provenance["gam"]
        caption = (
            "The template over its own run, with the band where 99 % of such runs would fall. "
            f"It has {gam['splines']} splines, with smoothing {quantity(gam['smoothing'], 2)}, "
            f"and {gam['effective_parameters']:.1f} effective parameters. The deviance is "
            f"{gam['deviance']:.0f} in {len(fit.counts)} bins."
        )
        return Plot(name, partial(draw_fit, fit=fit), caption, title=title, aspect=FIT_ASPECT)
    caption = "Computed" if template.origin == "physics" else "As tabulated"
    caption += ", before the detector's resolution." if template.resolution else "."
    if template.variants:
        variants = counted(len(template.variants), "variant")
        caption += f" Of its {variants}, one of each kind is drawn."
    return Plot(name, partial(_draw_variants, template=template), caption, title=title)


def fit_to_own_run(template: Template) -> SpectrumFit | None:
    """Return a measured template as a fit to the counts that it was made from.

    The 99 % prediction interval is that of a negative binomial distribution, whose variance is the
    Poisson variance plus the template's own.

    Parameters
    ----------
    template
        The template. If it was not fitted to a run, the result is None.
    """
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


def _draw_shapes(ax: "Axes", templates: Sequence[Template]) -> None:
    """Draw templates of one kind, scaled to equal areas where they overlap."""
    kind = templates[0].kind
    low = max(_first_edge(template) for template in templates)
    curves = []
    for index, template in enumerate(templates):
        area = template.values[template.edges[1:] > low].sum() or template.values.sum() or 1.0
        curves.append(_density(template, template.values / area))
        ax.plot(*curves[-1], label=template.name, **line_style(index))
    _frame(ax, curves, AXIS_LABELS[kind], f"Share of counts per {UNITS[kind]}")
    if kind == "recoil":
        ax.set_xlim(left=min(x[0] for x, _ in curves))
        ax.set_xscale("log")
    legend(ax)


def _draw_variants(ax: "Axes", template: Template) -> None:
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
        ax.plot(*curves[-1], label=label, linewidth=1.1, **line_style(index))
    per = " per second" if template.is_background else _PER[template.normalisation]
    _frame(ax, curves, AXIS_LABELS[template.kind], f"Counts per {UNITS[template.kind]}{per}")
    legend(ax)


def _thickest(variants: list[str]) -> list[str]:
    """Return one variant of each material, the last of its series."""
    return list({name.partition(":")[0]: name for name in variants}.values())


def _first_edge(template: Template) -> float:
    """Return where to start drawing: physics templates reach down to undetectable light."""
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
