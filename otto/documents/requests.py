"""Model requests for a document, cut to fit the model's window however long the document is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from otto.agent.loop_factory import new_model_client
from otto.agent.structured_output import as_data, clip, harness_message
from otto.agent.turn_context import TurnContext
from otto.context.tokens import text_tokens
from otto.core.errors import Fault, OttoError, ProviderError
from otto.core.messages import ModelRef
from otto.core.models import Reply, Request, ToolSpec
from otto.core.steps import DOCUMENT_JOB
from otto.core.text import well_formed
from otto.extensions.instructions import load_instructions
from otto.verification.criteria import CriteriaTracker

# The share of the model's window that a request may fill. The rest is for the reply.
INPUT_SHARE = 0.55

# If a request is too long for the model, the window that Otto assumes is halved, to at most
# `_FALLBACK_WINDOW` tokens. Otto gives up below `_MIN_WINDOW` tokens.
_FALLBACK_WINDOW = 8192
_MIN_WINDOW = 2048
# A block of data is left out if it would have less room than this.
_MIN_DATA_TOKENS = 30


@dataclass
class TokenBudget:
    """The tokens left in a request. Parts are added most important first, each taking a share of the rest."""

    left: float

    def share(self, fraction: float, limit: float = float("inf")) -> float:
        """A fraction of the tokens that are left, up to `limit`."""
        return max(0, min(limit, self.left * fraction))

    def spend(self, text: str) -> str:
        """Count a text against the budget, and return it."""
        self.left -= text_tokens(text)
        return text

    def data(self, label: str, text: str, fraction: float, limit: float = float("inf")) -> str:
        """A labelled block of data, cut to its share. It is empty if there is too little room."""
        tokens = self.share(fraction, limit)
        if not text or tokens < _MIN_DATA_TOKENS:
            return ""
        return self.spend(as_data(label, clip_to_tokens(text, tokens)))


def chars_in(text: str, tokens: float) -> int:
    """How many characters of this text make about `tokens` tokens."""
    return int(len(text) * tokens / text_tokens(text))


def clip_to_tokens(text: str, tokens: float) -> str:
    return clip(text, chars_in(text, tokens))


def texts_that_fit(texts: Iterable[str], tokens: float) -> list[str]:
    """The texts that fit in `tokens`, taken in order. One that is too large is skipped."""
    kept = []
    for text in texts:
        if (size := text_tokens(text)) <= tokens:
            kept.append(text)
            tokens -= size
    return kept


def read_prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text("utf-8").strip()


class DocumentRequests:
    """Sends the model requests that plan a document's outline and write its sections."""

    def __init__(self, turn_context: TurnContext, criteria: CriteriaTracker) -> None:
        self.turn_context = turn_context
        self.criteria = criteria
        self._client = new_model_client(turn_context, DOCUMENT_JOB)
        self._window_limit = float("inf")

    async def model(self, seat: str) -> ModelRef:
        """The model that last answered in `seat`, or else the seat's first model."""
        return (
            self.turn_context.model_calls.last_model_in(seat)
            or (await self.turn_context.router.fill_seat(seat)).models[0]
        )

    async def reply_tokens(self, seat: str) -> float:
        """The most tokens that a reply from this seat can have."""
        model = await self.model(seat)
        router = self.turn_context.router
        limit = router.describe(model).max_output or float("inf")
        window = min(router.window(model), self._window_limit)
        # Token counts are estimates, so this stays a little under the window and the model's output limit.
        return min(window * (0.95 - INPUT_SHARE), limit * 0.9)

    def user_requirements(self, budget: TokenBudget) -> list[str]:
        """The user's messages, the criteria and the instructions. They seldom change, so they go first."""
        messages = budget.spend(self.turn_context.user_messages(budget.share(0.5)))
        criteria_texts = self.criteria.current["criteria"] if self.criteria.current else ()
        criteria_block = budget.data(
            "what the whole document must meet", "\n".join(f"- {point}" for point in criteria_texts), 0.2
        )
        return [
            messages,
            criteria_block,
            budget.data("the person's standing instructions", self._instructions, 0.2, 2000),
        ]

    async def ask(
        self,
        seat: str,
        system: str,
        parts: Callable[[TokenBudget], Sequence[str]],
        tools: Sequence[ToolSpec] = (),
    ) -> Reply:
        """Send one request, and return the reply.

        `parts` builds the request's text for a given budget. If that is too long for the model, it is built
        again for a smaller budget.
        """

        async def refit(model: ModelRef, window: int) -> Request:
            budget = TokenBudget(min(window, self._window_limit) * INPUT_SHARE)
            budget.spend(f"{system}{tools}")
            text = well_formed("\n\n".join(filter(None, parts(budget))))
            return Request(
                system, (harness_message(text),), tuple(tools), cache_key=self.turn_context.journal.log.id
            )

        while True:
            try:
                reply = await self._client.call(seat, Request("", ()), lambda delta: None, refit)
                break
            except ProviderError as error:
                # A request that is too long means that the window is smaller than the server says, or than
                # Otto assumes.
                ceiling = min(_FALLBACK_WINDOW, min(self._window_limit, self._client.window(seat)) / 2)
                if error.fault is not Fault.OVERFLOW or ceiling < _MIN_WINDOW:
                    raise
                self._window_limit = ceiling
        if reply.stop == "refusal":
            model = reply.message.model
            raise OttoError(f"{model} declined to write this. Reword the request, or use another model.")
        return reply

    @cached_property
    def _instructions(self) -> str:
        return load_instructions(self.turn_context.home.path, self.turn_context.environment.root).text
