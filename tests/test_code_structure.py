"""Rules about the source that neither ruff nor import-linter can check."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("source")]


@cache
def modules():
    """The syntax tree of each module, by its dotted name."""
    trees = {}
    for file in sorted((ROOT / "otto").rglob("*.py")):
        name = ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        trees[name] = ast.parse(file.read_text("utf-8"))
    return trees


def classes():
    """Each top-level class, with the name of its module."""
    return [
        (module, node)
        for module, tree in modules().items()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    ]


def imported_modules(tree):
    """The modules of Otto that a module imports, lazily and for types too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in modules())
        elif isinstance(node, ast.ImportFrom) and node.module in modules():
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules() else node.module


def test_every_module_and_class_says_what_it_is():
    missing = [name for name, tree in modules().items() if not ast.get_docstring(tree)]
    missing += [f"{module}.{node.name}" for module, node in classes() if not ast.get_docstring(node)]
    assert missing == []


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for module, node in classes():
        places[node.name.lstrip("_")].append(module)
    assert {name: found for name, found in places.items() if len(found) > 1} == {}


def test_no_modules_import_each_other_in_a_circle():
    """import-linter checks siblings. This also catches a package and its own module."""
    imports = {name: set(imported_modules(tree)) for name, tree in modules().items()}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("otto.core.entries") < order.index("otto.agent.loop")
