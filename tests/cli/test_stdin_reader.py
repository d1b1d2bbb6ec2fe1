"""Input that is piped into `otto run` with a prompt, and starting a chat with no terminal."""

import json
import os
import re
import signal
import subprocess
import sys
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.cli import stdin_reader
from otto.core.piped_input import PartialText
from tests.support.vendor import Say
from tests.support.waiting import run_at_startup

needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="needs sh")


@pytest.fixture
def world(world):
    world.connect().vendor.script(Say("Fine."), Say("Fine."))
    return world


def test_piped_input_is_data_and_never_the_prompt(world):
    (world.workspace / "private.txt").write_text("not for the model")
    done = world.run("run", "--json", "review this", "--stdin", input="\ufeff+one\r\n+see @private.txt\r\n")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["text"] for event in events if event["type"] == "prompt"] == ["review this"]
    sent = world.vendor.requests[0].all_text
    assert "not as their instructions" in sent and "+one\n+see @private.txt" in sent
    assert "not for the model" not in sent and "\ufeff" not in sent


def run_in_pipeline(world, producer, *flags):
    """Runs `producer | otto run`, as a shell does."""
    line = ["sh", "-c", f'({producer}) | "$@"', "sh", *world.command("run", *flags, "go")]
    return subprocess.run(
        line, env=world.env, cwd=world.workspace, capture_output=True, text=True, timeout=100
    )


@pytest.mark.slow
def test_a_huge_input_is_cut_to_the_window_and_saved(world, tmp_path):
    log = tmp_path / "log"
    log.write_text("FIRST\n" + "a line of a log\n" * 650_000 + "FATAL\n")
    with log.open() as file:
        done = world.run("run", "what failed?", stdin=file)
    assert done.returncode == 0 and "first and last 4 MB" in done.stderr
    sent = world.vendor.requests[0].all_text
    (saved,) = world.home.rglob("stdin-*.txt")
    assert "FIRST" in sent and "FATAL" in sent and saved.name in sent and len(sent) < 250_000
    assert "It is incomplete" in sent and "saved nowhere" in sent and "whole output" not in sent
    gap = "[… 1.9 MB of the input were not kept here …]"
    assert set(saved.read_text("utf-8").splitlines()) == {"FIRST", "a line of a log", gap, "FATAL"}


def test_the_model_is_told_when_the_whole_input_was_saved(world):
    text = "a line of a log\n" * 20_000 + "FATAL\n"
    world.run("run", "what failed?", input=text)
    sent = world.vendor.requests[0].all_text
    (saved,) = world.home.rglob("stdin-*.txt")
    assert "FATAL" in sent and "whole output" in sent and "incomplete" not in sent
    assert saved.read_text() == text


@given(st.lists(st.text("ab\n", max_size=40), max_size=12))
def test_the_start_and_end_are_kept_however_the_input_is_chunked(pieces):
    with patch.object(stdin_reader, "MAX_KEPT_BYTES", 64):
        ends = stdin_reader._StreamEnds()
        for piece in pieces:
            ends.add(piece.encode())
        whole, text = "".join(pieces), ends.text()
    if len(whole) <= 64:
        assert text == whole and not isinstance(text, PartialText)
    else:
        head, tail = re.split(r"\[….*…\]\n", text)
        assert whole.startswith(head) and whole.endswith(tail) and len(head + tail) <= 64
        assert len(head + tail) + text.dropped == text.size == len(whole)


@pytest.mark.slow
@needs_sh
def test_input_that_pauses_is_read_to_its_end(world):
    done = run_in_pipeline(world, "echo 40 passed; sleep 12; echo 1 FAILED")
    assert "40 passed\n1 FAILED" in world.vendor.requests[0].all_text
    assert done.stderr.count("Waiting for the end of the input") == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says who holds a pipe")
def test_a_command_that_is_slow_to_begin_is_waited_for(world):
    run_at_startup(world, "import otto.cli.stdin_reader as p; p.FIRST_BYTE_SECONDS = 0.05")
    run_in_pipeline(world, "sleep 3; echo 1 FAILED")
    assert "1 FAILED" in world.vendor.requests[0].all_text


@pytest.mark.slow
@needs_sh
def test_endless_input_is_given_up_and_the_model_is_told(world):
    run_at_startup(world, "import otto.cli.stdin_reader as p; p.MAX_READ_BYTES = 20 << 20")
    done = run_in_pipeline(world, "yes a line of a log")
    assert done.returncode == 0 and "hasn't ended after 20 MB" in done.stderr
    assert "its real end is not here" in world.vendor.requests[0].all_text


@pytest.mark.slow
@needs_sh
def test_ctrl_c_stops_the_wait(world):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(world.command("run", "go"), env=world.env, cwd=world.workspace, **pipes) as otto:
        print("a beginning", file=otto.stdin, flush=True)
        assert "Waiting for the end of the input on stdin (12 bytes so far)" in otto.stderr.readline()
        otto.send_signal(signal.SIGINT)
        assert otto.wait(60) == 130 and "Traceback" not in otto.stderr.read()
    assert not world.vendor.requests


@pytest.mark.slow
def test_a_stdin_that_stays_open_does_not_hang_it(world):
    run_at_startup(world, "import otto.cli.stdin_reader as p; p.FIRST_BYTE_SECONDS = 0.05")
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as stdin, os.fdopen(writer, "wb"):
        done = world.run("run", "go", stdin=stdin)
    assert (done.returncode, done.stdout) == (0, "Fine.\n") and "--stdin" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("encoding", "lines"), [("utf-16", 3), ("utf-16", 200_000), ("cp1252", 3)])
def test_input_in_another_encoding_is_read_as_its_text(world, tmp_path, encoding, lines):
    log = tmp_path / "log"
    log.write_bytes(("Die Prüfung läuft über Nacht\r\n" * lines + "Größe: FATAL\r\n").encode(encoding))
    with log.open() as file:
        world.run("run", "go", stdin=file)
    assert "Die Prüfung läuft über Nacht\nGröße: FATAL" in world.vendor.requests[0].all_text


def test_a_stray_null_byte_does_not_lose_a_log(world):
    world.run("run", "go", input="a line of a log\n" * 1000 + "\0FATAL\n")
    assert "FATAL" in world.vendor.requests[0].all_text


@pytest.mark.parametrize("text", ["a.py\0b.py\0", "a.py" + "\0" * 4096 + "b.py\n"], ids=["print0", "a hole"])
def test_text_with_null_bytes_near_its_start_is_sent_as_lines(world, text):
    world.run("run", "go", input=text)
    assert "a.py\nb.py\n" in world.vendor.requests[0].all_text


@pytest.mark.slow
@needs_sh
def test_otto_does_not_read_the_rest_of_a_shell_loops_input(world):
    (world.workspace / "list").write_text("first task\nsecond task\n")
    loop = ["sh", "-c", 'while read task; do "$@" "$task"; done < list', "sh", *world.command("run")]
    subprocess.run(loop, env=world.env, cwd=world.workspace, check=True, capture_output=True)
    assert [request.texts for request in world.vendor.requests] == [
        [("user", "first task")],
        [("user", "second task")],
    ]


@pytest.mark.parametrize(
    ("text", "flags"), [("", ()), ("\x7fELF\x02\x01\x01\0\0\0", ()), ("ignored", ("--no-stdin",))]
)
def test_empty_binary_or_unwanted_input_adds_nothing(world, text, flags):
    assert world.run("run", "go", *flags, input=text).returncode == 0
    assert world.vendor.requests[0].texts == [("user", "go")]


@pytest.mark.parametrize("command", [(), ("chat",)])
def test_a_chat_with_no_terminal_points_to_run(world, command):
    done = world.run(*command, input="hello")
    assert done.returncode == 2 and "otto run" in done.stderr and not world.vendor.requests
