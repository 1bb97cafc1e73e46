"""Pairs and triples of hits as an observable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias, cast

import numpy as np
from scipy.special import ndtr

from neutronid.core.arrays import Floats
from neutronid.core.binning import centres
from neutronid.core.coincidences import PairCounts
from neutronid.core.detector.placement import face_and_depth
from neutronid.model.arrays import GAIN_STEPS, MEASURED_BACKGROUND
from neutronid.model.backgrounds import COSMIC
from neutronid.model.emerging import Shields, gammas_behind, neutrons_behind
from neutronid.model.folding import ENERGIES_MEV
from neutronid.model.gamma_band import response as gamma
from neutronid.model.models import TOLERANT
from neutronid.model.nuisances.base import Distortion, Nuisance, Placement
from neutronid.model.observables.base import Candidate
from neutronid.model.observables.companion import Companion, physical_source
from neutronid.model.observables.gamma import simulated_cells
from neutronid.model.observables.recoil import Recoil
from neutronid.model.pairs.bins import GAMMAS, HITS, LABELS, NEUTRONS, Bins
from neutronid.model.pairs.couples import CROSSING_MEV, Couples
from neutronid.model.pairs.yields import doubled_behind, emitted
from neutronid.model.response import TYPICAL_RESOLUTION
from neutronid.physics.items import ITEM_SHARES
from neutronid.physics.multiplicity import FISSIONS, multiplied_moments
from neutronid.physics.shield_gammas import GAMMA_ENERGIES_MEV

InPairs: TypeAlias = Placement["Multiplicity"]

_USUAL_DISTANCE_CM, _DISTANCE_SPREAD = 45.0, 1.3
"""Where no distance is stated, and the error of the log efficiency then: from 12 to 165 cm."""
_UNPLACED_SPREAD = 1.5
"""Of log cross-talk among cells whose places are unknown. They may touch, or be a metre apart."""
_GAMMAS_IN_CROSS_TALK = 0.05, 3.0
"""Gamma-neutron pairs for each pair of cross-talk, and more for each of a neutron that can excite
carbon. From Geant4 scenes of a ring."""
_FAST_LEAK = 0.05
"""The share of the cross-talk of such neutrons that is prompt. From the same scenes."""
_LEAST_PAIRED = 0.002
"""Pairs for each neutron of any source, from (n,2n) in its capsule or its target; a judgement."""
_ROOM_GAMMAS = 0.01
"""In time with each neutron, from capsules and stands; a judgement."""
_GAMMA_CROSSING = 1.3
"""A gamma's chance to light a second cell, over `Couples.exposed`. From the same scenes."""
_RING_DEPTH_CM = 7.6
"""Of those scenes' cells. Both take one more collision than cross-talk does, so they are rarer in
thinner cells."""
_STRAY_SHARES = np.array([0, 0, 2e-4, 0, 4e-5])
"""Coincidences with gammas of no known cause, for each counted neutron; a judgement."""
_SHOWER_SHARES = np.array([0.05, 0.05, 0.05, 0.01, 0.01])
"""Coincidences for each neutron of the background. They are those of a fission source close
by, which cosmic showers in a lead shield resemble. A judgement."""
_TAIL_INDICES = 1.0, 3.0
"""As `Companion.tail_index`, for the bins with gammas and for the others. Whatever stands near the
source adds gammas, but only a run of large showers adds neutron pairs. These are judgements."""
_SHARED = "gain", "proton light at 1 MeVee", "efficiency", "source energy", "hardness", "shape"
"""The spectrum's nuisances that change the efficiency for neutrons."""


def _follow_efficiency(p: InPairs, size: float) -> Iterator[Distortion]:
    """Change each neutron of a coincidence as the spectrum's own nuisances change its counts."""
    own = replace(cast(Placement[Any], p), observable=p.observable.neutrons)
    if not p.observable.is_known(p.candidate) or p.source.response is None:
        return
    table = p.source.response[p.layout[own.observable]]
    slopes = np.gradient(table[:, table.shape[1] // 2], GAIN_STEPS, axis=1)
    by_gain, weights = slopes[:, np.abs(GAIN_STEPS).argmin()], own.shape / own.shape.sum()
    for n in (each for each in TOLERANT.nuisances if each.name in _SHARED):
        made = n.effect(own, n.size)
        for each in [made] if isinstance(made, Distortion) else made:
            scale = (
                size * (weights @ (each.scale + each.gain * by_gain)) * p.observable.own(NEUTRONS)
            )
            yield Distortion(scale=scale, name=each.name or n.name, role=each.role or n.role)


def _pair_errors(p: InPairs, size: float) -> Iterator[Distortion]:
    """Scale each part of a source's coincidences, by the share that it has when bare."""
    of = p.observable
    if not of.is_known(p.candidate):
        return
    true, crossed = of.parts(p.candidate, ((),))[:, 0]
    true, crossed = true / (true + crossed), crossed / (true + crossed)

    def scaled(name: str, spread: Floats | float, share: Floats | float = true) -> Distortion:
        return Distortion(scale=of.own(np.log1p(share * np.expm1(size * spread))), name=name)

    def absorbed(name: str, spread: float) -> Distortion:
        """An item's bulk takes up soft gammas, and the yields of most sources are rough."""
        scale = of.own(-size * spread * GAMMAS)
        return Distortion(scale=scale, name=f"absorbed {name} gammas", positive=True)

    yield scaled("efficiency for pairs", of.efficiency_error * (HITS - 1))
    yield scaled("efficiency for gammas", 0.25 * GAMMAS)
    yield scaled("cross-talk", of.cross_talk_error * (GAMMAS < 2), crossed)
    yield scaled("gammas made in the cells", of.cross_talk_error * (GAMMAS == 1), crossed)
    yield scaled("cross-talk of gammas", of.cross_talk_error * (GAMMAS == 2), crossed)
    if p.source.family != "fission":
        # Behind metal most pairs are of (n,2n), whatever their share when bare.
        yield scaled(f"{p.source.family} pairs", np.array([0.4, 0.25, 0, 0.8, 0]), 1.0)
        yield scaled(f"{p.source.family} cascades", 0.5 * (GAMMAS == 2), 1.0)
        is_measured = p.source.family == "alpha-Be"
        yield scaled(f"{p.source.family} gammas", (0.3 if is_measured else 0.9) * GAMMAS, 1.0)
        if not is_measured:
            yield absorbed(p.source.family, 2.5)
        return
    angles = np.log(np.r_[of.couples.correlation, 1, 1, 1]) / 2
    yield Distortion(scale=of.own(true * angles), name="angles of pairs")
    yield scaled("delays of pairs", np.array([0.06, -0.15, 0, 0, 0]))
    yield scaled("fission triples", 0.15 * (HITS == 3))
    yield absorbed("fission", 0.3 if p.source.name == "Cf-252" else 0.9)


def _multiplication(p: InPairs, size: float) -> Distortion:
    """Let plutonium's neutrons cause further fissions, which adds pairs and far more triples."""
    if p.source.name != "Pu-240" or not p.observable.is_known(p.candidate):
        return Distortion()
    more, plain = (multiplied_moments(FISSIONS["Pu-240"], each) for each in (1 + size / 100, 1))
    pairs, triples = np.log(np.divide(more, plain))
    scale = p.observable.own(np.array([pairs, pairs, pairs, triples, triples]))
    return Distortion(scale=scale, tolerance=size, positive=True)


@dataclass(kw_only=True, eq=False)
class Multiplicity(Companion):
    """Neutron pairs, gamma-neutron pairs and triples, by the point model.

    Pairs of gammas are not fitted, because unrelated sources make any number of them.
    """

    kind, name = "coincidences", "the coincidences"
    nuisances = (
        Nuisance("efficiency for neutrons", _follow_efficiency, 1, "of the spectrum's", "exact"),
        Nuisance("pair errors", _pair_errors, 1, "of the usual ones", "studies/pairs.py"),
        Nuisance("multiplication", _multiplication, 12, "%", "some hundred grams of plutonium"),
    )

    couples: Couples
    detail: Bins
    neutron_cm2: Floats
    gamma_cm2: Floats
    """The hits for one particle on each cm2 of the cells, by coarse group and by slot."""
    crossing: Floats
    """The chance that a neutron that lit one cell lights another that it reaches, by group."""
    thickness: float
    """The cells' mean depth over `_RING_DEPTH_CM`, and one at most."""
    per_cm2: float
    """The fluence at the cells for one emitted particle."""
    exposure: float
    """The pairs' live time over the spectrum's."""
    efficiency_error: float
    cross_talk_error: float

    @classmethod
    def of(cls, neutrons: Recoil, candidates: Sequence[Candidate]) -> Self | None:
        """Sum the run's histograms, if it has any and some candidate's pairs can be predicted."""
        found, whole = neutrons.run.pairs, neutrons.whole
        like = next((each for each in candidates if cls._is_known(each, neutrons)), None)
        if found is None or found.is_pooled or like is None:
            return None
        cells, response = simulated_cells(like), like.templates[Recoil.kind].response
        assert response
        couples, area_cm2 = Couples.of(found, cells[0]), neutrons.effective_area_cm2(like) or 1.0
        bins = Bins.of(found, couples)
        is_used = bins.is_used

        light = centres(response.light_edges_mevee)
        sigma = (whole.resolution or TYPICAL_RESOLUTION).sigma_mevee(light)
        passing = np.subtract(*ndtr((light - np.array(found.light_mevee)[:, None]) / sigma))
        if whole.acceptance is not None:
            passing *= np.interp(light, centres(whole.edges), np.nan_to_num(whole.acceptance))
        hits_cm2, timed = response.counts_cm2 @ passing, len(found.cells) / len(cells)
        (gamma_cm2,) = gamma.gamma_response(tuple(cells)).matrix(
            np.array(found.light_mevee), int(np.abs(gamma.WIDTHS - 1).argmin())
        )

        is_absolute = neutrons.scale(like) == "per_emitted"
        per_cm2 = neutrons.expected(like).sum() / area_cm2 / (neutrons.live_time_s or 1.0)
        is_placed = len(found.angle_edges_deg) > 2
        counts, known, variance = bins.measured(found, whole)
        faces_cm2, depths_cm = np.transpose([face_and_depth(cell) for cell in cells])
        return cls(
            counts=counts,
            neutrons=neutrons,
            labels=tuple(np.array(LABELS)[is_used].tolist()),
            known_counts=known,
            known_variance=variance,
            unrelated=_unrelated(found, couples, neutrons)[is_used],
            tail_index=np.where(GAMMAS, *_TAIL_INDICES)[is_used],
            typical=np.array([3e-4, 3e-3, 5e-3, 1e-5, 2e-4])[is_used],
            # Without the prompt pairs, cross-talk could make up the difference.
            tells_nuclides=is_absolute and bool(is_used[0]),
            couples=couples,
            detail=bins,
            neutron_cm2=timed * hits_cm2,
            gamma_cm2=timed * np.interp(GAMMA_ENERGIES_MEV, gamma.ENERGIES_MEV, gamma_cm2),
            crossing=_crossing(hits_cm2 / faces_cm2.sum()),
            thickness=min(float(depths_cm.mean()) / _RING_DEPTH_CM, 1.0),
            per_cm2=per_cm2 if is_absolute else 1 / (4 * np.pi * _USUAL_DISTANCE_CM**2),
            exposure=found.live_time_s / whole.live_time_s
            if found.live_time_s and whole.live_time_s
            else 1.0,
            efficiency_error=(0.08 if is_placed else 0.2) if is_absolute else _DISTANCE_SPREAD,
            cross_talk_error=0.7 if is_placed else _UNPLACED_SPREAD,
        )

    @staticmethod
    def _is_known(source: Candidate, neutrons: Recoil) -> bool:
        is_plain = physical_source(source) is not None and source.name not in ITEM_SHARES
        return bool(is_plain and simulated_cells(source) and neutrons.effective_area_cm2(source))

    def is_known(self, source: Candidate) -> bool:
        """Return whether a source's coincidences can be predicted.

        Parameters
        ----------
        source
            The candidate.
        """
        return self._is_known(source, self.neutrons)

    def own(self, values: Floats) -> Floats:
        """Return the values of the bins that this array has.

        Parameters
        ----------
        values
            One for each of the five bins, along the last axis.
        """
        return values[..., self.detail.is_used]

    def parts(self, source: Candidate, shields: Shields) -> Floats:
        """Return the coincidences of particles that left together, and those of cross-talk.

        Parameters
        ----------
        source, shields
            A candidate that is known, and what may stand around it.

        Returns
        -------
        (2, shields, the five bins), for one emitted neutron.
        """
        physical, couples = physical_source(source), self.couples
        assert physical
        efficiency = self.per_cm2 * self.neutron_cm2
        hits = neutrons_behind(emitted(physical), shields) * efficiency
        singles = hits.sum(axis=1)
        doubles = np.sum((doubled_behind(physical, shields) @ efficiency) ** 2, axis=0)
        doubles += _LEAST_PAIRED * singles**2
        gammas = gammas_behind(physical, shields, True) @ self.gamma_cm2
        shares, triples = couples.shares, 0 * singles
        if fission := FISSIONS.get(source.name):
            pairs, three = multiplied_moments(fission, 1.0)
            doubles, triples = doubles + pairs * singles**2, three * singles**3
            # Half way to isotropy, so that both lie within one standard deviation.
            shares, gammas = shares * np.sqrt(couples.correlation), gammas * fission.moment(1)
        gammas = self.per_cm2 * (gammas + _ROOM_GAMMAS * self.gamma_cm2.mean())
        true = np.c_[
            np.outer(doubles, shares),
            gammas * singles * couples.shares.sum(),
            triples * couples.distinct_triples,
            gammas**2 / 2 * singles * couples.distinct_triples,
        ]
        every, fast = (
            hits @ self.crossing,
            hits @ (self.crossing * (ENERGIES_MEV > 1.5 * CROSSING_MEV)),
        )
        exposed = couples.exposed.sum()
        reached = exposed * self.thickness
        excited = reached * (_GAMMAS_IN_CROSS_TALK[0] * every + _GAMMAS_IN_CROSS_TALK[1] * fast)
        crossed = np.c_[
            np.outer(every, couples.exposed) + np.outer(fast, [_FAST_LEAK * exposed, 0]),
            excited,
            exposed * every / singles * (2 * doubles + exposed * every),
            _GAMMA_CROSSING * reached * (true[:, 2] + excited) + gammas * excited,
        ]
        return np.asarray(np.array([true, crossed]) + 1e-30)

    def per_neutron(self, source: Candidate, shields: Shields) -> Floats | None:
        """Return the coincidences of the source's particles, the shield's and cross-talk."""
        if not self.is_known(source):
            return None
        counted = self.per_cm2 * (self.neutrons.effective_area_cm2(source) or 1.0)
        both = self.own(self.parts(source, shields).sum(axis=0))
        return np.asarray(both * self.exposure / counted)


def _crossing(efficiency: Floats) -> Floats:
    """Return a cell's efficiency for what is left of a neutron of each group, once it lit one."""
    least_mev = np.interp(0.5 * efficiency.max(), np.maximum.accumulate(efficiency), ENERGIES_MEV)
    running = np.cumsum(efficiency * np.gradient(ENERGIES_MEV))
    left_mev = np.maximum(ENERGIES_MEV - least_mev, ENERGIES_MEV[0])
    return np.asarray(np.interp(left_mev, ENERGIES_MEV, running) / left_mev + 1e-4)


def _unrelated(found: PairCounts, couples: Couples, neutrons: Recoil) -> Floats:
    """Return the usual coincidences of the background, and of gammas made in the surroundings."""
    backgrounds = neutrons.backgrounds()
    singles = sum(
        backgrounds[name].counts.sum()
        for name in (COSMIC, MEASURED_BACKGROUND)
        if name in backgrounds
    )
    showers = _SHOWER_SHARES * singles * np.r_[couples.shares, 1, 1, 1]
    return np.asarray(0.2 + showers + _STRAY_SHARES * found.singles[1].sum())
