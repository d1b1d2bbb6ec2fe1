"""Questions to the user, changes of mode and subagents."""

import asyncio
import threading

import pytest

from otto.context.tokens import text_tokens
from otto.core.gates import ApprovalDecision
from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.vendor import Call, Say
from tests.support.waiting import until
from tests.support.world import Events

PUSH = "git push nowhere main"


def ask(question="Which?", **more):
    return Say(calls=[Call("ask_user", {"question": question, **more})])


def switch(mode, text="", **more):
    return Say(text, calls=[Call("switch_mode", {"mode": mode, **more})])


def delegate_call(mode, task):
    return Call("delegate", {"mode": mode, "task": task})


def pin_each_seat(world, api="chat"):
    endpoint = "local" if api == "chat" else api
    names = ("reason", "plan", "chat_fast", "summarize")
    world.connect(api).routes(pins={seat: f"{endpoint}:{seat}" for seat in names})


async def run_with_answers(world, answers, prompt="go", **options):
    events, answers = Events(), iter(answers)
    async with world.session(attended=True, **options) as session:

        def listen(event):
            events.append(event)
            if event["type"] in ("question_request", "approval_request"):
                session.answer(event["id"], next(answers))

        await session.run(prompt, listen)
    return events


async def test_an_answer_reaches_the_model_and_rewrites_the_criteria(world):
    proof = Proof(world.connect(), [criteria("a colour"), criteria("teal")], verdict(mark("yes")))
    world.vendor.script(write("n.txt", "ATTEMPT"), ask("Colour?", choices=["red", "teal"]), Say("Teal."))
    events = await run_with_answers(world, ["teal"], "paint it")
    assert events.of("question_request")[0]["choices"] == ["red", "teal"]
    assert proof.worked[2].results[-1] == "The person answered: teal"
    assert "paint it\n\nQuestion: Colour?\nAnswer: teal" in proof.asked[1].all_text
    assert "ATTEMPT" not in proof.asked[1].all_text and events.end["criteria"][0]["text"] == "teal"


async def test_a_fourth_question_is_refused_and_a_fifth_ends_the_turn(world):
    world.connect().vendor.script(*(ask(f"Q{n}?") for n in range(1, 6)))
    events = await run_with_answers(world, ["yes", "no", "yes"])
    assert len(events.of("question_request")) == 3 and "assumption" in world.vendor.requests[4].results[-1]
    assert (events.end["status"], events.end["text"]) == ("needs_input", "Q5?")


@pytest.mark.parametrize(
    ("answer", "asked"), [("Done.", 1), ("nothing else", 1), ("No, that's all!", 1), ("done with a, do b", 2)]
)
async def test_only_a_closing_answer_ends_the_questions(world, answer, asked):
    world.connect().vendor.script(ask(), ask(), Say("Fine."))
    assert len((await run_with_answers(world, [answer, "x"])).of("question_request")) == asked


@pytest.mark.slow
def test_with_nobody_there_the_question_is_the_output_and_resuming_answers_it(world):
    proof = Proof(
        world.connect(), [criteria("a log is gone"), criteria("old.log is gone")], verdict(mark("yes"))
    )
    both = Say(calls=[*ask("Which log?").calls, Call("execute_bash", {"command": "touch ran"})])
    world.vendor.script(both, Say("Gone."))
    first = world.run("run", "delete the log", "--permissions", "full")
    assert (first.returncode, first.stdout) == (4, "Which log?\n") and not (world.workspace / "ran").exists()
    assert world.run("run", "old.log", "--resume", "last").returncode == 0
    assert "delete the log\n\nQuestion: Which log?\nAnswer: old.log" in proof.asked[-1].all_text


async def test_a_switch_to_a_cheaper_model_keeps_the_conversation_and_lasts_one_turn(world):
    pin_each_seat(world)
    world.vendor.script(bash("echo FOUND"), switch("find"), Say("There."), Say("Hello."))
    async with world.session() as session:
        await session.run("go", print)
        await session.run("hi", print)
    requests = world.vendor.requests
    assert [request.model for request in requests] == ["reason", "reason", "chat_fast", "reason"]
    assert "FOUND" in requests[2].all_text and "now in find mode" in requests[2].all_text
    assert "now in solve mode" in requests[3].texts[-1][1]
    assert len({(request.system, tuple(request.tool_names)) for request in requests}) == 1


async def test_the_persons_mode_lasts_and_survives_resume(world):
    pin_each_seat(world)
    world.vendor.respond = lambda request: Say("A plan.")
    async with world.session() as session:
        session.set_mode("plan", print)
        await session.run("go", print)
    await world.turn(resume="last")
    assert [request.model for request in world.vendor.requests] == ["plan", "plan"]


@pytest.mark.parametrize("api", ["chat", "anthropic"])
async def test_an_escalation_starts_afresh_and_its_plan_survives_the_switch_back(world, api):
    pin_each_seat(world, api)
    proof = Proof(world, criteria("THE CRITERION"), verdict(mark("blocked")))
    failing = Say("WRONG IDEA", thinking="hm", calls=[Call("execute_bash", {"command": "sh -c 'exit 1'"})])
    world.vendor.script(write("a.txt", "x"), ask(), bash(PUSH), failing, switch("plan", note="sh fails"))
    world.vendor.script(switch("solve", "1. THE PLAN"), bash(PUSH), Say("Stuck."))
    events = await run_with_answers(world, ["the BLUE one"], "Leave vendor/ alone")
    fresh, back = proof.worked[5], proof.worked[6]
    assert (fresh.model, back.model, fresh.results) == ("plan", "reason", [])
    for kept in ("Leave vendor/ alone", "the BLUE one", "THE CRITERION", "It changed a.txt", "sh fails"):
        assert fresh.all_text.count(kept) == 1
    assert "WRONG IDEA" not in back.all_text and "The plan:\n1. THE PLAN" in back.all_text
    assert [r["outcome"] for r in events.of("tool_result") if r["target"] == PUSH] == ["held", "held"]
    assert [m["escalated"] for m in events.of("mode")] == [True, False]
    assert [r["step"] for r in events.of("tool_result")] == [1, 2, 3, 4, 5, 6, 7]


async def test_a_switch_to_a_stronger_mode_without_a_failure_drops_nothing(world):
    pin_each_seat(world)
    world.vendor.script(bash("echo FOUND"), switch("plan"), switch("plan"), Say("Plan."))
    await world.turn()
    assert world.vendor.requests[2].results[0].startswith("FOUND")
    assert "already in plan" in world.vendor.requests[3].results[-1]


@pytest.mark.no_verify
async def test_a_delegate_gets_the_persons_words_and_the_parent_only_its_report(world):
    pin_each_seat(world)
    world.vendor.script(
        Say("Noted."),
        Say("PARENT TALK", calls=[delegate_call("solve", "x"), delegate_call("find", "find the port")]),
    )
    world.vendor.script(
        bash("echo INNER"), bash("touch m"), Say(calls=[delegate_call("plan", "x")]), Say("Port 80.")
    )
    world.vendor.script(Say("It is 80."))
    events = Events()
    async with world.session() as session:
        await session.run("Never read secrets/", print)
        await session.run("which port?", events.append)
    child, parent = world.vendor.requests[5], world.vendor.requests[6]
    assert child.model == "chat_fast" and "PARENT TALK" not in child.all_text
    assert (
        child.texts[0][1].startswith("Never read secrets/\n\nwhich port?")
        and "find the port" in child.all_text
    )
    assert not {"delegate", "write_file", "ask_user"} & set(child.tool_names)
    assert "no tool named 'delegate'" in child.results[2] and not (world.workspace / "m").exists()
    assert "do this yourself" in parent.results[0] and parent.results[1] == "Port 80."
    assert "INNER" not in parent.all_text and events.end["calls"] == 6
    assert any(e["event"].get("text") == "INNER\n" for e in events.of("child"))


@pytest.mark.no_verify
async def test_a_delegate_has_eight_exchanges_and_leaves_the_parent_its_answer(world):
    pin_each_seat(world)
    world.vendor.respond = lambda request: bash("ls") if request.model == "chat_fast" else Say("Gave up.")
    for calls, inner, status in ((120, 8, "answered"), (5, 3, "over_budget")):
        world.vendor.requests.clear()
        world.vendor.script(Say(calls=[delegate_call("find", "look")]))
        end = (await world.turn(max_calls=calls)).end
        assert [request.model for request in world.vendor.requests].count("chat_fast") == inner
        assert (end["status"], end["text"]) == (status, "Gave up.")


async def test_read_only_jobs_run_side_by_side(world):
    pin_each_seat(world)
    both = threading.Barrier(2, timeout=30)
    world.vendor.script(Say(calls=[delegate_call("find", "a"), delegate_call("summarize", "b")]))
    world.vendor.respond = lambda request: (
        Say("Done.") if request.results else both.wait() + 1 and Say(request.model)
    )
    await world.turn()
    assert sorted(world.vendor.requests[-1].results) == ["chat_fast", "summarize"]


async def test_a_writing_delegate_asks_like_its_parent_and_its_steps_are_judged(world):
    pin_each_seat(world)
    proof = Proof(world, criteria("two files"), verdict(mark("yes", 2)))
    world.vendor.script(switch("plan"), Say(calls=[delegate_call("solve", "write")]), write("a.txt", "1"))
    world.vendor.script(write("b.txt", "2"), Say("Written."), Say("Done."))
    events = await run_with_answers(world, [ApprovalDecision("session")], permissions="ask")
    assert (
        len(events.of("approval_request")) == 1 and "It changed a.txt, b.txt" in proof.worked[-1].results[-1]
    )
    assert "Within step 2: write_file b.txt" in proof.judged[0].all_text
    assert (events.end["status"], events.end["files_changed"]) == ("checked", 2)


async def test_a_stop_reaches_the_delegate(world):
    pin_each_seat(world)
    events = Events()
    world.vendor.script(Say(calls=[delegate_call("find", "wait")]), bash("echo up; sleep 30"), Say("Hello."))
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", events.append))
        await until(lambda: any(e["event"]["type"] == "tool_output" for e in events.of("child")))
        session.cancel()
        assert (await turn)["status"] == "cancelled"
        assert (await session.run("hi", print))["status"] == "answered"
    assert (
        events.of("child")[-1]["event"]["outcome"] == events.of("tool_result")[0]["outcome"] == "interrupted"
    )


async def test_the_system_prompt_is_short(world):
    world.connect().vendor.script(Say("Hello."))
    await world.turn()
    system = world.vendor.requests[0].system
    assert text_tokens(system) < 600 and system.count("\n- ") == 4


@pytest.mark.slow
async def test_a_session_with_every_kind_of_entry_exports_and_imports(world, tmp_path):
    pin_each_seat(world)
    Proof(world, criteria("done"), [bash("ls"), verdict(mark("yes", 1))])
    world.vendor.script(
        bash("echo x > a.txt"), Say(calls=[delegate_call("find", "x")]), bash("ls"), Say("Seen.")
    )
    world.vendor.script(bash("false"), switch("plan"), switch("solve", "Plan."), Say("Done."))
    session = (await world.turn(checks=("true",))).end["session"]
    file = str(tmp_path / "s.json")
    assert world.run("sessions", "--export", session, "--to", file).returncode == 0
    imported = world.run("sessions", "--import", file)
    assert imported.returncode == 0, imported.stderr
