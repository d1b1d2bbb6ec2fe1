"""The secret variables that a session's commands have set, as in `API_KEY=… pytest`.

The log has only their masks, but Otto's own run of the same tests needs the values. They stay in memory.
"""

import re
from collections.abc import Collection

from otto.masking.masker import mask

_ASSIGNMENT = re.compile(r"""(?<![^\s;&|(])[A-Za-z_]\w*=(?:"[^"]*"|'[^']*'|[^\s;&|()"'])+""")


class CommandVariables:
    """Remembers the latest real assignment behind each masked one."""

    def __init__(self) -> None:
        self._real_by_masked: dict[str, str] = {}

    def note(self, command: str, secrets: Collection[str]) -> None:
        for assignment in _ASSIGNMENT.findall(command):
            # Permissions are decided on the masked text, so a mask must not hide a command.
            runs_a_command = "$(" in assignment or "`" in assignment
            if not runs_a_command and (masked := mask(assignment, secrets)) != assignment:
                self._real_by_masked[masked] = assignment

    def unmasked(self, command: str) -> str:
        """The command, with the real value in each masked assignment that is known."""
        return _ASSIGNMENT.sub(lambda found: self._real_by_masked.get(found[0], found[0]), command)
