"""The page that lists many runs and links their reports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from neutronid.core.outcomes import Outcome
from neutronid.core.text import in_prose
from neutronid.inference.result import Identification
from neutronid.report.blocks import Banner, Block, Bullets, Entry, Facts, Section, Table, Tone
from neutronid.report.numbers import counted, duration, percent, quantity
from neutronid.report.page import render_page
from neutronid.report.record import moment
from neutronid.report.sections.identification import declaration_entry, headline, source_name

_COUNTED_AS = {
    "identified": "with a named source",
    "ambiguous": "with no sure name",
    "no_neutrons": "with no neutrons",
    "no_fit": "that no candidate fits",
}


def index_page(
    runs: Sequence[Outcome[Any]], rows: Sequence[Mapping[str, Any]], report_name: str
) -> str:
    """Return the HTML page with a line for each run.

    Parameters
    ----------
    runs, rows
        The outcome of each run, and its row of ``summary.csv``.
    report_name
        The name of the report in each run's folder.
    """
    pairs = list(zip(runs, rows, strict=True))
    header = "Run", "Measured", "Verdict", "Declaration", "Shield", "Emission (n/s)"
    table = Table(
        (*header, "Live time", "Counts/s"),
        [_line(run, row, report_name) for run, row in pairs],
        caption="Each name links to the run's report, which has the uncertainties. Every figure, "
        "with its interval or limit, is also in `summary.csv`. Counts are those of the fit range, "
        "or all neutron events where there is no verdict.",
        text_columns=6,
        wide=True,
    )
    errors = [str(run.error) for run in runs if run.error]
    warnings = [f"{run.path}: {each}" for run in runs if run.result for each in run.result.warnings]
    remarks = [
        Bullets(errors, title="Errors", tone="bad"),
        Bullets([*map(in_prose, warnings)], title="Warnings", tone="caution"),
    ]
    lead: list[Block] = [_banner(rows), _shared_facts(rows), table]
    return render_page("Index of runs", [Section("Errors and warnings", remarks)], lead=lead)


def _banner(rows: Sequence[Mapping[str, Any]]) -> Banner:
    tally = Counter(_COUNTED_AS[row["verdict"]] for row in rows if "verdict" in row)
    refuted = sum(row.get("declaration") == "inconsistent" for row in rows)
    failed = sum("error" in row for row in rows)
    tally += Counter({"inconsistent with the declaration": refuted, "with an error": failed})
    line = "; ".join(f"{number:,} {words}" for words, number in tally.items())
    tone: Tone = "bad" if refuted else "caution" if failed else "plain"
    return Banner(counted(len(rows), "run"), [f"{line}."] if line else [], tone)


def _shared_facts(rows: Sequence[Mapping[str, Any]]) -> Facts:
    last = next((row for row in reversed(rows) if "error" not in row), None)
    if last is None:
        return Facts([])
    pairs = ("Item", last["item"]), ("Operator", last["operator"])
    return Facts([*(pair for pair in pairs if pair[1]), ("Analysed", moment(last["analysed_at"]))])


def _line(run: Outcome[Any], row: Mapping[str, Any], report_name: str) -> list[str | Entry]:
    if run.result is None:
        return [Entry(str(run.path), is_code=True), "", Entry("Error", strong=True), *[""] * 5]
    rate = row["count_rate_per_s"]
    return [
        Entry(str(run.path), link=quote(f"{row['folder']}/{report_name}")),
        moment(row["run_start"]) if row["run_start"] else "",
        *(_findings(run.result, row) if isinstance(run.result, Identification) else [""] * 4),
        duration(row["live_time_s"]) if row["live_time_s"] else "",
        "" if rate is None else quantity(rate),
    ]


def _findings(result: Identification, row: Mapping[str, Any]) -> list[str | Entry]:
    shield = f"{row['shield_stated']} (stated)" if row["shield_stated"] else ""
    if row["shield_material"]:
        chance = percent(row["shield_material_probability"]).replace(" ", "\N{NO-BREAK SPACE}")
        shield = f"{row['shield_material']} ({chance})"
    rates = [
        f"{source_name(source)} {quantity(source.rate_per_s, 2)}"
        for source in result.sources
        if source.name in result.present and source.rate_per_s
    ]
    return [
        Entry(headline(result), strong=True),
        declaration_entry(result),
        shield,
        "; ".join(rates),
    ]
