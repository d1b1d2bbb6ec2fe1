"""The Humanity's Last Exam benchmark.

Each question becomes two tasks, one for each arm. An arm is a way of answering: in the "raw" arm the model
answers alone, in one request, and in the "agent" arm Otto runs a whole turn.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Block, Json, Message, Text
from otto.core.models import Request
from otto.core.options import Options
from otto.evals.agent import ProviderFailure, TrialAgent
from otto.evals.benchmark import Benchmark
from otto.evals.datasets import local_paths
from otto.evals.hle.judging import judge_response, read_prompt
from otto.evals.hle.questions import image_bytes, read_questions
from otto.evals.hle.scores import AGENT, ARMS, RAW, arm_scores, paired_scores, question_id, score_lines
from otto.evals.run_folder import RunFolder
from otto.evals.scores import group_by
from otto.evals.task import WEB_TOOLS, Attempt, Grade, Task, TrialEnvironment
from otto.files.images import prepare_image
from otto.routing.budget import OverBudget
from otto.turn.attachments import SuppliedAttachment

_HUGGING_FACE_TOKEN_VARIABLES = {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}


@dataclass(frozen=True)
class _QuestionImages:
    """A question's image, if it has one, as message blocks for the raw arm.

    The agent arm gets the image as an attachment instead.
    """

    blocks: tuple[Block, ...] = ()


@dataclass(frozen=True)
class HleBenchmark(Benchmark):
    """Asks each question in both arms, and has a model judge the answers. A task's stratum is its arm."""

    # A data set on Hugging Face, or a file.
    source: str
    # The model that marks the answers.
    judge: str
    # Whether to leave out the questions that have images.
    text_only: bool = False
    # Whether the agent may search and browse the web.
    web: bool = False

    name = "hle"

    def load(self) -> Sequence[Task]:
        questions = read_questions(self.source)
        if self.text_only:
            questions = [question for question in questions if not question["image"]]
        if not questions:
            raise ConfigError(f"Every question in {self.source} has an image. Leave out --text-only.")
        # The agent gets the instructions after the question. The raw arm gets them in its system prompt.
        instructions = {RAW: "", AGENT: f"\n\n{read_prompt('answer')}"}
        return [
            Task(
                id=f"{question['id']}/{arm}",
                prompt=question["question"] + instructions[arm],
                data=question,
                stratum=arm,
                group=question["id"],
            )
            for question in questions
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
        images = _QuestionImages()
        attachments: tuple[SuppliedAttachment, ...] = ()
        if task.data["image"]:
            # Both arms prepare the image, so they get the same pixels, and a damaged image stops them both.
            data = image_bytes(task.data["image"])
            prepared = await asyncio.to_thread(prepare_image, data, "The question's image")
            images = _QuestionImages((prepared.image,))
            attachments = (SuppliedAttachment("the question's image", data, is_image=True),)
        # There are copies of the exam on the web, with the answers.
        excluded_tools = () if self.web else WEB_TOOLS
        yield TrialEnvironment(folder, attachments=attachments, excluded_tools=excluded_tools, state=images)

    async def attempt(self, task: Task, environment: TrialEnvironment, agent: TrialAgent) -> Attempt:
        _remove_hugging_face_token(agent)
        if environment.attachments:
            await _require_image_support(agent)
        if task.stratum == AGENT:
            attempt = await agent.run(task, environment)
        else:
            attempt = await _ask_raw_model(task, environment.state_as(_QuestionImages), agent)
        if environment.attachments:
            # If the model rejected the image, Otto asked again without it, and has recorded that the model
            # can't see images. This second check then raises an error.
            await _require_image_support(agent)
        return attempt

    async def grade(
        self, task: Task, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent
    ) -> Grade:
        if not attempt.answer.strip():
            return Grade(False, "There was no answer.")
        mark = await judge_response(
            agent,
            self.judge,
            question=task.data["question"],
            response=attempt.answer,
            correct_answer=task.data["answer"],
        )
        details = {**mark.model_dump(), "category": task.data["category"], "image": bool(task.data["image"])}
        return Grade(mark.correct == "yes", mark.reasoning, details=details)

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        _write_predictions(trials, RunFolder(folder))
        rows_by_arm = group_by(trials, "stratum")
        return {
            "arms": {arm: arm_scores(rows_by_arm[arm]) for arm in ARMS if arm in rows_by_arm},
            "paired": paired_scores(trials),
        }

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        lines = list(score_lines(report))
        if self.text_only:
            lines.append("Questions with images were left out of both arms.")
        if self.web or report["conditions"]["settings"]["permissions"] == "full":
            lines.append(
                "The agent could reach the web, where the answers can be found. Read its transcripts."
            )
        return lines


async def _ask_raw_model(task: Task, images: _QuestionImages, agent: TrialAgent) -> Attempt:
    """Ask in one request, with no tools. The attempt has no status, because there is no turn or receipt."""
    message = Message("user", (Text(task.prompt), *images.blocks), "person")
    try:
        reply = await agent.ask("reason", Request(read_prompt("answer"), (message,)))
        answer = reply.message.text
    except OverBudget:
        answer = ""
    except OttoError as error:
        raise ProviderFailure(str(error)) from None
    agent.transcript = f"## Question\n\n{task.prompt}\n\n## The raw model\n\n{answer}\n"
    return Attempt(answer)


def _write_predictions(rows: Sequence[Json], folder: RunFolder) -> None:
    """Write a file of responses for each arm and trial, in the format of the official judging script."""
    responses_by_file: dict[str, dict[str, Json]] = {}
    for row in rows:
        responses = responses_by_file.setdefault(f"predictions-{row['stratum']}-{row['trial']}.json", {})
        responses[question_id(row)] = {"response": row["answer"]}
    for name, responses in responses_by_file.items():
        folder.write(name, json.dumps(responses))


def _remove_hugging_face_token(agent: TrialAgent) -> None:
    """Remove the Hugging Face token from the agent's variables, so that no command can fetch the answers.

    A token that is also an endpoint's API key has to stay, but Otto already hides API keys from commands.
    """
    endpoints = agent.runtime.new_router(Options()).endpoints.values()
    key_variables = {endpoint.key_variable for endpoint in endpoints if endpoint.key}
    for name in _HUGGING_FACE_TOKEN_VARIABLES - key_variables:
        agent.runtime.environ.pop(name, None)


async def _require_image_support(agent: TrialAgent) -> None:
    """Raise unless the model can see images. Otto would otherwise send the question without its image."""
    router = agent.runtime.new_router(Options(model=agent.options.model_ref))
    await router.fill_seat("reason")
    model = router.resolve("reason").models[0]
    if router.gateway.catalogue.listing(router.endpoints[model.endpoint]) is None:
        await router.refresh_listings([model.endpoint])
    if not router.sees_images(model):
        raise OttoError(
            f"This question has an image, and {model} is not known to see images. Pass --text-only; "
            f"or, if it does see, run: otto route vision --pin {model}"
        )
