"""All that goes with a report: its record, its figures as files, and the exports."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from neutronid.core.errors import InputError, concerning
from neutronid.core.options.commands import Drawing, Recording
from neutronid.core.origin import Origin, Record, now
from neutronid.formats.memory import as_input
from neutronid.runtime.ledger import Ledger, keeping_ledger
from neutronid.runtime.outputs import REPORT_NAME, Outputs

Result = TypeVar("Result")

_CHECK_SOURCES = "calibration", "calibration_end"
_OTHER_RUNS = "background", "gamma_run"
_FILES = "detector", "bank", "psd", "labels", "response"
"""These options take files, and also words and objects, which the settings record."""


@dataclass(frozen=True)
class Filing:
    """One command's options, with the ledger of what it has opened; None if it keeps no record."""

    given: Recording
    ledger: Ledger | None

    @property
    def export_names(self) -> list[str]:
        """The files for other programs that are asked for."""
        return [f"result.{kind}" for kind in dict.fromkeys(getattr(self.given, "export", ()))]

    def recorded(self, result: Result, runs: Sequence[Origin]) -> Result:
        """Return a result with its record. This waits for the last of the checksums.

        Parameters
        ----------
        result, runs
            A result that has the field ``record``, and the runs that it is of.
        """
        if self.ledger is None:
            return result
        inputs = [*(("run", run) for run in runs), *self._shared_inputs()]
        record = Record(
            item=self.given.item,
            operator=self.given.operator,
            analysed_at=now(),
            inputs=tuple(self.ledger.record(role, origin) for role, origin in inputs),
        )
        return replace(result, record=record)  # type: ignore[type-var]

    def stage(self, result: Any, outputs: Outputs, page_name: str = REPORT_NAME) -> None:
        """Stage the figures and the exports that are asked for.

        Parameters
        ----------
        result, outputs, page_name
            As for `stage_figures`.
        """
        stage_figures(self.given, result, outputs, page_name)
        self.stage_exports(result, outputs)

    def stage_exports(self, result: Any, outputs: Outputs) -> None:
        """Stage the files for other programs that are asked for.

        Parameters
        ----------
        result, outputs
            A result with its record, and where the files go.
        """
        for name in self.export_names:
            from neutronid.report.exports import write_export

            write_export(outputs.path(name), result)

    def _shared_inputs(self) -> Iterator[tuple[str, Origin]]:
        for role in _CHECK_SOURCES:
            yield from ((role, as_input(run)) for _, run in getattr(self.given, role, ()))
        for role in _OTHER_RUNS:
            if (run := getattr(self.given, role, None)) is not None:
                yield role, as_input(run)
        for role in _FILES:
            value = getattr(self.given, role, None)
            for each in value if isinstance(value, tuple) else [value]:
                if isinstance(each, str | os.PathLike) and os.path.isfile(each):
                    yield role, Path(each)


@contextmanager
def filing(given: Recording, *, writes: bool, is_growing: bool = False) -> Iterator[Filing]:
    """Refuse at once what cannot be written, and keep a record of the inputs opened meanwhile.

    Parameters
    ----------
    given
        The command's arguments.
    writes
        Whether a report or an export is written. If not, no checksum is taken.
    is_growing
        Whether the run is still being written.
    """
    refuse_unwritten(given, writes)
    if "n42" in getattr(given, "export", ()):
        from neutronid.formats.spectra.vendor import spec_utils

        spec_utils("n42")
    if not (writes or given.item or given.operator):
        yield Filing(given, None)
        return
    with keeping_ledger(hashes=writes and given.checksums, is_growing=is_growing) as ledger:
        yield Filing(given, ledger)


def refuse_unwritten(given: Drawing, writes: bool) -> None:
    """Raise `InputError` if figures or exports are asked for with nowhere to put them.

    Parameters
    ----------
    given, writes
        As for `filing`.
    """
    for name in "figures", "export":
        if getattr(given, name, ()) and not writes:
            raise InputError(f"--{name} writes files beside a report: name a folder with -o")


def stage_figures(given: Drawing, result: Any, outputs: Outputs, page_name: str) -> None:
    """Stage each plot of a result's report as a file, in each format that is asked for.

    Parameters
    ----------
    given
        The command's arguments.
    result
        What the report shows.
    outputs
        Where the files go.
    page_name
        The report's file. Beside ``report.html``, the figure ``fit`` is ``report_fit.svg``.
    """
    if not given.figures:
        return
    from neutronid.report.figures.style import PLOT_WIDTH_IN, image_bytes
    from neutronid.report.views import view_of

    for name, plot in view_of(result).figures().items():
        for format in dict.fromkeys(given.figures):
            image = image_bytes(plot.draw, format, PLOT_WIDTH_IN, plot.aspect)
            with concerning(path := outputs.path(f"{Path(page_name).stem}_{name}.{format}")):
                path.write_bytes(image)
