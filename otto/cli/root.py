"""The commands and their arguments."""

import gc
import io
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from otto import __version__
from otto.cli.flags import FOLDER, build_options, current_folder, parse_model, session_flags
from otto.cli.shell_completion import complete_seat, complete_session_id, completion

_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_EDITOR_FLAGS = ("model", "permissions", "no_verify", "trust", "max_calls", "max_cost")
_FILE = click.Path(dir_okay=False, path_type=Path)
_ELSEWHERE = {
    "checks": "checks.checks",
    "eval": "eval.eval_tasks",
    "eval-claw": "eval_claw.eval_claw",
    "eval-compaction": "eval_compaction.eval_compaction",
    "eval-compare": "eval_compare.eval_compare",
    "eval-hle": "eval_hle.eval_hle",
    "eval-memory": "eval_memory.eval_memory",
    "eval-swe": "eval_swe.eval_swe",
    "eval-terminal-bench": "eval_terminal_bench.eval_terminal_bench",
    "lessons": "lessons.lessons",
    "permissions": "permissions.permissions",
    "serve": "serve.serve",
    "sessions": "sessions.sessions",
    "trust": "trust.trust",
}


class _Commands(click.Group):
    """A command with a module of its own is imported when it is named, so that the chat opens sooner."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *_ELSEWHERE})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # A mistyped name is compared with all of them, for a suggestion.
        for name in () if cmd_name in self.commands else _ELSEWHERE.keys() & {cmd_name} or _ELSEWHERE:
            module, _, function = _ELSEWHERE[name].partition(".")
            self.add_command(getattr(import_module(f"otto.cli.{module}"), function))
        return self.commands.get(cmd_name)


@click.group(
    cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@session_flags
@click.version_option(__version__, "--version", message="otto %(version)s")
@click.pass_context
def otto(context: click.Context, /, **flags: Any) -> None:
    """An AI agent for your terminal. With no command, it opens the chat."""
    if context.invoked_subcommand is None:
        context.invoke(tui, **flags)
    else:
        # Flags given before the command count as given after it.
        context.default_map = {context.invoked_subcommand: {k: v for k, v in flags.items() if v or v == ""}}


@otto.command()
@session_flags
def tui(**flags: Any) -> None:
    """Open the full-screen chat."""
    from otto.cli.open_chat import open_chat

    open_chat(build_options(flags, attended=True))


@otto.command()
@session_flags
@click.option("--plain", is_flag=True, help="Whole lines only, with nothing redrawn: for screen readers.")
def chat(plain: bool, **flags: Any) -> None:
    """Chat at a plain prompt, in the terminal's own scrollback."""
    from otto.cli.open_chat import open_plain_chat

    open_plain_chat(build_options(flags, attended=True), plain=plain)


@otto.command()
@session_flags
@click.pass_context
def acp(context: click.Context, /, **flags: Any) -> None:
    """Serve an editor: the Agent Client Protocol on stdio."""
    from otto.servers.acp import serve

    # The editor names the folder and the session. Every other flag has the value that `otto` gave it.
    assert context.parent
    serve(build_options(context.parent.params | flags, attended=True))


acp.params = [parameter for parameter in acp.params if parameter.name in _EDITOR_FLAGS]


@otto.command()
@session_flags
def setup(**flags: Any) -> None:
    """Set up keys, local models and seats, then chat."""
    from otto.cli.open_chat import open_chat

    open_chat(build_options(flags, attended=True), setup=True)


@otto.command()
@click.argument("prompt")
@session_flags
@click.option("--json", "as_json", is_flag=True, help="Print events, one JSON object a line.")
@click.option("--stdin/--no-stdin", default=None, help="Wait for input however late; or never read stdin.")
def run(prompt: str, as_json: bool, stdin: bool | None, **flags: Any) -> None:
    """Run one turn with no UI. A PROMPT of - is read from stdin.

    Input piped in beside a PROMPT is attached as data: git diff | otto run "review this"

    The answer goes to stdout and progress to stderr. Exit codes: 0 answered or verified, 1 failed,
    2 bad usage or configuration, 3 rejected, blocked or unverified, 4 needs input, 5 over budget,
    130 stopped.
    """
    from otto.cli.run import run_turn

    sys.exit(run_turn(prompt, build_options(flags, attended=False), as_json, stdin))


@otto.command()
@_json
def doctor(as_json: bool) -> None:
    """Check keys, files, the terminal and each endpoint."""
    from otto.cli.doctor import run_doctor

    sys.exit(run_doctor(as_json))


@otto.command()
@click.argument("seat", required=False, shell_complete=complete_seat)
@click.option("--pin", multiple=True, metavar="ENDPOINT:MODEL", help="Pin SEAT. Repeat for an ordered list.")
@click.option("--unpin", is_flag=True, help="Let Otto fill SEAT again.")
@click.option("--accept", multiple=True, metavar="ENDPOINT", help="Let this vendor see conversations.")
@click.option("-m", "--model", metavar="ENDPOINT:MODEL", help="Show the seats as with this flag.")
@click.option("--export", "export_to", type=_FILE, metavar="FILE", help="Save the record of outcomes.")
@click.option("--import", "import_from", type=_FILE, metavar="FILE", help="Add to the record of outcomes.")
@_json
def route(seat: str | None, pin: tuple[str, ...], unpin: bool, as_json: bool, **flags: Any) -> None:
    """Show which model fills each seat, and why."""
    from otto.cli import reports

    if pin and unpin:
        raise click.UsageError("Give --pin or --unpin, not both.")
    if flags["export_to"] or flags["import_from"]:
        reports.move_outcomes(flags["export_to"], flags["import_from"], as_json)
    else:
        pins = [parse_model(model) for model in pin] if pin or unpin else None
        reports.route(seat, pins, flags["accept"], flags["model"] and parse_model(flags["model"]), as_json)


@otto.command()
@click.argument("search", nargs=-1)
@click.option("--refresh", is_flag=True, help="Ask again, and forget retirements and refused parameters.")
@_json
def models(search: tuple[str, ...], refresh: bool, as_json: bool) -> None:
    """List the chat models that your endpoints offer."""
    from otto.cli import reports

    sys.exit(reports.models(" ".join(search), refresh, as_json))


@otto.command()
@click.option("--days", type=click.IntRange(1, 36500), metavar="N", help="Only the last N days.")
@click.option(
    "--session", metavar="ID|PREFIX|last", shell_complete=complete_session_id, help="Only this session."
)
@_json
def usage(days: int | None, session: str | None, as_json: bool) -> None:
    """Chart tokens and cost by model, seat, tool, session and day."""
    from otto.cli import reports

    reports.usage(days, session, as_json)


@otto.command()
@click.argument("session", metavar="[ID]", default="last", shell_complete=complete_session_id)
@click.option("--redo", is_flag=True, help="Bring back what the last undo took.")
@click.option("-y", "--yes", is_flag=True, help="Skip the preview. Files edited since are still left alone.")
@click.option("--force", is_flag=True, help="Overwrite files that were edited since.")
@click.option("--keep", is_flag=True, help="Leave those files, and count the turn as done with.")
@click.option("--uncertain", is_flag=True, help="Also take back the changes that may not be Otto's.")
@click.option("-w", "--workspace", type=FOLDER, metavar="PATH", help="The session's folder. [default: .]")
@click.option("--add-dir", type=FOLDER, metavar="PATH", multiple=True, help="Restore in this folder too.")
@_json
def undo(
    session: str, redo: bool, yes: bool, force: bool, keep: bool, uncertain: bool, as_json: bool, **flags: Any
) -> None:
    """Take back the file changes of a session's last turn.

    The default is the latest session here. Run it again to go further back. With no terminal and no --yes
    it only previews. The exit code is 3 if something could not be restored.
    """
    if force and keep:
        raise click.UsageError("Give --force or --keep, not both.")

    from otto.cli.undo import UndoCommand
    from otto.core.options import Options
    from otto.runtime.undo import ConflictPolicy

    chosen = flags["workspace"]
    options = Options(chosen or current_folder(), bool(chosen), flags["add_dir"], resume=session)
    conflicts: ConflictPolicy = (
        "overwrite" if force else "uncertain" if uncertain else "keep" if keep else None
    )
    command = UndoCommand("redo" if redo else "undo", yes, conflicts, as_json)
    sys.exit(command.run(options))


otto.add_command(completion)


def main() -> None:
    # Importing, and loading a session, make many objects that last. The default rescans them again and again.
    gc.set_threshold(300_000, 20, 100)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", encoding=None if stream.isatty() else "utf-8")
    try:
        sys.exit(otto.main(prog_name="otto", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except Exception as error:
        sys.exit(_explain(error))
    finally:
        # The interpreter would otherwise search every object for cycles on its way out.
        gc.freeze()


def _explain(error: Exception) -> int:
    from otto.config.home import Home
    from otto.core.errors import ConfigError, OttoError
    from otto.core.text import printable
    from otto.storage import crash_log

    message = (
        str(error) if isinstance(error, OttoError) else crash_log.report(error, Home.locate(os.environ).logs)
    )
    try:
        print(end="", flush=True)
    except OSError as lost:
        # Python flushes again at exit, and would print the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        message = f"stdout can't be written ({lost.strerror}). Send it somewhere else."
    click.echo(f"otto: {printable(message)}", err=True)
    return 2 if isinstance(error, ConfigError) else 1
