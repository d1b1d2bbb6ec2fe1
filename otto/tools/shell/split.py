"""Splitting a command line into the parts that are judged and allowed one by one."""

import time

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from otto.tools.shell.irreversible import inline_script, is_irreversible_command, unwrap_commands
from otto.tools.shell.syntax import agrees_with_bash, approximate_words, descendants, nodes_only_read, text_of
from otto.tools.shell.word_lists import word_list

# A command with its redirections.
Stage = list[Node]

_MAX_NESTING = 3
# The grammar's time or memory is quadratic in the number of each. What stands in still shows the programs.
_COSTLY_SYNTAX = ((b"|", b";"), (b"<<", b"< "), (b"=(", b" ("))
_MAX_COSTLY_OPERATORS = 1000
_MAX_REREAD_BYTES = 20_000_000
_MAX_SECONDS = 1
_PIECE_BYTES = 1024


class ParseBudgetExceeded(Exception):
    pass


def limit_costly_syntax(source: bytes) -> bytes:
    """Unchanged, unless it would cost too much to parse."""
    max_count = min(_MAX_COSTLY_OPERATORS, _MAX_REREAD_BYTES // (len(source) + 1))
    for sign, cheap in _COSTLY_SYNTAX:
        *first, rest = source.split(sign, max_count)
        source = sign.join([*first, rest.replace(sign, cheap)])
    return source


class BashParser:
    """Parses one command and the scripts inside it. Recovering from errors can take quadratic time."""

    def __init__(self) -> None:
        self._deadline = time.thread_time() + _MAX_SECONDS

    def parse(self, source: bytes) -> Node:
        source = limit_costly_syntax(source)
        try:
            tree = Parser(Language(tree_sitter_bash.language())).parse(
                lambda offset, _: source[offset : offset + _PIECE_BYTES],
                progress_callback=lambda *_: time.thread_time() > self._deadline,
            )
        except ValueError:
            raise ParseBudgetExceeded from None
        return tree.root_node


def parts_needing_approval(root: Node, source: bytes) -> list[str] | None:
    """The text of each part that may do more than read, or None if the parts can't be told apart.

    A part's text starts early enough to hold all that decides what it does: the pipeline that
    feeds it, or the whole line so far once a folder or variable is involved.
    """
    if not agrees_with_bash(root, source):
        return None
    texts = []
    stateful = redefined = False
    try:
        for pipeline in _split_into_pipelines(root):
            for stage in pipeline:
                start, end = pipeline[0][0].start_byte, stage[-1].end_byte
                reads = not redefined and nodes_only_read(stage)
                if not reads:
                    depends = stateful or b"$" in source[start:end]
                    texts.append(source[0 if depends else start : end].decode(errors="replace"))
                if any(map(_changes_shell_state, stage)):
                    stateful = True
                    # After `source` or a new PATH, even `ls` may be anything.
                    redefined = not reads
    except RecursionError:
        return None
    return texts


def has_irreversible_command(root: Node, parser: BashParser, nesting: int = 0) -> bool:
    for node in descendants(root):
        if node.type == "file_redirect" and any(net in text_of(node) for net in ("/dev/tcp/", "/dev/udp/")):
            return True
        if node.type != "command":
            continue
        for name, args in unwrap_commands(approximate_words(node)):
            if is_irreversible_command(name, args):
                return True
            script = inline_script(name, args) if nesting < _MAX_NESTING else None
            if script and has_irreversible_command(parser.parse(script.encode()), parser, nesting + 1):
                return True
    return False


def _split_into_pipelines(node: Node) -> list[list[Stage]]:
    children = [child for child in node.named_children if child.type != "comment"]
    if node.type in ("program", "list"):
        return [pipeline for child in children for pipeline in _split_into_pipelines(child)]
    if node.type == "pipeline":
        # The grammar can nest a list in a pipeline, where bash pipes only its nearest command.
        pipelines: list[list[Stage]] = [[]]
        for child in children:
            first, *rest = _split_into_pipelines(child)
            pipelines[-1] += first
            pipelines += rest
        return pipelines
    if node.type == "redirected_statement" and node.child_by_field_name("body"):
        # The grammar hangs a redirection on a whole list, but it belongs to the last command.
        pipelines = _split_into_pipelines(children[0])
        pipelines[-1][-1] += children[1:]
        return pipelines
    return [[[node]]]


def _changes_shell_state(stage: Node) -> bool:
    for node in descendants(stage):
        if node.type == "command":
            argv = approximate_words(node)
            name = argv[0] if argv else ""
            if name in word_list("shell", "stateful") or not name or any(char in name for char in "$`\\*?[{"):
                return True
        elif node.type == "variable_assignment":
            if not node.parent or node.parent.type != "command":
                return True
        elif node.type in (
            "declaration_command",
            "unset_command",
            "function_definition",
            "for_statement",
            "c_style_for_statement",
            "expansion",
            "arithmetic_expansion",
            "((",
            "[[",
        ):
            return True
    return False
