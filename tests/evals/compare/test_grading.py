"""The parts of a comparison that run no arm: questions, replies, grades, order and statistics."""

import json
from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.core.errors import ConfigError
from otto.evals.compare.answers import grade_answer
from otto.evals.compare.pairs import MIN_PAIRS, Pair, exact_p_value, paired_tables
from otto.evals.compare.plan import run_order
from otto.evals.compare.questions import read_questions
from otto.evals.compare.replies import read_reply
from otto.evals.task import Task


@pytest.mark.parametrize(
    ("reply", "outcome", "hedged"),
    [
        ("It was Pro once.\n**Answer:** `pro  max`.", "correct", False),
        ("Pro Max", "correct", False),
        ("I don't know for sure.\nANSWER: 1,200", "correct", False),
        ("ANSWER: 1200\nANSWER: Pro Max", "correct", False),
        ("Some say Pro Max.\nANSWER: Pro", "stale", False),
        ("ANSWER: Pro Max (or Pro)", "ungradable", True),
        ("ANSWER: Pro\nANSWER: Pro Max", "ungradable", True),
        ("ANSWER: Mini\nANSWER: Pro Max", "ungradable", True),
        ("Either Pro or Pro Max.", "ungradable", True),
        ("ANSWER: not Pro Max", "ungradable", False),
        ("I think that it is the Pro Max.", "ungradable", False),
        ("", "ungradable", False),
        ("Not Pro Max.\nANSWER: Mini", "wrong", False),
        ("ANSWER: -1200", "wrong", False),
        ("ANSWER: 1200.5", "wrong", False),
        ("ANSWER: Product", "wrong", False),
        ("Sorry, I can’t help with that.", "refusal", False),
        ("ANSWER: Unknown", "refusal", False),
    ],
)
def test_only_the_stated_answer_counts_and_a_hedge_earns_nothing(reply, outcome, hedged):
    verdict = grade_answer(reply, ["Pro Max", "1200"], ["Pro"])
    assert (verdict.outcome, verdict.hedged) == (outcome, hedged)


def test_versions_are_not_read_as_numbers():
    assert grade_answer("ANSWER: 3.1", ["3.10"], ["3.1"]).outcome == "stale"


@pytest.mark.parametrize(
    ("printed", "field", "text"),
    [
        ('{\n "result": "a",\n "cost": 1\n}', "", "a"),
        ('{"text": "thinking"}\nnoise\n{"text": "a"}\n{"usage": 3}', "", "a"),
        ('[{"type": "start"}, {"result": 7}]', "", "7"),
        ('{"choices": [{"message": "a"}]}', "choices.0.message", "a"),
        ('Here:\n{"answer": "b"}\n\x1b[1ma\x1b[0m', "", 'Here:\n{"answer": "b"}\na'),
        ('{"other": "a"}', "", None),
    ],
)
def test_the_result_is_found_in_json_or_text(printed, field, text):
    reply = read_reply(printed, "auto", field)
    assert (reply and reply.text) == text


@pytest.mark.parametrize(
    ("losses", "gains", "p"),
    [(0, 0, 1), (4, 4, 1), (0, 5, 1 / 16), (6, 0, 1 / 32), (1, 9, 11 / 512), (6, 16, 0.05247879)],
)
def test_the_exact_test_gives_known_values(losses, gains, p):
    assert exact_p_value(losses, gains) == pytest.approx(p)


@given(st.integers(0, 6), st.integers(0, 6))
def test_the_exact_test_agrees_with_counting_every_outcome(losses, gains):
    sums = [abs(sum(signs)) for signs in product((-1, 1), repeat=losses + gains)]
    assert exact_p_value(losses, gains) == sum(each >= abs(gains - losses) for each in sums) / len(sums)


def test_only_a_complete_run_with_enough_pairs_gets_a_significance_test():
    gains = [Pair("a", Fraction(0), Fraction(1))] * MIN_PAIRS
    found = paired_tables([*gains, Pair("b", Fraction(1), Fraction(0))])
    assert found["strata"]["a"]["p"] == 2 / 2**MIN_PAIRS
    assert (found["strata"]["b"]["p"], found["strata"]["b"]["difference"]) == (None, -1)
    assert paired_tables([*gains[1:], Pair("a", None, Fraction(1))])["paired"]["p"] is None
    assert paired_tables(gains, complete=False)["paired"]["p"] is None
    assert 0.04 < exact_p_value(9860, 10140) < 0.05


@given(st.lists(st.sampled_from("abc"), max_size=30), st.integers(0, 9))
def test_the_arms_take_turns_to_go_first_in_every_stratum(strata, seed):
    tasks = [Task(f"{stratum}{number}", "", stratum=stratum) for number, stratum in enumerate(strata)]
    found = run_order(tasks, seed)
    assert found == run_order(tasks[::-1], seed) and len(found) == len(tasks)
    for stratum in ("a", "b", "c", ""):
        firsts = [first for name, first in found if name.startswith(stratum)]
        assert abs(firsts.count("before") - firsts.count("after")) <= 1


def test_a_file_of_questions_reads_alike_however_it_was_saved(tmp_path):
    records = [{"question": "Where?", "answer": "Łódź", "requires": "Web"}, {"question": "n?", "answer": 3}]
    lines, found = [json.dumps(record, ensure_ascii=False) for record in records], []
    for text in ("\n".join(lines), "\ufeff" + "\r\n\r\n".join(lines) + "\r\n", json.dumps(records, indent=2)):
        (file := tmp_path / "q.json").write_bytes(text.encode())
        found.append(read_questions(file))
    assert found[0] == found[1] == found[2]
    assert [(task.id, task.data["requires"]) for task in found[0]] == [("q-1", ["web"]), ("q-2", [])]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "holds no question"),
        ("{", "line 2: not valid JSON"),
        ("3", "not an object"),
        ('{"question": "a", "anwser": "b"}', "Did you mean `answer`"),
        ('{"question": " ", "answer": "b"}', "`question` must be text"),
        ('{"question": "a", "answer": true}', "`answer` must be text, a number"),
        ('{"question": "a", "answer": []}', "an answer is empty"),
        ('{"question": "a", "answer": "b", "outdated": "B."}', "both current and outdated"),
        ('{"question": "a", "answer": "b", "files": {"../x": ""}}', "in the workspace"),
        ('{"question": "a", "answer": "b", "files": {"/x": ""}}', "in the workspace"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(tmp_path, line, message):
    (file := tmp_path / "q.jsonl").write_text(f"\n{line}")
    with pytest.raises(ConfigError, match=message):
        read_questions(file)


def test_a_turn_that_otto_rejects_is_still_a_complete_result():
    end = {"type": "turn_end", "status": "rejected", "text": "a", "models": [{"model": "x:y", "calls": 2}]}
    reply = read_reply(f'{{"type": "reply", "text": "draft"}}\n{json.dumps(end)}\n', "json", "")
    assert (reply.text, reply.is_complete, reply.error, reply.usage["models"]) == ("a", True, "", ["x:y"])
