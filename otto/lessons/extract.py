"""Asking a model what can be learned from a turn that went badly."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from otto.agent.structured_output import InvalidStructuredOutput, harness_message, parse_structured_reply
from otto.context.tokens import text_tokens
from otto.core.entries import Entry
from otto.core.messages import ModelRef
from otto.core.models import ModelClient, Request, ToolSpec
from otto.lessons.lesson import MAX_TEXT_CHARS, MAX_WHEN_CHARS, Lesson
from otto.lessons.store import LessonStore
from otto.lessons.turn_summary import summarize_turn
from otto.lessons.word_lists import word_list

SEAT = "plan"
MAX_LESSONS_PER_TURN = 3
# The limit on the summary of the turn that the model is sent.
MAX_SUMMARY_TOKENS = 6000

# The share of the model's window that the request may fill.
_WINDOW_SHARE = 0.6
_MIN_SUMMARY_TOKENS = 200
_LESSON_SCHEMA = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "description": f"The advice, in under {MAX_TEXT_CHARS} characters."},
        "when": {
            "type": "string",
            "description": "The kind of task that it suits, in the words that such a request would use: "
            f'"renaming a function, refactoring". Under {MAX_WHEN_CHARS} characters.',
        },
    },
    "required": ["text", "when"],
}
SAVE_LESSONS = ToolSpec(
    "save_lessons",
    "Save up to three lessons about method. The list may be empty.",
    {
        "type": "object",
        "properties": {"lessons": {"type": "array", "items": _LESSON_SCHEMA}},
        "required": ["lessons"],
    },
)


async def extract_lessons(client: ModelClient, entries: Sequence[Entry], store: LessonStore) -> list[str]:
    """Ask for lessons, save them, and return the text of those that were new."""
    if not store.writable:
        return []
    # This raises if the lessons file is damaged, so that no model call is spent on lessons that can't be
    # saved.
    store.lessons()

    async def refit(model: ModelRef, window: int) -> Request:
        return _request(entries, window)

    reply = await client.call(SEAT, _request(entries, client.window(SEAT)), lambda delta: None, refit)
    offered = parse_structured_reply(reply, SAVE_LESSONS).get("lessons")
    if not isinstance(offered, list):
        raise InvalidStructuredOutput("`lessons` was not a list")
    lessons = list(_usable_lessons(offered, _task_paths(entries)))[:MAX_LESSONS_PER_TURN]
    # Saving may wait for another Otto's lock.
    return [lesson.text for lesson in await asyncio.to_thread(store.learn, lessons)] if lessons else []


def _request(entries: Sequence[Entry], window: int) -> Request:
    system = Path(__file__).with_name("prompt.md").read_text("utf-8").strip()
    room = _WINDOW_SHARE * window - text_tokens(f"{system}{SAVE_LESSONS}")
    text = summarize_turn(entries, max(_MIN_SUMMARY_TOKENS, min(room, MAX_SUMMARY_TOKENS)))
    return Request(system, (harness_message(text),), (SAVE_LESSONS,))


def _usable_lessons(offered: Sequence[object], paths: set[str]) -> Iterator[Lesson]:
    """The valid lessons that name none of `paths`.

    A lesson that is too long is dropped, because cutting it could reverse its meaning.
    """
    for item in offered:
        try:
            lesson = Lesson.from_json(item)
        except ValueError:
            continue
        named = (path for path in paths if path in lesson.text)
        if not any(re.search(rf"(?<!\w){re.escape(path)}(?!\w)", lesson.text) for path in named):
            yield replace(lesson, at=int(time.time()))


def _task_paths(entries: Sequence[Entry]) -> set[str]:
    """The paths of this task's workspace and changed files.

    A lesson that names any of them is not general advice.
    """
    folders = {entry.body.get("workspace") or "" for entry in entries if entry.kind == "prompt"}
    changed = {
        path for entry in entries if entry.kind == "tool_result" for path in entry.body.get("changed", ())
    }
    names = {name for path in changed for name in (path, Path(path).name) if "." in name or "/" in name}
    return {
        path
        for path in folders | names
        if len(path) > 1 and path.lower() not in word_list("conventional_files")
    }
