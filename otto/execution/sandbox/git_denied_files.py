"""Keeping git from showing denied files as changed, and from printing them out of its history.

A denied file is one that the user's deny rules cover. The sandbox shows it as empty, which git would take for
an edit. So git gets a copy of its index in which the file is marked `skip-worktree`, and an attribute that
turns off diffs of the file.
"""

import os
import re
import shlex
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.execution.sandbox import replacement_files
from otto.execution.sandbox.paths import change_stamp
from otto.execution.sandbox.repositories import git_paths_of
from otto.execution.sandbox.resolved_policy import ResolvedPolicy
from otto.files.git_settings import read_small_text
from otto.files.path_text import home_folder, real_path

_ATTRIBUTES_FILE_SETTING = r'(?mi)^\s*attributesfile\s*=\s*"?([^"#;\r\n]*[^"#;\s])'

# This copies an index and marks the named files in the copy. It fails if none of the files is tracked.
_MARK_SCRIPT = """
copy=$1; index=$2; shift 2
for name in $(git rev-parse --local-env-vars); do unset "$name"; done
options="-c core.fsmonitor=false -c core.splitIndex=false -c core.hooksPath=/dev/null"
options="$options -c sparse.expectFilesOutsideOfPatterns=true --literal-pathspecs"
git $options ls-files -z -- "$@" > "$copy.names" && test -s "$copy.names" && cp -p "$index" "$copy" &&
  GIT_INDEX_FILE=$copy git $options update-index -z --skip-worktree --stdin < "$copy.names"
"""
# This script takes the place of `git`. It finds out which repository a command is about to use, and runs the
# real git with the copy of that repository's index.
_WRAPPER_SCRIPT = """#!/bin/sh
git_folder() {{
  count=$#; wanted=options
  for word; do
    case $wanted:$word in
      value:*) wanted=options ;;
      options:-C | options:-c | options:--git-dir | options:--work-tree) wanted=value ;;
      options:-*) ;;
      *) break ;;
    esac
    set -- "$@" "$word"
  done
  shift "$count"
  {git} "$@" rev-parse --absolute-git-dir 2>/dev/null
}}
[ -n "$GIT_INDEX_FILE" ] || case $(git_folder "$@") in
{cases}
esac
exec {git} "$@"
"""

# Runs a program in the sandbox and returns its exit code. Its arguments are the command line, the working
# folder, and one more folder that the program may write.
RunInSandbox = Callable[[list[str], Path, Path], int]


@dataclass(frozen=True)
class _IndexCopy:
    """The copy of one index. `path` is None if the index tracks no denied file."""

    # Everything that the copy depends on. The copy is made again when this changes.
    version: object
    path: Path | None


class MarkedIndexes:
    """Copies of git's indexes in which denied files are marked `skip-worktree`.

    Git makes them inside the sandbox, because a repository's settings can name programs to run.
    """

    def __init__(self) -> None:
        self._current: dict[str, _IndexCopy] = {}
        self._previous: dict[str, Path] = {}
        self._lock = threading.Lock()

    def copies(self, resolved: ResolvedPolicy, folder: Path, run: RunInSandbox) -> dict[str, Path]:
        """Each index that tracks a denied file, with its up-to-date copy, which is saved in `folder`."""
        with self._lock:
            copies = {}
            for work_tree, names in group_by_work_tree(resolved.denied_paths).items():
                index = index_path_of(work_tree)
                stamp = change_stamp(index)
                if resolved.access(index) == "hide" or str(real_path(index)) != index or not stamp:
                    continue
                version = (stamp, names, folder)
                if index not in self._current or self._current[index].version != version:
                    self._retire_copy(index)
                    new_copy = _make_marked_copy(index, work_tree, names, folder, run)
                    self._current[index] = _IndexCopy(version, new_copy)
                if copy := self._current[index].path:
                    copies[index] = copy
            return copies

    def has_copy(self, index: str) -> bool:
        return index in self._current and self._current[index].path is not None

    def _retire_copy(self, index: str) -> None:
        """Delete the copy before the current one, since a big index is copied often.

        The current one is kept until the next time, because a command that has just started may need it.
        """
        if previous := self._previous.pop(index, None):
            shutil.rmtree(previous.parent, ignore_errors=True)
        current = self._current.get(index)
        if current and current.path:
            self._previous[index] = current.path


def index_path_of(work_tree: Path) -> str:
    dot_git, *linked_folders = git_paths_of(work_tree)
    git_folder = linked_folders[0] if linked_folders else dot_git
    return str(git_folder / "index")


def group_by_work_tree(paths: Sequence[str]) -> dict[Path, list[str]]:
    """Each work tree that holds some of `paths`, with those paths relative to it."""
    groups: dict[Path, list[str]] = {}
    for path in map(Path, paths):
        work_tree = next((parent for parent in path.parents if os.access(parent / ".git", os.F_OK)), None)
        if work_tree:
            groups.setdefault(work_tree, []).append(str(path.relative_to(work_tree)))
    return groups


def save_git_wrapper(git: str, copies: Mapping[str, Path], folder: Path) -> Path:
    """Save a `git` script that uses the index `copies`, and return its folder, to be put first on PATH.

    It is for kinds of sandbox that can't mount the copies over the indexes.
    """
    cases = (
        f"  {shlex.quote(str(Path(index).parent))}) export GIT_INDEX_FILE={shlex.quote(str(copy))} ;;"
        for index, copy in copies.items()
    )
    script = _WRAPPER_SCRIPT.format(git=shlex.quote(git), cases="\n".join(cases))
    return replacement_files.save(folder, os.fsencode(script), mode=0o555, name="git").parent


def settings_for_denied_files(
    resolved: ResolvedPolicy, folder: Path, environ: Mapping[str, str]
) -> dict[str, str]:
    """Git settings under which a denied file's diff shows no lines, and `skip-worktree` marks stay set.

    Without the second setting, git removes those marks in a sparse checkout.
    """
    search = resolved.policy.denied_search
    patterns = list(search.patterns) if search else []
    for names in group_by_work_tree(resolved.denied_paths).values():
        patterns += ["/" + re.sub(r"[*?\[\\]", r"\\\g<0>", name) for name in names]
    escaped = (re.sub(r'["\\]', r"\\\g<0>", pattern).replace("\n", "\\n") for pattern in patterns)
    lines = [f'"{pattern}{below}" -diff' for pattern in escaped for below in ("", "/**")]
    attributes = "\n".join([_user_attributes(resolved, environ), *lines, ""])
    return {
        "core.attributesFile": str(replacement_files.save(folder, os.fsencode(attributes))),
        "sparse.expectFilesOutsideOfPatterns": "true",
    }


def with_git_settings(environ: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """`environ`, with `settings` added to the git settings that its GIT_CONFIG_* variables hold.

    A setting whose key or value is in a variable that commands don't get is left out, because git would
    refuse to run.
    """
    count = environ.get("GIT_CONFIG_COUNT", "")
    numbers = range(min(int(count), len(environ)) if count.isdecimal() else 0)
    existing = [(environ.get(f"GIT_CONFIG_KEY_{n}"), environ.get(f"GIT_CONFIG_VALUE_{n}")) for n in numbers]
    pairs = [(key, value) for key, value in (*existing, *settings.items()) if key and value is not None]
    variables = dict(environ)
    if existing or pairs:
        variables["GIT_CONFIG_COUNT"] = str(len(pairs))
    for number, (key, value) in enumerate(pairs):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _user_attributes(resolved: ResolvedPolicy, environ: Mapping[str, str]) -> str:
    """The text of the user's own attributes file, which must still apply when Otto's takes its place."""
    home = home_folder(environ)
    path = Path(environ.get("XDG_CONFIG_HOME") or home / ".config") / "git/attributes"
    hidden_home = resolved.policy.hidden_home
    for file in hidden_home.git_settings_files() if hidden_home else ():
        for name in re.findall(_ATTRIBUTES_FILE_SETTING, read_small_text(file)):
            path = home / name.removeprefix("~/")
    return read_small_text(path) if resolved.access(str(real_path(path))) != "hide" else ""


def _make_marked_copy(
    index: str, work_tree: Path, names: list[str], folder: Path, run: RunInSandbox
) -> Path | None:
    """Returns the copy's path, or None if the index tracks none of `names`."""
    copy = Path(tempfile.mkdtemp(prefix="index-", dir=folder)) / "index"
    exit_code = run(["/bin/sh", "-c", _MARK_SCRIPT, "sh", str(copy), index, *names], work_tree, copy.parent)
    if exit_code == 0 and not copy.is_symlink():
        return copy
    shutil.rmtree(copy.parent, ignore_errors=True)
    return None
