"""A plugin for pytest that records each test's result, and keeps the run going after a failure.

With xdist, each worker records the tests that it runs.
"""

from __future__ import annotations

import os
import traceback
from collections.abc import Generator
from typing import Any

import pytest

from .recorder import RunRecorder, is_selected, workspace_path
from .variables import SETTINGS, hide_from_children, show_to_children

# The value that each option gets, whatever the project's `addopts` say.
_FORCED_OPTIONS = {
    "continue_on_collection_errors": True,
    # These stop early, or depend on an earlier run.
    "maxfail": 0,
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    # These wait for a person.
    "usepdb": False,
    "trace": False,
    "looponfail": False,
    # With these, syrupy, pytest-snapshot and pytest-regressions accept any result as the expected one.
    "update_snapshots": False,
    "snapshot_update": False,
    "force_regen": False,
    "regen_all": False,
}


def pytest_addoption() -> None:
    """Take the fallback options out of `PYTEST_ADDOPTS`. No other hook is called before pytest reads them."""
    hide_from_children()


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, Any, None]:
    if RunRecorder.is_inside_a_run:
        yield
        return
    recorder = RunRecorder("pytest")
    early_config.add_cleanup(recorder.close)
    early_config.pluginmanager.register(_RecordingPlugin(recorder))
    outcome = yield
    if outcome.excinfo:
        recorder.load_error("", "".join(traceback.format_exception(*outcome.excinfo)))


class _RecordingPlugin:
    """The hooks of the run that is recorded."""

    def __init__(self, recorder: RunRecorder) -> None:
        self._recorder = recorder
        # The file and the name of each test, by the `id` of its item, and those of the test that is running.
        self._tests: dict[int, tuple[str, str]] = {}
        self._running: tuple[str, str] | None = None
        # The names that the command line asks for in each file. "" stands for the whole file.
        self._wanted: dict[str, list[str]] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        for name, value in _FORCED_OPTIONS.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        yield

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        show_to_children()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        """Ask only for files that exist, as pytest runs nothing if one test that is named can't be found."""
        config = session.config
        if not SETTINGS["is_direct"] or config.option.pyargs or len(config.args) < 2:
            return
        parts = [str(argument).partition("::") for argument in config.args]
        existing = [(path, name) for path, _, name in parts if os.path.exists(path)]
        for path, name in existing:
            self._wanted.setdefault(workspace_path(os.path.abspath(path)), []).append(name)
        if existing:
            config.args[:] = dict.fromkeys(path for path, _ in existing)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        file = _file_of(collector)
        self._recorder.loading(file)
        outcome = yield
        self._recorder.loading("")
        if outcome.excinfo:
            self._recorder.load_error(file, "".join(traceback.format_exception(*outcome.excinfo)))
        elif outcome.get_result().failed:
            self._recorder.load_error(file, str(outcome.get_result().longrepr))

    def pytest_itemcollected(self, item: Any) -> None:
        # The name is taken now, because xdist later adds the test's group to it.
        self._tests[id(item)] = _file_and_name(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self._is_wanted(*_file_and_name(item))]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self._running = test = self._tests.get(id(item)) or _file_and_name(item)
        self._recorder.started(*test)
        outcome = yield
        self._running = None
        if not outcome.excinfo:
            self._recorder.finished(*test)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._running is None:
            return
        if report.failed:
            result = "failed", _failure_text(report)
        elif report.skipped or hasattr(report, "wasxfail"):
            result = "skipped", _skip_reason(report)
        elif report.passed and report.when == "call":
            result = "passed", ""
        else:
            return
        label = _subtest_label(report)
        if label:
            self._recorder.subtest_result(*self._running, label, *result)
        else:
            self._recorder.result(*self._running, *result)

    def pytest_internalerror(self, excrepr: Any) -> None:
        self._recorder.load_error("", str(excrepr))

    def _is_wanted(self, file: str, name: str) -> bool:
        wanted = self._wanted.get(file, [""])
        return is_selected(file) and any(
            start in ("", name) or name.startswith((f"{start}::", f"{start}[")) for start in wanted
        )


def _file_of(node: Any) -> str:
    """The file that a test or a collector is in. It is "" for a folder."""
    path = str(getattr(node, "path", None) or node.fspath)
    return "" if os.path.isdir(path) else workspace_path(path)


def _file_and_name(item: Any) -> tuple[str, str]:
    return _file_of(item), item.nodeid.partition("::")[2] or item.name


def _subtest_label(report: Any) -> str:
    context: Any = getattr(report, "context", None)
    if not hasattr(context, "kwargs"):
        return ""
    values = ", ".join(f"{name}={value}" for name, value in sorted(context.kwargs.items()))
    return (f" [{context.msg}]" if context.msg else "") + f" ({values or 'subtest'})"


def _failure_text(report: Any) -> str:
    """The traceback, with the error at its end. With `--tb=no` the traceback is empty."""
    text = str(report.longrepr)
    error = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
    return text if error.partition("\n")[0] in text else f"{text}\n{error}".strip()


def _skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"Expected to fail. {report.wasxfail}".strip()
    return str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr)
