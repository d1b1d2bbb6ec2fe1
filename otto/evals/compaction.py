"""Do a person's constraints survive compaction? A replay through the real store, with no model."""

import json
import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from otto.context.builder import RequestBuilder
from otto.context.compaction import BULLETS_SHARE, FULL_SHARE, RECENT_SHARE, is_full, plan_compaction
from otto.context.tokens import BYTES_PER_TOKEN, message_tokens, text_tokens
from otto.core.entries import Kind
from otto.core.messages import Json, Message, Text, ToolCall, dump_message
from otto.core.models import Usage
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import Attempt, Benchmark, Grade, Task, TrialEnvironment
from otto.sessions.store import SessionStore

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

_SYSTEM = "You are an agent that works on files. " * 100
_REQUESTS = ("Look at {}.", "Why does {} fail?", "Tidy up {}.", "Add a test for {}.", "Go on with {}.")
_WORDS = ("parse", "cache", "retry", "token", "buffer", "index", "queue", "header", "socket", "schema")


@dataclass(frozen=True)
class ReplayResult:
    """`kept` and `control_kept` count the constraints that the last request holds word for word."""

    turns: int
    window: int
    compactions: int
    kept: int
    control_kept: int
    largest_request: int
    messages_moved: int


@dataclass(frozen=True)
class StubSummariser:
    """A summariser that always does the same: the opening words of each item, as far as there is room."""

    window: int

    async def write(self, system: str, items: str) -> str:
        found = (re.match(r"(\[[^\]]*\]) (.*)", line) for line in items.splitlines())
        return "\n".join(f"- {_first_words(item[2])} {item[1]}" for item in found if item)


class ControlCompactor:
    """The control: the same trigger, shares and summary, but what the person said is just more text."""

    def __init__(self, window: int) -> None:
        self._room = window - text_tokens(_SYSTEM)
        self._summary = ""
        self._recent: list[tuple[str, int]] = []

    @property
    def text(self) -> str:
        return "\n".join([self._summary, *(text for text, _ in self._recent)])

    def add(self, message: Message) -> None:
        text = " ".join(getattr(block, "text", "") for block in message.blocks)
        self._recent.append((text, message_tokens(message)))
        if text_tokens(self._summary) + sum(size for _, size in self._recent) <= FULL_SHARE * self._room:
            return
        while sum(size for _, size in self._recent) > RECENT_SHARE * self._room:
            self._summary += f"\n{_first_words(self._recent.pop(0)[0])}"
        self._summary = self._summary[-int(BULLETS_SHARE * self._room * BYTES_PER_TOKEN) :]


@dataclass(frozen=True)
class CompactionBenchmark(Benchmark):
    """Each size of replay is a task, and each constraint a point."""

    turns: Sequence[int] = DEFAULT_TURNS
    windows: Sequence[int] = DEFAULT_WINDOWS

    name = "compaction"
    needs_model = False

    def load(self) -> list[Task]:
        sizes = dict.fromkeys((turns, window) for turns in self.turns for window in self.windows)
        return [
            Task(f"{t}-turns-{w}", "", {"turns": t, "window": w}, points=len(CONSTRAINTS)) for t, w in sizes
        ]

    async def attempt(self, task: Task, stage: TrialEnvironment, agent: TrialAgent) -> Attempt:
        return Attempt(json.dumps(vars(await replay(task.data["turns"], task.data["window"]))))

    async def grade(self, task: Task, stage: TrialEnvironment, attempt: Attempt, agent: TrialAgent) -> Grade:
        result = ReplayResult(**json.loads(attempt.answer))
        points = result.kept if result.compactions else 0
        why = "A constraint was lost." if result.compactions else "It never compacted, so it shows nothing."
        return Grade(points == task.points, why * (points < task.points), points, vars(result))

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        return {"replays": [row["details"] for row in trials if row["details"]]}

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        row = "{:>5}  {:>9}  {:>11}  {:>15}  {:>14}  {:>6}  {:>10}".format
        rows = [
            row("turns", "window", "compactions", "largest request", "messages moved", "Otto", "type-blind")
        ]
        for r in (ReplayResult(**replayed) for replayed in report["replays"]):
            sizes = (r.turns, f"{r.window:,}", r.compactions, f"{r.largest_request:,}", r.messages_moved)
            rows.append(row(*sizes, *(f"{kept} of {len(CONSTRAINTS)}" for kept in (r.kept, r.control_kept))))
        return [
            *rows,
            f"{report['passed']} of {report['total']} constraints survived a compaction word for word.",
        ]


async def replay(turns: int, window: int, seed: int = 0) -> ReplayResult:
    control, largest = ControlCompactor(window), 0
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(SessionStore(Path(folder, "otto.db"), Path(folder, "locks"))) as store,
        closing(store.create()) as log,
    ):
        context = RequestBuilder(log.entries)
        for kind, body in _conversation(turns, random.Random(seed)):
            if kind == "reply":
                context.follow(log.entries)
                if is_full(context, window) and (
                    compaction := await plan_compaction(log.entries, window, StubSummariser(window))
                ):
                    log.append("compaction", compaction)
                    context.follow(log.entries)
                largest = max(largest, context.tokens)
            if message := log.append(kind, body).message:
                control.add(message)
        context.follow(log.entries)
        sent = "\n".join(message.text for message in context.request("").messages)
        compactions = sum(entry.kind == "compaction" for entry in log.entries)
    kept, control_kept = (sum(rule in text for rule in CONSTRAINTS) for text in (sent, control.text))
    return ReplayResult(turns, window, compactions, kept, control_kept, largest, len(context.state.released))


def _first_words(text: str) -> str:
    return " ".join(text.split()[:16])


def _conversation(turns: int, dice: random.Random) -> Iterator[tuple[Kind, Json]]:
    """Each turn reads a file and answers. The constraints are spread evenly, from the first turn on."""
    planted = {turns * number // len(CONSTRAINTS): rule for number, rule in enumerate(CONSTRAINTS)}
    for turn in range(turns):
        file = f"src/{dice.choice(_WORDS)}_{turn}.py"
        request = dice.choice(_REQUESTS).format(file)
        yield "prompt", {"text": f"{request} {planted.get(turn, '')}".strip(), "workspace": None}
        if not turn:
            yield "context", {"system": _SYSTEM, "tools": [], "workspace": None}
        call = {"id": f"call_{turn}", "name": "read_file", "target": file}
        yield "reply", _reply(ToolCall(call["id"], call["name"], {"path": file}))
        yield "tool_started", call | {"arguments": {"path": file}}
        lines = [" ".join(dice.choices(_WORDS, k=7)) for _ in range(dice.randint(15, 60))]
        yield (
            "tool_result",
            {**call, "ok": True, "outcome": "ok", "summary": f"{len(lines)} lines", "text": "\n".join(lines)},
        )
        yield "reply", _reply(Text(f"In {file}, " + " ".join(dice.choices(_WORDS, k=dice.randint(40, 160)))))


def _reply(block: Text | ToolCall) -> Json:
    return {
        "message": dump_message(Message("assistant", (block,), "model")),
        "stop": "end",
        "usage": Usage().to_json(),
    }
