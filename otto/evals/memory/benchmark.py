"""The memory benchmark: replay a long conversation, compact it, and search it with recall for each question.

It uses the real session store, compactor and recall, and no chat model. A question earns a point if recall
returns at least one of the turns that hold its answer, which are called its evidence. The conversations come
from the LoCoMo data set, in which a turn is one message.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

from otto.context.builder import build_request
from otto.context.compaction import plan_compaction
from otto.core.messages import Json, Message, Text, dump_message
from otto.core.models import Usage
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import Benchmark
from otto.evals.hashing import short_digest
from otto.evals.memory.locomo import LocomoConversation, LocomoQuestion, LocomoTurn
from otto.evals.memory.report import WINDOW, memory_report_fields, memory_report_lines
from otto.evals.task import Attempt, Grade, Task, TrialEnvironment
from otto.runtime.recall import RecallService
from otto.sessions.log import SessionLog


@dataclass
class _RecallResults:
    """What one trial found. `attempt` fills it in, and `grade` puts it in the report."""

    compactions: int = 0
    questions: list[Json] = field(default_factory=list)


@dataclass(frozen=True)
class MemoryBenchmark(Benchmark):
    """Each conversation is a task, and each of its questions is worth a point."""

    conversations: Sequence[LocomoConversation]
    embedder: str
    # The most questions to ask, over all conversations.
    limit: int | None = None
    # Whether the text report shows each question with what recall returned.
    details: bool = False

    name = "memory"
    needs_model = False

    def load(self) -> list[Task]:
        tasks: list[Task] = []
        for index, conversation in enumerate(self.conversations):
            remaining = None if self.limit is None else self.limit - sum(task.points for task in tasks)
            question_count = len(conversation.questions[:remaining])
            if not question_count:
                continue
            task_id = conversation.name
            if any(task.id == task_id for task in tasks):
                task_id += f"-{index + 1}"
            data = {"index": index, "digest": short_digest(asdict(conversation))}
            tasks.append(Task(task_id, "", data, points=question_count))
        return tasks

    def settings(self) -> Json:
        return {"embedder": self.embedder}

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        yield TrialEnvironment(state=_RecallResults())

    async def attempt(self, task: Task, environment: TrialEnvironment, agent: TrialAgent) -> Attempt:
        conversation = self.conversations[task.data["index"]]
        results = environment.state_as(_RecallResults)
        runtime = agent.runtime
        runtime.environ["OTTO_EMBEDDER"] = self.embedder
        runtime.reload_config()
        with closing(runtime.store.create()) as log:
            await _replay(log, conversation.turns)
        # The session is opened again, so that only what was really stored is searched.
        with closing(runtime.store.open(log.id)) as log:
            results.compactions = sum(entry.kind == "compaction" for entry in log.entries)
            questions = conversation.questions[: task.points]
            results.questions = await _ask_questions(
                runtime.recall_service, log, conversation.name, questions
            )
        return Attempt()

    async def grade(
        self, task: Task, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent
    ) -> Grade:
        results = environment.state_as(_RecallResults)
        points = sum(any(turn["recalled"] for turn in question["evidence"]) for question in results.questions)
        missed = task.points - points
        why = f"Recall found no evidence for {missed} of {task.points} questions." if missed else ""
        return Grade(not missed, why, points=points, details=asdict(results))

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        # A warning means that the embedder could not be used, so recall matched by keywords only.
        embedder = "off" if any(row["warnings"] for row in trials) else self.embedder
        return memory_report_fields(trials, embedder)

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        return list(memory_report_lines(report, details=self.details))


async def _replay(log: SessionLog, turns: Sequence[LocomoTurn]) -> None:
    """Write a conversation to the log, with compactions. Its first speaker is taken to be the user."""
    for turn in turns:
        append = log.append if turn.at is None else log.writer_at(turn.at)
        text = f"{turn.speaker}: {turn.text}"
        if turn.caption:
            text += f" [image: {turn.caption}]"
        if turn.speaker == turns[0].speaker:
            append("prompt", {"text": text, "workspace": None})
        else:
            message = dump_message(Message("assistant", (Text(text),), "model"))
            append("reply", {"message": message, "stop": "end", "usage": Usage().to_json()})
        if len(log.entries) == 1:
            append(
                "context", {"system": "", "tools": [], "workspace": None, "folders": [], "instructions": ""}
            )
        compaction = await plan_compaction(log.entries, WINDOW, None)
        if compaction is not None:
            append("compaction", compaction)


async def _ask_questions(
    recall: RecallService, log: SessionLog, conversation_name: str, questions: Sequence[LocomoQuestion]
) -> list[Json]:
    """Return each question's record for the report, which says where each turn of its evidence was found."""
    stored_text = "\n".join(entry.message.text for entry in log.entries if entry.message)
    request_text = "\n".join(message.text for message in build_request(log.entries, "").messages)
    await recall.index(log)
    records: list[Json] = []
    for question in questions:
        recalled_text = await recall.recall(log, question.text)
        evidence = [
            {
                "id": turn.id,
                "text": turn.text,
                "stored": turn.text in stored_text,
                "verbatim": turn.text in request_text,
                "recalled": turn.text in recalled_text,
            }
            for turn in question.evidence
        ]
        records.append(
            {
                "conversation": conversation_name,
                "category": question.category,
                "question": question.text,
                "evidence": evidence,
                "came_back": recalled_text,
            }
        )
    return records
