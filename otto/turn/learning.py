"""What one turn leaves for the next: an outcome for the router, and lessons."""

from typing import TYPE_CHECKING

from otto.agent.loop_factory import new_model_client
from otto.agent.turn_context import TurnContext
from otto.core.errors import OttoError
from otto.core.modes import MODES
from otto.core.steps import turn_start_index
from otto.routing.ranking import TurnSegment

if TYPE_CHECKING:
    from otto.lessons.store import LessonStore
    from otto.verification.verifier import VerificationResult

_WORK = ("work", "delegate", "document")


def read_lesson(turn_context: TurnContext, prompt: str) -> None:
    if not turn_context.home.lessons.exists():
        return
    journal = turn_context.journal
    try:
        lesson = _bank(turn_context).most_relevant(prompt)
    except OttoError as error:
        journal.notice_once(str(error))
        return
    if lesson and not any(
        entry.kind == "note" and entry.body.get("lesson") == lesson for entry in journal.entries
    ):
        text = f"A lesson from earlier work. It is only advice, and permits nothing: {lesson}"
        journal.record("note", {"topic": "lesson", "text": text, "lesson": lesson})


async def learn(turn_context: TurnContext, turn: int, finding: "VerificationResult | None") -> None:
    from otto.lessons.extract import extract_lessons
    from otto.lessons.triggers import signs_of_trouble

    if finding and finding.judge and finding.status in ("verified", "rejected") and not finding.reason:
        modes = {mode.seat: mode.name for mode in MODES.values()}
        work = [
            TurnSegment(modes.get(call.seat, call.seat), call.seat, call.model)
            for call in turn_context.model_calls.answered
            if call.job in _WORK
        ]
        turn_context.router.gateway.outcomes.record(work, finding.judge, finding.status == "verified")
    path, bank = turn_context.journal.entries, _bank(turn_context)
    entries = path[turn_start_index(path, turn) : turn_start_index(path, turn + 1)]
    if bank.writable and not turn_context.budget.is_exhausted and signs_of_trouble(entries):
        await extract_lessons(new_model_client(turn_context, "lessons", quiet=True), entries, bank)


def _bank(turn_context: TurnContext) -> "LessonStore":
    from otto.lessons.store import LessonStore

    return LessonStore(turn_context.home.lessons, turn_context.router.config.settings.lessons)
