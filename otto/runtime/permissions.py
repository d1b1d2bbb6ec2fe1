"""What the user allows in a session: its permission mode, and the rules saved for its workspace."""

from collections.abc import Callable, Sequence

from otto.config.home import Home
from otto.config.permission_rules import PermissionRules
from otto.config.saved_rules import SavedRule, add_rules, load_rules, remove_rules, saved_rules
from otto.core.gates import Ask
from otto.core.options import Options, Permissions


class SessionPermissions:
    """Reads and saves a session's permissions. Nothing is cached, because they can change at any time."""

    def __init__(
        self, home: Home, options: Callable[[], Options], default_mode: Callable[[], Permissions]
    ) -> None:
        self._home = home
        self._options = options
        self._default_mode = default_mode

    @property
    def mode(self) -> Permissions:
        return self._options().permissions or self._default_mode()

    def rules(self) -> PermissionRules:
        return load_rules(self._home, self._options().workspace)

    def saved_rules(self) -> list[SavedRule]:
        return saved_rules(self._home, self._options().workspace)

    def remove_rules(self, rules: Sequence[SavedRule]) -> None:
        remove_rules(self._home, self._options().workspace, rules)

    def rules_to_offer(self, ask: Ask) -> tuple[str, ...]:
        """The rules that "always allow" would save. With no workspace there is nowhere to save any."""
        return ask.rules if self._options().workspace else ()

    def save_rules(self, ask: Ask) -> None:
        """Save the rules for a request that the user answered with "always allow"."""
        if workspace := self._options().workspace:
            kind = "outside" if ask.outside else "allow"
            add_rules(self._home, workspace, [SavedRule(kind, rule) for rule in ask.rules])
