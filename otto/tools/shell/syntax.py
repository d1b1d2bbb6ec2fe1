"""Helpers for reading tree-sitter's syntax tree of a command, and a check that the tree can be trusted.

tree-sitter's grammar is made for editors, and in rare cases it splits text differently from bash.
`agrees_with_bash` detects those cases by checking the text of each word and of each gap between nodes.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

# Ordinary characters and backslash escapes: no quote, expansion, operator or white space.
UNQUOTED_WORD = re.compile(r"""(?:[^\s\\'"`$;&|<>()]|\\[^\n])++""")

# For bash, `#` starts a comment only at the start of the source, or after white space that isn't escaped.
_COMMENT_MAY_FOLLOW = re.compile(rb"(?:\A|[^\\][ \t\n]|\A\s)\Z")


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def descendants(node: Node) -> Iterator[Node]:
    """The node and all the nodes under it, in no useful order."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += node.children


def approximate_words(command: Node) -> list[str]:
    """A command's words with their quotes removed, and nothing expanded.

    They are accurate enough to suspect a command, but never use them to decide that one is safe.
    """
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
        if node.type == "comment" and not _COMMENT_MAY_FOLLOW.search(_two_bytes_before(node, source)):
            return False
        if node.type in ("string", "heredoc_body") or not node.children:
            continue
        before_children = source[node.start_byte : node.children[0].start_byte]
        after_children = source[node.children[-1].end_byte : node.end_byte]
        if before_children.strip() or after_children.strip():
            return False
        for left, right in pairwise(node.children):
            gap = source[left.end_byte : right.start_byte]
            if not _is_valid_gap(gap, node, right):
                return False
    return True


def _two_bytes_before(node: Node, source: bytes) -> bytes:
    return source[max(0, node.start_byte - 2) : node.start_byte]


def _is_valid_gap(gap: bytes, parent: Node, right: Node) -> bool:
    """Whether bash would read the text between two sibling nodes as tree-sitter did."""
    blank = gap.replace(b"\\\n", b"")
    # bash removes a backslash and newline, so a gap of only those joins the words on each side.
    if blank.strip() or (gap and not blank):
        return False
    if parent.type in ("concatenation", "variable_assignment", "simple_expansion"):
        return not gap
    if parent.type in ("command", "redirected_statement", "file_redirect", "herestring_redirect"):
        touching = not gap and parent.type == "command" and right.type != "herestring_redirect"
        return b"\n" not in blank and not touching
    return True
