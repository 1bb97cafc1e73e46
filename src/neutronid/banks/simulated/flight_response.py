"""Time-of-flight responses, by the transport model and the reconstruction that runs get."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from neutronid.banks.simulated.response import (
    ENERGY_EDGES_MEV,
    HISTORIES_A_CALL,
    histories_for,
    in_batches,
)
from neutronid.coincidences.building.order import take_rows
from neutronid.core.arrays import Array, Bools, Floats, Ints
from neutronid.core.coincidences import ACCEPTED, Pairs
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.core.progress import Progress
from neutronid.core.sources import EnergySpectrum, Response
from neutronid.physics import kinematics
from neutronid.physics.multiplicity import FISSIONS, multiplied_moments
from neutronid.physics.sources import NEUTRON_SOURCES, source_named
from neutronid.physics.transport import Target
from neutronid.runtime.executors import map_in_order

EDGES_MEV = np.arange(501) / 20
_SHAPE = len(ENERGY_EDGES_MEV) - 1, len(EDGES_MEV) - 1
_FAINTEST_MEVEE = 0.03
"""Fainter hits are not stored: a judgement, below the thresholds that are used in practice."""
_WANTED_PAIRS, _MOST_HISTORIES = 150_000, 1e7
"""Judgements, which balance the counting error of the templates against the time they take."""
_SMEARED_HITS, _FEWEST_SMEARINGS, _MOST_SMEARINGS = 2_000_000, 6, 200
"""How often the stored hits are smeared anew; judgements of counting error against time."""
_REACH_SIGMAS = 4
"""A hit this many standard deviations under a threshold passes it 3 times in 100,000."""
_FISSION_HISTORIES = 100_000
"""They give the shape of fission pairs to some per cent, and their share within a factor of 2."""
_KEPT = ("cell", "light_mevee", "time_ns", "place_cm", "weight")
_TASK = "Making time-of-flight templates"


def multiple_scatters(
    cells: Sequence[Cell], spectra: Sequence[EnergySpectrum], progress: Progress
) -> dict[str, Array]:
    """Simulate a beam, and return the hits of the neutrons that lit several cells.

    They are costly to find and serve for any threshold, so they are worth caching.

    Parameters
    ----------
    cells
        The detector's cells.
    spectra
        The neutron spectra that the response must serve, which decide where histories are spent.
    progress
        Is told how far the work has come.

    Returns
    -------
    hits
        Each hit's ``cell``, ``light_mevee``, ``time_ns``, ``place_cm``, ``weight``, ``history`` and
        energy ``group``, and the ``area_cm2`` that one history of each group stands for.
    """
    target = Target(cells)

    def scatters(group: Ints, energy_mev: Floats, rng: Generator) -> dict[str, Array]:
        hits = target.follow(target.beam(energy_mev, rng), rng, forced=2)
        rows = _of_several(hits.history, hits.light_mevee > _FAINTEST_MEVEE)
        kept = {name: getattr(hits, name)[rows] for name in (*_KEPT, "history")}
        return kept | {"group": group[kept["history"]]}

    pilot_mev = np.full(HISTORIES_A_CALL, 4.0)
    weight = scatters(np.zeros(len(pilot_mev), int), pilot_mev, np.random.default_rng(0))["weight"]
    # As many pairs of equal weight would have the same counting error.
    pairs = weight.sum() ** 2 / np.sum(weight**2) / 2 if len(weight) else 0
    total = min(_WANTED_PAIRS * HISTORIES_A_CALL / (pairs + 1), _MOST_HISTORIES)
    shares = histories_for(spectra)
    histories = np.ceil(total * shares / shares.sum()).astype(int)
    parts = list(in_batches(scatters, histories, progress, _TASK))
    for number, part in enumerate(parts):
        part["history"] += number * HISTORIES_A_CALL
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return joined | {"area_cm2": target.beam_area_cm2 / histories}


def double_scatter_response(hits: Mapping[str, Array], spectrometer: Spectrometer) -> Response:
    """Return the response in reconstructed energy, in accepted pairs per neutron/cm2.

    A high threshold leaves few histories, so each is smeared and reconstructed many times.

    Parameters
    ----------
    hits
        The result of `multiple_scatters`.
    spectrometer
        The cells, with their timing and thresholds.
    """
    bright = _bright_enough(hits, spectrometer)
    wanted = _SMEARED_HITS // max(len(bright["cell"]), 1)
    smearings = min(max(wanted, _FEWEST_SMEARINGS), _MOST_SMEARINGS)

    front_cm = kinematics.bounds_cm(spectrometer.cells)[0][2]

    def smeared(seed: int) -> tuple[Floats, float]:
        pairs, group = _as_measured(bright, spectrometer, np.random.default_rng([1, seed]))
        energies = kinematics.double_scatter(pairs, spectrometer)
        is_seen = (energies.cut == ACCEPTED) & (energies.energy_mev < EDGES_MEV[-1])
        depths_cm = pairs.weight[is_seen] @ (pairs.place_cm[0, is_seen, 2] - front_cm)
        return _count(group, energies.energy_mev, pairs.weight, is_seen), float(depths_cm)

    counts, depths_cm = map(sum, zip(*map_in_order(smeared, range(smearings)), strict=True))
    # Neutrons scatter forwards, so a pair's first hit lies nearer the source than the mean hit.
    depth_cm = float(depths_cm / (np.sum(counts) or 1))
    return _response(counts * (hits["area_cm2"] / smearings)[:, None], depth_cm)


def fission_pairs(spectrometer: Spectrometer, source_cm: Floats) -> Floats:
    """Return what pairs of Cf-252 neutrons give when each is taken for one that scattered twice.

    Hits of separate histories are paired as if they had left the source together.

    Parameters
    ----------
    spectrometer
        The cells, with their timing and thresholds.
    source_cm
        The source's x, y and z.

    Returns
    -------
    Their share of all that the spectrometer accepts, in each bin of `EDGES_MEV`.
    """
    target, rng = Target(spectrometer.cells), np.random.default_rng(2)
    spectrum = source_named("Cf-252", NEUTRON_SOURCES).neutrons
    assert spectrum
    energy_mev = spectrum.quantiles(rng.random(_FISSION_HISTORIES))
    followed = target.follow(target.beam(energy_mev, rng), rng)
    hits = {name: getattr(followed, name) for name in (*_KEPT, "history")}
    hits["group"] = np.zeros(len(followed.cell), int)
    firsts = np.unique(followed.history, return_index=True)[1]
    firsts = firsts[_within_thresholds(1.3 * followed.light_mevee[firsts], spectrometer)]
    if not len(firsts):
        return np.zeros(_SHAPE[1])
    mixed = take_rows(hits, rng.choice(firsts, 2 * _FISSION_HISTORIES))
    path_cm = np.linalg.norm(mixed["place_cm"] - source_cm, axis=1)
    mixed["time_ns"] = kinematics.flight_time_ns(path_cm, energy_mev[mixed["history"]])
    mixed["history"] = np.arange(len(path_cm)) // 2

    def accepted(each: Mapping[str, Array]) -> Floats:
        pairs, group = _as_measured(each, spectrometer, rng)
        energies = kinematics.double_scatter(pairs, spectrometer)
        counts = _count(group, energies.energy_mev, pairs.weight, energies.cut == ACCEPTED)
        return np.asarray(counts[0])

    aimed = target.beam_area_cm2 * np.mean(path_cm**-2.0) / (4 * np.pi)
    for_each_history = multiplied_moments(FISSIONS["Cf-252"], 1.0)[0] * aimed
    paired = accepted(mixed) * for_each_history * (len(firsts) / _FISSION_HISTORIES) ** 2
    return np.asarray(paired / (paired.sum() + accepted(hits).sum() + 1))


def start_stop_response(
    spectrometer: Spectrometer, spectra: Sequence[EnergySpectrum], progress: Progress
) -> Response:
    """Return the response in the energy that a flight from the source gives.

    Each cell faces the source alone, and is weighted by the inverse square of its flight path.

    Parameters
    ----------
    spectrometer
        The cells, with their timing and thresholds.
    spectra
        The neutron spectra that the response must serve, which decide where histories are spent.
    progress
        Is told how far the work has come.
    """
    counts = np.zeros(_SHAPE)
    paths_cm: dict[Cell, list[float]] = {}
    for cell, clock, own_cm in zip(
        spectrometer.cells, spectrometer.clocks, spectrometer.flight_paths_cm, strict=True
    ):
        if clock >= 0:
            alone = cell.model_copy(
                update={"name": "", "position_cm": (0.0, 0.0, 0.0), "source_cm": None}
            )
            paths_cm.setdefault(alone, []).append(own_cm)
    histories = np.ceil(histories_for(spectra) / len(paths_cm)).astype(int)
    for cell, paths in paths_cm.items():
        flights = partial(_flights, spectrometer, cell, target := Target([cell]), np.array(paths))
        own = sum(in_batches(flights, histories, progress, _TASK))
        counts += (
            own * (np.sum(np.array(paths) ** -2.0) * target.beam_area_cm2 / histories)[:, None]
        )
    return _response(counts)


def _flights(
    spectrometer: Spectrometer,
    cell: Cell,
    target: Target,
    paths_cm: Floats,
    group: Ints,
    energy_mev: Floats,
    rng: Generator,
) -> Floats:
    """The counts of a batch of neutrons in one cell, which stands at any of several distances."""
    hits = target.follow(target.beam(energy_mev, rng), rng, forced=1)
    seen = _within_thresholds(
        _smeared_light([cell], hits.cell, hits.light_mevee, rng), spectrometer
    )
    path_cm = rng.choice(paths_cm, len(seen), p=paths_cm**-2.0 / np.sum(paths_cm**-2.0))
    time_ns = kinematics.flight_time_ns(path_cm + target.low_cm[2], energy_mev[hits.history])
    time_ns += hits.time_ns + spectrometer.jitter_ns * rng.standard_normal(len(seen))
    measured_mev = kinematics.flight_energy_mev(path_cm, time_ns)
    return _count(group[hits.history], measured_mev, hits.weight, seen)


def _of_several(history: Ints, is_seen: Bools) -> Ints:
    """The rows that are seen, of the histories that have more than one such."""
    rows = np.flatnonzero(is_seen)
    follows = np.diff(history[rows], prepend=-1, append=-1) == 0
    return np.asarray(rows[follows[:-1] | follows[1:]])


def _bright_enough(hits: Mapping[str, Array], spectrometer: Spectrometer) -> dict[str, Array]:
    """The hits that resolution could lift into a coincidence."""
    history, light = hits["history"], hits["light_mevee"]
    reach = light + _REACH_SIGMAS * _sigma_mevee(spectrometer.cells, hits["cell"], light)
    low, high = sorted(spectrometer.thresholds_mevee or (0, 0))
    rows = _of_several(history, (reach >= low) & np.isin(history, history[reach >= high]))
    return {name: hits[name][rows] for name in (*_KEPT, "history", "group")}


def _as_measured(
    hits: Mapping[str, Array], spectrometer: Spectrometer, rng: Generator
) -> tuple[Pairs, Ints]:
    """Histories with just two hits that can be used, with each one's group of energy."""
    cells, clocks = spectrometer.cells, np.array(spectrometer.clocks)
    light = _smeared_light(cells, hits["cell"], hits["light_mevee"], rng)
    seen = np.flatnonzero(_within_thresholds(light, spectrometer) & (clocks[hits["cell"]] >= 0))
    _, first, count = np.unique(hits["history"][seen], return_index=True, return_counts=True)
    rows = seen[first[count == 2] + np.array([[0], [1]])]
    rows = rows[:, np.equal(*clocks[hits["cell"][rows]])]
    dt_ns = np.diff(hits["time_ns"][rows], axis=0)[0]
    dt_ns += kinematics.jitter_ns(spectrometer, light[rows]) * rng.standard_normal(len(dt_ns))
    rows = np.where(dt_ns < 0, rows[::-1], rows)
    cell = hits["cell"][rows]
    pairs = Pairs(
        cell=cell,
        light_mevee=light[rows],
        place_cm=kinematics.as_located(
            spectrometer, cell, hits["place_cm"][rows], light[rows], rng
        ),
        dt_ns=np.abs(dt_ns),
        weight=hits["weight"][rows[0]],
    )
    return pairs, hits["group"][rows[0]]


def _smeared_light(
    cells: Sequence[Cell], cell: Ints, light_mevee: Floats, rng: Generator
) -> Floats:
    return rng.normal(light_mevee, _sigma_mevee(cells, cell, light_mevee))


def _sigma_mevee(cells: Sequence[Cell], cell: Ints, light_mevee: Floats) -> Floats:
    return kinematics.of_cells(cells, cell, light_mevee, lambda m, x: m.resolution.sigma_mevee(x))


def _within_thresholds(light_mevee: Floats, spectrometer: Spectrometer) -> Array:
    lowest = min(spectrometer.thresholds_mevee or (_FAINTEST_MEVEE,))
    return (light_mevee >= lowest) & (light_mevee <= spectrometer.ceiling_mevee)


def _count(group: Ints, energy_mev: Floats, weight: Floats, is_seen: Bools) -> Floats:
    inside = is_seen & (energy_mev < EDGES_MEV[-1])
    places = group[inside] * _SHAPE[1] + EDGES_MEV.searchsorted(energy_mev[inside], "right") - 1
    sums = np.bincount(places, weight[inside], _SHAPE[0] * _SHAPE[1])
    return np.asarray(sums, float).reshape(_SHAPE)


def _response(counts_cm2: Floats, depth_cm: float = 0.0) -> Response:
    return Response(
        energy_edges_mev=ENERGY_EDGES_MEV,
        light_edges_mevee=EDGES_MEV,
        counts_cm2=counts_cm2,
        depth_cm=depth_cm,
    )
