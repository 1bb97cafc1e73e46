"""Opens an input as the options ask, and loads its waveforms for a caller who wants them whole."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from neutronid.core.errors import InputError, concerning
from neutronid.core.events import Waveforms
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.runs import Run
from neutronid.core.spectra import Spectrum
from neutronid.formats.contents import Histograms
from neutronid.formats.opening import open_contents, run_or_spectrum
from neutronid.reduction.fitting.setup import known_detector
from neutronid.reduction.selection import Selection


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
        contents = open_contents(whole, options)
        if isinstance(contents, Histograms) and (options.calibration or options.detector):
            # Late, so that other spectra do not wait for the fits to load.
            from neutronid.measurement.spectrum_scale import calibrated_spectrum

            return calibrated_spectrum(path, contents, options)
        if isinstance(contents, Spectrum) and options.calibration:
            options.refuse_for("spectrum")
        opened = run_or_spectrum(whole, contents, options)
        if not (isinstance(opened, Run) and options.scheduler):
            return opened
        if not opened.files:
            raise InputError("is out of reach of a cluster's workers; leave out --scheduler")
        return replace(opened, path=path)


def load_waveforms(path: Origin, options: RunOptions) -> Waveforms:
    """Return the selected records of a run, copied into memory.

    Parameters
    ----------
    path
        A raw run.
    options
        How to read it, and which events and channels to take.
    """
    run = open_path(path, options)
    with concerning(path):
        if not (isinstance(run, Run) and run.samples_per_event):
            raise InputError("holds no waveforms")
        selection = Selection(run, options)
        batches = [
            # Copied at once, since each view of a mapped file keeps that file open.
            replace(batch, samples=np.array(batch.samples))
            for batch in selection.batches(selection.span)
            if isinstance(batch, Waveforms) and len(batch)
        ]
        if not batches:
            raise InputError("no waveform is left by --channel, --events and --time-s")
        if len(lengths := sorted({batch.samples.shape[1] for batch in batches})) > 1:
            raise InputError(
                f"has records of {lengths[0]} and of {lengths[-1]} samples, which do not make one "
                "array; take those of one length with --channel or --events"
            )
        whole = batches[0].followed_by(*batches[1:]) if batches[1:] else batches[0]
        sample_ns = known_detector(run, options).sample_ns
        return replace(whole, sample_ns=sample_ns, adc_bits=run.adc_bits)
