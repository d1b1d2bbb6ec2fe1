"""Showing and correcting the commands that Otto takes for a workspace's tests."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from otto.config.home import Home
from otto.config.workspaces import save_test_commands, saved_checks, saved_test_commands
from otto.core.errors import ConfigError
from otto.snapshots.blob_store import BlobStore
from otto.verification.evidence.finding.project_tests import find_project_tests
from otto.verification.evidence.tree_scanner import TreeScanner

# The words that the user can give in place of commands, and what each one saves.
_CHOICES: dict[str, tuple[str, ...] | None] = {"auto": None, "none": ()}


class ChosenTests(NamedTuple):
    """The commands that run a workspace's tests."""

    commands: Sequence[str]
    # Whether the user gave them. Otherwise Otto found them.
    is_corrected: bool

    @property
    def heading(self) -> str:
        """The sentence that introduces the commands, or says that there are none."""
        if self.is_corrected:
            return (
                "Otto runs the tests with what you chose:" if self.commands else "You chose to run no tests."
            )
        if self.commands:
            return "Otto finds these tests in the project's files and saved checks:"
        return "Otto finds no tests in the project's files or saved checks."


async def chosen_tests(home: Home, workspace: Path) -> ChosenTests:
    """The user's own choice, or else what Otto finds before the model has run anything."""
    corrected = saved_test_commands(home, workspace)
    if corrected is not None:
        return ChosenTests(corrected, is_corrected=True)
    saved = saved_checks(home, workspace)
    with closing(BlobStore(home.snapshots)) as blob_store:
        tree = await TreeScanner(workspace.resolve(), blob_store, (home.path,)).scan_in_thread()
        checks = await asyncio.to_thread(
            find_project_tests, tree, corrected=None, saved=saved, ran=(), changed=()
        )
    return ChosenTests([check.description for check in checks], is_corrected=False)


def correct_tests(home: Home, workspace: Path, commands: Sequence[str]) -> None:
    """Save the workspace's test commands. With `auto`, Otto finds them again. With `none`, it runs none."""
    words = [word for command in commands if (word := command.strip().lower()) in _CHOICES]
    if words and len(commands) > 1:
        raise ConfigError(f"`{words[0]}` can't be combined with other test commands. Give it by itself.")
    save_test_commands(home, workspace, _CHOICES[words[0]] if words else commands)
