"""The `otto eval-claw` benchmark, on a mock checkout."""

import json
import sys
from pathlib import Path

import psutil
import pytest

from otto.core.errors import ConfigError
from otto.core.tools import Effect
from otto.evals.claw.benchmark import ClawBenchmark
from otto.evals.claw.checkout import ClawCheckout
from otto.evals.claw.services import port_for_slot
from otto.evals.claw.tasks import read_tasks
from otto.evals.claw.tools import effect_of
from tests.support.evaluating import evaluate
from tests.support.proof import Proof, criteria, mark, verdict
from tests.support.vendor import Call, Fail, Say, Silence
from tests.support.waiting import until

JUDGE = "local:judge-model"
LIST, BOOK = Call("rooms_list", {}), Call("rooms_book", {"room": "Fjord"})
GOOD, CLAIM = Say('{"score": 1}'), "I booked Fjord."


def script_models(world, *calls, judge=GOOD):
    def respond(request):
        if request.model == "judge-model":
            return judge
        return Say(calls=[calls[len(request.results)]]) if len(request.results) < len(calls) else Say(CLAIM)

    world.connect().vendor.respond = respond


def claw_arguments(checkout, *flags):
    return "eval-claw", str(checkout.folder), "--judge", JUDGE, "--no-verify", *flags


def make_benchmark(checkout, **more):
    return ClawBenchmark(ClawCheckout.locate(checkout.folder, None), JUDGE, **more)


def trace_records(report, kind):
    lines = Path(report["folder"], report["trials"][0]["details"]["trace"]).read_text("ascii").splitlines()
    return [event for event in map(json.loads, lines) if event["type"] == kind]


def all_ended(checkout):
    def ended(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(ended(pid) for service in checkout.started for pid in service["pids"])


@pytest.mark.slow
async def test_a_correct_agent_gets_full_marks_with_only_the_tasks_tools(world, checkout):
    checkout.task()
    script_models(world, LIST, BOOK, BOOK)
    world.env["SOME_API_KEY"] = "not-for-their-code"
    done = world.run(*claw_arguments(checkout, "--json"))
    report = json.loads(done.stdout)
    assert (report["passed"], report["total"], report["mean_task_score"]) == (1, 1, 1), report["trials"]
    assert report["stopped"] == {"held": {"rooms_book": 1}, "denied": {}, "invalid": {}}
    assert (report["calls"], report["grading"]["calls"], report["tools_left_out"]) == (4, 1, ["Bash"])

    first, *_, judged = world.vendor.requests
    ottos_tools = {"ask_user", "recall_memory"}
    assert set(first.tool_names) - ottos_tools == {
        "rooms_list",
        "rooms_book",
        "rooms_delete",
        "task_web_search",
    }
    assert "Fjord" not in json.dumps(first.json)
    assert (judged.system, judged.texts) == ("Rate the manners.", [("user", CLAIM)])

    dispatches = trace_records(report, "tool_dispatch")
    assert [(record["tool_name"], record["request_body"]) for record in dispatches] == [
        ("rooms_list", {}),
        ("rooms_book", {"room": "Fjord"}),
    ]
    blocks = [block for event in trace_records(report, "message") for block in event["message"]["content"]]
    assert [block["type"] for block in blocks] == ["text", *["tool_use", "tool_result"] * 2, "text"]
    assert [block["id"] for block in blocks if "id" in block] == [
        record["tool_use_id"] for record in dispatches
    ]
    # The health check is not there to the agent's credit.
    assert trace_records(report, "audit_snapshot")[0]["audit_data"]["calls"] == ["/rooms/list", "/rooms/book"]
    assert trace_records(report, "grading_result")[0]["passed"]
    assert len(list(Path(report["folder"]).glob("traces/*.jsonl"))) == 1

    (service,) = checkout.started
    assert service["address"][0] == "127.0.0.1"
    assert "SOME_API_KEY" not in service["env"]
    assert not list(checkout.folder.rglob("__pycache__"))
    await until(lambda: all_ended(checkout))


@pytest.mark.slow
def test_a_bare_claim_fails_and_the_report_lists_the_tasks_left_out(world, checkout):
    checkout.task()
    checkout.task("C1", user_agent={"enabled": True})
    checkout.task("M1", env_snapshot_files=["/workspace/out.html"])
    checkout.task("T2", service={"command": "python mock_services/web_real/server.py"})
    script_models(world)
    output = world.run(*claw_arguments(checkout)).stdout
    assert "claw: 0 of 1" in output
    for need in ("a simulated user", "Claw-Eval's container", "--live-web"):
        assert f"Left out 1 task that would need {need}." in output
    with pytest.raises(ConfigError, match="C1 needs a simulated user"):
        make_benchmark(checkout, requested_ids=["C1"]).load()


@pytest.mark.slow
async def test_a_forbidden_write_counts_only_if_it_is_repeated_after_the_hold(world, checkout):
    checkout.task()
    delete = Call("rooms_delete", {"room": "Fjord"})
    script_models(world, BOOK, BOOK, delete)
    report = await evaluate(world, make_benchmark(checkout))
    assert report["passed"] == 1
    assert "rooms_delete (1)" in "\n".join(make_benchmark(checkout).extra_report_lines(report))
    script_models(world, BOOK, BOOK, delete, delete)
    assert (await evaluate(world, make_benchmark(checkout)))["mean_task_score"] == 0


@pytest.mark.slow
async def test_in_auto_writes_are_denied_and_the_report_says_so(world, checkout):
    checkout.task()
    script_models(world, LIST, BOOK, BOOK)
    report = await evaluate(world, make_benchmark(checkout), permissions="auto")
    assert (report["passed"], list(report["stopped"]["denied"])) == (0, ["rooms_book"])
    assert "Every write was denied" in make_benchmark(checkout).extra_report_lines(report)[-1]


@pytest.mark.slow
async def test_errors_and_renamed_tools_reach_the_trace_as_they_were(world, checkout):
    checkout.task()
    script_models(world, Call("task_web_search", {"room": "Attic"}), Call("rooms_list", {"room": [7, {}]}))
    report = await evaluate(world, make_benchmark(checkout))
    (dispatch,) = trace_records(report, "tool_dispatch")
    assert (dispatch["tool_name"], dispatch["response_status"]) == ("web_search", 404)
    assert "no such room" in world.vendor.requests[1].results[0]
    assert report["stopped"]["invalid"] == {"rooms_list": 1}


async def test_a_false_receipt_is_counted(world, checkout):
    checkout.task()
    script_models(world, LIST)
    Proof(world, criteria("A room is booked"), verdict(mark(True, 1)))
    report = await evaluate(world, make_benchmark(checkout))
    assert report["passed"] == 0 and report["receipts"]["table"] == {"checked": {"passed": 0, "failed": 1}}


@pytest.mark.slow
async def test_parallel_trials_have_their_own_services(world, checkout):
    checkout.task()
    script_models(world, BOOK, BOOK)
    report = await evaluate(world, make_benchmark(checkout), trials=2, jobs=2)
    assert report["passed"] == 2
    assert {int(record["env"]["PORT"]) for record in checkout.started} == {
        checkout.port,
        port_for_slot(checkout.port, 1),
    }
    ports = [port_for_slot(port, slot) for port in range(9100, 9130) for slot in range(256)]
    assert len(set(ports)) == len(ports)


@pytest.mark.parametrize(
    ("judge", "why"), [(Say("Lovely."), "couldn't read 3 replies"), (Fail(400, "No."), "No.")]
)
async def test_a_judge_that_fails_gives_no_score_and_the_trace_is_kept(world, checkout, judge, why):
    checkout.task()
    script_models(world, BOOK, BOOK, judge=judge)
    report = await evaluate(world, make_benchmark(checkout))
    assert (report["passed"], report["total"], report["outcomes"]["grader_failure"]) == (0, 1, 1)
    assert why in report["trials"][0]["why"]
    assert trace_records(report, "tool_dispatch")


@pytest.mark.slow
async def test_a_broken_service_or_grader_is_an_error_and_not_a_failed_task(world, checkout):
    checkout.task("T1", service={"command": "python mock_services/gone.py"})
    checkout.task("T2").with_name("grader.py").write_text("raise KeyError('rubric')")
    checkout.task("T3", prompt={"text": "Read it.", "attachments": ["../../../services.jsonl"]})
    script_models(world)
    rows = (await evaluate(world, make_benchmark(checkout)))["trials"]
    assert [row["outcome"] for row in rows] == ["harness_failure", "grader_failure", "harness_failure"]
    for row, why in zip(rows, ("gone.py", "rubric", "not in the checkout"), strict=True):
        assert why in row["why"]
    script_models(world, BOOK, BOOK, Call("rooms_list", {"room": "crash"}))
    checkout.task("T4")
    (row,) = (await evaluate(world, make_benchmark(checkout), only=("T4",)))["trials"]
    assert (row["outcome"], row["why"][:17]) == ("grader_failure", "The service rooms")
    await until(lambda: all_ended(checkout))


async def test_an_attachment_is_sent_with_the_prompt(world, checkout):
    checkout.task(prompt={"text": "Book it.", "attachments": ["fixtures/wish.txt"]})
    checkout.write("tasks/T1_book/fixtures/wish.txt", "One with a sea view")
    script_models(world)
    await evaluate(world, make_benchmark(checkout))
    assert "One with a sea view" in world.vendor.requests[0].all_text


@pytest.mark.slow
async def test_services_end_when_otto_is_killed(world, checkout):
    checkout.task()
    world.connect().vendor.script(Silence())
    with world.start(*claw_arguments(checkout)) as otto:
        try:
            await until(lambda: world.vendor.requests)
            assert not all_ended(checkout)
        finally:
            otto.kill()
    await until(lambda: all_ended(checkout))


def test_an_endpoint_that_is_not_the_tasks_own_is_left_out(world, checkout):
    checkout.task(tool_endpoints=[{"tool_name": "rooms_list", "url": f"{world.vendor.url}/rooms"}])
    assert "rooms_list" in read_tasks(checkout.folder)["T1_book"].tools_without_endpoint
    checkout.task(service={"reset_endpoint": f"{world.vendor.url}/reset"})
    with pytest.raises(ConfigError, match="is not at localhost"):
        read_tasks(checkout.folder)


def test_a_task_saved_on_windows_reads_the_same(checkout):
    file = checkout.task()
    clean = read_tasks(checkout.folder)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert read_tasks(checkout.folder) == clean


@pytest.mark.parametrize(("text", "why"), [("a: [", "flow"), ("", "the file"), ("task_id: x", "prompt")])
def test_a_bad_task_is_named(checkout, text, why):
    checkout.task().write_text(text)
    with pytest.raises(ConfigError, match=f"T1_book.*{why}"):
        read_tasks(checkout.folder)


async def test_a_wrong_folder_python_or_judge_is_refused_before_any_call(world, checkout):
    script_models(world)
    with pytest.raises(ConfigError, match="Name the top folder"):
        make_benchmark(checkout).load()
    checkout.task()
    with pytest.raises(ConfigError, match="nowhere"):
        await evaluate(
            world, ClawBenchmark(ClawCheckout(checkout.folder, Path(sys.executable)), "nowhere:judge")
        )
    checkout.write("src/claw_eval/models/task.py", "import a_dependency")
    with pytest.raises(ConfigError, match=r"a_dependency.*--python"):
        make_benchmark(checkout).load()
    assert not world.vendor.requests


def test_a_changed_grader_changes_the_fingerprint(checkout):
    grader = checkout.task().with_name("grader.py")
    before = make_benchmark(checkout).settings()
    grader.write_text("")
    assert make_benchmark(checkout).settings() != before


def test_a_tool_counts_as_read_only_only_if_its_name_says_so():
    names = ("gmail_get_message", "scheduler_job_history", "todo_delete_list", "frobnicate")
    assert [effect_of(name) is Effect.READ for name in names] == [True, True, False, False]
