"""Banks from physics, simulated for a detector's cells and cached on disk."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from neutronid.banks.simulated import templates
from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.placement import front_distance_cm
from neutronid.core.errors import InputError
from neutronid.core.progress import Progress, silent
from neutronid.physics.scintillators import scintillator_of
from neutronid.physics.sources import COSMIC_FLUX, NEUTRON_SOURCES, Source
from neutronid.runtime.atomic import replacing
from neutronid.runtime.kernel_cache import package_digest

_MAX_CELLS = 128
"""A bound on time, since every step of a history is tested against every cell; a judgement."""
_MAX_CACHE_BYTES = 250_000_000
"""A judgement: room for 400 banks of 0.6 MB, or for the double scatters of a dozen arrays."""
_KEY_DIGITS = 32
_PACKAGE = Path(__file__).parents[2]


def physics_bank(
    cells: Sequence[Cell],
    sources: Sequence[Source] = NEUTRON_SOURCES,
    progress: Progress = silent,
    idle_cells: Sequence[Cell] = (),
) -> Bank:
    """Return a template for each source and for the cosmic background, by Monte Carlo.

    It takes seconds the first time for these cells and sources, and milliseconds after that.

    Parameters
    ----------
    cells
        The detector's cells.
    sources
        The neutron sources.
    progress
        Is told how far the work has come.
    idle_cells
        Further cells, which scatter neutrons but give no counts.
    """
    whole = [*cells, *idle_cells]

    def simulate() -> dict[str, Floats]:
        from neutronid.banks.simulated.response import simulated_response

        spectra = [source.neutrons for source in sources if source.neutrons]
        response, shares = simulated_response(whole, [*spectra, COSMIC_FLUX], progress, len(cells))
        return templates.fold(response, sources) | {"cell_shares": shares}

    if len(whole) > _MAX_CELLS:
        raise InputError(f"templates from physics take up to {_MAX_CELLS} cells, not {len(whole)}")
    if front_distance_cm(whole) == 0:
        raise InputError("source_cm lies inside a cell of this size; check --cell-mm")
    folded = cached(model_key(whole, sources, str(len(cells))), simulate)
    resolution, tolerances = templates.resolution_of(cells), templates.tolerances_of(cells)
    made = templates.templates_of(folded, sources, resolution, tolerances, {})
    described = (list(map(_described, cells, shares)) for shares in folded["cell_shares"])
    made = tuple(
        replace(
            each, distance_cm=front_distance_cm(whole), provenance={"cells": own, **each.provenance}
        )
        for each, own in zip(made, described, strict=True)
    )
    return Bank(templates=made, notes=templates.assumptions_of(cells))


def _described(cell: Cell, share: float) -> dict[str, Any]:
    material = scintillator_of(cell)
    geometry = cell.model_dump(mode="json", include={"shape", "size_mm", "position_cm"})
    if cell.source_cm:
        geometry |= {"offset_cm": list(cell.offset_cm), "share": round(float(share), 6)}
    light_curve = material.light_curve.model_dump(mode="json")
    return geometry | {"scintillator": material.name, "light_curve": light_curve}


def model_key(cells: Sequence[Cell], sources: Sequence[Source], variant: str = "") -> str:
    """Return a cache key that changes with the inputs and with any code or table of the package.

    Parameters
    ----------
    cells
        The detector's cells.
    sources
        The neutron sources.
    variant
        Whatever else the cached result depends on.
    """
    digest = hashlib.sha256((_model_digest() + variant).encode())
    for cell in cells:
        material = scintillator_of(cell)
        facts = material.name, material.light_curve, cell.shape, cell.extent_cm, cell.position_cm
        digest.update(repr((*facts, cell.source_cm)).encode())
    for spectrum in (source.neutrons for source in sources if source.neutrons):
        digest.update(spectrum.edges_mev.tobytes() + spectrum.weights.tobytes())
    return digest.hexdigest()[:_KEY_DIGITS]


@cache
def _model_digest() -> str:
    """Return a digest of all the package's code and tables, wherever in it they lie."""
    tables = b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.npz")))
    return package_digest() + hashlib.sha256(tables).hexdigest()


def cached(key: str, compute: Callable[[], dict[str, Floats]]) -> dict[str, Floats]:
    """Return arrays from the cache, or compute and store them if they are missing or damaged.

    Processes that race write the same bytes, each in one step.

    Parameters
    ----------
    key
        The result of `model_key`.
    compute
        Makes the arrays.
    """
    path = _path(key)
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        return dict(np.load(file))
    arrays = compute()
    # A cache that cannot be written costs only time.
    with suppress(InputError, OSError):
        with replacing(path) as scratch, scratch.open("wb") as out:
            np.savez(out, **cast(dict[str, Any], arrays))
        _prune(path.parent)
    return arrays


def is_cached(key: str) -> bool:
    """Return whether the cache has an entry, without reading it.

    Parameters
    ----------
    key
        The result of `model_key`.
    """
    return os.access(_path(key), os.R_OK)


def _path(key: str) -> Path:
    return _cache_folder() / "banks" / f"{key}.npz"


def _prune(folder: Path) -> None:
    """Remove the oldest entries that do not fit in the cache. The newest always stays."""
    entries = {path: path.stat() for path in folder.glob("[0-9a-f]" * _KEY_DIGITS + ".npz")}
    total_bytes = sum(entry.st_size for entry in entries.values())
    for path in sorted(entries, key=lambda path: entries[path].st_mtime_ns)[:-1]:
        if total_bytes > _MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)
            total_bytes -= entries[path].st_size


def _cache_folder() -> Path:
    if stated := os.environ.get("NEUTRONID_CACHE"):
        return Path(stated)
    import platformdirs

    return platformdirs.user_cache_path("neutronid", appauthor=False)
