"""Serves a small real model on a loopback port, with llama-server.

`python -m tests.support.real_model DIR` builds the model's file.
"""

import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

from tests.support import needs

ALIAS = "tiny"
CONTEXT = 8192
START_SECONDS = 90


def model_file():
    """The path of the model's file. The test is skipped if it or llama-server is missing."""
    needs.program("llama-server")
    model = os.environ.get("OTTO_TEST_GGUF", "")
    if not Path(model).is_file():
        needs.missing("OTTO_TEST_GGUF names no file; build one with python -m tests.support.real_model DIR")
    return model


@contextmanager
def serve():
    """Yield the root URL of a llama-server that answers the same request the same way."""
    program = needs.program("llama-server")
    model = model_file()
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    options = {
        "--model": model,
        "--alias": ALIAS,
        "--host": "127.0.0.1",
        "--port": port,
        "--ctx-size": CONTEXT,
        "--parallel": 1,
        "--seed": 1,
        "--temp": 0,
        # Its threads spin while they wait for each other, which is very slow on a busy machine.
        "--threads": max(1, (os.cpu_count() or 1) // 2),
        # The model's own template silently ignores `tools`.
        "--chat-template-file": Path(__file__).with_name("tools.jinja"),
    }
    command = [program, "--jinja", *(str(word) for option in options.items() for word in option)]
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            url = f"http://127.0.0.1:{port}"
            if not _becomes_healthy(server, url):
                log.seek(0)
                raise RuntimeError(
                    f"llama-server didn't start:\n{log.read()[-2000:].decode(errors='replace')}"
                )
            yield url
        finally:
            server.kill()
            server.wait()


def _becomes_healthy(server, url):
    opener_without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            with opener_without_proxy.open(f"{url}/health", timeout=2):
                return True
        except (OSError, HTTPException):
            time.sleep(0.1)
    return False
