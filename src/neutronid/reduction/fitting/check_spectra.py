"""A pulse-height spectrum as a list of charges, so that it calibrates as a run of events does."""

from dataclasses import replace

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.events import Events
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.runs import ChannelSettings, Run
from neutronid.formats.contents import Contents, Histogram, Histograms, Unresolved
from neutronid.formats.memory import files_among
from neutronid.formats.opening import open_contents
from neutronid.formats.spectra.event_counts import doubt_of_scale
from neutronid.reduction.fitting.charge_scale import OWN_AXIS, SPECTRUM_CHANNELS
from neutronid.reduction.selection import Sample

SPECTRUM_FORMAT = "check-source spectrum"
_MOST_EVENTS = 1 << 20
"""With more, the error of an edge is all that of its model."""
_LIKE_NEIGHBOURS = 0.5
"""The correlation of each value with the next is near 1 in a spectrum, and near 0 in a list."""


def open_check_source(path: Origin, options: RunOptions) -> Contents:
    """Return what a check source's file holds. A lone column is a spectrum if it runs smoothly.

    Parameters
    ----------
    path
        A path, or data in memory.
    options
        What the user said about how to read it.
    """
    contents = open_contents(path, options)
    if not (isinstance(contents, Unresolved) and len(contents.columns) == 1):
        return contents
    try:
        counted = open_contents(path, replace(options, columns={"counts": contents.columns[0]}))
    except InputError:
        return contents
    if isinstance(counted, Histograms):
        counts = counted.histograms[0].counts
        if np.mean(np.diff(counts) ** 2) < 2 * (1 - _LIKE_NEIGHBOURS) * counts.var():
            return counted
    return contents


def as_charges(path: Origin, file: Histograms, options: RunOptions) -> tuple[Run, Sample]:
    """Return a spectrum as a run with one event for each count, whose charge is its channel.

    Parameters
    ----------
    path
        A path, or data in memory.
    file
        The spectra there.
    options
        Which of them is meant, and the digitizer channel that it stands for.
    """
    # The scale is what is sought, and a check source gives gammas.
    stated = replace(options, neutrons_only=True, conversions={"light_mevee": (1.0, 0.0)})
    histogram = file.chosen(options)
    if need := "; ".join(file.needs(stated)) or doubt_of_scale(histogram.counts, options):
        raise MissingFactError(need)
    if histogram.counts.min() < 0:
        raise InputError("has counts below zero; give the spectrum with its background left in")
    edges, random = _channel_edges(histogram), np.random.default_rng(0)
    share = _MOST_EVENTS / max(histogram.counts.sum(), _MOST_EVENTS)
    counts = random.binomial(np.rint(histogram.counts).astype(np.int64), share)
    bins, widths = np.repeat(np.arange(len(counts)), counts), np.diff(edges)
    # Equal bins are spread by the fit, which allows for the blur of that.
    places = 0.5 if np.allclose(widths, widths[0]) else random.random(len(bins))
    zeros, channel = np.zeros(len(bins), np.uint16), min(options.channel, default=0)
    events = Events(
        event_index=np.arange(len(bins)),
        board=zeros,
        channel=zeros + channel,
        flags=zeros,
        time_ps=None,
        charge=edges[bins] + places * widths[bins],
    )
    # An analyser's range is a power of two, though a file may leave out its last empty channels.
    is_numbered = np.allclose(widths, 1)
    channels = str(1 << (round(edges[-1]) - 2).bit_length()) if is_numbered else OWN_AXIS
    run = Run(
        path=path,
        format=SPECTRUM_FORMAT,
        files=tuple(files_among(path)),
        segments=(),
        channels={(0, channel): ChannelSettings(gain_settings={SPECTRUM_CHANNELS: channels})},
    )
    return run, {(0, channel): [events]}


def _channel_edges(histogram: Histogram) -> Floats:
    channels = np.arange(len(histogram.counts) + 1.0)
    return channels if histogram.raw_edges is None else histogram.raw_edges
