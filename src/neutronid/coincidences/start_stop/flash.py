"""Time zero and the windows of a start-stop run, from a sample of its coincidences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from neutronid.coincidences.building.wiring import Wiring, label_at
from neutronid.coincidences.double_scatter.array import source_cm
from neutronid.coincidences.start_stop.flights import FlightWindows, gated, most_significant_window
from neutronid.coincidences.timing.peaks import (
    SEARCH_NS,
    Peak,
    find_peak,
    recorded_reach,
    spike_free_range_ns,
)
from neutronid.core.arrays import Floats
from neutronid.core.coincidences import Flash, Pairs
from neutronid.core.detector.spectrometer import LONGEST_WINDOW_NS
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.flags import Flag
from neutronid.physics import kinematics
from neutronid.physics.neutrons import LIGHT_SPEED_CM_NS

_SAMPLE_PAIRS = 400_000
"""More pairs show a fainter flash, and take more memory. This is a judgement."""
_LEAST_FLASH_STRENGTH = 0.05
"""Of the strongest peak's significance, since the neutrons' peak may far outweigh the flash. This
is a judgement."""
_TAG_SIGMAS, _GUARD_SIGMAS = 3, 8
"""In the flash's sigmas: the half width that holds 99.7 % of a Gaussian flash, and the distance
that keeps the off-time window clear of its tails, which is a judgement."""
_SHARPER = 3
"""A later peak this many times as sharp shows that the first is not the flash. This is a
judgement."""
USUAL_JITTER_NS = 1.0
"""The sigma of a flight time where none is stated or measured: a round, typical value."""
_SPAN_NS = 500.0
"""The length of the off-time window, and of the flights' where the path is unknown. This is a
judgement."""
_SLOWEST_MEV, _FASTEST_MEV = 0.25, 20.0
"""Slower neutrons give too little light to be seen, and no common source has faster ones."""
_SURELY_MISSED = 7
"""Where this many accidentals are expected, none comes by chance in under 0.1 % of runs."""
_NARROWEST_OFF_TIME_NS = 15.0
"""A shorter window measures the accidentals too poorly to subtract them. This is a judgement."""


@dataclass(frozen=True, eq=False)
class FlightFit:
    """The time zeros and windows of a start-stop run, with the wiring that holds its offsets."""

    wiring: Wiring
    flights: FlightWindows
    flashes: tuple[Flash, ...]
    warnings: tuple[str, ...]


def search_reach_ns(wiring: Wiring) -> float:
    """Return how far from a start the gamma flash is looked for.

    Parameters
    ----------
    wiring
        The map from channels to cells.
    """
    stated_ns = max(abs(cell.time_offset_ns or 0) for cell in wiring.cells)
    return wiring.settings.window_ns or min(stated_ns + SEARCH_NS, LONGEST_WINDOW_NS)


def sample_pairs(found: Iterable[Pairs]) -> Pairs:
    """Return a run's first coincidences, which are all of them unless they are very many.

    Parameters
    ----------
    found
        The run's pairs, a batch at a time.
    """
    parts: list[Pairs] = []
    for pairs in found:
        parts.append(pairs)
        if sum(len(each.dt_ns) for each in parts) >= _SAMPLE_PAIRS:
            break
    return parts[0].followed_by(*parts[1:])


def fit_flights(
    wiring: Wiring,
    sample: Pairs,
    stops: Mapping[int, float],
    light_mevee: tuple[float, float] | None,
) -> FlightFit:
    """Find each stop's gamma flash, and the windows for gammas, neutrons and accidentals.

    Parameters
    ----------
    wiring
        The map from channels to cells.
    sample
        Pairs of a start and a stop, on the digitizer's own clock.
    stops
        The cells to use, by index, each with the light in MeVee from which its PSD cut applies.
    light_mevee
        The range of a stop's light, or None where the energy scale is unknown.
    """
    settings, has_pulse = wiring.settings, sample.details["flags"][1] & Flag.NO_PULSE == 0
    if settings.start_gate_mevee and len(has_pulse) and np.isnan(sample.light_mevee[0]).all():
        raise MissingFactError(
            "start_gate_mevee needs the start channel's calibration; give start_gate_charge"
        )
    good, path_cm = sample.select(gated(sample, settings) & has_pulse), _paths_cm(wiring)
    clear_ns = _spike_free_ranges_ns(good, len(wiring.cells))
    low_ns, high_ns = clear_ns[:, good.cell[1]]
    good = good.select((good.dt_ns > low_ns) & (good.dt_ns < high_ns))
    wiring, flash_ns, flashes, warnings = _time_zeros(wiring, good, list(stops), path_cm)
    if settings.jitter_ns is None and flashes:
        wiring = wiring.with_settings(jitter_ns=round(max(each.sigma_ns for each in flashes), 3))
    psd_from_mevee = np.array([stops.get(cell, np.inf) for cell in range(len(wiring.cells))])
    flights = _flights(wiring, good, flash_ns, path_cm, light_mevee, psd_from_mevee, clear_ns)
    return FlightFit(wiring, flights, flashes, warnings)


def _spike_free_ranges_ns(good: Pairs, cells: int) -> Floats:
    """Return each cell's earliest and latest time that is clear of spikes, as (2, cells)."""
    is_neutron = good.details["p_neutron"][1] >= 0.5
    rows = ((good.cell[1] == cell) & np.isfinite(good.dt_ns) for cell in range(cells))
    return np.array([spike_free_range_ns(good.dt_ns[own], is_neutron[own]) for own in rows]).T


def _paths_cm(wiring: Wiring) -> Floats:
    if path_cm := wiring.settings.flight_path_cm:
        distance_cm, size_cm = wiring.detector.distance_cm, max(wiring.cells[0].extent_cm)
        if distance_cm and abs(path_cm - distance_cm) > size_cm + 0.02 * path_cm:
            raise InputError(
                f"the source is {distance_cm:g} cm away by --distance-cm or distance_cm, but "
                f"flight_path_cm in the detector file is {path_cm:g}; correct or delete that line"
            )
        return np.full(len(wiring.cells), path_cm)
    centres = np.array([cell.position_cm for cell in wiring.cells])
    return np.asarray(np.linalg.norm(centres - source_cm(wiring), axis=1))


def _time_zeros(
    wiring: Wiring, good: Pairs, usable: Sequence[int], path_cm: Floats
) -> tuple[Wiring, Floats, tuple[Flash, ...], tuple[str, ...]]:
    """Find each cell's flash: where its offset puts it, unless the run shows it elsewhere."""
    light_ns = np.nan_to_num(path_cm - wiring.settings.start_distance_cm) / LIGHT_SPEED_CM_NS
    cells, flashes, warnings = list(wiring.cells), [], []
    flash_ns, is_one_of_many = np.full(len(cells), np.nan), len(usable) > 1 and len(good.dt_ns) > 0
    for index in usable:
        cell, own = cells[index], good.select(good.cell[1] == index)
        peak = _flash(own)
        if peak and _runs_backwards(own, peak):
            warnings.append(
                f"In {cell.name} a broad peak comes before the sharpest, as if neutrons outran "
                "light, so it gives no time of flight. Are start and stop swapped?"
            )
            continue
        if cell.time_offset_ns is not None:
            flash_ns[index] = cell.time_offset_ns + light_ns[index]
        if peak:
            flashes.append(Flash(name=cell.name, **asdict(peak)))
            moved_ns = abs(peak.time_ns - flash_ns[index])
            if moved_ns > max(peak.sigma_ns, 5 * peak.error_ns):
                warnings.append(
                    f"The gamma flash of {cell.name} is {moved_ns:.1f} ns from where its "
                    "time_offset_ns puts it, so the offset was fitted again."
                )
            if not moved_ns <= max(peak.sigma_ns, 5 * peak.error_ns):
                offset_ns = round(peak.time_ns - float(light_ns[index]), 3)
                flash_ns[index] = offset_ns + light_ns[index]
                if np.isfinite(path_cm[index]):
                    cells[index] = cell.model_copy(update={"time_offset_ns": offset_ns})
        elif np.isnan(flash_ns[index]) and (is_one_of_many or _on_other_board(wiring, index)):
            warnings.append(_no_flash(wiring, index, len(own.dt_ns)))
    return wiring.with_cells(cells), flash_ns, tuple(flashes), tuple(warnings)


def _flash(pairs: Pairs) -> Peak | None:
    """Return the earliest peak of gammas, if there is one.

    Nothing arrives before light. A peak that PSD shows to be neutrons is not the flash.
    """
    is_neutron = pairs.details["p_neutron"][1] >= 0.5
    peak = find_peak(pairs.dt_ns[~is_neutron], _LEAST_FLASH_STRENGTH)
    if peak is None:
        return None
    apart = np.abs(pairs.dt_ns[is_neutron] - peak.time_ns) / peak.sigma_ns
    neutrons = np.sum(apart < 2) - np.sum((apart >= 10) & (apart < 12))
    return None if neutrons > peak.counts else peak


def _runs_backwards(pairs: Pairs, first: Peak) -> bool:
    """Return whether a much sharper peak follows the first, which then cannot be the flash."""
    later_ns = pairs.dt_ns[~(pairs.details["p_neutron"][1] >= 0.5)]
    later = find_peak(later_ns[later_ns > first.time_ns + _TAG_SIGMAS * first.sigma_ns])
    return bool(
        later
        and _SHARPER * later.sigma_ns < first.sigma_ns
        and later.counts > _LEAST_FLASH_STRENGTH * first.counts
    )


def _on_other_board(wiring: Wiring, cell: int) -> bool:
    start = wiring.settings.start
    return start is not None and wiring.cells[cell].channels[0][0] != start[0]


def _no_flash(wiring: Wiring, cell: int, pairs: int) -> str:
    start, name = wiring.settings.start, wiring.cells[cell].name
    text = f"No gamma flash shows among the {pairs:,} coincidences of {name}"
    if start is None or not _on_other_board(wiring, cell):
        return f"{text}, so it gives no time of flight."
    board = wiring.cells[cell].channels[0][0]
    return f"{text} with {label_at(start)}: boards {start[0]} and {board} may not be synchronised."


def _flights(
    wiring: Wiring,
    good: Pairs,
    flash_ns: Floats,
    path_cm: Floats,
    light_mevee: tuple[float, float] | None,
    psd_from_mevee: Floats,
    clear_ns: Floats,
) -> FlightWindows:
    """The windows, within what the run recorded: its own trigger may have had a narrower one."""
    settings, time_ns = wiring.settings, good.dt_ns - flash_ns[good.cell[1]]
    sigma_ns = max(settings.jitter_ns or USUAL_JITTER_NS, 0.1)
    guard_ns, gamma_ns = _GUARD_SIGMAS * sigma_ns, _TAG_SIGMAS * sigma_ns
    reach_ns = search_reach_ns(wiring) if settings.start else np.inf
    zeros_ns = np.nan_to_num(flash_ns)
    slowest_ns = _flight_ns(path_cm.max(), _SLOWEST_MEV, _SPAN_NS)
    timed_ns = (clear_ns - flash_ns)[:, np.isfinite(flash_ns)]
    first_ns, last_ns = timed_ns[0].max(initial=-np.inf), timed_ns[1].min(initial=np.inf)
    early_ns = max(min(_SPAN_NS, reach_ns + zeros_ns.min(), -first_ns) - guard_ns, 1e-3)
    late_ns = max(min(slowest_ns, float(reach_ns - zeros_ns.max()), float(last_ns)), 2 * guard_ns)
    before = -time_ns[(time_ns < -guard_ns) & (time_ns > -guard_ns - early_ns)] - guard_ns
    after = time_ns[(time_ns > guard_ns) & (time_ns < late_ns)]
    early_ns, recorded_ns = recorded_reach(before, early_ns), recorded_reach(after, late_ns)
    off_time_ns, accidentals = (-guard_ns - early_ns, -guard_ns), len(before)
    is_narrow = early_ns < _NARROWEST_OFF_TIME_NS
    if (is_narrow or not accidentals) and _ends_level(after, recorded_ns, path_cm):
        # Nothing was recorded before the start, so the end of the window has to serve.
        late_ns = 0.8 * recorded_ns
        off_time_ns, accidentals = (late_ns, recorded_ns), int(np.sum(after > late_ns))
    elif is_narrow:
        off_time_ns, accidentals = (-guard_ns, -guard_ns), 0
    elif accidentals / early_ns * (late_ns - recorded_ns) > _SURELY_MISSED:
        late_ns = recorded_ns
    per_ns = accidentals / max(off_time_ns[1] - off_time_ns[0], 1e-3)
    # The tail of the flash must not pass for neutrons that are faster than any source's.
    light_ns = np.nan_to_num(path_cm.min()) / LIGHT_SPEED_CM_NS
    fastest_ns = _flight_ns(path_cm.min(), _FASTEST_MEV, 0) - light_ns
    limits_ns = min(max(2 * gamma_ns, float(fastest_ns)), late_ns / 2), late_ns
    neutron_ns = settings.neutron_tag_ns or most_significant_window(time_ns, limits_ns, per_ns)
    return FlightWindows(
        settings=settings,
        flash_ns=flash_ns,
        path_cm=path_cm,
        light_mevee=light_mevee,
        psd_from_mevee=psd_from_mevee,
        gamma_ns=(-gamma_ns, gamma_ns),
        neutron_ns=neutron_ns,
        off_time_ns=off_time_ns,
        latest_ns=late_ns,
    )


def _ends_level(time_ns: Floats, end_ns: float, path_cm: Floats) -> bool:
    """Whether the last of the recorded times is flat, and too late for the source's neutrons."""
    counts = np.histogram(time_ns, 4, (0.6 * end_ns, end_ns))[0]
    is_level = counts.min() >= 5 and np.ptp(counts) < 0.3 * counts.mean() + 4 * counts.mean() ** 0.5
    return bool(is_level) and 0.8 * end_ns > _flight_ns(path_cm.max(), 2 * _SLOWEST_MEV, 0)


def _flight_ns(path_cm: float, energy_mev: float, unknown_ns: float) -> float:
    time_ns = kinematics.flight_time_ns(path_cm, energy_mev)
    return float(np.nan_to_num(time_ns, nan=unknown_ns))
