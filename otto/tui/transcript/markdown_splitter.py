"""Cutting Markdown into parts as it streams, so that finished parts are never parsed or drawn again.

A part is a small piece that is drawn on its own, such as a paragraph or a list item. See `parts.py`.
"""

import re

from otto.tui.transcript.parts import MAX_PART_CHARS, MAX_PART_LINES, Blank, CodeBlock, MarkdownBlock, Part

_FENCE = re.compile(r" *(?P<fence>`{3,}(?=[^`]*$)|~{3,}) *(?P<language>[^\s`]*)")
_LIST_MARKER = re.compile(r" *(?:[-*+]|\d{1,9}[.)])(?: |$)")
_TABLE_RULE = re.compile(r"[ |:-]*\|[ |:-]*")
# After this many lines, a code part ends at the next blank line where that is safe.
_MIN_CODE_LINES = 20


class MarkdownSplitter:
    """Splits one Markdown text into parts.

    The result doesn't depend on how the text was divided between calls of `feed`.
    """

    def __init__(self) -> None:
        self._finished_parts: list[Part] = []
        # The text after the last newline.
        self._partial_line = ""
        # The part that is being collected.
        self._lines: list[str] = []
        self._char_count = 0
        self._indent = 0
        self._needs_gap = False
        self._in_list = False
        # Inside a code block, these come from its opening fence.
        self._fence = ""
        self._language = ""

    def feed(self, text: str) -> None:
        *whole_lines, partial_line = (self._partial_line + text).split("\n")
        for line in whole_lines:
            self._add_line(self._add_all_but_last_piece(line).rstrip("\r"))
        self._partial_line = self._add_all_but_last_piece(partial_line)

    def parts(self) -> list[Part]:
        """Return the parts as they would be if the text ended here."""
        # The unfinished part is finished in a copy of this splitter, so that the original can take more text.
        # The copy gets only the last finished part, which is enough to show that the unfinished part isn't
        # the first.
        copy = MarkdownSplitter()
        vars(copy).update(vars(self), _finished_parts=self._finished_parts[-1:], _lines=list(self._lines))
        # A closing fence that is still arriving would flicker as a line of code.
        if self._partial_line.strip(" " + self._fence[:1]):
            copy._add_line(self._partial_line)
        copy._finish_part()
        return self._finished_parts[:-1] + copy._finished_parts

    def _add_all_but_last_piece(self, line: str) -> str:
        """Cut a line that is too long for a part into pieces, at spaces if possible.

        Add every piece but the last, and return the last.
        """
        start = 0
        while len(line) - start > MAX_PART_CHARS:
            last_space = line.rfind(" ", start + 1, start + MAX_PART_CHARS)
            end = last_space + 1 if last_space >= 0 else start + MAX_PART_CHARS
            self._add_line(line[start:end])
            start = end
        return line[start:]

    def _add_line(self, line: str) -> None:
        indent = len(line) - len(line.lstrip(" "))
        if self._fence:
            self._add_code_line(line, indent)
        elif not line.strip():
            self._finish_part()
            self._needs_gap = True
        elif fence := _FENCE.match(line):
            self._finish_part()
            self._fence = fence["fence"]
            self._language = fence["language"].lower()
            self._indent = indent
            self._needs_gap = self._needs_gap or indent == 0
        else:
            marker = _LIST_MARKER.match(line)
            if marker and _FENCE.match(line, marker.end()):
                # A code block opens on a list item's own line. The marker and the fence get a line each.
                self._add_prose_line(marker[0], indent, has_list_marker=True)
                self._add_line(" " * marker.end() + line[marker.end() :])
            else:
                self._add_prose_line(line, indent, has_list_marker=marker is not None)

    def _add_prose_line(self, line: str, indent: int, *, has_list_marker: bool) -> None:
        starts_list_item = has_list_marker and (self._in_list or indent < 4)
        if starts_list_item:
            self._finish_part()
        elif self._is_part_full():
            first_two_lines = self._lines[:2]
            self._finish_part()
            # A table that goes on in the next part needs its header again.
            if len(first_two_lines) == 2 and _TABLE_RULE.fullmatch(first_two_lines[1]):
                self._lines = first_two_lines
        if not self._lines:
            self._in_list = starts_list_item or (self._in_list and indent > 0)
            # Parsed alone, a nested item's indentation would make it a code block, so the indentation is
            # removed and stored separately.
            self._indent = indent if self._in_list else 0
        self._append(line, indent)

    def _add_code_line(self, line: str, indent: int) -> None:
        stripped = line.strip()
        is_fence = stripped.startswith(self._fence) and not stripped.strip(self._fence[0])
        if is_fence and indent < self._indent + 4:
            self._finish_part()
            self._fence = ""
            self._needs_gap = self._indent == 0
            return
        self._append(line, indent)
        could_end_here = not stripped and len(self._lines) >= _MIN_CODE_LINES
        if self._is_part_full() or (could_end_here and not self._is_inside_string_or_comment()):
            self._finish_part()

    def _is_part_full(self) -> bool:
        return len(self._lines) >= MAX_PART_LINES or self._char_count >= MAX_PART_CHARS

    def _is_inside_string_or_comment(self) -> bool:
        """Whether the code ends inside a string or a comment.

        Each part is highlighted alone, so a cut there would get wrong colours.
        """
        code = "\n".join(self._lines)
        has_open_string = any(code.count(quote) % 2 for quote in ('"""', "'''", "`"))
        return has_open_string or code.count("/*") > code.count("*/")

    def _append(self, line: str, indent: int) -> None:
        self._lines.append(line[min(indent, self._indent) :])
        self._char_count += len(line)

    def _finish_part(self) -> None:
        if not self._lines:
            return
        if self._needs_gap and self._finished_parts:
            self._finished_parts.append(Blank())
        source = "\n".join(self._lines)
        if self._fence:
            self._finished_parts.append(CodeBlock(source, self._language, self._indent))
        else:
            self._finished_parts.append(MarkdownBlock(source, self._indent))
        self._lines = []
        self._char_count = 0
        self._needs_gap = False
