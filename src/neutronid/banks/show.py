"""The files of ``bank show``."""

from pathlib import Path

from neutronid.core.errors import InputError
from neutronid.formats.stored.banks import read_bank as load_bank

__all__ = ["load_bank", "page_path"]


def page_path(output: Path) -> Path:
    """Return the path of a bank's page, which never replaces a file of another kind.

    Parameters
    ----------
    output
        An HTML file, or a folder to hold ``bank.html``.
    """
    if output.suffix.lower() in (".html", ".htm"):
        return output
    if output.is_file() or (output.suffix and not output.is_dir()):
        raise InputError("-o takes an .html file or a folder", output)
    return output / "bank.html"
