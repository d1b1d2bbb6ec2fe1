"""References to log entries. `#12` is a session's twelfth entry, and `#12-15` a range."""

import re
from dataclasses import dataclass

_REFERENCE = re.compile(
    r"[\s,;]*(?:(?P<session>[0-9a-f]{8,32})?#|(?<=\d),\s*)(?P<first>\d{1,12})(?!\d)"
    r"(?:\+(?P<offset>\d{1,12}))?(?:\s*[-–—]\s*#?(?P<last>\d{1,12}))?"
)


@dataclass(frozen=True)
class Reference:
    """A range of entries, from `first` to `last`.

    `offset` is the number of characters to skip in the first entry. `session` is the start of a session's id,
    or is empty for the open session.
    """

    first: int
    last: int
    offset: int = 0
    session: str = ""

    def __str__(self) -> str:
        offset = f"+{self.offset}" if self.offset else ""
        return f"{self.session}#{self.first}{offset}" + (f"-{self.last}" if self.last > self.first else "")


def references_in(query: str) -> list[Reference]:
    """The references in a query. The list is empty if the query has anything else in it."""
    text = query.strip(" \t\r\n[]()\"'`,;.")
    position = 0
    found = []
    while match := _REFERENCE.match(text, position):
        first, last = sorted((int(match["first"]), int(match["last"] or match["first"])))
        found.append(Reference(first, last, int(match["offset"] or 0), match["session"] or ""))
        position = match.end()
    return found if position == len(text) else []
