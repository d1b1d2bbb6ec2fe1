"""Finds API tokens by their well-known shapes, such as `ghp_…`.

Most of the patterns are in shapes.json, beside this file. `scripts/token_shapes.py` generates that file.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from otto.masking.scanned_text import ScannedText, Span
from otto.masking.word_heuristics import has_random_part, is_word, looks_random, split_name

MAX_TOKEN_CHARS = 8192
_EXTRA_PATTERNS_BY_PREFIX = {
    # Many model vendors use this prefix, each with a length of its own.
    "sk-": r"sk-[\w-]{20,}",
    "whsec_": r"whsec_[A-Za-z0-9+/]{24,}",
    "GOCSPX-": r"GOCSPX-[\w-]{24,}",
    "ya29.": r"ya29\.[\w.-]{40,}",
    # A private key in base64, as Kubernetes keeps one: "-----BEGIN " and then "PRI", "RSA PRI" and so on.
    "LS0tLS1CRUdJTiB": r"LS0tLS1CRUdJTiB(?:QUklW|SU0EgUFJJ|FQyBQUklW|PUEVOU1NIIFBS)[A-Za-z0-9+/]{40,}={0,2}",
}
_PUNCTUATION_AS_SPACE = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))


class _TokenShapes:
    """The patterns of tokens, by prefix.

    A text is tried only against the patterns whose prefix it contains.
    """

    def __init__(self) -> None:
        published = json.loads(Path(__file__).with_name("shapes.json").read_bytes())["shapes"]
        self.patterns: defaultdict[str, list[str]] = defaultdict(list)
        for prefix, pattern in _EXTRA_PATTERNS_BY_PREFIX.items():
            self.patterns[prefix].append(pattern)
        for shape in published:
            for prefix in shape["starts"]:
                self.patterns[prefix].append(shape["pattern"])
        # A prefix such as `ghp_` begins with a whole word, which can be looked up. A prefix such as `AKIA`
        # has no separator before the rest of its token, and must be searched for.
        self._alphanumeric = [prefix for prefix in self.patterns if prefix.isalnum()]
        self._by_first_word: defaultdict[bytes, list[str]] = defaultdict(list)
        for prefix in self.patterns.keys() - self._alphanumeric:
            self._by_first_word[prefix.encode().translate(_PUNCTUATION_AS_SPACE).split()[0]].append(prefix)

    def prefixes_in(self, runs: bytes) -> list[str]:
        """The prefixes that occur in `runs`, which comes from `ScannedText.long_runs`."""
        words = b" " + runs.translate(_PUNCTUATION_AS_SPACE)
        first_words = self._by_first_word.keys() & set(words.split())
        return [
            *(
                prefix
                for word in first_words
                for prefix in self._by_first_word[word]
                if prefix.encode() in runs
            ),
            *(prefix for prefix in self._alphanumeric if b" " + prefix.encode() in words),
        ]


@cache
def _token_shapes() -> _TokenShapes:
    return _TokenShapes()


def find_tokens(scan: ScannedText) -> Iterator[Span]:
    """The spans of the tokens in the text that have a known prefix and look generated."""
    if not scan.long_runs:
        return
    text = scan.unescaped
    for prefix in _token_shapes().prefixes_in(scan.long_runs):
        literal = re.escape(prefix)
        end = 0
        for match in re.finditer(rf"{literal}(?<![A-Za-z0-9]{literal})(?=\S{{10}})", text):
            if match.start() < end:
                continue
            end, is_token = _read_token(text, match.start(), prefix)
            if is_token:
                # A prefix with a slash in it is a URL's host and path, which stay visible.
                start = match.end() if "/" in prefix else match.start()
                yield start, end


def _read_token(text: str, start: int, prefix: str) -> tuple[int, bool]:
    """For the text at `start`, which begins with `prefix`: where it ends, and whether it is a token."""
    prefix_end = start + len(prefix)
    patterns = (re.compile(pattern, re.ASCII) for pattern in _token_shapes().patterns[prefix])
    matches = (pattern.match(text, start, start + MAX_TOKEN_CHARS) for pattern in patterns)
    pattern_end = max((match.end() for match in matches if match), default=None)
    if prefix.isalnum():
        if pattern_end is None:
            return prefix_end, False
        is_token = _stands_alone(text, start, pattern_end) and _is_generated(text[prefix_end:pattern_end])
        return pattern_end, is_token
    rest = re.compile(r"[A-Za-z0-9_-]*").match(text, pattern_end or prefix_end)
    assert rest
    tail = text[prefix_end : rest.end()]
    if pattern_end is not None:
        return rest.end(), _is_generated(tail)
    # Vendors change the length of their tokens but keep the prefix, so a random tail counts with no pattern.
    has_mixed_case = tail not in (tail.lower(), tail.upper())
    return rest.end(), len(prefix) >= 4 and has_mixed_case and has_random_part(tail, 20)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Whether the span is not part of longer base64, where a prefix such as `AKIA` turns up by chance."""
    if re.match("[A-Za-z0-9+]|/[A-Za-z0-9+/]{12}|=", text[end : end + 13]) and end - start < 100:
        return False
    before = text[max(0, start - 12) : start]
    return not (re.fullmatch("[A-Za-z0-9+/]{11}[+/]", before) and looks_random(before))


def _is_generated(tail: str) -> bool:
    """Whether the text after a prefix looks generated. Documents and code put `xxxx` or a few words there."""
    if set(tail) <= set("xX0_-."):
        return False
    parts = [part for part in re.findall("[A-Za-z0-9]+", tail) if len(part) >= 10]
    is_made_of_words = all(all(map(is_word, split_name(part))) and not looks_random(part) for part in parts)
    return not is_made_of_words or (len(tail) >= 20 and looks_random(tail) and tail != tail.lower())
