"""A classifier for each channel, as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, ValidationError

from neutronid.core.detector.classifiers import Classifier
from neutronid.core.errors import InputError, concerning
from neutronid.core.format_version import FORMAT_VERSION, check_version
from neutronid.core.text import encodable
from neutronid.core.values import Value
from neutronid.core.version import VERSION
from neutronid.formats.limits import read_document
from neutronid.formats.stored.documents import invalid
from neutronid.runtime.atomic import write_text


class _Entry(Value):
    board: NonNegativeInt = 0
    channel: NonNegativeInt = 0
    classifier: Classifier


class _File(Value):
    format_version: int = FORMAT_VERSION
    neutronid: str = VERSION
    provenance: dict[str, Any]
    classifiers: tuple[_Entry, ...]


def write_classifiers(
    path: Path, classifiers: Mapping[tuple[int, int], Classifier], provenance: Mapping[str, Any]
) -> None:
    """Write trained classifiers as JSON.

    Parameters
    ----------
    path
        The file.
    classifiers
        The classifier of each (board, channel).
    provenance
        The inputs and settings that made it, which are stored with it.
    """
    entries = tuple(
        _Entry(board=board, channel=channel, classifier=classifier)
        for (board, channel), classifier in classifiers.items()
    )
    write_text(path, _File(provenance=encodable(provenance), classifiers=entries).model_dump_json())


def read_classifiers(path: Path) -> dict[tuple[int, int], Classifier]:
    """Return the classifier of each (board, channel) in a file from ``psd train``.

    Parameters
    ----------
    path
        The file.
    """
    with concerning(path):
        try:
            document = json.loads(read_document(path))
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict) or "classifiers" not in document:
            raise InputError("is not a classifier that `neutronid psd train` wrote, or is damaged")
        check_version(document.get("format_version"))
        try:
            entries = _File.model_validate(document).classifiers
        except ValidationError as error:
            raise invalid(error) from None
    return {(entry.board, entry.channel): entry.classifier for entry in entries}
