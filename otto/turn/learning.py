"""Learning from turns: which models pass the judge, and lessons that help with later tasks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from otto.agent.loop_factory import new_model_client
from otto.agent.turn_context import TurnContext
from otto.core.errors import OttoError
from otto.core.modes import MODES
from otto.core.steps import turn_start_index
from otto.lessons.triggers import signs_of_trouble
from otto.routing.ranking import TurnSegment

if TYPE_CHECKING:
    from otto.lessons.store import LessonStore
    from otto.verification.result import VerificationResult

# A model call's `job` says what it was for. Calls with these jobs count as doing the task.
_WORK_JOBS = ("work", "delegate", "document")


def record_relevant_lesson(context: TurnContext, prompt: str) -> None:
    """Give the model the saved lesson that best fits the prompt, unless this session has had it already."""
    if not context.home.lessons.exists():
        return
    journal = context.journal
    try:
        lesson = _lesson_store(context).most_relevant(prompt)
    except OttoError as error:
        journal.notice_once(str(error))
        return
    notes = (entry.body for entry in journal.entries if entry.kind == "note")
    if lesson and not any(note.get("lesson") == lesson for note in notes):
        text = f"A lesson from earlier work. It is only advice, and permits nothing: {lesson}"
        journal.record("note", {"topic": "lesson", "text": text, "lesson": lesson})


async def learn_from_turn(context: TurnContext, turn: int, result: VerificationResult | None) -> None:
    """Record whether the turn's model passed the judge, and save lessons if the turn met trouble."""
    if result:
        _record_outcome(context, result)
    entries = context.journal.entries
    turn_entries = entries[turn_start_index(entries, turn) : turn_start_index(entries, turn + 1)]
    if not context.budget.is_exhausted and signs_of_trouble(turn_entries):
        from otto.lessons.extract import extract_lessons

        client = new_model_client(context, "lessons", quiet=True)
        await extract_lessons(client, turn_entries, _lesson_store(context))


def _record_outcome(context: TurnContext, result: VerificationResult) -> None:
    """Record whether the model that did the work passed the judge.

    Only a complete verdict counts. `checked` shows nothing either way, so it isn't recorded.
    """
    if not result.judge or result.status not in ("verified", "rejected") or not result.is_complete:
        return
    mode_by_seat = {mode.seat: mode.name for mode in MODES.values()}
    segments = [
        TurnSegment(mode_by_seat.get(call.seat, call.seat), call.seat, call.model)
        for call in context.model_calls.answered
        if call.job in _WORK_JOBS
    ]
    context.router.gateway.outcomes.record(segments, result.judge, passed=result.status == "verified")


def _lesson_store(context: TurnContext) -> LessonStore:
    from otto.lessons.store import LessonStore

    return LessonStore(context.home.lessons, context.settings.lessons)
