"""The `read_file` tool: read a text file with line numbers, one page at a time."""

from typing import TYPE_CHECKING

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.seen_versions import partly_seen
from otto.core.text import byte_size, plural
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.base import NOTE_BYTES, FileTool, field, reporting_os_errors, rows_that_fit, schema

if TYPE_CHECKING:
    from otto.files.excerpts import Excerpt

_IMAGE = "an image"
# Files that are refused by their name alone, besides images.
_SUFFIXES_BY_KIND = {
    "a PDF document": ".pdf",
    "an office document": ".docx .xlsx .pptx .odt .ods",
    "an archive": ".zip .gz .tgz .bz2 .xz .zst .7z .tar .jar .whl",
    "an audio or video file": ".mp3 .wav .flac .ogg .mp4 .mov .mkv .webm",
    "compiled code": ".exe .dll .so .dylib .pyc .class .wasm",
}


class ReadFile(FileTool):
    """Returns a range of lines, and records how much of the file the model has now seen.

    `write_file` uses that record to refuse to replace content that the model hasn't read.
    """

    spec = ToolSpec(
        "read_file",
        "Read a text file, a long one in pages. Each line comes after its number and a tab. "
        "Paths are relative to the workspace.",
        schema(
            {"path": field("string")},
            {
                "start_line": field("integer", "First line, from 1", minimum=1),
                "end_line": field("integer", "Last line, inclusive", minimum=1),
            },
        ),
    )

    def target(self, arguments: Json) -> str:
        path = super().target(arguments)
        start = arguments.get("start_line")
        end = arguments.get("end_line")
        return f"{path}:{start or 1}-{end or ''}" if start or end else path

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        from otto.files.excerpts import read_excerpt

        start = arguments.get("start_line", 1)
        end = arguments.get("end_line")
        if end is not None and end < start:
            raise ToolError(f"end_line ({end}) is before start_line ({start}). Both are line numbers.")
        with reporting_os_errors("read", arguments["path"]):
            path = await self.find_readable(arguments["path"])
            info = await self.stat_existing(path)
            name = self.workspace.display_name(path)
            self.require_file(path, info)
            if kind := _binary_kind(path.suffix.lower()):
                raise _not_text_error(name, kind, info.size)
            excerpt = await read_excerpt(self.executor, path, [start], context.limit, context.secrets)
        if excerpt is None:
            raise _not_text_error(name, "a binary file", info.size)
        total = excerpt.total_lines
        if not total:
            return ToolOutput(f"{name} is empty.", summary="empty", seen={str(path): excerpt.digest})
        if start > total:
            raise ToolError(f"{name} has only {plural(total, 'line')}. Use a lower start_line.")
        text, whole_lines = _render_page(excerpt, start, min(end or total, total), context.limit)
        seen = excerpt.digest
        if whole_lines < total:
            seen = partly_seen(seen, start, start + whole_lines - 1, total)
        count = max(1, whole_lines)
        summary = plural(count, "line") if count == total else f"{count:,} of {total:,} lines"
        return ToolOutput(text, summary=summary, seen={str(path): seen})


def _binary_kind(suffix: str) -> str | None:
    """The kind of file that a suffix stands for, such as "an archive". None if it may be text."""
    from otto.files.mentions import IMAGE_SUFFIXES

    if suffix in IMAGE_SUFFIXES:
        return _IMAGE
    return next((kind for kind, suffixes in _SUFFIXES_BY_KIND.items() if suffix in suffixes.split()), None)


def _render_page(excerpt: "Excerpt", start: int, end: int, limit: int) -> tuple[str, int]:
    """The text for the model, and the number of lines that it holds in full."""
    lines = (
        f"{number}\t{line}"
        for number, line in excerpt.lines.items()
        if number <= end and number not in excerpt.truncated
    )
    rows = rows_that_fit(lines, limit)
    whole_lines = len(rows)
    notes = []
    if not rows:
        head = excerpt.lines[start].encode()[: max(0, limit - NOTE_BYTES)].decode(errors="ignore")
        rows = [f"{start}\t{head}"]
        notes.append(f"Line {start} is cut after {len(head):,} characters; a command can show the rest.")
    last = start + len(rows) - 1
    if last < excerpt.total_lines:
        notes.append(f"Lines {start}-{last} of {excerpt.total_lines}. Go on with start_line={last + 1}.")
    encoding = excerpt.encoding
    if encoding.name != "utf-8":
        notes.append(
            f"Encoding: {'probably ' if encoding.alternatives else ''}{encoding.name}. Edits keep it."
        )
    return "\n".join(rows + [f"[{note}]" for note in notes]), whole_lines


def _not_text_error(name: str, kind: str, size: int) -> ToolError:
    advice = (
        "Use view_image if you have it, or else a command."
        if kind == _IMAGE
        else "Inspect it with a command."
    )
    return ToolError(f"{name} is {kind} ({byte_size(size)}), and read_file reads only text. {advice}")
