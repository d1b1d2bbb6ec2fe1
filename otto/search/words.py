"""The words of a text, as matching compares them."""

import json
import re
import unicodedata
from functools import cache
from pathlib import Path

_WORD = re.compile(r"\w+")
# Chinese, Japanese and Thai have no spaces, and Korean joins endings on: pairs of characters stand in.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,}")
_ASCII_FOLD = bytes(ord(char.lower() if char.isalnum() else " ") for char in map(chr, range(128))).ljust(256)
_ENDING = re.compile(r"(?<=...)(?:at(?:ions?|ing|e[ds]?)|y?ings?|ures?|ie[ds]|ers?|e[ds]?|s|y)$")
STEM_CHARS = 3


@cache
def listed(name: str) -> frozenset[str]:
    lists = json.loads((Path(__file__).parents[1] / "lessons" / "words.json").read_text("utf-8"))
    return frozenset(" ".join(lists[name]).split())


def words_in(text: str) -> set[str]:
    if text.isascii():
        return set(text.encode().translate(_ASCII_FOLD).decode().split())
    text = unicodedata.normalize("NFKC", text).casefold().replace("_", " ")
    pairs = {run[index : index + 2] for run in _UNSPACED.findall(text) for index in range(len(run) - 1)}
    return pairs.union(_WORD.findall(_UNSPACED.sub(" ", text) if pairs else text))


def stem(word: str) -> str:
    """Enough for "fails", "failed" and "failure" to meet. The first `STEM_CHARS` letters stay."""
    word = _ENDING.sub("", word)
    return word[:-1] if len(word) > STEM_CHARS and word[-1] == word[-2] and word.isalpha() else word


def stems_in(text: str) -> set[str]:
    """Of the words that say what a text is about."""
    return {stem(word) for word in words_in(text) - listed("empty")}
