"""Parses bash with tree-sitter, within a limit on time."""

import time

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# The parser's time or memory grows with the square of the number of each of these operators. Each has a cheap
# replacement that still shows which programs run.
_COSTLY_SYNTAX = ((b"|", b";"), (b"<<", b"< "), (b"=(", b" ("))
_MAX_COSTLY_OPERATORS = 1000
# The number of each costly operator, multiplied by the command's length, is kept within this.
_MAX_REREAD_BYTES = 20_000_000
_MAX_SECONDS = 1
_CHUNK_BYTES = 1024


class ParseBudgetExceeded(Exception):
    """Parsing a command took too long, and was abandoned."""


def limit_costly_syntax(source: bytes) -> bytes:
    """Replace the costly operators after the first thousand, or fewer in a long command."""
    max_count = min(_MAX_COSTLY_OPERATORS, _MAX_REREAD_BYTES // (len(source) + 1))
    for operator, replacement in _COSTLY_SYNTAX:
        *first, rest = source.split(operator, max_count)
        source = operator.join([*first, rest.replace(operator, replacement)])
    return source


class BashParser:
    """Parses one command and the scripts nested in it, all before one deadline.

    The deadline is needed because recovering from a syntax error can take quadratic time.
    """

    def __init__(self) -> None:
        self._deadline = time.thread_time() + _MAX_SECONDS

    def parse(self, source: bytes) -> Node:
        """The root of the syntax tree. Raises `ParseBudgetExceeded` once the deadline has passed."""
        source = limit_costly_syntax(source)
        try:
            tree = Parser(Language(tree_sitter_bash.language())).parse(
                lambda offset, _: source[offset : offset + _CHUNK_BYTES],
                progress_callback=lambda *_: time.thread_time() > self._deadline,
            )
        except ValueError:
            raise ParseBudgetExceeded from None
        return tree.root_node
