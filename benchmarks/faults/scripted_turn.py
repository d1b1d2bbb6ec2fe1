"""A turn to disturb, and what must hold however it ends."""

import json
import subprocess
import threading

from benchmarks.kill.checks import check_files, logged
from tests.support.vendor import Call, Say
from tests.support.world import KEY, MODELS

TURN = ("run", "Work.", "--json", "--permissions", "full", "-m", MODELS["anthropic"])
OLD, NEW = "old\n" * 20_000, "new\n" * 20_000
REPLIES = (
    [Call("execute_bash", {"command": "seq 30000"}), Call("read_file", {"path": "file", "end_line": 5})],
    [Call("edit_file", {"path": "file", "old": "old", "new": "new", "replace_all": True})],
    [
        Call("list_files", {}),
        Call("search_files", {"pattern": "^none"}),
        Call("write_file", {"path": "b", "content": "b"}),
    ],
    [Call("execute_python", {"code": "print(6 * 7)"})],
    [],
)
# Only a hang waits this long.
HANG_SECONDS = 400


def prepare(world, fault=lambda: None, at=None):
    """`fault` is called while Otto waits for reply number `at`, so its moment doesn't depend on speed."""
    (world.workspace / "file").write_text(OLD)
    world.connect("anthropic")
    steps, lock = {}, threading.Lock()

    def respond(seen):
        prompt = [text for role, text in seen.texts if role == "user" and text.startswith(("Work", "Again"))][
            -1
        ]
        with lock:
            step = steps[prompt] = steps.get(prompt, -1) + 1
        if prompt.startswith("Again") or step >= len(REPLIES):
            return Say("Done.")
        if step == at:
            fault()
        return Say("Done." if not REPLIES[step] else "Working. " * 200, calls=REPLIES[step])

    world.vendor.respond = respond


def start(world, *arguments, through=(), **pipes):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | pipes
    command = [*through, *world.command(*arguments)]
    return subprocess.Popen(
        command,
        env=world.env,
        cwd=world.home.parent if not world.workspace.exists() else world.workspace,
        encoding="utf-8",
        **pipes,
    )


def ended(process, *, says=(), bug=False):
    """Its events. With `says` it may fail, if it says one of those."""
    try:
        out, err = process.communicate(timeout=HANG_SECONDS)
    finally:
        process.kill()
    events = [json.loads(line) for line in (out or "").splitlines() if line.startswith('{"type"')]
    told = err + "".join(e.get("error") or "" for e in events if e["type"] == "turn_end")
    everything, what = (
        (out or "") + err,
        f"`otto {' '.join(process.args[process.args.index('--no-verify') + 1 :])}`",
    )
    for word in ("Traceback", "Exception ignored", KEY, *["internal error"] * (not bug)):
        assert (at := everything.find(word)) < 0, f"{what} printed {everything[max(0, at - 200) : at + 900]}"
    clear = process.returncode in (1, 2) and any(words in told for words in says)
    assert process.returncode == 0 or clear, f"{what} exited with {process.returncode}: {told or out[-300:]}"
    return events


def check_recovers(world, announced):
    """Once the fault is gone, all that was announced is there, and the session goes on."""
    logged(world.home, announced)
    check_files(world, {"file": (OLD, NEW)})
    resume = ["--resume"] * any("entry" in event for event in announced)
    assert ended(start(world, "run", "Again.", *TURN[2:], *resume))[-1]["text"] == "Done."
    assert not world.vendor.rejections, world.vendor.rejections
