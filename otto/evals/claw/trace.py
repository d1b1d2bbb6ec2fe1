"""Converting a turn's events into a trace, which is the JSON Lines record that Claw-Eval's graders read.

Throughout, `tool_names` maps the name of each tool as the agent sees it to the tool's name in the task's
file. Calls to Otto's own tools are not in the trace.
"""

import json
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from otto.core.messages import Json
from otto.evals.task import Attempt, Task

# The reasons why Otto may stop a tool call before it reaches the task's mock service.
STOP_REASONS = ("held", "denied", "invalid")


def build_trace(
    task: Task,
    attempt: Attempt,
    tool_names: Mapping[str, str],
    *,
    dispatches: Sequence[Json],
    audits: Sequence[Json],
) -> list[Json]:
    """Return the trace's records in order: its start, the messages, `dispatches`, `audits` and its end.

    `dispatches` are the requests sent to the mock services, and `audits` are those services' own logs.
    """
    messages = _messages(task, attempt, tool_names)
    model = next((event["model"] for event in attempt.events if event["type"] == "reply"), "")
    records: list[Json] = [
        {"type": "trace_start", "task_id": task.id, "model": f"otto/{model}"},
        *({"type": "message", "message": message} for message in messages),
        *({"type": "tool_dispatch", **dispatch} for dispatch in dispatches),
        *({"type": "audit_snapshot", **audit} for audit in audits),
        {"type": "trace_end", **_totals(attempt, messages, dispatches)},
    ]
    common_fields = {"trace_id": str(uuid.uuid4()), "timestamp": datetime.now(UTC).isoformat()}
    return [{**record, **common_fields} for record in records]


def to_jsonl(trace: Iterable[Json]) -> str:
    """The trace as text. It is all ASCII, because Claw-Eval reads it in the locale's encoding."""
    return "".join(json.dumps(record) + "\n" for record in trace)


def count_stopped_calls(attempt: Attempt, tool_names: Mapping[str, str]) -> dict[str, dict[str, int]]:
    """Count the tool calls that Otto stopped, by reason and by tool. No service or grader saw those calls."""
    counts: dict[str, Counter[str]] = {reason: Counter() for reason in STOP_REASONS}
    running: set[str] = set()
    for event in attempt.events:
        if event["type"] == "tool_started":
            running.add(event["id"])
        elif event["type"] == "tool_result":
            if event["id"] in running:
                running.remove(event["id"])
            elif event["name"] in tool_names and event["outcome"] != "interrupted":
                reason = event["outcome"] if event["outcome"] in STOP_REASONS else "invalid"
                counts[reason][tool_names[event["name"]]] += 1
    return {reason: dict(count_by_tool) for reason, count_by_tool in counts.items()}


def _totals(attempt: Attempt, messages: Sequence[Json], dispatches: Sequence[Json]) -> Json:
    end = attempt.turn_end
    input_tokens = end["usage"]["input_tokens"] if end else 0
    output_tokens = end["usage"]["output_tokens"] if end else 0
    return {
        "total_turns": sum(message["role"] == "assistant" for message in messages),
        "input_tokens": input_tokens,
        "model_input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "model_output_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
        "tool_time_s": sum(dispatch.get("latency_ms", 0) for dispatch in dispatches) / 1000,
        "wall_time_s": end["seconds"] if end else 0,
    }


def _messages(task: Task, attempt: Attempt, tool_names: Mapping[str, str]) -> list[Json]:
    """The conversation, with only those calls that really ran."""
    messages: list[dict[str, Any]] = [{"role": "user", "content": _text_blocks(task.prompt)}]
    latest_reply_blocks: list[Json] = []
    arguments_by_running_call: dict[str, Json] = {}
    for event in attempt.events:
        if event["type"] == "reply":
            latest_reply_blocks = _text_blocks(event["text"])
            messages.append({"role": "assistant", "content": latest_reply_blocks})
        elif event["type"] == "tool_started":
            arguments_by_running_call[event["id"]] = event["arguments"]
        elif event["type"] == "tool_result":
            arguments = arguments_by_running_call.pop(event["id"], None)
            if arguments is None or event["name"] not in tool_names:
                continue
            name = tool_names[event["name"]]
            latest_reply_blocks.append(
                {"type": "tool_use", "id": event["id"], "name": name, "input": arguments}
            )
            if messages[-1]["role"] == "assistant":
                messages.append({"role": "user", "content": []})
            messages[-1]["content"].append(
                {
                    "type": "tool_result",
                    "tool_use_id": event["id"],
                    "content": _text_blocks(event["text"]),
                    "is_error": not event["ok"],
                }
            )
    # Graders take the last reply as the answer. But Otto's answer may be a question for the user, or an
    # earlier reply that was better than the last.
    final_answer = {"role": "assistant", "content": _text_blocks(attempt.answer)}
    if messages[-1] != final_answer:
        messages.append(final_answer)
    return [message for message in messages if message["content"]]


def _text_blocks(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text else []
