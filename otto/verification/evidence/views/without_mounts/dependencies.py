"""Planning the copy of a rebuilt path: installed packages, or the output of a build.

A small folder is copied. In a large one each package is a link to the real one, except for the packages that
were installed from the project itself.
"""

# ruff: noqa: PTH118

import os
import re
from collections.abc import Mapping
from pathlib import Path

from otto.execution.sandbox.program_needs import editable_sources, site_packages_folders
from otto.files.git_settings import read_small_text
from otto.files.path_text import real_path
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.views.without_mounts.entries import CopyPlan, PlannedEntry

# A folder with more entries than this counts as large.
MAX_COPIED_ENTRIES = 2000
# A larger file among the dependencies is linked to. Installers replace such a file, and never write into it.
MAX_COPIED_BYTES = 1024**2
# The folders in `node_modules` that tools write whenever they run.
NODE_CACHES = frozenset({".cache", ".vite", ".vite-temp", ".vitest", ".tmp"})

# The names of the folders that hold installed packages.
_INSTALLED_NAMES = frozenset(
    {"node_modules", "site-packages", ".tox", ".nox", ".eggs", ".dart_tool", "providers"}
)
# A folder such as `python3.12`.
_PYTHON_LIBRARY = re.compile(r"(python|pypy)\d\.\d+t?")
# The path of a file that lists a project's dependencies.
_DEPENDENCY_LIST = re.compile(
    r"(?:^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile|package(-lock)?\.json|pnpm-lock\.yaml|[^/]*\.lock"
    r"|(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in))$"
)


def add_rebuilt_path(plan: CopyPlan, real: Path, copy: Path, *, may_link: bool) -> None:
    """Add a rebuilt path to the plan. Without `may_link`, even a large folder's packages are copied."""
    if real.is_symlink() and real.name == "node_modules":
        real = real_path(real)
    if real.is_symlink() or not real.is_dir():
        if real.name != "target":
            plan.add_from_disk(str(real), str(copy))
    elif (real / "conda-meta").is_dir():
        plan.entries[str(copy)] = PlannedEntry("link", str(real))
    elif (real / ".rustc_info.json").exists():
        _add_cargo_target(plan, real, copy)
    elif _holds_packages(real):
        _add_installed(plan, real, copy, links_packages=may_link and _is_large(plan, real))
    elif not _is_large(plan, real):
        # A large build output is left out, and the build makes it again.
        plan.add_whole(str(real), str(copy))


def is_dependency_folder(path: Path) -> bool:
    """Whether a path outside the workspace is a `node_modules`, a virtual environment or Cargo's output."""
    markers = ("pyvenv.cfg", ".rustc_info.json")
    return path.name == "node_modules" or any(os.path.lexists(path / marker) for marker in markers)


def outside_environments(root: Path, variables: Mapping[str, str]) -> list[Path]:
    """The active virtual environments outside the workspace that import from it."""
    candidates = [Path(variables.get(name, "")) for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")]
    candidates += [Path(folder).parent for folder in os.get_exec_path(variables)]
    found = []
    for path in dict.fromkeys(real_path(path) for path in candidates if path.is_absolute()):
        if path.is_relative_to(root) or root.is_relative_to(path) or not os.path.lexists(path / "pyvenv.cfg"):
            continue
        sources = (
            source for folder in site_packages_folders(str(path)) for source in editable_sources(folder)
        )
        if any(real_path(source).is_relative_to(root) for source in sources):
            found.append(path)
    return found


def installs_may_differ(tree: FileTree, on_disk: FileTree) -> bool:
    """Whether an installer that reads `tree` may want other packages than those that are installed."""
    return any(map(_DEPENDENCY_LIST.search, tree.paths_that_differ(on_disk)))


def _holds_packages(folder: Path) -> bool:
    is_python = (folder / "pyvenv.cfg").exists() or _PYTHON_LIBRARY.fullmatch(folder.name)
    return bool(is_python) or folder.name in _INSTALLED_NAMES


def _is_large(plan: CopyPlan, top: Path) -> bool:
    count = 0
    pending = [str(top)]
    while pending and count <= MAX_COPIED_ENTRIES:
        entries = plan.listing(pending.pop())
        count += len(entries)
        pending += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return count > MAX_COPIED_ENTRIES


def _add_installed(plan: CopyPlan, top: Path, top_copy: Path, *, links_packages: bool) -> None:
    pending = [(top, str(top_copy))]
    while pending:
        folder, folder_copy = pending.pop()
        plan.entries[folder_copy] = PlannedEntry("folder")
        entries = plan.listing(str(folder))
        linked = _linkable_packages(folder, entries) if links_packages else set()
        for entry in entries:
            copy = os.path.join(folder_copy, entry.name)
            if folder.name == "node_modules" and entry.name in NODE_CACHES:
                continue
            if not entry.is_dir(follow_symlinks=False):
                plan.add_from_disk(entry.path, copy, share_over_bytes=MAX_COPIED_BYTES)
            elif entry.name in linked:
                plan.entries[copy] = PlannedEntry("link", entry.path)
            else:
                pending.append((Path(entry.path), copy))


def _linkable_packages(folder: Path, entries: list[os.DirEntry[str]]) -> set[str]:
    """The names of the packages in this folder that don't come from the project."""
    names = {entry.name for entry in entries}
    if folder.name == "node_modules":
        return {name for name in names if name != ".bin" and not name.startswith("@")}
    if folder.name.startswith("@") and folder.parent.name == "node_modules":
        return names
    if folder.name != "site-packages":
        return set()
    # An install from a folder or a file leaves its address, and a list of its files.
    for record in [folder / name for name in names if name.endswith(".dist-info")]:
        if '"file:' in read_small_text(record / "direct_url.json"):
            names -= {re.split("[/,]", line)[0] for line in read_small_text(record / "RECORD").splitlines()}
    return names - {"__pycache__"}


def _add_cargo_target(plan: CopyPlan, top: Path, top_copy: Path) -> None:
    """Add what saves Cargo from building the dependencies again. It builds the project's own code anew."""
    pending = [(top, top_copy)]
    while pending:
        folder, folder_copy = pending.pop()
        for entry in plan.listing(str(folder)):
            copy = folder_copy / entry.name
            if entry.is_dir(follow_symlinks=False):
                is_near_top = top in (folder, folder.parent)
                if not is_near_top or entry.name not in ("incremental", "doc", "package"):
                    pending.append((Path(entry.path), copy))
            elif copy.suffix in (".rlib", ".rmeta"):
                # The compiler replaces these by renaming, so it never writes through a link.
                plan.add_from_disk(entry.path, str(copy), share_over_bytes=0)
            elif folder.name != "deps" or copy.suffix in (".d", ".so", ".dylib", ".dll"):
                plan.add_from_disk(entry.path, str(copy))
