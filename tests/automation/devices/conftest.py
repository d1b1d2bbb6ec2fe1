"""Fake versions of the programs that drive devices, such as adb and xcrun."""

import json
import os
import shlex
import sys

import pytest

from otto.automation import actions
from otto.automation.launcher import ProgramLauncher
from otto.execution.host import HostExecutor


class FakePrograms:
    """A PATH of fake programs. Each is a shell script that records its arguments."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir()
        self.executor = HostExecutor({"PATH": f"{folder}/bin:/usr/bin:/bin", "LC_ALL": "C"})
        self.launcher = ProgramLauncher(self.executor, folder)

    def add_program(self, name, code=""):
        record = f"printf '%s\\0' \"$@\" '<end>' >> {shlex.quote(str(self.folder / name))}.calls"
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{record}\n{code}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def calls(self, name):
        file = self.folder / f"{name}.calls"
        recorded = os.fsdecode(file.read_bytes()) if file.exists() else ""
        return [call.split("\0")[:-1] for call in recorded.split("<end>\0")[:-1]]


@pytest.fixture
async def fake_programs(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the fake programs are POSIX shell scripts")
    monkeypatch.setattr(actions, "LABEL_SECONDS", 0)
    fake_programs = FakePrograms(tmp_path)
    yield fake_programs
    await fake_programs.executor.close()
