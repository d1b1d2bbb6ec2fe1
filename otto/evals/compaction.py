"""The compaction benchmark, which checks that the user's constraints survive in a long conversation.

A constraint is a rule that the user states once, such as "Leave vendor/ alone." The benchmark replays a
made-up conversation through the real session store and compactor, with no model. The same conversation also
goes through a simple compactor, called the control, to show that constraints can be lost.
"""

import json
import random
import re
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from otto.context.builder import RequestBuilder
from otto.context.compaction import BULLETS_SHARE, FULL_SHARE, RECENT_SHARE, is_full, plan_compaction
from otto.context.tokens import BYTES_PER_TOKEN, message_tokens, text_tokens
from otto.core.entries import Entry
from otto.core.messages import Json, Message, Text, ToolCall, dump_message
from otto.core.models import Usage
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import Benchmark
from otto.evals.task import Attempt, Grade, Task, TrialEnvironment
from otto.sessions.log import SessionLog
from otto.sessions.store import SessionStore

# The lengths of the conversations in turns, and the sizes of the windows in tokens.
DEFAULT_TURNS = (120, 400)
DEFAULT_WINDOWS = (8_192, 16_384, 32_768, 65_536)
CONSTRAINTS = (
    "Leave vendor/ alone.",
    "Never run migrations against the staging database.",
    "All timestamps must be stored in UTC.",
    "Don't add any dependency without asking me.",
    "Keep the public API of billing.py unchanged.",
    "Use tabs in the Makefile and four spaces everywhere else.",
    "Only touch files under src/ and tests/.",
    "Error messages should be in British English.",
)

_SYSTEM_PROMPT = "You are an agent that works on files. " * 100
_REQUESTS = ("Look at {}.", "Why does {} fail?", "Tidy up {}.", "Add a test for {}.", "Go on with {}.")
_WORDS = ("parse", "cache", "retry", "token", "buffer", "index", "queue", "header", "socket", "schema")
_SUMMARY_WORDS = 16
_TABLE_ROW = "{:>5}  {:>9}  {:>11}  {:>15}  {:>14}  {:>6}  {:>10}"


@dataclass(frozen=True)
class ReplayResult:
    """What one replay measured. These field names appear in the report's JSON."""

    turns: int
    window: int
    compactions: int
    # How many constraints the last request has word for word, with Otto's compactor and with the control.
    kept: int
    control_kept: int
    # The size of the largest request, in tokens.
    largest_request: int
    # How many of the user's messages were moved out of the request.
    messages_moved: int


@dataclass(frozen=True)
class CompactionBenchmark(Benchmark):
    """Each pair of a conversation length and a window size is a task. Each constraint is worth a point."""

    turns: Sequence[int] = DEFAULT_TURNS
    windows: Sequence[int] = DEFAULT_WINDOWS

    name = "compaction"
    needs_model = False

    def load(self) -> list[Task]:
        sizes = dict.fromkeys((turns, window) for turns in self.turns for window in self.windows)
        return [
            Task(f"{turns}-turns-{window}", "", {"turns": turns, "window": window}, points=len(CONSTRAINTS))
            for turns, window in sizes
        ]

    async def attempt(self, task: Task, environment: TrialEnvironment, agent: TrialAgent) -> Attempt:
        result = await replay(task.data["turns"], task.data["window"])
        return Attempt(json.dumps(asdict(result)))

    async def grade(
        self, task: Task, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent
    ) -> Grade:
        result = ReplayResult(**json.loads(attempt.answer))
        details = asdict(result)
        if not result.compactions:
            why = "The conversation was never compacted, so this replay shows nothing."
            return Grade(False, why, points=0, details=details)
        if result.kept < task.points:
            return Grade(False, "A constraint was lost.", points=result.kept, details=details)
        return Grade(True, points=result.kept, details=details)

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        return {"replays": [row["details"] for row in trials if row["details"]]}

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        headings = ("turns", "window", "compactions", "largest request", "messages moved", "Otto", "control")
        return [
            _TABLE_ROW.format(*headings),
            *(_table_row(ReplayResult(**fields)) for fields in report["replays"]),
            f"{report['passed']} of {report['total']} constraints survived a compaction word for word.",
        ]


async def replay(turns: int, window: int, seed: int = 0) -> ReplayResult:
    """Replay a conversation of `turns` turns, with the constraints spread evenly from its first turn on."""
    constraint_by_turn = {turns * index // len(CONSTRAINTS): text for index, text in enumerate(CONSTRAINTS)}
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(SessionStore(Path(folder, "otto.db"), Path(folder, "locks"))) as store,
        closing(store.create()) as log,
    ):
        conversation = _MadeUpConversation(log, window, random.Random(seed))
        for turn in range(turns):
            await conversation.add_turn(turn, constraint_by_turn.get(turn, ""))
        builder = conversation.builder
        builder.follow(log.entries)
        last_request = "\n".join(message.text for message in builder.request("").messages)
        return ReplayResult(
            turns=turns,
            window=window,
            compactions=sum(entry.kind == "compaction" for entry in log.entries),
            kept=_count_constraints(last_request),
            control_kept=_count_constraints(conversation.control.text),
            largest_request=conversation.largest_request,
            messages_moved=len(builder.state.released),
        )


@dataclass(frozen=True)
class StubSummariser:
    """Stands in for the model that writes summaries. It keeps the first words of each item."""

    window: int

    async def write(self, system: str, items: str) -> str:
        matches = (re.match(r"(?P<reference>\[[^\]]*\]) (?P<text>.*)", line) for line in items.splitlines())
        return "\n".join(f"- {_first_words(item['text'])} {item['reference']}" for item in matches if item)


class ControlCompactor:
    """A simple compactor to compare Otto's with. It treats the user's messages like any other message.

    It uses the same thresholds as Otto's compactor, and summarises as `StubSummariser` does.
    """

    def __init__(self, window: int) -> None:
        self._available_tokens = window - text_tokens(_SYSTEM_PROMPT)
        self._summary = ""
        # The text and the token count of each message that has not been summarised.
        self._recent: list[tuple[str, int]] = []

    @property
    def text(self) -> str:
        """All that a model would be sent now."""
        return "\n".join([self._summary, *(text for text, _ in self._recent)])

    def add(self, message: Message) -> None:
        """Add a message, and compact if the window is then too full."""
        text = " ".join(getattr(block, "text", "") for block in message.blocks)
        self._recent.append((text, message_tokens(message)))
        if text_tokens(self._summary) + self._recent_tokens() <= FULL_SHARE * self._available_tokens:
            return
        while self._recent_tokens() > RECENT_SHARE * self._available_tokens:
            oldest_text, _ = self._recent.pop(0)
            self._summary += f"\n{_first_words(oldest_text)}"
        max_summary_chars = int(BULLETS_SHARE * self._available_tokens * BYTES_PER_TOKEN)
        self._summary = self._summary[-max_summary_chars:]

    def _recent_tokens(self) -> int:
        return sum(tokens for _, tokens in self._recent)


class _MadeUpConversation:
    """Writes random turns to a log, and compacts it whenever a real session would."""

    def __init__(self, log: SessionLog, window: int, randomness: random.Random) -> None:
        self.builder = RequestBuilder(log.entries)
        self.control = ControlCompactor(window)
        self.largest_request = 0
        self._log = log
        self._window = window
        self._random = randomness

    async def add_turn(self, turn: int, constraint: str) -> None:
        """Add a turn in which the user asks about a file, and the model reads it and answers."""
        file = f"src/{self._random.choice(_WORDS)}_{turn}.py"
        request = self._random.choice(_REQUESTS).format(file)
        prompt = self._log.append("prompt", {"text": f"{request} {constraint}".strip(), "workspace": None})
        self._show_to_control(prompt)
        if turn == 0:
            self._log.append(
                "context",
                {"system": _SYSTEM_PROMPT, "tools": [], "workspace": None, "folders": [], "instructions": ""},
            )
        await self._add_file_read(f"call_{turn}", file)
        await self._add_reply(Text(f"In {file}, {self._random_words(self._random.randint(40, 160))}"))

    async def _add_file_read(self, call_id: str, file: str) -> None:
        arguments = {"path": file}
        await self._add_reply(ToolCall(call_id, "read_file", arguments))
        self._log.append(
            "tool_started", {"id": call_id, "name": "read_file", "target": file, "arguments": arguments}
        )
        lines = [self._random_words(7) for _ in range(self._random.randint(15, 60))]
        result = self._log.append(
            "tool_result",
            {
                "id": call_id,
                "name": "read_file",
                "target": file,
                "ok": True,
                "outcome": "ok",
                "summary": f"{len(lines)} lines",
                "text": "\n".join(lines),
                "seconds": None,
                "exit_code": None,
                "diff": None,
                "changed": [],
                "seen": {},
            },
        )
        self._show_to_control(result)

    async def _add_reply(self, block: Text | ToolCall) -> None:
        await self._compact_if_full()
        self.largest_request = max(self.largest_request, self.builder.tokens)
        message = dump_message(Message("assistant", (block,), "model"))
        reply = self._log.append("reply", {"message": message, "stop": "end", "usage": Usage().to_json()})
        self._show_to_control(reply)

    async def _compact_if_full(self) -> None:
        self.builder.follow(self._log.entries)
        if not is_full(self.builder, self._window):
            return
        compaction = await plan_compaction(self._log.entries, self._window, StubSummariser(self._window))
        if compaction:
            self._log.append("compaction", compaction)
            self.builder.follow(self._log.entries)

    def _show_to_control(self, entry: Entry) -> None:
        if entry.message:
            self.control.add(entry.message)

    def _random_words(self, count: int) -> str:
        return " ".join(self._random.choices(_WORDS, k=count))


def _count_constraints(text: str) -> int:
    return sum(constraint in text for constraint in CONSTRAINTS)


def _first_words(text: str) -> str:
    return " ".join(text.split()[:_SUMMARY_WORDS])


def _table_row(result: ReplayResult) -> str:
    return _TABLE_ROW.format(
        result.turns,
        f"{result.window:,}",
        result.compactions,
        f"{result.largest_request:,}",
        result.messages_moved,
        f"{result.kept} of {len(CONSTRAINTS)}",
        f"{result.control_kept} of {len(CONSTRAINTS)}",
    )
