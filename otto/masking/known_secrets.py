"""The secret values that Otto knows, and how they are found in text, even when escaped or cut short."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self
from urllib.parse import quote

from otto.masking.private_keys import find_known_lines, key_line_ends
from otto.masking.scanned_text import LONG_RUN_CHARS, ScannedText, Span
from otto.masking.word_heuristics import has_random_part, is_placeholder

# A value shorter than this is not masked everywhere, because it could appear in ordinary text.
MIN_SECRET_CHARS = 6
# A value shorter than this could be part of an ordinary name or hash, so it is masked only where it stands
# alone.
_MIN_CHARS_INSIDE_WORD = 8
# This much of a long value's start is enough to recognise it when the rest was cut off.
_IDENTIFYING_PREFIX_CHARS = 12
# What stands between a name and its value, as in `NAME=` or `"name": "`.
_AFTER_LABEL = r"""(?:\\?["']?[ \t]{0,40}[=:]|["'],)[ \t]{0,8}\\?["']?"""
# What follows a value that was cut short.
_CUT_MARK = r"\.\.\.|…|\*\*\*"
_CUT_MARK_OR_END = rf"""{_CUT_MARK}|["']?\r?(?:\n|\Z)"""


@dataclass(frozen=True, repr=False)
class KnownSecrets:
    """Secrets that Otto has read, from a file or from the environment."""

    # These are masked wherever they appear.
    values: frozenset[str] = frozenset()
    # Pairs of a name and a value. Such a value is masked only directly after its name, where even a short or
    # ordinary password can be recognised, and so can the start of one.
    labelled: frozenset[tuple[str, str]] = frozenset()
    # The first and last characters of each line of a private key.
    key_ends: frozenset[bytes] = frozenset()

    @classmethod
    def from_values(
        cls, values: Iterable[str], labelled: Iterable[tuple[str, str]] = (), key_lines: Collection[str] = ()
    ) -> Self:
        """Build the secrets from these values, adding their escaped forms in JSON, a shell or a URL."""
        # A key's last line can be too short to recognise by its ends, so it is known as a whole value.
        last_lines = (line for line in key_lines if MIN_SECRET_CHARS <= len(line) < LONG_RUN_CHARS + 2)
        ends = key_line_ends(line.rstrip("=") for line in key_lines)
        forms = frozenset(
            form for value in set(values).difference(key_lines) for form in _escaped_forms(value)
        )
        return cls(forms.union(last_lines), frozenset(labelled), frozenset(ends))

    @classmethod
    def union(cls, parts: Sequence["KnownSecrets"]) -> Self:
        return cls(
            frozenset().union(*(part.values for part in parts)),
            frozenset().union(*(part.labelled for part in parts)),
            frozenset().union(*(part.key_ends for part in parts)),
        )

    def __or__(self, other: "KnownSecrets") -> "KnownSecrets":
        return KnownSecrets.union([self, other])

    def find(self, scan: ScannedText) -> Iterator[Span]:
        """The spans of these secrets in the text. They are in no order, and may overlap."""
        text = scan.text
        for value in self.values:
            if value and value[:_IDENTIFYING_PREFIX_CHARS] in text:
                yield from _find_value(scan, value)
            if len(value) > LONG_RUN_CHARS and value[-LONG_RUN_CHARS:] in text:
                yield from _find_ending(text, value)
        for label, value in self.labelled:
            if value[:MIN_SECRET_CHARS] in text and label in text:
                yield from _find_after_label(text, label, value)
        yield from find_known_lines(scan, self.key_ends)


class SecretSource(Protocol):
    """A set of secrets that grows while Otto runs. `otto.config.project_secrets` implements it."""

    @property
    def known(self) -> KnownSecrets: ...

    def refresh(self, *, thorough: bool) -> None: ...

    def search_at_once(self, output: str) -> bool: ...

    def look_for_keys_in(self, output: str) -> None: ...

    def read_old_version(self, name: str, lines: str) -> None: ...


class SecretValues(Collection[str]):
    """A live collection of secret values: the `fixed` ones, and those that `source` has found so far."""

    def __init__(self, fixed: KnownSecrets, source: SecretSource | None = None) -> None:
        self._fixed = fixed
        self.source = source
        # This pair holds the source's secrets as they were last read, and their union with `fixed`. It is
        # replaced in one assignment, because several threads read it.
        self._combined: tuple[KnownSecrets | None, KnownSecrets] = (None, fixed)

    @property
    def known(self) -> KnownSecrets:
        """All the secrets. It stays the same object until a secret is added."""
        last_found, combined = self._combined
        found = self.source.known if self.source else None
        if found is not None and found is not last_found:
            combined = self._fixed | found
            self._combined = (found, combined)
        return combined

    def __contains__(self, value: object) -> bool:
        return value in self.known.values

    def __iter__(self) -> Iterator[str]:
        return iter(self.known.values)

    def __len__(self) -> int:
        return len(self.known.values)


def as_known_secrets(secrets: Collection[str]) -> KnownSecrets:
    return secrets.known if isinstance(secrets, SecretValues) else KnownSecrets(frozenset(secrets))


def source_of(secrets: Collection[str]) -> SecretSource | None:
    return secrets.source if isinstance(secrets, SecretValues) else None


def with_more_secrets(secrets: Collection[str], more: KnownSecrets) -> SecretValues:
    """`secrets` together with `more`.

    If `secrets` has a source, the result also gains what that source finds later.
    """
    return SecretValues(as_known_secrets(secrets) | more, source_of(secrets))


def _escaped_forms(value: str) -> set[str]:
    if value.isascii() and value.replace("_", "").replace("-", "").isalnum():
        return {value}
    in_json = json.dumps(value)[1:-1]
    return {
        value,
        in_json,
        json.dumps(value, ensure_ascii=False)[1:-1],
        json.dumps(in_json)[1:-1],
        # In JSON, PHP escapes slashes, and Go escapes the characters that are special in HTML.
        in_json.replace("/", "\\/"),
        in_json.replace("&", "\\u0026").replace("<", "\\u003c").replace(">", "\\u003e"),
        repr(value)[1:-1],
        value.replace("'", "\\'"),
        # A shell's three ways to quote, as in the output of `set -x`, `export -p` and `printf %q`.
        value.replace("'", "'\\''"),
        re.sub(r'["$`\\]', r"\\\g<0>", value),
        re.sub(r"[^\w#%+./:=@~-]", r"\\\g<0>", value),
        # Docker Compose doubles a dollar sign, and XML has entities.
        value.replace("$", "$$"),
        value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
        quote(value, safe="", errors="replace"),
    }


def _find_value(scan: ScannedText, value: str) -> Iterator[Span]:
    """Find the value where it is whole, and where only its start is shown."""
    text = scan.text
    prefix = value[:_IDENTIFYING_PREFIX_CHARS]
    must_stand_alone = MIN_SECRET_CHARS <= len(value) < _MIN_CHARS_INSIDE_WORD
    start = text.find(prefix)
    while start >= 0:
        end = start + len(value)
        if text.startswith(value, start):
            if not must_stand_alone or _stands_alone(scan, start, end):
                yield start, end
        else:
            shown = _common_prefix(text[start:end], value)
            end = start + len(shown)
            if (
                text.startswith("…", end)
                or _is_long_and_random(shown)
                or _is_cut_short(shown, text, end, _CUT_MARK)
            ):
                yield start, end
        start = text.find(prefix, start + 1)


def _find_ending(text: str, value: str) -> Iterator[Span]:
    """Find a random value whose start was cut off, as by `tail -c`."""
    ending = value[-LONG_RUN_CHARS:]
    if not _is_long_and_random(ending):
        return
    for match in re.finditer(re.escape(ending), text):
        end = match.end()
        candidate = text[max(0, end - len(value)) : end]
        shown_chars = len(_common_prefix(candidate[::-1], value[::-1]))
        yield end - shown_chars, end


def _common_prefix(one: str, other: str) -> str:
    return os.path.commonprefix([one, other])  # noqa: RUF071


def _find_after_label(text: str, label: str, value: str) -> Iterator[Span]:
    pattern = f"{re.escape(label)}{_AFTER_LABEL}(?={re.escape(value[:MIN_SECRET_CHARS])})"
    for found in re.finditer(pattern, text):
        start = found.end()
        shown = _common_prefix(text[start : start + len(value)], value)
        end = start + len(shown)
        is_whole = shown == value and not text[end : end + 1].isalnum()
        if is_whole or _is_cut_short(shown, text, end, _CUT_MARK_OR_END):
            yield start, end


def _is_cut_short(shown: str, text: str, end: int, cut: str) -> bool:
    """Whether `shown`, the start of a secret, is followed at `end` by a sign that the rest was cut off.

    It is false for a start that templates and documents also have, such as `postgres` or `sk_live_...`.
    """
    is_vendor_prefix = shown.endswith(("_", "-")) and not has_random_part(shown, 8)
    return bool(re.compile(cut).match(text, end)) and not is_vendor_prefix and not is_placeholder(shown)


def _is_long_and_random(part: str) -> bool:
    return len(part) >= LONG_RUN_CHARS and has_random_part(part, 10)


def _stands_alone(scan: ScannedText, start: int, end: int) -> bool:
    text = scan.unescaped
    return not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum()
