"""Finds the waveforms, the event list or the spectrum in named arrays, whatever held them."""

from dataclasses import replace

import numpy as np

from neutronid.core.options.read import ReadOptions
from neutronid.core.origin import Origin
from neutronid.core.runs import Run
from neutronid.formats.containers.container import Container
from neutronid.formats.contents import Contents
from neutronid.formats.lists.events import SAMPLE_PERIOD_NAMES, open_events, sample_period


def recognise(path: Origin, container: Container, options: ReadOptions) -> Contents:
    """Return what a container holds, or what the user must still say about it.

    Parameters
    ----------
    path
        A path, or data in memory.
    container
        The opened input.
    options
        What the user said about how to read it.
    """
    stated = [np.asarray(v) for name, v in container.attributes if name in SAMPLE_PERIOD_NAMES]
    run = open_events(path, container.format, container.source, options, sample_period(stated))
    return replace(run, warnings=container.warnings) if isinstance(run, Run) else run
