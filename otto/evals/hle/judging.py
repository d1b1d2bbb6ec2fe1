"""The judge's mark, in the official fields. Anything but one well-formed mark is no mark."""

import json
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from otto.core.errors import OttoError
from otto.core.messages import Message, Text
from otto.core.models import Reply, Request, ToolSpec
from otto.evals.agent import TrialAgent

TRIES = 2

_FORM = "record_mark"
_FIELDS = {
    "extracted_final_answer": {"type": "string"},
    "reasoning": {"type": "string"},
    "correct": {"type": "string", "enum": ["yes", "no"]},
    "confidence": {"type": "number"},
}


class Mark(BaseModel):
    extracted_final_answer: str
    reasoning: str
    correct: Literal["yes", "no"]
    confidence: float = Field(ge=0, le=100, strict=True)


def prompt(name: str) -> str:
    return files(__package__).joinpath(f"{name}.md").read_text("utf-8").strip()


async def marked(agent: TrialAgent, judge: str, question: str, response: str, answer: str) -> Mark:
    # As a JSON string, nothing in the response can pass for the key or for the end of the response.
    material = json.dumps(
        {"question": question, "response": response, "correct_answer": answer}, ensure_ascii=False
    )
    form = ToolSpec(
        _FORM, "Record the mark.", {"type": "object", "properties": _FIELDS, "required": [*_FIELDS]}
    )
    request = Request(prompt("judge"), (Message("user", (Text(material),), "harness"),), (form,))
    for _ in range(TRIES):
        if mark := _read(await agent.ask("evaluate", request, judge)):
            return mark
    raise OttoError(
        f"{judge} gave no readable verdict in {TRIES} tries. A judge must be able to call a tool."
    )


def _read(reply: Reply) -> Mark | None:
    """Never from its text, which may only be quoting the response."""
    calls = reply.message.calls
    if [call.name for call in calls] != [_FORM] or reply.stop in ("length", "refusal"):
        return None
    try:
        return Mark.model_validate(calls[0].arguments)
    except ValidationError:
        return None
