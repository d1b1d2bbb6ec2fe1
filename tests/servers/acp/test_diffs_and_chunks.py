"""Turning diffs and retried text into the form that an editor takes."""

from hypothesis import given
from hypothesis import strategies as st

from otto.files.diffs import unified_diff
from otto.presentation.wording import code_block
from otto.servers.acp import diffs
from otto.servers.acp.update_sender import SentText

LINES = ["a\n", "b\r\n", "\n", "--- x\n", "@@ -1,1 +1,1 @@\n", "\\ c\n", "end"]
FILES = st.lists(st.sampled_from(LINES), max_size=40).map("".join)


@given(FILES, FILES)
def test_either_side_of_a_diff_gives_back_the_other(old, new):
    change = diffs.parse_diff(unified_diff("f", old.encode(), new.encode()).text)
    assert change.texts(old, "old") == change.texts(new, "new") == [(old, new)]


def test_a_file_that_has_changed_since_is_shown_by_its_hunks():
    assert diffs.parse_diff(unified_diff("f", b"a\n", b"b\n").text).texts("c\n", "new") == [("a\n", "b\n")]


def test_a_diff_that_was_cut_short_says_so():
    assert "more changed lines" in diffs.parse_diff(unified_diff("f", None, b"x\n" * 5000).text).left_out


@given(st.text("ab", min_size=1), st.lists(st.integers(0, 30), max_size=4), st.integers(1, 5))
def test_retries_that_repeat_themselves_add_each_letter_once(text, cuts, size):
    draft, sent = SentText(), ""
    for attempt in (*(text[:cut] for cut in cuts), text):
        draft.restart()
        sent += "".join(draft.add(attempt[at : at + size]) for at in range(0, len(attempt), size))
    assert sent + draft.finish(text) == text


def test_output_cannot_close_its_fence():
    assert code_block("```\n# big") == "````\n```\n# big\n````"
