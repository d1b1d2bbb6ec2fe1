"""The permission gate: which tool calls are denied or need the user's approval, and where a command runs.

A grant is something that the user has allowed for the rest of the session. A hidden folder is one that the
sandbox doesn't let commands read.
"""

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
    """Applies the permission mode, the saved rules and the session's grants to each call.

    The fields are functions, because the user can change any of these during a turn.
    """

    mode: Callable[[], Permissions]
    rules: Callable[[], PermissionRules]
    confinement: Callable[[], Confinement]
    # The session's own log, which holds the grants. A subagent's log doesn't.
    session_entries: Callable[[], Sequence[Entry]]
    # Returns True for a call that may only read, as in `plan` mode, whatever the real mode is.
    is_read_only: Callable[[CheckedCall], bool] = lambda action: False
    # The user chose these calls, as with `--check`, so only a deny rule stops them.
    preapproved: bool = False

    def before_tool(self, entries: Sequence[Entry], action: CheckedCall) -> Ask | Deny | None:
        objection = self._objection_to_call(action)
        folder = action.needs.hidden_folder
        if (
            isinstance(objection, Deny)
            or not folder
            or self.preapproved
            or self.access(action) is Access.OUTSIDE
        ):
            return objection
        why = f"This reads {folder}, which the sandbox hides. It stays in the sandbox."
        scope = read_grants.scope_for(folder)
        rule = read_grants.rule_for(folder)
        if objection is None:
            return Ask(why, (scope,), (rule,))
        return Ask(f"{why} {objection.why}", (*objection.scopes, scope), (*objection.rules, rule))

    def _objection_to_call(self, action: CheckedCall) -> Ask | Deny | None:
        """The decision on the call itself, apart from any hidden folder that it asks to read."""
        needs = action.needs
        rules = self.rules()
        mode = "plan" if self.is_read_only(action) else self.mode()
        if rule := rules.denying_rule(action.name, needs) or self._deny_rule_for_files(action, rules):
            return Deny(
                f"Not run: the person has a rule against this, {rule}. Don't work around it. Do the rest, "
                "and say what is left.",
                f"denied by the rule {rule}",
            )
        if (
            isinstance(needs, SiteAccess)
            and needs.ask_reason
            and not self.preapproved
            and self.mode() != "full"
        ):
            return self._ask_unless_allowed(action, needs.ask_reason, exactly=needs.private)
        if self.preapproved or (action.effect is Effect.READ and not needs.outside_reason):
            return None
        # A command is unclear if Otto can't tell what it runs well enough to apply the rules to it.
        is_unclear = not needs.is_parsed or (not needs.has_all_spellings and rules.has_deny_rule(action.name))
        if is_unclear and mode in ("full", "plan") and rules.has_deny_rule(action.name):
            return _UNCHECKED
        if mode == "full":
            return None
        stays_inside = not (needs.outside_reason or is_unclear) and action.effect is not Effect.IRREVERSIBLE
        if mode == "plan":
            return None if stays_inside and needs.runs_code and self.confinement().read_only else _ONLY_READS
        if mode == "auto" and stays_inside and (not needs.runs_code or self.confinement().confine):
            return None
        return self._ask_unless_allowed(action, _reason_to_ask(action, mode, is_unclear), exactly=is_unclear)

    def access(self, action: CheckedCall) -> Access:
        """Where a permitted call runs: inside the sandbox, outside it, or with read-only access.

        A call that a rule allows outside the sandbox is not tried inside it first.
        """
        mode = self.mode()
        is_read_only = self.is_read_only(action)
        if mode == "full" and (action.effect is Effect.READ or not is_read_only):
            return Access.OUTSIDE
        if mode == "plan" or is_read_only:
            return Access.READ
        if isinstance(action.needs, SiteAccess):
            return Access.INSIDE
        goes_outside = action.needs.outside_reason or self.rules().allows_outside(action.name, action.needs)
        return Access.OUTSIDE if goes_outside else Access.INSIDE

    def _deny_rule_for_files(self, action: CheckedCall, rules: PermissionRules) -> str | None:
        """The deny rule that covers a file or a hidden folder that the call names, if any."""
        needs = action.needs
        context = latest(self.session_entries(), "context")
        if needs.hidden_folder:
            folder = PermissionNeeds(spellings=(needs.hidden_folder,))
            if rule := rules.denying_rule(read_grants.READ_FOLDER_RULE, folder):
                return rule
        if not needs.runs_code or not rules.has_deny_rule("read_file") or not context:
            return None
        from otto.gates.denied_files import find_deny_rule

        hidden = self.access(action) is not Access.OUTSIDE and self.confinement().read_only
        root = Path(context.body["workspace"] or "/")
        return find_deny_rule(rules, needs.spellings, root, Path.home(), hidden=hidden)

    def _ask_unless_allowed(self, action: CheckedCall, why: str, *, exactly: bool) -> Ask | None:
        """The question for the user, or None if a grant or a saved rule already allows the call."""
        needs = action.needs
        granted = granted_scopes(self.session_entries())
        missing_scopes = tuple(scope for scope in action.scopes if scope not in granted)
        if (action.scopes and not missing_scopes) or self.rules().allows(action.name, needs, exactly=exactly):
            return None
        return Ask(why, missing_scopes, rules_for(action.name, needs), bool(needs.outside_reason))


def _reason_to_ask(action: CheckedCall, mode: Permissions, is_unclear: bool) -> str:
    if action.needs.outside_reason:
        return action.needs.outside_reason
    if action.effect is Effect.IRREVERSIBLE:
        return "This may reach outside the workspace, where it can't be taken back."
    if is_unclear:
        return "Otto can't tell what the parts of this command are."
    if mode == "auto":
        return "There is no sandbox here to confine this command. Run `otto doctor` in a terminal to see why."
    return "This can change your files."
