"""Puts secrets back into a model's edit.

The model read the file with a mask, `[secret]`, in place of each secret. So its edit has masks in it too.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, repeat

from otto.core.errors import ToolError
from otto.masking.finding import MASK, apply_masks, find_secrets
from otto.masking.scanned_text import Span

# How much of the text around a mask is compared, to tell which secret the mask stands for.
_NEAR_CHARS = 200
# If the nearest lines don't tell two secrets apart, lines further up are compared, within these limits.
_FURTHER_LINES = 16
_FAR_CHARS = 2000
# What can stand between two lines of a private key, in a file or in code.
_BETWEEN_LINES = r"""[ \t"'`,+\\#]{0,16}(?:\r?\n|\\n)(?:[\s"'`,+#]|\\[rn]){0,80}"""

# One description of where a mask stands, such as ("name", "password").
_Context = tuple[str, ...]


class TextWithSecrets(str):
    """A part of a file, with the spans of its secrets. Some secrets can be found only in the whole file."""

    spans: Sequence[Span] = ()


@dataclass(frozen=True)
class _MaskGroup:
    """One mask, or several on lines that hold nothing else, as the lines of a private key do."""

    start: int
    end: int
    count: int


def unmask(text: str, source: str, secrets: Collection[str]) -> str:
    """Put the secrets of `source` back into `text`, which a model wrote after reading `source` masked.

    Each mask is identified by the text around it. Raises `ToolError` where a guess could lose a secret.
    """
    if MASK not in text:
        return text
    spans = source.spans if isinstance(source, TextWithSecrets) else find_secrets(source, secrets)
    return _restore(text, source, spans)


def unmask_quote(quote: str, source: str, secrets: Collection[str]) -> str:
    """The real text of `quote`, which the model copied from `source` as it read it, masked.

    The result can be the `source` of `unmask`. Pass it unchanged, because it is a `TextWithSecrets` that
    records where its secrets are.
    """
    spans = find_secrets(source, secrets) if MASK in quote else []
    if not spans:
        return quote
    masked_source = apply_masks(source, spans)
    # Where each mask starts in `masked_source`, and how much longer `source` is after 0, 1, 2… masks.
    extra_chars = [0, *accumulate(end - start - len(MASK) for start, end in spans)]
    starts = [start - extra_chars[index] for index, (start, _) in enumerate(spans)]
    found: dict[str, TextWithSecrets] = {}
    for match in re.finditer(re.escape(quote), masked_source):
        # The quote holds the masks from number `first` up to, but not including, number `last`.
        first = bisect_left(starts, match.start())
        last = bisect_left(starts, match.end())
        offset = match.start() + extra_chars[first]
        real = TextWithSecrets(source[offset : match.end() + extra_chars[last]])
        real.spans = [(start - offset, end - offset) for start, end in spans[first:last]]
        found[real] = real
    if len(found) > 1:
        raise ToolError("`old` matches several places, with different secrets. Add neighbouring lines.")
    return found.popitem()[1] if found else _restore(quote, source, spans)


def unmask_copies(text: str, source: str, secrets: Collection[str]) -> str:
    """`text` with the secrets back in each line that was copied whole from somewhere in `source`."""
    spans = find_secrets(source, secrets) if MASK in text else []
    if not spans:
        return text
    remaining_values = iter(_masked_values(source, spans))
    # For each masked line of the source, every different set of values that its masks stand for.
    originals: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for line in apply_masks(source, spans).split("\n"):
        if MASK in line:
            originals[line.strip()].add(tuple(next(remaining_values) for _ in range(line.count(MASK))))
    lines = text.split("\n")
    for index, line in enumerate(lines):
        found = originals.get(line.strip(), set())
        # A line that holds nothing but a mask could be a copy of any other.
        if len(found) == 1 and re.search(r"\w", line.replace(MASK, "")):
            (values,) = found
            parts = zip(line.split(MASK), (*values, ""), strict=True)
            lines[index] = "".join(between + value for between, value in parts)
    return "\n".join(lines)


def _restore(text: str, source: str, spans: Sequence[Span]) -> TextWithSecrets:
    """Replace the masks in `text` with the secrets at `spans` in `source`."""
    if not spans:
        return TextWithSecrets(text)
    masked_source = apply_masks(source, spans)
    old = _mask_groups(masked_source)
    new = _mask_groups(text)
    remaining_values = iter(_masked_values(source, spans))
    values = [tuple(next(remaining_values) for _ in range(group.count)) for group in old]
    choices = _match_groups(masked_source=masked_source, old=old, values=values, text=text, new=new)
    # The pieces of the result, each with whether it is a secret.
    pieces: list[tuple[str, bool]] = []
    copied_to = 0
    for group, choice in zip(new, choices, strict=True):
        if choice is None:
            continue
        layout = text[group.start : group.end]
        original = old[choice]
        if group.count != original.count:
            # Models miscount the lines of a private key, which is of no use unless it is whole.
            if not _is_private_key(masked_source, original):
                raise _ambiguity_error()
            layout = masked_source[original.start : original.end]
        pieces.append((text[copied_to : group.start], False))
        for between, value in zip(layout.split(MASK), values[choice], strict=False):
            pieces += [(between, False), (value, value != MASK)]
        copied_to = group.end
    restored = TextWithSecrets("".join(piece for piece, _ in pieces) + text[copied_to:])
    ends = accumulate(len(piece) for piece, _ in pieces)
    restored.spans = [
        (end - len(piece), end) for (piece, is_secret), end in zip(pieces, ends, strict=True) if is_secret
    ]
    return restored


def _masked_values(source: str, spans: Sequence[Span]) -> list[str]:
    """What each mask in the masked source stands for.

    A `[secret]` that the source itself contains stands for itself.
    """
    values: list[str] = []
    previous_end = 0
    for start, end in spans:
        values += repeat(MASK, source.count(MASK, previous_end, start))
        values.append(source[start:end])
        previous_end = end
    values += repeat(MASK, source.count(MASK, previous_end))
    return values


def _mask_groups(text: str) -> list[_MaskGroup]:
    mask = re.escape(MASK)
    found = re.finditer(f"{mask}(?:{_BETWEEN_LINES}{mask})*", text)
    return [_MaskGroup(group.start(), group.end(), group[0].count(MASK)) for group in found]


def _match_groups(
    *,
    masked_source: str,
    old: Sequence[_MaskGroup],
    values: Sequence[tuple[str, ...]],
    text: str,
    new: Sequence[_MaskGroup],
) -> list[int | None]:
    """For each `new` group in `text`, the index of the `old` group in the source that it stands for.

    `values` has each old group's secrets. None means that the new mask is to be written as it is.
    """
    # For each context in the source: the secrets that have it, each with the index of its group.
    old_by_context: defaultdict[_Context, dict[tuple[str, ...], int]] = defaultdict(dict)
    for index, group in enumerate(old):
        for context in _contexts_of(masked_source, group):
            old_by_context[context][values[index]] = index
    choices = [_choose_by_context(old_by_context, _contexts_of(text, group)) for group in new]
    if len(old) == len(new):
        # A mask in the lines that both texts start with has not moved.
        unchanged_chars = _common_lines_length(masked_source, text)
        for index, group in enumerate(old):
            if choices[index] is None and group.end <= unchanged_chars:
                choices[index] = index

    available = Counter(values)
    used = Counter(values[choice] for choice in choices if choice is not None)
    lost = [value for value in available - used if set(value) != {MASK}]
    # If one secret is dropped and another is used more often than before, a mask was probably mismatched.
    if lost and any(MASK not in value for value in used - available):
        raise _ambiguity_error()
    if lost and None in choices:
        if len(lost) > 1 or choices.count(None) > 1:
            raise _ambiguity_error()
        # One secret and one mask are left over, so they belong together.
        choices[choices.index(None)] = values.index(lost[0])
    return choices


def _choose_by_context(
    old_by_context: Mapping[_Context, Mapping[tuple[str, ...], int]], contexts: Sequence[_Context]
) -> int | None:
    """The index of the old group that the contexts identify, or None.

    Only the contexts that fit exactly one secret count, and they must all fit the same secret.
    """
    indexes_by_value: dict[tuple[str, ...], int] = {}
    for context in contexts:
        candidates = old_by_context.get(context, {})
        if len(candidates) == 1:
            ((value, index),) = candidates.items()
            indexes_by_value.setdefault(value, index)
    return next(iter(indexes_by_value.values())) if len(indexes_by_value) == 1 else None


def _contexts_of(text: str, group: _MaskGroup) -> list[_Context]:
    """What can identify a group: the lines around it, its own line, the name before it, the lines above."""
    before = [line.strip() for line in text[max(0, group.start - _FAR_CHARS) : group.start].split("\n")]
    after = [line.strip() for line in text[group.end : group.end + _NEAR_CHARS].split("\n")]
    left = before[-1][-_NEAR_CHARS:]
    right = after[0]
    line_above = before[-2][-_NEAR_CHARS:] if len(before) > 1 else ""
    line_below = after[1] if len(after) > 1 else ""
    contexts: list[_Context] = [("around", line_above, left, right, line_below), ("line", left, right)]
    if names := re.findall(r"\w+", left.lower()):
        contexts.append(("name", names[-1]))
    for line_count in range(1, min(_FURTHER_LINES + 1, len(before))):
        contexts.append(("above", *before[-line_count - 1 : -1], left))
    return contexts


def _common_lines_length(one: str, other: str) -> int:
    """The length of the whole lines that both texts start with."""
    size = 0
    for line, same in zip(one.splitlines(keepends=True), other.splitlines(keepends=True), strict=False):
        if line != same:
            break
        size += len(line)
    return size


def _is_private_key(masked_source: str, group: _MaskGroup) -> bool:
    return "PRIVATE KEY" in masked_source[max(0, group.start - _NEAR_CHARS) : group.start] and group.count > 1


def _ambiguity_error() -> ToolError:
    return ToolError(
        f"This file holds secrets, which you see as {MASK}, and it isn't clear which goes where. "
        f"Use edit_file on the text next to each, leaving {MASK} out of `old` and `new`."
    )
