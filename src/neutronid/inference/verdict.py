"""From measurements and a bank to a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from neutronid.core.bank import Bank
from neutronid.core.errors import MissingFactError
from neutronid.core.options.fit import FitOptions
from neutronid.core.options.values import source_rates
from neutronid.core.progress import Progress, silent
from neutronid.core.spectra import Measurement
from neutronid.inference import wording
from neutronid.inference.best_fit import (
    companion_fits,
    fitted_nuisances,
    labelled_samples,
    spectrum_fits,
)
from neutronid.inference.claims import CLAIM_PROBABILITY, Claim, absence, claim
from neutronid.inference.counting import signal_upper_limit
from neutronid.inference.cross_checks import cross_checked
from neutronid.inference.declaration.judgement import judge
from neutronid.inference.declaration.statement import statement_of, with_usual_sources
from neutronid.inference.energy_scale import check_energy_scale
from neutronid.inference.posterior import Posterior
from neutronid.inference.result import Identification
from neutronid.inference.significance import comparisons
from neutronid.inference.submodels.comparison import FULL, QUICK, Ranking, rank_nested
from neutronid.inference.weighing import compute_evidences
from neutronid.model.arrays import LINE, RIVALS
from neutronid.model.forward import build_forward
from neutronid.model.generic import generic_bank
from neutronid.model.models import model_of

_ALPHA_N = "alpha-O", "alpha-F"
"""The families that the alphas of a fissile item make in its own compounds."""


def identify_measurements(
    measurements: Sequence[Measurement],
    bank: Bank,
    options: FitOptions,
    progress: Progress = silent,
) -> Identification:
    """Fit the measurements together, with every model that the bank's sources can make.

    Parameters
    ----------
    measurements, bank
        The spectra of one scene, and the templates of the candidates.
    options, progress
        How to fit, and what to tell of the work done.
    """
    scales = check_energy_scale(measurements, bank, options)
    measurements = scales.measurements
    if all(template.is_background for template in bank.templates):
        quiet = _without_neutrons(measurements, bank, options)
        if options.declared:
            raise MissingFactError("--declared needs candidates: give --bank or --scintillator")
        if quiet is None or _no_neutrons(quiet).excess:
            raise MissingFactError(
                "there are neutrons, but no candidates to compare them with: give --bank FILE, "
                "or --scintillator NAME for templates from physics"
            )
        result = _result(measurements, quiet, _no_neutrons(quiet), options)
        return scales.stated_in(replace(result, sources=(), models=(), comparisons=(), notes=()))
    forward, quiet = build_forward(measurements, bank, options), None
    if model_of(options).is_exact:
        quiet = _without_neutrons(measurements, bank, replace(options, **forward.ranges))  # type: ignore[arg-type]
    said = statement_of(source_rates(options.declared or ()), forward)
    ranking = compute_evidences(forward, options, FULL, progress, said.required)
    if options.engine == "nested":
        ranking = rank_nested(ranking, forward.counts, progress)
    ranking = scales.hedged(ranking)
    claimed = claim(ranking) if quiet is None else _no_neutrons(quiet)
    result = _result(measurements, ranking, claimed, options, quiet)
    if options.cross_checks and claimed.verdict != "no_neutrons" and quiet is None:
        result = cross_checked(result, ranking)
    if options.declared:
        # What hides beside an item need not be in a user's bank.
        if (wider := with_usual_sources(bank)) is not bank:
            forward = build_forward(measurements, wider, options)
            said = statement_of(source_rates(options.declared or ()), forward)
            ranking = compute_evidences(forward, options, FULL, progress, said.required)
            ranking = scales.hedged(ranking)
        result = replace(result, declaration=judge(said, ranking, result.contradicted))
    return scales.stated_in(replace(result, notes=(*result.notes, *bank.notes)))


def _without_neutrons(
    measurements: Sequence[Measurement], bank: Bank, options: FitOptions
) -> Ranking | None:
    """Return the fit of background and any neutron source at all, if it finds none.

    The paper's model has no background, and would take a few leaked gammas for a source.
    """
    cosmic = tuple(template for template in bank.templates if template.is_background)
    generic = Bank(templates=generic_bank().templates + cosmic)
    settings = FitOptions(
        model="tolerant",
        band_mevee=options.band_mevee,
        tof_band_mev=options.tof_band_mev,
        shield="none",
        prior_exponent=0.0,
    )
    ranking = compute_evidences(build_forward(measurements, generic, settings), settings, QUICK)
    return (
        None
        if ranking.probability(ranking.space.forward.families) >= CLAIM_PROBABILITY
        else ranking
    )


def _no_neutrons(quiet: Ranking) -> Claim:
    return absence(quiet.space.forward, quiet.probability(quiet.space.forward.families))


def _result(
    measurements: Sequence[Measurement],
    ranking: Ranking,
    claimed: Claim,
    options: FitOptions,
    quiet: Ranking | None = None,
) -> Identification:
    """``quiet`` is the fit that found no neutrons, where ``ranking`` cannot tell."""
    forward, posterior = ranking.space.forward, Posterior(ranking)
    overall = posterior if quiet is None else Posterior(quiet)
    certainty = 1.0 if quiet is None else claimed.neutrons
    fitted = overall.best  # First, so that it gets draws enough to be plotted.
    sources = sorted(
        (posterior.source(family, claimed.present, certainty) for family in forward.named_families),
        key=lambda source: -source.probability,
    )
    if claimed.verdict == "no_fit":
        # A rate rests on a template's efficiency, and no template holds.
        sources = [
            replace(each, rate_per_s=None, rate_interval_per_s=None, rate_upper_per_s=None)
            for each in sources
        ]
    signal, limit = overall.signal(), signal_upper_limit(overall.ranking.space.forward)
    fits = spectrum_fits(fitted)
    amplitudes = fitted.mean(fitted.x)[len(fitted.case.sources) :].tolist()
    backgrounds = zip(fitted.case.space.forward.backgrounds, amplitudes, strict=False)
    background = sum(counts for each, counts in backgrounds if not each.is_unrelated)
    companions = companion_fits(fitted)
    warnings = [w for m in measurements for spectrum in m.spectra for w in spectrum.warnings]
    warnings += [*forward.warnings, *wording.range_warnings(claimed, sources, forward)]
    if ranking.space.is_exact and quiet is None:
        warnings += wording.poor_fit_warnings(fits)
    warnings += [
        f"Nested sampling and the fast engine differ by {abs(gap):.1f} in the log evidence of "
        f"{' + '.join(case.model)}. dynesty can be off by that much where many sources are absent."
        for case, nested in ranking.nested.items()
        for gap in [nested.log_evidence - ranking.fast[case].log_evidence]
        if abs(gap) > 4 * (nested.error + ranking.fast[case].error)
    ]
    is_seen = claimed.verdict != "no_fit" and claimed.neutrons >= CLAIM_PROBABILITY
    shield = posterior.shield() if is_seen else None
    has_fission = "fission" in claimed.present and not {*_ALPHA_N}.isdisjoint(forward.families)
    alpha = posterior.emission_ratio(_ALPHA_N, "fission") if has_fission else None
    return Identification(
        measurements=tuple(measurements),
        shield=shield,
        alpha_ratio=alpha and alpha[1],
        alpha_ratio_interval=alpha and (alpha[0], alpha[2]),
        name=" + ".join(measurement.name for measurement in measurements),
        verdict=claimed.verdict,
        sentence=" ".join(
            [
                wording.sentence(claimed, sources, overall.ranking.space.forward, limit),
                *wording.item_sentences(claimed, sources, alpha),
                *wording.shield_sentences(shield),
                *wording.contradiction_sentences(ranking.contradicted, companions),
            ]
        ),
        present=claimed.present,
        one_of=claimed.one_of,
        sources=tuple(sources),
        models=ranking.models,
        options=options,
        warnings=tuple(dict.fromkeys(warnings)),
        notes=(*forward.notes, *_model_notes(ranking)),
        next_step=wording.next_step(claimed, sources, forward),
        fits=fits,
        companion_fits=companions,
        contradicted=ranking.contradicted,
        posterior=labelled_samples(fitted, claimed.verdict != "no_fit")
        if fitted.case.sources
        else {},
        comparisons=comparisons(ranking.models),
        nuisances=fitted_nuisances(fitted),
        signal_counts=signal,
        signal_counts_upper=limit,
        signal_to_background=signal / background if background else None,
    )


def _model_notes(ranking: Ranking) -> Iterator[str]:
    space = ranking.space
    most, families = space.max_sources, len(set(space.forward.named_families) - {LINE})
    if most < families:
        yield f"Up to {most} of the {families} candidates were tried at once (--max-sources)."
    if space.is_exact and not space.takes_rate_prior:
        yield (
            "The paper's prior on emission rates needs absolute templates and a live time. "
            "The prior here is log-uniform in the total counts, and flat in the shares."
        )
    if not all(
        source.counts_per_rate for source in space.forward.sources if source.family not in RIVALS
    ):
        yield (
            "An emission rate needs a live time and an absolute template: one from physics with "
            "--distance-cm, or from `bank add --emission-rate`."
        )
    if ranking.nested and not space.is_exact:
        yield f"Nested sampling redid the {len(ranking.nested)} leading cases; the rest are fast."
    rare = [
        family for family in space.forward.named_families if space.members[family][0].commonness < 1
    ]
    rarity = f" These start as less likely than the rest: {', '.join(rare)}." if rare else ""
    yield (
        "Each further source multiplies a mixture's prior probability by "
        f"{2.0**ranking.exponent:.3g} (--prior-exponent {ranking.exponent:g}).{rarity}"
    )
