"""Asking a model to judge a response to a question of Humanity's Last Exam.

The judge's result is called a mark. It has the same fields as in the exam's official judging script.
"""

import json
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from otto.core.errors import OttoError
from otto.core.messages import Message, Text
from otto.core.models import Reply, Request, ToolSpec
from otto.evals.agent import TrialAgent

# How many times the judge is asked for a valid mark.
MAX_TRIES = 2

_MARK_FIELDS = {
    "extracted_final_answer": {"type": "string"},
    "reasoning": {"type": "string"},
    "correct": {"type": "string", "enum": ["yes", "no"]},
    "confidence": {"type": "number"},
}
_MARK_TOOL = ToolSpec(
    "record_mark",
    "Record the mark.",
    {"type": "object", "properties": _MARK_FIELDS, "required": list(_MARK_FIELDS)},
)


class HleMark(BaseModel):
    """The judge's verdict on one response."""

    extracted_final_answer: str
    reasoning: str
    correct: Literal["yes", "no"]
    # The confidence that the response itself states, as a percentage.
    confidence: float = Field(ge=0, le=100, strict=True)


def read_prompt(name: str) -> str:
    """The text of `answer.md` or `judge.md` in this package."""
    return files(__package__).joinpath(f"{name}.md").read_text("utf-8").strip()


async def judge_response(
    agent: TrialAgent, judge: str, *, question: str, response: str, correct_answer: str
) -> HleMark:
    """Have the model `judge` mark a response. Raise `OttoError` if it gives no valid mark."""
    # The response is sent as a JSON string, so that no text in it can look like the end of the response, or
    # like the correct answer.
    material = json.dumps(
        {"question": question, "response": response, "correct_answer": correct_answer}, ensure_ascii=False
    )
    request = Request(read_prompt("judge"), (Message("user", (Text(material),), "harness"),), (_MARK_TOOL,))
    for _ in range(MAX_TRIES):
        if mark := _parse_mark(await agent.ask("evaluate", request, judge)):
            return mark
    raise OttoError(
        f"{judge} gave no readable verdict in {MAX_TRIES} tries. A judge must be able to call a tool."
    )


def _parse_mark(reply: Reply) -> HleMark | None:
    """The mark in the judge's reply, or None unless the reply has exactly one valid tool call.

    The reply's text is ignored, because it may quote the response that is being judged.
    """
    calls = reply.message.calls
    if [call.name for call in calls] != [_MARK_TOOL.name] or reply.stop in ("length", "refusal"):
        return None
    try:
        return HleMark.model_validate(calls[0].arguments)
    except ValidationError:
        return None
