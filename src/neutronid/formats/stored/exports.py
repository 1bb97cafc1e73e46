"""Spectra and results for other programs: N42 for InterSpec, and ROOT."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neutronid.core.arrays import Floats
from neutronid.core.errors import concerning
from neutronid.core.spectra import AXIS_LABELS, Measurement, Spectrum
from neutronid.core.text import printable
from neutronid.formats.spectra.vendor import spec_utils

_KEV_PER_MEV = 1000
_N42_MEANINGS = {
    "recoil": "Neutron recoils against light in keVee. This is not a gamma spectrum.",
    "tof": "Neutrons against time-of-flight energy in keV. This is not a gamma spectrum.",
}


class Curve(NamedTuple):
    """Values in bins, such as a fit's expected counts."""

    title: str
    axis_label: str
    edges: Floats
    values: Floats


class _Named(NamedTuple):
    key: str
    title: str
    spectrum: Spectrum
    is_background: bool


def _named(measurements: Sequence[Measurement]) -> Iterator[_Named]:
    for number, run in enumerate(measurements, 1):
        for suffix, spectra in ("", run.spectra), ("_background", run.background):
            for each in spectra:
                key = each.kind + suffix + f"_{number}" * (number > 1)
                title = printable(f"{run.name}: {each.kind}{suffix.replace('_', ' ')}")
                yield _Named(key, title, each, bool(suffix))


def write_n42(path: Path, measurements: Sequence[Measurement], remarks: Sequence[str]) -> None:
    """Write spectra as ANSI N42.42-2012, one record each, with their scales in keV.

    The library holds counts and times to seven digits, and uneven edges to six.

    Parameters
    ----------
    path
        The file.
    measurements
        The runs, with their backgrounds.
    remarks
        The result and the record, in plain words.
    """
    library = spec_utils("n42")
    file = library.SpecFile()
    for number, named in enumerate(_named(measurements), 1):
        record = _n42_record(library, named.spectrum)
        record.setTitle(named.title)
        record.setSampleNumber(number)
        kinds = library.SourceType
        record.setSourceType(kinds.Background if named.is_background else kinds.Foreground)
        file.addMeasurement(record, False)
    file.cleanupAfterLoad(
        DontChangeOrReorderSamples=True, RebinToCommonBinning=False, ReorderSamplesByTime=False
    )
    file.setRemarks([printable(remark) for remark in remarks])
    with concerning(path):
        path.write_bytes(_n42_text(file))


def _n42_text(file: Any) -> bytes:
    stream = io.BytesIO()
    file.write2012N42Xml(stream)
    return stream.getvalue()


def _n42_record(library: Any, spectrum: Spectrum) -> Any:
    live_s, dates = spectrum.live_time_s or 0.0, spectrum.dates
    real_s = dates.real_time_s if dates else None
    remarks = [_N42_MEANINGS[spectrum.kind]]
    if not live_s:
        remarks.append("The live time is unknown.")
    elif not real_s:
        remarks.append("The real time is unknown, and the live time stands in for it.")
    record, edges_kev = library.Measurement.new(), _KEV_PER_MEV * spectrum.edges
    record.setGammaCounts(spectrum.counts.astype(float).tolist(), live_s, max(real_s or 0, live_s))
    line = [float(edges_kev[0]), float(np.diff(edges_kev).mean())]
    record.setEnergyCalibration(
        library.EnergyCalibration.fromPolynomial(len(spectrum.counts), line)
    )
    if not np.allclose(np.diff(edges_kev), line[1], rtol=1e-6):
        record = _with_uneven_edges(library, record, edges_kev)
    if dates:
        start = datetime.fromisoformat(dates.start)
        # The library takes this computer's local time, and writes it as UTC.
        record.setStartTime(
            datetime.fromtimestamp(start.replace(tzinfo=start.tzinfo or UTC).timestamp())
        )
        remarks += [] if start.tzinfo else ["The time zone of the start is unknown."]
    record.setDetectorName(spectrum.kind)
    record.setRemarks(remarks)
    return record


def _with_uneven_edges(library: Any, record: Any, edges_kev: Floats) -> Any:
    """The library's Python interface takes a list of edges only from a file."""
    file, values = library.SpecFile(), " ".join(f"{edge:.9g}" for edge in edges_kev)
    file.addMeasurement(record, True)
    edges = f"<EnergyBoundaryValues>{values}</EnergyBoundaryValues>".encode()
    text = re.sub(rb"<CoefficientValues>[^<]*</CoefficientValues>", edges, _n42_text(file))
    file.setInfoFromN42File(io.BytesIO(text))
    return file.measurements()[0].clone()


def write_root(
    path: Path,
    measurements: Sequence[Measurement],
    curves: Mapping[str, Curve],
    tables: Mapping[str, Mapping[str, Sequence[Any]]],
    texts: Mapping[str, str],
) -> None:
    """Write spectra as TH1D histograms, with their live times in the tree ``spectra``.

    Parameters
    ----------
    path
        The file.
    measurements
        The runs, with their backgrounds.
    curves, tables, texts
        Further histograms, trees (as columns, with None for NaN) and strings, by their names.
    """
    import uproot

    spectra = list(_named(measurements))
    live_times = [each.spectrum.live_time_s for each in spectra]
    keys = [each.key for each in spectra]
    listing: Mapping[str, Sequence[Any]] = {"name": keys, "live_time_s": live_times}
    measured = {
        key: Curve(title, AXIS_LABELS[spectrum.kind], spectrum.edges, spectrum.counts)
        for key, title, spectrum, _ in spectra
    }
    # Opened here, as uproot would take a colon in the path for an address.
    with concerning(path), path.open("w+b") as stream, uproot.recreate(stream) as file:
        for name, curve in {**measured, **curves}.items():
            file[name] = _histogram(curve, is_counted=name in measured)
        for name, table in {"spectra": listing, **tables}.items():
            if all(table.values()):
                columns = {key: _branch(values) for key, values in table.items()}
                file.mktree(name, {key: each.type.content for key, each in columns.items()})
                file[name].extend(columns)
        for name, text in texts.items():
            file[name] = text


def _branch(values: Sequence[Any]) -> Any:
    import awkward

    is_text = isinstance(values[0], str)
    return awkward.Array([*map(printable, values)] if is_text else np.array(values, float))


def _histogram(curve: Curve, *, is_counted: bool) -> Any:
    from uproot.writing.identify import to_TAxis, to_TH1x

    edges, values = curve.edges.astype(float), np.r_[0.0, curve.values, 0.0]
    axis = to_TAxis("xaxis", curve.axis_label, len(edges) - 1, edges[0], edges[-1], edges)
    # With no sums of weights, ROOT works out the statistics from the bins.
    variances = values * is_counted
    return to_TH1x(None, printable(curve.title), values, values.sum(), 0, 0, 0, 0, variances, axis)
