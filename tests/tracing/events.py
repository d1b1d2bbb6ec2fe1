"""Builders for the events of a turn, with only the fields that tracing reads."""

MODEL = "openai:gpt-6-luna"
USAGE = {"input_tokens": 100, "cache_read_tokens": 60, "cache_write_tokens": 10, "output_tokens": 5}


def prompt(text="Hi"):
    return {"type": "prompt", "text": text}


def call_started(seat="reason", model=MODEL):
    return {"type": "call_started", "seat": seat, "model": model}


def call_ended(seat="reason", model=MODEL, cost=0.25, error=None):
    fields = {"seat": seat, "model": model, "usage": USAGE, "cost": cost, "error": error, "seconds": 2}
    return {"type": "call_ended", **fields}


def reply(text, model=MODEL, stop="end"):
    return {"type": "reply", "text": text, "thinking": "", "model": model, "stop": stop}


def tool_started(arguments):
    return {"type": "tool_started", "id": "a", "name": "read_file", "target": "a.py", "arguments": arguments}


def tool_result(text, outcome="ok"):
    fields = {
        "id": "a",
        "name": "read_file",
        "target": "a.py",
        "text": text,
        "summary": outcome,
        "exit_code": None,
    }
    return {"type": "tool_result", "ok": outcome == "ok", "outcome": outcome, **fields}


def turn_end(status="answered", text="Done.", **details):
    return {"type": "turn_end", "status": status, "text": text, "calls": 0, **details}


def whole_turn(text="Hi"):
    work = [
        call_started(),
        call_ended(),
        reply("Reading.", stop="tools"),
        tool_started({"path": "a.py"}),
        tool_result("é = 1"),
    ]
    return [prompt(text), *work, call_started(), call_ended(), reply("Done."), turn_end()]
