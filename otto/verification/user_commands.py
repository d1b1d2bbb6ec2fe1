"""The commands with which the user has said that work is to be checked."""

from collections.abc import Sequence
from typing import NamedTuple


class UserCommands(NamedTuple):
    """One turn's commands. They run without asking for approval."""

    # They must exit 0 after any answer.
    checks: Sequence[str] = ()
    # The workspace's saved checks. They must exit 0 after a task, but are not run after a chat.
    saved_checks: Sequence[str] = ()
    # The commands that run the project's tests. It is None unless the user has corrected Otto's choice.
    tests: Sequence[str] | None = None
