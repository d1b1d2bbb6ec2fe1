"""Works out from a command's text which files it will write, such as `b` in `cp a b`.

Undo uses this to tell the command's changes from those that someone else made at the same time.
"""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tree_sitter import Node

from otto.execution.home_expansion import expand_home_prefix
from otto.files.named_writes import NamedCopy, NamedWrites, WrittenPath
from otto.tools.shell.in_place import edits_in_place
from otto.tools.shell.nested_commands import MAX_SCRIPT_NESTING, inline_script, unwrap_commands
from otto.tools.shell.parser import BashParser, ParseBudgetExceeded
from otto.tools.shell.syntax import approximate_words, descendants, text_of
from otto.tools.shell.word_lists import word_list

_MAX_BYTES = 200_000
_MAX_PATHS = 200
_WRITING_REDIRECTS = (">", ">>", "&>", "&>>", ">|")


def named_writes(command: str) -> NamedWrites:
    """The paths that a command names as written. Any that depend on a variable are left out."""
    collector = _WrittenPathCollector()
    with suppress(ParseBudgetExceeded):
        collector.read(command[:_MAX_BYTES], 0)
    return NamedWrites(
        tuple(dict.fromkeys(collector.paths))[:_MAX_PATHS], tuple(collector.copies[:_MAX_PATHS])
    )


class _WrittenPathCollector:
    """Goes through a script in order, following `cd`, and collects the paths that it writes and copies."""

    def __init__(self) -> None:
        self.paths: list[WrittenPath] = []
        self.copies: list[NamedCopy] = []
        self._parser = BashParser()

    def read(self, script: str, nesting: int, folder: str | None = "") -> None:
        """Collect the paths from a script. `folder` is where it starts, or None if that isn't known."""
        root = self._parser.parse(script.encode(errors="replace"))
        # For each subshell that has been entered: where it ends, and the folder outside it.
        subshells: list[tuple[int, str | None]] = []
        for node in sorted(descendants(root), key=lambda node: node.start_byte):
            while subshells and node.start_byte >= subshells[-1][0]:
                folder = subshells.pop()[1]
            if node.type in ("subshell", "command_substitution"):
                subshells.append((node.end_byte, folder))
            elif node.type == "file_redirect":
                self._add(folder, _redirect_targets(node))
            elif node.type == "command":
                folder = self._read_command(approximate_words(node), nesting, folder)

    def _read_command(self, argv: list[str], nesting: int, folder: str | None) -> str | None:
        """Collect the paths from one command. Returns the folder that the next command starts in."""
        if argv[:1] in (["cd"], ["pushd"], ["popd"]):
            named = [word for word in argv[1:] if not word.startswith("-")]
            return _resolve(folder, named[0]) if named else None
        for name, args in unwrap_commands(argv):
            self._add(folder, _paths_written_by(name, args))
            if nesting < MAX_SCRIPT_NESTING and (script := inline_script(name, args)):
                self.read(script, nesting + 1, folder)
        return folder

    def _add(self, folder: str | None, writes: Iterator[WrittenPath | NamedCopy]) -> None:
        for write in writes:
            if isinstance(write, WrittenPath):
                if path := _resolve(folder, write.pattern):
                    self.paths.append(write._replace(pattern=path))
            elif target := _resolve(folder, write.target):
                if source := _resolve(folder, _expanded_home(write.source)):
                    self.copies.append(NamedCopy(source, target, write.moves))
                else:
                    self.paths.append(WrittenPath(target, "new tree"))


def _expanded_home(word: str) -> str:
    # `expanduser` also knows other users' home folders, as in ~alice.
    return os.path.expanduser(expand_home_prefix(word, "~"))  # noqa: PTH111


def _resolve(folder: str | None, word: str) -> str | None:
    """A word as a normalized path, or None if the shell would expand it or the folder isn't known."""
    if not word or word.startswith("~") or any(char in word for char in "$`{"):
        return None
    word = word.replace("\\", "")
    if word.startswith("/"):
        return posixpath.normpath(word)
    return None if folder is None else posixpath.normpath(posixpath.join(folder, word))


def _redirect_targets(node: Node) -> Iterator[WrittenPath]:
    target = node.child_by_field_name("destination")
    if target and any(child.type in _WRITING_REDIRECTS for child in node.children):
        yield WrittenPath(text_of(target).replace('"', "").replace("'", ""))


def _paths_written_by(name: str, args: Sequence[str]) -> Iterator[WrittenPath | NamedCopy]:
    if name == "git" and args and args[0] in word_list("written", "git"):
        if "--" in args:
            paths = args[args.index("--") + 1 :]
        elif args[0] == "checkout":
            # Without `--`, the word after `checkout` may be a branch.
            paths = ()
        else:
            paths = args[1:]
        if args[0] in ("mv", "rm"):
            yield from _paths_written_by(args[0], paths)
        else:
            yield from (WrittenPath(path) for path in paths if not path.startswith("-"))
        return
    operands = [arg for arg in args if not arg.startswith("-")]
    # With a bare `.`, the command doesn't say which files it means.
    trees = [arg for arg in operands if posixpath.normpath(arg) != "."]
    in_place = edits_in_place(name, args)
    if name in word_list("written", "removes"):
        yield from (WrittenPath(arg, "tree", "remove") for arg in trees)
    elif name == "chmod":
        yield from (WrittenPath(arg, "tree", "edit") for arg in trees)
    elif in_place or name in word_list("written", "edits"):
        yield from (WrittenPath(arg, "path", "edit") for arg in operands)
    elif name in word_list("written", "files"):
        yield from map(WrittenPath, operands)
    elif name in word_list("written", "copies"):
        yield from (NamedCopy(source, operands[-1], name == "mv") for source in operands[:-1])
    for index, arg in enumerate(args):
        option, has_value, value = arg.partition("=")
        if option in word_list("written", "options") and (has_value or index + 1 < len(args)):
            yield WrittenPath(value if has_value else args[index + 1])
