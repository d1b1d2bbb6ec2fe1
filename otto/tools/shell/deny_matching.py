"""Every program that a command line may run, in each spelling that a deny rule should catch."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from otto.tools.shell.irreversible import inline_script, unwrap_commands
from otto.tools.shell.split import BashParser
from otto.tools.shell.syntax import approximate_words, descendants, text_of
from otto.tools.shell.word_lists import word_list

_MAX_NESTING = 3
_MAX_WORDS = 200
_EXPANDED_BY_SHELL = re.compile(r"[$`*?{]")


def deny_spellings(root: Node, parser: BashParser, nesting: int = 0) -> tuple[list[str], bool]:
    """The flag is false if the shell works out some program's name, or reads its script, as it runs."""
    found: list[str] = []
    known = not root.has_error
    for node in descendants(root):
        if node.type != "command":
            continue
        argv = [word.replace("\\", "") for word in approximate_words(node)[:_MAX_WORDS]]
        known = known and not (argv and _EXPANDED_BY_SHELL.search(argv[0].rpartition("/")[2]))
        for name, args in unwrap_commands(argv):
            found += _with_and_without_flags(name, args)
            if script := inline_script(name, args):
                inner, sure = (
                    deny_spellings(parser.parse(script.encode()), parser, nesting + 1)
                    if nesting < _MAX_NESTING
                    else ([], False)
                )
                found, known = found + inner, known and sure
            elif name in word_list("outward", "shells") and all(arg.startswith("-") for arg in args):
                known = False
    return list(dict.fromkeys(found)), known


def simple_commands(root: Node) -> list[str] | None:
    """Each command of a plain list, such as `a && b; c`. None for anything more."""
    if root.type in ("program", "list"):
        inner = [simple_commands(child) for child in root.named_children if child.type != "comment"]
        return None if None in inner else [text for texts in inner for text in texts or ()]
    return [text_of(root)] if root.type in ("command", "redirected_statement", "pipeline") else None


def _with_and_without_flags(name: str, args: Sequence[str]) -> Iterator[str]:
    """`git -C here push` is also `git push`."""
    yield " ".join([name, *args])
    for index, arg in enumerate(args[:8]):
        if arg.startswith("-") and args[0].startswith("-"):
            yield from (" ".join([name, *args[start:]]) for start in (index + 1, index + 2))
