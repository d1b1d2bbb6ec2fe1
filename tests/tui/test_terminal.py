"""The full-screen chat as an installed program, in a real pty."""

import base64
import signal
import subprocess
import sys

import pytest

from otto.tui.chat.screen import _SAVE_SECONDS
from tests.execution.processes import is_running
from tests.support import needs
from tests.support.terminal import ENTER, ESC, QUIT
from tests.support.vendor import Call, Say
from tests.support.waiting import TIMEOUT_SECONDS, run_at_startup, saved_draft_text
from tests.support.world import KEY

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX pty")

LEFT_THE_SCREEN = b"\x1b[?1049l"
HOLD_THE_CORE = """
import os, sys, time
def hold(event, arguments):
    is_core = event == "import" and arguments[0] == "otto.tui.core_client"
    while is_core and not os.path.exists("core-may-start"):
        time.sleep(0.01)
sys.addaudithook(hold)
"""


@pytest.mark.slow
def test_a_prompt_typed_before_the_core_is_up_is_sent_and_new_line_keys_never_send(world):
    run_at_startup(world, HOLD_THE_CORE)
    world.connect().vendor.script(Say("Hello."))
    with world.terminal() as term:
        term.until(lambda: b"\x1b[?2004h" in term.output)
        term.send("a\x1b[13;2ub\x1b\rc\ndx\x7fe\x1b[13;3uf" + ENTER)
        term.expect("queued a")
        (world.workspace / "core-may-start").touch()
        term.expect("Hello.")
    assert [request.texts for request in world.vendor.requests] == [[("user", "a\nb\nc\nde\nf")]]


@pytest.mark.slow
def test_escape_takes_back_a_prompt_that_is_waiting_for_start_up(world):
    run_at_startup(world, HOLD_THE_CORE)
    with world.connect().terminal() as term:
        term.until(lambda: b"\x1b[?2004h" in term.output)
        term.send("too soon" + ENTER)
        term.expect("queued too soon")
        term.send("\x1b[27u")
        term.until(lambda: "queued" not in term.text)
        (world.workspace / "core-may-start").touch()
        term.until(lambda: "auto: " in term.text and "│ too soon" in term.text)
    assert world.vendor.requests == []


@pytest.mark.slow
def test_escape_closes_the_connection_and_a_message_right_after_it_is_sent(world):
    world.connect().vendor.script(Say("Once upon", then="hang"), Say("Again", then="hang"), Say("Hello."))
    with world.terminal() as term:
        term.expect("auto: ")
        term.send("go" + ENTER)
        term.expect("Once upon")
        term.send(ESC)
        term.until(world.vendor.requests[0].closed.is_set)
        term.send("more" + ENTER)
        term.expect("Again")
        term.send("\x1b[27uhi" + ENTER)
        term.until(lambda: "Hello." in term.text and "Once upon" in term.text)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["key", "SIGTERM", "hang-up"])
def test_leaving_mid_command_is_clean(world, how):
    command = "trap '' TERM; echo $$ > ../pid; echo begun$((1+1)); sleep 400"
    world.connect().vendor.script(Say(calls=[Call("execute_bash", {"command": command})]))
    with world.terminal("--permissions", "full") as term:
        term.expect("never asks")
        term.send("go" + ENTER)
        term.expect("begun2")
        child = int((world.workspace.parent / "pid").read_text())
        if how == "hang-up":
            term.hang_up()
            term.process.wait(TIMEOUT_SECONDS)
        else:
            term.send(QUIT) if how == "key" else term.process.send_signal(signal.SIGTERM)
            assert term.exit_code() == 0
            assert term.output.rpartition(LEFT_THE_SCREEN)[2].count(b"otto --resume ") == 1
        assert not is_running(child)
    with world.terminal("--resume", "last") as term:
        term.expect("Stopped.")


@pytest.mark.slow
def test_after_a_kill_the_stream_the_queue_and_the_typing_are_all_there(world):
    world.connect().vendor.script(Say("Once upon a time", then="hang"), Say("The end."))
    with world.terminal() as term:
        term.expect("auto: ")
        term.send("tell a story" + ENTER)
        term.expect("Once upon a time")
        term.send("make it short" + ENTER + "and fun")
        term.expect("and fun")
        # The promise excludes the last quarter second.
        assert _SAVE_SECONDS < 0.25
        term.until(
            lambda: all(text in saved_draft_text(world) for text in ("a time", "make it short", "and fun"))
        )
    with world.terminal("--resume", "last") as term:
        for text in ("tell a story", "Once upon a time", "was cut short", "make it short", "and fun"):
            term.expect(text)
        term.send(ENTER)
        term.expect("The end.")
    assert ("assistant", "Once upon a time") in world.vendor.requests[1].texts


@pytest.mark.slow
def test_a_200_kb_paste_arrives_whole(world):
    pasted = "".join(f"{number} é {'x' * 33}\n" for number in range(5000))
    world.connect().vendor.script(Say("Got it."))
    with world.terminal() as term:
        term.expect("auto: ")
        term.send(f"\x1b[200~{pasted}\x1b[201~")
        term.expect("[Paste 1: 5,000 lines]")
        term.send(ENTER)
        term.expect("Got it.")
    assert world.vendor.requests[0].texts == [("user", pasted)]


@pytest.mark.slow
def test_a_question_left_open_draws_nothing(world):
    world.connect().vendor.script(Say(calls=[Call("execute_bash", {"command": "touch a"})]))
    with world.terminal("--permissions", "ask") as term:
        term.expect("asks before")
        term.send("go" + ENTER)
        term.expect("Allow execute_bash?")

        def stays_quiet():
            before = len(term.output)
            term.read(1.5)
            return len(term.output) == before

        term.until(stays_quiet)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="uses an X server of its own")
def test_copying_reaches_the_terminal_and_the_native_clipboard(world):
    xclip = needs.program("xclip")
    world.connect().vendor.script(Say("Copy 漢 me."))
    command = [needs.program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            world.env["DISPLAY"] = f":{server.stdout.readline().strip()}"
            with world.terminal() as term:
                term.expect("auto: ")
                term.send("go" + ENTER)
                term.expect("me.")
                term.send("\x19")
                wanted = "Copy 漢 me.".encode()
                term.until(lambda: b"\x1b]52;c;" + base64.b64encode(wanted) in term.output)
                paste = [xclip, "-o", "-selection", "clipboard"]
                term.until(lambda: subprocess.run(paste, env=world.env, capture_output=True).stdout == wanted)
        finally:
            server.terminate()


@pytest.mark.slow
def test_a_bad_file_or_session_is_reported_in_one_sentence_after_the_screen_closes(world):
    with world.connect().terminal("--resume", "beef") as term:
        assert term.exit_code() == 2
        assert b"No session starts with 'beef'" in term.output.rpartition(LEFT_THE_SCREEN)[2]


def test_first_run_goes_from_a_pasted_key_to_an_answer(world):
    world.vendor.key, world.vendor.models = KEY, ["claude-sonnet-5-5"]
    world.vendor.script(Say("Hi."), Say("Hello."))
    with world.terminal(size=(60, 15)) as term:
        term.expect("Paste your")
        term.send("sk-ant-wrong-key" + ENTER)
        term.expect("✗")
        assert not (world.home / ".env").exists()
        term.send(f'\x1b[200~ "{KEY}" \x1b[201~' + ENTER)
        term.expect("accept and chat")
        term.send(ENTER)
        term.expect("Ask, or describe")
        term.send("hi" + ENTER)
        term.expect("Hello.")
        assert KEY.encode() not in term.output
    assert (world.home / ".env").read_text() == f"ANTHROPIC_API_KEY={KEY}\n"


@pytest.mark.slow
def test_a_slash_typed_before_the_core_is_up_gets_its_menu_once_the_commands_are_known(world):
    run_at_startup(world, HOLD_THE_CORE)
    with world.connect().terminal() as term:
        term.until(lambda: b"\x1b[?2004h" in term.output)
        term.send("/eff")
        term.expect("/eff")
        (world.workspace / "core-may-start").touch()
        term.expect("how hard the model thinks")
