"""Searching and unfolding the transcript, and how steps read in it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.commands.shell import run_shell_command
from otto.core.entries import ATTACHMENT_TOPIC
from otto.presentation.session_markdown import to_markdown
from otto.tui.transcript import line_cursor, model
from otto.tui.transcript.items import AnswerItem, CallItem, PromptItem
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.search import TranscriptSearch
from tests.support.chat import open_chat
from tests.support.proof import bash
from tests.support.vendor import Say
from tests.tui.test_proving import held, script
from tests.tui.test_transcript import PEN, pager_of, shown


def styled(ui, attribute):
    strips = ui.app.screen._compositor.render_strips()[1 : ui.chat.widgets.transcript.region.bottom]
    parts = (part for strip in strips for part in strip.crop(0, strip.cell_length - 1))
    return [part.text for part in parts if getattr(part.style, attribute, False)]


@pytest.mark.slow
async def test_a_search_counts_highlights_and_steps_through_folded_output(world):
    script(world, bash("echo nee''dle inside"), Say("No: a **Needle** here.\n\n" + "Hay.\n\n" * 30))
    async with open_chat(world, size=(80, 24)) as ui:
        await ui.say("find the needle")
        await ui.idle()
        await ui.press("ctrl+f", *"a needle")
        assert "1 of 1" in ui.lines[-1] and "".join(styled(ui, "reverse")) == "a Needle"
        await ui.press("home", "delete", "delete")
        assert "3 of 3" in ui.lines[-1] and "needle inside" not in ui.text
        await ui.press("enter")
        assert "2 of 3" in ui.lines[-1] and "│ needle inside" in ui.text
        assert styled(ui, "reverse") == ["needle"] and "Needle" in styled(ui, "underline")
        await ui.press("up")
        assert "1 of 3" in ui.lines[-1] and "needle inside" not in ui.text
        await ui.press("down", "escape", "x")
        assert (
            "│ needle inside" in ui.text
            and not styled(ui, "reverse")
            and ui.chat.widgets.composer.text == "x"
        )
        await ui.press("ctrl+f", *"[/b(")
        assert "No match" in ui.lines[-1]


@pytest.mark.slow
async def test_the_chosen_match_stays_in_view_while_more_arrive(world):
    go_on, rest = held(Say("Hay.\n\n" * 60 + "Another needle."))
    script(world, rest)
    async with open_chat(world, size=(80, 24)) as ui:
        await ui.say("first needle")
        await ui.expect("▌ first needle")
        await ui.press("ctrl+f", *"needle")
        go_on.set()
        await ui.expect("1 of 2")
        assert "▌ first needle" in ui.text
        await ui.press("down")
        assert "Another needle" in ui.text


async def test_a_query_cannot_answer_an_approval(world):
    go_on, step = held(bash("touch made"))
    script(world, step, Say("Done."))
    async with open_chat(world, permissions="ask") as ui:
        await ui.say("go")
        await ui.press("ctrl+f")
        go_on.set()
        await ui.until(lambda: ui.chat.widgets.status.activity.state == "needs you")
        await ui.press(*"yaw", "escape")
        await ui.expect("Allow execute_bash")
        assert not (world.workspace / "made").exists()


async def test_a_search_reaches_turns_that_were_never_drawn_and_draws_only_its_view(world, monkeypatch):
    script(world, Say("The oldest answer."), Say("Hay.\n\n" * 500), Say("Hay.\n\n" * 500 + "The end."))
    async with world.session() as session:
        for prompt in "abc":
            await session.run(prompt, lambda event: None)
    monkeypatch.setattr(model.TranscriptModel.__init__, "__defaults__", ((), 1))
    async with open_chat(world, resume=session.log.id) as ui:
        await ui.expect("The end.")
        assert ui.chat.widgets.conversation.earlier_entries
        drawn, draw = [], line_cursor.draw_part
        monkeypatch.setattr(
            line_cursor, "draw_part", lambda part, *rest: drawn.append(part) or draw(part, *rest)
        )
        await ui.press("ctrl+f", *"oldest")
        await ui.expect("The oldest answer.")
        assert "1 of 1" in ui.lines[-1] and len(drawn) < 30


async def test_one_key_unfolds_every_step_and_later_ones_and_folds_them_again(world):
    script(world, bash("echo $((6*7))x"), Say("One."), bash("echo $((7*7))x"), Say("Two."))
    async with open_chat(world) as ui:
        await ui.say("a")
        await ui.idle()
        await ui.press("alt+o")
        await ui.say("b")
        await ui.idle()
        assert "42x" in ui.text and "49x" in ui.text
        await ui.press("alt+o")
        assert "42x" not in ui.text and "49x" not in ui.text


@given(
    st.lists(st.sampled_from(["ab", "AB", "a", " ", "\n", "漢", "word "]), max_size=40).map("".join),
    st.integers(8, 30),
)
def test_every_counted_match_is_highlighted_at_any_width(text, width):
    book = pager_of(item := PromptItem(text), width=width)
    search = TranscriptSearch(book.model, None)
    search.find("aB")
    found = {}
    for number, part in enumerate(item.parts):
        rows = book.render_part(part)
        for nth, line, start, end in search.spans_in([row.line for row in rows]):
            found[number, nth] = found.get((number, nth), "") + rows[line].strip.text[start:end].lower()
    assert search.total == text.lower().count("ab") == len(found) and set(found.values()) <= {"ab"}
    for _ in range(search.total):
        del found[search.locate(search.current)]
        search.step(1)


def test_a_new_query_starts_from_where_the_person_is_reading():
    book = pager_of(AnswerItem("x"), middle := AnswerItem("x y"), AnswerItem("x"))
    search = TranscriptSearch(book.model, middle)
    search.find("x")
    assert (search.number, search.total) == (2, 3)


async def test_a_shell_command_reads_the_same_live_resumed_and_exported(world):
    live = TranscriptModel()
    async with world.connect().session() as session:
        live.apply({"type": "shell_started", "command": "echo $((6*7))x; exit 3"})
        seen = []

        def emit(event):
            live.apply(event)
            seen.append(shown(live.items[-1]))

        await run_shell_command(session, "echo $((6*7))x; exit 3", emit)
        live.apply({"type": "shell_ended"})
        (resumed,) = TranscriptModel(session.log.entries).items
        exported = "".join(to_markdown(session.runtime.store.archive(session.log.id)))
    assert any("running" in lines[0] and lines[1:] == ["  │ 42x"] for lines in seen)
    assert len(live.items) == 1 and shown(live.items[0]) == shown(resumed)
    assert shown(resumed)[0].startswith("✗ ! ▾ echo") and shown(resumed)[1] == "  │ 42x"
    assert "```sh\necho $((6*7))x; exit 3\n```\n\n```text\n42x\n```" in exported


def test_a_long_shell_output_folds_to_its_end():
    book, lines = TranscriptModel(), "\n".join(map(str, range(100)))
    book.apply(
        {
            "type": "note",
            "topic": ATTACHMENT_TOPIC,
            "command": "seq",
            "content": lines,
            "about": "exit 0",
            "exit_code": 0,
        }
    )
    assert shown(book.items[0])[-2:] == ["  │ 99", "  … 100 lines in all ▸"]


def test_a_step_unfolds_to_what_it_was_asked():
    python = CallItem("execute_python", "", {"code": "import os\nfor x in y:\n    pass"})
    server = CallItem("mcp__files__move_file", "", {"source": "a\x1b[2J", "to": ["b", {"c": 1}]})
    python.open = server.open = True
    assert "for x in y: ⏎ pass" in shown(python)[0] and shown(python)[3] == "       pass"
    keyword = next(part for part in list(pager_of(python).backward())[3][1].strip if part.text == "import")
    assert keyword.style.color == PEN.styles["secondary"].color
    assert "files › move_file ▾ source=a" in shown(server)[0]
    assert [line.strip() for line in shown(server)[1:5]] == ["source: a\\x1b[2J", "to:", "- b", '- {"c": 1}']
