"""Creating, opening, finding, forking and rewinding sessions."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from otto.core.errors import ConfigError, SessionBusy, StoreError
from otto.sessions.store import SessionStore
from tests.sessions.helpers import add_turn, prompts_of, save_session, search_session_ids


def start_session(store, text="hello", workspace="/a"):
    with closing(store.create()) as log:
        log.append("prompt", {"text": text, "workspace": str(Path(workspace))})
    return log.id


def test_a_session_exists_from_its_first_prompt_and_takes_its_title_from_it(store):
    log = store.create()
    assert store.recent(None) == []
    log.append(
        "prompt", {"text": "\n  fix [/bold]\x1b[2J\nthe '; DROP TABLE " + "x" * 200, "workspace": None}
    )
    log.append("prompt", {"text": "second", "workspace": None})
    (session,) = store.recent(None)
    assert session.title.startswith("fix [/bold] the '; DROP TABLE x") and len(session.title) == 72
    assert session.turns == 2


def test_entries_come_back_equal_whatever_their_size_or_characters(store):
    with closing(store.create()) as log:
        for text in ("short", "漢" * 50_000, "nul\0 lone\ud800"):
            log.append("prompt", {"text": text, "workspace": None})
    assert list(store.open(log.id).entries) == list(log.entries)


def test_a_fork_shares_the_earlier_entries_but_not_later_ones(store):
    original = store.open(start_session(store))
    fork = store.open(store.fork(original.id))
    original.append("notice", {"text": "here"})
    fork.append("notice", {"text": "there"})
    for log, last in ((original, "here"), (fork, "there")):
        log.close()
        assert [entry.body["text"] for entry in store.open(log.id).entries] == ["hello", last]


def test_a_session_has_one_writer_at_a_time(store):
    first = store.open(start_session(store))
    with pytest.raises(SessionBusy, match="--fork"):
        store.open(first.id)
    first.close()
    assert store.open(first.id).title == "hello"


def test_last_is_the_latest_in_this_workspace(store):
    start_session(store, workspace="/a")
    wanted = start_session(store, workspace="/a")
    start_session(store, workspace="/b")
    assert store.find("last", Path("/a")) == wanted
    with pytest.raises(ConfigError, match="no session in"):
        store.find("last", Path("/c"))


def test_a_prefix_finds_one_session_or_lists_the_candidates(store):
    ids = [start_session(store) for _ in range(17)]
    assert store.find(ids[0][:12].upper(), None) == ids[0]
    shared = next(first[0] for first in ids if sum(other[0] == first[0] for other in ids) > 1)
    with pytest.raises(ConfigError, match="Several") as error:
        store.find(shared, None)
    assert all(other in str(error.value) for other in ids if other[0] == shared)
    for unknown in ("%", "_", "", "zz"):
        with pytest.raises(ConfigError, match="No session"):
            store.find(unknown, None)


def test_an_entry_clears_the_drafts_it_names_and_leaves_the_others(store):
    log = store.open(start_session(store))
    log.save_draft("text", "Hel", extend=True)
    log.save_draft("text", "lo", extend=True)
    log.save_draft("unsent", "old")
    log.save_draft("unsent", "new")
    assert log.drafts() == {"text": "Hello", "unsent": "new"}
    log.append("notice", {"text": "done"}, clears_drafts=["text"])
    assert log.drafts() == {"unsent": "new"}


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("PRAGMA user_version = 999", "newer Otto"),
        ("CREATE TABLE theirs (x)", "another program's"),
        (None, "damaged"),
    ],
)
def test_a_database_that_otto_cannot_read_is_left_untouched(tmp_path, statement, complaint):
    file = tmp_path / "otto.db"
    if statement:
        with closing(sqlite3.connect(file)) as db:
            db.execute(statement)
    else:
        file.write_bytes(b"not a database" * 100)
    before = file.read_bytes()
    with pytest.raises(StoreError, match=complaint):
        SessionStore(file, tmp_path / "locks")
    assert file.read_bytes() == before


@pytest.mark.parametrize("damage", ["UPDATE entries SET body = '{'", "UPDATE entries SET parent = id"])
def test_a_session_with_a_damaged_entry_is_reported_and_not_half_loaded(store, tmp_path, damage):
    session = start_session(store)
    with closing(sqlite3.connect(tmp_path / "otto.db")) as db, db:
        db.execute(damage)
    with pytest.raises(StoreError, match="damaged"):
        store.open(session)


def test_the_list_is_paged_with_this_workspace_first(store):
    here, _, newest = (save_session(store, "x", workspace=folder) for folder in ("/a", "/b", "/b"))
    assert [store.recent(Path("/a"), 1, offset)[0].id for offset in (0, 1)] == [here, newest]


def test_cost_adds_up_and_says_when_part_is_unknown(store):
    log, seen = store.create(), []
    for cost, status in ((0.25, "answered"), (0.5, "failed"), (None, "cancelled")):
        add_turn(log, "go", cost=cost, status=status)
        summary = store.summary(log.id)
        seen.append((summary.cost, summary.cost_partial, summary.state))
    assert seen == [(0.25, False, "answered"), (0.75, False, "failed"), (0.75, True, "cancelled")]
    assert store.summary(save_session(store, "free?")).cost is None
    log.append("prompt", {"text": "more", "workspace": None})
    assert store.summary(log.id).state == "unfinished"


def test_an_open_session_does_not_write_its_old_title_back(store, tmp_path):
    log = store.open(start_session(store))
    with closing(SessionStore(tmp_path / "otto.db", tmp_path / "locks")) as other:
        other.rename(log.id, " new\n\x1b[2Jname ")
    add_turn(log, "again")
    assert log.title == store.summary(log.id).title == "new name"
    store.rename(log.id, "third")
    assert log.title == "third"
    with pytest.raises(ConfigError, match="empty"):
        store.rename(log.id, " ")


def test_rewinding_keeps_the_old_branch_as_a_session(store):
    log = store.create()
    add_turn(log, "one", cost=1)
    add_turn(log, "abandoned", cost=2, status="failed")
    log.save_draft("unsent", "typed")
    kept = log.rewind(3)
    assert (store.summary(log.id).cost, store.summary(log.id).state, log.drafts()) == (1, "answered", {})
    assert store.find("last", Path("/a")) == log.id
    add_turn(log, "edited")
    assert (prompts_of(store, log.id), prompts_of(store, kept)) == (["one", "edited"], ["one", "abandoned"])
    assert store.summary(kept).title == "Before rewind: one"
    assert (search_session_ids(store, "abandoned"), search_session_ids(store, "edited")) == ([kept], [log.id])


def test_a_session_rewound_to_its_start_resumes_and_takes_its_next_prompt_as_title(store):
    with closing(store.open(save_session(store, "typo"))) as log:
        log.rewind(0)
    assert [(s.id, s.title, s.turns, s.state) for s in store.prunable()] == [(log.id, "typo", 0, "empty")]
    log = store.open(log.id)
    add_turn(log, "fixed")
    assert (log.title, log.entries[-1].turn, prompts_of(store, log.id)) == ("fixed", 1, ["fixed"])


@pytest.mark.parametrize("position", [-3, 1, 3])
def test_only_a_prompt_can_be_rewound_to(store, position):
    with pytest.raises(ConfigError, match="not one of your messages"):
        store.open(save_session(store, "one")).rewind(position)
    assert store.count() == 1
