"""Saved permission rules, for one workspace or for all. They are kept in workspaces.json."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.config.files import read_text
from otto.config.home import Home
from otto.config.permission_rules import RULE_KINDS, PermissionRules, is_rule
from otto.config.workspaces import WorkspaceRecord, edit_workspace_record, read_workspace_record
from otto.core.errors import ConfigError
from otto.core.text import one_line

_EXAMPLE = "execute_bash(git push *)"
_ONE_WORD_TOOLS = ("delegate", "browse", "look", "exercise", "rag")


@dataclass(frozen=True)
class SavedRule:
    kind: str
    text: str
    everywhere: bool = False

    def __str__(self) -> str:
        return f"{self.kind:<8}{self.text}" + "  (everywhere)" * self.everywhere


def saved_rules(home: Home, workspace: Path | None) -> list[SavedRule]:
    text = read_text(home.workspaces_file)
    places = dict.fromkeys([workspace, None]) if text.strip() else {}
    sections = {place: read_workspace_record(home, place, text) for place in places}
    return [
        SavedRule(kind, rule, place is None)
        for kind in RULE_KINDS
        for place, section in sections.items()
        for rule in _texts(section, kind)
    ]


def load_rules(home: Home, workspace: Path | None) -> PermissionRules:
    saved = saved_rules(home, workspace)
    return PermissionRules(*(tuple(rule.text for rule in saved if rule.kind == kind) for kind in RULE_KINDS))


def add_rules(home: Home, workspace: Path, rules: Sequence[SavedRule]) -> None:
    for rule in rules:
        if fault := _fault(rule.text):
            raise ConfigError(fault)
    for rule in rules:
        with edit_workspace_record(home, None if rule.everywhere else workspace) as section:
            section.put(rule.kind, list(dict.fromkeys([*_texts(section, rule.kind), rule.text.strip()])))


def remove_rules(home: Home, workspace: Path | None, rules: Sequence[SavedRule]) -> None:
    for rule in rules:
        with edit_workspace_record(home, None if rule.everywhere else workspace) as section:
            section.put(rule.kind, [text for text in _texts(section, rule.kind) if text != rule.text])


def _texts(section: WorkspaceRecord, kind: str) -> tuple[str, ...]:
    texts = section.texts(kind, _EXAMPLE)
    # A deny rule that was skipped would be worse than a turn that doesn't start.
    if fault := next(filter(None, map(_fault, texts)), None):
        raise section.file.error_at((*section.keys, kind), fault)
    return texts


def _fault(text: str) -> str | None:
    name = text.partition("(")[0].strip().lower()
    # `rm` or `Bash(rm *)` would be well formed, and match nothing.
    if is_rule(text) and "\0" not in text and (name in _ONE_WORD_TOOLS or "_" in name or "*" in name):
        return None
    return f"'{one_line(text, 60)}' is not a rule. Write a tool's name and a pattern, such as {_EXAMPLE}."
