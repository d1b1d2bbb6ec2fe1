"""Changing a turn's course while it runs: questions, modes, subagents and the user's steering messages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal, NamedTuple

from otto.agent.journal import Journal
from otto.agent.turn_context import TurnContext
from otto.context.compacted_messages import quote_user_answer
from otto.core.entries import Entry, newest_first, this_turn
from otto.core.errors import NeedsInput, ToolError
from otto.core.modes import MODES, SOLVE, Mode, current_mode
from otto.core.options import Permissions
from otto.core.steps import paths_changed_by, task_steps
from otto.core.text import listing, one_line
from otto.core.tools import ToolOutput
from otto.turn.system_prompt import record_plan_mode_change
from otto.verification.criteria import CriteriaTracker
from otto.verification.late_receipts import tell_unseen_receipts
from otto.verification.user_request import means_nothing_to_add

# The limits for one turn on the model's questions to the user, and on changes of mode.
MAX_QUESTIONS = 3
MAX_MODE_SWITCHES = 8

_GO_ON = (
    "Take the most reasonable course, avoid what can't be undone, and state your assumption in the answer."
)


@dataclass
class PendingUserInput:
    """What the user has sent during a turn. It waits here until the worker's next exchange."""

    messages: list[str] = field(default_factory=list)
    mode: Mode | None = None


class _ModeRequest(NamedTuple):
    """The mode that the model asked for with `switch_mode`, and the note that it left."""

    mode: Mode
    note: str


class TurnController:
    """Implements the tools `ask_user`, `switch_mode` and `delegate`, and passes on the user's input."""

    def __init__(self, context: TurnContext, criteria: CriteriaTracker, user_input: PendingUserInput) -> None:
        self._context = context
        self._journal = context.journal
        self._criteria = criteria
        self._user_input = user_input
        self._mode_request: _ModeRequest | None = None
        entries = context.journal.entries
        self.mode = current_mode(entries, entries[-1].turn)
        # The mode and the permissions that the model was last told about.
        self._announced_mode: str | None = _last_announced_mode(entries)
        self._announced_permissions: Permissions | None = None

    async def before_exchange(self) -> None:
        """Tell the model what has changed since its last reply.

        This is the only point at which a message can be added without separating a call from its result.
        """
        if self._user_input.messages:
            await self._record_steering()
        if self._user_input.mode:
            self._enter_mode(self._user_input.mode, "person", "")
        elif self._mode_request:
            self._enter_mode(self._mode_request.mode, "model", self._mode_request.note)
        self._user_input.mode = None
        self._mode_request = None
        if self._announced_mode != self.mode.name:
            self._announced_mode = self.mode.name
            self._journal.record(
                "note", {"topic": "guidance", "text": self._guidance(), "mode": self.mode.name}
            )
        if self._announced_permissions != self._context.permission_mode:
            self._announced_permissions = self._context.permission_mode
            record_plan_mode_change(self._journal, self._announced_permissions)
        tell_unseen_receipts(self._journal)
        self._criteria.tell_worker()

    async def ask(self, question: str, choices: Sequence[str]) -> ToolOutput:
        """Ask the user. If nobody is there, or the model keeps asking, end the turn with the question."""
        results = (entry.body for entry in this_turn(self._journal.entries, "tool_result"))
        earlier = [
            result for result in results if result["name"] == "ask_user" and result["seconds"] is not None
        ]
        user = self._context.user
        if user is None or len(earlier) > MAX_QUESTIONS:
            raise NeedsInput("\n".join([question, *(f"- {choice}" for choice in choices)]))
        if any(means_nothing_to_add(result.get("said", "")) for result in earlier):
            raise ToolError(f"Not asked: the person has said that they have no more to add. {_GO_ON}")
        if len(earlier) == MAX_QUESTIONS:
            raise ToolError(
                f"Not asked: you have had your three questions. {_GO_ON} Asking again ends the turn."
            )
        answer = await user.ask(question, choices)
        if not answer:
            return ToolOutput(f"The person gave no answer. {_GO_ON}", summary="no answer")
        if not means_nothing_to_add(answer):
            self._criteria.rewrite(f"Question: {question}\nAnswer: {answer}")
        return ToolOutput(f"The person answered: {answer}", summary=one_line(answer, 60), user_words=answer)

    def switch(self, mode: str, note: str) -> ToolOutput:
        """Change to `mode` at the next exchange."""
        if MODES[mode] is self.mode:
            raise ToolError(f"You are already in {mode} mode. Go on with the work.")
        if len(list(this_turn(self._journal.entries, "mode"))) >= MAX_MODE_SWITCHES:
            raise ToolError(
                f"This turn has had its {MAX_MODE_SWITCHES} switches. Finish in {self.mode.name} mode."
            )
        self._mode_request = _ModeRequest(MODES[mode], note)
        return ToolOutput(f"Switching to {mode}.", summary=f"from {self.mode.name}")

    async def delegate(self, call_id: str, mode: str, job: str) -> ToolOutput:
        """Have a subagent in `mode` do `job`, and return its report."""
        from otto.agent.subagents import run_subagent

        if MODES[mode] is self.mode:
            raise ToolError(f"You are in {mode} mode, so do this yourself, or choose another mode.")
        return await run_subagent(
            self._context,
            job=call_id,
            mode=MODES[mode],
            task=job,
            before_change=self._criteria.wait_briefly,
        )

    async def _record_steering(self) -> None:
        """Log the user's waiting messages with their attachments, and have the criteria rewritten."""
        from otto.turn.attachments import read_attachments

        messages = self._user_input.messages
        while messages:
            # A message leaves the queue only once it is logged, so that a failure reports it as unsent.
            entry = self._journal.record("steer", {"text": messages[0]})
            del messages[0]
            attachments = await read_attachments(self._context, entry.body["text"])
            attachments.record(self._context)
        self._criteria.rewrite()

    def _enter_mode(self, mode: Mode, by: Literal["person", "model"], note: str) -> None:
        """Log the change of mode. Moving to a stronger mode after a failure is an escalation.

        An escalation drops the failed attempt from the request, so the model is told again all that it needs.
        """
        journal = self._journal
        escalated = mode.strength > self.mode.strength and _is_failing(journal.entries)
        is_leaving_plan_mode = self.mode.name == "plan" and mode is not self.mode
        plan = _written_plan(journal.entries, note) if is_leaving_plan_mode else ""
        record_mode(journal, mode, by, escalated=escalated)
        self.mode = mode
        if escalated:
            journal.note("escalation", _describe_failed_attempt(journal.entries, note))
            self._announced_mode = None
            self._announced_permissions = None
            self._criteria.tell_worker(again=True)
            notes = (entry.body for entry in this_turn(journal.entries, "note"))
            plan = next((body["plan"] for body in notes if "plan" in body), "")
        if plan:
            journal.record("note", {"topic": "plan", "text": f"The plan:\n{plan}", "plan": plan})

    def _guidance(self) -> str:
        text = f"You are now in {self.mode.name} mode. {self.mode.guidance}"
        was_chosen_by_model = self.mode is not current_mode(self._journal.entries)
        if was_chosen_by_model and self.mode is not SOLVE:
            text += " Then switch_mode to solve, putting what you wrote in `note`."
        return text


def record_mode(
    journal: Journal, mode: Mode, by: Literal["person", "model"], *, escalated: bool = False
) -> None:
    journal.record("mode", {"mode": mode.name, "seat": mode.seat, "by": by, "escalated": escalated})


def _last_announced_mode(entries: Sequence[Entry]) -> str:
    for entry in newest_first(entries):
        if entry.kind == "note" and entry.body["topic"] == "guidance":
            return entry.body["mode"]
    return SOLVE.name


def _entries_in_this_mode(entries: Sequence[Entry]) -> list[Entry]:
    """This turn's entries since its last change of mode, newest first."""
    return list(takewhile(lambda entry: entry.kind != "mode", this_turn(entries)))


def _is_failing(entries: Sequence[Entry]) -> bool:
    """Whether, in this mode, an answer was rejected or the last thing tried has failed.

    The last program that ran counts as well as the last call, because reading files after a failure doesn't
    fix it.
    """
    recent = _entries_in_this_mode(entries)
    if any(entry.kind == "verdict" and entry.body["status"] == "rejected" for entry in recent):
        return True
    results = [
        entry.body for entry in recent if entry.kind == "tool_result" and entry.body["name"] != "switch_mode"
    ]
    runs = [result for result in results if result.get("ran")]
    return any(result["outcome"] == "error" for result in (*results[:1], *runs[:1]))


def _written_plan(entries: Sequence[Entry], note: str) -> str:
    """The plan that the model wrote: the longest of its `switch_mode` note and its replies in this mode.

    The note alone is not enough, because it may only say "see the plan above".
    """
    replies = (entry.message for entry in _entries_in_this_mode(entries) if entry.kind == "reply")
    return max([note, *(message.text.strip() for message in replies if message)], key=len)


def _describe_failed_attempt(entries: Sequence[Entry], note: str) -> str:
    """What the model must still know about the attempt that an escalation drops."""
    steps = task_steps(entries)
    files = paths_changed_by(steps)
    lines = [
        "An attempt at this request failed, and has been dropped so that you can start afresh.",
        f"It changed {listing(files, 60)}; read them as they are now." if files else "It changed no file.",
    ]
    for step in steps:
        if "said" in step.result and step.turn == entries[-1].turn:
            lines.append(quote_user_answer(step.result))
    if verdict := next(this_turn(entries, "verdict"), None):
        unmet = (mark for mark in verdict.body["criteria"] if mark["met"] == "no")
        lines += [f"Last found unmet: {mark['text']} ({one_line(mark['why'], 300)})" for mark in unmet]
    if note:
        lines.append(f"Its parting note: {note}")
    return "\n".join(lines)
