"""The agent's loop, through whole turns against the loopback vendor."""

import asyncio
import re

import pytest

from otto.core.gates import Gate, Hold
from otto.tools.execute_bash import ExecuteBash
from otto.turn import worker
from tests.support.vendor import APIS, Call, Say
from tests.support.waiting import until
from tests.support.world import KEY, Events


def bash(command, **more):
    return Call("execute_bash", {"command": command, **more})


@pytest.mark.parametrize("api", APIS)
@pytest.mark.no_verify
async def test_a_task_runs_its_tools_and_sends_their_results_back(world, api):
    (world.workspace / "calc.py").write_text("n = 1 - 1\n")
    world.connect(api).vendor.script(
        Say("Looking.", thinking="Read it first.", calls=[Call("read_file", {"path": "calc.py"})]),
        Say(
            calls=[
                Call("edit_file", {"path": "calc.py", "old": "1 - 1", "new": "1 + 1"}),
                bash("cat calc.py"),
            ]
        ),
        Say("Fixed.", usage=(900, 800, 7)),
    )
    events = await world.turn("fix it")
    assert (events.end["status"], events.end["text"], events.end["calls"]) == ("answered", "Fixed.", 3)
    assert events.end["usage"]["cache_read_tokens"] == 800
    read, _, shown = world.vendor.requests[-1].results
    assert "n = 1 - 1" in read and shown.strip() == "n = 1 + 1"
    assert events.of("tool_result")[1]["changed"] == ["calc.py"]
    assert [path.name for path in world.workspace.iterdir()] == ["calc.py"]


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (bash("touch made", timeout=True), "`timeout` must be"),
        (Call("execute_bash", {"cmd": "touch made"}), "`command`"),
        (Call("execute_bash", '{"command": "touch made"'), "not valid JSON"),
        (Call("launch_rocket"), "Use one of: read_file"),
    ],
)
async def test_a_bad_call_is_explained_to_the_model_and_not_run(world, call, complaint):
    world.connect().vendor.script(Say(calls=[call]), Say("Sorry."))
    events = await world.turn()
    assert complaint in world.vendor.requests[1].results[0]
    assert events.of("tool_started") == [] and not (world.workspace / "made").exists()


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "reply",
    [
        Say(calls=[Call("WriteFile", {"path": "made", "content": "x"})]),
        Say(
            '<tool_call>{"name": "write_file", "arguments": {"path": "made", "content": "x"}}</tool_call>',
            "Hm.",
        ),
    ],
    ids=["near-miss", "as-text"],
)
async def test_a_sloppy_call_runs_and_is_replayed_as_a_proper_one(world, api, reply):
    world.connect(api).vendor.script(reply, Say("Done."))
    await world.turn()
    assert (world.workspace / "made").read_text() == "x"
    assert not re.search("WriteFile|<tool_call>", str(world.vendor.requests[1].json))


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999"])
async def test_a_number_that_json_cannot_hold_is_a_bad_call_and_the_session_still_opens(world, number):
    written = f'{{"command": "touch made", "timeout": {number}}}'
    as_text = Say(f'<tool_call>{{"name": "execute_bash", "arguments": {written}}}</tool_call>')
    world.connect().vendor.script(Say(calls=[Call("execute_bash", written)]), as_text)
    world.vendor.respond = lambda request: Say("Sorry.")
    assert (await world.turn()).end["status"] == "answered"
    assert (await world.turn(resume="last")).end["status"] == "answered"
    assert not (world.workspace / "made").exists()


@pytest.mark.parametrize("api", APIS)
async def test_a_call_cut_off_by_the_output_limit_writes_nothing(world, api):
    cut = Call("write_file", {"path": "made", "content": "half"})
    world.connect(api).vendor.script(Say(calls=[cut], stop="length"), Say("I will split it."))
    await world.turn()
    assert not (world.workspace / "made").exists()
    assert "output limit" in world.vendor.requests[1].all_text


async def test_an_answer_cut_off_by_the_output_limit_is_continued_and_joined(world):
    world.connect().vendor.script(Say("One, two, ", stop="length"), Say("three."))
    assert (await world.turn()).end["text"] == "One, two, three."


@pytest.mark.parametrize("api", APIS)
@pytest.mark.no_verify
async def test_empty_replies_are_capped(world, api):
    world.connect(api).vendor.respond = lambda request: Say()
    end = (await world.turn()).end
    assert (end["status"], end["calls"]) == ("failed", 3)
    assert "3 empty replies" in end["error"]


async def test_a_refusal_is_not_an_answer(world):
    world.connect("anthropic").vendor.script(Say("I was about to", stop="refusal"))
    end = (await world.turn()).end
    assert end["status"] == "failed" and "declined" in end["error"]


async def test_reads_run_in_parallel_and_a_write_runs_in_order(world):
    (world.workspace / "a").write_text("old\n")
    read = Call("read_file", {"path": "a"})
    write = Call("write_file", {"path": "a", "content": "new\n"})
    world.connect().vendor.script(Say(calls=[read, bash("cat a"), write, read]), Say("Done."))
    events = await world.turn()
    steps = [event["type"][5:] for event in events if event["type"] in ("tool_started", "tool_result")]
    assert steps == ["started", "started", "result", "result", "started", "result", "started", "result"]
    results = world.vendor.requests[1].results
    assert "old" in results[0] and "old" in results[1] and "new" in results[3]


async def test_a_file_that_the_person_edited_is_not_overwritten_until_read_again(world):
    file = world.workspace / "a"
    file.write_text("first\n")
    read, write = Call("read_file", {"path": "a"}), Call("write_file", {"path": "a", "content": "mine\n"})
    world.connect().vendor.script(Say(calls=[read]), Say("Read."), Say(calls=[write]), Say("Refused."))
    await world.turn()
    file.write_text("theirs\n")
    await world.turn(resume="last")
    assert file.read_text() == "theirs\n"
    world.vendor.script(Say(calls=[read, write]), Say("Done."))
    await world.turn(resume="last")
    assert file.read_text() == "mine\n"


@pytest.mark.parametrize(("window", "limit"), [(1_000_000, 48 * 1024), (8192, 3277)])
async def test_a_long_result_is_shortened_and_its_saved_copy_can_be_read(world, window, limit):
    def respond(request):
        if len(request.results) == 1:
            saved = re.search(r"\S+outputs\S+\.txt", request.results[0])[0]
            return Say(calls=[Call("read_file", {"path": saved, "start_line": 50_000, "end_line": 50_001})])
        return Say("Done.") if request.results else Say(calls=[bash("seq 1 100000")])

    world.connect(context_window=window).vendor.respond = respond
    await world.turn()
    clamped, middle = world.vendor.requests[-1].results
    assert limit * 0.9 < len(clamped.encode()) <= limit
    assert clamped.startswith("1\n2\n") and clamped.rstrip().endswith("\n100000")
    assert "50001" in middle


async def test_output_reaches_the_screen_while_the_command_runs(world):
    world.connect().vendor.script(
        Say(calls=[bash("echo early; until [ -e go ]; do sleep .02; done")]), Say("Done.")
    )
    events = Events()
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", events.append))
        await until(lambda: events.of("tool_output"))
        (world.workspace / "go").touch()
        await turn
    assert events.of("tool_output")[0]["text"] == "early\n"


@pytest.mark.full_permissions
async def test_no_model_key_reaches_the_model_the_screen_or_the_log(world):
    saved = "sk-saved-fedcba9876543210"
    (world.home / ".env").write_text(f"OPENAI_API_KEY={saved}\n")
    calls = [
        bash("env"),
        bash('cat "$OTTO_HOME/.env"'),
        Call("read_file", {"path": str(world.home / ".env")}),
    ]
    world.connect("anthropic").vendor.script(Say(calls=calls), Say("Done."))
    events = await world.turn()
    environment, file, _ = world.vendor.requests[1].results
    assert "OTTO_HOME=" in environment and "API_KEY" not in environment and "OPENAI_API_KEY=" in file
    everything = str(world.vendor.requests[1].json) + str(events) + str((world.home / "otto.db").read_bytes())
    assert KEY not in everything and saved not in everything


async def test_with_no_workspace_there_are_no_file_tools_and_commands_run_in_a_scratch_folder(world):
    world.connect().vendor.script(Say(calls=[bash("touch made; pwd")]), Say("Done."))
    await world.turn(workspace=None)
    request = world.vendor.requests[1]
    assert "execute_bash" in request.tool_names
    assert not [name for name in request.tool_names if "file" in name or name in ("code_map", "rag")]
    (made,) = (world.home / "temp").rglob("made")
    assert made.parent.samefile(request.results[0].strip())
    assert list(world.workspace.iterdir()) == []


async def test_a_bug_in_a_tool_is_one_line_and_the_turn_goes_on(world, monkeypatch):
    async def broken(*_):
        raise ZeroDivisionError

    monkeypatch.setattr(ExecuteBash, "run", broken)
    world.connect().vendor.script(Say(calls=[bash("true")]), Say("It broke."))
    assert (await world.turn()).end["status"] == "answered"
    assert "internal error (ZeroDivisionError)" in world.vendor.requests[1].results[0]
    assert "broken" in (world.home / "logs" / "errors.log").read_text()


@pytest.mark.no_verify
async def test_a_gate_can_hold_a_call_add_a_note_and_hold_the_answer(world, monkeypatch):
    def once(path, key):
        held = any(entry.kind == "hold" and entry.body["key"] == key for entry in path)
        return None if held else Hold(key, f"Think about {key}.")

    class Fussy(Gate):
        def before_tool(self, entries, action):
            return once(entries, action.target)

        def after_tool(self, entries, action, output):
            return f"That exited {output.exit_code}."

        def before_finish(self, entries):
            return once(entries, "finishing")

    monkeypatch.setattr(worker, "CutOffGate", Fussy)
    call = Say(calls=[bash("echo x >> made")])
    world.connect().vendor.script(call, call, Say("Early."), Say("Sure."))
    assert (await world.turn()).end["text"] == "Sure."
    held, noted = world.vendor.requests[-1].results
    assert "Think about echo" in held and "That exited 0." in noted
    assert "Think about finishing." in world.vendor.requests[-1].texts[-1][1]
    assert (world.workspace / "made").read_text() == "x\n"
