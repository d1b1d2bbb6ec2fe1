"""Turns that are checked against criteria: receipts, steering, editing the criteria, and questions."""

import threading
from contextlib import asynccontextmanager

import pytest

from tests.support.chat import open_chat
from tests.support.proof import Proof, bash, criteria, criterion, mark, verdict
from tests.support.queueing import HeldTurn
from tests.support.vendor import Call, Say
from tests.support.waiting import TIMEOUT_SECONDS


def held_step(step):
    """A step that waits for the returned event."""
    gate = threading.Event()
    return gate, lambda request: gate.wait(10 * TIMEOUT_SECONDS) and step


def script_steps(world, *steps):
    queue = list(steps)

    def respond(request):
        step = queue.pop(0)
        return step(request) if callable(step) else step

    world.connect().vendor.respond = respond


def ask_user(question, *choices):
    return Say(calls=[Call("ask_user", {"question": question, "choices": list(choices)})])


async def test_a_receipt_leads_to_its_proof_and_back_and_copies(world):
    script_steps(world, bash("echo $((6*7))x"), Say("\n\n".join(["Filler."] * 20)))
    Proof(world, criteria("It prints"), verdict(mark("yes", 1)))
    async with open_chat(world, size=(80, 24)) as ui:
        ui.app.copy_to_clipboard = (copied := []).append
        await ui.say("print it")
        await ui.expect("○ CHECKED")
        await ui.press("ctrl+g")
        await ui.expect("42x")
        await ui.press("escape")
        await ui.expect("○ CHECKED")
        await ui.pilot.click(offset=ui.find("step 1"))
        await ui.expect("42x")
        await ui.say("/receipt")
        await ui.until(lambda: copied and "- [x] It prints" in copied[0])


@pytest.mark.slow
async def test_a_message_typed_during_checking_starts_at_once_and_the_receipt_comes_later(world):
    judge, judging = held_step(verdict(mark("no", why="It is not so.")))
    script_steps(world, Say("First answer."), Say("Second answer."))
    Proof(
        world,
        lambda request: criteria(kind="chat") if "thanks" in str(request.json) else criteria("So"),
        judging,
    )
    async with open_chat(world) as ui:
        await ui.say("make it so")
        await ui.until(lambda: "1 to meet" in ui.text and "No need to wait" in ui.text)
        await ui.say("thanks")
        await ui.expect("Second answer.")
        await ui.expect("Still being checked")
        await ui.idle()
        judge.set()
        await ui.until(lambda: "REJECTED" in ui.text and "Still being" not in ui.text)
        assert "▌make it so" in ui.text and not ui.chat.widgets.composer.text
        before = ui.lines[:-5]
    async with open_chat(world, resume="last") as ui:
        await ui.until(lambda: ui.lines[:-5] == before)


@asynccontextmanager
async def message_queued_before_the_answer(world):
    """Yield the chat and the held turn, while "thanks" is queued and the first answer is being checked."""
    with HeldTurn(world) as held:
        async with open_chat(world) as ui:
            await ui.say("make it so")
            await ui.expect("1 to meet")
            await ui.say("thanks")
            held.answer.set()
            await ui.until(lambda: held.proof.judged and "Checking" in ui.text)
            assert "queued thanks" in ui.text and "No need to wait" not in ui.text
            yield ui, held


@pytest.mark.slow
async def test_a_message_queued_before_the_answer_waits_for_the_receipt_and_its_rework(world):
    async with message_queued_before_the_answer(world) as (ui, held):
        await ui.say("thanks again")
        held.verdict.set()
        await ui.idle()
        entries = ui.chat.turns.core.session.log.entries
    texts = [entry.body["text"] for entry in entries if entry.kind in ("prompt", "turn_end")]
    assert texts == ["make it so", "Reworked.", "thanks", "Welcome.", "thanks again", "Welcome."]


@pytest.mark.slow
async def test_ctrl_s_sends_a_queued_message_without_waiting_for_the_receipt(world):
    async with message_queued_before_the_answer(world) as (ui, _):
        await ui.press("ctrl+s")
        await ui.until(lambda: "Welcome." in ui.text and "Still being checked" in ui.text)


@pytest.mark.slow
async def test_a_new_message_starts_at_once_if_the_one_that_waited_was_dropped(world):
    async with message_queued_before_the_answer(world) as (ui, _):
        await ui.press("up", "ctrl+u", "enter")
        await ui.expect("No need to wait")
        await ui.say("many thanks")
        await ui.until(lambda: "Welcome." in ui.text and "Still being checked" in ui.text)


async def test_steering_reaches_the_turn_or_comes_back(world):
    first, working = held_step(bash("true"))
    script_steps(world, working, Say("Thinking on", then="hang"))
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.until(lambda: world.vendor.requests)
        await ui.paste("use tabs")
        await ui.press("ctrl+s")
        await ui.expect("steering use tabs")
        await ui.app.core.read_status()
        first.set()
        await ui.until(lambda: "▌ use tabs" in ui.text and "Thinking on" in ui.text)
        await ui.paste("too late")
        await ui.press("ctrl+s", "escape")
        await ui.until(lambda: ui.chat.widgets.composer.text == "too late" and "steering too" not in ui.text)


@pytest.mark.slow
async def test_an_approval_waits_for_the_criteria_editor(world):
    work, working = held_step(bash("touch made.txt"))
    script_steps(world, working, Say("Done."), Say("Nothing to run."))
    proof = Proof(world, criteria("One"), verdict(mark("yes"), mark("yes")))
    async with open_chat(world, permissions="ask") as ui:
        await ui.say("go")
        await ui.expect("1 to meet")
        await ui.press("ctrl+l")
        await ui.expect("Write one criterion on each line")
        work.set()
        await ui.expect("Otto has a question")
        await ui.press("enter", "y", "ctrl+s")
        await ui.until(lambda: "Allow execute_bash" in ui.text and "edited by you" in ui.text)
        assert not (world.workspace / "made.txt").exists()
        await ui.press("enter")
        await ui.until(lambda: proof.judged)


@pytest.mark.slow
async def test_criteria_typed_as_the_turn_ends_are_kept(world):
    work, working = held_step(Say("Done."))
    script_steps(world, working)
    Proof(world, criteria(criterion("answer", "One")), verdict(mark("yes")))
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.expect("1 to meet")
        await ui.say("/criteria")
        await ui.expect("Write one criterion on each line")
        await ui.press("!")
        work.set()
        await ui.expect("The turn has ended")
        await ui.press("ctrl+s")
        await ui.until(lambda: "- One!" in ui.chat.widgets.composer.text)


@pytest.mark.slow
async def test_a_question_takes_a_choice_or_free_text_but_not_a_message_being_typed(world):
    work, working = held_step(ask_user("Which [/bold]?", "red", "blue"))
    script_steps(world, working, ask_user("How many?", "two"), ask_user("Sure?"))
    async with open_chat(world, size=(40, 16)) as ui:
        await ui.say("go")
        await ui.press("a")
        work.set()
        await ui.expect("Which [/bold]?")
        await ui.press("b")
        await ui.until(lambda: ui.chat.widgets.composer.text == "ab")
        ui.chat.widgets.composer.clear()
        await ui.press("tab", "down", "enter")
        await ui.expect("● two")
        await ui.press("7", "7", "enter")
        await ui.expect("Your answer")
        await ui.press("escape")
        await ui.expect("Stopped")
    said = [entry.body.get("said") for entry in ui.chat.turns.core.session.log.entries]
    assert list(filter(None, said)) == ["blue", "77"]


async def test_the_header_shows_the_chosen_mode(world):
    async with open_chat(world.connect()) as ui:
        await ui.say("/mode")
        await ui.expect("think hard")
        await ui.press("down", "enter")
        await ui.until(lambda: "plan mode" in ui.lines[0])
