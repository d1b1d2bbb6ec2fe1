"""Fake servers on loopback: a plain web server, Hugging Face with its storage host, and llama-server."""

import hashlib
import json
import socket
import sys
import threading
from contextlib import asynccontextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

GGUF = b"GGUF" + bytes(range(256)) * 40


@asynccontextmanager
async def open_runtime(world):
    from otto.runtime.runtime import AgentRuntime

    runtime = AgentRuntime(world.env)
    try:
        yield runtime
    finally:
        await runtime.close()


def closed_port_url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"http://127.0.0.1:{free.getsockname()[1]}"


class Site:
    """A web server. `pages` maps paths to bodies, and `seen` has each request's path and headers."""

    def __init__(self, pages=None):
        self.pages = pages or {}
        self.seen = []

    def __enter__(self):
        site = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                site.seen.append((self.path, self.headers))
                with suppress(OSError):
                    site.answer(self)

            do_POST = do_GET

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        request.rfile.read(int(request.headers.get("content-length", 0)))
        page = self.pages.get(request.path)
        send(request, 404 if page is None else 200, b"Not found" if page is None else page)


def send(request, status, body=b"", headers=None, max_bytes=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    request.send_response(status)
    for name, value in {"content-length": len(body), **(headers or {})}.items():
        request.send_header(name, str(value))
    request.end_headers()
    request.wfile.write(body[:max_bytes])


class FakeStorage(Site):
    """The host that Hugging Face redirects downloads to. Its attributes switch on faults."""

    # The next response ends after this many bytes.
    cut_after = None
    supports_ranges = True
    damaged = False

    def answer(self, request):
        body = self.pages[unquote(request.path[1:])]
        body = body[::-1] if self.damaged else body
        byte_range = request.headers.get("range", "bytes=0-")
        start = int(byte_range.removeprefix("bytes=").removesuffix("-")) if self.supports_ranges else 0
        cut_after = self.cut_after
        self.cut_after = None
        send(request, 206 if start else 200, body[start:], max_bytes=cut_after)


class FakeHub(Site):
    """Hugging Face, with the one repository acme/tiny-GGUF. It lists two files a page."""

    token = None

    def __init__(self, storage):
        super().__init__(storage.pages)
        self.storage = storage

    def answer(self, request):
        url = urlsplit(request.path)
        if url.path == "/api/models/acme/tiny-GGUF/tree/main":
            offset = int(parse_qs(url.query).get("cursor", [0])[0])
            link = {"link": f'<{self.url}{url.path}?recursive=true&cursor={offset + 2}>; rel="next"'}
            entries = [self._entry(*item) for item in self.pages.items()]
            send(request, 200, entries[offset : offset + 2], link if entries[offset + 2 :] else {})
        elif not url.path.startswith("/acme/tiny-GGUF/resolve/main/"):
            send(request, 401, {"error": "Invalid username or password."})
        elif self.token and request.headers["authorization"] != f"Bearer {self.token}":
            send(request, 401, headers={"x-error-code": "GatedRepo"})
        else:
            send(request, 302, headers={"location": f"{self.storage.url}/{url.path.partition('/main/')[2]}"})

    def _entry(self, path, body):
        digest = hashlib.sha256(body).hexdigest()
        return {"type": "file", "path": path, "size": len(body), "oid": digest[:40], "lfs": {"oid": digest}}


class FakeLlama:
    """A folder to put on PATH, with a fake llama-server that records how it was started."""

    def __init__(self, folder):
        self.folder = folder / "bin"
        self.folder.mkdir()
        program = self.folder / "llama-server"
        program.write_text(f"#!{sys.executable} -IS\n{Path(__file__).with_name('fake_llama.py').read_text()}")
        program.chmod(0o755)

    @property
    def starts(self):
        file = self.folder / "starts"
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []

    def hold(self):
        """Keep the server in its loading state until `release`."""
        (self.folder / "hold").touch()

    def release(self):
        (self.folder / "hold").unlink()
