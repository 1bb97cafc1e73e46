"""Why an event is left out of the spectra. Flagged events stay in the event list."""

from enum import IntFlag


class Flag(IntFlag):
    """Bits of the ``flags`` column; a good event has none. Stored, so never renumbered."""

    MARKER = 1
    NO_PULSE = 2
    GATE_OUTSIDE_RECORD = 4
    CLIPPED = 8
    PILE_UP = 16
    UNKNOWN_CHANNEL = 32
    BEYOND_BANDS = 64
    PULSER = 128


FLAG_MEANINGS = {
    Flag.MARKER: "digitizer marker, not a pulse",
    Flag.UNKNOWN_CHANNEL: "in a channel that could not be measured",
    Flag.NO_PULSE: "no measurable pulse",
    Flag.GATE_OUTSIDE_RECORD: "gates fall outside the record",
    Flag.CLIPPED: "clipped",
    Flag.PILE_UP: "pile-up",
    Flag.PULSER: "from a pulser or LED",
    Flag.BEYOND_BANDS: "PSD far beyond the bands",
}
