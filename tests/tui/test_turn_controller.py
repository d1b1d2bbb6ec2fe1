"""A turn's end reaches the chat screen exactly once, whatever happens on the way."""

import threading

from otto.agent.journal import Journal
from otto.core.errors import StoreError
from otto.tui.chat.header import ChatHeader
from otto.tui.event_buffer import EventBuffer
from tests.support.chat import open_chat
from tests.support.proof import bash
from tests.support.vendor import Fail, Say
from tests.support.waiting import TIMEOUT_SECONDS


def record_turn_ends(monkeypatch):
    """The status of each `turn_end` that is passed to the screen."""
    statuses = []
    put = EventBuffer.put

    def recording_put(self, event):
        if event["type"] == "turn_end":
            statuses.append(event["status"])
        put(self, event)

    monkeypatch.setattr(EventBuffer, "put", recording_put)
    return statuses


async def test_an_answered_a_failed_and_a_stopped_turn_each_end_once(world, monkeypatch):
    statuses = record_turn_ends(monkeypatch)
    world.connect().vendor.script(Say("Fine."), Fail(400, "Not today."), Say("Half", then="hang"))
    async with open_chat(world, verify=False) as ui:
        for shown in ("Fine.", "Not today."):
            await ui.say("go")
            await ui.expect(shown)
            await ui.idle()
        await ui.say("go")
        await ui.expect("Half")
        await ui.press("escape")
        await ui.idle()
    assert statuses == ["answered", "failed", "cancelled"]


async def test_a_turn_whose_end_cannot_be_logged_still_ends_on_screen(world, monkeypatch):
    statuses = record_turn_ends(monkeypatch)
    record = Journal.record

    def fail_at_the_end(self, kind, body, **options):
        if kind == "turn_end":
            raise StoreError("The disk is full.")
        return record(self, kind, body, **options)

    world.connect().vendor.script(Say("Fine."))
    async with open_chat(world, verify=False) as ui:
        monkeypatch.setattr(Journal, "record", fail_at_the_end)
        await ui.say("go")
        await ui.expect("Fine.")
        await ui.idle()
    assert len(statuses) == 1


async def test_a_bug_in_following_events_does_not_leave_the_chat_busy(world, monkeypatch):
    world.connect().vendor.script(Say("Fine."))
    async with open_chat(world, (200, 30), verify=False) as ui:
        ui.expects_bugs = True
        monkeypatch.setattr(ChatHeader, "apply", lambda self, event: 1 / 0)
        await ui.say("go")
        await ui.expect("Otto hit an internal error")
        await ui.expect("Fine.")
        await ui.idle()


async def test_an_approval_waits_until_the_usage_dialog_has_closed(world):
    may_answer = threading.Event()
    world.connect().vendor.respond = lambda request: may_answer.wait(TIMEOUT_SECONDS) and bash("touch made")
    async with open_chat(world, permissions="ask", verify=False) as ui:
        await ui.say("go")
        await ui.press("f4")
        await ui.expect("This session")
        may_answer.set()
        await ui.until(lambda: ui.chat.turns.prompts.unanswered)
        assert "Allow execute_bash" not in ui.text
        await ui.press("escape")
        await ui.expect("Allow execute_bash")
