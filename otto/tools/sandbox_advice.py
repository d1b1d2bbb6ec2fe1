"""Tells the model when a command needed a file or an environment variable that the sandbox hides."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from otto.core.entries import from_otto
from otto.core.executor import Executor
from otto.core.text import one_line
from otto.core.tools import ToolOutput
from otto.execution.sandbox.confining_executor import ConfiningExecutor

_MAX_NAMES = 5
_HIDDEN = (
    "The sandbox hides most of the home folder, so this looks missing or empty inside, but exists: {names}. "
    "If the task needs it, call execute_bash with `read` set to its folder, and the person will be asked."
)
_PRIVATE = "The sandbox hides {names}, which holds credentials or is private to Otto. `read` can't open it."
_DENIED = (
    "The person has a rule against reading {names}, so the sandbox shows it as empty or unreadable. "
    "The real content is unchanged. Don't work around that."
)
_WITHHELD = (
    "The sandbox withholds variables that hold credentials, so these were not set: {names}. If the task "
    "needs one, tell the person that they can list it in the `pass_env` setting."
)
_OWN_KEYS = "No command gets Otto's own keys, so these were not set: {names}."


class _HiddenNames(NamedTuple):
    """Paths or variables that were hidden for one reason. Both texts are templates with a `names` field."""

    names: Sequence[str]
    # The advice is for the model.
    advice: str
    # The summary is for the user.
    summary: str


async def with_sandbox_advice(
    output: ToolOutput,
    executor: Executor,
    cwd: Path,
    *,
    command: str,
    printed: str,
    extra_folder: Path | None = None,
) -> ToolOutput:
    """Add a note for the model about the paths and variables that the sandbox hid from a command.

    If the call failed, its summary for the user also names some of them.

    `command` is the command or code that ran, and `printed` is the end of its output. `extra_folder` is a
    hidden folder that this call was allowed to read.
    """
    if not isinstance(executor, ConfiningExecutor):
        return output
    missed = await executor.missed_access(command, printed, not output.ok, cwd, extra_folder)
    withheld_advice = f"This may be why it failed. {_WITHHELD}" if missed.variables_are_guessed else _WITHHELD
    possible_causes = (
        _HiddenNames(
            missed.withheld_variables, withheld_advice, "the sandbox withholds {names} (see pass_env)"
        ),
        _HiddenNames(missed.own_keys, _OWN_KEYS, "no command gets {names}"),
        _HiddenNames(missed.denied_paths, _DENIED, "a deny rule hides {names}"),
        _HiddenNames(missed.private_paths, _PRIVATE, "the sandbox hides {names}"),
        _HiddenNames(missed.hidden_paths, _HIDDEN, "the sandbox hides {names}"),
    )
    causes = [cause for cause in possible_causes if cause.names]
    if not causes:
        return output
    advice = " ".join(cause.advice.format(names=_list_names(cause.names, _MAX_NAMES)) for cause in causes)
    summary = output.summary
    if not output.ok:
        summary += "; " + causes[0].summary.format(names=_list_names(causes[0].names, 2))
    return replace(output, text=f"{output.text} {from_otto(advice)}".strip(), summary=summary)


def _list_names(names: Sequence[str], max_names: int) -> str:
    shown = ", ".join(one_line(name, 200) for name in names[:max_names])
    return f"{shown} and {len(names) - max_names} more" if len(names) > max_names else shown
