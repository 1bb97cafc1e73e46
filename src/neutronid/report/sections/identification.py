"""What is said of a verdict."""

import math
import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from neutronid.core.version import VERSION
from neutronid.inference.result import Identification, SourceResult, SpectrumFit, Verdict
from neutronid.report.blocks import (
    Banner,
    Block,
    Bullets,
    Draw,
    Entry,
    Facts,
    Plot,
    Section,
    Stack,
    Table,
    Text,
    Tone,
)
from neutronid.report.figures.spectrum import BACKGROUND, FIT_ASPECT, draw_fit
from neutronid.report.numbers import counted, percent, quantity, upper_limit
from neutronid.report.sections import evidence
from neutronid.report.sections.reduction import reduction_sections

_TONES: dict[Verdict, Tone] = {
    "identified": "good",
    "ambiguous": "caution",
    "no_neutrons": "plain",
    "no_fit": "bad",
}
_HEADLINES: dict[Verdict, str] = {
    "identified": "Identified",
    "ambiguous": "Neutrons, but no name is sure",
    "no_neutrons": "No neutrons found",
    "no_fit": "No candidate fits",
}
_LIBRARIES = ("numpy", "scipy", "numba", "matplotlib")


def headline(result: Identification) -> str:
    names = [*result.present, *(f"one of {', '.join(group)}" for group in result.one_of)]
    return _HEADLINES[result.verdict] + (f": {' + '.join(names)}" if names else "")


def verdict_blocks(result: Identification) -> list[Block]:
    lines = [result.sentence, *([f"What next: {result.next_step}"] if result.next_step else [])]
    return [
        Banner(headline(result), lines, _TONES[result.verdict]),
        Bullets(result.warnings, title="Warnings", tone="caution"),
    ]


def terminal_summary(result: Identification) -> list[Block]:
    """The verdict and its sources, without the working."""
    fitted = "; ".join(f"{_counts_in_band(fit)} of {fit.label}" for fit in result.fits)
    return [
        *verdict_blocks(result),
        _source_table(result),
        Text(f"Fitted {fitted}." if fitted else ""),
        Bullets(result.notes, title="Assumed"),
    ]


def runs_table(results: Sequence[Identification]) -> Table:
    def row(result: Identification) -> list[str | Entry]:
        claimed = [source.probability for source in result.sources if source.name in result.present]
        return [
            result.name,
            Entry(headline(result), strong=True),
            percent(min(claimed)) if claimed else "",
            f"{sum(fit.counts.sum() for fit in result.fits):,.0f}" if result.fits else "",
            str(len(result.warnings) or ""),
        ]

    header = ("Run", "Verdict", "Probability", "Counts", "Warnings")
    return Table(header, [row(result) for result in results], text_columns=2, wide=True)


def fit_blocks(result: Identification) -> list[Block]:
    caption = (
        "The closest model, however far it had to be bent. It is rejected."
        if result.verdict == "no_fit"
        else "The most probable model, with the band where 99 % of measurements would fall."
    ) + " Bars and residuals are in counting errors."
    names = {source.name for source in result.sources}
    fits = [_with_one_background(fit, names) for fit in result.fits]
    plots: list[Block] = [
        Plot(_fit_drawing(fit), caption, title=fit.label, aspect=FIT_ASPECT) for fit in fits
    ]
    return [*plots[:1], Stack([_source_table(result), _signal_facts(result)]), *plots[1:]]


def identification_sections(result: Identification) -> list[Section]:
    several = len(result.reductions) > 1
    runs = [
        section
        for run in result.reductions
        for section in reduction_sections(run, f": {run.measurement.name}" if several else "")
    ]
    return [
        Section("Spectrum and sources", fit_blocks(result)),
        *runs,
        Section("Evidence", evidence.evidence_blocks(result)),
        Section("Checks", evidence.check_blocks(result)),
        Section("Assumptions", [Bullets(result.notes)]),
        Section("Inputs and versions", _provenance(result)),
    ]


def _fit_drawing(fit: SpectrumFit) -> Draw:
    return lambda ax: (fit.draw or draw_fit)(ax, fit)


def _with_one_background(fit: SpectrumFit, source_names: set[str]) -> SpectrumFit:
    """Leakage, pile-up and the like crowd the figure; the table of nuisances has each one."""
    sources = {name: counts for name, counts in fit.components.items() if name in source_names}
    return replace(fit, components={**sources, BACKGROUND: fit.expected - sum(sources.values())})


def _source_table(result: Identification) -> Table:
    """Without neutrons or a fit, probabilities and shares would look like findings."""
    if result.verdict == "no_neutrons":
        limits = [[source.name, rate] for source in result.sources if (rate := _rate_limit(source))]
        return Table(("Source", "Emission (n/s)"), limits, title="95 % limits")
    sources = [] if result.verdict == "no_fit" else list(result.sources)
    sources.sort(key=lambda source: -source.probability)
    rates = any(source.rate_interval_per_s for source in sources)
    return Table(
        ("Source", "Probability", "Share", "Emission (n/s)"),
        [_source_row(source, source.name in result.present) for source in sources],
        title="Sources",
        caption="Bold sources are claimed; the others have 95 % limits. Shares are of the "
        "detected neutrons." + (" Rates have 90 % intervals." if rates else ""),
    )


def _source_row(source: SourceResult, claimed: bool) -> list[str | Entry]:
    name = Entry(source.name, strong=claimed)
    probability = Entry(percent(source.probability), strong=claimed, bar=source.probability)
    if not claimed:
        return [name, probability, upper_limit(source.share_upper), _rate_limit(source)]
    rate = "" if source.rate_per_s is None else quantity(source.rate_per_s)
    if source.rate_interval_per_s:
        rate += "\n{} to {}".format(*map(quantity, source.rate_interval_per_s))
    return [name, probability, Entry(percent(source.share), strong=True), rate]


def _rate_limit(source: SourceResult) -> str:
    return "" if source.rate_upper_per_s is None else f"< {quantity(source.rate_upper_per_s)}"


def _signal_facts(result: Identification) -> Facts:
    pairs = [("Fitted", _counts_in_band(fit)) for fit in result.fits]
    if result.verdict == "no_neutrons" and result.signal_counts_upper is not None:
        limit = math.ceil(result.signal_counts_upper)
        pairs.append(("From sources", f"under {limit:,} counts (95 % limit)"))
    elif result.verdict != "no_fit" and result.signal_counts is not None:
        pairs.append(("From sources", f"{result.signal_counts:,.0f} counts"))
        if result.signal_to_background is not None:
            pairs.append(("Signal / background", quantity(result.signal_to_background, 2)))
    return Facts([*pairs, ("Model", result.options.settings()["model"])])


def _counts_in_band(fit: SpectrumFit) -> str:
    band = f"{fit.edges[0]:.3g} to {fit.edges[-1]:.3g} {fit.unit}"
    return f"{counted(round(fit.counts.sum()), 'count')} from {band}"


def _provenance(result: Identification) -> list[Block]:
    from importlib.metadata import version

    libraries = ", ".join(f"{library} {version(library)}" for library in _LIBRARIES)
    versions = f"neutronid {VERSION}, Python {platform.python_version()}, {libraries}"
    return [
        Facts(_setting_pairs(result.inputs), title="Inputs"),
        Facts(
            [*_setting_pairs(result.options.settings()), ("versions", versions)], title="Settings"
        ),
    ]


def _setting_pairs(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(key, text) for key, value in values.items() if (text := _setting(value))]


def _setting(value: object) -> str:
    """A JSON value without its punctuation."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {text}" for key, text in _setting_pairs(value))
    if isinstance(value, list | tuple):
        return ", ".join(map(_setting, value))
    return "" if value is None else str(value)
