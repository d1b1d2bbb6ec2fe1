"""Splitting a file's text into lines, in the way that diffs and edits count them."""


def split_lines(text: str) -> list[str]:
    """The lines of `text`, with their endings. Unlike in `str.splitlines`, only a line feed ends a line."""
    *complete, last = text.split("\n")
    lines = [line + "\n" for line in complete]
    if last:
        lines.append(last)
    return lines
