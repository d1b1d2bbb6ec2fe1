"""The macOS and Windows drivers. A fake osascript and powershell answer, so the scripts never run."""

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

TEXT_TO_ESCAPE = "\"); x('é') $(y) 1+1^2%~{a}[b]"


def set_answer(fake_programs, **fields):
    fake_programs.put("answer", f"noise\r\notto-answer {json.dumps(fields)}\r\n")


@pytest.fixture
def desktop_programs(fake_programs):
    field = {"role": "Field", "name": "Title", "value": "Milk", "box": [10, 10, 110, 30], "acts": True}
    set_answer(fake_programs, controls=[field])
    for name in ("osascript", "powershell"):
        fake_programs.add_program(name, "cat answer")
    fake_programs.add_program("pgrep", 'echo "$2"')
    return fake_programs


async def start_on_mac(desktop_programs):
    desktop_programs.put(
        "My App.app/Contents/Info.plist", plistlib.dumps({"CFBundleExecutable": "My App"}).decode()
    )
    desktop_programs.put(
        "My App.app/Contents/MacOS/My App", "#!/bin/sh\necho $PPID > parent; echo opened; exec sleep 600"
    )
    (desktop_programs.folder / "My App.app/Contents/MacOS/My App").chmod(0o755)
    app = new_device_driver("macos", desktop_programs.launcher)
    await app.start("My App.app")
    await app.app.wait_for_output("opened")
    return app


async def start_on_windows(desktop_programs):
    desktop_programs.add_program("cat", 'case $1 in */winpid) echo 4242 ;; *) exec /bin/cat "$@" ;; esac')
    app = new_device_driver("windows", desktop_programs.launcher)
    await app.start("sleep 600")
    return app


async def test_macos_passes_text_as_data_and_names_only_its_own_process(desktop_programs):
    app = await start_on_mac(desktop_programs)
    assert (await app.observe()).text == "Field: Title = Milk\nOutput:\nopened"
    await app.act(UiAction("type", "Title", f"{TEXT_TO_ESCAPE}\n"))
    await app.act(UiAction("key", text="cmd+S"))
    calls, pid = desktop_programs.calls("osascript"), int((desktop_programs.folder / "parent").read_text())
    assert len({tuple(call[:-1]) for call in calls}) == 1
    assert calls[0][:3] == ["-l", "JavaScript", "-e"]
    requests = [json.loads(call[-1]) for call in calls]
    assert all((request.pop("pids"), request.pop("most")) == ([pid], 400) for request in requests)
    assert [request for request in requests if request["do"] != "read"] == [
        {"do": "click", "x": 60, "y": 20},
        {"do": "keys", "text": TEXT_TO_ESCAPE, "held": []},
        {"do": "keys", "code": 36, "held": []},
        {"do": "keys", "text": "s", "held": ["command down"]},
    ]
    await app.close()
    await until(lambda: not is_running(pid))


async def test_windows_escapes_for_sendkeys_and_fits_a_command_line(desktop_programs):
    app = await start_on_windows(desktop_programs)
    await app.act(UiAction("type", "Title", f"{TEXT_TO_ESCAPE}\n"))
    await app.act(UiAction("key", text="ctrl+shift+A PageDown"))
    await app.act(UiAction("type", text="😀" * 100))
    await app.close()
    requests = []
    for *options, encoded in desktop_programs.calls("powershell"):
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


@pytest.mark.parametrize(("start", "keys"), [(start_on_mac, "cmd+space"), (start_on_windows, "alt+Tab")])
async def test_nothing_beyond_the_app_is_driven_and_a_refusal_is_passed_on(desktop_programs, start, keys):
    app = await start(desktop_programs)
    with pytest.raises(ToolError, match="only the app"):
        await app.act(UiAction("key", text=keys))
    with pytest.raises(ToolError, match="Nothing of this app"):
        await app.act(UiAction("click", "500,500"))
    set_answer(desktop_programs, error="The app is not in front.")
    with pytest.raises(ToolError, match="not in front"):
        await app.act(UiAction("type", text="x"))
    await app.close()


async def test_an_app_that_exits_is_a_fault(desktop_programs):
    app = new_device_driver("macos", desktop_programs.launcher)
    await app.start("echo no window for you; exit 4")
    await until(lambda: app.has_exited)
    observation = await app.observe()
    assert (observation.faults, observation.is_final) == (
        ("The program exited with code 4. no window for you",),
        True,
    )
