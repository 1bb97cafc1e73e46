"""Carries charges and calibrations between runs whose digitizer settings differ."""

from collections.abc import Mapping

from neutronid.core.detector.layout import Channel
from neutronid.core.errors import InputError
from neutronid.formats.compass.settings import ENERGY_CHANNELS, PEDESTAL, energy_channels
from neutronid.reduction.fitting.channel_sample import ChannelSample

SPECTRUM_CHANNELS, OWN_AXIS = "spectrum channels", "its own axis"
"""The gain setting that marks charges as the channels of a spectrum, and its value for a
histogram whose bins are not numbered one by one."""
_AS_CHANNELS = (
    "The scale comes from a spectrum, whose channels are taken to be the list's charges. It is "
    "wrong if the spectrum was saved with other bins."
)
_UNRECORDED = (
    "The detector file does not say at which 'Energy N channels' it was calibrated, so the run's "
    "{channels} is assumed. If that setting has changed since, calibrate again."
)


def gain_settings_of(sample: ChannelSample) -> dict[str, str]:
    """Return the digitizer settings under which a channel's charges were taken.

    Our own events keep them in the calibration that they were made with.

    Parameters
    ----------
    sample
        One channel's share of a run's sample.
    """
    made_by = sample.run.detector and sample.run.detector.channel_at(sample.stated.address)
    source = made_by.calibration if made_by and made_by.calibration else sample.settings
    return dict(source.gain_settings)


def total_gate_ns(sample: ChannelSample) -> tuple[float, float] | None:
    """Return the gate that gave a channel's charges, or None for a board's own charges.

    Parameters
    ----------
    sample
        One channel's share of a run's sample.
    """
    gates = sample.channel.gates
    return gates.total_ns if gates and is_ours(sample) else None


def is_ours(sample: ChannelSample) -> bool:
    """Return whether a channel's charges may come from our own pass over waveforms.

    Parameters
    ----------
    sample
        One channel's share of a run's sample.
    """
    return sample.has_waveforms or sample.run.detector is not None


def on_scale_of(measured: ChannelSample, other: ChannelSample) -> ChannelSample:
    """Return another run's events with their charges in the units of the measurement.

    Parameters
    ----------
    measured
        The measurement.
    other
        The same channel of a check-source or gamma run.

    Raises
    ------
    InputError
        If the two differ in a gate or a gain, whose effect is not known exactly.
    """
    factor = _charge_factor(measured, total_gate_ns(other), gain_settings_of(other))
    if factor == 1:
        return other
    _require_rescaled(other)
    return other.rescaled(factor)


def stored_calibration(measured: ChannelSample) -> tuple[Channel, tuple[str, ...]]:
    """Return the channel with its stored calibration and bands in the units of the run's charges.

    Parameters
    ----------
    measured
        The measurement, with what the detector file says of its channel.

    Returns
    -------
    The channel, and warnings about settings that the detector file does not record.

    Raises
    ------
    InputError
        If the calibration does not hold for this run.
    """
    channel, ours = measured.channel, gain_settings_of(measured)
    if not (calibration := channel.calibration):
        return channel, ()
    theirs = calibration.gain_settings
    if SPECTRUM_CHANNELS in theirs and SPECTRUM_CHANNELS not in ours:
        return channel, check_against_spectrum(measured, theirs)
    factor = _charge_factor(measured, calibration.gate_ns, theirs)
    # Release 0.1.0 recorded neither of these settings, and left the pedestal in the charges.
    if theirs and PEDESTAL not in theirs and ours.get(PEDESTAL) == "true":
        raise InputError(
            f"the run has {PEDESTAL} = true, and the detector file does not say whether its "
            "calibration includes that pedestal; calibrate again with --calibration NUCLIDE=PATH"
        )
    if theirs and ENERGY_CHANNELS not in theirs and (channels := energy_channels(ours)):
        return channel, (_UNRECORDED.format(channels=channels),)
    if factor == 1:
        return channel, ()
    edges = tuple(
        edge.model_copy(
            update={"charge": edge.charge * factor, "charge_error": edge.charge_error * factor}
        )
        for edge in calibration.edges
    )
    calibration = calibration.model_copy(
        update={
            "mevee_per_charge": calibration.mevee_per_charge / factor,
            "edges": edges,
            "gain_settings": theirs | ours,
        }
    )
    bands = channel.bands
    if bands and bands.axis == "charge":
        bands = bands.model_copy(update={"knots": tuple(knot * factor for knot in bands.knots)})
    return channel.model_copy(update={"calibration": calibration, "bands": bands}), ()


def check_against_spectrum(measured: ChannelSample, theirs: Mapping[str, str]) -> tuple[str, ...]:
    """Refuse events whose charges cannot be a spectrum's channels, and warn of any others.

    Parameters
    ----------
    measured
        The measurement.
    theirs
        The gain settings of the check source. Nothing is checked unless it is a spectrum, and the
        measurement is not.
    """
    ours, channels = gain_settings_of(measured), theirs.get(SPECTRUM_CHANNELS)
    if channels is None or SPECTRUM_CHANNELS in ours:
        return ()
    if is_ours(measured):
        cause = "its charges are summed from waveforms"
    elif ours.get(PEDESTAL) == "true":
        cause = f"it has {PEDESTAL} = true"
    elif channels.isdigit() and (stated := energy_channels(ours)) not in (None, int(channels)):
        cause = f"it has {stated} channels, and the spectrum {channels}"
    elif (
        channels.isdigit()
        and measured.charge is not None
        and (measured.charge[measured.flags == 0] > int(channels)).any()
    ):
        cause = f"its charges run past the spectrum's {channels} channels"
    else:
        return (_AS_CHANNELS,)
    raise InputError(
        f"the scale of a check-source spectrum does not hold for this run: {cause}; "
        "calibrate with the check source's events"
    )


def _charge_factor(
    measured: ChannelSample, gate_ns: tuple[float, float] | None, theirs: Mapping[str, str]
) -> float:
    """Return the run's charge for a pulse that gave a charge of 1 under other settings."""
    if gate_ns != (run_gate_ns := total_gate_ns(measured)):
        held, found = (
            f"a gate from {gate[0]:g} to {gate[1]:g} ns" if gate else "the board's own charges"
            for gate in (gate_ns, run_gate_ns)
        )
        raise InputError(f"the calibration holds for {held}, but the run has {found}")
    ours = gain_settings_of(measured)
    now, then = energy_channels(ours), energy_channels(theirs)
    factor = now / then if now and then else 1.0
    # The reader has taken the pedestal out.
    applied = {PEDESTAL, ENERGY_CHANNELS} if factor != 1 else {PEDESTAL}
    for name, value in ours.items():
        if name not in applied and theirs.get(name, value) != value:
            raise InputError(
                f"the calibration was taken with {name} = {theirs[name]}, but the run with "
                f"{value}; calibrate again with the run's settings"
            )
    if factor != 1:
        _require_rescaled(measured)
    return factor


def _require_rescaled(sample: ChannelSample) -> None:
    """Refuse a list whose charges are not the channels that its settings speak of.

    That holds for charges beyond the last channel, and may hold for a list without a short gate,
    whose one column can be CoMPASS's calibrated energy.
    """
    channels, gates = energy_channels(gain_settings_of(sample)), sample.psd_sample(None)
    if not channels or gates is None or (gates.size > channels).any():
        raise InputError(
            f"the run and its calibration differ in {ENERGY_CHANNELS} ('Energy N channels'), and "
            f"the charges in {sample.run.path.name} are not known to follow that setting; "
            "calibrate again with the run's settings"
        )
