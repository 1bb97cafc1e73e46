"""What each result puts into the files for other programs."""

from pathlib import Path
from typing import Any

from neutronid.core.spectra import Measurement
from neutronid.core.text import json_text
from neutronid.core.version import VERSION
from neutronid.formats.stored.exports import Curve, write_n42, write_root
from neutronid.reduction.result import Reduction
from neutronid.report.record import record_facts

_SOURCE_COLUMNS = "name", "probability", "share", "share_upper", "rate_per_s", "rate_upper_per_s"


def write_export(path: Path, result: Any) -> None:
    """Write a result's spectra and findings, in the format that the file's suffix names.

    Parameters
    ----------
    path
        A ``.n42`` or ``.root`` file.
    result
        The result of `reduce`, `identify` or `unfold`, with its record.
    """
    if path.suffix == ".n42":
        write_n42(path, _measurements(result), _remarks(result))
        return
    found, tables = result.to_dict(), {}
    if sources := found.get("sources"):
        tables["sources"] = {key: [each[key] for each in sources] for key in _SOURCE_COLUMNS}
    if fluence := found.get("spectrum"):
        tables["fluence"] = fluence
    curves = {
        "fit" + f"_{number}" * (number > 1): Curve(
            f"Expected counts: {fit.label}", fit.axis_label, fit.edges, fit.expected
        )
        for number, fit in enumerate(getattr(result, "fits", ()), 1)
    }
    write_root(path, _measurements(result), curves, tables, {"result_json": json_text(found)})


def _measurements(result: Any) -> tuple[Measurement, ...]:
    return (result.measurement,) if isinstance(result, Reduction) else result.measurements


def _remarks(result: Any) -> list[str]:
    files = {each.path: each.sha256 for given in result.record.inputs for each in given.files}
    return [
        f"neutronid {VERSION}: {result}",
        *(f"Warning: {warning}" for warning in result.warnings),
        *(f"{name}: {value}" for name, value in record_facts(result.record).pairs),
        *(f"SHA-256 {digest} {path}" for path, digest in files.items() if digest),
    ]
