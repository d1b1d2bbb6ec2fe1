"""The scripted turn that each fault interrupts, and the checks on how Otto ends and recovers."""

import json
import subprocess
import threading

from benchmarks.kill.checks import check_files, read_checked_log
from tests.support.vendor import Call, Say
from tests.support.world import KEY, MODELS

RUN_FLAGS = ("--json", "--permissions", "full", "-m", MODELS["anthropic"])
TURN = ("run", "Work.", *RUN_FLAGS)
OLD = "old\n" * 20_000
NEW = "new\n" * 20_000
# The calls in each of the model's replies to the prompt "Work.".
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
# A process that runs this long has hung.
HANG_SECONDS = 400


def prepare(world, fault=lambda: None, reply_index=None):
    """Script the vendor: a prompt that starts with "Work" gets `REPLIES`, and "Again" gets an answer.

    `fault` is called while Otto waits for the reply at `reply_index`, so the machine's speed doesn't matter.
    """
    (world.workspace / "file").write_text(OLD)
    world.connect("anthropic")
    last_index_by_prompt = {}
    lock = threading.Lock()

    def respond(request):
        user_texts = [text for role, text in request.texts if role == "user"]
        prompt = [text for text in user_texts if text.startswith(("Work", "Again"))][-1]
        with lock:
            index = last_index_by_prompt.get(prompt, -1) + 1
            last_index_by_prompt[prompt] = index
        if prompt.startswith("Again") or index >= len(REPLIES):
            return Say("Done.")
        if index == reply_index:
            fault()
        calls = REPLIES[index]
        return Say("Working. " * 200 if calls else "Done.", calls=calls)

    world.vendor.respond = respond


def start(world, *arguments, wrapper=(), stdout=subprocess.PIPE):
    """Start Otto with these arguments. `wrapper` is a command to run it under."""
    return subprocess.Popen(
        [*wrapper, *world.command(*arguments)],
        env=world.env,
        cwd=world.workspace if world.workspace.exists() else world.home.parent,
        encoding="utf-8",
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.PIPE,
    )


def finish(process, *, allowed_errors=(), expect_bug=False):
    """Wait for Otto to exit, check what it printed, and return its events.

    It must succeed, or fail with a message that contains one of `allowed_errors`.
    """
    try:
        stdout, stderr = process.communicate(timeout=HANG_SECONDS)
    finally:
        process.kill()
    stdout = stdout or ""
    events = [json.loads(line) for line in stdout.splitlines() if line.startswith('{"type"')]
    arguments = process.args[process.args.index("--no-verify") + 1 :]
    command = f"`otto {' '.join(arguments)}`"

    forbidden = ["Traceback", "Exception ignored", KEY]
    if not expect_bug:
        forbidden.append("internal error")
    output = stdout + stderr
    for text in forbidden:
        index = output.find(text)
        assert index < 0, f"{command} printed {output[max(0, index - 200) : index + 900]}"

    errors = stderr + "".join(event.get("error") or "" for event in events if event["type"] == "turn_end")
    code = process.returncode
    failed_clearly = code in (1, 2) and any(text in errors for text in allowed_errors)
    assert code == 0 or failed_clearly, f"{command} exited with {code}: {errors or stdout[-300:]}"
    return events


def check_recovers(world, announced):
    """Check, once the fault is gone, that every announced entry is stored and that the session resumes."""
    read_checked_log(world.home, announced)
    check_files(world, {"file": (OLD, NEW)})
    has_session = any("entry" in event for event in announced)
    resume = ["--resume"] if has_session else []
    assert finish(start(world, "run", "Again.", *RUN_FLAGS, *resume))[-1]["text"] == "Done."
    assert not world.vendor.rejections, world.vendor.rejections
