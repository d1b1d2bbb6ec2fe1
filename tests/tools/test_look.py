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


def act(do, **more):
    return Call("look_act", {"do": do, **more})


def red_box(picture):
    difference = ImageChops.difference(picture.convert("RGB"), Image.new("RGB", picture.size, "red"))
    return difference.convert("L").point(lambda value: 255 * (value == 0)).getbbox()


class Driving:
    """A session in which each turn makes some calls. `pictures` are those that the vendor was sent."""

    def __init__(self, world, session):
        self.world, self.session = world, session
        self.pictures, self.asked, self.answer = [], [], ApprovalDecision("no")
        world.vendor.aside(self._look)

    def _look(self, seen):
        for block in seen.json["messages"][0]["content"]:
            if isinstance(block, dict) and block["type"] == "image":
                assert "Where is the red patch?" in seen.all_text
                self.pictures.append(Image.open(io.BytesIO(base64.b64decode(block["source"]["data"]))))
                return Say("Low on the left.")
        return None

    async def __call__(self, *calls):
        """The last call's result."""
        self.world.vendor.script(Say(calls=calls))
        self.world.vendor.respond = lambda seen: Say("Over to you.")
        events = Events()

        def watch(event):
            events.append(event)
            if event["type"] == "approval_request":
                self.asked.append(event)
                self.session.answer(event["id"], self.answer)

        await self.session.run("go", watch)
        return events.of("tool_result")[-1] | {"text": self.world.vendor.requests[-1].results[-1]}


@pytest.fixture
def desk(world, monkeypatch):
    need_desktop(monkeypatch)
    require_backend("bubblewrap")
    (world.workspace / "app.py").write_text(GREETER)
    return world.connect("anthropic")


@pytest.mark.slow
async def test_a_program_is_launched_driven_and_shown_to_the_vision_seat_and_ends_with_the_session(desk):
    async with desk.session(permissions="auto", attended=True) as session:
        do = Driving(desk, session)
        assert "Windows: Greeter" in (await do(act("launch", text=COMMAND)))["text"]
        await do(act("type", on="Name", text="Ada"), act("click", on="Greet"))
        await until((desk.workspace / "name.txt").exists)
        assert (desk.workspace / "name.txt").read_text() == "Ada"
        assert (await do(LOOK))["text"] == "The desktop, 1280 by 768: Low on the left.\nWindows: Greeter"
        left, top, right, bottom = red_box(do.pictures[0])
        assert (do.pictures[0].size, right - left, bottom - top) == ((1280, 768), 60, 40)
        assert 200 <= left < 300 and 100 < top < 300
        assert do.asked == []
        assert processes_working_in(desk.workspace)
    await until(lambda: not processes_working_in(desk.workspace))


@pytest.mark.slow
async def test_a_program_that_fails_to_start_is_a_failed_call(desk):
    (desk.workspace / "app.py").write_text(BROKEN.replace("root.mainloop()", "greet()"))
    async with desk.session() as session:
        result = await Driving(desk, session)(act("launch", text=COMMAND))
    assert result["outcome"] == "error"
    assert "NameError" in result["text"]


@pytest.mark.slow
async def test_launching_a_built_app_on_the_desktop_is_not_using_it(desk):
    Proof(desk, criteria("It greets"), verdict(mark("blocked")))
    desk.vendor.script(write("new.py", GREETER), Say(calls=[act("launch", text=f"{PYTHON} new.py")]))
    desk.vendor.respond = lambda seen: Say("Done.")
    assert [hold["key"] for hold in (await desk.turn()).of("hold")] == ["launch"]


async def test_a_launch_is_asked_about_as_the_same_command_would_be(desk):
    async with desk.session(permissions="auto", attended=True) as session:
        do = Driving(desk, session)
        for call in (Call("execute_bash", {"command": "git push"}), act("launch", text="git push")):
            # An irreversible call is held once before anyone is asked.
            desk.vendor.script(Say(calls=[call]))
            await do(call)
    shell, launch = do.asked
    shared = shell.keys() & {"reason", "scopes", "preview", "effect"}
    assert len(shared) >= 2
    assert {key: launch[key] for key in shared} == {key: shell[key] for key in shared}


@pytest.mark.full_permissions
async def test_a_deny_rule_for_the_shell_stops_a_launch(desk):
    assert desk.run("permissions", "--deny", "execute_bash(touch *)").returncode == 0
    async with desk.session() as session:
        do = Driving(desk, session)
        assert "rule against this" in (await do(act("launch", text="true && touch made")))["text"]
        assert "can't be checked" in (await do(act("launch", text="x=touch; $x made")))["text"]
    assert not (desk.workspace / "made").exists()


@pytest.mark.slow
async def test_a_narrower_mode_cannot_act_through_a_program_that_a_wider_one_launched(desk):
    async with desk.session(permissions="full", attended=True) as session:
        do = Driving(desk, session)
        await do(act("launch", text=COMMAND))
        session.set_permission_mode("auto")
        await do(act("key", text="Enter"))
        assert "outside the sandbox" in json.dumps(do.asked[0])

        assert "earlier desktop" in (await do(act("launch", text=COMMAND)))["text"]
        session.set_permission_mode("plan")
        assert "more than is allowed now" in (await do(act("key", text="Enter")))["text"]
    assert not (desk.workspace / "name.txt").exists()


async def test_with_nothing_open_each_call_says_what_to_do(desk):
    async with desk.session() as session:
        do = Driving(desk, session)
        assert "Nothing is open" in (await do(LOOK))["text"]
        assert "No desktop is running" in (await do(act("key", text="a", where="desktop")))["text"]
        assert "`on`" in (await do(act("click")))["text"]
        assert "`text` is empty" in (await do(act("launch")))["text"]
    assert do.pictures == []


@pytest.mark.slow
async def test_a_point_in_a_scaled_picture_of_the_page_is_clicked_where_it_really_is(world, monkeypatch):
    need_browser(monkeypatch)
    patch = "position:fixed;left:1200px;top:740px;width:12px;height:12px;background:red"
    page = f"<title>Patch</title><div style='{patch}' onclick='document.body.append(`Hit ${{6 * 7}}`)'></div>"
    (world.connect("anthropic").workspace / "index.html").write_text(page)
    async with world.session(permissions="auto", attended=True) as session:
        do = Driving(world, session)
        await do(
            Call("browse", {"url": "index.html"}),
        )
        await do(LOOK)
        left, top, right, bottom = red_box(do.pictures[0])
        assert right < 1200
        assert "Hit 42" in (await do(act("click", on=f"{(left + right) // 2},{(top + bottom) // 2}")))["text"]
        assert do.asked == []


@pytest.mark.slow
async def test_a_click_on_a_page_that_is_not_the_workspaces_own_is_held_as_irreversible(
    world, tmp_path, monkeypatch
):
    need_browser(monkeypatch)
    (tmp_path / "shop.html").write_text("<button onclick='this.textContent = 6 * 7'>Order</button>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            async with world.connect("anthropic").session(permissions="auto", attended=True) as session:
                do = Driving(world, session)
                do.answer = ApprovalDecision("once")
                opened = await do(Call("browse", {"url": f"http://127.0.0.1:{server.server_port}/shop.html"}))
                assert "Order" in opened["text"]
                assert (await do(act("click", on="Order")))["outcome"] == "held"
        finally:
            server.shutdown()


async def test_without_a_model_that_sees_neither_tool_is_offered(world):
    world.connect().vendor.script(Say("Hello."))
    await world.turn()
    assert not {"look", "look_act"} & set(world.vendor.requests[0].tool_names)


def test_the_specs_are_small_and_what_is_missing_is_named():
    assert len(json.dumps([asdict(Look.spec), asdict(LookAct.spec)])) < 800
    assert Look.missing_requirement(lambda name: True) == ""
    assert "xvfb" in LookAct.missing_requirement(lambda name: False)
