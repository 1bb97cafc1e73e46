"""Which cells of an array can be trusted, over which light, and what is wrong with the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neutronid.coincidences.bars.fit import Cells, Faults
from neutronid.coincidences.building.wiring import Address, label_at
from neutronid.core.arrays import Floats
from neutronid.core.coincidences import CellHealth
from neutronid.core.errors import FitError, NeutronidError
from neutronid.reduction.spectrum.recoil import (
    RECOIL_CENTRES_MEVEE,
    channel_recoil,
    with_checked_limits,
)
from neutronid.reduction.spectrum.tally import RECOIL_EDGES_MEVEE
from neutronid.reduction.spectrum.usable import recorded_mevee
from neutronid.reduction.streaming.stream import Tallies

_ODD_FACTOR = 2.5
"""One cell whose usable range is this much worse than the others' would spoil their common one.
This is a judgement."""
_LEAST_PAIRED_SHARE = 0.6
"""Of an end's pulses. Some lack a partner in any bar, near the threshold. This is a judgement."""
_STATED_THRESHOLD_SLACK = 1.6
"""How far below the usable range a stated threshold is still obeyed, as a factor. This is a
judgement."""


@dataclass(frozen=True, eq=False)
class UsableLight:
    """The range of light in which each cell, and all of them together, can be trusted."""

    cells: Mapping[int, tuple[float, float]]
    """The usable light of each cell that tells neutrons from gammas on a known scale."""
    obstacles: Faults
    """Of the other cells that give hits."""
    light_mevee: tuple[float, float] | None
    """That of a hit for time of flight, common to all cells."""
    acceptance: Floats
    """(cells, bins of the recoil spectrum)."""
    warnings: tuple[str, ...]
    limits_mevee: Mapping[int, float]
    """The upper limit of each cell with bands, as it stands against the other cells."""
    stops: Mapping[int, float] = field(default_factory=dict)
    """The cells of a start-stop spectrum, each with the light from which its PSD cut applies."""

    @property
    def common_mevee(self) -> tuple[float, float]:
        """The light in which all of ``cells`` tell neutrons from gammas."""
        lows, highs = zip((0.0, np.inf), *self.cells.values(), strict=True)
        return max(lows), min(highs)


def usable_cells(cells: Cells, tallies: Tallies) -> UsableLight:
    """Return the light in which an array's cells tell neutrons from gammas.

    Parameters
    ----------
    cells
        The fitted array.
    tallies
        The histograms of each channel or bar, by (board, channel).
    """
    units, stated = cells.fitted.detector, cells.wiring.settings.threshold_mevee
    acceptance = np.ones((len(cells.wiring.cells), len(RECOIL_CENTRES_MEVEE)))
    bands: dict[int, tuple[float, float]] = {}
    obstacles: Faults = {}
    recoils, limits_mevee = {}, {}
    for cell in cells.working:
        address = cells.address(cell)
        channel = units.channel_at(address)
        try:
            if address in cells.fitted.obstacles or channel is None or address not in tallies:
                raise cells.fitted.obstacles.get(address) or FitError("it has no hits")
            recoils[cell] = channel_recoil(channel, tallies[address], units.sample_ns)
        except NeutronidError as error:
            obstacles[cell] = error
    for cell, checked in zip(recoils, with_checked_limits(list(recoils.values())), strict=True):
        recoil = checked if checked.usable.any() else recoils[cell]
        low, high = RECOIL_EDGES_MEVEE[np.flatnonzero(recoil.usable)[[0, -1]] + (0, 1)].tolist()
        bands[cell], acceptance[cell] = (low, high), recoil.acceptance
        limits_mevee[cell] = recoil.whole_below_mevee
    obstacles |= _outlying_cells(bands)
    bands = {cell: band for cell, band in bands.items() if cell not in obstacles}
    # Bright gammas cannot pass for a slow flight, so merging bands do not end the light of a hit.
    of_hits = {cell: (low, limits_mevee[cell]) for cell, (low, _) in bands.items()}
    light_mevee, warnings = _common(of_hits, stated)
    return UsableLight(bands, obstacles, light_mevee, acceptance, warnings, limits_mevee)


def usable_for_flights(cells: Cells, tallies: Tallies) -> UsableLight:
    """Return the light in which the stops of a start-stop run are counted.

    The flight time already tells neutrons from gammas, so stops count from the trigger's threshold,
    and the PSD cut applies only where it is usable.

    Parameters
    ----------
    cells
        The fitted array.
    tallies
        The histograms of each channel or bar, by (board, channel).
    """
    usable = usable_cells(cells, tallies)
    known = {cell: tallies.get(cells.address(cell)) for cell in cells.working}
    recorded = {
        cell: recorded_mevee(each) for cell, each in known.items() if each and each.fine.any()
    }
    recorded = {
        cell: (low, usable.limits_mevee.get(cell, high)) for cell, (low, high) in recorded.items()
    }
    light_mevee, warnings = _common(recorded, cells.wiring.settings.threshold_mevee)
    psd_from_mevee = np.full(len(usable.acceptance), np.inf if recorded else -np.inf)
    psd_from_mevee[list(usable.cells)] = [low for low, _ in usable.cells.values()]
    return replace(
        usable,
        light_mevee=light_mevee,
        acceptance=np.where(psd_from_mevee[:, None] < RECOIL_CENTRES_MEVEE, usable.acceptance, 1),
        warnings=warnings,
        stops={cell: float(psd_from_mevee[cell]) for cell in recorded or cells.working},
    )


def _common(
    bands: Mapping[int, tuple[float, float]], stated_mevee: float | None
) -> tuple[tuple[float, float] | None, tuple[str, ...]]:
    if not bands:
        return None, ()
    low, high = max(low for low, _ in bands.values()), min(high for _, high in bands.values())
    if stated_mevee and low > _STATED_THRESHOLD_SLACK * stated_mevee:
        warning = (
            f"The time-of-flight threshold is stated as {stated_mevee:g} MeVee, but this run is "
            f"usable only from {low:g} MeVee, which is taken."
        )
        return (low, high), (warning,)
    return (stated_mevee or low, high), ()


def _outlying_cells(bands: Mapping[int, tuple[float, float]]) -> Faults:
    if len(bands) < 3:
        return {}
    usual_low, usual_high = np.median(list(bands.values()), axis=0)
    return {
        cell: FitError(
            f"it is usable only from {low:g} to {high:g} MeVee, and the others from "
            f"{usual_low:g} to {usual_high:g}; check its gain and threshold"
        )
        for cell, (low, high) in bands.items()
        if low > _ODD_FACTOR * usual_low or min(usual_high, 5) > _ODD_FACTOR * high
    }


def wiring_warnings(cells: Cells, pulses: Mapping[Address, int]) -> list[str]:
    """Return warnings of faulty cells, channels that the detector lacks, and a silent start.

    Parameters
    ----------
    cells
        The fitted array.
    pulses
        The number of pulses in each (board, channel).
    """
    wiring = cells.wiring
    warnings = [
        f"{_sentence(wiring.cells[cell].name)} is left out: {error}."
        for cell, error in sorted(cells.faults.items())
    ]
    warnings += [
        f"{_sentence(label_at(address))} has {count:,} events, but is missing from the detector "
        "file, so it is left out."
        for address, count in sorted(pulses.items())
        if address not in wiring.inputs and count
    ]
    if (start := wiring.settings.start) and not pulses.get(start):
        why = cells.fitted.obstacles.get(start)
        cause = f": {why}" if why else ""
        warnings.append(f"The start, {label_at(start)}, has no pulses{cause}.")
    return warnings


def pairing_warnings(cells: Cells, health: Sequence[CellHealth]) -> list[str]:
    """Return a warning for each bar end whose pulses too often have none at the other end.

    Parameters
    ----------
    cells
        The fitted array.
    health
        What each cell recorded, from `cell_health`.
    """
    return [
        f"{_sentence(each.name)}: only {each.hits / events:.0%} of the pulses in "
        f"{label_at(address)} have one at the other end. Either this end triggers on noise, or "
        "the other has a higher threshold or failed for part of the run."
        for each, cell in zip(health, cells.wiring.cells, strict=True)
        for address, events in zip(cell.channels, each.events, strict=True)
        if len(each.events) == 2 and each.hits and each.hits < _LEAST_PAIRED_SHARE * (events - 20)
    ]


def cell_health(
    cells: Cells, usable: UsableLight | None, pulses: Mapping[Address, int], tallies: Tallies
) -> tuple[CellHealth, ...]:
    """Return each cell's pulses, hits, threshold and fault.

    Parameters
    ----------
    cells
        The fitted array.
    usable
        The cells' usable light, if it was looked for.
    pulses
        The number of pulses in each (board, channel).
    tallies
        The histograms of each channel or bar, by (board, channel).
    """
    faults = {**(usable.obstacles if usable else {}), **cells.faults}
    health = []
    for index, cell in enumerate(cells.wiring.cells):
        tally = None if index in cells.faults else tallies.get(cells.address(index))
        band = usable.cells.get(index) if usable else None
        health.append(
            CellHealth(
                name=cell.name,
                events=tuple(pulses.get(address, 0) for address in cell.channels),
                hits=tally.events if tally else None,
                threshold_mevee=band[0] if band else None,
                fault=str(faults[index]) if index in faults else None,
            )
        )
    return tuple(health)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
