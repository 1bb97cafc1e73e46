"""What is said of a bank."""

from functools import partial

from neutronid.core.bank import Bank, Template
from neutronid.core.spectra import UNITS
from neutronid.report.blocks import Banner, Block, Bullets, Plot, Table
from neutronid.report.figures.bank import draw_shapes, draw_variants, fit_to_own_run
from neutronid.report.figures.spectrum import FIT_ASPECT, draw_fit
from neutronid.report.numbers import counted, quantity

KIND_NAMES = {"recoil": "recoil", "tof": "time of flight"}
_SCALES = {"shape": "shape only", "per_emitted": "per emitted", "per_fluence": "per fluence"}


def bank_line(bank: Bank) -> str:
    names = dict.fromkeys(t.name for t in bank.templates if not t.is_background)
    return f"{counted(len(names), 'candidate source')}: {', '.join(names)}"


def bank_summary(bank: Bank) -> list[Block]:
    header = ("Template", "Claimed as", "Spectrum", "Origin", "Scale", "Range", "Counts in its run")
    several_kinds = len({template.kind for template in bank.templates}) > 1
    families = any(template.family != template.name for template in bank.templates)
    rows = [_row(template, several_kinds, families) for template in bank.templates]
    headline, _, names = bank_line(bank).partition(": ")
    return [
        Banner(headline, [names]),
        Table(header, rows, text_columns=5, wide=True),
        Bullets(bank.notes, title="Assumed"),
    ]


def shape_plots(bank: Bank) -> list[Block]:
    caption = "Scaled to equal areas. The more alike two are, the more counts tell them apart."
    sources = [template for template in bank.templates if not template.is_background]
    return [
        Plot(partial(draw_shapes, templates=alike), caption, title=f"All {name} templates")
        for kind, name in KIND_NAMES.items()
        if len(alike := [template for template in sources if template.kind == kind]) > 1
    ]


def template_plots(bank: Bank) -> list[Block]:
    return [_template_plot(template) for template in bank.templates]


def _row(template: Template, with_kind: bool, with_family: bool) -> list[str]:
    claimed = template.family if with_family else ""
    return [
        template.name,
        "never" if template.is_background else claimed,
        KIND_NAMES[template.kind] if with_kind else "",
        template.origin,
        "per second" if template.is_background else _SCALES[template.normalisation],
        f"{template.edges[0]:.3g}-{template.edges[-1]:.3g} {UNITS[template.kind]}",
        "" if template.data is None else f"{template.data.counts.sum():,.0f}",
    ]


def _template_plot(template: Template) -> Plot:
    title = template.name if template.kind == "recoil" else f"{template.name}, time of flight"
    if fit := fit_to_own_run(template):
        gam = template.provenance["gam"]
        caption = (
            "The template over its own run, with the band where 99 % of such runs would fall. "
            f"It has {gam['splines']} splines, with smoothing {quantity(gam['smoothing'], 2)}, "
            f"and {gam['effective_parameters']:.1f} effective parameters. The deviance is "
            f"{gam['deviance']:.0f} in {len(fit.counts)} bins."
        )
        return Plot(partial(draw_fit, fit=fit), caption, title=title, aspect=FIT_ASPECT)
    caption = "Computed" if template.origin == "physics" else "As tabulated"
    caption += ", before the detector's resolution." if template.resolution else "."
    if template.variants:
        caption += (
            f" Of its {counted(len(template.variants), 'variant')}, one of each kind is drawn."
        )
    return Plot(partial(draw_variants, template=template), caption, title=title)
