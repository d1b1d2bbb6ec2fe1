"""`look` and `look_act`, on a virtual desktop and on web pages."""

import base64
import io
import json
import threading
from dataclasses import asdict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image, ImageChops

from otto.core.gates import ApprovalDecision
from otto.tools.look import Look
from otto.tools.look_act import LookAct
from tests.automation.desktop.apps import BROKEN, COMMAND, GREETER, PYTHON, need_desktop
from tests.automation.web.pages import need_browser
from tests.execution.processes import processes_working_in
from tests.execution.sandbox.sandbox_rig import require_backend
from tests.support.proof import Proof, criteria, mark, verdict, write
from tests.support.vendor import Call, Say
from tests.support.waiting import until
from tests.support.world import Events

LOOK = Call("look", {"question": "Where is the red patch?"})


def act(run_calls, **more):
    return Call("look_act", {"do": run_calls, **more})


def red_box(picture):
    difference = ImageChops.difference(picture.convert("RGB"), Image.new("RGB", picture.size, "red"))
    return difference.convert("L").point(lambda value: 255 if value == 0 else 0).getbbox()


class ScriptedSession:
    """A session whose turns make the given calls. `pictures` are the images that the model was sent."""

    def __init__(self, world, session):
        self.world, self.session = world, session
        self.pictures, self.approval_requests, self.answer = [], [], ApprovalDecision("no")
        world.vendor.intercept(self._look)

    def _look(self, request):
        for block in request.json["messages"][0]["content"]:
            if isinstance(block, dict) and block["type"] == "image":
                assert "Where is the red patch?" in request.all_text
                self.pictures.append(Image.open(io.BytesIO(base64.b64decode(block["source"]["data"]))))
                return Say("Low on the left.")
        return None

    async def __call__(self, *calls):
        """Run one turn that makes `calls`, and return the last call's result."""
        self.world.vendor.script(Say(calls=calls))
        self.world.vendor.respond = lambda request: Say("Over to you.")
        events = Events()

        def watch(event):
            events.append(event)
            if event["type"] == "approval_request":
                self.approval_requests.append(event)
                self.session.answer(event["id"], self.answer)

        await self.session.run("go", watch)
        return events.of("tool_result")[-1] | {"text": self.world.vendor.requests[-1].results[-1]}


@pytest.fixture
def desktop_world(world, monkeypatch):
    need_desktop(monkeypatch)
    require_backend("bubblewrap")
    (world.workspace / "app.py").write_text(GREETER)
    return world.connect("anthropic")


@pytest.mark.slow
async def test_a_program_is_launched_driven_and_shown_to_the_vision_seat_and_ends_with_the_session(
    desktop_world,
):
    async with desktop_world.session(permissions="auto", attended=True) as session:
        run_calls = ScriptedSession(desktop_world, session)
        assert "Windows: Greeter" in (await run_calls(act("launch", text=COMMAND)))["text"]
        await run_calls(act("type", on="Name", text="Ada"), act("click", on="Greet"))
        await until((desktop_world.workspace / "name.txt").exists)
        assert (desktop_world.workspace / "name.txt").read_text() == "Ada"
        assert (await run_calls(LOOK))[
            "text"
        ] == "The desktop, 1280 by 768: Low on the left.\nWindows: Greeter"
        left, top, right, bottom = red_box(run_calls.pictures[0])
        assert (run_calls.pictures[0].size, right - left, bottom - top) == ((1280, 768), 60, 40)
        assert 200 <= left < 300 and 100 < top < 300
        assert run_calls.approval_requests == []
        assert processes_working_in(desktop_world.workspace)
    await until(lambda: not processes_working_in(desktop_world.workspace))


@pytest.mark.slow
async def test_a_program_that_fails_to_start_is_a_failed_call(desktop_world):
    (desktop_world.workspace / "app.py").write_text(BROKEN.replace("root.mainloop()", "greet()"))
    async with desktop_world.session() as session:
        result = await ScriptedSession(desktop_world, session)(act("launch", text=COMMAND))
    assert result["outcome"] == "error"
    assert "NameError" in result["text"]


@pytest.mark.slow
async def test_launching_a_built_app_does_not_count_as_using_it(desktop_world):
    Proof(desktop_world, criteria("It greets"), verdict(mark("blocked")))
    desktop_world.vendor.script(write("new.py", GREETER), Say(calls=[act("launch", text=f"{PYTHON} new.py")]))
    desktop_world.vendor.respond = lambda request: Say("Done.")
    assert [hold["key"] for hold in (await desktop_world.turn()).of("hold")] == ["launch"]


async def test_a_launch_is_asked_about_as_the_same_command_would_be(desktop_world):
    async with desktop_world.session(permissions="auto", attended=True) as session:
        run_calls = ScriptedSession(desktop_world, session)
        for call in (Call("execute_bash", {"command": "git push"}), act("launch", text="git push")):
            # An irreversible call is held once before anyone is asked.
            desktop_world.vendor.script(Say(calls=[call]))
            await run_calls(call)
    shell, launch = run_calls.approval_requests
    shared = shell.keys() & {"reason", "scopes", "preview", "effect"}
    assert len(shared) >= 2
    assert {key: launch[key] for key in shared} == {key: shell[key] for key in shared}


@pytest.mark.full_permissions
async def test_a_deny_rule_for_the_shell_stops_a_launch(desktop_world):
    assert desktop_world.run("permissions", "--deny", "execute_bash(touch *)").returncode == 0
    async with desktop_world.session() as session:
        run_calls = ScriptedSession(desktop_world, session)
        assert "rule against this" in (await run_calls(act("launch", text="true && touch made")))["text"]
        assert "can't be checked" in (await run_calls(act("launch", text="x=touch; $x made")))["text"]
    assert not (desktop_world.workspace / "made").exists()


@pytest.mark.slow
async def test_a_narrower_mode_cannot_act_through_a_program_that_a_wider_one_launched(desktop_world):
    async with desktop_world.session(permissions="full", attended=True) as session:
        run_calls = ScriptedSession(desktop_world, session)
        await run_calls(act("launch", text=COMMAND))
        session.set_permission_mode("auto")
        await run_calls(act("key", text="Enter"))
        assert "outside the sandbox" in json.dumps(run_calls.approval_requests[0])

        assert "earlier desktop" in (await run_calls(act("launch", text=COMMAND)))["text"]
        session.set_permission_mode("plan")
        assert "more than is allowed now" in (await run_calls(act("key", text="Enter")))["text"]
    assert not (desktop_world.workspace / "name.txt").exists()


async def test_with_nothing_open_each_call_says_what_to_do(desktop_world):
    async with desktop_world.session() as session:
        run_calls = ScriptedSession(desktop_world, session)
        assert "Nothing is open" in (await run_calls(LOOK))["text"]
        assert "No desktop is running" in (await run_calls(act("key", text="a", where="desktop")))["text"]
        assert "`on`" in (await run_calls(act("click")))["text"]
        assert "`text` is empty" in (await run_calls(act("launch")))["text"]
    assert run_calls.pictures == []


@pytest.mark.slow
async def test_a_point_in_a_scaled_picture_of_the_page_is_clicked_where_it_really_is(world, monkeypatch):
    need_browser(monkeypatch)
    patch = "position:fixed;left:1200px;top:740px;width:12px;height:12px;background:red"
    page = f"<title>Patch</title><div style='{patch}' onclick='document.body.append(`Hit ${{6 * 7}}`)'></div>"
    (world.connect("anthropic").workspace / "index.html").write_text(page)
    async with world.session(permissions="auto", attended=True) as session:
        run_calls = ScriptedSession(world, session)
        await run_calls(
            Call("browse", {"url": "index.html"}),
        )
        await run_calls(LOOK)
        left, top, right, bottom = red_box(run_calls.pictures[0])
        assert right < 1200
        assert (
            "Hit 42"
            in (await run_calls(act("click", on=f"{(left + right) // 2},{(top + bottom) // 2}")))["text"]
        )
        assert run_calls.approval_requests == []


@pytest.mark.slow
async def test_a_click_on_another_sites_page_is_held_as_irreversible(world, tmp_path, monkeypatch):
    need_browser(monkeypatch)
    (tmp_path / "shop.html").write_text("<button onclick='this.textContent = 6 * 7'>Order</button>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            async with world.connect("anthropic").session(permissions="auto", attended=True) as session:
                run_calls = ScriptedSession(world, session)
                run_calls.answer = ApprovalDecision("once")
                opened = await run_calls(
                    Call("browse", {"url": f"http://127.0.0.1:{server.server_port}/shop.html"})
                )
                assert "Order" in opened["text"]
                assert (await run_calls(act("click", on="Order")))["outcome"] == "held"
        finally:
            server.shutdown()


async def test_neither_tool_is_offered_without_a_vision_model(world):
    world.connect().vendor.script(Say("Hello."))
    await world.turn()
    assert not {"look", "look_act"} & set(world.vendor.requests[0].tool_names)


def test_the_specs_are_small_and_what_is_missing_is_named():
    assert len(json.dumps([asdict(Look.spec), asdict(LookAct.spec)])) < 800
    assert Look.missing_requirement(lambda name: True) == ""
    assert "xvfb" in LookAct.missing_requirement(lambda name: False)
