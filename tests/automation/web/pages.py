"""Helpers for browser tests: a loopback web server, and the browse tools on a real folder."""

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
from tests.support.waiting import TIMEOUT_SECONDS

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
    """Skip or fail without Chromium, and lengthen the time limits so that a slow machine passes."""
    needs.program("chromium")
    if requirement := BrowseAct.missing_requirement(lambda name: True):
        needs.missing(requirement)
    for limit in _LIMITS:
        patch.setattr(limit, TIMEOUT_SECONDS)


@contextmanager
def serving(routes=None):
    """Serve `routes` on a free loopback port.

    A route is the HTML of a page, or a tuple of status, headers and body. The server records
    `requested_paths`.
    """
    routes, requested_paths = dict(routes or {}), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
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
            yield SimpleNamespace(
                port=port, url=f"http://localhost:{port}", requested_paths=requested_paths, routes=routes
            )
        finally:
            server.shutdown()


def redirect(url):
    return 302, {"Location": url}, b""


class BrowserTools:
    """`browse` and `browse_act` on a real folder, called without a model or a permission check."""

    def __init__(self, dependencies):
        self.dependencies, self.root = dependencies, dependencies.workspace.root
        self.browse_tool, self.act_tool = Browse(dependencies), BrowseAct(dependencies)
        self._ids = count()

    def context(self, job="", limit=20_000):
        return ToolContext(lambda text: None, lambda path: None, limit, access=Access.INSIDE, job=job)

    def add_user_message(self, text):
        """Log a message from the user. A site that it names becomes allowed."""
        self.dependencies.log.entries.append(Entry(next(self._ids), 1, "prompt", stored_form({"text": text})))

    def put(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text, "utf-8")

    async def browse(self, url, job="", limit=20_000, **arguments):
        return await self.browse_tool.run({"url": url, **arguments}, self.context(job, limit))

    async def open_html(self, html):
        self.put({"page.html": html})
        return await self.browse("page.html")

    async def act(self, do, on="", text="", job=""):
        arguments = {"do": do, "on": on, "text": text}
        self.act_tool.permission_needs(arguments)
        return await self.act_tool.run(arguments, self.context(job))


@asynccontextmanager
async def open_browser_tools(folder, *, workspace=None, environment=None, **variables):
    root = folder.resolve() / "work"
    root.mkdir(exist_ok=True)
    environ = {"PATH": os.environ["PATH"], "HOME": str(folder), "OTTO_HOME": str(folder / "home")} | variables
    environment = environment or ExecutionEnvironment(root, HostExecutor(environ))
    workspace = workspace or Workspace(root, hidden=(root / "private",))
    log, session_objects = SimpleNamespace(entries=[]), SessionObjects()
    dependencies = ToolDependencies(
        workspace,
        True,
        environment,
        Settings(),
        environ,
        folder / "cache",
        log,
        session_objects,
        lambda event: None,
    )
    try:
        yield BrowserTools(dependencies)
    finally:
        await session_objects.close()
        await environment.base_executor.close()
