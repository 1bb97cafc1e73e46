"""The candidate sources of a fit: those of bank files, and those from physics."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from neutronid.banks.simulated.cache import physics_bank
from neutronid.banks.stated import stated_cells
from neutronid.core.bank import Bank, Template
from neutronid.core.detector.layout import Detector
from neutronid.core.errors import InputError
from neutronid.core.progress import Progress, silent
from neutronid.physics.scintillators import spelling_key


def load_candidates(
    banks: Sequence[Path],
    scintillator: str | None,
    detector: Detector | None,
    cell_mm: Sequence[float] | None = None,
    progress: Progress = silent,
) -> Bank:
    """Merge the files with the physics bank; the result is empty if there is neither.

    Physics comes in where ``scintillator`` is given, or where there is no file and the detector's
    cells name theirs. It gives one template a family, since a fit cannot tell members apart.
    """
    parts = [(str(path), _read(path)) for path in banks]
    cells = stated_cells(scintillator, detector, cell_mm)
    if scintillator is not None or (not banks and any(cell.scintillator for cell in cells)):
        built = physics_bank(cells, progress=progress)
        firsts = {template.family: template for template in reversed(built.templates)}
        kept = tuple(template for template in built.templates if template in firsts.values())
        parts.append(("", replace(built, templates=kept)))
    return merged(parts)


def merged(parts: Sequence[tuple[str, Bank]]) -> Bank:
    """One bank from several, each with the name of its file, or "" for the one just built.

    Of two templates of one name, one that is not from physics replaces one that is, and a file's
    replaces a built one. Any other difference between them is an error.
    """
    chosen: dict[tuple[str, str], tuple[str, Template]] = {}
    notes = [note for _, bank in parts for note in bank.notes]
    for origin, bank in parts:
        for template in bank.templates:
            key = spelling_key(template.name), template.kind
            rival = chosen.setdefault(key, (origin, template))
            if np.array_equal(rival[1].values, template.values):
                continue
            worse, better = sorted([(origin, template), rival], key=_standing)
            if _standing(worse) == _standing(better) and not template.is_background:
                raise InputError(
                    f"holds {template.name!r}, and so does {rival[0]}; leave one out or rename one",
                    origin,
                )
            chosen[key] = better
            if not template.is_background:
                notes.append(
                    f"{better[1].name} from {better[0]} replaces the template from physics."
                )
    return Bank(
        templates=tuple(template for _, template in chosen.values()),
        notes=tuple(dict.fromkeys(notes)),
    )


def _standing(entry: tuple[str, Template]) -> tuple[bool, bool]:
    origin, template = entry
    return template.origin != "physics", bool(origin)


def _read(path: Path) -> Bank:
    from neutronid.formats.stored.banks import read_bank

    return read_bank(path)
