"""Keeping git from seeing denied files as changed, and from printing them out of its history."""

import os
import re
import shlex
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from otto.execution.sandbox import replacement_files
from otto.execution.sandbox.paths import change_stamp
from otto.execution.sandbox.repositories import git_paths_of
from otto.execution.sandbox.resolved_policy import ResolvedPolicy
from otto.files.git_settings import read_small_text
from otto.files.path_text import home_folder, real_path

# It fails if none of the files is tracked. Git takes a marked file as unchanged, without looking at it.
_MARK = """
copy=$1; index=$2; shift 2
for name in $(git rev-parse --local-env-vars); do unset "$name"; done
options="-c core.fsmonitor=false -c core.splitIndex=false -c core.hooksPath=/dev/null"
options="$options -c sparse.expectFilesOutsideOfPatterns=true --literal-pathspecs"
git $options ls-files -z -- "$@" > "$copy.names" && test -s "$copy.names" && cp -p "$index" "$copy" &&
  GIT_INDEX_FILE=$copy git $options update-index -z --skip-worktree --stdin < "$copy.names"
"""
_WRAPPER = """#!/bin/sh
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

# Runs a program in the sandbox, in a folder, with one more folder to write. It returns the exit code.
RunInside = Callable[[list[str], Path, Path], int]


class MarkedIndexes:
    """Copies of git's indexes in which denied files are marked `skip-worktree`.

    Git makes them inside the sandbox, as a repository's settings can name programs to run.
    """

    def __init__(self) -> None:
        self._made: dict[str, tuple[object, Path | None]] = {}
        self._retired: dict[str, Path] = {}
        self._lock = threading.Lock()

    def copies(self, layout: ResolvedPolicy, folder: Path, run: RunInside) -> dict[str, Path]:
        """The copy, in the keeper's `folder`, of each index that tracks a denied file."""
        with self._lock:
            found = {}
            for tree, names in by_repository(layout.denied_paths).items():
                index = index_of(tree)
                if (
                    layout.access(index) == "hide"
                    or str(real_path(index)) != index
                    or not change_stamp(index)
                ):
                    continue
                version = (change_stamp(index), names, folder)
                if index not in self._made or self._made[index][0] != version:
                    self._retire(index)
                    self._made[index] = version, _marked_copy(index, tree, names, folder, run)
                if copy := self._made[index][1]:
                    found[index] = copy
            return found

    def _retire(self, index: str) -> None:
        """A big index is copied often. The last copy stays, for a command that has only just started."""
        if older := self._retired.pop(index, None):
            shutil.rmtree(older.parent, ignore_errors=True)
        if index in self._made and (copy := self._made[index][1]):
            self._retired[index] = copy

    def has_copy(self, index: str) -> bool:
        return index in self._made and self._made[index][1] is not None


def index_of(tree: Path) -> str:
    dot_git, *named = git_paths_of(tree)
    return str((named[0] if named else dot_git) / "index")


def by_repository(paths: Sequence[str]) -> dict[Path, list[str]]:
    """Each work tree, with the names of the paths in it."""
    trees: dict[Path, list[str]] = {}
    for path in map(Path, paths):
        if tree := next((parent for parent in path.parents if os.access(parent / ".git", os.F_OK)), None):
            trees.setdefault(tree, []).append(str(path.relative_to(tree)))
    return trees


def wrapper(git: str, copies: Mapping[str, Path], folder: Path) -> Path:
    """A folder with a `git` that uses the copies, for where they can't be mounted over the indexes."""
    cases = (
        f"  {shlex.quote(str(Path(index).parent))}) export GIT_INDEX_FILE={shlex.quote(str(copy))} ;;"
        for index, copy in copies.items()
    )
    script = _WRAPPER.format(git=shlex.quote(git), cases="\n".join(cases))
    return replacement_files.save(folder, os.fsencode(script), 0o555, "git").parent


def settings_for_denied(layout: ResolvedPolicy, folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """With these, a diff of a denied file shows no lines, and a sparse checkout keeps the marks."""
    patterns = list(layout.policy.denied_search.patterns) if layout.policy.denied_search else []
    for names in by_repository(layout.denied_paths).values():
        patterns += ["/" + re.sub(r"[*?\[\\]", r"\\\g<0>", name) for name in names]
    quoted = (re.sub(r'["\\]', r"\\\g<0>", pattern).replace("\n", "\\n") for pattern in patterns)
    lines = [f'"{pattern}{below}" -diff' for pattern in quoted for below in ("", "/**")]
    text = "\n".join([_own_attributes(layout, environ), *lines, ""])
    return {
        "core.attributesFile": str(replacement_files.save(folder, os.fsencode(text))),
        "sparse.expectFilesOutsideOfPatterns": "true",
    }


def with_settings(environ: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """Adds to git's settings in variables. One that has a withheld part is left out, or git would stop."""
    count = environ.get("GIT_CONFIG_COUNT", "")
    numbers = range(min(int(count), len(environ)) if count.isdecimal() else 0)
    given = [(environ.get(f"GIT_CONFIG_KEY_{n}"), environ.get(f"GIT_CONFIG_VALUE_{n}")) for n in numbers]
    pairs = [(key, value) for key, value in (*given, *settings.items()) if key and value is not None]
    changed = {"GIT_CONFIG_COUNT": str(len(pairs))} if given or pairs else {}
    for number, (key, value) in enumerate(pairs):
        changed |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return {**environ, **changed}


def _own_attributes(layout: ResolvedPolicy, environ: Mapping[str, str]) -> str:
    home = home_folder(environ)
    path = Path(environ.get("XDG_CONFIG_HOME") or home / ".config") / "git/attributes"
    for file in layout.policy.hidden_home.git_settings_files() if layout.policy.hidden_home else ():
        for named in re.findall(
            r'(?mi)^\s*attributesfile\s*=\s*"?([^"#;\r\n]*[^"#;\s])', read_small_text(file)
        ):
            path = home / named.removeprefix("~/")
    return read_small_text(path) if layout.access(str(real_path(path))) != "hide" else ""


def _marked_copy(index: str, tree: Path, names: list[str], folder: Path, run: RunInside) -> Path | None:
    copy = Path(tempfile.mkdtemp(prefix="index-", dir=folder)) / "index"
    failed = run(["/bin/sh", "-c", _MARK, "sh", str(copy), index, *names], tree, copy.parent)
    if not failed and not copy.is_symlink():
        return copy
    shutil.rmtree(copy.parent, ignore_errors=True)
    return None
