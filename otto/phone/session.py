"""What one session knows about its phone, and the checks that every action must pass."""

import asyncio
import re
from collections import deque
from collections.abc import Awaitable, Collection
from dataclasses import dataclass
from typing import TypeVar

from otto.core.errors import ToolError
from otto.core.text import one_line
from otto.core.tools import ToolOutput
from otto.phone import secret_detection
from otto.phone.backend import PhoneBackend, Screen
from otto.phone.keywords import fold
from otto.phone.layout import ScreenItem, build_layout
from otto.phone.payment_guard import PaymentGuard, Risk, RiskAssessment
from otto.phone.screen_text import ElementIds, render_screen

# A result's summary starts with this when the user must take over on the phone.
HANDED_OVER = "handed over"
# The time limit for one call to the backend.
ANSWER_SECONDS = 120

T = TypeVar("T")

# A link that isn't to the web. Typed into an address bar, it could run a script or open an app.
_APP_LINK = re.compile(r"javascript:|intent:\S|(?!https?:)[a-z][\w+.-]*://")
_HAND_OVER_ADVICE = (
    "Otto never pays and never enters a secret. Stop here and hand over: tell the person what is ready and "
    "what is left for them to do on the phone. Don't look for another way. You may press back or home."
)


class NeedsUser(ToolError):
    """The user must take the next step on the phone themselves. The message says why."""

    def as_output(self) -> ToolOutput:
        return ToolOutput(
            f"Not done: {self}. {_HAND_OVER_ADVICE}", ok=False, summary=f"{HANDED_OVER}: {self}"
        )


class ScreenChanged(ToolError):
    """The action doesn't fit the screen as it is now. The tool's result shows the model the new screen."""


@dataclass(frozen=True)
class ScreenState:
    """One reading of the screen.

    `guard` assesses the risk of an action on it. `items` is keyed by the numbers that the model is shown.
    """

    guard: PaymentGuard
    items: dict[int, ScreenItem]

    @property
    def app(self) -> str:
        return self.guard.layout.screen.app

    @property
    def content(self) -> list[str]:
        """The screen's text without any clock times, for telling whether it has changed."""
        texts = (f"{item.name} {item.element.text}" for item in self.items.values())
        return [self.app, *(re.sub(r"\d+:\d\d(?::\d\d)?", "", text) for text in texts)]


class PhoneSession:
    """The state that the phone tools share.

    Hold `lock` from reading the screen until the action on it is done, so that no other call changes the
    screen in between.
    """

    def __init__(self, backend: PhoneBackend) -> None:
        self.backend = backend
        self.lock = asyncio.Lock()
        # The screen that the model was last shown.
        self.last_shown: ScreenState | None = None
        self._element_ids = ElementIds()
        # Whether the last screen that could be read was a checkout or asked for a secret.
        self._after_checkout = False
        self._codes_seen: deque[str] = deque(maxlen=100)
        self._recent_digits = ""

    async def call_backend(self, call: Awaitable[T]) -> T:
        """Await a backend's method under a time limit.

        Any exception becomes a `ToolError`, because the backend is a host program's code and not Otto's.
        """
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await call
        except ToolError as error:
            raise ToolError(one_line(str(error), 600)) from None
        except TimeoutError:
            raise ToolError("The phone gave no answer in time. Read the screen before going on.") from None
        except Exception as error:
            raise ToolError(f"The phone failed: {type(error).__name__}: {one_line(str(error))}") from None

    async def read_screen(self) -> ScreenState:
        screen = await self.call_backend(self.backend.screen())
        guard, codes = await asyncio.to_thread(_analyse_screen, screen)
        if guard.layout.items:
            self._after_checkout = guard.is_checkout or bool(guard.sensitive_reason)
        self._codes_seen.extend(codes.difference(self._codes_seen))
        return ScreenState(guard, self._element_ids.assign(guard.layout))

    def show(self, state: ScreenState, limit: int, done: str = "", start: int = 0) -> ToolOutput:
        """A tool result that shows this screen to the model, after the sentence `done`."""
        self.last_shown = state
        guard = state.guard
        lines = [done] if done else []
        # A sensitive screen isn't shown at all, because it may hold a balance or part of a card number.
        hand_over_reason = guard.sensitive_reason
        if not hand_over_reason:
            lines.append(render_screen(guard, state.items, limit, start))
            if guard.is_payment_page:
                hand_over_reason = "this is the payment page"
        if not hand_over_reason:
            return ToolOutput("\n".join(lines), summary=one_line(state.app, 60))
        lines.append(f"{hand_over_reason.capitalize()}. {_HAND_OVER_ADVICE}")
        return ToolOutput("\n".join(lines), summary=f"{HANDED_OVER}: {hand_over_reason}")

    def require_allowed(self, state: ScreenState, assessment: RiskAssessment, *, commit: bool) -> None:
        """Raise unless an action with this risk may be done. `commit` is true for `phone_commit`."""
        if assessment.risk >= Risk.PAY:
            raise NeedsUser(assessment.reason)
        if assessment.risk is Risk.UNKNOWN:
            raise ScreenChanged(f"Not done: {assessment.reason}. Name an element of this screen.")
        if assessment.risk is Risk.COMMIT and not commit:
            raise ToolError(f"Not done: {assessment.reason}. If the person asked for that, use phone_commit.")
        self.require_readable(state)

    def require_readable(self, state: ScreenState) -> None:
        # Payment forms are often hidden from the accessibility tree, so an empty screen here may be one.
        if self._after_checkout and not state.guard.layout.items:
            raise NeedsUser("this screen can't be read, and it follows a checkout or a sign-in")

    def require_no_secret(self, text: str, field_text: str, secrets: Collection[str]) -> None:
        """Raise unless `text` is safe to type into a field that already holds `field_text`."""
        combined = field_text + text
        if _APP_LINK.match(fold(text)) or _APP_LINK.match(fold(combined)):
            raise ToolError(
                "Not typed: in an address bar, that link could act unseen. Only web links are typed."
            )
        # A number may be typed in pieces, into one field or across several.
        completes_secret = (
            (len(field_text) < 20 and secret_detection.is_secret(combined))
            or secret_detection.has_card(fold(field_text[-40:] + text[:40]))
            or secret_detection.has_card(fold(f"{self._recent_digits} {text}"))
        )
        codes = secret_detection.codes_in(f"{fold(text)} | {fold(combined)}")
        repeats_code = not codes.isdisjoint(self._codes_seen)
        has_key = any(key and key in text for key in secrets)
        if secret_detection.is_secret(text) or completes_secret or repeats_code or has_key:
            raise NeedsUser("that text looks like a card number, a code or another secret")

    def record_typed(self, text: str) -> None:
        """Remember digits that were typed, to notice a card number that is spread over several fields."""
        # Only text that looks like part of a card number is remembered. Otherwise a form full of dates and
        # amounts could be mistaken for a card number.
        if re.fullmatch(r"[\d -]{4,}", text):
            self._recent_digits = f"{self._recent_digits} {text}"[-40:]
        else:
            self._recent_digits = ""


def _analyse_screen(screen: Screen) -> tuple[PaymentGuard, set[str]]:
    """The screen's payment guard, and the one-time codes that it shows."""
    layout = build_layout(screen)
    return PaymentGuard(layout), secret_detection.codes_shown(layout)
