"""Every program that a command line may run, in each spelling that a deny rule should catch."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from otto.tools.shell.irreversible import commands_in, script_in
from otto.tools.shell.split import BashParser
from otto.tools.shell.syntax import descendants, loose_words, text_of
from otto.tools.shell.word_lists import words

_MAX_NESTING = 3
_MAX_WORDS = 200
_COMPUTED = re.compile(r"[$`*?{]")


def spellings(root: Node, grammar: BashParser, nesting: int = 0) -> tuple[list[str], bool]:
    """The flag is false if the shell works out some program's name, or reads its script, as it runs."""
    found: list[str] = []
    known = not root.has_error
    for node in descendants(root):
        if node.type != "command":
            continue
        argv = [word.replace("\\", "") for word in loose_words(node)[:_MAX_WORDS]]
        known = known and not (argv and _COMPUTED.search(argv[0].rpartition("/")[2]))
        for name, args in commands_in(argv):
            found += _forms(name, args)
            if script := script_in(name, args):
                inner, sure = (
                    spellings(grammar.parse(script.encode()), grammar, nesting + 1)
                    if nesting < _MAX_NESTING
                    else ([], False)
                )
                found, known = found + inner, known and sure
            elif name in words("outward", "shells") and all(arg.startswith("-") for arg in args):
                known = False
    return list(dict.fromkeys(found)), known


def simple_commands(root: Node) -> list[str] | None:
    """Each command of a plain list, such as `a && b; c`. None for anything more."""
    if root.type in ("program", "list"):
        inner = [simple_commands(child) for child in root.named_children if child.type != "comment"]
        return None if None in inner else [text for texts in inner for text in texts or ()]
    return [text_of(root)] if root.type in ("command", "redirected_statement", "pipeline") else None


def _forms(name: str, args: Sequence[str]) -> Iterator[str]:
    """`git -C here push` is also `git push`."""
    yield " ".join([name, *args])
    for at, arg in enumerate(args[:8]):
        if arg.startswith("-") and args[0].startswith("-"):
            yield from (" ".join([name, *args[start:]]) for start in (at + 1, at + 2))
