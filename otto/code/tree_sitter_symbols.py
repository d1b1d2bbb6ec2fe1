"""Using tree-sitter to find what a file defines, imports and uses, in any language other than Python.

Each language has a query in `grammar_queries/`, with these captures:

- `@use` is a use of a name, and `@import` is an import.
- A definition is captured under its kind, such as `@function`, together with its `@name`. It also has an
  `@owner` if it is written outside the type that it belongs to.
- Variables inside `@local` are not definitions, unless the same node is also captured as `@open`.
- `@unparsed` is code that the grammar leaves as text, such as the body of a macro.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.resources import files
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from otto.code.symbols import Definition, FileSymbols, Import, NameUse, build_symbols

# The query files of the languages that have more than one. The last is also the grammar's name.
_QUERY_FILES = {
    "javascript": ("ecma", "javascript"),
    "typescript": ("ecma", "typescript"),
    "tsx": ("ecma", "typescript"),
}
_HELPER_CAPTURES = {"name", "owner", "_callee"}
_KINDS_WITH_METHODS = ("class", "impl", "trait", "interface")
# What comes before a member's name: `owner.`, `owner?.`, `owner::` or `owner->`.
_OWNER_AND_ACCESSOR = re.compile(rb"(?<![\w$])([\w$]*)[?!]?\s*(?:(?<!\.)\.|::|->)$")
# A comment, a string, a name (group 1) or a line break.
_MACRO_TOKEN = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\b([^\W\d]\w*)|(\n)""")


class _CapturedDefinition(NamedTuple):
    """A definition as the query captured it, before the names of enclosing definitions are added."""

    node: Node
    kind: str
    name: str
    line: int


class _EnclosingSpan(NamedTuple):
    """A definition or a local scope around the current position, with what its contents inherit."""

    start: int
    end: int
    prefix: str
    kind: str
    is_local: bool


@cache
def _load_grammar(language: str) -> tuple[Parser, Query]:
    query_files = _QUERY_FILES.get(language, (language,))
    grammar_name = query_files[-1]
    module = import_module(f"tree_sitter_{grammar_name}")
    # The TypeScript package holds two grammars.
    loader = f"language_{language}" if grammar_name == "typescript" else "language"
    grammar = Language(getattr(module, loader)())
    folder = files(__package__).joinpath("grammar_queries")
    source = "".join(folder.joinpath(f"{name}.scm").read_text("utf-8") for name in query_files)
    return Parser(grammar), Query(grammar, source)


def parse_with_tree_sitter(language: str, text: str) -> FileSymbols:
    parser, query = _load_grammar(language)
    data = text.encode()
    root = parser.parse(data).root_node
    nodes: dict[str, list[Node]] = {"use": [], "import": [], "local": [], "open": [], "unparsed": []}
    # The key is the offset of the defined name. If two patterns match there, the later one is more exact.
    captured: dict[int, _CapturedDefinition] = {}
    for _, captures in sorted(QueryCursor(query).matches(root), key=lambda match: match[0]):
        kind = next(capture for capture in captures if capture not in _HELPER_CAPTURES)
        node = captures[kind][0]
        owner = _type_name(captures["owner"][0]) if "owner" in captures else ""
        if kind in nodes:
            nodes[kind].append(node)
        elif kind == "impl":
            # A Rust `impl` block has no name of its own, so it gets a negative key that no name can have.
            captured[-1 - node.start_byte] = _CapturedDefinition(node, kind, owner, _line_of(node))
        else:
            name_node, is_function = _unwrap_declarator(captures["name"][0])
            if is_function and kind == "variable":
                kind = "declaration"
            if name := f"{owner}.{_text(name_node)}".replace("#", "").lstrip("."):
                captured[name_node.start_byte] = _CapturedDefinition(node, kind, name, _line_of(name_node))
    definitions = _nest_definitions(captured, local_scopes=set(nodes["local"]) - set(nodes["open"]))
    uses = [
        _name_use(node, data)
        for node in nodes["use"]
        if node.start_byte not in captured and not node.is_missing
    ]
    uses += [use for node in nodes["unparsed"] for use in _macro_uses(node)]
    imports = [statement for node in nodes["import"] for statement in _imports_of(language, node)]
    # Macros make the C grammar report errors in files that compile.
    error_line = 0 if language == "c" else _first_error_line(root)
    return build_symbols(definitions, imports, uses, error_line)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _line_of(node: Node) -> int:
    return node.start_point[0] + 1


def _unwrap_declarator(node: Node) -> tuple[Node, bool]:
    """The name inside a C declarator, and whether it declares a function and not a pointer to one."""
    innermost_type = ""
    while node.type.endswith("_declarator") and node.named_children:
        if node.type != "parenthesized_declarator":
            innermost_type = node.type
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return node, innermost_type == "function_declarator"


def _type_name(node: Node) -> str:
    """The name of the type in text such as `*Stack[T]`, `a::Stack<T>` or `Stack.prototype`."""
    without_parameters = re.split(r"(?<=\w)[<\[]", _text(node))[0]
    for name in reversed(re.findall(r"[\w$]+", without_parameters)):
        if name not in ("prototype", "exports", "module", "this"):
            return str(name)
    return ""


def _nest_definitions(captured: dict[int, _CapturedDefinition], local_scopes: set[Node]) -> list[Definition]:
    """Give each definition its full dotted name.

    Local variables are deleted from `captured`, so that their names count as uses.
    """
    # Sorting these puts each span before the spans inside it, and a definition before an equal local scope.
    spans = [(node.start_byte, -node.end_byte, True, 0) for node in local_scopes]
    spans += [(item.node.start_byte, -item.node.end_byte, False, key) for key, item in captured.items()]
    definitions = []
    stack = [_EnclosingSpan(start=-1, end=2**62, prefix="", kind="", is_local=False)]
    for start, negative_end, is_scope, key in sorted(spans):
        end = -negative_end
        # Names that are declared together, as in `var a, b int`, share a span but are not inside each other.
        while stack[-1].end <= start or (not is_scope and (stack[-1].start, stack[-1].end) == (start, end)):
            stack.pop()
        outer = stack[-1]
        if is_scope:
            stack.append(_EnclosingSpan(start, end, outer.prefix, kind="", is_local=True))
            continue
        node, kind, name, line = captured[key]
        if kind == "variable" and outer.is_local:
            del captured[key]
            continue
        prefix = outer.prefix
        if outer.kind == "type" and kind in ("struct", "enum"):
            # `typedef struct node {...} node_t` defines two names side by side, not one inside the other.
            prefix = prefix[: prefix.rfind(".", 0, -1) + 1]
        if kind == "function" and outer.kind in _KINDS_WITH_METHODS:
            kind = "method"
        end_row, end_column = node.end_point
        # A node that ends in column 0 includes the line break of the line before.
        end_line = end_row + 1 if end_column else end_row
        definitions.append(Definition(prefix + name, kind, line, max(line, end_line)))
        stack.append(_EnclosingSpan(start, end, f"{prefix}{name}.", kind, outer.is_local))
    return definitions


def _name_use(node: Node, data: bytes) -> NameUse:
    start = node.start_byte
    owner = ""
    if data[start - 1 : start] in (b".", b":", b">"):
        accessor = _OWNER_AND_ACCESSOR.search(data, max(0, start - 60), start)
        if accessor:
            owner = accessor[1].decode() or "?"
    name = data[start : node.end_byte].decode(errors="replace").lstrip("#")
    return NameUse(name, _line_of(node), owner)


def _macro_uses(node: Node) -> Iterator[NameUse]:
    line = _line_of(node)
    for token in _MACRO_TOKEN.finditer(_text(node)):
        if token[1]:
            yield NameUse(token[1], line)
        line += token[0].count("\n")


def _imports_of(language: str, node: Node) -> list[Import]:
    line = _line_of(node)
    if language == "rust":
        # `mod name;` imports a child of the current module.
        prefix = "self::" if node.parent and node.parent.type == "mod_item" else ""
        return [Import(prefix + path.removesuffix("::self"), [], line) for path in _rust_use_paths(node)]
    if language == "java":
        parts = (child for child in node.named_children if not child.type.endswith("comment"))
        return [Import(".".join(map(_text, parts)), [], line)]
    return [Import(_text(node).strip("\"'`<>"), [], line)]


def _rust_use_paths(node: Node) -> list[str]:
    """The full paths in a `use` tree. For example, `a::{b, c as d}` gives `a::b` and `a::c`."""
    if node.type == "use_list":
        return [path for child in node.named_children for path in _rust_use_paths(child)]
    parent = node.child_by_field_name("path")
    if items := node.child_by_field_name("list"):
        prefix = f"{_text(parent)}::" if parent else ""
        return [prefix + path for path in _rust_use_paths(items)]
    if node.type.endswith("comment"):
        return []
    return [_text(parent if parent and node.type == "use_as_clause" else node)]


def _first_error_line(node: Node) -> int:
    """The line of the first syntax error, or 0 if there is none."""
    if not node.has_error:
        return 0
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return _line_of(node)
