"""The commands that stay in the session. Each is the method of its name."""

import asyncio
import base64
from collections.abc import Mapping
from contextlib import suppress

from otto.commands import session_actions
from otto.config.routes import SEATS
from otto.config.settings import save_theme
from otto.core.errors import ConfigError
from otto.core.modes import MODES
from otto.core.options import PERMISSIONS
from otto.core.steps import current_criteria
from otto.core.text import listing, one_line, plural, printable
from otto.lessons import LessonStore
from otto.presentation import lessons, receipts
from otto.presentation.context import context_report, draw_context
from otto.presentation.routes import draw_seat, seat_row
from otto.presentation.usage import draw_usage, usage_report
from otto.repl.chat import Chat
from otto.repl.printer import THEMES
from otto.repl.session_switching import SessionSwitcher
from otto.routing.router import ASSUMED_WINDOW

_KEYS = {
    "Enter": "sends; during a turn, queues",
    "\\ then Enter": "a new line",
    "@PATH": "attaches a file, a folder's listing or an image",
    "!COMMAND": "runs it, and adds the output to the conversation",
    "Ctrl+C": "stops the turn",
    "Ctrl+D": "quits",
}
_EDITING_KEYS = {
    "Ctrl+J, Alt+Enter": "a new line",
    "Ctrl+S": "steers: the model gets it at its next step",
    "Tab": "completes a command or a path",
    "Up, Ctrl+R": "edits what is queued, or goes through the history; searches it",
    "Ctrl+G": "writes the message in $EDITOR",
}
_MODELS_LISTED = 60


class Errands:
    def __init__(self, chat: Chat, visits: SessionSwitcher) -> None:
        self._chat, self._page, self._visits = chat, chat.page, visits

    async def help(self, argument: str) -> None:
        rows = {
            f"/{command.name} {command.argument_hint}": command.description
            for command in self._chat.menu.commands
        }
        rows |= _KEYS | ({} if self._page.plain else _EDITING_KEYS)
        self._page.print_lines(f"{one_line(name):<22} {one_line(does)}" for name, does in rows.items())

    async def quit(self, argument: str) -> None:
        self._chat.quit()

    async def setup(self, argument: str) -> None:
        from otto.repl.setup import set_up

        await set_up(self._chat)
        if problem := self._visits.name_model():
            raise problem

    async def model(self, argument: str) -> None:
        session = self._chat.session
        if not argument:
            names = await session_actions.list_models(session)
            if more := len(names[_MODELS_LISTED:]):
                self._page.print_text(f"{more:,} more are not listed. Part of a name will do: /model NAME")
            choices = dict.fromkeys([session_actions.AUTO, *names[:_MODELS_LISTED]], "")
            argument = await self._one_of(
                "Model", choices, str(session.options.model or session_actions.AUTO)
            )
        if argument:
            self._page.print_text(await session_actions.use_model(session, argument))
            self._visits.name_model()

    async def effort(self, argument: str) -> None:
        session, levels = self._chat.session, dict.fromkeys(session_actions.EFFORTS, "")
        if level := argument or await self._one_of(
            "Effort", levels, session.options.effort or session_actions.AUTO
        ):
            self._page.print_text(session_actions.use_effort(session, level))

    async def mode(self, argument: str) -> None:
        session, modes = self._chat.session, {name: mode.description for name, mode in MODES.items()}
        if name := argument.lower() or await self._one_of("Mode", modes, session.mode):
            session.set_mode(name, lambda event: None)
            self._page.print_text(f"Mode: {name}")

    async def permissions(self, argument: str) -> None:
        session, modes = self._chat.session, {str(name): does for name, does in PERMISSIONS.items()}
        if not argument and (rules := session.permissions.saved_rules()):
            self._page.print_lines(
                ["Rules, which `otto permissions` changes:", *(f"  {rule}" for rule in rules)]
            )
        if name := argument.lower() or await self._one_of("Permissions", modes, session.permission_mode):
            if not (mode := next((mode for mode in PERMISSIONS if mode == name), None)):
                raise ConfigError(f"There is no mode '{one_line(name, 40)}'. Use one of: {', '.join(modes)}.")
            session.set_permission_mode(mode)
            self._page.print_text(f"{mode}: {PERMISSIONS[mode]}")

    async def theme(self, argument: str) -> None:
        if name := argument.lower() or await self._one_of(
            "Theme", dict.fromkeys(THEMES, ""), self._page.theme
        ):
            if not (theme := next((theme for theme in THEMES if name in (theme, theme[5:])), None)):
                raise ConfigError(f"This prompt has {' and '.join(THEMES)}. The full-screen chat has more.")
            save_theme(self._chat.runtime.home, theme)
            self._page.theme = theme
            self._page.print_text(f"The theme is {theme}.")

    async def btw(self, argument: str) -> None:
        chat = self._chat

        def show(so_far: str) -> None:
            chat.transcript.show_live_text(so_far)
            chat.keyboard.refresh()

        try:
            answer = await session_actions.ask_side_question(chat.session, argument, show)
        finally:
            show("")
        self._page.print_text("Aside, and not in the history:", "dim")
        chat.transcript.print_markdown(answer)
        self._page.print_gap()

    async def criteria(self, argument: str) -> None:
        chat = self._chat
        if not chat.busy:
            raise ConfigError("Criteria can be edited while a turn runs.")
        async with chat.asker.floor:
            self._page.print_text("Done means:", "bold")
            now = current_criteria(chat.session.log.entries)
            self._page.print_lines(f"  - {point}" for point in (now["criteria"] if now else ()))
            self._page.print_text(
                "Type the criteria that replace these, one a line. An empty line ends them."
            )
            points: list[str] = []
            while typed := await chat.keyboard.read("- ", guarded=False):
                points += filter(str.strip, typed.splitlines())
        if points and chat.busy:
            chat.session.edit_criteria(points)
        elif points:
            chat.keyboard.put_back("\n- ".join(["Done means:", *points]))

    async def receipt(self, argument: str) -> None:
        if not (end := self._chat.transcript.last_receipt):
            raise ConfigError("There is no receipt yet.")
        await self._copy(receipts.as_markdown(end), "the receipt")

    async def copy(self, argument: str) -> None:
        if not (answer := self._chat.transcript.last_answer):
            raise ConfigError("There is no answer to copy yet.")
        await self._copy(printable(answer), "the last answer")

    async def export(self, argument: str) -> None:
        self._page.print_text(f"Saved {session_actions.export_session(self._chat.session, argument)}")

    async def route(self, argument: str) -> None:
        router = session_actions.session_router(self._chat.session)
        await router.refresh_listings(router.require_endpoint("reason").unlisted)
        for seat in SEATS:
            self._page.print_drawing(draw_seat(seat_row(router, seat), brief=True))

    async def usage(self, argument: str) -> None:
        log = self._chat.session.log
        report = usage_report(self._chat.runtime.gateway.ledger, {log.id: log.title}, log.id)
        self._page.print_drawing(draw_usage(report, "This session", min(self._page.width, 110)))

    async def context(self, argument: str) -> None:
        router = session_actions.session_router(self._chat.session)
        model = next(iter(router.require_endpoint("reason").models), None)
        window = router.window(model) if model else ASSUMED_WINDOW
        report = context_report(self._chat.session.log.entries, str(model or ""), window)
        self._page.print_drawing(draw_context(report, "cyan"))

    async def compact(self, argument: str) -> None:
        async def compact() -> None:
            if not await self._chat.session.compact(self._chat.apply):
                self._page.print_text("Nothing was compacted.")

        self._chat.work(compact(), "Compacting")

    async def jobs(self, argument: str) -> None:
        chat = self._chat
        if not chat.status.jobs:
            self._page.print_text("No background command is running.")
            return
        async with chat.asker.floor:
            job = await chat.asker.choose("These end with the session. Stop one now?", dict(chat.status.jobs))
        if job is not None:
            await chat.session.stop_job(job)
            self._page.print_text("Stopped it.")

    async def lessons(self, argument: str) -> None:
        runtime = self._chat.runtime
        bank = LessonStore(runtime.home.lessons, runtime.config.settings.lessons)
        rows = [f"{lesson.id}  {lessons.lesson_text(lesson)}" for lesson in bank.lessons()[::-1]]
        closing = (
            "`otto lessons` deletes and exports them."
            if rows
            else f"No lessons yet. {lessons.NO_LESSONS_HINT}"
        )
        self._page.print_lines(filter(None, [*rows, closing, lessons.access_note(bank)]))

    async def skills(self, argument: str) -> None:
        skills = self._chat.session.extensions.skills()
        rows = [f"{one_line(skill.name)}: {one_line(skill.description, 300)}" for skill in skills.found]
        none = f"No skills yet. Put one in {self._chat.runtime.home.path / 'skills' / 'NAME' / 'SKILL.md'}."
        self._page.print_lines([*(rows or [none]), *(f"! {warning}" for warning in skills.warnings)])

    async def mcp(self, argument: str) -> None:
        chat, extras = self._chat, self._chat.session.extensions
        servers = extras.server_states()
        for server in servers:
            tools = (
                f"{plural(len(server.tools), 'tool')}: {listing(server.tools, 50)}" if server.tools else ""
            )
            self._page.print_text(f"{one_line(server.name)} ({server.state}) {server.error or tools}".strip())
        if extras.untrusted_executables():
            self._page.print_text("This folder's servers and hooks are off until you /trust them.")
        elif not servers:
            self._page.print_text(f"No MCP servers. Add [mcp.NAME] to {chat.runtime.home.config_file}.")
        if failed := {server.name: server.name for server in servers if server.state == "failed"}:
            async with chat.asker.floor:
                if name := await chat.asker.choose("Start one again?", failed):
                    extras.restart_server(name)

    async def _one_of(self, title: str, choices: Mapping[str, str], now: str) -> str:
        labels = {
            name: f"{name}{' (now)' * (name == now)}{does and f': {does}'}" for name, does in choices.items()
        }
        async with self._chat.asker.floor:
            return await self._chat.asker.choose(title, labels) or ""

    async def _copy(self, text: str, what: str) -> None:
        """OSC 52 crosses SSH, and nothing says whether the terminal took it."""
        import pyperclip

        if not self._page.plain:
            self._page.write(f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\a")
        with suppress(pyperclip.PyperclipException, OSError):
            await asyncio.to_thread(pyperclip.copy, text)
            self._page.print_text(f"Copied {what}.")
            return
        if self._page.plain:
            self._page.print_text(f"There is no clipboard here, so this is {what}:\n{text}")
        else:
            self._page.print_text(f"Sent {what} to the terminal's clipboard.")
