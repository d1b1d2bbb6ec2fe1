"""Fixtures for tests of whole turns in which Otto runs the checks."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from otto.execution.sandbox.backends import find_backend
from tests.support.needs import missing


@pytest.fixture(autouse=True)
def posix_shell():
    if sys.platform == "win32":
        pytest.skip("the worker's commands need a POSIX shell")


@pytest.fixture(params=["landlock", "off"])
def without_mounts(request, world):
    """The world has no mounts: its sandbox is Landlock, or it has none and runs in `full`."""
    if request.param == "off":
        world.permissions = "full"
    elif find_backend(world.env, "landlock").name == "none":
        missing("Landlock doesn't work here")
    world.env["OTTO_SANDBOX"] = request.param


@pytest.fixture
def host_server():
    """An HTTP server outside the sandbox. `visits` has the path of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            server.visits.append(self.path)
            self.send_response_only(204)
            self.end_headers()

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.visits = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
