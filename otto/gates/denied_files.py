"""Whether a command's text names a file that the person has a deny rule against."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from otto.config.permission_rules import PermissionRules
from otto.execution.sandbox.named_paths import named_paths
from otto.files.denied import DeniedFiles, file_deny_rules

# Git's commands that print a file from the history, where the sandbox can't hide it.
_FROM_HISTORY = frozenset({"show", "cat-file", "blame", "annotate", "archive", "--text"})


def find_deny_rule(
    rules: PermissionRules, texts: Sequence[str], root: Path, home: Path, *, hidden: bool
) -> str | None:
    """The rule that covers one of the files. Where they are `hidden`, only reading git's history counts."""
    denied = DeniedFiles(file_deny_rules(rules), root)
    if not denied:
        return None
    for text in dict.fromkeys(texts):
        history = "\n".join(filter(_reads_history, re.split(r"[;&|\n]", text)))
        paths = list(named_paths(history, root, home))
        # Any word can match a wildcard, so otherwise it must be a file.
        if not hidden:
            paths += filter(os.path.lexists, named_paths(text, root, home, every_folder=True))
        for path in paths:
            for spelling in {path, os.path.realpath(path)}:
                if rule := denied.rule_for_name(spelling):
                    return rule
    return None


def _reads_history(command: str) -> bool:
    words = set(re.findall(r"[\w-]+", command))
    return "git" in words and not words.isdisjoint(_FROM_HISTORY)
