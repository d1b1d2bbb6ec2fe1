"""The registry's commands that make sense in an editor. Sessions and themes are the editor's own."""

import asyncio
import io
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from acp import schema

from otto.commands import session_actions
from otto.commands.registry import COMMANDS, Command
from otto.core.errors import OttoError
from otto.core.modes import MODES
from otto.core.text import escape_markdown, listing, one_line
from otto.presentation import receipts
from otto.presentation.wording import code_block
from otto.runtime import undo

if TYPE_CHECKING:
    from otto.servers.acp.conversation import Conversation

_WIDTH = 72
_MOST_ROWS = 200


def offered(own: Sequence[Command]) -> list[schema.AvailableCommand]:
    usable = (command for command in (*COMMANDS, *own) if command.prompt or command.name in _ACTIONS)
    return [
        schema.AvailableCommand.model_validate(
            {
                "name": command.name,
                "description": one_line(_DOES.get(command.name, command.description), 300),
                "input": {"hint": one_line(command.argument_hint)} if command.argument_hint else None,
            }
        )
        for command in usable
    ]


async def run(talk: "Conversation", name: str, argument: str) -> None:
    """A mistake is answered in the conversation, as clients take an error for a broken agent."""
    try:
        if name not in _ACTIONS:
            raise OttoError(
                f"/{name} works only in Otto's own chat: run `otto`. /help lists what works here."
            )
        talk.channel.send_message(await _ACTIONS[name](talk, name, argument))
    except OttoError as error:
        talk.channel.send_message(escape_markdown(str(error)))


def _bullets(rows: Iterable[str], otherwise: str = "") -> str:
    return "\n".join(f"- {escape_markdown(row)}" for row in rows) or otherwise


def _drawn(drawing: Any) -> str:
    from rich.console import Console

    Console(file=(out := io.StringIO()), width=_WIDTH, color_system=None).print(drawing)
    return code_block(out.getvalue())


async def _help(talk: "Conversation", name: str, argument: str) -> str:
    rows = [f"/{one.name}: {one.description}" for one in offered(talk.session.extensions.commands())]
    return _bullets([*rows, "!COMMAND: run it in the shell, and add its output to the conversation"])


async def _setting(talk: "Conversation", name: str, value: str) -> str:
    if value:
        return escape_markdown(await talk.settings.change(name, value))
    if name == "model":
        await talk.settings.list_models()
    option = next(option for option in talk.settings.options() if option.id == name)
    return _bullets(one.value + " (now)" * (one.value == option.current_value) for one in option.options)


async def _mode(talk: "Conversation", name: str, mode: str) -> str:
    if not mode:
        return _bullets(one + " (now)" * (one == talk.session.mode) for one in MODES)
    talk.session.set_mode(mode.lower(), lambda event: None)
    return f"Mode: {talk.session.mode}"


async def _btw(talk: "Conversation", name: str, question: str) -> str:
    return await session_actions.ask_side_question(talk.session, question, lambda text: None)


async def _receipt(talk: "Conversation", name: str, argument: str) -> str:
    ends = (event for event in reversed(talk.session.replay()) if event["type"] in ("turn_end", "receipt"))
    end = next(filter(receipts.has_receipt, ends), None)
    return code_block(receipts.as_markdown(end), "markdown") if end else "No turn here has a receipt yet."


async def _usage(talk: "Conversation", name: str, argument: str) -> str:
    from otto.presentation.usage import draw_usage, usage_report

    ledger = session_actions.session_router(talk.session).gateway.ledger
    report = usage_report(ledger, {}, talk.session.log.id)
    return _drawn(draw_usage(report, "This session", _WIDTH, groups=("model", "seat")))


async def _context(talk: "Conversation", name: str, argument: str) -> str:
    from otto.presentation.context import context_report, draw_context

    if not (path := tuple(talk.session.log.entries)):
        return "The context is empty."
    router = session_actions.session_router(talk.session)
    model = (await router.fill_seat("reason")).models[0]
    report = await asyncio.to_thread(context_report, path, str(model), router.window(model))
    return _drawn(draw_context(report, "cyan"))


async def _route(talk: "Conversation", name: str, argument: str) -> str:
    from rich.console import Group

    from otto.config.routes import SEATS
    from otto.presentation.routes import draw_seat, seat_row

    router = session_actions.session_router(talk.session)
    return _drawn(Group(*(draw_seat(seat_row(router, seat), brief=True) for seat in SEATS)))


async def _compact(talk: "Conversation", name: str, argument: str) -> str:
    return "" if await talk.session.compact(talk.emit) else "Nothing was compacted."


async def _undo(talk: "Conversation", name: str, argument: str) -> str:
    proposal = await undo.preview_undo(talk.session, "undo" if name == "undo" else "redo")
    if not proposal:
        return f"There is nothing to {name}."
    rows = [
        " ".join(undo.describe_step(step)) + f" ({step.reason})" * bool(step.conflict)
        for step in proposal.steps
    ]
    # What the person must not overlook comes first.
    rows = [row for _, row in sorted(zip(proposal.steps, rows, strict=True), key=lambda p: not p[0].conflict)]
    rows[_MOST_ROWS:] = [f"and {len(rows) - _MOST_ROWS:,} more"] * (len(rows) > _MOST_ROWS)
    choices: dict[str, tuple[str, schema.PermissionOptionKind]] = {
        key: (label, "allow_once") for key, label in proposal.choices().items()
    }
    about = "\n".join([*rows, *proposal.warnings, "", undo.NEVER_COVERED])
    chosen = await talk.asker.confirm(f"{proposal.title}?", about, choices | {"no": ("No", "reject_once")})
    if not chosen:
        return "Nothing was changed."
    conflicts = undo.CONFLICTS_BY_CHOICE[chosen]
    # Once files are being restored, a stop would only leave them half done.
    done = await asyncio.shield(undo.apply_undo(talk.session, proposal, conflicts, talk.emit))
    return _bullets(f"{file['path']}: {file['reason']}" for file in done["skipped"][:_MOST_ROWS])


async def _export(talk: "Conversation", name: str, file: str) -> str:
    return escape_markdown(f"Saved {session_actions.export_session(talk.session, file)}")


async def _skills(talk: "Conversation", name: str, argument: str) -> str:
    skills = talk.session.extensions.skills()
    rows = [f"{skill.name}: {one_line(skill.description)}" for skill in skills.found]
    return _bullets([*rows, *skills.warnings], "No skills were found.")


async def _mcp(talk: "Conversation", name: str, argument: str) -> str:
    warnings = talk.session.extensions.start()
    rows = (
        f"{one.name}: {one.state}. {one.error or listing(one.tools, 20)}"
        for one in talk.session.extensions.server_states()
    )
    return _bullets([*rows, *warnings], "No MCP servers are set up.")


async def _trust(talk: "Conversation", name: str, argument: str) -> str:
    return "" if await talk.offer_trust() else "Nothing in this folder is waiting to be trusted."


_DOES = {"help": "the commands that work here", "receipt": "the last one, as Markdown to copy"}
_ACTIONS: dict[str, Callable[["Conversation", str, str], Awaitable[str]]] = {
    "help": _help,
    "model": _setting,
    "effort": _setting,
    "permissions": _setting,
    "mode": _mode,
    "btw": _btw,
    "receipt": _receipt,
    "route": _route,
    "usage": _usage,
    "context": _context,
    "compact": _compact,
    "undo": _undo,
    "redo": _undo,
    "export": _export,
    "skills": _skills,
    "mcp": _mcp,
    "trust": _trust,
}
