"""The workspace of a session in a container. The file tools may touch any path there."""

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from otto.config.permission_rules import PermissionRules
from otto.core.errors import ToolError
from otto.core.executor import Executor
from otto.core.text import one_line, well_formed
from otto.execution.container.executor import ContainerExecutor
from otto.execution.container.search import ContainerSearcher
from otto.execution.container.shell_pool import split_nul_terminated
from otto.files.hard_links import HardLinks
from otto.files.path_text import check_path_text
from otto.files.search import FileSearcher
from otto.files.similar_names import existing_spelling_in
from otto.files.workspace import Workspace

_PATHS_PER_REQUEST = 300


@dataclass(frozen=True)
class _FileLinks:
    """What the container knows about the names of one file."""

    link_count: int = 1
    # Its real path, followed by its other hard links in the working directory. Empty if it doesn't exist.
    paths: tuple[Path, ...] = ()


@dataclass(frozen=True)
class ContainerWorkspace(Workspace):
    """A `Workspace` in a container. Paths are resolved as text, without looking at this machine's files."""

    executor: ContainerExecutor = field(kw_only=True)
    on_host = False

    def __post_init__(self) -> None:
        """Skip the base class's set-up, which looks at this machine's files."""

    def resolve(self, name: str, *, write: bool = False) -> Path:
        check_path_text(name)
        if name == "~" or name.startswith("~/"):
            name = self.executor.container.home.as_posix() + name[1:]
        absolute = posixpath.join(self.executor.cwd.as_posix(), name)
        path = Path(posixpath.normpath("/" + absolute.lstrip("/")))
        if write and self.executor.is_saved_output(path):
            raise ToolError(f"{one_line(name)} is saved output, which is read-only. Write somewhere else.")
        return path

    async def find(self, name: str, *, write: bool = False) -> Path:
        return await existing_spelling_in(self.executor, self.resolve(name, write=write))

    async def denied_among(self, paths: Iterable[str], tool: str) -> dict[str, str]:
        denied = self.denied_files(tool)
        if not denied:
            return {}
        paths = list(paths)
        # A rule may name a symlink, and then it also covers what the symlink leads to.
        real_prefixes = {}
        for prefix in denied.fixed_prefixes:
            if real_paths := (await self._links_of(prefix)).paths:
                real_prefixes[prefix] = real_paths[0]
        # A list of several paths comes from a search, which follows no symlink. So only a hard link can give
        # such a path another name.
        may_have_other_names = await self._hard_linked_among(paths) if len(paths) > 1 else set(paths)
        rule_by_path = {}
        for path in paths:
            names = [Path(path)]
            if path in may_have_other_names:
                names += (await self._links_of(Path(path))).paths
            names += [
                prefix / name.relative_to(real_prefix)
                for prefix, real_prefix in real_prefixes.items()
                for name in names
                if name.is_relative_to(real_prefix)
            ]
            if rule := next(filter(None, map(denied.denying_rule, names)), None):
                rule_by_path[path] = rule
        return rule_by_path

    def hard_links(self, path: Path) -> HardLinks:
        """An empty result, because only the container knows a file's hard links. `write` asks it for them."""
        return HardLinks()

    async def write(self, executor: Executor, path: Path, data: bytes) -> HardLinks:
        """Write a file, so that its hard links in the working directory change too and no others do."""
        file_links = await self._links_of(path)
        real, *other_links = file_links.paths or (path,)
        has_links_outside = file_links.link_count > len(other_links) + 1
        await self.executor.write(path, data, in_place=bool(other_links) and not has_links_outside)
        if has_links_outside:
            for link in map(Path.as_posix, other_links):
                await self.executor.shells.run("ln", "-f", real.as_posix(), link, about=link)
        return HardLinks(tuple(other_links), has_links_outside)

    async def _hard_linked_among(self, paths: list[str]) -> set[str]:
        linked: set[str] = set()
        for start in range(0, len(paths), _PATHS_PER_REQUEST):
            batch = paths[start : start + _PATHS_PER_REQUEST]
            linked.update(split_nul_terminated(await self.executor.shells.run("otto_hard_linked", *batch)))
        return linked

    async def _links_of(self, path: Path) -> _FileLinks:
        if self.executor.is_saved_output(path):
            return _FileLinks()
        output = await self.executor.shells.run("otto_links", path.as_posix(), self.root.as_posix())
        if not (records := split_nul_terminated(output)):
            return _FileLinks()
        link_count, *names = records
        return _FileLinks(int(link_count), tuple(map(Path, dict.fromkeys(names))))

    def display_name(self, path: Path) -> str:
        """The path relative to the current folder if it is in there, in a form that `resolve` accepts."""
        cwd = self.executor.cwd
        is_in_cwd = path.is_relative_to(cwd) and not self.executor.is_saved_output(path)
        name = (path.relative_to(cwd) if is_in_cwd else path).as_posix()
        return well_formed(f"./{name}" if name.partition("/")[0] == "~" else name)

    def searcher(self, executor: Executor) -> FileSearcher:
        return ContainerSearcher(self, self.executor)


def container_workspace(
    executor: ContainerExecutor, rules: Callable[[], PermissionRules] = PermissionRules
) -> Workspace:
    """The workspace whose root is the container's working directory."""
    return ContainerWorkspace(executor.container.workdir, rules=rules, executor=executor)
