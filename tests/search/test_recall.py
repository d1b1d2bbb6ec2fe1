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

NO_MATCH = "Nothing matches. Try other words, or grep the file that a clamped result names."


@pytest.fixture
async def runtime(world):
    runtime = AgentRuntime(world.env | {"OTTO_EMBEDDER": "off"})
    yield runtime
    await runtime.close()


@pytest.fixture
def log(runtime):
    with closing(runtime.store.create()) as log:
        yield log


def add_prompts(log, *texts, workspace="/here", at=None):
    for text in texts:
        log.append("prompt", {"text": text, "workspace": workspace}, at=at)


def add_reply(log, *blocks):
    log.append("reply", {"message": dump_message(Message("assistant", blocks, "model"))})


def add_tool_call(log, name, argument, text):
    call = {"id": "1", "name": name, "target": argument}
    log.append("tool_started", call | {"arguments": {"argument": argument}})
    log.append("tool_result", call | {"ok": True, "text": text})


def add_filler(log, count=60, **keywords):
    """Add prompts that match no query, to make the log long."""
    add_prompts(
        log, *(f"Item {n} is ordinary, and goes on for a while. " * 4 for n in range(count)), **keywords
    )


async def run_recall_tool(runtime, log, query, limit=48_000, **arguments):
    context = ToolContext(print, lambda file: None, limit)
    return (await runtime.recall_service.tool(log).run({"query": query, **arguments}, context)).text


async def test_a_hit_comes_first_with_its_neighbours_speakers_and_date(runtime, log):
    add_filler(log, at=datetime(2025, 3, 1, 12).timestamp())
    add_prompts(log, "Hello.", "Which ports are open?", at=datetime(2025, 3, 4, 12).timestamp())
    add_prompts(log, "8443", at=datetime(2025, 3, 4, 12).timestamp())
    text = await runtime.recall_service.recall(log, "port")
    assert text == "[2025-03-04]\n#61 user: Hello.\n#62 user: Which ports are open?\n#63 user: 8443"


async def test_replies_calls_and_results_are_all_found(runtime, log):
    add_prompts(log, "Go.")
    add_reply(log, Text("I chose the walrus."))
    add_tool_call(log, "execute_bash", "feed narwhal", "one pelican fed")
    assert "#2 you: I chose the walrus." in await runtime.recall_service.recall(log, "walrus")
    assert "#3 call: execute_bash\nfeed narwhal" in await runtime.recall_service.recall(log, "narwhal")
    assert "#4 execute_bash feed narwhal: one pelican fed" in await runtime.recall_service.recall(
        log, "pelican"
    )


async def test_a_month_that_the_query_names_wins_a_tie(runtime, log):
    for month in (4, 5, 6):
        add_prompts(log, f"We deployed build {month}.", at=datetime(2025, month, 9).timestamp())
    for query in ("what was deployed in May?", "deployed 2025-05"):
        assert (
            await runtime.recall_service.recall(log, query, 50)
            == "[2025-05-09]\n#2 user: We deployed build 5."
        )


async def test_the_reference_of_an_excerpt_opens_a_long_result_at_that_offset(runtime, log):
    add_prompts(log, "Go.")
    lines = [f"行 line {n}: {'pelican' if n == 3000 else 'fine'}" for n in range(5000)]
    add_tool_call(log, "read_file", "big.log", "\n".join(lines))
    text = await runtime.recall_service.recall(log, "pelican", 900)
    reference, excerpt = re.search(r"(#3\+\d+) read_file big.log: (.*)…", text, re.DOTALL).groups()
    assert "行 line 3000: pelican" in excerpt
    assert f"big.log: {excerpt}" in await runtime.recall_service.recall(log, reference)


async def test_recalls_own_calls_and_results_are_not_searched(runtime, log):
    add_prompts(log, "Go.")
    add_tool_call(log, "recall_memory", "pelican", "the pelican again")
    assert await runtime.recall_service.recall(log, "pelican") == NO_MATCH


async def test_repeated_output_is_shown_once(runtime, log):
    add_prompts(log, "Go.")
    for _ in range(5):
        add_tool_call(log, "read_file", "a.txt", "the pelican is here")
    assert (await runtime.recall_service.recall(log, "pelican")).count("pelican") == 1


async def test_a_fork_finds_what_it_inherited_and_not_what_came_after(runtime, log):
    add_prompts(log, "walrus")
    with closing(runtime.store.open(runtime.store.fork(log.id))) as fork:
        add_prompts(log, "narwhal")
        add_prompts(fork, "pelican")
        text = await runtime.recall_service.recall(fork, "walrus narwhal pelican")
    assert text.splitlines()[1:] == ["#1 user: walrus", "#2 user: pelican"]


async def test_a_rewound_branch_is_forgotten(runtime, log):
    add_prompts(log, "walrus", "narwhal")
    assert "narwhal" in await runtime.recall_service.recall(log, "narwhal")
    log.rewind(1)
    add_prompts(log, "pelican")
    assert await runtime.recall_service.recall(log, "narwhal") == NO_MATCH
    assert "#2 user: pelican" in await runtime.recall_service.recall(log, "pelican")


async def test_imported_turns_are_found_with_their_date(runtime, tmp_path):
    about = {"created_at": datetime(2025, 3, 4, 12).astimezone().isoformat()}
    turns = ["you: Name a bird.", "otto: The pelican."]
    file = tmp_path / "old.json"
    file.write_text(json.dumps({"version": 1, "session": about, "pending": turns}))
    with closing(runtime.store.open(runtime.store.add(read_export(file)))) as log:
        text = await runtime.recall_service.recall(log, "pelican")
    assert text == "[2025-03-04]\n#1 user: Name a bird.\n#2 you: The pelican."


async def test_other_sessions_are_searched_on_request_and_only_in_this_workspace(runtime, log):
    with closing(runtime.store.create()) as near, closing(runtime.store.create()) as far:
        add_prompts(near, "Hello.", "pelican near")
        add_prompts(far, "pelican far", workspace="/there")
    add_prompts(log, "Go.")
    assert await run_recall_tool(runtime, log, "pelican") == NO_MATCH
    text = await run_recall_tool(runtime, log, "pelican", other_sessions=True)
    assert f"{near.id[:8]}#2 user: pelican near" in text
    assert "far" not in text
    assert (await run_recall_tool(runtime, log, f"{near.id[:8]}#2")).endswith("pelican near")
    with pytest.raises(ToolError, match="one session of this workspace"):
        await run_recall_tool(runtime, log, f"{far.id[:8]}#1")


async def test_the_budget_shrinks_mid_task_and_on_a_small_window(runtime, log):
    add_prompts(log, *(f"Pelican {n} – größer. " * 12 for n in range(100)))
    add_tool_call(log, "recall_memory", "x", "y")
    assert 10_000 < len(await run_recall_tool(runtime, log, "pelican")) <= 10_400
    assert 2500 < len((await run_recall_tool(runtime, log, "pelican", limit=3000)).encode()) <= 3000
    add_tool_call(log, "read_file", "x", "y")
    assert 5500 < len(await run_recall_tool(runtime, log, "pelican")) <= 6000


@pytest.mark.parametrize(
    ("stored_text", "query"),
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
async def test_any_language_and_any_punctuation_is_searched_as_plain_text(runtime, log, stored_text, query):
    add_prompts(log, stored_text)
    assert (await runtime.recall_service.recall(log, query)).endswith(stored_text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.text() | st.text('#0123+-, "*(\0\ud800item'), st.integers(0, 2000))
async def test_no_query_fails_or_exceeds_its_budget(runtime, log, query, budget):
    if not log.entries:
        add_filler(log, 20)
    assert len(await runtime.recall_service.recall(log, query, budget)) <= budget


@pytest.mark.parametrize(
    ("query", "expected"),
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
def test_only_a_query_made_of_references_is_opened(query, expected):
    assert " ".join(map(str, references_in(query))) == expected


async def test_following_the_pages_of_a_range_gives_all_of_it(runtime, log):
    texts = ["é€𝄞" * 1500, "α", "βγ" * 2000, "skipped", "δ" * 900]
    add_prompts(log, *texts)
    query = "#1-3, #5"
    read = ""
    while query:
        page = await run_recall_tool(runtime, log, query, limit=1000)
        assert len(page.encode()) <= 1000
        more = re.search(r'\[more: recall_memory "(.*)"\]$', page)
        query = more[1] if more else None
        read += "".join(re.findall(r"user: (.*)", page))
    assert read == "".join(texts).replace("skipped", "")


async def test_a_call_that_never_ran_can_still_be_opened(runtime, log):
    add_prompts(log, "Go.")
    add_reply(log, ToolCall("7", "write_file", {"content": "pelican"}))
    assert 'write_file {"content": "pelican"}' in await runtime.recall_service.recall(log, "#2")


@pytest.mark.parametrize(("query", "advice"), [("#2", "has entries #1-1"), ("#0", "#1-1"), (" ", "is empty")])
async def test_a_bad_query_gets_an_error_that_says_what_would_work(runtime, log, query, advice):
    add_prompts(log, "Go.")
    with pytest.raises(ToolError, match=advice):
        await run_recall_tool(runtime, log, query)


async def test_a_model_can_recall_with_no_workspace_and_in_plan_mode(world):
    world.env["OTTO_EMBEDDER"] = "off"
    world.connect().vendor.script(Say(calls=[Call("recall_memory", {"query": "port"})]), Say("8443"))
    await world.turn("The port is 8443.", workspace=None, permissions="plan")
    assert "#1 user: The port is 8443." in world.vendor.requests[-1].results[0]
