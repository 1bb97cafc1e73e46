"""The package's shape: no import cycles, and no hidden names."""

from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest

import neutronid

PACKAGE = Path(__file__).parents[1] / "src" / "neutronid"
MODULES = sorted(PACKAGE.rglob("*.py"))


def test_no_modules_import_each_other_in_a_cycle():
    # The graph includes imports inside functions and under TYPE_CHECKING.
    graph = grimp.build_graph("neutronid", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(imports) == len(MODULES)
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_no_folder_hides_a_public_name():
    # Importing a subpackage binds its name on the package.
    assert not {path.stem for path in PACKAGE.iterdir()} & set(neutronid.__all__)
