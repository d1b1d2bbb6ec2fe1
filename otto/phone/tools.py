"""The eight phone tools."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, plural
from otto.core.tools import Effect, PermissionNeeds, Preview, Tool, ToolContext, ToolOutput
from otto.phone import apps, vision
from otto.phone.actions import DIRECTIONS, PhoneAction
from otto.phone.backend import KEYS, SETTINGS_PAGES, PhoneBackend
from otto.phone.screen_text import quoted, render_screen
from otto.phone.secret_detection import without_cards
from otto.phone.session import NeedsUser, PhoneSession, ScreenChanged

MAX_TYPED_CHARS = 1000
MAX_LISTED_APPS = 200

_NAME = {"type": "string", "minLength": 1, "maxLength": 300}
_WHOLE_NUMBER: Json = {"type": "integer", "minimum": 0}
_TARGET_ARGUMENTS: dict[str, Json] = {
    "element": {"type": "integer", "description": "Its number on the screen"},
    "label": {"type": "string", "maxLength": 300, "description": "Or its whole label"},
    "x": _WHOLE_NUMBER,
    "y": _WHOLE_NUMBER,
    "direction": {"type": "string", "enum": list(DIRECTIONS), "description": "Of the finger: up scrolls on"},
}


def _schema(required: Mapping[str, Json], optional: Mapping[str, Json] | None = None) -> Json:
    properties = {**required, **(optional or {})}
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


def _one_of(*names: str) -> Json:
    return {"type": "string", "enum": list(names)}


class PhoneTool(Tool):
    essential = True
    call_effect = Effect.WORKSPACE
    # The argument that it acts on.
    target_argument = ""

    def __init__(self, session: PhoneSession) -> None:
        self.session = session
        self.guidance = files("otto.phone").joinpath("guidance.md").read_text(encoding="utf-8").strip()

    def effect(self, arguments: Json) -> Effect:
        return self.call_effect

    def target(self, arguments: Json) -> str:
        return one_line(arguments.get(self.target_argument, ""))

    def writes(self, arguments: Json) -> Sequence[Path]:
        return ()

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        async with self.session.lock:
            try:
                return await self.run_on_phone(arguments, context)
            except NeedsUser as stop:
                return stop.as_output()
            except ScreenChanged as error:
                shown = await self.with_new_screen(str(error), context)
                return replace(shown, ok=False, summary=one_line(str(error), 120))

    @abstractmethod
    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput: ...

    async def with_new_screen(self, done: str, context: ToolContext) -> ToolOutput:
        try:
            return self.session.show(await self.session.read_screen(), context.limit, done)
        except ToolError as error:
            # As a failure, it would be done again.
            return ToolOutput(f"{done}\nThe screen couldn't be read afterwards: {error}", summary=done)


class PhoneScreen(PhoneTool):
    spec = ToolSpec(
        "phone_screen", "Read the phone's screen as numbered elements.", _schema({}, {"skip": _WHOLE_NUMBER})
    )
    call_effect = Effect.READ

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        return self.session.show(
            await self.session.read_screen(), context.limit, start=int(arguments.get("skip", 0))
        )


class PhoneLook(PhoneTool):
    spec = ToolSpec(
        "phone_look",
        "Have a vision model answer a question about the phone's screen.",
        _schema({}, {"question": {"type": "string", "maxLength": MAX_TYPED_CHARS}}),
    )
    call_effect, target_argument, seat = Effect.READ, "question", vision.SEAT

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        question = (
            arguments.get("question", "").strip() or "Describe this screen, and where its controls are."
        )
        answer = without_cards(await vision.ask_about_screen(self.session, context, question))
        return ToolOutput(answer, summary=one_line(answer, 60))


class PhoneAct(PhoneTool):
    spec = ToolSpec(
        "phone_act",
        "Tap, type one line into a field, swipe, or press a key. Returns the new screen.",
        _schema(
            {"action": _one_of("tap", "type", "swipe", "press")},
            _TARGET_ARGUMENTS
            | {"text": {"type": "string", "maxLength": MAX_TYPED_CHARS}, "key": _one_of(*KEYS)},
        ),
    )

    def target(self, arguments: Json) -> str:
        action, shown = arguments.get("action", "tap"), self.session.last_shown
        if action == "type":
            return f"type {quoted(arguments.get('text', ''), 80)}"
        if action != "tap":
            return f"{action} {arguments.get('key' if action == 'press' else 'direction', '')}".strip()
        if "element" in arguments:
            item = (
                shown.items.get(arguments["element"]) if shown and not shown.guard.sensitive_reason else None
            )
            return f"tap {quoted(item.name, 80) if item and item.name else arguments['element']}"
        if arguments.get("label"):
            return f"tap {quoted(arguments['label'], 80)}"
        return f"tap {arguments.get('x', '')},{arguments.get('y', '')}"

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        action = PhoneAction(
            self.session, arguments, self.call_effect is Effect.IRREVERSIBLE, context.secrets
        )
        return await self.with_new_screen(await action.perform(), context)


class PhoneCommit(PhoneAct):
    spec = ToolSpec(
        "phone_commit",
        "Tap, swipe or press enter where it can't be undone: Checkout, Send, Delete. It never pays.",
        _schema(
            {}, {"action": _one_of("tap", "swipe", "press")} | _TARGET_ARGUMENTS | {"key": _one_of("enter")}
        ),
    )
    call_effect = Effect.IRREVERSIBLE

    def target(self, arguments: Json) -> str:
        shown = self.session.last_shown
        return super().target(arguments) + (f" in {one_line(shown.app, 100)}" if shown else "")

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        """The person sees what would be sent or deleted, and isn't asked about what would be refused."""
        if not (shown := self.session.last_shown):
            raise ToolError("Not done: you haven't seen the screen. Call phone_screen first.")
        try:
            # Any other fault is found when it runs, which also shows the screen.
            with suppress(ScreenChanged):
                PhoneAction(self.session, arguments, commit=True).check(shown)
        except NeedsUser as stop:
            raise ToolError(f"{stop.as_output().summary}\n{stop.as_output().text}") from None
        return Preview(f"{self.target(arguments)}\n\n{render_screen(shown.guard, shown.items, 4000)}", "text")


class PhoneOpen(PhoneTool):
    spec = ToolSpec("phone_open", "Open an app, by its name or package. No links.", _schema({"app": _NAME}))
    target_argument = "app"

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        return await self.with_new_screen(await apps.open_app(self.session, arguments["app"]), context)


class PhoneApps(PhoneTool):
    spec = ToolSpec(
        "phone_apps",
        "List the phone's apps, or those that match a query.",
        _schema({}, {"query": {"type": "string", "maxLength": 300}}),
    )
    call_effect, target_argument = Effect.READ, "query"

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        found = await apps.find_apps(self.session, arguments.get("query", ""))
        rows = [apps.describe_app(app) for app in found[:MAX_LISTED_APPS]]
        if len(found) > MAX_LISTED_APPS:
            rows.append(f"{len(found) - MAX_LISTED_APPS:,} more: give a query.")
        return ToolOutput("\n".join(rows) or "No app matches.", summary=plural(len(found), "app"))


class PhoneSettings(PhoneTool):
    spec = ToolSpec(
        "phone_settings",
        "Open a page of the phone's settings, to change one with phone_act.",
        _schema({}, {"page": _one_of(*SETTINGS_PAGES)}),
    )
    target_argument = "page"

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        page = arguments.get("page", "main")
        await self.session.call_backend(self.session.backend.settings(page))
        return await self.with_new_screen(f"Opened the {page} settings.", context)


class PhoneInstall(PhoneTool):
    spec = ToolSpec("phone_install", "Install a free app from the store.", _schema({"package": _NAME}))
    call_effect, target_argument = Effect.IRREVERSIBLE, "package"

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        return (f"install {self.target(arguments)}",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        apps.check_package(arguments["package"])
        return Preview(f"Install {arguments['package']} from the store, if it is free.", "text")

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        return await self.with_new_screen(await apps.install_app(self.session, arguments["package"]), context)


_TOOL_CLASSES = (
    PhoneScreen,
    PhoneLook,
    PhoneAct,
    PhoneOpen,
    PhoneApps,
    PhoneSettings,
    PhoneInstall,
    PhoneCommit,
)


def phone_tools(backend: PhoneBackend) -> list[Tool]:
    """The phone tools for one session. They share a `PhoneSession`, which remembers the last screen."""
    session = PhoneSession(backend)
    return [tool_class(session) for tool_class in _TOOL_CLASSES]
