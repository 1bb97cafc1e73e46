"""Start-stop time of flight (arXiv:2506.13802, section 5): windows, energies and tags."""

from dataclasses import dataclass

import numpy as np

from neutronid.core import coincidences as cuts
from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.coincidences import Energies, Pairs, Tags
from neutronid.core.detector.spectrometer import TimeOfFlight
from neutronid.core.flags import Flag
from neutronid.core.spectra import TOF_EDGES_MEV
from neutronid.physics.kinematics import flight_energy_mev, flight_time_ns
from neutronid.physics.neutrons import LIGHT_SPEED_CM_NS

GAMMA_TAG, NEUTRON_TAG, OFF_TIME, NO_TAG = range(4)
_TAG_STEPS = 200
"""The neutron window's ends are tried at every half percent of the pairs."""


@dataclass(frozen=True, kw_only=True, eq=False)
class FlightWindows:
    """The paths and windows of a start-stop run. Times are in ns after each stop's gamma flash."""

    settings: TimeOfFlight
    flash_ns: Floats
    """Stop less start, for each cell; NaN for those that are left out."""
    path_cm: Floats
    """For each cell; NaN where it is unknown."""
    light_mevee: tuple[float, float] | None
    psd_from_mevee: Floats
    """For each cell: dimmer stops count whatever their shape, since PSD would lose neutrons."""
    gamma_ns: tuple[float, float]
    neutron_ns: tuple[float, float]
    off_time_ns: tuple[float, float]
    """Where only accidentals can be; empty if the run recorded no such times."""
    latest_ns: float

    def after_flash_ns(self, pairs: Pairs) -> Floats:
        """Return the time of each pair's stop after its cell's gamma flash.

        Parameters
        ----------
        pairs
            The coincidences.
        """
        return np.asarray(pairs.dt_ns - self.flash_ns[pairs.cell[1]])

    def regions(self, pairs: Pairs) -> Ints:
        """Return each pair's window: `GAMMA_TAG`, `NEUTRON_TAG`, `OFF_TIME` or `NO_TAG`.

        A pair whose start is outside its gate, or whose stop is flagged, has no tag.

        Parameters
        ----------
        pairs
            The coincidences.
        """
        time_ns = self.after_flash_ns(pairs)
        windows = self.gamma_ns, self.neutron_ns, self.off_time_ns
        inside = [(time_ns >= low) & (time_ns < high) for low, high in windows]
        is_good = gated(pairs, self.settings) & (pairs.details["flags"][1] == 0)
        return np.where(is_good, np.select(inside, range(len(inside)), NO_TAG), NO_TAG)

    @property
    def off_time_weights(self) -> Floats:
        """The accidentals in the gamma and the neutron window, for each off-time event."""
        gamma, neutron, off = np.diff([self.gamma_ns, self.neutron_ns, self.off_time_ns]).ravel()
        return np.array([gamma / (off or np.inf), neutron / (off or np.inf)])

    def tags(self, pairs: Pairs) -> Tags:
        """Return the stops that their flight times label as gammas or neutrons.

        Parameters
        ----------
        pairs
            The coincidences.
        """
        regions, index = self.regions(pairs), pairs.details["event_index"][1]
        tagged, off = regions <= NEUTRON_TAG, index[regions == OFF_TIME]
        return Tags(
            event_index=np.r_[index[tagged], off, off],
            label=np.r_[regions[tagged], np.repeat([0, 1], len(off))].astype(np.int8),
            weight=np.r_[np.ones(tagged.sum()), -self.off_time_weights.repeat(len(off))],
        )

    def stop_cuts(self, pairs: Pairs) -> Ints:
        """Return the first cut that each pair fails, of those that do not depend on its time.

        These cuts hold for accidentals too.

        Parameters
        ----------
        pairs
            The coincidences.
        """
        low, high = self.light_mevee or (-np.inf, np.inf)
        light = pairs.light_mevee[1]
        failures = {
            cuts.UNGATED: ~gated(pairs, self.settings),
            cuts.FLAGGED: pairs.details["flags"][1] != 0,
            cuts.DIM: (light < low) | (light > high),
            cuts.GAMMA: (pairs.details["p_neutron"][1] < 0.5)
            & ~(light < self.psd_from_mevee[pairs.cell[1]]),
        }
        return np.select(list(failures.values()), list(failures), cuts.ACCEPTED).astype(np.uint8)

    def energies(self, pairs: Pairs, jitter_ns: float) -> Energies:
        """Return each pair's neutron energy, its error ``2 E jitter / t``, and its cut.

        Parameters
        ----------
        pairs
            The coincidences.
        jitter_ns
            The standard deviation of a flight time, t.
        """
        path_cm, time_ns = self.path_cm[pairs.cell[1]], self.after_flash_ns(pairs)
        flight_ns = time_ns + path_cm / LIGHT_SPEED_CM_NS
        is_timely = (time_ns >= self.gamma_ns[1]) & (time_ns < self.latest_ns)
        energy_mev = flight_energy_mev(path_cm, np.where(is_timely, flight_ns, np.nan))
        cut = self.stop_cuts(pairs)
        cut[(cut == cuts.ACCEPTED) & ~is_timely] = cuts.NO_FLIGHT
        error_mev = 2 * energy_mev * jitter_ns / np.where(is_timely, flight_ns, np.nan)
        return Energies(energy_mev=energy_mev, error_mev=error_mev, cut=cut)

    def accidentals(self, off_time_counts: Floats) -> Floats | None:
        """Return the accidentals in each bin of energy, or None without an off-time window.

        Parameters
        ----------
        off_time_counts
            Each cell's pairs in the off-time window. Accidentals are even in time.
        """
        width_ns = self.off_time_ns[1] - self.off_time_ns[0]
        if not width_ns:
            return None
        path_cm = np.nan_to_num(self.path_cm)[:, None]
        edges_ns = flight_time_ns(path_cm, np.maximum(TOF_EDGES_MEV, 1e-9))
        edges_ns = (edges_ns - path_cm / LIGHT_SPEED_CM_NS).clip(self.gamma_ns[1], self.latest_ns)
        return np.asarray(off_time_counts @ -np.diff(edges_ns, axis=1) / width_ns)

    @property
    def timed_range_mev(self) -> tuple[float, float]:
        """The energies at which every cell's neutrons are clear of the flash, and recorded."""
        path_cm = self.path_cm[np.isfinite(self.flash_ns)]
        light_ns = path_cm / LIGHT_SPEED_CM_NS
        return (
            float(flight_energy_mev(path_cm, light_ns + 0.95 * self.latest_ns).max()),
            float(flight_energy_mev(path_cm, light_ns + 2 * self.gamma_ns[1]).min()),
        )


def gated(pairs: Pairs, settings: TimeOfFlight) -> Bools:
    """Return whether each pair's start is a pulse within the start's gates.

    Parameters
    ----------
    pairs
        The coincidences.
    settings
        The time-of-flight settings.
    """
    is_in = pairs.details["flags"][0] & (Flag.NO_PULSE | Flag.UNKNOWN_CHANNEL) == 0
    gates = settings.start_gate_charge, settings.start_gate_mevee
    for gate, size in zip(gates, (pairs.details["charge"][0], pairs.light_mevee[0]), strict=True):
        if gate:
            is_in &= (size >= gate[0]) & (size <= gate[1])
    return np.asarray(is_in)


def most_significant_window(
    time_ns: Floats, limits: tuple[float, float], per_ns: float
) -> tuple[float, float]:
    """Return the start and end of the window whose excess over accidentals is most significant.

    Parameters
    ----------
    time_ns
        The stops' times after the flash.
    limits
        The times in ns that the window must stay between.
    per_ns
        The accidentals in each ns.
    """
    inside = np.sort(time_ns[(time_ns >= limits[0]) & (time_ns < limits[1])])
    if len(inside) < 2:
        return limits
    marks = np.unique(np.quantile(inside, np.linspace(0, 1, _TAG_STEPS + 1)))
    counts = inside.searchsorted(marks, "right") - inside.searchsorted(marks)[:, None]
    excess = counts - per_ns * (marks - marks[:, None])
    significance = np.triu(excess / np.sqrt(np.maximum(counts, 1)), 1)
    low, high = np.unravel_index(significance.argmax(), significance.shape)
    return (float(marks[low]), float(marks[high])) if significance.max() > 0 else limits
