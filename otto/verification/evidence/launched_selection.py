"""Running only some of the tests behind a launcher, such as `make test`, that starts a single runner."""

import re
from dataclasses import replace

from otto.verification.evidence.check import Check
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.launched_checks import launched_checks, scripts_of
from otto.verification.evidence.report import Selection
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.python_reports import install_hooks, write_settings
from otto.verification.evidence.runners.registry import runner_named

# Otto's hooks tell these runners which tests to run, whatever starts them.
_SELECTED_BY_HOOKS = ("pytest", "unittest")
# These are told by arguments, which a package manager adds to the end of its script.
_SELECTED_BY_ARGUMENTS = ("node", "jest", "vitest")


def selectable_runner(launcher: Check, tree: FileTree) -> Check | None:
    """The one runner that the launcher starts, if Otto can tell it which tests to run. It blocks."""
    parts = [part for part in launched_checks(launcher, tree) if part.runner]
    if len(parts) != 1:
        return None
    part = parts[0]
    if part.runner in _SELECTED_BY_HOOKS:
        return part
    if launcher.runner != "npm" or launcher.arguments or part.runner not in _SELECTED_BY_ARGUMENTS:
        return None
    script = scripts_of(launcher, tree)[-1]
    is_one_command = part.start in script and not re.search(r"[;&|<>#\n]", script)
    has_only_options = all(word.startswith("-") for word in part.arguments)
    return part if is_one_command and has_only_options else None


def with_selection(launcher: Check, selection: Selection, place: RunPlace) -> Check:
    """The launcher, set up to run the selection if it can be. It blocks."""
    part = selectable_runner(launcher, place.tree)
    if not part:
        return launcher
    if part.runner in _SELECTED_BY_HOOKS:
        install_hooks(place)
        write_settings(place, selection=selection, is_direct=False)
        return launcher
    arguments = runner_named(part.runner).arguments_for_run((), selection, place)
    # Options go first, so that the script's own last option can't take a file as its value.
    arguments.sort(key=lambda word: not word.startswith("-"))
    # The other package managers would pass the separator on to the script.
    separator = ["--"] if arguments and "npm" in launcher.start.split() else []
    return replace(launcher, arguments=(*separator, *arguments))
