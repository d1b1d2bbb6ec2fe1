import asyncio
import os
import shlex
import sys
from dataclasses import replace
from functools import cache

from otto.execution.sandbox.backends import find_backend
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox
from tests.execution.processes import finish
from tests.support import needs

CONFINING = {"linux": ["bubblewrap", "landlock"], "darwin": ["seatbelt"]}.get(sys.platform, [])

_probed = cache(lambda name: find_backend(os.environ, name))


def working(name):
    found = _probed(name)
    return found if found.name == name else needs.missing(" ".join(found.gaps))


def python(code, *arguments):
    return shlex.join([sys.executable, "-S", "-c", code, *map(str, arguments)])


class Box:
    """A sandbox around `work`, beside a folder `outside` and a home folder."""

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
        """Before the first command."""
        self.environ |= variables
        self.sandbox = Sandbox(self.environ, working(self.name), lambda *ports: self.opened.put_nowait(ports))

    def allow(self, **changes):
        self.policy = replace(self.policy, **changes)

    async def start(self, command, read_only=False):
        return await self.sandbox.executor(self.policy, read_only).spawn(command, self.work)

    async def run(self, command, read_only=False):
        output, code = await finish(await self.start(command, read_only))
        return output.decode(), code

    async def ok(self, command, read_only=False):
        output, code = await self.run(command, read_only)
        assert code == 0, output
        return output

    def needs_no_gap(self, words):
        if gaps := [gap for gap in self.sandbox.gaps(self.policy) if words in gap]:
            needs.missing(gaps[0])
