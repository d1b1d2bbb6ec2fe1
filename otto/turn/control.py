"""What changes a turn's course: questions, modes, delegates, and what the person says meanwhile."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from otto.agent.journal import Journal
from otto.agent.subagents import run_subagent
from otto.agent.turn_context import TurnContext
from otto.context.compacted_messages import quote_user_answer
from otto.core.entries import Entry, this_turn
from otto.core.errors import NeedsInput, ToolError
from otto.core.modes import MODES, SOLVE, Mode, current_mode
from otto.core.options import Permissions
from otto.core.steps import paths_changed_by, task_steps
from otto.core.text import listing, one_line
from otto.core.tools import ToolOutput
from otto.turn.system_prompt import tell_of_planning
from otto.verification.criteria import CriteriaTracker
from otto.verification.user_request import is_closing

MAX_QUESTIONS = 3
MAX_MODE_SWITCHES = 8

_GO_ON = (
    "Take the most reasonable course, avoid what can't be undone, and state your assumption in the answer."
)


@dataclass
class PendingUserInput:
    """What the person has asked for, until the turn reaches its next step."""

    messages: list[str] = field(default_factory=list)
    mode: Mode | None = None


class TurnController:
    def __init__(
        self, turn_context: TurnContext, criteria: CriteriaTracker, steering: PendingUserInput
    ) -> None:
        self._turn_context, self._criteria, self._steering = turn_context, criteria, steering
        self._journal = turn_context.journal
        self._permissions: Permissions | None = None
        self._switch: tuple[Mode, str] | None = None
        self.mode = current_mode(self._journal.entries, self._journal.entries[-1].turn)
        notes = (e.body for e in reversed(self._journal.entries) if e.kind == "note")
        self._guided = next((note["mode"] for note in notes if note["topic"] == "guidance"), SOLVE.name)

    async def before_exchange(self) -> None:
        """Only here can a message join the conversation without splitting a call from its result."""
        journal, steering = self._journal, self._steering
        if steering.messages:
            from otto.turn.attachments import attach

            while steering.messages:
                text = journal.record("steer", {"text": steering.messages[0]}).body["text"]
                del steering.messages[0]
                await attach(self._turn_context, text)
            self._criteria.rewrite()
        if steering.mode:
            self._enter(steering.mode, "person", "")
        elif self._switch:
            self._enter(self._switch[0], "model", self._switch[1])
        steering.mode = self._switch = None
        if self._guided != self.mode.name:
            self._guided = self.mode.name
            journal.record("note", {"topic": "guidance", "text": self._guidance(), "mode": self.mode.name})
        if self._permissions != self._turn_context.permission_mode:
            self._permissions = self._turn_context.permission_mode
            tell_of_planning(journal, self._permissions)
        self._criteria.tell_worker()

    async def ask(self, question: str, choices: Sequence[str]) -> ToolOutput:
        results = (entry.body for entry in this_turn(self._journal.entries, "tool_result"))
        earlier = [body for body in results if body["name"] == "ask_user" and body["seconds"] is not None]
        person = self._turn_context.user
        if person is None or len(earlier) > MAX_QUESTIONS:
            raise NeedsInput("\n".join([question, *(f"- {choice}" for choice in choices)]))
        if any(is_closing(body.get("said", "")) for body in earlier):
            raise ToolError(f"Not asked: the person has said that they have no more to add. {_GO_ON}")
        if len(earlier) == MAX_QUESTIONS:
            raise ToolError(
                f"Not asked: you have had your three questions. {_GO_ON} Asking again ends the turn."
            )
        answer = await person.ask(question, choices)
        if not answer:
            return ToolOutput(f"The person gave no answer. {_GO_ON}", summary="no answer")
        if not is_closing(answer):
            self._criteria.rewrite(f"Question: {question}\nAnswer: {answer}")
        return ToolOutput(f"The person answered: {answer}", summary=one_line(answer, 60), user_words=answer)

    def switch(self, mode: str, note: str) -> ToolOutput:
        if MODES[mode] is self.mode:
            raise ToolError(f"You are already in {mode} mode. Go on with the work.")
        if sum(1 for _ in this_turn(self._journal.entries, "mode")) >= MAX_MODE_SWITCHES:
            raise ToolError(
                f"This turn has had its {MAX_MODE_SWITCHES} switches. Finish in {self.mode.name} mode."
            )
        self._switch = (MODES[mode], note)
        return ToolOutput(f"Switching to {mode}.", summary=f"from {self.mode.name}")

    async def delegate(self, call_id: str, mode: str, job: str) -> ToolOutput:
        if MODES[mode] is self.mode:
            raise ToolError(f"You are in {mode} mode, so do this yourself, or choose another mode.")
        return await run_subagent(
            self._turn_context, call_id, MODES[mode], job, self._criteria.wait_until_ready
        )

    def _enter(self, mode: Mode, by: str, note: str) -> None:
        journal, left = self._journal, self.mode
        escalated = mode.strength > left.strength and _failing(journal.entries)
        plan = _plan(journal.entries, note) if left.name == "plan" and mode is not left else ""
        record_mode(journal, mode, by, escalated=escalated)
        self.mode = mode
        if escalated:
            journal.note("escalation", _fresh_start(journal.entries, note))
            self._guided, self._permissions = "", None
            self._criteria.tell_worker(again=True)
            notes = (e.body for e in this_turn(journal.entries, "note"))
            plan = next((note["plan"] for note in notes if "plan" in note), "")
        if plan:
            journal.record("note", {"topic": "plan", "text": f"The plan:\n{plan}", "plan": plan})

    def _guidance(self) -> str:
        by_model = self.mode is not current_mode(self._journal.entries)
        back = (
            " Then switch_mode to solve, putting what you wrote in `note`."
            if by_model and self.mode is not SOLVE
            else ""
        )
        return f"You are now in {self.mode.name} mode. {self.mode.guidance}{back}"


def record_mode(journal: Journal, mode: Mode, by: str, *, escalated: bool = False) -> None:
    journal.record("mode", {"mode": mode.name, "seat": mode.seat, "by": by, "escalated": escalated})


def _in_this_mode(entries: Sequence[Entry]) -> list[Entry]:
    return list(takewhile(lambda entry: entry.kind != "mode", this_turn(entries)))


def _failing(path: Sequence[Entry]) -> bool:
    """A rejection stands, or the last thing tried went wrong. Looking around since doesn't mend that."""
    entries = _in_this_mode(path)
    if any(entry.kind == "verdict" for entry in entries):
        return True
    results = [e.body for e in entries if e.kind == "tool_result" and e.body["name"] != "switch_mode"]
    last_run = [result for result in results if result.get("ran")][:1]
    return any(result["outcome"] == "error" for result in (*results[:1], *last_run))


def _plan(entries: Sequence[Entry], note: str) -> str:
    """The note may only point at a plan that the reply itself holds."""
    texts = [e.message.text.strip() for e in _in_this_mode(entries) if e.kind == "reply" and e.message]
    return max([note, *texts], key=len)


def _fresh_start(entries: Sequence[Entry], note: str) -> str:
    steps = task_steps(entries)
    files = paths_changed_by(steps)
    lines = [
        "An attempt at this request failed, and has been dropped so that you can start afresh.",
        f"It changed {listing(files, 60)}; read them as they are now." if files else "It changed no file.",
        *(
            quote_user_answer(step.result)
            for step in steps
            if "said" in step.result and step.turn == entries[-1].turn
        ),
    ]
    if verdict := next(this_turn(entries, "verdict"), None):
        unmet = (mark for mark in verdict.body["criteria"] if mark["met"] == "no")
        lines += [f"Last found unmet: {mark['text']} ({one_line(mark['why'], 300)})" for mark in unmet]
    return "\n".join([*lines, *([f"Its parting note: {note}"] if note else [])])
