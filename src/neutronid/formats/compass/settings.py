"""What CoMPASS records beside its lists: ``settings.xml`` and ``run.info``."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

from neutronid.core.detector.layout import Polarity
from neutronid.core.errors import InputError, concerning
from neutronid.core.origin import RunDates
from neutronid.formats.limits import read_document
from neutronid.formats.text.numbers import parse_number
from neutronid.runtime.atomic import replacing

# Sample period in ns and ADC bits, by the number that ends the model's name.
_FAMILIES = {
    "720": (4.0, 12),
    "724": (10.0, 14),
    "725": (4.0, 14),
    "730": (2.0, 14),
    "740": (16.0, 12),
    "751": (1.0, 10),
    "780": (10.0, 14),
    "781": (10.0, 14),
}
_PREFIX = "SRV_PARAM_"
_POLARITIES: dict[str, Polarity] = {
    "POLARITY_NEGATIVE": "negative",
    "POLARITY_POSITIVE": "positive",
}
ENERGY_CHANNELS = "CH_SPECTRUM_NBINS"
"""'Energy N channels', to which CoMPASS rescales the charges of its lists too."""
PEDESTAL = "CH_PEDESTAL_EN"
_WAVEFORM_GAIN = ("CH_INDYN",)
_CHARGE_GAIN = (*_WAVEFORM_GAIN, "CH_GATE", "CH_GATESHORT", "CH_GATEPRE", ENERGY_CHANNELS, PEDESTAL)
# The board's charges have 15 bits: in a real x730 list at 4096 channels, ENERGY is the waveform's
# sum over the gate divided by the charge gain and by 8. Its pedestal is fixed; the x751's is set.
_BOARD_CHANNELS = 1 << 15
_FIXED_PEDESTAL = "1024"


@dataclass(frozen=True)
class Board:
    """One digitizer and its settings."""

    model: str
    sample_ns: float | None = None
    adc_bits: int | None = None
    channels: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    """Each channel's settings, the board's included, without the prefix of their keys."""

    def polarity(self, channel: int) -> Polarity | None:
        """Return the polarity that a channel was set to, or None.

        Parameters
        ----------
        channel
            The channel's number on its board.
        """
        return _POLARITIES.get(self.channels[channel].get("CH_POLARITY", ""))

    def gain_settings(self, channel: int, waveforms: bool) -> dict[str, str]:
        """Return the settings that change a channel's charge scale.

        Parameters
        ----------
        channel
            The channel's number on its board.
        waveforms
            Whether the charges come from waveforms, so that the board's own gates and charge gain
            do not matter.
        """
        keys = _WAVEFORM_GAIN if waveforms else _CHARGE_GAIN
        return {
            key: value
            for key, value in self.channels[channel].items()
            if key in keys or ("GAIN" in key and not (waveforms and "ENERGY" in key))
        }

    def stored_sample_ns(self, channel: int) -> float | None:
        """Return the period of a channel's saved waveforms, or None if it is not known.

        An x27xx can keep one sample in 2, 4 or 8, while ``sampleTime`` stays that of its ADC.

        Parameters
        ----------
        channel
            The channel's number on its board.
        """
        stated = self.channels.get(channel, {}).get("WAVEFORM_DOWNSAMPLING", "X1")
        factor = re.search(r"X([1-9]\d{0,3})$", stated)
        return self.sample_ns * int(factor[1]) if self.sample_ns and factor else None

    def pedestal(self, channel: int) -> float:
        """Return what the board added to both charges of a channel, in the list's own units.

        Parameters
        ----------
        channel
            The channel's number on its board.
        """
        settings = self.channels[channel]
        if settings.get(PEDESTAL) != "true":
            return 0.0
        added = parse_number(settings.get("CH_CHARGE_PEDESTAL", _FIXED_PEDESTAL), ".")
        if added is None or not (channels := energy_channels(settings)):
            raise InputError(
                f"has {PEDESTAL} = true in its settings, which do not say how many channels that "
                "adds to a charge; record the run with waveforms, or without the charge pedestal"
            )
        return added * channels / _BOARD_CHANNELS

    def has_cuts(self, channel: int) -> bool:
        """Return whether a channel's FILTERED events may have passed an energy, PSD or time cut.

        Parameters
        ----------
        channel
            The channel's number on its board.
        """
        settings = self.channels.get(channel, {})
        switches = (f"SW_PARAMETER_CH_{cut}CUTENABLE" for cut in ("ENERGY", "PSD", "TIME"))
        return any(settings.get(switch) != "false" for switch in switches)


def energy_channels(settings: Mapping[str, str]) -> int | None:
    """Return 'Energy N channels' from a channel's settings, or None if they do not give it.

    Parameters
    ----------
    settings
        One channel's settings.
    """
    match = re.fullmatch(r"BINS_([1-9]\d{0,5})", settings.get(ENERGY_CHANNELS, ""))
    return int(match[1]) if match else None


def board_of_model(model: str) -> Board:
    """Return a board with the sample period and the ADC bits of its family, where those are known.

    Parameters
    ----------
    model
        The model's name, such as ``DT5730``.
    """
    # The x27xx boards share these endings, but not their clocks.
    family = re.fullmatch(r"(?:DT5|VX?1|N6)(7\d\d)[A-Z]*", model.upper())
    return Board(model, *_FAMILIES.get(family[1] if family else "", (None, None)))


def read_settings(path: Path) -> list[Board]:
    """Return the boards in a ``settings.xml``, in the order of their numbers.

    Parameters
    ----------
    path
        The file.
    """
    with concerning(path):
        try:
            root = ElementTree.fromstring(read_document(path))
            return [_board(element) for element in root.findall("board")]
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"is damaged ({error}); restore it or move it away") from None


def _board(element: ElementTree.Element) -> Board:
    shared = _entries(element, "parameters/entry", "value/value")
    own = {
        int(channel.findtext("index", "")): _entries(channel, "values/entry", "value")
        for channel in element.findall("channel")
    }
    numbers = {*range(min(int(element.findtext("channelCount", "0")), 256)), *own}
    sample_ns = float(element.findtext("sampleTime", "0")) / 1000
    return Board(
        model=element.findtext("modelName", ""),
        sample_ns=sample_ns if 0 < sample_ns < 1e6 else None,
        adc_bits=int(element.findtext("adcBitCount", "0")) or None,
        channels={number: shared | own.get(number, {}) for number in sorted(numbers)},
    )


def _entries(element: ElementTree.Element, entries: str, value: str) -> dict[str, str]:
    return {
        entry.findtext("key", "").removeprefix(_PREFIX): text
        for entry in element.findall(entries)
        if (text := entry.findtext(value, "").strip())
    }


def write_settings(path: Path, board: Board) -> None:
    """Write as much of a ``settings.xml`` as `read_settings` reads.

    Parameters
    ----------
    path
        The file.
    board
        The digitizer.
    """

    def add(parent: ElementTree.Element, tag: str, text: object = None) -> ElementTree.Element:
        child = ElementTree.SubElement(parent, tag)
        child.text = None if text is None else str(text)
        return child

    root = ElementTree.Element("configuration")
    element = add(root, "board")
    add(element, "modelName", board.model)
    add(element, "adcBitCount", board.adc_bits or 0)
    add(element, "sampleTime", round(1000 * (board.sample_ns or 0)))
    for number, settings in board.channels.items():
        channel = add(element, "channel")
        add(channel, "index", number)
        values = add(channel, "values")
        for key, value in settings.items():
            entry = add(values, "entry")
            add(entry, "key", _PREFIX + key)
            add(entry, "value", value)
    ElementTree.indent(root)
    with replacing(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, "utf-8", xml_declaration=True)


def read_run_info(path: Path) -> dict[str, str]:
    """Return the keys and values of a ``run.info``.

    Parameters
    ----------
    path
        The file.
    """
    with concerning(path):
        lines = read_document(path).decode("utf-8-sig", "replace").splitlines()
    return {key.strip(): value.strip() for key, _, value in (n.partition("=") for n in lines)}


def real_time_s(run_info: Mapping[str, str]) -> float | None:
    """Return the time from the start of a run to its stop, or None if it has not been stopped.

    Parameters
    ----------
    run_info
        What `read_run_info` gave.
    """
    start, stop = _moment(run_info, "time.start"), _moment(run_info, "time.stop")
    return (stop - start).total_seconds() if start and stop and stop > start else None


def run_dates(run_info: Mapping[str, str], *, whole: bool) -> RunDates | None:
    """Return when a run was started and stopped, or None if that is not recorded.

    Parameters
    ----------
    run_info
        What `read_run_info` gave.
    whole
        Whether all of the run is read, and not only one of its parts.
    """
    if not (start := _moment(run_info, "time.start")):
        return None
    length_s = real_time_s(run_info)
    stop = (start + timedelta(seconds=length_s)).isoformat(timespec="seconds") if length_s else None
    return RunDates(
        start.isoformat(timespec="seconds"), stop, "run.info", length_s if whole else None
    )


def _moment(run_info: Mapping[str, str], key: str) -> datetime | None:
    try:
        return datetime.strptime(run_info[key], "%Y/%m/%d %H:%M:%S.%f%z")
    except (KeyError, ValueError):
        return None
