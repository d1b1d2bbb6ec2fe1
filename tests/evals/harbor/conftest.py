"""Fixtures that run the real Harbor, from its own Python environment, on real Podman."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.podman import podman  # noqa: F401

IMAGE = "localhost/otto-harbor-test"
TASK = """\
[agent]
timeout_sec = {seconds}
user = "1234"
[verifier]
timeout_sec = 300
[environment]
docker_image = "{image}"
workdir = "/srv"
env = {{ SHOP = "north" }}
"""
COMPOSE = """\
services:
  main:
    network_mode: none
    pull_policy: never
    stop_signal: SIGKILL
    ulimits: {nofile: 1024, nproc: 1024}
"""
CHECK = """\
echo checking
if [ "$(cat /srv/total)" = "42 1234 north" ] && kill -0 "$(cat /srv/pid)"; then echo 1; else echo 0; fi \\
  >/logs/verifier/reward.txt
"""


@pytest.fixture(scope="session")
def harbor_python():
    if not Path(python := os.environ.get("OTTO_TEST_HARBOR", "")).is_file():
        needs.missing("OTTO_TEST_HARBOR does not name a Python with Otto, harbor and podman-compose")
    return Path(python)


@pytest.fixture(scope="session")
def image(harbor_python, podman):  # noqa: F811
    """Import a small image with Busybox, and with bash, which Harbor needs. Return Podman."""
    bash, busybox = needs.program("bash"), needs.program("busybox")
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", bash], text=True))
    with tarfile.open(podman.folder / "harbor.tar", "w", dereference=True) as archive:
        for name in ("bin", "etc", "srv", "tmp"):
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o777
            archive.addfile(entry)
        (podman.folder / "passwd").write_text("root:x:0:0::/:/bin/sh\n")
        archive.add(podman.folder / "passwd", "etc/passwd")
        for source, name in {bash: "bin/bash", busybox: "bin/busybox", **{n: n for n in libraries}}.items():
            archive.add(source, name)
        for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
            entry = tarfile.TarInfo(f"bin/{name}")
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(entry)
    podman("import", podman.folder / "harbor.tar", IMAGE)
    return podman


class HarborRig:
    """Writes Harbor tasks, and runs them with `harbor` or with `otto eval-terminal-bench`."""

    def __init__(self, world, python, engine):
        self.world, self.python, self.engine = world, python, engine
        self.tasks = world.workspace / "tasks"
        self.trial = world.workspace / "trials" / "One"
        programs = world.home.with_name("bin")
        programs.mkdir()
        (programs / "podman-compose").symlink_to(python.with_name("podman-compose"))
        for name in ("tar", "uname"):
            (programs / name).symlink_to(shutil.which(name))
        world.env |= engine.env | {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        world.env |= {"PATH": f"{programs}:{engine.env['PATH']}", "OTTO_RETRY_SECONDS": "0"}
        world.env["PYTHONPATH"] = str(Path(__file__).parents[3])

    def task(self, name="total", seconds=600, check=CHECK, more=""):
        # Harbor removes a task's image after each trial.
        self.engine("tag", IMAGE, image := f"{IMAGE}-{name}")
        files = {
            "task.toml": TASK.format(seconds=seconds, image=image) + more,
            "instruction.md": f"Case {name}: write the ledger's total to a file, and leave the till running.",
            "environment/docker-compose.yaml": COMPOSE,
            "tests/test.sh": f"#!/bin/bash\n{check}",
        }
        for path, text in files.items():
            (self.tasks / name / path).parent.mkdir(parents=True, exist_ok=True)
            (self.tasks / name / path).write_text(text)
        return self.tasks / name

    def command(self, task, *flags):
        where = ("--path", task, "--trials-dir", self.trial.parent, "--trial-name", self.trial.name)
        agent = ("--agent", "otto.evals.harbor.agent:Otto", "--env", "podman")
        return [self.python.with_name("harbor"), "trial", "start", *where, *agent, *flags]

    def run_trial(self, task, *flags):
        done = self.call(self.command(task, *flags))
        assert (self.trial / "result.json").exists(), done.stdout + done.stderr
        return self.read("result.json")

    def eval_command(self, *arguments):
        flags = ("--engine", "podman", "--harbor-python", self.python, "--json")
        return self.world.command("eval-terminal-bench", *flags, *arguments)

    def call(self, command):
        return subprocess.run(
            command, env=self.world.env, cwd=self.world.workspace, capture_output=True, text=True, timeout=500
        )

    def read(self, name):
        return json.loads((self.trial / name).read_text())

    def containers(self):
        return self.engine("ps", "--all", "--quiet", "--filter", "label=com.docker.compose.service").split()


@pytest.fixture
def harbor(world, harbor_python, image):
    return HarborRig(world, harbor_python, image)
