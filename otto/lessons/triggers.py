"""Finding the signs that a turn went badly, in a way that a better method would have avoided."""

from collections import Counter
from collections.abc import Iterator, Sequence

from otto.core.entries import Entry
from otto.core.text import one_line

# How many failures count as trouble: of the same call, and of any calls in a row. A single failure is normal,
# because that is how a bug is reproduced.
SAME_FAILURES = 2
FAILURES_IN_A_ROW = 3

# The holds that count as trouble, by the `key` in their entries. In the sentences, "It" is the model.
_SIGN_BY_HOLD_KEY = {
    "evidence": "It answered without running anything that could show the work.",
    "claimed_action": "It claimed an action that no tool call shows.",
}


def signs_of_trouble(entries: Sequence[Entry]) -> list[str]:
    """A sentence for each sign that a finished turn went badly, such as a rejected answer."""
    signs = [sign for entry in entries for sign in _signs_in(entry)]
    return list(dict.fromkeys([*signs, *_repeated_failures(entries)]))


def _signs_in(entry: Entry) -> Iterator[str]:
    if entry.kind == "verdict" and entry.body["status"] == "rejected":
        unmet = [item for item in entry.body["criteria"] if item["met"] == "no"]
        for item in unmet:
            yield f"The answer was rejected on: {one_line(item['text'])} Why: {one_line(item['why'], 300)}"
        if not unmet:
            yield "The answer was rejected."
    elif entry.kind == "hold" and entry.body["key"] in _SIGN_BY_HOLD_KEY:
        yield _SIGN_BY_HOLD_KEY[entry.body["key"]]
    elif entry.kind == "mode" and entry.body.get("escalated"):
        yield "The attempt failed, and the work went to a stronger model."
    elif entry.kind == "tool_result" and entry.body.get("note", "").startswith("Stuck:"):
        yield one_line(entry.body["note"], 300)


def _repeated_failures(entries: Sequence[Entry]) -> Iterator[str]:
    """Sentences about calls that failed again and again. Refused, held and stopped calls don't count."""
    failures: Counter[tuple[str, str]] = Counter()
    in_a_row = longest = 0
    for result in (entry.body for entry in entries if entry.kind == "tool_result"):
        if result["outcome"] == "error":
            failures[result["name"], result["target"]] += 1
            in_a_row += 1
            longest = max(longest, in_a_row)
        elif result["outcome"] == "ok":
            in_a_row = 0
    repeated = {call: count for call, count in failures.items() if count >= SAME_FAILURES}
    for call, count in repeated.items():
        yield f"The same call failed {count} times: {one_line(' '.join(call))}"
    if longest >= FAILURES_IN_A_ROW and not repeated:
        yield f"{longest} calls in a row failed."
