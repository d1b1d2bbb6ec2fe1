"""Python's facts: by `ast`, or line by line where that refuses the file."""

import ast
import keyword
import re
from contextlib import suppress

from otto.code.symbols import Definition, FileSymbols, Import, gather

_QUOTED = re.compile(
    r"""#.*|(?:\b[rRbBfFuU]{1,2})?(?:("{3}|'{3})(?:\\[\s\S]|[^\\])*?(?:\1|\Z)|(["'])(?:\\[\s\S]|[^\\\n])*?(?:\2|$))""",
    re.MULTILINE,
)
_OPENS = re.compile(r"\s*(?:async\s+)?(def|class)\s+(\w+)|\s*(?:type\s+)?(\w+)\s*(?::[^=]*)?=(?!=)")
_IMPORTS = re.compile(
    r"^[ \t]*(?:lazy[ \t]+)?((?:from[ \t]+[\w.]+[ \t]+)?import\b[ \t]*(?:\([\w\s,]*\)|.*))", re.MULTILINE
)
_NAME = re.compile(r"(?=[^\W\d])(?<!\w)\w+")
_OWNER = re.compile(r"(\w*)\.$")
_BARREN = (ast.Constant, ast.expr_context, ast.operator, ast.cmpop)


def may_define(text: str, name: str) -> bool:
    """False only if each mention is plainly a call, or an attribute of something other than `self`."""
    for found in re.finditer(rf"{re.escape(name)}\b", text):
        before, after = text[max(0, found.start() - 40) : found.start()], text[found.end() : found.end() + 1]
        if before[-1:].isalnum() or before.endswith("_"):
            continue
        if before.rstrip(" \t\n\\").endswith(("def", "class")) or not before.strip():
            return True
        if after not in ("(", ".") and (before.endswith("self.") or not before.endswith(".")):
            return True
    return False


def python_facts(text: str) -> FileSymbols:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return _by_lines(text, getattr(error, "lineno", None) or 1)
    definitions: dict[tuple[str, int], Definition] = {}
    imports: list[Import] = []
    uses: list[tuple[str, int, str]] = []
    # Each node comes with the name and kind of what holds it. A loop, as expressions nest deeply.
    pending: list[tuple[ast.AST, str, str]] = [(tree, "", "")]

    def assign(name: str, kind: str, line: int) -> None:
        definitions.setdefault((name, 0), Definition(name, kind, line, line))

    while pending:
        node, prefix, within = pending.pop()
        if isinstance(node, ast.Name):
            if (
                isinstance(node.ctx, ast.Store)
                and within in ("", "class")
                and (prefix + node.id, 0) not in definitions
            ):
                assign(prefix + node.id, "field" if within else "variable", node.lineno)
            else:
                uses.append((node.id, node.lineno, ""))
            continue
        if isinstance(node, ast.Attribute):
            owner = getattr(node.value, "id", None) or getattr(node.value, "attr", "?")
            line, field = node.end_lineno or node.lineno, f"{prefix[:-1].rpartition('.')[0]}.{node.attr}"
            sets = owner == "self" and within == "method" and isinstance(node.ctx, ast.Store)
            if sets and (field, 0) not in definitions:
                assign(field, "attribute", line)
            else:
                uses.append((node.attr, line, owner))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            within = _kind(isinstance(node, ast.ClassDef), within)
            name = prefix + node.name
            definitions[name, node.lineno] = Definition(name, within, node.lineno, node.end_lineno or 0)
            prefix = f"{name}."
        elif isinstance(node, ast.Import | ast.ImportFrom):
            imports += _imports(node, node.lineno)
            owner = (getattr(node, "module", None) or "").rpartition(".")[2]
            uses += [(part, alias.lineno, owner) for alias in node.names for part in alias.name.split(".")]
            continue
        elif isinstance(node, ast.comprehension):
            within = "function"
        elif isinstance(node, ast.keyword) and node.arg:
            uses.append((node.arg, node.lineno, ""))
        if hint := getattr(node, "annotation", None) or getattr(node, "returns", None):
            uses += _quoted_types(hint)
        children = [
            (child, prefix, within) for child in ast.iter_child_nodes(node) if not isinstance(child, _BARREN)
        ]
        pending += reversed(children)
    return gather(definitions.values(), imports, uses, 0)


def _kind(is_class: bool, within: str) -> str:
    return "class" if is_class else "method" if within == "class" else "function"


def _imports(node: ast.AST, line: int) -> list[Import]:
    if isinstance(node, ast.ImportFrom):
        return [Import("." * node.level + (node.module or ""), [alias.name for alias in node.names], line)]
    return [Import(alias.name, [], line) for alias in getattr(node, "names", ())]


def _quoted_types(hint: ast.AST) -> list[tuple[str, int, str]]:
    """Forward references, such as `owner: "Account"`, are code."""
    if isinstance(hint, ast.Constant):
        return (
            [(name, hint.lineno, "") for name in _NAME.findall(hint.value)]
            if isinstance(hint.value, str)
            else []
        )
    if isinstance(hint, ast.Subscript):
        generic = getattr(hint.value, "id", None) or getattr(hint.value, "attr", "")
        return [] if generic in ("Literal", "Annotated") else _quoted_types(hint.slice)
    if isinstance(hint, ast.Tuple | ast.List | ast.BinOp):
        return [use for child in ast.iter_child_nodes(hint) for use in _quoted_types(child)]
    return []


def _by_lines(text: str, flaw: int) -> FileSymbols:
    code = _QUOTED.sub(lambda found: "\n" * found[0].count("\n"), text)
    definitions: list[Definition] = []
    uses: list[tuple[str, int, str]] = []
    # The indentation and index of each definition that is still open.
    held: list[tuple[int, int]] = []
    for number, line in enumerate(code.split("\n"), 1):
        if not (bare := line.lstrip()):
            continue
        indent, start = len(line) - len(bare), 0
        while held and indent <= held[-1][0] and bare[0] not in ")]}":
            held.pop()
        for _, index in held:
            definitions[index] = definitions[index]._replace(end=number)
        outer = definitions[held[-1][1]] if held else None
        prefix, within = (f"{outer.name}.", outer.kind) if outer else ("", "")
        if (found := _OPENS.match(line)) and found[1]:
            held.append((indent, len(definitions)))
            definitions.append(
                Definition(prefix + found[2], _kind(found[1] == "class", within), number, number)
            )
            start = found.end()
        elif found and (not indent or within == "class") and not keyword.iskeyword(found[3]):
            definitions.append(
                Definition(prefix + found[3], "field" if within else "variable", number, number)
            )
            start = found.end(3)
        for name in _NAME.finditer(line, start):
            owner = _OWNER.search(line, max(0, name.start() - 80), name.start())
            uses.append((name[0], number, (owner[1] or "?") if owner else ""))
    imports, number, at = [], 1, 0
    for found in _IMPORTS.finditer(code):
        number, at = number + code.count("\n", at, found.start()), found.start()
        with suppress(SyntaxError, ValueError):
            imports += _imports(ast.parse(found[1]).body[0], number)
    return gather(definitions, imports, uses, flaw)
