"""The chat screen: streaming, scrolling, the composer, the queue and drafts."""

import re
import threading

import pytest

from otto.tui.dialogs.help import KEYS
from tests.support.chat import open_chat
from tests.support.vendor import Call, Fail, Raw, Say, chat
from tests.support.vendor.wire import PAUSE, TEXT_SENT
from tests.support.waiting import TIMEOUT_SECONDS

LONG = "\n\n".join(f"Paragraph {number}." for number in range(100))
TRICKY = "what is in [/tmp/logs] ? [/bold] list[int]"


def bash(command):
    return Say(calls=[Call("execute_bash", {"command": command})])


def sent_prompts(world):
    return [request.texts[-1][1] for request in world.vendor.requests]


def hold_first_reply(world, *steps):
    """Hold the first reply until the returned event is set."""
    gate, queue = threading.Event(), list(steps)
    world.connect().vendor.respond = lambda request: gate.wait(TIMEOUT_SECONDS) and queue.pop(0)
    return gate


def pace_reply(world, say):
    """Send each piece after the first only when the returned semaphore is released."""
    gate = threading.Semaphore(0)

    def pieces(seen):
        for frame in chat.frames(say, seen, 1):
            if frame is PAUSE:
                gate.acquire(timeout=TIMEOUT_SECONDS)
            elif frame is not TEXT_SENT:
                yield frame

    world.vendor.respond = lambda request: Raw(pieces(request))
    return gate


@pytest.mark.slow
async def test_a_turn_shows_its_steps_and_resuming_restores_the_same_screen(world):
    (world.workspace / "calc.py").write_text("n = 1 - 1\n")
    edit = Call("edit_file", {"path": "calc.py", "old": "-", "new": "+"})
    world.connect().vendor.script(
        Say("Looking.", thinking="A private thought.", calls=[edit]),
        bash("echo $((6*7))x"),
        Say("**Fixed.**"),
    )
    async with open_chat(world) as ui:
        await ui.say("fix it")
        await ui.expect("3 calls ·")
        await ui.idle()
        before = ui.lines[:-5]
    text = "\n".join(before)
    assert "- n = 1 - 1" in text and "+ n = 1 + 1" in text and "exit 0" in text and "Fixed." in text
    assert "private" not in text and "42x" not in text and "**" not in text
    async with open_chat(world, resume="last") as ui:
        await ui.until(lambda: ui.lines[:-5] == before)


async def test_steps_fold_by_key_and_by_mouse_and_typing_still_reaches_the_composer(world):
    world.connect().vendor.script(bash("echo $((6*7))x"), Say("Done.", thinking="A private thought."))
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.expect("Done.")
        await ui.idle()
        await ui.press("ctrl+o")
        await ui.expect("A private thought.")
        await ui.press("alt+up", "alt+up", "ctrl+o")
        await ui.expect("42x")
        await ui.pilot.click(offset=ui.find("execute_bash"))
        await ui.expect_no("42x")
        await ui.press("h", "i")
        assert ui.chat.widgets.composer.text == "hi"


@pytest.mark.slow
async def test_markup_and_control_codes_are_shown_as_text_everywhere(world):
    folder = world.workspace / "[bold]dir"
    folder.mkdir()
    world.connect().vendor.script(
        Say(calls=[Call("write_file", {"path": "[red]f[x]", "content": "[/bold]\n"})]),
        bash(r"printf '\033[2J\033]0;title\007[/i] 1%%\r[/u] 9%%'; touch '[b]'"),
        Fail(400, "bad [/red] request"),
    )
    async with open_chat(world, size=(200, 40), workspace=folder, permissions="ask") as ui:
        await ui.say(TRICKY)
        await ui.expect("Allow write_file [red]f[x]?")
        await ui.press("y", "enter")
        await ui.expect("touch '[b]'`")
        await ui.press("y", "enter")
        await ui.expect("bad [/red] request")
        await ui.idle()
        await ui.press("ctrl+o")
        await ui.expect("│ [/u] 9%")
        assert "[bold]dir" in ui.lines[0] and ui.text.count(TRICKY) == 2 and "\x1b" not in ui.text
    assert TRICKY in world.run("sessions").stdout


@pytest.mark.no_verify
async def test_the_status_line_follows_the_turn(world):
    world.connect().vendor.script(
        Say(calls=[Call("execute_bash", {"command": "echo live$((1+1)); sleep 400"})], usage=(1200, 0, 34))
    )
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.expect("live2")
        await ui.expect("Running execute_bash")
        status = next(line for line in ui.lines if "Running execute_bash" in line)
        assert "fake-model · 1 call · ↑1.2k ↓34 · ctx 1% · – · " in status
        await ui.until(lambda: status[-8:] not in ui.text)
        await ui.press("escape")
        await ui.expect("Stopped.")
        await ui.press("ctrl+o")
        await ui.expect("│ live2")


async def test_the_view_follows_the_stream_until_the_user_scrolls_up(world):
    world.connect().vendor.script(
        Say(LONG, calls=[Call("execute_bash", {"command": "until [ -e go ]; do sleep .02; done"})])
    )
    world.vendor.script(Say("The end."))
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.expect("running")
        await ui.press("pageup")
        await ui.expect("for the latest")
        reading = [line[:-1] for line in ui.lines[1:20]]
        (world.workspace / "go").touch()
        await ui.idle()
        assert [line[:-1] for line in ui.lines[1:20]] == reading
        await ui.press("ctrl+home")
        await ui.expect("Paragraph 0.")
        await ui.press(*["pagedown"] * 10)
        await ui.expect("The end.")
        await ui.expect_no("for the latest")


@pytest.mark.slow
async def test_a_long_session_opens_at_its_end_and_scrolls_back_with_no_turn_missing(world):
    async with world.connect().session() as session:
        for number in range(900):
            session.log.append("prompt", {"text": f"turn {number}.", "workspace": str(world.workspace)})
    async with open_chat(world, size=(60, 200), resume="last") as ui:
        await ui.expect("turn 899.")
        assert len(ui.chat.widgets.conversation.items) < 500
        seen = set()
        while True:
            seen |= {int(number) for number in re.findall(r"▌ turn (\d+)", ui.text)}
            if 0 in seen:
                break
            await ui.press("pageup")
        assert seen == set(range(900))


async def test_the_scroll_bar_can_be_dragged(world):
    world.connect().vendor.script(Say(LONG))
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.expect("Paragraph 99.")
        await ui.idle()
        await ui.pilot.mouse_down(offset=(99, 23))
        await ui.pilot.hover(offset=(99, 12))
        await ui.until(lambda: "Paragraph 4" in ui.text or "Paragraph 5" in ui.text)


async def test_enter_during_a_turn_queues_and_a_big_paste_is_one_chip_sent_whole(world):
    gate = hold_first_reply(world, Say("One."), Say("Two."), Say("Three."))
    pasted = "".join(f"line {number} {'x' * 30}\n" for number in range(5000))
    async with open_chat(world) as ui:
        await ui.say("first")
        await ui.paste(pasted.replace("\n", "\r"))
        assert ui.chat.widgets.composer.text == "[Paste 1: 5,000 lines]"
        await ui.press("enter")
        await ui.say("third")
        await ui.expect("queued third")
        assert len(world.vendor.requests) <= 1
        gate.set()
        await ui.expect("Three.")
    assert sent_prompts(world) == ["first", pasted, "third"]


async def test_a_chip_is_deleted_whole_and_cannot_be_typed_into(world):
    async with open_chat(world.connect()) as ui:
        await ui.press("a")
        await ui.paste("line\n" * 50)
        await ui.press("left", "left", "z")
        assert ui.chat.widgets.composer.message == "a" + "line\n" * 50 + "z"
        await ui.press("backspace", "backspace")
        assert ui.chat.widgets.composer.text == "a"


async def test_stopping_returns_what_was_queued_to_the_composer(world):
    world.connect().vendor.script(Say("Once upon", then="hang"))
    async with open_chat(world) as ui:
        await ui.say("first")
        await ui.expect("Once upon")
        await ui.say("second")
        await ui.press("escape")
        await ui.until(lambda: ui.chat.widgets.composer.text == "second")
        assert "Once upon" in ui.text and len(world.vendor.requests) == 1


async def test_history_reaches_earlier_sessions_and_keeps_the_draft(world):
    world.connect().vendor.script(Say("Hello."))
    await world.turn("from before")
    async with open_chat(world) as ui:
        await ui.press("a", "ctrl+j", "b", "up", "up")
        assert ui.chat.widgets.composer.text == "from before"
        await ui.press("down")
        assert ui.chat.widgets.composer.text == "a\nb"


async def test_a_retry_leaves_no_text_twice_and_an_outage_is_on_screen(world):
    world.connect().vendor.script(Say("Hel", then="error"), Say("Hello."))
    world.vendor.respond = lambda request: Fail(503, "down for repairs")
    async with open_chat(world) as ui:
        await ui.say("one")
        await ui.expect("Hello.")
        assert ui.text.count("Hel") == 1 and "Trying again" in ui.text
        await ui.say("two")
        await ui.until(lambda: any("✗" in line and "down for repairs" in line for line in ui.lines))


@pytest.mark.slow
async def test_an_answer_continued_past_the_output_limit_is_one_answer(world):
    first, rest = "```python\ndef f():\n", "    return __y__\n```\nEnd."
    world.connect("anthropic").vendor.script(
        Say(first, stop="length"), Say("  ret", then="error"), Say(rest, "Hm.")
    )
    for resume in (None, "last"):
        async with open_chat(world, resume=resume) as ui:
            await ui.say("" if resume else "go")
            await ui.expect("End.")
            await ui.idle()
            await ui.press("ctrl+y")
            assert ui.app.clipboard == first + rest and ui.text.count("def f") == 1


async def test_a_long_message_comes_back_editable_and_one_never_sent_is_in_the_history(world, monkeypatch):
    monkeypatch.setattr("otto.tui.chat.status_line._FLASH_SECONDS", TIMEOUT_SECONDS)
    async with open_chat(world.connect()) as ui:
        await ui.paste("line\n" * 30 + "last")
    async with open_chat(world) as ui:
        await ui.expect("didn't send")
        await ui.press("up")
        assert ui.chat.widgets.composer.text == "line\n" * 30 + "last"


@pytest.mark.slow
async def test_quitting_from_setup_keeps_the_sessions_draft(world):
    world.connect("anthropic").vendor.script(Say("Hello."))
    await world.turn()
    async with open_chat(world, resume="last") as ui:
        await ui.paste("my draft")
    async with open_chat(world, resume="last", setup=True):
        pass
    async with open_chat(world, resume="last") as ui:
        assert ui.chat.widgets.composer.text == "my draft"


async def test_a_diffusion_models_answer_is_redrawn_in_place(world):
    world.env["INCEPTION_API_KEY"] = "sk-inception-0123456789"
    gate = pace_reply(world, Say("The clean answer.", frames=["Th# cl?an", "The cle@n ans"], usage=(9, 0, 4)))
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.expect("cl?an")
        gate.release()
        await ui.expect("cle@n")
        assert "cl?an" not in ui.text
        gate.release(2)
        await ui.expect("The clean answer.")
        assert "cle@n" not in ui.text


@pytest.mark.no_verify
async def test_over_budget_offers_to_go_on(world):
    world.connect().vendor.script(bash("true"), Say("Half done."), Say("All done."))
    async with open_chat(world, max_calls=2) as ui:
        await ui.press("enter")
        await ui.say("go")
        await ui.expect("Press Enter to go on")
        await ui.press("enter")
        await ui.expect("All done.")
    assert sent_prompts(world)[0::2] == ["go", "Go on."]


async def test_a_broken_file_mid_session_is_named_and_the_message_is_kept(world):
    async with open_chat(world.connect()) as ui:
        (world.home / "config.toml").write_text("theem = 1")
        await ui.say("my message")
        await ui.expect("theem")
        assert ui.chat.widgets.composer.text == "my message"


async def test_the_last_answer_and_any_dragged_text_are_copied(world):
    command = "run " + "--flag " * 20 + "end"
    world.connect().vendor.script(Say(f"Try **this**:\n\n```\n{command}\n```"))
    async with open_chat(world) as ui:
        await ui.say("go")
        await ui.expect("flag end")
        await ui.idle()
        await ui.press("ctrl+y")
        assert ui.app.clipboard == f"Try **this**:\n\n```\n{command}\n```"
        x, y = ui.find("flag end")
        await ui.pilot.mouse_down(offset=ui.find("this"))
        await ui.pilot.hover(offset=(x + 9, y))
        await ui.pilot.mouse_up(offset=(x + 9, y))
        await ui.until(lambda: ui.app.clipboard == f"this:\n\n{command}")


@pytest.mark.slow
async def test_shrinking_to_nothing_and_back_while_streaming_redraws(world):
    world.connect().vendor.script(
        Say(LONG + "\n\n|a|b|\n|-|-|\n|1|2|\n\nLast", chunk=20, delay=0.005, then="hang")
    )
    async with open_chat(world, size=(80, 24)) as ui:
        await ui.say("go")
        for size in [(2, 1), (7, 9), (20, 5), (80, 24)]:
            await ui.pilot.resize_terminal(*size)
        await ui.expect("Last")
        await ui.expect("esc stop")


async def test_a_new_session_starts_empty(world):
    world.connect().vendor.script(Say("Old answer."), Say("New answer."))
    async with open_chat(world) as ui:
        await ui.say("old")
        await ui.expect("Old answer.")
        await ui.idle()
        await ui.press("ctrl+n")
        await ui.say("new")
        await ui.expect("New answer.")
        assert "Old answer" not in ui.text + world.vendor.requests[1].all_text


async def test_help_shows_every_key(world):
    async with open_chat(world.connect(), size=(140, 40)) as ui:
        await ui.press("f1")
        await ui.until(lambda: all(what in ui.text for keys in KEYS.values() for _, what in keys))
        await ui.press("enter", "x")
        assert ui.chat.widgets.composer.text == "x" and world.vendor.requests == []
