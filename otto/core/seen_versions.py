"""The format of the values in `ToolOutput.seen`, which say how much of a file the model has seen.

`DIGEST` means all of the version with that SHA-256. `DIGEST:FIRST-LAST/TOTAL` means only those lines of it.
"""


def partly_seen(digest: str, first: int = 1, last: int = 0, total: int = 1) -> str:
    """The value for lines `first` to `last` of `total`. The defaults mean that no line was seen."""
    return f"{digest}:{first}-{last}/{total}"


def seen_digest(seen: str) -> str:
    return seen.partition(":")[0]


def seen_lines(seen: str) -> tuple[int, int, int]:
    """The first and last line that were seen, and the file's total. A file seen whole gives (1, 1, 1)."""
    first, _, rest = seen.partition(":")[2].partition("-")
    last, _, total = rest.partition("/")
    if first.isdecimal() and last.isdecimal() and total.isdecimal():
        return int(first), int(last), int(total)
    return 1, 1, 1
