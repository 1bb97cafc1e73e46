"""The spectra of multichannel analysers, through SandiaSpecUtils and guarded against its faults."""

import io
import re
import struct
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from neutronid.core.errors import InputError
from neutronid.core.origin import RunDates
from neutronid.formats.compass.spectra import AXES
from neutronid.formats.contents import Histogram, Histograms
from neutronid.formats.limits import read_document
from neutronid.formats.signatures import COMPASS_SPECTRUM_STEM

# Told to guess, the library takes any column of numbers for a spectrum, and misreads it.
_PARSERS = {"n42": "N42_2012", "chn": "Chn", "cnf": "Cnf", "pcf": "Pcf", "spc": "Spc"}
_TEXT_LOADERS = {"spe": "loadFromIaea", "mca": "loadFromAmptekMca", "tka": "loadFromTka"}
_EXACT_IN_FLOAT32 = 1 << 24
_CHN_FIRST_CHANNEL, _CHN_COUNTS = 28, 32
_MEV_PER_UNIT = {b"ev": 1e-6, b"kev": 1e-3, b"mev": 1.0}
_CNF_DIRECTORY, _CNF_ENTRY_BYTES, _CNF_PARAMETERS, _CNF_MODE = 0x70, 48, 0x12000, 0xB0


def spec_utils(format: str) -> Any:
    """Return the module of SandiaSpecUtils, or say how to install it.

    Parameters
    ----------
    format
        The kind of file that needs it, for the message.
    """
    try:
        import SpecUtils
    except ImportError:
        raise InputError(
            f'{format.upper()} files need an extra: in the checkout, pip install ".[spectra]"'
        ) from None
    return SpecUtils


def open_spectra(path: Path, format: str) -> Histograms:
    """Open the spectra in an instrument's file with SandiaSpecUtils.

    Parameters
    ----------
    path
        The file.
    format
        One of ``n42``, ``spe``, ``chn``, ``cnf``, ``pcf``, ``spc``, ``mca`` and ``tka``.
    """
    library = spec_utils(format)
    content = read_document(path)
    if format == "n42":
        _check_xml(content)
    elif format in _TEXT_LOADERS:
        lines = content.removeprefix(b"\xef\xbb\xbf").strip().splitlines()
        content = _with_decimal_points(b"\r\n".join([*lines, b""]), format)
    file = library.SpecFile()
    invalid = InputError(f"is not a valid {format.upper()} spectrum")
    try:
        if format in _PARSERS:
            file.loadFile(str(path), getattr(library.ParserType, _PARSERS[format]))
        elif not getattr(file, _TEXT_LOADERS[format])(io.BytesIO(content)):
            raise invalid
    except RuntimeError:
        raise invalid from None
    records = [record for record in file.measurements() if record.numGammaChannels()]
    if not records:
        raise InputError("holds no pulse-height spectrum")
    histograms = [_histogram(str(n), record, path) for n, record in enumerate(records, 1)]
    if format == "chn":
        (first,) = struct.unpack_from("<H", content, _CHN_FIRST_CHANNEL)
        histograms[0] = _from_channel(first, _with_all_channels(histograms[0], content), records[0])
    elif format == "cnf" and _is_multiscaler(content):
        histograms = [replace(each, axis="time", edges_mevee=None) for each in histograms]
    elif format == "spe":
        first = _first_spe_channel(histograms[0], content)
        histograms[0] = _from_channel(first, histograms[0], records[0])
    elif format == "tka":
        histograms[0] = _from_channel(_first_tka_channel(histograms[0], content), histograms[0])
    elif format == "mca":
        histograms[0] = _with_amptek_scale(histograms[0], content)
    elif format == "n42":
        histograms = [_as_compass_saved(each, path, content) for each in histograms]
    return Histograms(format, tuple(histograms))


def _as_compass_saved(histogram: Histogram, path: Path, content: bytes) -> Histogram:
    """Only a CoMPASS file's name gives its axis and stream, so a renamed one may be FILTERED."""
    if name := COMPASS_SPECTRUM_STEM.match(path.name):
        axis = AXES[name["kind"].upper()]
        return replace(
            histogram,
            axis=axis,
            edges_mevee=histogram.edges_mevee if axis == "pulse height" else None,
            live_time_after_cuts=name["stream"].upper() == "F",
        )
    return replace(histogram, live_time_after_cuts=b"ManufacturerName>CAEN<" in content)


def _check_xml(content: bytes) -> None:
    """The library reads on past damage. A strict parser would refuse some sound files."""
    if not re.search(rb"</(\w+:)?(Rad|N42)InstrumentData\s*>", content):
        raise InputError(f"is cut off at byte {len(content)}: its XML is never closed")
    if stray := re.search(rb"<(?:\w+:)?ChannelData\b[^<>]*(?<!/)>[-+.,\dEe\s]*+[^<]", content):
        raise InputError(f"is damaged at byte {stray.end() - 1}, among its counts")


def _histogram(name: str, record: Any, path: Path) -> Histogram:
    counts = np.array(record.gammaCounts(), np.float64)
    # An uncalibrated file is given an invented scale, under the name of another model.
    models = ("Polynomial", "FullRangeFraction", "LowerChannelEdge")
    edges_kev = np.array(record.channelEnergies(), np.float64)[: len(counts) + 1]
    calibrated = record.energyCalibrationModel().name in models and len(edges_kev) > len(counts)
    # Coefficients 0 1 0 are what a program writes until it is calibrated.
    calibrated = calibrated and not np.allclose(edges_kev, np.arange(len(edges_kev)), rtol=1e-6)
    rounded = f"Counts above {_EXACT_IN_FLOAT32:,} in a channel are rounded to seven digits."
    return Histogram(
        name=name,
        title=" ".join(f"{record.detectorName()} {record.title()}".split()),
        counts=counts,
        edges_mevee=edges_kev / 1000 if calibrated else None,
        live_time_s=_seconds(record.liveTime()),
        real_time_s=_seconds(record.realTime()),
        dates=_dates(record, path),
        warnings=(rounded,) if counts.max() > _EXACT_IN_FLOAT32 else (),
    )


def _dates(record: Any, path: Path) -> RunDates | None:
    """The library gives 1970 for no date. It takes the file's clock for UTC, and makes it local."""
    start = record.startTime()
    if start.year <= 1970:
        return None
    as_written = start.astimezone(UTC).replace(tzinfo=None)
    return RunDates(
        as_written.isoformat(timespec="seconds"), None, path.name, _seconds(record.realTime())
    )


def _seconds(value: float) -> float | None:
    """The shortest decimal that the library's float32 stands for."""
    return float(str(np.float32(value))) if 0 < value < np.inf else None


def _with_all_channels(histogram: Histogram, content: bytes) -> Histogram:
    """The library zeroes two channels at each end of a CHN file."""
    counts = np.frombuffer(content, "<u4", len(histogram.counts), _CHN_COUNTS)
    return replace(histogram, counts=counts.astype(np.float64), warnings=())


def _is_multiscaler(content: bytes) -> bool:
    for entry in range(_CNF_DIRECTORY, len(content) - _CNF_ENTRY_BYTES, _CNF_ENTRY_BYTES):
        section, offset = struct.unpack_from("<I6xI", content, entry)
        if section == _CNF_PARAMETERS and content.startswith(b"MCS", offset + _CNF_MODE):
            return True
        if not section:
            break
    return False


def _with_decimal_points(content: bytes, format: str) -> bytes:
    """Windows programs write numbers as the locale does, and the library splits them at commas."""
    number = rb"[-+]?\d+(?:,\d+)?(?:[Ee][-+]?\d+)?"
    # In an SPE file, a lone "60,61" is two numbers.
    numbers = rb"%s(?:[ \t]+%s)%s" % (number, number, b"+" if format == "spe" else b"*")
    line = rb"(?m)^(?:\w+ - )?[ \t]*%s(?=[ \tA-Za-z]*\r?$)" % numbers
    return re.sub(line, lambda match: match[0].replace(b",", b"."), content)


def _from_channel(first: int, histogram: Histogram, record: Any = None) -> Histogram:
    """The library counts channels from 0, wherever the file starts."""
    if not first:
        return histogram
    channels, edges_mevee = first + np.arange(len(histogram.counts) + 1.0), None
    if record is not None and histogram.edges_mevee is not None:
        edges_mevee = polynomial.polyval(channels, record.calibrationCoeffs()) / 1000
    return replace(histogram, raw_edges=channels, edges_mevee=edges_mevee)


def _first_tka_channel(histogram: Histogram, content: bytes) -> int:
    """Genie writes the two times over the first two channels; other programs put them before."""
    lines = len(content.split())
    if lines != len(histogram.counts) + 2:
        raise InputError("is damaged: a TKA file holds two times and then one count a line")
    return 2 if lines.bit_count() == 1 else 0


def _with_amptek_scale(histogram: Histogram, content: bytes) -> Histogram:
    """The library takes GAIN, which gives the number of channels, for keV a channel."""
    counts = re.search(rb"<<DATA>>([\d\s]*)<<END>>", content)
    if not counts or len(counts[1].split()) != len(histogram.counts):
        raise InputError("is damaged or cut off among its counts")
    table = re.search(rb"<<CALIBRATION>>\s+LABEL - *(\w+)([^<]*)", content)
    if not table or not (mev_per_unit := _MEV_PER_UNIT.get(table[1].lower())):
        return replace(histogram, edges_mevee=None)
    channels, energies = np.array(table[2].split(), float).reshape(-1, 2).T
    if len(set(channels)) < 2:
        return replace(histogram, edges_mevee=None)
    line = polynomial.Polynomial.fit(channels, energies * mev_per_unit, 1)
    return replace(histogram, edges_mevee=line(np.arange(len(histogram.counts) + 1.0)))


def _first_spe_channel(histogram: Histogram, content: bytes) -> int:
    """The library takes however many counts it finds, and one too few shifts the rest."""
    match = re.search(rb"\$DATA:\s+(\d{1,9})[ \t,]+(\d{1,9})\s([^$]*)", content)
    if match:
        declared, found = int(match[2]) - int(match[1]) + 1, len(match[3].split())
        # Some programs give the number of channels in place of the last one.
        if found not in (declared, declared - 1) or found != len(histogram.counts):
            raise InputError(f"is damaged: it declares {declared} channels and holds {found}")
    return int(match[1]) if match else 0
