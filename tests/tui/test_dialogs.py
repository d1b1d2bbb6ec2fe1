"""The approval and folder dialogs, and the questions that opening a session can raise."""

import os
import shutil

import pytest

from tests.support.chat import open_chat
from tests.support.vendor import Call, Say


def call_touch(name):
    return Say(calls=[Call("execute_bash", {"command": f"touch {name}"})])


@pytest.mark.slow
@pytest.mark.no_verify
async def test_each_answer_to_a_question_does_what_it_says(world):
    world.connect().vendor.script(
        call_touch("a"), call_touch("b"), call_touch("b"), call_touch("c"), Say("Done.")
    )
    async with open_chat(world, permissions="ask") as ui:
        await ui.say("go")
        await ui.expect("run `touch a`")
        await ui.press("y", "enter")
        await ui.expect("run `touch b`")
        await ui.press("down", "enter")
        await ui.expect("run `touch c`")
        await ui.press("n", "enter")
        await ui.say("not that one")
        await ui.expect("Done.")
        await ui.idle()
    assert sorted(path.name for path in world.workspace.iterdir()) == ["a", "b"]
    assert "not that one" in world.vendor.requests[-1].results[-1] and len(world.vendor.requests) == 5


async def test_escape_at_a_question_stops_the_turn(world):
    world.connect().vendor.script(call_touch("a"))
    async with open_chat(world, permissions="ask") as ui:
        await ui.say("go")
        await ui.expect("Allow execute_bash?")
        await ui.press("escape")
        await ui.expect("Stopped.")
    assert list(world.workspace.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("words", ["also add 1 y", "you wait", "wait a"])
@pytest.mark.no_verify
async def test_typing_at_a_question_is_a_message_and_never_an_answer(world, words):
    world.connect().vendor.script(call_touch("a"), Say("Done."), Say("Noted."))
    async with open_chat(world, permissions="ask") as ui:
        await ui.say("go")
        await ui.expect("Allow execute_bash?")
        await ui.press(*words, "x", "backspace")
        await ui.expect(f"Your message: {words}")
        await ui.paste("\nline" * 50)
        await ui.press("enter", "enter")
        assert "Allow execute_bash?" in ui.text and list(world.workspace.iterdir()) == []
        await ui.press("tab", "enter")
        await ui.expect("Noted.")
    assert world.vendor.requests[-1].texts[-1] == ("user", words + "\nline" * 50)


@pytest.mark.slow
async def test_a_doubled_enter_answers_one_question(world, monkeypatch):
    monkeypatch.setattr("otto.tui.app.REPEATED_ENTER_SECONDS", 60)
    world.connect().vendor.script(call_touch("a"), call_touch("b"))
    async with open_chat(world, permissions="ask") as ui:
        await ui.say("go")
        await ui.expect("run `touch a`")
        await ui.press("y", "enter")
        await ui.expect("run `touch b`")
        await ui.press("enter", "enter")
        assert "run `touch b`" in ui.text and not (world.workspace / "b").exists()


async def test_a_long_diff_can_be_read_to_its_end_on_a_small_screen(world):
    content = "".join(f"row {number}\n" for number in range(30))
    world.connect().vendor.script(
        Say("Here goes.", calls=[Call("write_file", {"path": "f", "content": content})])
    )
    async with open_chat(world, size=(60, 20), permissions="ask") as ui:
        await ui.say("go")
        await ui.expect("see the rest")
        assert "row 0" in ui.text and "No, and say why" in ui.text
        await ui.press(*["pagedown"] * 6)
        await ui.expect("row 29")


@pytest.mark.slow
async def test_browsing_never_overwrites_a_typed_path(world):
    for name in ("alpha/inner", "beta"):
        (world.workspace / name).mkdir(parents=True)
    world.connect().vendor.script(Say("Hello."))
    async with open_chat(world, size=(200, 30)) as ui:
        await ui.press("f3")
        await ui.expect("▸ beta")
        await ui.say("nowhere")
        await ui.expect("is not a folder")
        await ui.press("ctrl+u", "b", "e", "t", "a")
        await ui.until(lambda: f"work{os.sep}beta" in ui.text and "▸ alpha" not in ui.text)
        await ui.press("down", "left")
        await ui.expect("▸ alpha")
        await ui.press("up", "right")
        await ui.expect("▸ inner")
        await ui.press("up", "enter")
        await ui.until(lambda: ui.chat.widgets.header.workspace == world.workspace / "beta")
        await ui.say("hi")
        await ui.expect("Hello.")
    assert str(world.workspace / "beta") in world.vendor.requests[0].system


async def test_a_folder_can_be_chosen_by_browsing(world):
    (world.workspace / "alpha").mkdir()
    async with open_chat(world.connect()) as ui:
        await ui.press("f3")
        await ui.expect("▸ alpha")
        await ui.press("down", "down", "enter")
        await ui.until(lambda: "alpha" in ui.lines[0])


async def test_a_session_that_is_already_open_is_offered_as_a_fork(world):
    world.connect().vendor.script(Say("Shared."), Say("Only in the fork."))
    async with world.session() as first:
        await first.run("one", lambda event: None)
        async with open_chat(world, resume="last") as ui:
            await ui.expect("open in another Otto")
            await ui.press("enter")
            await ui.expect("Shared.")
            await ui.say("two")
            await ui.expect("Only in the fork.")
    async with world.session(resume=first.log.id) as again:
        assert "fork" not in str(again.replay())


async def test_a_session_whose_folder_is_gone_asks_for_another(world):
    gone = world.workspace.with_name("gone")
    gone.mkdir()
    world.connect().vendor.script(Say("Earlier."))
    session = (await world.turn(workspace=gone)).end["session"]
    shutil.rmtree(gone)
    async with open_chat(world, resume=session) as ui:
        await ui.expect("Choose")
        await ui.press("enter")
        await ui.expect("Earlier.")
        assert ui.chat.widgets.header.workspace == world.workspace
    async with world.session(resume="last") as again:
        assert again.log.id == session


async def test_resume_with_no_id_lists_the_sessions(world):
    world.connect().vendor.script(Say("First answer."), Say("Second answer."))
    for prompt in ("older", "newer"):
        await world.turn(prompt)
    async with open_chat(world, resume="") as ui:
        await ui.expect("older")
        await ui.press("down", "enter")
        await ui.expect("First answer.")
