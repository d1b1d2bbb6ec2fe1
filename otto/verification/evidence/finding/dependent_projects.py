"""Finding the projects of a workspace that use another of its projects, and so can be broken by its changes.

A project is named by its folder, which is "" for the workspace itself.
"""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from otto.files.path_text import real_path
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.manifests import read_manifest, table_at
from otto.verification.evidence.test_files.paths import is_test_path

_NODE_SECTIONS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
# The files besides `pyproject.toml` that list a Python project's requirements.
_REQUIREMENT_FILES = ("setup.cfg", "setup.py", "requirements.txt", "requirements-dev.txt")
# A requirement's name starts a line or a string, as in `calc>=1` and `"calc[fast]"`.
_REQUIREMENT = re.compile(r"""(?m)(?:^[ \t]*|["'])(\w[\w.-]*+)(?=[ \t]*(?:["'\[<>=!~;@(#]|\r?$))""")
# A project's own module or package.
_PYTHON_CODE = re.compile(r"(?!noxfile)\w+\.py|\w+/__init__\.py|src/.*\.py")
# A dependency's folder, as in Cargo's `path = "libs/calc"`, Go's `=> ../calc` and pip's `-e ../calc`.
_DEPENDENCY_PATH = re.compile(r"""(?<![\w-])path *= *["']([^"'\n]+)|(?<!\S)(\.\.?/[^\s\[]*)""")


def dependent_projects(tree: FileTree, projects: Collection[str], changed: Iterable[str]) -> list[str]:
    """The `projects` that use one of the `changed` ones, directly or through others, nearest first.

    A project doesn't count as a user of one that it lies inside. Such projects are examples and benchmarks,
    which need a set-up of their own. It blocks.
    """
    python_projects = {name: folder for folder in sorted(projects) if (name := _python_name(tree, folder))}
    node_projects = {name: folder for folder in sorted(projects) if (name := _node_name(tree, folder))}
    users: dict[str, list[str]] = defaultdict(list)
    for folder in sorted(projects):
        if _only_lists_members(tree, folder):
            continue
        used = {
            *_used_by_path(tree, folder),
            *_used_by_python_name(tree, folder, python_projects),
            *_used_by_node_name(tree, folder, node_projects),
        }
        for other in used:
            if other and not f"{folder}/".startswith(f"{other}/"):
                users[other].append(folder)
    waiting = list(dict.fromkeys(changed))
    seen = set(waiting)
    dependents = []
    while waiting:
        new_users = [user for user in users[waiting.pop(0)] if user not in seen]
        seen.update(new_users)
        waiting += new_users
        dependents += new_users
    return dependents


def _only_lists_members(tree: FileTree, folder: str) -> bool:
    """Whether it is the top of a uv workspace, which requires every member, and has no code of its own."""
    if not table_at(read_manifest(tree, folder, "pyproject.toml"), "tool", "uv", "workspace"):
        return False
    prefix = f"{folder}/" if folder else ""
    paths = (path.removeprefix(prefix) for path in tree.states if path.startswith(prefix))
    return not any(_PYTHON_CODE.fullmatch(path) and not is_test_path(path) for path in paths)


def _used_by_path(tree: FileTree, folder: str) -> Iterator[str]:
    for name in ("Cargo.toml", "go.mod", "pyproject.toml", *_REQUIREMENT_FILES):
        for quoted, bare in _DEPENDENCY_PATH.findall(tree.small_text(posixpath.join(folder, name))):
            yield posixpath.normpath(posixpath.join(folder, quoted or bare))


def _used_by_python_name(tree: FileTree, folder: str, folder_by_name: Mapping[str, str]) -> Iterator[str]:
    texts = [tree.small_text(posixpath.join(folder, name)) for name in _REQUIREMENT_FILES]
    texts += _requirements_in_pyproject(tree, folder)
    for name in _REQUIREMENT.findall("\n".join(texts)):
        if used := folder_by_name.get(_normalized(name)):
            yield used


def _requirements_in_pyproject(tree: FileTree, folder: str) -> Iterator[str]:
    manifest = read_manifest(tree, folder, "pyproject.toml")
    poetry = table_at(manifest, "tool", "poetry")
    # Each is a list of requirements, or for Poetry a table whose keys are their names.
    sections = [
        table_at(manifest, "project").get("dependencies"),
        *table_at(manifest, "project", "optional-dependencies").values(),
        *table_at(manifest, "dependency-groups").values(),
        poetry.get("dependencies"),
        poetry.get("dev-dependencies"),
        *(table_at(poetry, "group", group, "dependencies") for group in table_at(poetry, "group")),
    ]
    for section in sections:
        if isinstance(section, list | dict):
            yield from (requirement for requirement in section if isinstance(requirement, str))


def _used_by_node_name(tree: FileTree, folder: str, folder_by_name: Mapping[str, str]) -> Iterator[str]:
    """A package may also have the name of a project from a registry, so this looks at what is installed."""
    manifest = read_manifest(tree, folder, "package.json")
    for section in _NODE_SECTIONS:
        for name, version in table_at(manifest, section).items():
            used = folder_by_name.get(name)
            # Yarn may install nothing in `node_modules`.
            if used and (str(version).startswith("workspace:") or _is_linked(tree, folder, name, used)):
                yield used


def _is_linked(tree: FileTree, folder: str, package: str, target: str) -> bool:
    """Whether Node, started in `folder`, finds the package as a link to the folder `target`."""
    start = tree.root / folder
    places = (place / "node_modules" / package for place in (start, *start.parents))
    installed = next((place for place in places if os.path.lexists(place)), None)
    return installed is not None and real_path(installed) == real_path(tree.root / target)


def _node_name(tree: FileTree, folder: str) -> str:
    """The name of the Node package in `folder`, or "" if there is none."""
    name = read_manifest(tree, folder, "package.json").get("name")
    return name if isinstance(name, str) else ""


def _python_name(tree: FileTree, folder: str) -> str:
    """The name of the Python project in `folder`, or "" if there is none."""
    manifest = read_manifest(tree, folder, "pyproject.toml")
    name = table_at(manifest, "project").get("name") or table_at(manifest, "tool", "poetry").get("name")
    for file in ("setup.cfg", "setup.py"):
        text = tree.small_text(posixpath.join(folder, file))
        if found := re.search(r"""\bname *= *["']?([\w.-]+)""", text):
            name = name or found[1]
    return _normalized(name) if isinstance(name, str) else ""


def _normalized(name: str) -> str:
    """A Python project's name in the form that pip compares."""
    return re.sub(r"[-_.]+", "-", name).lower()
