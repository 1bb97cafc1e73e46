"""Gives a pulse-height spectrum the energy scale of check-source spectra."""

from dataclasses import replace

from neutronid.core.errors import InputError
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.runs import Run
from neutronid.core.spectra import Spectrum
from neutronid.formats.columns import conversion_for
from neutronid.formats.contents import Histograms
from neutronid.formats.opening import run_or_spectrum
from neutronid.reduction.fitting.channel_sample import ChannelSample
from neutronid.reduction.fitting.charge_scale import SPECTRUM_CHANNELS
from neutronid.reduction.fitting.check_sources import CheckRuns
from neutronid.reduction.fitting.check_spectra import as_charges
from neutronid.reduction.fitting.fit import with_scale
from neutronid.reduction.fitting.setup import known_channel, known_detector


def calibrated_spectrum(path: Origin, file: Histograms, options: RunOptions) -> Run | Spectrum:
    """Return a file's spectrum on the scale of ``calibration``, or of a detector made from spectra.

    Without either, or with a scale that the user states, it is read as it would be alone.

    Parameters
    ----------
    path
        A path, or data in memory.
    file
        The spectra there.
    options
        What the user has stated about it.
    """
    is_stated = conversion_for("light_mevee", options)
    if is_stated and options.calibration:
        raise InputError("has its scale from --convert light_mevee, so leave out --calibration")
    detector = known_detector(Run(path=path, format="", files=(), segments=()), options)
    stored = [
        channel
        for channel in detector.channels
        if channel.calibration and SPECTRUM_CHANNELS in channel.calibration.gain_settings
    ]
    if is_stated or not (options.calibration or len(stored) == 1):
        return run_or_spectrum(path, file, options)
    checks = CheckRuns.open(options)
    if checks and not all(each.is_spectrum for each in checks.start):
        raise InputError(
            "is a spectrum, so its check sources must be spectra from the same analyser: the "
            "charges of events need not be its channels"
        )
    run, sample = as_charges(path, file, options)
    ((address, batches),) = sample.items()
    channel = known_channel(detector, address, options)
    if not checks:
        channel = channel.model_copy(update={"calibration": stored[0].calibration})
    fit = with_scale(ChannelSample(run, batches, channel, None), checks)
    scale = fit.channel.calibration
    assert scale
    conversions = {
        **options.conversions,
        "light_mevee": (scale.mevee_per_charge, scale.offset_mevee),
    }
    spectrum = run_or_spectrum(path, file, replace(options, conversions=conversions))
    assert isinstance(spectrum, Spectrum)
    warnings = (*spectrum.warnings, *fit.warnings)
    return replace(spectrum, resolution=scale.resolution, warnings=warnings)
