"""Masking only the part of a file that a change touches."""

from otto.files import masked_text
from otto.files.diffs import unified_diff
from otto.files.edits import apply_edit
from otto.masking.finding import MASK
from tests.support.secrets import GITHUB, KEY_LINES, pem

FILLER = "an ordinary line\n" * 30_000


def test_an_edit_of_a_large_file_searches_only_the_text_near_it(monkeypatch):
    searched, find = [], masked_text.find_secrets
    monkeypatch.setattr(
        masked_text, "find_secrets", lambda text, known: searched.append(text) or find(text, known)
    )
    before = f"{FILLER}{GITHUB}\nport = 1\n{GITHUB}\n{FILLER}".encode()
    diff = unified_diff("a", before, apply_edit(before, "port = 1", "port = 2").data)
    assert f" {MASK}\n-port = 1\n+port = 2\n {MASK}\n" in diff.text
    assert 0 < sum(map(len, searched)) < len(before) / 4


def test_a_change_in_the_middle_of_a_key_shows_none_of_its_lines():
    before = FILLER + pem(KEY_LINES) + FILLER
    diff = unified_diff("a", before.encode(), before.replace(KEY_LINES[12], KEY_LINES[12][::-1]).encode())
    assert diff.text.count(MASK) == 8 and diff.summary == "+1 −1"
