"""The four questions that the code map answers."""

import asyncio
import heapq
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from otto.code.file_types import is_secondary, language_of
from otto.code.import_resolution import ImportResolver
from otto.code.index import CodeIndex, QueryScope, SourceFile, words_of
from otto.code.ranking import MAX_ROWS, Hit, Parsed, best_uses, spelled_like
from otto.code.symbols import Definition, FileSymbols, Import
from otto.core.text import listing, one_line, plural

MAX_OUTLINE_ROWS = 400
MAX_OUTLINED_FILES = 150

_LINE_CHARS = 160
_MINOR = {"impl": 3, "declaration": 2, "constructor": 2, "attribute": 2, "field": 1, "variable": 1}


@dataclass(frozen=True)
class QueryResult:
    """`total` counts the rows there would be with no limit."""

    rows: list[str]
    summary: str
    total: int = 0


def name_parts(name: str) -> list[str]:
    """`A.b`, `A::b`, `A#b` and `A->b()` are the same name."""
    return [word.decode() for word in words_of(re.sub(r"(?<=\w)[(<].*", "", name))]


@dataclass
class CodeQueries:
    """`show` turns a path into the name that the model is given. `flawed` collects syntax errors."""

    index: CodeIndex
    scope: QueryScope
    display_name: Callable[[str], str]
    syntax_errors: dict[str, int] = field(default_factory=dict)

    async def define(self, name: str) -> QueryResult:
        parts = name_parts(name)
        holders = await self._holding(parts[-1])
        parsed = await self._parsed(await self.index.definers(holders, parts[-1]))
        hits = await asyncio.to_thread(self._definitions, parsed, parts)
        if hits:
            return QueryResult(
                await self._quoted(hits[:MAX_ROWS]), plural(len(hits), "definition"), len(hits)
            )
        rows = [f"No definition of {name}."]
        if others := await asyncio.to_thread(self._definitions, parsed, parts[-1:]):
            rows += [
                f"These are named {parts[-1]}, and it may be inherited:",
                *await self._quoted(others[:20]),
            ]
        elif near := await self._near(parts[-1]):
            rows[0] += f" Did you mean {near}?"
        if holders and not others:
            rows[0] += f" The word is in {plural(len(holders), 'file')}, so it may be local or a library's."
        return QueryResult(rows, "not found")

    async def uses(self, name: str) -> QueryResult:
        parts = name_parts(name)
        parsed = await self._parsed(await self._holding(parts[-1]))
        hits, total, files = await asyncio.to_thread(best_uses, parsed, parts)
        if hits:
            return QueryResult(
                await self._quoted(hits), f"{plural(total, 'use')} in {plural(files, 'file')}", total
            )
        if defined := await asyncio.to_thread(self._definitions, parsed, parts):
            return QueryResult(
                [f"No uses of {name}. It is defined at:", *await self._quoted(defined[:5])], "no uses"
            )
        near = await self._near(parts[-1])
        return QueryResult([f"No uses of {name}." + f" Did you mean {near}?" * bool(near)], "no uses")

    async def imports(self, file: str, module: str, within: str) -> QueryResult:
        """Of a file, both ways, or who imports a module. Only importers under `within` count."""
        modules, rows = await self._modules(), []
        targets = [file] if file else modules.named(module)
        if len(targets) == 1 and (source := self.scope.sources.get(targets[0])):
            own = _merged(found for _, facts in await self._parsed([source]) for found in facts.imports)
            rows.append(f"{self.display_name(source.path)} imports{':' if own else ' nothing.'}")
            rows += [self._import_row(modules, source.path, found) for found in own[:MAX_ROWS]]
            rows += [f"[and {len(own) - MAX_ROWS:,} more]"] * (len(own) > MAX_ROWS)
        clues = {clue for target in targets for clue in modules.clues(target)} | ({module} - {""})
        # `from . import x`, `require("..")` and `use super::x` don't spell out what they import.
        nearby = tuple(
            t.removesuffix(".rs") + "/" if _plain_rust(t) else t[: t.rfind("/") + 1]
            for t in targets
            if _is_front(t)
        )

        def candidates() -> list[SourceFile]:
            found = {source.path: source for clue in clues for source in self.scope.holding(clue)}
            found |= {path: source for path, source in self.scope.sources.items() if path.startswith(nearby)}
            return self._ordered(source for path, source in found.items() if path.startswith(within))

        def importers(parsed: Parsed) -> list[Hit]:
            wanted, clue = set(targets), re.compile("|".join(map(re.escape, clues)))
            literal = re.compile(rf"(?:^|/){re.escape(module)}(?:$|[./:])" if module else "(?!)")
            hits = (
                Hit(source.path, found.line)
                for source, facts in parsed
                if source.path not in wanted
                for close in [source.path.startswith(nearby)]
                for found in facts.imports
                if close or clue.search(found.module) or not clues.isdisjoint(found.names)
                if literal.search(found.module) or not wanted.isdisjoint(modules.resolve(source.path, found))
            )
            return list(dict.fromkeys(hits))

        hits = await asyncio.to_thread(importers, await self._parsed(await asyncio.to_thread(candidates)))
        title = self.display_name(file) if file else module
        rows.append(f"{title} is imported by:" if hits else f"Nothing imports {title}.")
        summary = plural(len({hit.path for hit in hits}), "importer")
        return QueryResult(rows + await self._quoted(hits[:MAX_ROWS]), summary, len(rows) + len(hits))

    async def outline(self, file: str) -> QueryResult:
        if file:
            parsed = await self._parsed([self.scope.sources[file]])
            found = [d for _, facts in parsed for d in facts.definitions if d.kind != "attribute"]
            # The deepest levels go first, so that the end of a long file still shows.
            kept = sorted(found, key=lambda d: (d.kind in ("field", "variable"), d.name.count(".")))
            hits = [
                Hit(file, d.line, _label(d)) for d in sorted(kept[:MAX_OUTLINE_ROWS], key=lambda d: d.line)
            ]
            rows = await self._quoted(hits) or [f"{self.display_name(file)} defines nothing."]
            return QueryResult(rows, plural(len(found), "definition"), len(found))
        sources = await asyncio.to_thread(self._ordered, self.scope.sources.values())
        rows = [self._file_row(*pair) for pair in await self._parsed(sources[:MAX_OUTLINED_FILES])]
        return QueryResult(
            rows or ["No code in a covered language."], plural(len(sources), "file"), len(sources)
        )

    async def members(self, name: str) -> QueryResult:
        """What is defined inside a class or the like, or else where the name itself is."""
        parts = name_parts(name)
        hits = [
            Hit(source.path, found.line, _label(found))
            for source, facts in await self._parsed(await self._holding(parts[-1]))
            for found in facts.definitions
            if "." in found.name and found.kind != "attribute"
            if self._is_named(source, found.name.split(".")[:-1], parts)
        ]
        if not hits:
            return await self.define(name)
        return QueryResult(
            await self._quoted(hits[:MAX_OUTLINE_ROWS]), plural(len(hits), "member"), len(hits)
        )

    def _ordered(self, sources: Iterable[SourceFile], word: str = "") -> list[SourceFile]:
        """The project's own code before tests, then files named after the word, then shallow ones."""
        word = word.lower()

        def rank(source: SourceFile) -> tuple[bool, bool, int, str]:
            aside, name, depth = _standing(self.display_name(source.path))
            return aside, word not in name, depth, source.path

        return sorted(sources, key=rank)

    async def _holding(self, word: str) -> list[SourceFile]:
        return await asyncio.to_thread(lambda: self._ordered(self.scope.holding(word), word))

    async def _parsed(self, sources: Sequence[SourceFile]) -> Parsed:
        parsed = await self.index.parsed(self.scope, sources)
        self.syntax_errors |= {source.path: facts.error_line for source, facts in parsed if facts.error_line}
        return parsed

    def _definitions(self, parsed: Parsed, parts: Sequence[str]) -> list[Hit]:
        last, ranked = parts[-1], []
        for source, facts in parsed:
            for found in facts.named(last):
                if self._is_named(source, found.name.split("."), parts):
                    aside = _standing(self.display_name(source.path))[0]
                    ranked.append(
                        ((aside, _MINOR.get(found.kind, 0), found.name.count(".")), source.path, found)
                    )
        ranked.sort(key=lambda row: row[0])
        return [Hit(path, d.line, _label(d) if n < MAX_ROWS else "") for n, (_, path, d) in enumerate(ranked)]

    def _is_named(self, source: SourceFile, own: list[str], parts: Sequence[str]) -> bool:
        """What the definition's own name doesn't cover must be in its path, as a module or package."""
        if own[-len(parts) :] != parts[-len(own) :]:
            return False
        return len(parts) <= len(own) or {*parts[: -len(own)]} <= {"crate", *re.split(r"[/.]", source.path)}

    async def _near(self, name: str) -> str:
        """Defined names that are spelled much like this one."""
        defined = []
        for word in await asyncio.to_thread(lambda: spelled_like(name, self.index.vocabulary())):
            sources = await self.index.definers(await self._holding(word), word)
            parsed = await self.index.parsed(self.scope, sources[:20])
            if any(found.name.split(".")[-1] == word for _, facts in parsed for found in facts.named(word)):
                defined.append(word)
            if len(defined) == 3:
                break
        return " or ".join(defined)

    async def _modules(self) -> ImportResolver:
        paths = self.scope.listing.stamps
        go = {
            found[1]: path.rpartition("/")[0]
            for path, lines in (await self.index.lines(p for p in paths if p.endswith("/go.mod"))).items()
            if (found := re.search(r'^\s*module\s+"?([^\s"]+)', "\n".join(lines), re.MULTILINE))
        }
        return await asyncio.to_thread(ImportResolver, paths, go)

    def _import_row(self, modules: ImportResolver, path: str, found: Import) -> str:
        names = f" ({listing(found.names, 8)})" if found.names else ""
        files = [self.display_name(file) for file in modules.resolve(path, found) if file != path]
        return (
            f"{self.display_name(path)}:{found.line}: {one_line(found.module)}{names}"
            + f" -> {listing(files, 3)}" * bool(files)
        )

    def _file_row(self, source: SourceFile, facts: FileSymbols) -> str:
        top = [d for d in facts.definitions if "." not in d.name and d.kind != "impl"]
        best = heapq.nsmallest(12, top, key=lambda d: (d.kind == "variable", d.name.startswith("_")))
        names = ", ".join(f"{one_line(d.name, 60)}:{d.line}" for d in sorted(best, key=lambda d: d.line))
        more = f" and {len(top) - len(best):,} more" * (len(top) > len(best))
        return f"{self.display_name(source.path)}: {names}{more}" if top else self.display_name(source.path)

    async def _quoted(self, hits: Sequence[Hit]) -> list[str]:
        lines = await self.index.lines(hit.path for hit in hits)
        return [
            f"{self.display_name(path)}:{line}: {one_line(''.join(lines[path][line - 1 : line]), _LINE_CHARS)}"
            + f"  [{one_line(label)}]" * bool(label)
            for path, line, label in hits
        ]


@lru_cache(maxsize=50_000)
def _standing(name: str) -> tuple[bool, str, int]:
    return is_secondary(name), name.rpartition("/")[2].lower().replace("_", ""), name.count("/")


def _merged(imports: Iterable[Import]) -> list[Import]:
    """Names that are taken from one module, line after line, share a row."""
    rows: list[Import] = []
    for found in imports:
        if rows and rows[-1].module == found.module and rows[-1].names and found.names:
            rows[-1] = rows[-1]._replace(names=[*rows[-1].names, *found.names])
        else:
            rows.append(found)
    return rows


def _label(found: Definition) -> str:
    return f"{found.kind} {found.name}" + f", to line {found.end}" * (found.end > found.line)


def _plain_rust(path: str) -> bool:
    return language_of(path) == "rust" and not path.endswith(("/mod.rs", "/lib.rs", "/main.rs"))


def _is_front(path: str) -> bool:
    return language_of(path) == "rust" or path.rpartition("/")[2].startswith(("__init__.", "index."))
