"""Keeping a Landlock sandbox's mounts in step with a layout."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from otto.execution.sandbox.paths import is_within, parents
from otto.execution.sandbox.resolved_policy import ResolvedPolicy

if sys.platform != "win32":
    from otto.execution.sandbox.supervisor_client import SandboxError, SupervisorClient

assert sys.platform != "win32"


class _Cover(NamedTuple):
    """A mount on `path`: of the file `source`, or with none an empty folder. A new `inode` needs a new mount.

    A folder that is mounted on itself can't be renamed, which would move a file out from under its rule.
    """

    path: str
    source: str
    exceptions: tuple[tuple[str, bool], ...]
    inode: int


_mounted: WeakKeyDictionary[SupervisorClient, set[_Cover]] = WeakKeyDictionary()
_lock = threading.Lock()


def cover(supervisor: SupervisorClient, layout: ResolvedPolicy) -> set[str]:
    """Mounts what grants can't express, and returns those paths. The keeper must have private mounts."""
    wanted = set(_covers(layout, str(supervisor.folder / "empty")))
    with _lock:
        current = _mounted.get(supervisor, set())
        if wanted != current:
            changed = {each.path for each in wanted ^ current}
            redone = {
                each for each in wanted | current if any(is_within(each.path, path) for path in changed)
            }
            request = {
                "uncover": sorted((each.path for each in redone & current), reverse=True),
                "cover": [each[:3] for each in sorted(redone & wanted)],
            }
            program = [
                sys.executable,
                "-I",
                "-S",
                str(Path(__file__).with_name("landlock_mount_script.py")),
                str(supervisor.pid),
            ]
            done = subprocess.run(program, input=json.dumps(request), capture_output=True, text=True, cwd="/")
            if done.returncode:
                raise SandboxError(done.stderr.strip().rpartition("\n")[2])
            _mounted[supervisor] = wanted
    return {each.path for each in wanted}


def _covers(layout: ResolvedPolicy, empty: str) -> Iterator[_Cover]:
    # All of a session's commands share these mounts, also those that may only read.
    writable = [
        *map(str, layout.policy.writable),
        *(p for p, access in layout.rules.items() if access == "write"),
    ]
    sources = dict(layout.replacements)
    for path, access in layout.rules.items():
        inside = access == "hide" and any(is_within(path, folder) for folder in writable)
        if inside and layout.access(next(parents(path), "/")) != "hide":
            sources[path] = "" if os.path.isdir(path) else empty  # noqa: PTH112 (Path can raise)
            for parent in parents(path) if os.access(path, os.F_OK) else ():
                if parent not in layout.rules and layout.rule_path_for(parent) in writable:
                    sources[parent] = parent
    for path, source in sources.items():
        exceptions = tuple(
            (inner, access == "write" or inner in writable)
            for inner, access in layout.ordered_rules()
            if not source and access != "hide" and inner.startswith(f"{path}/")
        )
        try:
            yield _Cover(path, source, exceptions, os.lstat(path).st_ino)
        except OSError:
            continue
