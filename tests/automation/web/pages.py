"""Servers of the tests' own, and the tools on a real folder."""

import os
import threading
from contextlib import asynccontextmanager, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from types import SimpleNamespace

from otto.config.settings import Settings
from otto.core.entries import Entry, stored_form
from otto.core.tools import Access, ToolContext
from otto.execution.environment import ExecutionEnvironment
from otto.execution.host import HostExecutor
from otto.files.workspace import Workspace
from otto.tools.browse import Browse
from otto.tools.browse_act import BrowseAct
from otto.tools.optional import SessionObjects, ToolDependencies
from tests.support import needs
from tests.support.waiting import PATIENCE

_LIMITS = (
    "otto.automation.web.tab.LOAD_SECONDS",
    "otto.automation.web.tab.ANSWER_SECONDS",
    "otto.automation.web.tab._SHORT_WAIT_SECONDS",
    "otto.automation.web.tab._FRAME_SECONDS",
    "otto.automation.web.profile.ACT_SECONDS",
    "otto.automation.web.profile.PAGE_REQUEST_SECONDS",
    "otto.automation.web.controls.FIND_SECONDS",
    "otto.net.address_guard.CONNECT_SECONDS",
)

COUNTER = """<title>Counter</title><p id=n>Count: 0</p><button>Add</button>
<script>let count = 0;
document.querySelector("button").onclick = () => n.textContent = `Count: ${++count}`</script>"""


def need_browser(patch):
    """It also lengthens each limit, so that the machine's speed decides nothing."""
    needs.program("chromium")
    if lacking := BrowseAct.missing_requirement(lambda name: True):
        needs.missing(lacking)
    for limit in _LIMITS:
        patch.setattr(limit, PATIENCE)


@contextmanager
def serving(routes=None):
    """A route is a page, or a status, headers and body. `hits` lists what was asked for."""
    routes, hits = dict(routes or {}), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            hits.append(self.path)
            route = routes.get(self.path.partition("?")[0], (404, {}, b"Nothing here"))
            status, headers, body = (200, {}, route.encode()) if isinstance(route, str) else route
            self.send_response(status)
            for name, value in ({"Content-Type": "text/html", "Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *arguments: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        port = server.server_port
        try:
            yield SimpleNamespace(port=port, url=f"http://localhost:{port}", hits=hits, routes=routes)
        finally:
            server.shutdown()


def redirect(url):
    return 302, {"Location": url}, b""


class Hands:
    def __init__(self, dependencies):
        self.dependencies, self.root = dependencies, dependencies.workspace.root
        self.reader, self.actor = Browse(dependencies), BrowseAct(dependencies)
        self._ids = count()

    def context(self, job="", limit=20_000):
        return ToolContext(lambda text: None, lambda path: None, limit, access=Access.INSIDE, job=job)

    def say(self, text):
        self.dependencies.log.entries.append(Entry(next(self._ids), 1, "prompt", stored_form({"text": text})))

    def put(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, "utf-8")

    async def browse(self, url, job="", limit=20_000, **more):
        return await self.reader.run({"url": url, **more}, self.context(job, limit))

    async def show(self, html):
        self.put({"page.html": html})
        return await self.browse("page.html")

    async def act(self, do, on="", text="", job=""):
        arguments = {"do": do, "on": on, "text": text}
        self.actor.permission_needs(arguments)
        return await self.actor.run(arguments, self.context(job))


@asynccontextmanager
async def hands_in(folder, *, workspace=None, environment=None, **variables):
    root = folder.resolve() / "work"
    root.mkdir(exist_ok=True)
    environ = {"PATH": os.environ["PATH"], "HOME": str(folder), "OTTO_HOME": str(folder / "home")} | variables
    environment = environment or ExecutionEnvironment(root, HostExecutor(environ))
    workspace = workspace or Workspace(root, hidden=(root / "private",))
    log, kept = SimpleNamespace(entries=[]), SessionObjects()
    dependencies = ToolDependencies(
        workspace, True, environment, Settings(), environ, folder / "cache", log, kept, lambda event: None
    )
    try:
        yield Hands(dependencies)
    finally:
        await kept.close()
        await environment.base_executor.close()
