"""Loads and saves permission rules, for one workspace or for all. They are kept in workspaces.json."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from otto.config.files import read_text
from otto.config.home import Home
from otto.config.permission_rules import RULE_KINDS, PermissionRules, is_rule
from otto.config.read_grants import folder_in_rule
from otto.config.workspaces import WorkspaceRecord, edit_workspace_record, read_workspace_record
from otto.core.errors import ConfigError
from otto.core.text import one_line

_EXAMPLE_RULE = "execute_bash(git push *)"
# Every other tool has an underscore in its name.
_ONE_WORD_TOOLS = ("delegate", "browse", "look", "exercise", "rag")


class SavedRule(NamedTuple):
    """One rule. With `everywhere`, it applies in all workspaces.

    `kind` is "deny", "allow" or "outside". An "outside" rule lets a call run outside the sandbox.
    """

    kind: str
    text: str
    everywhere: bool = False

    def __str__(self) -> str:
        line = f"{self.kind:<8}{self.text}"
        return f"{line}  (everywhere)" if self.everywhere else line


def saved_rules(home: Home, workspace: Path | None) -> list[SavedRule]:
    """The rules that apply in the workspace, by kind. Within a kind, the workspace's own come first."""
    text = read_text(home.workspaces_file)
    if not text.strip():
        return []
    # None stands for all workspaces.
    records = {
        folder: read_workspace_record(home, folder, text) for folder in dict.fromkeys([workspace, None])
    }
    return [
        SavedRule(kind, rule, everywhere=folder is None)
        for kind in RULE_KINDS
        for folder, record in records.items()
        for rule in _rule_texts(record, kind)
    ]


def load_rules(home: Home, workspace: Path | None) -> PermissionRules:
    """The rules that apply in the workspace, ready to match calls against."""
    saved = saved_rules(home, workspace)
    texts_by_kind = {kind: tuple(rule.text for rule in saved if rule.kind == kind) for kind in RULE_KINDS}
    return PermissionRules(**texts_by_kind)


def add_rules(home: Home, workspace: Path, rules: Sequence[SavedRule]) -> None:
    """Save the rules. If any is malformed, raise `ConfigError` and save none."""
    for rule in rules:
        if problem := _rule_problem(rule.text) or _folder_problem(rule):
            raise ConfigError(problem)
    for rule in rules:
        with edit_workspace_record(home, None if rule.everywhere else workspace) as record:
            record.put(rule.kind, list(dict.fromkeys([*_rule_texts(record, rule.kind), rule.text.strip()])))


def remove_rules(home: Home, workspace: Path | None, rules: Sequence[SavedRule]) -> None:
    for rule in rules:
        with edit_workspace_record(home, None if rule.everywhere else workspace) as record:
            record.put(rule.kind, [text for text in _rule_texts(record, rule.kind) if text != rule.text])


def _rule_texts(record: WorkspaceRecord, kind: str) -> tuple[str, ...]:
    texts = record.texts(kind, _EXAMPLE_RULE)
    for text in texts:
        # Skipping a malformed deny rule would be worse than not starting the turn.
        if problem := _rule_problem(text):
            raise record.file.error_at((*record.keys, kind), problem)
    return texts


def _folder_problem(rule: SavedRule) -> str | None:
    """An error message if the rule allows reading a folder by a relative path, which would have no effect.

    Only new rules are checked, so that saved ones still load.
    """
    folder = folder_in_rule(rule.text) if rule.kind == "allow" else None
    if folder is None or folder.startswith("~") or Path(folder).is_absolute():
        return None
    return f"'{one_line(rule.text, 60)}' needs the folder's full path, as in read_folder(~/data)."


def _rule_problem(text: str) -> str | None:
    name = text.partition("(")[0].strip().lower()
    # `rm` and `Bash(rm *)` have the syntax of a rule, but would never match a call.
    could_name_a_tool = name in _ONE_WORD_TOOLS or "_" in name or "*" in name
    if is_rule(text) and "\0" not in text and could_name_a_tool:
        return None
    return (
        f"'{one_line(text, 60)}' is not a rule. Write a tool's name and a pattern, such as {_EXAMPLE_RULE}."
    )
