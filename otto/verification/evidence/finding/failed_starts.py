"""Recognising a test command that never started, so that it isn't taken for the project's own."""

import re

from otto.verification.evidence.check import Check
from otto.verification.evidence.runners.words import unquoted

# What shells, Python, make and npm print when something is missing. The group is its name.
_MISSING = re.compile(
    r"""(?mx) (?<!\S) ([^\s:]++): \ (?:command\ not\ found | not\ found) \r?$
    | ^[\w/.-]*sh: \ (?:line\ )? (?:\d+:\ )? (?:cd:\ )? ([^\s:]++): \ No\ such\ file
    | (?: command\ not\ found: | (?<!Error): \ No\ module\ named | No\ rule\ to\ make\ target
        | Missing\ script: | Failed\ to\ spawn: | failed\ to\ run\ command ) \ ["'`\u2018]? ([\w/.:-]*\w)"""
)


def failed_to_start(check: Check, output: str) -> bool:
    """Whether the output of a line says that a program, folder or task of one of its checks is missing."""
    names = {check.folder, *map(unquoted, check.command.split())}
    return any(not names.isdisjoint(filter(None, match.groups())) for match in _MISSING.finditer(output))
