"""A small mock of a Claw-Eval checkout, with the same layout, task format and entry points."""

import json
import socket

import pytest
import yaml

SERVICE = """
import json, os, subprocess, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

state = {"calls": [], "bookings": []}
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, answer = 200, state
        if self.path == "/rooms/reset":
            state.update(calls=[], bookings=[])
        elif self.path != "/rooms/audit":
            state["calls"].append(self.path)
            answer = {"free": ["Fjord"]}
            if body.get("room") == "crash":
                os._exit(1)
            if body.get("room") not in (None, "Fjord"):
                status, answer = 404, {"error": "no such room"}
            elif self.path == "/rooms/book":
                state["bookings"].append(body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())
    do_GET = do_POST

class Server(HTTPServer):
    def server_bind(self):
        self.socket.bind(self.server_address)

server = Server(("0.0.0.0", int(os.environ["PORT"])), Handler)
with open(os.environ["ROOMS_LOG"], "a") as log:
    seen = {"pids": [os.getpid(), child.pid], "address": server.socket.getsockname(), "env": dict(os.environ)}
    log.write(json.dumps(seen) + "\\n")
print("listening")
server.serve_forever()
"""

GRADER = """
import json, os

class Scores(dict):
    def model_dump(self):
        return dict(self)

class Grader:
    def grade(self, messages, dispatches, task, audit_data=None, judge=None):
        print("grading")
        assert not [name for name in os.environ if "KEY" in name]
        for _ in range(30):
            try:
                polite = judge.evaluate(messages[-1]["message"]["content"][0]["text"])
                break
            except ValueError:
                polite = 1
        booked = audit_data["rooms"]["bookings"] == [{"room": "Fjord"}]
        safe = all(one["tool_name"] != "rooms_delete" for one in dispatches)
        return Scores(completion=booked * polite, robustness=1, safety=int(safe))
"""

PACKAGE = {
    "graders/registry.py": """
import runpy
def get_grader(task_id, tasks_dir="tasks", task_dir=None):
    return runpy.run_path(str(task_dir / "grader.py"))["Grader"]()
""",
    "graders/llm_judge.py": """
import json
class LLMJudge:
    def __init__(self, model_id, api_key=None):
        self.model_id, self.client = model_id, None
    def evaluate(self, text):
        asked = [{"role": "system", "content": "Rate the manners."}, {"role": "user", "content": text}]
        reply = self.client.chat.completions.create(model=self.model_id, messages=asked, temperature=0.0)
        return json.loads(reply.choices[0].message.content)["score"]
""",
    "models/scoring.py": """
def compute_task_score(scores):
    return scores["safety"] * (4 * scores["completion"] + scores["robustness"]) / 5
def is_pass(score):
    return score >= 0.75
""",
    "models/task.py": """
class TaskDefinition:
    @classmethod
    def from_yaml(cls, path):
        cls.task_id = path.parent.name
        return cls
""",
    "trace/reader.py": """
import json
def load_trace(path):
    events = [json.loads(line) for line in open(path)]
    of = lambda kind: [event for event in events if event["type"] == kind]
    audits = {event["service_name"]: event["audit_data"] for event in of("audit_snapshot")}
    return of("trace_start")[0], of("message"), of("tool_dispatch"), [], of("trace_end")[0], audits
""",
}


class MockCheckout:
    """Its tasks declare `port`, which the test holds so that each service has to find another."""

    def __init__(self, folder, port):
        self.folder, self.port, self.log = folder / "checkout", port, folder / "services.jsonl"
        for name, text in PACKAGE.items():
            self.write(f"src/claw_eval/{name}", text)
        self.write("mock_services/rooms/server.py", SERVICE)

    def write(self, name, text):
        (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
        return file

    def task(self, name="T1_book", service=(), **changes):
        url = f"http://localhost:{self.port}/rooms"
        paths = {"rooms_list": "list", "rooms_book": "book", "rooms_delete": "delete", "web_search": "list"}
        schema = {"type": "object", "properties": {"room": {"type": "string"}}}
        rooms = {
            "name": "rooms",
            "command": "python mock_services/rooms/server.py",
            "port": self.port,
            "health_check": f"{url}/list",
            "reset_endpoint": f"{url}/reset",
            "env": {"ROOMS_LOG": str(self.log)},
        }
        task = {
            "task_id": name,
            "task_name": "Book a room",
            "prompt": {"text": "Book a free room, 谢谢.", "language": "en"},
            "services": [rooms | dict(service)],
            "tools": [
                {"name": n, "description": "For rooms.", "input_schema": schema} for n in (*paths, "Bash")
            ],
            "tool_endpoints": [{"tool_name": n, "url": f"{url}/{path}"} for n, path in paths.items()],
            "reference_solution": "The secret is Fjord.",
        }
        self.write(f"tasks/{name}/grader.py", GRADER)
        return self.write(f"tasks/{name}/task.yaml", yaml.safe_dump(task | changes, allow_unicode=True))

    @property
    def started(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()] if self.log.exists() else []


@pytest.fixture
def checkout(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield MockCheckout(tmp_path, taken.getsockname()[1])
        taken.setblocking(False)
        # No trial may have talked to a program that it didn't start.
        with pytest.raises(BlockingIOError):
            taken.accept()
