"""Printing Markdown as it streams. Each block is printed once, when no later text can change it."""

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
_LIST_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)]) ")
# A block is printed once it has this many lines, even if it has not ended.
_MAX_BLOCK_LINES = 200
# Code is printed at the first blank line after this many lines, so that a long block appears as it streams.
_MIN_CODE_LINES = 20
# A longer block of prose is printed as it is, without being parsed as Markdown.
_MAX_PARSED_CHARS = 20_000


class _LeftAlignedHeading(Heading):
    """A heading that is never centred."""

    LEVEL_ALIGN = {**Heading.LEVEL_ALIGN, "h1": "left"}  # noqa: RUF012


class _WrappingTable(TableElement):
    """A table that wraps a long word, where Rich would cut it short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for drawing in super().__rich_console__(console, options):
            if isinstance(drawing, Table):
                for column in drawing.columns:
                    column.overflow = "fold"
            yield drawing


class _BlockMarkdown(Markdown):
    """Rich's Markdown, set up to draw one block at a time."""

    elements = Markdown.elements | {"heading_open": _LeftAlignedHeading, "table_open": _WrappingTable}

    def __init__(self) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        # HTML is off because Rich drops HTML tags, and would drop the <int> of List<int> too. Reference links
        # are off because their definition may be in another block.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
        self._parser = parser.disable("reference")

    def with_source(self, source: str) -> "_BlockMarkdown":
        """Parse a new block. The object is reused, as making a parser costs more than parsing a block."""
        self.parsed = self._parser.parse(source)
        return self


class MarkdownStream:
    """Prints one Markdown text that arrives in pieces. The output doesn't depend on how it was split."""

    def __init__(self, printer: Printer) -> None:
        self.has_printed = False
        self._printer = printer
        # The whole lines of the block that isn't printed yet, and the text after the last newline.
        self._block_lines: list[str] = []
        self._partial_line = ""
        self._needs_gap = True
        # Inside a code block, these describe its opening fence.
        self._fence = ""
        self._fence_indent = 0
        self._language = ""

    @cached_property
    def _markdown(self) -> _BlockMarkdown:
        return _BlockMarkdown()

    def feed(self, text: str) -> None:
        if "\n" not in text:
            self._partial_line += text
            return
        *whole_lines, self._partial_line = (self._partial_line + text).split("\n")
        for line in whole_lines:
            self._add_line(printable(line))

    def finish(self) -> None:
        """Print whatever is left."""
        if self._partial_line.strip():
            self._add_line(printable(self._partial_line))
        self._partial_line = ""
        self._print_block()

    def unprinted_lines(self, max_lines: int) -> Iterator[str]:
        """The last lines of the text that isn't printed yet."""
        yield from self._block_lines[-max_lines:]
        if self._partial_line:
            yield printable(self._partial_line[-4000:])

    def _add_line(self, line: str) -> None:
        is_blank = not line.strip()
        indent = len(line) - len(line.lstrip())
        if self._printer.plain:
            if self.has_printed or not is_blank:
                self._printer.print_text(line)
                self.has_printed = True
        elif self._fence:
            self._add_code_line(line, indent)
        elif fence := _FENCE.match(line):
            self._print_block()
            self._fence, self._language = fence.groups()
            self._fence_indent = indent
            self._needs_gap = True
        elif not is_blank:
            self._add_prose_line(line, indent)
        elif self._block_lines and _LIST_ITEM.match(self._block_lines[0]):
            # The list item may continue with an indented paragraph.
            self._block_lines.append("")
        else:
            self._print_block()
            self._needs_gap = True

    def _add_code_line(self, line: str, indent: int) -> None:
        stripped = line.strip()
        is_fence = stripped.startswith(self._fence) and not stripped.strip(self._fence[0])
        if is_fence and indent < self._fence_indent + 4:
            self._print_block()
            self._fence = ""
            self._needs_gap = True
            return
        self._block_lines.append(line)
        if len(self._block_lines) >= (_MAX_BLOCK_LINES if stripped else _MIN_CODE_LINES):
            self._print_block()

    def _add_prose_line(self, line: str, indent: int) -> None:
        follows_blank_line = bool(self._block_lines) and not self._block_lines[-1]
        if follows_blank_line and not indent:
            self._print_block()
            self._needs_gap = True
        elif _LIST_ITEM.match(line) or len(self._block_lines) >= _MAX_BLOCK_LINES:
            self._print_block()
        self._block_lines.append(line)

    def _print_block(self) -> None:
        if not self._block_lines:
            return
        if self._needs_gap:
            self._printer.print_gap()
        source = "\n".join(self._block_lines)
        self._block_lines = []
        self._needs_gap = False
        self.has_printed = True
        if self._fence:
            self._printer.print_code(f"{source}\n", self._language)
        elif len(source) > _MAX_PARSED_CHARS:
            self._printer.print_text(source)
        else:
            self._printer.print_drawing(self._markdown.with_source(source))
