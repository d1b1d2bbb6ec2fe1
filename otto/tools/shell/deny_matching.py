"""Lists the different ways to write a command line (its spellings), for matching against deny rules.

A rule against `git push` must also catch `sudo git push`, `git -C here push` and `sh -c "git push"`.
"""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from otto.tools.shell.nested_commands import MAX_SCRIPT_NESTING, inline_script, unwrap_commands
from otto.tools.shell.parser import BashParser
from otto.tools.shell.syntax import approximate_words, descendants
from otto.tools.shell.word_lists import word_list

_MAX_WORDS = 200
_EXPANDED_BY_SHELL = re.compile(r"[$`*?{]")


def deny_spellings(root: Node, parser: BashParser, nesting: int = 0) -> tuple[list[str], bool]:
    """The spellings of every command in the tree, and whether that list is complete.

    It is incomplete if the shell computes a program's name, or reads a script, only when the command runs.
    """
    spellings: list[str] = []
    is_complete = not root.has_error
    for node in descendants(root):
        if node.type != "command":
            continue
        argv = [word.replace("\\", "") for word in approximate_words(node)[:_MAX_WORDS]]
        if argv and _EXPANDED_BY_SHELL.search(argv[0].rpartition("/")[2]):
            is_complete = False
        for name, args in unwrap_commands(argv):
            spellings += _with_and_without_flags(name, args)
            script = inline_script(name, args)
            if script and nesting < MAX_SCRIPT_NESTING:
                inner, inner_is_complete = deny_spellings(parser.parse(script.encode()), parser, nesting + 1)
                spellings += inner
                is_complete = is_complete and inner_is_complete
            elif script or _is_shell_reading_stdin(name, args):
                is_complete = False
    return list(dict.fromkeys(spellings)), is_complete


def _is_shell_reading_stdin(name: str, args: Sequence[str]) -> bool:
    return name in word_list("outward", "shells") and all(arg.startswith("-") for arg in args)


def _with_and_without_flags(name: str, args: Sequence[str]) -> Iterator[str]:
    """The command as written, and without its leading flags: `git -C here push` is also `git push`."""
    yield " ".join([name, *args])
    for index, arg in enumerate(args[:8]):
        if arg.startswith("-") and args[0].startswith("-"):
            # The word after a flag may or may not be its value.
            yield from (" ".join([name, *args[start:]]) for start in (index + 1, index + 2))
