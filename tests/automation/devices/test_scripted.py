"""macOS and Windows. The stand-ins answer in place of the scripts, which don't run here."""

import base64
import json
import plistlib
import re

import pytest

from otto.automation.devices.factory import new_device_driver
from otto.automation.driver import UiAction
from otto.core.errors import ToolError
from tests.execution.processes import is_running
from tests.support.waiting import until

TRICKY = "\"); x('é') $(y) 1+1^2%~{a}[b]"


def answer(stage, **fields):
    stage.put("answer", f"noise\r\notto-answer {json.dumps(fields)}\r\n")


@pytest.fixture
def desk(stage):
    field = {"role": "Field", "name": "Title", "value": "Milk", "box": [10, 10, 110, 30], "acts": True}
    answer(stage, controls=[field])
    for name in ("osascript", "powershell"):
        stage.program(name, "cat answer")
    stage.program("pgrep", 'echo "$2"')
    return stage


async def on_mac(desk):
    desk.put("My App.app/Contents/Info.plist", plistlib.dumps({"CFBundleExecutable": "My App"}).decode())
    desk.put(
        "My App.app/Contents/MacOS/My App", "#!/bin/sh\necho $PPID > parent; echo opened; exec sleep 600"
    )
    (desk.folder / "My App.app/Contents/MacOS/My App").chmod(0o755)
    app = new_device_driver("macos", desk.place)
    await app.start("My App.app")
    await app.app.wait_for_output("opened")
    return app


async def on_windows(desk):
    desk.program("cat", 'case $1 in */winpid) echo 4242 ;; *) exec /bin/cat "$@" ;; esac')
    app = new_device_driver("windows", desk.place)
    await app.start("sleep 600")
    return app


async def test_macos_passes_text_as_data_and_names_only_its_own_process(desk):
    app = await on_mac(desk)
    assert (await app.observe()).text == "Field: Title = Milk\nOutput:\nopened"
    await app.act(UiAction("type", "Title", f"{TRICKY}\n"))
    await app.act(UiAction("key", text="cmd+S"))
    calls, pid = desk.calls("osascript"), int((desk.folder / "parent").read_text())
    assert len({tuple(call[:-1]) for call in calls}) == 1
    assert calls[0][:3] == ["-l", "JavaScript", "-e"]
    requests = [json.loads(call[-1]) for call in calls]
    assert all((request.pop("pids"), request.pop("most")) == ([pid], 400) for request in requests)
    assert [request for request in requests if request["do"] != "read"] == [
        {"do": "click", "x": 60, "y": 20},
        {"do": "keys", "text": TRICKY, "held": []},
        {"do": "keys", "code": 36, "held": []},
        {"do": "keys", "text": "s", "held": ["command down"]},
    ]
    await app.close()
    await until(lambda: not is_running(pid))


async def test_windows_escapes_for_sendkeys_and_fits_a_command_line(desk):
    app = await on_windows(desk)
    await app.act(UiAction("type", "Title", f"{TRICKY}\n"))
    await app.act(UiAction("key", text="ctrl+shift+A PageDown"))
    await app.act(UiAction("type", text="😀" * 100))
    await app.close()
    requests = []
    for *options, encoded in desk.calls("powershell"):
        assert options == ["-NoProfile", "-NonInteractive", "-EncodedCommand"]
        assert len(encoded) < 32_000
        data = re.match(r"\$data = '([\w+/=]+)'\n", base64.b64decode(encoded).decode("utf-16-le"))[1]
        requests.append(json.loads(base64.b64decode(data)))
    assert {request["root"] for request in requests} == {4242}
    assert [request["keys"] for request in requests if request["do"] == "keys"][:4] == [
        "\"{)}; x{(}'é'{)} ${(}y{)} 1{+}1{^}2{%}{~}{{}a{}}{[}b{]}",
        "{ENTER}",
        "^+a",
        "{PGDN}",
    ]


@pytest.mark.parametrize(("start", "keys"), [(on_mac, "cmd+space"), (on_windows, "alt+Tab")])
async def test_nothing_beyond_the_app_is_driven_and_a_refusal_is_passed_on(desk, start, keys):
    app = await start(desk)
    with pytest.raises(ToolError, match="only the app"):
        await app.act(UiAction("key", text=keys))
    with pytest.raises(ToolError, match="Nothing of this app"):
        await app.act(UiAction("click", "500,500"))
    answer(desk, error="The app is not in front.")
    with pytest.raises(ToolError, match="not in front"):
        await app.act(UiAction("type", text="x"))
    await app.close()


async def test_an_app_that_exits_is_a_fault(desk):
    app = new_device_driver("macos", desk.place)
    await app.start("echo no window for you; exit 4")
    await until(lambda: app.has_exited)
    sight = await app.observe()
    assert (sight.faults, sight.is_final) == (("The program exited with code 4. no window for you",), True)
