"""The logo and first tips that the transcript shows while a session is empty."""

from otto.tui.transcript.items import StaticItem
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import Blank, PlainText, Row

_LOGO = ("╭─╮ ┼─ ┼─ ╭─╮", "│ │ │  │  │ │", "╰─╯ ╰─ ╰─ ╰─╯")
_EXAMPLES = ("Explain how this project fits together", "Find out why the tests fail, and fix it")


def welcome_transcript() -> TranscriptModel:
    transcript = TranscriptModel()
    transcript.add(
        StaticItem(
            [
                Blank(),
                *(Row(((line, "heading"),)) for line in _LOGO),
                Blank(),
                PlainText("Say what you want done. Otto reads, edits and runs things in this folder."),
                PlainText(
                    "It writes down what done means first, and ends with a receipt that proves each point."
                ),
                Blank(),
                *(PlainText(example, "muted", ("  ", ""), ("› ", "primary")) for example in _EXAMPLES),
                Blank(),
                PlainText("Every step is saved as it happens. /resume picks a session up again.", "muted"),
            ]
        )
    )
    return transcript
