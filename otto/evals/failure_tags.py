"""Tags that say how a failed trial went wrong, worked out from the results of its tool calls."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from otto.core.events import Event
from otto.core.steps import CHECK_JOB, JUDGE_JOB

if TYPE_CHECKING:
    from otto.core.event_types import ToolResultEvent

TAGS = ("no_actions", "first_call_failed", "error_cascade", "zero_write")
# This many failed calls in a row are an `error_cascade`.
CASCADE_LENGTH = 3


def tool_results(events: Sequence[Event]) -> list[ToolResultEvent]:
    """The results of the calls made by the agent and its delegates.

    The calls that Otto makes for checks and for the judge are left out.
    """
    results = []
    for event in events:
        if event["type"] == "tool_result":
            results.append(event)
        elif event["type"] == "child" and event["job"] not in (CHECK_JOB, JUDGE_JOB):
            child_event = event["event"]
            if child_event["type"] == "tool_result":
                results.append(child_event)
    return results


def failure_tags(results: Sequence[ToolResultEvent], *, needs_change: bool, changed: bool) -> list[str]:
    """The tags that apply to a trial. `changed` says whether the grader found a change in the files."""
    # A hold only asks the model to repeat a call, so a held call has not failed.
    successes = [result["ok"] for result in results if result["outcome"] != "held"]
    failure_run_lengths = [len(list(calls)) for ok, calls in groupby(successes) if not ok]
    wrote_something = changed or any(result["changed"] for result in results)
    applies = {
        "no_actions": not results,
        "first_call_failed": bool(successes) and not successes[0],
        "error_cascade": max(failure_run_lengths, default=0) >= CASCADE_LENGTH,
        "zero_write": needs_change and not wrote_something,
    }
    return [tag for tag in TAGS if applies[tag]]
