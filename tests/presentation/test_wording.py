"""The sentences that the front ends share."""

import pytest

from otto.presentation import wording


@pytest.mark.parametrize(
    ("fields", "headline"),
    [
        ({}, "Undid turn 3: 1 file"),
        ({"action": "redo", "turns": [3, 4]}, "Redid turns 3 to 4: 1 file"),
        ({"open": True, "skipped": [{}, {}]}, "Partly undid turn 3: 1 file, 2 left alone"),
        ({"action": "redo", "stage": "begun"}, "The redo of turn 3 was interrupted. Use /redo to finish it."),
    ],
)
def test_an_undos_headline_says_how_far_it_got(fields, headline):
    event = {"action": "undo", "turns": [3], "stage": "done", "open": False, "files": [{}], "skipped": []}
    assert wording.undo_headline(event | fields) == headline


def test_a_compaction_warns_only_when_the_users_messages_were_shortened():
    event = {"before": 12_000, "after": 3000, "flag": None, "abridged": [], "released": []}
    assert wording.compaction_line(event) == "Compacted the conversation from 12.0k to 3.0k tokens."
    assert wording.compaction_warnings(event | {"abridged": [[1, 2]], "released": [3, 4]}) == [
        "Some of your earlier messages were shortened to fit (1 long paste and 2 older messages). "
        "Otto can still look them up."
    ]


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ({}, ""),
        ({"stage": "section", "index": "two", "total": -1}, "Section 1 of 0: "),
        (
            {"stage": "outline", "path": "a.md", "sections": [3, {"words": "many"}], "cost": "free"},
            "Outline of a.md: 1 section · 0 words · cost unknown",
        ),
    ],
)
def test_a_damaged_document_entry_can_still_be_described(fields, line):
    assert wording.remark_line({"type": "document", **fields}) == line
