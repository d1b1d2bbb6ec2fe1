"""The terminal emulator, and matching a step's expected text against its screen."""

import random

import pytest

from otto.automation.programs.emulator import TerminalEmulator
from otto.core.errors import ToolError
from otto.tools.exercise.assertions import contains_text

SCREENS = [
    ("ab\x1b[3b", "abbbb"),
    ("\x1b(0lqk\x1b(Bq", "┌─┐q"),
    ("one\r\ntwo\x1b[S", "two"),
    ("one\x1b[T", "\none"),
    ("main\x1b[?1049hother", "    other"),
    ("main\x1b[?1049h\x1b[Hother\x1b[?1049l!", "main!"),
    ("\x1b[>1u\x1b[<u\x1b[38:2::1:2:3m\x1bP+q54\x1b\\\x1b[?4m\x1b[2 q\x1b[?2026$pok", "ok"),
    ("日本 ✔\ufe0f done", "日本 ✔ done"),
]


@pytest.mark.parametrize(("output", "screen"), SCREENS)
def test_the_screen_is_the_same_however_the_output_is_split(output, screen):
    for cut in range(len(output)):
        emulator = TerminalEmulator()
        emulator.feed(output[:cut])
        emulator.feed(output[cut:])
        assert emulator.text == screen


@pytest.mark.slow
def test_no_output_breaks_the_emulator():
    rng = random.Random(7)
    pieces = ["\x1b[", "\x1b[?", "\x1b", "1", "9", ";", "日", "\u0301", "²", *"mHJKrbSTLMP@hlnc(]\x07\r\n\b8"]
    for _ in range(100):
        emulator = TerminalEmulator()
        emulator.feed("".join(rng.choices(pieces, k=120)))
        emulator.feed("x\x07\x1b\\\x1b\\\x1bcok")
        assert emulator.text == "ok"


@pytest.mark.parametrize(
    ("output", "highlights"),
    [
        ("Apple\r\n\x1b[7m Pear \x1b[m\r\nPlum", ["Pear"]),
        ("\x1b[44m\x1b[2JApple \x1b[46mPear\x1b[44m Plum", ["Pear"]),
        ("\x1b[1;31mError\x1b[m", []),
        ("\x1b[7ma\x1b[m " * 6, []),
    ],
    ids=["reverse", "background", "ink", "many"],
)
def test_a_selection_that_only_colour_shows_is_seen(output, highlights):
    emulator = TerminalEmulator()
    emulator.feed(output)
    assert emulator.highlights == highlights


def test_a_cursor_position_request_is_answered():
    assert TerminalEmulator().feed("ab\x1b[6n") == "\x1b[1;3R"


def test_keys_are_encoded_as_xterm_does_and_follow_application_cursor_mode():
    emulator = TerminalEmulator()
    names = "Up ArrowLeft ctrl+c Ctrl-D alt+x shift+Tab ctrl+Right F1 F5 Page_Down + -"
    keys = "\x1b[A \x1b[D \x03 \x04 \x1bx \x1b[Z \x1b[1;5C \x1bOP \x1b[15~ \x1b[6~ + -"
    assert " ".join(map(emulator.encode_key, names.split())) == keys
    emulator.feed("\x1b[?1h")
    assert emulator.encode_key("Up") == "\x1bOA"
    with pytest.raises(ToolError, match="no key"):
        emulator.encode_key("hyper+a")


@pytest.mark.parametrize(
    ("text", "wanted", "found"),
    [
        ('{"id":1,"a":[2]}', '"id": 1', True),
        ("You   chose\nplum", "You chose plum", True),
        ("Total: 3.", "Total: 3", True),
        ("Total: 3.00", "Total: 3", True),
        ("Total: 30", "Total: 3", False),
        ("Total: 3.5", "Total: 3", False),
        ("13 left", "3 left", False),
        ("Total: -3", "3", False),
        ("2026-03", "03", True),
        ("done", "Done", False),
    ],
)
def test_spacing_does_not_matter_but_a_number_must_be_whole(text, wanted, found):
    assert contains_text(text, wanted) is found
