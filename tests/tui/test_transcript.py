"""Splitting, drawing and caching the transcript's Markdown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from otto.tui.styles import DARK, named_styles
from otto.tui.transcript import line_cursor
from otto.tui.transcript.items import AnswerItem, PromptItem
from otto.tui.transcript.line_cursor import START, LineCursor
from otto.tui.transcript.markdown_splitter import MarkdownSplitter
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import MAX_PART_CHARS, MAX_PART_LINES, split_text
from otto.tui.transcript.wrapping import LineRenderer
from tests.support.chat import open_chat

RENDERER = LineRenderer(Console(), named_styles(DARK.to_color_system().generate()))
PIECES = [
    "\n",
    "\n\n",
    "```",
    "```py\n",
    "~~~",
    "- ",
    "  ",
    "1. ",
    "> ",
    "# ",
    "|a|b|\n",
    "|-|-|\n",
    "**",
    "`",
]
PIECES += ["word ", "漢", "\t", "[x](y)", "\x1b[2J", "\r", "&#27;", "[/b]", "<i>"]
MARKDOWN = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def cursor_over(*items, width=60):
    model = TranscriptModel()
    for item in items:
        model.add(item)
    return LineCursor(model, RENDERER, width, 0)


def screen_lines(item, width=60):
    return [drawn.strip.text.rstrip() for _, drawn in cursor_over(item, width=width).forward(START)][1:]


@given(MARKDOWN, st.integers(1, 9))
def test_parts_do_not_depend_on_how_the_stream_was_cut(text, size):
    whole, streamed = MarkdownSplitter(), MarkdownSplitter()
    whole.feed(text)
    for start in range(0, len(text), size):
        streamed.feed(text[start : start + size])
        streamed.parts()
    assert streamed.parts() == whole.parts()


@given(MARKDOWN, st.integers(1, 50))
def test_any_markdown_draws_at_any_width_with_no_control_code(text, width):
    cursor = cursor_over(AnswerItem(text), PromptItem(text), width=width)
    rows = list(cursor.forward(START))
    assert rows == list(cursor.backward())[::-1]
    assert all(cell_len(row.strip.text) == width and row.strip.text.isprintable() for _, row in rows)


@given(st.lists(st.sampled_from(["a", "\n", "b" * 1100, "\n" * 40]), max_size=12).map("".join))
def test_split_text_gives_small_pieces_and_loses_nothing(text):
    pieces = list(split_text(text))
    assert all(len(piece) <= MAX_PART_CHARS and piece.count("\n") < MAX_PART_LINES for piece in pieces)
    assert "".join(pieces).replace("\n", "") == text.replace("\n", "")
    assert "b" in text or "\n".join(pieces) == text


def test_markdown_keeps_its_structure_and_html_stays_text():
    text = "# Title\n\n1. one\n    - deep List<int>\n\n   ```sh\n   ls [/bold]\n   ```\n"
    text += "2. [docs](http://x.y)\n- [x] done"
    assert screen_lines(AnswerItem(text)) == [
        "Title",
        "",
        "1. one",
        "    • deep List<int>",
        "",
        "    ls [/bold]",
        "2. docs (http://x.y)",
        "☑ done",
    ]


@pytest.mark.parametrize(
    "text", ["see __init__.py", "2*3*4 and x**2 + y**2", "list[int](3)", "src/**/*.py or a/**/b"]
)
def test_notation_is_not_taken_for_markdown(text):
    assert screen_lines(AnswerItem(text)) == [text]


def test_a_fence_on_a_list_items_line_closes_and_a_ragged_table_keeps_its_cells():
    assert screen_lines(AnswerItem("1. ```sh\n   ls\n   ```\n2. Then **run** it."))[-1] == "2. Then run it."
    assert "keepme" in "".join(screen_lines(AnswerItem("| a | b |\n|-|-|\n| `x|y` | keepme |")))


def test_code_is_highlighted():
    (_, (_, code)) = cursor_over(AnswerItem("```python\nreturn 'x'\n```")).forward(START)
    colors = {segment.text.strip(): segment.style.color for segment in code.strip}
    assert (
        colors["return"] == RENDERER.styles["secondary"].color
        and colors["'"] == RENDERER.styles["success"].color
    )


@pytest.mark.parametrize("item", [AnswerItem, PromptItem])
@pytest.mark.parametrize("unit", ["漢", "👩\u200d👩\u200d👧"])
def test_wide_characters_wrap_by_cell_width(item, unit):
    lines = screen_lines(item(unit * 50), width=40)
    assert len(lines) == 3 and sum(line.count(unit) for line in lines) == 50


def test_a_narrow_table_wraps_its_cells_and_drops_nothing():
    lines = screen_lines(AnswerItem("|name|path|\n|-|-|\n|x|" + "q" * 90 + "|"), width=30)
    assert "".join(lines).count("q") == 90


@pytest.mark.parametrize(
    "unit",
    ["A paragraph of words.\n\n", "- an item\n", "x = 1\n", "word "],
    ids=["prose", "list", "code", "line"],
)
def test_a_delta_draws_only_the_open_part_however_long_the_answer(monkeypatch, unit):
    answer = AnswerItem("```python\n" * unit.startswith("x") + unit * 5000)
    cursor = cursor_over(answer)
    view = lambda: [row for _, row in zip(range(30), cursor.backward(), strict=False)]  # noqa: E731
    view()
    drawn, draw = [], line_cursor.draw_part
    monkeypatch.setattr(line_cursor, "draw_part", lambda part, *rest: drawn.append(part) or draw(part, *rest))
    answer.extend("more")
    cursor.model.mark_changed_at(0)
    view()
    assert len(drawn) == 1 and len(drawn[0].source) <= 2 * MAX_PART_CHARS


async def test_a_delta_that_scrolls_the_view_renders_only_the_new_block(world, monkeypatch):
    async with open_chat(world.connect(), size=(100, 40)) as ui:

        async def stream(text):
            ui.chat.turns.events.put({"type": "text_delta", "text": text})
            await ui.expect(text.split()[-1])

        await stream("".join(f"Paragraph **{n}**.\n\n" for n in range(2000)) + "opening")
        drawn, draw = [], line_cursor.draw_part
        monkeypatch.setattr(
            line_cursor, "draw_part", lambda part, *rest: drawn.append(part) or draw(part, *rest)
        )
        view = ui.chat.widgets.transcript
        for number in range(10):
            before = view.render_lines(view.outer_size.region)
            await stream(f"\n\nnext{number}")
            after = view.render_lines(view.outer_size.region)
            assert len(drawn) == number + 1
            assert sum(all(line is not old for old in before) for line in after) == 1


def test_streaming_code_leaves_no_earlier_forms_in_the_cache():
    answer = AnswerItem("```python\n")
    cursor = cursor_over(answer)
    for number in range(50):
        answer.extend(f"x = {number}\n")
        answer.invalidate()
        assert next(cursor.backward())[1].line.text == f"x = {number}"
    assert len(cursor._cache) == 1
