"""The pass that counts the pairs and triples of a run whose spectra need no coincidences."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from neutronid.coincidences.bars.fit import Cells
from neutronid.coincidences.building.order import BEGINNING_PS, END_PS, Stretch
from neutronid.coincidences.building.wiring import Wiring
from neutronid.coincidences.multiplicity.counting import PairCounter
from neutronid.coincidences.timeline import Timeline
from neutronid.core.coincidences import Columns, PairCounts
from neutronid.core.errors import FitError
from neutronid.core.progress import Progress
from neutronid.psd.bands.fit import PsdSample, fit_bands
from neutronid.psd.bands.probability import neutron_log_odds, probability_of
from neutronid.reduction.exposure.cells import cells_by_channel
from neutronid.reduction.fitting.fit import DetectorFit
from neutronid.reduction.streaming.stream import Streamed
from neutronid.reduction.summary import Summary

FEW_HITS = 300
"""A cell with fewer may not show its PSD bands. This is a judgement."""
_ANY_LIGHT = 0.0, 100.0


def pairs_of_channels(
    summary: Summary, fitted: DetectorFit, streamed: Streamed, progress: Progress
) -> PairCounts | None:
    """Return the pairs among the channels of a recoil spectrum, or None if they can have none.

    Parameters
    ----------
    summary
        The run's recoil spectrum, with the channels that gave it.
    fitted
        The detector as it was fitted to the run.
    streamed
        The stored parts and the tallies of the first pass.
    progress
        Called with the task's name, the steps done and their number.
    """
    reduction = summary.reduction
    band = next((each.usable_band for each in reduction.measurement.spectra), None)
    by_channel = cells_by_channel(fitted.detector, streamed.tallies, streamed.tallies)
    counted = [index for index, key in enumerate(by_channel) if band and key in summary.counted]
    wired = tuple(cell.model_copy(update={"channels": (key,)}) for key, cell in by_channel.items())
    cells = Cells(Wiring.of(fitted.detector.model_copy(update={"cells": wired})), fitted, {})
    timeline = Timeline.of_parts(streamed.segments)
    counter = count_pairs(timeline, cells, counted, band or _ANY_LIGHT, progress)
    return counter.result(reduction.live_time_s) if counter else None


def count_pairs(
    timeline: Timeline,
    cells: Cells,
    counted: Collection[int],
    light_mevee: tuple[float, float],
    progress: Progress,
) -> PairCounter | None:
    """Go through a run in order of time, and return its counter; None if no cells share a clock.

    Parameters
    ----------
    timeline
        The run.
    cells, counted
        The fitted cells, and the indices of those that tell neutrons from gammas.
    light_mevee
        The least and the most light of a hit.
    progress
        Called with the task's name, the steps done and their number.
    """
    is_sparse = timeline.events < FEW_HITS * len(cells.working)
    is_pooled = is_sparse and 2 * len(counted) < len(cells.working)
    if len(cells.working if is_pooled else counted) < 2 or not timeline.is_stamped:
        return None
    timeline = timeline.at_the_hits()
    stamped = timeline.sample(cells.wiring)
    cells = replace(cells, wiring=cells.wiring.with_triggers(stamped))
    wiring, hits = cells.wiring, cells.sample_hits(stamped)
    if is_pooled:
        hits, counted, light_mevee = _classified_together(hits), cells.working, _ANY_LIGHT
    counter = PairCounter.fit(wiring.cells, counted, hits, light_mevee, wiring.detector.distance_cm)
    if counter and (is_pooled or timeline.is_all_sampled):
        counter.is_pooled = is_pooled
        counter.add(hits, Stretch(hits, BEGINNING_PS, END_PS))
    elif counter:
        for stretch in timeline.stretches(wiring, counter.reach_ns, progress, "Counting pairs"):
            counter.add(cells.hits(stretch.events), stretch)
    return counter


def with_pairs(summary: Summary, pairs: PairCounts | None) -> Summary:
    """Return a summary whose measurement holds some pairs.

    Parameters
    ----------
    summary, pairs
        Both of one run.
    """
    measurement = replace(summary.reduction.measurement, pairs=pairs)
    return replace(summary, reduction=replace(summary.reduction, measurement=measurement))


def _classified_together(hits: Columns) -> Columns:
    """Return hits classified by one pair of bands for all cells; unclassified if there is none."""
    unclassified = hits | {"p_neutron": np.full(len(hits["psd"]), np.nan)}
    sample = PsdSample("light_mevee", hits["light_mevee"], hits["psd"])
    try:
        bands = fit_bands(sample.select(sample.usable & (hits["flags"] == 0)))
    except FitError:
        return unclassified
    log_odds, flags = neutron_log_odds(bands, sample.size, sample.psd, hits["flags"].copy())
    return hits | {"p_neutron": probability_of(log_odds), "flags": flags}
