"""What makes a report fit to file: the item, the dates, and the checksums of the inputs."""

from datetime import datetime

from neutronid.core.origin import FileChecksum, InputRecord, Record, RunDates
from neutronid.report.blocks import Entry, Facts, Section, Table

_ROLES = {
    "calibration": "check source",
    "calibration_end": "check source, after",
    "psd": "classifier",
    "gamma_run": "gamma run",
}


def record_facts(record: Record) -> Facts:
    """Return the item, the operator and the dates, for the head of a report.

    Parameters
    ----------
    record
        The record of an analysis.
    """
    runs = record.runs
    pairs = [
        ("Item", record.item),
        ("Operator", record.operator),
        *(("Measured" + f" ({run.path})" * (len(runs) > 1), _measured(run.dates)) for run in runs),
        ("Analysed", moment(record.analysed_at)),
    ]
    return Facts([(name, value) for name, value in pairs if value])


def moment(iso_text: str) -> str:
    """Return a date and time as in "2025-03-18 12:11:24 UTC-04:00".

    Parameters
    ----------
    iso_text
        The same in ISO 8601, with or without a time zone.
    """
    return f"{datetime.fromisoformat(iso_text):%Y-%m-%d %H:%M:%S %Z}".strip()


def _measured(dates: RunDates | None) -> str:
    if dates is None:
        return "no date was found in the run's files"
    span = f"{moment(dates.start)} to {moment(dates.stop)}" if dates.stop else moment(dates.start)
    return f"{span} (from {dates.stated_in})" if dates.stated_in else span


def files_section(record: Record) -> Section:
    """Return the section that lists each input's files, with their sizes and checksums.

    Parameters
    ----------
    record
        The record of an analysis.
    """
    rows = [row for given in record.inputs for row in _rows(given)]
    caption = (
        "Each checksum is of the whole file. To verify one, run `sha256sum FILE`, or on Windows "
        "`certutil -hashfile FILE SHA256`. A file has none if checksums were turned off, or if it "
        "changed during the analysis."
    )
    table = Table(
        ("Input", "File", "SHA-256", "Bytes"), rows, caption=caption, text_columns=3, wide=True
    )
    return Section("Input files", [table])


def _rows(given: InputRecord) -> list[list[str | Entry]]:
    role = _ROLES.get(given.role, given.role)
    if given.dates and given.role != "run":
        role += f" of {given.dates.start[:10]}"

    def row(file: FileChecksum) -> list[str | Entry]:
        digest = Entry(file.sha256, is_code=True) if file.sha256 else "not taken"
        return [role, Entry(file.path, is_code=True), digest, f"{file.bytes:,}"]

    return [*map(row, given.files)] or [[role, given.path, "not a file", ""]]
