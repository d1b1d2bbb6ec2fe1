"""Recall by keyword and by reference, through the real store."""

import json
import re
from contextlib import closing
from datetime import datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from otto.core.errors import ToolError
from otto.core.messages import Message, Text, ToolCall, dump_message
from otto.core.tools import ToolContext
from otto.runtime.runtime import AgentRuntime
from otto.search.recall.references import references_in
from otto.sessions.importing import read_export
from tests.support.vendor import Call, Say

NOTHING = "Nothing matches. Try other words, or grep the file that a clamped result names."


@pytest.fixture
async def runtime(world):
    runtime = AgentRuntime(world.env | {"OTTO_EMBEDDER": "off"})
    yield runtime
    await runtime.close()


@pytest.fixture
def log(runtime):
    with closing(runtime.store.create()) as log:
        yield log


def say(log, *texts, workspace="/here", at=None):
    for text in texts:
        log.append("prompt", {"text": text, "workspace": workspace}, at=at)


def reply(log, *blocks):
    log.append("reply", {"message": dump_message(Message("assistant", blocks, "model"))})


def ran(log, name, argument, text):
    call = {"id": "1", "name": name, "target": argument}
    log.append("tool_started", call | {"arguments": {"argument": argument}})
    log.append("tool_result", call | {"ok": True, "text": text})


def chatter(log, count=60, **keywords):
    say(log, *(f"Item {n} is ordinary, and goes on for a while. " * 4 for n in range(count)), **keywords)


async def use(runtime, log, query, limit=48_000, **arguments):
    context = ToolContext(print, lambda file: None, limit)
    return (await runtime.recall_service.tool(log).run({"query": query, **arguments}, context)).text


async def test_a_hit_comes_first_with_its_neighbours_speakers_and_date(runtime, log):
    chatter(log, at=datetime(2025, 3, 1, 12).timestamp())
    say(log, "Hello.", "Which ports are open?", at=datetime(2025, 3, 4, 12).timestamp())
    say(log, "8443", at=datetime(2025, 3, 4, 12).timestamp())
    text = await runtime.recall_service.recall(log, "port")
    assert text == "[2025-03-04]\n#61 user: Hello.\n#62 user: Which ports are open?\n#63 user: 8443"


async def test_replies_calls_and_results_are_all_found(runtime, log):
    say(log, "Go.")
    reply(log, Text("I chose the walrus."))
    ran(log, "execute_bash", "feed narwhal", "one pelican fed")
    assert "#2 you: I chose the walrus." in await runtime.recall_service.recall(log, "walrus")
    assert "#3 call: execute_bash\nfeed narwhal" in await runtime.recall_service.recall(log, "narwhal")
    assert "#4 execute_bash feed narwhal: one pelican fed" in await runtime.recall_service.recall(
        log, "pelican"
    )


async def test_a_month_that_the_query_names_wins_a_tie(runtime, log):
    for month in (4, 5, 6):
        say(log, f"We deployed build {month}.", at=datetime(2025, month, 9).timestamp())
    for query in ("what was deployed in May?", "deployed 2025-05"):
        assert (
            await runtime.recall_service.recall(log, query, 50)
            == "[2025-05-09]\n#2 user: We deployed build 5."
        )


async def test_an_excerpt_from_deep_in_a_result_opens_at_that_place(runtime, log):
    say(log, "Go.")
    lines = [f"行 line {n}: {'pelican' if n == 3000 else 'fine'}" for n in range(5000)]
    ran(log, "read_file", "big.log", "\n".join(lines))
    text = await runtime.recall_service.recall(log, "pelican", 900)
    reference, excerpt = re.search(r"(#3\+\d+) read_file big.log: (.*)…", text, re.DOTALL).groups()
    assert "行 line 3000: pelican" in excerpt
    assert f"big.log: {excerpt}" in await runtime.recall_service.recall(log, reference)


async def test_recalls_own_calls_and_results_are_not_searched(runtime, log):
    say(log, "Go.")
    ran(log, "recall_memory", "pelican", "the pelican again")
    assert await runtime.recall_service.recall(log, "pelican") == NOTHING


async def test_repeated_output_is_shown_once(runtime, log):
    say(log, "Go.")
    for _ in range(5):
        ran(log, "read_file", "a.txt", "the pelican is here")
    assert (await runtime.recall_service.recall(log, "pelican")).count("pelican") == 1


async def test_a_fork_finds_what_it_inherited_and_not_what_came_after(runtime, log):
    say(log, "walrus")
    with closing(runtime.store.open(runtime.store.fork(log.id))) as fork:
        say(log, "narwhal")
        say(fork, "pelican")
        text = await runtime.recall_service.recall(fork, "walrus narwhal pelican")
    assert text.splitlines()[1:] == ["#1 user: walrus", "#2 user: pelican"]


async def test_a_rewound_branch_is_forgotten(runtime, log):
    say(log, "walrus", "narwhal")
    assert "narwhal" in await runtime.recall_service.recall(log, "narwhal")
    log.rewind(1)
    say(log, "pelican")
    assert await runtime.recall_service.recall(log, "narwhal") == NOTHING
    assert "#2 user: pelican" in await runtime.recall_service.recall(log, "pelican")


async def test_imported_turns_are_found_with_their_date(runtime, tmp_path):
    about = {"created_at": datetime(2025, 3, 4, 12).astimezone().isoformat()}
    turns = ["you: Name a bird.", "otto: The pelican."]
    (file := tmp_path / "old.json").write_text(json.dumps({"version": 1, "session": about, "pending": turns}))
    with closing(runtime.store.open(runtime.store.add(read_export(file)))) as log:
        text = await runtime.recall_service.recall(log, "pelican")
    assert text == "[2025-03-04]\n#1 user: Name a bird.\n#2 you: The pelican."


async def test_other_sessions_are_searched_on_request_and_only_in_this_workspace(runtime, log):
    with closing(runtime.store.create()) as near, closing(runtime.store.create()) as far:
        say(near, "Hello.", "pelican near")
        say(far, "pelican far", workspace="/there")
    say(log, "Go.")
    assert await use(runtime, log, "pelican") == NOTHING
    text = await use(runtime, log, "pelican", other_sessions=True)
    assert f"{near.id[:8]}#2 user: pelican near" in text
    assert "far" not in text
    assert (await use(runtime, log, f"{near.id[:8]}#2")).endswith("pelican near")
    with pytest.raises(ToolError, match="one session of this workspace"):
        await use(runtime, log, f"{far.id[:8]}#1")


async def test_the_budget_shrinks_mid_task_and_on_a_small_window(runtime, log):
    say(log, *(f"Pelican {n} – größer. " * 12 for n in range(100)))
    ran(log, "recall_memory", "x", "y")
    assert 10_000 < len(await use(runtime, log, "pelican")) <= 10_400
    assert 2500 < len((await use(runtime, log, "pelican", limit=3000)).encode()) <= 3000
    ran(log, "read_file", "x", "y")
    assert 5500 < len(await use(runtime, log, "pelican")) <= 6000


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("数据库端口是五四三二", "端口是什么"),
        ("Le café est fermé", "CAFE"),
        ("पासवर्ड बदल दिया", "पासवर्ड"),
        ("see otto/tools/base_class.py", "base_class.py"),
        ("to be or not", "OR NOT"),
        ("the pelican", 'text: NEAR("pelican* ^ -'),
        ("fixed in #4711", "what about #4711?"),
    ],
)
async def test_any_script_and_any_punctuation_is_searched_as_text(runtime, log, said, query):
    say(log, said)
    assert (await runtime.recall_service.recall(log, query)).endswith(said)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.text() | st.text('#0123+-, "*(\0\ud800item'), st.integers(0, 2000))
async def test_no_query_fails_or_exceeds_its_budget(runtime, log, query, budget):
    if not log.entries:
        chatter(log, 20)
    assert len(await runtime.recall_service.recall(log, query, budget)) <= budget


@pytest.mark.parametrize(
    ("query", "meant"),
    [
        ("#57", "#57"),
        ("#12–18", "#12-18"),
        (' "#12-#18" ', "#12-18"),
        ("[#12, #14-18]", "#12 #14-18"),
        ("#12, 14 #9 - 7", "#12 #14 #7-9"),
        ("0123abcd#5+700-9", "0123abcd#5+700-9"),
        ("57", ""),
        ("#57 port", ""),
        ("#" + "9" * 5000, ""),
    ],
    ids=lambda text: text[:20],
)
def test_only_a_query_made_of_references_is_opened(query, meant):
    assert " ".join(map(str, references_in(query))) == meant


async def test_following_the_pages_of_a_range_gives_all_of_it(runtime, log):
    texts = ["é€𝄞" * 1500, "α", "βγ" * 2000, "skipped", "δ" * 900]
    say(log, *texts)
    query, read = "#1-3, #5", ""
    while query:
        page = await use(runtime, log, query, limit=1000)
        assert len(page.encode()) <= 1000
        query = (more := re.search(r'\[more: recall_memory "(.*)"\]$', page)) and more[1]
        read += "".join(re.findall(r"user: (.*)", page))
    assert read == "".join(texts).replace("skipped", "")


async def test_a_call_that_never_ran_can_still_be_opened(runtime, log):
    say(log, "Go.")
    reply(log, ToolCall("7", "write_file", {"content": "pelican"}))
    assert 'write_file {"content": "pelican"}' in await runtime.recall_service.recall(log, "#2")


@pytest.mark.parametrize(("query", "advice"), [("#2", "has entries #1-1"), ("#0", "#1-1"), (" ", "is empty")])
async def test_a_bad_query_is_told_what_would_work(runtime, log, query, advice):
    say(log, "Go.")
    with pytest.raises(ToolError, match=advice):
        await use(runtime, log, query)


async def test_a_model_can_recall_with_no_workspace_and_in_plan_mode(world):
    world.env["OTTO_EMBEDDER"] = "off"
    world.connect().vendor.script(Say(calls=[Call("recall_memory", {"query": "port"})]), Say("8443"))
    await world.turn("The port is 8443.", workspace=None, permissions="plan")
    assert "#1 user: The port is 8443." in world.vendor.requests[-1].results[0]
