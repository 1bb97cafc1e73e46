"""A measured run to a template in a bank."""

from pathlib import Path

from neutronid.api.keywords import takes
from neutronid.api.stages import optional_input, run_options
from neutronid.banks.add import add_templates, measured_templates, options_for_bank
from neutronid.core.bank import Bank
from neutronid.core.options.commands import BankAddArguments
from neutronid.formats.memory import as_input
from neutronid.runtime.blas import one_blas_thread


@takes(BankAddArguments)
@one_blas_thread
def bank_add(given: BankAddArguments) -> Bank:
    """Fit a template to a run of one source (Appendix D of arXiv:2512.10044), and store it.

    With an emission rate and a live time the template is absolute, and fits give emission rates.

    Returns
    -------
    Bank
        All that the bank's file now holds.
    """
    templates = measured_templates(
        as_input(given.path),
        optional_input(given.background),
        given.name,
        given.emission_rate_per_s,
        options_for_bank(Path(given.bank), run_options(given)),
        given.progress,
    )
    return add_templates(Path(given.bank), templates, may_replace=given.replace)
