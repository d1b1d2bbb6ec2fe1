"""Textual's private names are used in one module, under a pin on its minor version."""

import ast
import importlib
import inspect
import re
import tomllib
from functools import cache
from pathlib import Path

import pytest
import textual
from packaging.requirements import Requirement
from textual.message_pump import MessagePump
from textual.widget import Widget

from tests.support.chat import open_chat

ROOT = Path(__file__).parents[2]
INTERNALS = ROOT / "otto/tui/textual_internals.py"
DEFINITION = re.compile(r"(?:self\.|def |class |^ {0,4})(_[a-zA-Z]\w*)", re.MULTILINE)


def is_private(name):
    return name.startswith("_") and not name.startswith("__") and name != "_"


@cache
def all_private_names():
    files = Path(textual.__file__).parent.rglob("*.py")
    return {name for file in files for name in DEFINITION.findall(file.read_text("utf-8"))}


@cache
def private_members(textual_class):
    source = inspect.getsource(textual_class) if "__module__" in vars(textual_class) else ""
    return set(filter(is_private, vars(textual_class))) | set(re.findall(r"self\.(_[a-zA-Z]\w*)", source))


def inherited_private_names(subclass):
    bases = [base for base in subclass.__mro__ if base.__module__.startswith("textual")]
    return {name for base in bases for name in private_members(base)}


def is_self(node):
    return ast.unparse(node) in ("self", "cls", "super()")


def member_names(class_node):
    """The names that a class defines, or reaches through `self` or `super()`."""
    for node in ast.walk(class_node):
        if isinstance(node, ast.Attribute) and is_self(node.value):
            yield node.attr
    for node in class_node.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign):
            yield from map(ast.unparse, node.targets)
        elif isinstance(node, ast.AnnAssign):
            yield ast.unparse(node.target)


def private_uses(source, namespace):
    """Textual's private names in `source`. `namespace` holds what running the source defines."""
    nodes = list(ast.walk(ast.parse(source)))
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    # A module may reach into its own objects, and a named tuple's methods only look private.
    own_names = {name for node in classes for name in member_names(node)} | {"_replace", "_asdict"}
    found = set()
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = [f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for alias in node.names]
            parts = [part for path in paths if path.startswith("textual") for part in path.split(".")]
            found |= set(filter(is_private, parts))
        elif isinstance(node, ast.Attribute) and not is_self(node.value):
            found |= ({node.attr} & all_private_names()) - own_names
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr", "hasattr"):
            found |= {getattr(node.args[1], "value", None)} & all_private_names()
    for node in classes:
        if node.name in namespace:
            found |= set(member_names(node)) & inherited_private_names(namespace[node.name])
    return found


def test_only_one_module_uses_private_names_of_textual():
    uses = {}
    for file in sorted(set((ROOT / "otto/tui").rglob("*.py")) - {INTERNALS}):
        module = importlib.import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))
        if names := private_uses(file.read_text("utf-8"), vars(module)):
            uses[module.__name__] = names
    assert uses == {}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("from textual._context import active_app", "_context"),
        ("from textual.keys import _character_to_key", "_character_to_key"),
        ("import textual._styles_cache", "_styles_cache"),
        ("def call(widget): widget.app._handle_exception(None)", "_handle_exception"),
        ("def read(widget): return getattr(widget, '_pruning')", "_pruning"),
        ("class Reads(Widget):\n def read(self): return self._mounted_event", "_mounted_event"),
        ("class Overrides(Widget):\n def _on_mount(self): pass", "_on_mount"),
    ],
)
def test_the_check_finds_a_private_name_that_is_imported_called_read_or_overridden(source, name):
    namespace = {"Widget": Widget}
    exec(source, namespace)
    assert private_uses(source, namespace) == {name}


def test_textual_is_pinned_to_the_installed_minor_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (pin,) = (
        found.specifier for found in map(Requirement, project["dependencies"]) if found.name == "textual"
    )
    major, minor, *_ = textual.__version__.split(".")
    assert textual.__version__ in pin and f"{major}.{int(minor) + 1}" not in pin


async def test_running_the_chat_patches_none_of_the_classes_that_other_apps_share(world):
    async with open_chat(world.connect()):
        for method in (MessagePump._dispatch_message, Widget.render_lines):
            assert method.__module__.startswith("textual")
