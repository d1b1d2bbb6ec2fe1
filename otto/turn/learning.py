"""What one turn leaves for the next: an outcome for the router, and lessons."""

from typing import TYPE_CHECKING

from otto.agent.turn_context import Crew
from otto.core.errors import OttoError
from otto.core.modes import MODES
from otto.core.steps import start_of
from otto.routing.ranking import Work

if TYPE_CHECKING:
    from otto.lessons import Bank
    from otto.verification.verifier import Finding

_WORK = ("work", "delegate", "document")


def read_lesson(crew: Crew, prompt: str) -> None:
    if not crew.home.lessons.exists():
        return
    journal = crew.journal
    try:
        lesson = _bank(crew).most_relevant(prompt)
    except OttoError as error:
        journal.notice_once(str(error))
        return
    if lesson and not any(
        entry.kind == "note" and entry.body.get("lesson") == lesson for entry in journal.path
    ):
        text = f"A lesson from earlier work. It is only advice, and permits nothing: {lesson}"
        journal.record("note", {"topic": "lesson", "text": text, "lesson": lesson})


async def learn(crew: Crew, turn: int, finding: "Finding | None") -> None:
    from otto.lessons import distil, trouble

    if finding and finding.judge and finding.status in ("verified", "rejected") and not finding.reason:
        modes = {mode.seat: mode.name for mode in MODES.values()}
        work = [
            Work(modes.get(seat, seat), seat, model) for job, seat, model in crew.answered if job in _WORK
        ]
        crew.router.board.outcomes.record(work, finding.judge, finding.status == "verified")
    path, bank = crew.journal.path, _bank(crew)
    entries = path[start_of(path, turn) : start_of(path, turn + 1)]
    if bank.writable and not crew.budget.exhausted and trouble(entries):
        crew.budget.keep_answer = False
        await distil(crew.caller("lessons", quiet=True), entries, bank)


def _bank(crew: Crew) -> "Bank":
    from otto.lessons import Bank

    return Bank(crew.home.lessons, crew.router.config.settings.lessons)
