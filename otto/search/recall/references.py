"""References: `#N` is the Nth entry of a session's path."""

import re
from dataclasses import dataclass

_REFERENCE = re.compile(
    r"[\s,;]*(?:(?P<session>[0-9a-f]{8,32})?#|(?<=\d),\s*)(?P<first>\d{1,12})(?!\d)"
    r"(?:\+(?P<offset>\d{1,12}))?(?:\s*[-–—]\s*#?(?P<last>\d{1,12}))?"
)


@dataclass(frozen=True)
class Reference:
    """`offset` skips characters of the first entry. `session` is the start of another session's id."""

    first: int
    last: int
    offset: int = 0
    session: str = ""

    def __str__(self) -> str:
        offset = f"+{self.offset}" if self.offset else ""
        return f"{self.session}#{self.first}{offset}" + (f"-{self.last}" if self.last > self.first else "")


def references_in(query: str) -> list[Reference]:
    """Empty unless the query is references and nothing else."""
    text, position, found = query.strip(" \t\r\n[]()\"'`,;."), 0, []
    while match := _REFERENCE.match(text, position):
        first, last = sorted((int(match["first"]), int(match["last"] or match["first"])))
        found.append(Reference(first, last, int(match["offset"] or 0), match["session"] or ""))
        position = match.end()
    return found if position == len(text) else []
