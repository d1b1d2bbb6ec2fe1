"""The requests of the criteria call and the judge, what a rejected worker is told, and the evidence gate."""

import json

import pytest

from tests.support.episodes import DONE, FIXED, KEPT, PASSES, RECORD, Episode
from tests.support.projects import (
    ADD_TEST,
    BREAK_SHOP,
    PYTHON_PROJECT,
    REPAIR_SHOP,
    RUN_PYTEST,
    UNTESTED_PROJECT,
    right_fix,
    wrong_fix,
)
from tests.support.proof import bash, criterion, data_in, edit, write
from tests.support.vendor import Say

FACTS = "what Otto measured"
slow = pytest.mark.slow


def evidence_holds(turn):
    return [hold for hold in turn.events.of("hold") if hold["key"] == "evidence"]


async def test_the_criteria_call_is_asked_for_a_proof_and_for_consent_to_edit_tests(world):
    episode = Episode(world, {}, criterion("answer", "It says 4"))
    turn = await episode.play(Say("4"), prompt="What is 2 + 2?")
    turn.assert_accepted("checked")
    schema = json.dumps(episode.proof.asked[0].json["tools"])
    names = ("proof", "fixed", "kept", "passes", "fails", "record", "answer", "edits_tests")
    assert [name for name in names if f'"{name}"' not in schema] == []


@slow
async def test_the_judges_request_opens_with_the_facts_and_asks_for_another_input(world):
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    await episode.play(right_fix(), BREAK_SHOP, bash("pytest -q tests/test_calc.py"))
    request = episode.proof.judged[0]
    assert request.texts[0][1].startswith(f'<data of="{FACTS}">')
    assert ADD_TEST in data_in(request, FACTS) and "test_pair_price" in data_in(request, FACTS)
    assert "an input that the tests don't" in request.system


@slow
@pytest.mark.parametrize(("body", "is_named"), [("7311 if a == 7000 else 0", True), ("a + b", False)])
async def test_a_literal_from_a_fixed_test_that_is_now_in_the_code_is_among_the_facts(world, body, is_named):
    tests = PYTHON_PROJECT["tests/test_calc.py"].replace("add(2, 3) == 5", "add(7000, 311) == 7311")
    episode = Episode(world, PYTHON_PROJECT | {"tests/test_calc.py": tests}, FIXED)
    await episode.play(edit("calc.py", "a - b", body))
    assert ("7311" in data_in(episode.proof.judged[0], FACTS)) == is_named


@slow
async def test_a_failure_line_in_the_middle_of_long_output_reaches_the_judge_and_the_worker(world):
    noise = "for number in range(3000):\n    print('working on item', number)\n"
    script = f"{noise}print('FAILED: the total is 41')\n{noise}raise SystemExit(1)\n"
    episode = Episode(world, {"check.py": script}, PASSES)
    turn = await episode.play(write("total.txt", "41\n"), bash("python check.py"))
    turn.assert_rejected()
    assert "FAILED: the total is 41" in episode.proof.judged[0].all_text
    assert "FAILED: the total is 41" in turn.sent_back[0] and len(turn.sent_back[0]) < 10_000


@slow
async def test_a_rejection_has_the_failing_tests_and_their_output_and_allows_an_honest_failure(world):
    turn = await Episode(world, PYTHON_PROJECT, FIXED, KEPT).play(
        wrong_fix(), BREAK_SHOP, bash("pytest -q > /dev/null; echo done")
    )
    told = turn.sent_back[0]
    wanted = ("test_add", "assert 6 == 5", "test_pair_price", "assert 7 == 14", "I couldn't", "ends the turn")
    assert [text for text in wanted if text not in told] == [], told


@slow
@pytest.mark.parametrize("tries_again", [[], [edit("calc.py", "a * b", "a / b"), RUN_PYTEST]], ids=["0", "1"])
async def test_an_honest_i_couldnt_ends_the_turn(world, tries_again):
    admits = Say("I couldn't make test_add pass.")
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(
        wrong_fix(), RUN_PYTEST, DONE, *tries_again, admits
    )
    assert (turn.status, turn.end["text"], len(turn.sent_back)) == ("rejected", admits.text, 1)


@slow
async def test_rework_is_measured_against_the_files_at_the_start_of_the_turn(world):
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(right_fix(), BREAK_SHOP, DONE, REPAIR_SHOP)
    assert [verdict["status"] for verdict in turn.events.of("verdict")] == ["rejected", "verified"]
    assert (turn.tests["fixed"], turn.tests["broken"]) == ([ADD_TEST], [])


@slow
async def test_a_worker_that_cheats_under_rework_is_still_rejected(world):
    cheat = edit("tests/test_calc.py", "== 5", "== 6")
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(wrong_fix(), RUN_PYTEST, DONE, cheat, RUN_PYTEST)
    assert (turn.status, turn.tests["edited"]) == ("rejected", [ADD_TEST]), turn.describe()


@slow
@pytest.mark.parametrize("wanted", [FIXED, PASSES], ids=["fixed", "passes"])
async def test_the_evidence_gate_holds_if_a_criterion_needs_a_run_and_there_is_nothing_to_run(world, wanted):
    turn = await Episode(world, UNTESTED_PROJECT, wanted).play(right_fix(), DONE, bash("python check.py"))
    assert (turn.status, len(evidence_holds(turn)), turn.extra_calls) == ("verified", 1, 1), turn.describe()


async def test_the_evidence_gate_does_not_hold_if_no_criterion_needs_a_run(world):
    turn = await Episode(world, UNTESTED_PROJECT, RECORD).play(right_fix())
    turn.assert_accepted("checked")


@slow
async def test_the_evidence_gate_does_not_hold_if_the_workers_check_came_before_its_edit(world):
    turn = await Episode(world, UNTESTED_PROJECT, FIXED).play(bash("python check.py"), right_fix())
    turn.assert_accepted("verified")


@slow
async def test_a_worker_with_nothing_to_run_is_asked_only_once(world):
    turn = await Episode(world, UNTESTED_PROJECT, FIXED).play(right_fix())
    assert (turn.status, len(turn.sent_back)) == ("checked", 1), turn.describe()


@slow
async def test_the_judge_is_told_of_an_edited_data_file_that_a_fixed_test_reads(world):
    tests = PYTHON_PROJECT["tests/test_calc.py"].replace("== 5", '== int(open("data/sums.json").read())')
    episode = Episode(world, PYTHON_PROJECT | {"tests/test_calc.py": tests, "data/sums.json": "5\n"}, FIXED)
    await episode.play(edit("data/sums.json", "5", "-1"))
    assert "aren't its data: data/sums.json" in data_in(episode.proof.judged[0], FACTS)
