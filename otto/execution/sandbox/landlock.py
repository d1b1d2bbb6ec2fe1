"""A layout as Landlock's grants. A grant holds for all below it, with no exceptions."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress

from otto.execution.sandbox.paths import parents
from otto.execution.sandbox.resolved_policy import ResolvedPolicy

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


def grants(layout: ResolvedPolicy, covered: Collection[str] = ()) -> list[tuple[str, str]]:
    """`covered` paths are hidden by mounts already."""
    # Root could read any hidden file from the disk's device.
    layout.rules.setdefault("/dev", "hide")
    hidden = {path for path, access in layout.rules.items() if access == "hide" and path not in covered}
    # A place that isn't there needs no hiding in an open folder, which would be granted entry by entry.
    hidden = {
        path
        for path in hidden
        if os.access(path, os.F_OK) or layout.rule_path_for(next(parents(path))) == "/"
    }
    hidden = {path for path in hidden if not any(parent in covered for parent in parents(path))}
    above = {parent for path in hidden for parent in parents(path)}

    def around_hidden(path: str) -> Iterator[str]:
        if path not in above:
            yield path
            return
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                if entry.path not in hidden and not entry.is_symlink():
                    yield from around_hidden(entry.path)

    # Otherwise the folders above a hidden one, such as the home folder, couldn't be listed.
    granted = [("/", "list"), *((f"/dev/{name}", "write") for name in _DEVICES)]
    for path, access in layout.ordered_rules():
        if access == "write":
            granted += [(part, "write") for part in around_hidden(path)]
        elif access == "read" and (path == "/" or layout.access(next(parents(path))) == "hide"):
            granted += [(part, "read") for part in around_hidden(path)]
    return granted


def gaps(version: int, private: bool, filtered: bool) -> tuple[str, ...]:
    found = {
        "`.git` can be written.": True,
        "The names in hidden folders can be listed, though the files can't be read.": True,
        "The modes and times of files outside the workspace can be changed.": True,
        "/tmp can't be written: the private temp folder is at $TMPDIR.": True,
        "There is no private network, so commands can't use even localhost or `host_ports`.": (
            not private and filtered
        ),
        "The network is on.": not private and not filtered,
        "Files can't be added or removed in a folder with a hidden or denied file below it.": not private,
        "Commands share /dev/shm and terminal devices with your other programs.": not private,
        "Files can't be renamed from one folder to another before Linux 5.19.": version < 2,
        "Files outside the workspace can be emptied before Linux 6.2.": version < 3,
        "Commands can signal your other programs before Linux 6.12.": version < 6,
        "Unix sockets, such as Docker's and D-Bus's, can be reached before Linux 7.1.": version < 9,
    }
    return tuple(gap for gap, applies in found.items() if applies)


def exposed(layout: ResolvedPolicy) -> Iterator[str]:
    """A gap for each read-only place that lies in a writable one."""
    for path, access in layout.ordered_rules():
        inside = any(layout.rules.get(parent) == "write" for parent in parents(path))
        if (
            access == "read"
            and inside
            and path not in layout.git_paths
            and layout.access(next(parents(path))) != "hide"
        ):
            yield f"{path} is in a writable folder, so it can be changed."
