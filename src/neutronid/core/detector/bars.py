"""What is fitted of a bar that is read at both ends."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from neutronid.core.detector.bands import Bands
from neutronid.core.detector.calibration import Calibration
from neutronid.core.values import Value


class BarFit(Value):
    """The matching of a bar's two ends, with its scales of position and of light.

    Positions run from the bar's centre towards its second end.
    """

    gain_ratio: PositiveFloat = 1.0
    """The second end's charge over the first's, for light from the centre."""
    delay_ns: float = 0.0
    """The second end's time less the first's, for light from the centre."""
    cm_per_log_ratio: PositiveFloat | None = None
    cm_per_ns: PositiveFloat | None = None
    """Position from the ends' charges and from their times; None where it does not show."""
    time_weight: Annotated[float, Field(ge=0, le=1)] = 0.5
    """Of the position from times, where both show it."""
    position_error_cm: PositiveFloat | None = None
    typical_charge: PositiveFloat | None = None
    """The summed charge at which the error was measured; it falls as the root of light."""
    gates_ns: tuple[tuple[float, ...], ...] = ()
    """Each end's gates, for which all this holds; none for a board's own charges."""
    calibration: Calibration | None = None
    bands: Bands | None = None
