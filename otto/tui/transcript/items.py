"""The base class of transcript items, and the common ones: notices, prompts, answers, thinking and calls.

An item is drawn as a list of parts, which are small pieces such as a paragraph (see `parts.py`). A folded
item shows only its heading or its first lines, until the user unfolds it.
"""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import NamedTuple

from otto.core.events import LIVE_OUTPUT_CHARS
from otto.core.text import duration, one_line, plural, visible
from otto.tui.transcript.call_text import display_name, display_target, input_to_show
from otto.tui.transcript.markdown_splitter import MarkdownSplitter
from otto.tui.transcript.parts import (
    PART_END,
    Blank,
    CodeBlock,
    Part,
    PlainText,
    Row,
    Span,
    StepKey,
    diff_parts,
    searchable_text,
    split_text,
)

# A prompt or a diff that is longer than its maximum starts folded, and shows only its first lines.
_MAX_UNFOLDED_PROMPT_LINES = 24
_MAX_UNFOLDED_DIFF_LINES = 48
_FOLDED_LINES = 12
# While it is folded, a running call shows this many of its last output lines, and a running delegate shows
# this many of its latest calls.
_OUTPUT_TAIL_LINES = 5
_LATEST_CHILD_CALLS = 3
# An unfolded delegate shows this many lines of output for each of its calls.
_MAX_CHILD_OUTPUT_LINES = 6

_OUTPUT_GUTTER = ("  │ ", "faint")
_CHILD_OUTPUT_GUTTER = ("    │ ", "faint")
_SYMBOL_AND_TONE_BY_OUTCOME = {
    "ok": ("✓", "success"),
    "error": ("✗", "error"),
    "denied": ("⊘", "warning"),
    "held": ("‖", "warning"),
    "interrupted": ("■", "warning"),
}


def _estimated_lines(text: str) -> int:
    return text.count("\n") + len(text) // 100 + 1


def _text_parts(text: str, style: str, gutter: Span, fill: str = "") -> Iterable[Part]:
    return (PlainText(piece, style, gutter, fill=fill) for piece in split_text(text))


class TranscriptItem:
    """One thing in the transcript. It builds its parts only when it comes into view, and then keeps them."""

    foldable = False
    # Whether the item is unfolded.
    open = False
    # Whether the user has chosen it as the item that Ctrl+O folds or unfolds.
    marked = False
    # Whether a blank line goes above the item.
    gap_above = True
    _parts: list[Part] | None = None
    _search_text: str | None = None

    @property
    def parts(self) -> list[Part]:
        """The parts to draw. There is always at least one."""
        if self._parts is None:
            parts: list[Part] = [Blank()] if self.gap_above else []
            parts += self.build_parts()
            self._parts = parts or [Blank()]
        return self._parts

    @property
    def search_text(self) -> str:
        """The text of all the parts that it has when unfolded, in lower case and joined by `PART_END`."""
        if self._search_text is None:
            was_open = self.open
            self.open = True
            text = PART_END.join(map(searchable_text, self.build_parts()))
            self.open = was_open
            self._search_text = PART_END + text if self.gap_above else text
        return self._search_text

    @property
    def heading_index(self) -> int:
        """The index of its first part, after any blank line."""
        return 1 if self.gap_above else 0

    @property
    def heading(self) -> str:
        """The searchable text of its first part, which shows even when it is folded."""
        return searchable_text(self.parts[self.heading_index])

    def invalidate(self) -> None:
        """Forget the parts, so that they are built again."""
        self._parts = self._search_text = None

    def show_only(self, part: Part) -> None:
        """Show one part in place of those that couldn't be built."""
        self._parts = [Blank(), part]
        self._search_text = ""

    def build_parts(self) -> Iterable[Part]:
        raise NotImplementedError

    def estimated_height(self) -> int:
        """A rough number of lines. Only the scroll bar uses it."""
        return 2

    def _fold_arrow(self) -> Span:
        return (" ▾" if self.open else " ▸", "key" if self.marked else "faint")

    def _fold_label(self, text: str, style: str) -> Span:
        """The text before the fold arrow. It is highlighted while the item is marked."""
        return (f"[{text}]", "key") if self.marked else (text, style)

    def _more_row(self, description: str) -> Row:
        """The last line of a shortened item, which says how much there is in all."""
        return Row((("  ", ""), self._fold_label(f"… {description}", "muted"), self._fold_arrow()))


class StaticItem(TranscriptItem):
    """A fixed list of parts, such as the welcome text or a dialog's preview."""

    gap_above = False

    def __init__(self, parts: Iterable[Part]) -> None:
        self._fixed_parts = list(parts)

    def build_parts(self) -> Iterable[Part]:
        return self._fixed_parts

    def estimated_height(self) -> int:
        return 20 * len(self._fixed_parts)


class NoticeItem(TranscriptItem):
    """A message from Otto, after a symbol. It never folds, as it may say why something went wrong."""

    def __init__(self, text: str, symbol: str = "!", style: str = "warning") -> None:
        self.text = text
        self._symbol = symbol
        self._style = style

    def build_parts(self) -> Iterable[Part]:
        for index, piece in enumerate(split_text(self.text)):
            symbol = (f"{self._symbol} ", self._style) if index == 0 else None
            yield PlainText(piece, self._style, gutter=("  ", ""), first_gutter=symbol)


class PromptItem(TranscriptItem):
    """A message from the user. `turn` is the turn that it starts, or None for a message sent during one."""

    def __init__(self, text: str, turn: int | None = None) -> None:
        self.text = text
        self.turn = turn
        self.foldable = _estimated_lines(text) > _MAX_UNFOLDED_PROMPT_LINES

    def build_parts(self) -> Iterable[Part]:
        text = self.text.strip("\n")
        if self.foldable and not self.open:
            text = "\n".join(text[: _FOLDED_LINES * 100].split("\n")[:_FOLDED_LINES])
        yield from _text_parts(text, "", ("▌ ", "primary"), fill="prompt")
        if self.foldable:
            lines = plural(len(self.text.splitlines()), "line")
            yield self._more_row(f"{lines}, {len(self.text):,} characters")

    def estimated_height(self) -> int:
        if self.foldable and not self.open:
            return 1 + _FOLDED_LINES
        return 1 + _estimated_lines(self.text)


class AnswerItem(TranscriptItem):
    """The model's answer, as Markdown. While it streams, only the new text is split into parts."""

    rejected = False

    def __init__(self, text: str = "") -> None:
        self._chunks = [text]
        self._chunks_split = 0
        self._splitter: MarkdownSplitter | None = None
        self._line_count = _estimated_lines(text)

    @property
    def text(self) -> str:
        return "".join(self._chunks)

    def extend(self, text: str) -> None:
        self._chunks.append(text)
        self._line_count += text.count("\n")

    def build_parts(self) -> Iterable[Part]:
        self._splitter = self._splitter or MarkdownSplitter()
        self._splitter.feed("".join(self._chunks[self._chunks_split :]))
        self._chunks_split = len(self._chunks)
        if self.rejected:
            return [Row((("✗ This answer was rejected", "error"),)), *self._splitter.parts()]
        return self._splitter.parts()

    def estimated_height(self) -> int:
        return self._line_count + 1


class ThoughtItem(TranscriptItem):
    """The model's thinking: one line that unfolds to the text."""

    foldable = True

    def __init__(self, text: str = "", *, is_streaming: bool = False) -> None:
        self.text = text
        self._title = "Thinking" if is_streaming else "Thought"

    def extend(self, text: str) -> None:
        self.text += text

    def build_parts(self) -> Iterable[Part]:
        yield Row((("∴ ", "secondary"), self._fold_label(self._title, "muted"), self._fold_arrow()))
        if self.open:
            yield from _text_parts(self.text.strip(), "thought", _OUTPUT_GUTTER)

    def estimated_height(self) -> int:
        return 2 + _estimated_lines(self.text) if self.open else 2


class CallItemResult(NamedTuple):
    """How a call ended, as its heading shows it."""

    outcome: str
    summary: str = ""
    seconds: float | None = None


class CallItem(TranscriptItem):
    """A tool call: one line that unfolds to its input and output. An edit shows its diff instead."""

    foldable = True
    # Whether the end of the output stays visible while the finished call is folded.
    show_output_tail = False
    # Who made the call, such as "judge". It is None for the main conversation.
    job: str | None = None
    # The key that a receipt uses to cite this call.
    step_key: StepKey | None = None

    def __init__(self, name: str, target: str, arguments: Mapping[str, object] | None = None) -> None:
        self.name = name
        self.target = target
        self.arguments = arguments or {}
        self.output = ""
        self.diff = ""
        # The result is None while the call runs.
        self.result: CallItemResult | None = None
        # For a `delegate` call, the calls that the delegate made.
        self.children: list[CallItem] = []

    def extend(self, text: str) -> None:
        """Add live output."""
        self.output = (self.output + text)[-LIVE_OUTPUT_CHARS:]

    def finish(self, result: CallItemResult, output: str, diff: str = "") -> None:
        self.result = result
        self.output = output
        self.diff = diff
        if diff and not self._has_long_diff():
            self.open = True

    def build_parts(self) -> Iterable[Part]:
        yield self._heading_row()
        yield from self._child_parts()
        if self.open and self.diff:
            yield from diff_parts(self.diff, PurePath(self.target).name, indent=2)
        elif self.open:
            yield from self._input_and_output()
        elif self._has_long_diff():
            first_lines = "\n".join(self.diff[:4000].split("\n")[:_FOLDED_LINES])
            yield from diff_parts(first_lines, PurePath(self.target).name, indent=2)
            yield self._more_row(plural(len(self.diff.splitlines()), "line") + " in all")
        elif (self.show_output_tail or not self.result) and self.output.strip():
            for line in self.output.rstrip("\n").split("\n")[-_OUTPUT_TAIL_LINES:]:
                yield Row((_OUTPUT_GUTTER,), (line[-1000:], "muted"))
            if self.result:
                yield self._more_row(plural(len(self.output.splitlines()), "line") + " in all")

    def estimated_height(self) -> int:
        return 1 + _estimated_lines(self.diff or self.output) if self.open else 1

    def _has_long_diff(self) -> bool:
        return _estimated_lines(self.diff) > _MAX_UNFOLDED_DIFF_LINES

    def _input_and_output(self) -> Iterable[Part]:
        if call_input := input_to_show(self.name, self.arguments):
            for piece in split_text(visible(call_input.text)):
                yield CodeBlock(piece, call_input.language, indent=2)
        yield from _text_parts(self.output.rstrip("\n") or "(no output)", "muted", _OUTPUT_GUTTER)

    def _child_parts(self) -> Iterable[Part]:
        if self.open:
            for child in self.children:
                yield child._child_heading_row()
                yield from child._child_details()
        elif not self.result:
            for child in self.children[-_LATEST_CHILD_CALLS:]:
                yield child._child_heading_row()

    def _child_heading_row(self) -> Row:
        """The heading of a call that a delegate made. It is indented, and has no fold arrow."""
        heading = self._heading_row()
        symbol, name, *_ = heading.left
        return Row((("  ", ""), symbol, name, (" ", "")), heading.middle, heading.right)

    def _child_details(self) -> Iterable[Part]:
        if self.diff:
            yield from diff_parts(self.diff, PurePath(self.target).name, indent=4)
        elif self.output.strip():
            lines = self.output.rstrip("\n").split("\n")
            for line in lines[:_MAX_CHILD_OUTPUT_LINES]:
                yield Row((_CHILD_OUTPUT_GUTTER,), (line[:1000], "muted"))
            if len(lines) > _MAX_CHILD_OUTPUT_LINES:
                yield Row((_CHILD_OUTPUT_GUTTER,), (f"… {plural(len(lines), 'line')} in all", "muted"))

    def _heading_row(self) -> Row:
        status: list[Span] = []
        if result := self.result:
            symbol, tone = _SYMBOL_AND_TONE_BY_OUTCOME.get(result.outcome, ("✗", "error"))
            summary = one_line(result.summary) or result.outcome
            status.append((summary, "muted" if result.outcome == "ok" else tone))
            if result.seconds is not None:
                status.append((f" · {duration(result.seconds)}", "muted"))
        else:
            symbol = "●"
            tone = "primary"
            if self.children:
                status.append((f"{plural(len(self.children), 'step')} · ", "muted"))
            status.append(("running", "primary"))
        name = f"{self.job}: {display_name(self.name)}" if self.job else display_name(self.name)
        label = self._fold_label(one_line(name, 40), "bold")
        target = one_line(display_target(self.name, self.target, self.arguments), 400)
        return Row(
            ((f"{symbol} ", tone), label, self._fold_arrow(), (" ", "")), (target, "muted"), tuple(status)
        )
