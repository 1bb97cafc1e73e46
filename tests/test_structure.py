"""The package's shape: no import cycles, no crowded folders, no undescribed parameters."""

import ast
import importlib
import inspect
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest

import neutronid
from neutronid.model.models import TOLERANT

PACKAGE = Path(__file__).parents[1] / "src" / "neutronid"
MODULES = sorted(PACKAGE.rglob("*.py"))
MOST_MODULES_IN_A_FOLDER = 18


def test_no_modules_import_each_other_in_a_cycle():
    # The graph includes imports inside functions and under TYPE_CHECKING.
    graph = grimp.build_graph("neutronid", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(imports) == len(MODULES)
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_no_folder_is_crowded():
    sizes = Counter(path.parent for path in MODULES if path.name != "__init__.py")
    assert [folder for folder, size in sizes.items() if size > MOST_MODULES_IN_A_FOLDER] == []


def test_no_folder_hides_a_public_name():
    # Importing a subpackage binds its name on the package.
    assert not {path.stem for path in PACKAGE.iterdir()} & set(neutronid.__all__)


def public_definitions(scope, owner):
    """Yield each public definition's node, and the module or class that holds it."""
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            yield node, owner
            if isinstance(node, ast.ClassDef):
                yield from public_definitions(node, getattr(owner, node.name))


def undescribed(node, owner):
    """Return what a definition's docstring leaves out."""
    docstring = ast.get_docstring(node)
    if not docstring:
        return ["a docstring"]
    if isinstance(node, ast.ClassDef):
        return []
    parameters = [p.arg for p in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]
    defined = getattr(owner, node.name)
    if any(ast.unparse(each).startswith("takes(") for each in node.decorator_list):
        # Its signature and the entries of its docstring are made from its options.
        docstring, parameters = inspect.getdoc(defined), inspect.signature(defined).parameters
    elif any(defined is nuisance.effect for nuisance in TOLERANT.nuisances):
        return []  # `Nuisance` describes the placement and the size that every effect takes.
    for base in getattr(owner, "__mro__", ())[1:]:
        if node.name in vars(base):
            docstring += f"\n{inspect.getdoc(getattr(base, node.name))}"
    # A NumPy-style entry is a line of names, and then an indented description.
    entries = re.findall(r"^([\w*, ]+?)(?: :.*)?\n {4}\S", docstring, re.MULTILINE)
    described = {"self", "cls", *re.findall(r"\w+", " ".join(entries))}
    return [name for name in parameters if name not in described]


def module_of(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return importlib.import_module(".".join(parts).removesuffix(".__init__"))


def test_public_functions_and_classes_describe_their_parameters():
    lacking = [
        f"{path.relative_to(PACKAGE)}:{node.lineno} {node.name} lacks {', '.join(missing)}"
        for path in MODULES
        if path.name != "__main__.py"
        for node, owner in public_definitions(ast.parse(path.read_bytes()), module_of(path))
        if (missing := undescribed(node, owner))
    ]
    assert not lacking, "\n".join(lacking)
