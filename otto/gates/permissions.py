"""Which calls need a person's word, and where a command runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.config import read_grants
from otto.config.permission_rules import PermissionRules, SiteAccess, granted_scopes, rules_for
from otto.core.entries import Entry, latest
from otto.core.gates import Ask, CheckedCall, Deny, Gate
from otto.core.options import Permissions
from otto.core.tools import Access, Confinement, Effect, PermissionNeeds

_ONLY_READS = Deny(
    "Not run: you may only read here, and this call could do more. "
    "Go on by reading, and describe any change in your answer.",
    "only reading is allowed",
)
_UNCHECKED = Deny(
    "Not run: the person has deny rules, and this command can't be checked against them. "
    "Write it plainly, naming each program.",
    "can't be checked against the deny rules",
)


@dataclass(frozen=True)
class PermissionGate(Gate):
    """Each part is read afresh, as any can change mid-turn. `session` is the path that holds the grants.

    A call that `reads_only` picks is held to `plan`, whatever the mode. Calls that the person `named`
    are stopped by nothing but a deny rule.
    """

    mode: Callable[[], Permissions]
    rules: Callable[[], PermissionRules]
    confinement: Callable[[], Confinement]
    session_entries: Callable[[], Sequence[Entry]]
    is_read_only: Callable[[CheckedCall], bool] = lambda action: False
    preapproved: bool = False

    def before_tool(self, entries: Sequence[Entry], action: CheckedCall) -> Ask | Deny | None:
        verdict, folder = self._verdict(action), action.needs.hidden_folder
        if (
            isinstance(verdict, Deny)
            or not folder
            or self.preapproved
            or self.access(action) is Access.OUTSIDE
        ):
            return verdict
        why = f"This reads {folder}, which the sandbox hides. It stays in the sandbox."
        scope, rule = read_grants.scope_for(folder), read_grants.rule_for(folder)
        if verdict is None:
            return Ask(why, (scope,), (rule,))
        return Ask(f"{why} {verdict.why}", (*verdict.scopes, scope), (*verdict.rules, rule))

    def _verdict(self, action: CheckedCall) -> Ask | Deny | None:
        """Apart from any folder that the call asks to read."""
        reach, rules = action.needs, self.rules()
        mode = "plan" if self.is_read_only(action) else self.mode()
        if rule := rules.denying_rule(action.name, reach) or self._rule_against_files(action, rules):
            return Deny(
                f"Not run: the person has a rule against this, {rule}. Don't work around it. Do the rest, "
                "and say what is left.",
                f"denied by the rule {rule}",
            )
        if (
            isinstance(reach, SiteAccess)
            and reach.ask_reason
            and not self.preapproved
            and self.mode() != "full"
        ):
            return self._ask(action, reach.ask_reason, exactly=reach.private)
        if self.preapproved or (action.effect is Effect.READ and not reach.outside_reason):
            return None
        doubtful = not reach.is_parsed or (not reach.has_all_spellings and rules.has_deny_rule(action.name))
        if doubtful and mode in ("full", "plan") and rules.has_deny_rule(action.name):
            return _UNCHECKED
        if mode == "full":
            return None
        contained = not (reach.outside_reason or doubtful) and action.effect is not Effect.IRREVERSIBLE
        if mode == "plan":
            return None if contained and reach.runs_code and self.confinement().read_only else _ONLY_READS
        if mode == "auto" and contained and (not reach.runs_code or self.confinement().confine):
            return None
        return self._ask(action, _why(action, mode, doubtful), exactly=doubtful)

    def access(self, action: CheckedCall) -> Access:
        """For a call that has been let through. What a rule lets outside needn't fail inside first."""
        mode, held = self.mode(), self.is_read_only(action)
        if mode == "full" and (action.effect is Effect.READ or not held):
            return Access.OUTSIDE
        if mode == "plan" or held:
            return Access.READ
        if isinstance(action.needs, SiteAccess):
            return Access.INSIDE
        leaves = action.needs.outside_reason or self.rules().allows_outside(action.name, action.needs)
        return Access.OUTSIDE if leaves else Access.INSIDE

    def _rule_against_files(self, action: CheckedCall, rules: PermissionRules) -> str | None:
        reach, context = action.needs, latest(self.session_entries(), "context")
        if reach.hidden_folder:
            folder = PermissionNeeds(spellings=(reach.hidden_folder,))
            if rule := rules.denying_rule(read_grants.READ_FOLDER_RULE, folder):
                return rule
        if not reach.runs_code or not rules.has_deny_rule("read_file") or not context:
            return None
        from otto.gates.denied_files import find_deny_rule

        hidden = self.access(action) is not Access.OUTSIDE and self.confinement().read_only
        root = Path(context.body["workspace"] or "/")
        return find_deny_rule(rules, reach.spellings, root, Path.home(), hidden=hidden)

    def _ask(self, action: CheckedCall, why: str, *, exactly: bool) -> Ask | None:
        reach, given = action.needs, granted_scopes(self.session_entries())
        wanted = tuple(scope for scope in action.scopes if scope not in given)
        if (action.scopes and not wanted) or self.rules().allows(action.name, reach, exactly=exactly):
            return None
        return Ask(why, wanted, rules_for(action.name, reach), bool(reach.outside_reason))


def _why(action: CheckedCall, mode: Permissions, doubtful: bool) -> str:
    if action.needs.outside_reason:
        return action.needs.outside_reason
    if action.effect is Effect.IRREVERSIBLE:
        return "This may reach outside the workspace, where it can't be taken back."
    if doubtful:
        return "Otto can't tell what the parts of this command are."
    if mode == "auto":
        return "There is no sandbox here to confine this command. `otto doctor` says why."
    return "This can change your files."
