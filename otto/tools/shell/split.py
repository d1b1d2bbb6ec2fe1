"""Splits a shell command line into parts that the user, or a rule, can allow one by one."""

from tree_sitter import Node

from otto.tools.shell.read_only_syntax import nodes_only_read
from otto.tools.shell.syntax import agrees_with_bash, approximate_words, descendants, text_of
from otto.tools.shell.word_lists import word_list

# One stage of a pipeline: a command, followed by its redirections.
Stage = list[Node]

# Nodes that set a variable or define a function, or that can do so while they are evaluated.
_STATE_CHANGING_NODES = (
    "declaration_command",
    "unset_command",
    "function_definition",
    "for_statement",
    "c_style_for_statement",
    "expansion",
    "arithmetic_expansion",
    "((",
    "[[",
)


def parts_needing_approval(root: Node, source: bytes) -> list[str] | None:
    """The text of each part that may do more than read, or None if the parts can't be told apart.

    A part's text includes everything that decides what it does. That is the pipeline that feeds it, or the
    whole line so far if it may depend on a variable or on the working folder.
    """
    if not agrees_with_bash(root, source):
        return None
    parts = []
    state_changed = False
    names_may_be_redefined = False
    try:
        for pipeline in _split_into_pipelines(root):
            for stage in pipeline:
                start = pipeline[0][0].start_byte
                end = stage[-1].end_byte
                only_reads = not names_may_be_redefined and nodes_only_read(stage)
                if not only_reads:
                    if state_changed or b"$" in source[start:end]:
                        start = 0
                    parts.append(source[start:end].decode(errors="replace"))
                if any(map(_changes_shell_state, stage)):
                    state_changed = True
                    # After `source` or a new PATH, even `ls` may run anything.
                    names_may_be_redefined = not only_reads
    except RecursionError:
        return None
    return parts


def simple_commands(root: Node) -> list[str] | None:
    """The text of each command in a plain list, such as `a && b; c`. None if there is any other syntax."""
    if root.type in ("command", "redirected_statement", "pipeline"):
        return [text_of(root)]
    if root.type not in ("program", "list"):
        return None
    commands = []
    for child in root.named_children:
        if child.type != "comment":
            inner = simple_commands(child)
            if inner is None:
                return None
            commands += inner
    return commands


def _split_into_pipelines(node: Node) -> list[list[Stage]]:
    children = [child for child in node.named_children if child.type != "comment"]
    if node.type in ("program", "list"):
        return [pipeline for child in children for pipeline in _split_into_pipelines(child)]
    if node.type == "pipeline":
        # tree-sitter can nest a whole list in a pipeline, but bash pipes only the list's nearest command.
        pipelines: list[list[Stage]] = [[]]
        for child in children:
            first, *rest = _split_into_pipelines(child)
            pipelines[-1] += first
            pipelines += rest
        return pipelines
    if node.type == "redirected_statement" and node.child_by_field_name("body"):
        # tree-sitter attaches a redirection to a whole list, but it belongs to the last command.
        pipelines = _split_into_pipelines(children[0])
        pipelines[-1][-1] += children[1:]
        return pipelines
    return [[[node]]]


def _changes_shell_state(root: Node) -> bool:
    """Whether this may affect later commands on the line, as `cd` and `X=1` do."""
    for node in descendants(root):
        if node.type == "command":
            argv = approximate_words(node)
            name = argv[0] if argv else ""
            name_is_unknown = not name or any(char in name for char in "$`\\*?[{")
            if name_is_unknown or name in word_list("shell", "stateful"):
                return True
        elif node.type == "variable_assignment":
            # In `X=1 make`, the variable is set for that command only.
            if not node.parent or node.parent.type != "command":
                return True
        elif node.type in _STATE_CHANGING_NODES:
            return True
    return False
