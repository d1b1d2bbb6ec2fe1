"""Finding which files of a tree import which, with the code index's parsers."""

import posixpath
import re
from collections.abc import Collection, Iterable
from functools import cached_property

from otto.code.file_types import language_of
from otto.code.import_resolution import ImportResolver
from otto.code.parsers import has_parser
from otto.code.symbols import Import
from otto.code.worker import parse_symbols
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.test_files.python_parts import ignore_warnings_from_parsing

# A search for importers stops after it has parsed this many files.
MAX_PARSED_FILES = 2000

# tree-sitter's time on a damaged file can grow with the square of its size, and imports come first.
_MAX_PARSED_CHARS = 16_000
# In these languages, which need no parser here, any quoted word on an import's line may be a module.
_QUOTING_LANGUAGES = ("javascript", "typescript", "tsx", "go")
_QUOTED_IMPORT = re.compile(
    r"""(?m)(?:\bfrom|\bimport|\brequire|^\t[\w.]*+|^import \w++)[ (]*+["']([^"'\n]+)["']"""
)


class TreeImports:
    """The imports among one tree's files. It reads and parses a file only when it is asked about."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._imported: dict[str, set[str]] = {}

    def imported_by(self, path: str) -> set[str]:
        """The tree's files that the file at `path` imports."""
        if path not in self._imported:
            statements = self._statements(path) if len(self._imported) < MAX_PARSED_FILES else []
            files = (file for one in statements for file in self._resolver.resolve(f"/{path}", one))
            self._imported[path] = {file[1:] for file in files}
        return self._imported[path]

    def importers(self, paths: Collection[str], candidates: Iterable[str]) -> list[str]:
        """Those of the candidates that import one of the paths."""
        wanted = set(paths)
        words = {word for path in paths for word in self._resolver.import_words(f"/{path}")}
        folders = {posixpath.dirname(path) for path in paths}

        def may_import(candidate: str) -> bool:
            # A relative import in the same folder may name no file at all.
            if posixpath.dirname(candidate) in folders:
                return True
            text = self._text(candidate)
            return any(word in text for word in words)

        sources = filter(language_of, candidates)
        return [one for one in sources if may_import(one) and not self.imported_by(one).isdisjoint(wanted)]

    @cached_property
    def _resolver(self) -> ImportResolver:
        """The code index's resolver. It takes absolute paths, so each path of the tree gets a first slash."""
        go_modules = {}
        for path in self._tree.states:
            if posixpath.basename(path) != "go.mod":
                continue
            if found := re.search(r"module\s+(\S+)", self._text(path)):
                go_modules[found[1]] = f"/{path}".rpartition("/")[0]
        return ImportResolver(
            {f"/{path}" for path in self._tree.states if self._tree.has_file(path)}, go_modules
        )

    def _statements(self, path: str) -> list[Import]:
        language = language_of(path)
        if not language:
            return []
        if language in _QUOTING_LANGUAGES or not has_parser(language):
            return [Import(module, [], 0) for module in _QUOTED_IMPORT.findall(self._text(path))]
        text = self._text(path) if language == "python" else self._text(path)[:_MAX_PARSED_CHARS]
        ignore_warnings_from_parsing()
        try:
            return parse_symbols(language, text).imports
        except RecursionError:
            return []

    def _text(self, path: str) -> str:
        return self._tree.small_text(path)
