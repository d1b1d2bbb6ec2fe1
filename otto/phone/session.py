"""One session's hold on a phone. Every move is judged on a screen that was read just before it."""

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

HANDED_OVER = "handed over"
ANSWER_SECONDS = 120

T = TypeVar("T")

_APP_LINK = re.compile(r"javascript:|intent:\S|(?!https?:)[a-z][\w+.-]*://")
_HAND_OVER_ADVICE = (
    "Otto never pays and never enters a secret. Stop here and hand over: tell the person what is ready and "
    "what is left for them to do on the phone. Don't look for another way. You may press back or home."
)


class NeedsUser(ToolError):
    """The next step is the person's. Its message is the reason."""

    def as_output(self) -> ToolOutput:
        return ToolOutput(f"Not done: {self}. {_HAND_OVER_ADVICE}", False, f"{HANDED_OVER}: {self}")


class ScreenChanged(ToolError):
    """The screen is not the one that the model meant, so it is shown the new one."""


@dataclass(frozen=True)
class ScreenState:
    guard: PaymentGuard
    items: dict[int, ScreenItem]

    @property
    def app(self) -> str:
        return self.guard.layout.screen.app

    @property
    def content(self) -> list[str]:
        """What it says, but for clocks."""
        texts = (f"{item.name} {item.element.text}" for item in self.items.values())
        return [self.app, *(re.sub(r"\d+:\d\d(?::\d\d)?", "", text) for text in texts)]


class PhoneSession:
    """`shown` is the screen that the model was last told of. Hold `lock` from a reading to its move."""

    def __init__(self, backend: PhoneBackend) -> None:
        self.backend = backend
        self.lock = asyncio.Lock()
        self.last_shown: ScreenState | None = None
        self._element_ids = ElementIds()
        self._after_checkout = False
        self._codes_seen: deque[str] = deque(maxlen=100)
        self._recent_digits = ""

    async def call_backend(self, call: Awaitable[T]) -> T:
        """A backend is a host's code, and its failure is no bug of Otto's."""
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
        guard, codes = await asyncio.to_thread(
            _analyse_screen, await self.call_backend(self.backend.screen())
        )
        if guard.layout.items:
            self._after_checkout = guard.is_checkout or bool(guard.sensitive_reason)
        self._codes_seen.extend(codes.difference(self._codes_seen))
        return ScreenState(guard, self._element_ids.assign(guard.layout))

    def show(self, state: ScreenState, limit: int, done: str = "", start: int = 0) -> ToolOutput:
        self.last_shown, guard = state, state.guard
        # Not even its labels: a balance or a half-typed card number is none of the model's business.
        body = "" if guard.sensitive_reason else render_screen(guard, state.items, limit, start)
        why = guard.sensitive_reason or "this is the payment page" * guard.is_payment_page
        text = "\n".join(filter(None, [done, body, why and f"{why.capitalize()}. {_HAND_OVER_ADVICE}"]))
        return ToolOutput(text, summary=f"{HANDED_OVER}: {why}" if why else one_line(state.app, 60))

    def require_allowed(self, state: ScreenState, assessment: RiskAssessment, *, commit: bool) -> None:
        if assessment.risk >= Risk.PAY:
            raise NeedsUser(assessment.reason)
        if assessment.risk is Risk.BLIND:
            raise ScreenChanged(f"Not done: {assessment.reason}. Name an element of this screen.")
        if assessment.risk is Risk.COMMIT and not commit:
            raise ToolError(f"Not done: {assessment.reason}. If the person asked for that, use phone_commit.")
        self.require_readable(state)

    def require_readable(self, state: ScreenState) -> None:
        # Payment forms are often drawn where accessibility can't follow.
        if self._after_checkout and not state.guard.layout.items:
            raise NeedsUser("this screen can't be read, and it follows a checkout or a sign-in")

    def require_no_secret(self, text: str, field_text: str, secrets: Collection[str]) -> None:
        """`held` is what the field has already. A number may come in pieces, over one field or several."""
        if _APP_LINK.match(fold(text)) or _APP_LINK.match(fold(field_text + text)):
            raise ToolError(
                "Not typed: in an address bar, that link could act unseen. Only web links are typed."
            )
        run = fold(f"{self._recent_digits} {text}")
        secret = any(
            map(secret_detection.is_secret, (text, field_text + text) if len(field_text) < 20 else (text,))
        )
        secret = (
            secret
            or secret_detection.has_card(fold(field_text[-40:] + text[:40]))
            or secret_detection.has_card(run)
        )
        coded = secret_detection.codes_in(f"{fold(text)} | {fold(field_text + text)}").intersection(
            self._codes_seen
        )
        if secret or coded or any(key and key in text for key in secrets):
            raise NeedsUser("that text looks like a card number, a code or another secret")

    def record_typed(self, text: str) -> None:
        # Only groups as a card has them, or a form full of dates and sums would pass for one.
        self._recent_digits = (
            f"{self._recent_digits} {text}"[-40:] if re.fullmatch(r"[\d -]{4,}", text) else ""
        )


def _analyse_screen(screen: Screen) -> tuple[PaymentGuard, set[str]]:
    layout = build_layout(screen)
    return PaymentGuard(layout), secret_detection.codes_shown(layout)
