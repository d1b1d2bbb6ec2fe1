"""Finding what a Python file defines, imports and uses.

The file is parsed with `ast`, or line by line if it has a syntax error.
"""

import ast
import keyword
import re
from contextlib import suppress

from otto.code.symbols import Definition, FileSymbols, Import, NameUse, build_symbols

_COMMENT_OR_STRING = re.compile(
    r"""#.*|(?:\b[rRbBfFuU]{1,2})?(?:("{3}|'{3})(?:\\[\s\S]|[^\\])*?(?:\1|\Z)|(["'])(?:\\[\s\S]|[^\\\n])*?(?:\2|$))""",
    re.MULTILINE,
)
_DEF_OR_CLASS = re.compile(r"\s*(?:async\s+)?(?P<keyword>def|class)\s+(?P<name>\w+)")
_ASSIGNMENT = re.compile(r"\s*(?:type\s+)?(?P<name>\w+)\s*(?::[^=]*)?=(?!=)")
_IMPORT_STATEMENT = re.compile(
    r"^[ \t]*(?:lazy[ \t]+)?((?:from[ \t]+[\w.]+[ \t]+)?import\b[ \t]*(?:\([\w\s,]*\)|.*))", re.MULTILINE
)
_IDENTIFIER = re.compile(r"(?=[^\W\d])(?<!\w)\w+")
_OWNER_AND_DOT = re.compile(r"(\w*)\.$")
_NODES_WITHOUT_NAMES = (ast.Constant, ast.expr_context, ast.operator, ast.cmpop)


def may_define(text: str, name: str) -> bool:
    """A quick test, without parsing, of whether the file could define `name`.

    It is false only if every mention is a call (`name()`), is followed by a dot (`name.x`), or is an
    attribute of something other than `self` (`x.name`).
    """
    for match in re.finditer(rf"{re.escape(name)}\b", text):
        before = text[max(0, match.start() - 40) : match.start()]
        next_char = text[match.end() : match.end() + 1]
        if before[-1:].isalnum() or before.endswith("_"):
            continue
        if before.rstrip(" \t\n\\").endswith(("def", "class")) or not before.strip():
            return True
        if next_char not in ("(", ".") and (before.endswith("self.") or not before.endswith(".")):
            return True
    return False


def parse_python(text: str) -> FileSymbols:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return _parse_by_lines(text, error_line=getattr(error, "lineno", None) or 1)
    return _parse_tree(tree)


def _parse_tree(tree: ast.Module) -> FileSymbols:
    # The key is the name and, for a function or a class, its line. For an assigned name the line is 0,
    # because only its first assignment is a definition.
    definitions: dict[tuple[str, int], Definition] = {}
    imports: list[Import] = []
    uses: list[NameUse] = []
    # Each node comes with the dotted prefix and the kind of the definition around it.
    # This is a loop and not recursion, because expressions can nest very deeply.
    pending: list[tuple[ast.AST, str, str]] = [(tree, "", "")]
    while pending:
        node, prefix, outer_kind = pending.pop()
        if isinstance(node, ast.Name):
            is_assigned = isinstance(node.ctx, ast.Store) and outer_kind in ("", "class")
            if is_assigned and (prefix + node.id, 0) not in definitions:
                name = prefix + node.id
                definitions[name, 0] = Definition(name, _variable_kind(outer_kind), node.lineno, node.lineno)
            else:
                uses.append(NameUse(node.id, node.lineno))
            continue
        if isinstance(node, ast.Attribute):
            owner = getattr(node.value, "id", None) or getattr(node.value, "attr", "?")
            line = node.end_lineno or node.lineno
            class_name = prefix[:-1].rpartition(".")[0]
            name = f"{class_name}.{node.attr}"
            is_assigned = owner == "self" and outer_kind == "method" and isinstance(node.ctx, ast.Store)
            if is_assigned and (name, 0) not in definitions:
                definitions[name, 0] = Definition(name, "attribute", line, line)
            else:
                uses.append(NameUse(node.attr, line, owner))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            outer_kind = _block_kind(isinstance(node, ast.ClassDef), outer_kind)
            name = prefix + node.name
            definitions[name, node.lineno] = Definition(name, outer_kind, node.lineno, node.end_lineno or 0)
            prefix = f"{name}."
        elif isinstance(node, ast.Import | ast.ImportFrom):
            imports += _imports_of(node, node.lineno)
            owner = (getattr(node, "module", None) or "").rpartition(".")[2]
            for alias in node.names:
                uses += [NameUse(part, alias.lineno, owner) for part in alias.name.split(".")]
            continue
        elif isinstance(node, ast.comprehension):
            # A comprehension's loop variable is local, like a function's variables.
            outer_kind = "function"
        elif isinstance(node, ast.keyword) and node.arg:
            uses.append(NameUse(node.arg, node.lineno))
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            uses += _forward_references(annotation)
        children = [
            (child, prefix, outer_kind)
            for child in ast.iter_child_nodes(node)
            if not isinstance(child, _NODES_WITHOUT_NAMES)
        ]
        pending += reversed(children)
    return build_symbols(definitions.values(), imports, uses, error_line=0)


def _block_kind(is_class: bool, outer_kind: str) -> str:
    if is_class:
        return "class"
    return "method" if outer_kind == "class" else "function"


def _variable_kind(outer_kind: str) -> str:
    return "field" if outer_kind else "variable"


def _imports_of(node: ast.AST, line: int) -> list[Import]:
    if isinstance(node, ast.ImportFrom):
        return [Import("." * node.level + (node.module or ""), [alias.name for alias in node.names], line)]
    return [Import(alias.name, [], line) for alias in getattr(node, "names", ())]


def _forward_references(annotation: ast.AST) -> list[NameUse]:
    """The names in the quoted parts of an annotation, such as `owner: "Account"`."""
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        return [NameUse(name, annotation.lineno) for name in _IDENTIFIER.findall(annotation.value)]
    if isinstance(annotation, ast.Subscript):
        generic = getattr(annotation.value, "id", None) or getattr(annotation.value, "attr", "")
        return [] if generic in ("Literal", "Annotated") else _forward_references(annotation.slice)
    if isinstance(annotation, ast.Tuple | ast.List | ast.BinOp):
        return [use for child in ast.iter_child_nodes(annotation) for use in _forward_references(child)]
    return []


def _parse_by_lines(text: str, error_line: int) -> FileSymbols:
    """Find the symbols with regular expressions, using indentation to tell what is inside what."""
    code = _COMMENT_OR_STRING.sub(lambda match: "\n" * match[0].count("\n"), text)
    definitions: list[Definition] = []
    uses: list[NameUse] = []
    # For each function or class around the current line: its indentation, and its index in `definitions`.
    open_blocks: list[tuple[int, int]] = []
    for number, line in enumerate(code.split("\n"), 1):
        stripped = line.lstrip()
        if not stripped:
            continue
        indent = len(line) - len(stripped)
        while open_blocks and indent <= open_blocks[-1][0] and stripped[0] not in ")]}":
            open_blocks.pop()
        for _, index in open_blocks:
            definitions[index] = definitions[index]._replace(end=number)
        outer = definitions[open_blocks[-1][1]] if open_blocks else None
        prefix = f"{outer.name}." if outer else ""
        outer_kind = outer.kind if outer else ""
        uses_start = 0
        if block := _DEF_OR_CLASS.match(line):
            open_blocks.append((indent, len(definitions)))
            kind = _block_kind(block["keyword"] == "class", outer_kind)
            definitions.append(Definition(prefix + block["name"], kind, number, number))
            uses_start = block.end()
        elif not indent or outer_kind == "class":
            assignment = _ASSIGNMENT.match(line)
            if assignment and not keyword.iskeyword(assignment["name"]):
                name = prefix + assignment["name"]
                definitions.append(Definition(name, _variable_kind(outer_kind), number, number))
                uses_start = assignment.end("name")
        for identifier in _IDENTIFIER.finditer(line, uses_start):
            dotted = _OWNER_AND_DOT.search(line, max(0, identifier.start() - 80), identifier.start())
            owner = (dotted[1] or "?") if dotted else ""
            uses.append(NameUse(identifier[0], number, owner))
    return build_symbols(definitions, _imports_by_lines(code), uses, error_line)


def _imports_by_lines(code: str) -> list[Import]:
    imports = []
    line = 1
    previous_offset = 0
    for statement in _IMPORT_STATEMENT.finditer(code):
        line += code.count("\n", previous_offset, statement.start())
        previous_offset = statement.start()
        with suppress(SyntaxError, ValueError):
            imports += _imports_of(ast.parse(statement[1]).body[0], line)
    return imports
