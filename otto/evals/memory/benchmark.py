"""A replay through the real store, with no chat model. A conversation is a task, and a question a point."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

from otto.context.builder import build_request
from otto.context.compaction import plan_compaction
from otto.core.messages import Json, Message, Text, dump_message
from otto.core.models import Usage
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import Attempt, Benchmark, Grade, Task, TrialEnvironment
from otto.evals.memory.locomo import Conversation, Question, Turn
from otto.evals.memory.report import WINDOW, figures, table
from otto.evals.plan import digest
from otto.runtime.recall import RecallService
from otto.sessions.log import SessionLog


@dataclass(frozen=True)
class MemoryBenchmark(Benchmark):
    """`limit` counts questions."""

    conversations: Sequence[Conversation]
    embedder: str
    limit: int | None = None
    details: bool = False

    name = "memory"
    needs_model = False

    def load(self) -> list[Task]:
        tasks: list[Task] = []
        for place, talk in enumerate(self.conversations):
            left = None if self.limit is None else self.limit - sum(task.points for task in tasks)
            if questions := len(talk.questions[:left]):
                name = talk.name + f"-{place + 1}" * any(task.id == talk.name for task in tasks)
                tasks.append(
                    Task(name, "", {"place": place, "digest": digest(asdict(talk))}, points=questions)
                )
        return tasks

    def settings(self) -> Json:
        return {"embedder": self.embedder}

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        yield TrialEnvironment(state={"found": {}})

    async def attempt(self, task: Task, stage: TrialEnvironment, agent: TrialAgent) -> Attempt:
        runtime, talk = agent.runtime, self.conversations[task.data["place"]]
        runtime.environ["OTTO_EMBEDDER"] = self.embedder
        runtime.reload_config()
        with closing(runtime.store.create()) as log:
            await _replay(log, talk.turns)
        with closing(runtime.store.open(log.id)) as log:
            cast(dict[str, Any], stage.state["found"]).update(
                compactions=sum(entry.kind == "compaction" for entry in log.entries),
                questions=await _ask(
                    runtime.recall_service, log, replace(talk, questions=talk.questions[: task.points])
                ),
            )
        return Attempt()

    async def grade(self, task: Task, stage: TrialEnvironment, attempt: Attempt, agent: TrialAgent) -> Grade:
        found = cast(Json, stage.state["found"])
        points = sum(any(turn["recalled"] for turn in one["evidence"]) for one in found["questions"])
        why = f"No evidence came back for {task.points - points} of {task.points} questions."
        return Grade(points == task.points, why * (points < task.points), points, found)

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        return figures(trials, "off" if any(row["warnings"] for row in trials) else self.embedder)

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        return list(table(report, details=self.details))


async def _replay(log: SessionLog, turns: Sequence[Turn]) -> None:
    """Whoever speaks first is the person, and the other is the model."""
    for turn in turns:
        text = f"{turn.speaker}: {turn.text}" + (f" [image: {turn.caption}]" if turn.caption else "")
        if turn.speaker == turns[0].speaker:
            log.append("prompt", {"text": text, "workspace": None}, at=turn.at)
        else:
            message = dump_message(Message("assistant", (Text(text),), "model"))
            log.append("reply", {"message": message, "stop": "end", "usage": Usage().to_json()}, at=turn.at)
        if len(log.entries) == 1:
            log.append("context", {"system": "", "tools": [], "workspace": None}, at=turn.at)
        if (body := await plan_compaction(log.entries, WINDOW, None)) is not None:
            log.append("compaction", body, at=turn.at)


async def _ask(recalls: RecallService, log: SessionLog, conversation: Conversation) -> list[Json]:
    stored = "\n".join(entry.message.text for entry in log.entries if entry.message)
    sent = "\n".join(message.text for message in build_request(log.entries, "").messages)
    await recalls.index(log)
    places = {"stored": stored, "verbatim": sent}
    return [
        _answer(conversation.name, question, places | {"recalled": await recalls.recall(log, question.text)})
        for question in conversation.questions
    ]


def _answer(conversation: str, question: Question, places: dict[str, str]) -> Json:
    """For each turn of evidence: whether it is in the log, in the last request, and in what came back."""
    evidence = [
        {"id": turn.id, "text": turn.text} | {stage: turn.text in text for stage, text in places.items()}
        for turn in question.evidence
    ]
    return {
        "conversation": conversation,
        "category": question.category,
        "question": question.text,
        "evidence": evidence,
        "came_back": places["recalled"],
    }
