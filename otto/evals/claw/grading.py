"""Their grader scores a trace in a process of its own, and Otto carries its questions to the judge."""

from collections import Counter
from pathlib import Path

from otto.core.errors import OttoError
from otto.core.messages import Block, Json, Message, Text
from otto.core.models import Request
from otto.evals.agent import TrialAgent
from otto.evals.claw.checkout import ClawCheckout
from otto.evals.plan import digest

# Their judge asks again when it can't read a reply, thirty times, and some graders then make up a score.
MOST_TRIES = 3


async def graded(checkout: ClawCheckout, folder: Path, trace: Path, judge: str, agent: TrialAgent) -> Json:
    """Returns `scores`, `task_score` and `passed`."""
    job = {"do": "grade", "folder": str(folder), "trace": str(trace), "judge": judge}
    asked: Counter[str] = Counter()
    async with checkout.running("The grader", job, {}) as grader:
        while "ask" in (said := await grader.hear()):
            asked[key := digest(said)] += 1
            if asked[key] > MOST_TRIES:
                raise OttoError(
                    f"The grader couldn't read {MOST_TRIES} replies from {judge}. Try another --judge."
                )
            grader.tell((await agent.ask("evaluate", _request(said), judge)).message.text)
    if not 0 <= said["task_score"] <= 1:
        raise OttoError(f"The grader gave a score of {said['task_score']}, which is not from 0 to 1.")
    return said


def _request(said: Json) -> Request:
    system = "\n\n".join(message["content"] for message in said["ask"] if message["role"] == "system")
    messages = tuple(
        Message(message["role"], _blocks(message["content"]), "harness")
        for message in said["ask"]
        if message["role"] != "system"
    )
    return Request(system, messages, temperature=said["temperature"])


def _blocks(content: str | list[Json]) -> tuple[Block, ...]:
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if any(part["type"] != "text" for part in parts):
        raise OttoError("This grader shows its judge images, which eval-claw doesn't carry.")
    return tuple(Text(part["text"]) for part in parts)
