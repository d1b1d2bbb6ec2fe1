"""How the transcript draws receipts, criteria and child jobs, from hand-made events."""

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console

from otto.core.entries import Entry, stored_form
from otto.presentation import receipts
from otto.tui.styles import DARK, named_styles
from otto.tui.transcript.line_cursor import START, LineCursor
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.wrapping import LineRenderer
from tests.support.receipts import ADD_TEST, measured_end, measured_mark, measured_tests

RENDERER = LineRenderer(Console(), named_styles(DARK.to_color_system().generate()))
TEXT_WITH_MARKUP = "[/bold] <b>x</b> `a` \x1b[2J漢"


def prompt(text="Fix it", turn=1):
    return {"type": "prompt", "turn": turn, "text": text}


def reply(text):
    return {"type": "reply", "text": text, "thinking": "", "stop": "end"}


def criteria_event(*texts):
    return {"type": "criteria", "kind": "task", "criteria": list(texts), "checks": [], "by": "judge"}


def step(target, id="a", name="execute_bash", diff=""):
    call = {"id": id, "name": name, "target": target, "step": 1}
    done = {"ok": True, "outcome": "ok", "summary": "done", "seconds": 1, "text": "out", "diff": diff}
    return [{"type": "tool_started", **call}, {"type": "tool_result", **call, **done}]


def child(job, events):
    return [{"type": "child", "job": job, "of": 1, "event": event} for event in events]


def mark(met, text="Tests pass", why="the reason", basis="steps", target="pytest -q"):
    cited = {"step": 1, "turn": 1, "job": None, "name": "execute_bash", "target": target}
    evidence = [cited | {"outcome": "ok", "exit_code": 0, "summary": ""}] * (basis == "steps")
    return {"text": text, "met": met, "why": why, "basis": basis, "evidence": evidence}


def end(status, *marks, **more):
    figures = {"calls": 2, "seconds": 3.0, "cost": 0.5, "cost_partial": False}
    return {"type": "turn_end", "turn": 1, "status": status, "text": "", "criteria": marks, **figures, **more}


def late_receipt(status, *marks):
    return end(status, *marks) | {"type": "receipt", "turn": 2, "of": 1}


def model_from(*events):
    model = TranscriptModel()
    for event in events:
        model.apply(event)
    return model


def entries_from(*events):
    return [
        Entry(index, event["turn"], event["type"], stored_form(event)) for index, event in enumerate(events)
    ]


def screen_text(model, width=80):
    return "\n".join(drawn.line.text for _, drawn in LineCursor(model, RENDERER, width, 0).forward(START))


def test_a_receipt_has_each_mark_its_proof_the_files_and_the_figures():
    files = [{"path": "calc.py", "change": "edited", "added": 2, "removed": 1}]
    more = {"files": files, "files_changed": 3, "models": [{"model": "a:b", "seat": "reason", "calls": 2}]}
    event = end("verified", mark("yes"), mark("yes", "Explains", basis="answer"), **more)
    facts = ("2 of 2 met", "pytest -q", "exit 0", "own text", "calc.py", "+2 -1", "2 more", "a:b", "$0.50")
    for text in (
        screen_text(model_from(event)),
        "\n".join(receipts.as_lines(event)),
        receipts.as_markdown(event),
    ):
        assert [fact for fact in facts if fact not in text] == []


def test_a_measured_receipt_leads_with_the_tests_and_names_the_key_to_their_output():
    tests = measured_tests(still_failing=["test_old"])
    text = screen_text(model_from(measured_end(tests=tests, caveats=["Only part of the suite ran."])))
    rows = [row.strip("│ ") for row in text.strip().split("\n")]
    assert rows[1:6] == [
        "214 tests: 1 fixed, 0 broken, 1 still failing; tests untouched",
        "Still failing: test_old",
        "Only part of the suite ran.",
        "add adds",
        f"failed before, passes now: {ADD_TEST}",
    ]
    assert "pytest -q" in text and "/tests to change" in text
    assert ("alt+g", "key") in model_from(measured_end()).items[-1].parts[-1].right


def test_the_workers_steps_are_folded_away_where_otto_measured():
    model = model_from(
        measured_end(criteria=[measured_mark(evidence=mark("yes", target="make t")["evidence"])])
    )
    assert "make t" not in screen_text(model)
    model.set_all_unfolded(True)
    assert "make t" in screen_text(model)


@pytest.mark.parametrize("width", [24, 78])
def test_verified_checked_and_rejected_differ_without_colour(width):
    badges = {"verified": "✓ VERIFIED", "checked": "○ CHECKED", "rejected": "✗ REJECTED"}
    for status, badge in badges.items():
        text = screen_text(model_from(measured_end(status)), width)
        assert [shown for shown in badges.values() if shown in text] == [badge]


def test_an_answer_that_is_sent_back_for_a_test_is_not_labelled_as_rejected():
    unshown = measured_mark("unknown", "passed before too")
    verdict = {"type": "verdict", "status": "checked", "criteria": [unshown], "rework": True}
    text = screen_text(model_from(prompt(), reply("First."), verdict))
    assert "asked for a test" in text and "passed before too" in text and "rejected" not in text.lower()


@pytest.mark.parametrize("width", [38, 78])
@pytest.mark.parametrize(
    ("status", "met"), [("rejected", "no"), ("blocked", "blocked"), ("unverified", "unknown")]
)
def test_a_failure_is_named_with_its_cause_and_has_no_tick(status, met, width):
    event = end(status, mark(met), reason="No judge.", error="All down.")
    text = screen_text(model_from(event), width)
    assert all(word in text for word in (status.upper(), "the reason", "No judge.", "All down."))
    assert "✓" not in text and "[x]" not in receipts.as_markdown(event)


@pytest.mark.parametrize("width", [2, 9, 40])
def test_a_receipt_keeps_its_frame_and_shows_text_as_data(width):
    event = end(
        "rejected",
        mark("no", TEXT_WITH_MARKUP + "漢" * 50, TEXT_WITH_MARKUP, target=TEXT_WITH_MARKUP),
        reason=TEXT_WITH_MARKUP,
    )
    lines = [drawn.line for _, drawn in LineCursor(model_from(event), RENDERER, width, 0).forward(START)][1:]
    rows = ["".join(segment.text for segment in line.segments) for line in lines]
    assert "\x1b" not in "".join(rows)
    assert width < 9 or {cell_len(row) for row in rows} == {width}
    html = MarkdownIt().render(receipts.as_markdown(event))
    assert "<b>" not in html and html.count("[/bold] &lt;b&gt;x&lt;/b&gt; `a` 漢") == 4


def test_a_greeting_has_no_checklist_receipt_or_figures():
    assert screen_text(
        model_from(prompt("hi"), criteria_event(), reply("Hello."), end("answered"))
    ).split() == [
        "hi",
        "Hello.",
    ]


def test_criteria_in_the_middle_of_a_stream_land_where_resuming_puts_them():
    start, rest = ({"type": "text_delta", "text": text} for text in ("Hel", "lo."))
    live = model_from(prompt(), start, criteria_event("Greets"), rest)
    assert screen_text(live) == screen_text(model_from(prompt(), criteria_event("Greets"), reply("Hello.")))
    live.apply(reply("Hello."))
    assert screen_text(live).count("Hello.") == 1


def test_a_rejected_answer_is_labelled_and_its_rework_is_not():
    verdict = {"type": "verdict", "status": "rejected", "criteria": [mark("no")], "rework": True}
    text = screen_text(
        model_from(prompt(), reply("First."), verdict, reply("Second."), end("verified", mark("yes")))
    )
    assert (
        "was rejected\nFirst." in text and "Not met: the reason" in text and text.count("was rejected") == 1
    )


def test_a_late_receipt_names_its_message_and_brings_the_judges_steps():
    model = model_from(
        prompt(), criteria_event("A"), reply("Done."), end("unverified", pending=True), prompt("Next", 2)
    )
    for event in child("judge", step("cat x")):
        model.apply(event)
    assert "Still being checked" in screen_text(model)
    assert "UNVERIFIED" not in screen_text(model) and "cat x" not in screen_text(model)
    model.apply(late_receipt("rejected", mark("no")))
    text = screen_text(model)
    assert (
        "Still being" not in text and "▌Fix it" in text and "was rejected\nDone." in text and "cat x" in text
    )


def test_a_late_answered_leaves_nothing():
    model = model_from(prompt(), end("unverified", pending=True), prompt("Next", 2), late_receipt("answered"))
    assert screen_text(model).split() == ["Fix", "it", "Next"]


def test_on_resume_a_pending_turn_is_unverified_unless_its_receipt_came():
    events = [prompt(), end("unverified", mark("unknown"), pending=True), prompt("Next", 2)]
    assert "UNVERIFIED" in screen_text(TranscriptModel(entries_from(*events)))
    model = TranscriptModel(entries_from(*events, late_receipt("verified", mark("yes"))), max_entries=1)
    model.prepend_earlier()
    assert "UNVERIFIED" not in screen_text(model) and "▌Fix it" in screen_text(model)


def test_each_delegate_folds_its_own_steps_and_their_diffs():
    one, two = step("first job", "1", "delegate"), step("second job", "2", "delegate")
    edit = step("a.py", name="edit_file", diff="@@ -1 +1 @@\n-old\n+new\n")
    model = model_from(prompt(), one[0], two[0], *child("2", step("ls")), *child("1", edit), one[1], two[1])
    assert "a.py" not in screen_text(model)
    model.items[1].open = True
    model.mark_changed_at(1)
    assert "a.py" in screen_text(model) and "new" in screen_text(model) and "ls" not in screen_text(model)


def test_a_document_has_one_progress_bar_even_with_no_outline():
    section = {"type": "document", "stage": "section", "total": 9, "heading": "H", "words": 5}
    events = [section | {"index": 2}, {"type": "document", "stage": "other"}, section | {"index": 3}]
    text = screen_text(model_from(prompt(), *events, end("verified", text="Wrote a.md.")))
    assert "4 of 9" in text and "3 of 9" not in text and "Wrote a.md." in text


def test_only_lessons_and_two_holds_are_shown():
    notes = [{"type": "note", "text": "secret"}, {"type": "note", "text": "secret", "lesson": "Look first"}]
    holds = [{"type": "hold", "key": key, "text": "secret"} for key in ("evidence", "cut_off")]
    lines = screen_text(model_from(*notes, *holds)).strip().split("\n")
    assert lines[0] == "Lesson: Look first" and len(lines) == 2
