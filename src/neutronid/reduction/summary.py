"""A streamed run's tallies to its spectra, its losses and its maps."""

from dataclasses import dataclass, replace

import numpy as np

from neutronid.core.detector.bands import PsdMap
from neutronid.core.detector.layout import Channel
from neutronid.core.errors import FitError, MissingFactError, NeutronidError
from neutronid.core.flags import FLAG_MEANINGS
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.psd.bands.probability import band_curves
from neutronid.pulses.survey import OnlyNoiseError
from neutronid.reduction.drift.summary import check_steady_gain
from neutronid.reduction.exposure.cells import counted_cells
from neutronid.reduction.exposure.live_time import determine_live_time
from neutronid.reduction.fitting.fit import DetectorFit
from neutronid.reduction.fitting.screening import NOT_JUDGED
from neutronid.reduction.result import GAMMAS, UNCLASSIFIED, Reduction
from neutronid.reduction.selection import Selection
from neutronid.reduction.spectrum.recoil import (
    ChannelRecoil,
    channel_recoil,
    count_neutrons,
    recoil_spectrum,
)
from neutronid.reduction.spectrum.tally import Tally, map_edges
from neutronid.reduction.streaming.stream import Tallies

NO_SPECTRUM = "There is no spectrum"


@dataclass(frozen=True, eq=False)
class Summary:
    """A run's reduction, with the reason if it gave no spectrum."""

    reduction: Reduction
    obstacle: NeutronidError | None
    """Why there is no spectrum, if there is none."""
    counted: tuple[tuple[int, int], ...] = ()
    """The (board, channel) of each channel in the recoil spectrum."""


def summarise(selection: Selection, fit: DetectorFit, tallies: Tallies) -> Summary:
    """Return the recoil spectrum, live time, losses and PSD maps of a streamed run.

    A channel that can give no spectrum is left out, with a warning.

    Parameters
    ----------
    selection
        The run, and the events of it that were asked for.
    fit
        The detector as it was fitted to the run.
    tallies
        The histograms of each channel or bar, by (board, channel).
    """
    channels = {
        address: fit.detector.channel_at(address) or Channel(board=address[0], channel=address[1])
        for address in sorted(tallies)
    }
    recoils: dict[tuple[int, int], ChannelRecoil] = {}
    obstacles = dict(fit.obstacles)
    for address, channel in channels.items():
        try:
            # A jump is named before a misfit of pulse shapes, which it may have caused.
            if not isinstance(obstacles.get(address), MissingFactError):
                check_steady_gain(tallies[address], selection.run.first_time_ps)
            if address not in obstacles:
                recoils[address] = channel_recoil(channel, tallies[address], fit.detector.sample_ns)
        except NeutronidError as error:
            obstacles[address] = error
    clocks = {address: tallies[address].clock for address in recoils or tallies}
    live_time = determine_live_time(selection.run, selection.options, clocks)
    warnings = [*selection.run.warnings, *fit.warnings, *live_time.warnings]
    spectra: tuple[Spectrum, ...] = ()
    # A fact that one channel lacks is of more use than the news that another holds only noise.
    causes = sorted(
        obstacles.values(),
        key=lambda error: isinstance(error, OnlyNoiseError) - isinstance(error, MissingFactError),
    )
    obstacle = None if recoils else causes[0]
    left_out: list[str] = []
    for address, cause in obstacles.items() if len(channels) > 1 else ():
        label, content = channels[address].label, fit.neutron_content.get(address, NOT_JUDGED)
        warning = f"{label.capitalize()} is left out of the spectrum: {cause}."
        warnings.append(f"{warning} It {content}." if content else warning)
        left_out += [f"{label} is left out, and {content}"] if content else []
    if recoils:
        if all((bands := channels[address].bands) and not bands.neutron for address in recoils):
            warnings.append(
                "The run shows no neutron band, so neutron acceptance is assumed: that of a "
                "scintillator with working pulse-shape discrimination."
            )
        try:
            spectrum = recoil_spectrum(list(recoils.values()), live_time.seconds)
            blind_spots = (*spectrum.blind_spots, *selection.run.blind_spots, *fit.blind_spots)
            blind_spots = tuple(dict.fromkeys([*blind_spots, *left_out]))
            cells, idle = counted_cells(fit.detector, recoils, tallies)
            spectrum = replace(spectrum, cells=cells, idle_cells=idle, blind_spots=blind_spots)
            spectra = (replace(spectrum, warnings=tuple(dict.fromkeys(warnings))),)
        except FitError as error:
            obstacle = error
    if obstacle:
        warnings.append(f"{NO_SPECTRUM}: {obstacle}.")
    reduction = Reduction(
        measurement=Measurement(
            name=selection.run.path.resolve().name,
            spectra=spectra,
            distance_cm=fit.detector.distance_cm,
        ),
        detector=fit.detector,
        events=sum(tally.events for tally in tallies.values()),
        lost=_losses(tallies),
        neutrons=sum(tally.neutrons for tally in tallies.values()),
        neutron_count=count_neutrons(spectra[0]) if spectra else None,
        live_time_s=live_time.seconds,
        live_time_origin=live_time.origin,
        psd_maps=tuple(filter(None, (_psd_map(channels[key], tallies[key]) for key in channels))),
        edge_fits=fit.edge_fits,
        warnings=tuple(dict.fromkeys(warnings)),
    )
    return Summary(reduction, obstacle, tuple(recoils))


def _losses(tallies: Tallies) -> dict[str, int]:
    """Return the events lost at each cut, charging each to the first that it fails."""
    left = np.sum([tally.by_flags for tally in tallies.values()], axis=0)
    lost = {}
    for flag, meaning in FLAG_MEANINGS.items():
        fails = np.arange(len(left)) & flag != 0
        lost[meaning] = int(left[fails].sum())
        left[fails] = 0
    classified = sum(tally.classified for tally in tallies.values())
    lost[UNCLASSIFIED] = int(left[0]) - classified
    lost[GAMMAS] = classified - sum(tally.neutrons for tally in tallies.values())
    return {cut: events for cut, events in lost.items() if events}


def _psd_map(channel: Channel, tally: Tally) -> PsdMap | None:
    if not channel.bands:
        return None
    axis = channel.bands.axis
    size_edges, psd_edges = map_edges(channel.bands)
    curves = band_curves(channel.bands, np.sqrt(size_edges[1:] * size_edges[:-1]))
    if axis == "charge" and channel.calibration:
        light_edges = channel.calibration.light_mevee(size_edges, 0.5)
        if light_edges[0] > 0:
            axis, size_edges = "light_mevee", light_edges
    return PsdMap(
        label=channel.label.capitalize(),
        axis=axis,
        size_edges=size_edges,
        psd_edges=psd_edges,
        counts=tally.psd_map.astype(np.float64),
        method=channel.classifier.method if channel.classifier else "bands",
        curves=curves,
    )
