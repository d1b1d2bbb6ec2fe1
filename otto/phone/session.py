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
from otto.phone.layout import ScreenItem, lay_out
from otto.phone.payment_guard import PaymentGuard, Risk, RiskAssessment
from otto.phone.screen_text import ElementIds, digest

HANDED_OVER = "handed over"
ANSWER_SECONDS = 120

T = TypeVar("T")

_APP_LINK = re.compile(r"javascript:|intent:\S|(?!https?:)[a-z][\w+.-]*://")
_STOP = (
    "Otto never pays and never enters a secret. Stop here and hand over: tell the person what is ready and "
    "what is left for them to do on the phone. Don't look for another way. You may press back or home."
)


class NeedsUser(ToolError):
    """The next step is the person's. Its message is the reason."""

    def output(self) -> ToolOutput:
        return ToolOutput(f"Not done: {self}. {_STOP}", False, f"{HANDED_OVER}: {self}")


class ScreenChanged(ToolError):
    """The screen is not the one that the model meant, so it is shown the new one."""


@dataclass(frozen=True)
class ScreenState:
    guard: PaymentGuard
    things: dict[int, ScreenItem]

    @property
    def app(self) -> str:
        return self.guard.layout.screen.app

    @property
    def gist(self) -> list[str]:
        """What it says, but for clocks."""
        texts = (f"{thing.name} {thing.element.text}" for thing in self.things.values())
        return [self.app, *(re.sub(r"\d+:\d\d(?::\d\d)?", "", text) for text in texts)]


class PhoneSession:
    """`shown` is the screen that the model was last told of. Hold `lock` from a reading to its move."""

    def __init__(self, backend: PhoneBackend) -> None:
        self.backend = backend
        self.lock = asyncio.Lock()
        self.shown: ScreenState | None = None
        self._numbers = ElementIds()
        self._at_till = False
        self._codes: deque[str] = deque(maxlen=100)
        self._typed = ""

    async def ask(self, job: Awaitable[T]) -> T:
        """A backend is a host's code, and its failure is no bug of Otto's."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await job
        except ToolError as error:
            raise ToolError(one_line(str(error), 600)) from None
        except TimeoutError:
            raise ToolError("The phone gave no answer in time. Read the screen before going on.") from None
        except Exception as error:
            raise ToolError(f"The phone failed: {type(error).__name__}: {one_line(str(error))}") from None

    async def read(self) -> ScreenState:
        guard, codes = await asyncio.to_thread(_judged, await self.ask(self.backend.screen()))
        if guard.layout.things:
            self._at_till = guard.checkout or bool(guard.sensitive)
        self._codes.extend(codes.difference(self._codes))
        return ScreenState(guard, self._numbers.give(guard.layout))

    def show(self, sight: ScreenState, limit: int, done: str = "", start: int = 0) -> ToolOutput:
        self.shown, guard = sight, sight.guard
        # Not even its labels: a balance or a half-typed card number is none of the model's business.
        body = "" if guard.sensitive else digest(guard, sight.things, limit, start)
        why = guard.sensitive or "this is the payment page" * guard.payment_page
        text = "\n".join(filter(None, [done, body, why and f"{why.capitalize()}. {_STOP}"]))
        return ToolOutput(text, summary=f"{HANDED_OVER}: {why}" if why else one_line(sight.app, 60))

    def admit(self, sight: ScreenState, verdict: RiskAssessment, *, commit: bool) -> None:
        if verdict.risk >= Risk.PAY:
            raise NeedsUser(verdict.why)
        if verdict.risk is Risk.BLIND:
            raise ScreenChanged(f"Not done: {verdict.why}. Name an element of this screen.")
        if verdict.risk is Risk.COMMIT and not commit:
            raise ToolError(f"Not done: {verdict.why}. If the person asked for that, use phone_commit.")
        self.check_legible(sight)

    def check_legible(self, sight: ScreenState) -> None:
        # Payment forms are often drawn where accessibility can't follow.
        if self._at_till and not sight.guard.layout.things:
            raise NeedsUser("this screen can't be read, and it follows a checkout or a sign-in")

    def check_text(self, text: str, held: str, keys: Collection[str]) -> None:
        """`held` is what the field has already. A number may come in pieces, over one field or several."""
        if _APP_LINK.match(fold(text)) or _APP_LINK.match(fold(held + text)):
            raise ToolError(
                "Not typed: in an address bar, that link could act unseen. Only web links are typed."
            )
        run = fold(f"{self._typed} {text}")
        secret = any(map(secret_detection.is_secret, (text, held + text) if len(held) < 20 else (text,)))
        secret = (
            secret
            or secret_detection.has_card(fold(held[-40:] + text[:40]))
            or secret_detection.has_card(run)
        )
        coded = secret_detection.codes_in(f"{fold(text)} | {fold(held + text)}").intersection(self._codes)
        if secret or coded or any(key and key in text for key in keys):
            raise NeedsUser("that text looks like a card number, a code or another secret")

    def typed(self, text: str) -> None:
        # Only groups as a card has them, or a form full of dates and sums would pass for one.
        self._typed = f"{self._typed} {text}"[-40:] if re.fullmatch(r"[\d -]{4,}", text) else ""


def _judged(screen: Screen) -> tuple[PaymentGuard, set[str]]:
    layout = lay_out(screen)
    return PaymentGuard(layout), secret_detection.codes_shown(layout)
