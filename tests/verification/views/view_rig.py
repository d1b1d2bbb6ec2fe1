"""A workspace with a real sandbox and real views, for tests that run commands in them without a session."""

import os
import shlex
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from otto.core.tools import Access
from otto.execution.host import HostExecutor
from otto.execution.sandbox.backends import SandboxBackend
from otto.execution.sandbox.environment import SandboxEnvironment
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox
from otto.files.stamps import TICK_NS
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.snapshots.tracker import ChangeTracker
from otto.verification.evidence.tree_scanner import MAX_HASHED_BYTES, TreeScanner
from otto.verification.evidence.views.base import ViewedWorkspace, ViewRequest
from otto.verification.evidence.views.choose import views_for
from tests.execution.processes import read_to_end
from tests.execution.sandbox.sandbox_rig import require_backend
from tests.support import needs

# The sandbox back end that leads to each kind of view.
BACKEND_BY_KIND = {
    "linux": {"mounts": "bubblewrap", "sandboxed copies": "landlock", "copies": "none"},
    "darwin": {"sandboxed copies": "seatbelt", "copies": "none"},
}.get(sys.platform, {"copies": "none"})


def probed_python(code):
    """A command that runs Python code. It heeds `PYTHONPATH`, and so loads the probe."""
    return shlex.join([sys.executable, "-c", code])


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def content_of(folder):
    """Each path under `folder`, with its mode, its time and its content."""
    return {
        path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


class ViewRig:
    """A workspace `work` with an `extra` folder. Otto's own folder, `otto_home`, is hidden from commands."""

    def __init__(self, kind, folder, name="work"):
        self.kind = kind
        self.has_sandbox = BACKEND_BY_KIND[kind] != "none"
        self.work, self.extra, self.home = (folder / part for part in (name, "extra", "home"))
        self.otto_home = self.home / ".otto"
        for place in (self.work, self.extra, self.otto_home):
            place.mkdir(parents=True, exist_ok=True)
        self.temp = self.otto_home / "temp"
        self.storage = self.otto_home / "views"
        self.environ = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LC_ALL": "C"}
        self.policy = SandboxPolicy((self.work, self.extra), hidden=(self.otto_home,))
        self.blobs = BlobStore(self.otto_home / "blobs")
        self.tracker = ChangeTracker(self.blobs, self.work, [self.extra], [self.otto_home])
        self.begin_session()
        self._execution = None
        self._views = None

    @property
    def execution(self):
        """Where the worker's commands run. Change `environ` before the first use."""
        if not self._execution:
            name = BACKEND_BY_KIND[self.kind]
            backend = SandboxBackend("none") if name == "none" else require_backend(name)
            sandbox = Sandbox(
                self.environ,
                backend,
                lambda *_: None,
                lasting_temp=self.temp,
                observer=self.tracker.observers,
            )
            host = HostExecutor(self.environ)
            self._execution = SandboxEnvironment(self.work, host, lambda: sandbox, lambda: self.policy)
        return self._execution

    @property
    def workspace(self):
        return ViewedWorkspace(
            root=self.work,
            extra_folders=(self.extra,),
            execution=self.execution,
            tracker=self.tracker,
            storage=self.storage,
            session_began_ns=self._began_ns,
        )

    def begin_session(self):
        """Make all that is on disk older than the session. Call it before the first view."""
        time.sleep(TICK_NS / 10**9)
        self._began_ns = time.time_ns()
        self._scanner = TreeScanner(self.work, self.blobs, [self.otto_home], self._began_ns)
        time.sleep(TICK_NS / 10**9)

    async def views(self):
        self._views = self._views or await views_for(self.workspace)
        return self._views

    def use_cargo(self):
        needs.program("cargo")
        # The rig has a home folder of its own, in which rustup would find no toolchain.
        self.environ["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")

    def allow(self, **changes):
        """Change fields of the policy for later commands."""
        self.policy = replace(self.policy, **changes)

    def write(self, files):
        for name, text in files.items():
            (self.work / name).parent.mkdir(parents=True, exist_ok=True)
            (self.work / name).write_text(text)

    def remember(self):
        """The tree that is on disk now. Its content is saved, as undo would save it before a change."""
        tree = self._scanner.scan()
        small = (path for path in tree.states if tree.states[path]["size"] <= MAX_HASHED_BYTES)
        contents = [tree.read(path) for path in small if tree.has_file(path)]
        self.blobs.put({digest_of(content): content for content in contents})
        return tree

    @asynccontextmanager
    async def open(self, tree=None, reach="sandboxed", **options):
        """A view of `tree`, or else of the files on disk."""
        if reach == "isolated" and not self.has_sandbox:
            # The engine asks the user, and then runs the command with no limits.
            reach = "unconfined"
        on_disk = self._scanner.scan()
        request = ViewRequest(tree=tree or on_disk, on_disk=on_disk, reach=reach, **options)
        async with (await self.views()).open(request) as view:
            yield view

    async def run_in(self, view, command, folder=""):
        """The command's output and exit code."""
        output, code = await read_to_end(await view.spawn(command, folder, view.variables))
        return view.with_real_paths(os.fsdecode(output)), code

    async def run(self, command, tree=None, reach="sandboxed", folder="", **options):
        """The output and exit code of a command in a view of its own."""
        async with self.open(tree, reach, **options) as view:
            return await self.run_in(view, command, folder)

    async def ok(self, command, tree=None, reach="sandboxed", **options):
        """The output of a command that must succeed in a view."""
        output, code = await self.run(command, tree, reach, **options)
        assert code == 0, output
        return output

    async def as_worker(self, command, access=Access.INSIDE):
        """The output of a command that must succeed in the workspace itself."""
        output, code = await read_to_end(await self.execution.executor(access).spawn(command, self.work))
        assert code == 0, output
        return output.decode()

    async def close(self):
        if self._views:
            await self._views.close()
        if self._execution:
            await self._execution.base_executor.close()
            await self._execution.sandbox.close()
        await self.tracker.close()
        self.blobs.close()
