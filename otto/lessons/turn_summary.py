"""A short account of a turn, for the model that extracts lessons from it."""

from collections.abc import Iterator, Sequence

from otto.agent.structured_output import as_data, clip
from otto.context.tokens import text_tokens
from otto.core.entries import Entry
from otto.core.text import one_line
from otto.lessons.triggers import signs_of_trouble

# How much of a failed call's output, and of a reply's text, the summary includes.
_FAILURE_CHARS = 700
_REPLY_CHARS = 400


def summarize_turn(entries: Sequence[Entry], tokens: float) -> str:
    """The request, the signs of trouble and the steps, in about `tokens` tokens."""
    messages = "\n\n".join(
        entry.body["text"] for entry in entries if entry.kind == "prompt" or entry.kind == "steer"
    )
    request = _clip_to_tokens(messages, 0.2 * tokens)
    signs = _clip_to_tokens("\n".join(f"- {sign}" for sign in signs_of_trouble(entries)), 0.2 * tokens)
    steps = _format_steps(entries, tokens - text_tokens(request) - text_tokens(signs))
    return "\n\n".join([as_data("request", request), as_data("trouble", signs), as_data("steps", steps)])


def _format_steps(entries: Sequence[Entry], tokens: float) -> str:
    """The steps as text, in about `tokens` tokens.

    If they don't all fit, it keeps only the steps that went badly, the two steps after each of those, and the
    last step.
    """
    steps = list(_step_lines(entries))
    text = "\n".join(line for line, _ in steps)
    if text_tokens(text) > tokens:
        lines: list[str] = []
        for index, (line, _) in enumerate(steps):
            this_and_two_before = steps[max(0, index - 2) : index + 1]
            if index == len(steps) - 1 or any(went_badly for _, went_badly in this_and_two_before):
                lines.append(line)
            elif lines[-1:] != ["…"]:
                lines.append("…")
        text = "\n".join(lines)
    return _clip_to_tokens(text, tokens)


def _step_lines(entries: Sequence[Entry]) -> Iterator[tuple[str, bool]]:
    """Yield the text of each step, and whether it went badly."""
    number = 0
    for entry in entries:
        if entry.kind == "tool_result":
            body = entry.body
            number += 1
            call = one_line(f"{body['name']} {body['target']}", 300)
            lines = [f"{number}. {call} -> {body['outcome']}: {one_line(body['summary'], 120)}"]
            failed = body["outcome"] == "error"
            if failed:
                lines.append(clip(body["text"].strip(), _FAILURE_CHARS))
            if "note" in body:
                lines.append(f"Told: {one_line(body['note'], 300)}")
            yield "\n".join(lines).replace("\n", "\n   "), failed
        elif entry.kind == "reply" and entry.message and entry.message.text:
            yield f"Agent: {' '.join(clip(entry.message.text, _REPLY_CHARS).split())}", False
        elif entry.kind == "hold":
            yield f"Sent back: {one_line(entry.body['text'], 300)}", True
        elif entry.kind == "verdict":
            yield f"Verdict: {entry.body['status']}", entry.body["status"] == "rejected"
        elif entry.kind == "mode" and entry.body.get("escalated"):
            yield "A stronger model starts again.", True


def _clip_to_tokens(text: str, tokens: float) -> str:
    chars = len(text)
    clipped = text
    while (size := text_tokens(clipped)) > tokens and chars > 2:
        chars = max(2, int(chars * 0.95 * tokens / size))
        clipped = clip(text, chars)
    return clipped
