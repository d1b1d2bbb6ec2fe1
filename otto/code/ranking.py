"""Choosing which uses of a name `code_map` shows, and which other spellings it suggests if there are none."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from otto.code.index import ParsedFiles
from otto.code.symbols import FileSymbols

MAX_ROWS = 100

_SELF_NAMES = ("self", "this", "cls", "Self")


class CodeLocation(NamedTuple):
    """A line to quote in a result, with a label to show after it."""

    path: str
    line: int
    label: str = ""


class RankedUses(NamedTuple):
    """The best uses of a name, with the number of all its uses and of the files that they are in."""

    locations: list[CodeLocation]
    use_count: int
    file_count: int


class _UsesInFile(NamedTuple):
    """Some uses of a name in one file.

    Each is "LINE:OWNER", where the owner is the name before the dot. `is_certain` is false if only the last
    part of the name matches, so that they may be uses of something else.
    """

    path: str
    symbols: FileSymbols
    uses: list[str]
    is_certain: bool


def rank_uses(parsed: ParsedFiles, parts: Sequence[str]) -> RankedUses:
    """Up to `MAX_ROWS` uses of a dotted name.

    For `Owner.name`, the uses that surely belong to `Owner` come first.
    """
    name = parts[-1]
    groups: Iterable[_UsesInFile]
    if len(parts) > 1:
        groups = _uses_of_member(parsed, owner=parts[-2], name=name)
        # Every certain use is also in one of the uncertain groups.
        counts = [len(group.uses) for group in groups if not group.is_certain]
    else:
        counts = [count for _, symbols in parsed if (count := symbols.count_uses(name))]
        groups = (
            _UsesInFile(source.path, symbols, symbols.uses_of(name), is_certain=True)
            for source, symbols in parsed
        )
    total = sum(counts)
    # When not all uses fit, each file gets a share, so that one file can't take all the rows.
    max_per_file = max(10, MAX_ROWS // len(counts)) if total > MAX_ROWS else None
    locations: dict[tuple[str, int], CodeLocation] = {}
    for group in groups:
        for use in group.uses[:max_per_file]:
            if len(locations) == MAX_ROWS:
                return RankedUses(list(locations.values()), total, len(counts))
            line = int(use.partition(":")[0])
            locations.setdefault((group.path, line), CodeLocation(group.path, line, _label(group, line)))
    return RankedUses(list(locations.values()), total if max_per_file else len(locations), len(counts))


def _uses_of_member(parsed: ParsedFiles, owner: str, name: str) -> list[_UsesInFile]:
    """The uses of `owner.name`, most likely first.

    The certain uses come first, then every use in a file that mentions the owner, and then those in other
    files.
    """
    certain = []
    likely = []
    possible = []
    for source, symbols in parsed:
        uses = symbols.uses_of(name)
        if not uses:
            continue
        if source.has_word(owner) or owner in re.split(r"[/.]", source.path):
            owned = [use for use in uses if _belongs_to(owner, use, symbols)]
            certain.append(_UsesInFile(source.path, symbols, owned, is_certain=True))
            likely.append(_UsesInFile(source.path, symbols, uses, is_certain=False))
        # In a file that never mentions the owner, `self.name` and a bare `name` are something else.
        elif on_objects := [use for use in uses if use.partition(":")[2] not in ("", *_SELF_NAMES)]:
            possible.append(_UsesInFile(source.path, symbols, on_objects, is_certain=False))
    return certain + likely + possible


def _belongs_to(owner: str, use: str, symbols: FileSymbols) -> bool:
    line, _, written_owner = use.partition(":")
    if written_owner == owner:
        return True
    return written_owner in _SELF_NAMES and owner in symbols.enclosing_name(int(line)).split(".")


def _label(group: _UsesInFile, line: int) -> str:
    remarks = [] if group.is_certain else ["by name only"]
    if enclosing := group.symbols.enclosing_name(line):
        remarks.append(f"in {enclosing}")
    return ", ".join(remarks)


def similar_words(name: str, vocabulary: bytes) -> list[str]:
    """Up to five words that are spelled much like `name`, closest first.

    Each word of the vocabulary follows a space.
    """
    # A single typing error leaves either the first or the last letters of a name intact.
    length = min(4, max(1, len(name) // 2))
    start = re.escape(name[:length].encode())
    end = re.escape(name[-length:].encode())
    same_start_or_end = re.compile(rb" (%s[^ ]*|[^ ]*+(?<=%s))" % (start, end), re.IGNORECASE)
    spellings: dict[str, list[str]] = {}
    for word in sorted(map(bytes.decode, same_start_or_end.findall(vocabulary))):
        spellings.setdefault(_normalize(word), []).append(word)
    closest = get_close_matches(_normalize(name), spellings, n=4, cutoff=0.8)
    return [word for key in closest for word in spellings[key] if word != name][:5]


def _normalize(word: str) -> str:
    return word.lower().replace("_", "")
