"""Flags that several commands share, and turning the session flags into `Options`.

Every command imports this module, so it imports the rest of Otto only inside its functions.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from otto.cli.shell_completion import complete_session_id

if TYPE_CHECKING:
    from otto.core.messages import ModelRef
    from otto.core.options import Options
    from otto.core.tools import AgentTool

Callback = TypeVar("Callback", bound=Callable[..., Any])

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NO_VERIFY_HELP = "Don't check the work: no criteria, no judge, no reminder to test, and no lessons."

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class _DollarAmount(click.FloatRange):
    """A positive, finite amount of dollars, written with or without the $ sign."""

    def __init__(self) -> None:
        super().__init__(min=0, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        digits: Any = str(value).removeprefix("$")
        amount = super().convert(digits, param, ctx)
        if not math.isfinite(amount):
            self.fail(f"{value} is not an amount.", param, ctx)
        return amount


def add_flags(command: Callback, flags: Sequence[Callable[[Callback], Callback]]) -> Callback:
    """Apply Click's option decorators so that --help lists them in the order given."""
    for flag in reversed(flags):
        command = flag(command)
    return command


def session_flags(command: Callback) -> Callback:
    """A decorator that adds the flags of every command that opens a session."""
    flags = [
        click.option(
            "-w", "--workspace", type=click.Path(), metavar="PATH", help="Work in this folder. [default: .]"
        ),
        click.option("--no-workspace", is_flag=True, help="No file tools; commands run in a scratch folder."),
        click.option(
            "--add-dir", type=FOLDER, metavar="PATH", multiple=True, help="Let Otto work in this folder too."
        ),
        click.option(
            "-r",
            "--resume",
            is_flag=False,
            flag_value="",
            metavar="[ID|PREFIX|last]",
            shell_complete=complete_session_id,
            help="Continue a session; `last` is the latest in this workspace.",
        ),
        click.option("-m", "--model", metavar="ENDPOINT:MODEL", help="Use this model for this run."),
        click.option(
            "--permissions",
            type=click.Choice(["plan", "ask", "auto", "full"], case_sensitive=False),
            help="plan only reads. ask asks before each change. auto works in the sandbox, and asks "
            "only before a risky step. full never asks. [default: auto]",
        ),
        click.option("--no-verify", is_flag=True, help=NO_VERIFY_HELP),
        click.option(
            "--check",
            metavar="COMMAND",
            multiple=True,
            help="A command that must exit 0 when the work is done. Repeatable.",
        ),
        click.option(
            "--container", metavar="NAME", help="Work inside this running Docker or Podman container."
        ),
        click.option(
            "--host-port",
            type=click.IntRange(1, 65535),
            metavar="PORT",
            multiple=True,
            help="Let the sandbox reach this port of localhost. Repeatable.",
        ),
        click.option("--phone", is_flag=True, help="Operate an Android phone through adb, with no shell."),
        click.option("--trust", is_flag=True, help="Run this folder's MCP servers and hooks without asking."),
        click.option(
            "--max-calls", type=click.IntRange(min=1), metavar="N", help="Limit each turn to N model calls."
        ),
        click.option(
            "--max-cost",
            type=_DollarAmount(),
            metavar="USD",
            help="Limit each turn to this cost. Otto warns at 80%.",
        ),
    ]
    return add_flags(command, flags)


def given_flags(flags: Mapping[str, Any]) -> list[str]:
    """Return the names of the flags that the user gave, in the mapping's order."""
    return [name for name, value in flags.items() if value is not None and value is not False]


def single_action(actions: Sequence[str]) -> str:
    """Return the one action flag that was given, or "list" if none was. Raise if several were given."""
    if len(actions) > 1:
        raise click.UsageError(f"Give --{actions[0]} or --{actions[1]}, not both.")
    return actions[0] if actions else "list"


def current_folder() -> Path:
    from otto.core.errors import ConfigError

    try:
        return Path.cwd().resolve()
    except OSError:
        raise ConfigError("The current folder no longer exists. Change to one that does.") from None


def parse_model(text: str) -> "ModelRef":
    """Parse ENDPOINT:MODEL, and report a mistake as a usage error."""
    from otto.core.messages import ModelRef

    try:
        return ModelRef.parse(text)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


def build_options(flags: Mapping[str, Any], *, attended: bool) -> "Options":
    """Check the session flags and turn them into `Options`. `attended` means that a user can be asked."""
    from otto.core.options import Options

    model = None if flags["model"] is None else parse_model(flags["model"])
    _check_session_flags(flags)
    return Options(
        workspace=_workspace(flags),
        workspace_chosen=bool(flags["no_workspace"] or flags["workspace"]),
        extra_folders=flags["add_dir"],
        resume=flags["resume"],
        model=model,
        permissions=flags["permissions"],
        max_calls=flags["max_calls"],
        max_cost=flags["max_cost"],
        verify=not flags["no_verify"],
        attended=attended,
        container=flags["container"],
        host_ports=tuple(flags["host_port"]),
        trust=flags["trust"],
        checks=tuple(flags["check"]),
        # With a shell, the model could run adb itself and avoid the payment guard, which stops phone actions
        # that could spend money.
        profile="files" if flags["phone"] else "full",
        tools=_phone_tools() if flags["phone"] else (),
    )


def _check_session_flags(flags: Mapping[str, Any]) -> None:
    if not all(command.strip() for command in flags["check"]):
        raise click.BadParameter(
            "it is empty. Give a command, such as --check 'pytest -q'.", param_hint="--check"
        )
    if flags["container"] is not None and not flags["container"].strip():
        raise click.BadParameter("it is empty. Give a running container's name.", param_hint="--container")
    if flags["container"] and flags["add_dir"]:
        raise click.UsageError(
            "--add-dir names a folder that the container can't see. Mount it there instead."
        )
    if flags["phone"] and flags["check"]:
        raise click.UsageError("--check runs a command, and --phone takes the shell away. Leave one out.")


def _workspace(flags: Mapping[str, Any]) -> Path | None:
    if flags["no_workspace"]:
        return None
    if flags["workspace"]:
        return Path(os.fsdecode(FOLDER.convert(flags["workspace"], None, None)))
    return current_folder()


def _phone_tools() -> "tuple[AgentTool, ...]":
    from otto.phone.adb_backend import connect_to_phone
    from otto.phone.tools import phone_tools

    return tuple(phone_tools(connect_to_phone(os.environ)))
