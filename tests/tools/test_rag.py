"""The `rag` tool: keyword and semantic search over the workspace's files."""

import asyncio
import os
import random
from contextlib import asynccontextmanager

import pytest

from otto.code import host_files
from otto.config.home import Home
from otto.core.errors import ToolError
from otto.runtime.runtime import AgentRuntime
from otto.search.chunking import split_into_passages
from otto.search.files import file_embedder, file_search
from tests.code.code_tools import code_tools as code_tools
from tests.support.embedder import copy_embedder
from tests.support.needs import missing
from tests.support.world import KEY

NOTHING = "No matches. Try other words, or search_files."
FILLER = "".join(f"def filler{n}():\n    return {n} + {'1' * 200}\n\n" for n in range(5))


@asynccontextmanager
async def use_fake_embedder(code_tools, world, setting="openai:small"):
    world.vendor.vector = lambda text: [1.0, 0.0] if "pet" in text or "dog" in text else [0.0, 1.0]
    runtime = AgentRuntime(
        world.connect("responses").env | {"OTTO_EMBEDDER": setting, "OTTO_RETRY_SECONDS": "0"}
    )
    code_tools.settings, code_tools.embedder = runtime.config.settings, runtime.recall_service.embedder
    try:
        yield
    finally:
        await code_tools.kept.close()
        await runtime.close()


def embedded_texts(world):
    return [text for request in world.vendor.embeddings for text in request.inputs]


@pytest.mark.parametrize("name", ["parseHttpHeader", "parse_http_header", "ParseHTTPHeader"])
@pytest.mark.parametrize("query", ["where do we parse http headers?", "parseHttpHeader", "parse_http_header"])
async def test_a_name_matches_its_words_however_either_is_written(code_tools, name, query):
    code_tools.put(
        {"a.py": f"\ufeff{FILLER}def {name}():\n    pass\n".replace("\n", "\r\n"), "b.md": "A header."}
    )
    assert (await code_tools.rag(query)).startswith(f"a.py:16\ndef {name}():\n    pass\n")


async def test_a_query_has_no_special_characters_and_matches_any_script(code_tools):
    code_tools.put({"a.md": "retry NEAR the end", "b.md": "数据库连接池", "c.md": "Café"})
    for query, name in (('"retry* NEAR( -x: \0 \ud800', "a.md"), ("连接", "b.md"), ("cafe", "c.md")):
        assert (await code_tools.rag(query)).startswith(f"{name}:1\n")
    with pytest.raises(ToolError, match="no words"):
        await code_tools.rag(" ?! ")


async def test_edits_removals_and_new_ignore_rules_show_at_once(code_tools):
    code_tools.put({"a.md": "apple", "b.md": "berry", "c.md": "cherry"})
    assert await code_tools.rag("apple") == "a.md:1\napple"
    code_tools.put({"a.md": "lemon", ".gitignore": "c.md"})
    (code_tools.root / "b.md").unlink()
    assert await code_tools.rag("apple berry cherry") == NOTHING
    assert await code_tools.rag("lemon") == "a.md:1\nlemon"


async def test_a_new_session_reads_only_what_changed(code_tools, monkeypatch):
    monkeypatch.setattr(host_files, "is_fresh", lambda stamp, now: False)
    code_tools.put({"a.md": "apple", "b.md": "berry"})
    await code_tools.rag("apple")
    await code_tools.kept.close()
    code_tools.put({"b.md": "blackberry"})
    opened, read = [], host_files.read_file
    monkeypatch.setattr(host_files, "read_file", lambda path, limit: opened.append(path) or read(path, limit))
    assert await code_tools.rag("apple") == "a.md:1\napple"
    assert opened == [(code_tools.root / "b.md").as_posix()]


async def test_keys_and_generated_files_are_never_indexed(code_tools):
    names = ("keys/a.md", ".env", ".env.local", "tls.pem", "uv.lock", "a.min.js", "docs/a.md")
    code_tools.put(
        dict.fromkeys(names[:-1], "zebra hidden")
        | {names[-1]: "zebra", "a.dat": "zebra\0", "b.js": "zebra;" * 2000}
    )
    assert (
        await code_tools.rag("zebra")
        == "docs/a.md:1\nzebra\n\n[Skipped 2 files as binary, minified, unreadable or too large.]"
    )
    for path, error_text in ((".env", "not indexed"), ("keys", "credentials"), ("..", "outside")):
        with pytest.raises(ToolError, match=error_text):
            await code_tools.rag("zebra", path=path)
    await code_tools.kept.close()
    assert not any(b"hidden" in file.read_bytes() for file in code_tools.cache.rglob("*.db*"))


async def test_a_path_narrows_the_search(code_tools):
    code_tools.put({"a/x.md": "zebra one", "b/x.md": "zebra two", "tests/x.md": "zebra six"})
    assert (await code_tools.rag("zebra")).endswith("tests/x.md:1\nzebra six")
    assert (
        await code_tools.rag("zebra", path="b")
        == await code_tools.rag("zebra", path="b/x.md")
        == "b/x.md:1\nzebra two"
    )


async def test_a_search_answers_before_indexing_ends_and_shows_nothing_stale(code_tools, monkeypatch):
    code_tools.put({"a.md": "apple"})
    await code_tools.rag("apple")
    code_tools.put({"a.md": "lemon", "b.md": "apple"})
    with monkeypatch.context() as patch:
        patch.setattr(file_search, "WAIT_SECONDS", 0)
        patch.setattr(host_files.HostFiles, "read", lambda self, paths: asyncio.Event().wait())
        assert (await code_tools.rag("apple")).startswith(f"{NOTHING}\n[Not indexed yet: 2 of 2 files.")
    assert await code_tools.rag("apple") == "b.md:1\napple"


async def test_a_full_index_says_so_and_results_fit_their_limit(code_tools, monkeypatch):
    monkeypatch.setattr(file_search, "MAX_CHARS", 100)
    code_tools.put({f"{n}.md": f"zebra {n} " * 30 for n in range(30)})
    code_tools.limit = 1500
    text = await code_tools.rag("zebra")
    assert "zebra" in text and "leaves out 6 of 30 files" in text and len(text) <= 1500


@pytest.mark.parametrize("start", [0, 4096, 5 * 4096, 9 * 4096])
async def test_a_damaged_index_is_built_again(code_tools, monkeypatch, start):
    monkeypatch.setattr(host_files, "is_fresh", lambda stamp, now: False)
    code_tools.put({"a.md": "apple"})
    await code_tools.rag("apple")
    await code_tools.kept.close()
    (file,) = code_tools.cache.rglob("*.db")
    file.write_bytes(file.read_bytes()[:start].ljust(file.stat().st_size, b"\x07"))
    assert await code_tools.rag("apple") == "a.md:1\napple"


def test_passages_keep_every_line_at_its_own_number():
    rng = random.Random(1)
    for _ in range(100):
        lines = [" " * rng.choice([0, 8]) + "x" * rng.choice([0, 0, 5, 90, 600]) for _ in range(40)]
        found = {
            n: line.rstrip()
            for first, text in split_into_passages("\n".join(lines))
            for n, line in enumerate(text.split("\n"), first)
        }
        assert {n: line for n, line in found.items() if line} == {
            n: s for n, s in enumerate(lines, 1) if s.strip()
        }


async def test_a_chosen_endpoint_finds_by_meaning_and_is_sent_each_passage_once_with_keys_masked(
    code_tools, world
):
    code_tools.put({"a.md": f"Rex is a dog. {KEY}", "b.py": FILLER})
    async with use_fake_embedder(code_tools, world):
        assert (await code_tools.rag("pet")).startswith("a.md:1\n")
        assert KEY not in "".join(embedded_texts(world))
        before = len(embedded_texts(world))
        code_tools.put({"b.py": "import os\n" + FILLER})
        await code_tools.rag("pet")
        assert [text[:14] for text in embedded_texts(world)[before:]] == ["b.py\nimport os", "pet"]


async def test_passages_past_the_limit_on_vectors_are_found_by_keyword(code_tools, world, monkeypatch):
    monkeypatch.setattr(file_embedder, "MAX_VECTORS", 2)
    code_tools.put({"b.py": FILLER})
    async with use_fake_embedder(code_tools, world):
        assert "2 of 5 passages by meaning" in await code_tools.rag("filler0")
        assert (await code_tools.rag("filler4")).startswith("b.py:13\n")


@pytest.mark.parametrize("setting", ["off", "local"])
async def test_no_text_is_sent_unless_the_setting_names_an_endpoint(code_tools, world, setting):
    code_tools.put({"a.md": "Rex is a dog."})
    async with use_fake_embedder(code_tools, world, setting):
        text = await code_tools.rag("dog")
    assert text.startswith("a.md:1\n") and not embedded_texts(world)
    # The local model can't be fetched here.
    assert ("keyword alone" in text) == (setting == "local")


async def test_the_local_model_finds_code_that_shares_no_word_with_the_query(code_tools, world):
    if not (folder := os.environ.get("OTTO_TEST_EMBEDDER")):
        missing("OTTO_TEST_EMBEDDER does not name a home that holds the local embedder")
    copy_embedder(Home.locate({"OTTO_HOME": folder}), Home.locate(world.env))
    code_tools.put(
        {
            "a.py": "def checkPassword(user, secret): ...",
            "b.py": "def drawCircle(radius): ...",
            "c.py": "def sortRows(table): ...",
        }
    )
    async with use_fake_embedder(code_tools, world, "local"):
        assert (await code_tools.rag("login authentication")).startswith("a.py:1\n")
