"""Deleting and pruning sessions that share entries, while other processes write."""

import random
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from otto.core.errors import ConfigError
from tests.sessions.helpers import add_turn, open_store, prompts_of, query, save_session, search_session_ids

WRITER = """
import sys
from pathlib import Path
from tests.sessions.helpers import add_turn, open_store

with open_store(Path(sys.argv[1])) as store:
    log = store.open(sys.argv[2])
    print(flush=True)
    for number in range(40):
        add_turn(log, f"step {number}", "same large answer " * 300)
    sys.stdin.read()
"""


def test_deleted_text_is_in_no_file(store, tmp_path):
    for number in range(20):
        save_session(store, f"other {number}")
    with closing(store.create()) as log:
        add_turn(log, "xylophonist", "xylophonist " * 1000)
        log.save_draft("unsent", "xylophonist")
    output = tmp_path / "outputs" / log.id / f"{log.entries[1].id}-refused.txt"
    output.parent.mkdir(parents=True)
    output.write_text("xylophonist")
    store.delete(log.id)
    assert [f for f in tmp_path.rglob("*") if f.is_file() and b"lophon" in f.read_bytes()] == []
    assert list(tmp_path.rglob(log.id)) == [] and len(search_session_ids(store, "other")) == 20


@pytest.mark.parametrize("seed", range(3))
def test_deleting_among_forks_and_rewinds_keeps_exactly_what_is_still_used(store, tmp_path, seed):
    rng, said = random.Random(seed), {}
    for step in range(50):
        session, word = rng.choice(list(said) or [None]), f"word{step}x"
        action = rng.choice(["new", "say", "say", "say", "fork", "rewind", "delete"]) if said else "new"
        if action == "fork":
            said[store.fork(session)] = said[session]
        elif action == "delete":
            store.delete(session)
            del said[session]
        elif action == "rewind" and said[session]:
            back = rng.randrange(len(said[session]))
            with closing(store.open(session)) as log:
                said[log.rewind(back * 3)], said[session] = said[session], said[session][:back]
        else:
            with closing(store.create() if action == "new" else store.open(session)) as log:
                add_turn(log, word, f"large{step % 3} " * 700)
            store.rename(log.id, "-")
            said[log.id], entry = [*said.get(log.id, []), word], log.entries[-3].id
            query(tmp_path, "INSERT INTO vectors VALUES (?, 'm', x'00')", entry << 16)
            (tmp_path / "outputs" / log.id).mkdir(parents=True, exist_ok=True)
            (tmp_path / "outputs" / log.id / f"{entry}.txt").touch()

    assert {session.id: prompts_of(store, session.id) for session in store.recent(None)} == said
    for word in (f"word{step}x" for step in range(50)):
        assert set(search_session_ids(store, word)) == {session for session in said if word in said[session]}
    used = {entry.id: entry.kind for session in said for entry in store.archive(session).entries}

    def ids(statement):
        return {row[0] for row in query(tmp_path, statement)}

    asked = {entry for entry, kind in used.items() if kind == "prompt"}
    assert ids("SELECT id FROM entries") == set(used)
    assert ids("SELECT sha256 FROM blobs") == ids("SELECT blob FROM entries WHERE blob NOT NULL")
    assert ids("SELECT rowid >> 16 FROM passages") == {e for e, kind in used.items() if kind != "turn_end"}
    assert ids("SELECT rowid >> 16 FROM words WHERE words MATCH 'w*'") == asked
    assert ids("SELECT passage >> 16 FROM vectors") == asked
    assert {int(file.stem) for file in tmp_path.glob("outputs/*/*.txt")} == asked


def test_pruning_spares_what_is_open_or_was_used_after_the_preview(store):
    old, opened, used = (save_session(store, "x", at=time.time() - 1000 + n) for n in range(3))
    save_session(store, "recent")
    chosen = store.prunable(500)
    assert [session.id for session in chosen] == [old, opened, used]
    with closing(store.open(used)) as log:
        add_turn(log, "again")
    with closing(store.open(opened)):
        assert store.prune(chosen) == [old]


def test_using_a_session_that_was_deleted_meanwhile_raises_a_clear_error(store):
    session = save_session(store, "x")
    store.delete(session)
    for act in (store.open, store.fork, store.delete, store.archive, lambda s: store.rename(s, "t")):
        with pytest.raises(ConfigError, match="has been deleted"):
            act(session)


def test_other_processes_write_forks_while_their_origin_is_deleted(store, tmp_path):
    origin = save_session(store, "origin", "same large answer " * 300)
    forks, pipes = [store.fork(origin), store.fork(origin)], {"stdin": -1, "stdout": -1}
    command, root = [sys.executable, "-c", WRITER, str(tmp_path)], Path(__file__).parents[2]
    with (
        subprocess.Popen([*command, forks[0]], cwd=root, **pipes) as one,
        subprocess.Popen([*command, forks[1]], cwd=root, **pipes) as two,
    ):
        assert one.stdout.readline() and two.stdout.readline()
        store.delete(origin)
        for _ in range(8):
            store.delete(save_session(store, "passing", "same large answer " * 300))
        with pytest.raises(ConfigError, match="open in another Otto"):
            store.delete(forks[0])
    assert (one.returncode, two.returncode) == (0, 0)
    with open_store(tmp_path) as fresh:
        for fork in forks:
            assert prompts_of(fresh, fork) == ["origin", *(f"step {number}" for number in range(40))]
    assert query(tmp_path, "PRAGMA integrity_check") == [("ok",)]
