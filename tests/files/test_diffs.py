"""Line diffs and their size limits."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.files.diffs import line_changes, unified_diff
from tests.support import needs

short = st.lists(st.sampled_from("abc"), max_size=12)
long = st.randoms(use_true_random=True).map(
    lambda rng: [
        str(n if rng.random() < 0.8 else rng.randrange(400)) for n in range(400) if rng.random() < 0.9
    ]
)


@given(short | long, short | long)
def test_the_changes_turn_one_list_into_the_other(a, b):
    result = list(a)
    for i1, i2, j1, j2 in reversed(line_changes(a, b)):
        result[i1:i2] = b[j1:j2]
    assert result == b


ROWS = b"".join(b"%d\n" % n for n in range(40))


@pytest.mark.parametrize(
    ("before", "after"),
    [(None, b"a\n"), (b"a", b"a\n"), (b"a\r\n", b"b\r\n"), (ROWS, ROWS.replace(b"7\n", b"x\ny\n"))],
    ids=["new", "final newline", "crlf", "hunks"],
)
def test_git_can_apply_the_diff(tmp_path, before, after):
    if before is not None:
        (tmp_path / "f").write_bytes(before)
    patch = unified_diff("f", before, after).text.encode()
    subprocess.run([needs.program("git"), "-c", "core.autocrlf=false", "apply"], input=patch, cwd=tmp_path)
    assert (tmp_path / "f").read_bytes() == after


def test_a_large_diff_is_bounded_but_counted_whole():
    before = b"".join(b"line %d\n" % n for n in range(50_000))
    diff = unified_diff("f", before, before.replace(b"0\n", b"0!\nmore\n"))
    assert diff.summary == "+10000 −5000"
    assert len(diff.text) < 100_000
    assert diff.text.endswith("more changed lines not shown\n")


def test_a_giant_line_is_cut():
    assert len(unified_diff("f", None, b"x" * 1_000_000).text) < 11_000
