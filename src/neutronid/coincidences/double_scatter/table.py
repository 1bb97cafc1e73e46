"""A ready table of double scatters to its time-of-flight spectrum."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neutronid.coincidences.building.wiring import Wiring
from neutronid.coincidences.double_scatter.array import DoubleScatterCounter, array_spectrometer
from neutronid.coincidences.spectrum import TofTally
from neutronid.core.arrays import Floats, Ints
from neutronid.core.coincidences import ACCEPTED, CUTS, Pairs
from neutronid.core.detector.bars import BarFit
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.core.errors import InputError, MissingFactError, concerning
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.spectra import Measurement
from neutronid.formats.lists.pairs import PairTable, read_pair_table
from neutronid.formats.stored.coincidences import Destination, appending
from neutronid.reduction.fitting.setup import stated_detector, with_options
from neutronid.reduction.result import Reduction
from neutronid.reduction.spectrum.recoil import RECOIL_CENTRES_MEVEE
from neutronid.reduction.spectrum.tally import RECOIL_EDGES_MEVEE

_LOWEST_MEVEE = 0.05
"""The least threshold that a table is given, since light curves are unsure below it. This is a
judgement."""
_POSITION_ERROR = 0.1
"""At 1 MeVee, in lengths of the bar, where the detector file does not say. This is a judgement."""
_LEAST_ACCEPTED_SHARE = 0.01
"""A table in which fewer pairs can be neutrons is taken to be in the wrong units. This is a
judgement."""
_FEWEST_LATE = 20
"""Fewer late rows are taken for strays, and not for an off-time window. This is a judgement."""
_NARROWEST_OFF_TIME = 0.25
"""In windows. A shorter off-time stretch would give each row a weight of over 4. This is a
judgement."""
_NEUTRONS_ONLY = "The table is taken to hold neutrons only."
_ASSUMED_JITTER = (
    "A flight's time is taken to be good to {:g} ns. That shapes the templates, so give your own "
    "as jitter_ns under [time_of_flight] in the detector file."
)
_NO_OFF_TIME = "The table has no off-time window, so accidentals are not allowed for."


def reduce_table(path: Origin, options: RunOptions, pairs_path: Destination = None) -> Reduction:
    """Return the time-of-flight spectrum of a ready table of double scatters.

    Its pairs are taken to be neutrons, on calibrated scales of light and time.

    Parameters
    ----------
    path
        The table's file.
    options
        The options that the user gave.
    pairs_path
        Where the table of coincidences is written, if anywhere.
    """
    with concerning(path):
        detector, table = _detector(options), read_pair_table(path, options)
        pairs = _pairs(table, detector.cells)
        spectrometer = _spectrometer(detector, table, pairs)
        if table.off_time_weight is None:
            pairs = _with_off_time(pairs, spectrometer.window_ns)
        has_off_time = table.off_time_weight is not None or bool((pairs.weight < 0).any())
        tally = TofTally(np.ones((len(detector.cells), len(RECOIL_CENTRES_MEVEE))))
        counter = DoubleScatterCounter(spectrometer, tally, has_off_time)
        live_time_s = options.live_time_s or table.live_time_s
        with appending(pairs_path) as append:
            append(counter.add(pairs))
            spectrum = counter.spectrum(live_time_s)
            if not table.is_ours:
                _require_flights(counter.tally.by_cut)
            append.describe(live_time_s, options.provenance(path))
    warnings = [] if table.off_time_weight is not None else [_NEUTRONS_ONLY]
    if detector.time_of_flight and detector.time_of_flight.jitter_ns is None:
        warnings.append(_ASSUMED_JITTER.format(spectrometer.jitter_ns))
    warnings += [] if has_off_time else [_NO_OFF_TIME]
    spectra, result = (replace(spectrum, warnings=tuple(warnings)),), counter.result()
    return Reduction(
        measurement=Measurement(
            name=path.name,
            spectra=spectra,
            distance_cm=detector.distance_cm,
            double_scatters=result.sample,
        ),
        detector=detector,
        events=result.found,
        lost={cut: result.by_cut[cut] for cut in CUTS[ACCEPTED + 1 :] if result.by_cut[cut]},
        neutrons=result.by_cut[CUTS[ACCEPTED]],
        live_time_s=live_time_s,
        live_time_origin="stated" if options.live_time_s else "recorded in the table",
        coincidences=result,
        warnings=tuple(warnings),
    )


def _detector(options: RunOptions) -> Detector:
    options.refuse_for("coincidences")
    detector = stated_detector(options.detector)
    if detector is None or len(detector.cells) < 2:
        raise MissingFactError(
            "is a table of coincidences; give its bars and their scintillators with --detector"
        )
    return with_options(Wiring.of(detector).detector, options)


def _spectrometer(detector: Detector, table: PairTable, pairs: Pairs) -> Spectrometer:
    settings = Wiring(detector).settings
    # Its authors may have cut the table, and each of the two hits at a light of its own.
    least = max(settings.threshold_mevee or 0, _LOWEST_MEVEE)
    first, second = np.fmax(np.fmin.reduce(pairs.light_mevee, axis=1), least).tolist()
    if table.is_ours and settings.threshold_mevee:
        first = second = least
    clocks = np.where(np.isin(np.arange(len(detector.cells)), pairs.cell), 0, -1).tolist()
    cells = _located(detector.cells, table, pairs)
    return array_spectrometer(cells, settings, clocks, (first, second), RECOIL_EDGES_MEVEE[-1])


def _with_off_time(pairs: Pairs, window_ns: float) -> Pairs:
    """Return the pairs with off-time ones added, if the table has late rows.

    Rows that are too late for any flight are accidentals. Copies stand for those on time.
    """
    late_ns = pairs.dt_ns - window_ns
    if np.count_nonzero(late_ns > 0) < _FEWEST_LATE:
        return pairs
    # Short of the table's end, which a few stray rows would put too far.
    span_ns = float(np.quantile(late_ns[late_ns > 0], 0.9))
    if span_ns < _NARROWEST_OFF_TIME * window_ns:
        return pairs
    rows, scale = (late_ns > 0) & (late_ns <= span_ns), window_ns / span_ns
    late = pairs.select(rows)
    copies = replace(late, dt_ns=scale * late_ns[rows], weight=-scale * late.weight)
    return pairs.followed_by(copies)


def _require_flights(by_cut: Ints) -> None:
    """Refuse a table with next to no flights, whose spectrum would say there are no neutrons."""
    if by_cut[ACCEPTED] < _LEAST_ACCEPTED_SHARE * by_cut.sum():
        raise InputError(
            f"only {by_cut[ACCEPTED]:,} of its {by_cut.sum():,} pairs can be neutrons (most: "
            f"{CUTS[by_cut.argmax()]}); check the units of dt_ns and light, or give --convert"
        )


def _pairs(table: PairTable, cells: Sequence[Cell]) -> Pairs:
    """Return a table's pairs, the earlier hit first, at a cell's centre if no place is given."""
    cell = _cells_of(table.bars, cells, table.is_ours)
    centres = np.array([each.position_cm for each in cells])[cell]
    place_cm = np.where(np.isnan(table.place_cm), centres, table.place_cm)
    _require_inside(place_cm - centres, cell, cells)
    swapped = table.dt_ns < 0
    light = np.where(np.isinf(table.light_mevee), np.nan, table.light_mevee)
    weight = np.ones(len(swapped))
    if table.off_time_weight is not None:
        weight = np.where(table.off_time_weight > 0, -table.off_time_weight, 1.0)
    return Pairs(
        cell=np.where(swapped, cell[::-1], cell),
        light_mevee=np.where(swapped, light[::-1], light),
        place_cm=np.where(swapped[:, None], place_cm[::-1], place_cm),
        dt_ns=np.nan_to_num(np.abs(table.dt_ns), posinf=0),
        weight=weight,
    )


def _located(cells: Sequence[Cell], table: PairTable, pairs: Pairs) -> list[Cell]:
    """Return the cells, with an error of position for each bar that the table places hits in."""
    located = list(cells)
    for index, cell in enumerate(cells):
        along_cm = pairs.place_cm[pairs.cell == index, cell.long_axis]
        is_stated = table.is_ours or (cell.bar and cell.bar.position_error_cm)
        if len(along_cm) and np.ptp(along_cm) > 0 and not is_stated:
            bar = BarFit(position_error_cm=_POSITION_ERROR * max(cell.extent_cm))
            located[index] = cell.model_copy(update={"bar": bar})
    return located


def _cells_of(bars: Floats, cells: Sequence[Cell], by_order: bool) -> Ints:
    """Return each bar's cell, by the number that ends its name if unique, or else by order."""
    endings = [re.search(r"\d{1,9}$", cell.name) for cell in cells]
    numbers = np.array([int(ending[0]) for ending in endings if ending])
    if by_order or len(set(numbers.tolist())) < len(cells):
        numbers = np.arange(len(cells))
    order = np.argsort(numbers)
    cell: Ints = order[numbers[order].searchsorted(bars).clip(max=len(cells) - 1)]
    if (unknown := numbers[cell] != bars).any():
        raise InputError(
            f"has hits in bar {bars[unknown][0]:g}, which is missing from the detector file"
        )
    return cell


def _require_inside(offset_cm: Floats, cell: Ints, cells: Sequence[Cell]) -> None:
    """Refuse a table whose hits lie outside their bars.

    Places in another unit, or bars numbered from another start, would give wrong energies.
    """
    reach_cm = 0.75 * np.array([each.extent_cm for each in cells])[cell] + 1
    outside = (np.abs(offset_cm) > reach_cm).any(axis=2)
    if outside.mean() > 0.1:
        raise InputError(
            f"{outside.mean():.0%} of its hits lie outside their bars, as in "
            f"{cells[cell[outside][0]].name}; check the units, the bars' numbers, and position_cm "
            "and size_mm in the detector file"
        )
