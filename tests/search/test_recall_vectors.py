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
from tests.search.test_recall import NOTHING, chatter, say
from tests.setup.fake_servers import Site
from tests.support.embedder import copy_embedder
from tests.support.needs import missing
from tests.support.vendor import Fail, Say, Silence
from tests.support.waiting import until
from tests.support.world import KEY, Events

ONNX = pytest.mark.skipif(sys.version_info >= (3, 15), reason="onnxruntime has no build for this Python")

COMPACTED = {"type": "compaction"}


@pytest.fixture(autouse=True)
def pets_are_dogs(world):
    world.vendor.vector = lambda text: [1.0, 0.0] if "pet" in text or "dog" in text else [0.0, 1.0]


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A busy machine must not look like a stuck embedder."""
    monkeypatch.setattr("otto.search.embedding.QUERY_SECONDS", 30)


@asynccontextmanager
async def opened(world, embedder="openai:small", session=None):
    events = Events()
    environ = world.connect("responses").env | {"OTTO_EMBEDDER": embedder, "OTTO_RETRY_SECONDS": "0"}
    runtime = AgentRuntime(environ, events.append)
    try:
        with closing(runtime.store.open(session) if session else runtime.store.create()) as log:
            yield runtime, log, events
    finally:
        await runtime.close()


def embedded(world):
    return [text for seen in world.vendor.embeddings for text in seen.inputs]


def spaces(world):
    with closing(sqlite3.connect(world.home / "otto.db")) as db:
        return dict(db.execute("SELECT model, count(*) FROM vectors GROUP BY model"))


def hub(content):
    listing = [{"type": "file", "path": path, "size": len(content), "oid": path} for path in FILES]
    pages = {f"/{REPOSITORY}/resolve/main/{path}": content for path in FILES}
    return Site(pages | {f"/api/models/{REPOSITORY}/tree/main?recursive=true&expand=false": listing})


@pytest.mark.parametrize("embedder", ["openai:small", "gemini:small"])
async def test_an_endpoint_finds_by_meaning_and_is_in_the_ledger(world, embedder):
    async with opened(world, embedder) as (runtime, log, events):
        say(log, "Rex is my dog.", " ")
        chatter(log)
        await runtime.recall_service.index(log)
        assert "Rex is my dog." in await runtime.recall_service.recall(log, "pet", 100)
        (total,) = runtime.gateway.ledger.totals_by("seat", log.id)
    assert (total.name, total.requests) == ("embed", len(world.vendor.embeddings))
    assert events == []


async def test_indexing_starts_at_the_first_compaction_and_keeps_up(world):
    async with opened(world) as (runtime, log, _):
        say(log, "first")
        runtime.recall_service.observe(log, {"type": "prompt"})
        assert asyncio.all_tasks() == {asyncio.current_task()}
        runtime.recall_service.observe(log, COMPACTED)
        await until(lambda: "first" in embedded(world))
        say(log, "second")
        runtime.recall_service.observe(log, {"type": "prompt"})
        await until(lambda: list(spaces(world).values()) == [2])


async def test_vectors_are_reused_by_their_own_model_and_by_no_other(world):
    async with opened(world) as (runtime, log, _):
        say(log, "Rex is my dog.", "It rains.")
        await runtime.recall_service.index(log)
    async with opened(world, session=log.id) as (runtime, log, _):
        await runtime.recall_service.index(log)
    assert embedded(world).count("It rains.") == 1
    world.vendor.vector = lambda text: [0.0, 1.0] if "pet" in text or "dog" in text else [1.0, 0.0]
    async with opened(world, "openai:mirrored", log.id) as (runtime, log, _):
        await runtime.recall_service.index(log)
        assert (await runtime.recall_service.recall(log, "pet", 40)).endswith("Rex is my dog.")
    assert {name.partition("@")[0]: n for name, n in spaces(world).items()} == {
        "openai:small": 2,
        "openai:mirrored": 2,
    }


async def test_a_half_built_index_serves_both_kinds_of_hit_and_closes_mid_batch(world, monkeypatch):
    monkeypatch.setattr(log_embedder, "WAIT_SECONDS", 0)
    world.vendor.embed = lambda seen: Silence() if "The pelican left." in seen.inputs else None
    async with opened(world) as (runtime, log, events):
        say(log, "The pelican left.")
        chatter(log)
        say(log, "Rex is my dog.")
        runtime.recall_service.observe(log, COMPACTED)
        await until(lambda: "The pelican left." in embedded(world))
        assert "The pelican left." in await runtime.recall_service.recall(log, "pelican", 100)
        assert "Rex is my dog." in await runtime.recall_service.recall(log, "pet", 100)
    assert events == []


async def test_a_passing_failure_is_tried_again(world):
    failures = [Fail(503), Fail(429)]
    world.vendor.embed = lambda seen: failures.pop() if failures else None
    async with opened(world) as (runtime, log, events):
        say(log, "Rex is my dog.")
        await runtime.recall_service.index(log)
        assert "Rex" in await runtime.recall_service.recall(log, "pet")
        assert runtime.gateway.ledger.total().failed == 2
    assert events == []


async def test_keys_never_reach_the_embedder_or_the_result(world):
    async with opened(world) as (runtime, log, _):
        say(log, f"My key is {KEY}")
        await runtime.recall_service.index(log)
        assert (await runtime.recall_service.recall(log, f"key {KEY}")).endswith("My key is [secret]")
    assert "My key is [secret]" in embedded(world)
    assert KEY not in "".join(embedded(world))


async def only_notice(world, embedder):
    async with opened(world, embedder) as (runtime, log, events):
        say(log, "Rex is my dog.")
        for _ in range(2):
            runtime.recall_service.observe(log, COMPACTED)
            await runtime.recall_service.index(log)
            assert "Rex" in await runtime.recall_service.recall(log, "dog")
            assert await runtime.recall_service.recall(log, "pet") == NOTHING
    (warning,) = events.of("warning")
    return warning["text"], events


@pytest.mark.parametrize(
    ("embedder", "cause"),
    [
        pytest.param("local", "HF_ENDPOINT", marks=ONNX),
        ("nowhere:small", "NOWHERE_BASE_URL"),
        ("anthropic:small", "no embeddings"),
        ("openai:small", "OPENAI_API_KEY"),
    ],
)
async def test_a_missing_embedder_means_keywords_and_one_notice(world, embedder, cause):
    world.vendor.key = "another key"
    assert cause in (await only_notice(world, embedder))[0]


async def test_missing_libraries_are_named_before_anything_is_fetched(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert "`recall` extra" in (await only_notice(world, "local"))[0]


async def test_vectors_that_change_size_are_not_compared(world):
    world.vendor.vector = lambda text: [1.0] * len(text)
    assert "changed in size" in (await only_notice(world, "openai:small"))[0]
    assert spaces(world) == {}


@ONNX
async def test_the_download_shows_progress_and_a_broken_model_is_named(world):
    with hub(b"not a model") as site:
        world.env["HF_ENDPOINT"] = site.url
        notice, events = await only_notice(world, "local")
    assert str(world.home / "models") in notice
    assert events.of("model_progress")[-1]["done"] == 2 * len(b"not a model")


@ONNX
async def test_a_stuck_download_holds_up_neither_recall_nor_closing(world, monkeypatch):
    monkeypatch.setattr(log_embedder, "WAIT_SECONDS", 0.01)
    with hub(b"") as site:
        site.answer = lambda request: request.rfile.read(1)
        world.env["HF_ENDPOINT"] = site.url
        async with opened(world, "local") as (runtime, log, events):
            say(log, "Rex is my dog.")
            runtime.recall_service.observe(log, COMPACTED)
            await until(lambda: site.seen)
            assert "Rex" in await runtime.recall_service.recall(log, "dog")
    assert events == []


@pytest.mark.slow
async def test_the_real_embedder_finds_a_paraphrase(world):
    if not (fetched := os.environ.get("OTTO_TEST_EMBEDDER")):
        missing("OTTO_TEST_EMBEDDER does not name an Otto home that holds the embedder")
    copy_embedder(Home.locate({"OTTO_HOME": fetched}), Home.locate(world.env))
    async with opened(world, "local") as (runtime, log, events):
        say(log, "I am allergic to peanuts.", "The build is green.", "word " * 2000)
        chatter(log, 10)
        await runtime.recall_service.index(log)
        assert "peanuts" in await runtime.recall_service.recall(log, "Which food must be avoided?", 100)
    assert events == []


@pytest.mark.slow
def test_a_plain_run_loads_and_fetches_nothing_for_recall(world):
    world.connect().vendor.script(Say("Hello."))
    with hub(b"") as site:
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
