"""Measures how the chat's CPU time and memory grow when a job is ten times its usual size. Linux only.

Run it as `python -m benchmarks.scale`.
"""

import argparse
import compileall
import os
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import otto
from benchmarks.peers import agents, process_tree, table
from benchmarks.peers.driver import AgentFailed, TimedChat
from benchmarks.peers.measures import LAST_MARK, markdown_text
from benchmarks.peers.mock_model import MockModel, ShellCall
from benchmarks.responsiveness import save_long_session
from tests.support.vendor import Call, Say

# Linear growth would be 10, and runs vary by about a fifth.
MAX_GROWTH = 12
# Smaller differences are noise, so growth is never measured against less than these.
MIN_SECONDS = 0.1
MIN_MEGABYTES = 2
TIMEOUT_SECONDS = 900

_DONE = Say(f"Done {LAST_MARK}")
_CODE = (
    "def part_{0}(tokens, depth={0}):\n    # Keeps a stack of open blocks.\n"
    '    found = [t for t in tokens if t != "{0}"]\n    return found[:depth]\n\n'
)


def _streamed(text):
    return Say(text, chunk=10, delay=0.002)


def long_answer(agent, mock, size):
    mock.script(_streamed(markdown_text(size)))


def long_code_block(agent, mock, lines):
    block = "".join(map(_CODE.format, range(lines // 5)))
    mock.script(_streamed(f"```python\n{block}```\n\n{LAST_MARK}"))


def long_session(agent, mock, count):
    mock.script(_DONE)
    session = save_long_session(Path(agent.env["OTTO_HOME"]), agent.workspace, count // 3)
    return "--resume", session


def large_command_output(agent, mock, size):
    mock.script(ShellCall(f"yes 'one more line of a very long build log' | head -c {size}"), _DONE)


def many_files(agent, mock, count):
    """Fill the workspace with folders of 100 hard links, which are quick to make and take no space."""
    for number in range(count // 100):
        folder = agent.workspace / f"package{number // 50}" / f"module{number}"
        folder.mkdir(parents=True)
        (folder / "file0.py").write_text(f"VALUE = {number}\n")
        for name in range(1, 100):
            os.link(folder / "file0.py", folder / f"file{name}.py")
    calls = (
        Call("list_files"),
        Call("search_files", {"pattern": "needle"}),
        Call("write_file", {"path": "notes.txt", "content": "needle\n"}),
    )
    mock.script(*(Say(calls=[call]) for call in calls), ShellCall("echo more >> notes.txt"), _DONE)


@dataclass(frozen=True)
class Job:
    """Work for the chat. `prepare(agent, mock, size)` sets it up, and may return arguments for Otto."""

    title: str
    prepare: Callable
    usual_size: int


JOBS = {
    "answer": Job("A 400 KB answer", long_answer, 40_000),
    "code": Job("A 5,000-line code block", long_code_block, 500),
    "entries": Job("Resuming 100,000 entries, and a turn", long_session, 10_000),
    "output": Job("500 MB of command output", large_command_output, 50_000_000),
    "files": Job("A turn among 500,000 files", many_files, 50_000),
}


def measure_cost(job, size, mock):
    """The CPU seconds from exec until the turn is drawn and Otto is idle, and the peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        agent = agents.otto_agent(Path(folder), mock.url, "--no-verify")
        arguments = job.prepare(agent, mock, size) or ()
        before = process_tree.cpu_seconds()
        try:
            with TimedChat(agent, *arguments) as chat:
                chat.type_prompt()
                chat.press_enter(LAST_MARK)
                chat.require(LAST_MARK, TIMEOUT_SECONDS)
                chat.wait_until_idle(TIMEOUT_SECONDS)
                status = Path(f"/proc/{chat.process.pid}/status").read_text()
                peak_kilobytes = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
                return process_tree.cpu_seconds() - before, peak_kilobytes * 1024 / 1e6
        finally:
            process_tree.kill_all()


def growth(costs, min_difference):
    """The large job's cost over the usual job's. The tiny job's cost is taken off both, as the fixed part."""
    tiny, usual, large = costs
    return max(large - tiny, 0) / max(usual - tiny, min_difference)


def measure_row(name, mock):
    """Run a job at a tiny, its usual and a large size, and return its cells of the table."""
    job = JOBS[name]
    seconds = []
    megabytes = []
    for size in (job.usual_size // 100, job.usual_size, job.usual_size * 10):
        cpu, memory = measure_cost(job, size, mock)
        seconds.append(cpu)
        megabytes.append(memory)
        print(f"{name} {size:,}  {cpu:.2f} s  {memory:.0f} MB", file=sys.stderr)
    cpu_growth = growth(seconds, MIN_SECONDS)
    memory_growth = growth(megabytes, MIN_MEGABYTES)
    return [
        job.title,
        " / ".join(f"{value:.1f}" for value in seconds) + " s",
        f"{cpu_growth:.1f}×",
        " / ".join(f"{value:.0f}" for value in megabytes) + " MB",
        f"{memory_growth:.1f}×",
        "met" if max(cpu_growth, memory_growth) <= MAX_GROWTH else "MISSED",
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--only", action="append", choices=JOBS, help="one job; repeatable")
    names = parser.parse_args().only or JOBS
    process_tree.isolate()
    compileall.compile_dir(Path(otto.__file__).parent, quiet=1)
    print(table.format_header(("Job", "CPU", "Growth", "Peak memory", "Growth", "Result")), flush=True)
    with MockModel() as mock:
        for name in names:
            try:
                cells = measure_row(name, mock)
            except AgentFailed as failure:
                print(f"{name} failed: {failure}", file=sys.stderr)
                cells = (JOBS[name].title, "–", "–", "–", "–", "MISSED (failed)")
            print(table.format_row(cells), flush=True)


if __name__ == "__main__":
    main()
