"""Regression tests for faults that the kill, fault and fuzz benchmarks found, and a short run might miss."""

import asyncio
import errno
import os
import shlex
import subprocess
import sys
import time
from contextlib import closing
from unittest.mock import Mock, create_autospec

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
    owner = HostExecutor(os.environ)
    other = HostExecutor(os.environ)
    file = tmp_path / "pid"
    await owner.spawn(daemon, tmp_path)
    await eventually(lambda: file.exists() and file.read_text())
    await other.spawn("true", tmp_path)
    await other.close()
    pid = int(file.read_text())
    assert is_running(pid)
    await owner.close()
    assert await eventually(lambda: not is_running(pid))


@posix_only
async def test_a_kill_during_a_write_leaves_the_old_file_and_no_temporary_file(tmp_path):
    (tmp_path / "file").write_text("old")
    command = [sys.executable, "-c", KILLED_IN_A_WRITE]
    killed = await asyncio.to_thread(subprocess.run, command, cwd=tmp_path, capture_output=True)
    assert b".otto-" in killed.stdout
    await eventually(lambda: not any(tmp_path.glob(".otto-*")))
    assert (tmp_path / "file").read_text() == "old"


@linux_only
def test_a_full_stdout_is_reported_in_one_line(world):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = world.run("checks", capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert done.stderr.startswith("otto: stdout can't be written")


def test_a_full_disk_is_not_reported_as_a_bug(tmp_path):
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


def test_only_a_limited_number_of_think_tags_are_checked_for_being_quoted(monkeypatch):
    is_quoted = create_autospec(ThinkTagSplitter._is_quoted, side_effect=ThinkTagSplitter._is_quoted)
    monkeypatch.setattr(ThinkTagSplitter, "_is_quoted", is_quoted)
    tags = ThinkTagSplitter()
    text = "\n a </think>" * 1000
    pieces = tags.feed(text) + tags.flush()
    assert "".join(piece.text for piece in pieces if isinstance(piece, TextDelta)) == text
    assert is_quoted.call_count == MAX_QUOTED_TAGS


def test_streamed_arguments_are_not_parsed_again_at_every_brace(monkeypatch):
    parse_object = Mock(wraps=chat_stream.parse_object)
    monkeypatch.setattr(chat_stream, "parse_object", parse_object)
    decoder = chat_stream.ChatDecoder(Request("", ()))
    for piece in ['{"text": "', *["{}"] * 1000, '"}']:
        call = {"index": 0, "function": {"name": "write", "arguments": piece}}
        decoder.read_event({"choices": [{"delta": {"tool_calls": [call]}}]})
    (call,) = decoder.reply.finish("chat", "")
    assert call.arguments == {"text": "{}" * 1000} and parse_object.call_count <= 100


def test_a_large_value_with_many_references_is_copied_a_limited_number_of_times():
    many = {f"p{n}": {"$ref": "#/$defs/list/1"} for n in range(500)}
    schema = {"$defs": {"list": [{}, {"type": "string", "default": "x" * 400_000}]}, "properties": many}
    properties = legal_spec("tool", "", schema).parameters["properties"]
    assert properties.keys() == many.keys() and properties["p0"]["type"] == "string"
    assert 0 < sum("description" in value for value in properties.values()) <= 10


def test_a_pipeline_too_long_to_parse_needs_approval_and_a_push_in_it_is_still_found():
    assert classify_command("ls|" * 50 + "ls").effect is Effect.READ
    assert limit_costly_syntax(b"ls|" * 5000).count(b"|") == 1000
    long = classify_command("ls|" * 1001 + "ls")
    assert long.effect is Effect.WORKSPACE and not long.has_all_spellings
    assert classify_command("ls|" * 1500 + "git push").effect is Effect.IRREVERSIBLE
    table = "cat > table.md <<'EOF'\n" + "| a | b |\n" * 1000 + "EOF\n"
    assert classify_command(f"{table}git push").effect is Effect.IRREVERSIBLE
