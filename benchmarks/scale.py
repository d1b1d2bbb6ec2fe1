"""CPU time and memory in the chat at ten times the usual size: `python -m benchmarks.scale`. Linux only."""

import argparse
import compileall
import os
import re
import sys
import tempfile
from pathlib import Path

import otto
from benchmarks.peers import agents, process_tree, table
from benchmarks.peers.driver import Chat, Failed
from benchmarks.peers.measures import LAST, markdown
from benchmarks.peers.mock_model import Mock, Shell
from benchmarks.responsiveness import long_session
from tests.support.vendor import Call, Say

# Growth in step with the job is 10, and runs stray by a fifth.
MOST_GROWTH = 12
# Smaller differences are noise, and dividing by them would say nothing.
LEAST_SECONDS, LEAST_MEGABYTES = 0.1, 2
TIMEOUT_SECONDS = 900

_DONE = Say(f"Done {LAST}")
_CODE = (
    "def part_{0}(tokens, depth={0}):\n    # Keeps a stack of open blocks.\n"
    '    found = [t for t in tokens if t != "{0}"]\n    return found[:depth]\n\n'
)


def _streamed(text):
    return Say(text, chunk=10, delay=0.002)


def answer(agent, mock, size):
    mock.script(_streamed(markdown(size)))


def code(agent, mock, lines):
    block = "".join(map(_CODE.format, range(lines // 5)))
    mock.script(_streamed(f"```python\n{block}```\n\n{LAST}"))


def entries(agent, mock, count):
    mock.script(_DONE)
    session, _ = long_session(Path(agent.env["OTTO_HOME"]), agent.workspace, count // 3)
    return "--resume", session


def output(agent, mock, size):
    mock.script(Shell(f"yes 'one more line of a very long build log' | head -c {size}"), _DONE)


def files(agent, mock, count):
    """Folders of 100 hard links, which are quick to make and take no room."""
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
    mock.script(*(Say(calls=[call]) for call in calls), Shell("echo more >> notes.txt"), _DONE)


JOBS = {
    "answer": (answer, 40_000, "A 400 KB answer"),
    "code": (code, 500, "A 5,000-line code block"),
    "entries": (entries, 10_000, "Resuming 100,000 entries, and a turn"),
    "output": (output, 50_000_000, "500 MB of command output"),
    "files": (files, 50_000, "A turn among 500,000 files"),
}


def cost(job, size, mock):
    """CPU seconds from exec until the turn is drawn and all is quiet, and the most megabytes held."""
    with tempfile.TemporaryDirectory() as folder:
        agent = agents.otto(Path(folder), mock.url, "--no-verify")
        arguments, before = job(agent, mock, size) or (), process_tree.cpu()
        try:
            with Chat(agent, *arguments) as chat:
                chat.prepare()
                chat.enter(LAST)
                chat.need(LAST, TIMEOUT_SECONDS)
                chat.settle(TIMEOUT_SECONDS)
                status = Path(f"/proc/{chat.process.pid}/status").read_text()
                return process_tree.cpu() - before, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
        finally:
            process_tree.end_all()


def row(name, mock):
    job, usual, title = JOBS[name]
    runs = []
    for size in (usual // 100, usual, usual * 10):
        runs.append(cost(job, size, mock))
        print(f"{name} {size:,}  {runs[-1][0]:.2f} s  {runs[-1][1]:.0f} MB", file=sys.stderr)
    cells, worst = [title], 0
    kinds = (("s", ".1f", LEAST_SECONDS), ("MB", ".0f", LEAST_MEGABYTES))
    for (tiny, normal, large), (unit, form, least) in zip(zip(*runs, strict=True), kinds, strict=True):
        growth = max(large - tiny, 0) / max(normal - tiny, least)
        cells += [f"{tiny:{form}} / {normal:{form}} / {large:{form}} {unit}", f"{growth:.1f}×"]
        worst = max(worst, growth)
    return [*cells, "met" if worst <= MOST_GROWTH else "MISSED"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--only", action="append", choices=JOBS, help="one job; repeatable")
    names = parser.parse_args().only or JOBS
    process_tree.isolate()
    compileall.compile_dir(Path(otto.__file__).parent, quiet=1)
    print(table.head(("Job", "CPU", "Growth", "Peak memory", "Growth", "Result")), flush=True)
    with Mock() as mock:
        for name in names:
            try:
                cells = row(name, mock)
            except Failed as failure:
                print(f"{name} failed: {failure}", file=sys.stderr)
                cells = (JOBS[name][2], *"––––", "MISSED (failed)")
            print(table.line(cells), flush=True)


if __name__ == "__main__":
    main()
