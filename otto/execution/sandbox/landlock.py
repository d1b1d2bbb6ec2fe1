"""Turning a resolved policy into Landlock's grants, and listing what Landlock can't guarantee.

Landlock is a sandbox in the Linux kernel. A resolved policy is a table of what a command may do with each
path (see `resolved_policy.py`).

A grant gives access to a path and to everything below it, with no exceptions. So a folder that contains a
hidden path can't be granted whole: its other entries are granted one by one.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress

from otto.execution.sandbox.paths import parents
from otto.execution.sandbox.resolved_policy import ResolvedPolicy

WRITABLE_GIT_GAP = "`.git` can be written."
NETWORK_GAP = "The network is on."

_WRITABLE_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


def grants(resolved: ResolvedPolicy, covered_paths: Collection[str] = ()) -> list[tuple[str, str]]:
    """Each path to grant, with "list", "read" or "write". Mounts hide the `covered_paths` already."""
    resolved = resolved.copy()
    # Root could otherwise read any hidden file from the disk's device.
    resolved.rules.setdefault("/dev", "hide")
    hidden = _paths_to_leave_out(resolved, covered_paths)
    folders_above_hidden = {parent for path in hidden for parent in parents(path)}

    def parts_without_hidden(path: str) -> Iterator[str]:
        if path not in folders_above_hidden:
            yield path
            return
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                if entry.path not in hidden and not entry.is_symlink():
                    yield from parts_without_hidden(entry.path)

    # Without the first grant, the folders above a hidden one, such as the home folder, couldn't be listed.
    granted = [("/", "list"), *((f"/dev/{name}", "write") for name in _WRITABLE_DEVICES)]
    for path, access in resolved.ordered_rules():
        if access == "write":
            granted += [(part, "write") for part in parts_without_hidden(path)]
        elif access == "read" and (path == "/" or resolved.access(next(parents(path))) == "hide"):
            granted += [(part, "read") for part in parts_without_hidden(path)]
    return granted


def gaps(version: int, has_namespaces: bool, has_seccomp: bool) -> tuple[str, ...]:
    """A sentence for each guarantee that this version of Landlock can't give on this machine."""
    applies = {
        WRITABLE_GIT_GAP: True,
        "The names in hidden folders can be listed, though the files can't be read.": True,
        "The modes and times of files outside the workspace can be changed.": True,
        "/tmp can't be written: the private temp folder is at $TMPDIR.": True,
        "There is no private network, so commands can't use even localhost or `host_ports`.": (
            not has_namespaces and has_seccomp
        ),
        NETWORK_GAP: not has_namespaces and not has_seccomp,
        "Files can't be added or removed in a folder with a hidden or denied file below it.": (
            not has_namespaces
        ),
        "Commands share /dev/shm and terminal devices with your other programs.": not has_namespaces,
        "Files can't be renamed from one folder to another before Linux 5.19.": version < 2,
        "Files outside the workspace can be emptied before Linux 6.2.": version < 3,
        "Commands can signal your other programs before Linux 6.12.": version < 6,
        "Unix sockets, such as Docker's and D-Bus's, can be reached before Linux 7.1.": version < 9,
    }
    return tuple(gap for gap in applies if applies[gap])


def policy_gaps(resolved: ResolvedPolicy) -> Iterator[str]:
    """A sentence for each read-only path that can be changed, because it lies in a writable folder."""
    for path, access in resolved.ordered_rules():
        if access != "read" or path in resolved.git_paths:
            continue
        is_in_writable_folder = any(resolved.rules.get(parent) == "write" for parent in parents(path))
        if is_in_writable_folder and resolved.access(next(parents(path))) != "hide":
            yield f"{path} is in a writable folder, so it can be changed."


def _paths_to_leave_out(resolved: ResolvedPolicy, covered_paths: Collection[str]) -> set[str]:
    """The hidden paths that no grant may include."""
    hidden = set()
    for path, access in resolved.rules.items():
        if access != "hide" or path in covered_paths:
            continue
        # A hidden path that doesn't exist is ignored if its folder is under a rule other than the one for
        # "/". Excluding that path from the grants would mean granting that folder entry by entry.
        matters = os.access(path, os.F_OK) or resolved.rule_path_for(next(parents(path))) == "/"
        if matters and not any(parent in covered_paths for parent in parents(path)):
            hidden.add(path)
    return hidden
