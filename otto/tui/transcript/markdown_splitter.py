"""Cutting streamed Markdown into parts, so that finished ones are never parsed or drawn again."""

import re

from otto.tui.transcript.parts import MAX_PART_CHARS, MAX_PART_LINES, Blank, CodeBlock, MarkdownBlock, Part

_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,}) *([^\s`]*)")
_LIST_ITEM = re.compile(r" *(?:[-*+]|\d{1,9}[.)])(?: |$)")
_TABLE_RULE = re.compile(r"[ |:-]*\|[ |:-]*")
_CODE_LINES = 20


class MarkdownSplitter:
    """The parts depend only on the text, not on how it was cut into deltas."""

    def __init__(self) -> None:
        self._done: list[Part] = []
        self._lines: list[str] = []
        self._size = 0
        self._partial = ""
        self._fence = ""
        self._language = ""
        self._indent = 0
        self._in_list = False
        self._gap = False

    def feed(self, text: str) -> None:
        *whole, partial = (self._partial + text).split("\n")
        for line in whole:
            self._add(self._shortened(line).rstrip("\r"))
        self._partial = self._shortened(partial)

    def parts(self) -> list[Part]:
        """What it would give if the text ended here."""
        tail = MarkdownSplitter()
        vars(tail).update(vars(self), _done=self._done[-1:], _lines=list(self._lines))
        # A closing fence that is still arriving would flicker as a line of code.
        if self._partial.strip(" " + self._fence[:1]):
            tail._add(self._partial)
        tail._close()
        return self._done[:-1] + tail._done

    def _shortened(self, line: str) -> str:
        start = 0
        while len(line) - start > MAX_PART_CHARS:
            end = line.rfind(" ", start + 1, start + MAX_PART_CHARS) + 1 or start + MAX_PART_CHARS
            self._add(line[start:end])
            start = end
        return line[start:]

    def _add(self, line: str) -> None:
        stripped = line.strip()
        indent = len(line) - len(line.lstrip(" "))
        if self._fence:
            self._add_code(line, stripped, indent)
        elif not stripped:
            self._close()
            self._gap = True
        elif fence := _FENCE.match(line):
            self._close()
            self._fence, self._language, self._indent = fence[2], fence[3].lower(), indent
            self._gap = self._gap or not indent
        elif (item := _LIST_ITEM.match(line)) and _FENCE.match(line, item.end()):
            self._add_prose(item[0], indent)
            self._add(" " * item.end() + line[item.end() :])
        else:
            self._add_prose(line, indent)

    def _add_prose(self, line: str, indent: int) -> None:
        item = bool(_LIST_ITEM.match(line)) and (self._in_list or indent < 4)
        if item:
            self._close()
        elif len(self._lines) >= MAX_PART_LINES or self._size >= MAX_PART_CHARS:
            header = self._lines[:2]
            self._close()
            if header[1:] and _TABLE_RULE.fullmatch(header[1]):
                self._lines = header
        if not self._lines:
            self._in_list = item or (self._in_list and indent > 0)
            # On its own, a nested item's indentation would make it a code block.
            self._indent = indent if self._in_list else 0
        self._keep(line, indent)

    def _add_code(self, line: str, stripped: str, indent: int) -> None:
        if (
            stripped.startswith(self._fence)
            and not stripped.strip(self._fence[0])
            and indent < self._indent + 4
        ):
            self._close()
            self._fence, self._gap = "", not self._indent
            return
        self._keep(line, indent)
        full = len(self._lines) >= MAX_PART_LINES or self._size >= MAX_PART_CHARS
        if full or (len(self._lines) >= _CODE_LINES and not stripped and self._between_strings()):
            self._close()

    def _between_strings(self) -> bool:
        """Each part is highlighted alone, so a cut inside a long string or comment would miscolour."""
        code = "\n".join(self._lines)
        unclosed = any(code.count(quote) % 2 for quote in ('"""', "'''", "`"))
        return not unclosed and code.count("/*") <= code.count("*/")

    def _keep(self, line: str, indent: int) -> None:
        self._lines.append(line[min(indent, self._indent) :])
        self._size += len(line)

    def _close(self) -> None:
        if not self._lines:
            return
        if self._gap and self._done:
            self._done.append(Blank())
        source = "\n".join(self._lines)
        self._done.append(
            CodeBlock(source, self._language, self._indent)
            if self._fence
            else MarkdownBlock(source, self._indent)
        )
        self._lines, self._size, self._gap = [], 0, False
