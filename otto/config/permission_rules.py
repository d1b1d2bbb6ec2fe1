"""Permission rules: `TOOL`, or `TOOL(PATTERN)` where `*` stands for any text and `[*]` for a star."""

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
# A rule about changing a file is about both ways to change it.
_SAME = {"write_file": "edit_file"}
# No tool is a way round the deny rules of another that does the same thing.
_ALSO = {
    "exercise": ("execute_bash",),
    "look_act": ("execute_bash", "browse_act"),
    **dict.fromkeys(("view_image", "complete_code", "predict_edit", "edit_file"), ("read_file",)),
}
_FILE_TOOLS = (
    *("read_file", "write_file", "edit_file", "list_files", "search_files", "code_map", "rag"),
    *("view_image", "complete_code", "predict_edit"),
)
_HARMLESS = lazy_compile(r"\s+(?:[12]?>&[12]|[12&]?> ?/dev/null)(?=\s|$)")
# With any more syntax than quoted words, a wildcard could cover a second command or a write.
_PLAIN_WORDS = lazy_compile(r"""(?:[^'"\\;&|<>$`\n(){}]|'[^']*'|"[^"$`\\]*")*+""")
# Commands whose arguments differ each time, so that a rule for the exact text would never be used.
_FAMILIES = lazy_compile(
    r"(?:git (?:add|commit)|(?:uv )?pip3? install|(?:npm|pnpm|yarn|bun) (?:install|add)"
    r"|(?:uv|cargo) add|go get)(?= )"
)


@dataclass(frozen=True)
class SiteAccess(PermissionNeeds):
    """A call about a site, which `needs` names. `asks` says why even a read needs the person's word.

    No wildcard allows a `private` address.
    """

    ask_reason: str = ""
    private: bool = False


def granted_scopes(entries: Sequence[Entry]) -> set[str]:
    """The same command means something else in another folder, so grants end with their workspace."""
    scopes: set[str] = set()
    place = None
    for entry in entries:
        if entry.kind == "grant":
            scopes.update(entry.body["scopes"])
        elif entry.kind == "context" and (entry.body["workspace"], entry.body.get("container")) != place:
            scopes, place = set(), (entry.body["workspace"], entry.body.get("container"))
    return scopes


def is_rule(text: str) -> bool:
    return bool(_RULE.fullmatch(text))


def rules_for(tool: str, reach: PermissionNeeds) -> tuple[str, ...]:
    """Rules that allow this call again: for its commands or its site, or else for the tool."""
    if not (reach.outside_reason or reach.runs_code or isinstance(reach, SiteAccess)):
        return (tool,)
    rules = []
    for part in map(str.strip, reach.outside_parts if reach.outside_reason else reach.inside_parts):
        family = (
            reach.runs_code and reach.is_parsed and _PLAIN_WORDS.fullmatch(part) and _FAMILIES.match(part)
        )
        rules.append(f"{tool}({family[0]} *)" if family else f"{tool}({part.replace('*', '[*]')})")
    return tuple(dict.fromkeys(rules))


@dataclass(frozen=True)
class PermissionRules:
    """`allow` spares a question inside the sandbox, and `outside` one about leaving it."""

    deny: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    outside: tuple[str, ...] = ()

    def denying_rule(self, tool: str, reach: PermissionNeeds) -> str | None:
        """The rule that does. It also covers what follows it: more arguments, or a folder's files."""
        parts = [lookalike_key(part).lower() for part in reach.spellings]
        for rule, matcher in _deny_matchers(self.deny, tool):
            if matcher is None or any(map(matcher.match, parts)):
                return rule
        return None

    def denied_paths(self, tool: str) -> list[tuple[str, str]]:
        """Each deny rule for a file tool, with its pattern as a plain path."""
        return [(rule, _as_path(pattern)) for rule, pattern in _about(self.deny, tool)]

    def has_deny_rule(self, tool: str) -> bool:
        return any(_about(self.deny, tool, *_ALSO.get(tool, ())))

    def allows(self, tool: str, reach: PermissionNeeds, *, exactly: bool = False) -> bool:
        """With `exactly`, no wildcard counts."""
        if reach.outside_reason:
            return _cover(self.outside, tool, reach.outside_parts, reach.runs_code, exactly)
        return _cover(self.outside + self.allow, tool, reach.inside_parts, reach.runs_code, exactly)

    def allows_outside(self, tool: str, reach: PermissionNeeds) -> bool:
        return reach.is_parsed and _cover(self.outside, tool, reach.outside_parts, reach.runs_code, False)


def _cover(rules: Iterable[str], tool: str, parts: Sequence[str], is_command: bool, exactly: bool) -> bool:
    patterns = [pattern for _, pattern in _about(rules, tool)]
    if "" in patterns and not exactly:
        return True
    return bool(parts) and all(_covered(part.strip(), patterns, is_command, exactly) for part in parts)


@lru_cache(maxsize=64)
def _deny_matchers(rules: tuple[str, ...], tool: str) -> list[tuple[str, re.Pattern[str] | None]]:
    """A search asks about every file, so each rule becomes one expression. None matches any call."""
    matchers = []
    for rule, pattern in _about(rules, tool, *_ALSO.get(tool, ())):
        spellings = {pattern}
        if tool in _FILE_TOOLS:
            # As in .gitignore, `**/` can also stand for no folder at all.
            spellings |= {_as_path(pattern), _as_path(pattern).replace("**/", "")}
        starts = {lookalike_key(spelling).lower().rstrip("/") for spelling in spellings}
        shapes = (shape for s in starts for shape in (s, s.removesuffix(" *"), f"{s} *", f"{s}/*"))
        expression = "|".join(translate(_escaped(shape)) for shape in shapes)
        matchers.append((rule, re.compile(expression) if pattern else None))
    return matchers


def _as_path(pattern: str) -> str:
    """Without `./`, `..` or `~`."""
    return posixpath.normpath(os.path.expanduser(pattern).replace(os.sep, "/"))  # noqa: PTH111


def _escaped(pattern: str) -> str:
    return re.sub(r"\?|\[(?!\*\])", r"[\g<0>]", pattern)


def _matches(text: str, pattern: str) -> bool:
    return fnmatchcase(text, _escaped(pattern))


def _about(rules: Iterable[str], *tools: str) -> Iterator[tuple[str, str]]:
    for rule in rules:
        if found := _RULE.fullmatch(rule):
            name = found[1].lower()
            if any(fnmatchcase(_SAME.get(each, each).lower(), _SAME.get(name, name)) for each in tools):
                yield rule, (found[2] or "").strip()


def _covered(part: str, patterns: Iterable[str], is_command: bool, exactly: bool) -> bool:
    plain = _HARMLESS.sub("", part) if is_command else part
    wild = not exactly and (not is_command or _PLAIN_WORDS.fullmatch(plain))
    return any(
        part in (pattern, pattern.replace("[*]", "*"))
        or (wild and (_matches(plain, pattern) or plain == pattern.removesuffix(" *")))
        for pattern in patterns
    )
