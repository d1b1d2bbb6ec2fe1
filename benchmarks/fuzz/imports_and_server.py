"""Fuzz targets for imported sessions, lessons and outcomes, and for messages to `otto serve`."""

import asyncio
import json

from benchmarks.fuzz.inputs import FuzzTarget, as_bytes, repetitions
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


def _large_json(size):
    return repetitions(size, "[", '{"a":', "9", " ")


def _write_input(folder, text):
    (folder / "given.json").write_bytes(as_bytes(text))
    return folder / "given.json"


def _sessions_target(folder):
    export = json.loads((FIXTURES / "export-2.json").read_text("utf-8"))

    def check(text):
        archive = read_export(_write_input(folder, text))
        with open_store(folder) as store:
            session = store.add(archive)
            stored = store.archive(session)
            assert [(e.kind, e.body) for e in stored.entries] == [(e.kind, e.body) for e in archive.entries]
            "".join(to_markdown(stored))
            store.delete(session)

    def large_inputs(size):
        entries = export["entries"] * (4 * size // len(json.dumps(export)))
        return [*_large_json(size), json.dumps(export | {"entries": entries})]

    return FuzzTarget(check, [json.dumps(export)], ConfigError, large_inputs)


def _lessons_target(folder):
    def check(text):
        store = LessonStore(folder / "lessons.json", "on")
        store.file.unlink(missing_ok=True)
        new, _ = store.import_from(_write_input(folder, text))
        assert len(store.lessons()) == new and store.import_from(folder / "given.json")[0] == 0

    def export_text(lessons):
        return json.dumps({"format": "otto-lessons", "version": 1, "lessons": lessons})

    def large_inputs(size):
        return [
            *_large_json(size),
            *(export_text([f"Use w{n} x{n} y{n}" for n in range(m)]) for m in (200, size // 25)),
        ]

    lessons = [{"text": "Run make first.", "when": "building", "at": 1700000000}, "Read the log."]
    return FuzzTarget(check, [export_text(lessons)], ConfigError, large_inputs)


def _outcomes_target(folder):
    async def check(text):
        runtime = AgentRuntime({"OTTO_HOME": str(folder)})
        try:
            outcomes = runtime.gateway.outcomes
            outcomes.import_from(_write_input(folder, text))
            outcomes.pass_rates()
            outcomes.export_to(folder / "again.json")
            assert outcomes.import_from(folder / "again.json") == 0
        finally:
            await runtime.close()

    row = {"id": "a", "at": 1.5, "seat": "reason", "model": "local:m", "passed": True}
    valid = json.dumps({"format": "otto-outcomes", "version": 1, "outcomes": [row, row | {"id": "b"}]})
    return FuzzTarget(lambda text: asyncio.run(check(text)), [valid], ConfigError, _large_json)


def _server_target(folder):
    """The server has no model and the minimal profile, so no message can make it run anything."""
    work = folder / "work"
    work.mkdir()
    policy = ClientPolicy(Options(workspace=work, permissions="plan", profile="minimal"))

    async def check(text):
        manager = SessionManager(
            {"OTTO_HOME": str(folder / "home"), "HOME": str(folder)}, policy, ServerLimits()
        )
        connection = ClientConnection(None, manager)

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
            await manager.stop()
            await manager.runtime.close()
        if error:
            raise OttoError(error["message"])

    schema = {"type": "object", "properties": {"a": {"type": "string", "pattern": "^a"}}, "required": ["a"]}
    tool = {"name": "ping", "description": "Pings.", "parameters": schema, "target": "a", "timeout": 5}
    in_session = {"session": "SESSION"}
    requests = [
        ("open", {"workspace": ".", "add_dirs": ["."], "tools": [tool], "max_calls": 5, "max_cost": 1.5}),
        ("list", {"limit": 5, "offset": 0}),
        ("attach", in_session | {"stream": "s", "after": 1}),
        ("history", in_session | {"after": 0, "until": 5}),
        ("add_tool", in_session | {"tool": tool}),
        ("steer", in_session | {"text": "See @a.txt"}),
        ("answer", in_session | {"request": "r", "answer": True, "reason": "x"}),
        ("result", in_session | {"callback": "c", "value": {"a": [1]}}),
        ("close", in_session),
    ]
    valid = [json.dumps({"id": 1, "method": method, "params": params}) for method, params in requests]
    return FuzzTarget(lambda text: asyncio.run(check(text)), valid, OttoError, _large_json)


def targets(folder):
    return {
        "sessions": lambda: _sessions_target(folder),
        "lessons": lambda: _lessons_target(folder),
        "outcomes": lambda: _outcomes_target(folder),
        "socket": lambda: _server_target(folder),
    }
