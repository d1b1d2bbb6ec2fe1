"""Small sessions for tests, and a look at the rows behind them."""

import sqlite3
from contextlib import closing
from pathlib import Path

from otto.core.messages import Message, Text, dump_message
from otto.core.models import Usage
from otto.sessions.store import SessionStore

FIXTURES = Path(__file__).with_name("fixtures")


def open_store(home):
    return closing(SessionStore(home / "otto.db", home / "locks", home / "outputs"))


def add_turn(log, prompt, answer="Done.", workspace="/a", *, cost=None, status="answered", at=None):
    usage, message = Usage(10).to_json(), dump_message(Message("assistant", (Text(answer),), "model"))
    end = {"status": status, "text": answer, "calls": 1, "usage": usage, "seconds": 1.0}
    end |= {"cost": cost, "cost_partial": cost is None} | ({"error": "No."} if status == "failed" else {})
    log.append("prompt", {"text": prompt, "workspace": workspace and str(Path(workspace))}, at=at)
    log.append("reply", {"message": message, "stop": "end", "usage": usage}, at=at)
    log.append("turn_end", end, at=at)


def save_session(store, *arguments, **keywords):
    with closing(store.create()) as log:
        add_turn(log, *arguments, **keywords)
    return log.id


def prompts_of(store, session):
    return [entry.body["text"] for entry in store.archive(session).entries if entry.kind == "prompt"]


def search_session_ids(store, text):
    return [result.session.id for result in store.search(text, None)]


def query(home, statement, *values):
    with closing(sqlite3.connect(home / "otto.db")) as db, db:
        return db.execute(statement, values).fetchall()


def restore_fixture(home, version):
    with closing(sqlite3.connect(home / "otto.db")) as db:
        db.executescript((FIXTURES / f"schema-{version}.sql").read_text("utf-8"))
