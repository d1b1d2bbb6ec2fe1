"""What the commands that change one setting share: the list of values, and checking a typed value."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar

from otto.commands.frontend import Frontend, View
from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.runtime.session import AgentSession

Name = TypeVar("Name", bound=str)

MAX_LISTED_VALUES = 60


@dataclass(frozen=True)
class SettingPicker(View[str | None]):
    """The values that a setting can have, for the user to pick one."""

    title: str
    # Each value, with its description.
    values: Mapping[str, str]
    current: str
    details: str = ""

    async def load_values(self, session: AgentSession) -> Mapping[str, str]:
        """The values to list. A picker whose values are slow to find overrides this."""
        return self.values

    async def show_plain(self, session: AgentSession, ui: Frontend) -> str | None:
        values = await self.load_values(session)
        listed = list(values)[:MAX_LISTED_VALUES]
        if unlisted := len(values) - len(listed):
            await ui.say(f"{unlisted:,} more are not listed. Type part of a name after the command.")
        return await ui.choose(self.title, {value: self.label(value, values[value]) for value in listed})

    def label(self, value: str, description: str) -> str:
        label = f"{value} (now)" if value == self.current else value
        return f"{label}: {description}" if description else label


def require_known(typed: str, known: Collection[Name], kind: str) -> Name:
    """Return the value in `known` that the user typed, ignoring letter case.

    If there is none, raise an error that calls the setting `kind`, such as "theme".
    """
    wanted = typed.strip().lower()
    for value in known:
        if value == wanted:
            return value
    raise ConfigError(f"There is no {kind} named '{one_line(wanted, 40)}'. Use one of: {', '.join(known)}.")
