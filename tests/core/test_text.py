"""Making untrusted text safe to print, and formatting sizes and durations."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.core.text import byte_size, duration, one_line, printable, visible

HOSTILE = st.text(st.sampled_from("ab \n\r\t\x1b[]2J;\x07\\\x00\x9b\u202e\ud800"), max_size=40)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\x1b[2Jb", "ab"),
        ("\x1b]0;title\x07after", "after"),
        ("\x1b]8;;http://x\x1b\\link", "link"),
        ("\x1b]0;never ended\nnext", "\nnext"),
        ("1%\r9%", "9%"),
        ("one\r\ntwo\r", "one\ntwo"),
        ("[/bold] list[int]", "[/bold] list[int]"),
        ("👩\u200d👧", "👩\u200d👧"),
    ],
)
def test_printable_drops_only_what_a_terminal_would_act_on(text, shown):
    assert printable(text) == shown


@given(HOSTILE)
def test_no_text_helper_lets_a_control_code_through(text):
    for cleaned in (printable(text), visible(text), one_line(text)):
        assert all(character.isprintable() or character in "\n\t" for character in cleaned)


def test_a_command_up_for_approval_hides_nothing_behind_control_codes():
    assert visible("rm -r x #\rls\x1b[2K") == "rm -r x #\\rls\\x1b[2K"


def test_sizes_and_durations_read_naturally():
    assert [byte_size(n) for n in (1, 1536, 48 * 1024, 3 << 30)] == ["1 byte", "1.5 KB", "48 KB", "3 GB"]
    assert [duration(n) for n in (0.004, 1.25, 59.9, 125)] == ["4ms", "1.2s", "59s", "2m 05s"]
