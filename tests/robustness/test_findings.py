"""What the scripts found, each pinned where their quick forms might miss it."""

import asyncio
import errno
import os
import shlex
import subprocess
import sys
import time
from contextlib import closing

import pytest

from otto.core.models import Request, TextDelta
from otto.core.tools import Effect
from otto.execution.host import HostExecutor
from otto.providers import chat_stream
from otto.providers.schema_cleanup import legal_spec
from otto.providers.think_tags import MAX_QUOTED_TAGS, ThinkTagSplitter
from otto.storage import crash_log
from otto.tools.shell.classify import classify_command
from otto.tools.shell.parser import limit_costly_syntax
from tests.execution.processes import eventually, is_running, posix_only
from tests.sessions.helpers import add_turn, open_store, save_session

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc or /dev/full")

KILLED_IN_A_WRITE = """
import asyncio, os, pathlib
from otto.execution.host import HostExecutor

os.fsync = lambda descriptor: (print(*os.listdir(), flush=True), os.kill(os.getpid(), 9))
asyncio.run(HostExecutor({}).write(pathlib.Path("file").absolute(), b"new"))
"""


@linux_only
async def test_a_daemon_ends_with_its_own_executor_and_no_other(tmp_path):
    code = "import os, time; os.fork() and os._exit(0); os.setsid(); open('pid', 'w').write(str(os.getpid()))"
    daemon = shlex.join([sys.executable, "-Sc", f"{code}; time.sleep(400)"])
    own, other, file = HostExecutor(os.environ), HostExecutor(os.environ), tmp_path / "pid"
    await own.spawn(daemon, tmp_path)
    await eventually(lambda: file.exists() and file.read_text())
    await other.spawn("true", tmp_path)
    await other.close()
    assert is_running(pid := int(file.read_text()))
    await own.close()
    assert await eventually(lambda: not is_running(pid))


@posix_only
async def test_a_kill_in_a_write_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "file").write_text("old")
    command = [sys.executable, "-c", KILLED_IN_A_WRITE]
    killed = await asyncio.to_thread(subprocess.run, command, cwd=tmp_path, capture_output=True)
    assert b".otto-" in killed.stdout
    await eventually(lambda: not any(tmp_path.glob(".otto-*")))
    assert (tmp_path / "file").read_text() == "old"


@linux_only
def test_a_full_stdout_is_told_in_one_line(world):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = world.run("checks", capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert done.stderr.startswith("otto: stdout can't be written")


def test_a_full_disk_is_not_called_a_bug(tmp_path):
    assert crash_log.report(OSError(errno.ENOSPC, "secret"), tmp_path).endswith(
        "Free some space and try again."
    )
    assert "internal error" in crash_log.report(OSError(errno.EBADF, "secret"), tmp_path)


def test_last_is_the_session_used_last_after_the_clock_goes_back(tmp_path):
    with open_store(tmp_path) as store:
        save_session(store, "While the clock was ahead", workspace=None, at=time.time() + 86400)
        later = save_session(store, "Once it was put right", workspace=None)
        assert store.find("last", None) == later


def test_a_clock_that_drops_to_1970_does_not_get_a_session_pruned(tmp_path):
    with open_store(tmp_path) as store, closing(store.create()) as log:
        add_turn(log, "Now")
        add_turn(log, "Then", at=1.0)
        assert store.prunable(86400) == []


def test_mentions_of_a_think_tag_are_judged_only_so_often(monkeypatch):
    judged, real = [], ThinkTagSplitter._is_quoted
    monkeypatch.setattr(ThinkTagSplitter, "_is_quoted", lambda *given: judged.append(1) or real(*given))
    tags, text = ThinkTagSplitter(), "\n a </think>" * 1000
    pieces = tags.feed(text) + tags.flush()
    assert "".join(piece.text for piece in pieces if isinstance(piece, TextDelta)) == text
    assert len(judged) == MAX_QUOTED_TAGS


def test_braces_in_a_calls_arguments_do_not_get_them_parsed_again_and_again(monkeypatch):
    parsed, real = [], chat_stream.parse_object
    monkeypatch.setattr(chat_stream, "parse_object", lambda text: parsed.append(1) or real(text))
    decoder = chat_stream.ChatDecoder(Request("", ()))
    for piece in ['{"text": "', *["{}"] * 1000, '"}']:
        call = {"index": 0, "function": {"name": "write", "arguments": piece}}
        decoder.read_event({"choices": [{"delta": {"tool_calls": [call]}}]})
    (call,) = decoder.reply.finish("chat", "")
    assert call.arguments == {"text": "{}" * 1000} and len(parsed) <= 100


def test_a_large_value_behind_many_references_is_written_out_only_so_often():
    many = {f"p{n}": {"$ref": "#/$defs/list/1"} for n in range(500)}
    schema = {"$defs": {"list": [{}, {"type": "string", "default": "x" * 400_000}]}, "properties": many}
    properties = legal_spec("tool", "", schema).parameters["properties"]
    assert properties.keys() == many.keys() and properties["p0"]["type"] == "string"
    assert 0 < sum("description" in one for one in properties.values()) <= 10


def test_a_pipeline_too_long_to_parse_needs_approval_and_hides_no_outward_act():
    assert classify_command("ls|" * 50 + "ls").effect is Effect.READ
    assert limit_costly_syntax(b"ls|" * 5000).count(b"|") == 1000
    long = classify_command("ls|" * 1001 + "ls")
    assert long.effect is Effect.WORKSPACE and not long.has_all_spellings
    assert classify_command("ls|" * 1500 + "git push").effect is Effect.IRREVERSIBLE
    table = "cat > table.md <<'EOF'\n" + "| a | b |\n" * 1000 + "EOF\n"
    assert classify_command(f"{table}git push").effect is Effect.IRREVERSIBLE
