"""Decides whether a command runs a program, as a test does, or only looks at files and moves them."""

from typing import Literal

from tree_sitter import Node

from otto.tools.shell.in_place import edits_in_place
from otto.tools.shell.syntax import approximate_words, descendants, text_of
from otto.tools.shell.word_lists import word_list


def when_program_runs(root: Node) -> Literal["", "first", "last"]:
    """Whether a command line runs a program, and whether it may write files afterwards.

    The result is for `ToolOutput.ran`. It is "" if no program runs, "last" if nothing visibly writes after
    the last program, and otherwise "first".
    """
    commands = sorted(
        (node for node in descendants(root) if node.type == "command"), key=lambda node: node.start_byte
    )
    ran: Literal["", "first", "last"] = ""
    for command in commands:
        argv = approximate_words(command)
        name = argv[0].rpartition("/")[2] if argv else ""
        in_place = edits_in_place(name, argv[1:])
        only_looks = name in word_list("inert", "looks")
        if in_place or name in word_list("inert", "writes") or (only_looks and _has_redirect(command)):
            ran = "first" if ran else ""
        elif not only_looks:
            # Inline code, as in `python -c`, may itself have changed files.
            inline = "-c" in argv or "-e" in argv or _has_redirect(command, "<<")
            ran = "first" if inline else "last"
    return ran


def _has_redirect(command: Node, operator: str = ">") -> bool:
    """Whether the command has this redirection, other than to another descriptor or to /dev/null."""
    statement = command.parent
    while statement and statement.type in ("list", "pipeline") and statement.end_byte == command.end_byte:
        statement = statement.parent
    redirects = statement.children_by_field_name("redirect") if statement else []
    texts = (text_of(node).partition("\n")[0] for node in redirects)
    return any(operator in text and ">&" not in text and "/dev/null" not in text for text in texts)
