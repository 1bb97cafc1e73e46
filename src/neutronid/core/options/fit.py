"""What a user can say about a fit."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    model: Literal["tolerant", "paper"] = "tolerant"
    engine: Literal["fast", "nested"] = "fast"
    band_mevee: tuple[float, float] | None = None
    tof_band_mev: tuple[float, float] | None = None
    shield: str | None = None
    """``none``, or a material with its thickness in cm (``lead:5``). None if nothing is known."""
    max_sources: int | None = None
    prior_exponent: float | None = None
    """lambda in the model prior ``2 ** (lambda * number of sources)``."""
    gain_tolerance: float | None = None
    shape_tolerance: float | None = None
    """Relative standard deviations, in place of the templates' own."""
    cross_checks: bool = True
    """Whether to repeat the fit with shifted bands, and with each kind of spectrum alone."""
