"""How a person's leave to read a hidden folder is kept: as a session's scope, or as a saved rule."""

from collections.abc import Iterable

from otto.config.permission_rules import PermissionRules

READ_FOLDER_RULE = "read_folder"
_SCOPE = "let commands read "


def scope_for(folder: str) -> str:
    return _SCOPE + folder


def rule_for(folder: str) -> str:
    return f"{READ_FOLDER_RULE}({folder.replace('*', '[*]')})"


def granted_folders(scopes: Iterable[str], rules: PermissionRules) -> list[str]:
    """As they are written, so a person's own rule may start with `~`."""
    folders = [scope.removeprefix(_SCOPE) for scope in scopes if scope.startswith(_SCOPE)]
    for rule in rules.allow:
        tool, _, pattern = rule.strip().removesuffix(")").partition("(")
        if tool.strip().lower() == READ_FOLDER_RULE and pattern.strip():
            folders.append(pattern.strip().removesuffix("/*").replace("[*]", "*"))
    return sorted(set(folders))
