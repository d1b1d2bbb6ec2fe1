"""Compaction during real turns, against a mock vendor with a small window."""

import asyncio
import json
import re

import pytest

from otto.core.gates import ApprovalDecision, Gate, Hold
from tests.support.vendor import APIS, Call, Fail, Say
from tests.support.waiting import until
from tests.support.world import MODELS, VENDOR_NAMES, Events

RULE = "Leave vendor/ alone"
WORDY = "All quiet here. " * 150


def connect_with_window(world, window, api="chat"):
    world.env["OTTO_EMBEDDER"] = "off"
    if api == "chat":
        return world.connect(context_window=window)
    world.connect(api).routes(endpoints={VENDOR_NAMES[api]: {"context_window": window}})
    world.vendor.models = [MODELS[api].partition(":")[2]]
    return world


def script_reading_turns(world, steps, summary=None, text=WORDY):
    """Reads a file `steps` times a turn. Requests with no tools are the summariser's."""
    (world.workspace / "big").write_text("a line of the file\n" * 150)
    state = {"left": steps}

    def respond(request):
        if not request.tool_names:
            return summary(request) if summary else Say(citing_summary(request))
        state["left"] -= 1
        if state["left"] >= 0:
            return Say(text, thinking="Hm.", calls=[Call("read_file", {"path": "big"})])
        state["left"] = steps
        return Say("Done.")

    world.vendor.respond = respond


def citing_summary(request):
    cited = re.findall(r"^\[#(\d+)", request.texts[0][1], re.MULTILINE)
    return f"Here you are:\n- Read the big file again and again [#{cited[0]}–#{cited[-1]}]"


def work_and_summary_requests(world):
    requests = world.vendor.requests
    return [r for r in requests if r.tool_names], [r for r in requests if not r.tool_names]


def tokens(request):
    return len(json.dumps(request.json)) // 4


@pytest.mark.parametrize("api", APIS)
async def test_a_long_turn_stays_inside_a_small_window_with_every_vendor(world, api):
    script_reading_turns(connect_with_window(world, 8192, api), 20)
    events = await world.turn(f"{RULE}, and read big")
    work, summaries = work_and_summary_requests(world)
    assert events.end["text"] == "Done." and len(events.of("compaction")) >= 3
    assert all(tokens(request) < 8192 for request in world.vendor.requests)
    assert all(f"{RULE}, and read big" in request.all_text for request in work)
    assert summaries and not any(RULE in request.all_text for request in summaries)
    assert "Read the big file again and again [#" in work[-1].all_text
    assert "a line of the file" in work[-1].results[-1]


@pytest.mark.parametrize(
    "summary",
    [Say("ok"), Say("- ok [#1-9999]"), Say("- Cites nothing real [#99999]"), Say(), Fail(400, "No.")],
)
async def test_a_useless_or_failed_summary_is_flagged_and_the_users_words_stay(world, summary):
    script_reading_turns(connect_with_window(world, 8192), 3, lambda request: summary)
    events = Events()
    async with world.session() as session:
        for prompt in (RULE, *["go on"] * 5):
            assert (await session.run(prompt, events.append))["text"] == "Done."
    folded = [event for event in events.of("compaction") if event["start"]]
    assert (
        len(folded) >= 3 and folded[0]["flag"] and all(bullet["by_code"] for bullet in folded[-1]["bullets"])
    )
    assert all(RULE in request.all_text for request in work_and_summary_requests(world)[0])


async def test_old_results_shrink_first_at_no_model_cost_and_their_references_open(world):
    script_reading_turns(connect_with_window(world, 16_384), 20, text="")
    events = await world.turn()
    work, summaries = work_and_summary_requests(world)
    assert events.of("compaction") and not summaries
    reference = re.fullmatch(
        r'.*hidden.*: read_file big \(150 lines\); recall_memory "(#\d+)" has it.*', work[-1].results[0]
    )[1]
    world.vendor.script(Say(calls=[Call("recall_memory", {"query": reference})]), Say("Found."))
    await world.turn(resume="last")
    assert "a line of the file" in work_and_summary_requests(world)[0][-1].results[-1]


async def test_between_compactions_a_request_only_grows_at_its_end_across_resume(world):
    script_reading_turns(connect_with_window(world, 16_384), 12)
    assert (await world.turn()).of("compaction")
    before = work_and_summary_requests(world)[0][-1].json["messages"]
    world.vendor.script(Say("Hello."))
    assert not (await world.turn("hi", resume="last")).of("compaction")
    assert world.vendor.requests[-1].json["messages"][: len(before)] == before


@pytest.mark.parametrize(
    ("message", "window"),
    [
        ("This model's maximum context length is 8192 tokens. However, you requested 9000 tokens.", 8192),
        ("prompt is too long: 20,000 tokens > 8,000 maximum", 8000),
        ("request (20000 tokens) exceeds the available context size (8192 tokens)", 8192),
        ("context_length_exceeded", None),
    ],
)
async def test_otto_learns_the_real_window_from_an_overflow(world, message, window):
    script_reading_turns(connect_with_window(world, 1_000_000), 25)
    respond = world.vendor.respond
    world.vendor.respond = lambda request: Fail(400, message) if tokens(request) > 8000 else respond(request)
    events = await world.turn()
    first = events.of("compaction")[0]
    assert (
        events.end["text"] == "Done."
        and first["cause"] == "overflow"
        and first["window"] <= (window or 8000) * 1.1
    )
    assert sum(event["cause"] == "overflow" for event in events.of("compaction")) <= 2


async def test_a_refusal_far_below_the_window_does_not_shrink_it_for_good(world):
    script_reading_turns(connect_with_window(world, 128_000), 3)
    await world.turn()
    world.vendor.script(Fail(400, "This model's maximum context length is 128000 tokens."))
    assert (await world.turn(resume="last")).end["text"] == "Done."
    assert not (await world.turn(resume="last")).of("compaction")


@pytest.mark.slow
async def test_a_paste_keeps_all_that_fits_and_comes_back_whole_in_a_larger_window(world):
    paste = "".join(f"line {number}\n" for number in range(12_000))
    script_reading_turns(connect_with_window(world, 16_384), 0)
    await world.turn(paste)
    assert (
        6000 < tokens(world.vendor.requests[-1]) < 14_000 and paste not in world.vendor.requests[-1].all_text
    )
    world.run("sessions", "--export", "last", "--to", "s.json")
    copy = world.run("sessions", "--import", "s.json").stdout.strip()
    await connect_with_window(world, 1_000_000).turn(resume=copy)
    assert paste in world.vendor.requests[-1].all_text


@pytest.mark.slow
async def test_rules_in_other_languages_are_also_left_out_last(world):
    rules = ["不要修改 vendor 目录。", "Nie den Ordner vendor ändern.", "Don’t touch vendor."]
    script_reading_turns(connect_with_window(world, 8192), 0)
    async with world.session() as session:
        for prompt in (*rules, *["请继续处理下一个文件" * 10] * 90):
            await session.run(prompt, lambda event: None)
    assert "had to be left out" in world.vendor.requests[-1].all_text
    assert all(rule in world.vendor.requests[-1].all_text for rule in rules)


async def test_instructions_that_crowd_the_window_are_named_once(world):
    (world.workspace / "AGENTS.md").write_text("A rule. " * 3000)
    script_reading_turns(connect_with_window(world, 8192), 0)
    notices = [(await world.turn(resume=resume)).of("notice") for resume in (None, "last")]
    assert "Shorten AGENTS.md" in notices[0][0]["text"] and notices[1] == []


async def test_asking_to_compact_a_short_conversation_costs_and_changes_nothing(world):
    script_reading_turns(connect_with_window(world, 8192), 0)
    async with world.session() as session:
        for _ in range(3):
            await session.run("go", lambda event: None)
        assert not await session.compact(lambda event: None) and not work_and_summary_requests(world)[1]


async def test_an_overflow_that_no_compaction_can_cure_ends_the_turn(world):
    world.connect().vendor.respond = lambda request: Fail(400, "maximum context length is 1024 tokens")
    end = (await world.turn()).end
    assert end["status"] == "failed" and "too long" in end["error"] and end["calls"] <= 3


async def test_failing_over_to_a_smaller_model_compacts_first(world):
    script_reading_turns(connect_with_window(world, 8192).connect("anthropic"), 12)
    world.routes(pins={"reason": [MODELS["anthropic"], "local:small"], "summarize": "local:small"})
    respond = world.vendor.respond
    world.vendor.respond = lambda request: (
        Fail(402) if request.api == "anthropic" and len(request.results) > 10 else respond(request)
    )
    events = await world.turn(RULE)
    small = [request for request in world.vendor.requests if request.api == "chat"]
    assert events.end["text"] == "Done." and small and all(tokens(request) < 8192 for request in small)


async def test_the_vendors_own_count_corrects_the_estimate(world):
    connect_with_window(world, 16_384).vendor.respond = lambda request: Say(
        WORDY * 2, usage=(tokens(request) * 5 // 2, 0, 9)
    )
    async with world.session() as session:
        for _ in range(8):
            await session.run("go", lambda event: None)
    assert max(tokens(request) * 5 // 2 for request in work_and_summary_requests(world)[0]) < 16_384


async def test_the_biggest_paste_is_shortened_before_any_message_is_left_out(world):
    paste = f"{RULE}. Here is the log:\n" + "noise\n" * 1800 + "What went wrong?"
    script_reading_turns(connect_with_window(world, 8192), 2)
    events = Events()
    async with world.session() as session:
        for prompt in ("first words", paste, "small paste " * 40, "go on", "go on"):
            await session.run(prompt, events.append)
    work = work_and_summary_requests(world)[0]
    assert paste in work[3].all_text and paste not in work[-1].all_text
    assert all(
        text in work[-1].all_text for text in ("first words", RULE, "went wrong?", "small paste " * 40)
    )
    assert len(events.of("compaction")[-1]["abridged"]) == 1 and not events.of("compaction")[-1]["released"]


@pytest.mark.slow
async def test_a_message_or_a_reply_larger_than_the_window_still_gets_an_answer(world):
    huge = Call("write_file", {"path": "f", "content": "word " * 20_000})
    script_reading_turns(connect_with_window(world, 8192), 0)
    world.vendor.script(Say(calls=[huge]))
    done = world.run("run", "-", "--permissions", "full", input="Start. " + "x " * 50_000 + "End.")
    assert done.stdout == "Done.\n" and "shortened to fit (1 long paste)" in done.stderr
    assert all(tokens(request) < 8192 for request in world.vendor.requests)


async def test_the_mode_a_held_call_and_the_users_reason_for_refusing_stay_word_for_word(world, monkeypatch):
    class Once(Gate):
        def before_tool(self, entries, action):
            return Hold("drop", "Name the table first.") if "DROP" in action.target else None

    monkeypatch.setattr("otto.turn.worker.CutOffGate", Once)
    script_reading_turns(connect_with_window(world, 8192), 12)
    world.vendor.script(Say(calls=[Call("execute_bash", {"command": "touch x"})]), Say("Fine."))
    async with world.session(permissions="ask", attended=True) as session:
        refuse = ApprovalDecision("no", "x belongs to Ada")
        await session.run(
            "one", lambda e: e["type"] == "approval_request" and session.answer(e["id"], refuse)
        )
    world.vendor.script(Say(calls=[Call("execute_bash", {"command": "echo DROP TABLE users"})]))
    assert (await world.turn(resume="last", permissions="plan")).of("compaction")[-1]["start"] > 20
    work, summaries = work_and_summary_requests(world)
    for text in (
        "x belongs to Ada",
        "Plan mode is on",
        '{"command": "echo DROP TABLE users"}',
        "Name the table first.",
    ):
        assert text in work[-1].all_text
    assert not any("Ada" in request.all_text for request in summaries)


@pytest.mark.no_verify
async def test_the_summariser_never_uses_the_call_reserved_for_the_answer(world):
    script_reading_turns(connect_with_window(world, 8192), 99)
    for calls in range(5, 9):
        world.vendor.requests.clear()
        await world.turn(max_calls=calls)
        assert len(world.vendor.requests) == calls and "Answer now" in world.vendor.requests[-1].all_text


async def test_stopping_during_a_summary_changes_nothing(world):
    script_reading_turns(connect_with_window(world, 8192), 99, lambda request: Say("- Half", then="hang"))
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", lambda event: None))
        await until(lambda: work_and_summary_requests(world)[1])
        session.cancel()
        assert (await turn)["status"] == "cancelled"
        assert "Half" not in str(session.replay())
