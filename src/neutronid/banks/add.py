"""Measured runs to templates, and templates into a bank's file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neutronid.banks.measured import template_from_measurement
from neutronid.banks.time_of_flight import at_banks_threshold
from neutronid.core.bank import Bank, Template
from neutronid.core.errors import FitError, InputError, concerning
from neutronid.core.options.run import RunOptions
from neutronid.core.origin import Origin
from neutronid.core.progress import Progress
from neutronid.formats.stored.banks import read_bank, write_bank
from neutronid.measurement.measure import measure
from neutronid.runtime.outputs import OWN_FOLDER


def measured_templates(
    path: Origin,
    background: Origin | None,
    name: str,
    emission_rate_per_s: float | None,
    options: RunOptions,
    progress: Progress,
) -> list[Template]:
    """Reduce the run of a single source, and return a template for each kind of spectrum.

    Parameters
    ----------
    path
        The source's run or spectrum.
    background
        A run without the source, whose neutrons are allowed for.
    name
        The name of the templates.
    emission_rate_per_s
        The neutrons that the source emits each second, if known.
    options
        How the run is to be reduced.
    progress
        Is told how far the work has come.
    """
    if not name.strip():
        raise InputError("--name is empty")
    measurement = measure(path, options, progress, background).measurement
    inputs = options.provenance(path) | ({"background": str(background)} if background else {})
    templates: list[Template] = []
    with concerning(path):
        for index in range(max(len(measurement.spectra), 1)):
            alone = replace(measurement, spectra=measurement.spectra[index : index + 1])
            try:
                templates += template_from_measurement(
                    alone, name.strip(), emission_rate_per_s=emission_rate_per_s
                )
            except FitError as error:
                # Coincidences are far rarer than recoils, whose template is good without them.
                if not templates:
                    raise
                inputs["no_tof_template"] = error.cause
    return [replace(each, provenance={**inputs, **each.provenance}) for each in templates]


def options_for_bank(path: Path, options: RunOptions) -> RunOptions:
    """Return the options with the time-of-flight threshold of the bank that is added to.

    Parameters
    ----------
    path
        The bank's file, which need not exist.
    options
        How the run is to be reduced.
    """
    return at_banks_threshold(options, read_bank(path)) if path.exists() else options


def add_templates(path: Path, templates: Sequence[Template], may_replace: bool) -> Bank:
    """Add templates to a bank's file, and return the bank as it was written.

    Parameters
    ----------
    path
        The bank's file, which is made if it does not exist.
    templates
        The templates of one source.
    may_replace
        Whether they may replace templates of the same name and kind.
    """
    from filelock import FileLock

    # Two additions at once would each write the bank without the other's template.
    with concerning(path), FileLock(path.parent / OWN_FOLDER / f"{path.name}.lock"):
        bank = read_bank(path) if path.exists() else Bank(templates=())
        added = {(template.name, template.kind) for template in templates}
        kept = [each for each in bank.templates if (each.name, each.kind) not in added]
        if len(kept) < len(bank.templates) and not may_replace:
            advice = "choose another --name, or --replace it"
            raise InputError(f"has a template named {templates[0].name!r}; {advice}", path)
        bank = replace(bank, templates=(*kept, *templates))
        write_bank(path, bank)
    return bank
