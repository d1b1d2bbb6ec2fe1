"""The `search_files` tool: search the contents of files with a regular expression."""

from pathlib import Path

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, plural
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.base import FileTool, field, reporting_os_errors, rows_that_fit, schema, text_argument

MAX_MATCHES = 200
_MAX_LINE_CHARS = 300
# More of a line is read than is shown, because masking a secret shortens the line.
_READ_CHARS = 8000
_MAX_PATTERN_CHARS = 4000


class SearchFiles(FileTool):
    """Returns the first matching lines as path:line:text, and counts the rest."""

    spec = ToolSpec(
        "search_files",
        "Search file contents, skipping what .gitignore excludes. Gives path:line:text for each match.",
        schema(
            {"pattern": field("string", "Regular expression, matched within one line")},
            {
                "path": field("string", "File or folder; default: the workspace"),
                "glob": field("string", "Only files matching, such as *.py"),
                "ignore_case": field("boolean"),
            },
        ),
    )

    def target(self, arguments: Json) -> str:
        pattern = one_line(arguments["pattern"])
        return f"{pattern} in {super().target(arguments)}" if arguments.get("path") else pattern

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        from otto.files.search import SearchQuery

        pattern = text_argument(arguments, "pattern", allow_nul=False)
        if not pattern or "\n" in pattern or len(pattern) > _MAX_PATTERN_CHARS:
            raise ToolError(f"`pattern` must be one line of 1 to {_MAX_PATTERN_CHARS:,} characters.")
        searcher = self.workspace.searcher(self.executor)
        ignore_case = arguments.get("ignore_case", False)
        with reporting_os_errors("search", super().target(arguments)):
            path, is_folder = await self.find_search_root(arguments.get("path", ""))
            if is_folder:
                query = SearchQuery(path, pattern, ignore_case)
            else:
                query = SearchQuery(path.parent, pattern, ignore_case, (path.name,))
            counts = await searcher.count_matches(query, arguments.get("glob", ""))
            line_numbers = await searcher.line_numbers(query, counts, MAX_MATCHES)
        rows = []
        for name, numbers in line_numbers.items():
            rows += await self._matching_rows(query.folder / name, numbers, context)
        complete = counts.complete
        notes = []
        if counts.undecoded:
            notes.append(
                f"[With this syntax, only ASCII was matched in {plural(counts.undecoded, 'file')} that "
                "may be in another encoding. Leave out \\p{…} and [:name:] to search all of them.]"
            )
        if not complete and not rows:
            raise ToolError("The search took too long. Give a narrower path or a simpler pattern.")
        if not counts.lines:
            text = "No matches. Ignored, denied and binary files are not searched."
            return ToolOutput("\n".join([text, *notes]), summary="no matches")
        rows = rows_that_fit(rows, context.limit - sum(map(len, notes)))
        total = sum(counts.lines.values())
        summary = f"{plural(total, 'line')} in {plural(len(counts.lines), 'file')}"
        if len(rows) < total or not complete:
            early_note = "" if complete else " The search stopped early, so there may be more."
            rows.append(
                f"[Showing {len(rows):,} of {summary}.{early_note} Narrow the pattern, path or glob.]"
            )
        return ToolOutput("\n".join([*rows, *notes]), summary=summary)

    async def _matching_rows(self, path: Path, numbers: list[int], context: ToolContext) -> list[str]:
        """The result rows for the given line numbers of one file.

        The lines are read again here, because only the surrounding text shows whether a line is part of a
        secret that must be masked.
        """
        from otto.files.excerpts import read_excerpt

        if not numbers:
            return []
        name = self.workspace.display_name(path)
        try:
            excerpt = await read_excerpt(
                self.executor, path, numbers, _READ_CHARS, context.secrets, stop_early=True
            )
        except OSError:
            return []
        if excerpt is None:
            return [f"{name}:{number}:[binary]" for number in numbers]
        return [
            f"{name}:{number}:{_truncate_line(excerpt.lines[number], number in excerpt.truncated)}"
            for number in numbers
            if number in excerpt.lines
        ]


def _truncate_line(line: str, is_partial: bool) -> str:
    return line[:_MAX_LINE_CHARS] + "…" if is_partial or len(line) > _MAX_LINE_CHARS else line
