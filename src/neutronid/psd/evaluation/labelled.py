"""Measured pulses with what is known of their particles, to train on and to judge by."""

from dataclasses import dataclass, replace

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints, select_rows
from neutronid.core.detector.bands import Bands
from neutronid.core.detector.layout import Channel
from neutronid.core.events import Waveforms
from neutronid.psd.bands.probability import cut_quality, neutron_log_odds
from neutronid.pulses.measuring import Profiles, PulseMeter

_SLICE_WIDTH = 0.15
"""The width in log size, and below the fewest gammas, of a slice in which a gamma run is scaled.
Both are judgements between resolution and counting error."""
_FEWEST_GAMMAS = 20
_FAINT_MERIT = 1.1
"""Pulses count as faint below this figure of merit. It is a choice of presentation."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Pulses:
    """Unflagged events of one channel."""

    event_index: Ints
    record: Ints
    """Each one's row among the records that were measured."""
    size: Floats
    """On the axis of the bands."""
    light_mevee: Floats | None
    psd: Floats
    profiles: Profiles | None
    weights: Floats
    """(events, 2): as a gamma and as a neutron."""

    @property
    def labels(self) -> Floats:
        """The weights in the shape (2, events)."""
        return self.weights.T

    def select(self, rows: Bools | Ints) -> "Pulses":
        """Return some of the events.

        Parameters
        ----------
        rows
            A mask or the indices of the events to keep.
        """
        profiles = self.profiles and self.profiles.select(rows)
        return replace(self, **select_rows(self, rows), profiles=profiles)

    def half(self, parity: int) -> "Pulses":
        """Return the even or the odd events.

        Parameters
        ----------
        parity
            0 for even event numbers, and 1 for odd ones.
        """
        return self.select(np.flatnonzero(self.event_index % 2 == parity))

    def log_odds(self, bands: Bands) -> Floats:
        """Return each event's log odds of being a neutron, by its PSD value.

        Parameters
        ----------
        bands
            The channel's fitted bands.
        """
        return neutron_log_odds(bands, self.size, self.psd, np.zeros(len(self.psd), np.uint16))[0]


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelledChannel:
    """One channel's bands, with its pulses to train on and to judge by."""

    channel: Channel
    bands: Bands
    """With both bands."""
    meter: PulseMeter | None
    pool: Pulses
    """A sample of the run, with its kSigma labels."""
    labelled: Pulses
    """The pool itself, where there are no other labels."""
    records: list[Waveforms]
    """Those of ``labelled``."""

    @property
    def faint_below(self) -> float:
        """The size below which the bands overlap, but for a fair share of events on each side."""
        knots = np.array(self.bands.knots)
        is_apart = cut_quality(self.bands, knots).figure_of_merit >= _FAINT_MERIT
        boundary = knots[is_apart.argmax()] if is_apart.any() else np.inf
        return float(np.clip(boundary, *np.quantile(self.labelled.size, [0.15, 0.6])))


def gamma_run_weights(size: Floats, is_gamma_run: Bools, bands: Bands) -> Floats:
    """Return weights (events, 2) that make a neutron sample of a mixed run less a gamma run.

    In each slice, the gamma run is scaled to the gammas that the bands find in the mixed one, so
    that the two runs' spectra tell a classifier nothing. Sizes that it lacks get no weight.

    Parameters
    ----------
    size
        Pulse sizes on the axis of the bands: charge in ADC units, or light in MeVee.
    is_gamma_run
        Which events come from the gamma run.
    bands
        The bands of the mixed run.
    """
    index = (np.log(size / size.min()) / _SLICE_WIDTH).astype(np.intp)
    gammas = np.bincount(index, is_gamma_run)
    mixed_gammas = np.bincount(index, ~is_gamma_run * (1 - bands.at(bands.neutron_share, size)))
    gamma = is_gamma_run * (mixed_gammas / np.maximum(gammas, 1))[index]
    weights = np.column_stack([gamma, ~is_gamma_run - gamma])
    return np.asarray(weights * (gammas >= _FEWEST_GAMMAS)[index, None])
