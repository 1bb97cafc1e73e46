"""A look at a bank."""

from pathlib import Path

from neutronid.api.filing import refuse_unwritten, stage_figures
from neutronid.api.keywords import takes
from neutronid.banks.show import load_bank, page_path
from neutronid.core.bank import Bank
from neutronid.core.options.physics import BankShowArguments
from neutronid.runtime.outputs import writing_file


@takes(BankShowArguments, uses_blas=False)
def bank_show(given: BankShowArguments) -> Bank:
    """Read a bank, and draw its templates as in Fig. 7 of arXiv:2512.10044.

    Returns
    -------
    Bank
        It shows itself in a notebook, and ``plot`` draws its templates.
    """
    refuse_unwritten(given, given.output is not None)
    loaded = given.bank if isinstance(given.bank, Bank) else load_bank(Path(given.bank))
    if given.output is not None:
        from neutronid.report.pages import bank_page

        path = page_path(Path(given.output))
        with writing_file(path, overwrite=given.overwrite) as outputs:
            outputs.text(path.name, bank_page(loaded))
            stage_figures(given, loaded, outputs, path.name)
            outputs.commit()
    return loaded
