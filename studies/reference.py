"""What all studies share: the folder of the reference data, and the default seed."""

import os
from pathlib import Path

DATA = Path(os.environ.get("NEUTRONID_DATA", Path(__file__).parents[2] / "shared" / "data"))
"""The measured runs and reference tables, which are not part of the project."""
SEED = 2071
"""That of the manual's figures. Develop on another one, with ``--seed``."""
