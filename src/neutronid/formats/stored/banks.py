"""Banks of templates: JSON, which holds everything, and CSV, which holds one curve a source."""

import json
from collections import Counter
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.bank import PHYSICS_TOLERANCES, Bank, Template
from neutronid.core.errors import InputError, concerning
from neutronid.core.format_version import FORMAT_VERSION, check_version
from neutronid.core.options.read import ReadOptions
from neutronid.core.sources import Response
from neutronid.core.text import json_text
from neutronid.core.version import VERSION
from neutronid.formats.columns import find_columns, listing
from neutronid.formats.limits import MAX_DOCUMENT_BYTES, read_document, refuse_above
from neutronid.formats.spectra.checks import check_edges, check_spectrum, check_values
from neutronid.formats.spectra.csv_file import binned_columns, edge_columns, parse_note, read_binned
from neutronid.formats.stored.documents import from_json, to_json
from neutronid.formats.text.numbers import is_missing
from neutronid.formats.text.tables import json_note, key_of, open_table, write_table
from neutronid.runtime.atomic import write_text

_NOT_IN_CSV_NOTES = (
    "kind",
    "edges",
    "values",
    "error_modes",
    "variants",
    "neutrons",
    "response",
    "data",
)


def read_bank(path: Path) -> Bank:
    """Read and check a bank of templates, in JSON or CSV.

    Parameters
    ----------
    path
        The file.
    """
    with concerning(path):
        if path.is_dir():
            raise InputError("is a folder, and a bank is a file, as in `bank add bank.json run/`")
        content = read_document(path)
        is_json = content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
        bank = _read_json(content) if is_json or path.suffix.lower() == ".json" else _read_csv(path)
        _check(bank)
        return bank


def write_bank(path: Path, bank: Bank) -> None:
    """Write a bank as CSV if ``path`` ends so, and else as JSON.

    CSV leaves out the variants, the errors and the data.

    Parameters
    ----------
    path
        The file.
    bank
        The bank.
    """
    with concerning(path):
        _check(bank)
        if path.suffix.lower() == ".csv":
            _write_csv(path, bank)
            return
        # Templates share their response, which is large, so each names it by its number.
        responses = list(dict.fromkeys(t.response for t in bank.templates if t.response))
        bare = tuple(replace(template, response=None) for template in bank.templates)
        document = to_json(replace(bank, templates=bare)) | {"responses": to_json(responses)}
        for stored, template in zip(document["templates"], bank.templates, strict=True):
            stored["response"] = template.response and responses.index(template.response)
        text = json_text({"format_version": FORMAT_VERSION, "neutronid": VERSION, **document})
        refuse_above(len(text), MAX_DOCUMENT_BYTES)
        write_text(path, text + "\n")


def _read_json(content: bytes) -> Bank:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON: {error}") from None
    if not isinstance(document, dict) or "templates" not in document:
        raise InputError("is not a bank: it has no templates")
    check_version(document.get("format_version"))
    stated = {field.name: document[field.name] for field in fields(Bank) if field.name in document}
    listed = stated["templates"] if isinstance(stated["templates"], list) else ()
    numbers = [each.pop("response", None) if isinstance(each, dict) else None for each in listed]
    bank: Bank = from_json(Bank, stated, "bank")
    responses = from_json(tuple[Response, ...], document.get("responses", []), "responses")
    if any(number not in (None, *range(len(responses))) for number in numbers):
        raise InputError("a template names a response that the bank does not hold")
    templates = (
        template if number is None else replace(template, response=responses[int(number)])
        for template, number in zip(bank.templates, numbers, strict=True)
    )
    return replace(bank, templates=tuple(templates))


def _read_csv(path: Path) -> Bank:
    table = open_table(path)
    edge_names = [name for name in table.names if "ev" in key_of(name)]
    binning = edge_columns(find_columns(edge_names, ReadOptions()))
    if binning is None:
        raise InputError(
            "is not a bank: it needs low_mevee and high_mevee (or low_mev and high_mev) and a "
            f"column for each source, and has {listing(table.names)}"
        )
    kind, sides = binning
    names = [
        name
        for place, name in enumerate(table.names, 1)
        if name not in (str(place), *(column.name for column in sides.values()))
        # An empty column is a source whose values were lost, and is refused below.
        and (table.holds_numbers(name) or all(map(is_missing, table.first_cells(name))))
    ]
    if any("\N{REPLACEMENT CHARACTER}" in name for name in names):
        raise InputError("has names that are not UTF-8; a spreadsheet saves that as 'CSV UTF-8'")
    edges, values = read_binned(table, sides, names)
    if names and key_of(names[0]) == "counts":
        raise InputError("is a spectrum, not a bank; `bank add BANK PATH` makes it a template")
    notes = [parse_note(note) for note in table.noted("template") if note.startswith("{")]
    described = {key_of(str(note.get("name"))): note for note in notes}
    templates = []
    for name in names:
        # Nothing says how good a stranger's curves are, so they get the wider tolerances.
        stated: dict[str, Any] = {
            "family": name,
            "origin": "table",
            "normalisation": "per_emitted",
            "tolerances": to_json(PHYSICS_TOLERANCES),
            "provenance": {"file": str(path)},
            **described.get(key_of(name), {}),
        }
        stated |= {"name": name, "kind": kind, "edges": edges, "values": values[name]}
        templates.append(from_json(Template, stated, name))
    bank_notes = [str(parse_note(note)) for note in table.noted("assumption") if note[:1] == '"']
    return Bank(templates=tuple(templates), notes=tuple(bank_notes))


def _write_csv(path: Path, bank: Bank) -> None:
    first = bank.templates[0]
    columns = binned_columns(first.kind, first.edges)
    notes = [("assumption", json_note(note)) for note in bank.notes]
    for template in bank.templates:
        if template.kind != first.kind or not np.array_equal(template.edges, first.edges):
            raise InputError("a CSV bank needs the same bins for every source; write JSON instead")
        columns[template.name] = template.values
        described = {
            field.name: to_json(getattr(template, field.name))
            for field in fields(Template)
            if field.name not in _NOT_IN_CSV_NOTES
        }
        notes.append(("template", json_note(described)))
    write_table(path, notes, columns)


def _check(bank: Bank) -> None:
    if not bank.templates:
        raise InputError("holds no source")
    (name, _), times = Counter((each.name, each.kind) for each in bank.templates).most_common(1)[0]
    if times > 1:
        raise InputError(f"holds {name!r} more than once")
    for template in bank.templates:
        if not template.name.strip() or not template.family.strip():
            raise InputError("holds a source without a name or family")
        check_edges(template.edges)
        check_values(template.name, template.values, template.edges)
        for variant, values in template.variants.items():
            check_values(f"{template.name} ({variant})", values, template.edges)
        if neutrons := template.neutrons:
            check_edges(neutrons.edges_mev)
            check_values(f"{template.name} (neutrons)", neutrons.weights, neutrons.edges_mev)
        if response := template.response:
            counts, shape = (
                response.counts_cm2,
                (response.energy_edges_mev.size - 1, len(template.values)),
            )
            if counts.shape != shape or not np.all(np.isfinite(counts) & (counts >= 0)):
                raise InputError(f"the response of {template.name} needs a count a group and bin")
        modes = template.error_modes
        if modes is not None and not (
            modes.ndim == 2 and len(modes) == len(template.values) and np.isfinite(modes).all()
        ):
            raise InputError(f"the error modes of {template.name} need a row of numbers a bin")
        if template.data is not None:
            check_spectrum(template.data)
