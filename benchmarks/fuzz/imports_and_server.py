"""Files that are imported, and messages to the server."""

import asyncio
import json

from benchmarks.fuzz.inputs import Target, runs
from benchmarks.fuzz.vendor_streams import as_bytes
from otto.core.errors import ConfigError, OttoError
from otto.core.options import Options
from otto.lessons.store import LessonStore
from otto.presentation.session_markdown import to_markdown
from otto.runtime.runtime import AgentRuntime
from otto.servers.websocket.client_policy import ClientPolicy
from otto.servers.websocket.connection import ClientConnection
from otto.servers.websocket.protocol import ServerLimits
from otto.servers.websocket.session_manager import SessionManager
from otto.sessions.importing import read_export
from tests.sessions.helpers import FIXTURES, open_store


def _deep(size):
    return runs(size, "[", '{"a":', "9", " ")


def _saved(folder, text):
    (folder / "given.json").write_bytes(as_bytes(text))
    return folder / "given.json"


def _sessions(folder):
    export = json.loads((FIXTURES / "export-2.json").read_text("utf-8"))

    def read(text):
        archive = read_export(_saved(folder, text))
        with open_store(folder) as store:
            session = store.add(archive)
            again = store.archive(session)
            assert [(e.kind, e.body) for e in again.entries] == [(e.kind, e.body) for e in archive.entries]
            "".join(to_markdown(again))
            store.delete(session)

    def built(size):
        entries = export["entries"] * (4 * size // len(json.dumps(export)))
        return [*_deep(size), json.dumps(export | {"entries": entries})]

    return Target(read, [json.dumps(export)], ConfigError, built)


def _lessons(folder):
    def read(text):
        (bank := LessonStore(folder / "lessons.json", "on")).file.unlink(missing_ok=True)
        new, _ = bank.import_from(_saved(folder, text))
        assert len(bank.lessons()) == new and bank.import_from(folder / "given.json")[0] == 0

    def file(lessons):
        return json.dumps({"format": "otto-lessons", "version": 1, "lessons": lessons})

    def built(size):
        return [*_deep(size), *(file([f"Use w{n} x{n} y{n}" for n in range(m)]) for m in (200, size // 25))]

    lessons = [{"text": "Run make first.", "when": "building", "at": 1700000000}, "Read the log."]
    return Target(read, [file(lessons)], ConfigError, built)


def _outcomes(folder):
    async def read(text):
        runtime = AgentRuntime({"OTTO_HOME": str(folder)})
        try:
            outcomes = runtime.gateway.outcomes
            outcomes.import_from(_saved(folder, text))
            outcomes.pass_rates()
            outcomes.export_to(folder / "again.json")
            assert outcomes.import_from(folder / "again.json") == 0
        finally:
            await runtime.close()

    row = {"id": "a", "at": 1.5, "seat": "reason", "model": "local:m", "passed": True}
    valid = json.dumps({"format": "otto-outcomes", "version": 1, "outcomes": [row, row | {"id": "b"}]})
    return Target(lambda text: asyncio.run(read(text)), [valid], ConfigError, _deep)


def _socket(folder):
    """The server has no model and the least profile, so no message can make it run anything."""
    (work := folder / "work").mkdir()
    bounds = ClientPolicy(Options(workspace=work, permissions="plan", profile="minimal"))

    async def read(text):
        hub = SessionManager({"OTTO_HOME": str(folder / "home"), "HOME": str(folder)}, bounds, ServerLimits())
        connection = ClientConnection(None, hub)

        async def ask(data):
            await connection._handle_request(data, over_rate_limit=False)
            return json.loads(connection._replies.pop())

        try:
            session = (await ask('{"id": 0, "method": "open"}'))["result"]["session"]
            # A binary frame can hold any bytes.
            error = (await ask(as_bytes(text.replace("SESSION", session)))).get("error")
            assert not error or error["code"] != "internal", error
            assert "result" in await ask('{"id": 0, "method": "status"}')
        finally:
            await hub.stop()
            await hub.runtime.close()
        if error:
            raise OttoError(error["message"])

    schema = {"type": "object", "properties": {"a": {"type": "string", "pattern": "^a"}}, "required": ["a"]}
    tool = {"name": "ping", "description": "Pings.", "parameters": schema, "target": "a", "timeout": 5}
    named = {"session": "SESSION"}
    requests = [
        ("open", {"workspace": ".", "add_dirs": ["."], "tools": [tool], "max_calls": 5, "max_cost": 1.5}),
        ("list", {"limit": 5, "offset": 0}),
        ("attach", named | {"stream": "s", "after": 1}),
        ("history", named | {"after": 0, "until": 5}),
        ("add_tool", named | {"tool": tool}),
        ("steer", named | {"text": "See @a.txt"}),
        ("answer", named | {"request": "r", "answer": True, "reason": "x"}),
        ("result", named | {"callback": "c", "value": {"a": [1]}}),
        ("close", named),
    ]
    valid = [json.dumps({"id": 1, "method": method, "params": params}) for method, params in requests]
    return Target(lambda text: asyncio.run(read(text)), valid, OttoError, _deep)


def targets(folder):
    yield "sessions", lambda: _sessions(folder)
    yield "lessons", lambda: _lessons(folder)
    yield "outcomes", lambda: _outcomes(folder)
    yield "socket", lambda: _socket(folder)
