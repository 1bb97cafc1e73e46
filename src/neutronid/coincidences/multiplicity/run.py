"""The pass that counts the pairs and triples of a run whose spectra need no coincidences."""

from collections.abc import Collection
from dataclasses import replace

from neutronid.coincidences.bars.fit import Cells
from neutronid.coincidences.building.order import BEGINNING_PS, END_PS, Stretch
from neutronid.coincidences.building.wiring import Wiring
from neutronid.coincidences.multiplicity.counting import PairCounter
from neutronid.coincidences.timeline import Timeline
from neutronid.core.coincidences import PairCounts
from neutronid.core.progress import Progress
from neutronid.reduction.exposure.cells import cells_by_channel
from neutronid.reduction.fitting.fit import DetectorFit
from neutronid.reduction.streaming.stream import Streamed
from neutronid.reduction.summary import Summary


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
    if len(summary.counted) < 2 or band is None or not streamed.segments:
        return None
    by_channel = cells_by_channel(fitted.detector, summary.counted, streamed.tallies)
    wired = tuple(cell.model_copy(update={"channels": (key,)}) for key, cell in by_channel.items())
    cells = Cells(Wiring.of(fitted.detector.model_copy(update={"cells": wired})), fitted, {})
    timeline = Timeline.of_parts(streamed.segments)
    counter = count_pairs(timeline, cells, range(len(wired)), band, progress)
    return counter and counter.result(reduction.live_time_s)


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
    if len(counted) < 2 or not timeline.is_stamped:
        return None
    timeline = timeline.at_the_hits()
    stamped = timeline.sample(cells.wiring)
    cells = replace(cells, wiring=cells.wiring.with_triggers(stamped))
    wiring, hits = cells.wiring, cells.sample_hits(stamped)
    counter = PairCounter.fit(wiring.cells, counted, hits, light_mevee, wiring.detector.distance_cm)
    if counter and timeline.is_all_sampled:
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
