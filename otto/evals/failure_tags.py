"""How a trial went wrong, as far as its record of actions can tell."""

from collections.abc import Sequence

from otto.core.messages import Json
from otto.core.steps import CHECK_JOB, JUDGE_JOB

TAGS = ("no_actions", "first_call_failed", "error_cascade", "zero_write")
CASCADE = 3


def tool_results(events: Sequence[Json]) -> list[Json]:
    """The results of the agent's calls, its delegates' included."""
    own = (
        e["event"] if e["type"] == "child" else e
        for e in events
        if e.get("job") not in (CHECK_JOB, JUDGE_JOB)
    )
    return [event for event in own if event["type"] == "tool_result"]


def failure_tags(results: Sequence[Json], *, needs_change: bool, changed: bool) -> list[str]:
    # A hold asks for the call again. It is not the call's failure.
    failures = "".join("." if result["ok"] else "x" for result in results if result["outcome"] != "held")
    found = (
        not results,
        failures.startswith("x"),
        "x" * CASCADE in failures,
        needs_change and not changed and not any(result["changed"] for result in results),
    )
    return [tag for tag, holds in zip(TAGS, found, strict=True) if holds]
