"""A check: a command whose result can show something about the work."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from otto.core.text import one_line
from otto.masking.masker import mask


@dataclass(frozen=True)
class Check:
    """A command that Otto can run by itself. Equal checks give the same results on the same files."""

    # Shell text. For a test runner it ends with the words that start the runner, as in `CI=1 uv run pytest`.
    # For any other check it is the whole command.
    start: str
    # The runner's own arguments. Each is shell text, so it keeps its quotes and its wildcards.
    arguments: tuple[str, ...] = ()
    # Where it runs, relative to the workspace and with forward slashes. It is "" for the workspace itself.
    folder: str = ""
    # The runner's name. It is "" for any other command, which counts as one test by its exit status.
    runner: str = ""

    @property
    def command(self) -> str:
        return " ".join((self.start, *self.arguments))

    @property
    def description(self) -> str:
        """The command with its folder, as a person would type it in the workspace."""
        return f"cd {self.folder} && {self.command}" if self.folder else self.command

    def unmasked(self, unmask: Callable[[str], str]) -> Self:
        """The check, with real values in the variables before its runner. Other commands keep their masks."""
        return replace(self, start=unmask(self.start)) if self.runner else self

    def label(self, max_chars: int) -> str:
        """The description on one line. It is masked first, because a secret that is cut can't be found."""
        return one_line(mask(self.description, ()), max_chars)
