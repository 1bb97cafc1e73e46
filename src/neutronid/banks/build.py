"""What ``bank build`` does: a bank from physics, with a user's files mixed in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from neutronid.banks.candidates import merged
from neutronid.banks.simulated import response_matrix
from neutronid.banks.simulated import templates as physics
from neutronid.banks.simulated.cache import physics_bank
from neutronid.banks.stated import stated_sources
from neutronid.core.bank import PHYSICS_TOLERANCES, Bank
from neutronid.core.detector.cells import Cell
from neutronid.core.errors import InputError, concerning
from neutronid.core.options.values import PathText
from neutronid.core.progress import Progress
from neutronid.formats.spectra.response_csv import read_response
from neutronid.formats.stored.banks import read_bank, write_bank
from neutronid.physics.items import ITEMS
from neutronid.physics.sources import NEUTRON_SOURCES, Source
from neutronid.runtime.outputs import writing_file

_STAND_IN = "EJ-309"
"""The one built-in scintillator that has no unverified value."""


@dataclass(frozen=True, kw_only=True)
class OwnResponse:
    """A response matrix that the user brings, in place of the Monte Carlo."""

    path: Path
    area_cm2: float | None
    """The beam's area if the values are per neutron, or 1 if in cm2. None gives shapes alone."""
    is_smeared: bool
    """Whether the matrix includes the resolution."""

    @classmethod
    def stated(cls, path: PathText | None, area_cm2: float | None, is_smeared: bool) -> Self | None:
        """Return the matrix that a command's options name, if they name one.

        Parameters
        ----------
        path, area_cm2, is_smeared
            The values of ``response``, ``response_area_cm2`` and ``response_smeared``.
        """
        if path is not None:
            return cls(path=Path(path), area_cm2=area_cm2, is_smeared=is_smeared)
        if area_cm2 is not None or is_smeared:
            raise InputError("--response-area-cm2 and --response-smeared need a --response")
        return None


def build_bank(
    cells: Sequence[Cell],
    source_names: Sequence[str],
    response: OwnResponse | None,
    banks: Sequence[Path],
    progress: Progress,
) -> Bank:
    """Return a bank from physics, merged with the templates of bank files.

    Parameters
    ----------
    cells
        The detector's cells.
    source_names
        Sources as `stated_sources` takes them. With none, all the built-in ones are used.
    response
        The user's response matrix, or None to simulate one.
    banks
        The files to merge in.
    progress
        Is told how far the work has come.
    """
    sources = stated_sources(source_names, NEUTRON_SOURCES + ITEMS) or NEUTRON_SOURCES
    parts = [(str(path), read_bank(path)) for path in banks]
    if response is None:
        return merged([*parts, ("", physics_bank(cells, sources, progress))])
    with concerning(response.path):
        return merged([*parts, ("", _from_response(response, cells, sources, progress))])


def save_bank(path: Path, bank: Bank, inputs: Sequence[Path], overwrite: bool) -> None:
    """Write a bank, and refuse to replace templates that could not be made again.

    Parameters
    ----------
    path
        A file that ends in .json or .csv.
    bank
        The bank to write.
    inputs
        The files that it was made from, which are never replaced.
    overwrite
        Whether to replace any other file, whatever it holds.
    """
    with concerning(path):
        if path.suffix.lower() not in (".json", ".csv"):
            raise InputError("-o takes a file that ends in .json or .csv")
        if path.exists() and not (overwrite or _is_superseded(path, bank)):
            raise InputError(
                "holds something that would be lost; give -o a new file, or --overwrite"
            )
    with writing_file(path, inputs=inputs, overwrite=overwrite) as outputs:
        write_bank(outputs.path(path.name), bank)
        outputs.commit()


def _is_superseded(path: Path, bank: Bank) -> bool:
    try:
        earlier = read_bank(path).templates
    except InputError:
        return path.is_file() and path.stat().st_size == 0
    kept = {(template.name, template.values.tobytes()) for template in bank.templates}
    return all(
        each.origin == "physics"
        or "response" in each.provenance
        or (each.name, each.values.tobytes()) in kept
        for each in earlier
    )


def _from_response(
    own: OwnResponse, cells: Sequence[Cell], sources: Sequence[Source], progress: Progress
) -> Bank:
    response = response_matrix.complete_part(read_response(own.path, own.area_cm2 or 1.0))
    covered = response_matrix.covered(response, sources)
    left_out = ", ".join(source.name for source in sources if source not in covered)
    low, high = response.energy_edges_mev[[0, -1]]
    notes = [f"The response ({low:g}-{high:g} MeV) does not cover {left_out}."] if left_out else []
    if not covered or (left_out and sources is not NEUTRON_SOURCES):
        raise InputError(f"spans {low:g}-{high:g} MeV, which does not cover {left_out}")
    if own.area_cm2 is None:
        notes.append("The templates are shapes alone; --response-area-cm2 gives emission rates.")

    # No matrix reaches the energies of cosmic neutrons, so their template is simulated.
    if any(cell.scintillator is None for cell in cells):
        notes.append(f"The cosmic background and any missing resolution are those of {_STAND_IN}.")
    cells = [
        cell.model_copy(update={"scintillator": cell.scintillator or _STAND_IN}) for cell in cells
    ]
    simulated = physics_bank(cells, progress=progress).templates
    *templates, _ = physics.templates_of(
        physics.fold(replace(response, depth_cm=simulated[0].depth_cm), covered),
        covered,
        None if own.is_smeared else physics.resolution_of(cells),
        PHYSICS_TOLERANCES,
        {"response": str(own.path), "area_cm2": own.area_cm2, "smeared": own.is_smeared},
    )
    if own.area_cm2 is None:
        templates = [replace(template, normalisation="shape") for template in templates]
    templates = [response_matrix.marked_if_cut_off(template) for template in templates]
    return Bank(
        templates=(*templates, response_matrix.on_bins_of(simulated[-1], templates[0])),
        notes=tuple(notes),
    )
