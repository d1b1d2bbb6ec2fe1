"""What an editor sees while an answer is checked, and what happens to a prompt that it sends meanwhile."""

import asyncio
import re

import pytest

from tests.servers.acp.editor import open_editor
from tests.support.queueing import HeldTurn
from tests.support.receipts import FAILURE_BEFORE, FIX_SUMMARY, script_explanation, script_right_fix
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def start_saying(editor, text):
    return asyncio.create_task(editor.say(text, session=editor.session))


def status_of(response):
    return response.field_meta["otto"]["status"]


async def test_a_prompt_sent_before_the_answer_waits_for_the_receipt_and_its_rework(world):
    with HeldTurn(world) as held:
        async with open_editor(world) as editor:
            await editor.new()
            first = start_saying(editor, "make it so")
            await until(editor.plans)
            second = start_saying(editor, "thanks")
            # Requests are read in order, so the reply to this one shows that Otto has the prompt.
            await asyncio.sleep(0)
            await editor.agent.list_sessions()
            held.answer.set()
            await until(lambda: held.proof.judged)
            third = start_saying(editor, "thanks again")
            await asyncio.sleep(0)
            await editor.agent.list_sessions()
            held.verdict.set()
            await asyncio.gather(first, second, third)
    assert re.search(r"(?s)goes back for rework.*Reworked.*1 of 1 met.*Welcome.*Welcome", editor.text())


async def test_a_prompt_sent_during_checking_starts_at_once_and_the_receipt_is_not_lost(world):
    with HeldTurn(world) as held:
        held.answer.set()
        async with open_editor(world) as editor:
            await editor.new()
            first = start_saying(editor, "make it so")
            await until(lambda: held.proof.judged)
            assert status_of(await start_saying(editor, "thanks")) == "answered"
            assert status_of(await first) == "unverified" and "Welcome." in editor.text()
            held.verdict.set()
            await until(lambda: held.proof.distilled)
            await editor.say("thanks again")
    assert editor.text().lstrip().startswith("The receipt of turn 1:\n\n### ✗ Rejected")


async def test_a_command_sent_during_checking_does_not_cost_the_turn_its_rework(world):
    with HeldTurn(world) as held:
        held.answer.set()
        async with open_editor(world) as editor:
            await editor.new()
            first = start_saying(editor, "make it so")
            await until(lambda: held.proof.judged)
            command = start_saying(editor, "/usage")
            await asyncio.sleep(0)
            await editor.agent.list_sessions()
            held.verdict.set()
            await asyncio.gather(first, command)
    assert "Reworked." in editor.text()


async def test_ottos_runs_are_tool_calls_and_the_receipt_leads_to_their_output(world):
    script_right_fix(world)
    async with open_editor(world) as editor:
        await editor.new()
        assert status_of(await editor.say("fix add")) == "verified"
        last_run = [call for call in editor.calls() if call["title"].startswith("checking: ")][-1]
        assert last_run["status"] == "completed" and "passed" in str(last_run["content"])
        assert FIX_SUMMARY in editor.text() and "`/runs`" in editor.text()
        await editor.say("/runs")
        assert FAILURE_BEFORE in editor.text()


async def test_an_approved_check_is_not_left_looking_failed(world):
    script_right_fix(world, runs_tests=False)
    async with open_editor(world) as editor:
        await editor.new(mode="ask")
        editor.choices += ["once", "once"]
        assert status_of(await editor.say("fix add")) == "verified"
    assert len(editor.asked) == 2 and {call["status"] for call in editor.calls()} == {"completed"}


async def test_a_checked_turn_ends_normally_and_says_that_it_is_not_proven(world):
    script_explanation(world)
    async with open_editor(world) as editor:
        await editor.new()
        done = await editor.say("2+2?")
    assert (done.stop_reason, status_of(done)) == ("end_turn", "checked")
    assert "### ○ Checked: not proven" in editor.text()
