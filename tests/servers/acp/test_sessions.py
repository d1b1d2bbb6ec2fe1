"""Opening, listing and configuring sessions from an editor, and the commands that work there."""

import asyncio
import sys

import pytest
from acp import RequestError, schema

from otto.servers.acp.agent import SESSIONS_PER_PAGE
from tests.servers.acp.editor import open_editor
from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.vendor import Call, Say
from tests.support.waiting import until

pytestmark = pytest.mark.slow

SERVER = """
import os
from mcp.server.mcpserver import MCPServer

server = MCPServer("notes")

@server.tool()
def word() -> str:
    return os.environ["WORD"]

server.run()
"""


async def test_with_no_model_the_error_says_how_to_set_one_up_and_no_restart_is_needed(world):
    async with open_editor(world) as editor:
        (method,) = editor.greeting.auth_methods
        assert editor.greeting.agent_capabilities.load_session
        assert editor.greeting.agent_capabilities.session_capabilities.list is not None
        for attempt in (editor.new, lambda: editor.agent.authenticate(method_id=method.id)):
            with pytest.raises(RequestError, match="otto setup") as error:
                await attempt()
            assert error.value.code == -32000
        world.connect().vendor.script(Say("Hello."))
        await editor.agent.authenticate(method_id=method.id)
        await editor.new()
        await editor.say("hi")
        assert editor.text() == "Hello."


async def test_a_loaded_session_is_replayed_whole_and_goes_on(world):
    proof = Proof(world.connect(), criteria("a.txt exists"), verdict(mark("yes", 2)))
    world.vendor.script(write("a.txt", "a\n"), bash("cat a.txt"))
    world.vendor.respond = lambda request: Say("Made it.", thinking="Done now.")
    cwd = str(world.workspace)
    async with open_editor(world) as editor:
        session = await editor.new()
        await editor.say("make a.txt")
        text, plan, calls = editor.text(), editor.plans()[-1], editor.calls()
        await editor.say("!echo mine")
    assert "○ Checked" in text
    async with open_editor(world) as editor:
        (listed,) = (await editor.agent.list_sessions(cwd=cwd)).sessions
        assert (listed.session_id, listed.title, listed.cwd) == (session, "make a.txt", cwd)
        assert (await editor.agent.list_sessions(cwd=str(world.home))).sessions == []
        for _ in range(2):
            editor.notes.clear()
            await editor.agent.load_session(cwd=cwd, session_id=session, mcp_servers=[])
            await editor.caught_up()
            assert [chunk.content.text for chunk in editor.of("user_message_chunk")] == [
                "make a.txt",
                "!echo mine",
            ]
            assert editor.text().startswith(text)
            assert "Done now." in editor.text("agent_thought_chunk")
            assert editor.plans()[-1] == plan
            anonymous = {"tool_call_id": ""}
            assert [call | anonymous for call in editor.calls()] == [call | anonymous for call in calls]

        await editor.agent.close_session(session_id=session)
        with pytest.raises(RequestError, match="no session"):
            await editor.say("hi", session=session)
        editor.notes.clear()
        await editor.agent.resume_session(cwd=cwd, session_id=session)
        await editor.say("and now?", session=session)
        assert not editor.of("user_message_chunk")
        assert "make a.txt" in proof.worked[-1].all_text

        await editor.agent.delete_session(session_id=session)
        assert (await editor.agent.list_sessions()).sessions == []
        for name in (session, "last"):
            with pytest.raises(RequestError) as error:
                await editor.agent.load_session(cwd=cwd, session_id=name, mcp_servers=[])
            assert error.value.code == -32002


async def test_sessions_in_different_folders_run_at_once(world, tmp_path):
    (other := tmp_path / "other").mkdir()
    vendor = world.connect().vendor
    vendor.script(Say("Slow", then="hang"), write("b.txt", "b"), Say("Quick."))
    async with open_editor(world) as editor:
        slow, quick = await editor.new(), await editor.new(other)
        waiting = asyncio.create_task(editor.say("wait", session=slow))
        await editor.shows("Slow")
        await editor.say("write", session=quick)
        await editor.agent.close_session(session_id=slow)
        assert (await waiting).stop_reason == "cancelled"
        assert (editor.text(session=slow), (other / "b.txt").read_text()) == ("Slow", "b")
        assert editor.text(session=quick).startswith("Quick.")
        for folder, why in (("work", "absolute"), (tmp_path / "gone", "no folder")):
            with pytest.raises(RequestError, match=why):
                await editor.new(folder)


async def test_the_model_and_the_permissions_are_options(world):
    vendor = world.connect().vendor
    vendor.models, vendor.respond = ["big", "small"], lambda request: Say("Hi.")
    world.routes(pins={"reason": "local:big"})
    async with open_editor(world) as editor:
        made = await editor.agent.new_session(cwd=str(world.workspace))
        session = made.session_id
        assert [mode.id for mode in made.modes.available_modes] == ["auto", "plan", "ask", "full"]
        await editor.shows("local:small")
        for name, value in (("model", "local:small"), ("permissions", "full"), ("effort", "low")):
            now = await editor.agent.set_config_option(session_id=session, config_id=name, value=value)
            assert {option.id: option.current_value for option in now.config_options}[name] == value
            with pytest.raises(RequestError, match="nonsense"):
                await editor.agent.set_config_option(session_id=session, config_id=name, value="nonsense")
        await editor.say("hi", session=session)
    assert vendor.requests[-1].model == "small"


async def test_every_offered_command_works(world):
    vendor = world.connect().vendor
    (world.home / "commands").mkdir()
    (world.home / "commands" / "review.md").write_text("Review $ARGUMENTS closely.")
    vendor.script(write("a.txt", "a"))
    vendor.respond = lambda request: Say("Fine.")
    async with open_editor(world) as editor:
        await editor.new()
        await until(lambda: editor.of("available_commands_update"))
        names = [command.name for command in editor.of("available_commands_update")[0].available_commands]
        assert {"review", "init", "undo"} <= set(names)
        assert "quit" not in names
        await editor.say("/review the parser")
        assert "Review the parser closely." in vendor.requests[0].all_text

        for command, choice, there in (
            ("/undo", "no", True),
            ("/undo", "go", False),
            ("/redo", "go", True),
        ):
            editor.choices = [choice]
            await editor.say(command)
            assert (world.workspace / "a.txt").exists() == there
        for command, said in {
            "/help": "/review",
            "/model": "local:fake-model",
            "/model nonsense": "doesn't name one model",
            "/effort high": "Effort is high",
            "/permissions": "full (now)",
            "/mode find": "find: search and read",
            "/btw why?": "Fine.",
            "/receipt": "a.txt",
            "/route": "fake-model",
            "/usage": "fake-model",
            "/context": "fake-model",
            "/compact": "ompacted",
            "/export out.md": "Saved",
            "/skills": "No skills",
            "/mcp": "No MCP servers",
            "/trust": "Nothing in this folder",
            "/theme": "only in Otto's own chat",
            "/usr/bin is what?": "Fine.",
        }.items():
            assert (await editor.say(command)).stop_reason == "end_turn"
            assert said in editor.text(), command
        await editor.say("!echo $((6*7))x")
        assert "42x" in editor.calls()[0]["content"][0]["content"]["text"]


async def test_a_workspace_runs_nothing_until_it_is_trusted(world):
    world.connect().vendor.respond = lambda request: Say("Hi.")
    (world.workspace / ".agents").mkdir()
    hooks, ran = world.workspace / ".agents" / "hooks.toml", world.workspace / "ran.log"
    hooks.write_text('[[hooks]]\non = "prompt"\ncommand = "echo x > ran.log"\n')
    async with open_editor(world) as editor:
        await editor.new()
        editor.choices = [None, "no"]
        assert (await editor.say("hi")).stop_reason == "cancelled"
        for _ in range(2):
            await editor.say("hi")
        assert (len(editor.asked), ran.exists()) == (2, False)
        assert "echo x > ran.log" in editor.asked[0][0].content[0].content.text

        editor.choices = ["trust", "no"]
        await editor.say("/trust")
        await editor.say("hi")
        ran.unlink()
        hooks.write_text(hooks.read_text().replace("echo x", "echo y"))
        await editor.say("hi")
        assert (len(editor.asked), ran.exists()) == (4, False)


async def test_the_editors_mcp_servers_give_the_model_tools(world, tmp_path):
    (script := tmp_path / "notes.py").write_text(SERVER)
    word = schema.EnvVariable(name="WORD", value="marmalade")
    servers = [
        schema.McpServerStdio(name="notes", command=sys.executable, args=[str(script)], env=[word]),
        schema.SseMcpServer(type="sse", name="old", url=world.vendor.url, headers=[]),
    ]
    # A tool that isn't marked read-only is held once.
    world.connect().vendor.script(*[Say(calls=[Call("mcp__notes__word")])] * 2, Say("Got it."))
    async with open_editor(world) as editor:
        await editor.new(mcp_servers=servers)
        await editor.say("/mcp")
        assert "old was left out" in editor.text()
        while "ready" not in editor.text():
            assert "failed" not in editor.text()
            await asyncio.sleep(0.1)
            await editor.say("/mcp")
        await editor.say("which word?")
    assert "marmalade" in world.vendor.requests[-1].results[-1]


async def test_a_long_list_comes_in_pages(world):
    world.connect().vendor.script(Say("Hi."))
    async with world.session() as session:
        await session.run("hi", lambda event: None)
        made = {
            session.log.id,
            *(session.runtime.store.fork(session.log.id) for _ in range(SESSIONS_PER_PAGE + 4)),
        }
    async with open_editor(world) as editor:
        first = await editor.agent.list_sessions(cwd=str(world.workspace))
        second = await editor.agent.list_sessions(cwd=str(world.workspace), cursor=first.next_cursor)
    assert (len(first.sessions), len(second.sessions), second.next_cursor) == (SESSIONS_PER_PAGE, 5, None)
    assert {one.session_id for one in (*first.sessions, *second.sessions)} == made
