"""Expanding `~`, `$HOME` and `${HOME}` in words that are meant for a shell, without running one."""

import re
from pathlib import Path

# A regular expression for the two ways of writing the variable.
HOME_VARIABLE = r"(?:\$HOME\b|\$\{HOME\})"


def expand_home_prefix(word: str, home: str | Path) -> str:
    """Put `home` in place of a `~`, `$HOME` or `${HOME}` that is the first part of the path `word`."""
    return re.sub(rf"^(?:~|{HOME_VARIABLE})(?=/|\Z)", lambda _: str(home), word)
