"""Starting commands in a view of the files that bubblewrap has built, and reusing that view.

A view is a mount namespace in which hidden paths are covered and only the allowed ones can be written.
Building one takes several times as long as running a short command, so it is kept for the next command.
It is used again only while both of these hold:

- Otto asks for the same view: the same options, with the same file or folder at each mounted path.
- The view's mount table is unchanged. Replacing a file from outside removes the mount that covered it, and
  a drive that is plugged in appears as a new, writable mount. Both show in the table.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from .libc import call_libc, create_memory_file, forbid_new_privileges, keep_only_capabilities

if sys.platform == "linux":
    from .linux import CLONE_NEWNS, enter_new_user_namespace

assert sys.platform == "linux"

# A session mostly switches between two views, one read-only and one writable.
_MAX_VIEWS = 4
_PR_CAPBSET_DROP = 24
_MS_NOSUID = 2
_MS_NOEXEC = 8
_MOUNT_POINT_FIELD = 4
# This process, the supervisor, has no /proc/self, but it shares its mounts with process 1 of the sandbox.
_OWN_MOUNT_TABLE = Path("/proc/1/mountinfo")
# This runs in a new view. It prints its process id, and exits with 0 only once it has been sent a line.
_PLACEHOLDER = ["/bin/sh", "-c", "echo $$; read line"]

# The fields of `sandbox.bubblewrap.ViewSpec`, as they arrive in JSON.
Spec = dict[str, Any]
Popen = Callable[..., subprocess.Popen[bytes]]


class BubblewrapStarter:
    """Starts commands in the views that they ask for. `program` is bubblewrap's path."""

    def __init__(self, program: str) -> None:
        self._program = program
        # The view that was used most recently is last.
        self._views: list[_MountView] = []
        self._can_enter_views = True

    def start(self, spec: Spec, argv: list[str], cwd: str, popen: Popen) -> subprocess.Popen[bytes]:
        """Start `argv` with `popen`, in a kept view if possible, and otherwise under bubblewrap itself."""
        if self._can_enter_views and (view := self._current_view(spec)):
            try:
                return popen(argv, preexec_fn=partial(view.enter, cwd))
            except subprocess.SubprocessError:
                # Some systems, such as Ubuntu with AppArmor, let only bubblewrap make a user namespace.
                self._can_enter_views = False
        # If something is wrong with the view or the folder, bubblewrap says what it is in the output.
        with _options_file([*spec["options"], "--chdir", cwd]) as options:
            return popen([self._program, "--args", str(options), *argv], pass_fds=[options])

    def _current_view(self, spec: Spec) -> "_MountView | None":
        """A kept view that is still right, or else a new one. None if a new one can't be built."""
        view = next((kept for kept in self._views if kept.spec == spec), None)
        if view:
            self._views.remove(view)
            if view.has_changed():
                view.close()
                view = None
        if not view:
            try:
                view = _MountView(self._program, spec)
            except (OSError, ValueError):
                return None
        self._views.append(view)
        if len(self._views) > _MAX_VIEWS:
            self._views.pop(0).close()
        return view


class _MountView:
    """A mount namespace that bubblewrap built. Open descriptors keep it alive with no process in it."""

    def __init__(self, program: str, spec: Spec) -> None:
        """Raises `OSError` or `ValueError` if the view can't be built as `spec` asks."""
        self.spec = spec
        outer_mounts = _OWN_MOUNT_TABLE.read_bytes()
        with ExitStack() as descriptors:
            with _placeholder_in_new_view(program, spec["options"]) as pid:
                self._namespace = _open_until_closed(f"/proc/{pid}/ns/mnt", descriptors)
                self._mount_table = _open_until_closed(f"/proc/{pid}/mountinfo", descriptors)
            self._mounts_when_built = self._read_mount_table()
            # A path may have been missing for a moment, or replaced just before the table was first read.
            if not mount_points(self._mounts_when_built).issuperset(spec["mount_points"]):
                raise OSError("a mount is missing from the view")
            # A drive that was mounted meanwhile would be writable, and would count as part of the view.
            if _OWN_MOUNT_TABLE.read_bytes() != outer_mounts:
                raise OSError("the mounts changed while the view was built")
            self._descriptors = descriptors.pop_all()

    def has_changed(self) -> bool:
        return self._read_mount_table() != self._mounts_when_built

    def enter(self, cwd: str) -> None:
        """Move this process into a copy of the view, with no privileges. Call it between fork and exec."""
        # The view's own /proc can be read-only, and making a user namespace needs to write there.
        proc = os.open("/proc", os.O_PATH)
        call_libc("setns", self._namespace, 0)
        # In a user namespace of its own, a command can't change the view, and can't use another command's
        # mounts or memory by way of /proc.
        enter_new_user_namespace(proc, CLONE_NEWNS)
        os.close(proc)
        _mount_private_terminals()
        _drop_all_capabilities()
        os.chdir(cwd)

    def close(self) -> None:
        """Free the view. Running commands are not affected, because each has its own copy of it."""
        self._descriptors.close()

    def _read_mount_table(self) -> bytes:
        with open(self._mount_table, "rb", buffering=0, closefd=False) as table:
            table.seek(0)
            return table.readall()


@contextmanager
def _placeholder_in_new_view(program: str, options: list[str]) -> Iterator[int]:
    """Have bubblewrap build a view, and yield the id of a process that waits in it until the block ends."""
    with _options_file([*options, "--chdir", "/"]) as descriptor:
        placeholder = subprocess.Popen(
            [program, "--args", str(descriptor), *_PLACEHOLDER],
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[descriptor],
            start_new_session=True,
        )
    with placeholder:
        assert placeholder.stdout
        yield int(placeholder.stdout.readline())
        placeholder.communicate(b"\n")
    # If it was killed, its id may have passed to another process, which may be in another view.
    if placeholder.returncode != 0:
        raise OSError("the view's placeholder ended early")


@contextmanager
def _options_file(options: list[str]) -> Iterator[int]:
    """Yield a descriptor for bubblewrap's `--args`.

    On the command line, the paths in the options would match a `pkill -f` for anything in the workspace.
    """
    with os.fdopen(create_memory_file(), "wb") as file:
        file.write(b"".join(os.fsencode(option) + b"\0" for option in options))
        file.seek(0)
        yield file.fileno()


def _open_until_closed(path: str, descriptors: ExitStack) -> int:
    descriptor = os.open(path, os.O_RDONLY)
    descriptors.callback(os.close, descriptor)
    return descriptor


def mount_points(mount_table: bytes) -> set[str]:
    """The paths in a /proc/PID/mountinfo, which writes spaces and a few other characters in octal."""
    escaped_paths = (line.split(b" ")[_MOUNT_POINT_FIELD] for line in mount_table.split(b"\n") if line)
    return {
        os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), path))
        for path in escaped_paths
    }


def _mount_private_terminals() -> None:
    """Cover the view's /dev/pts with a new one, so that no command can use another command's terminals."""
    # These are the options of bubblewrap's `--dev`.
    options = b"newinstance,ptmxmode=0666,mode=620"
    call_libc("mount", b"devpts", b"/dev/pts", b"devpts", _MS_NOSUID | _MS_NOEXEC, options)


def _drop_all_capabilities() -> None:
    """Give up every Linux capability permanently, as bubblewrap's `--cap-drop ALL` does."""
    # The kernel reports an error for the first number that is past its last capability.
    with suppress(OSError):
        for capability in count():
            call_libc("prctl", _PR_CAPBSET_DROP, capability, 0, 0, 0)
    keep_only_capabilities(0)
    forbid_new_privileges()
