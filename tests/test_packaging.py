"""Otto as a new user gets it: built, installed in an empty environment, and run outside the checkout."""

import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.execution.processes import posix_only
from tests.support import needs
from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.terminal import ENTER, QUIT, Terminal
from tests.support.vendor import Say

ROOT = Path(__file__).parent.parent

pytestmark = [
    pytest.mark.skipif(not needs.THOROUGH, reason="It installs packages. Set OTTO_TEST_REQUIRE_ALL=1."),
    pytest.mark.timeout(900),
    pytest.mark.xdist_group("packaging"),
    posix_only,
]


def run_checked(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run_checked(sys.executable, "-m", "uv", *arguments)


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    """The paths of the wheel and the sdist. The wheel is built from the sdist, which tests both."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl")), next(folder.glob("*.tar.gz"))


def test_the_wheel_has_every_file_of_the_package_and_nothing_else(distributions):
    tracked = set(run_checked("git", "ls-files", "-z", "otto", cwd=ROOT).split("\0")[:-1])
    with zipfile.ZipFile(distributions[0]) as wheel, tarfile.open(distributions[1]) as sdist:
        assert tracked <= set(wheel.namelist())
        assert all(name.startswith(("otto/", "otto-")) for name in wheel.namelist())
        assert not [name for name in sdist.getnames() if "/.venv/" in name or "otto-evals" in name]


@pytest.mark.parametrize("source", ["wheel", "git", "lowest", "newest Python"])
def test_an_installed_otto_does_a_task_and_opens_the_chat(source, distributions, world, tmp_path):
    python = tmp_path / "env/bin/python"
    base = needs.variable("OTTO_TEST_NEWEST_PYTHON") if source == "newest Python" else sys.executable
    uv("venv", "--python", base, tmp_path / "env")
    install_arguments = {
        "wheel": [distributions[0]],
        "newest Python": [distributions[0]],
        "git": [f"otto @ git+{ROOT.as_uri()}"],
        "lowest": ["--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml", distributions[0]],
    }
    uv("pip", "install", "--python", python, *install_arguments[source])
    otto = str(python.with_name("otto"))
    Proof(world.connect("anthropic"), criteria("It prints 4"), verdict(mark("yes", 2)))
    world.vendor.script(write("four.py", "print(2 + 2)\n"), bash("python3 four.py"), Say("It **prints** 4."))
    if sys.platform == "linux":
        world.env["OTTO_SANDBOX"] = "bubblewrap"
    done = subprocess.run(
        [otto, "run", "--permissions", "auto", "Write four.py"],
        env=world.env,
        cwd=world.workspace,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "It **prints** 4.\n"), done.stderr
    assert "VERIFIED" in done.stderr
    with Terminal([otto, "--no-verify", "--resume", "last"], world.env, world.workspace) as terminal:
        world.vendor.script(Say("Still here."))
        terminal.expect("It prints 4.")
        terminal.send("And now?")
        terminal.expect("And now?")
        terminal.send(ENTER)
        terminal.expect("Still here.")
        terminal.send(QUIT)
        assert terminal.exit_code() == 0
    subprocess.run([otto, "undo", "--yes"], env=world.env, cwd=world.workspace, check=True)
    assert not (world.workspace / "four.py").exists()
