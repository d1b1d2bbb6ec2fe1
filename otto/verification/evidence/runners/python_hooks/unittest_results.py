"""Recording what unittest tells a result object. Tests get the ids that they would have under pytest."""

from __future__ import annotations

import os
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from .recorder import RunRecorder, is_selected, workspace_path

# The outcome that each method of a result reports.
_OUTCOMES = {
    "addSuccess": "passed",
    "addError": "failed",
    "addFailure": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


class ResultListener:
    """Records the results of one suite. The constructor removes the tests that weren't selected from it."""

    def __init__(self, recorder: RunRecorder, suite: Any) -> None:
        self._recorder = recorder
        # The file and the name of each test, by the dotted name of its class and by that of its module.
        self._tests_in: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._keep_selected(suite)

    @contextmanager
    def listening_to(self, result: Any) -> Iterator[None]:
        listeners: dict[str, Callable[..., None]] = {
            "startTest": self._on_start,
            "stopTest": self._on_stop,
            "addSubTest": self._on_subtest,
        }
        listeners.update({method: partial(self._on_outcome, kind) for method, kind in _OUTCOMES.items()})
        methods = [method for method in listeners if hasattr(result, method)]
        for method in methods:
            setattr(result, method, partial(_call_both, listeners[method], getattr(result, method)))
        try:
            yield
        finally:
            for method in methods:
                delattr(result, method)

    def _keep_selected(self, suite: Any) -> None:
        kept = []
        for test in suite._tests:
            if hasattr(test, "_tests"):
                self._keep_selected(test)
            elif hasattr(test, "id") and not _is_from_loader(test):
                file, name = _file_and_name(test)
                if file and not is_selected(file):
                    continue
                module = type(test).__module__
                self._tests_in[module].append((file, name))
                self._tests_in[f"{module}.{type(test).__qualname__}"].append((file, name))
            kept.append(test)
        suite._tests[:] = kept

    def _on_start(self, test: Any) -> None:
        if not _is_from_loader(test):
            self._recorder.started(*_file_and_name(test))

    def _on_stop(self, test: Any) -> None:
        if not _is_from_loader(test) and sys.exc_info()[0] is not KeyboardInterrupt:
            self._recorder.finished(*_file_and_name(test))

    def _on_subtest(self, _test: Any, subtest: Any, error: Any) -> None:
        self._on_outcome("failed" if error else "passed", subtest, error)

    def _on_outcome(self, outcome: str, test: Any, detail: Any = None) -> None:
        """`detail` is an exception's `exc_info`, or the reason for a skip."""
        is_error = isinstance(detail, tuple)
        message = "".join(traceback.format_exception(*detail)) if is_error else str(detail or "")
        if _is_from_loader(test):
            if outcome == "failed":
                self._on_load_error(test, message)
        elif type(test).__name__ == "_ErrorHolder":
            # It stands for a fixture of many tests, and is described as in "setUpClass (module.Class)".
            tests = self._tests_in.get(test.description.partition("(")[2].rstrip(")"))
            for file, name in tests or [("", test.description)]:
                self._recorder.result(file, name, outcome, message)
        elif type(test).__name__ == "_SubTest":
            label = test.id()[len(test.test_case.id()) :]
            self._recorder.subtest_result(*_file_and_name(test.test_case), label, outcome, message)
        else:
            self._recorder.result(*_file_and_name(test), outcome, message)

    def _on_load_error(self, test: Any, message: str) -> None:
        module, path = _find_module(getattr(test, "requested_name", test._testMethodName))
        is_package = os.path.basename(path) in ("", "__init__.py")
        if hasattr(test, "requested_name") and (not path or module in sys.modules):
            # Nothing failed to load. The command names a test that doesn't exist.
            return
        self._recorder.load_error("" if is_package else workspace_path(path), message)


def _call_both(listener: Callable[..., None], method: Any, *arguments: Any, **options: Any) -> Any:
    listener(*arguments, *options.values())
    return method(*arguments, **options)


def _is_from_loader(test: Any) -> bool:
    """Whether the loader made this test, to stand for a module that failed to load or skipped itself."""
    return bool(type(test).__module__ == "unittest.loader")


def _file_and_name(test: Any) -> tuple[str, str]:
    kind = type(test)
    prefix = f"{kind.__module__}.{kind.__qualname__}."
    if test.id().startswith(prefix):
        path = getattr(sys.modules.get(kind.__module__), "__file__", None)
        name = f"{kind.__name__}::{test.id()[len(prefix) :]}"
    else:
        # A doctest knows its file.
        path = getattr(getattr(test, "_dt_test", None), "filename", None)
        name = test.id()
    return workspace_path(path) if path else "", name


def _find_module(dotted_name: str) -> tuple[str, str]:
    """The name and the path of the module in which a dotted name ends, or two empty strings."""
    parts = dotted_name.split(".")
    for length in range(len(parts), 0, -1):
        for folder in sys.path:
            start = os.path.join(os.path.abspath(folder), *parts[:length])
            for path in (f"{start}.py", os.path.join(start, "__init__.py")):
                if os.path.isfile(path):
                    return ".".join(parts[:length]), path
    return "", ""
