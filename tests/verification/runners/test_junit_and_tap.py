"""JUnit XML and TAP from commands that Otto has no runner for."""

import os
import random
import time

import pytest

from otto.verification.evidence.check import Check
from otto.verification.evidence.runners import report_parts
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.junit_xml import parse_cases
from otto.verification.evidence.runners.registry import read_reports
from otto.verification.evidence.runners.report_parts import ENDED_EARLY, UNREADABLE_REPORT
from tests.support.running_checks import run_check, tree_of, write_project

XML = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="Cart" file="cart_spec.rb">
  <testcase classname="Cart" name="adds"><failure message="expected 5">at line 3</failure></testcase>
  <testcase classname="Cart" name="empties"><flakyFailure message="once"/></testcase>
  <testsuite name="Tax"><testcase name="rounds"><error/></testcase>
    <testcase name="later"><skipped/></testcase></testsuite>
</testsuite></testsuites>
"""
XML_OUTCOMES = {
    "Cart::adds": "failed",
    "Cart::empties": "passed",
    "Tax::rounds": "failed",
    "Tax::later": "skipped",
}

TAP = """TAP version 14
# Subtest: cart
    not ok 1 - inner
    1..1
not ok 1 - cart # time=3ms
  ---
  expected: 5
  ...
ok 2 - equal
ok 3 - equal
ok 4 later # SKIP no database
not ok 5 - planned # TODO
ok 6
1..6
"""
TAP_OUTCOMES = {
    "cart": "failed",
    "equal": "passed",
    "equal #2": "passed",
    "later": "skipped",
    "planned": "skipped",
    "test 6": "passed",
}


@pytest.fixture
def place(tmp_path):
    root = write_project(tmp_path / "project", {"a.txt": ""})
    (tmp_path / "scratch").mkdir()
    return RunPlace(root=root, folder="", tree=tree_of(root), scratch=tmp_path / "scratch", variables={})


def outcomes(report):
    return {test.id: test.outcome for test in report.tests.values()}


def test_xml_that_the_run_wrote_is_read_and_the_exit_status_is_kept(tmp_path):
    write_project(tmp_path, {"source": XML, "cart_spec.rb": ""})
    run = run_check(tmp_path, Check("mkdir 'a b'; cat source > 'a b/out.xml'; exit 7 # a comment"))
    assert (run.outcomes, run.exit_code) == (XML_OUTCOMES, 7)
    test = run.report.tests["Cart::adds"]
    assert (test.file, test.message) == ("cart_spec.rb", "expected 5\nat line 3")


@pytest.mark.parametrize("age", [0, -3600])
def test_xml_from_before_the_run_is_not_read_whatever_its_time(tmp_path, age):
    write_project(tmp_path, {"out.xml": XML})
    if age:
        os.utime(tmp_path / "out.xml", (time.time() - age,) * 2)
    run = run_check(tmp_path, Check("cat <<'END'\nhello\nEND"))
    assert (run.report, run.output, run.exit_code) == (None, "hello\n", 0)


def test_a_file_that_was_cut_short_makes_the_report_incomplete(tmp_path):
    run = run_check(
        write_project(tmp_path, {"source": XML}), Check("cp source a.xml; head -n 3 source > b.xml")
    )
    assert (run.outcomes, list(run.report.load_errors)) == (XML_OUTCOMES, [""])


def test_a_bom_crlf_and_blank_lines_change_nothing(place):
    assert parse_cases(("\ufeff\n" + XML).replace("\n", "\r\n").encode()) == parse_cases(XML.encode())
    assert read_reports(("\ufeff" + TAP).replace("\n", "\r\n\r\n"), place) == read_reports(TAP, place)


def test_xml_with_entities_is_refused():
    assert parse_cases(b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite><testcase name="&b;"/></testsuite>') is None


def test_deeply_nested_suites_are_read():
    depth = 5000
    assert len(parse_cases(b"<testsuite>" * depth + b"<testcase name='a'/>" + b"</testsuite>" * depth)) == 1


def test_tap_is_read_from_the_output(place):
    report = read_reports(f"> npm test\n{TAP}ok\n", place)
    assert (outcomes(report), report.load_errors) == (TAP_OUTCOMES, {})
    assert "expected: 5" in report.tests["cart"].message


def test_several_streams_are_read(place):
    report = read_reports("1..1\nok 1 a\n1..2\nok\nnot ok - b\nok 1 c\n1..1\n", place)
    assert (list(report.tests), report.load_errors) == (["a", "test 1", "b", "c"], {})


@pytest.mark.parametrize("output", ["1..2\nok 1 a\n", "TAP version 13\nok 1 a\n", "ok 1 a\n1..2\n"])
def test_a_stream_with_fewer_tests_than_planned_is_incomplete(place, output):
    assert read_reports(output, place).load_errors == {"": ENDED_EARLY}


def test_bailing_out_is_a_load_error(place):
    assert read_reports("1..2\nok 1\nBail out! no database", place).load_errors == {
        "": "Bail out! no database"
    }


@pytest.mark.parametrize("output", ["ok\n", "ok  \tshop/cart\t0.1s\n", "ok 200\n", "1..5\n"])
def test_other_output_is_not_taken_for_tap(place, output):
    assert read_reports(output, place) is None


def test_tap_and_xml_are_not_added_to_a_runners_own_report(place):
    (place.scratch / "pytest-results-1").write_text('{"event": "end"}')
    (place.scratch / "junit-copy-1").write_text(XML)
    assert read_reports(TAP, place).tests == {}


def test_a_report_that_is_a_link_is_not_followed(place):
    (place.root / "a.txt").write_text('{"event": "result", "name": "private", "outcome": "passed"}')
    (place.scratch / "pytest-results-1").symlink_to(place.root / "a.txt")
    report = read_reports("", place)
    assert (report.tests, report.load_errors) == ({}, {"": UNREADABLE_REPORT})


def test_reports_are_read_only_up_to_a_total_size(place, monkeypatch):
    monkeypatch.setattr(report_parts, "MAX_REPORT_BYTES", len(XML) + 1)
    for number in (1, 2):
        (place.scratch / f"junit-copy-{number}").write_text(XML)
    assert read_reports("", place).load_errors == {"": UNREADABLE_REPORT}


def test_a_report_that_is_cut_anywhere_never_looks_complete(place):
    records = "".join(f'{{"event": "{event}", "name": "a"}}\n' for event in ("started", "finished", "end"))
    chooser = random.Random(1)
    for _ in range(50):
        cut = read_reports(TAP[: chooser.randrange(len(TAP) - 2)], place)
        assert cut is None or cut.load_errors
    for _ in range(50):
        (place.scratch / "pytest-results-1").write_text(
            f"[1]\n{records[: chooser.randrange(len(records) - 1)]}"
        )
        assert read_reports("", place).load_errors == {"": ENDED_EARLY}
