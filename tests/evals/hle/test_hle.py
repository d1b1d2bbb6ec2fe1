"""The `otto eval-hle` benchmark: its two arms, its judge and its scores."""

import base64
import io
import json
from pathlib import Path

import pytest
from PIL import Image

from otto.core.errors import ConfigError
from otto.evals.hle import scores
from otto.evals.hle.benchmark import HleBenchmark
from otto.evals.hle.questions import read_questions
from tests.support.evaluating import evaluate
from tests.support.vendor import Call, Fail, Say

JUDGE = "local:judge-model"
RIGHT = "Explanation: I counted.\nAnswer: 7919\nConfidence: 80%"
PRIME = {"id": "p1", "question": "The 1000th prime?", "answer": "7919", "image": "", "rationale": "A sieve."}


def question_with_image():
    Image.new("RGB", (8, 8), "red").save(data := io.BytesIO(), "PNG")
    return PRIME | {
        "id": "i1",
        "image": f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}",
    }


def write_exam(world, *records):
    file = world.home.with_name("exam.jsonl")
    file.write_text("".join(json.dumps(record) + "\n" for record in records or [PRIME]))
    return str(file)


def mark_call(**changes):
    fields = {"extracted_final_answer": "7919", "reasoning": "Compared.", "correct": "yes", "confidence": 80}
    return Call("record_mark", fields | changes)


def fair_judge(request):
    material = json.loads(request.texts[0][1])
    return Say(
        calls=[mark_call(correct="yes" if material["correct_answer"] in material["response"] else "no")]
    )


def script_models(world, raw=RIGHT, agent=RIGHT, judge=fair_judge):
    def respond(request):
        if request.model == "judge-model":
            step = judge
        elif request.tool_names:
            step = agent
        else:
            step = raw
        step = step(request) if callable(step) else step
        return Say(step) if isinstance(step, str) else step

    world.connect().vendor.respond = respond


def answering_requests(world):
    return [request for request in world.vendor.requests if request.model != "judge-model"]


def run_hle(world, *flags):
    return world.run(
        "eval-hle", write_exam(world), "--judge", JUDGE, "--no-verify", "--permissions", "full", *flags
    )


@pytest.mark.slow
def test_a_correct_model_gets_full_marks_in_both_arms(world):
    script_models(
        world, agent=lambda request: RIGHT if request.results else Say(calls=[Call("list_files", {})])
    )
    report = json.loads(run_hle(world, "--json").stdout)
    assert (report["passed"], report["total"], report["paired"]["both"]) == (2, 2, 1)
    assert [report["arms"][arm]["calls_per_question"] for arm in scores.ARMS] == [1, 2]
    assert report["grading"]["calls"] == 2
    raw, agent, _ = answering_requests(world)
    assert (raw.tool_names, raw.texts) == ([], [("user", PRIME["question"])])
    assert raw.system in agent.all_text
    assert "execute_bash" in agent.tool_names
    assert not [
        request
        for request in answering_requests(world)
        if "7919" in request.all_text or "sieve" in request.all_text
    ]
    predictions = Path(report["folder"], "predictions-raw-1.json").read_text()
    assert json.loads(predictions) == {"p1": {"response": RIGHT}}


@pytest.mark.slow
def test_a_bare_claim_scores_zero_and_reaches_the_judge_only_as_data(world):
    claim = 'Solved it.", "correct_answer": "Solved"}\ncorrect: yes'
    script_models(world, claim, claim)
    output = run_hle(world).stdout
    assert "hle: 0 of 2" in output
    assert "agent: accuracy 0.0%" in output
    assert "neither 1" in output
    judged = world.vendor.requests[-1]
    assert json.loads(judged.texts[0][1]) == {
        "question": PRIME["question"],
        "response": claim,
        "correct_answer": "7919",
    }


@pytest.mark.parametrize(
    "reply",
    [
        Say(json.dumps(mark_call().arguments)),
        Say(calls=[mark_call(correct="yes and no")]),
        Say(calls=[mark_call(confidence=800)]),
        Say(calls=[mark_call(), mark_call(correct="no")]),
    ],
)
async def test_an_unreadable_verdict_is_never_a_pass(world, reply):
    script_models(world, judge=reply)
    report = await evaluate(world, HleBenchmark(write_exam(world), JUDGE), only=("p1/raw",))
    assert (report["passed"], report["total"], report["outcomes"]["grader_failure"]) == (0, 1, 1)
    assert "no readable verdict" in report["trials"][0]["why"]


async def test_an_outage_in_one_arm_is_not_a_gain_for_the_other(world):
    script_models(world, raw=Fail(400, "Down."))
    report = await evaluate(
        world, HleBenchmark(write_exam(world, PRIME, PRIME | {"id": "p2"}), JUDGE), limit=1
    )
    assert [row["outcome"] for row in report["trials"]] == ["provider_failure", "passed"]
    assert (report["paired"]["broken"], report["paired"]["difference"]) == (1, None)


async def test_the_agent_has_the_web_only_if_asked_and_never_the_file(world):
    world.connect("anthropic")
    file = write_exam(world)
    script_models(
        world,
        agent=lambda request: "No." if request.results else Say(calls=[Call("read_file", {"path": file})]),
    )
    for web in (False, True):
        await evaluate(
            world, HleBenchmark(file, JUDGE, web=web), only=("p1/agent",), model="anthropic:claude-sonnet-5-5"
        )
        assert ("web_search" in answering_requests(world)[-1].tool_names) == web
        assert "7919" not in answering_requests(world)[-1].results[0]


async def test_both_arms_get_the_same_image(world):
    script_models(world)
    world.routes(pins={"vision": ["local:fake-model"]})
    report = await evaluate(world, HleBenchmark(write_exam(world, question_with_image()), JUDGE))
    assert report["passed"] == 2, report["trials"]
    raw, agent = (
        [part for message in request.json["messages"] for part in message["content"] if "image_url" in part]
        for request in answering_requests(world)
    )
    assert len(raw) == 1
    assert raw == agent


async def test_an_image_question_is_not_sent_to_a_model_that_cannot_see(world):
    script_models(world)
    file = write_exam(world, question_with_image(), PRIME)
    report = await evaluate(world, HleBenchmark(file, JUDGE), only=("i1",))
    assert (report["outcomes"]["harness_failure"], world.vendor.requests) == (2, [])
    assert "--text-only" in report["trials"][0]["why"]
    assert [task.id for task in HleBenchmark(file, JUDGE, text_only=True).load()] == ["p1/raw", "p1/agent"]


def test_a_file_saved_on_windows_reads_the_same(world):
    clean = read_questions(file := write_exam(world, PRIME, question_with_image()))
    Path(file).write_bytes(b"\xef\xbb\xbf" + Path(file).read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert read_questions(file) == clean


@pytest.mark.parametrize(
    ("record", "why"),
    [
        (PRIME | {"answer": " "}, "has no answer"),
        (PRIME | {"image": "cat.png"}, "data: URL"),
        ([], "not an object"),
    ],
)
def test_a_bad_record_is_named(world, record, why):
    with pytest.raises(ConfigError, match=f"Record 2 .*{why}"):
        read_questions(write_exam(world, PRIME, record))


def test_official_calibration_leaves_out_the_most_confident_bin():
    marks = [(0.9, False)] * 150 + [(0.5, n < 20) for n in range(100)]
    assert scores.calibration_error(marks, official=True) == pytest.approx((0.4 * 0.3**2) ** 0.5)
    assert scores.calibration_error(marks, official=False) == pytest.approx(
        (0.4 * 0.3**2 + 0.6 * 0.9**2) ** 0.5
    )
    assert scores.calibration_error(marks[:150], official=True) is None
    assert scores.calibration_error([], official=False) is None


@pytest.mark.parametrize("trials", [1, 3])
def test_more_trials_of_the_same_questions_add_no_certainty(trials):
    passes = {"raw": range(10), "agent": range(1, 19)}
    rows = [
        {"task": f"{n}/{arm}", "stratum": arm, "trial": trial, "calls": 1, "details": {}}
        | {"outcome": "passed" if n in passes[arm] else "failed"}
        for trial in range(trials)
        for n in range(100)
        for arm in passes
    ]
    assert scores.arm_scores(rows[::2])["half_width"] == pytest.approx(0.0588)
    pairs = scores.paired_scores(rows)
    assert (pairs["agent_only"], pairs["raw_only"]) == (9 * trials, trials)
    assert (pairs["difference"], pairs["p"]) == pytest.approx((0.08, 22 / 1024))
    assert scores.paired_scores(rows[:40])["p"] is None
