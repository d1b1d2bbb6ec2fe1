"""Exporting a session as JSON or Markdown, and importing an export of any version."""

import json
import random
from contextlib import closing
from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from otto.context.builder import build_request
from otto.context.compaction_state import Bullet, CompactionState
from otto.core.entries import Kind
from otto.core.errors import ConfigError, StoreError
from otto.core.events import event_of
from otto.presentation.session_export import write_export
from otto.sessions.entry_validation import BODY_TYPES
from otto.sessions.exporting import to_json
from otto.sessions.importing import read_export
from otto.tui.transcript.model import TranscriptModel
from tests.sessions.helpers import (
    add_turn,
    open_store,
    prompts_of,
    query,
    restore_fixture,
    save_session,
    search_session_ids,
)
from tests.support.vendor import Call, Say

TEXT = st.text(st.characters() | st.sampled_from('\0\ud800"\\\n\u2028'), max_size=30)
VERSION_1_EXPORT = {
    "version": 1,
    "session": {"id": "../x", "title": "", "workspace": None, "created_at": "2025-03-01T08:00:00Z"},
    "chunks": [{"content": "you: paint it teal"}, "otto: Painted."],
    "bullets": [{"text": "The shed is done", "chunks": [0]}],
    "pending": [{"text": "you: and the gate?"}, {"text": "otto: Ochre."}, {"text": "you: thanks"}],
}


@pytest.fixture
def export(tmp_path):
    """A real session's export as data, with a grant and a compaction after it."""
    (home := tmp_path / "source").mkdir()
    restore_fixture(home, 2)
    with open_store(home) as store, closing(store.open(store.recent(None)[0].id)) as log:
        log.append("grant", {"scopes": ["rm"]})
        log.append("note", {"topic": "mode", "text": "Plan."})
        state = CompactionState(14, 14, 500, (Bullet("Looked", ((3, 6),)),), (13,), {0: 400})
        figures = {"before": 900, "after": 100, "window": 8000, "flag": None}
        log.append("compaction", {"cause": "full", "model": "a:b", **figures, **state.to_json()})
        return json.loads("".join(to_json(store.archive(log.id))))


def read_as_export(tmp_path, data):
    (tmp_path / "in.json").unlink(missing_ok=True)
    (tmp_path / "in.json").write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
    return read_export(tmp_path / "in.json")


def comparable_form(archive):
    return replace(archive.session, id=""), [(e.kind, e.turn, e.stored, e.at) for e in archive.entries]


def test_every_kind_of_entry_can_be_imported():
    assert set(BODY_TYPES) == set(get_args(Kind))


def test_an_export_imports_as_the_same_session_and_overwrites_nothing(store, tmp_path):
    @settings(max_examples=25)
    @given(
        st.lists(
            st.tuples(TEXT, TEXT, st.none() | st.floats(0, 9), st.floats(0, 1e9)), min_size=1, max_size=3
        )
    )
    def round_trip(turns):
        with closing(store.create()) as log:
            for prompt, answer, cost, at in turns:
                add_turn(log, f"x{prompt}", answer * 200, cost=cost, at=at)
        before = store.archive(log.id)
        write_export(before, tmp_path / "out.json")
        copy = store.add(read_export(tmp_path / "out.json"))
        assert copy != log.id and comparable_form(store.archive(copy)) == comparable_form(before)
        assert store.archive(log.id) == before

    round_trip()


def test_an_import_keeps_a_free_id_and_carries_no_approval(store, tmp_path, export):
    session = store.add(read_as_export(tmp_path, export))
    assert session == export["session"]["id"] and search_session_ids(store, "8443") == [session]
    assert [e.body for e in store.archive(session).entries if e.kind == "grant"] == [{"scopes": []}]


async def test_an_imported_session_sends_the_history_that_the_original_would(world, tmp_path):
    call = Call("execute_bash", {"command": "echo hi"})
    world.connect("anthropic").vendor.script(Say(thinking="Hm.", calls=[call]), *[Say("Done.")] * 3)
    session = (await world.turn()).end["session"]
    with open_store(world.home) as store:
        write_export(store.archive(session), tmp_path / "out.json")
        copy = store.add(read_export(tmp_path / "out.json"))
    for resume in (session, copy):
        await world.turn("next", resume=resume)
    original, imported = (request.json["messages"] for request in world.vendor.requests[-2:])
    assert original == imported and "signature" in json.dumps(imported)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is empty"),
        (b"# Notes", "not an Otto session"),
        (b"\x89PNG\xff", "not UTF-8"),
        (b'{"format": "otto-session",\n"version": 2, "entr', "line 2.*cut short"),
        (b'{"a":' + b"[" * 100_000, "too deep"),
        ([], "not an Otto session"),
        ({"version": 1, "pins": {}}, "not an Otto session"),
        ({"format": "otto-session", "version": 4}, "newer Otto"),
        ({"format": "otto-session", "version": "2"}, "whole number"),
        ({"format": "otto-session", "version": 2}, "`session`"),
        (VERSION_1_EXPORT | {"chunks": [{"words": "lost?"}]}, "item 1 of `chunks`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_reason(tmp_path, data, complaint):
    with pytest.raises(ConfigError, match=complaint):
        read_as_export(tmp_path, data)


def test_a_file_with_any_one_value_spoiled_is_refused_or_works(tmp_path, export):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    export["entries"][5]["body"]["text"] = "short"
    rng, outcomes = random.Random(0), set()
    spoilers = [None, -1, 0, 5, 10**30, float("inf"), "", "failed", "\ud800", [], [99], {}, True]
    for holder, key in list(places(export)):
        original = holder[key]
        for missing in (isinstance(holder, dict), False):
            holder[key] = rng.choice(spoilers)
            if missing:
                del holder[key]
            try:
                archive = read_as_export(tmp_path, export)
            except ConfigError:
                outcomes.add("refused")
                continue
            assert build_request(archive.entries, "key").messages
            assert all(item.parts for item in TranscriptModel(archive.entries).items)
            assert [event_of(entry)["type"] for entry in archive.entries] == [e.kind for e in archive.entries]
            outcomes.add("works")
        holder[key] = original
    assert outcomes == {"refused", "works"}


def test_an_import_that_fills_the_disk_adds_nothing(store, tmp_path, export):
    export["entries"][5]["body"]["text"] = "\n".join(map(str, range(8000, 9501)))
    (pages,) = query(tmp_path, "PRAGMA page_count")[0]
    store._database._connection.execute(f"PRAGMA max_page_count = {pages + 2}")
    with pytest.raises(StoreError, match="disk is full"):
        store.add(read_as_export(tmp_path, export))
    assert query(tmp_path, "SELECT id FROM entries UNION SELECT id FROM sessions") == []


async def test_a_version_1_export_is_searched_resumed_and_continued_with_all_its_text(world, tmp_path):
    with open_store(world.home) as store:
        session = store.add(read_as_export(tmp_path, VERSION_1_EXPORT))
        assert session.isalnum() and store.summary(session).title == "paint it teal"
        assert prompts_of(store, session) == ["paint it teal", "and the gate?", "thanks"]
        assert search_session_ids(store, "painted shed ochre") == [session]
    world.connect().vendor.script(Say("Welcome."))
    assert (await world.turn("go on", resume=session)).end["status"] == "answered"
    assert all(word in json.dumps(world.vendor.requests[-1].json) for word in ("teal", "shed", "Ochre"))


def test_no_message_can_break_the_structure_of_a_markdown_export(store, tmp_path):
    with closing(store.create()) as log:
        add_turn(log, "`````\n# loose\n<b>", "```python\nnever closed")
        add_turn(log, "second", "<!-- never closed")
        add_turn(log, "third", "**Fine**")
    write_export(store.archive(log.id), tmp_path / "out.MD")
    html = MarkdownIt().render((tmp_path / "out.MD").read_text("utf-8"))
    assert (html.count("<h1>"), html.count("<h2>"), html.count("<b>")) == (1, 6, 0)
    assert "<strong>Fine</strong>" in html


def test_an_export_replaces_only_another_export(store, tmp_path):
    first, second = (store.archive(save_session(store, text)) for text in ("first", "second"))
    for name in ("a.json", "a.md"):
        for archive in (first, second):
            write_export(archive, tmp_path / name)
        assert "second" in (tmp_path / name).read_text("utf-8")
    (tmp_path / "notes.md").write_text("mine")
    for name in ("notes.md", "otto.db", "locks", "missing/a.json"):
        with pytest.raises(ConfigError, match=r"not a session export|can't be written"):
            write_export(first, tmp_path / name)
    assert (tmp_path / "notes.md").read_text() == "mine"
