"""Attaching to a test runner at the moment it is imported. Other Python programs are left alone."""

from __future__ import annotations

import sys

# Every Python process of a run imports this module, and `typing` is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _attach_to_pytest(config_module: Any) -> None:
    # Unlike `PYTEST_PLUGINS`, this can't reach a process that is unable to import the plugin.
    if hasattr(config_module, "default_plugins"):
        config_module.default_plugins += (f"{__package__}.pytest_plugin",)


def _attach_to_unittest(unittest: Any) -> None:
    from .unittest_patches import patch

    patch(unittest)


def _attach_to_launcher(_launcher: Any) -> None:
    from .variables import pass_to_all_children

    pass_to_all_children()


def _attach(action: Callable[[Any], None], module: Any) -> None:
    """Call `action`. A project's own module may have a runner's name, and its import must still work."""
    from contextlib import suppress

    with suppress(Exception):
        action(module)


class _ImportWatcher:
    """A finder for `sys.meta_path` that calls a function after each of some modules is imported."""

    def __init__(self, actions: dict[str, Callable[[Any], None]]) -> None:
        self._actions = actions

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> Any:
        action = self._actions.pop(name, None)
        if action is None:
            return None
        from importlib.util import find_spec

        try:
            spec: Any = find_spec(name)
        finally:
            # The caller may only be asking whether the module exists, and import it later.
            self._actions[name] = action
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return spec
        execute = spec.loader.exec_module

        def execute_and_attach(module: Any) -> None:
            execute(module)
            # One loader may serve many modules, as that of a zip file does.
            if module.__name__ == name:
                _attach(action, module)

        spec.loader.exec_module = execute_and_attach
        return spec


def install() -> None:
    actions: dict[str, Callable[[Any], None]] = {
        "_pytest.config": _attach_to_pytest,
        "unittest": _attach_to_unittest,
        "tox": _attach_to_launcher,
        "nox": _attach_to_launcher,
    }
    # A `.pth` file may have imported one of them already.
    for name in actions.keys() & sys.modules.keys():
        _attach(actions.pop(name), sys.modules[name])
    sys.meta_path.insert(0, _ImportWatcher(actions))
