"""Recognising acts that reach other people or machines, and so can't be taken back."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from otto.tools.shell.word_lists import word_list, word_list_text

_MAX_WORDS = 100
_LOCAL_URL = r"(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/.*)?"


def unwrap_commands(argv: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """The program and its arguments, then whatever it may run as a wrapper."""
    names = [re.split(r"[/\\]", word)[-1].removesuffix(".exe") for word in argv[:_MAX_WORDS]]
    is_wrapper = bool(names) and names[0] in word_list("outward", "wrappers")
    for index, name in enumerate(names if is_wrapper else names[:1]):
        # A flag's value, as in `find -name mail`, is seldom the command.
        if not index or argv[index - 1] not in ("-name", "-iname", "-path", "-u", "-k", "-v", "grep", "find"):
            yield name, argv[index + 1 :]


def inline_script(name: str, args: Sequence[str]) -> str | None:
    """The shell code that a command is given as an argument."""
    if name == "eval":
        return " ".join(args)
    if name in word_list("outward", "shells"):
        for flag, script in pairwise(args):
            if re.fullmatch("-[a-z]*c[a-z]*", flag):
                return script
    return None


def is_irreversible_command(name: str, args: Sequence[str]) -> bool:
    if name in word_list("outward", "always"):
        return True
    if any(
        _starts_with_subcommand(args[:_MAX_WORDS], subcommand.split("."))
        for subcommand in word_list("outward", "commands", name)
    ):
        return True
    sending = word_list_text("outward", "sending", name)
    if not sending or not re.search(sending, " " + " ".join(args)):
        return False
    targets = [arg for arg in args if re.match(r"\w+://|\$", arg) or re.fullmatch(_LOCAL_URL, arg)]
    return not targets or not all(re.fullmatch(_LOCAL_URL, target) for target in targets)


def _starts_with_subcommand(args: Sequence[str], subcommand: list[str]) -> bool:
    """Whether `verb` leads the arguments, bar flags and what may be their values."""
    after_flag = False
    for index, arg in enumerate(args):
        if arg.startswith(("-", "+")):
            after_flag = "=" not in arg
        elif subcommand[0] in (arg, "*") and (
            len(subcommand) == 1 or _starts_with_subcommand(args[index + 1 :], subcommand[1:])
        ):
            return True
        elif after_flag:
            after_flag = False
        else:
            break
    return False
