"""The queries of the `code_map` tool: where a name is defined and used, imports, and outlines."""

import asyncio
import heapq
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from otto.code.file_types import is_secondary, language_of
from otto.code.import_resolution import ImportResolver
from otto.code.index import CodeIndex, ParsedFiles, QueryScope, SourceFile, words_of
from otto.code.ranking import MAX_ROWS, CodeLocation, rank_uses, similar_words
from otto.code.symbols import Definition, FileSymbols, Import
from otto.core.text import listing, one_line, plural

MAX_OUTLINE_ROWS = 400
MAX_OUTLINED_FILES = 150

_MAX_LINE_CHARS = 160
_MAX_NAMES_PER_FILE = 12
_MAX_SUGGESTIONS = 3
# When one name has several definitions, kinds with a higher number are listed later. All other kinds have 0.
_KIND_ORDER = {"impl": 3, "declaration": 2, "constructor": 2, "attribute": 2, "field": 1, "variable": 1}


@dataclass(frozen=True)
class QueryResult:
    """The lines of an answer and a short summary. `total` is how many rows there would be with no limit."""

    rows: list[str]
    summary: str
    total: int = 0


def name_parts(name: str) -> list[str]:
    """The parts of a qualified name. `A.b`, `A::b`, `A#b` and `A->b()` all give ["A", "b"]."""
    return [word.decode() for word in words_of(re.sub(r"(?<=\w)[(<].*", "", name))]


@dataclass
class CodeQueries:
    """Answers queries about the files in `scope`, which are those that the index has just listed and read.

    `display_name` turns a path into the name that the model sees. `syntax_errors` collects, for each parsed
    file that has a syntax error, the line of that error.
    """

    index: CodeIndex
    scope: QueryScope
    display_name: Callable[[str], str]
    syntax_errors: dict[str, int] = field(default_factory=dict)

    async def define(self, name: str) -> QueryResult:
        """Where a name is defined or, if it isn't, what the model may have meant."""
        parts = name_parts(name)
        last_part = parts[-1]
        mentioning = await self._files_with_word(last_part)
        parsed = await self._parse(await self.index.possible_definers(mentioning, last_part))
        if definitions := await asyncio.to_thread(self._find_definitions, parsed, parts):
            rows = await self._quote(definitions[:MAX_ROWS])
            return QueryResult(rows, plural(len(definitions), "definition"), len(definitions))
        message = f"No definition of {name}."
        if with_other_owner := await asyncio.to_thread(self._find_definitions, parsed, [last_part]):
            heading = f"These are named {last_part}, and it may be inherited:"
            return QueryResult([message, heading, *await self._quote(with_other_owner[:20])], "not found")
        message += await self._did_you_mean(last_part)
        if mentioning:
            message += (
                f" The word is in {plural(len(mentioning), 'file')}, so it may be local or a library's."
            )
        return QueryResult([message], "not found")

    async def uses(self, name: str) -> QueryResult:
        """Where a name is used."""
        parts = name_parts(name)
        parsed = await self._parse(await self._files_with_word(parts[-1]))
        uses = await asyncio.to_thread(rank_uses, parsed, parts)
        if uses.locations:
            summary = f"{plural(uses.use_count, 'use')} in {plural(uses.file_count, 'file')}"
            return QueryResult(await self._quote(uses.locations), summary, uses.use_count)
        if definitions := await asyncio.to_thread(self._find_definitions, parsed, parts):
            rows = [f"No uses of {name}. It is defined at:", *await self._quote(definitions[:5])]
            return QueryResult(rows, "no uses")
        return QueryResult([f"No uses of {name}.{await self._did_you_mean(parts[-1])}"], "no uses")

    async def imports(self, file: str, module: str, within: str) -> QueryResult:
        """What a `file` or a named `module` imports, and which files under the folder `within` import it."""
        resolver = await self._import_resolver()
        targets = [file] if file else resolver.files_of_module(module)
        rows = []
        if len(targets) == 1 and targets[0] in self.scope.sources:
            rows = await self._import_rows(resolver, self.scope.sources[targets[0]])
        importers = await self._find_importers(resolver, targets, module, within)
        title = self.display_name(file) if file else module
        rows.append(f"{title} is imported by:" if importers else f"Nothing imports {title}.")
        summary = plural(len({location.path for location in importers}), "importer")
        total = len(rows) + len(importers)
        return QueryResult(rows + await self._quote(importers[:MAX_ROWS]), summary, total)

    async def outline(self, file: str) -> QueryResult:
        """What a file defines or, with no file, the main names in each file of the scope."""
        if not file:
            return await self._outline_of_scope()
        parsed = await self._parse([self.scope.sources[file]])
        definitions = [
            item for _, symbols in parsed for item in symbols.definitions if item.kind != "attribute"
        ]
        # If there are too many, variables and deep levels are dropped, so the file's end still shows.
        by_importance = sorted(
            definitions, key=lambda item: (item.kind in ("field", "variable"), item.name.count("."))
        )
        shown = sorted(by_importance[:MAX_OUTLINE_ROWS], key=lambda item: item.line)
        rows = await self._quote([CodeLocation(file, item.line, _label(item)) for item in shown])
        if not rows:
            rows = [f"{self.display_name(file)} defines nothing."]
        return QueryResult(rows, plural(len(definitions), "definition"), len(definitions))

    async def members(self, name: str) -> QueryResult:
        """What is defined inside a class or other type. If nothing is, where the name itself is defined."""
        parts = name_parts(name)
        members = [
            CodeLocation(source.path, definition.line, _label(definition))
            for source, symbols in await self._parse(await self._files_with_word(parts[-1]))
            for definition in symbols.definitions
            if "." in definition.name and definition.kind != "attribute"
            if _name_matches(source.path, definition.name.split(".")[:-1], parts)
        ]
        if not members:
            return await self.define(name)
        rows = await self._quote(members[:MAX_OUTLINE_ROWS])
        return QueryResult(rows, plural(len(members), "member"), len(members))

    async def _outline_of_scope(self) -> QueryResult:
        sources = await asyncio.to_thread(self._by_relevance, self.scope.sources.values())
        parsed = await self._parse(sources[:MAX_OUTLINED_FILES])
        rows = [self._file_row(source, symbols) for source, symbols in parsed]
        if not rows:
            rows = ["No code in a covered language."]
        return QueryResult(rows, plural(len(sources), "file"), len(sources))

    def _by_relevance(self, sources: Iterable[SourceFile], word: str = "") -> list[SourceFile]:
        """Sort files: main code before tests, then files named after `word`, then shallow ones."""
        word = word.lower()

        def sort_key(source: SourceFile) -> tuple[bool, bool, int, str]:
            traits = _path_traits(self.display_name(source.path))
            return traits.is_secondary, word not in traits.normalized_name, traits.depth, source.path

        return sorted(sources, key=sort_key)

    async def _files_with_word(self, word: str) -> list[SourceFile]:
        return await asyncio.to_thread(lambda: self._by_relevance(self.scope.files_with_words(word), word))

    async def _parse(self, sources: Sequence[SourceFile]) -> ParsedFiles:
        parsed = await self.index.parse(self.scope, sources)
        for source, symbols in parsed:
            if symbols.error_line:
                self.syntax_errors[source.path] = symbols.error_line
        return parsed

    def _find_definitions(self, parsed: ParsedFiles, parts: Sequence[str]) -> list[CodeLocation]:
        """The definitions of a dotted name, most important first. Only those to be shown get a label."""
        matches = [
            (source.path, definition)
            for source, symbols in parsed
            for definition in symbols.definitions_ending_in(parts[-1])
            if _name_matches(source.path, definition.name.split("."), parts)
        ]

        def sort_key(match: tuple[str, Definition]) -> tuple[bool, int, int]:
            path, definition = match
            in_secondary_file = _path_traits(self.display_name(path)).is_secondary
            return in_secondary_file, _KIND_ORDER.get(definition.kind, 0), definition.name.count(".")

        return [
            CodeLocation(path, definition.line, _label(definition) if rank < MAX_ROWS else "")
            for rank, (path, definition) in enumerate(sorted(matches, key=sort_key))
        ]

    async def _did_you_mean(self, name: str) -> str:
        """A space and a sentence that suggests similar defined names, or "" if there are none."""
        suggestions = []
        for word in await asyncio.to_thread(lambda: similar_words(name, self.index.vocabulary())):
            sources = await self.index.possible_definers(await self._files_with_word(word), word)
            parsed = await self.index.parse(self.scope, sources[:20])
            definitions = (item for _, symbols in parsed for item in symbols.definitions_ending_in(word))
            if any(definition.name.split(".")[-1] == word for definition in definitions):
                suggestions.append(word)
            if len(suggestions) == _MAX_SUGGESTIONS:
                break
        return f" Did you mean {' or '.join(suggestions)}?" if suggestions else ""

    async def _import_resolver(self) -> ImportResolver:
        paths = self.scope.listing.stamps
        go_mod_files = await self.index.read_lines(path for path in paths if path.endswith("/go.mod"))
        go_modules = {}
        for path, lines in go_mod_files.items():
            if declaration := re.search(r'^\s*module\s+"?([^\s"]+)', "\n".join(lines), re.MULTILINE):
                go_modules[declaration[1]] = path.rpartition("/")[0]
        return await asyncio.to_thread(ImportResolver, paths, go_modules)

    async def _import_rows(self, resolver: ImportResolver, source: SourceFile) -> list[str]:
        """A heading, and a row for each import in a file."""
        name = self.display_name(source.path)
        parsed = await self._parse([source])
        statements = _merge_imports(statement for _, symbols in parsed for statement in symbols.imports)
        rows = [f"{name} imports:" if statements else f"{name} imports nothing."]
        for statement in statements[:MAX_ROWS]:
            row = f"{name}:{statement.line}: {one_line(statement.module)}"
            if statement.names:
                row += f" ({listing(statement.names, 8)})"
            resolved = resolver.resolve(source.path, statement)
            if files := [self.display_name(file) for file in resolved if file != source.path]:
                row += f" -> {listing(files, 3)}"
            rows.append(row)
        if len(statements) > MAX_ROWS:
            rows.append(f"[and {len(statements) - MAX_ROWS:,} more]")
        return rows

    async def _find_importers(
        self, resolver: ImportResolver, targets: list[str], module: str, within: str
    ) -> list[CodeLocation]:
        """The statements that import one of the `targets`, or that import `module` by that name."""
        words = {word for target in targets for word in resolver.import_words(target)}
        if module:
            words.add(module)
        # `from . import x`, `require("..")` and `use super::x` don't spell out what they import.
        nearby_folders = tuple(filter(None, map(_folder_of_unnamed_importers, targets)))

        def find_candidates() -> list[SourceFile]:
            sources = {source.path: source for word in words for source in self.scope.files_with_words(word)}
            sources |= {
                path: source for path, source in self.scope.sources.items() if path.startswith(nearby_folders)
            }
            return self._by_relevance(source for path, source in sources.items() if path.startswith(within))

        def find_statements(parsed: ParsedFiles) -> list[CodeLocation]:
            target_set = set(targets)
            any_word = re.compile("|".join(map(re.escape, words)))
            module_name = re.compile(rf"(?:^|/){re.escape(module)}(?:$|[./:])")
            locations = []
            for source, symbols in parsed:
                if source.path in target_set:
                    continue
                is_nearby = source.path.startswith(nearby_folders)
                for statement in symbols.imports:
                    # Resolving is slow, so it is done only for the statements that could match.
                    if not (is_nearby or any_word.search(statement.module) or words & set(statement.names)):
                        continue
                    is_named = module and module_name.search(statement.module)
                    if is_named or not target_set.isdisjoint(resolver.resolve(source.path, statement)):
                        locations.append(CodeLocation(source.path, statement.line))
            return list(dict.fromkeys(locations))

        candidates = await asyncio.to_thread(find_candidates)
        return await asyncio.to_thread(find_statements, await self._parse(candidates))

    def _file_row(self, source: SourceFile, symbols: FileSymbols) -> str:
        """A file's name and its main top-level definitions."""
        name = self.display_name(source.path)
        top_level = [item for item in symbols.definitions if "." not in item.name and item.kind != "impl"]
        if not top_level:
            return name
        shown = heapq.nsmallest(
            _MAX_NAMES_PER_FILE,
            top_level,
            key=lambda item: (item.kind == "variable", item.name.startswith("_")),
        )
        shown.sort(key=lambda item: item.line)
        row = f"{name}: " + ", ".join(f"{one_line(item.name, 60)}:{item.line}" for item in shown)
        if len(top_level) > len(shown):
            row += f" and {len(top_level) - len(shown):,} more"
        return row

    async def _quote(self, locations: Sequence[CodeLocation]) -> list[str]:
        """A row for each location, with the text of its line."""
        lines = await self.index.read_lines(location.path for location in locations)
        rows = []
        for path, line, label in locations:
            # The slice is empty if the file has become shorter since it was parsed.
            text = "".join(lines[path][line - 1 : line])
            row = f"{self.display_name(path)}:{line}: {one_line(text, _MAX_LINE_CHARS)}"
            rows.append(f"{row}  [{one_line(label)}]" if label else row)
        return rows


class _PathTraits(NamedTuple):
    """The properties of a file's path by which results are sorted."""

    is_secondary: bool
    normalized_name: str
    depth: int


@lru_cache(maxsize=50_000)
def _path_traits(name: str) -> _PathTraits:
    return _PathTraits(is_secondary(name), name.rpartition("/")[2].lower().replace("_", ""), name.count("/"))


def _name_matches(path: str, defined: list[str], wanted: Sequence[str]) -> bool:
    """Whether the parts of a name that is `defined` in a file match those of the `wanted` name.

    The names must end the same way. Any further parts at the start of `wanted` are modules or packages,
    and must appear in the file's path.
    """
    if defined[-len(wanted) :] != wanted[-len(defined) :]:
        return False
    modules = set(wanted[: -len(defined)])
    return not modules or modules <= {"crate", *re.split(r"[/.]", path)}


def _merge_imports(statements: Iterable[Import]) -> list[Import]:
    """Join consecutive statements that take names from the same module."""
    merged: list[Import] = []
    for statement in statements:
        if merged and merged[-1].module == statement.module and merged[-1].names and statement.names:
            merged[-1] = merged[-1]._replace(names=[*merged[-1].names, *statement.names])
        else:
            merged.append(statement)
    return merged


def _label(definition: Definition) -> str:
    label = f"{definition.kind} {definition.name}"
    return f"{label}, to line {definition.end}" if definition.end > definition.line else label


def _folder_of_unnamed_importers(path: str) -> str:
    """The folder whose files can import this file without naming it, or "". The path ends in a slash."""
    folder, _, name = path.rpartition("/")
    if language_of(path) == "rust":
        is_folder_module = name in ("mod.rs", "lib.rs", "main.rs")
        return f"{folder}/" if is_folder_module else path.removesuffix(".rs") + "/"
    return f"{folder}/" if name.startswith(("__init__.", "index.")) else ""
