"""Finds the commands that another command runs, as in `sudo make` and `bash -c "make"`."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from otto.tools.shell.word_lists import word_list

# How many levels of scripts within scripts are followed.
MAX_SCRIPT_NESTING = 3

_MAX_WORDS = 100
# The word after one of these is its value, as in `find -name mail`, and so is seldom a command.
_WORDS_WITH_VALUE = ("-name", "-iname", "-path", "-u", "-k", "-v", "grep", "find")


def unwrap_commands(argv: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Each program that a command may run, with its arguments.

    The first is the command's own. After a wrapper such as `sudo`, any later word may be a program.
    """
    names = [re.split(r"[/\\]", word)[-1].removesuffix(".exe") for word in argv[:_MAX_WORDS]]
    is_wrapper = bool(names) and names[0] in word_list("outward", "wrappers")
    for index, name in enumerate(names if is_wrapper else names[:1]):
        if index == 0 or argv[index - 1] not in _WORDS_WITH_VALUE:
            yield name, argv[index + 1 :]


def inline_script(name: str, args: Sequence[str]) -> str | None:
    """The shell code that is passed to `eval` or to a shell's `-c`, or None if there is none."""
    if name == "eval":
        return " ".join(args)
    if name in word_list("outward", "shells"):
        for flag, script in pairwise(args):
            if re.fullmatch("-[a-z]*c[a-z]*", flag):
                return script
    return None
