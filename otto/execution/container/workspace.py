"""Paths in a container, all of which the file tools may touch."""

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
from otto.files.hard_links import HardLinks
from otto.files.path_text import check_path_text
from otto.files.search import FileSearcher
from otto.files.similar_names import existing_spelling_in
from otto.files.workspace import Workspace

_BATCH = 300


@dataclass(frozen=True)
class ContainerWorkspace(Workspace):
    """Paths are worked out as text, since this machine's links and folders say nothing of them."""

    executor: ContainerExecutor = field(kw_only=True)
    on_host = False

    def __post_init__(self) -> None:
        pass

    def resolve(self, name: str, *, write: bool = False) -> Path:
        check_path_text(name)
        if name == "~" or name.startswith("~/"):
            name = self.executor.container.home.as_posix() + name[1:]
        whole = posixpath.join(self.executor.cwd.as_posix(), name)
        path = Path(posixpath.normpath("/" + whole.lstrip("/")))
        if write and self.executor.is_saved_output(path):
            raise ToolError(f"{one_line(name)} is saved output, which is read-only. Write somewhere else.")
        return path

    async def find(self, name: str, *, write: bool = False) -> Path:
        return await existing_spelling_in(self.executor, self.resolve(name, write=write))

    async def denied_among(self, paths: Iterable[str], tool: str) -> dict[str, str]:
        if not (denied := self.denied_files(tool)):
            return {}
        paths = list(paths)
        # A rule may name a symlink, which hides what that leads to.
        targets = {start: real for start in denied.fixed_prefixes for real in (await self._names(start))[:1]}
        # A walk follows no symlink, so among its files only a hard link can have another name.
        linked = await self._hard_linked(paths) if len(paths) > 1 else set()
        found = {}
        for path in paths:
            names = [Path(path)]
            if len(paths) == 1 or path in linked:
                names += await self._names(Path(path))
            names += [
                start / name.relative_to(real)
                for start, real in targets.items()
                for name in names
                if name.is_relative_to(real)
            ]
            if rule := next(filter(None, map(denied.denying_rule, names)), None):
                found[path] = rule
        return found

    def hard_links(self, path: Path) -> HardLinks:
        """Only the container can tell, so they are found as the file is written."""
        return HardLinks()

    async def write(self, executor: Executor, path: Path, data: bytes) -> HardLinks:
        count, *names = await self._count_and_names(path)
        real, *others = [Path(name) for name in names] or [path]
        links = HardLinks(tuple(others), int(count) > len(others) + 1)
        await self.executor.write(path, data, in_place=bool(others) and not links.outside)
        for other in others if links.outside else ():
            await self.executor.shells.run(
                "ln", "-f", real.as_posix(), other.as_posix(), about=other.as_posix()
            )
        return links

    async def _hard_linked(self, paths: list[str]) -> set[str]:
        linked: set[str] = set()
        for at in range(0, len(paths), _BATCH):
            said = await self.executor.shells.run("otto_linked", *paths[at : at + _BATCH])
            linked.update(said.decode(errors="surrogateescape").split("\0"))
        return linked

    async def _names(self, path: Path) -> list[Path]:
        return [Path(name) for name in (await self._count_and_names(path))[1:]]

    async def _count_and_names(self, path: Path) -> list[str]:
        """How many links a file has, its real path, and its other links in the working directory."""
        if self.executor.is_saved_output(path):
            return ["1"]
        said = await self.executor.shells.run("otto_links", path.as_posix(), self.root.as_posix())
        return list(dict.fromkeys(said.decode(errors="surrogateescape").split("\0")[:-1])) or ["1"]

    def display_name(self, path: Path) -> str:
        """Relative to the working directory where it can be, so that the name can be passed back."""
        cwd = self.executor.cwd
        below = path.is_relative_to(cwd) and not self.executor.is_saved_output(path)
        name = (path.relative_to(cwd) if below else path).as_posix()
        return well_formed(f"./{name}" if name.partition("/")[0] == "~" else name)

    def searcher(self, executor: Executor) -> FileSearcher:
        return ContainerSearcher(self, self.executor)


def container_workspace(
    executor: ContainerExecutor, rules: Callable[[], PermissionRules] = PermissionRules
) -> Workspace:
    return ContainerWorkspace(executor.container.workdir, rules=rules, executor=executor)
