"""The checks on one imported entry: its type's labels, and the rules that a type can't state."""

import json

import pytest

from otto.core.errors import ConfigError
from otto.sessions.importing import read_export

USAGE = {"input_tokens": 1, "cache_read_tokens": 0, "cache_write_tokens": 0, "output_tokens": 1}
END = {"status": "answered", "text": "", "calls": 1, "usage": USAGE, "seconds": 1}
STARTED = {"id": "1", "name": "read_file", "target": "a", "arguments": {}}
SESSION = {"id": "", "title": "", "workspace": None, "created_at": 1, "updated_at": 2}


def reply(block, model=None):
    message = {"role": "assistant", "blocks": [block], "origin": "model", "model": model, "prefix": None}
    return {"message": message, "stop": "end", "usage": USAGE}


def import_entry(tmp_path, kind, body):
    entry = {"kind": kind, "at": 1, "body": body}
    export = {"format": "otto-session", "version": 2, "session": SESSION, "entries": [entry]}
    (tmp_path / "export.json").write_text(json.dumps(export))
    return read_export(tmp_path / "export.json").entries[0]


@pytest.mark.parametrize(
    ("kind", "body", "reason"),
    [
        ("prompt", [], "`body`: must be an object"),
        ("prompt", {"text": "a"}, "`workspace`: Field required"),
        ("prompt", {"text": "a", "workspace": "a\0"}, "`workspace`: no folder can have this name"),
        ("steer", {"text": "a", "turn": 1}, "a body can't have a field named `turn`"),
        ("note", {"topic": "attachment", "text": "a"}, "`name` is missing"),
        ("note", {"topic": "guidance", "text": "a", "mode": "dream"}, "`mode`: Input should be 'solve'"),
        ("reply", reply({"type": "text", "text": "a"}, model="x"), "`message.model`: 'x' is not ENDPOINT"),
        ("reply", reply({"type": "text", "text": "a", "more": 1}), "more`: Extra inputs are not permitted"),
        ("reply", reply({"type": "opaque", "native": {"chat": 1}}), "each value must be an object"),
        ("child", {"job": "judge", "of": 1, "kind": "tool_started", "body": {}}, "body.id`: Field required"),
        ("child", {"job": "j", "of": 1, "kind": "tool_started", "body": STARTED | {"type": ""}}, "`type`"),
        ("document", {"stage": "file", "path": "a.md"}, "why`: Field required"),
        ("turn_end", END | {"calls": -1}, "`calls`: Input should be greater than or equal to 0"),
        ("turn_end", END | {"seconds": float("inf")}, "`seconds`: Input should be a finite number"),
        ("turn_end", END | {"status": "failed"}, "`error` is missing"),
        ("turn_end", END | {"cost": 0.5}, "`cost_partial` is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_entry_is_refused_with_its_number_and_the_reason(tmp_path, kind, body, reason):
    with pytest.raises(ConfigError, match="is damaged at entry 1") as caught:
        import_entry(tmp_path, kind, body)
    assert reason in str(caught.value)


@pytest.mark.parametrize("extra", [{"session": None}, {"from_a_newer_otto": [1]}])
def test_a_null_session_and_an_unknown_field_are_kept(tmp_path, extra):
    assert import_entry(tmp_path, "turn_end", END | extra).body == END | extra
