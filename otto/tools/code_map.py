"""The `code_map` tool: find definitions, uses, imports and outlines in the code index of `otto.code`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import byte_size, listing, one_line, plural
from otto.core.tools import ToolContext, ToolOutput
from otto.files.path_text import folder_prefix
from otto.tools.base import FileTool, field, reporting_os_errors, rows_that_fit, schema, text_argument
from otto.tools.optional import OptionalTool, ToolDependencies

if TYPE_CHECKING:
    from collections import Counter

    from otto.code.queries import CodeQueries, QueryResult

_MAX_NAME_CHARS = 300


class CodeSearchTool(FileTool, OptionalTool):
    """Base class for `code_map` and `rag`, which answer from an index of many files.

    They read only what the file tools may read.
    """

    needs_files = True

    def __init__(self, dependencies: ToolDependencies) -> None:
        FileTool.__init__(self, dependencies.workspace, dependencies.environment.base_executor)
        self.dependencies = dependencies
        self.index_key = f"{dependencies.environment.container_name or ''}:{dependencies.workspace.root}"

    async def resolve_search_root(self, name: str) -> tuple[Path, bool]:
        """The path to search, and whether it is a folder. Call this before `display_path`."""
        # This is read for each call because, in a container, the working folder changes with `cd`.
        self._cwd_prefix = folder_prefix(self.dependencies.environment.cwd)
        return await self.find_search_root(name)

    def display_path(self, path: str) -> str:
        # Results can name thousands of files, and making a Path for each is slow.
        if path.startswith(self._cwd_prefix) and "~" not in path:
            return path.removeprefix(self._cwd_prefix)
        return self.workspace.display_name(Path(path))


class CodeMap(CodeSearchTool):
    """Answers one query about the code's structure. The index is kept for the session."""

    spec = ToolSpec(
        "code_map",
        "Find where a name is defined or used, imports of a file or module, or outline a path or class.",
        schema(
            {"action": {"enum": ["define", "uses", "imports", "outline"], "type": "string"}},
            {"name": field("string", "Such as Class.method"), "path": field("string")},
        ),
    )

    def target(self, arguments: Json) -> str:
        subject = " in ".join(filter(None, (arguments.get("name"), arguments.get("path"))))
        return one_line(f"{arguments['action']} {subject or '.'}")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        from otto.code.index import CodeIndex
        from otto.code.queries import CodeQueries

        action = arguments["action"]
        name = text_argument(arguments, "name").strip()
        _check_name(action, name)
        new_index = partial(CodeIndex, self.workspace, self.dependencies.cache, self.index_key)
        index = self.dependencies.session_objects.get(("code_map", self.index_key, self.workspace), new_index)
        with reporting_os_errors("map", arguments.get("path") or "."):
            path, is_folder = await self.resolve_search_root(arguments.get("path", ""))
            file = "" if is_folder else path.as_posix()
            folder = path if is_folder else None
            if action == "imports":
                if is_folder and not name:
                    raise ToolError("`imports` needs a file as `path`, or a module as `name`.")
                # Importers and imported modules can be anywhere in the project, so all of it is scanned.
                folder = self._project_root_of(path) or folder or path.parent
            async with index.lock:
                index.secrets = context.secrets
                scope = await index.scan(folder, None if is_folder else path)
                queries = CodeQueries(index, scope, self.display_path)
                if file and file not in scope.sources:
                    raise ToolError(_why_not_mapped(file, self.display_path(file)))
                if action == "imports" and is_folder:
                    answer = await queries.imports("", name, folder_prefix(path))
                elif action == "imports":
                    answer = await queries.imports(file, "", "")
                elif action == "outline" and name:
                    answer = await queries.members(name)
                elif action == "outline":
                    answer = await queries.outline(file)
                elif action == "define":
                    answer = await queries.define(one_line(name, _MAX_NAME_CHARS))
                else:
                    answer = await queries.uses(one_line(name, _MAX_NAME_CHARS))
        return ToolOutput(_render(answer, _coverage_notes(queries), context.limit), summary=answer.summary)

    def _project_root_of(self, path: Path) -> Path | None:
        """The workspace folder that contains `path`. The file system's own root is too large to count."""
        roots = (self.workspace.root, self.workspace.resolve("."), *self.workspace.extra)
        return next((root for root in roots if root.name and path.is_relative_to(root)), None)


def _check_name(action: str, name: str) -> None:
    """Raise `ToolError` if the `name` argument doesn't suit the action."""
    from otto.code.file_types import language_of
    from otto.code.queries import name_parts

    if len(name) > _MAX_NAME_CHARS:
        raise ToolError(f"`name` is over {_MAX_NAME_CHARS} characters. Give one name, such as Class.method.")
    if action in ("define", "uses") and not name_parts(name):
        raise ToolError(f"`{action}` needs a `name`, such as parse or Class.method.")
    if action == "outline" and name and ("/" in name or language_of(name) or not name_parts(name)):
        raise ToolError("`outline` takes a file or folder as `path`, or a class as `name`.")


def _render(answer: "QueryResult", notes: list[str], limit: int) -> str:
    notes = rows_that_fit((f"[{note}]" for note in notes), limit // 2)
    rows = rows_that_fit(answer.rows, limit - len("\n".join(notes).encode()))
    if (omitted := max(answer.total, len(answer.rows)) - len(rows)) > 0:
        rows.append(f"[{omitted:,} more left out; {answer.summary} in all. Narrow the path or name.]")
    return "\n".join(rows + notes)


def _coverage_notes(queries: "CodeQueries") -> list[str]:
    """A note for each reason why the answer may be incomplete."""
    scope = queries.scope
    notes = []
    if not scope.listing.complete:
        notes.append(
            f"The listing stopped early, after {len(scope.listing.stamps):,} files. Give a narrower path."
        )
    if scope.unread:
        notes.append(
            f"Time ran out with {plural(scope.unread, 'file')} to go. Ask again, or give a narrower path."
        )
    if scope.uninstalled:
        languages = _count_by_language(scope.uninstalled)
        notes.append(f"Not searched: {languages}. The person can install Otto's `code` extra.")
    if scope.uncovered:
        notes.append(f"Not covered: {_count_by_language(scope.uncovered)}. Use search_files for those.")
    if names := listing(sorted(map(queries.display_name, scope.skipped)), 3):
        notes.append(f"Skipped as binary, minified, unreadable or too large: {names}.")
    errors = queries.syntax_errors.items()
    if with_syntax_errors := [f"{queries.display_name(path)}:{line}" for path, line in errors if line > 0]:
        notes.append(f"Read loosely, for a syntax error or unknown syntax: {listing(with_syntax_errors, 3)}.")
    if failed := [queries.display_name(path) for path, line in errors if line < 0]:
        notes.append(f"The parser failed on {listing(failed, 3)}. Use search_files there.")
    return notes


def _count_by_language(languages: "Counter[str]") -> str:
    return listing([f"{name} ({plural(count, 'file')})" for name, count in languages.most_common()], 8)


def _why_not_mapped(file: str, shown: str) -> str:
    """The error message for a file that the index left out."""
    from otto.code import file_types
    from otto.code.parsers import has_parser

    if not (language := file_types.language_of(file)):
        kind = file_types.languages_by_extension("uncovered").get(
            file_types.extension_of(file), "that kind of file"
        )
        reason = f"code_map doesn't cover {kind}, only Python, JavaScript, TypeScript, Go, Rust, Java and C"
    elif not has_parser(language):
        reason = "its language needs Otto's `code` extra, which the person can install"
    else:
        reason = f"it is binary, minified, unreadable or over {byte_size(file_types.MAX_BYTES)}"
    return f"Can't map {shown}: {reason}. Use search_files or read_file."
