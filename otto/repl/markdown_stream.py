"""Streamed Markdown. A block is printed once, when nothing that follows can change it."""

import re
from collections.abc import Iterator
from functools import cached_property

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Heading, Markdown, TableElement
from rich.table import Table

from otto.core.text import printable
from otto.repl.printer import Printer

_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,}) *([^\s`]*)")
_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)]) ")
_MOST_LINES = 200
_CODE_LINES = 20
_MOST_PARSED = 20_000


class _Heading(Heading):
    LEVEL_ALIGN = {**Heading.LEVEL_ALIGN, "h1": "left"}  # noqa: RUF012


class _Table(TableElement):
    """Rich would cut a long word short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for drawing in super().__rich_console__(console, options):
            for column in drawing.columns if isinstance(drawing, Table) else ():
                column.overflow = "fold"
            yield drawing


class _Markdown(Markdown):
    elements = Markdown.elements | {"heading_open": _Heading, "table_open": _Table}

    def __init__(self) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        # Rich drops HTML, and with it the <int> of List<int>. A link's definition may be in another block.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
        self._parser = parser.disable("reference")

    def of(self, source: str) -> "_Markdown":
        """Making a parser costs more than parsing a block, so one serves them all."""
        self.parsed = self._parser.parse(source)
        return self


class MarkdownStream:
    """What is printed doesn't depend on how the text was cut into deltas."""

    def __init__(self, page: Printer) -> None:
        self._page = page
        self.has_printed = False
        self._pieces: list[str] = []
        self._lines: list[str] = []
        self._partial = self._fence = self._language = ""
        self._indent = 0
        self._gap = True

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @cached_property
    def _markdown(self) -> _Markdown:
        return _Markdown()

    def feed(self, text: str) -> None:
        self._pieces.append(text)
        first, *rest = text.split("\n")
        self._partial += first
        for line in rest:
            self._add(printable(self._partial))
            self._partial = line

    def finish(self) -> None:
        if self._partial.strip():
            self._add(printable(self._partial))
        self._partial = ""
        self._close()

    def unprinted_lines(self, most: int) -> Iterator[str]:
        """The end of what isn't printed yet."""
        yield from self._lines[-most:]
        if self._partial:
            yield printable(self._partial[-4000:])

    def _add(self, line: str) -> None:
        bare, indent = line.strip(), len(line) - len(line.lstrip())
        if self._page.plain:
            if bare or self.has_printed:
                self._page.print_text(line)
                self.has_printed = True
        elif self._fence:
            if bare.startswith(self._fence) and not bare.strip(self._fence[0]) and indent < self._indent + 4:
                self._close()
                self._fence, self._gap = "", True
            else:
                self._lines.append(line)
                if len(self._lines) >= (_MOST_LINES if bare else _CODE_LINES):
                    self._close()
        elif fence := _FENCE.match(line):
            self._close()
            self._fence, self._language, self._indent, self._gap = fence[1], fence[2], indent, True
        elif not bare:
            # An item's next paragraph may follow, indented.
            if self._lines and _ITEM.match(self._lines[0]):
                self._lines.append("")
            else:
                self._close()
                self._gap = True
        else:
            ended = bool(self._lines) and not self._lines[-1] and not indent
            if ended or _ITEM.match(line) or len(self._lines) >= _MOST_LINES:
                self._close()
                self._gap = self._gap or ended
            self._lines.append(line)

    def _close(self) -> None:
        if not self._lines:
            return
        if self._gap:
            self._page.print_gap()
        source, self._lines, self._gap, self.has_printed = "\n".join(self._lines), [], False, True
        if self._fence:
            self._page.print_code(f"{source}\n", self._language)
        elif len(source) > _MOST_PARSED:
            self._page.print_text(source)
        else:
            self._page.print_drawing(self._markdown.of(source))
