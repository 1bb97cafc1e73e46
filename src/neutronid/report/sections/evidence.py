"""The models behind a verdict, and the checks of how well it holds."""

import math
from collections.abc import Sequence
from functools import partial

from neutronid.core.text import in_prose
from neutronid.inference.result import (
    CompanionFit,
    CrossCheck,
    Identification,
    ModelResult,
    SpectrumFit,
)
from neutronid.model.arrays import UNKNOWN
from neutronid.report.blocks import Block, Entry, Folded, Plot, Stack, Table, Text
from neutronid.report.figures.corner import draw_corner, varying_parameters
from neutronid.report.numbers import percent, quantity

_LEADING_MODELS = 5
"""A judgement: enough to show the rivals, while their square table fits on a phone."""
_BOLD_BEYOND_TOLERANCES = 2
"""A nuisance is set in bold beyond this many tolerances, after the usual two-sigma convention."""


def _model_name(sources: Sequence[str]) -> str:
    return in_prose(" + ".join(sources)) or "no source"


def _lead_sentence(result: Identification) -> str:
    """Return a sentence on how far the most probable model is ahead of the next."""
    if not result.comparisons or not math.isfinite(result.comparisons[0].log_bayes_factor):
        return ""
    first = result.comparisons[0]
    pair = f"Best model: {_model_name(first.model)}. Runner-up: {_model_name(first.rival)}."
    factor = f"ln Bayes factor {_logarithm(first.log_bayes_factor)}"
    if first.log_bayes_factor <= 0:
        return f"{pair} The prior decides between them ({factor})."
    return f"{pair} Evidence between them: {first.grade} ({factor}, {first.sigma:.1f} sigma)."


def evidence_blocks(result: Identification) -> list[Block]:
    """Return the ranking of the models, their Bayes factors and the best one's posterior.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    models = result.models
    tables: list[Block] = [_model_table(models[:_LEADING_MODELS]), _comparison_table(result)]
    blocks = [Text(_lead_sentence(result)), *tables]
    if posterior := varying_parameters(result.posterior):
        draw, aspect = (
            partial(draw_corner, posterior=posterior),
            0.85 if len(posterior) > 1 else 0.5,
        )
        caption = (
            "The parameters of the most probable model. The regions hold 68 % and 95 % of the "
            "probability."
        )
        plot = Plot("posterior", draw, caption, title="Posterior", aspect=aspect)
        blocks[1:] = [Stack(tables), plot]
    if len(models) > _LEADING_MODELS:
        whole = _model_table(models, whole=True)
        blocks.append(Folded(f"All {len(models)} models", [whole], is_printed=False))
    if result.verdict == "no_fit":
        caution = (
            "No candidate fits, so the ranking names no source: it only says which is closest."
        )
        return [Text(caution), Folded("The ranking", blocks, is_printed=False)]
    return blocks


def check_blocks(result: Identification) -> list[Block]:
    """Return the tables of the cross-checks and of the fitted nuisance parameters.

    Parameters
    ----------
    result
        The result of `identify`.
    """
    checks = [
        _check_table(result, result.band_checks, "With the fit range narrowed by 10 %"),
        _check_table(result, result.kind_checks, "With each kind of spectrum alone"),
    ]
    fits = goodness_table([*result.fits, *result.companion_fits])
    return [Stack([fits, *checks]), _nuisance_table(result)]


def goodness_table(fits: Sequence[SpectrumFit | CompanionFit]) -> Table:
    """Return the table of each fit's deviance and p-value.

    Parameters
    ----------
    fits
        The fits of a result's observables.
    """
    rows = [
        [
            f"{fit.label}, {fit.name}" if isinstance(fit, CompanionFit) else fit.label,
            f"{found.deviance:,.1f}",
            f"{found.expected_deviance:,.1f}",
            f"{found.p_value:.2g}" if found.p_value >= 0.001 else "< 0.001",
        ]
        for fit in fits
        if (found := fit.goodness)
    ]
    caption = (
        "The p-value is the chance of a χ² (the deviance) this large from counting errors alone. "
        "In a long run, errors of a few per cent in the detector's response make it small. The "
        "result allows for such errors, so a small value alone does not reject it."
    )
    header = "Fit", "χ²", "Expected χ²", "p-value"
    return Table(header, rows, title="Goodness of fit", caption=caption)


def _model_table(models: Sequence[ModelResult], whole: bool = False) -> Table:
    rows: list[list[str | Entry]] = [
        [
            f"M{rank}",
            _model_name(model.sources),
            Entry(percent(model.probability), bar=model.probability),
            f"{_logarithm(model.log_evidence, 2)} ± {max(model.log_evidence_error, 0.01):.2f}",
            f"{model.effective_samples:,.0f}" if whole and model.effective_samples else "",
            percent(model.efficiency) if whole and model.efficiency else "",
        ]
        for rank, model in enumerate(models, 1)
    ]
    header = ("", "Sources", "Probability", "ln evidence", "Effective samples", "Efficiency")
    if whole:
        return Table(header, rows, text_columns=2, wide=True)
    caption = "A source's probability is the sum over all the models that hold it."
    if any(UNKNOWN in model.sources for model in models):
        caption += f" The {UNKNOWN} is any smooth spectrum of neutrons, which a name must beat."
    return Table(header, rows, title="Leading models", caption=caption, text_columns=2)


def _comparison_table(result: Identification) -> Table:
    """Return the leading models' evidences and odds, as in Fig. 2 of arXiv:2512.10044."""
    models = result.models[:_LEADING_MODELS] if result.comparisons else ()
    pairs = {(pair.model, pair.rival): pair for pair in result.comparisons}

    def entry(row: ModelResult, column: ModelResult) -> str | Entry:
        if row is column:
            return Entry(_logarithm(row.log_evidence), strong=True)
        if pair := pairs.get((row.sources, column.sources)):
            sigma = f"\n[{_logarithm(pair.sigma)}]" if 0 < pair.sigma < math.inf else ""
            return _logarithm(pair.log_bayes_factor) + sigma
        pair = pairs.get((column.sources, row.sources))
        return _logarithm(pair.log_odds) if pair else ""

    names = [f"M{rank}" for rank in range(1, len(models) + 1)]
    rows = [[names[i], *(entry(row, column) for column in models)] for i, row in enumerate(models)]
    return Table(
        ("", *names),
        rows,
        title="Model against model",
        caption="On the diagonal, ln evidence. Above it, ln Bayes factor of the row over the "
        "column, with [sigma]. Below it, ln posterior odds of the column over the row.",
    )


def _check_table(result: Identification, checks: Sequence[CrossCheck], title: str) -> Table:
    def outcome(check: CrossCheck) -> str | Entry:
        if (check.verdict, set(check.present)) == (result.verdict, set(result.present)):
            return "same"
        return Entry(
            in_prose(" + ".join(check.present)) or check.verdict.replace("_", " "), strong=True
        )

    def best(check: CrossCheck) -> list[str]:
        fits = check.verdict != "no_fit"
        return [_model_name(check.best_model), percent(check.probability)] if fits else ["", ""]

    rows = [[check.label, outcome(check), *best(check)] for check in checks]
    return Table(("Fit", "Verdict", "Best model", "Probability"), rows, title=title, text_columns=3)


def _nuisance_table(result: Identification) -> Table:
    rows: list[list[str | Entry]] = []
    for nuisance in result.nuisances:
        places = min(max(1 - math.floor(math.log10(nuisance.error or 0.1)), 0), 4)
        fitted = f"{nuisance.value:z,.{places}f} ± {nuisance.error:,.{places}f}"
        is_large = abs(nuisance.value) > _BOLD_BEYOND_TOLERANCES * nuisance.tolerance > 0
        name = f"{nuisance.name} ({nuisance.unit})" if nuisance.unit else nuisance.name
        rows.append(
            [in_prose(name), Entry(fitted, strong=is_large), quantity(nuisance.tolerance, 2)]
        )
    header = ("Quantity", "Fitted", "Tolerance")
    caption = (
        "The fit may depart from the expected spectra in each of these ways. A tolerance is the "
        "standard deviation that was allowed beforehand. The values are those of the most probable "
        "model, and bold ones are beyond twice their tolerance."
    )
    return Table(header, rows, title="Departures from the templates", caption=caption)


def _logarithm(value: float, places: int = 1) -> str:
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "-∞"}.get(value, "")
    return f"{value:.{places}f}" if abs(value) < 1e4 else quantity(value)
