"""`browse` when no browser is installed: pages are fetched and read as text."""

import gzip

import pytest

from otto.automation.web import chromium, text_fetch
from otto.core.errors import ToolError
from tests.automation.web.pages import open_browser_tools, redirect, serving


@pytest.fixture
async def browser_tools(tmp_path, monkeypatch):
    monkeypatch.setattr(chromium, "find_browser_app", lambda environ: None)
    monkeypatch.setattr("otto.automation.required_programs.find_browser_app", lambda environ: None)
    async with open_browser_tools(tmp_path, PATH=str(tmp_path)) as browser_tools:
        yield browser_tools


@pytest.fixture
def server(browser_tools):
    with serving() as server:
        browser_tools.add_user_message(f"Look at {server.url}")
        yield server


async def test_a_file_is_read_as_text_and_does_not_count_as_running_it(browser_tools):
    output = await browser_tools.open_html(
        "<title>T</title><script>x()</script><h2>Hi &amp; bye</h2><a href=b>next</a>"
    )
    assert output.text.endswith("no script ran.\n\n## Hi & bye\nnext (b)") and "Title: T" in output.text
    assert not output.ran and browser_tools.act_tool.missing_requirement(
        browser_tools.dependencies.has_program
    )


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({"Content-Type": "text/html; charset=ISO-8859-1"}, b"caf\xe9"),
        ({}, b"<meta charset='windows-1252'>caf\xe9"),
        ({"Content-Type": "text/plain"}, "café".encode("utf-16")),
        ({"Content-Type": "text/html; charset=hex"}, "café".encode()),
        ({"Content-Encoding": "gzip"}, gzip.compress("café".encode(), mtime=0)),
    ],
)
async def test_text_is_decoded_after_a_redirect(browser_tools, server, headers, body):
    server.routes |= {"/": redirect("/b"), "/b": (200, headers, body)}
    assert (await browser_tools.browse(server.url)).text.endswith("\n\ncafé")


async def test_redirects_are_guarded_and_counted(browser_tools, server):
    with serving({"/": "secret"}) as other:
        server.routes |= {"/a": redirect(other.url), "/b": redirect("/b"), "/c": redirect("file:///x")}
        for route, why in (("/a", "Not followed"), ("/b", "more than 10"), ("/c", "http or https")):
            with pytest.raises(ToolError, match=why):
                await browser_tools.browse(server.url + route)
        assert not other.requested_paths


async def test_a_long_page_is_read_in_parts_without_fetching_it_again(browser_tools, server, monkeypatch):
    monkeypatch.setattr(text_fetch, "MAX_BYTES", 5000)
    server.routes["/"] = "".join(f"<p>line {number} é" for number in range(5000))
    offset, lines = 0, []
    while True:
        text = (await browser_tools.browse(server.url, limit=1000, offset=offset)).text
        assert len(text.encode()) <= 1000
        lines += [line.split()[1] for line in text.splitlines() if line.startswith("line") and "é" in line]
        if "with offset" not in text:
            break
        offset = int(text.rpartition(" ")[2].rstrip(".]"))
    assert lines == [str(number) for number in range(len(lines))] and 200 < len(lines) < 500
    assert "The page goes on" in text and server.requested_paths == ["/"]


async def test_an_error_status_and_a_binary_file_fail(browser_tools, server):
    server.routes["/a.png"] = (200, {"Content-Type": "image/png"}, b"\x89PNG\0")
    output = await browser_tools.browse(f"localhost:{server.port}/gone")
    assert not output.ok and output.summary == "HTTP 404"
    with pytest.raises(ToolError, match="image/png"):
        await browser_tools.browse(f"{server.url}/a.png")


@pytest.mark.slow
async def test_only_the_workspaces_files_are_read(browser_tools, tmp_path):
    (tmp_path / "out.html").write_text("secret")
    browser_tools.put({"private/key.html": "secret", "a b#.html": "spaced"})
    outside = ("../out.html", (tmp_path / "out.html").as_uri(), "http://workspace.localhost/%2e%2e/out.html")
    for url in (*outside, "private/key.html"):
        with pytest.raises(ToolError, match=r"outside the workspace|private"):
            await browser_tools.browse(url)
    for url in ("a b#.html", (browser_tools.root / "a b#.html").as_uri()):
        assert (await browser_tools.browse(url)).text.endswith("spaced")
