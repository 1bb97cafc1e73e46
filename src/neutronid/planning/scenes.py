"""The mixtures that a plan tries: made of templates, or of a measured spectrum."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import numpy as np

from neutronid.coincidences.multiplicity.counting import no_pairs
from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank, Template
from neutronid.core.detector.cells import Cell
from neutronid.core.errors import FitError, InputError, MissingFactError
from neutronid.core.options.fit import FitOptions, PlanOptions
from neutronid.core.spectra import Measurement, Spectrum, SpectrumKind
from neutronid.inference.verdict import identify_measurements
from neutronid.model.arrays import ForwardModel, Source
from neutronid.model.companions import Companions
from neutronid.model.folding import template_like
from neutronid.model.forward import build_forward, observe
from neutronid.model.observables.pairs import Multiplicity
from neutronid.physics.items import TRACE, item_parts
from neutronid.physics.scintillators import spelling_key
from neutronid.physics.sources import NEUTRON_SOURCES
from neutronid.planning.gammas import expected_gammas
from neutronid.planning.pairs import expected_pairs
from neutronid.reduction.spectrum.trimming import merged_spectrum

_DEFAULT_RATE_PER_S = 1e6
"""Of a source whose rate is not stated: a usual laboratory source."""
_ANY_DISTANCE_CM = 100.0
_EDGES = {"recoil": np.linspace(0, 12, 241), "tof": np.linspace(0, 20, 201)}


@dataclass(frozen=True, eq=False)
class Scene:
    """A mixture from which trial runs are drawn."""

    label: str
    truth: tuple[str, ...]
    measurement: Measurement
    """One spectrum, which gives the bins and cuts; its counts are the chance of each bin. Its
    gammas and coincidences are for one event, or for ``measured_events``."""
    count_rate_per_s: float | None
    most_events: float
    role: Literal["main", "ratio", "alone"] = "main"
    measured_events: float | None = None
    """Of the run that is resampled, if there is one."""


def scenes_from_templates(
    bank: Bank,
    options: PlanOptions,
    fit_options: FitOptions,
    distance_cm: float | None,
    cells: Sequence[Cell] = (),
) -> tuple[list[Scene], list[str]]:
    """Return the mixture that was asked about and its further ratios, and what was assumed.

    If none was asked about, these are the paper's three experiments on the first two candidates.

    Parameters
    ----------
    bank
        The templates of the candidates.
    options, fit_options
        The mixture, and how it is to be fitted.
    distance_cm
        From the source to the detector, if it is known.
    cells
        Those that the detector file states. Two or more give coincidences.
    """
    blank = _blank(bank, options.kind)
    # Any distance will do to compare one source's efficiency with another's.
    probe = Measurement(name="plan", spectra=(blank,), distance_cm=distance_cm or _ANY_DISTANCE_CM)
    if distance_cm is None and all(t.normalisation != "per_fluence" for t in bank.templates):
        probe = replace(probe, distance_cm=None)
    bank = _with_members(bank, options.sources)
    forward = build_forward([probe], bank, fit_options)
    candidates = {each.name: each for each in observe([probe], bank, fit_options)[0]}
    asked = options.sources or dict.fromkeys(forward.named_families[:2])
    mixtures = _mixtures(forward, list(asked))
    labels, sources = list(mixtures), list(dict.fromkeys(chain(*mixtures.values())))
    shares = np.array([[each.get(source, 0) for source in sources] for each in mixtures.values()])
    rates = np.array([rate or _DEFAULT_RATE_PER_S for rate in asked.values()])
    absolute = all(source.counts_per_rate for source in sources)
    timed = absolute and probe.distance_cm == distance_cm
    efficiency = np.array([source.counts_per_rate if absolute else 1.0 for source in sources])
    spectrum = _in_fit_range(blank, forward)
    array = _array(replace(probe, spectra=(spectrum,)), cells, bank, fit_options) if timed else None

    def scene(label: str, of_each: Floats) -> Scene:
        emitted = of_each @ shares
        counts = sum(n * s.shape for n, s in zip(emitted * efficiency, sources, strict=True))
        total = float(np.sum(counts))
        emitting = {source.family for source, rate in zip(sources, emitted, strict=True) if rate}
        stated = options.count_rate_per_s and options.count_rate_per_s * total / (
            rates @ shares @ efficiency
        )
        own = {candidates.get(s.name): n / total for s, n in zip(sources, emitted, strict=True)}
        gammas, pairs, rate_per_s = None, None, stated or (total if timed else None)
        if None not in own and forward.shape_error and "gamma" not in fit_options.ignore:
            gammas = expected_gammas(next(iter(forward.layout)), own, forward.layers or ())  # type: ignore[arg-type]
        expected = replace(spectrum, counts=np.asarray(counts) / total, gamma_counts=gammas)
        if None not in own and array and rate_per_s:
            pairs = expected_pairs(array, own, forward.layers or (), expected, rate_per_s)  # type: ignore[arg-type]
        return Scene(
            label=label,
            truth=tuple(family for family in forward.families if family in emitting),
            measurement=Measurement(
                name=label, spectra=(expected,), distance_cm=distance_cm, pairs=pairs
            ),
            count_rate_per_s=rate_per_s,
            most_events=options.most_events,
        )

    scenes = [scene(" + ".join(labels), rates)]
    for ratio in options.ratios if len(labels) > 1 else ():
        emitted = np.append(rates[0], np.full(len(labels) - 1, rates[0] / ratio))
        if not np.allclose(emitted, rates):
            scenes.append(replace(scene(f"{labels[0]} {ratio:g} : 1", emitted), role="ratio"))
    if len(labels) > 1 and not options.sources:
        for label, emitted in zip(labels, np.diag(rates), strict=True):
            scenes.append(replace(scene(f"{label} alone", emitted), role="alone"))
    notes = _assumptions(options, asked, absolute, timed)
    if scenes[0].measurement.pairs:
        notes.append(f"The {len(cells)} cells share a clock, and their coincidences are fitted.")
    return scenes, notes


def scene_from_measurement(
    measurement: Measurement, bank: Bank, options: PlanOptions, fit_options: FitOptions
) -> Scene:
    """Return a scene from which shorter runs are resampled.

    Parameters
    ----------
    measurement, bank
        The run, and the templates of the candidates.
    options, fit_options
        The true sources, and how to fit. If no source is stated, the run's verdict gives them.
    """
    spectra = [s for s in measurement.spectra if options.kind in (None, s.kind)]
    if options.kind and not spectra:
        raise InputError(f"holds no {options.kind} spectrum; leave out --kind")
    measurement = replace(measurement, spectra=tuple(spectra[:1]))
    forward = build_forward([measurement], _with_members(bank, options.sources), fit_options)
    truth = {source.family for source in chain(*_mixtures(forward, list(options.sources)).values())}
    if not truth:
        result = identify_measurements(
            [measurement], bank, replace(fit_options, cross_checks=False)
        )
        if not (truth := set(result.present)):
            raise FitError(
                f"its verdict is {result.verdict}, so the truth is not known: give --source NAME"
            )
    total, spectrum = float(forward.neutron_counts.sum()), _in_fit_range(spectra[0], forward)
    if total < 10:
        raise FitError(f"{total:g} counts in the fit range are too few to resample")
    rate = total / spectrum.live_time_s if spectrum.live_time_s else None
    return Scene(
        label=measurement.name,
        truth=tuple(family for family in forward.families if family in truth),
        measurement=replace(
            measurement, spectra=(replace(spectrum, counts=forward.neutron_counts / total),)
        ),
        count_rate_per_s=options.count_rate_per_s or rate,
        most_events=min(total, options.most_events),
        measured_events=total,
    )


def _array(
    blank: Measurement, cells: Sequence[Cell], bank: Bank, options: FitOptions
) -> Multiplicity | None:
    """Return the observable of some cells' coincidences, if the fit would have one."""
    if len(cells) < 2:
        return None
    low, high = blank.spectra[0].edges[[0, -1]].tolist()
    run = replace(blank, pairs=no_pairs(cells, (low, high), blank.distance_cm))
    candidates, observables, _ = observe([run], bank, options)
    found = Companions.of({observables[0]: slice(0, 0)}, candidates, (), options).layout
    return next((each for each in found if isinstance(each, Multiplicity)), None)


def _blank(bank: Bank, kind: SpectrumKind | None) -> Spectrum:
    """A second's run with no counts, in the bins that the bank suggests."""
    sources = [template for template in bank.templates if not template.is_background]
    if not sources:
        raise MissingFactError("a plan needs candidates: give --bank FILE or --scintillator NAME")
    kind = kind or min(template.kind for template in sources)
    edges = _shared_edges([t for t in sources if t.kind == kind], _EDGES[kind])
    limits = float(edges[0]), float(edges[-1])
    counts = np.zeros(len(edges) - 1)
    return Spectrum(kind=kind, edges=edges, counts=counts, live_time_s=1.0, usable_band=limits)


def _shared_edges(templates: Sequence[Template], otherwise: Floats) -> Floats:
    tabulated = templates and all(
        t.origin == "table" and np.array_equal(t.edges, templates[0].edges) for t in templates
    )
    return templates[0].edges if tabulated else otherwise


def _in_fit_range(spectrum: Spectrum, forward: ForwardModel) -> Spectrum:
    """The spectrum in just the bins that are fitted."""
    edges = next(iter(forward.layout)).edges
    return merged_spectrum(spectrum, np.searchsorted(spectrum.edges, edges))


def _with_members(bank: Bank, names: Iterable[str]) -> Bank:
    """Add the built-in sources that are asked for, where only a relative is a candidate."""
    wanted = {spelling_key(part) for name in names for part in _parts(name)[1]}
    wanted -= {spelling_key(template.name) for template in bank.templates}
    added = []
    for source in NEUTRON_SOURCES:
        relatives = {each.kind: each for each in bank.templates if each.family == source.family}
        for relative in relatives.values() if spelling_key(source.name) in wanted else ():
            if relative.response and relative.origin == "physics":
                added.append(template_like(relative, source))
    return replace(bank, templates=(*bank.templates, *added))


def _parts(name: str) -> tuple[str | None, dict[str, float]]:
    """Return the item of a name, if it is one, and its sources' shares, without any trace."""
    item, shares = item_parts(name)
    return item, {part: share for part, share in shares.items() if share >= TRACE}


def _mixtures(forward: ForwardModel, names: Sequence[str]) -> dict[str, dict[Source, float]]:
    """Return the candidates that each name stands for, with their shares of its neutrons."""
    candidates = [source for source in forward.sources if source.family in forward.named_families]
    known = {spelling_key(source.family): source for source in reversed(candidates)}
    known |= {spelling_key(source.name): source for source in candidates}
    mixtures = {}
    for name in names:
        item, parts = (None, {name: 1.0}) if spelling_key(name) in known else _parts(name)
        mixture = {}
        for part, share in parts.items():
            if (source := known.get(spelling_key(part))) is None:
                raise InputError(
                    f"--source {name}{f' holds {part}, which' if item else ''} is not among the "
                    f"candidates in the fit range: {', '.join(each.name for each in candidates)}"
                )
            if source.tail_only:
                raise InputError(
                    f"the fit range holds only the tail of {part}, so it is never claimed"
                )
            mixture[source] = share
        label = item or next(iter(mixture)).name
        if label in mixtures:
            raise InputError(f"--source names {label} twice")
        mixtures[label] = mixture
    return mixtures


def _assumptions(
    options: PlanOptions, asked: Mapping[str, float | None], absolute: bool, timed: bool
) -> list[str]:
    notes = ["The runs are drawn from the templates themselves; a real one may need longer."]
    if not options.sources:
        notes.append("The mixture is of the first candidates; --source NAME=RATE states another.")
    if not absolute and len(asked) > 1:
        notes.append("The templates are shapes only, so rates and ratios are of detected counts.")
    if timed and not options.count_rate_per_s and not all(asked.values()):
        notes.append("A source with no stated rate emits 1e6 neutrons a second.")
    if options.count_rate_per_s and len(asked) > 1:
        notes.append(
            "--count-rate is that of the first mixture; a source alone gives its own part."
        )
    if not (timed or options.count_rate_per_s):
        option = "--distance-cm" if absolute else "--count-rate"
        notes.append(f"Give {option} to turn events into seconds.")
    return notes
