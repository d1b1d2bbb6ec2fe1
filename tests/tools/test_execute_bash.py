"""`execute_bash` in the foreground: output, timeouts and cancelling."""

import asyncio
import os
import tracemalloc

import pytest

from otto.core.errors import ToolError
from otto.core.tools import Preview, ToolContext
from tests.execution.processes import eventually, is_running, posix_only
from tests.support import needs

pytestmark = posix_only


@pytest.fixture
def environ(tmp_path):
    hang = "sleep 400;:"
    git = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    editors = dict.fromkeys(["EDITOR", "VISUAL", "GIT_EDITOR"], hang)
    return {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PAGER": "less"} | git | editors


async def bash(tool_rig, command, **options):
    output = await tool_rig.run("execute_bash", command=command, **options)
    return "".join(tool_rig.streamed), output


async def test_output_is_streamed_and_not_repeated_in_the_result(tool_rig):
    text, output = await bash(tool_rig, "echo out; echo err >&2; exit 4")
    assert text == "out\nerr\n"
    assert (output.text, output.ok, output.exit_code, output.summary) == ("Exit code 4.", False, 4, "exit 4")
    _, output = await bash(tool_rig, "true")
    assert (output.text, output.ok, output.exit_code) == ("", True, 0)


async def test_a_character_split_between_writes_is_decoded_whole(tool_rig):
    command = r"printf 'a\303'; until [ -e go ]; do sleep 0.01; done; printf '\251\377\303'"
    call = asyncio.create_task(bash(tool_rig, command))
    await eventually(lambda: tool_rig.streamed)
    tool_rig.put({"go": ""})
    assert (await call)[0] == "aé\ufffd\ufffd"


async def test_git_neither_pages_nor_opens_an_editor(tool_rig):
    needs.program("git")
    needs.program("less")
    command = "git init -q; seq 500 >f; git add f; git commit -qF f; git -p log; date >f; git commit -a"
    text, output = await bash(tool_rig, command)
    assert "500" in text
    assert output.exit_code == 1


@pytest.mark.slow
async def test_huge_output_streams_in_large_chunks_with_constant_memory(tool_rig):
    sizes = []
    context = ToolContext(lambda text: sizes.append(len(text)), {}.get, 48_000)
    tracemalloc.start()
    await tool_rig.tools["execute_bash"].run({"command": "yes 1234567 | head -n 30000000"}, context)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(sizes) == 240_000_000
    assert len(sizes) < 10_000
    assert peak < 10_000_000


async def test_a_timeout_ends_the_command_and_says_how_to_raise_it(tool_rig, clock):
    call = bash(tool_rig, "sleep 400 & echo $!; wait", timeout=30)
    text, output = await clock.fast_forward(call, lambda: tool_rig.streamed)
    assert (output.ok, output.exit_code, output.summary) == (False, None, "timed out")
    assert "larger `timeout` (at most 3600)" in output.text
    assert await eventually(lambda: not is_running(int(text)))


async def test_a_timeout_ends_a_command_that_never_pauses(tool_rig):
    context = ToolContext(len, {}.get, 48_000)
    output = await tool_rig.tools["execute_bash"].run({"command": "yes", "timeout": 0.1}, context)
    assert output.summary == "timed out"


@pytest.mark.slow
async def test_cancel_does_not_wait_for_a_child_that_ignores_term(tool_rig):
    call = asyncio.create_task(bash(tool_rig, "trap '' TERM; sleep 400 & echo $!; wait"))
    await eventually(lambda: tool_rig.streamed)
    pid = int(tool_rig.streamed[0])
    call.cancel()
    for _ in range(3):
        await asyncio.sleep(0)
    assert call.cancelled()
    assert await eventually(lambda: not is_running(pid))


async def test_the_preview_is_the_command(tool_rig):
    assert await tool_rig.preview("execute_bash", command="touch m") == Preview("touch m", "bash")
    assert not (tool_rig.root / "m").exists()


@pytest.mark.parametrize("step", ["preview", "run"])
@pytest.mark.parametrize(
    ("command", "message"),
    [("a\0b", "NUL"), (" ", "empty"), ("\ud800", "surrogate"), ("ls", "no longer exists")],
)
async def test_a_command_that_cannot_start_is_refused(tool_rig, step, command, message):
    tool_rig.root.rmdir()
    with pytest.raises(ToolError, match=message):
        await getattr(tool_rig, step)("execute_bash", command=command)
