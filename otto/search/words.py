"""Splitting a text into words and stems, for matching that needs no database."""

import re
import tomllib
import unicodedata
from functools import cache
from pathlib import Path

_WORD = re.compile(r"\w+")
# Chinese, Japanese and Thai have no spaces, and Korean attaches endings, so character pairs serve as words.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,}")
# A table for `bytes.translate` that makes letters lower case, and turns all but letters and digits to spaces.
_ASCII_FOLD = bytes(ord(char.lower() if char.isalnum() else " ") for char in map(chr, range(128))).ljust(256)
_ENDING = re.compile(r"(?<=...)(?:at(?:ions?|ing|e[ds]?)|y?ings?|ures?|ie[ds]|ers?|e[ds]?|s|y)$")
# `stem` never changes this many letters at the start of a word.
STEM_CHARS = 3


@cache
def word_list(name: str) -> tuple[str, ...]:
    """A list from `words.toml`."""
    lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return tuple(lists[name].split())


@cache
def filler_words() -> frozenset[str]:
    """The words that say nothing of what a text is about."""
    return frozenset(word_list("filler"))


def words_in(text: str) -> set[str]:
    """The distinct words of a text, in lower case."""
    if text.isascii():
        return set(text.encode().translate(_ASCII_FOLD).decode().split())
    text = unicodedata.normalize("NFKC", text).casefold().replace("_", " ")
    pairs = {run[index : index + 2] for run in _UNSPACED.findall(text) for index in range(len(run) - 1)}
    return pairs.union(_WORD.findall(_UNSPACED.sub(" ", text) if pairs else text))


def stem(word: str) -> str:
    """A rough English stem, so that "fails" and "failure" match. The first three letters never change."""
    word = _ENDING.sub("", word)
    return word[:-1] if len(word) > STEM_CHARS and word[-1] == word[-2] and word.isalpha() else word


def stems_in(text: str) -> set[str]:
    """The stems of a text's words, without filler words."""
    return {stem(word) for word in words_in(text) - filler_words()}
