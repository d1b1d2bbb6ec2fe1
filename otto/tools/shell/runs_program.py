"""Whether a command runs a program, as a check does, or only looks at files and moves them about."""

from typing import Literal

from tree_sitter import Node

from otto.tools.shell.in_place import edits_in_place
from otto.tools.shell.syntax import descendants, loose_words, text_of
from otto.tools.shell.word_lists import words


def runs(root: Node) -> Literal["", "first", "last"]:
    """ "last" says that nothing visibly writes after the last program."""
    commands = sorted((n for n in descendants(root) if n.type == "command"), key=lambda n: n.start_byte)
    ran: Literal["", "first", "last"] = ""
    for command in commands:
        argv = loose_words(command)
        name = argv[0].rpartition("/")[2] if argv else ""
        in_place = edits_in_place(name, argv[1:])
        inert = name in words("inert", "looks")
        if in_place or name in words("inert", "writes") or (inert and _redirected(command)):
            ran = "first" if ran else ""
        elif not inert:
            # Code given inline may be what made the change.
            inline = "-c" in argv or "-e" in argv or _redirected(command, "<<")
            ran = "first" if inline else "last"
    return ran


def _redirected(command: Node, sign: str = ">") -> bool:
    around = command.parent
    while around and around.type in ("list", "pipeline") and around.end_byte == command.end_byte:
        around = around.parent
    redirects = around.children_by_field_name("redirect") if around else []
    texts = (text_of(node).partition("\n")[0] for node in redirects)
    return any(sign in text and ">&" not in text and "/dev/null" not in text for text in texts)
