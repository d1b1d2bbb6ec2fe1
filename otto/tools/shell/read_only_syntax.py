"""Decides whether a piece of shell syntax only reads. Syntax that isn't listed here is assumed to write.

This module checks redirections, expansions and control flow, and `read_only_programs` checks each command.
The private functions raise `_NotReadOnly` as soon as they find something that may do more than read.
"""

import re
from collections.abc import Sequence

from tree_sitter import Node

from otto.tools.shell.read_only_programs import ShellWord, command_only_reads, is_harmless_variable
from otto.tools.shell.syntax import UNQUOTED_WORD, descendants, text_of

_MAX_NESTING = 20
# Nodes that do nothing themselves, so only their children are checked.
_GROUP_NODES = frozenset(
    "program list pipeline subshell compound_statement negated_command if_statement elif_clause "  # noqa: SIM905
    "else_clause do_group variable_assignments".split()
)
_HARMLESS_TOKENS = frozenset("; & && || | |& ( ) { } ! if then elif else fi do done".split())  # noqa: SIM905
# Text between double quotes that bash doesn't expand.
_QUOTED_TEXT = re.compile(r'(?:[^\\"`$]|\\[^\n]|\$(?![\w({\[@*#?!$\\-]))*+')
# Expansions such as `$X`, `${#X}` and `${X:-default}`, which can't run a command or assign a variable.
_SIMPLE_VARIABLE = re.compile(r"\$(?:\w+|[?#$!@*])|\$\{#?\w+(?:(?::?[-+]|##?|%%?)[\w./*: -]*)?\}", re.ASCII)


class _NotReadOnly(Exception):
    """Ends the check, because the syntax may do more than read."""


def nodes_only_read(nodes: Sequence[Node]) -> bool:
    """Whether it is certain that running these nodes writes nothing and runs no unknown program."""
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
    kind = node.type
    children = node.children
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
    """Check the expression in `[ ... ]`. Only tests of files and strings pass.

    Numeric comparisons and `-v` evaluate array subscripts, which can run commands.
    """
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
    """Check a redirection. It may read a file, join stdout and stderr, or write to /dev/null."""
    # tree-sitter puts any later arguments of the command under its redirection, where they would go
    # unchecked.
    _require(len(parts) == 2)
    operator = parts[0].type
    target = _read_word(parts[1])
    _require(target.literal)
    if operator == "<":
        _require(not target.text.startswith(("/dev/tcp", "/dev/udp")))
    elif operator == ">&":
        _require(target.text in ("1", "2"))
    else:
        _require(operator in (">", ">>", "&>", "&>>") and target.text == "/dev/null")


def _check_heredoc(node: Node) -> None:
    """Check that a heredoc ends where bash would end it, and that its body runs no command."""
    _require("\n" in text_of(node))
    first, *body, last = text_of(node).split("\n")
    opening = re.match(r"""<<(-?) ?(['"]?)(\w+)\2(?: |$)""", first)
    if not opening:
        raise _NotReadOnly
    tabs, quoted, delimiter = opening.groups()
    lines = [line.lstrip("\t" if tabs else "") for line in (*body, last)]
    _require(lines[-1] == delimiter and not any(line.strip().startswith(delimiter) for line in lines[:-1]))
    # tree-sitter doesn't notice backticks in a body, so the body's text is checked directly.
    _require(quoted or not re.search(r"[`\\$]", _SIMPLE_VARIABLE.sub("", "\n".join(body))))
    for child in node.children[2:]:
        if child.type not in ("heredoc_body", "heredoc_end"):
            _require(child.end_point.row == node.start_point.row and "\\" not in first)
            _check_statement(child)
    # For bash, the delimiter must be alone on its line.
    if node.parent and (enclosing := node.parent.parent):
        following = text_of(enclosing).encode()[node.end_byte - enclosing.start_byte :]
        _require(following[:1] in (b"", b"\n"))


def _read_word(node: Node) -> ShellWord:
    """Read one word of a command, and check any commands that are substituted into it."""
    kind = node.type
    text = text_of(node)
    if node.parent and node.parent.type == "string":
        # Inside quotes, tree-sitter counts the spaces before an expansion as part of it.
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
    """Read a word in double quotes."""
    source = node.text or b""
    start = node.start_byte
    # The stretches of text around the expansions.
    literal_parts = []
    offset = len('"')
    for child in node.named_children:
        if child.type != "string_content":
            _read_word(child)
            literal_parts.append(source[offset : child.start_byte - start].decode(errors="replace"))
            offset = child.end_byte - start
    literal_parts.append(source[offset:-1].decode(errors="replace"))
    _require(source.startswith(b'"') and all(map(_QUOTED_TEXT.fullmatch, literal_parts)))
    _require(not any(piece.endswith("$") for piece in literal_parts[:-1]))
    text = re.sub(r'\\([\\"`$])', r"\1", literal_parts[0])
    if len(literal_parts) == 1:
        return ShellWord(text)
    expands_all_arguments = b"$@" in source
    return ShellWord(
        text,
        literal=False,
        may_be_flag=expands_all_arguments or not text or text.startswith("-"),
        may_split=expands_all_arguments,
    )


def _read_concatenation(nodes: Sequence[Node]) -> ShellWord:
    """Read a word that is unquoted, or that is made of several adjoining parts."""
    parts = []
    unquoted = ""
    for node in nodes:
        text = text_of(node)
        if node.type in ("word", "number", "=="):
            _require(UNQUOTED_WORD.fullmatch(text))
            parts.append(ShellWord(re.sub(r"\\(.)", r"\1", text)))
            unquoted += re.sub(r"\\.", "_", text)
        else:
            parts.append(_read_word(node))
    text = "".join(part.text for part in parts)
    is_glob = any(char in unquoted for char in "*?[")
    is_brace_expansion = "{" in unquoted and ("," in unquoted or ".." in unquoted)
    expands = is_glob or is_brace_expansion
    if not expands and not unquoted.startswith("~") and all(part.literal for part in parts):
        return ShellWord(text)
    # A word that starts with an ordinary character, or with the home folder, can't expand to a flag.
    fixed_start = bool(re.match(r"[\w./]|~(/|$)", parts[0].text))
    splits = any(part.may_split for part in parts)
    return ShellWord(text, literal=False, may_be_flag=splits or not fixed_start, may_split=splits or expands)
