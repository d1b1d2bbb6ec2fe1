"""Recall by meaning: the embedders, their failures and the background index."""

import asyncio
import os
import sqlite3
import sys
from contextlib import asynccontextmanager, closing

import pytest

from otto.config.home import Home
from otto.core.errors import ConfigError
from otto.runtime.runtime import AgentRuntime
from otto.search.local_embedder import FILES, REPOSITORY
from otto.search.recall import log_embedder
from tests.search.test_recall import NO_MATCH, add_filler, add_prompts
from tests.setup.fake_servers import Site
from tests.support.embedder import copy_embedder
from tests.support.needs import missing
from tests.support.vendor import Fail, Say, Silence
from tests.support.waiting import until
from tests.support.world import KEY, Events

needs_onnx = pytest.mark.skipif(
    sys.version_info >= (3, 15), reason="onnxruntime has no build for this Python"
)

COMPACTION_EVENT = {"type": "compaction"}


@pytest.fixture(autouse=True)
def pets_are_dogs(world):
    """Give "pet" and "dog" the same vector, so that only a search by meaning connects them."""
    world.vendor.vector = lambda text: [1.0, 0.0] if "pet" in text or "dog" in text else [0.0, 1.0]


@pytest.fixture(autouse=True)
def long_query_timeout(monkeypatch):
    """Raise the time limit, so that a busy machine isn't mistaken for a stuck embedder."""
    monkeypatch.setattr("otto.search.embedding.QUERY_SECONDS", 30)


@asynccontextmanager
async def open_log(world, embedder="openai:small", session=None):
    """Yield a runtime with this embedder, a session's log, and the events that the runtime announces."""
    events = Events()
    environ = world.connect("responses").env | {"OTTO_EMBEDDER": embedder, "OTTO_RETRY_SECONDS": "0"}
    runtime = AgentRuntime(environ, events.append)
    try:
        with closing(runtime.store.open(session) if session else runtime.store.create()) as log:
            yield runtime, log, events
    finally:
        await runtime.close()


def embedded_texts(world):
    return [text for request in world.vendor.embeddings for text in request.inputs]


def vector_counts_by_model(world):
    with closing(sqlite3.connect(world.home / "otto.db")) as db:
        return dict(db.execute("SELECT model, count(*) FROM vectors GROUP BY model"))


def fake_hugging_face(content):
    """A server on which each of the local embedder's files has this content."""
    listing = [{"type": "file", "path": path, "size": len(content), "oid": path} for path in FILES]
    pages = {f"/{REPOSITORY}/resolve/main/{path}": content for path in FILES}
    return Site(pages | {f"/api/models/{REPOSITORY}/tree/main?recursive=true&expand=false": listing})


@pytest.mark.parametrize("embedder", ["openai:small", "gemini:small"])
async def test_an_endpoint_finds_by_meaning_and_is_in_the_ledger(world, embedder):
    async with open_log(world, embedder) as (runtime, log, events):
        add_prompts(log, "Rex is my dog.", " ")
        add_filler(log)
        await runtime.recall_service.index(log)
        assert "Rex is my dog." in await runtime.recall_service.recall(log, "pet", 100)
        (total,) = runtime.gateway.ledger.totals_by("seat", log.id)
    assert (total.name, total.requests) == ("embed", len(world.vendor.embeddings))
    assert events == []


async def test_indexing_starts_at_the_first_compaction_and_keeps_up(world):
    async with open_log(world) as (runtime, log, _):
        add_prompts(log, "first")
        runtime.recall_service.observe(log, {"type": "prompt"})
        assert asyncio.all_tasks() == {asyncio.current_task()}
        runtime.recall_service.observe(log, COMPACTION_EVENT)
        await until(lambda: "first" in embedded_texts(world))
        add_prompts(log, "second")
        runtime.recall_service.observe(log, {"type": "prompt"})
        await until(lambda: list(vector_counts_by_model(world).values()) == [2])


async def test_vectors_are_reused_by_their_own_model_and_by_no_other(world):
    async with open_log(world) as (runtime, log, _):
        add_prompts(log, "Rex is my dog.", "It rains.")
        await runtime.recall_service.index(log)
    async with open_log(world, session=log.id) as (runtime, log, _):
        await runtime.recall_service.index(log)
    assert embedded_texts(world).count("It rains.") == 1
    world.vendor.vector = lambda text: [0.0, 1.0] if "pet" in text or "dog" in text else [1.0, 0.0]
    async with open_log(world, "openai:mirrored", log.id) as (runtime, log, _):
        await runtime.recall_service.index(log)
        assert (await runtime.recall_service.recall(log, "pet", 40)).endswith("Rex is my dog.")
    assert {name.partition("@")[0]: n for name, n in vector_counts_by_model(world).items()} == {
        "openai:small": 2,
        "openai:mirrored": 2,
    }


async def test_a_half_built_index_gives_keyword_and_vector_hits_and_can_be_closed(world, monkeypatch):
    monkeypatch.setattr(log_embedder, "WAIT_SECONDS", 0)
    world.vendor.embed = lambda request: Silence() if "The pelican left." in request.inputs else None
    async with open_log(world) as (runtime, log, events):
        add_prompts(log, "The pelican left.")
        add_filler(log)
        add_prompts(log, "Rex is my dog.")
        runtime.recall_service.observe(log, COMPACTION_EVENT)
        await until(lambda: "The pelican left." in embedded_texts(world))
        assert "The pelican left." in await runtime.recall_service.recall(log, "pelican", 100)
        assert "Rex is my dog." in await runtime.recall_service.recall(log, "pet", 100)
    assert events == []


async def test_a_transient_failure_is_retried(world):
    failures = [Fail(503), Fail(429)]
    world.vendor.embed = lambda request: failures.pop() if failures else None
    async with open_log(world) as (runtime, log, events):
        add_prompts(log, "Rex is my dog.")
        await runtime.recall_service.index(log)
        assert "Rex" in await runtime.recall_service.recall(log, "pet")
        assert runtime.gateway.ledger.total().failed == 2
    assert events == []


async def test_keys_never_reach_the_embedder_or_the_result(world):
    async with open_log(world) as (runtime, log, _):
        add_prompts(log, f"My key is {KEY}")
        await runtime.recall_service.index(log)
        assert (await runtime.recall_service.recall(log, f"key {KEY}")).endswith("My key is [secret]")
    assert "My key is [secret]" in embedded_texts(world)
    assert KEY not in "".join(embedded_texts(world))


async def recall_without_vectors(world, embedder):
    """Check that recall falls back to keywords with one warning. Returns its text, and all the events."""
    async with open_log(world, embedder) as (runtime, log, events):
        add_prompts(log, "Rex is my dog.")
        for _ in range(2):
            runtime.recall_service.observe(log, COMPACTION_EVENT)
            await runtime.recall_service.index(log)
            assert "Rex" in await runtime.recall_service.recall(log, "dog")
            assert await runtime.recall_service.recall(log, "pet") == NO_MATCH
    (warning,) = events.of("warning")
    return warning["text"], events


@pytest.mark.parametrize(
    ("embedder", "cause"),
    [
        pytest.param("local", "HF_ENDPOINT", marks=needs_onnx),
        ("nowhere:small", "NOWHERE_BASE_URL"),
        ("anthropic:small", "no embeddings"),
        ("openai:small", "OPENAI_API_KEY"),
    ],
)
async def test_a_missing_embedder_falls_back_to_keywords_with_one_warning(world, embedder, cause):
    world.vendor.key = "another key"
    assert cause in (await recall_without_vectors(world, embedder))[0]


async def test_missing_libraries_are_named_before_anything_is_fetched(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert "`recall` extra" in (await recall_without_vectors(world, "local"))[0]


async def test_vectors_that_change_size_are_not_compared(world):
    world.vendor.vector = lambda text: [1.0] * len(text)
    assert "changed in size" in (await recall_without_vectors(world, "openai:small"))[0]
    assert vector_counts_by_model(world) == {}


@needs_onnx
async def test_the_download_shows_progress_and_a_broken_model_is_named(world):
    with fake_hugging_face(b"not a model") as site:
        world.env["HF_ENDPOINT"] = site.url
        notice, events = await recall_without_vectors(world, "local")
    assert str(world.home / "models") in notice
    assert events.of("model_progress")[-1]["done"] == 2 * len(b"not a model")


@needs_onnx
async def test_a_stuck_download_blocks_neither_recall_nor_closing(world, monkeypatch):
    monkeypatch.setattr(log_embedder, "WAIT_SECONDS", 0.01)
    with fake_hugging_face(b"") as site:
        site.answer = lambda request: request.rfile.read(1)
        world.env["HF_ENDPOINT"] = site.url
        async with open_log(world, "local") as (runtime, log, events):
            add_prompts(log, "Rex is my dog.")
            runtime.recall_service.observe(log, COMPACTION_EVENT)
            await until(lambda: site.seen)
            assert "Rex" in await runtime.recall_service.recall(log, "dog")
    assert events == []


@pytest.mark.slow
async def test_the_real_embedder_finds_a_paraphrase(world):
    fetched = os.environ.get("OTTO_TEST_EMBEDDER")
    if not fetched:
        missing("OTTO_TEST_EMBEDDER does not name an Otto home that holds the embedder")
    copy_embedder(Home.locate({"OTTO_HOME": fetched}), Home.locate(world.env))
    async with open_log(world, "local") as (runtime, log, events):
        add_prompts(log, "I am allergic to peanuts.", "The build is green.", "word " * 2000)
        add_filler(log, 10)
        await runtime.recall_service.index(log)
        assert "peanuts" in await runtime.recall_service.recall(log, "Which food must be avoided?", 100)
    assert events == []


@pytest.mark.slow
def test_a_plain_run_loads_and_fetches_nothing_for_recall(world):
    world.connect().vendor.script(Say("Hello."))
    with fake_hugging_face(b"") as site:
        world.env |= {"HF_ENDPOINT": site.url, "PYTHONPROFILEIMPORTTIME": "1"}
        done = world.run("run", "hi")
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "otto.runtime.recall" in modules
    assert not modules & {"numpy", "onnxruntime", "tokenizers"}
    assert site.seen == []


@pytest.mark.parametrize("value", ["minilm", "openai:", ":small"])
def test_an_embedder_that_names_no_model_is_refused(world, value):
    with pytest.raises(ConfigError, match="OTTO_EMBEDDER must be local, off or ENDPOINT:MODEL"):
        AgentRuntime(world.env | {"OTTO_EMBEDDER": value})
