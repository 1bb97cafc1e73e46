"""A bank and some measurements, as the arrays that inference needs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, product

import numpy as np

from neutronid.core.bank import Bank, Template
from neutronid.core.binning import centres
from neutronid.core.errors import FitError, InputError, MissingFactError
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import Measurement
from neutronid.model import unknown
from neutronid.model.arrays import UNKNOWN, Background, ForwardModel, Source
from neutronid.model.backgrounds import COSMIC, pooled
from neutronid.model.companions import Companions
from neutronid.model.models import Model, model_of
from neutronid.model.nuisances.base import Distortion, Parameters, Placement, upper_end
from neutronid.model.nuisances.effects import smooth_modes
from neutronid.model.observables.base import Candidate, Observable
from neutronid.model.observables.recoil import Recoil
from neutronid.model.observables.spectrum import SpectrumObservable
from neutronid.model.observables.time_of_flight import FlightEnergy
from neutronid.model.response import UNSEEN_SHARE
from neutronid.model.sources import sources_of, tolerances_of
from neutronid.physics.shields import Layer, stated_layers

SPECTRA: dict[str, type[SpectrumObservable]] = {each.kind: each for each in (Recoil, FlightEnergy)}
"""The observable that each kind of spectrum becomes."""

_MOST_SPECTRA = 40
"""Time grows as the cube of their number, and is about a minute here."""
_UNKNOWN_EXPOSURE_ERROR = 1.0
"""In log counts, about the exposure that the counts themselves suggest."""
_BACKGROUND_SHAPE_ERROR, _COSMIC_LENGTH, _GAMMA_LENGTH = 0.7, 2.5, 0.25
"""The smooth error of modelled backgrounds, and its lengths in log light (the gamma study)."""
_NOTICEABLE_SHARE = 0.02
"""A smaller background's shape is lost in the templates' own error."""


def build_forward(
    measurements: Sequence[Measurement], bank: Bank, options: FitOptions
) -> ForwardModel:
    """Lay the observables' bins end to end, and put each candidate and background in them.

    Parameters
    ----------
    measurements
        The runs that are fitted together.
    bank
        The templates of the candidates, and of cosmic neutrons.
    options
        The fit's options, with its model and any further observables.
    """
    model = model_of(options)
    candidates, observables, warnings = observe(measurements, bank, options)
    if not model.is_exact and len(observables) > _MOST_SPECTRA:
        raise InputError(f"--combine takes at most {_MOST_SPECTRA} spectra: add some together")
    least = 0 if model.is_exact else UNSEEN_SHARE
    seen = [c for c in candidates if any(each.coverage(c)[0] > least for each in observables)]
    warnings += [
        f"{c.name} gives no counts in the fit range, so it was not looked for."
        for c in candidates
        if c not in seen
    ]
    if not seen:
        raise FitError(
            f"no template has counts in the fit range; check {range_flag(observables[0])}"
        )
    like = next((c for c in seen if all(t.response for t in c.templates.values())), seen[0])
    members = {} if model.is_exact else unknown.further_members(seen, observables)
    if not model.is_exact:
        more = *members, unknown.line_candidate(like, observables)
        seen += [
            c
            for c in (*filter(None, more), *unknown.gamma_candidates(observables))
            if any(each.coverage(c)[0] > least for each in observables)
        ]
    layers = stated_layers(options.shield)
    ends = list(accumulate((len(each.counts) for each in observables), initial=0))
    layout = dict(zip(observables, map(slice, ends, ends[1:]), strict=True))
    companions = Companions.of(layout, seen, layers or (), options)
    sources, loose = sources_of(seen, companions, options)
    sources |= {c: replace(sources[c], member_weight=members[c]) for c in members if c in sources}
    parts = [each.backgrounds() for each in observables]
    backgrounds, extra_dispersion = pooled(parts, observables)
    backgrounds = tuple(map(companions.padded, backgrounds))

    everywhere = dict([*layout.items(), *companions.layout.items()])
    parameters = Parameters(ends[-1] + len(companions.counts))
    placements = [
        Placement(c, each, sources[c], tolerances_of(c, each.kind, options), everywhere, layers)
        for c, each in product(seen, everywhere)
    ]
    for p in placements:
        shared = [n for n in model.nuisances if p.observable in layout or n.on_companions]
        parameters.apply((*shared, *p.observable.nuisances * (not model.is_exact)), p)
    for candidate, source in sources.items():
        _add_exposure_errors(parameters, source, companions, loose, model)
        companions.loosen(parameters, source, candidate)
    _add_background_errors(parameters, backgrounds, layout)
    rivals = _rivals(like, companions, backgrounds, parameters, loose, model)
    # The response's own errors bend a free spectrum of neutrons as they do a named one.
    for p, rival in product(placements, rivals):
        if p.candidate is like and p.observable in layout and rival.energy_mev:
            errors = [each for each in model.nuisances if each.role == "shape"]
            parameters.apply(errors, replace(p, source=rival))
    forward = ForwardModel(
        layout=layout,
        companions=companions.layout,
        counts=np.concatenate([each.counts for each in everywhere]),
        extra_dispersion=np.append(extra_dispersion, companions.dispersion),
        sources=(*sources.values(), *rivals),
        layers=layers,
        affinity=model.affinity,
        backgrounds=(*backgrounds, *companions.backgrounds()),
        known_backgrounds=tuple(part.known for own in parts for part in own.values() if part.known),
        blind_spots=tuple(dict.fromkeys(text for each in observables for text in each.blind_spots)),
        parameters=parameters.gathered(),
        shape_error=None if model.is_exact else max(p.tolerances.shape for p in placements),
        notes=tuple(dict.fromkeys(note for each in everywhere for note in each.notes))
        + _shield_notes(layers, model),
        warnings=tuple(dict.fromkeys(warnings + [w for o in everywhere for w in o.warnings])),
    )
    _require_support(forward)
    return forward


def observe(
    measurements: Sequence[Measurement], bank: Bank, options: FitOptions
) -> tuple[list[Candidate], list[Observable], list[str]]:
    """Return the candidates, the observables with their fit ranges, and what was left out.

    Parameters
    ----------
    measurements, bank, options
        As for `build_forward`, of whose cost this is a small part.
    """
    measured = list(dict.fromkeys(s.kind for m in measurements for s in m.spectra))
    if not measured:
        raise MissingFactError("identifying needs an energy scale: give --calibration NUCLIDE=PATH")
    every = _candidates(bank)
    candidates = [each for each in every if each.templates.keys() & measured]
    kinds = [kind for kind in measured if all(kind in each.templates for each in candidates)]
    if not (candidates and kinds):
        wanted = " or ".join(SPECTRA[kind].name for kind in measured)
        raise InputError(f"the bank needs a {wanted} template of each source, all of one kind")
    warnings = [
        f"{each.name} has no {SPECTRA[measured[0]].name} template, so it was not looked for."
        for each in every
        if each not in candidates
    ]
    warnings += [
        f"The {SPECTRA[kind].name} spectrum was left out: not every source has a template for it."
        for kind in measured
        if kind not in kinds
    ]
    observables: list[Observable] = []
    for run, spectrum in ((m, s) for m in measurements for s in m.spectra if s.kind in kinds):
        templates = [each.templates[spectrum.kind] for each in candidates]
        templates += [t for t in bank.templates if t.is_background and t.kind == spectrum.kind]
        made = SPECTRA[spectrum.kind].of(
            spectrum, run, templates, options, model_of(options).is_exact
        )
        made.label += f", {made.name}" * (len(kinds) > 1)
        made.is_placed = all(each.distance_cm for each in measurements)
        observables.append(made)
    return candidates, [*observables, *options.observables], warnings


def range_flag(observable: Observable) -> str:
    """Return the option that states an observable's fit range, as the command line spells it.

    Parameters
    ----------
    observable
        One with no such option gives its own name.
    """
    option = observable.range_option
    return f"--{option.replace('_', '-')}" if option else f"the bins of {observable.label}"


def _candidates(bank: Bank) -> list[Candidate]:
    found: dict[str, dict[str, Template]] = {}
    for template in (template for template in bank.templates if not template.is_background):
        values = template.values
        if not np.all(np.isfinite(values) & (values >= 0)):
            raise InputError(f"the template {template.name} has negative or non-finite values")
        if not values.any():
            raise InputError(f"the template {template.name} is all zeros: take it out of the bank")
        if template.kind in found.setdefault(template.name, {}):
            raise InputError(f"two {template.kind} templates are named {template.name}: rename one")
        found[template.name][template.kind] = template
    firsts = sorted((of_kind[min(of_kind)] for of_kind in found.values()), key=_softest_first)
    return [Candidate(first.name, first.family, found[first.name]) for first in firsts]


def _softest_first(template: Template) -> tuple[float, str]:
    """Sampling follows the order of the sources, so that must not be the order of a user's file."""
    if template.origin == "physics":
        return -math.inf, ""
    return float(np.average(centres(template.edges), weights=template.values)), template.name


def _rivals(
    like: Candidate,
    companions: Companions,
    backgrounds: Sequence[Background],
    parameters: Parameters,
    loose: Sequence[Observable],
    model: Model,
) -> list[Source]:
    """Return the free spectra as sources, and add their parameters."""
    counts = np.concatenate([each.counts for each in companions.spectra])
    known = sum((each.counts * each.shape for each in backgrounds), np.zeros(parameters.bins))
    rivals, bins = [], slice(len(counts))
    for free in (
        [] if model.is_exact else unknown.free_spectra(like, companions.spectra, known[bins])
    ):
        source = replace(free.source, commonness=model.rarity.get(UNKNOWN, 1.0))
        rivals.append(source := companions.free(source, counts))
        for k, slope in enumerate(free.slopes):
            centred = slope - np.average(slope, weights=counts + 1e-9)
            parameters.add(Distortion(scale=centred, name=f"{source.name} {k}"), source, bins)
        _add_exposure_errors(parameters, source, companions, loose, model)
        companions.loosen(parameters, source, None)
    return rivals


def _add_exposure_errors(
    parameters: Parameters,
    source: Source,
    companions: Companions,
    loose: Sequence[Observable],
    model: Model,
) -> None:
    """Let each spectrum but the first be scaled, with its companions."""
    first, *others = companions.spectra
    for number, own in enumerate(others, start=2):
        size = own.exposure_error * (not model.is_exact)
        size = _UNKNOWN_EXPOSURE_ERROR if own in loose else size
        error = Distortion(scale=size, name=f"exposure of spectrum {number}", tolerance=100 * size)
        errors = [error]
        if own in loose and own.kind != first.kind:
            name = f"{source.name} {own.kind} efficiency"
            errors.append(Distortion(scale=own.exposure_error, name=name))
        beside = [bins for each, bins in companions.layout.items() if each.neutrons is own]
        for error, bins in product(errors, (companions.spectra[own], *beside)):
            parameters.add(error, source, bins)


def _add_background_errors(
    parameters: Parameters, backgrounds: Sequence[Background], layout: Mapping[Observable, slice]
) -> None:
    """Give modelled backgrounds a supple shape, where they could matter.

    Which gammas pass the cut hangs on how two pulses overlap, so those that come from gammas share
    a shape error that can move their Compton edges.
    """
    modelled = [background for background in backgrounds if background.counts_error is None]
    total = sum(each.counts.sum() for each in layout)
    for name, length in (COSMIC, _COSMIC_LENGTH), ("gammas", _GAMMA_LENGTH):
        group = [each for each in modelled if (each.name == COSMIC) == (name == COSMIC)]
        counts = np.sum([each.counts * each.shape for each in group], axis=0)
        if counts.sum() <= _NOTICEABLE_SHARE * total:
            continue
        present = tuple(o for o in layout if o.has_supple_backgrounds and counts[layout[o]].any())
        top = max((upper_end(each.edges, counts[layout[each]]) for each in present), default=0.0)
        for each, modes in smooth_modes(present, length, top).items() if present else ():
            for (k, mode), background in product(enumerate(modes), group):
                error = Distortion(scale=_BACKGROUND_SHAPE_ERROR * mode, name=f"{name} {k}")
                parameters.add(error, background, layout[each])


def _shield_notes(layers: Sequence[Layer] | None, model: Model) -> tuple[str, ...]:
    if layers:
        stated = " and then ".join(f"{cm:g} cm of {material}" for material, cm in layers)
        return (f"The source is behind {stated}, as was stated.",)
    if model.is_exact:
        return ("The paper's model takes the templates as exact, with no shield in the way.",)
    if layers is not None:
        return ("No shield stands in the way, as was stated.",)
    return (
        "No shield was stated, so emission rates allow for up to 15 cm of metal and 30 cm of "
        "moderator, as far as the spectrum does. --shield none or --shield lead:5 narrows them.",
    )


def _require_support(forward: ForwardModel) -> None:
    support = sum(component.shape for component in (*forward.sources, *forward.backgrounds))
    unexplained = (forward.counts > 0) & (support == 0)
    for each, bins in forward.layout.items():
        if unexplained[bins].any():
            low = each.edges[unexplained[bins].argmax()]
            raise FitError(
                f"there are counts at {low:.4g} {each.unit}, where every template is zero; "
                f"narrow {range_flag(each)}, add a template, or use --model tolerant"
            )
