"""A model server that adds no delay of its own, and records when each request and reply passes.

To stay out of the measurements, it reads the clock first, and searches a request without parsing it.
"""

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

# The fake vendor's stream writers need a request. This one stands in for all of them.
_REQUEST = SimpleNamespace(model="worker", json={"input": (), "stream_options": {"include_usage": True}})
_COMMAND_ARGUMENT_BY_TOOL = {"execute_bash": "command", "exec_command": "cmd", "bash": "command"}
_STREAM_HEADERS = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_NO_LESSONS = Say(calls=[Call("save_lessons", {"lessons": []})])


@dataclass(frozen=True)
class ShellCall:
    """A call of whichever shell tool the agent offers."""

    command: str
    text: str = ""


@dataclass
class Exchange:
    """The times of one request: its last byte's arrival, the reply's last delta, and the reply's end."""

    arrived_at: float
    last_delta_at: float | None = None
    ended_at: float | None = None


class MockModel(socketserver.ThreadingTCPServer):
    """The server. It starts listening on a loopback port when it is created."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.reply_numbers = itertools.count()
        self.script()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, *replies):
        """Set the replies to requests that offer a shell tool. The last repeats. `exchanges` times each."""
        self.exchanges = []
        self.last_request = b""
        self._replies = replies

    def handle_error(self, request, client_address):
        """Ignore connection errors, because agents are killed with their connections open."""

    def reply(self, body, exchange):
        """Choose the reply to a request, by the tools that its body names."""
        if b'"set_criteria"' in body:
            is_task = any(isinstance(reply, ShellCall) for reply in self._replies)
            # A bare sentence suits every version of Otto that `benchmarks.release` may run.
            return criteria("The command was run") if is_task else criteria(kind="chat")
        if b'"give_verdict"' in body:
            return verdict(mark("yes", 1))
        if b'"save_lessons"' in body:
            return _NO_LESSONS
        shell = next((name for name in _COMMAND_ARGUMENT_BY_TOOL if f'"{name}"'.encode() in body), None)
        if shell is None:
            return Say("A title")
        self.exchanges.append(exchange)
        self.last_request = body
        reply = self._replies[min(len(self.exchanges), len(self._replies)) - 1]
        if isinstance(reply, ShellCall):
            return Say(reply.text, calls=[Call(shell, {_COMMAND_ARGUMENT_BY_TOOL[shell]: reply.command})])
        return reply


def _whole_completion(say, reply_number):
    """A reply that is not streamed, which is what Vibe asks for when it is headless."""
    message = {"role": "assistant", "content": say.text}
    for call in say.calls:
        function = {"name": call.name, "arguments": call.arguments_text}
        message["tool_calls"] = [
            {"index": 0, "id": f"call_{reply_number}", "type": "function", "function": function}
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if say.calls else "stop"}
    input_tokens, _, output_tokens = say.usage
    usage = {
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
    }
    head = {"id": f"chatcmpl-{reply_number}", "object": "chat.completion", "created": 0, "model": "worker"}
    return head | {"choices": [choice], "usage": usage}


class _Handler(socketserver.StreamRequestHandler):
    """Serves one connection, with as little HTTP as the agents need."""

    disable_nagle_algorithm = True

    def handle(self):
        while request_line := self.rfile.readline():
            length = 0
            while line := self.rfile.readline().strip().lower():
                if line.startswith(b"content-length:"):
                    length = int(line.partition(b":")[2])
            body = self.rfile.read(length)
            exchange = Exchange(time.monotonic())
            method, path = request_line.split()[:2]
            if method == b"POST" and path.endswith((b"/completions", b"/responses")):
                say = self.server.reply(body, exchange)
                say = replace(say, usage=(len(body) // 4, 0, len(say.text) // 4 + 1))
                if re.search(rb'"stream": ?true', body):
                    self._stream(responses if path.endswith(b"/responses") else chat, say, exchange)
                else:
                    self._send(b"200 OK", _whole_completion(say, next(self.server.reply_numbers)), exchange)
            elif path.startswith(b"/v1/models"):
                self._send(b"200 OK", chat.model_list(["worker"], None), exchange)
            else:
                self._send(b"404 Not Found", {}, exchange)

    def _send(self, status, value, exchange):
        data = json.dumps(value, ensure_ascii=False).encode()
        head = b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        exchange.ended_at = time.monotonic()
        self.wfile.write(head % (status, len(data)) + data)

    def _stream(self, api, say, exchange):
        """Stream a reply, in one write if it has no delay. A late delta doesn't delay those after it."""
        unsent = [_STREAM_HEADERS]
        due = time.monotonic()
        for frame in api.frames(say, _REQUEST, next(self.server.reply_numbers)):
            if isinstance(frame, bytes):
                unsent.append(b"%x\r\n%b\r\n" % (len(frame), frame))
            elif frame is PAUSE and say.delay:
                due += say.delay
                time.sleep(max(0, due - time.monotonic()))
                exchange.last_delta_at = time.monotonic()
                self.wfile.write(b"".join(unsent))
                unsent = []
        exchange.ended_at = time.monotonic()
        self.wfile.write(b"".join(unsent) + b"0\r\n\r\n")
