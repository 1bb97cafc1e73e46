"""The verdict in plain words, and what to do next."""

from collections.abc import Sequence

import numpy as np

from neutronid.inference.claims import CLAIM_PROBABILITY, Claim
from neutronid.inference.result import SourceResult, SpectrumFit
from neutronid.model.arrays import MEASURED_BACKGROUND, ForwardModel
from neutronid.model.forward import range_flag

_WORTH_NAMING = 0.2
"""An unclaimed source that could give more than this share of the counts is named."""
_PLENTY_OF_COUNTS = 30_000
"""Beyond this, the templates' tolerances limit a verdict more than counting does."""
_POOR_SCATTER = 0.05
_POOR_CORRELATION_SIGMAS = 4.0


def sentence(
    claim: Claim, sources: Sequence[SourceResult], forward: ForwardModel, limit: float
) -> str:
    """``limit`` is the 95 % limit on the counts from sources."""
    if claim.verdict == "no_fit":
        return f"Nothing in the bank explains this spectrum: {claim.misfit}."
    total = f"{forward.counts.sum():,.0f}"
    counts = f"{total} count{'' if total == '1' else 's'} in the band"
    if claim.excess:
        return (
            f"There may be neutrons: of {counts}, about {claim.excess:,.0f} are more than "
            f"known backgrounds give. Up to {np.ceil(limit):,.0f} come from a source (95 % limit)."
        )
    if claim.blind_spots:
        return f"No neutrons are seen, but they cannot be ruled out: {_listed(claim.blind_spots)}."
    if claim.verdict == "no_neutrons" and claim.neutrons >= 0.5:
        return (
            f"No neutrons are established, but a source may be there ({_percent(claim.neutrons)}): "
            f"the {counts} could also be background."
        )
    if claim.verdict == "no_neutrons":
        return (
            f"No neutrons above background: of {counts}, "
            f"fewer than {np.ceil(limit):,.0f} come from a source (95 % limit)."
        )
    found = {source.name: source for source in sources}
    parts = ["There are neutrons, but no source is sure."]
    if claim.neutrons < CLAIM_PROBABILITY:
        parts = [f"There may be neutrons above background ({_percent(claim.neutrons)})."]
    if claim.present:
        named = [f"{name} ({_percent(found[name].probability)})" for name in claim.present]
        parts = [f"{_listed(named)} {'is' if len(named) == 1 else 'are'} present."]
    also = " also" if claim.present else ""
    parts += [f"There is{also} at least one of {_listed(group)}." for group in claim.one_of]
    if not claim.present and not claim.one_of:
        parts.append(f"The likeliest is {sources[0].name} ({_percent(sources[0].probability)}).")
    grouped = {name for group in claim.one_of for name in group}
    hidden = [
        f"{s.name} (up to {np.ceil(100 * s.share_upper):.0f} %)"
        for s in _hidden(claim, sources)
        if s.name not in grouped
    ]
    if claim.present and hidden:
        parts.append(f"Part of the counts could still be {_listed(hidden, 'or')}.")
    return " ".join(parts)


def next_step(
    claim: Claim, sources: Sequence[SourceResult], forward: ForwardModel, shield_known: bool
) -> str | None:
    counts = forward.counts.sum()
    if claim.verdict == "no_fit":
        options = _listed(list(dict.fromkeys(map(range_flag, forward.layout))), "or")
        return (
            "Recalibrate, and check that no gammas are left in. If the detector saturates or a "
            f"threshold cuts the spectrum, narrow the band with {options}. If all that is right, "
            "add a template of the missing source with `bank add`."
        )
    if claim.blind_spots and not claim.excess:
        return "To rule neutrons out, mend what kept the run from seeing them, and try again."
    if claim.verdict == "no_neutrons" or claim.neutrons < CLAIM_PROBABILITY:
        steps = ["count longer", "move closer"]
        if all(background.name != MEASURED_BACKGROUND for background in forward.backgrounds):
            steps.append("measure a --background run")
        if not all(each.live_time_s for each in forward.layout):
            steps.insert(0, "give the --live-time-s, which bounds the cosmic neutrons")
        return f"To tell a faint source from background, {_listed(steps, 'or')}."
    if claim.verdict == "identified" and not claim.one_of and not _hidden(claim, sources):
        return None
    aim = "To name the source" if claim.verdict == "ambiguous" else "To settle what else is there"
    steps = []
    if any(s.probability >= CLAIM_PROBABILITY and s.name not in claim.present for s in sources):
        steps.append("lower the threshold")
    if counts < _PLENTY_OF_COUNTS:
        steps.append("count longer (`plan` says how long)")
    if not shield_known and forward.shape_error is not None:
        steps.append("state the --shield")
    if counts >= _PLENTY_OF_COUNTS:
        steps.append("measure templates on this detector with `bank add`")
    return f"{aim}, {_listed(steps, 'or')}."


def band_warnings(
    claim: Claim, sources: Sequence[SourceResult], forward: ForwardModel
) -> list[str]:
    outrun = [s.family for s in forward.sources if s.outruns_range and s.family in claim.present]
    warnings = [
        f"The band ends below the end point of {family}: other fast fields look alike there."
        for family in dict.fromkeys(outrun)
    ]
    if claim.verdict in ("identified", "ambiguous"):
        warnings += [
            f"The fit wants {source.name}, but the band sees only its tail, so it is not claimed."
            for source in sources
            if source.probability >= CLAIM_PROBABILITY and source.name not in claim.present
        ]
    return warnings


def poor_fit_warnings(fits: Sequence[SpectrumFit]) -> list[str]:
    """For the paper's model, whose dispersion would hide a poor fit."""
    warnings = []
    for fit in fits:
        full = fit.expected > 5
        if full.sum() < 5:
            continue
        expected, excess = fit.expected[full], (fit.counts - fit.expected)[full]
        spread = np.sqrt(2 * len(expected))
        significant = np.sum(excess**2 / expected) > len(expected) + 5 * spread
        scatter = np.sqrt(max(float(np.mean((excess**2 - expected) / expected**2)), 0.0))
        residuals = excess / np.sqrt(expected + (scatter * expected) ** 2)
        correlation = (
            residuals[1:] @ residuals[:-1] / max(residuals @ residuals, len(residuals) / 2)
        )
        smooth = correlation * np.sqrt(len(residuals)) > _POOR_CORRELATION_SIGMAS
        if smooth or (significant and scatter > _POOR_SCATTER):
            warnings.append(
                f"The fit to {fit.label} is poor: it is off by {100 * scatter:.2g} % a bin beyond "
                "counting error. The paper's model then names sources that are not there; "
                "--model tolerant allows for imperfect templates."
            )
    return warnings


def _hidden(claim: Claim, sources: Sequence[SourceResult]) -> list[SourceResult]:
    return [s for s in sources if s.name not in claim.present and s.share_upper > _WORTH_NAMING]


def _listed(items: Sequence[str], word: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {word} {items[-1]}"


def _percent(probability: float) -> str:
    return "probability " + (
        "over 99.9 %" if probability > 0.999 else f"{np.floor(1000 * probability) / 10:.1f} %"
    )
