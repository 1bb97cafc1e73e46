"""The row of ``summary.csv`` for each of many runs."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from neutronid.core.origin import now
from neutronid.core.outcomes import Outcome
from neutronid.core.spectra import Spectrum
from neutronid.inference.result import Identification, ShieldResult, SourceResult, Verdict
from neutronid.reduction.result import Reduction

Cells: TypeAlias = dict[str, str | float | None]

_FIRST_COLUMNS = {
    "identify": ("path", "verdict", "present", "probability", "one_of", "counts"),
    "reduce": ("path", "events", "neutrons", "live_time_s", "gain_drift"),
}
"""These and the three after them keep their places, for programs that count columns."""


def summary_columns(command: str, rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the names of the columns of ``summary.csv``, in their order.

    Parameters
    ----------
    command
        ``identify`` or ``reduce``.
    rows
        The `summary_row` of each run.
    """
    first = [*_FIRST_COLUMNS[command], "warnings", "folder", "error"]
    return list(dict.fromkeys([*first, *(name for row in rows for name in row)]))


def summary_row(run: Outcome[Any]) -> Cells:
    """Return a run's cells by column. A cell that does not apply is None or is left out.

    Parameters
    ----------
    run
        The run's error, or its whole result once that has been written.
    """
    result = run.result
    if result is None:
        return {"path": str(run.path), "error": str(run.error)}
    return {
        "path": str(run.path),
        "warnings": " ".join(result.warnings),
        "folder": result.written[0].parent.name,
        **_record_cells(result),
        **(_verdict_cells(result) if isinstance(result, Identification) else _run_cells(result)),
    }


def _record_cells(result: Identification | Reduction) -> Cells:
    record = result.record
    if record:
        dates = record.runs[0].dates
    else:
        dates = next((each.dates for each in _spectra(result)), None)
    return {
        "item": record.item if record else None,
        "operator": record.operator if record else None,
        "run_start": dates.start if dates else None,
        "run_stop": dates.stop if dates else None,
        "analysed_at": record.analysed_at if record else now(),
    }


def _spectra(result: Identification | Reduction) -> list[Spectrum]:
    runs = [result.measurement] if isinstance(result, Reduction) else result.measurements
    return [spectrum for run in runs for spectrum in run.spectra]


def _run_cells(result: Reduction) -> Cells:
    live_time_s = result.live_time_s
    return {
        "events": result.events,
        "neutrons": result.neutrons,
        "live_time_s": live_time_s,
        "count_rate_per_s": result.neutrons / live_time_s if live_time_s else None,
        "gain_drift": max((each.gain.change for each in result.drifts if each.gain), default=None),
    }


def _verdict_cells(result: Identification) -> Cells:
    claimed = [source.probability for source in result.sources if source.name in result.present]
    counts = sum(float(fit.counts.sum()) for fit in result.fits)
    live_time_s = next((each.live_time_s for each in _spectra(result)), None)
    cells: Cells = {
        "verdict": result.verdict,
        "present": " + ".join(result.present),
        "probability": min(claimed, default=None),
        "one_of": " + ".join(" or ".join(group) for group in result.one_of),
        "counts": counts,
        "live_time_s": live_time_s,
        "count_rate_per_s": counts / live_time_s if live_time_s and result.fits else None,
        "declaration": result.declaration.verdict if result.declaration else None,
        **_shield_cells(result.shield),
    }
    for source in sorted(result.sources, key=lambda source: source.name.lower()):
        found = _source_cells(source, result.verdict)
        cells |= {f"{source.name}_{key}": value for key, value in found.items()}
    return cells


def _shield_cells(shield: ShieldResult | None) -> Cells:
    """A material is named only if a shield is more likely there than not."""
    is_found = shield and not shield.is_stated and shield.probability >= 0.5
    best = shield.materials[0] if shield and is_found else None
    stated = shield.materials if shield and shield.is_stated else None
    layers = " + ".join(f"{each.name}:{each.thickness_cm:g}" for each in stated or ())
    return {
        "shield_stated": None if stated is None else layers or "none",
        "shield_probability": shield.probability if shield and not shield.is_stated else None,
        "shield_material": best.name if best else None,
        "shield_material_probability": best.probability if best else None,
        "shield_cm": best.thickness_cm if best else None,
        "shield_low_cm": best.thickness_interval_cm[0] if best else None,
        "shield_high_cm": best.thickness_interval_cm[1] if best else None,
    }


def _source_cells(source: SourceResult, verdict: Verdict) -> Cells:
    """As in the report, what would look like a finding is blank without neutrons or a fit."""
    share, rate = source.share_interval, source.rate_interval_per_s
    cells: Cells = {
        "probability": source.probability,
        "share": source.share,
        "share_low": share and share[0],
        "share_high": share and share[1],
        "share_upper": source.share_upper,
        "rate_per_s": source.rate_per_s,
        "rate_low_per_s": rate and rate[0],
        "rate_high_per_s": rate and rate[1],
        "rate_upper_per_s": source.rate_upper_per_s,
    }
    if verdict in ("identified", "ambiguous"):
        return cells
    limit = source.rate_upper_per_s if verdict == "no_neutrons" else None
    return dict.fromkeys(cells) | {"rate_upper_per_s": limit}
