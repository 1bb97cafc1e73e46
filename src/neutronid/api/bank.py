"""The commands that make a bank. ``bank show`` is apart, so that it loads none of their stages."""

import os
from pathlib import Path

from neutronid.api.keywords import optional_input, optional_path, run_options, takes
from neutronid.banks.build import OwnResponse, build_bank, save_bank
from neutronid.banks.stated import stated_cells
from neutronid.core.bank import Bank
from neutronid.core.options.commands import BankAddArguments
from neutronid.core.options.physics import BankBuildArguments
from neutronid.formats.memory import as_input, files_among
from neutronid.reduction.fitting.setup import stated_detector


@takes(BankBuildArguments)
def bank_build(given: BankBuildArguments) -> Bank:
    """Make templates of sources that were never measured, by Monte Carlo or from a response matrix.

    Returns
    -------
    Bank
        Unsmeared counts per neutron/cm2, bare and behind shields, and the cosmic background.

    Examples
    --------
    >>> bank = neutronid.bank_build("EJ-309", source=["Cf-252", "D-T"])
    >>> {"Cf-252", "D-T"} <= {template.name for template in bank.templates}
    True
    """
    own = OwnResponse.stated(given.response, given.response_area_cm2, given.response_smeared)
    detector = stated_detector(given.detector)
    cells = stated_cells(
        given.scintillator, detector, given.cell_mm, given.light_curve, given.resolution
    )
    sources, banks = [os.fspath(each) for each in given.source], [*map(Path, given.bank)]
    built = build_bank(cells, sources, own, banks, given.progress)
    if given.output is not None:
        inputs = files_among(*map(Path, sources), *banks, optional_path(given.response))
        save_bank(Path(given.output), built, inputs, given.overwrite)
    return built


@takes(BankAddArguments)
def bank_add(given: BankAddArguments) -> Bank:
    """Fit a template to a run of one source (Appendix D of arXiv:2512.10044), and store it.

    With an emission rate and a live time the template is absolute, and fits give emission rates.

    Returns
    -------
    Bank
        All that the bank's file now holds.
    """
    # Late, so that `bank build` does not wait for the stages that measure and smooth.
    from neutronid.banks.add import add_templates, measured_templates, options_for_bank

    templates = measured_templates(
        as_input(given.path),
        optional_input(given.background),
        given.name,
        given.emission_rate_per_s,
        options_for_bank(Path(given.bank), run_options(given)),
        given.progress,
    )
    return add_templates(Path(given.bank), templates, may_replace=given.replace)
