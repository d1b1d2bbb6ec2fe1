"""Telling the models about receipts that the worker has not seen, so that the user can refer to them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from otto.agent.journal import Journal
from otto.core.entries import Entry
from otto.core.steps import turn_start_index
from otto.core.text import one_line

if TYPE_CHECKING:
    from otto.core.entry_bodies import TurnEndBody

_MAX_OUTPUT_CHARS = 2000


def tell_unseen_receipts(journal: Journal) -> None:
    """Add a note for each late receipt, and for a rejection that ended the turn before this one."""
    entries = journal.entries
    recent = entries[turn_start_index(entries, entries[-1].turn - 1) :]
    told = {entry.body.get("receipt_of") for entry in recent if entry.kind == "note"}
    for turn, receipt in _unseen_receipts(recent).items():
        if turn not in told:
            text = f"{_heading(entries, turn)}\n{describe_receipt(receipt)}{_failed_output(receipt)}"
            journal.record("note", {"topic": "receipt", "text": text, "receipt_of": turn})


def describe_receipt(receipt: TurnEndBody) -> str:
    """A receipt's status, and each criterion that it doesn't call met."""
    lines = [f"Status: {receipt['status']}. {receipt.get('reason', '')}".strip()]
    for mark in receipt.get("criteria", ()):
        if mark["met"] != "yes" and mark["why"]:
            state = "Not met" if mark["met"] == "no" else "Not shown"
            lines.append(f"- {state}: {mark['text']} ({mark['why']})")
    return "\n".join(lines)


def _unseen_receipts(entries: Sequence[Entry]) -> dict[int, TurnEndBody]:
    receipts: dict[int, TurnEndBody] = {}
    for entry in entries:
        if entry.kind == "receipt" and entry.body["status"] != "answered":
            receipts[entry.body["of"]] = entry.body
        elif entry.kind == "turn_end" and entry.body["status"] == "rejected":
            receipts[entry.turn] = entry.body
    return receipts


def _heading(entries: Sequence[Entry], turn: int) -> str:
    prompts = (
        entry.body["text"] for entry in entries[turn_start_index(entries, turn) :] if entry.kind == "prompt"
    )
    return (
        f'The person has this receipt for your answer to "{one_line(next(prompts, ""), 80)}". '
        "Act on it only as far as their latest message calls for."
    )


def _failed_output(receipt: TurnEndBody) -> str:
    """The output of the first run on the final files that an unmet criterion rests on."""
    from otto.agent.structured_output import as_data
    from otto.verification.evidence.output_excerpt import excerpt

    indexes = {
        index for mark in receipt.get("criteria", ()) if mark["met"] == "no" for index in mark.get("runs", ())
    }
    for index, run in enumerate(receipt.get("runs", ())):
        if index in indexes and run["files"] == "after" and run["exit_code"] != 0:
            return "\n" + as_data("the failed run's output", excerpt(run["output"], _MAX_OUTPUT_CHARS))
    return ""
