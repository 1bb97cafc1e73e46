"""The ways in which a real spectrum may differ from its templates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.bank import Template, Tolerances
from neutronid.core.binning import centres, rebinned
from neutronid.model import shields
from neutronid.model.arrays import Background, Block, Component, Effect, Nuisance, Source, Term
from neutronid.model.backgrounds import COSMIC
from neutronid.model.fit_range import Band

_SHAPE_LENGTH = 0.4
"""The shape error's correlation length, in log energy."""
_MOST_SHAPE_MODES = 9
_MOST_TEMPLATE_MODES = 5
_THICKNESS_ERROR = 0.2
_CASING_CM = 0.5
_FULL_SPREAD = 0.05
"""The tolerance on a source's energy from which the next two errors apply in full."""
_HARDNESS_ERROR = 0.25
"""At the top of a source's spectrum, beside its bottom."""
_TAIL_ERROR = 0.2
_EDGE_BINS = 8
"""A spectrum that takes more bins than this to fall from 1 % to 0.01 % has a tail, not an edge."""
_FAST_MEVEE, _FAST_SHARE = 5.5, 0.05
_ALPHA_LIGHT_ERROR = 0.15
_ALPHA_BUMPS = (
    (0.55, 0.5, 0.35),
    *((centre, 0.12, 0.22) for centre in (0.3, 0.39, 0.5, 0.63, 0.78)),
    *((centre, 0.07, 0.15) for centre in (0.92, 1.05, 1.2, 1.36)),
)
"""Centres in MeVee, widths in log light, and sizes. Geant4 and NRESP differ by as much."""
_FAULT_GAINS = {"recoil": 0.1, "tof": 0.03}
"""A flight time's scale rests on a clock and a ruler, and no amplifier can spoil it."""
_BENDS = {"saturation": (1, 0.9, 2.0), "sharp saturation": (3, 0.33, 1.5)}
"""Light L is seen as ``L / (1 + (L / limit)^k)^(1 / k)``. Each is k, the standard deviation as a
part of that bend, and the limit over the top of the spectrum."""
_CEILING = (5, 0.7, 1.02)
"""The same, with the limit over the brightest count."""
_CEILING_DEPTH = 4.0
"""How far the log of the counts falls above the ceiling."""
_BACKGROUND_SHAPE_ERROR = 0.7
_COSMIC_LENGTH, _GAMMA_LENGTH = 2.5, 0.25
_NOTICEABLE_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Placement:
    """One source's template in one spectrum's band."""

    source: Source
    template: Template
    tolerances: Tolerances
    block: Block
    band: Band
    distance_cm: float | None


@dataclass
class Collector:
    """Gathers the terms of each named nuisance."""

    bins: int
    _profiles: dict[str, dict[tuple[Component, Effect], Floats]] = field(default_factory=dict)
    _settings: dict[str, Mapping[str, Any]] = field(default_factory=dict)

    def add(
        self,
        name: str,
        component: Component,
        bins: slice,
        effect: Effect,
        profile: Floats | float,
        **settings: Any,
    ) -> None:
        if np.count_nonzero(profile):
            profiles = self._profiles.setdefault(name, {})
            profiles.setdefault((component, effect), np.zeros(self.bins))[bins] += profile
            known = self._settings.setdefault(name, settings)
            if settings.get("tolerance", 0) > known.get("tolerance", 0):
                self._settings[name] = settings

    def move(
        self,
        name: str,
        p: Placement,
        shift: Floats | float,
        stretch: Floats | float = 0,
        **settings: Any,
    ) -> None:
        """Where a shift changes with energy, the same counts fill bins wider by ``stretch``."""
        self.add(name, p.source, p.block.bins, Effect.SHIFT, shift, **settings)
        self.add(name, p.source, p.block.bins, Effect.SCALE, -stretch, **settings)

    def nuisances(self) -> tuple[Nuisance, ...]:
        return tuple(
            Nuisance(
                name=name,
                terms=tuple(Term(component=c, effect=e, profile=p) for (c, e), p in terms.items()),
                **self._settings[name],
            )
            for name, terms in self._profiles.items()
        )


def add_template_errors(
    collector: Collector, placements: Sequence[Placement], counts: Floats, shield: str | None
) -> None:
    bases: dict[Block, Floats] = {}
    for kind in dict.fromkeys(p.block.kind for p in placements):
        blocks = list(dict.fromkeys(p.block for p in placements if p.block.kind == kind))
        bases.update(_smooth_bases(blocks, _SHAPE_LENGTH))
    for p in placements:
        _add_scale_errors(collector, p)
        if p.block.kind == "recoil":
            _add_saturation(collector, p)
        _add_surroundings(collector, p, shield)
        if p.tolerances.source_energy:
            _add_family_spread(collector, p)
            _add_break_up(collector, p)
        for k, profile in enumerate(bases[p.block]):
            name, size = f"{p.block.kind} shape {k}", p.tolerances.shape[1]
            collector.add(name, p.source, p.block.bins, Effect.SCALE, size * profile, role="shape")
    for template in dict.fromkeys(p.template for p in placements):
        _add_statistics(collector, [p for p in placements if p.template is template], counts)


def add_background_errors(
    collector: Collector, backgrounds: Sequence[Background], blocks: Sequence[Block], total: float
) -> None:
    """Give modelled backgrounds a supple shape, where they could matter.

    Which gammas pass the cut hangs on how two pulses overlap, so those that come from gammas share
    a shape error that can move their Compton edges.
    """
    modelled = [background for background in backgrounds if background.counts_error is None]
    for name, length in (COSMIC, _COSMIC_LENGTH), ("gammas", _GAMMA_LENGTH):
        group = [each for each in modelled if (each.name == COSMIC) == (name == COSMIC)]
        counts = np.sum([each.counts * each.shape for each in group], axis=0)
        if counts.sum() <= _NOTICEABLE_SHARE * total:
            continue
        present = [block for block in blocks if block.kind == "recoil" and counts[block.bins].any()]
        top = max((_top(block.edges, counts[block.bins]) for block in present), default=0.0)
        for block, modes in _smooth_bases(present, length, top) if present else ():
            for (k, mode), background in product(enumerate(modes), group):
                profile = _BACKGROUND_SHAPE_ERROR * mode
                collector.add(f"{name} {k}", background, block.bins, Effect.SCALE, profile)


def _add_scale_errors(collector: Collector, p: Placement) -> None:
    tolerances, energy = p.tolerances, centres(p.block.edges)
    label = "" if p.block.kind == "recoil" else "time-of-flight "
    gain = float(np.hypot(tolerances.gain, p.band.spectrum.gain_drift))
    own, fault = tolerances.source_energy, _FAULT_GAINS[p.block.kind]
    collector.move(f"{label}gain", p, gain, tolerance=100 * gain)
    collector.move(f"{p.source.name} energy scale", p, own, tolerance=100 * own)
    if tolerances.resolution:
        name, tolerance = f"{label}resolution", 100 * tolerances.resolution
        collector.add(name, p.source, p.block.bins, Effect.BLUR, 1.0, tolerance=tolerance)
    collector.move(f"{label}gain fault", p, fault, role="bend", tolerance=100 * fault)
    if p.block.kind == "recoil":
        # Published proton light curves differ most where the light is least.
        curve = tolerances.light_curve * 1.8 / (0.8 + energy)
        stretch, tolerance = -curve * energy / (0.8 + energy), 100 * tolerances.light_curve
        collector.move("proton light at 1 MeVee", p, curve, stretch, tolerance=tolerance)


def _add_saturation(collector: Collector, p: Placement) -> None:
    """Bends about the bulk of the spectrum, and a ceiling just above its brightest count."""
    spectrum, energy = p.band.spectrum, centres(p.block.edges)
    top = _top(p.block.edges, p.band.counts)
    for name, (knee, size, limit) in _BENDS.items():
        bend = size * _compression(energy / (limit * top), knee)
        tolerance = -100 * size * float(_compression(np.array(1 / limit), knee))
        collector.move(name, p, bend, knee * bend, role="bend", tolerance=tolerance)
    if not spectrum.counts.any():
        return
    knee, size, limit = _CEILING
    reach = energy / (limit * spectrum.edges[np.flatnonzero(spectrum.counts)[-1] + 1])
    bend = size * _compression(reach, knee)
    role = "always" if p.band.may_saturate else "bend"
    collector.move("ceiling", p, bend, knee * bend, role=role)
    # Apart from the bend, since a board may drop the pulses that it clips.
    emptied = -_CEILING_DEPTH * np.interp(reach, (0.96, 1.02), (0, 1))
    collector.add("cut", p.source, p.block.bins, Effect.SCALE, emptied, role="bend")


def _compression(reach: Floats, knee: int) -> Floats:
    """The log of the light seen over the true light, at these parts of the limit."""
    return np.log1p(-np.minimum(reach**knee, 0.9)) / knee


def _add_family_spread(collector: Collector, p: Placement) -> None:
    """Pu-Be has more fast neutrons than Am-Be, and fission spectra differ most in their tails."""
    edges, shape = p.block.edges, p.source.shape[p.block.bins]
    spread = min(p.tolerances.source_energy / _FULL_SPREAD, 1.0)
    tilt = spread * _HARDNESS_ERROR * np.minimum(centres(edges) / _top(edges, shape), 1.0)
    name, tolerance = f"{p.source.name} hardness", 100 * spread * _HARDNESS_ERROR
    collector.add(name, p.source, p.block.bins, Effect.SCALE, tilt, tolerance=tolerance)
    left = np.cumsum(shape[::-1])[::-1] / shape.sum()
    decades = np.clip(-np.log10(left + 1e-300) - 2, 0, 3)
    if np.count_nonzero((decades > 0) & (decades < 2)) > _EDGE_BINS:
        profile = spread * _TAIL_ERROR * decades**2 / 2
        collector.add(f"{p.source.name} tail", p.source, p.block.bins, Effect.SCALE, profile)


def _add_break_up(collector: Collector, p: Placement) -> None:
    """Neutrons of 14 MeV break up carbon, and the alphas make a bump that looks much like D-D.

    Its steps hang on the alphas' light and on whether the PSD cut takes them. A generator's own
    few D-D neutrons fall there too.
    """
    fast = p.template.values[p.template.edges[:-1] > _FAST_MEVEE].sum() / p.template.values.sum()
    if p.block.kind != "recoil" or fast < _FAST_SHARE:
        return
    energy, name = centres(p.block.edges), f"{p.source.name} alphas"
    # Under the alphas the protons' plateau is flat, so a shift there moves only the alphas.
    shift, tolerance = _ALPHA_LIGHT_ERROR / (1 + (energy / 1.6) ** 4), 100 * _ALPHA_LIGHT_ERROR
    collector.add(
        f"{name}' light", p.source, p.block.bins, Effect.SHIFT, shift, tolerance=tolerance
    )
    for centre, width, size in _ALPHA_BUMPS:
        if centre * np.exp(width) > p.block.edges[0]:
            bump = size * np.exp(-0.5 * (np.log(energy / centre) / width) ** 2)
            collector.add(f"{name} near {centre} MeVee", p.source, p.block.bins, Effect.SCALE, bump)


def _add_surroundings(collector: Collector, p: Placement, shield: str | None) -> None:
    weights = p.source.shape[p.block.bins] / p.source.shape[p.block.bins].sum()

    def scale(name: str, profile: Floats, **settings: Any) -> None:
        # Attenuation cannot be told from a weaker source, so only the change of shape is kept.
        profile = profile - np.log(weights @ np.exp(profile))
        collector.add(name, p.source, p.block.bins, Effect.SCALE, profile, **settings)

    room = shields.room_scatter(p.template, p.band, p.distance_cm)
    if room is not None:
        scale("room scatter", room, positive=True, tolerance=1.0, unit="of a typical room's")
    else:
        # A measured template holds its own casing and room, and this run's may be less or more.
        metal = _CASING_CM / 5 * shields.unknown_shields(p.template, p.band)[0]
        scale("casing and room", metal, tolerance=_CASING_CM, unit="cm of metal")
    stated = shields.stated_shield(shield)
    known = None if stated is None else shields.behind(p.template, p.band, *stated)
    if known is not None:
        scale("shield thickness", _THICKNESS_ERROR * known, tolerance=100 * _THICKNESS_ERROR)
    elif not shields.is_bare(shield):
        pair = shields.unknown_shields(p.template, p.band)
        for material, cm, profile in zip(("metal", "polyethylene"), (5, 10), pair, strict=True):
            name = f"{material} around {p.source.name}"
            scale(name, profile, role="shield", positive=True, tolerance=cm, unit="cm")


def _add_statistics(collector: Collector, placements: Sequence[Placement], counts: Floats) -> None:
    """Those modes of a template's own counting error that these data could notice."""
    template, source = placements[0].template, placements[0].source
    if template.error_modes is None or not template.error_modes.size:
        return
    modes = np.zeros((template.error_modes.shape[1], len(counts)))
    for p in placements:
        values = rebinned(template.values, template.edges, p.block.edges)
        errors = [rebinned(mode, template.edges, p.block.edges) for mode in template.error_modes.T]
        modes[:, p.block.bins] = np.clip(errors / np.maximum(values, 1e-300), -1, 1)
    expected = (1 + counts.sum()) * source.shape
    floor = 0.5 * placements[0].tolerances.shape[0]
    precision = np.sqrt(expected / (1 + floor**2 * expected))
    mixing, sizes, _ = np.linalg.svd(modes * precision, full_matrices=False)
    for k, profile in enumerate((mixing.T @ modes)[sizes > 0.5][:_MOST_TEMPLATE_MODES]):
        name = f"{source.name} {template.kind} statistics {k}"
        collector.add(name, source, slice(None), Effect.SCALE, profile)


def _smooth_bases(
    blocks: Sequence[Block], length: float, top: float = np.inf
) -> Iterator[tuple[Block, Floats]]:
    """The leading modes of a Gaussian process of unit variance in log energy, on each block."""
    places = [np.log(centres(block.edges) + 0.05) for block in blocks]
    low, high = min(p[0] for p in places), min(max(p[-1] for p in places), np.log(top + 0.05))
    grid = np.linspace(low, high + 1e-6, 40)
    length = max(length, (grid[-1] - grid[0]) / (_MOST_SHAPE_MODES + 1))
    variances, vectors = np.linalg.eigh(np.exp(-0.5 * ((grid[:, None] - grid) / length) ** 2))
    modes = (vectors * np.sqrt(np.abs(variances)) * np.sign(vectors[0])).T[::-1]
    modes = modes[variances[::-1] > 0.01 * variances[-1]][:_MOST_SHAPE_MODES]
    for block, place in zip(blocks, places, strict=True):
        yield block, np.array([np.interp(place, grid, mode) for mode in modes])


def _top(edges: Floats, counts: Floats) -> float:
    """Where a spectrum all but ends."""
    return float(edges[1:][np.searchsorted(np.cumsum(counts), 0.995 * counts.sum())])
