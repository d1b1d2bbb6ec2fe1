"""Shortening a command's output without losing the lines that tell of a failure."""

from otto.core.lazy_regex import lazy_compile

_MAX_LINE_CHARS = 400
# The room that one marker of left-out lines takes.
_MARKER_CHARS = 30
# This only decides which lines are shown. Results come from reports and exit codes.
_FAILURE_LINE = lazy_compile(r"^E\s|^\s*not ok\b|[✕✖✗×●]|FAIL|panicked|(?i:\bfail|error\b|exception\b)")
_CAUSE_LINE = lazy_compile(r"(?i)error(\[\w+\]| TS\d+)?: |undefined")


def cause_of(error: str) -> str:
    """The line of an error that is likeliest to name its cause."""
    lines = error.strip().splitlines() or [""]
    return next((line for line in lines if _CAUSE_LINE.search(line)), lines[-1])


def excerpt(output: str, max_chars: int) -> str:
    """The output in about `max_chars`. Its last lines stay, then its failure lines, then both of its ends."""
    if len(output) <= max_chars:
        return output
    line_limit = max(20, min(_MAX_LINE_CHARS, max_chars // 4))
    lines = [_shorten(line, line_limit) for line in output.splitlines()]
    backwards = range(len(lines) - 1, -1, -1)
    failures = (index for index, line in enumerate(lines) if _FAILURE_LINE.search(line))
    kept: set[int] = set()
    used = 0
    # Each group of lines may fill the space up to this share of it.
    for indexes, share in ((backwards, 0.3), (failures, 0.85), (range(len(lines)), 0.92), (backwards, 1.0)):
        for index in indexes:
            if index in kept:
                continue
            has_neighbour = index - 1 in kept or index + 1 in kept
            size = len(lines[index]) + 1 + (0 if has_neighbour else _MARKER_CHARS)
            if used + size > max_chars * share:
                break
            kept.add(index)
            used += size
    return _join(lines, sorted(kept))


def _shorten(line: str, max_chars: int) -> str:
    half = max_chars // 2
    return line if len(line) <= max_chars else f"{line[:half]}…{line[-half:]}"


def _join(lines: list[str], kept: list[int]) -> str:
    shown = []
    next_index = 0
    for index in (*kept, len(lines)):
        if index > next_index:
            shown.append(f"[… {index - next_index:,} lines left out …]")
        shown += lines[index : index + 1]
        next_index = index + 1
    return "\n".join(shown)
