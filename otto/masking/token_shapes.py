"""Finding tokens by their well-known shapes. `scripts/token_shapes.py` writes shapes.json."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from otto.masking.scanned_text import ScannedText, Span
from otto.masking.word_heuristics import has_random_part, is_word, looks_random, split_name

MAX_TOKEN_CHARS = 8192
_MORE_SHAPES = {
    # Many model vendors use this start, each with a length of its own.
    "sk-": r"sk-[\w-]{20,}",
    "whsec_": r"whsec_[A-Za-z0-9+/]{24,}",
    "GOCSPX-": r"GOCSPX-[\w-]{24,}",
    "ya29.": r"ya29\.[\w.-]{40,}",
    # A private key in base64, as Kubernetes keeps one: "-----BEGIN " and then "PRI", "RSA PRI" and so on.
    "LS0tLS1CRUdJTiB": r"LS0tLS1CRUdJTiB(?:QUklW|SU0EgUFJJ|FQyBQUklW|PUEVOU1NIIFBS)[A-Za-z0-9+/]{40,}={0,2}",
}
_WORD_BYTES = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))


class _Shapes:
    """The shapes by how they start. A start such as `ghp_` is a whole word, and one such as `AKIA` is not."""

    def __init__(self) -> None:
        published = json.loads(Path(__file__).with_name("shapes.json").read_bytes())["shapes"]
        self.patterns: defaultdict[str, list[str]] = defaultdict(list)
        for start, pattern in _MORE_SHAPES.items():
            self.patterns[start].append(pattern)
        for shape in published:
            for start in shape["starts"]:
                self.patterns[start].append(shape["pattern"])
        self._unbroken = [start for start in self.patterns if start.isalnum()]
        self._by_first_word: defaultdict[bytes, list[str]] = defaultdict(list)
        for start in self.patterns.keys() - self._unbroken:
            self._by_first_word[start.encode().translate(_WORD_BYTES).split()[0]].append(start)

    def starts_in(self, runs: bytes) -> list[str]:
        words = b" " + runs.translate(_WORD_BYTES)
        first_words = self._by_first_word.keys() & set(words.split())
        return [
            *(start for word in first_words for start in self._by_first_word[word] if start.encode() in runs),
            *(start for start in self._unbroken if b" " + start.encode() in words),
        ]


@cache
def _shapes() -> _Shapes:
    return _Shapes()


def find_tokens(scan: ScannedText) -> Iterator[Span]:
    if not scan.long_runs:
        return
    text = scan.unescaped
    for start in _shapes().starts_in(scan.long_runs):
        literal, done = re.escape(start), 0
        for found in re.finditer(rf"{literal}(?<![A-Za-z0-9]{literal})(?=\S{{10}})", text):
            if found.start() < done:
                continue
            done, is_token = _read_token(text, found.start(), start)
            if is_token:
                # A start with a slash in it is a URL's host and path, which stay visible.
                yield found.end() if "/" in start else found.start(), done


def _read_token(text: str, at: int, start: str) -> tuple[int, bool]:
    """Where what starts at `at` ends, and whether it is a token."""
    after_start = at + len(start)
    patterns = (re.compile(pattern, re.ASCII) for pattern in _shapes().patterns[start])
    matches = (pattern.match(text, at, at + MAX_TOKEN_CHARS) for pattern in patterns)
    end = max((match.end() for match in matches if match), default=None)
    if start.isalnum():
        if end is None:
            return after_start, False
        return end, _stands_alone(text, at, end) and _is_generated(text[after_start:end])
    rest = re.compile(r"[A-Za-z0-9_-]*").match(text, end or after_start)
    assert rest
    tail = text[after_start : rest.end()]
    if end is not None:
        return rest.end(), _is_generated(tail)
    # Vendors change the lengths of their tokens, and keep the starts.
    return rest.end(), len(start) >= 4 and tail not in (tail.lower(), tail.upper()) and has_random_part(
        tail, 20
    )


def _stands_alone(text: str, start: int, end: int) -> bool:
    """A start such as `AKIA` turns up by chance inside base64."""
    if re.match("[A-Za-z0-9+]|/[A-Za-z0-9+/]{12}|=", text[end : end + 13]) and end - start < 100:
        return False
    before = text[max(0, start - 12) : start]
    return not (re.fullmatch("[A-Za-z0-9+/]{11}[+/]", before) and looks_random(before))


def _is_generated(tail: str) -> bool:
    """False for what documents and code put after a token's start: `xxxx`, or a few words."""
    if set(tail) <= set("xX0_-."):
        return False
    parts = [part for part in re.findall("[A-Za-z0-9]+", tail) if len(part) >= 10]
    in_words = all(all(map(is_word, split_name(part))) and not looks_random(part) for part in parts)
    return not in_words or (len(tail) >= 20 and looks_random(tail) and tail != tail.lower())
