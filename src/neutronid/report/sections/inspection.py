"""What ``inspect`` found, in words."""

from neutronid.measurement.inspection import Inspection
from neutronid.report.blocks import Banner, Block, Bullets, Facts, Table, warning_list
from neutronid.report.numbers import counted, duration

_MOST_SPECTRA = 20
"""The most spectra that are listed. A judgement: about one screen of a terminal."""


def inspection_line(result: Inspection) -> str:
    """Return a file's path, format and number of events or counts, in one line.

    Parameters
    ----------
    result
        The result of `inspect`.
    """
    if result.total_counts is not None:
        held = f", {_counts(result.total_counts)} counts"
    else:
        held = "" if result.events is None else f", {counted(result.events, 'event')}"
    return f"{result.path}: {result.format}{held}"


def inspection_summary(result: Inspection) -> list[Block]:
    """Return what a file holds, and what it needs before it can be identified.

    Parameters
    ----------
    result
        The result of `inspect`.
    """
    return [
        Banner(inspection_line(result)),
        Facts([(name, value) for name, value in _facts(result).items() if value]),
        _channel_table(result),
        _spectrum_table(result),
        Facts([(why, f"{events:,}") for why, events in result.flagged.items()], title="Flagged"),
        warning_list(result.warnings),
        Bullets([f"It {need}." for need in result.needs], title="Before it can be identified"),
        Bullets([str(result.written)] if result.written else [], title="Written"),
    ]


def _facts(result: Inspection) -> dict[str, str]:
    first_ps, last_ps, span = result.first_time_ps, result.last_time_ps, result.energy_range
    stamps = ""
    if first_ps is not None and last_ps is not None:
        stamps = f"{first_ps / 1e12:.6g} to {last_ps / 1e12:.6g} s"
    origin = f" ({result.live_time_origin})" if result.live_time_origin else ""
    return {
        "Samples per event": f"{result.samples_per_event:,}" if result.samples_per_event else "",
        "Sample period": f"{result.sample_ns:g} ns" if result.sample_ns else "",
        "ADC": f"{result.adc_bits} bits" if result.adc_bits else "",
        "Columns": ", ".join(result.columns),
        "Bins": f"{result.bins:,}" if result.bins else "",
        "Range": f"{span[0]:.4g} to {span[1]:.4g} {result.energy_unit}" if span else "",
        "Time stamps": stamps,
        "Live time": _time(result.live_time_s) + origin or "unknown",
        "Real time": _time(result.real_time_s),
        "Files": str(len(result.files)) if len(result.files) > 1 else "",
    }


def _channel_table(result: Inspection) -> Table:
    rows = [
        (
            str(each.board),
            str(each.channel),
            f"{each.events:,}",
            each.polarity or "",
            f"{each.recorded_events:,}" if each.recorded_events else "",
            _time(each.live_time_s),
        )
        for each in result.channels
    ]
    header = "Board", "Channel", "Events", "Polarity", "Recorded events", "Recorded live time"
    return Table(header, rows, text_columns=0)


def _spectrum_table(result: Inspection) -> Table:
    rows = [
        (s.name, s.title, s.axis, f"{s.bins:,}", _counts(s.total_counts), _time(s.live_time_s))
        for s in result.spectra[:_MOST_SPECTRA]
    ]
    more = len(result.spectra) > _MOST_SPECTRA
    return Table(
        ("Spectrum", "Title", "Against", "Bins", "Counts", "Live time"),
        rows,
        title=f"The first {_MOST_SPECTRA} of {len(result.spectra)} spectra" if more else "",
        text_columns=3,
    )


def _time(seconds: float | None) -> str:
    return duration(seconds) if seconds else ""


def _counts(total: float) -> str:
    return f"{total:,.2f}".removesuffix(".00")
