"""Finding the tests in a Python module that also holds code: doctests, test functions and test classes."""

import ast
import codecs
import warnings
from collections.abc import Iterator
from itertools import accumulate

from otto.verification.evidence.test_files.parts import FilePart, SplitFile, with_distinct_keys

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_TEST_MODULES = ("pytest", "unittest")


def ignore_warnings_from_parsing() -> None:
    """Keep `ast.parse` from printing warnings about a project's code, such as one for an invalid escape."""
    # `catch_warnings` isn't safe on a thread. This filter stays, and matches only source with no file name.
    warnings.filterwarnings("ignore", module="<unknown>")


def _parse(content: bytes) -> ast.Module | None:
    ignore_warnings_from_parsing()
    try:
        return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def split_python(content: bytes) -> SplitFile | None:
    """A Python module with its test parts. None if it has a syntax error."""
    module = _parse(content)
    if module is None:
        return None
    lines = _LineOffsets(content)
    parts = list(_doctests(module, "", lines))
    place_offsets = {}
    for node in module.body:
        if _is_test(node) or _imports_test_module(node):
            parts.append(FilePart(_name(node), lines.start_of(node), lines.end_of(node), ast.dump(node)))
        elif isinstance(node, ast.If) and "__main__" in ast.dump(node.test):
            # The tests must be defined before the block that may run them.
            place_offsets[""] = lines.start_of(node)
    return SplitFile(content, with_distinct_keys(sorted(parts, key=lambda part: part.start)), place_offsets)


def python_items(content: bytes) -> dict[str, str] | None:
    """The form of each statement of a Python file, by name. A class's methods count one by one."""
    module = _parse(content)
    return None if module is None else dict(_statement_forms(module.body, ""))


class _LineOffsets:
    """Turns the positions in a syntax tree into offsets in the file."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._starts = [0, *accumulate(map(len, content.splitlines(keepends=True)))]
        if content.startswith(codecs.BOM_UTF8):
            self._starts[0] = len(codecs.BOM_UTF8)

    def start_of(self, node: ast.stmt) -> int:
        decorators = node.decorator_list if isinstance(node, _DEFINITIONS) else []
        first_line = decorators[0].lineno if decorators else node.lineno
        return self._starts[first_line - 1] + node.col_offset

    def indent_of(self, node: ast.stmt) -> bytes | None:
        """The white space before a statement, or None if it doesn't start its line."""
        start = self.start_of(node)
        indent = self._content[start - node.col_offset : start]
        return None if indent.strip() else indent

    def end_of(self, node: ast.stmt) -> int:
        return self._starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)


def _doctests(
    owner: ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, name: str, lines: _LineOffsets
) -> Iterator[FilePart]:
    """A part for each docstring, or for the place where one could be. With no example, its form is empty."""
    key = f"docstring of {name}"
    if (docstring := ast.get_docstring(owner)) is not None:
        first = owner.body[0]
        examples = [
            paragraph[paragraph.index(">>>") :] for paragraph in docstring.split("\n\n") if ">>>" in paragraph
        ]
        yield FilePart(key, lines.start_of(first), lines.end_of(first), "\n".join(examples), key, b'""')
    elif owner.body and (indent := lines.indent_of(owner.body[0])) is not None:
        start = lines.start_of(owner.body[0])
        yield FilePart(key, start, start, "", key, ending=b"\n" + indent)
    for node in owner.body:
        if isinstance(node, _DEFINITIONS) and not _is_test(node):
            yield from _doctests(node, f"{name}.{node.name}", lines)


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any("TestCase" in ast.dump(base) for base in node.bases)
    if isinstance(node, _FUNCTIONS):
        is_fixture = any("fixture" in ast.dump(decorator) for decorator in node.decorator_list)
        return is_fixture or node.name.startswith("test") or node.name == "load_tests"
    return isinstance(node, ast.Assign) and _name(node) in ("pytestmark", "__test__")


def _imports_test_module(node: ast.stmt) -> bool:
    if isinstance(node, ast.Import):
        return all(alias.name.partition(".")[0] in _TEST_MODULES for alias in node.names)
    return isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] in _TEST_MODULES


def _name(node: ast.stmt) -> str:
    if isinstance(node, _DEFINITIONS):
        return node.name
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        return node.targets[0].id
    return ast.dump(node)


def _statement_forms(body: list[ast.stmt], owner: str) -> Iterator[tuple[str, str]]:
    for node in body:
        key = f"{owner}.{_name(node)}"
        if isinstance(node, ast.ClassDef):
            yield key, " ".join(map(ast.dump, [*node.decorator_list, *node.bases]))
            yield from _statement_forms(node.body, key)
        elif not isinstance(node, ast.Import | ast.ImportFrom | ast.Pass):
            # Each case of a table counts by itself, so that adding one edits nothing.
            for index, table in enumerate(_tables_of_cases(node)):
                yield from ((f"{key} {index} {ast.dump(case)}", "") for case in table.elts)
                table.elts = []
            yield key, ast.dump(node)


def _tables_of_cases(node: ast.stmt) -> list[ast.List | ast.Tuple]:
    """The lists of cases that a test is given by `parametrize`."""
    if not isinstance(node, _FUNCTIONS):
        return []
    calls = (one for one in node.decorator_list if isinstance(one, ast.Call))
    values = (value for call in calls if "parametrize" in ast.dump(call.func) for value in call.args[1:])
    return [value for value in values if isinstance(value, ast.List | ast.Tuple)]
