"""A script that plays llama-server. It reports that it is loading while a file `hold` is beside it."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

HERE = Path(__file__).parent


def flag_value(name):
    return sys.argv[sys.argv.index(name) + 1]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/health":
            return self.answer(503 if (HERE / "hold").exists() else 200, "{}")
        settings = {"n_ctx": min(int(flag_value("--ctx-size")), 8192)}
        props = {"default_generation_settings": settings, "chat_template_caps": {"supports_tools": False}}
        return self.answer_if_authorized(json.dumps(props))

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        choices = [{"delta": {"content": "Hel"}}, {"delta": {"content": "lo"}, "finish_reason": "stop"}]
        events = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
        self.answer_if_authorized("".join(f"data: {event}\n\n" for event in events))

    def answer_if_authorized(self, text):
        allowed = self.headers["authorization"] == f"Bearer {os.environ['LLAMA_API_KEY']}"
        self.answer(200 if allowed else 401, text if allowed else "{}")

    def answer(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    with (HERE / "starts").open("a") as starts:
        starts.write(json.dumps({"pid": os.getpid(), "argv": sys.argv, "env": dict(os.environ)}) + "\n")
    if b"broken" in Path(flag_value("--model")).read_bytes():
        sys.exit("loading\nerror loading model: unknown model architecture\nexiting")
    HTTPServer((flag_value("--host"), int(flag_value("--port"))), Handler).serve_forever()
