"""Searching and unfolding the transcript."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.tui.transcript import line_cursor, model
from otto.tui.transcript.items import AnswerItem, PromptItem
from otto.tui.transcript.search import TranscriptSearch
from tests.support.chat import open_chat
from tests.support.proof import bash
from tests.support.vendor import Say
from tests.tui.test_checked_turns import held_step, script_steps
from tests.tui.test_transcript import cursor_over


def text_with_style(ui, attribute):
    strips = ui.app.screen._compositor.render_strips()[1 : ui.chat.widgets.transcript.region.bottom]
    parts = (part for strip in strips for part in strip.crop(0, strip.cell_length - 1))
    return [part.text for part in parts if getattr(part.style, attribute, False)]


@pytest.mark.slow
async def test_a_search_counts_highlights_and_steps_through_folded_output(world):
    script_steps(world, bash("echo nee''dle inside"), Say("No: a **Needle** here.\n\n" + "Hay.\n\n" * 30))
    async with open_chat(world, size=(80, 24)) as ui:
        await ui.say("find the needle")
        await ui.idle()
        await ui.press("ctrl+f", *"a needle")
        assert "1 of 1" in ui.lines[-1] and "".join(text_with_style(ui, "reverse")) == "a Needle"
        await ui.press("home", "delete", "delete")
        assert "3 of 3" in ui.lines[-1] and "needle inside" not in ui.text
        await ui.press("enter")
        assert "2 of 3" in ui.lines[-1] and "│ needle inside" in ui.text
        assert text_with_style(ui, "reverse") == ["needle"] and "Needle" in text_with_style(ui, "underline")
        await ui.press("up")
        assert "1 of 3" in ui.lines[-1] and "needle inside" not in ui.text
        await ui.press("down", "escape", "x")
        assert (
            "│ needle inside" in ui.text
            and not text_with_style(ui, "reverse")
            and ui.chat.widgets.composer.text == "x"
        )
        await ui.press("ctrl+f", *"[/b(")
        assert "No match" in ui.lines[-1]


@pytest.mark.slow
async def test_the_chosen_match_stays_in_view_while_more_arrive(world):
    go_on, rest = held_step(Say("Hay.\n\n" * 60 + "Another needle."))
    script_steps(world, rest)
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
    go_on, step = held_step(bash("touch made"))
    script_steps(world, step, Say("Done."))
    async with open_chat(world, permissions="ask") as ui:
        await ui.say("go")
        await ui.press("ctrl+f")
        go_on.set()
        await ui.until(lambda: ui.chat.widgets.status.activity.state == "needs you")
        await ui.press(*"yaw", "escape")
        await ui.expect("Allow execute_bash")
        assert not (world.workspace / "made").exists()


async def test_a_search_reaches_turns_that_were_never_drawn_and_draws_only_its_view(world, monkeypatch):
    script_steps(world, Say("The oldest answer."), Say("Hay.\n\n" * 500), Say("Hay.\n\n" * 500 + "The end."))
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
    script_steps(world, bash("echo $((6*7))x"), Say("One."), bash("echo $((7*7))x"), Say("Two."))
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
    cursor = cursor_over(item := PromptItem(text), width=width)
    search = TranscriptSearch(cursor.model, None)
    search.find("aB")
    found = {}
    for number, part in enumerate(item.parts):
        rows = cursor.render_part(part)
        for match_index, line, start, end in search.spans_in([row.line for row in rows]):
            found[number, match_index] = (
                found.get((number, match_index), "") + rows[line].strip.text[start:end].lower()
            )
    assert search.total == text.lower().count("ab") == len(found) and set(found.values()) <= {"ab"}
    for _ in range(search.total):
        del found[search.locate(search.current)]
        search.step(1)


def test_a_new_query_starts_from_where_the_user_is_reading():
    cursor = cursor_over(AnswerItem("x"), middle := AnswerItem("x y"), AnswerItem("x"))
    search = TranscriptSearch(cursor.model, middle)
    search.find("x")
    assert (search.number, search.total) == (2, 3)
