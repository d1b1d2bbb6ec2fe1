"""The commands that take an argument or open a list, `!`, and the trust dialog."""

import json
import math
import sys

import pytest

from tests.support.chat import open_chat
from tests.support.vendor import Fail, Say
from tests.support.waiting import TIMEOUT_SECONDS
from tests.tui.test_completion import type_at_once, write

SERVER = """
from mcp.server import MCPServer
server = MCPServer("press")
@server.tool()
def stamp() -> str:
    return "stamped"
server.run()
"""


@pytest.fixture(autouse=True)
def lasting_flashes(monkeypatch):
    monkeypatch.setattr("otto.tui.chat.status_line._FLASH_SECONDS", TIMEOUT_SECONDS)


async def run_command(ui, command, shown):
    await ui.say(command)
    await ui.expect(shown)
    await ui.idle()


def write_prompt_hook(folder, command):
    write(folder / ".agents/hooks.toml", f'[[hooks]]\non = "prompt"\ncommand = {json.dumps(command)}\n')


async def test_the_picked_model_answers_next(world):
    world.connect().vendor.script(Say("Hello."))
    world.routes(pins={"reason": ["local:big", "local:tiny"]})
    async with open_chat(world) as ui:
        await ui.say("/model")
        await ui.expect("● local:big")
        type_at_once(ui, "tiny", "enter")
        await ui.expect("now uses local:tiny")
        await ui.idle()
        await run_command(ui, "hi", "Hello.")
        await ui.say("/route")
        await ui.expect("● local:tiny")
    assert world.vendor.requests[-1].model == "tiny"


@pytest.mark.slow
async def test_arguments_set_things_and_a_wrong_one_names_the_choices(world):
    (world.workspace / "sub dir").mkdir()
    async with open_chat(world.connect(), size=(120, 40)) as ui:
        await run_command(ui, "/effort HIGH", "Effort is high")
        await run_command(ui, "/mode Plan", "plan: think hard before acting")
        await run_command(ui, "/permissions ask", "ask: ")
        await run_command(ui, "/workspace 'sub dir'", "sub dir")
        await run_command(ui, "/effort lots", "auto, low, medium")
        await run_command(ui, "/permissions any", "no permission mode named 'any'")
        await run_command(ui, "/mode any", "no mode named 'any'")
        await run_command(ui, "/theme any", "no theme named 'any'")
        await run_command(ui, "/model any", "doesn't name one model")
        await run_command(ui, "/workspace nowhere", "That is not a folder")
        await run_command(ui, "/fork", "This session is empty")
        await run_command(ui, "/trust", "Nothing in this folder is waiting to be trusted")
        session = ui.app.core.session
        assert (session.options.effort, session.mode, session.permission_mode) == ("high", "plan", "ask")
        assert session.options.workspace == world.workspace / "sub dir"


@pytest.mark.slow
async def test_the_theme_list_previews_each_theme_and_escape_restores_the_old_one(world):
    async with open_chat(world.connect()) as ui:
        for key, theme in (("escape", "otto-dark"), ("enter", "nord")):
            await ui.say("/theme")
            await ui.expect("● otto-dark")
            await ui.press(*"nord")
            await ui.until(lambda: ui.app.theme == "nord")
            await ui.press(key)
            await ui.idle()
            assert ui.app.theme == theme
        config = world.home / "config.toml"
        await ui.until(lambda: config.exists() and "nord" in config.read_text())


async def test_the_answer_is_copied_and_the_session_is_exported_and_forked(world):
    world.connect().vendor.script(Say("About pears."))
    await world.turn("pears")
    async with open_chat(world, resume="last") as ui:
        original = ui.app.core.session.log.id
        await run_command(ui, "/copy", "Copied")
        await run_command(ui, "/export talk.md", "Saved the session")
        await run_command(ui, "/fork", f"kept as session {original[:8]}")
        assert ui.app.clipboard == "About pears." and "About pears." in ui.text
        assert ui.app.core.session.log.id != original
    assert "About pears." in (world.workspace / "talk.md").read_text()


async def test_a_side_question_streams_during_a_turn_and_stays_out_of_the_history(world):
    steps = Say("Working", then="hang"), Say("A flag is", then="hang"), Fail(400, "Not today."), Say("Next.")
    world.connect().vendor.script(*steps[:2])
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.expect("Working")
        await ui.until(lambda: ui.chat.widgets.conversation.last_answer() == "Working")
        await ui.say("/btw what is a zorble?")
        await ui.expect("A flag is")
        await ui.press("escape")
        await ui.until(world.vendor.requests[1].closed.is_set)
        assert ui.chat.turns.is_busy and not world.vendor.requests[0].closed.is_set()
        await ui.press("escape")
        await ui.idle()
        world.vendor.respond = lambda request: steps[2 if "zorble" in request.all_text else 3]
        await ui.say("/btw zorble again")
        await ui.expect("Not today.")
        await ui.press("escape")
        await ui.idle()
        await run_command(ui, "more", "Next.")
    assert "A flag is" not in world.vendor.requests[-1].all_text


async def test_skills_are_listed_with_the_broken_ones_and_can_be_used(world):
    write(world.home / "skills/ship/SKILL.md", "---\nname: ship\ndescription: Cut a release\n---\nTag it.")
    write(world.home / "skills/torn/SKILL.md", "---\nname: [\n")
    world.connect().vendor.script(Say("Shipped."))
    async with open_chat(world) as ui:
        await ui.expect("The skill")
        await ui.say("/skills")
        await ui.expect("ship: Cut a release")
        assert "✗ The skill" in ui.text
        await ui.press("down", "up", "enter")
        await ui.until(lambda: ui.chat.widgets.composer.text == "/ship ")
        await ui.idle()
        await run_command(ui, "v2", "Shipped.")
    assert "Load the skill ship and follow it. v2" in world.vendor.requests[0].all_text


@pytest.mark.slow
async def test_the_server_list_shows_a_failure_and_then_the_tools_after_a_restart(world):
    script = world.home / "server.py"
    write(script, "raise SystemExit('out of ink')")
    command = f"command = {json.dumps(sys.executable)}\nargs = [{json.dumps(str(script))}]"
    write(world.home / "config.toml", f"[mcp.press]\n{command}\n")
    async with open_chat(world.connect()) as ui:
        await ui.say("/mcp")
        await ui.expect("✗ press: failed")
        assert "ink" in ui.text
        write(script, SERVER)
        await ui.press("r")
        await ui.expect("✓ press: ready, 1 tool")
        assert "stamp" in ui.text


@pytest.mark.slow
async def test_a_shell_command_waits_its_turn_shows_live_and_stops_with_escape(world):
    world.connect().vendor.respond = lambda request: Say("Seen.")
    async with open_chat(world) as ui:
        await ui.say("!until [ -e go ]; do sleep 0.05; done")
        await ui.say("!echo $((6 * 7))x; sleep 600")
        await ui.expect("queued !echo")
        (world.workspace / "go").touch()
        await ui.expect("42x")
        await ui.press("escape")
        await ui.idle()
        await run_command(ui, "and?", "Seen.")
    assert "42x" in world.vendor.requests[0].all_text
    async with open_chat(world, resume="last") as ui:
        await ui.expect("echo $((6 * 7))x")


@pytest.mark.slow
async def test_trust_defaults_to_no_and_is_asked_again_only_when_something_changes(world):
    write_prompt_hook(world.workspace, "echo $((6 * 7))x")
    world.connect().vendor.respond = lambda request: Say(f"Answer {len(world.vendor.requests)}.")
    async with open_chat(world) as ui:
        await ui.expect("❯ No")
        assert "echo $((6 * 7))x" in ui.text and "outside the sandbox" in ui.text
        await ui.press("enter")
        await ui.idle()
        await ui.paste("go")
        await ui.press("home", "end", "enter")
        await ui.expect("Answer 1.")
        await ui.idle()
        assert "42x" not in world.vendor.requests[0].all_text
        write_prompt_hook(world.workspace, "echo $((6 * 8))x")
        await ui.say("again")
        await ui.expect("echo $((6 * 8))x")
        await ui.press("down", "enter")
        await ui.expect("Trusted")
        await ui.idle()
        await run_command(ui, "once more", "Answer 3.")
    assert "48x" in world.vendor.requests[2].all_text


async def test_keys_from_before_the_trust_dialog_was_seen_go_to_the_composer_or_nowhere(world, monkeypatch):
    monkeypatch.setattr("otto.tui.dialogs.approval.IGNORE_KEYS_SECONDS", math.inf)
    write(world.workspace / ".mcp.json", json.dumps({"mcpServers": {"press": {"command": "true"}}}))
    async with open_chat(world.connect()) as ui:
        await ui.expect("Trust this folder?")
        await ui.press("down", "enter", *"yes", "enter")
        assert "Trust this folder?" in ui.text and ui.chat.widgets.composer.text == "yes"
        assert await ui.app.core.untrusted_executables()


async def test_a_new_folder_is_trusted_only_once_all_of_it_has_been_shown(world):
    write_prompt_hook(world.workspace / "other", "echo " + "padding " * 150 + "; the-last-word")
    async with open_chat(world.connect(), size=(60, 15)) as ui:
        await ui.say("/workspace other")
        await ui.expect("there is more")
        await ui.press("down")
        while "the-last-word" not in ui.text:
            assert await ui.app.core.untrusted_executables()
            await ui.press("enter")
        while ui.app.screen is not ui.chat:
            await ui.press("enter")
        await ui.expect("Trusted")
        assert not await ui.app.core.untrusted_executables()
