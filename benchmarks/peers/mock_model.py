"""A model with no latency. It parses no request, and reads its clock before it looks at one."""

import itertools
import json
import re
import socketserver
import threading
import time
from dataclasses import dataclass, replace
from types import SimpleNamespace

from tests.support.proof import criteria, mark, verdict
from tests.support.vendor import Call, Say, chat, responses
from tests.support.vendor.wire import PAUSE

_REQUEST = SimpleNamespace(model="worker", json={"input": (), "stream_options": {"include_usage": True}})
_SHELLS = {"execute_bash": "command", "exec_command": "cmd", "bash": "command"}
_STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_NO_LESSONS = Say(calls=[Call("save_lessons", {"lessons": []})])


@dataclass(frozen=True)
class Shell:
    """A call of whichever shell tool the agent offers."""

    command: str
    text: str = ""


@dataclass
class Exchange:
    """When the request's last byte came, the last delta left, and the reply's last byte left."""

    arrived: float
    said: float | None = None
    ended: float | None = None


class Mock(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.serials = itertools.count()
        self.script()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, *replies):
        """The replies to requests that offer a shell, in order. `exchanges` holds those requests."""
        self.exchanges, self.last_request, self._replies = [], b"", replies

    def handle_error(self, request, client_address):
        """Agents are killed with their connections open."""

    def reply(self, body, exchange):
        if b'"set_criteria"' in body:
            works = any(isinstance(reply, Shell) for reply in self._replies)
            return criteria("The command was run") if works else criteria(kind="chat")
        if b'"give_verdict"' in body:
            return verdict(mark("yes", 1))
        if b'"save_lessons"' in body:
            return _NO_LESSONS
        shell = next((name for name in _SHELLS if f'"{name}"'.encode() in body), None)
        if shell is None:
            return Say("A title")
        self.exchanges.append(exchange)
        self.last_request = body
        reply = self._replies[min(len(self.exchanges), len(self._replies)) - 1]
        if isinstance(reply, Shell):
            return Say(reply.text, calls=[Call(shell, {_SHELLS[shell]: reply.command})])
        return reply


def _completion(say, serial):
    """Headless, Vibe asks for its replies whole."""
    message = {"role": "assistant", "content": say.text}
    for call in say.calls:
        function = {"name": call.name, "arguments": call.arguments_text}
        message["tool_calls"] = [
            {"index": 0, "id": f"call_{serial}", "type": "function", "function": function}
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if say.calls else "stop"}
    read, _, written = say.usage
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    head = {"id": f"chatcmpl-{serial}", "object": "chat.completion", "created": 0, "model": "worker"}
    return head | {"choices": [choice], "usage": usage}


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        while first := self.rfile.readline():
            length = 0
            while line := self.rfile.readline().strip().lower():
                if line.startswith(b"content-length:"):
                    length = int(line.partition(b":")[2])
            body = self.rfile.read(length)
            exchange = Exchange(time.monotonic())
            method, path = first.split()[:2]
            if method == b"POST" and path.endswith((b"/completions", b"/responses")):
                say = self.server.reply(body, exchange)
                say = replace(say, usage=(len(body) // 4, 0, len(say.text) // 4 + 1))
                if re.search(rb'"stream": ?true', body):
                    self._stream(responses if path.endswith(b"/responses") else chat, say, exchange)
                else:
                    self._send(b"200 OK", _completion(say, next(self.server.serials)), exchange)
            elif path.startswith(b"/v1/models"):
                self._send(b"200 OK", chat.model_list(["worker"], None), exchange)
            else:
                self._send(b"404 Not Found", {}, exchange)

    def _send(self, status, value, exchange):
        data = json.dumps(value, ensure_ascii=False).encode()
        head = b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        exchange.ended = time.monotonic()
        self.wfile.write(head % (status, len(data)) + data)

    def _stream(self, api, say, exchange):
        """A reply with no delay is one write. Deltas keep to a timetable, so a late one delays no other."""
        waiting, due = [_STREAM], time.monotonic()
        for frame in api.frames(say, _REQUEST, next(self.server.serials)):
            if isinstance(frame, bytes):
                waiting.append(b"%x\r\n%b\r\n" % (len(frame), frame))
            elif frame is PAUSE and say.delay:
                due += say.delay
                time.sleep(max(0, due - time.monotonic()))
                exchange.said = time.monotonic()
                self.wfile.write(b"".join(waiting))
                waiting = []
        exchange.ended = time.monotonic()
        self.wfile.write(b"".join(waiting) + b"0\r\n\r\n")
