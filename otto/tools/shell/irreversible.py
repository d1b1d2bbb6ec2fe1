"""Recognises commands that can't be undone because they reach other people or machines.

Examples are `git push`, `npm publish` and `curl -d`. The lists are under `[outward]` in `words.toml`.
"""

import re
from collections.abc import Sequence

from tree_sitter import Node

from otto.tools.shell.nested_commands import MAX_SCRIPT_NESTING, inline_script, unwrap_commands
from otto.tools.shell.parser import BashParser
from otto.tools.shell.syntax import approximate_words, descendants, text_of
from otto.tools.shell.word_lists import word_list, word_list_text

_MAX_WORDS = 100
_LOCAL_URL = r"(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/.*)?"


def has_irreversible_command(root: Node, parser: BashParser, nesting: int = 0) -> bool:
    """Whether any command in the tree is irreversible, including those in nested scripts."""
    for node in descendants(root):
        if node.type == "file_redirect" and any(path in text_of(node) for path in ("/dev/tcp/", "/dev/udp/")):
            return True
        if node.type != "command":
            continue
        for name, args in unwrap_commands(approximate_words(node)):
            if _is_irreversible(name, args):
                return True
            script = inline_script(name, args) if nesting < MAX_SCRIPT_NESTING else None
            if script and has_irreversible_command(parser.parse(script.encode()), parser, nesting + 1):
                return True
    return False


def _is_irreversible(name: str, args: Sequence[str]) -> bool:
    if name in word_list("outward", "always"):
        return True
    subcommands = word_list("outward", "commands", name)
    if any(_starts_with_subcommand(args[:_MAX_WORDS], subcommand.split(".")) for subcommand in subcommands):
        return True
    sending_options = word_list_text("outward", "sending", name)
    if not sending_options or not re.search(sending_options, " " + " ".join(args)):
        return False
    # The command sends data. That is harmless only if it names its targets and all are on this machine.
    targets = [arg for arg in args if re.match(r"\w+://|\$", arg) or re.fullmatch(_LOCAL_URL, arg)]
    return not targets or not all(re.fullmatch(_LOCAL_URL, target) for target in targets)


def _starts_with_subcommand(args: Sequence[str], subcommand: list[str]) -> bool:
    """Whether the arguments start with these words, skipping flags and what may be their values."""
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
