"""The criteria call: asking a model what kind of request this is, and what "done" means for it.

The model sees the request and never the worker's attempt, so the criteria can't be fitted to the work.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from otto.agent.loop_factory import new_model_client
from otto.agent.structured_output import (
    InvalidStructuredOutput,
    as_data,
    harness_message,
    parse_structured_reply,
)
from otto.agent.turn_context import TurnContext
from otto.context.tokens import BYTES_PER_TOKEN
from otto.core.entries import from_otto
from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.models import Request, ToolSpec
from otto.core.text import one_line
from otto.routing.budget import CALL_LIMIT_NAME
from otto.routing.seats import JUDGE_SEAT
from otto.verification.prompts import load_prompt
from otto.verification.proofs import PROOFS, WrittenCriterion, written_criteria
from otto.verification.user_request import earlier_conversation, join_within

if TYPE_CHECKING:
    from otto.core.entry_bodies import CriteriaBody, CriteriaKind

MAX_CRITERIA = 20
MAX_CRITERION_CHARS = 600

_KINDS: tuple[CriteriaKind, ...] = ("chat", "task", "document")
_MAX_REQUEST_CHARS = 40_000
# The limit on how much of the earlier conversation the model is shown.
_MAX_EARLIER_CHARS = 8000
_PLAN_ONLY = (
    "The agent may only read, so where a change is asked for, done means a sound plan for it in the answer."
)
_CRITERION_SCHEMA: Json = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "proof": {"type": "string", "enum": list(PROOFS)}},
    "required": ["text", "proof"],
}


class ProposedCriteria(NamedTuple):
    """The answer to the criteria call."""

    kind: CriteriaKind
    criteria: list[WrittenCriterion]
    # Whether the request allows changing or removing tests.
    edits_tests: bool
    # Whether the request is to go on with the last, unfinished task. It is None if the model didn't say.
    continues: bool | None


async def request_criteria(
    context: TurnContext,
    parts: Sequence[str],
    *,
    since: int,
    existing: CriteriaBody | None,
    is_of_last_task: bool,
) -> ProposedCriteria:
    """Ask for the criteria of the request that `parts` make up, which began in turn `since`.

    The model is shown the `existing` criteria. With `is_of_last_task`, those belong to an unfinished task,
    and the model is also asked whether the request continues it.
    """
    if context.budget.max_calls < 2:
        raise ConfigError(f"No model call is left for them ({CALL_LIMIT_NAME}).")
    client = new_model_client(context, "criteria")
    max_chars = round(client.window(JUDGE_SEAT) * BYTES_PER_TOKEN / 2)
    sections = []
    if earlier := earlier_conversation(
        context.journal.entries, since, min(_MAX_EARLIER_CHARS, max_chars // 3)
    ):
        sections.append(as_data("earlier conversation, for context only", earlier))
    if context.permission_mode == "plan":
        sections.append(from_otto(_PLAN_ONLY))
    if existing and existing["criteria"]:
        sections.append(_describe_existing(existing, is_of_last_task=is_of_last_task))
    sections.append(as_data("the request", join_within(parts, min(_MAX_REQUEST_CHARS, max_chars // 2))))
    question = "\n\n".join(sections)
    spec = _tool_spec(may_continue=is_of_last_task)

    async def ask(text: str) -> ProposedCriteria:
        request = Request(load_prompt("criteria"), (harness_message(text),), (spec,))
        reply = await client.call(JUDGE_SEAT, request, lambda delta: None)
        return parse_criteria(parse_structured_reply(reply, spec))

    try:
        return await ask(question)
    except InvalidStructuredOutput as fault:
        correction = from_otto(f"Your last reply was unusable: {fault}. Call set_criteria.")
    return await ask(f"{question}\n\n{correction}")


def parse_criteria(answer: Json) -> ProposedCriteria:
    """Check the arguments of a `set_criteria` call. An unknown kind counts as a task."""
    written_kind = str(answer.get("kind", "")).strip().lower()
    items = answer.get("criteria") or []
    if not isinstance(items, list):
        raise InvalidStructuredOutput("`criteria` must be a list")
    by_text = {criterion.text: criterion for criterion in map(_parse_criterion, items) if criterion.text}
    if written_kind != "chat" and not 0 < len(by_text) <= MAX_CRITERIA:
        raise InvalidStructuredOutput("a task needs one to five criteria")
    kind = next((kind for kind in _KINDS if kind == written_kind), None) or "task"
    continues = answer["continues"] is True if "continues" in answer else None
    criteria = list(by_text.values())[:MAX_CRITERIA]
    return ProposedCriteria(kind, criteria, answer.get("edits_tests") is True, continues)


def _parse_criterion(item: object) -> WrittenCriterion:
    """One criterion. It may be a bare sentence, and an unknown proof counts as none."""
    fields = item if isinstance(item, dict) else {"text": item}
    text = fields.get("text")
    if not isinstance(text, str):
        raise InvalidStructuredOutput("each criterion needs `text`, a sentence")
    written_proof = str(fields.get("proof")).strip().lower()
    proof = next((proof for proof in PROOFS if proof == written_proof), None)
    return WrittenCriterion(one_line(text, MAX_CRITERION_CHARS), proof)


def _describe_existing(existing: CriteriaBody, *, is_of_last_task: bool) -> str:
    if is_of_last_task:
        label = "criteria of the last task, which is unfinished"
    else:
        author = ", set by the person" if existing["by"] == "person" else ""
        label = f"criteria so far{author}; keep each as it is unless the request now differs"
    lines = [f"- {one.text}" + (f" ({one.proof})" if one.proof else "") for one in written_criteria(existing)]
    if existing.get("edits_tests"):
        lines.append("edits_tests: true")
    return as_data(label, "\n".join(lines))


def _tool_spec(*, may_continue: bool) -> ToolSpec:
    properties: dict[str, Json] = {
        "kind": {"type": "string", "enum": list(_KINDS)},
        "criteria": {"type": "array", "items": _CRITERION_SCHEMA},
        "edits_tests": {"type": "boolean"},
    }
    if may_continue:
        description = "The request is to go on with the unfinished task"
        properties["continues"] = {"type": "boolean", "description": description}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return ToolSpec("set_criteria", "Say what kind of request this is, and what done means.", schema)
