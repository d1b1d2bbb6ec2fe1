"""The body of a `turn_end`: the best answer, each criterion's mark, and what the turn changed and cost."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from otto.agent.turn_context import TurnContext
from otto.core.entries import this_turn
from otto.core.messages import Json
from otto.core.statuses import JUDGED_STATUSES, Status
from otto.core.steps import current_criteria, last_code_change, task_steps
from otto.turn.recovery import best_answer, files_changed, unjudged

if TYPE_CHECKING:
    from otto.verification.verifier import VerificationResult

MAX_WALKS = 10


@dataclass
class ReceiptBuilder:
    """`answer` is the latest whole one, and `findings` has what checking found of each."""

    context: TurnContext
    answer: str = ""
    findings: "list[VerificationResult]" = field(default_factory=list)

    def body(self, status: Status, details: Json) -> dict[str, Any]:
        journal, budget = self.context.journal, self.context.budget
        best = None if details.get("pending") else self._best()
        marks = best.marks if best else unjudged(current_criteria(journal.entries))
        models = self.context.model_calls.started
        return {
            "session": journal.log.id,
            "status": status,
            "text": best.answer if best and status in JUDGED_STATUSES else self._text(status),
            "calls": budget.calls,
            "usage": budget.usage.to_json(),
            **budget.cost.to_json(),
            "seconds": round(budget.seconds, 3),
            "models": [{"model": model, "seat": seat, "calls": n} for (seat, model), n in models.items()],
            **({"criteria": list(marks)} if marks else {}),
            **self._walks(),
            **files_changed(journal.entries, self.context.environment.blob_store),
            **details,
        }

    def _best(self) -> "VerificationResult | None":
        """Of the rejected answers that describe the files as they now are, the one that met most."""
        if not self.findings:
            return None
        last = self.findings[-1]
        if last.status != "rejected":
            return last
        if last.changes != sum(
            bool(step.result["changed"]) for step in task_steps(self.context.journal.entries)
        ):
            return last.outdated()
        asked = [mark["text"] for mark in last.marks]
        alike = [
            f for f in self.findings if f.changes == last.changes and asked == [m["text"] for m in f.marks]
        ]
        return max(reversed(alike), key=lambda finding: finding.score)

    def _text(self, status: Status) -> str:
        entries = self.context.journal.entries
        replied = next(this_turn(entries, "reply"), None)
        # The last word before the budget ran out says more than an answer that was sent back.
        if self.answer and not (status == "over_budget" and replied and replied.body["stop"] == "end"):
            return self.answer
        if status == "failed":
            whole = (e.message for e in this_turn(entries, "reply") if e.body["stop"] == "end" and e.message)
            return next((message.text.strip() for message in whole if message.text.strip()), "")
        return best_answer(entries, partial=True)

    def _walks(self) -> Json:
        """The latest walk through each thing, whether or not the judge cites it."""
        steps = task_steps(self.context.journal.entries)
        change = last_code_change(steps)
        latest = {step.result["target"]: step for step in steps if step.is_walk}
        if not latest:
            return {}
        from otto.verification.verdict_checks import evidence_of

        walks = [
            {**evidence_of(step), "stale": change is not None and step.index < change.index}
            for step in sorted(latest.values(), key=lambda step: step.index)[-MAX_WALKS:]
        ]
        return {"walks": walks}
