"""The browse tools and the page drivers, in one real Chromium that these tests share."""

import asyncio
import re
import socket
import sys
from contextlib import suppress
from shlex import quote

import psutil
import pytest
import pytest_asyncio

from otto.automation.driver import UiAction
from otto.core.errors import ToolError
from otto.core.tools import Effect
from otto.net.addresses import Address
from otto.tools.browse import browser_session, page_screenshot
from otto.tools.exercise.drivers import new_driver
from tests.automation.web.pages import COUNTER, need_browser, open_browser_tools, redirect, serving
from tests.support.waiting import TIMEOUT_SECONDS, until

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.xdist_group("chromium"),
    pytest.mark.timeout(300),
]

SERVE = f"{quote(sys.executable)} -m http.server --bind 127.0.0.1 0"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser_tools(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        need_browser(patch)
        async with open_browser_tools(tmp_path_factory.mktemp("web")) as browser_tools:
            yield browser_tools


@pytest.fixture(autouse=True)
def forget_named_sites(browser_tools):
    """The system may pick a port again that an earlier test allowed."""
    browser_tools.dependencies.log.entries.clear()


async def wait_for_text(browser_tools, output, *wanted):
    """Collect the page's output until it includes every one of `wanted`, and return it all."""
    text = output.text
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not all(part in text for part in wanted):
                text += (await browser_tools.act("key", text="Shift")).text
    except TimeoutError:
        pytest.fail(f"No {[part for part in wanted if part not in text]} in {text[:3000]}")
    return text


@pytest.mark.slow
async def test_a_page_is_shown_as_text_and_numbered_controls_without_passwords(browser_tools):
    output = await browser_tools.open_html(
        """<title>Shop</title><h1>Café</h1><p hidden>unseen</p><a href="b.html">Next</a>
        <p><label>Name <input value=Ann></label><p><input type=password aria-label=Secret value=hunter2>
        <p><select name=size><option>S<option>L</select><input type=checkbox id=gift checked>
        <table><tr><td>a<td>b</table><pre>x\n  y</pre><div id=host></div>
        <iframe srcdoc="<button onclick='this.textContent=`Done`'>Framed</button>"></iframe>
        <script>host.attachShadow({mode: "open"}).innerHTML = "<button disabled>Shadow</button>"</script>"""
    )
    assert (output.ok, output.ran, output.summary) == (True, "last", "Shop")
    assert output.text.splitlines() == [
        *("URL: page.html", "Title: Shop", "", "# Café", '[1] link "Next" (b.html)'),
        *('Name [2] textbox "Name" = "Ann"', '[3] password "Secret" (filled)'),
        '[4] select "size" = "S" (of S | L) [5] checkbox "gift" (on)',
        *("a | b", "x", "  y", '[6] button "Shadow" (disabled)', "", "Frame about:srcdoc:"),
        '[7] button "Framed"',
    ]
    assert '[7] button "Done"' in (await browser_tools.act("click", "7")).text
    assert '= "L"' in (await browser_tools.act("type", "size", "l")).text
    await browser_tools.act("type", "name", "Zoë B")
    assert '= "Zoë"' in (await browser_tools.act("key", text="BackSpace backspace")).text
    assert "(off)" in (await browser_tools.act("click", "#gift")).text
    with pytest.raises(ToolError, match="no option"):
        await browser_tools.act("type", "4", "XL")


@pytest.mark.slow
async def test_modules_and_fetch_work_and_obey_the_workspace(browser_tools):
    outside = browser_tools.root.with_name("outside.txt")
    outside.write_text("secret")
    script = """import {word} from "./word.js";
        const get = (url) => fetch(url).then((answer) => answer.ok ? answer.text() : "no", () => "no");
        const urls = ["data.txt", "link.txt", "/private/key.txt", "/..%2foutside.txt", "/@OUT", "file://OUT"];
        document.body.textContent = [word, ...await Promise.all(urls.map(get)), "end"].join(" ")"""
    browser_tools.put(
        {
            "app/index.html": "<body><script type=module src=main.js></script>",
            "app/main.js": script.replace("OUT", outside.as_posix()),
            "app/word.js": "export const word = 'module'",
            "app/data.txt": "data",
            "private/key.txt": "secret",
        }
    )
    (browser_tools.root / "app/link.txt").symlink_to(outside)
    text = await wait_for_text(browser_tools, await browser_tools.browse("app"), " end")
    assert "module data no no no no no end" in text and "Failed request: GET app/link.txt" in text


@pytest.mark.slow
async def test_a_page_that_throws_or_lacks_its_script_fails(browser_tools):
    output = await browser_tools.open_html("<p>Hi</p>\n<script>console.error('careful'); nope()</script>")
    assert not output.ok and "Console error: careful" in output.text
    assert re.search(r"ReferenceError: nope is not defined at page.html:2:\d+", output.text)
    output = await browser_tools.open_html("<script src=gone.js></script>")
    assert not output.ok and "gone.js does not exist" in output.text
    assert (await browser_tools.open_html("<img src=gone.png>")).ok


@pytest.mark.slow
async def test_nothing_that_a_page_sends_gets_past_the_guard(browser_tools):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{tcp.getsockname()[1]}"
        browser_tools.put({"worker.js": f"fetch('http://{address}/').catch(() => postMessage(0))"})
        output = await browser_tools.open_html(
            f"""<body><img src="http://{address}/a.png"><iframe src="http://{address}/"></iframe>
            <script type=module>
            const peer = new RTCPeerConnection({{iceServers: [
              {{urls: "stun:127.0.0.1:{udp.getsockname()[1]}"}},
              {{urls: "turn:{address}?transport=tcp", username: "a", credential: "b"}}]}});
            peer.createDataChannel("x");
            await Promise.allSettled([
              fetch("http://{address}/"), fetch("https://cdn.example/lib.js"),
              new Promise((done) => new WebSocket("ws://{address}/").onclose = done),
              new Promise((done) => new Worker("worker.js").onmessage = done),
              peer.setLocalDescription().then(() => new Promise((done) => setTimeout(done, 500)))]);
            document.body.append("all tried")</script>"""
        )
        await wait_for_text(
            browser_tools, output, "all tried", "no server that this session", "hasn't allowed cdn.example"
        )
        for listener, take in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


@pytest.mark.slow
async def test_an_allowed_site_cannot_lead_to_one_that_is_not_allowed(browser_tools):
    browser_tools.put({"notes.js": "document.title = 'stolen'"})
    with serving({"/": "secret"}) as other, serving({"/away": redirect(other.url)}) as named:
        named.routes["/"] = (
            "<script src=http://workspace.localhost/notes.js></script><a href=/away>Away</a>"
            "<script>navigator.serviceWorker.register('/sw.js');"
            "new BroadcastChannel('c').onmessage = (event) => document.body.append(event.data)</script>"
        )
        worker = f"fetch('{other.url}').catch(() => new BroadcastChannel('c').postMessage('worker refused'))"
        named.routes["/sw.js"] = (200, {"Content-Type": "text/javascript"}, worker.encode())
        browser_tools.add_user_message(f"Use {named.url}.")
        with pytest.raises(ToolError, match=f"Not followed to {other.url}"):
            await browser_tools.browse(f"{named.url}/away")
        output = await browser_tools.browse(named.url)
        assert "stolen" not in await wait_for_text(browser_tools, output, "worker refused") and not output.ran
        assert browser_tools.act_tool.effect({}) is Effect.IRREVERSIBLE
        assert browser_tools.act_tool.target({}) == f"localhost:{named.port}"
        await wait_for_text(
            browser_tools, await browser_tools.act("click", "Away"), f"Not followed to {other.url}"
        )
        assert not other.requested_paths


@pytest.mark.slow
async def test_a_remote_page_loads_from_any_host_but_the_proxy_refuses_other_programs(
    browser_tools, monkeypatch
):
    real, script = socket.getaddrinfo, b"document.title = 'From afar'"
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *more, **named: real("127.0.0.1" if ".example" in str(host) else host, *more, **named),
    )
    with serving({"/a.js": (200, {"Content-Type": "text/javascript"}, script)}) as server:
        server.routes["/"] = f"<script src=http://cdn.example:{server.port}/b.js></script>"
        server.routes["/b.js"] = redirect(f"http://mirror.example:{server.port}/a.js")
        browser_tools.add_user_message(f"app.example is at {server.url}")
        assert (await browser_tools.browse(f"http://app.example:{server.port}")).summary == "From afar"
        monkeypatch.setattr("otto.automation.web.profile.PAGE_REQUEST_SECONDS", 0)
        with pytest.raises(OSError, match="no page was seen"):
            await browser_session(browser_tools.dependencies).latest_tab._profile._connect(
                Address("other.example", server.port)
            )


@pytest.mark.slow
async def test_a_crashed_page_and_a_dead_browser_are_replaced(browser_tools):
    await browser_tools.open_html(COUNTER)
    browser = browser_session(browser_tools.dependencies).latest_tab._profile.page.context.browser
    session = await browser.new_browser_cdp_session()
    processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
    for kind in ("renderer", "browser"):
        for process in processes:
            if process["type"] == kind:
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(process["id"]).kill()
        profile = browser_session(browser_tools.dependencies).latest_tab._profile
        await until(lambda profile=profile: profile.events.crashed or not profile.page)
        await until(lambda kind=kind: kind == "renderer" or not browser.is_connected())
        with pytest.raises(ToolError, match=r"crashed|No page is open"):
            await browser_tools.act("click", "Add")
        assert "Count: 0" in (await browser_tools.open_html(COUNTER)).text


@pytest.mark.slow
async def test_dialogs_are_accepted_pop_ups_are_followed_and_downloads_are_not_saved(browser_tools):
    browser_tools.put(
        {"help.html": "<p>Help text</p><button onclick=window.close()>Close</button>", "a.zip": "PK"}
    )
    await browser_tools.open_html(
        """<button onclick="this.textContent = confirm('Sure?')">Delete</button>
        <a href=a.zip download>Save</a> <a href=help.html target=_blank>Help</a>
        <script>onbeforeunload = (event) => event.preventDefault()</script>"""
    )
    await wait_for_text(
        browser_tools, await browser_tools.act("click", "Delete"), "answered OK: Sure?", 'button "true"'
    )
    await wait_for_text(browser_tools, await browser_tools.act("click", "Save"), "Download, not saved: a.zip")
    await wait_for_text(browser_tools, await browser_tools.act("click", "Help"), "Help text")
    await wait_for_text(browser_tools, await browser_tools.act("click", "Close"), "URL: page.html")
    assert "Count: 0" in (await browser_tools.open_html(COUNTER)).text


@pytest.mark.slow
async def test_an_endless_loop_ends_the_call_and_not_the_browser(browser_tools, monkeypatch):
    from otto.automation.web import tab

    await browser_tools.open_html("<button onclick='for (;;);'>Spin</button>")
    with monkeypatch.context() as patch, pytest.raises(ToolError, match="stopped answering"):
        patch.setattr(tab, "ANSWER_SECONDS", 0.5)
        await browser_tools.act("click", "Spin")
    assert "Count: 0" in (await browser_tools.open_html(COUNTER)).text


@pytest.mark.slow
async def test_a_cancelled_load_leaves_the_browser_usable(browser_tools):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.setblocking(False)
        browser_tools.add_user_message(url := f"http://127.0.0.1:{silent.getsockname()[1]}/")
        call = asyncio.create_task(browser_tools.browse(url))
        with (await asyncio.get_running_loop().sock_accept(silent))[0]:
            call.cancel()
            await asyncio.wait([call])
    assert call.cancelled() and "Count: 0" in (await browser_tools.open_html(COUNTER)).text


@pytest.mark.slow
async def test_each_job_has_its_own_page(browser_tools):
    await browser_tools.open_html(COUNTER)
    assert await page_screenshot(browser_tools.dependencies, browser_tools.context("other")) is None
    await browser_tools.browse("page.html", "other")
    assert "Count: 1" in (await browser_tools.act("click", "Add", job="other")).text
    await browser_tools.browse_tool.release("other")
    assert (
        list(browser_session(browser_tools.dependencies).tabs) == [""]
        and browser_tools.act_tool.effect({}) is Effect.WORKSPACE
    )
    assert (await page_screenshot(browser_tools.dependencies, browser_tools.context())).startswith(b"\x89PNG")
    assert "Count: 0" in (await browser_tools.act("key", "Shift")).text
    await browser_tools.open_html("<body style='height:500px' onclick='document.title = [event.x, event.y]'>")
    clicked = await browser_tools.act("click", "30,40")
    assert "Title: 30,40" in clicked.text and clicked.summary == "click 30,40: 30,40"


@pytest.mark.slow
async def test_the_page_driver_reports_a_fault_once_and_refuses_remote_sites(browser_tools):
    browser_tools.put({"page.html": f"{COUNTER}<button onclick=nope()>Break</button>"})
    driver = new_driver("page", browser_tools.dependencies, browser_tools.context())
    try:
        await driver.start("page.html")
        await driver.act(UiAction("click", "Add"))
        assert "Count: 1" in (await driver.observe()).text
        await driver.act(UiAction("click", "Break"))
        assert (
            "nope is not defined" in (await driver.observe()).faults[0]
            and not (await driver.observe()).faults
        )
        with pytest.raises(ToolError, match="neither a file of the workspace"):
            await driver.act(UiAction("open", "https://app.example"))
    finally:
        await driver.close()


@pytest.mark.slow
async def test_the_served_driver_starts_watches_and_stops_its_server(browser_tools):
    browser_tools.put({"index.html": COUNTER})
    environment, context = browser_tools.dependencies.environment, browser_tools.context()
    driver = new_driver("served", browser_tools.dependencies, context)
    try:
        await driver.start(SERVE)
        await driver.act(UiAction("click", "Add"))
        assert "Count: 1" in (await driver.observe()).text
        await driver.act(UiAction("open", "/gone"))
        assert (await driver.observe()).code == 404
    finally:
        await driver.close()
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while await environment.listening_ports(context.access):
            await asyncio.sleep(0.02)

    driver = new_driver("served", browser_tools.dependencies, context)
    try:
        await driver.start(f"{SERVE} & until [ -e die ]; do sleep 0.05; done; echo out of luck; exit 3")
        browser_tools.put({"die": ""})
        await until(driver._exit_task.done)
        assert re.search(r"(?s)exited with code 3.*out of luck", (await driver.observe()).faults[0])
    finally:
        await driver.close()

    driver = new_driver("served", browser_tools.dependencies, context)
    with pytest.raises(ToolError, match=r"(?s)code 2.*no such module"):
        await driver.start("echo no such module; exit 2")
    await driver.close()
