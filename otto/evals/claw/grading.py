"""Running a Claw-Eval task's grader on a trace, which is the record of one trial.

The grader runs in another process. When it needs a model, it asks Otto to make the request.
"""

from collections import Counter
from pathlib import Path

from otto.core.errors import OttoError
from otto.core.messages import Block, Json, Message, Text
from otto.core.models import Request
from otto.evals.agent import TrialAgent
from otto.evals.claw.checkout import ClawCheckout
from otto.evals.hashing import short_digest

# If Claw-Eval's judge can't read a reply, it asks again up to thirty times, and some graders then make up a
# score. Otto stops it after this many tries of the same request.
MAX_TRIES = 3


async def grade_trace(
    checkout: ClawCheckout, task_folder: Path, trace_file: Path, *, judge: str, agent: TrialAgent
) -> Json:
    """Return the grader's `scores`, `task_score` and `passed`. Raise `OttoError` if it fails."""
    job = {"do": "grade", "folder": str(task_folder), "trace": str(trace_file), "judge": judge}
    tries_by_request: Counter[str] = Counter()
    async with checkout.start("The grader", job, {}) as grader:
        message = await grader.receive()
        while "ask" in message:
            request_digest = short_digest(message)
            tries_by_request[request_digest] += 1
            if tries_by_request[request_digest] > MAX_TRIES:
                raise OttoError(
                    f"The grader couldn't read {MAX_TRIES} replies from {judge}. Try another --judge."
                )
            reply = await agent.ask("evaluate", _to_request(message["ask"], message["temperature"]), judge)
            grader.send(reply.message.text)
            message = await grader.receive()
    if not 0 <= message["task_score"] <= 1:
        raise OttoError(f"The grader gave a score of {message['task_score']}, which is not from 0 to 1.")
    return message


def _to_request(openai_messages: list[Json], temperature: float | None) -> Request:
    system = "\n\n".join(message["content"] for message in openai_messages if message["role"] == "system")
    messages = tuple(
        Message(message["role"], _to_blocks(message["content"]), "harness")
        for message in openai_messages
        if message["role"] != "system"
    )
    return Request(system, messages, temperature=temperature)


def _to_blocks(content: str | list[Json]) -> tuple[Block, ...]:
    if isinstance(content, str):
        return (Text(content),)
    if any(part["type"] != "text" for part in content):
        raise OttoError("This task's grader sends images to its judge, which eval-claw doesn't support.")
    return tuple(Text(part["text"]) for part in content)
