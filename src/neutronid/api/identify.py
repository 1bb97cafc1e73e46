"""The main job."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from neutronid.api.keywords import WITH_BACKGROUND, names_of, taken, takes
from neutronid.api.many import collect, output_folders
from neutronid.core.bank import Bank
from neutronid.core.errors import NeutronidError
from neutronid.core.options.fit import FitOptions
from neutronid.core.options.run import PathText, RunOptions, listed, require_like
from neutronid.core.outcomes import Outcome, Outcomes
from neutronid.core.progress import Progress, silent
from neutronid.core.text import json_text
from neutronid.inference.identify import Identifier, Request
from neutronid.inference.result import Identification
from neutronid.runtime.blas import one_blas_thread
from neutronid.runtime.outputs import REPORT_NAME, RESULT_NAME, Outputs, writing

VERDICT = ["bank", "scintillator", "cell_mm", "background", *names_of(FitOptions), *WITH_BACKGROUND]
"""The keywords of `request_of`."""
_EXAMPLES = {"band_mevee": (0.5, 5), "tof_band_mev": (1, 10), "shield": "lead:5"}


@takes(VERDICT)
@one_blas_thread
def identify(
    path: PathText | Sequence[PathText],
    *,
    bank: Bank | PathText | Sequence[PathText] = (),
    scintillator: str | None = None,
    cell_mm: tuple[float, float] | None = None,
    background: PathText | None = None,
    output: PathText | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Identification:
    """Say which neutron sources are there, and how surely.

    Parameters
    ----------
    path
        A raw run, an event list or a spectrum. Several are fitted together, for one verdict.
    bank
        Candidate sources: a bank, or its files.
    scintillator, cell_mm
        For candidates from physics: the material, and the cylinder's diameter and depth.
    background
        A run with the sources taken away.
    output
        A folder for ``report.html`` and ``result.json``.
    overwrite
        Whether to replace even files that are not neutronid's, or were edited since.
    **options
        Those of `neutronid.reduce`, and the fields of `neutronid.core.options.fit.FitOptions`,
        such as ``model="paper"``, ``shield="none"`` or ``band_mevee=(0.5, 5)``.

    Returns
    -------
    Identification
        ``verdict`` and ``present`` are the answer, and ``sentence`` says it in plain words.
    """
    paths = _paths(path)
    request = request_of(
        bank=bank, scintillator=scintillator, cell_mm=cell_mm, background=background, **options
    )
    if output is None:
        return Identifier.load(request, progress).together(paths, progress)
    with _claim(Path(output), [*paths, *request.files], overwrite) as outputs:
        return _written(Identifier.load(request, progress).together(paths, progress), outputs)


@takes(VERDICT)
@one_blas_thread
def identify_each(
    paths: Sequence[PathText],
    *,
    output: PathText | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    on_each: Callable[[Outcome[Identification]], None] | None = None,
    keep_details: bool = True,
    **options: Any,
) -> Outcomes[Identification]:
    """A verdict for each of many runs, with the candidates and check sources loaded once.

    Parameters
    ----------
    paths
        Raw runs, event lists or spectra. A bad one does not stop the rest.
    output
        A folder for ``summary.csv``, and for a folder of each run's files.
    on_each
        Called with each run's outcome as soon as it is known.
    keep_details
        Whether the returned results keep their posterior samples, models and reductions.
        Without them memory stays level over many runs; ``on_each`` still gets each result whole.
    **options
        As for `neutronid.identify`.

    Returns
    -------
    Outcomes
        Each of its ``runs`` has a ``result`` or an ``error``.
    """
    runs, request = _paths(paths), request_of(**options)
    folder, inputs = None if output is None else Path(output), [*runs, *request.files]

    def outcomes() -> Iterator[Outcome[Identification]]:
        verdicts = Identifier.load(request, progress).each(runs, progress)
        for own, outcome in zip(output_folders(folder, runs), verdicts, strict=True):
            if own and outcome.result:
                try:
                    with _claim(own, inputs, overwrite) as outputs:
                        outcome = replace(outcome, result=_written(outcome.result, outputs))
                except NeutronidError as error:
                    outcome = Outcome.failed(outcome.path, error)
            yield outcome

    return collect(outcomes(), on_each, folder, "identify", inputs, overwrite, keep_details)


def request_of(
    *,
    bank: Bank | PathText | Sequence[PathText] = (),
    scintillator: str | None = None,
    cell_mm: tuple[float, float] | None = None,
    background: PathText | None = None,
    **options: Any,
) -> Request:
    for name, example in _EXAMPLES.items():
        require_like(name, options.get(name), example)
    require_like("cell_mm", cell_mm, (51, 51))
    return Request(
        background=None if background is None else Path(background),
        banks=bank if isinstance(bank, Bank) else _paths(bank),
        scintillator=scintillator,
        cell_mm=cell_mm,
        fit_options=FitOptions(**taken(options, FitOptions)),
        run_options=RunOptions(**options),
    )


def write_result(result: Identification, folder: Path, *, overwrite: bool) -> Identification:
    with _claim(folder, [], overwrite) as outputs:
        return _written(result, outputs)


def result_text(result: dict[str, Any]) -> str:
    return json_text(result, indent=1, allow_nan=False) + "\n"


def _paths(paths: PathText | Sequence[PathText]) -> list[Path]:
    return [*map(Path, listed(paths))]


def _claim(folder: Path, inputs: list[Path], overwrite: bool) -> AbstractContextManager[Outputs]:
    names = REPORT_NAME, RESULT_NAME
    return writing(folder, names, "identify", inputs=inputs, overwrite=overwrite)


def _written(result: Identification, outputs: Outputs) -> Identification:
    from neutronid.report.pages import identification_page

    outputs.text(REPORT_NAME, identification_page(result))
    outputs.text(RESULT_NAME, result_text(result.to_dict()))
    return replace(result, written=outputs.commit())
