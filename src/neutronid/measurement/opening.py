"""Opens the input of a command, for this process or for a cluster."""

from dataclasses import replace
from pathlib import Path

from neutronid.core.errors import InputError, concerning
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.runs import Run
from neutronid.core.spectra import Spectrum
from neutronid.formats.opening import open_input


def open_path(path: Origin, options: RunOptions) -> Run | Spectrum:
    """Return the run or the spectrum, in a form that a cluster's workers can read too.

    Parameters
    ----------
    path
        The input.
    options
        How to read it, and whether there is a cluster.
    """
    with concerning(path):
        # Workers have working folders of their own, so they need the whole path.
        whole = path.absolute() if options.scheduler and isinstance(path, Path) else path
        opened = open_input(whole, options)
        if not (isinstance(opened, Run) and options.scheduler):
            return opened
        if not opened.files:
            raise InputError("is out of reach of a cluster's workers; leave out --scheduler")
        return replace(opened, path=path)
