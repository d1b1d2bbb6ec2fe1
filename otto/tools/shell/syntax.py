"""Reading tree-sitter's view of a command.

The grammar is made for editors, and in corners it splits text differently from bash. So only
listed node types count, and the text of each leaf and of each gap between nodes is checked too.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tree_sitter import Node

from otto.tools.shell.read_only import Word, may_set, only_reads

_MAX_NESTING = 20
_GROUPS = frozenset(
    "program list pipeline subshell compound_statement negated_command if_statement elif_clause "  # noqa: SIM905
    "else_clause do_group variable_assignments".split()
)
_TOKENS = frozenset("; & && || | |& ( ) { } ! if then elif else fi do done".split())  # noqa: SIM905
_PLAIN = re.compile(r"""(?:[^\s\\'"`$;&|<>()]|\\[^\n])++""")
_IN_QUOTES = re.compile(r'(?:[^\\"`$]|\\[^\n]|\$(?![\w({\[@*#?!$\\-]))*+')
_VARIABLE = re.compile(r"\$(?:\w+|[?#$!@*])|\$\{#?\w+(?:(?::?[-+]|##?|%%?)[\w./*: -]*)?\}", re.ASCII)


class Unknown(Exception):
    """Something that may do more than read."""


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += node.children


def loose_words(command: Node) -> list[str]:
    """A command's words with quoting dropped: good enough to suspect it, never to clear it."""
    nodes = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    texts = map(text_of, nodes)
    return [
        text[1:-1] if node.type in ("string", "raw_string") else re.sub(r"""['"]|^\\""", "", text)
        for node, text in zip(nodes, texts, strict=True)
    ]


def agrees_with_bash(root: Node, source: bytes) -> bool:
    """Whether bash would split the source into the same commands and words."""
    if root.has_error or re.search(rb"[\x00-\x08\x0b-\x1f\x7f]|\}[<>]", source):
        return False
    if source[: root.start_byte].strip() or source[root.end_byte :].strip():
        return False
    for node in descendants(root):
        if node.type == "word" and not _PLAIN.fullmatch(text_of(node)):
            return False
        if node.type == "comment" and not re.search(rb"(?:\A|[^\\][ \t\n]|\A\s)\Z", _before(node, source)):
            return False
        if node.type in ("string", "heredoc_body") or not node.children:
            continue
        edges = source[node.start_byte : node.children[0].start_byte]
        if (edges + source[node.children[-1].end_byte : node.end_byte]).strip():
            return False
        for left, right in pairwise(node.children):
            gap = source[left.end_byte : right.start_byte]
            if not _is_gap(gap, node, right):
                return False
    return True


def _before(node: Node, source: bytes) -> bytes:
    return source[max(0, node.start_byte - 2) : node.start_byte]


def _is_gap(gap: bytes, parent: Node, right: Node) -> bool:
    blank = gap.replace(b"\\\n", b"")
    if blank.strip() or (gap and not blank):
        return False
    if parent.type in ("concatenation", "variable_assignment", "simple_expansion"):
        return not gap
    if parent.type in ("command", "redirected_statement", "file_redirect", "herestring_redirect"):
        touching = not gap and parent.type == "command" and right.type != "herestring_redirect"
        return b"\n" not in blank and not touching
    return True


def reads_only(nodes: Sequence[Node]) -> bool:
    try:
        for node in nodes:
            _statement(node)
    except Unknown:
        return False
    return True


def _require(condition: object) -> None:
    if not condition:
        raise Unknown


def _statement(node: Node) -> None:
    kind, children = node.type, node.children
    if kind in _GROUPS or kind == "redirected_statement":
        for child in children:
            _statement(child)
    elif kind == "command":
        argv = []
        for child in children:
            if child.type == "variable_assignment" or child.type.endswith("_redirect"):
                _statement(child)
            else:
                argv.append(_word(child))
        _require(only_reads(argv))
    elif kind == "variable_assignment":
        _require(children[0].type == "variable_name" and may_set(text_of(children[0])))
        for value in children[2:]:
            _word(value)
    elif kind == "for_statement":
        _require(children[0].type == "for" and may_set(text_of(children[1])))
        for child in children[2:-1]:
            if child.type not in ("in", ";"):
                _word(child)
        _statement(children[-1])
    elif kind == "test_command":
        _require(len(children) == 3 and "\n" not in text_of(node))
        _test(children[1])
    elif kind == "file_redirect":
        _redirect([child for child in children if child.type != "file_descriptor"])
        _require(re.match(r"\d?[<>&]", text_of(node)))
    elif kind == "herestring_redirect":
        _require(len(children) == 2)
        _word(children[1])
    elif kind == "heredoc_redirect":
        _heredoc(node)
    else:
        _require(kind == "comment" or (not node.is_named and kind in _TOKENS))


def _test(node: Node) -> None:
    """Numeric comparisons and -v evaluate array subscripts, which can run commands."""
    children = node.children
    if node.type == "unary_expression" and text_of(children[0]) == "!":
        _test(children[1])
    elif node.type == "unary_expression":
        _require(re.fullmatch("-[defhLnrswxz]", text_of(children[0])) and not _word(children[1]).split)
    else:
        _require(node.type == "binary_expression" and len(children) == 3)
        _require(text_of(children[1]) in ("=", "==", "!="))
        _require(not _word(children[0]).split and not _word(children[2]).split)


def _redirect(parts: list[Node]) -> None:
    # The grammar files any later arguments of the command under its redirection.
    _require(len(parts) == 2)
    operator, target = parts[0].type, _word(parts[1])
    _require(target.literal)
    if operator == "<":
        _require(not target.text.startswith(("/dev/tcp", "/dev/udp")))
    elif operator == ">&":
        _require(target.text in ("1", "2"))
    else:
        _require(operator in (">", ">>", "&>", "&>>") and target.text == "/dev/null")


def _heredoc(node: Node) -> None:
    first, *body, last = text_of(node).split("\n") if "\n" in text_of(node) else ("", "")
    opening = re.match(r"""<<(-?) ?(['"]?)(\w+)\2(?: |$)""", first)
    if not opening:
        raise Unknown
    tabs, quoted, delimiter = opening.groups()
    lines = [line.lstrip("\t" if tabs else "") for line in (*body, last)]
    _require(lines[-1] == delimiter and not any(line.strip().startswith(delimiter) for line in lines[:-1]))
    # The grammar doesn't see backticks in a body.
    _require(quoted or not re.search(r"[`\\$]", _VARIABLE.sub("", "\n".join(body))))
    for child in node.children[2:]:
        if child.type not in ("heredoc_body", "heredoc_end"):
            _require(child.end_point.row == node.start_point.row and "\\" not in first)
            _statement(child)
    after = node.parent.parent if node.parent else None
    following = text_of(after).encode()[node.end_byte - after.start_byte :][:1] if after else b""
    _require(following in (b"", b"\n"))


def _word(node: Node) -> Word:
    kind, text = node.type, text_of(node)
    if node.parent and node.parent.type == "string":
        # Between quotes, the grammar counts the blanks before an expansion as part of it.
        text = text.lstrip(" ")
    if kind == "command_name":
        return _word(node.children[0])
    if kind == "raw_string":
        return Word(text[1:-1])
    if kind == "string":
        return _quoted(node)
    if kind in ("word", "number", "==", "concatenation"):
        return _joined(node.children if kind == "concatenation" else [node])
    if kind in ("simple_expansion", "expansion"):
        _require(_VARIABLE.fullmatch(text))
    elif kind in ("command_substitution", "process_substitution"):
        _require(text.count("(") <= _MAX_NESTING)
        # Between backticks, bash removes backslashes and looks for the end before it parses.
        _require(not text.startswith("`") or not re.search(r"[`\\#]", text[1:-1]))
        _require(text.startswith(("$(", "<(", "`")) and not text.startswith("$(("))
        _require(not any(inner.type in ("comment", "heredoc_redirect") for inner in descendants(node)))
        for child in node.children[1:-1]:
            _statement(child)
    else:
        _require(kind == "brace_expression" and re.fullmatch(r"\{\d+\.\.\d+\}", text))
    return Word(text, literal=False, open=True, split=True)


def _quoted(node: Node) -> Word:
    source, start = node.text or b"", node.start_byte
    plain, at = [], 1
    for child in node.named_children:
        if child.type != "string_content":
            _word(child)
            plain.append(source[at : child.start_byte - start].decode(errors="replace"))
            at = child.end_byte - start
    plain.append(source[at:-1].decode(errors="replace"))
    _require(source.startswith(b'"') and all(map(_IN_QUOTES.fullmatch, plain)))
    _require(not any(piece.endswith("$") for piece in plain[:-1]))
    text = re.sub(r'\\([\\"`$])', r"\1", plain[0])
    if len(plain) == 1:
        return Word(text)
    many = b"$@" in source
    return Word(text, literal=False, open=many or not text or text.startswith("-"), split=many)


def _joined(nodes: Sequence[Node]) -> Word:
    parts, unquoted = [], ""
    for node in nodes:
        text = text_of(node)
        if node.type in ("word", "number", "=="):
            _require(_PLAIN.fullmatch(text))
            parts.append(Word(re.sub(r"\\(.)", r"\1", text)))
            unquoted += re.sub(r"\\.", "_", text)
        else:
            parts.append(_word(node))
    text = "".join(part.text for part in parts)
    expands = bool(re.search(r"[*?\[]|,|\.\." if "{" in unquoted else r"[*?\[]", unquoted))
    if not expands and not unquoted.startswith("~") and all(part.literal for part in parts):
        return Word(text)
    # What starts with an ordinary character, or with the home folder, can't become a flag.
    fixed_start = bool(re.match(r"[\w./]|~(/|$)", parts[0].text))
    splits = any(part.split for part in parts)
    return Word(text, literal=False, open=splits or not fixed_start, split=splits or expands)
