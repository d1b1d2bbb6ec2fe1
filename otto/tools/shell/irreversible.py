"""Recognising acts that reach other people or machines, and so can't be taken back."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from otto.tools.shell.word_lists import entry, words

_MAX_WORDS = 100
_LOCAL = r"(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/.*)?"


def commands_in(argv: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """The program and its arguments, then whatever it may run as a wrapper."""
    names = [re.split(r"[/\\]", word)[-1].removesuffix(".exe") for word in argv[:_MAX_WORDS]]
    wraps = bool(names) and names[0] in words("outward", "wrappers")
    for at, name in enumerate(names if wraps else names[:1]):
        # A flag's value, as in `find -name mail`, is seldom the command.
        if not at or argv[at - 1] not in ("-name", "-iname", "-path", "-u", "-k", "-v", "grep", "find"):
            yield name, argv[at + 1 :]


def script_in(name: str, args: Sequence[str]) -> str | None:
    """The shell code that a command is given as an argument."""
    if name == "eval":
        return " ".join(args)
    if name in words("outward", "shells"):
        for flag, script in pairwise(args):
            if re.fullmatch("-[a-z]*c[a-z]*", flag):
                return script
    return None


def is_outward(name: str, args: Sequence[str]) -> bool:
    if name in words("outward", "always"):
        return True
    if any(_starts_with(args[:_MAX_WORDS], verb.split(".")) for verb in words("outward", "commands", name)):
        return True
    sending = entry("outward", "sending", name)
    if not sending or not re.search(sending, " " + " ".join(args)):
        return False
    targets = [arg for arg in args if re.match(r"\w+://|\$", arg) or re.fullmatch(_LOCAL, arg)]
    return not targets or not all(re.fullmatch(_LOCAL, target) for target in targets)


def _starts_with(args: Sequence[str], verb: list[str]) -> bool:
    """Whether `verb` leads the arguments, bar flags and what may be their values."""
    after_flag = False
    for at, arg in enumerate(args):
        if arg.startswith(("-", "+")):
            after_flag = "=" not in arg
        elif verb[0] in (arg, "*") and (len(verb) == 1 or _starts_with(args[at + 1 :], verb[1:])):
            return True
        elif after_flag:
            after_flag = False
        else:
            break
    return False
