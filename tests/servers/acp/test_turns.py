"""What an editor is sent, and asked, during a turn."""

import asyncio
import base64

import pytest
from acp import RequestError, schema

from tests.servers.acp.editor import open_editor
from tests.support.pictures import picture, pictures_in
from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.undoing import use_confinement
from tests.support.vendor import Call, Fail, Say
from tests.support.world import KEY

pytestmark = pytest.mark.slow

ASK = Say(calls=[Call("ask_user", {"question": "Which port?", "choices": ["80", "8080"]})])


def edit(path, old, new):
    return Say(calls=[Call("edit_file", {"path": path, "old": old, "new": new})])


def embedded(uri, **contents):
    return schema.EmbeddedResourceContentBlock.model_validate(
        {"type": "resource", "resource": {"uri": uri, **contents}}
    )


@pytest.mark.no_verify
async def test_a_reply_streams_once_whatever_happens_to_it(world):
    vendor = world.connect().vendor
    async with open_editor(world) as editor:
        await editor.new()
        vendor.script(Say("Hello there.", thinking="A greeting.", chunk=3, usage=(900, 0, 20)))
        done = await editor.say("hi")
        assert (editor.text(), editor.text("agent_thought_chunk")) == ("Hello there.", "A greeting.")
        assert len(editor.of("agent_message_chunk")) > 1
        used = done.field_meta["otto"]["usage"]
        assert (done.stop_reason, used["input_tokens"], used["output_tokens"]) == ("end_turn", 900, 20)
        assert editor.of("usage_update")[-1].used == 920
        assert editor.of("session_info_update")[-1].title == "hi"

        vendor.script(Say("One two", chunk=2, then="cut"), Say("One two three.", chunk=3))
        await editor.say("count")
        assert editor.text().strip().startswith("One two three.")
        assert editor.text().count("One") == 1

        vendor.script(Say("Maybe", then="cut"), Say("No."))
        await editor.say("well?")
        assert "Maybe\n\n*(The reply was cut off, and starts again.)*\n\nNo." in editor.text()

        vendor.script(Say("I won't.", stop="refusal"))
        with pytest.raises(RequestError, match="declined"):
            await editor.say("do it")

        vendor.script(Say("Half a sen", stop="length"), Say("tence."))
        await editor.say("talk")
        assert editor.text().strip() == "Half a sentence."

        vendor.script(Fail(400, "No such thing"))
        with pytest.raises(RequestError, match="No such thing"):
            await editor.say("again")


async def test_links_buffers_and_images_reach_the_model_as_attachments(world):
    vendor = world.connect("anthropic").vendor
    vendor.models = ["claude-sonnet-5-5"]
    vendor.respond = lambda request: Say("Seen.")
    for name in ("my notes.txt", "open.py", "private.txt", "denied.txt"):
        (world.workspace / name).write_text(f"saved {name}\n")
    assert world.run("permissions", "--deny", "read_file(denied.txt)").returncode == 0
    uri = lambda name: (world.workspace / name).as_uri()  # noqa: E731
    async with open_editor(world) as editor:
        await editor.new()
        await editor.say(
            "Compare @open.py with",
            schema.ResourceContentBlock(type="resource_link", name="notes", uri=uri("my notes.txt")),
            embedded(uri("open.py"), text=f"unsaved, naming @private.txt and {KEY}"),
            embedded(uri("denied.txt"), text="never sent"),
            embedded("zed://blob", blob=base64.b64encode(b"\0\1").decode()),
            schema.ImageContentBlock(
                type="image", mime_type="image/png", data=base64.b64encode(picture()).decode()
            ),
            schema.ResourceContentBlock(type="resource_link", name="spec", uri="https://example.com/spec"),
        )
        seen = vendor.requests[-1]
        for part in ("saved my notes.txt", "unsaved, naming", "https://example.com/spec"):
            assert part in seen.all_text
        for part in ("saved open.py", "saved private.txt", "never sent", KEY):
            assert part not in seen.all_text
        assert [image.size for image in pictures_in(seen)] == [(40, 30)]
        assert "deny rule" in editor.text()
        assert "neither text nor an image" in editor.text()

        await editor.say(embedded(uri("big.log"), text="a line\n" * 300_000))
        assert len(vendor.requests[-1].all_text) < 250_000
        for wrong, why in (
            (schema.ImageContentBlock(type="image", mime_type="image/png", data="?"), "base64"),
            (schema.AudioContentBlock(type="audio", mime_type="audio/wav", data=""), "no audio"),
            (" ", "empty"),
        ):
            with pytest.raises(RequestError, match=why):
                await editor.say(wrong)


@pytest.mark.no_verify
async def test_an_edit_is_shown_as_a_diff_before_and_after_and_each_answer_holds(world):
    vendor, file = world.connect().vendor, world.workspace / "a.txt"
    file.write_text(before := "".join(f"line {n}\n" for n in range(30)), newline="")
    diff = {"type": "diff", "path": str(file), "old_text": before, "new_text": before.replace("e 20", "e XX")}
    async with open_editor(world) as editor:
        await editor.new(mode="ask")
        editor.choices = ["no", "made-up", "once"]
        vendor.script(*[edit("a.txt", "line 20", "line XX"), Say("Well.")] * 3)
        for _ in range(2):
            await editor.say("edit")
            assert (editor.calls()[0]["status"], file.read_text()) == ("failed", before)
        await editor.say("edit")
        (asked, options), (call,) = editor.asked[-1], editor.calls()
        assert [option.option_id for option in options] == ["once", "session", "always", "no"]
        assert [item.model_dump(exclude_none=True) for item in asked.content] == call["content"] == [diff]
        assert asked.tool_call_id == call["tool_call_id"]
        assert (call["kind"], call["title"], call["status"]) == ("edit", "Edit a.txt", "completed")
        assert call["locations"] == [{"path": str(file), "line": 18}]

        editor.choices = ["session"]
        vendor.script(write("b.txt", "b"), write("c.txt", "c"), Say("Done."))
        await editor.say("write")
        new = {"type": "diff", "path": str(world.workspace / "c.txt"), "new_text": "c"}
        assert editor.calls()[1]["content"] == [new]

        editor.choices = ["always"]
        for _ in range(2):
            await editor.new(mode="ask")
            vendor.script(bash("touch made"), Say("Done."))
            await editor.say("run")
            assert editor.calls()[0]["status"] == "completed"
        assert len(editor.asked) == 5
        assert "touch made" in editor.asked[-1][0].content[0].content.text


async def test_cancel_stops_a_stream_a_command_and_a_question_and_the_session_goes_on(world):
    vendor = world.connect().vendor
    async with open_editor(world) as editor:
        session = await editor.new()
        await editor.agent.cancel(session_id=session)
        for step, sign in ((Say("Begun", then="hang"), "Begun"), (bash("echo $((6*7))x; sleep 600"), "42x")):
            vendor.script(step)
            turn = asyncio.create_task(editor.say("go"))
            await editor.shows(sign)
            for _ in range(2):
                await editor.agent.cancel(session_id=session)
            assert (await turn).stop_reason == "cancelled"
        assert [(call["kind"], call["status"]) for call in editor.calls()] == [("execute", "failed")]

        async def never():
            await editor.agent.cancel(session_id=session)
            await asyncio.Event().wait()

        await editor.agent.set_session_mode(session_id=session, mode_id="ask")
        for choice in (never, None):
            editor.choices = [choice]
            vendor.script(write("a.txt", "a"))
            assert (await editor.say("write")).stop_reason == "cancelled"
            assert editor.calls()[0]["status"] == "failed"
        assert not (world.workspace / "a.txt").exists()

        vendor.respond = lambda request: Say("…", then="hang")
        turn = asyncio.create_task(editor.say("at once"))
        await asyncio.sleep(0)
        await editor.agent.cancel(session_id=session)
        assert (await turn).stop_reason == "cancelled"
        vendor.respond = lambda request: Say("Still here.")
        assert (await editor.say("there?")).stop_reason == "end_turn"


async def test_without_forms_a_question_ends_the_turn_and_the_next_prompt_answers_it(world):
    world.connect().vendor.script(ASK, Say("Using it."))
    async with open_editor(world) as editor:
        await editor.new()
        assert (await editor.say("serve")).field_meta["otto"]["status"] == "needs_input"
        assert editor.text() == "Which port?\n- 80\n- 8080"
        await editor.say("8080")
    assert world.vendor.requests[-1].texts[-1] == ("user", "8080")


async def test_with_forms_a_question_is_answered_inside_the_turn_and_notices_stay_out_of_it(world):
    vendor = world.connect().vendor
    async with open_editor(world, elicitation={"form": {}}, session={"notices": {}}) as editor:
        await editor.new()
        editor.replies = [
            schema.AcceptElicitationResponse(action="accept", content={"choice": "8080"}),
            schema.DeclineElicitationResponse(action="decline"),
            schema.CancelElicitationResponse(action="cancel"),
        ]
        for heard in ("answered: 8080", "no answer"):
            vendor.script(Fail(500), ASK, Say("Fine."))
            await editor.say("serve")
            assert heard in vendor.requests[-1].results[-1]
            assert editor.text() == "Fine."
            assert editor.of("notice")
        assert editor.forms[0][1].requested_schema.properties["choice"].enum == ["80", "8080"]
        vendor.script(ASK)
        await editor.say("serve")
        assert "Which port?" in editor.text()


async def test_criteria_are_the_plan_and_a_rejected_answer_never_looks_done(world):
    wanted = criteria("a.txt exists", "It says *why*")
    Proof(world.connect(), wanted, verdict(mark("yes", 1), mark("no", why="it doesn't")))
    world.vendor.script(write("a.txt", "a"), bash("cat a.txt"))
    world.vendor.respond = lambda request: Say("All done.")
    async with open_editor(world) as editor:
        await editor.new()
        done = await editor.say("make a.txt, saying why")
    assert editor.plans()[0] == [("a.txt exists", "in_progress"), ("It says *why*", "in_progress")]
    assert editor.plans()[-1] == [("a.txt exists", "completed"), ("Not met: It says *why*", "pending")]
    assert "goes back for rework" in editor.text()
    assert editor.of("agent_message_chunk")[-1].content.text.startswith("\n\n### ✗ Rejected: 1 of 2 met")
    assert done.field_meta["otto"]["status"] == "rejected"


async def test_an_answer_with_no_verdict_says_so(world):
    Proof(world.connect(), criteria("It is explained"), Fail(400, "judge is down"))
    world.vendor.respond = lambda request: Say("Explained.")
    async with open_editor(world) as editor:
        await editor.new()
        await editor.say("explain the design")
    assert "### ? Unverified" in editor.text()
    assert editor.plans()[-1] == [("Not checked: It is explained", "pending")]


async def test_running_out_of_calls_is_the_stop_reason(world):
    vendor = world.connect().vendor
    async with open_editor(world, "--max-calls", "3") as editor:
        await editor.new()
        vendor.respond = lambda request: bash(f"echo {len(vendor.requests)}")
        assert (await editor.say("go")).stop_reason == "max_turn_requests"
        assert "Over budget" in editor.text()


@pytest.mark.no_verify
async def test_a_plan_is_offered_and_runs_in_the_chosen_mode(world):
    world.connect().vendor.script(Say("I would write it."), write("a.txt", "a"), Say("Written."))
    async with open_editor(world) as editor:
        await editor.new(mode="plan")
        editor.choices = ["ask", "once"]
        await editor.say("plan it")
    assert editor.asked[0][0].kind == "switch_mode"
    assert editor.of("current_mode_update")[-1].current_mode_id == "ask"
    assert (world.workspace / "a.txt").read_text() == "a"


async def test_a_diffusion_models_drafts_are_never_sent(world):
    world.env["INCEPTION_API_KEY"] = KEY
    world.vendor.script(Say("The answer.", frames=["Th# a%%", "The an$wer"]))
    async with open_editor(world, "-m", "inception:mercury-2") as editor:
        await editor.new()
        await editor.say("hi")
    assert world.vendor.requests[-1].json["diffusing"]
    assert editor.text() == "The answer."


async def test_a_delegates_calls_are_shown_and_its_words_are_not(world):
    (world.workspace / "a.txt").write_text("found it")
    world.connect().vendor.script(
        Say(calls=[Call("delegate", {"mode": "find", "task": "Look at a.txt"}, id="same")]),
        Say(calls=[Call("read_file", {"path": "a.txt"}, id="same")]),
        Say("A private report."),
        Say("Done."),
    )
    async with open_editor(world) as editor:
        await editor.new()
        await editor.say("go")
    outer, inner = editor.calls()
    assert (outer["name"], inner["title"]) == ("delegate", "delegate: Read a.txt")
    assert outer["status"] == inner["status"] == "completed"
    assert editor.text() == "Done."


@pytest.mark.parametrize(("choice", "status"), [("once", "completed"), ("no", "failed")])
@pytest.mark.no_verify
async def test_a_change_that_was_set_aside_is_a_question_of_its_own(world, choice, status):
    use_confinement(world, "bubblewrap").vendor.script(bash("echo x > .envrc"), Say("Done."))
    async with open_editor(world) as editor:
        await editor.new(mode="auto")
        editor.choices = [choice]
        await editor.say("go")
        command, question = editor.calls()
    assert command["status"] == "completed" and (world.workspace / ".envrc").exists() == (choice == "once")
    assert (question["title"], question["status"]) == ("Keep the command's change to .envrc?", status)
