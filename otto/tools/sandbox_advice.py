"""What the model and the person are told when a program missed something that the sandbox keeps from it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from otto.core.entries import from_otto
from otto.core.text import one_line
from otto.core.tools import Access, ToolOutput
from otto.execution.environment import ExecutionEnvironment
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


async def with_sandbox_advice(
    output: ToolOutput,
    environment: ExecutionEnvironment,
    access: Access,
    command: str,
    printed: str,
    extra_folder: Path | None = None,
) -> ToolOutput:
    """`text` is the command or code that ran, and `reading` the folder that it was allowed besides."""
    executor = environment.executor(access)
    if not isinstance(executor, ConfiningExecutor):
        return output
    missed = await executor.missed_access(command, printed, not output.ok, environment.cwd, extra_folder)
    maybe = "This may be why it failed. " if missed.variables_are_guessed else ""
    kinds = (
        (missed.withheld_variables, maybe + _WITHHELD, "the sandbox withholds {names} (see pass_env)"),
        (missed.own_keys, _OWN_KEYS, "no command gets {names}"),
        (missed.denied_paths, _DENIED, "a deny rule hides {names}"),
        (missed.private_paths, _PRIVATE, "the sandbox hides {names}"),
        (missed.hidden_paths, _HIDDEN, "the sandbox hides {names}"),
    )
    found = [(names, advice, summary) for names, advice, summary in kinds if names]
    if not found:
        return output
    note = from_otto(
        " ".join(advice.format(names=_list_names(names, _MAX_NAMES)) for names, advice, _ in found)
    )
    names, _, cause = found[0]
    summary = (
        output.summary if output.ok else f"{output.summary}; {cause.format(names=_list_names(names, 2))}"
    )
    return replace(output, text=f"{output.text} {note}".strip(), summary=summary)


def _list_names(names: Sequence[str], max_names: int) -> str:
    shown = ", ".join(one_line(name, 200) for name in names[:max_names])
    return f"{shown} and {len(names) - max_names} more" if len(names) > max_names else shown
