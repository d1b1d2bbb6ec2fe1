"""Permission modes, plan approval and approval requests in the full-screen chat."""

import pytest

from otto.config.home import Home
from otto.config.saved_rules import saved_rules
from tests.support.chat import open_chat
from tests.support.proof import Proof, bash, criteria, write
from tests.support.terminal import ENTER
from tests.support.vendor import Say


async def test_shift_tab_cycles_the_modes_and_the_header_shows_which(world):
    world.env["OTTO_SANDBOX"] = "off"
    async with open_chat(world.connect(), permissions=None) as ui:
        for label in ("auto: no sandbox", "plan: reads only", "asks before", "full: never asks"):
            await ui.until(lambda label=label: label in ui.lines[0])
            await ui.press("shift+tab")
        await ui.until(lambda: "auto" in ui.lines[0] and ui.app.core.session.permission_mode == "auto")


async def test_shift_tab_skips_full_while_a_turn_runs(world):
    world.connect().vendor.script(bash("sleep 600"))
    async with open_chat(world, permissions="full") as ui:
        await ui.say("go")
        await ui.expect("sleep 600")
        seen = []
        for _ in range(4):
            await ui.press("shift+tab")
            seen.append(ui.app.core.session.permission_mode)
        assert seen == ["auto", "plan", "ask", "auto"]


@pytest.mark.no_verify
async def test_a_plan_ends_with_an_offer_to_run_it(world):
    world.connect().vendor.script(Say("1. Write a."), write("a", "1"), Say("Written."))
    async with open_chat(world, permissions="plan") as ui:
        await ui.say("make a")
        await ui.expect("Press Enter to approve the plan and run it")
        await ui.idle()
        await ui.press("enter")
        await ui.expect("Run the plan?")
        await ui.press("escape")
        await ui.idle()
        assert "plan" in ui.lines[0] and len(world.vendor.requests) == 1
        await ui.press("enter")
        await ui.expect("Run the plan?")
        await ui.press("home", "enter")
        await ui.expect("Written.")
        await ui.until(lambda: "auto" in ui.lines[0])
    assert (world.workspace / "a").exists() and "Plan mode is off" in world.vendor.requests[1].all_text


async def test_small_talk_in_plan_mode_offers_nothing(world):
    Proof(world.connect(), criteria(kind="chat"))
    world.vendor.script(Say("Hello."))
    assert "plan" not in (await world.turn("hi", permissions="plan")).end


@pytest.mark.slow
async def test_always_saves_a_rule_that_the_dialog_lists_and_removes(world):
    world.connect().vendor.script(bash("touch '[b]a'"), Say("Done."))
    async with open_chat(world, size=(80, 24), permissions="ask") as ui:
        await ui.say("go")
        await ui.expect("always in this workspace: touch")
        await ui.press("w", "enter")
        await ui.expect("Done.")
        await ui.idle()
        await ui.say("/permissions")
        await ui.expect("allow   execute_bash(touch '[b]a')")
        await ui.press("end", "d")
        await ui.expect("No saved rules")
        await ui.press("enter")
        await ui.expect("full: never asks")
    assert (world.workspace / "[b]a").exists() and saved_rules(Home.locate(world.env), world.workspace) == []


@pytest.mark.slow
async def test_keys_that_come_before_a_question_can_be_read_do_not_answer_it(world, monkeypatch):
    monkeypatch.setattr("otto.tui.dialogs.approval.IGNORE_KEYS_SECONDS", 3600)
    world.connect().vendor.script(bash("touch a"))
    async with open_chat(world, permissions="ask") as ui:
        await ui.say("go")
        await ui.expect("Allow execute_bash?")
        await ui.press("enter", "down", "enter", "y", "enter")
        assert "Allow execute_bash?" in ui.text and ui.chat.widgets.queue.messages == ["y"]
    assert list(world.workspace.iterdir()) == []


@pytest.mark.slow
def test_an_approval_takes_an_answer_as_soon_as_it_shows_its_keys(world):
    world.connect().vendor.script(bash("touch a"), Say("Touched."))
    with world.terminal("--permissions", "ask") as term:
        term.expect("asks before")
        term.send("go" + ENTER)
        term.expect("confirm")
        term.send("y" + ENTER)
        term.expect("Touched.")
    assert (world.workspace / "a").exists()
