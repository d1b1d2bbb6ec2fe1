"""Real Podman containers made from busybox, stored in a temporary folder."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from otto.execution.container.engine import find_container
from otto.execution.container.executor import ContainerExecutor
from tests.support import needs

group = pytest.mark.xdist_group("podman")

_IMAGE = "localhost/otto-test"
# The POSIX utilities, and a few that tests call. Otto must manage without any other.
_UTILITIES = (
    "sh cat chmod cp dd echo env false find grep head id kill ln ls mkdir mkfifo mv od printf ps readlink "
    "rm rmdir seq sleep touch tr true wc yes"
)
# Only these are put on PATH. `docker` is left out, so that no test can reach a real Docker engine.
_HOST_PROGRAMS = ("podman", "runc", "conmon", "newuidmap", "newgidmap", "fuse-overlayfs", "git")


class Podman:
    """The podman command, with its own storage in `folder`. Calling it runs podman."""

    def __init__(self, folder, temp):
        self.folder = folder
        self._temp = temp
        self._shared = {}
        self._init_pids = {}
        (folder / "bin").mkdir()
        for name in _HOST_PROGRAMS:
            if found := shutil.which(name):
                (folder / "bin" / name).symlink_to(found)
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\nrunroot = "{folder}/run"\ngraphroot = "{folder}/store"\n'
            f'rootless_storage_path = "{folder}/store"\n'
        )
        (folder / "containers.conf").write_text(
            f'[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
            f'lock_type = "file"\ntmp_dir = "{folder}/tmp"\n'
            f'[network]\nnetwork_config_dir = "{folder}/networks"\n'
        )
        self.env = {
            "PATH": str(folder / "bin"),
            "HOME": str(folder),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "CONTAINERS_CONF": str(folder / "containers.conf"),
        }

    def __call__(self, *arguments):
        done = subprocess.run(
            ["podman", *map(str, arguments)], env=self.env, capture_output=True, timeout=100
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def make_image(self):
        """Build the test image from this machine's busybox, so that nothing is downloaded."""

        def add(name, kind, mode=0o755, target=""):
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode, entry.linkname = kind, mode, target
            archive.addfile(entry)

        with tarfile.open(self.folder / "image.tar", "w", dereference=True) as archive:
            for name in ("bin", "app", "root", "etc"):
                add(name, tarfile.DIRTYPE)
            add("tmp", tarfile.DIRTYPE, 0o1777)
            archive.add(needs.program("busybox"), "bin/busybox")
            for name in _UTILITIES.split():
                add(f"bin/{name}", tarfile.SYMTYPE, target="busybox")
        self("import", self.folder / "image.tar", _IMAGE)

    def start(self, name, *options):
        """Start a container with no network, and return its `ContainerInfo`."""
        limits = ("--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024")
        common = ("--detach", "--pull", "never", "--network", "none", "--stop-timeout", "0", *limits)
        self("run", *common, "--name", name, *options, _IMAGE, "/bin/sleep", "3600")
        return find_container(name, self.env)

    def shared(self, name):
        """A container that sees the tests' temp folders and Python at their own paths.

        "busybox" has only busybox on its PATH. "debian" has this machine's shells and utilities.
        """
        if name not in self._shared:
            host_folders = {"/usr", "/lib", "/lib64", sys.prefix, sys.base_prefix}
            mounts = [f"--volume={path}:{path}:ro" for path in sorted(host_folders) if Path(path).exists()]
            path = {"busybox": "/bin", "debian": "/usr/bin"}[name]
            options = (f"--volume={self._temp}:{self._temp}", f"--env=PATH={path}", "--env=HOME=/root")
            self._shared[name] = self.start(name, "--workdir=/app", *options, *mounts)
        return self._shared[name]

    def executor(self, name="busybox"):
        return ContainerExecutor(self.shared(name), self.env)

    def is_running(self, name, pid):
        """Whether a process is alive, by its id in the container."""
        if name not in self._init_pids:
            self._init_pids[name] = int(self("inspect", "--format", "{{.State.Pid}}", name))
        try:
            return b") Z " not in Path(f"/proc/{self._init_pids[name]}/root/proc/{pid}/stat").read_bytes()
        except (FileNotFoundError, ProcessLookupError):
            return False


@pytest.fixture(scope="session")
def podman(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("needs Linux containers")
    for name in ("podman", "runc", "busybox"):
        needs.program(name)
    # Podman refuses a long path for its sockets.
    with tempfile.TemporaryDirectory(prefix="otto-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        podman = Podman(Path(folder), tmp_path_factory.getbasetemp())
        podman.make_image()
        try:
            yield podman
        finally:
            podman("rm", "--all", "--force", "--time", "0")
