"""The facts of the other languages, by tree-sitter.

A query in queries/ captures each `@use` of a name and each `@import`. A definition is captured as its
kind, with its `@name` and any `@owner` that it is written outside of. Variables within `@local` are
left out, unless that is `@open` too. `@unparsed` is code that the grammar keeps as text.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.resources import files

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from otto.code.symbols import Definition, FileSymbols, Import, gather

_PARTS = {
    "javascript": ("ecma", "javascript"),
    "typescript": ("ecma", "typescript"),
    "tsx": ("ecma", "typescript"),
}
_NOT_KINDS = {"name", "owner", "_callee"}
_TYPES = ("class", "impl", "trait", "interface")
_OWNER = re.compile(rb"(?<![\w$])([\w$]*)[?!]?\s*(?:(?<!\.)\.|::|->)$")
_IN_MACRO = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\b([^\W\d]\w*)|(\n)""")


@cache
def _grammar(language: str) -> tuple[Parser, Query]:
    parts = _PARTS.get(language, (language,))
    module = import_module(f"tree_sitter_{parts[-1]}")
    grammar = Language(getattr(module, f"language_{language}" if parts[-1] == "typescript" else "language")())
    source = "".join(
        files(__package__).joinpath("grammar_queries", f"{part}.scm").read_text("utf-8") for part in parts
    )
    return Parser(grammar), Query(grammar, source)


def grammar_facts(language: str, text: str) -> FileSymbols:
    parser, query = _grammar(language)
    data = text.encode()
    root = parser.parse(data).root_node
    marked: dict[str, list[Node]] = {"use": [], "import": [], "local": [], "open": [], "unparsed": []}
    # By where its name starts. Of two patterns that match, the later one is the more exact.
    named: dict[int, tuple[Node, str, str, int]] = {}
    for _, match in sorted(QueryCursor(query).matches(root), key=lambda found: found[0]):
        kind = next(key for key in match if key not in _NOT_KINDS)
        node = match[kind][0]
        if kind in marked:
            marked[kind].append(node)
        elif kind == "impl":
            named[-1 - node.start_byte] = (node, kind, _owner(match["owner"][0]), node.start_point[0] + 1)
        else:
            name, is_function = _declared(match["name"][0])
            if is_function and kind == "variable":
                kind = "declaration"
            owner = _owner(match["owner"][0]) if "owner" in match else ""
            title = f"{owner}.{_text(name)}".replace("#", "").lstrip(".")
            if title:
                named[name.start_byte] = (node, kind, title, name.start_point[0] + 1)
    definitions = _nest(named, set(marked["local"]) - set(marked["open"]))
    uses = [
        _use(node, data) for node in marked["use"] if node.start_byte not in named and not node.is_missing
    ]
    uses += [use for node in marked["unparsed"] for use in _macro_uses(node)]
    imports = [found for node in marked["import"] for found in _imports(language, node)]
    # C's macros trip the grammar in files that compile.
    return gather(definitions, imports, uses, 0 if language == "c" else _flaw(root))


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _declared(node: Node) -> tuple[Node, bool]:
    """The name inside a C declarator, and whether it is a function's rather than a pointer's."""
    last = ""
    while node.type.endswith("_declarator") and node.named_children:
        if node.type != "parenthesized_declarator":
            last = node.type
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return node, last == "function_declarator"


def _owner(node: Node) -> str:
    """The type in `*Stack[T]`, `a::Stack<T>` or `Stack.prototype`."""
    names = re.findall(r"[\w$]+", re.split(r"(?<=\w)[<\[]", _text(node))[0])
    return next(
        (name for name in reversed(names) if name not in ("prototype", "exports", "module", "this")), ""
    )


def _nest(named: dict[int, tuple[Node, str, str, int]], local: set[Node]) -> list[Definition]:
    """A local variable is taken out of `named`, and so counts as a use."""
    spans: list[tuple[int, int, int, int]] = [(node.start_byte, -node.end_byte, 1, 0) for node in local]
    spans += [(node.start_byte, -node.end_byte, 0, key) for key, (node, *_) in named.items()]
    definitions = []
    # Each holds its start and end, the prefix and kind that it passes on, and whether it is local.
    held = [(-1, 2**62, "", "", False)]
    for start, back, is_scope, key in sorted(spans):
        # Names declared together, as in `var a, b int`, share a node.
        while held[-1][1] <= start or (not is_scope and held[-1][:2] == (start, -back)):
            held.pop()
        _, _, prefix, within, is_local = held[-1]
        if is_scope:
            held.append((start, -back, prefix, "", True))
            continue
        node, kind, name, line = named[key]
        if kind == "variable" and is_local:
            del named[key]
            continue
        # `typedef struct node {...} node_t` defines two names side by side.
        if within == "type" and kind in ("struct", "enum"):
            prefix = prefix[: prefix.rfind(".", 0, -1) + 1]
        kind = "method" if kind == "function" and within in _TYPES else kind
        end = node.end_point[0] + bool(node.end_point[1])
        definitions.append(Definition(prefix + name, kind, line, max(line, end)))
        held.append((start, -back, f"{prefix}{name}.", kind, is_local))
    return definitions


def _use(node: Node, data: bytes) -> tuple[str, int, str]:
    start, owner = node.start_byte, ""
    if data[start - 1 : start] in (b".", b":", b">") and (
        found := _OWNER.search(data, max(0, start - 60), start)
    ):
        owner = found[1].decode() or "?"
    return data[start : node.end_byte].decode(errors="replace").lstrip("#"), node.start_point[0] + 1, owner


def _macro_uses(node: Node) -> Iterator[tuple[str, int, str]]:
    line = node.start_point[0] + 1
    for found in _IN_MACRO.finditer(_text(node)):
        if found[1]:
            yield found[1], line, ""
        line += found[0].count("\n")


def _imports(language: str, node: Node) -> list[Import]:
    line = node.start_point[0] + 1
    if language == "rust":
        own = "self::" if node.parent and node.parent.type == "mod_item" else ""
        return [Import(own + path.removesuffix("::self"), [], line) for path in _rust_paths(node)]
    if language == "java":
        parts = (child for child in node.named_children if not child.type.endswith("comment"))
        return [Import(".".join(map(_text, parts)), [], line)]
    return [Import(_text(node).strip("\"'`<>"), [], line)]


def _rust_paths(node: Node) -> list[str]:
    path, items = node.child_by_field_name("path"), node.child_by_field_name("list")
    if node.type == "use_list":
        return [found for child in node.named_children for found in _rust_paths(child)]
    if items:
        return [f"{_text(path)}::{found}" if path else found for found in _rust_paths(items)]
    if node.type.endswith("comment"):
        return []
    return [_text(path if path and node.type == "use_as_clause" else node)]


def _flaw(node: Node) -> int:
    if not node.has_error:
        return 0
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node.start_point[0] + 1
