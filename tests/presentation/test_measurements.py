"""How a receipt and a turn's progress word what Otto measured, from hand-made events."""

from typing import get_args

import pytest
from markdown_it import MarkdownIt

from otto.commands.composing import gave_full_answer
from otto.core.statuses import Status
from otto.presentation import measurements, receipts
from otto.presentation.plain_progress import ProgressRenderer
from otto.presentation.reply_assembler import ReplyAssembler
from tests.support.receipts import (
    ADD_TEST,
    check_progress,
    check_run,
    measured_end,
    measured_mark,
    measured_tests,
)

JUDGING = {"type": "judging"}
HOSTILE = "<script>x</script> \x1b[2J``` [a](b)"


def plain(end):
    return "\n".join(receipts.as_lines(end))


def progress_lines(*events):
    lines = []
    assembler = ReplyAssembler(ProgressRenderer(lines.append))
    for event in events:
        assembler.apply(event)
    return lines


def test_a_receipt_leads_with_what_was_measured():
    assert list(receipts.as_lines(measured_end())) == [
        "✓ VERIFIED: 1 of 1 met",
        "  214 tests: 1 fixed, 0 broken; tests untouched",
        "  ✓ add adds",
        f"      failed before, passes now: {ADD_TEST}",
        "  Tested with pytest -q (to change that: /tests)",
        "  Output of 2 runs: /runs",
        "  4 calls · 3.0s · $0.50",
    ]


def test_markdown_to_paste_elsewhere_has_the_measurements_and_no_command_of_the_chat():
    markdown = receipts.as_markdown(measured_end())
    assert markdown.split("\n\n")[1] == "**214 tests: 1 fixed, 0 broken; tests untouched**"
    assert "failed before, passes now" in markdown and "Tested with `pytest -q`" in markdown
    assert "/runs" not in markdown and "/tests" not in markdown


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"still_failing": ["a"], "flaky": ["b"]}, "0 broken, 1 still failing, 1 flaky; tests untouched"),
        ({"new_failing": ["a"], "added": 2}, "0 broken, 1 new and failing; 2 added"),
        ({"edited": ["a"], "removed": ["b"], "skipped": ["c"]}, "; 1 edited, 1 removed, 1 skipped"),
        ({"changed_files": ["conftest.py"]}, "0 broken; 1 test file changed"),
    ],
)
def test_the_summary_counts_only_what_happened(fields, ending):
    assert measurements.summarize_tests(measured_end(tests=measured_tests(**fields))).endswith(ending)


@pytest.mark.parametrize(
    "field",
    [
        "broken",
        "new_failing",
        "still_failing",
        "removed",
        "skipped",
        "edited",
        "flaky",
        "blocked",
        "changed_files",
    ],
)
def test_each_kind_of_trouble_is_named_and_a_long_list_is_cut(field):
    end = measured_end(tests=measured_tests(**{field: [f"case{number}" for number in range(1000)]}))
    for text in (plain(end), receipts.as_markdown(end)):
        assert ": case0, case1, case2, case3, case4 and 995 more" in text


def test_a_test_that_an_unmet_criterion_names_is_named_once():
    objection = measured_mark("no", "passed before, fails now", tests=["test_pair"])
    objection["why"] = "Passed before, fails now: test_pair."
    end = measured_end("rejected", tests=measured_tests(broken=["test_pair"]), criteria=[objection])
    rework = progress_lines(
        {"type": "verdict", "status": "rejected", "criteria": [objection], "rework": True}
    )
    for text in (plain(end), receipts.as_markdown(end).replace("\\", ""), "\n".join(rework)):
        assert text.count("test_pair") == text.lower().count("fails now") == text.count("Not met") == 1


def test_a_measured_criterion_lists_its_walks_and_not_the_workers_commands():
    result = {"turn": 1, "job": None, "outcome": "ok", "summary": "passed"}
    piped = {"step": 1, "name": "execute_bash", "target": "pytest | tail", "exit_code": 0, **result}
    walk = {"step": 2, "name": "exercise", "target": "the shop", "exit_code": None, **result}
    failing = measured_mark("no", "failed before, still fails", evidence=[piped, walk])
    end = measured_end("rejected", criteria=[failing])
    for text in (plain(end), receipts.as_markdown(end)):
        assert "the shop" in text and "exit 0" not in text


def test_a_receipt_mentions_dependencies_but_not_caches():
    assert "rebuild" not in plain(measured_end(rebuilt=["__pycache__/", "tests/.pytest_cache/"]))
    assert "rebuild: node_modules/." in plain(measured_end(rebuilt=["__pycache__/", "node_modules/"]))


def test_a_checked_turn_whose_criteria_are_all_met_says_what_is_missing():
    end = measured_end("checked", criteria=[measured_mark(measured="passed before, passes now")])
    assert "no run proves the work" in plain(end) and "no run proves" not in plain(measured_end())


def test_a_run_that_confirms_another_says_so():
    lines = progress_lines(JUDGING, check_progress("running", confirms=True))
    assert lines == ["  checking: > pytest -q, on the final files, to confirm"]


def test_caveats_are_shown_even_when_no_test_ran():
    end = measured_end("checked", caveats=["The suite was too slow."])
    del end["tests"]
    assert "too slow" in plain(end) and "too slow" in receipts.as_markdown(end) and "tests:" not in plain(end)


def test_every_status_has_a_word_and_the_three_results_share_no_symbol():
    assert set(receipts.OUTCOME_STYLES) == set(get_args(Status))
    styles = [receipts.OUTCOME_STYLES[status] for status in ("verified", "checked", "rejected")]
    assert all(len(set(column)) == 3 for column in zip(*styles, strict=True))


def test_a_checked_turn_says_that_it_is_not_proven_and_why():
    unshown = measured_mark("unknown", "passes now, but passed before too")
    end = measured_end("checked", criteria=[unshown], reason="No test failed before.")
    assert plain(end).startswith("○ CHECKED: not proven\n")
    for text in (plain(end), receipts.as_markdown(end)):
        assert "No test failed before." in text and "Not proven" in text and "passed before too" in text
        assert "✓" not in text and "[x]" not in text and "verified" not in text.lower()


def test_messages_that_were_queued_behind_a_checked_turn_are_still_sent():
    assert gave_full_answer(measured_end("checked"))


def test_a_request_for_a_test_is_not_called_a_rejection():
    unshown = measured_mark("unknown", "passed before too")
    lines = progress_lines({"type": "verdict", "status": "checked", "criteria": [unshown], "rework": True})
    assert "asked for a test" in lines[0] and "passed before too" in lines[2] and "rejected" not in str(lines)


def test_text_from_a_test_run_stays_text():
    end = measured_end(
        tests=measured_tests(still_failing=[HOSTILE], commands=[HOSTILE]),
        criteria=[measured_mark(measured=HOSTILE, tests=[HOSTILE])],
        runs=[check_run("after", HOSTILE, f"```\n{HOSTILE}") | {"command": HOSTILE}],
        caveats=[HOSTILE],
    )
    markdown = "\n\n".join([receipts.as_markdown(end), *measurements.runs_as_markdown(end)])
    html = MarkdownIt().render(markdown)
    assert "<script" not in html and "<a " not in html and html.count("&lt;script&gt;") == 8
    assert "\x1b" not in plain(end) + measurements.runs_as_text(end) + markdown


def test_a_run_is_printed_when_it_starts_and_ends_and_not_for_each_line_of_output():
    output = [check_progress("running", text=text) for text in ("", ".", "..")]
    assert progress_lines(JUDGING, *output, check_progress("ended", text="3 passed")) == [
        "  checking: > pytest -q, on the final files",
        "  checking: pytest -q, on the final files (3 passed)",
    ]


@pytest.mark.parametrize(
    "earlier",
    [
        [],
        [JUDGING, {"type": "verdict", "status": "verified", "criteria": [], "rework": False}],
        [JUDGING, {"type": "call_started", "job": "work"}],
    ],
)
def test_a_run_while_the_worker_is_thinking_is_not_printed(earlier):
    baseline = [check_progress(state, "before") for state in ("running", "ended")]
    assert progress_lines(*earlier, *baseline) == []


def test_a_run_for_an_earlier_turn_is_not_printed():
    assert (
        progress_lines(JUDGING, check_progress("running", late=True), check_progress("ended", late=True))
        == []
    )


def test_a_run_that_began_before_the_answer_is_printed_once_the_user_waits_for_it():
    lines = progress_lines(check_progress("running", "before"), JUDGING, JUDGING)
    assert lines == ["  checking: > pytest -q, on the starting files"]


def test_a_receipt_counts_the_test_commands_that_are_too_many_to_list():
    end = measured_end(tests=measured_tests(commands=list("abcdefg")))
    assert "Tested with a and b and c and d and e and 2 more" in plain(end)
