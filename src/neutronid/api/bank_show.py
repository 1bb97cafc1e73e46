"""A look at a bank."""

from pathlib import Path

from neutronid.api.keywords import takes
from neutronid.banks.show import load_bank, page_path
from neutronid.core.bank import Bank
from neutronid.core.options.run import PathText
from neutronid.runtime.outputs import writing_file

__all__ = ["bank_show", "page_path"]


@takes()
def bank_show(
    bank: Bank | PathText, *, output: PathText | None = None, overwrite: bool = False
) -> Bank:
    """Read a bank, and draw its templates as in Fig. 7 of arXiv:2512.10044.

    Parameters
    ----------
    bank
        A bank, or its JSON or CSV file.
    output
        An ``.html`` file for the page, or a folder for ``bank.html``.
    overwrite
        Whether to replace even a file that is not neutronid's, or was edited since.

    Returns
    -------
    Bank
        It shows itself in a notebook, and ``plot`` draws its templates.
    """
    loaded = bank if isinstance(bank, Bank) else load_bank(Path(bank))
    if output is not None:
        from neutronid.report.pages import bank_page

        path = page_path(Path(output))
        with writing_file(path, overwrite=overwrite) as outputs:
            outputs.text(path.name, bank_page(loaded))
            outputs.commit()
    return loaded
