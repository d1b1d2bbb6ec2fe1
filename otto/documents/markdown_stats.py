"""Counting the words and finding the headings of a Markdown text."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

# The length of Chinese and Japanese text is measured in characters, so each counts as one word.
_IDEOGRAPH = re.compile(
    "[\u3041-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
# Thai, Lao, Tibetan, Burmese and Khmer have words, but no spaces between them.
_UNSPACED = re.compile("[\u0e01-\u0eff\u0f00-\u0fff\u1000-\u109f\u1780-\u17ff]")
# In those writing systems, this many letters count as one word.
_LETTERS_PER_WORD = 4
_LETTER = re.compile(r"[^\W_]")


class MarkdownHeading(NamedTuple):
    """A heading. `line` counts from 0."""

    line: int
    level: int
    text: str


def count_words(text: str) -> int:
    text, ideographs = _IDEOGRAPH.subn(" ", text)
    text, letters = _UNSPACED.subn(" ", text)
    spaced = sum(1 for word in text.split() if word.isalnum() or _LETTER.search(word))
    return ideographs + round(letters / _LETTERS_PER_WORD) + spaced


def headings_in(text: str) -> list[MarkdownHeading]:
    """The headings written with `#`, outside code, lists and quotations."""
    tokens = _blocks(text)
    return [
        MarkdownHeading(token.map[0], len(token.markup), tokens[position + 1].content)
        for position, token in enumerate(tokens)
        if token.type == "heading_open" and token.map and not token.level and token.markup[0] == "#"
    ]


def normalize_heading(heading: str) -> str:
    """A heading without case, spacing, emphasis or punctuation, for comparing."""
    return "".join(re.findall(r"[^\W_]|(?<=\w)[+#]+", heading.casefold())) or heading.strip()


def close_open_fence(text: str) -> str:
    """Close a code fence that was left open, as it would hide every later heading."""
    last = _blocks(f"{text}\n\n---")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text


def _blocks(text: str) -> list[Token]:
    return MarkdownIt().disable(["inline", "html_block"]).parse(text)
