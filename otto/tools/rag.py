"""The `rag` tool: search the workspace's files by topic, using keywords and embeddings."""

from functools import partial
from typing import TYPE_CHECKING

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, plural, visible
from otto.core.tools import ToolContext, ToolOutput
from otto.tools.base import field, reporting_os_errors, rows_that_fit, schema
from otto.tools.code_map import CodeSearchTool

if TYPE_CHECKING:
    from otto.search.files.file_search import FileSearchResult


class Rag(CodeSearchTool):
    """Returns the passages that best match a query. The search index is kept for the session."""

    spec = ToolSpec(
        "rag",
        "Search workspace files by topic when the exact text is unknown.",
        schema({"query": field("string")}, {"path": field("string")}),
    )

    def target(self, arguments: Json) -> str:
        query = one_line(arguments["query"])
        return f"{query} in {super().target(arguments)}" if arguments.get("path") else query

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        from otto.code.file_types import indexable_filter
        from otto.search.files.file_search import FileSearch
        from otto.search.recall.query import clean_query

        query = clean_query(arguments["query"])
        if not any(map(str.isalnum, query)):
            raise ToolError("The query has no words. Say what to look for, or use search_files for symbols.")
        dependencies = self.dependencies
        new_search = partial(
            FileSearch, self.workspace, dependencies.cache, self.index_key, dependencies.log.id
        )
        search = dependencies.session_objects.get(("rag", self.index_key, self.workspace), new_search)
        search.secrets = context.secrets
        with reporting_os_errors("search", super().target(arguments)):
            path, is_folder = await self.resolve_search_root(arguments.get("path", ""))
            if not is_folder and not indexable_filter()(path.name):
                shown = self.workspace.display_name(path)
                raise ToolError(f"{shown} is not indexed: by its name it is binary, generated or holds keys.")
            found = await search.find(
                query, path, is_folder, dependencies.settings.embedder, dependencies.embedder
            )
        notes = rows_that_fit((f"[{note}]" for note in _coverage_notes(found)), context.limit // 2)
        excerpts = (
            f"{self.display_path(passage.path)}:{passage.line}\n{visible(passage.text)}\n"
            for passage in found.passages
        )
        rows = rows_that_fit(excerpts, context.limit - len("\n".join(notes).encode()))
        summary = plural(len(rows), "excerpt") if rows else "no matches"
        rows = rows or ["No matches. Try other words, or search_files."]
        return ToolOutput("\n".join(rows + notes).rstrip(), summary=summary)


def _coverage_notes(found: "FileSearchResult") -> list[str]:
    """A note for each reason why the results may be incomplete."""
    notes = []
    files = plural(len(found.listing.stamps), "file")
    if not found.listing.complete:
        notes.append(f"The listing stopped early, after {files}. Give a narrower path.")
    if found.not_yet_indexed:
        notes.append(
            f"Not indexed yet: {found.not_yet_indexed:,} of {files}. Ask again, or give a narrower path."
        )
    if found.over_limit:
        notes.append(
            f"The index is full, and leaves out {found.over_limit:,} of {files}. Give a narrower path."
        )
    if found.skipped:
        notes.append(f"Skipped {plural(found.skipped, 'file')} as binary, minified, unreadable or too large.")
    if found.embedder_failure:
        notes.append(
            f"Searched by keyword alone, as the embedder can't be used. {one_line(found.embedder_failure)}"
        )
    elif found.embedded < found.total:
        notes.append(
            f"Searched {found.embedded:,} of {plural(found.total, 'passage')} by meaning, all by keyword. "
            "Asking again later may find more."
        )
    return notes
