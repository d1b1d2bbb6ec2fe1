"""Finding out whether a command names a file that one of the user's deny rules protects."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from otto.config.permission_rules import PermissionRules
from otto.execution.sandbox.named_paths import named_paths
from otto.files.denied import DeniedFiles, file_deny_rules

# With these words git prints a file from its history, where the sandbox can't hide it.
_GIT_HISTORY_WORDS = frozenset({"show", "cat-file", "blame", "annotate", "archive", "--text"})


def find_deny_rule(
    rules: PermissionRules, texts: Sequence[str], root: Path, home: Path, *, hidden: bool
) -> str | None:
    """The deny rule that covers a file named in `texts`, if any.

    `hidden` says that the sandbox hides denied files from this command. Then only reading git's history
    counts.
    """
    denied = DeniedFiles(file_deny_rules(rules), root)
    if not denied:
        return None
    for text in dict.fromkeys(texts):
        history = "\n".join(filter(_reads_history, re.split(r"[;&|\n]", text)))
        paths = list(named_paths(history, root, home))
        # Any word could match a rule's wildcard, so outside git's history only existing files count.
        if not hidden:
            paths += filter(os.path.lexists, named_paths(text, root, home, every_folder=True))
        for path in paths:
            for spelling in {path, os.path.realpath(path)}:
                if rule := denied.rule_for_name(spelling):
                    return rule
    return None


def _reads_history(command: str) -> bool:
    words = set(re.findall(r"[\w-]+", command))
    return "git" in words and not words.isdisjoint(_GIT_HISTORY_WORDS)
