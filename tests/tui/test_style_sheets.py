"""Textual ignores a CSS rule for a class that doesn't exist, so a renamed widget can lose its style."""

import importlib
import pkgutil
import re

import textual.widgets
from textual.dom import DOMNode

import otto.tui


def subclasses(base):
    return {found for child in base.__subclasses__() for found in (child, *subclasses(child))}


def test_every_class_that_a_style_sheet_names_exists():
    for module in pkgutil.walk_packages(otto.tui.__path__, "otto.tui."):
        importlib.import_module(module.name)
    widgets = subclasses(DOMNode)
    known = {widget.__name__ for widget in widgets} | set(textual.widgets.__all__)
    named = set()
    for widget in widgets:
        if widget.__module__.startswith("otto."):
            css = vars(widget).get("DEFAULT_CSS", "") + vars(widget).get("CSS", "")
            without_comments = re.sub(r"/\*.*?\*/", "", css, flags=re.DOTALL)
            named |= set(re.findall(r"(?<![\w#.$-])[A-Z]\w+", without_comments))
    assert "ChatScreen" in known and named
    assert named - known == set()
