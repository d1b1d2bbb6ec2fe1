"""Real toolchains, in a home folder of the test's own, run tests, builds and formatters unasked.

OTTO_TEST_TOOLCHAINS is a conda environment with conda, go, nodejs and uv. pyenv and rustup are the machine's.
"""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.execution.sandbox.home_helpers import (
    SECRET,
    add_to_path,
    commit_all,
    home_of,
    put,
    put_script,
    run_turn,
)
from tests.support import needs

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("confined", ["bubblewrap", "landlock"], indirect=True),
]

PYTHON_TEST = (
    "import sqlite3, ssl, unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertTrue(ssl)\n"
)


@pytest.fixture(autouse=True)
def home(confined):
    confined.env["PATH"] = "/usr/bin:/bin"
    put(home_of(confined) / "notes")
    return home_of(confined)


@pytest.fixture
def toolchains():
    return Path(needs.variable("OTTO_TEST_TOOLCHAINS"))


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def install(source, target, *left_out):
    """Copy a toolchain, except for `left_out`. Files are hard links, so no test may write to one."""

    def ignore(folder, names):
        return [name for name in names if name == "__pycache__" or str(Path(folder, name)) in skipped]

    skipped = {str(path) for pattern in left_out for path in source.glob(pattern)}
    shutil.copytree(source, target, symlinks=True, ignore=ignore, copy_function=link_or_copy)
    return target


def output_of(*argv):
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout.strip()


def run_outside(world, command):
    argv = ["bash", "-ec", command]
    done = subprocess.run(argv, env=world.env, cwd=world.workspace, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


async def run_all_in_sandbox(world, *commands):
    """The commands' results. All must succeed without asking, while the rest of the home is hidden."""
    events = await run_turn(world, *commands, "cat ~/notes")
    *results, private = events.sent
    assert [result["summary"] for result in events.of("tool_result")[:-1]] == ["exit 0"] * len(commands), (
        results
    )
    assert not events.of("approval_request") and SECRET not in private
    assert not [text for text in results if "with `read`" in text]
    return results


async def test_a_python_from_pyenv_works(confined, home):
    root, prefix = (
        Path(output_of(needs.program("pyenv"), what).split(":")[0]) for what in ("root", "prefix")
    )
    install(root, home / ".pyenv", "versions", "shims", "version", ".git")
    install(prefix, home / ".pyenv/versions/mine", "lib/*/site-packages/*", "lib/*/test")
    add_to_path(confined, home / ".pyenv/shims", home / ".pyenv/bin")
    put(home / ".python-version", "mine\n"), put(confined.workspace / "test_it.py", PYTHON_TEST)
    run_outside(confined, "pyenv rehash")
    results = await run_all_in_sandbox(
        confined,
        "python -m venv .venv && .venv/bin/python -c 'import sys; print(sys.base_prefix)'",
        "python -m unittest",
        ".venv/bin/python -m compileall -q test_it.py && .venv/bin/pip list",
        "python -m json.tool <<< '{}'; pyenv version",
    )
    assert str(home / ".pyenv/versions/mine") in results[0] and "Ran 1 test" in results[1]


async def test_a_node_from_nvm_works(confined, home, toolchains):
    """No package has nvm itself, so its script is used only if OTTO_TEST_NVM names a copy."""
    version = output_of(toolchains / "bin/node", "--version")
    node = install(toolchains, home / ".nvm/versions/node" / version, "go", "lib/python*", "conda-meta")
    confined.env["NVM_DIR"] = str(home / ".nvm")
    add_to_path(confined, node / "bin")
    scripts = {"test": "node --test", "build": "node -p process.execPath > built", "format": "npm pkg fix"}
    put(
        confined.workspace / "package.json", json.dumps({"name": "a", "version": "1.0.0", "scripts": scripts})
    )
    put(confined.workspace / "a.test.js", "require('node:test')('adds', () => {})")
    put(confined.workspace / ".nvmrc", version), put(home / ".npmrc", f"//h/:_authToken={SECRET}")
    results = await run_all_in_sandbox(confined, "npm test", "npm run build", "npm run format")
    assert "pass 1" in results[0]
    if real := os.environ.get("OTTO_TEST_NVM"):
        shutil.copy(real, home / ".nvm/nvm.sh")
        assert (
            f"Now using node {version}" in (await run_all_in_sandbox(confined, ". ~/.nvm/nvm.sh; nvm use"))[0]
        )
    assert (confined.workspace / "built").read_text().strip() == str(node / "bin/node")


@pytest.mark.parametrize("moved", [False, True])
async def test_a_rust_from_rustup_works(confined, home, moved):
    rustup, cargo = (home / "rust/up", home / "rust/cargo") if moved else (home / ".rustup", home / ".cargo")
    confined.env |= {"RUSTUP_HOME": str(rustup), "CARGO_HOME": str(cargo)} if moved else {}
    toolchain = Path(output_of(needs.program("rustup"), "which", "rustc")).parents[1]
    install(toolchain, rustup / "toolchains" / toolchain.name, "share")
    (cargo / "bin").mkdir(parents=True)
    link_or_copy(Path(needs.program("rustup")).resolve(), cargo / "bin/rustup")
    for name in ("cargo", "rustc", "rustdoc", "rustfmt", "cargo-fmt"):
        (cargo / "bin" / name).symlink_to("rustup")
    add_to_path(confined, cargo / "bin")
    put(rustup / "settings.toml", f'version = "12"\ndefault_toolchain = "{toolchain.name}"\n')
    put(cargo / "credentials.toml", f'[registry]\ntoken = "{SECRET}"')
    put(cargo / "config.toml", f'[alias]\nmine = "build"\n[registries.a]\ntoken = "{SECRET}"\n')
    (
        put(home / "dep/Cargo.toml", '[package]\nname = "dep"\nversion = "0.1.0"\n'),
        put(home / "dep/src/lib.rs", ""),
    )
    commit_all(confined, home / "dep")
    manifest = (
        f'[package]\nname = "a"\nversion = "0.1.0"\n[dependencies]\ndep = {{ git = "file://{home}/dep" }}'
    )
    put(confined.workspace / "Cargo.toml", manifest)
    put(confined.workspace / "src/main.rs", "fn main(){}\n#[test]\nfn works(){}")
    run_outside(confined, "cargo fetch")
    results = await run_all_in_sandbox(
        confined, "cargo test", "cargo mine", "cargo fmt", "rustc --print sysroot"
    )
    assert "1 passed" in results[0] and str(rustup) in results[3]
    assert (confined.workspace / "src/main.rs").read_text().startswith("fn main() {}")
    assert SECRET not in (await run_turn(confined, f"cat {cargo}/*.toml")).sent[0]


async def test_a_conda_environment_works(confined, home, toolchains):
    base = install(toolchains, home / "tools/conda", "go", "bin/conda", "condabin")
    start = (toolchains / "bin/conda").read_text().replace(str(toolchains), str(base))
    put_script(base / "bin/conda", start), put_script(base / "condabin/conda", start)
    install(toolchains, home / ".conda/envs/science", "go", "lib/*/site-packages/*", "lib/node_modules")
    add_to_path(confined, base / "condabin")
    put(home / ".condarc", f"channels:\n  - https://me:{SECRET}@example.invalid/c\nchangeps1: false\n")
    put(confined.workspace / "test_it.py", PYTHON_TEST)
    results = await run_all_in_sandbox(
        confined,
        'eval "$(conda shell.bash hook)" && conda activate science && type python && python -m unittest',
        "conda config --show changeps1 channels && conda list",
    )
    assert str(home / ".conda/envs/science/bin/python") in results[0] and "Ran 1 test" in results[0]
    assert "changeps1: False" in results[1] and SECRET not in results[1]


async def test_a_project_managed_by_uv_works(confined, home, toolchains):
    version = output_of(toolchains / "bin/python", "-c", "import platform; print(platform.python_version())")
    name = f"cpython-{version}-linux-{os.uname().machine}-gnu"
    python = install(
        toolchains, home / ".local/share/uv/python" / name, "go", "lib/*/site-packages/*", "conda-meta"
    )
    (home / ".local/bin").mkdir()
    link_or_copy(toolchains / "bin/uv", home / ".local/bin/uv")
    add_to_path(confined, home / ".local/bin")
    with zipfile.ZipFile(home / "tidy-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tidy.py", "def main(): print('tidied')")
        wheel.writestr("tidy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tidy\nVersion: 1\n")
        wheel.writestr(
            "tidy-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("tidy-1.dist-info/entry_points.txt", "[console_scripts]\ntidy = tidy:main\n")
        wheel.writestr("tidy-1.dist-info/RECORD", "")
    put(home / ".config/uv/uv.toml", 'offline = true\npython-preference = "only-managed"\n')
    put(
        confined.workspace / "pyproject.toml",
        '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3"\n',
    )
    put(confined.workspace / "test_it.py", PYTHON_TEST)
    run_outside(confined, "uv tool install ~/tidy-1-py3-none-any.whl")
    results = await run_all_in_sandbox(
        confined, "uv run python -m unittest", "tidy", ".venv/bin/python -c 'import os; print(os.__file__)'"
    )
    assert "Ran 1 test" in results[0] and "tidied" in results[1] and str(python.parent) in results[2]


async def test_go_with_its_caches_in_the_home_folder_works(confined, home, toolchains):
    root = install(toolchains / "go", home / "sdk/go", "bin")
    (root / "bin").mkdir()
    for name in ("go", "gofmt"):
        link_or_copy((toolchains / "bin" / name).resolve(), root / "bin" / name)
    add_to_path(confined, root / "bin")
    versions = put(home / "proxy/example.com/dep/@v/v1.0.0.mod", "module example.com/dep\n").parent
    put(versions / "v1.0.0.info", '{"Version": "v1.0.0"}')
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.com/dep@v1.0.0/dep.go", "package dep\nconst N = 42\n")
    put(confined.workspace / "go.mod", "module a\nrequire example.com/dep v1.0.0\n")
    put(confined.workspace / "a.go", 'package main\nimport "example.com/dep"\nfunc main(){println(dep.N)}\n')
    settings = f"GOPROXY=file://{home}/proxy GOSUMDB=off GOTOOLCHAIN=local GOFLAGS=-modcacherw CGO_ENABLED=0"
    run_outside(confined, f"go env -w {settings}; go mod tidy")
    results = await run_all_in_sandbox(confined, "go build && ./a", "gofmt -l -w .", "go env GOROOT GOSUMDB")
    assert [text.split() for text in results] == [["42"], ["a.go"], [str(root), "off"]]
