"""Every benchmark still runs. They are not type-checked, so only these tests notice a renamed name.

The kill, fault and fuzz checks run a few trials each, and must pass. The speed benchmarks run at their
smallest size, and their times are ignored. tests/tui runs the monkey and the soak.
"""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.faults.__main__ import can_mount
from tests.support import needs

ROOT = Path(__file__).parents[2]

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc and limits"),
    pytest.mark.timeout(1200),
]


def run_benchmark(name, *arguments, env=None, may_miss_target=False):
    """Run a benchmark and return what it printed. One that misses its speed target exits with 1."""
    command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, encoding="utf-8")
    if may_miss_target:
        assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stdout + done.stderr
    else:
        assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def if_thorough(*trials):
    return trials if needs.THOROUGH else ()


@pytest.mark.slow
@pytest.mark.parametrize(
    "trial", ["turn:0", "turn:5", "undo:1", *if_thorough("turn:3", "compaction:0", "import:0", "migration:0")]
)
def test_a_kill_loses_nothing_and_leaves_nothing_behind(trial):
    # The scheduler decides whether the kill lands inside its phase. Either way, the checks must pass.
    output = run_benchmark("kill", "--jobs", "1", trial)
    assert output.split()[:2] in ([trial, "inside"], [trial, "outside"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "trial",
    [
        "full_disk:0",
        "internal_error:1",
        *if_thorough("closed_stdout:2", "read_only_home:0", "workspace_deleted:0", "eight_at_once:0"),
    ],
)
def test_a_fault_ends_in_success_or_a_clear_message_and_loses_nothing(trial):
    output = run_benchmark("faults", "--jobs", "1", "--commands", "1", trial)
    if "skipped" in output:
        needs.missing(output)
    assert output.startswith(f"{trial} ok")


def test_every_method_that_the_fault_benchmark_breaks_exists():
    from benchmarks.faults.processes import BUGS

    for module, class_name, method in BUGS:
        assert hasattr(getattr(importlib.import_module(module), class_name), method)


@pytest.mark.slow
def test_every_parser_gives_a_sound_result_or_a_clear_error():
    cases = "60" if needs.THOROUGH else "15"
    rows = run_benchmark("fuzz", "--cases", cases, "--size", "4000").splitlines()[1:]
    assert len(rows) >= 17 and all(row.endswith(" 0") for row in rows)


# For each speed benchmark: its smallest arguments, and a text that it prints near its end.
SMALLEST_RUNS = {
    "code_map": ("--files 20", "rag retry after a timeout error"),
    "completion": ("--files 100", "Paths that all nearly match"),
    "checking": ("--tests 2 --rounds 1 --runner pytest", "The target is"),
    "long_turn": ("--calls 5", "calls from    5"),
    "responsiveness": ("--runs 1", "Search in those"),
    "sandbox": ("--rounds 1 --deny *.pem", "Target, under"),
    "serve": ("--sessions 2 --turns 1", "together: "),
    "sessions": ("--sessions 21 --runs 1", "Deleting one session"),
    "snapshots": ("--files 20 --rounds 1", "times git status"),
    "undo_cost": ("--written 5 --tree 5 --rounds 1", "The targets are"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALLEST_RUNS)
def test_a_speed_benchmark_runs_to_its_end(name):
    arguments, last_result = SMALLEST_RUNS[name]
    assert last_result in run_benchmark(name, *arguments.split(), may_miss_target=True)


@pytest.mark.slow
def test_the_recall_benchmark_runs_to_its_end(world):
    # The benchmark copies the embedder from this home. The world's environment prevents a download.
    env = world.env | {"OTTO_HOME": needs.variable("OTTO_TEST_EMBEDDER")}
    assert "embedder local" in run_benchmark("recall", "--entries", "20", env=env, may_miss_target=True)


@pytest.mark.slow
def test_the_peers_benchmark_runs_without_its_peers():
    if not can_mount():
        needs.missing("user namespaces, to give the benchmark its own network")
    output = run_benchmark("peers", "--without-peers", "--runs", "1", "--only", "key", "--only", "receipt")
    assert "First typed key drawn" in output and "failed" not in output


@pytest.mark.slow
def test_the_release_benchmark_compares_this_checkout_with_itself():
    if not can_mount():
        needs.missing("user namespaces, to give the benchmark its own network")
    assert "A tool step with the defaults" in run_benchmark("release", str(ROOT), "--runs", "1")


@pytest.mark.slow
def test_every_benchmark_and_script_can_be_imported():
    files = [*(ROOT / "benchmarks").rglob("*.py"), *(ROOT / "scripts").glob("*.py")]
    modules = {".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files}
    # These two install and start a program as soon as they are imported.
    modules -= {"scripts.start", "scripts.test"}
    subprocess.run([sys.executable, "-c", f"import {', '.join(sorted(modules))}"], cwd=ROOT, check=True)
