"""Banks from physics: simulated for a detector's cells and cached, or from a user's response."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np

from neutronid import physics
from neutronid.banks.simulated.templates import (
    assumptions_of,
    fold,
    resolution_of,
    templates_of,
    tolerances_of,
)
from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank
from neutronid.core.detector.cells import Cell
from neutronid.core.errors import InputError
from neutronid.core.progress import Progress, silent
from neutronid.physics.scintillators import scintillator_of
from neutronid.physics.sources import COSMIC_FLUX, NEUTRON_SOURCES, Source
from neutronid.runtime.atomic import replacing

_MAX_CELLS = 128
_MODEL_FILES = (
    "physics/*.py",
    "physics/data/*",
    "banks/simulated/*.py",
    "core/binning.py",
    "core/detector/light.py",
    "core/sources.py",
)


def physics_bank(
    cells: Sequence[Cell], sources: Sequence[Source] = NEUTRON_SOURCES, progress: Progress = silent
) -> Bank:
    """Seconds the first time for these cells and sources, and milliseconds after that."""

    def simulate() -> dict[str, Floats]:
        from neutronid.banks.simulated.response import simulated_response

        spectra = [source.neutrons for source in sources if source.neutrons]
        return fold(simulated_response(cells, [*spectra, COSMIC_FLUX], progress), sources)

    if len(cells) > _MAX_CELLS:
        raise InputError(f"templates from physics take up to {_MAX_CELLS} cells, not {len(cells)}")
    folded = cached(model_key(cells, sources), simulate)
    materials = [scintillator_of(cell) for cell in cells]
    provenance = {
        "cells": [
            cell.model_dump(mode="json", include={"shape", "size_mm", "position_cm"})
            | {
                "scintillator": material.name,
                "light_curve": material.light_curve.model_dump(mode="json"),
            }
            for cell, material in zip(cells, materials, strict=True)
        ]
    }
    templates = templates_of(
        folded, sources, resolution_of(cells), tolerances_of(cells), provenance
    )
    return Bank(templates=templates, notes=assumptions_of(cells))


def model_key(cells: Sequence[Cell], sources: Sequence[Source], variant: str = "") -> str:
    """Of the inputs and of the model itself, so that no change of either finds an old result."""
    digest = hashlib.sha256(variant.encode())
    package = Path(physics.__file__).parents[1]
    for pattern in _MODEL_FILES:
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    for cell in cells:
        material = scintillator_of(cell)
        digest.update(
            repr(
                (material.name, material.light_curve, cell.shape, cell.extent_cm, cell.position_cm)
            ).encode()
        )
    for spectrum in (source.neutrons for source in sources if source.neutrons):
        digest.update(spectrum.edges_mev.tobytes() + spectrum.weights.tobytes())
    return digest.hexdigest()[:32]


def cached(key: str, compute: Callable[[], dict[str, Floats]]) -> dict[str, Floats]:
    """Processes that race write the same bytes, each in one step; a damaged file is made anew."""
    path = _cache_folder() / "banks" / f"{key}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        return dict(np.load(file))
    arrays = compute()
    # A cache that cannot be written costs only time.
    with suppress(InputError), replacing(path) as scratch, scratch.open("wb") as out:
        np.savez(out, **cast(dict[str, Any], arrays))
    return arrays


def _cache_folder() -> Path:
    if stated := os.environ.get("NEUTRONID_CACHE"):
        return Path(stated)
    import platformdirs

    return platformdirs.user_cache_path("neutronid", appauthor=False)
