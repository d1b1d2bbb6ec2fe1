"""Writing down what happens in a test run, as one JSON object for each line.

Each line is written at once, so the file shows how far a run came even if its process is killed.
"""

from __future__ import annotations

import json
import os
import re
from functools import lru_cache

from .variables import HOOKS_FOLDER, SETTINGS, WAS_STARTED_BY_TEST, hide_from_children, show_to_children

_ROOT = os.path.realpath(SETTINGS["root"])
_MAX_MESSAGE_CHARS = SETTINGS["max_message_chars"]
_SELECTED_FILES = None if SETTINGS["files"] is None else frozenset(SETTINGS["files"])
# The parts of a name that differ from run to run: the workspace's path, an object's address, and the random
# part of a temporary path.
_ROOT_IN_NAME = re.compile(rf"(?:{re.escape(_ROOT)}|{re.escape(SETTINGS['root'])})(?!\w)")
_RANDOM_IN_NAME = re.compile(r"(?<= at 0x)[0-9a-fA-F]{4,}|(?<=[/\\]tmp)[a-z0-9_]{8}\b|(?<=[/\\]pytest-)\d+")
# These are saved because a test may replace them.
_process_id, _to_json = os.getpid, json.dumps


class RunRecorder:
    """The record of one run of one runner. A run that belongs to a test has none."""

    # Whether a run that starts now belongs to a test.
    is_inside_a_run = WAS_STARTED_BY_TEST

    def __init__(self, runner: str) -> None:
        RunRecorder.is_inside_a_run = True
        hide_from_children()
        path = HOOKS_FOLDER.parent / f"{runner}-results-{os.urandom(8).hex()}.jsonl"
        self._file = path.open("xb", buffering=0)
        self._process = _process_id()

    def loading(self, file: str) -> None:
        """Note which file is being loaded. It is "" once that is over."""
        self._add(event="loading", file=file)

    def load_error(self, file: str, message: str) -> None:
        self._add(event="load_error", file=file, message=_shortened(message))

    def started(self, file: str, name: str) -> None:
        self._add(event="started", file=file, name=_stable(name))

    def result(self, file: str, name: str, outcome: str, message: str = "") -> None:
        self._add(event="result", file=file, name=_stable(name), outcome=outcome, message=_shortened(message))

    def subtest_result(self, file: str, name: str, label: str, outcome: str, message: str = "") -> None:
        """Note a subtest's result. Its failure is also that of the test that holds it."""
        fields = {"file": file, "name": _stable(name), "outcome": outcome, "message": _shortened(message)}
        self._add(event="result", label=_stable(label), **fields)
        if outcome == "failed":
            self._add(event="result", **fields)

    def finished(self, file: str, name: str) -> None:
        self._add(event="finished", file=file, name=_stable(name))

    def close(self) -> None:
        self._add(event="end")
        self._file.close()
        show_to_children()
        RunRecorder.is_inside_a_run = False

    def _add(self, **record: str) -> None:
        # A child that a test has forked may return into the runner.
        if _process_id() == self._process:
            self._file.write(f"{_to_json(record)}\n".encode())


@lru_cache(maxsize=None)
def workspace_path(path: str) -> str:
    """A file's path relative to the workspace. That of an installed file starts at its package."""
    folder, name = os.path.split(path)
    real = os.path.join(os.path.realpath(folder), name)
    relative = real[len(_ROOT) + 1 :] if real.startswith(_ROOT + os.sep) else real
    return relative.replace(os.sep, "/").rpartition("/site-packages/")[2]


def is_selected(file: str) -> bool:
    return _SELECTED_FILES is None or file in _SELECTED_FILES


def _stable(name: str) -> str:
    return _RANDOM_IN_NAME.sub("", _ROOT_IN_NAME.sub(".", name))


def _shortened(message: str) -> str:
    """The end of a message, which is where Python puts the error."""
    return message if len(message) <= _MAX_MESSAGE_CHARS else "…" + message[1 - _MAX_MESSAGE_CHARS :]
