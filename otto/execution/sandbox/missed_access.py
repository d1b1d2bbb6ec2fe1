"""Telling whether a command missed something that the sandbox keeps from it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from otto.execution.sandbox.lists import lists
from otto.execution.sandbox.named_paths import named_paths
from otto.execution.sandbox.paths import is_within, parents
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.project_links import linked_python_sources
from otto.execution.sandbox.resolved_policy import ResolvedPolicy

_TAIL_CHARACTERS = 8000
_TEXT_CHARACTERS = 50_000


@dataclass
class MissedAccess:
    """What a command seems to have wanted.

    `hidden` are paths that the person can open, `private` those that hold credentials, and `denied` those
    under a deny rule. `variables` were named, or with `guessed` may be why authentication failed.
    """

    hidden_paths: list[str] = field(default_factory=list)
    private_paths: list[str] = field(default_factory=list)
    denied_paths: list[str] = field(default_factory=list)
    withheld_variables: list[str] = field(default_factory=list)
    own_keys: list[str] = field(default_factory=list)
    variables_are_guessed: bool = False


def find_missed_access(
    layout: ResolvedPolicy, text: str, output: str, failed: bool, cwd: Path, home: Path
) -> MissedAccess:
    """A command that succeeded may still have taken a hidden file for a missing one."""
    text, output = text[:_TEXT_CHARACTERS], output[-_TAIL_CHARACTERS:]
    found = _variables(layout.policy, text, output, failed)
    complaints = (line for line in output.splitlines() if re.search(lists()["output"]["missing"], line))
    printed = list(named_paths(output if failed else "\n".join(complaints), cwd, home))
    if failed and "No module named" in output:
        printed += linked_python_sources(cwd)
    opened = [path for path, access in layout.rules.items() if access != "hide"]
    for paths, typed in ((named_paths(text, cwd, home), True), (printed, False)):
        for path in _real(paths):
            rule = layout.rule_path_for(path)
            if layout.rules[rule] != "hide":
                continue
            if rule in layout.denied_paths:
                _add(found.denied_paths, rule, home)
            elif rule != layout.hidden_home:
                if os.path.lexists(rule) and not _leads_to_any(path, opened):
                    _add(found.private_paths, rule, home)
            elif place := _hidden_place(path, opened, typed):
                _add(found.hidden_paths, place, home)
    return found


def _hidden_place(path: str, opened: Sequence[str], typed: bool) -> str | None:
    """The path or the nearest folder above it, if that is there outside and not inside."""
    nearest = next(place for place in (path, *parents(path)) if os.path.lexists(place))
    # A folder on the way to an open one is there inside, but looks nearly empty.
    if _leads_to_any(nearest, opened) and not (typed and nearest == path):
        return None
    return nearest


def _leads_to_any(folder: str, paths: Sequence[str]) -> bool:
    return any(is_within(path, folder) for path in paths)


def _real(paths: Iterable[str]) -> Iterator[str]:
    for path in dict.fromkeys(paths):
        try:
            yield os.path.realpath(path)
        except (OSError, ValueError):
            continue


def _add(paths: list[str], path: str, home: Path) -> None:
    real_home = os.path.realpath(home)
    shown = "~" + path.removeprefix(real_home) if is_within(path, real_home) and real_home != "/" else path
    if shown not in paths:
        paths.append(shown)


def _variables(policy: SandboxPolicy, text: str, output: str, failed: bool) -> MissedAccess:
    if failed:
        words = set(re.findall(r"\w+", f"{text} {output}".upper()))
        exact = set(re.findall(r"\w+", f"{text} {output}"))
        # Settings libraries print DATABASE_URL as database_url, but `token` alone is just a word.
        named = {
            name
            for name in policy.withheld_variables
            if name in exact or ("_" in name and name.upper() in words)
        }
    else:
        used = re.findall(
            r"""(?:\$\{?|\benv\w*(?:\.get)?[\[(. ]["']?|\b[gG]etenv\(["']|printenv )(\w+)""", text
        )
        named = set(policy.withheld_variables.intersection(used))
    guessed = failed and not named and bool(re.search(lists()["output"]["unauthenticated"], output))
    if guessed:
        named = set(policy.withheld_variables - policy.otto_key_variables)
    return MissedAccess(
        withheld_variables=sorted(named - policy.otto_key_variables),
        own_keys=sorted(named & policy.otto_key_variables),
        variables_are_guessed=guessed,
    )
