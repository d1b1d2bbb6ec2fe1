"""A throwaway home, workspace and vendor, and the ways to run Otto among them."""

import json
import os
import subprocess
import sys
import sysconfig
from contextlib import asynccontextmanager
from pathlib import Path

from otto.config.presets import PRESETS
from otto.core.options import Options
from tests.support.default_evaluator import answer_checking_call
from tests.support.terminal import Terminal

OTTO = str(Path(sysconfig.get_path("scripts")) / "otto")
MEASURED_OTTO = (sys.executable, "-P", str(Path(__file__).with_name("measured_otto.py")))
KEY = "sk-test-0123456789abcdef"
VENDOR_NAMES = {"anthropic": "anthropic", "responses": "openai", "gemini": "gemini"}
MODELS = {
    "anthropic": "anthropic:claude-sonnet-5-5",
    "responses": "openai:gpt-6.2-sol",
    "gemini": "gemini:gemini-4-neon",
    "chat": "local:fake-model",
}
_INHERITED = ("PATH", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES", "LOGNAME")


class World:
    """Otto with its real defaults: it checks its work, and runs commands in the sandbox.

    The vendor answers the checking calls by itself, so a test scripts only the worker.
    """

    program = (OTTO,)

    def __init__(self, folder, vendor, *, verify=True, permissions=None):
        self.vendor = vendor
        self.verify = verify
        self.permissions = permissions
        if verify:
            vendor.background = answer_checking_call
        self.home = folder.resolve() / "home"
        self.workspace = folder.resolve() / "work"
        self.home.mkdir()
        self.workspace.mkdir()
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.env |= {"OTTO_HOME": str(self.home), "HOME": str(folder), "USERPROFILE": str(folder)}
        self.env["LANG"] = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        # Whatever a test does, a vendor's name leads only to the fake.
        for api, name in VENDOR_NAMES.items():
            self.env[f"{name.upper()}_BASE_URL"] = vendor.base_url(api)
        self.env["INCEPTION_BASE_URL"] = vendor.base_url("chat")
        for name in PRESETS:
            self.env[f"{name.upper()}_BASE_URL"] = f"{vendor.url}/nothing"
        self.env["HF_ENDPOINT"] = f"{vendor.url}/nothing"

    def connect(self, api="chat", **endpoint):
        if api == "chat":
            self.routes(endpoints={"local": {"base_url": self.vendor.base_url(api), **endpoint}})
        else:
            self.env[f"{VENDOR_NAMES[api].upper()}_API_KEY"] = KEY
        return self

    def routes(self, **fields):
        file = self.home / "routes.json"
        routes = json.loads(file.read_text()) if file.exists() else {"version": 1}
        file.write_text(json.dumps(routes | fields))

    def options(self, **changes):
        return Options(
            **{"workspace": self.workspace, "permissions": self.permissions, "verify": self.verify} | changes
        )

    @asynccontextmanager
    async def session(self, **options):
        from otto.runtime.runtime import AgentRuntime

        runtime = AgentRuntime({"OTTO_RETRY_SECONDS": "0"} | self.env)
        try:
            yield runtime.open_session(self.options(**options))
        finally:
            await runtime.close()

    async def turn(self, prompt="go", **options):
        """One turn in a runtime of its own. Returns its events."""
        events = Events()
        async with self.session(**options) as session:
            await session.run(prompt, events.append)
        return events

    def command(self, *arguments):
        flags = [] if self.verify else ["--no-verify"]
        return [*self.program, *flags, *arguments]

    def run(self, *arguments, **keywords):
        keywords = {"capture_output": True, "encoding": "utf-8", "cwd": self.workspace} | keywords
        return subprocess.run(self.command(*arguments), env=self.env, timeout=100, **keywords)

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen(self.command(*arguments), env=self.env, cwd=self.workspace, **pipes)

    def terminal(self, *arguments, size=(100, 30)):
        return Terminal(self.command(*arguments), self.env, self.workspace, size)


class Events(list):
    @property
    def end(self):
        assert self[-1]["type"] == "turn_end"
        return self[-1]

    def of(self, kind):
        return [event for event in self if event["type"] == kind]
