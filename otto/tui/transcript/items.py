"""The things in a transcript. Each works out its parts only when it comes into view."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from otto.core.events import LIVE_OUTPUT_CHARS, Event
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

PROMPT_LINES = 12
DIFF_LINES = 24
LIVE_LINES = 5
LIVE_CHILDREN = 3
CHILD_LINES = 6

_OUTPUT = ("  │ ", "faint")
_CHILD_OUTPUT = ("    │ ", "faint")
_MARKS = {
    "ok": ("✓", "success"),
    "error": ("✗", "error"),
    "denied": ("⊘", "warning"),
    "held": ("‖", "warning"),
    "interrupted": ("■", "warning"),
}


def _lines(text: str) -> int:
    return text.count("\n") + len(text) // 100 + 1


def _plain(text: str, style: str, gutter: Span, fill: str = "") -> Iterable[Part]:
    return (PlainText(run, style, gutter, fill=fill) for run in split_text(text))


class TranscriptItem:
    """`gap` puts a blank line above. `marked` shows that the fold key acts here."""

    foldable = False
    open = False
    marked = False
    gap_above = True
    _parts: list[Part] | None = None
    _words: str | None = None

    @property
    def parts(self) -> list[Part]:
        if self._parts is None:
            self._parts = [*([Blank()] if self.gap_above else []), *self.build_parts()] or [Blank()]
        return self._parts

    @property
    def search_text(self) -> str:
        """The text of each part that it has when unfolded."""
        if self._words is None:
            was, self.open = self.open, True
            self._words = PART_END * self.gap_above + PART_END.join(map(searchable_text, self.build_parts()))
            self.open = was
        return self._words

    @property
    def heading(self) -> str:
        return searchable_text(self.parts[self.gap_above])

    def invalidate(self) -> None:
        self._parts = self._words = None

    def show_only(self, part: Part) -> None:
        self._parts, self._words = [Blank(), part], ""

    def build_parts(self) -> Iterable[Part]:
        raise NotImplementedError

    def estimated_height(self) -> int:
        """A rough height, for the scroll bar alone."""
        return 2

    def _fold_arrow(self) -> Span:
        return (f" {'▾' if self.open else '▸'}", "key" if self.marked else "faint")

    def _fold_label(self, text: str, style: str) -> Span:
        return (f"[{text}]", "key") if self.marked else (text, style)

    def _more_row(self, what: str) -> Row:
        return Row((("  ", ""), self._fold_label(f"… {what}", "muted"), self._fold_arrow()))


class StaticItem(TranscriptItem):
    def __init__(self, parts: Iterable[Part]) -> None:
        self._fixed = list(parts)
        self.gap_above = False

    def build_parts(self) -> Iterable[Part]:
        return self._fixed

    def estimated_height(self) -> int:
        return 20 * len(self._fixed)


class NoticeItem(TranscriptItem):
    """Never folded: it says why something went wrong."""

    def __init__(self, text: str, symbol: str = "!", style: str = "warning") -> None:
        self.text, self._mark, self._style = text, symbol, style

    def build_parts(self) -> Iterable[Part]:
        for index, run in enumerate(split_text(self.text)):
            yield PlainText(run, self._style, ("  ", ""), None if index else (f"{self._mark} ", self._style))


class PromptItem(TranscriptItem):
    """Steering starts no turn, so it has no `turn`."""

    def __init__(self, text: str, turn: int | None = None) -> None:
        self.text, self.turn = text, turn
        self.foldable = _lines(text) > PROMPT_LINES * 2

    def build_parts(self) -> Iterable[Part]:
        text = self.text.strip("\n")
        if self.foldable and not self.open:
            text = "\n".join(text[: PROMPT_LINES * 100].split("\n")[:PROMPT_LINES])
        yield from _plain(text, "", ("▌ ", "primary"), "prompt")
        if self.foldable:
            yield self._more_row(
                f"{plural(len(self.text.splitlines()), 'line')}, {len(self.text):,} characters"
            )

    def estimated_height(self) -> int:
        return 1 + (PROMPT_LINES if self.foldable and not self.open else _lines(self.text))


class AnswerItem(TranscriptItem):
    rejected = False

    def __init__(self, text: str = "") -> None:
        self._chunks = [text]
        self._fed = 0
        self._splitter: MarkdownSplitter | None = None
        self._weight = _lines(text)

    @property
    def text(self) -> str:
        return "".join(self._chunks)

    def extend(self, text: str) -> None:
        self._chunks.append(text)
        self._weight += text.count("\n")

    def build_parts(self) -> Iterable[Part]:
        self._splitter = self._splitter or MarkdownSplitter()
        self._splitter.feed("".join(self._chunks[self._fed :]))
        self._fed = len(self._chunks)
        banner = [Row((("✗ This answer was rejected", "error"),))] if self.rejected else []
        return [*banner, *self._splitter.parts()]

    def estimated_height(self) -> int:
        return self._weight + 1


class ThoughtItem(TranscriptItem):
    foldable = True

    def __init__(self, text: str = "", live: bool = False) -> None:
        self.text = text
        self.live = live

    def extend(self, text: str) -> None:
        self.text += text

    def build_parts(self) -> Iterable[Part]:
        text = self.text.strip()
        yield Row(
            (
                ("∴ ", "secondary"),
                self._fold_label("Thinking" if self.live else "Thought", "muted"),
                self._fold_arrow(),
            )
        )
        if self.open:
            yield from _plain(text, "thought", _OUTPUT)

    def estimated_height(self) -> int:
        return 2 + (_lines(self.text) if self.open else 0)


class CallItem(TranscriptItem):
    """A tool call: one line that unfolds to its output. An edit shows its diff.

    `job` says who made it, if not the worker. `children` are the calls of a delegate.
    With `preview`, the end of its output shows even when it is folded.
    """

    foldable = True
    show_output_tail = False
    job: str | None = None
    step_key: StepKey | None = None

    def __init__(self, name: str, target: str, arguments: Mapping[str, Any] | None = None) -> None:
        self.name = name
        self.arguments = arguments or {}
        self.target = target
        self.output = ""
        self.result: Event | None = None
        self.children: list[CallItem] = []

    def extend(self, text: str) -> None:
        self.output = (self.output + text)[-LIVE_OUTPUT_CHARS:]

    def finish(self, result: Event) -> None:
        self.result, self.output = result, result["text"]
        self.open = self.open or (bool(result["diff"]) and not self._long_diff())

    def build_parts(self) -> Iterable[Part]:
        yield self._header()
        yield from self._children()
        diff = self.result and self.result["diff"]
        language = PurePath(self.target).name if diff else ""
        if diff and self.open:
            yield from diff_parts(diff, language, 2)
        elif diff and self._long_diff():
            yield from diff_parts("\n".join(diff[:4000].split("\n")[: DIFF_LINES // 2]), language, 2)
            yield self._more_row(plural(len(diff.splitlines()), "line") + " in all")
        elif self.open:
            source, language = input_to_show(self.name, self.arguments)
            if source:
                yield from (CodeBlock(run, language, 2) for run in split_text(visible(source)))
            yield from _plain(self.output.rstrip("\n") or "(no output)", "muted", _OUTPUT)
        elif (self.show_output_tail or not self.result) and self.output.strip():
            tail = self.output.rstrip("\n").split("\n")[-LIVE_LINES:]
            yield from (Row((_OUTPUT,), (line[-1000:], "muted")) for line in tail)
            if self.result:
                yield self._more_row(plural(len(self.output.splitlines()), "line") + " in all")

    def estimated_height(self) -> int:
        return 1 + (_lines((self.result and self.result["diff"]) or self.output) if self.open else 0)

    def _children(self) -> Iterable[Part]:
        running = () if self.result else self.children[-LIVE_CHILDREN:]
        for child in self.children if self.open else running:
            header = child._header()
            yield Row((("  ", ""), *header.left[:2], (" ", "")), header.middle, header.right)
            if self.open and child.result and child.result["diff"]:
                yield from diff_parts(child.result["diff"], PurePath(child.target).name, 4)
            elif self.open and child.output.strip():
                lines = child.output.rstrip("\n").split("\n")
                yield from (Row((_CHILD_OUTPUT,), (line[:1000], "muted")) for line in lines[:CHILD_LINES])
                if len(lines) > CHILD_LINES:
                    yield Row((_CHILD_OUTPUT,), (f"… {plural(len(lines), 'line')} in all", "muted"))

    def _long_diff(self) -> bool:
        return bool(self.result and self.result["diff"] and _lines(self.result["diff"]) > DIFF_LINES * 2)

    def _header(self) -> Row:
        result = self.result
        mark, color = _MARKS.get(result["outcome"], _MARKS["error"]) if result else ("●", "primary")
        right: list[Span] = [("running", "primary")]
        if result:
            right = [(one_line(result["summary"]) or result["outcome"], "muted" if result["ok"] else color)]
            if result["seconds"] is not None:
                right.append((f" · {duration(result['seconds'])}", "muted"))
        if self.children and not result:
            right.insert(0, (f"{plural(len(self.children), 'step')} · ", "muted"))
        name = f"{self.job}: " * bool(self.job) + display_name(self.name)
        left = (
            (f"{mark} ", color),
            self._fold_label(one_line(name, 40), "bold"),
            self._fold_arrow(),
            (" ", ""),
        )
        target = display_target(self.name, self.target, self.arguments)
        return Row(left, (one_line(target, 400), "muted"), tuple(right))
