"""How a channel changed during a run."""

from dataclasses import dataclass

from neutronid.core.arrays import Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Trend:
    """A quantity against time, as a departure from its mean."""

    time: Floats
    value: Floats
    error: Floats
    change: float
    """From lowest to highest, with the noise taken out; 0 unless it is significant."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Drift:
    """How one channel's rates, gain and PSD band changed during a run."""

    label: str
    is_timed: bool
    """Whether times are in seconds. Without time stamps they are event numbers."""
    edges: Floats
    gammas: Floats
    neutrons: Floats
    """Counts between ``edges``."""
    gain: Trend | None = None
    """Relative. None where there are too few events, or the spectrum itself changed."""
    band: Trend | None = None
    """The position of the fuller PSD band, in its own sigmas."""
    spectrum_changed: bool = False
    """In a way that no change of gain explains."""
