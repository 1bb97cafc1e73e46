"""The verdict in plain words, and what to do next."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from neutronid.inference.claims import CLAIM_PROBABILITY, Claim
from neutronid.inference.result import CompanionFit, ShieldResult, SourceResult, SpectrumFit
from neutronid.model.arrays import GAMMAS, MEASURED_BACKGROUND, ForwardModel
from neutronid.model.forward import range_flag

WORTH_NAMING = 0.2
"""An unclaimed source that could give more than this share of the counts is named."""
PLENTY_OF_COUNTS = 30_000
"""Beyond this, the templates' tolerances limit a verdict more than counting does."""
_SHOWN_SHIELD = 0.8
"""The prior alone gives a shield 0.56, so a little more would say nothing."""
_ITEMS = {
    "alpha-O": "an oxide of an alpha emitter, such as AmO2",
    "alpha-F": "a fluoride, such as PuF4 or UF6",
    "alpha-C": "an alpha emitter mixed with carbon-13",
}
_NUCLIDES = {
    "Cf-252": "Cf-252, and not to plutonium",
    "Pu-240": "plutonium or another nuclide with few neutrons a fission, and not to Cf-252",
}
_POOR_SCATTER = 0.05
"""Relative, in each bin beyond counting error. A judgement: good templates are closer."""
_POOR_CORRELATION_SIGMAS = 4.0
"""Of neighbouring residuals. Chance gives as much in 3 of 100,000 good fits."""


def sentence(
    claim: Claim, sources: Sequence[SourceResult], forward: ForwardModel, limit: float
) -> str:
    """Return the verdict in plain words.

    Parameters
    ----------
    claim, sources, forward
        What is claimed, each family's result, and the model that was fitted.
    limit
        The 95 % limit on the counts from sources.
    """
    if claim.rival:
        looks = claim.rival.description or "no neutron spectrum gives recoils of this shape"
        if claim.rival.family == GAMMAS:
            looks = f"it seems to hold gammas, like the {claim.rival.name}"
        return f"Nothing in the bank explains this spectrum: {looks}."
    total = f"{forward.neutron_counts.sum():,.0f}"
    counts = f"{total} count{'' if total == '1' else 's'} in the fit range"
    if claim.excess:
        return (
            f"There may be neutrons: of {counts}, about {claim.excess:,.0f} are more than "
            f"known backgrounds give. Up to {np.ceil(limit):,.0f} come from a source (95 % limit)."
        )
    if claim.blind_spots:
        return f"No neutrons are seen, but they cannot be ruled out: {listed(claim.blind_spots)}."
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
        named = [_with_probability(found[name]) for name in claim.present]
        parts = [f"{listed(named)} {'is' if len(named) == 1 else 'are'} present."]
    probable = [s for s in sources if 0.5 <= s.probability < CLAIM_PROBABILITY]
    if probable and claim.neutrons >= CLAIM_PROBABILITY:
        named = [_with_probability(source) for source in probable]
        parts.append(f"{listed(named)} {'is' if len(named) == 1 else 'are'} probable.")
    elif not claim.present and not claim.one_of:
        parts.append(f"The likeliest is {_with_probability(sources[0])}.")
    also = " also" if claim.present else ""
    parts += [f"There is{also} at least one of {listed(group)}." for group in claim.one_of]
    grouped = {name for group in claim.one_of for name in group} | {s.name for s in probable}
    hidden = [
        f"{s.name} (up to {np.ceil(100 * s.share_upper):.0f} %)"
        for s in _hidden(claim, sources)
        if s.name not in grouped
    ]
    if claim.present and hidden:
        parts.append(f"Part of the counts could still be {listed(hidden, 'or')}.")
    return " ".join(parts)


def item_sentences(
    claim: Claim, sources: Sequence[SourceResult], alpha: tuple[float, float, float] | None
) -> list[str]:
    """Say what item the claimed families would make.

    Parameters
    ----------
    claim, sources
        What is claimed, and each family's result.
    alpha
        The `interval` of the (alpha,n) neutrons over those of fission, if it is known.
    """
    if {"fission", "alpha-O"} <= set(claim.present):
        ratio = f", alpha = {alpha[1]:.2g} ({alpha[0]:.2g} to {alpha[2]:.2g})" if alpha else ""
        return [f"That is consistent with an oxide of plutonium{ratio}."]
    said = [f"That is consistent with {_ITEMS[name]}." for name in claim.present if name in _ITEMS]
    members = next((s.members for s in sources if s.name in claim.present and s.members), {})
    for name, probability in members.items():
        if probability >= CLAIM_PROBABILITY and name in _NUCLIDES:
            said.append(
                f"The pairs of neutrons point to {_NUCLIDES[name]} ({_percent(probability)})."
            )
    return said


def shield_sentences(shield: ShieldResult | None) -> list[str]:
    """Say what the shield is, if the spectrum shows one.

    Parameters
    ----------
    shield
        As the posterior gives it.
    """
    if shield is None or shield.is_stated or shield.probability < _SHOWN_SHIELD:
        return []
    best, *others = (
        f"{each.thickness_cm:.0f} cm of {each.name} "
        f"({each.thickness_interval_cm[0]:.0f} to {each.thickness_interval_cm[1]:.0f} cm)"
        for each in shield.materials
        if each is shield.materials[0] or each.probability > WORTH_NAMING
    )
    sure = "" if shield.probability >= CLAIM_PROBABILITY else "probably "
    rest = f"; it could also hold {listed(others, 'or')}" if others else ""
    return [f"There is {sure}a shield, most likely {best}{rest}."]


def contradiction_sentences(kinds: Sequence[str], fits: Sequence[CompanionFit]) -> list[str]:
    """Say which companions contradict the spectrum, and in which bin most.

    Parameters
    ----------
    kinds, fits
        The kinds that do, and the most probable model beside each companion.
    """
    sentences = []
    for fit in (each for each in fits if each.kind in kinds):
        expected = sum(fit.components.values(), 0 * fit.error)
        worst = np.argmax(np.abs(fit.measured - expected) / np.hypot(fit.error, 0.3 * expected))
        sentences.append(
            f"The neutron spectrum and {fit.name} contradict each other ({fit.bins[worst]}: "
            f"{fit.measured[worst]:.2g} {fit.unit} seen, {expected[worst]:.2g} expected), so "
            f"this verdict gives no weight to {fit.name}."
        )
    return sentences


def spectra_at_odds(named: Mapping[str, Sequence[str]]) -> str:
    """Say that two kinds of spectrum contradict each other.

    Parameters
    ----------
    named
        The families that each kind names alone, by the kind in prose.
    """
    each = [f"the {kind} spectrum gives {listed(families)}" for kind, families in named.items()]
    return f"There are neutrons, but the spectra contradict each other: {listed(each)}."


def next_step(claim: Claim, sources: Sequence[SourceResult], forward: ForwardModel) -> str | None:
    """Return what the user could do to learn more, if anything.

    Parameters
    ----------
    claim, sources, forward
        What is claimed, each family's result, and the model that was fitted.
    """
    counts = forward.neutron_counts.sum()
    if claim.rival and claim.rival.description:
        return (
            "The shape is one that neutrons can give. Check the energy scale, and that no gammas "
            "are left in. If both are right, add a template of the missing source with `bank add`."
        )
    if claim.rival:
        options = listed(list(dict.fromkeys(map(range_flag, forward.layout))), "or")
        return (
            "Check that no gammas or pulser are left in. If the detector saturates or a "
            f"threshold cuts the spectrum, narrow the fit range with {options}."
        )
    if claim.blind_spots and not claim.excess:
        return "To rule neutrons out, mend what kept the run from seeing them, and try again."
    if claim.verdict == "no_neutrons" or claim.neutrons < CLAIM_PROBABILITY:
        steps = ["count longer", "move closer"]
        if all(background.name != MEASURED_BACKGROUND for background in forward.backgrounds):
            steps.append("measure a --background run")
        if not all(each.live_time_s for each in forward.layout):
            steps.insert(0, "give the --live-time-s, which bounds the cosmic neutrons")
        return f"To tell a faint source from background, {listed(steps, 'or')}."
    if claim.verdict == "identified" and not claim.one_of and not _hidden(claim, sources):
        return None
    aim = "To name the source" if claim.verdict == "ambiguous" else "To settle what else is there"
    steps = []
    if any(s.probability >= CLAIM_PROBABILITY and s.name not in claim.present for s in sources):
        steps.append("lower the threshold")
    if counts < PLENTY_OF_COUNTS:
        steps.append("count longer (`plan` says how long)")
    if forward.layers is None and forward.shape_error is not None:
        steps.append("state the --shield")
    if counts >= PLENTY_OF_COUNTS:
        steps.append("measure templates on this detector with `bank add`")
    return f"{aim}, {listed(steps, 'or')}."


def range_warnings(
    claim: Claim, sources: Sequence[SourceResult], forward: ForwardModel
) -> list[str]:
    """Return a warning for each source of which the fit range sees too little.

    Parameters
    ----------
    claim, sources, forward
        What is claimed, each family's result, and the model that was fitted.
    """
    outrun = [s.family for s in forward.sources if s.outruns_range and s.family in claim.present]
    warnings = [
        f"The fit range ends below the largest pulses of {family}, so another source of such "
        "fast neutrons would look the same."
        for family in dict.fromkeys(outrun)
    ]
    if claim.verdict in ("identified", "ambiguous"):
        warnings += [
            f"The fit favours {source.name}, but only the tail of its spectrum is in the fit "
            "range, so it is not claimed."
            for source in sources
            if source.probability >= CLAIM_PROBABILITY and source.name not in claim.present
        ]
    return warnings


def poor_fit_warnings(fits: Sequence[SpectrumFit]) -> list[str]:
    """Return a warning for each misfit that the dispersion of the paper's model would hide.

    Parameters
    ----------
    fits
        The most probable model in each spectrum.
    """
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
    return [s for s in sources if s.name not in claim.present and s.share_upper > WORTH_NAMING]


def _with_probability(source: SourceResult) -> str:
    energy = f" at {source.energy_mev:.2g} MeV" if source.energy_mev else ""
    return f"{source.name}{energy} ({_percent(source.probability)})"


def listed(items: Sequence[str], word: str = "and") -> str:
    """Return some items as a list in a sentence.

    Parameters
    ----------
    items, word
        At least one item, and the word before the last.
    """
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {word} {items[-1]}"


def _percent(probability: float) -> str:
    return "probability " + (
        "over 99.9 %" if probability > 0.999 else f"{np.floor(1000 * probability) / 10:.1f} %"
    )


def rounded_up(value: float) -> float:
    """Return a value rounded up to two significant figures.

    Parameters
    ----------
    value
        Above zero.
    """
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.ceil(value / step - 1e-9) * step


def duration(seconds: float) -> str:
    """Return a time in words, rounded up, in the unit that suits it.

    Parameters
    ----------
    seconds
        Above zero.
    """
    for unit, length_s in ("days", 86400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * length_s:
            return f"{rounded_up(seconds / length_s):,g} {unit}"
    return f"{rounded_up(seconds):g} seconds"
