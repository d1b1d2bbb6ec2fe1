"""The user's permission for commands to read a folder that the sandbox hides.

A permission for one session is stored as a text called a scope. A permanent one is stored as a rule.
"""

from collections.abc import Iterable

from otto.config.permission_rules import PermissionRules

# The name that such a rule has in place of a tool's name, as in `read_folder(~/.aws)`. There is no such tool.
READ_FOLDER_RULE = "read_folder"
_SCOPE_PREFIX = "let commands read "


def scope_for(folder: str) -> str:
    """The scope that allows reading the folder for the rest of the session."""
    return _SCOPE_PREFIX + folder


def rule_for(folder: str) -> str:
    """The rule that always allows reading the folder."""
    return f"{READ_FOLDER_RULE}({folder.replace('*', '[*]')})"


def granted_folders(scopes: Iterable[str], rules: PermissionRules) -> list[str]:
    """The folders that may be read, as they were written.

    A folder from a rule that the user wrote may start with `~`.
    """
    folders = [scope.removeprefix(_SCOPE_PREFIX) for scope in scopes if scope.startswith(_SCOPE_PREFIX)]
    folders += filter(None, map(folder_in_rule, rules.allow))
    return sorted(set(folders))


def folder_in_rule(rule: str) -> str | None:
    """The folder that a `read_folder` rule names, as it was written. None for any other rule."""
    tool, _, pattern = rule.strip().removesuffix(")").partition("(")
    if tool.strip().lower() != READ_FOLDER_RULE:
        return None
    return pattern.strip().removesuffix("/*").replace("[*]", "*")
