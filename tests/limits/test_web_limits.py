"""What happens past the limits of the browser, and of fetching pages without one."""

import asyncio
import socket

import pytest

from otto.automation.web import chromium, page_drivers, page_events, tab, text_fetch, workspace_site
from otto.core.errors import ToolError
from otto.tools.exercise.drivers import new_driver
from tests.automation.web.pages import need_browser, open_browser_tools


@pytest.fixture
async def no_browser_tools(tmp_path, monkeypatch):
    monkeypatch.setattr(chromium, "find_browser_app", lambda environ: None)
    monkeypatch.setattr("otto.automation.required_programs.find_browser_app", lambda environ: None)
    async with open_browser_tools(tmp_path, PATH=str(tmp_path)) as browser_tools:
        yield browser_tools


@pytest.fixture
def silent_server_url():
    """A server that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/"


async def test_a_file_too_large_to_serve_is_refused(no_browser_tools, monkeypatch):
    monkeypatch.setattr(workspace_site, "MAX_FILE_BYTES", 1024)
    with pytest.raises(ToolError, match=r"over 1 KB\. Serve it with a real server"):
        await no_browser_tools.open_html("x" * 1025)


async def test_reading_gives_up_on_a_server_that_never_answers(
    no_browser_tools, silent_server_url, monkeypatch
):
    monkeypatch.setattr(text_fetch, "READ_SECONDS", 0.05)
    no_browser_tools.add_user_message(f"Look at {silent_server_url}")
    with pytest.raises(ToolError, match="didn't answer in"):
        await no_browser_tools.browse(silent_server_url)


def test_a_pages_messages_past_the_twentieth_are_only_counted():
    event_log = page_events.PageEventLog(lambda url: "")
    for number in range(25):
        event_log.note(f"Console error: {number}")
    _, notes = event_log.take()
    assert len(notes) == 21 and notes[-1].startswith("And more") and "5" in notes[-1]


@pytest.mark.slow
@pytest.mark.xdist_group("chromium")
@pytest.mark.timeout(300)
async def test_the_browser_cuts_a_huge_page_and_gives_up_on_silent_servers(
    tmp_path, silent_server_url, monkeypatch
):
    need_browser(monkeypatch)
    async with open_browser_tools(tmp_path) as browser_tools:
        with monkeypatch.context() as patch:
            patch.setattr(tab, "MAX_CHARS", 1000)
            patch.setattr(tab, "_MAX_FRAMES", 1)
            frames = "<iframe srcdoc=first></iframe><iframe srcdoc=second></iframe>"
            text = (await browser_tools.open_html(f"{frames}{'<p>some words' * 200}<p>the end")).text
            assert "The page goes on" in text and "the end" not in text and "second" not in text

        browser_tools.add_user_message(f"Look at {silent_server_url}")
        with monkeypatch.context() as patch:
            patch.setattr(page_events, "SETTLE_SECONDS", 0.05)
            script = f"<script>onload = () => fetch('{silent_server_url}', {{mode: 'no-cors'}})</script>"
            assert "Drawn" in (await browser_tools.open_html(f"<p>Drawn{script}")).text

        with monkeypatch.context() as patch, pytest.raises(ToolError, match="didn't answer in"):
            patch.setattr(tab, "LOAD_SECONDS", 0.05)
            await browser_tools.browse(silent_server_url)

        monkeypatch.setattr(page_drivers, "LISTEN_SECONDS", 0)
        monkeypatch.setattr(
            browser_tools.dependencies.environment, "listening_ports", lambda access: asyncio.sleep(0, set())
        )
        driver = new_driver("served", browser_tools.dependencies, browser_tools.context())
        try:
            with pytest.raises(ToolError, match="never listened on a port"):
                await driver.start("sleep 600")
        finally:
            await driver.close()
