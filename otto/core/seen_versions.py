"""What a tool's result says that the model knows of a file. It is the value in `ToolOutput.seen`.

The digest alone means all of that version. After a colon come the lines that were shown, if any.
"""


def partly_seen(digest: str, first: int = 1, last: int = 0, total: int = 1) -> str:
    """Lines `first` to `last` of `total`. By default it is none of them."""
    return f"{digest}:{first}-{last}/{total}"


def seen_digest(seen: str) -> str:
    return seen.partition(":")[0]


def seen_lines(seen: str) -> tuple[int, int, int]:
    """The first line, the last and the total. A whole file counts as one line of one."""
    first, _, rest = seen.partition(":")[2].partition("-")
    last, _, total = rest.partition("/")
    if first.isdecimal() and last.isdecimal() and total.isdecimal():
        return int(first), int(last), int(total)
    return 1, 1, 1
