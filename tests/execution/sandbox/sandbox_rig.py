"""A real sandbox around a temporary folder, for tests that run commands without a session."""

import asyncio
import os
import shlex
import sys
from dataclasses import replace
from functools import cache

from otto.execution.sandbox.backends import find_backend
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox
from tests.execution.processes import read_to_end
from tests.support import needs

CONFINING_BACKENDS = {"linux": ["bubblewrap", "landlock"], "darwin": ["seatbelt"]}.get(sys.platform, [])

_probed = cache(lambda name: find_backend(os.environ, name))


def require_backend(name):
    """The back end with this name. If it doesn't work here, the test is skipped, or fails in CI."""
    found = _probed(name)
    return found if found.name == name else needs.missing(" ".join(found.gaps))


def python_command(code, *arguments):
    return shlex.join([sys.executable, "-S", "-c", code, *map(str, arguments)])


class SandboxRig:
    """A sandbox whose workspace is `work`. Beside it are a folder `outside` and a home folder."""

    def __init__(self, name, folder):
        self.name = name
        self.work, self.outside, self.home = (folder / part for part in ("work", "outside", "home"))
        for place in (self.work, self.outside, self.home):
            place.mkdir()
        self.environ = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LC_ALL": "C"}
        self.opened = asyncio.Queue()
        self.policy = SandboxPolicy((self.work,))
        self.reopen()

    def reopen(self, **variables):
        """Make a new sandbox with these extra variables. Call it before the first command."""
        self.environ |= variables
        self.sandbox = Sandbox(
            self.environ, require_backend(self.name), lambda *ports: self.opened.put_nowait(ports)
        )

    def allow(self, **changes):
        """Change fields of the policy for later commands."""
        self.policy = replace(self.policy, **changes)

    async def start(self, command, read_only=False):
        return await self.sandbox.executor(self.policy, read_only).spawn(command, self.work)

    async def run(self, command, read_only=False):
        """The command's output and exit code."""
        output, code = await read_to_end(await self.start(command, read_only))
        return output.decode(), code

    async def ok(self, command, read_only=False):
        """The output of a command that must succeed."""
        output, code = await self.run(command, read_only)
        assert code == 0, output
        return output

    def needs_no_gap(self, words):
        """Skip the test if the back end lacks a guarantee whose description has these words."""
        if gaps := [gap for gap in self.sandbox.gaps(self.policy) if words in gap]:
            needs.missing(gaps[0])
