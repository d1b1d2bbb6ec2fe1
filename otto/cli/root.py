"""The `otto` command: its entry point `main`, and the arguments of the common subcommands.

A subcommand imports its implementation only when it runs, so that `--help` and the chat start quickly.
"""

import gc
import io
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otto import __version__
from otto.cli.flags import FILE, FOLDER, build_options, current_folder, json_flag, parse_model, session_flags
from otto.cli.shell_completion import complete_seat, complete_session_id, completion

if TYPE_CHECKING:
    from otto.runtime.undo import ConflictPolicy

# The session flags that `otto acp` takes. The editor names the folder and the session itself.
_ACP_FLAGS = ("model", "permissions", "no_verify", "trust", "max_calls", "max_cost")
# The subcommands that are defined in their own modules, each as "module.function" under otto.cli.
_LAZY_COMMANDS = {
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


class _LazyCommandGroup(click.Group):
    """A command group that imports a subcommand's module only when the subcommand is named."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *_LAZY_COMMANDS})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            # For a mistyped name, Click needs all the commands so that it can suggest one.
            names = [cmd_name] if cmd_name in _LAZY_COMMANDS else list(_LAZY_COMMANDS)
            for name in names:
                module, function = _LAZY_COMMANDS[name].split(".")
                self.add_command(getattr(import_module(f"otto.cli.{module}"), function))
        return self.commands.get(cmd_name)


@click.group(
    cls=_LazyCommandGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@session_flags
@click.version_option(__version__, "--version", message="otto %(version)s")
@click.pass_context
def otto(context: click.Context, /, **flags: Any) -> None:
    """An AI agent for your terminal. With no command, it opens the chat."""
    if context.invoked_subcommand is None:
        context.invoke(tui, **flags)
    else:
        # Flags given before the subcommand count as given after it. A bare --resume has the value "".
        given = {name: value for name, value in flags.items() if value or value == ""}
        context.default_map = {context.invoked_subcommand: given}


@otto.command()
@session_flags
def tui(**flags: Any) -> None:
    """Open the full-screen chat."""
    from otto.cli.open_chat import open_chat

    open_chat(build_options(flags, attended=True))


@otto.command()
@session_flags
@click.option("--plain", is_flag=True, help="Print whole lines and redraw nothing, for screen readers.")
def chat(plain: bool, **flags: Any) -> None:
    """Chat at a plain prompt, in the terminal's own scrollback."""
    from otto.cli.open_chat import open_scrollback_chat

    open_scrollback_chat(build_options(flags, attended=True), plain=plain)


@otto.command()
@session_flags
@click.pass_context
def acp(context: click.Context, /, **flags: Any) -> None:
    """Serve an editor: the Agent Client Protocol on stdio."""
    from otto.servers.acp.launch import serve

    # The session flags that this command doesn't take get their values from the parent command, `otto`.
    assert context.parent
    serve(build_options(context.parent.params | flags, attended=True))


acp.params = [parameter for parameter in acp.params if parameter.name in _ACP_FLAGS]


@otto.command()
@session_flags
def setup(**flags: Any) -> None:
    """Set up keys, local models and seats, then chat."""
    from otto.cli.open_chat import open_chat

    open_chat(build_options(flags, attended=True), setup=True)


@otto.command()
@click.argument("prompt")
@session_flags
@click.option("--json", "as_json", is_flag=True, help="Print events, one JSON object per line.")
@click.option(
    "--stdin/--no-stdin", default=None, help="Wait for piped input however long it takes, or never read it."
)
def run(prompt: str, as_json: bool, stdin: bool | None, **flags: Any) -> None:
    """Run one turn with no UI. A PROMPT of - is read from stdin.

    Input that is piped in with a PROMPT is attached as data: git diff | otto run "review this"

    The answer goes to stdout and progress to stderr. Exit codes: 0 answered, verified or checked,
    1 failed, 2 bad usage or configuration, 3 rejected, blocked or unverified, 4 needs input,
    5 over budget, 130 stopped.
    """
    from otto.cli.run import run_turn

    sys.exit(run_turn(prompt, build_options(flags, attended=False), as_json=as_json, use_stdin=stdin))


@otto.command()
@json_flag
def doctor(as_json: bool) -> None:
    """Check keys, files, the terminal and each endpoint."""
    from otto.cli.doctor import run_doctor

    sys.exit(run_doctor(as_json))


@otto.command()
@click.argument("seat", required=False, shell_complete=complete_seat)
@click.option(
    "--pin",
    multiple=True,
    metavar="ENDPOINT:MODEL",
    help="Always use this model for SEAT. Repeat to add fallbacks, in order.",
)
@click.option("--unpin", is_flag=True, help="Let Otto choose the model for SEAT again.")
@click.option("--accept", multiple=True, metavar="ENDPOINT", help="Let this vendor see conversations.")
@click.option("-m", "--model", metavar="ENDPOINT:MODEL", help="Show the seats for a run with this model.")
@click.option(
    "--export", "export_to", type=FILE, metavar="FILE", help="Save the record of each model's outcomes."
)
@click.option("--import", "import_from", type=FILE, metavar="FILE", help="Add outcomes from an export.")
@json_flag
def route(
    seat: str | None,
    pin: tuple[str, ...],
    unpin: bool,
    accept: tuple[str, ...],
    model: str | None,
    export_to: Path | None,
    import_from: Path | None,
    as_json: bool,
) -> None:
    """Show which model fills each seat, and why."""
    from otto.cli import reports

    if pin and unpin:
        raise click.UsageError("Give --pin or --unpin, not both.")
    if export_to or import_from:
        reports.transfer_outcomes(export_to=export_to, import_from=import_from, as_json=as_json)
        return
    pins = [parse_model(name) for name in pin] if pin or unpin else None
    model_ref = parse_model(model) if model else None
    reports.show_routes(seat, pins=pins, accept=accept, model=model_ref, as_json=as_json)


@otto.command()
@click.argument("search", nargs=-1)
@click.option(
    "--refresh",
    is_flag=True,
    help="Fetch the lists again, and forget which models were retired and which parameters were refused.",
)
@json_flag
def models(search: tuple[str, ...], refresh: bool, as_json: bool) -> None:
    """List the chat models that your endpoints offer."""
    from otto.cli import reports

    sys.exit(reports.show_models(" ".join(search), refresh=refresh, as_json=as_json))


@otto.command()
@click.option("--days", type=click.IntRange(1, 36500), metavar="N", help="Only the last N days.")
@click.option(
    "--session", metavar="ID|PREFIX|last", shell_complete=complete_session_id, help="Only this session."
)
@json_flag
def usage(days: int | None, session: str | None, as_json: bool) -> None:
    """Chart tokens and cost by model, seat, tool, session and day."""
    from otto.cli import reports

    reports.show_usage(days=days, session=session, as_json=as_json)


@otto.command()
@click.argument("session", metavar="[ID]", default="last", shell_complete=complete_session_id)
@click.option("--redo", is_flag=True, help="Bring back the changes that the last undo removed.")
@click.option(
    "-y",
    "--yes",
    is_flag=True,
    help="Don't preview or ask. Files edited after the turn are still left alone.",
)
@click.option("--force", is_flag=True, help="Overwrite files that were edited after the turn.")
@click.option(
    "--keep", is_flag=True, help="Keep files edited after the turn, and count the undo as finished."
)
@click.option("--uncertain", is_flag=True, help="Also take back the changes that may not be Otto's.")
@click.option("-w", "--workspace", type=FOLDER, metavar="PATH", help="The session's folder. [default: .]")
@click.option(
    "--add-dir", type=FOLDER, metavar="PATH", multiple=True, help="Restore files in this folder too."
)
@json_flag
def undo(session: str, redo: bool, yes: bool, as_json: bool, **flags: Any) -> None:
    """Take back the file changes of a session's last turn.

    The default is this workspace's latest session. Run it again to go further back. With no terminal and
    no --yes, it only shows a preview. The exit code is 3 if something could not be restored.
    """
    conflicts = _conflict_policy(force=flags["force"], uncertain=flags["uncertain"], keep=flags["keep"])

    from otto.cli.undo import UndoCommand
    from otto.core.options import Options

    options = Options(
        workspace=flags["workspace"] or current_folder(),
        workspace_chosen=bool(flags["workspace"]),
        extra_folders=flags["add_dir"],
        resume=session,
    )
    command = UndoCommand("redo" if redo else "undo", yes=yes, conflicts=conflicts, as_json=as_json)
    sys.exit(command.run(options))


def _conflict_policy(*, force: bool, uncertain: bool, keep: bool) -> "ConflictPolicy":
    if force and keep:
        raise click.UsageError("Give --force or --keep, not both.")
    if force:
        return "overwrite"
    if uncertain:
        return "uncertain"
    return "keep" if keep else None


otto.add_command(completion)


def main() -> None:
    """Run the command line, and exit with the command's exit code."""
    # Imports and session loading create many long-lived objects. With its default threshold, the garbage
    # collector would scan them again and again.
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
        sys.exit(_report_error(error))
    finally:
        # Otherwise the interpreter searches every object for reference cycles as it exits.
        gc.freeze()


def _report_error(error: Exception) -> int:
    """Print an error that no command handled, and return the exit code for it."""
    from otto.config.home import Home
    from otto.core.errors import ConfigError, OttoError
    from otto.core.text import printable
    from otto.storage import crash_log

    if isinstance(error, OttoError):
        message = str(error)
    else:
        message = crash_log.report(error, Home.locate(os.environ).logs)
    try:
        print(end="", flush=True)
    except OSError as write_error:
        # Python flushes stdout again at exit, and would print the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        message = f"stdout can't be written ({write_error.strerror}). Send it somewhere else."
    click.echo(f"otto: {printable(message)}", err=True)
    return 2 if isinstance(error, ConfigError) else 1
