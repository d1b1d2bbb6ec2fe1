"""Adds and removes the mounts that hide paths in a Landlock sandbox, so that they match the policy.

Landlock, a sandbox in the Linux kernel, gives access to whole folders and can't hide a path inside one. So an
empty file or folder is mounted over such a path. All of a session's commands share these mounts.
`landlock_mount_script.py` makes the changes.
"""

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

# As a mount's `source`, this stands for a new, empty folder.
_EMPTY_FOLDER = ""


class _LandlockMount(NamedTuple):
    """One mount in the sandbox."""

    path: str
    # What to mount there: a file, `_EMPTY_FOLDER`, or `path` itself. A folder that is mounted on itself
    # can't be renamed, so the hidden files below it can't be moved out from under their rules.
    source: str
    # For an empty folder, the folders in it that stay visible, and whether each is writable.
    visible_inside: tuple[tuple[str, bool], ...]
    # A path that has been replaced has lost its mount, and its new inode shows that it needs another.
    inode: int


_current_mounts: WeakKeyDictionary[SupervisorClient, set[_LandlockMount]] = WeakKeyDictionary()
_lock = threading.Lock()


def update_mounts(supervisor: SupervisorClient, resolved: ResolvedPolicy) -> set[str]:
    """Make the sandbox's mounts match `resolved`, and return their paths.

    `supervisor` is the process that starts commands in the sandbox. Its `has_namespaces` must be true.
    """
    wanted = set(_wanted_mounts(resolved, str(supervisor.folder / "empty")))
    with _lock:
        current = _current_mounts.get(supervisor, set())
        if wanted != current:
            changed_paths = {mount.path for mount in wanted ^ current}
            # A mount below a changed one has to be made again too.
            affected = {
                mount
                for mount in wanted | current
                if any(is_within(mount.path, path) for path in changed_paths)
            }
            _run_mount_script(supervisor, remove=affected & current, add=affected & wanted)
            _current_mounts[supervisor] = wanted
    return {mount.path for mount in wanted}


def _run_mount_script(
    supervisor: SupervisorClient, *, remove: set[_LandlockMount], add: set[_LandlockMount]
) -> None:
    request = {
        "remove": sorted((mount.path for mount in remove), reverse=True),
        "add": [mount._asdict() for mount in sorted(add)],
    }
    script = Path(__file__).with_name("landlock_mount_script.py")
    argv = [sys.executable, "-I", "-S", str(script), str(supervisor.pid)]
    result = subprocess.run(argv, input=json.dumps(request), capture_output=True, text=True, cwd="/")
    if result.returncode:
        raise SandboxError(result.stderr.strip().rpartition("\n")[2])


def _wanted_mounts(resolved: ResolvedPolicy, empty_file: str) -> Iterator[_LandlockMount]:
    # The workspace counts as writable even for a read-only command, because other commands share the mounts.
    writable = [str(folder) for folder in resolved.policy.writable]
    writable += [path for path, access in resolved.rules.items() if access == "write"]
    sources = dict(resolved.replacements)
    for path, access in resolved.rules.items():
        is_hidden_in_writable = access == "hide" and any(is_within(path, folder) for folder in writable)
        if is_hidden_in_writable and resolved.access(next(parents(path), "/")) != "hide":
            is_folder = os.path.isdir(path)  # noqa: PTH112 (`Path.is_dir` can raise)
            sources[path] = _EMPTY_FOLDER if is_folder else empty_file
            for parent in parents(path) if os.access(path, os.F_OK) else ():
                if parent not in resolved.rules and resolved.rule_path_for(parent) in writable:
                    sources[parent] = parent
    for path, source in sources.items():
        visible_inside = tuple(
            (inner, access == "write" or inner in writable)
            for inner, access in resolved.ordered_rules()
            if source == _EMPTY_FOLDER and access != "hide" and inner.startswith(f"{path}/")
        )
        try:
            yield _LandlockMount(path, source, visible_inside, os.lstat(path).st_ino)
        except OSError:
            continue
