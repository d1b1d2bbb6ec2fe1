"""What the drivers share: finding labels, parsing points and keys, and running helper programs."""

import os
import sys

import pytest

from otto.automation.actions import KeyChord, ScreenLabel, parse_chords, parse_point, pick_label
from otto.automation.desktop.ocr import find_label
from otto.automation.launcher import ProgramLauncher, RunningApp
from otto.core.errors import ToolError
from otto.execution.host import HostExecutor


def line(top, *words):
    """A line of labels, from pairs of a word and its left edge."""
    return [ScreenLabel(text, left, top, left + 8 * len(text), top + 10) for text, left in words]


LINES = [
    line(0, ("Save", 0), ("your", 36), ("work", 72)),
    line(20, ("Save", 0), ("Preferenccs", 100)),
    line(40, ("Invoice", 0), ("13", 60), ("Edit", 200)),
    line(60, ("Edit", 200)),
]


@pytest.mark.parametrize(
    ("label", "centre"),
    [
        ("save", (16, 25)),
        ("your WORK", (70, 5)),
        ("Preferences", (144, 25)),
        ("Invoice 12", None),
        ("ave", None),
    ],
)
def test_a_whole_label_wins_and_a_misread_letter_is_forgiven_but_not_a_digit(label, centre):
    found = find_label(label, LINES)
    assert (found and found.centre) == centre


def test_an_ambiguous_label_is_an_error_unless_only_one_match_is_a_control():
    with pytest.raises(ToolError, match=r"2 places.*216,45, 216,65"):
        find_label("Edit", LINES)
    button = ScreenLabel("Log in", 0, 50, 10, 60, is_control=True)
    assert pick_label("log in", [ScreenLabel("Log in", 0, 0, 10, 10), button]) == button


def test_points_and_keys_are_parsed_in_their_common_spellings():
    assert [parse_point(text) for text in ("3,4", " (3.5, 4) ", "3", "Page 3,4")] == [
        (3, 4),
        (3, 4),
        None,
        None,
    ]
    assert parse_chords("Ctrl+A Return ctrl++ ArrowDown Page_Up B") == [
        KeyChord(("ctrl",), "a"),
        KeyChord((), "enter"),
        KeyChord(("ctrl",), "+"),
        KeyChord((), "down"),
        KeyChord((), "pageup"),
        KeyChord((), "B"),
    ]
    for text in ("", "hyper+a", "a " * 201):
        with pytest.raises(ToolError):
            parse_chords(text)


@pytest.fixture
async def launcher(tmp_path):
    executor = HostExecutor(os.environ)
    yield ProgramLauncher(executor, tmp_path)
    await executor.close()


async def test_a_traceback_that_comes_in_pieces_is_one_fault_and_a_warning_is_none(launcher):
    source = "print('Gtk-WARNING: Error: no theme\\nTraceback (most recent call last):\\n  File x'); input()"
    source += "; print('KeyError: 1\\nstill here'); input()"
    process = await launcher.spawn([sys.executable, "-c", source], stdin=True)
    app = RunningApp(process)
    await app.wait_for_output("File x")
    assert app.take_faults() == ()
    await process.write(b"\n")
    await app.wait_for_output("still here")
    assert app.take_faults() == ("Traceback (most recent call last):\n  File x\nKeyError: 1",)
    await app.close()


async def test_a_helper_that_hangs_floods_or_is_missing_is_an_error(launcher):
    with pytest.raises(ToolError, match="gave no answer"):
        await launcher.run([sys.executable, "-c", "import time; time.sleep(600)"], seconds=0.01)
    with pytest.raises(ToolError, match="printed more than 32 MB"):
        await launcher.run([sys.executable, "-c", "while True: print('x' * 2**20)"])
    with pytest.raises(ToolError, match="Can't start otto-no-such-program"):
        await launcher.run(["otto-no-such-program"])
