"""Reading tree-sitter's view of a command.

The grammar is made for editors, and in corners it splits text differently from bash. So only
listed node types count, and the text of each leaf and of each gap between nodes is checked too.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tree_sitter import Node

from otto.tools.shell.read_only_programs import ShellWord, command_only_reads, is_harmless_variable

_MAX_NESTING = 20
_GROUP_NODES = frozenset(
    "program list pipeline subshell compound_statement negated_command if_statement elif_clause "  # noqa: SIM905
    "else_clause do_group variable_assignments".split()
)
_HARMLESS_TOKENS = frozenset("; & && || | |& ( ) { } ! if then elif else fi do done".split())  # noqa: SIM905
UNQUOTED_WORD = re.compile(r"""(?:[^\s\\'"`$;&|<>()]|\\[^\n])++""")
_QUOTED_TEXT = re.compile(r'(?:[^\\"`$]|\\[^\n]|\$(?![\w({\[@*#?!$\\-]))*+')
_SIMPLE_VARIABLE = re.compile(r"\$(?:\w+|[?#$!@*])|\$\{#?\w+(?:(?::?[-+]|##?|%%?)[\w./*: -]*)?\}", re.ASCII)


class _NotReadOnly(Exception):
    """Something that may do more than read."""


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += node.children


def approximate_words(command: Node) -> list[str]:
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
        if node.type == "word" and not UNQUOTED_WORD.fullmatch(text_of(node)):
            return False
        if node.type == "comment" and not re.search(
            rb"(?:\A|[^\\][ \t\n]|\A\s)\Z", _two_bytes_before(node, source)
        ):
            return False
        if node.type in ("string", "heredoc_body") or not node.children:
            continue
        edges = source[node.start_byte : node.children[0].start_byte]
        if (edges + source[node.children[-1].end_byte : node.end_byte]).strip():
            return False
        for left, right in pairwise(node.children):
            gap = source[left.end_byte : right.start_byte]
            if not _is_valid_gap(gap, node, right):
                return False
    return True


def _two_bytes_before(node: Node, source: bytes) -> bytes:
    return source[max(0, node.start_byte - 2) : node.start_byte]


def _is_valid_gap(gap: bytes, parent: Node, right: Node) -> bool:
    blank = gap.replace(b"\\\n", b"")
    if blank.strip() or (gap and not blank):
        return False
    if parent.type in ("concatenation", "variable_assignment", "simple_expansion"):
        return not gap
    if parent.type in ("command", "redirected_statement", "file_redirect", "herestring_redirect"):
        touching = not gap and parent.type == "command" and right.type != "herestring_redirect"
        return b"\n" not in blank and not touching
    return True


def nodes_only_read(nodes: Sequence[Node]) -> bool:
    try:
        for node in nodes:
            _check_statement(node)
    except _NotReadOnly:
        return False
    return True


def _require(condition: object) -> None:
    if not condition:
        raise _NotReadOnly


def _check_statement(node: Node) -> None:
    kind, children = node.type, node.children
    if kind in _GROUP_NODES or kind == "redirected_statement":
        for child in children:
            _check_statement(child)
    elif kind == "command":
        argv = []
        for child in children:
            if child.type == "variable_assignment" or child.type.endswith("_redirect"):
                _check_statement(child)
            else:
                argv.append(_read_word(child))
        _require(command_only_reads(argv))
    elif kind == "variable_assignment":
        _require(children[0].type == "variable_name" and is_harmless_variable(text_of(children[0])))
        for value in children[2:]:
            _read_word(value)
    elif kind == "for_statement":
        _require(children[0].type == "for" and is_harmless_variable(text_of(children[1])))
        for child in children[2:-1]:
            if child.type not in ("in", ";"):
                _read_word(child)
        _check_statement(children[-1])
    elif kind == "test_command":
        _require(len(children) == 3 and "\n" not in text_of(node))
        _check_test(children[1])
    elif kind == "file_redirect":
        _check_redirect([child for child in children if child.type != "file_descriptor"])
        _require(re.match(r"\d?[<>&]", text_of(node)))
    elif kind == "herestring_redirect":
        _require(len(children) == 2)
        _read_word(children[1])
    elif kind == "heredoc_redirect":
        _check_heredoc(node)
    else:
        _require(kind == "comment" or (not node.is_named and kind in _HARMLESS_TOKENS))


def _check_test(node: Node) -> None:
    """Numeric comparisons and -v evaluate array subscripts, which can run commands."""
    children = node.children
    if node.type == "unary_expression" and text_of(children[0]) == "!":
        _check_test(children[1])
    elif node.type == "unary_expression":
        _require(
            re.fullmatch("-[defhLnrswxz]", text_of(children[0])) and not _read_word(children[1]).may_split
        )
    else:
        _require(node.type == "binary_expression" and len(children) == 3)
        _require(text_of(children[1]) in ("=", "==", "!="))
        _require(not _read_word(children[0]).may_split and not _read_word(children[2]).may_split)


def _check_redirect(parts: list[Node]) -> None:
    # The grammar files any later arguments of the command under its redirection.
    _require(len(parts) == 2)
    operator, target = parts[0].type, _read_word(parts[1])
    _require(target.literal)
    if operator == "<":
        _require(not target.text.startswith(("/dev/tcp", "/dev/udp")))
    elif operator == ">&":
        _require(target.text in ("1", "2"))
    else:
        _require(operator in (">", ">>", "&>", "&>>") and target.text == "/dev/null")


def _check_heredoc(node: Node) -> None:
    first, *body, last = text_of(node).split("\n") if "\n" in text_of(node) else ("", "")
    opening = re.match(r"""<<(-?) ?(['"]?)(\w+)\2(?: |$)""", first)
    if not opening:
        raise _NotReadOnly
    tabs, quoted, delimiter = opening.groups()
    lines = [line.lstrip("\t" if tabs else "") for line in (*body, last)]
    _require(lines[-1] == delimiter and not any(line.strip().startswith(delimiter) for line in lines[:-1]))
    # The grammar doesn't see backticks in a body.
    _require(quoted or not re.search(r"[`\\$]", _SIMPLE_VARIABLE.sub("", "\n".join(body))))
    for child in node.children[2:]:
        if child.type not in ("heredoc_body", "heredoc_end"):
            _require(child.end_point.row == node.start_point.row and "\\" not in first)
            _check_statement(child)
    after = node.parent.parent if node.parent else None
    following = text_of(after).encode()[node.end_byte - after.start_byte :][:1] if after else b""
    _require(following in (b"", b"\n"))


def _read_word(node: Node) -> ShellWord:
    kind, text = node.type, text_of(node)
    if node.parent and node.parent.type == "string":
        # Between quotes, the grammar counts the blanks before an expansion as part of it.
        text = text.lstrip(" ")
    if kind == "command_name":
        return _read_word(node.children[0])
    if kind == "raw_string":
        return ShellWord(text[1:-1])
    if kind == "string":
        return _read_quoted_word(node)
    if kind in ("word", "number", "==", "concatenation"):
        return _read_concatenation(node.children if kind == "concatenation" else [node])
    if kind in ("simple_expansion", "expansion"):
        _require(_SIMPLE_VARIABLE.fullmatch(text))
    elif kind in ("command_substitution", "process_substitution"):
        _require(text.count("(") <= _MAX_NESTING)
        # Between backticks, bash removes backslashes and looks for the end before it parses.
        _require(not text.startswith("`") or not re.search(r"[`\\#]", text[1:-1]))
        _require(text.startswith(("$(", "<(", "`")) and not text.startswith("$(("))
        _require(not any(inner.type in ("comment", "heredoc_redirect") for inner in descendants(node)))
        for child in node.children[1:-1]:
            _check_statement(child)
    else:
        _require(kind == "brace_expression" and re.fullmatch(r"\{\d+\.\.\d+\}", text))
    return ShellWord(text, literal=False, may_be_flag=True, may_split=True)


def _read_quoted_word(node: Node) -> ShellWord:
    source, start = node.text or b"", node.start_byte
    plain, offset = [], 1
    for child in node.named_children:
        if child.type != "string_content":
            _read_word(child)
            plain.append(source[offset : child.start_byte - start].decode(errors="replace"))
            offset = child.end_byte - start
    plain.append(source[offset:-1].decode(errors="replace"))
    _require(source.startswith(b'"') and all(map(_QUOTED_TEXT.fullmatch, plain)))
    _require(not any(piece.endswith("$") for piece in plain[:-1]))
    text = re.sub(r'\\([\\"`$])', r"\1", plain[0])
    if len(plain) == 1:
        return ShellWord(text)
    expands_all_arguments = b"$@" in source
    return ShellWord(
        text,
        literal=False,
        may_be_flag=expands_all_arguments or not text or text.startswith("-"),
        may_split=expands_all_arguments,
    )


def _read_concatenation(nodes: Sequence[Node]) -> ShellWord:
    parts, unquoted = [], ""
    for node in nodes:
        text = text_of(node)
        if node.type in ("word", "number", "=="):
            _require(UNQUOTED_WORD.fullmatch(text))
            parts.append(ShellWord(re.sub(r"\\(.)", r"\1", text)))
            unquoted += re.sub(r"\\.", "_", text)
        else:
            parts.append(_read_word(node))
    text = "".join(part.text for part in parts)
    expands = bool(re.search(r"[*?\[]|,|\.\." if "{" in unquoted else r"[*?\[]", unquoted))
    if not expands and not unquoted.startswith("~") and all(part.literal for part in parts):
        return ShellWord(text)
    # What starts with an ordinary character, or with the home folder, can't become a flag.
    fixed_start = bool(re.match(r"[\w./]|~(/|$)", parts[0].text))
    splits = any(part.may_split for part in parts)
    return ShellWord(text, literal=False, may_be_flag=splits or not fixed_start, may_split=splits or expands)
