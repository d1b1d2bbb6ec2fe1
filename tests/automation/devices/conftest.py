import json
import os
import shlex
import sys

import pytest

from otto.automation import actions
from otto.automation.launcher import ProgramLauncher
from otto.execution.host import HostExecutor


class Stage:
    """Stand-ins for devices' tools. Each is shell code, and every call is recorded."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir()
        self.executor = HostExecutor({"PATH": f"{folder}/bin:/usr/bin:/bin", "LC_ALL": "C"})
        self.place = ProgramLauncher(self.executor, folder)

    def program(self, name, code=""):
        record = f"printf '%s\\0' \"$@\" '<end>' >> {shlex.quote(str(self.folder / name))}.calls"
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{record}\n{code}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def calls(self, name):
        file = self.folder / f"{name}.calls"
        said = os.fsdecode(file.read_bytes()) if file.exists() else ""
        return [call.split("\0")[:-1] for call in said.split("<end>\0")[:-1]]


@pytest.fixture
async def stage(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the stand-ins are POSIX shell scripts")
    monkeypatch.setattr(actions, "LABEL_SECONDS", 0)
    stage = Stage(tmp_path)
    yield stage
    await stage.executor.close()
