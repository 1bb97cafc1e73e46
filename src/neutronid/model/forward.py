"""A bank and some measurements, as the arrays that inference needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank, Template, Tolerances
from neutronid.core.binning import centres
from neutronid.core.errors import FitError, InputError, MissingFactError
from neutronid.core.options.fit import FitOptions
from neutronid.core.spectra import BAND_OPTIONS, UNITS, Measurement, SpectrumKind
from neutronid.model import backgrounds, shields
from neutronid.model.arrays import Block, Effect, ForwardModel, Source
from neutronid.model.exposure import cell_factor, cell_notes, geometry_factor
from neutronid.model.fit_range import Band, choose_band
from neutronid.model.nuisances import (
    Collector,
    Placement,
    add_background_errors,
    add_template_errors,
)
from neutronid.model.response import UNSEEN_SHARE, curve_of, floor_of, response_of

KIND_NAMES = {"recoil": "recoil", "tof": "time-of-flight"}
_TAIL_SHARE = 0.03
"""A band that holds less of a source's counts than this sees only its tail."""
_RARE_FAMILIES = {"alpha-B": 0.1}
"""Few laboratories own one, and its spectrum is what a saturated fission spectrum looks like."""
_MOST_SPECTRA = 40
_LEAST_SHAPE_ERROR = 3e-4
_BEYOND_SHARE = 0.005
_UNKNOWN_EXPOSURE_ERROR = 1.0
_EXPOSURE_ERROR = 0.5


@dataclass(frozen=True, eq=False)
class _Run:
    """One spectrum of one measurement."""

    measurement: Measurement
    band: Band
    block: Block


def build_forward(
    measurements: Sequence[Measurement], bank: Bank, options: FitOptions
) -> ForwardModel:
    """Lay the spectra's bands end to end, and put each candidate and background in those bins."""
    exact = options.model == "paper"
    candidates, kinds, warnings = _candidates(measurements, bank)
    runs = _runs(measurements, candidates, kinds, options)
    counts = np.concatenate([run.band.counts for run in runs])
    if not exact and len(runs) > _MOST_SPECTRA:
        raise InputError(f"--combine takes at most {_MOST_SPECTRA} spectra: add some together")
    expected = {name: _expected(of_kind, runs, options) for name, of_kind in candidates.items()}
    for name in [name for name in candidates if not _is_seen(candidates[name], runs, exact)]:
        warnings.append(f"{name} gives no counts in the band, so it was not looked for.")
        del candidates[name], expected[name]
    if not candidates:
        raise FitError(f"no template has counts in the band; check {BAND_OPTIONS[kinds[0]]}")
    loose = _tie_runs(expected, candidates, runs)
    sources = {
        name: _source(of_kind, expected[name], runs, options, rate_known=not loose)
        for name, of_kind in candidates.items()
    }
    parts = [_background_parts(run, bank, exact) for run in runs]
    pooled, extra_dispersion = backgrounds.pooled(parts, [run.band for run in runs])
    placements = [
        Placement(
            sources[name],
            template,
            _tolerances(template, options),
            run.block,
            run.band,
            run.measurement.distance_cm,
        )
        for name, of_kind in candidates.items()
        for run in runs
        for template in [of_kind[run.block.kind]]
    ]
    collector, blocks = Collector(len(counts)), tuple(run.block for run in runs)
    _add_exposure_errors(collector, placements, runs, loose, exact)
    if not exact:
        add_template_errors(collector, placements, counts, options.shield)
        add_background_errors(collector, pooled, blocks, float(counts.sum()))
    forward = ForwardModel(
        blocks=blocks,
        counts=counts,
        extra_dispersion=extra_dispersion,
        sources=tuple(sources.values()),
        backgrounds=pooled,
        known_backgrounds=tuple(
            part.known for of_run in parts for part in of_run.values() if part.known
        ),
        blind_spots=tuple(dict.fromkeys(t for run in runs for t in run.band.spectrum.blind_spots)),
        nuisances=collector.nuisances(),
        shape_error=None if exact else max(p.tolerances.shape for p in placements),
        notes=tuple(dict.fromkeys(note for run in runs for note in run.band.notes))
        + tuple(dict.fromkeys(note for run in runs for note in cell_notes(run.band.spectrum)))
        + _shield_notes(placements, options),
        warnings=tuple(dict.fromkeys(warnings + [w for run in runs for w in run.band.warnings])),
    )
    _require_support(forward)
    return forward


def fitted_bands(
    measurements: Sequence[Measurement], bank: Bank, options: FitOptions
) -> list[Band]:
    """The bands that `build_forward` would lay end to end, at a small part of its cost."""
    candidates, kinds, _ = _candidates(measurements, bank)
    return [run.band for run in _runs(measurements, candidates, kinds, options)]


def _candidates(
    measurements: Sequence[Measurement], bank: Bank
) -> tuple[dict[str, dict[SpectrumKind, Template]], list[SpectrumKind], list[str]]:
    """Each source's templates by kind, the kinds that all of them have, and what was left out."""
    measured = list(dict.fromkeys(s.kind for m in measurements for s in m.spectra))
    if not measured:
        raise MissingFactError("identifying needs an energy scale: give --calibration NUCLIDE=PATH")
    found: dict[str, dict[SpectrumKind, Template]] = {}
    for template in (template for template in bank.templates if not template.is_background):
        values = template.values
        if not np.all(np.isfinite(values) & (values >= 0)):
            raise InputError(f"the template {template.name} has negative or non-finite values")
        if not values.any():
            raise InputError(f"the template {template.name} is all zeros: take it out of the bank")
        if template.kind in found.setdefault(template.name, {}):
            raise InputError(f"two {template.kind} templates are named {template.name}: rename one")
        found[template.name][template.kind] = template
    found = dict(sorted(found.items(), key=lambda item: _softest_first(item[1][min(item[1])])))
    candidates = {name: of_kind for name, of_kind in found.items() if set(of_kind) & set(measured)}
    kinds = [kind for kind in measured if all(kind in of_kind for of_kind in candidates.values())]
    if not (candidates and kinds):
        wanted = " or ".join(KIND_NAMES[kind] for kind in measured)
        raise InputError(f"the bank needs a {wanted} template of each source, all of one kind")
    warnings = [
        f"{name} has no {KIND_NAMES[measured[0]]} template, so it was not looked for."
        for name in found
        if name not in candidates
    ]
    warnings += [
        f"The {KIND_NAMES[kind]} spectrum was left out: not every source has a template for it."
        for kind in measured
        if kind not in kinds
    ]
    return candidates, kinds, warnings


def _softest_first(template: Template) -> tuple[float, str]:
    """Sampling follows the order of the sources, so that must not be the order of a user's file."""
    if template.origin == "physics":
        return -math.inf, ""
    return float(np.average(centres(template.edges), weights=template.values)), template.name


def _runs(
    measurements: Sequence[Measurement],
    candidates: dict[str, dict[SpectrumKind, Template]],
    kinds: Sequence[SpectrumKind],
    options: FitOptions,
) -> list[_Run]:
    runs: list[_Run] = []
    for measurement in measurements:
        for spectrum in (spectrum for spectrum in measurement.spectra if spectrum.kind in kinds):
            templates = [of_kind[spectrum.kind] for of_kind in candidates.values()]
            band = choose_band(spectrum, templates, options)
            start = runs[-1].block.bins.stop if runs else 0
            label = measurement.name + (f", {KIND_NAMES[spectrum.kind]}" if len(kinds) > 1 else "")
            bins = slice(start, start + len(band.cuts) - 1)
            block = Block(
                label=label,
                kind=spectrum.kind,
                edges=band.edges,
                bins=bins,
                is_timed=bool(spectrum.live_time_s),
                is_trimmed=bool(band.notes),
            )
            runs.append(_Run(measurement, band, block))
    return runs


def _is_seen(of_kind: dict[SpectrumKind, Template], runs: Sequence[_Run], exact: bool) -> bool:
    return any(_share_in_band(of_kind, run) > (0 if exact else UNSEEN_SHARE) for run in runs)


def _share_in_band(of_kind: dict[SpectrumKind, Template], run: _Run) -> float:
    template = of_kind[run.block.kind]
    counts = curve_of(template, run.band.spectrum.resolution).accepted(run.band)
    return float(counts.sum() / template.values.sum())


def _expected(
    of_kind: dict[SpectrumKind, Template], runs: Sequence[_Run], options: FitOptions
) -> list[Floats]:
    """A source's counts in each run: for one neutron a second, or else on one arbitrary scale."""
    stated = shields.stated_shield(options.shield)
    expected: list[Floats] = []
    placed = all(run.measurement.distance_cm for run in runs)
    for run in runs:
        template, spectrum = of_kind[run.block.kind], run.band.spectrum
        counts = curve_of(template, spectrum.resolution).accepted(run.band)
        if options.model != "paper" or template.origin == "physics":
            counts = counts + floor_of(template, counts, run.block.edges)
        if stated and (effect := shields.behind(template, run.band, *stated)) is not None:
            counts = counts * np.exp(effect)
        geometry = geometry_factor(template, run.measurement.distance_cm)
        if geometry is None or (template.normalisation == "per_fluence" and not placed):
            geometry = (run.measurement.distance_cm or 1.0) ** -2 if placed else 1.0
        expected.append(
            counts * geometry * cell_factor(template, spectrum) * (spectrum.live_time_s or 1.0)
        )
    return expected


def _tie_runs(
    expected: dict[str, list[Floats]],
    candidates: dict[str, dict[SpectrumKind, Template]],
    runs: Sequence[_Run],
) -> list[_Run]:
    """Scale to their counts the runs whose exposure, beside the first's, is unknown; list them."""
    first, loose = runs[0], []
    for index, run in enumerate(runs[1:], start=1):
        timed = bool(run.band.spectrum.live_time_s and first.band.spectrum.live_time_s)
        comparable = run.block.kind == first.block.kind or all(
            _share_a_scale(list(of_kind.values()), run) for of_kind in candidates.values()
        )
        if comparable and (timed or run.measurement is first.measurement):
            continue
        loose.append(run)
        wanted = (1 + run.band.counts.sum()) / (1 + first.band.counts.sum())
        ratios = [(c[index].sum() + 1e-300) / (c[0].sum() + 1e-300) for c in expected.values()]
        for counts, ratio in zip(expected.values(), ratios, strict=True):
            counts[index] = counts[index] * wanted / (np.median(ratios) if comparable else ratio)
    return loose


def _share_a_scale(templates: Sequence[Template], run: _Run) -> bool:
    return all(t.normalisation == "per_fluence" for t in templates) or all(
        geometry_factor(t, run.measurement.distance_cm) for t in templates
    )


def _add_exposure_errors(
    collector: Collector,
    placements: Sequence[Placement],
    runs: Sequence[_Run],
    loose: Sequence[_Run],
    exact: bool,
) -> None:
    for number, run in enumerate(runs[1:], start=2):
        size = _UNKNOWN_EXPOSURE_ERROR if run in loose else 0 if exact else _EXPOSURE_ERROR
        name, bins = f"exposure of spectrum {number}", run.block.bins
        for p in (p for p in placements if p.block is run.block):
            collector.add(name, p.source, bins, Effect.SCALE, size, tolerance=100 * size)
            if run in loose and run.block.kind != runs[0].block.kind:
                name_alone = f"{p.source.name} {run.block.kind} efficiency"
                collector.add(name_alone, p.source, bins, Effect.SCALE, _EXPOSURE_ERROR)


def _source(
    of_kind: dict[SpectrumKind, Template],
    expected: Sequence[Floats],
    runs: Sequence[_Run],
    options: FitOptions,
    rate_known: bool,
) -> Source:
    counts, templates = np.concatenate(expected), [of_kind[run.block.kind] for run in runs]
    rate_known = rate_known and all(
        run.band.spectrum.live_time_s and geometry_factor(template, run.measurement.distance_cm)
        for template, run in zip(templates, runs, strict=True)
    )
    response, outruns = None, []
    if options.model != "paper":
        response = np.concatenate([response_of(of_kind[run.block.kind], run.band) for run in runs])
    for template, run in zip(templates, runs, strict=True):
        curve = curve_of(template, run.band.spectrum.resolution)
        inside, beyond = curve.between(np.append(run.block.edges[[0, -1]], np.inf))
        outruns.append(beyond > _BEYOND_SHARE * inside)
    return Source(
        name=templates[0].name,
        family=templates[0].family,
        shape=counts / counts.sum(),
        response=response,
        counts_per_rate=float(counts.sum()) if rate_known else None,
        commonness=_RARE_FAMILIES.get(templates[0].family, 1.0)
        if options.model != "paper"
        else 1.0,
        tail_only=all(_share_in_band(of_kind, run) < _TAIL_SHARE for run in runs),
        outruns_band=all(outruns),
        dispersion_limit=max(_tolerances(template, options).shape[1] for template in templates),
    )


def _tolerances(template: Template, options: FitOptions) -> Tolerances:
    least, most = sorted(max(size, _LEAST_SHAPE_ERROR) for size in template.tolerances.shape)
    tolerances = replace(template.tolerances, shape=(least, most))
    if options.gain_tolerance is not None:
        tolerances = replace(tolerances, gain=options.gain_tolerance)
    if options.shape_tolerance is not None:
        size = options.shape_tolerance
        # The light curve and the spread within a family are errors of shape too.
        narrowing = min(size / tolerances.shape[1], 1.0)
        tolerances = replace(
            tolerances,
            shape=(size / 3, size),
            light_curve=narrowing * tolerances.light_curve,
            source_energy=narrowing * tolerances.source_energy,
        )
    return tolerances


def _background_parts(run: _Run, bank: Bank, exact: bool) -> dict[str, backgrounds.Part]:
    kind = run.block.kind
    measured = next((s for s in run.measurement.background if s.kind == kind), None)
    parts = backgrounds.measured_parts(run.band, measured, exact)
    if exact:
        return parts
    templates = [t for t in bank.templates if t.is_background and t.kind == kind]
    return parts | backgrounds.modelled_parts(run.band, templates, measured is not None)


def _shield_notes(placements: Sequence[Placement], options: FitOptions) -> tuple[str, ...]:
    stated, exact = shields.stated_shield(options.shield), options.model == "paper"
    if stated is None:
        if exact:
            return ("The paper's model takes the templates as exact, with no shield in the way.",)
        if shields.is_bare(options.shield):
            return ("No shield stands in the way, as was stated.",)
        return (
            "Nothing is known of a shield, so up to about 10 cm of metal or 20 cm of polyethylene "
            "is allowed for, and any emission rate is that of a bare source. "
            "--shield none or --shield lead:5 says what is there.",
        )
    notes = [f"The source is behind {stated[1]:g} cm of {stated[0]}, as was stated."]
    lacking = [
        p.source.name for p in placements if shields.behind(p.template, p.band, *stated) is None
    ]
    if lacking:
        treatment = "as they are" if exact else "with an unknown shield"
        names = ", ".join(dict.fromkeys(lacking))
        notes.append(f"The templates of {names} have no such variant, and were fitted {treatment}.")
    return tuple(notes)


def _require_support(forward: ForwardModel) -> None:
    support = sum(component.shape for component in (*forward.sources, *forward.backgrounds))
    unexplained = (forward.counts > 0) & (support == 0)
    for block in forward.blocks:
        if unexplained[block.bins].any():
            low = block.edges[unexplained[block.bins].argmax()]
            raise FitError(
                f"there are counts at {low:.4g} {UNITS[block.kind]}, where every template is zero; "
                f"narrow {BAND_OPTIONS[block.kind]}, add a template, or use --model tolerant"
            )
