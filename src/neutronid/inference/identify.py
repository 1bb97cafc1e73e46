"""Files to a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neutronid.banks.candidates import load_candidates
from neutronid.banks.placed import at_banks_distance
from neutronid.banks.simulated.scatters import scatters_ahead
from neutronid.banks.stated import stated_cells
from neutronid.banks.time_of_flight import at_banks_threshold, with_time_of_flight
from neutronid.core.bank import Bank
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.detector.placement import are_placed
from neutronid.core.errors import InputError, NeutronidError, concerning
from neutronid.core.options.fit import FitOptions
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.outcomes import Outcome
from neutronid.core.progress import Progress, silent
from neutronid.core.spectra import Measurement
from neutronid.formats.memory import files_among
from neutronid.inference.engine.ahead import compile_ahead
from neutronid.inference.places import with_places
from neutronid.inference.result import Identification
from neutronid.inference.verdict import identify_measurements
from neutronid.measurement.measure import Measured, measure, shared_check_runs
from neutronid.physics.rays import may_line_up
from neutronid.physics.shields import stated_layers
from neutronid.reduction.fitting.setup import stated_detector
from neutronid.runtime.executors import map_in_order

if TYPE_CHECKING:
    from neutronid.reduction.fitting.check_sources import CheckRuns


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that is asked for in an identification, apart from the runs."""

    background: Origin | None
    banks: Bank | Sequence[Path]
    scintillator: str | None
    cell_mm: tuple[float, float] | None
    run_options: RunOptions
    fit_options: FitOptions

    @property
    def bank_files(self) -> Sequence[Path]:
        """The files of the banks; none for a bank in memory."""
        return () if isinstance(self.banks, Bank) else self.banks

    @property
    def files(self) -> list[Path]:
        """The input files, apart from the runs, that an output must not replace."""
        return [*self.bank_files, *self.run_options.detector_files, *files_among(self.background)]

    def inputs(self, paths: Sequence[Origin]) -> dict[str, Any]:
        """Return the inputs and settings as a result records them.

        Parameters
        ----------
        paths
            The runs.
        """
        inputs = {
            "paths": [str(path) for path in paths],
            **self.run_options.stated(),
            "background": self.background and str(self.background),
            "scintillator": self.scintillator,
            "cell_mm": self.cell_mm and list(self.cell_mm),
            "banks": [str(path) for path in self.bank_files],
        }
        return {name: value for name, value in inputs.items() if value}


@dataclass(frozen=True, eq=False)
class Identifier:
    """What any number of runs share. It is loaded first, so that a typing error fails at once."""

    request: Request
    bank: Bank
    check_runs: "CheckRuns | None"

    @classmethod
    def load(cls, request: Request, progress: Progress) -> "Identifier":
        """Load the candidates and open the check sources.

        Parameters
        ----------
        request
            What is asked for.
        progress
            Called as the work advances.
        """
        stated_layers(request.fit_options.shield)
        if request.run_options.threads != 1:
            compile_ahead()
        if isinstance(request.banks, Bank):
            if request.scintillator:
                raise InputError("to mix a bank with physics templates, give the bank's file")
            bank = request.banks
        else:
            detector = stated_detector(request.run_options.detector)
            bank = load_candidates(
                request.banks, request.scintillator, detector, request.cell_mm, progress
            )
        request = replace(request, run_options=at_banks_threshold(request.run_options, bank))
        return cls(request, bank, shared_check_runs(request.run_options))

    def together(self, paths: Sequence[Origin], progress: Progress) -> Identification:
        """Return one verdict from a joint fit to all the runs.

        Parameters
        ----------
        paths
            The runs, each a path or data in memory.
        progress
            Called as the work advances.
        """
        return verdict_of(paths, self.measured(paths, progress), self.bank, self.request, progress)

    def measured(self, paths: Sequence[Origin], progress: Progress) -> list[Measured]:
        """Return the spectra of runs that are to be fitted together.

        Parameters
        ----------
        paths, progress
            As for `together`.
        """
        if not paths:
            raise InputError("name at least one run")
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("give each run once: one that is repeated would be counted twice")
        with scatters_ahead(self._scattering_cells()) as finish:
            measured = [self._measure(path, progress) for path in paths]
            if any(each.measurement.double_scatters for each in measured):
                finish(progress)
        return measured

    def each(
        self, paths: Sequence[Origin], progress: Progress
    ) -> Iterator[Outcome[Identification]]:
        """Yield a verdict for each run, in their order. On a cluster, the fits run side by side.

        Parameters
        ----------
        paths
            The runs, each a path or data in memory.
        progress
            Called as the work advances.
        """
        measured = (self._attempt(path, progress) for path in paths)
        judge = partial(_judged, bank=self.bank, request=self.request)
        if scheduler := self.request.run_options.scheduler:
            return map_in_order(judge, measured, scheduler=scheduler)
        return (judge(each, progress=progress) for each in measured)

    def _scattering_cells(self) -> tuple[Cell, ...]:
        """Return the cells whose double scatters will need templates, as far as can be foreseen."""
        request, options = self.request, self.request.run_options
        detector = stated_detector(options.detector)
        is_simulated = any(template.origin == "physics" for template in self.bank.templates)
        if options.threads == 1 or not (is_simulated and detector and detector.needs_coincidences):
            return ()
        if detector.time_of_flight and detector.time_of_flight.start:
            return ()
        cells = stated_cells(request.scintillator, detector, request.cell_mm)
        return cells if all(cell.scintillator for cell in cells) else ()

    def _measure(self, path: Origin, progress: Progress) -> Measured:
        options, background = self.request.run_options, self.request.background
        return measure(path, options, progress, background, self.check_runs)

    def _attempt(self, path: Origin, progress: Progress) -> Outcome[Measured]:
        try:
            return Outcome(path, self._measure(path, progress))
        except NeutronidError as error:
            return Outcome.failed(path, error)


def verdict_of(
    paths: Sequence[Origin],
    measured: Sequence[Measured],
    bank: Bank,
    request: Request,
    progress: Progress = silent,
) -> Identification:
    """Return the verdict on runs that have been measured.

    Parameters
    ----------
    paths, measured
        The runs, and the spectra of each.
    bank
        The candidates.
    request
        What is asked for.
    progress
        Called as the work advances.
    """
    with concerning(", ".join(map(str, paths))):
        measurements, bank = with_templates(measured, bank, request, progress)
        result = identify_measurements(measurements, bank, request.fit_options, progress)
    result = with_places(result, [each.measurement for each in measured], bank, progress)
    reductions = tuple(each.reduction for each in measured if each.reduction)
    return replace(result, bank=bank, reductions=reductions, inputs=request.inputs(paths))


def with_templates(
    measured: Sequence[Measured], bank: Bank, request: Request, progress: Progress
) -> tuple[list[Measurement], Bank]:
    """Return the runs' spectra, and the templates for the cells and spectrometer that made them.

    Parameters
    ----------
    measured, bank, request, progress
        As for `verdict_of`.
    """
    measurements = [at_banks_distance(each.measurement, bank) for each in measured]
    bank = _for_counted_cells(bank, measurements, request, progress)
    return with_time_of_flight(measurements, bank, progress)


def _for_counted_cells(
    bank: Bank, measurements: Sequence[Measurement], request: Request, progress: Progress
) -> Bank:
    """Make the physics templates again for the cells that the runs tell of.

    That is needed if those that gave no counts are of another kind or cast shadows, or if only a
    stored run says where its cells stood or what they are made of.
    """
    spectra = [spectrum for each in measurements for spectrum in each.spectra]
    if isinstance(request.banks, Bank) or not spectra:
        return bank
    first = spectra[0]
    counted, idle = (
        {(cell.scintillator, cell.size_mm, cell.light_curve) for cell in cells}
        for cells in (first.cells, first.idle_cells)
    )
    cells, passive = first.cells, first.idle_cells if are_placed(first.cells) else ()
    differ = not idle <= counted or any(may_line_up(*pair) for pair in product(cells, passive))
    if not (differ and all(each.cells == cells for each in spectra)):
        is_news = are_placed(cells) or (not bank.templates and any(c.scintillator for c in cells))
        if request.run_options.detector or not is_news:
            return bank
        cells, passive = tuple(sorted((*cells, *passive), key=lambda cell: cell.channels)), ()
    return load_candidates(
        request.banks,
        request.scintillator,
        Detector(cells=cells),
        request.cell_mm,
        progress,
        passive,
    )


def _judged(
    run: Outcome[Measured], bank: Bank, request: Request, progress: Progress = silent
) -> Outcome[Identification]:
    if run.result is None:
        return Outcome(run.path, error=run.error)
    try:
        return Outcome(run.path, verdict_of([run.path], [run.result], bank, request, progress))
    except NeutronidError as error:
        return Outcome.failed(run.path, error)
