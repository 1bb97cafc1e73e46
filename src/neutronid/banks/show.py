"""The files of ``bank show``."""

from pathlib import Path

from neutronid.core.errors import InputError
from neutronid.formats.stored.banks import read_bank as load_bank

__all__ = ["load_bank", "page_path"]


def page_path(output: Path) -> Path:
    """Where the page goes. It never takes the place of a file of another kind, such as the bank."""
    if output.suffix.lower() in (".html", ".htm"):
        return output
    if output.is_file() or (output.suffix and not output.is_dir()):
        raise InputError("-o takes an .html file or a folder", output)
    return output / "bank.html"
