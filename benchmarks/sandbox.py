"""Measures the time that each sandbox adds to a command: `python -m benchmarks.sandbox`."""

import argparse
import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from otto.config.permission_rules import PermissionRules
from otto.execution.host import HostExecutor
from otto.execution.sandbox.backends import find_backend
from otto.execution.sandbox.confining_executor import ConfiningExecutor
from otto.execution.sandbox.denied_search import DeniedFileSearch
from otto.execution.sandbox.hidden_home import HiddenHome
from otto.execution.sandbox.policy import SandboxPolicy, credential_paths, default_caches
from otto.execution.sandbox.session import Sandbox

TARGET_SECONDS = 0.020


def build_home(folder, denied):
    """Create a home with credentials, toolchains, and a project of 1,000 folders and 3 repositories.

    Returns its environment, and a sandbox policy that denies reading the `denied` patterns.
    """
    home = folder / "home"
    work = home / "project"
    for n in range(1000):
        package = work / f"package{n // 50}" / f"module{n % 50}"
        package.mkdir(parents=True)
        for file in range(10):
            (package / f"file{file}.py").touch()
    for tree in (work, work / "package0", work / "package1"):
        subprocess.run(["git", "init", "-q"], cwd=tree, check=True)
    for name in (".ssh", ".gnupg", ".aws", ".docker", ".kube", ".config/gh", ".otto/skills", ".otto/saved"):
        (home / name).mkdir(parents=True)
    for name in (".netrc", ".npmrc", ".bash_history", *(f"other{n}" for n in range(50))):
        (home / name).touch()
    toolchains = (".pyenv/shims", ".cargo/bin", ".nvm/versions/node/v22/bin", ".local/bin", "go/bin")
    for name in (*toolchains, ".rustup", ".cache/pip", ".cache/uv", ".npm/_cacache", "go/pkg"):
        (home / name).mkdir(parents=True)
    (home / ".gitconfig").write_text("[user]\n\tname = A\n")
    (work / "key.pem").touch()
    subprocess.run(["git", "add", "key.pem"], cwd=work, check=True)
    path = os.pathsep.join([*(str(home / name) for name in toolchains), os.environ["PATH"]])
    environ = {"PATH": path, "HOME": str(home)}
    hidden = (home / ".otto", *credential_paths(environ))
    readable = (home / ".otto/skills", home / ".otto/saved")
    rules = PermissionRules(deny=tuple(f"read_file({pattern})" for pattern in denied))
    return environ, SandboxPolicy(
        (work,),
        hidden,
        readable,
        default_caches(environ),
        hidden_home=HiddenHome(environ, [work], default_caches(environ)),
        denied_search=DeniedFileSearch(rules, work, [work]) if denied else None,
    )


async def time_empty_command(executor, folder):
    began = time.perf_counter()
    process = await executor.spawn("true", folder)
    while await process.read():
        pass
    assert await process.wait() == 0
    if isinstance(executor, ConfiningExecutor):
        await executor.missed_access("true", "", False, folder, None)
    return time.perf_counter() - began


async def measure(name, environ, policy, rounds):
    """Print a sandbox's row. Returns the median seconds that it adds, or None if it isn't available."""
    began = time.perf_counter()
    backend = find_backend(environ, name)
    if backend.name != name:
        print(f"{name:<12}{backend.gaps[0]}")
        return None
    probe_seconds = time.perf_counter() - began
    host = HostExecutor(environ)
    sandbox = Sandbox(environ, backend, print)
    work = policy.writable[0]
    confined = sandbox.executor(policy)
    first_run_seconds = await time_empty_command(confined, work)
    # The two take turns, so that both meet the same load.
    pairs = [
        (await time_empty_command(host, work), await time_empty_command(confined, work))
        for _ in range(rounds)
    ]
    await host.close()
    await sandbox.close()
    added = sorted(inside - outside for outside, inside in pairs)
    figures = (
        statistics.median(outside for outside, _ in pairs),
        statistics.median(inside for _, inside in pairs),
        statistics.median(added),
        added[len(added) * 95 // 100],
        probe_seconds,
        first_run_seconds,
    )
    print(f"{name:<12}" + "".join(f"{seconds * 1000:>11.1f}" for seconds in figures))
    return statistics.median(added)


async def main(rounds, denied):
    titles = ("host", "inside", "added", "added p95", "probe", "first")
    print(f"{'ms':<12}" + "".join(f"{title:>11}" for title in titles))
    with tempfile.TemporaryDirectory() as folder:
        environ, policy = build_home(Path(folder).resolve(), denied)
        added = [
            await measure(name, environ, policy, rounds) for name in ("bubblewrap", "landlock", "seatbelt")
        ]
    added = [seconds for seconds in added if seconds is not None]
    met = bool(added) and max(added) < TARGET_SECONDS
    print(f"Target, under {TARGET_SECONDS * 1000:g} ms added: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--deny", action="append", default=[], metavar="PATTERN", help="such as '*.pem'")
    arguments = parser.parse_args()
    raise SystemExit(asyncio.run(main(arguments.rounds, arguments.deny)))
