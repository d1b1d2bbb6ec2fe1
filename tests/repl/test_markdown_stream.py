"""Printing streamed Markdown in `otto chat`."""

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


def recording_printer():
    written = []
    return Printer(written.append, {}, plain=False), written


def printed_text(pieces):
    printer, written = recording_printer()
    stream = MarkdownStream(printer)
    for piece in pieces:
        stream.feed(piece)
    stream.finish()
    return "".join(written)


@pytest.mark.parametrize("seed", range(10))
def test_every_word_is_printed_once_however_the_stream_is_cut(seed):
    rng = random.Random(seed)
    text = "\n\n".join(rng.choice(BLOCKS).format(f"w{number}w") for number in range(12))
    size = rng.randint(1, 30)
    whole = printed_text([text])
    assert printed_text(text[start : start + size] for start in range(0, len(text), size)) == whole
    assert [printable(whole).count(f"w{number}w") for number in range(12)] == [1] * 12


def test_a_table_wraps_a_long_word_and_loses_none_of_it():
    assert printed_text([f"| a | b |\n|---|---|\n| {'x' * 900} | 2 |"]).count("x") == 900


def test_a_reply_that_is_retried_is_marked_as_discarded():
    printer, written = recording_printer()
    transcript = ScrollbackTranscript(printer)
    transcript.apply({"type": "text_delta", "text": "First try.\n\nUnseen"})
    transcript.apply({"type": "reply_reset"})
    transcript.apply({"type": "text_replace", "text": "noise"})
    transcript.apply({"type": "reply", "text": "Second try.", "thinking": "", "stop": "end"})
    lines = [line for line in printable("".join(written)).splitlines() if line]
    assert lines == ["First try.", "(The reply above was discarded.)", "Second try."]
