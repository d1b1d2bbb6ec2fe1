"""The editor and the clipboard, from the installed program in a real pty."""

import os
import subprocess
import sys

import pytest
from PIL import Image

from tests.support import needs
from tests.support.terminal import ENTER, QUIT
from tests.support.vendor import Say
from tests.support.waiting import TIMEOUT_SECONDS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX pty")

EDIT = "\x18\x05"


@pytest.mark.slow
def test_the_editor_gets_the_terminal_and_the_draft_while_a_turn_goes_on(world):
    script = world.workspace / "my editor"
    script.write_text('echo "editing $(cat "$2")"; read word; printf "$1 $word\\r\\nsecond\\r\\n" > "$2"\n')
    world.env |= {"VISUAL": f"sh '{script}' first", "EDITOR": "false"}
    world.connect().vendor.script(Say("Once upon", then="hang"), Say("Read."))
    with world.terminal() as term:
        term.expect("auto: ")
        term.send("go" + ENTER)
        term.expect("Once upon")
        term.send("draft" + EDIT)
        term.until(lambda: b"editing draft" in term.output)
        term.send("word" + ENTER)
        term.expect("│ first word")
        assert not world.vendor.requests[0].closed.is_set()
        term.send("\x1b[27u" + ENTER)
        term.expect("Read.")
    assert world.vendor.requests[1].texts[-1][1].endswith("first word\nsecond")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("editor", "shown"),
    [("no-such-editor", "can't be run"), ("false", "ended with code 1"), ("rm", "file can't be used")],
)
def test_a_failing_editor_leaves_the_draft(world, editor, shown):
    world.env["EDITOR"] = editor
    with world.connect().terminal() as term:
        term.expect("auto: ")
        term.send("draft" + EDIT)
        term.expect(shown)
        term.send("!")
        term.expect("│ draft!")


@pytest.mark.slow
def test_with_no_editor_set_the_one_on_the_path_writes_the_message(world):
    editor = world.home / "bin" / "editor"
    editor.parent.mkdir()
    # It saves a byte order mark, and a byte that is not UTF-8.
    editor.write_text("#!/bin/sh\n" + r"printf '\357\273\277from \377 the editor\n\n' > " + '"$1"\n')
    editor.chmod(0o700)
    world.env |= {"VISUAL": " ", "PATH": f"{editor.parent}{os.pathsep}{world.env['PATH']}"}
    world.connect().vendor.script(Say("Read."))
    with world.terminal() as term:
        term.expect("auto: ")
        term.send(EDIT)
        term.expect("│ from \ufffd the editor")
        term.send(ENTER)
        term.expect("Read.")
        term.send(QUIT)
        assert term.exit_code() == 0
    sent = world.vendor.requests[0].texts[-1][1]
    assert sent.endswith("from \ufffd the editor") and "\ufeff" not in sent


@pytest.fixture
def copy(world):
    """Puts bytes on the clipboard of a display of its own."""
    if sys.platform != "linux":
        pytest.skip("needs X11")
    xvfb, xclip = needs.program("Xvfb"), needs.program("xclip")
    read, write = os.pipe()
    command = [xvfb, "-displayfd", str(write), "-nolisten", "tcp", "-noreset", "-screen", "0", "64x64x24"]
    with subprocess.Popen(command, pass_fds=[write], stderr=subprocess.DEVNULL) as server:
        os.close(write)

        def put(data, kind):
            options = [xclip, "-selection", "clipboard", "-t", kind]
            run = {"env": world.env, "timeout": TIMEOUT_SECONDS, "stderr": subprocess.DEVNULL}
            subprocess.run(options, input=data, stdout=subprocess.DEVNULL, check=True, **run)
            # It takes the selection only after it has forked.
            for _ in range(10_000):
                if subprocess.run([*options, "-o"], stdout=subprocess.PIPE, **run).stdout == data:
                    return
            pytest.fail("xclip never took the clipboard")

        try:
            with os.fdopen(read) as number:
                world.env["DISPLAY"] = f":{number.readline().strip()}"
            yield put
        finally:
            server.terminate()


@pytest.mark.slow
def test_an_image_or_text_pastes_from_a_real_clipboard(world, copy, tmp_path):
    scratch = tmp_path / "scratch space"
    scratch.mkdir()
    world.env["TMPDIR"] = str(scratch)
    Image.new("RGB", (40, 30), "red").save(tmp_path / "red.png")
    world.connect("anthropic").vendor.script(Say("It is red."))
    with world.terminal() as term:
        term.expect("auto: ")
        term.send("\x16")
        term.expect("clipboard is empty")
        copy(b"look", "UTF8_STRING")
        term.send("\x16")
        term.expect("│ look")
        copy((tmp_path / "red.png").read_bytes(), "image/png")
        term.send("\x16")
        term.expect("look[Image 1: 40x30]")
        term.send("\x1b[200~\x1b[201~" + ENTER)
        term.expect("It is red.")
    assert str(world.vendor.requests[0].json).count("'type': 'image'") == 2
    assert len(list(scratch.glob("otto-paste-*.png"))) == 2 and not list(world.workspace.iterdir())
