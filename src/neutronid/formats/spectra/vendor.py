"""N42, SPE, CHN, CNF and PCF, through SandiaSpecUtils and guarded against its faults."""

import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.errors import InputError
from neutronid.formats.compass.spectra import AXES
from neutronid.formats.contents import Histogram, Histograms
from neutronid.formats.limits import read_document
from neutronid.formats.signatures import COMPASS_SPECTRUM_STEM

# Told to guess, the library takes any column of numbers for a spectrum, and misreads it.
_PARSERS = {"n42": "N42_2012", "spe": "SpeIaea", "chn": "Chn", "cnf": "Cnf", "pcf": "Pcf"}
_EXACT_IN_FLOAT32 = 1 << 24
_CHN_COUNTS = 32
_CNF_DIRECTORY, _CNF_ENTRY_BYTES, _CNF_PARAMETERS, _CNF_MODE = 0x70, 48, 0x12000, 0xB0


def open_spectra(path: Path, format: str) -> Histograms:
    """Open the spectra in an instrument's file with SandiaSpecUtils.

    Parameters
    ----------
    path
        The file.
    format
        One of ``n42``, ``spe``, ``chn``, ``cnf`` and ``pcf``.
    """
    try:
        import SpecUtils
    except ImportError:
        raise InputError(
            f'{format.upper()} files need an extra: in the checkout, pip install ".[spectra]"'
        ) from None
    content = read_document(path)
    if format == "n42":
        _check_xml(content)
    file = SpecUtils.SpecFile()
    try:
        file.loadFile(str(path), getattr(SpecUtils.ParserType, _PARSERS[format]))
    except RuntimeError:
        raise InputError(f"is not a valid {format.upper()} spectrum") from None
    records = [record for record in file.measurements() if record.numGammaChannels()]
    if not records:
        raise InputError("holds no pulse-height spectrum")
    histograms = [_histogram(str(number), record) for number, record in enumerate(records, 1)]
    if format == "chn":
        histograms[0] = _with_all_channels(histograms[0], content)
    elif format == "cnf" and _is_multiscaler(content):
        histograms = [replace(each, axis="time", edges_mevee=None) for each in histograms]
    elif format == "spe":
        _check_channel_count(histograms[0], content)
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


def _histogram(name: str, record: Any) -> Histogram:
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
        warnings=(rounded,) if counts.max() > _EXACT_IN_FLOAT32 else (),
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


def _check_channel_count(histogram: Histogram, content: bytes) -> None:
    """The library takes however many counts it finds, and one too few shifts the rest."""
    match = re.search(rb"\$DATA:\s+(\d{1,9})[ \t,]+(\d{1,9})\s([^$]*)", content)
    if match:
        declared, found = int(match[2]) - int(match[1]) + 1, len(match[3].split())
        # Some programs give the number of channels in place of the last one.
        if found not in (declared, declared - 1) or found != len(histogram.counts):
            raise InputError(f"is damaged: it declares {declared} channels and holds {found}")
