"""Putting secrets back where a model has copied their masks into an edit."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate

from otto.core.errors import ToolError
from otto.masking.finding import MASK, apply_masks, find_secrets
from otto.masking.scanned_text import Span

_NEAR_CHARS = 200
# Where the nearest lines don't tell two secrets apart, the lines further up may.
_FURTHER_LINES = 16
_FAR_CHARS = 2000
_BETWEEN_LINES = r"""[ \t"'`,+\\#]{0,16}(?:\r?\n|\\n)(?:[\s"'`,+#]|\\[rn]){0,80}"""

_Label = tuple[str, ...]


class TextWithSecrets(str):
    """A part of a file that remembers where its secrets are. Some can be told only in the whole file."""

    spans: Sequence[Span] = ()


@dataclass(frozen=True)
class _Group:
    """One mask, or masks on lines that hold nothing else, as a private key's are."""

    start: int
    end: int
    count: int


def unmask(text: str, source: str, secrets: Collection[str]) -> str:
    """`text`, which a model wrote after reading `source` masked, with the secrets of `source` back in it.

    A mask is known by what stands around it. Raises `ToolError` where a guess could lose a secret.
    """
    if MASK not in text:
        return text
    spans = source.spans if isinstance(source, TextWithSecrets) else find_secrets(source, secrets)
    return _restore(text, source, spans)


def unmask_quote(quote: str, source: str, secrets: Collection[str]) -> str:
    """A part of `source` as it really is, given how it reads masked. Pass it to `unmask` unchanged."""
    if MASK not in quote or not (spans := find_secrets(source, secrets)):
        return quote
    shown = apply_masks(source, spans)
    # Where each mask starts in `shown`, and how much longer `source` is after so many masks.
    longer = [0, *accumulate(end - start - len(MASK) for start, end in spans)]
    starts = [start - longer[place] for place, (start, _) in enumerate(spans)]
    found: dict[str, TextWithSecrets] = {}
    for match in re.finditer(re.escape(quote), shown):
        first, last = bisect_left(starts, match.start()), bisect_left(starts, match.end())
        offset = match.start() + longer[first]
        real = TextWithSecrets(source[offset : match.end() + longer[last]])
        real.spans = [(start - offset, end - offset) for start, end in spans[first:last]]
        found[real] = real
    if len(found) > 1:
        raise ToolError("`old` matches several places, with different secrets. Add neighbouring lines.")
    return found.popitem()[1] if found else _restore(quote, source, spans)


def unmask_copies(text: str, source: str, secrets: Collection[str]) -> str:
    """`text` with the secrets back in each line that was copied whole from somewhere in `source`."""
    if MASK not in text or not (spans := find_secrets(source, secrets)):
        return text
    supply = iter(_values(source, spans))
    originals: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for line in apply_masks(source, spans).split("\n"):
        if MASK in line:
            originals[line.strip()].add(tuple(next(supply) for _ in range(line.count(MASK))))
    lines = text.split("\n")
    for place, line in enumerate(lines):
        found = originals.get(line.strip(), set())
        # A line that holds nothing but a mask could be a copy of any other.
        if len(found) == 1 and re.search(r"\w", line.replace(MASK, "")):
            parts = zip(line.split(MASK), (*min(found), ""), strict=True)
            lines[place] = "".join(between + value for between, value in parts)
    return "\n".join(lines)


def _restore(text: str, source: str, spans: Sequence[Span]) -> TextWithSecrets:
    if not spans:
        return TextWithSecrets(text)
    shown = apply_masks(source, spans)
    old, new = _groups(shown), _groups(text)
    supply = iter(_values(source, spans))
    values = [tuple(next(supply) for _ in range(group.count)) for group in old]
    choices = _match(shown, old, values, text, new)
    parts: list[tuple[str, bool]] = []
    done = 0
    for group, choice in zip(new, choices, strict=True):
        if choice is None:
            continue
        layout = text[group.start : group.end]
        if group.count != old[choice].count:
            # Models miscount the lines of a private key, which is of no use unless it is whole.
            if not _is_private_key(shown, old[choice]):
                raise _unclear()
            layout = shown[old[choice].start : old[choice].end]
        parts.append((text[done : group.start], False))
        for between, value in zip(layout.split(MASK), values[choice], strict=False):
            parts += [(between, False), (value, value != MASK)]
        done = group.end
    restored = TextWithSecrets("".join(part for part, _ in parts) + text[done:])
    ends = accumulate(len(part) for part, _ in parts)
    restored.spans = [
        (end - len(part), end) for (part, secret), end in zip(parts, ends, strict=True) if secret
    ]
    return restored


def _values(source: str, spans: Sequence[Span]) -> list[str]:
    """What each mask in the masked source stands for. One that the file really holds stands for itself."""
    values, done = [], 0
    for start, end in spans:
        values += [MASK] * source.count(MASK, done, start) + [source[start:end]]
        done = end
    return values + [MASK] * source.count(MASK, done)


def _groups(text: str) -> list[_Group]:
    mask = re.escape(MASK)
    found = re.finditer(f"{mask}(?:{_BETWEEN_LINES}{mask})*", text)
    return [_Group(group.start(), group.end(), group[0].count(MASK)) for group in found]


def _match(
    shown: str, old: Sequence[_Group], values: Sequence[tuple[str, ...]], text: str, new: Sequence[_Group]
) -> list[int | None]:
    """For each new group, the old one that it stands for. None is a mask that is to be written as it is."""
    known: defaultdict[_Label, dict[tuple[str, ...], int]] = defaultdict(dict)
    for place, group in enumerate(old):
        for label in _labels(shown, group):
            known[label][values[place]] = place
    choices: list[int | None] = []
    for group in new:
        telling = [known[label] for label in _labels(text, group) if len(known.get(label, ())) == 1]
        agreed = len({value for places in telling for value in places}) == 1
        choices.append(min(telling[0].values()) if agreed else None)
    if len(old) == len(new):
        unchanged = _common_start(shown, text)
        choices = [
            place if old[place].end <= unchanged and choice is None else choice
            for place, choice in enumerate(choices)
        ]
    had, used = Counter(values), Counter(values[choice] for choice in choices if choice is not None)
    lost = [value for value in had - used if set(value) != {MASK}]
    if lost and any(MASK not in value for value in used - had):
        raise _unclear()
    if lost and None in choices:
        if len(lost) > 1 or choices.count(None) > 1:
            raise _unclear()
        choices[choices.index(None)] = values.index(lost[0])
    return choices


def _labels(text: str, group: _Group) -> list[_Label]:
    """What can tell a group: the lines around it, its own line, the name before it, the lines above."""
    before = [line.strip() for line in text[max(0, group.start - _FAR_CHARS) : group.start].split("\n")]
    after = [line.strip() for line in text[group.end : group.end + _NEAR_CHARS].split("\n")]
    left, right = before[-1][-_NEAR_CHARS:], after[0]
    above, below = ["", *before][-2][-_NEAR_CHARS:], [*after, ""][1]
    labels: list[_Label] = [("around", above, left, right, below), ("line", left, right)]
    if names := re.findall(r"\w+", left.lower()):
        labels.append(("name", names[-1]))
    counts = range(1, min(_FURTHER_LINES + 1, len(before)))
    further = (("above", *before[-count - 1 : -1], left) for count in counts)
    return [*labels, *further]


def _common_start(one: str, other: str) -> int:
    """How many characters the lines have that both texts start with."""
    size = 0
    for line, same in zip(one.splitlines(keepends=True), other.splitlines(keepends=True), strict=False):
        if line != same:
            break
        size += len(line)
    return size


def _is_private_key(shown: str, group: _Group) -> bool:
    return "PRIVATE KEY" in shown[max(0, group.start - _NEAR_CHARS) : group.start] and group.count > 1


def _unclear() -> ToolError:
    return ToolError(
        f"This file holds secrets, which you see as {MASK}, and it isn't clear which goes where. "
        f"Use edit_file on the text next to each, leaving {MASK} out of `old` and `new`."
    )
