"""The banner, tables and figures of a verdict."""

import math
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from neutronid.core.text import in_prose
from neutronid.core.version import VERSION
from neutronid.inference.result import Identification, SourceResult, SpectrumFit, Verdict
from neutronid.inference.unfolding.result import Unfolding
from neutronid.model.arrays import RIVALS
from neutronid.reduction.result import Reduction
from neutronid.report.blocks import (
    Banner,
    Block,
    Bullets,
    Entry,
    Facts,
    Plot,
    Section,
    Table,
    Text,
    Tone,
    warning_list,
)
from neutronid.report.figures.spectrum import BACKGROUND, FIT_ASPECT, draw_fit
from neutronid.report.numbers import counted, percent, quantity, upper_limit
from neutronid.report.sections import evidence, unfolding
from neutronid.report.sections.companions import companion_blocks, plain_line_tables, weight_table
from neutronid.report.sections.directions import direction_summary, sky_plots
from neutronid.report.sections.reduction import reduction_sections
from neutronid.report.truth import truth_table

_VERDICTS: dict[Verdict, tuple[str, Tone]] = {
    "identified": ("Identified", "good"),
    "ambiguous": ("Neutrons, but no name is sure", "caution"),
    "no_neutrons": ("No neutrons found", "plain"),
    "no_fit": ("No candidate fits", "bad"),
}
_DECLARATIONS: dict[str, tuple[str, Tone]] = {
    "consistent": ("Consistent with the declaration", "good"),
    "inconclusive": ("The declaration is neither confirmed nor refuted", "caution"),
    "inconsistent": ("Inconsistent with the declaration", "bad"),
}
_PROBABLE = (0.5, 0.95)
"""From more likely than not, up to a claim."""
_LEAST_MATERIAL = 0.05
"""A shield's less probable materials are left out of its table; a judgement."""
_OPENING_FAMILY = re.compile(r"(?:^|(?<=\. ))(fission|monoenergetic)(?= )")
_LIBRARIES = ("numpy", "scipy", "numba", "matplotlib")


def headline(result: Identification) -> str:
    """Return the verdict in a few words, with the sources that are claimed or probable.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    found = {source.name: source_name(source) for source in result.sources}
    names = [found.get(name, name) for name in result.present]
    names += [in_prose(f"one of {', '.join(group)}") for group in result.one_of]
    text = _VERDICTS[result.verdict][0] + (f": {' + '.join(names)}" if names else "")
    probable = [source_name(source) for source in result.sources if _is_probable(source, result)]
    return f"{text} ({' and '.join(probable)} probable)" if probable else text


def source_name(source: SourceResult) -> str:
    """Return a source's name in prose, with the energy of a line.

    Parameters
    ----------
    source
        One of a verdict's sources.
    """
    return in_prose(source.name) + (f" at {source.energy_mev:.2g} MeV" if source.energy_mev else "")


def _is_probable(source: SourceResult, result: Identification) -> bool:
    names_sources = result.verdict in ("identified", "ambiguous")
    return names_sources and _PROBABLE[0] <= source.probability < _PROBABLE[1]


def verdict_blocks(result: Identification) -> list[Block]:
    """Return the banner of a verdict, followed by its warnings.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    lines = [result.sentence, *([f"What next: {result.next_step}"] if result.next_step else [])]
    tone = _VERDICTS[result.verdict][1]
    banners = [Banner(headline(result), [*map(_as_sentences, lines)], tone)]
    if said := result.declaration:
        title, tone = _DECLARATIONS[said.verdict]
        banners.append(Banner(title, [_as_sentences(said.reason)], tone))
    return [*banners, truth_table(result), warning_list(result.warnings)]


def _as_sentences(text: str) -> str:
    """Write names in prose, with a capital where a family's name opens a sentence."""
    return in_prose(_OPENING_FAMILY.sub(lambda name: name[0].capitalize(), text))


def terminal_summary(result: Identification) -> list[Block]:
    """Return the verdict, its sources and its assumptions, without the evidence.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    fitted = "; ".join(f"{_fitted_counts(fit)} of {fit.label}" for fit in result.fits)
    return [
        *verdict_blocks(result),
        _source_table(result),
        _shield_table(result),
        *plain_line_tables(result),
        weight_table(result),
        *direction_summary(result, headline),
        Text(f"Fitted {fitted}." if fitted else ""),
        Bullets([*map(in_prose, result.notes)], title="Assumed"),
    ]


def runs_table(results: Sequence[Identification]) -> Table:
    """Return a table with one row for each verdict.

    Parameters
    ----------
    results
        The verdicts of several runs.
    """

    def row(result: Identification) -> list[str | Entry]:
        claimed = [source.probability for source in result.sources if source.name in result.present]
        return [
            result.name,
            Entry(headline(result), strong=True),
            declaration_entry(result),
            percent(min(claimed)) if claimed else "",
            f"{sum(fit.counts.sum() for fit in result.fits):,.0f}" if result.fits else "",
            str(len(result.warnings) or ""),
        ]

    header = ("Run", "Verdict", "Declaration", "Probability", "Counts", "Warnings")
    return Table(header, [row(result) for result in results], text_columns=3, wide=True)


def declaration_entry(result: Identification) -> Entry:
    """Return a table's cell with the word on the declaration, which is empty if there was none.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    word = result.declaration.verdict if result.declaration else ""
    return Entry(word, strong=word == "inconsistent")


def fit_blocks(result: Identification) -> list[Block]:
    """Return the figure of each fit, with the tables of sources and shield after the first.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    plots = [_fit_plot(fit, result) for fit in result.fits]
    tables = _source_table(result), _shield_table(result), _signal_facts(result)
    return [*plots[:1], *tables, *plots[1:]]


def identification_sections(result: Identification) -> list[Section]:
    """Return the sections of a verdict's page, with those of the runs behind it.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    return [
        Section("Spectrum and sources", fit_blocks(result)),
        Section("Gammas and coincidences", companion_blocks(result)),
        Section("Direction", _direction_blocks(result)),
        Section("Neutrons at the detector", _unfolded_blocks(result)),
        *_run_sections(result.reductions),
        Section("Evidence", evidence.evidence_blocks(result)),
        Section("Checks", evidence.check_blocks(result)),
        Section("Assumptions", [Bullets([*map(in_prose, result.notes)])]),
        Section("Inputs and versions", _provenance(result.inputs, result.options.settings())),
    ]


def unfolding_sections(result: Unfolding) -> list[Section]:
    """Return the sections of an unfolded spectrum's page, with those of the runs behind it.

    Parameters
    ----------
    result
        The result of `unfold`.
    """
    return [
        Section("Neutrons at the detector", unfolding.spectrum_blocks(result)),
        Section(
            "Fit to the counts",
            [*unfolding.refolded_plots(result), evidence.goodness_table(result.fits)],
        ),
        *_run_sections(result.reductions),
        Section("Assumptions", [Bullets(result.notes)]),
        Section("Inputs and versions", _provenance(result.inputs, result.settings)),
    ]


def _run_sections(runs: Sequence[Reduction]) -> list[Section]:
    return [
        section
        for run in runs
        for section in reduction_sections(run, f": {run.measurement.name}" * (len(runs) > 1))
    ]


def _unfolded_blocks(result: Identification) -> list[Block]:
    # Imported late, since every command prints through this module and few need the model.
    from neutronid.inference.unfolding.unfold import unfolding_of

    return unfolding.beside_verdict(unfolding_of(result))


def _direction_blocks(result: Identification) -> list[Block]:
    verdicts = [place.identification for place in result.directions if place.identification]
    fits = [replace(_fit_plot(fit, own), name="place") for own in verdicts for fit in own.fits]
    spectra = [plot for own in verdicts for plot in _unfolded_blocks(own)[:1]]
    return [*direction_summary(result, headline), *sky_plots(result), *fits, *spectra]


def _fit_plot(fit: SpectrumFit, result: Identification) -> Plot:
    """Return the figure of a fit: the observable's own if it has one, else a spectrum."""
    caption = "The most probable model, with the band where 99 % of measurements would fall."
    if result.verdict == "no_fit":
        caption = "The closest that the candidates come to the data. It is rejected."
    if rival := next((name for name in RIVALS if name in fit.components), None):
        caption = f"The best fit ({rival}) is none of the candidates."
    if own := fit.draw:
        caption = caption if result.verdict == "no_fit" else "The most probable model."
        return Plot("fit", lambda ax: own(ax, fit), caption, title=fit.label)
    # Leakage, pile-up and the like crowd the figure; the table of nuisances has each one.
    names = {*RIVALS, *(source.name for source in result.sources)}
    parts = {name: counts for name, counts in fit.components.items() if name in names}
    parts[BACKGROUND] = fit.expected - sum(parts.values())
    draw = partial(draw_fit, fit=replace(fit, components=parts))
    caption += " Bars and residuals are in counting errors."
    return Plot("fit", draw, caption, title=fit.label, aspect=FIT_ASPECT)


def _source_table(result: Identification) -> Table:
    """Without neutrons or a fit, probabilities and shares would look like findings."""
    if result.verdict == "no_neutrons":
        limits = [
            [source_name(source), rate]
            for source in result.sources
            if (rate := _rate_limit(source))
        ]
        return Table(("Source", "Emission (n/s)"), limits, title="95 % limits")
    sources = [] if result.verdict == "no_fit" else list(result.sources)
    sources.sort(key=lambda source: -source.probability)
    return Table(
        ("Source", "Probability", "Share", "Emission (n/s)"),
        [_source_row(source, result) for source in sources],
        title="Sources",
        caption="Bold sources are claimed. Ranges are 90 % intervals and limits are at 95 %; both "
        "hold if the source is there. Shares are of the detected neutrons.",
    )


def _source_row(source: SourceResult, result: Identification) -> list[str | Entry]:
    claimed = source.name in result.present
    name = Entry(source_name(source), strong=claimed)
    probability = Entry(percent(source.probability), strong=claimed, bar=source.probability)
    if not (claimed or _is_probable(source, result)):
        return [name, probability, upper_limit(source.share_upper), _rate_limit(source)]
    # The result's share is a mean over all models, those without the source included.
    share = percent(source.share / source.probability)
    if source.share_interval and source.share_interval[0] < 1:
        low, high = source.share_interval
        share += f"\n{math.floor(100 * low)} to {min(math.ceil(100 * high), 100)} %"
    rate = "" if source.rate_per_s is None else quantity(source.rate_per_s)
    if source.rate_interval_per_s:
        rate += "\n{} to {}".format(*map(quantity, source.rate_interval_per_s))
    return [name, probability, Entry(share, strong=claimed), rate]


def _shield_table(result: Identification) -> Table:
    shield, header = result.shield, ("Material", "Probability", "Thickness (cm)")
    if shield is None or result.verdict not in ("identified", "ambiguous"):
        return Table(header, [])
    if shield.is_stated:
        layers = [[each.name, "", f"{each.thickness_cm:g}"] for each in shield.materials]
        return Table(header, layers, title="Shield, as stated")
    rows = [("any shield", shield.probability, "")] + [
        (
            each.name,
            each.probability,
            "{:.1f}\n{:.1f} to {:.1f}".format(each.thickness_cm, *each.thickness_interval_cm),
        )
        for each in shield.materials
        if each.probability >= _LEAST_MATERIAL
    ]
    return Table(
        header,
        [[name, Entry(percent(chance), bar=chance), cm] for name, chance, cm in rows],
        title="Shield",
        caption="A shield may have two layers, so these need not add up to 100 %. "
        "Ranges are 90 % intervals, if the material is there. "
        "Without gamma lines, the materials are told apart only weakly.",
    )


def _rate_limit(source: SourceResult) -> str:
    return "" if source.rate_upper_per_s is None else f"< {quantity(source.rate_upper_per_s)}"


def _signal_facts(result: Identification) -> Facts:
    pairs = [("Fitted", _fitted_counts(fit)) for fit in result.fits]
    if result.verdict == "no_neutrons" and result.signal_counts_upper is not None:
        limit = math.ceil(result.signal_counts_upper)
        pairs.append(("From sources", f"under {limit:,} counts (95 % limit)"))
    elif result.verdict != "no_fit" and result.signal_counts is not None:
        pairs.append(("From sources", f"{result.signal_counts:,.0f} counts"))
        if result.signal_to_background is not None:
            pairs.append(("Signal / background", quantity(result.signal_to_background, 2)))
    return Facts([*pairs, ("Model", result.options.settings()["model"])])


def _fitted_counts(fit: SpectrumFit) -> str:
    counts = counted(round(fit.counts.sum()), "count")
    if len(fit.counts) == 1 and not fit.unit:
        return counts  # The edges of a plain count mean nothing.
    return f"{counts} from {fit.edges[0]:.3g} to {fit.edges[-1]:.3g} {fit.unit}".rstrip()


def _provenance(inputs: Mapping[str, Any], settings: Mapping[str, Any]) -> list[Block]:
    from importlib.metadata import version

    libraries = ", ".join(f"{library} {version(library)}" for library in _LIBRARIES)
    versions = f"neutronid {VERSION}, Python {platform.python_version()}, {libraries}"
    return [
        Facts(_setting_pairs(inputs), title="Inputs"),
        Facts([*_setting_pairs(settings), ("versions", versions)], title="Settings"),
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
