"""The eight `phone_*` tools, with which the model reads and operates a phone. `phone_tools` builds them."""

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
from otto.core.tools import AgentTool, Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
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
    """The JSON Schema of an object that has these properties and no others."""
    properties = {**required, **(optional or {})}
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


def _one_of(*names: str) -> Json:
    return {"type": "string", "enum": list(names)}


class PhoneTool(AgentTool):
    """Base class for a phone tool.

    It runs one call at a time, and turns a refused action (`NeedsUser` or `ScreenChanged`) into a result.
    """

    essential = True
    call_effect = Effect.WORKSPACE
    # The name of the argument that says what a call acts on.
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
    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        """Do the tool's work, while the session's lock is held."""

    async def with_new_screen(self, done: str, context: ToolContext) -> ToolOutput:
        """A result that says what was done, and then shows the screen as it is now."""
        try:
            return self.session.show(await self.session.read_screen(), context.limit, done)
        except ToolError as error:
            # This is not reported as a failure, or the model would repeat an action that has been done.
            return ToolOutput(f"{done}\nThe screen couldn't be read afterwards: {error}", summary=done)


class PhoneScreen(PhoneTool):
    """Shows the model the screen as numbered elements."""

    spec = ToolSpec(
        "phone_screen", "Read the phone's screen as numbered elements.", _schema({}, {"skip": _WHOLE_NUMBER})
    )
    call_effect = Effect.READ

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        state = await self.session.read_screen()
        return self.session.show(state, context.limit, start=int(arguments.get("skip", 0)))


class PhoneLook(PhoneTool):
    """Asks the vision seat about a screenshot, for what the accessibility tree doesn't show."""

    spec = ToolSpec(
        "phone_look",
        "Have a vision model answer a question about the phone's screen.",
        _schema({}, {"question": {"type": "string", "maxLength": MAX_TYPED_CHARS}}),
    )
    call_effect = Effect.READ
    target_argument = "question"
    seat = vision.SEAT

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        question = (
            arguments.get("question", "").strip() or "Describe this screen, and where its controls are."
        )
        answer = without_cards(await vision.ask_about_screen(self.session, context, question))
        return ToolOutput(answer, summary=one_line(answer, 60))


class PhoneAct(PhoneTool):
    """Taps, types, swipes or presses a key. It refuses anything that can't be undone."""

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
        action = arguments.get("action", "tap")
        if action == "type":
            return f"type {quoted(arguments.get('text', ''), 80)}"
        if action == "press":
            return f"press {arguments.get('key', '')}".strip()
        if action != "tap":
            return f"{action} {arguments.get('direction', '')}".strip()
        if "element" in arguments:
            return f"tap {self._describe_element(arguments['element'])}"
        if arguments.get("label"):
            return f"tap {quoted(arguments['label'], 80)}"
        return f"tap {arguments.get('x', '')},{arguments.get('y', '')}"

    def _describe_element(self, number: int) -> str:
        """An element's quoted name, or its number if it has no name or the screen is sensitive."""
        shown = self.session.last_shown
        item = shown.items.get(number) if shown and not shown.guard.sensitive_reason else None
        return quoted(item.name, 80) if item and item.name else str(number)

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        action = PhoneAction(
            self.session, arguments, commit=self.call_effect is Effect.IRREVERSIBLE, secrets=context.secrets
        )
        return await self.with_new_screen(await action.perform(), context)


class PhoneCommit(PhoneAct):
    """Does an action that can't be undone, such as Send or Delete. It still never pays."""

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
        """The action and the screen, so that the user sees what would be sent or deleted.

        It raises if the action would be refused anyway, as a payment is, so that the user isn't asked in
        vain.
        """
        shown = self.session.last_shown
        if not shown:
            raise ToolError("Not done: you haven't seen the screen. Call phone_screen first.")
        try:
            # `ScreenChanged` is ignored here. The call raises it again when it runs, and then the model is
            # also shown the screen.
            with suppress(ScreenChanged):
                PhoneAction(self.session, arguments, commit=True).check(shown)
        except NeedsUser as stop:
            output = stop.as_output()
            raise ToolError(f"{output.summary}\n{output.text}") from None
        return Preview(f"{self.target(arguments)}\n\n{render_screen(shown.guard, shown.items, 4000)}", "text")


class PhoneOpen(PhoneTool):
    """Opens an installed app."""

    spec = ToolSpec("phone_open", "Open an app, by its name or package. No links.", _schema({"app": _NAME}))
    target_argument = "app"

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        return await self.with_new_screen(await apps.open_app(self.session, arguments["app"]), context)


class PhoneApps(PhoneTool):
    """Lists the installed apps."""

    spec = ToolSpec(
        "phone_apps",
        "List the phone's apps, or those that match a query.",
        _schema({}, {"query": {"type": "string", "maxLength": 300}}),
    )
    call_effect = Effect.READ
    target_argument = "query"

    async def run_on_phone(self, arguments: Json, context: ToolContext) -> ToolOutput:
        found = await apps.find_apps(self.session, arguments.get("query", ""))
        rows = [apps.describe_app(app) for app in found[:MAX_LISTED_APPS]]
        if len(found) > MAX_LISTED_APPS:
            rows.append(f"{len(found) - MAX_LISTED_APPS:,} more: give a query.")
        return ToolOutput("\n".join(rows) or "No app matches.", summary=plural(len(found), "app"))


class PhoneSettings(PhoneTool):
    """Opens one of the phone's settings pages."""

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
    """Installs a free app. The user approves each package separately."""

    spec = ToolSpec("phone_install", "Install a free app from the store.", _schema({"package": _NAME}))
    call_effect = Effect.IRREVERSIBLE
    target_argument = "package"

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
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


def phone_tools(backend: PhoneBackend) -> list[AgentTool]:
    """The phone tools for one session. They share a `PhoneSession`, which remembers the last screen."""
    session = PhoneSession(backend)
    return [tool_class(session) for tool_class in _TOOL_CLASSES]
