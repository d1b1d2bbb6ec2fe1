"""Matches tool calls against the user's permission rules.

A rule is `TOOL` or `TOOL(PATTERN)`. In a pattern, `*` stands for any text and `[*]` for a literal star.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase, translate
from functools import lru_cache

from otto.core.entries import Entry
from otto.core.file_names import lookalike_key
from otto.core.lazy_regex import lazy_compile
from otto.core.tools import PermissionNeeds

RULE_KINDS = ("deny", "allow", "outside")

_RULE = lazy_compile(r"\s*([\w*-]+)\s*(?:\((.+)\))?\s*", re.DOTALL)
# A rule for either of the tools that change a file applies to both.
_TOOL_ALIASES = {"write_file": "edit_file"}
# Each of these tools also obeys the deny rules of other tools, so that it can't be used to avoid those rules.
_INHERITS_DENY_RULES_OF = {
    "exercise": ("execute_bash",),
    "look_act": ("execute_bash", "browse_act"),
    **dict.fromkeys(("view_image", "complete_code", "predict_edit", "edit_file"), ("read_file",)),
}
_FILE_TOOLS = (
    "read_file", "write_file", "edit_file", "list_files", "search_files", "code_map", "rag",
    "view_image", "complete_code", "predict_edit",
)  # fmt: skip
_HARMLESS_REDIRECTION = lazy_compile(r"\s+(?:[12]?>&[12]|[12&]?> ?/dev/null)(?=\s|$)")
# A wildcard matches only a command of plain or quoted words. Any other syntax could hide a second command.
_PLAIN_WORDS = lazy_compile(r"""(?:[^'"\\;&|<>$`\n(){}]|'[^']*'|"[^"$`\\]*")*+""")
# The arguments of these commands differ each time, so a rule for the exact text would never match again.
_VARYING_COMMAND = lazy_compile(
    r"(?:git (?:add|commit)|(?:uv )?pip3? install|(?:npm|pnpm|yarn|bun) (?:install|add)"
    r"|(?:uv|cargo) add|go get)(?= )"
)


@dataclass(frozen=True)
class SiteAccess(PermissionNeeds):
    """The `PermissionNeeds` of a call that uses a website. `inside_parts` names the site."""

    # Why the user must be asked even if the call only reads.
    ask_reason: str = ""
    # Whether the site has a private address, which no wildcard allows.
    private: bool = False


@dataclass(frozen=True)
class PermissionRules:
    """The rules that apply in a workspace."""

    # Calls that never run.
    deny: tuple[str, ...] = ()
    # Calls that run inside the sandbox without asking.
    allow: tuple[str, ...] = ()
    # Calls that run outside the sandbox without asking.
    outside: tuple[str, ...] = ()

    def denying_rule(self, tool: str, needs: PermissionNeeds) -> str | None:
        """The deny rule that matches the call, if any.

        A rule for a command also covers that command with more arguments. A rule for a folder also covers the
        files in it.
        """
        spellings = [lookalike_key(spelling).lower() for spelling in needs.spellings]
        for rule, matcher in _deny_matchers(self.deny, tool):
            if matcher is None or any(map(matcher.match, spellings)):
                return rule
        return None

    def denied_paths(self, tool: str) -> list[tuple[str, str]]:
        """Each deny rule for a file tool, with its pattern as a plain path."""
        return [(rule, _normalize_path(pattern)) for rule, pattern in _rules_about(self.deny, tool)]

    def has_deny_rule(self, tool: str) -> bool:
        return any(_deny_rules_about(self.deny, tool))

    def allows(self, tool: str, needs: PermissionNeeds, *, exactly: bool = False) -> bool:
        """Whether the call may run without asking. With `exactly`, wildcards match nothing."""
        if needs.outside_reason:
            rules = self.outside
            parts = needs.outside_parts
        else:
            rules = self.outside + self.allow
            parts = needs.inside_parts
        return _all_parts_match(rules, tool, parts, is_command=needs.runs_code, exactly=exactly)

    def allows_outside(self, tool: str, needs: PermissionNeeds) -> bool:
        """Whether `outside` rules send the call outside the sandbox, even if it doesn't need to go."""
        return needs.is_parsed and _all_parts_match(
            self.outside, tool, needs.outside_parts, is_command=needs.runs_code, exactly=False
        )


def is_rule(text: str) -> bool:
    """Whether `text` has the syntax of a rule."""
    return bool(_RULE.fullmatch(text))


def rules_for(tool: str, needs: PermissionNeeds) -> tuple[str, ...]:
    """The rules that "always allow" saves: for the call's commands or its site, or else for the tool."""
    if not (needs.outside_reason or needs.runs_code or isinstance(needs, SiteAccess)):
        return (tool,)
    parts = needs.outside_parts if needs.outside_reason else needs.inside_parts
    rules = []
    for part in map(str.strip, parts):
        is_plain_command = needs.runs_code and needs.is_parsed and _PLAIN_WORDS.fullmatch(part)
        varying = _VARYING_COMMAND.match(part) if is_plain_command else None
        pattern = f"{varying[0]} *" if varying else part.replace("*", "[*]")
        rules.append(f"{tool}({pattern})")
    return tuple(dict.fromkeys(rules))


def granted_scopes(entries: Sequence[Entry]) -> set[str]:
    """The scopes that the user has allowed for this session. A scope names a kind of call.

    The same command means something else in another folder, so grants end when the workspace changes.
    """
    scopes: set[str] = set()
    location = None
    for entry in entries:
        if entry.kind == "grant":
            scopes.update(entry.body["scopes"])
        elif entry.kind == "context":
            new_location = (entry.body["workspace"], entry.body.get("container"))
            if new_location != location:
                scopes = set()
                location = new_location
    return scopes


def _all_parts_match(
    rules: Iterable[str], tool: str, parts: Sequence[str], *, is_command: bool, exactly: bool
) -> bool:
    patterns = [pattern for _, pattern in _rules_about(rules, tool)]
    # A rule with no pattern covers every call to its tool.
    if "" in patterns and not exactly:
        return True
    return bool(parts) and all(
        _part_matches(part.strip(), patterns, is_command=is_command, exactly=exactly) for part in parts
    )


def _part_matches(part: str, patterns: Sequence[str], *, is_command: bool, exactly: bool) -> bool:
    if any(part in (pattern, pattern.replace("[*]", "*")) for pattern in patterns):
        return True
    if exactly:
        return False
    if is_command:
        part = _HARMLESS_REDIRECTION.sub("", part)
        if not _PLAIN_WORDS.fullmatch(part):
            return False
    return any(
        fnmatchcase(part, _as_glob(pattern)) or part == pattern.removesuffix(" *") for pattern in patterns
    )


@lru_cache(maxsize=64)
def _deny_matchers(rules: tuple[str, ...], tool: str) -> list[tuple[str, re.Pattern[str] | None]]:
    """Each deny rule for the tool, with one regular expression for it, or None if it denies every call.

    They are compiled and cached because a search checks every file against them.
    """
    matchers = []
    for rule, pattern in _deny_rules_about(rules, tool):
        spellings = {pattern}
        if tool in _FILE_TOOLS:
            # As in .gitignore, `**/` can also stand for no folder at all.
            spellings |= {_normalize_path(pattern), _normalize_path(pattern).replace("**/", "")}
        globs = []
        for prefix in {lookalike_key(spelling).lower().rstrip("/") for spelling in spellings}:
            globs += [prefix, prefix.removesuffix(" *"), f"{prefix} *", f"{prefix}/*"]
        expression = "|".join(translate(_as_glob(glob)) for glob in globs)
        matchers.append((rule, re.compile(expression) if pattern else None))
    return matchers


def _deny_rules_about(rules: Iterable[str], tool: str) -> Iterator[tuple[str, str]]:
    return _rules_about(rules, tool, *_INHERITS_DENY_RULES_OF.get(tool, ()))


def _rules_about(rules: Iterable[str], *tools: str) -> Iterator[tuple[str, str]]:
    """Each rule that names one of the tools, with its pattern. A rule's tool name may have wildcards."""
    for rule in rules:
        if match := _RULE.fullmatch(rule):
            name = match[1].lower()
            name = _TOOL_ALIASES.get(name, name)
            if any(fnmatchcase(_TOOL_ALIASES.get(tool, tool).lower(), name) for tool in tools):
                yield rule, (match[2] or "").strip()


def _normalize_path(pattern: str) -> str:
    """The pattern with forward slashes, and with `./`, `..` and `~` resolved."""
    return posixpath.normpath(os.path.expanduser(pattern).replace(os.sep, "/"))  # noqa: PTH111


def _as_glob(pattern: str) -> str:
    """Escape `?` and `[`, which are special to fnmatch but not in a rule."""
    return re.sub(r"\?|\[(?!\*\])", r"[\g<0>]", pattern)
