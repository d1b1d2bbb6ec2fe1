"""The flags that every way of chatting shares."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from otto.cli.shell_completion import complete_session_id

if TYPE_CHECKING:
    from otto.core.messages import ModelRef
    from otto.core.options import Options
    from otto.core.tools import Tool

F = TypeVar("F", bound=Callable[..., Any])

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


class _Dollars(click.FloatRange):
    def __init__(self) -> None:
        super().__init__(min=0, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        amount: Any = str(value).removeprefix("$")
        number = super().convert(amount, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not an amount.", param, ctx)


def session_flags(command: F) -> F:
    for flag in reversed(_flags()):
        command = flag(command)
    return command


def _flags() -> list[Callable[[Any], Any]]:
    return [
        click.option("-w", "--workspace", type=click.Path(), metavar="PATH", help="Work here. [default: .]"),
        click.option("--no-workspace", is_flag=True, help="No file tools; commands run in a scratch folder."),
        click.option("--add-dir", type=FOLDER, metavar="PATH", multiple=True, help="Allow this folder too."),
        click.option(
            "-r",
            "--resume",
            is_flag=False,
            flag_value="",
            metavar="[ID|PREFIX|last]",
            shell_complete=complete_session_id,
            help="Go on with a session; `last` is the latest in this workspace.",
        ),
        click.option("-m", "--model", metavar="ENDPOINT:MODEL", help="Use this model for this run."),
        click.option(
            "--permissions",
            type=click.Choice(["plan", "ask", "auto", "full"], case_sensitive=False),
            help="Only read; ask before changes; ask only to leave the sandbox; never ask. [default: auto]",
        ),
        click.option("--no-verify", is_flag=True, help="No criteria, judge, finishing holds or lessons."),
        click.option(
            "--check", metavar="COMMAND", multiple=True, help="Must exit 0 after the answer. Repeatable."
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
        click.option("--trust", is_flag=True, help="Run this folder's MCP servers and hooks, unseen."),
        click.option(
            "--max-calls", type=click.IntRange(min=1), metavar="N", help="Model calls allowed a turn."
        ),
        click.option(
            "--max-cost", type=_Dollars(), metavar="USD", help="Dollars allowed a turn; warns at 80%."
        ),
    ]


def current_folder() -> Path:
    from otto.core.errors import ConfigError

    try:
        return Path.cwd().resolve()
    except OSError:
        raise ConfigError("The current folder no longer exists. Change to one that does.") from None


def parse_model(text: str) -> "ModelRef":
    from otto.core.messages import ModelRef

    try:
        return ModelRef.parse(text)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


def build_options(flags: dict[str, Any], *, attended: bool) -> "Options":
    from otto.core.options import Options

    model = None if flags["model"] is None else parse_model(flags["model"])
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
    workspace = None
    if not flags["no_workspace"]:
        workspace = FOLDER.convert(flags["workspace"], None, None) if flags["workspace"] else current_folder()
    return Options(
        workspace=Path(os.fsdecode(workspace)) if workspace else None,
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
        # A shell could run adb, and so get round the money guard.
        profile="files" if flags["phone"] else "full",
        tools=_phone_tools() if flags["phone"] else (),
    )


def _phone_tools() -> "tuple[Tool, ...]":
    from otto.phone import phone_tools
    from otto.phone.android import connect_to_phone

    return tuple(phone_tools(connect_to_phone(os.environ)))
