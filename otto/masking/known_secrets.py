"""The secret values that Otto knows, and finding them in text."""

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

MIN_SECRET_CHARS = 6
# A shorter value could be part of an ordinary name or hash, so it is masked only where it stands alone.
_SHORTEST_INSIDE_WORD = 8
# So much of a long value's start is enough to tell it where the rest was cut off.
_TELLING_START = 12
_AFTER_LABEL = r"""(?:\\?["']?[ \t]{0,40}[=:]|["'],)[ \t]{0,8}\\?["']?"""
# What follows a value that was cut short.
_CUT = r"\.\.\.|…|\*\*\*"
_CUT_OR_END = rf"""{_CUT}|["']?\r?(?:\n|\Z)"""


@dataclass(frozen=True, repr=False)
class KnownSecrets:
    """Secrets that were read from somewhere.

    `values` are masked wherever they show. `in_place` holds values with their names. After its name, even a
    short or ordinary password can be told, and so can the start of one. `key_ends` tells the lines of
    private keys.
    """

    values: frozenset[str] = frozenset()
    labelled: frozenset[tuple[str, str]] = frozenset()
    key_ends: frozenset[bytes] = frozenset()

    @classmethod
    def from_values(
        cls, values: Iterable[str], labelled: Iterable[tuple[str, str]] = (), key_lines: Collection[str] = ()
    ) -> Self:
        """Each value is also known in the forms that JSON and URLs give it."""
        last_lines = (line for line in key_lines if MIN_SECRET_CHARS <= len(line) < LONG_RUN_CHARS + 2)
        ends = key_line_ends(line.rstrip("=") for line in key_lines)
        forms = frozenset(form for value in set(values).difference(key_lines) for form in _forms(value))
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
        text = scan.text
        for value in self.values:
            if value and value[:_TELLING_START] in text:
                yield from _find_value(scan, value)
            if len(value) > LONG_RUN_CHARS and value[-LONG_RUN_CHARS:] in text:
                yield from _find_ending(text, value)
        for label, value in self.labelled:
            if value[:MIN_SECRET_CHARS] in text and label in text:
                yield from _find_after_label(text, label, value)
        yield from find_known_lines(scan, self.key_ends)


class SecretSource(Protocol):
    """Secrets that change while Otto runs."""

    @property
    def known(self) -> KnownSecrets: ...

    def refresh(self, *, thorough: bool) -> None: ...

    def look_for_keys_in(self, output: str) -> None: ...

    def read_old_version(self, name: str, lines: str) -> None: ...


class SecretValues(Collection[str]):
    """Secret values: `fixed` ones, and those that `source` has found by now."""

    def __init__(self, fixed: KnownSecrets, source: SecretSource | None = None) -> None:
        self._fixed = fixed
        self.source = source
        self._joined: tuple[KnownSecrets | None, KnownSecrets] = (None, fixed)

    @property
    def known(self) -> KnownSecrets:
        """It stays the same object until a secret is added."""
        if self.source and (found := self.source.known) is not self._joined[0]:
            self._joined = (found, self._fixed | found)
        return self._joined[1]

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
    """`secrets` and `more`. The result goes on learning, if `secrets` does."""
    return SecretValues(as_known_secrets(secrets) | more, source_of(secrets))


def _forms(value: str) -> set[str]:
    if value.isascii() and value.replace("_", "").replace("-", "").isalnum():
        return {value}
    in_json = json.dumps(value)[1:-1]
    return {
        value,
        in_json,
        json.dumps(value, ensure_ascii=False)[1:-1],
        json.dumps(in_json)[1:-1],
        # PHP escapes slashes, and Go the characters of HTML.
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
    text, start = scan.text, -1
    while (start := text.find(value[:_TELLING_START], start + 1)) >= 0:
        end = start + len(value)
        if not text.startswith(value, start):
            shown = os.path.commonprefix([text[start:end], value])  # noqa: RUF071
            is_clipped = text.startswith("…", start + len(shown))
            if is_clipped or _tells_enough(shown) or _is_cut_start(shown, text, start + len(shown), _CUT):
                yield start, start + len(shown)
        elif not MIN_SECRET_CHARS <= len(value) < _SHORTEST_INSIDE_WORD or _stands_alone(scan, start, end):
            yield start, end


def _find_ending(text: str, value: str) -> Iterator[Span]:
    """A random value whose start was cut off, as by `tail -c`."""
    ending = value[-LONG_RUN_CHARS:]
    for found in re.finditer(re.escape(ending), text) if _tells_enough(ending) else ():
        before = text[max(0, found.end() - len(value)) : found.end()]
        yield found.end() - len(os.path.commonprefix([before[::-1], value[::-1]])), found.end()  # noqa: RUF071


def _find_after_label(text: str, label: str, value: str) -> Iterator[Span]:
    pattern = f"{re.escape(label)}{_AFTER_LABEL}(?={re.escape(value[:MIN_SECRET_CHARS])})"
    for found in re.finditer(pattern, text):
        start = found.end()
        shown = os.path.commonprefix([text[start : start + len(value)], value])  # noqa: RUF071
        end = start + len(shown)
        is_whole = shown == value and not text[end : end + 1].isalnum()
        if is_whole or _is_cut_start(shown, text, end, _CUT_OR_END):
            yield start, end


def _is_cut_start(shown: str, text: str, end: int, cut: str) -> bool:
    """False for what a template or a document has there, such as `postgres` or `sk_live_...`."""
    is_prefix_of_kind = shown.endswith(("_", "-")) and not has_random_part(shown, 8)
    return bool(re.compile(cut).match(text, end)) and not is_prefix_of_kind and not is_placeholder(shown)


def _tells_enough(start: str) -> bool:
    return len(start) >= LONG_RUN_CHARS and has_random_part(start, 10)


def _stands_alone(scan: ScannedText, start: int, end: int) -> bool:
    text = scan.unescaped
    return not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum()
