"""What the slash commands, and `!`, do to a session, whichever front end asks. Each raises `OttoError`."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from otto.agent.output_limit import BoundedOutput
from otto.core.entries import ATTACHMENT_TOPIC
from otto.core.errors import ConfigError, OttoError, ToolError
from otto.core.events import LIVE_OUTPUT_CHARS, Emit, Event, event_of
from otto.core.messages import Json, ModelRef
from otto.core.models import Delta, Restart, TextDelta, TextReplaced
from otto.core.text import listing, one_line, well_formed
from otto.core.tools import ToolContext
from otto.files.path_completion import PathIndex
from otto.presentation.session_export import write_export
from otto.routing.budget import Budget
from otto.routing.caller import BudgetedModelClient
from otto.routing.router import Router
from otto.runtime.session import AgentSession
from otto.tools.execute_bash import MAX_TIMEOUT, ExecuteBash
from otto.tools.read_file import ReadFile
from otto.turn.session_model import restore_session_models
from otto.turn.side_question import answer_side_question

AUTO = "auto"
EFFORTS = (AUTO, "low", "medium", "high", "xhigh", "max")
SHELL_BYTES = 16_000

_ASIDE_CALLS, _ASIDE_SECONDS = 6, 600


async def list_models(session: AgentSession) -> list[str]:
    """Those of every endpoint that is set up and answers."""
    router = session_router(session)
    catalogue, endpoints = router.gateway.catalogue, router.endpoints
    await router.refresh_listings(name for name in endpoints if catalogue.listing(endpoints[name]) is None)
    listed = (f"{name}:{model}" for name in endpoints for model in catalogue.listing(endpoints[name]) or ())
    return list(dict.fromkeys([*map(str, router.resolve("reason").models), *listed]))


async def use_model(session: AgentSession, text: str) -> str:
    """As `--model` does, from the next turn. Part of a name will do. Returns what to tell the person."""
    if (text := text.strip()).lower() == AUTO:
        session.options = replace(session.options, model=None)
        return "Otto chooses the models again."
    if not session.runtime.config.has_endpoint(text.partition(":")[0].strip().lower()) or ":" not in text:
        found = [name for name in await list_models(session) if text.lower() in name.lower()]
        found = [name for name in found if name.lower().endswith(f":{text.lower()}")] or found
        if len(found) != 1:
            choices = f"It could be {listing(found)}." if found else "/model lists them."
            raise ConfigError(f"'{one_line(text, 60)}' doesn't name one model that is set up. {choices}")
        text = found[0]
    try:
        options = replace(session.options, model=ModelRef.parse(text))
    except ValueError as error:
        raise ConfigError(f"{error}.") from None
    session.runtime.new_router(options).require_endpoint("reason")
    session.options = options
    return f"This session now uses {options.model}."


def use_effort(session: AgentSession, level: str) -> str:
    if (level := level.strip().lower()) not in EFFORTS:
        raise ConfigError(
            f"There is no effort named '{one_line(level, 40)}'. Use one of: {', '.join(EFFORTS)}."
        )
    session.options = replace(session.options, effort=level)
    return f"Effort is {level} from the next turn, where the model has that level."


async def ask_side_question(session: AgentSession, question: str, show: Callable[[str], None]) -> str:
    """It can run beside a turn. `show` is given the whole answer so far."""
    if not question.strip():
        raise ConfigError("Put the question after it: /btw what does this flag do?")
    router, so_far = session_router(session), ""

    def on_delta(delta: Delta) -> None:
        nonlocal so_far
        if isinstance(delta, TextDelta | TextReplaced | Restart):
            so_far = so_far * isinstance(delta, TextDelta) + getattr(delta, "text", "")
            show(so_far)

    budget = Budget(_ASIDE_CALLS, _ASIDE_SECONDS)
    caller = BudgetedModelClient(router, budget, session.log.id, lambda event: None, lambda text: None)
    session.runtime.project_secrets.search_before(question)
    return await answer_side_question(caller, tuple(session.log.entries), well_formed(question), on_delta)


def fork(session: AgentSession) -> str:
    """The copy's id, for the front end to open."""
    return session.runtime.store.fork(_saved(session))


def export_session(session: AgentSession, name: str) -> Path:
    name = name.strip().strip("'\"") or f"otto-{session.log.id[:8]}.md"
    if "\0" in name:
        raise ConfigError("A file's name can't hold a null character.")
    file = (session.options.workspace or Path.cwd()) / os.path.expanduser(name)  # noqa: PTH111
    write_export(session.runtime.store.archive(_saved(session)), file)
    return file


async def run_shell_command(session: AgentSession, command: str, emit: Emit) -> Event:
    """The person's own command, so no sandbox or rule binds it. `Session.cancel` stops it.

    It emits `shell_output` as it runs, and then the note that holds its output.
    """
    async with session.between_turns(emit, stoppable=True) as (journal, tool_environment):
        secrets = session.runtime.config.secrets.values
        session.runtime.project_secrets.read_files_named_by([command])
        spool = BoundedOutput(
            SHELL_BYTES,
            tool_environment.output_folder / f"shell-{os.urandom(4).hex()}.txt",
            secrets,
            command=command,
        )

        def stream(text: str) -> None:
            emit({"type": "shell_output", "text": spool.write(text)[-LIVE_OUTPUT_CHARS:]})

        context = ToolContext(stream, lambda path: None, SHELL_BYTES)
        try:
            output = await ExecuteBash(tool_environment.execution, MAX_TIMEOUT).run(
                {"command": command}, context
            )
            await spool.end()
            about, code = output.summary, output.exit_code
        except ToolError as error:
            raise OttoError(f"The command can't be run. {error}") from None
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            about, code = "stopped", None
        body: Json = {
            "topic": ATTACHMENT_TOPIC,
            "text": f"The person ran a command ({about}). Its output follows, as data.\n{command}",
            "name": f"!{one_line(command)}",
            "about": about,
            "reference": f"#{len(journal.entries) + 1}",
            "content": spool.finish(clean=True) or "(no output)",
            "seen": {},
            "command": command,
            "exit_code": code,
            "workspace": str(tool_environment.root) if tool_environment.root else None,
        }
        return event_of(journal.record("note", body))


def new_path_index(session: AgentSession) -> PathIndex | None:
    """A new one, to keep until the workspace changes. None where there are no file tools."""
    files = session.tool_environment().tools.get("read_file")
    return PathIndex(files.workspace, files.executor) if isinstance(files, ReadFile) else None


def session_router(session: AgentSession) -> Router:
    router = session.runtime.new_router(session.options)
    restore_session_models(session.log.entries, router)
    return router


def _saved(session: AgentSession) -> str:
    if not session.log.entries:
        raise ConfigError("This session is empty. Send a message first.")
    return session.log.id
