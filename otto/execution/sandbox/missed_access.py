"""Working out, from a command's text and output, which files and variables the sandbox kept from it.

A hidden file looks missing or empty in the sandbox, so the model needs to be told the real cause.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from otto.execution.sandbox.lists import sandbox_lists
from otto.execution.sandbox.named_paths import named_paths
from otto.execution.sandbox.paths import is_within, parents
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.project_links import linked_python_sources
from otto.execution.sandbox.resolved_policy import ResolvedPolicy

_MAX_OUTPUT_CHARS = 8000
_MAX_TEXT_CHARS = 50_000
# This finds the name in $NAME, ${NAME}, environ["NAME"], process.env.NAME, getenv("NAME") or printenv NAME.
_VARIABLE_USE = r"""(?:\$\{?|\benv\w*(?:\.get)?[\[(. ]["']?|\b[gG]etenv\(["']|printenv )(\w+)"""


@dataclass
class MissedAccess:
    """What a command seems to have wanted and didn't get. Paths in the home folder start with `~`."""

    # Paths in the hidden home folder, which the user can open.
    hidden_paths: list[str] = field(default_factory=list)
    # Paths that hold credentials or Otto's own files, which can't be opened.
    private_paths: list[str] = field(default_factory=list)
    # Paths that a deny rule covers.
    denied_paths: list[str] = field(default_factory=list)
    # Variables that the `pass_env` setting could pass on.
    withheld_variables: list[str] = field(default_factory=list)
    # Variables that hold Otto's own keys, which no command gets.
    own_keys: list[str] = field(default_factory=list)
    # True if the command named no variable but failed to authenticate, so that any of them may be the cause.
    variables_are_guessed: bool = False


def find_missed_access(
    resolved: ResolvedPolicy, *, text: str, output: str, failed: bool, cwd: Path, home: Path
) -> MissedAccess:
    """The hidden files and variables that the command `text` seems to have wanted.

    A command that succeeded is examined too, because it may have treated a hidden file as missing.
    """
    text = text[:_MAX_TEXT_CHARS]
    output = output[-_MAX_OUTPUT_CHARS:]
    missed = _missed_variables(resolved.policy, text, output, failed=failed)
    visible_paths = [path for path, access in resolved.rules.items() if access != "hide"]

    def record_if_hidden(path: str, *, in_command_text: bool) -> None:
        rule_path = resolved.rule_path_for(path)
        if resolved.rules[rule_path] != "hide":
            return
        if rule_path in resolved.denied_paths:
            _append_once(missed.denied_paths, rule_path, home)
        elif rule_path != resolved.hidden_home:
            if os.path.lexists(rule_path) and not _contains_any(path, visible_paths):
                _append_once(missed.private_paths, rule_path, home)
        elif existing := _nearest_hidden_path(path, visible_paths, in_command_text=in_command_text):
            _append_once(missed.hidden_paths, existing, home)

    for path in _unique_real_paths(named_paths(text, cwd, home)):
        record_if_hidden(path, in_command_text=True)
    for path in _unique_real_paths(_paths_in_output(output, cwd, home, failed=failed)):
        record_if_hidden(path, in_command_text=False)
    return missed


def _paths_in_output(output: str, cwd: Path, home: Path, *, failed: bool) -> list[str]:
    """Every path in a failed command's output. After a success, only those on lines about missing files."""
    if not failed:
        missing_file = sandbox_lists()["output"]["missing"]
        output = "\n".join(line for line in output.splitlines() if re.search(missing_file, line))
    paths = list(named_paths(output, cwd, home))
    if failed and "No module named" in output:
        paths += linked_python_sources(cwd)
    return paths


def _nearest_hidden_path(path: str, visible_paths: Sequence[str], *, in_command_text: bool) -> str | None:
    """`path`, or the nearest folder above it that exists. None if the command could see that anyway."""
    nearest = next(candidate for candidate in (path, *parents(path)) if os.path.lexists(candidate))
    # A folder on the way to a visible one exists in the sandbox too, though it looks nearly empty. It is
    # reported only if the command named exactly that folder.
    if _contains_any(nearest, visible_paths) and not (in_command_text and nearest == path):
        return None
    return nearest


def _contains_any(folder: str, paths: Sequence[str]) -> bool:
    return any(is_within(path, folder) for path in paths)


def _unique_real_paths(paths: Iterable[str]) -> Iterator[str]:
    for path in dict.fromkeys(paths):
        try:
            yield os.path.realpath(path)
        except (OSError, ValueError):
            continue


def _append_once(paths: list[str], path: str, home: Path) -> None:
    """Add `path` to the list unless it is there already, with `~` in place of the home folder."""
    real_home = os.path.realpath(home)
    if is_within(path, real_home) and real_home != "/":
        path = "~" + path.removeprefix(real_home)
    if path not in paths:
        paths.append(path)


def _missed_variables(policy: SandboxPolicy, text: str, output: str, *, failed: bool) -> MissedAccess:
    """The variables that the command wanted but was not given.

    After a failure, a variable counts if the command's text or output names it. After a success, it counts
    only if the text reads it.
    """
    withheld = policy.withheld_variables
    if failed:
        words = set(re.findall(r"\w+", f"{text} {output}"))
        upper_words = set(re.findall(r"\w+", f"{text} {output}".upper()))
        # Settings libraries print DATABASE_URL as database_url, but `token` alone is just a word.
        names = {name for name in withheld if name in words or ("_" in name and name.upper() in upper_words)}
    else:
        names = set(withheld.intersection(re.findall(_VARIABLE_USE, text)))
    is_guess = failed and not names and bool(re.search(sandbox_lists()["output"]["unauthenticated"], output))
    if is_guess:
        names = set(withheld - policy.otto_key_variables)
    return MissedAccess(
        withheld_variables=sorted(names - policy.otto_key_variables),
        own_keys=sorted(names & policy.otto_key_variables),
        variables_are_guessed=is_guess,
    )
