"""Each question is two tasks of one group: the raw model's, and the whole agent's."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Block, Json, Message, ModelRef, Text
from otto.core.models import Request
from otto.core.options import Options
from otto.evals.agent import ProviderFailure, TrialAgent
from otto.evals.benchmark import WEB_TOOLS, Attempt, Benchmark, Grade, Task, TrialEnvironment
from otto.evals.datasets import local_paths
from otto.evals.hle import scores
from otto.evals.hle.judging import marked, prompt
from otto.evals.hle.questions import image_bytes, read_questions
from otto.evals.hle.scores import AGENT, ARMS, RAW
from otto.evals.run_folder import RunFolder
from otto.files.images import prepare_image
from otto.routing.budget import OverBudget
from otto.turn.attachments import SuppliedAttachment


@dataclass(frozen=True)
class HleBenchmark(Benchmark):
    source: str
    judge: str
    text_only: bool = False
    web: bool = False

    name = "hle"

    def load(self) -> Sequence[Task]:
        questions = [one for one in read_questions(self.source) if not (self.text_only and one["image"])]
        if not questions:
            raise ConfigError(f"Every question in {self.source} has an image. Leave out --text-only.")
        ending = {RAW: "", AGENT: f"\n\n{prompt('answer')}"}
        return [
            Task(f"{one['id']}/{arm}", one["question"] + ending[arm], one, stratum=arm, group=one["id"])
            for one in questions
            for arm in ARMS
        ]

    def settings(self) -> Json:
        return {"judge": self.judge, "text_only": self.text_only, "web": self.web}

    def judge_models(self) -> Sequence[str]:
        return [self.judge]

    def hidden_paths(self) -> Sequence[Path]:
        return local_paths(self.source)

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        given, blocks = [], list[Block]()
        if task.data["image"]:
            # Both arms get the same pixels, and a damaged image stops both.
            data = image_bytes(task.data["image"])
            blocks.append((await asyncio.to_thread(prepare_image, data, "The question's image")).image)
            given.append(SuppliedAttachment("the question's image", data, is_image=True))
        # Copies of the exam are on the web, answers and all.
        without = () if self.web else WEB_TOOLS
        yield TrialEnvironment(
            folder, attachments=tuple(given), excluded_tools=without, state={"blocks": blocks}
        )

    async def attempt(self, task: Task, stage: TrialEnvironment, agent: TrialAgent) -> Attempt:
        _withhold_token(agent)
        if stage.attachments:
            await _require_sight(agent)
        attempt = await (agent.run(task, stage) if task.stratum == AGENT else _raw(task, stage, agent))
        if stage.attachments:
            # A model that refuses an image is asked again without it.
            await _require_sight(agent)
        return attempt

    async def grade(self, task: Task, stage: TrialEnvironment, attempt: Attempt, agent: TrialAgent) -> Grade:
        if not attempt.answer.strip():
            return Grade(False, "There was no answer.")
        mark = await marked(agent, self.judge, task.data["question"], attempt.answer, task.data["answer"])
        details = {**mark.model_dump(), "category": task.data["category"], "image": bool(task.data["image"])}
        return Grade(mark.correct == "yes", mark.reasoning, details=details)

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        """Each arm's responses are also written as the official judging script takes them."""
        predictions: dict[str, dict[str, Json]] = {}
        for row in trials:
            responses = predictions.setdefault(f"predictions-{row['stratum']}-{row['trial']}.json", {})
            responses[row["task"].rpartition("/")[0]] = {"response": row["answer"]}
        for name, responses in predictions.items():
            RunFolder(folder).write(name, json.dumps(responses))
        parts = {arm: [row for row in trials if row["stratum"] == arm] for arm in ARMS}
        return {
            "arms": {arm: scores.arm_scores(rows) for arm, rows in parts.items() if rows},
            "paired": scores.paired_scores(trials),
        }

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        lines = list(scores.lines(report))
        if self.text_only:
            lines.append("Questions with images were left out of both arms.")
        if self.web or report["conditions"]["settings"]["permissions"] == "full":
            lines.append(
                "The agent could reach the web, where the answers can be found. Read its transcripts."
            )
        return lines


async def _raw(task: Task, stage: TrialEnvironment, agent: TrialAgent) -> Attempt:
    """It has no status, as there is no receipt to set against the judge's mark."""
    blocks = stage.state["blocks"]
    assert isinstance(blocks, list)
    request = Request(prompt("answer"), (Message("user", (Text(task.prompt), *blocks), "person"),))
    try:
        answer = (await agent.ask("reason", request)).message.text
    except OverBudget:
        answer = ""
    except OttoError as error:
        raise ProviderFailure(str(error)) from None
    agent.transcript = f"## Question\n\n{task.prompt}\n\n## The raw model\n\n{answer}\n"
    return Attempt(answer)


def _withhold_token(agent: TrialAgent) -> None:
    """With it, a command could download the answers. An endpoint's key is kept from commands already."""
    runtime = agent.runtime
    keys = {
        endpoint.key_variable for endpoint in runtime.new_router(Options()).endpoints.values() if endpoint.key
    }
    for name in {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"} - keys:
        runtime.environ.pop(name, None)


async def _require_sight(agent: TrialAgent) -> None:
    """Otto would quietly send the question without its image."""
    model = agent.options.model
    router = agent.runtime.new_router(Options(model=ModelRef.parse(model) if model else None))
    await router.fill_seat("reason")
    worker = router.resolve("reason").models[0]
    if router.gateway.catalogue.listing(router.endpoints[worker.endpoint]) is None:
        await router.refresh_listings([worker.endpoint])
    if not router.sees_images(worker):
        raise OttoError(
            f"This question has an image, and {worker} is not known to see images. Pass --text-only; "
            f"or, if it does see, run: otto route vision --pin {worker}"
        )
