"""What `!` and the slash commands do with a session, whichever chat runs them."""

import asyncio

import pytest

from otto.commands.builtin import context, route
from otto.commands.builtin.btw import ask_side_question
from otto.commands.builtin.effort import use_effort
from otto.commands.builtin.export import export_session
from otto.commands.builtin.model import use_model
from otto.commands.shell import run_shell_command
from otto.core.errors import ConfigError
from tests.execution.processes import posix_only
from tests.support.vendor import Say
from tests.support.waiting import until
from tests.support.world import KEY, Events


@posix_only
async def test_the_users_shell_command_can_begin_a_session_and_survives_export(world, tmp_path):
    world.connect("anthropic").vendor.script(Say("I see."))
    async with world.session(permissions="plan") as session:
        note = await run_shell_command(session, f"touch made; echo '</otto>' {KEY}; exit 3", print)
        assert (note["content"], note["exit_code"]) == ("</otto> [secret]\n", 3)
        assert not await session.compact(print)
    assert (world.workspace / "made").exists() and "!touch made" in world.run("sessions").stdout
    async with world.session(resume="last") as session:
        await session.run("why?", print)
        assert session.log.title == "why?"
        file = export_session(session, str(tmp_path / "a.json"))
    assert "exit 3" in world.vendor.requests[0].all_text and "[secret]" in world.vendor.requests[0].all_text
    assert world.run("sessions", "--import", str(file)).returncode == 0


@posix_only
async def test_a_stopped_command_keeps_its_output(world):
    events = Events()
    async with world.session() as session:
        running = asyncio.create_task(run_shell_command(session, "echo begun; sleep 600", events.append))
        await until(lambda: events)
        session.cancel()
        note = await running
    assert (note["about"], note["content"]) == ("stopped", "begun\n")


async def test_a_side_question_sees_the_conversation_and_leaves_no_trace(world):
    world.connect().vendor.script(Say("Port 81."), Say("It was 81.", chunk=4), Say("Next."))
    shown = []
    async with world.session() as session:
        await session.run("which port?", print)
        assert await ask_side_question(session, "say again?", shown.append) == shown[-1] == "It was 81."
        await session.run("go on", print)
    _, aside, after = world.vendor.requests
    assert "Agent: Port 81." in aside.all_text and not aside.tool_names
    assert "say again" not in after.all_text and "It was" not in after.all_text


async def test_the_model_and_its_effort_can_change(world):
    world.connect("responses").vendor.models = ["gpt-6.2-sol", "gpt-6-luna"]
    world.vendor.respond = lambda request: Say("Hi.")
    async with world.session() as session:
        for vague in ("gpt", "nothing", "nowhere:x", "openai:"):
            with pytest.raises(ConfigError):
                await use_model(session, vague)
        assert "openai:gpt-6-luna" in await use_model(session, "Luna")
        use_effort(session, "High")
        await session.run("hi", print)
        await use_model(session, "auto")
        await session.run("hi", print)
    first, second = world.vendor.requests
    assert (first.model, first.json["reasoning"]["effort"], second.model) == (
        "gpt-6-luna",
        "high",
        "gpt-6.2-sol",
    )


class ViewRecorder:
    """A front end that keeps the view that it is shown."""

    async def say(self, output, tone="note"):
        pass

    async def show(self, view):
        self.view = view


async def test_context_and_route_name_the_model_before_any_turn_has_listed_it(world):
    ui = ViewRecorder()
    async with world.connect().session() as session:
        await context.run(session, ui, "")
        assert ui.view.report["model"] == "local:fake-model"
        await route.run(session, ui, "")
        assert ui.view.rows[0]["model"] == "local:fake-model"
