import random

import pytest

from otto.core.text import printable
from otto.repl.markdown_stream import MarkdownStream
from otto.repl.printer import Printer
from otto.repl.transcript import ScrollbackTranscript

BLOCKS = (
    "# Heading {}",
    "Some *prose* about Vec<{}>\nover two lines.",
    "- item {}\n  - nested\n\n  more of it",
    "7. seventh {}",
    "```python\nx = '{}'\n\n# not a heading\n```",
    "| a | b |\n|---|---|\n| {} | 2 |",
    "> quoted {}",
    "[name]: https://example.com/{}",
    "<div>{}</div>",
)


def page():
    written = []
    return Printer(written.append, {}, plain=False), written


def printed(pieces):
    sheet, written = page()
    prose = MarkdownStream(sheet)
    for piece in pieces:
        prose.feed(piece)
    prose.finish()
    return "".join(written)


@pytest.mark.parametrize("seed", range(10))
def test_every_word_is_printed_once_however_the_stream_is_cut(seed):
    chance = random.Random(seed)
    text = "\n\n".join(chance.choice(BLOCKS).format(f"w{number}w") for number in range(12))
    size = chance.randint(1, 30)
    whole = printed([text])
    assert printed(text[at : at + size] for at in range(0, len(text), size)) == whole
    assert [printable(whole).count(f"w{number}w") for number in range(12)] == [1] * 12


def test_a_table_wraps_a_long_word_and_loses_none_of_it():
    assert printed([f"| a | b |\n|---|---|\n| {'x' * 900} | 2 |"]).count("x") == 900


def test_a_reply_that_is_retried_is_marked_as_discarded():
    sheet, written = page()
    transcript = ScrollbackTranscript(sheet)
    transcript.apply({"type": "text_delta", "text": "First try.\n\nUnseen"})
    transcript.apply({"type": "reply_reset"})
    transcript.apply({"type": "text_replace", "text": "noise"})
    transcript.apply({"type": "reply", "text": "Second try.", "thinking": "", "stop": "end"})
    lines = [line for line in printable("".join(written)).splitlines() if line]
    assert lines == ["First try.", "(The reply above was discarded.)", "Second try."]
