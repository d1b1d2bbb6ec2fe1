"""Finding where an edit's `old` text is in a file.

An edit replaces the text `old` with the text `new`. All text here has line feeds as its line endings.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from otto.core.errors import ToolError
from otto.files.diffs import line_changes
from otto.files.indentation import IndentStyle, MatchedLine, Reindenter, indent_style_of
from otto.files.masked_text import masked_part

_MAX_MATCHES_LISTED = 10
# When `old` isn't found, the error shows at most this many lines of the most similar text.
_MAX_NEAREST_LINES = 20
_BLANKS = " \t"
_IGNORING_INDENTATION = "ignoring indentation"

# The index of a block's first line, and the index after its last line.
_LineRange = tuple[int, int]


@dataclass(frozen=True)
class EditMatch:
    """One replacement to make: `text[start:end]` becomes `replacement`."""

    start: int
    end: int
    replacement: str


def find_matches(
    text: str, old: str, new: str, *, replace_all: bool, secrets: Collection[str] = ()
) -> tuple[list[EditMatch], str]:
    """The replacements to make, and a note on how `old` matched, which is empty for an exact match.

    If there is no exact match, whole lines are compared without their trailing blanks, and then also without
    their indentation. Raises `ToolError` if nothing matches, or if several places match without
    `replace_all`.
    """
    step = len(old) if replace_all else 1
    starts = list(islice(occurrences(text, old, step), _match_limit(replace_all)))
    if starts:
        if len(starts) > 1 and not replace_all:
            raise _ambiguous_error([text.count("\n", 0, start) for start in starts], "")
        return _exact_matches(text, starts, old, new)

    lines = _lines(text)
    old_lines = _lines(old)
    blocks, note = _find_blocks_loosely(lines, old_lines, replace_all) if old.strip() else ([], "")
    if not blocks:
        raise _not_found_error(text, old_lines, new, secrets)
    if len(blocks) > 1 and not replace_all:
        raise _ambiguous_error([first for first, _ in blocks], note)
    return _whole_line_matches(text, lines, blocks, old, new), note


def occurrences(text: str, part: str, step: int) -> Iterator[int]:
    """The offsets of `part` in `text`. After each, the search goes on `step` characters later."""
    offset = text.find(part)
    while offset >= 0:
        yield offset
        offset = text.find(part, offset + step)


def _exact_matches(text: str, starts: list[int], old: str, new: str) -> tuple[list[EditMatch], str]:
    """The replacements for the exact matches at the offsets `starts`, and a note on how they matched.

    If `old` lacks some of a line's indentation and that would spoil the result, the match covers whole lines.
    """
    under_indented = set()
    if _depends_on_indentation(old, new):
        under_indented = {start for start in starts if _lacks_only_indentation(text, start, old)}
    matches = [EditMatch(start, start + len(old), new) for start in starts if start not in under_indented]
    if not under_indented:
        return matches, ""
    lines = _lines(text)
    offsets = _line_offsets(lines)
    line_count = len(_lines(old))
    first_lines = (bisect_right(offsets, start) - 1 for start in under_indented)
    blocks = [(first, first + line_count) for first in first_lines]
    matches += _whole_line_matches(text, lines, blocks, old, new)
    return sorted(matches, key=lambda match: match.start), _IGNORING_INDENTATION


def _depends_on_indentation(old: str, new: str) -> bool:
    """Whether the result would be wrongly indented if `old` lacks some of its first line's indentation.

    That is so in two cases. Deleting lines would leave the missing indentation behind, in front of the next
    line. Lines added after a single indented line would be indented too little.
    """
    first, *others = _lines(old)
    if not first.strip():
        return False
    if not new:
        return old.endswith("\n")
    return first[0] in _BLANKS and not others and len(_lines(new)) > 1


def _lacks_only_indentation(text: str, start: int, old: str) -> bool:
    """Whether the match at `start` covers whole lines, except for some blanks before it."""
    end = start + len(old)
    if not (old.endswith("\n") or text[end : end + 1] in ("", "\n")):
        return False
    before = text[text.rfind("\n", 0, start) + 1 : start]
    return bool(before) and not before.strip(_BLANKS)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def _line_offsets(lines: list[str]) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in lines)]


def _whole_line_matches(
    text: str, lines: list[str], blocks: list[_LineRange], old: str, new: str
) -> list[EditMatch]:
    """A replacement for each block of lines, with `new` indented to fit that block."""
    old_lines = _lines(old)
    offsets = _line_offsets(lines)
    includes_line_ending = old.endswith("\n")
    new_lines = (new.removesuffix("\n") if includes_line_ending else new).split("\n")
    style = indent_style_of(lines)
    replacements: dict[tuple[str, ...], str] = {}
    matches = []
    for first, stop in blocks:
        block = tuple(lines[first:stop])
        if block not in replacements:
            replacements[block] = "\n".join(_edit_block(block, old_lines, new_lines, style))
        # Replacing whole lines with nothing removes their last line ending too.
        end = offsets[stop] if includes_line_ending and not new else offsets[stop] - 1
        matches.append(EditMatch(offsets[first], min(end, len(text)), replacements[block]))
    return matches


def _match_limit(replace_all: bool) -> int | None:
    return None if replace_all else _MAX_MATCHES_LISTED + 1


def _find_blocks_loosely(
    lines: list[str], old_lines: list[str], replace_all: bool
) -> tuple[list[_LineRange], str]:
    """The blocks that equal `old_lines` apart from blanks, and a note on which blanks were ignored."""
    passes: list[tuple[Callable[[str], str], str]] = [
        (lambda line: line.rstrip(_BLANKS), "ignoring trailing whitespace"),
        (lambda line: line.strip(_BLANKS), _IGNORING_INDENTATION),
    ]
    for normalize, note in passes:
        equal_blocks = _equal_blocks(lines, old_lines, normalize, replace_all)
        if blocks := list(islice(equal_blocks, _match_limit(replace_all))):
            return blocks, note
    return [], ""


def _equal_blocks(
    lines: list[str], old_lines: list[str], normalize: Callable[[str], str], replace_all: bool
) -> Iterator[_LineRange]:
    # With a line feed at both ends, a substring search matches only whole lines.
    text = "\n" + "\n".join(map(normalize, lines)) + "\n"
    part = "\n" + "\n".join(map(normalize, old_lines)) + "\n"
    index = previous_offset = 0
    for offset in occurrences(text, part, len(part) - 1 if replace_all else 1):
        index += text.count("\n", previous_offset, offset)
        previous_offset = offset
        yield index, index + len(old_lines)


def _edit_block(
    block: Sequence[str], old_lines: list[str], new_lines: list[str], style: IndentStyle
) -> list[str]:
    """Make the change from `old_lines` to `new_lines` in `block`, keeping the block's own whitespace."""
    matched = [MatchedLine(quoted, actual) for quoted, actual in zip(old_lines, block, strict=True)]
    reindenter = Reindenter(matched, new_lines, style)
    result: list[str] = []
    copied = 0
    for change in line_changes(old_lines, new_lines):
        result += block[copied : change.old_start]
        for index, line in enumerate(new_lines[change.new_start : change.new_end], change.old_start):
            nearest = min(index, change.old_end - 1)
            written = reindenter.apply(line, matched[nearest] if nearest >= 0 else None)
            replaces_text = index < change.old_end and line.strip() and block[index].strip()
            if replaces_text and _trailing_blanks(line) == _trailing_blanks(old_lines[index]):
                written = written.rstrip(_BLANKS) + _trailing_blanks(block[index])
            result.append(written)
        copied = change.old_end
    return [*result, *block[copied:]]


def _trailing_blanks(line: str) -> str:
    return line[len(line.rstrip(_BLANKS)) :]


def _ambiguous_error(line_indexes: list[int], note: str) -> ToolError:
    if len(line_indexes) > _MAX_MATCHES_LISTED:
        places = f"more than {_MAX_MATCHES_LISTED} places"
    else:
        places = f"{len(line_indexes)} places"
    if note:
        places += f" {note}"
    numbers = ", ".join(str(index + 1) for index in dict.fromkeys(line_indexes[:_MAX_MATCHES_LISTED]))
    return ToolError(
        f"`old` matches {places}, at lines {numbers}. Add neighbouring lines to pick one, or set replace_all."
    )


def _not_found_error(text: str, old_lines: list[str], new: str, secrets: Collection[str]) -> ToolError:
    """An error that shows the model the lines that are most like `old_lines`."""
    lines = _lines(masked_part(text, secrets))
    message = "`old` is not in the file."
    if len(new.strip()) > 20 and new in text:
        message += " `new` is, so the edit may already have been made."
    first = _most_similar_block(lines, old_lines)
    if first is None:
        return ToolError(f"{message} Read the file again and copy the text exactly.")
    # Of a long block, show the part around the first line that differs.
    block = lines[first : first + len(old_lines)]
    differing = (index for index, line in enumerate(block) if line.strip() != old_lines[index].strip())
    skipped = max(0, next(differing, 0) - _MAX_NEAREST_LINES // 2)
    shown = enumerate(block[skipped : skipped + _MAX_NEAREST_LINES], first + skipped + 1)
    excerpt = "\n".join(f"{number}\t{line[:300]}" for number, line in shown)
    return ToolError(
        f"{message} The nearest text is below. Copy it exactly, without line numbers.\n{excerpt}"
    )


def _most_similar_block(lines: list[str], old_lines: list[str]) -> int | None:
    """The index where the block that shares the most words with `old_lines` starts.

    Each word that the file shares with `old_lines` adds to the score of the start at which the two would line
    up. Long and rare words add more.
    """
    from difflib import get_close_matches

    words_in = re.compile(r"\w+|[^\w\s]+").findall
    old_indexes: defaultdict[str, list[int]] = defaultdict(list)
    for index, line in enumerate(old_lines):
        for word in dict.fromkeys(words_in(line)):
            if len(old_indexes[word]) < 3:
                old_indexes[word].append(index)
    file_indexes: defaultdict[str, list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        for word in old_indexes.keys() & words_in(line):
            file_indexes[word].append(index)
    votes: Counter[int] = Counter()
    for word in sorted(file_indexes):
        weight = 1_000_000 * len(word) // len(file_indexes[word])
        for old_index in old_indexes[word]:
            for file_index in file_indexes[word][:1000]:
                votes[max(0, file_index - old_index)] += weight
    if votes:
        return votes.most_common(1)[0][0]
    sample = [line.strip()[:200] for line in lines[:2000]]
    closest = get_close_matches("".join(old_lines).strip()[:200], sample, 1)
    return sample.index(closest[0]) if closest else None
