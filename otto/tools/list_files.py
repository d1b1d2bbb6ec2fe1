"""The `list_files` tool: list the files under a folder."""

import asyncio
from collections import Counter
from itertools import count

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, plural
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.base import FileTool, field, reporting_os_errors, rows_that_fit, schema

MAX_ROWS = 400


class ListFiles(FileTool):
    """Lists files, leaving out ignored ones. In a large tree, deeper folders are shown as counts."""

    spec = ToolSpec(
        "list_files",
        "List the files in a folder and below, skipping what .gitignore excludes.",
        schema(
            {},
            {
                "path": field("string", "Folder; default: the workspace"),
                "glob": field("string", "Only files matching, such as *.py or src/**/*.{js,ts}"),
            },
        ),
    )

    def target(self, arguments: Json) -> str:
        folder = super().target(arguments)
        glob = arguments.get("glob")
        return f"{one_line(glob)} in {folder}" if glob else folder

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        with reporting_os_errors("list", self.target(arguments)):
            folder = await self.workspace.find(arguments.get("path") or ".")
            shown = self.workspace.display_name(folder)
            if (await self.stat_existing(folder)).kind != "folder":
                raise ToolError(f"{shown} is not a folder. Use read_file to read it.")
            searcher = self.workspace.searcher(self.executor)
            names, complete = await searcher.list_files(folder, arguments.get("glob", ""))
        prefix = "" if shown == "." else shown.rstrip("/") + "/"
        rows, note = await asyncio.to_thread(_render_listing, names, prefix, context.limit)
        if not complete:
            note = f"The listing stopped early, after {plural(len(names), 'file')}. Give a narrower path."
        elif not names:
            rows = ["No files found. Ignored files and symlinks are not listed."]
        summary = plural(len(names), "file")
        if note:
            rows.append(f"[{note}]")
        return ToolOutput("\n".join(rows), summary=summary)


def _render_listing(names: list[str], prefix: str, limit: int) -> tuple[list[str], str]:
    """The rows of a listing, and a note about what they leave out.

    Every file is listed if all fit. Otherwise it lists as many levels as fit, and counts the files in deeper
    folders.
    """
    deepest_that_fit: list[str] = []
    for depth in count(1):
        entries = Counter(_truncate_to_depth(name, depth) for name in names)
        rows = [
            f"{prefix}{name} ({plural(file_count, 'file')})" if name.endswith("/") else prefix + name
            for name, file_count in entries.items()
        ]
        kept = rows_that_fit(rows[:MAX_ROWS], limit)
        if len(kept) == len(rows):
            if not any(name.endswith("/") for name in entries):
                return kept, ""
            deepest_that_fit = kept
        elif len(deepest_that_fit) > 1:
            break
        else:
            return kept, f"{len(rows) - len(kept):,} more left out. Give a narrower path or a glob."
    return (
        deepest_that_fit,
        f"{len(names):,} files in all, so deeper folders are only counted. List one to see inside.",
    )


def _truncate_to_depth(name: str, depth: int) -> str:
    """The first `depth` parts of a path. For example, "a/b/c.py" at depth 1 is "a/"."""
    parts = name.split("/", depth)
    return name if len(parts) <= depth else name[: -len(parts[-1])]
