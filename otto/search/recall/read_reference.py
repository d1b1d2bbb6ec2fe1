"""Reading the log entries that references such as `#12-15` (entries 12 to 15) name, a page at a time."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from otto.core.entries import Entry
from otto.core.errors import ToolError
from otto.core.text import well_formed
from otto.search.recall import TOOL
from otto.search.recall.labels import day, speaker
from otto.search.recall.output_budget import OutputBudget
from otto.search.recall.references import Reference
from otto.sessions.text_index import searchable_text

# Room for the digits that the reference to the next page may gain.
_REFERENCE_MARGIN = " " * 20


def open_references(
    references: Sequence[Reference], entries_of: Callable[[str], Sequence[Entry]], budget: OutputBudget
) -> str:
    """One page of the entries' text. If more remains, the page ends with the query for the next one."""
    page = ""
    last_day = ""
    for index, reference in enumerate(references):
        later = references[index + 1 :]
        for current, entry, text in _entries_with_text(reference, entries_of(reference.session)):
            day_heading = "" if last_day == day(entry) else f"[{day(entry)}]\n"
            label = f"{day_heading}{replace(current, last=current.first)} {speaker(entry)}: "
            left = budget.minus(page + label + "\n" + _next_page_hint([current, *later]) + _REFERENCE_MARGIN)
            shown = left.cut(text)
            if shown != text:
                if not page and not shown:
                    raise ToolError("There is no room to open that. Ask for fewer references at a time.")
                rest = replace(current, offset=current.offset + len(shown))
                return page + (f"{label}{shown}\n" if shown else "") + _next_page_hint([rest, *later])
            page = f"{page}{label}{text}\n"
            last_day = day(entry)
    return page.removesuffix("\n") or "Nothing was said or returned there. Try the entries around it."


def _next_page_hint(references: Sequence[Reference]) -> str:
    return f'[more: {TOOL} "{", ".join(map(str, references))}"]'


def _entries_with_text(
    reference: Reference, entries: Sequence[Entry]
) -> Iterator[tuple[Reference, Entry, str]]:
    """Yield each entry that has text: the reference from it to the range's end, the entry, and its text."""
    if not 1 <= reference.first <= len(entries):
        raise ToolError(
            f"There is no {reference}: that session has entries #1-{len(entries)}. "
            "To search for a number, leave out the #."
        )
    last = min(reference.last, len(entries))
    for position in range(reference.first, last + 1):
        offset = reference.offset if position == reference.first else 0
        if text := well_formed(_entry_text(entries, position, last)[offset:]):
            yield Reference(position, last, offset, reference.session), entries[position - 1], text


def _entry_text(entries: Sequence[Entry], position: int, last: int) -> str:
    """An entry's text. It begins with the indexed text, so that a search result's offset is valid here."""
    entry = entries[position - 1]
    parts = [searchable_text(entry) or str(entry.body.get("text", ""))]
    if entry.kind == "tool_result":
        parts.append(entry.body.get("note", ""))
    if entry.kind == "reply" and entry.message:
        # A call that has a `tool_started` entry later in the range is shown there, and not here as well.
        following = (entries[index] for index in range(position, last))
        after = takewhile(lambda later: later.kind != "reply", following)
        shown_later = {later.body["id"] for later in after if later.kind == "tool_started"}
        parts += [
            f"{call.name} {call.malformed or json.dumps(call.arguments, ensure_ascii=False)}"
            for call in entry.message.calls
            if call.id not in shown_later
        ]
    return "\n".join(filter(None, parts))
