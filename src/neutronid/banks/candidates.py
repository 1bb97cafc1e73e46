"""The candidate sources of a fit: those of bank files, and those from physics."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from neutronid.banks.simulated.cache import physics_bank
from neutronid.banks.stated import stated_cells
from neutronid.core.bank import Bank, Template
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError
from neutronid.core.progress import Progress, silent
from neutronid.physics.scintillators import spelling_key

_WITHIN_TOLERANCE = ("Pu-Be", "Cm-244", "U-238")
"""These differ from another member of their family by less than its tolerances."""


def load_candidates(
    banks: Sequence[Path],
    scintillator: str | None,
    detector: Detector | None,
    cell_mm: Sequence[float] | None = None,
    progress: Progress = silent,
    idle_cells: Sequence[Cell] = (),
) -> Bank:
    """Return the templates of the bank files and from physics; empty if there are neither.

    Physics is used if ``scintillator`` is given, or if there is no file and the detector's cells
    name theirs. It gives one template for each family, since a fit cannot tell a family's members
    apart.

    Parameters
    ----------
    banks
        The bank files.
    scintillator
        The name of the scintillator, if the user gave one.
    detector
        The detector, if the user gave one.
    cell_mm
        A cylinder's diameter and depth, or a bar's three sides, if the user gave them.
    progress
        Is told how far the work has come.
    idle_cells
        Further cells, which scatter neutrons but give no counts.
    """
    parts = [(str(path), _read(path)) for path in banks]
    cells = stated_cells(scintillator, detector, cell_mm)
    if scintillator is not None or (not banks and any(cell.scintillator for cell in cells)):
        idle = stated_cells(scintillator, Detector(cells=(*idle_cells,)), cell_mm)
        built = physics_bank(cells, progress=progress, idle_cells=idle if idle_cells else ())
        kept = tuple(each for each in built.templates if each.name not in _WITHIN_TOLERANCE)
        parts.append(("", replace(built, templates=kept)))
    return merged(parts)


def merged(parts: Sequence[tuple[str, Bank]]) -> Bank:
    """Return one bank with the templates of several.

    Of two templates of one name, one that is not from physics replaces one that is, and a file's
    replaces a built one. Any other difference between them is an error.

    Parameters
    ----------
    parts
        Each bank after the name of its file, or after "" if it has just been built.
    """
    chosen: dict[tuple[str, str], tuple[str, Template]] = {}
    notes = [note for _, bank in parts for note in bank.notes]
    for origin, bank in parts:
        for template in bank.templates:
            key = spelling_key(template.name), template.kind
            rival = chosen.setdefault(key, (origin, template))
            if np.array_equal(rival[1].values, template.values):
                continue
            worse, better = sorted([(origin, template), rival], key=_precedence)
            if _precedence(worse) == _precedence(better) and not template.is_background:
                raise InputError(
                    f"holds {template.name!r}, and so does {rival[0]}; leave one out or rename one",
                    origin,
                )
            chosen[key] = better
            file, winner = better
            if not template.is_background:
                notes.append(f"{winner.name} from {file} replaces the template from physics.")
    templates = tuple(template for _, template in chosen.values())
    return Bank(templates=templates, notes=tuple(dict.fromkeys(notes)))


def _precedence(entry: tuple[str, Template]) -> tuple[bool, bool]:
    origin, template = entry
    return template.origin != "physics", bool(origin)


def _read(path: Path) -> Bank:
    from neutronid.formats.stored.banks import read_bank

    return read_bank(path)
