"""`otto --phone` against a fake adb, which records the commands that a device would get."""

import json
import os
import sys

import pytest

from tests.phone.shopping import act, replies, tap
from tests.support.vendor import Call

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a POSIX shell script")

ADB = r"""#!/bin/sh
cd "$(dirname "$0")"
case $* in
  devices) echo 'List of devices attached'; cat devices ;;
  *uiautomator*) cat screen ;;
  *query-activities*) printf '  Activity #0:\n    priority=0\n    com.example.grocer/.Main\n' ;;
  *) echo "$ANDROID_SERIAL $*" >> told ;;
esac
"""
SCREEN = """<?xml version='1.0' encoding='UTF-8' standalone='yes' ?><hierarchy rotation="0">
<node class="android.widget.FrameLayout" package="com.example.grocer" bounds="[0,0][1000,2000]">
  <node class="EditText" hint="Search" focused="true" clickable="true" bounds="[0,0][1000,100]"/>
  <node class="Switch" text="Organic" checkable="true" checked="false" bounds="[0,100][1000,200]"/>
  <node class="android.widget.Button" text="Install" clickable="true" bounds="[0,200][1000,300]"/>
  <node class="android.widget.LinearLayout" clickable="true" bounds="[0,300][1000,400]">
    <node class="android.widget.TextView" text="Buy now" bounds="[400,320][600,380]"/>
  </node>
  <node class="android.widget.ScrollView" scrollable="true" bounds="[0,1000][1000,2000]"/>
</node></hierarchy>"""


@pytest.fixture
def device(world, tmp_path):
    (folder := tmp_path / "bin").mkdir()
    (folder / "adb").write_text(ADB)
    (folder / "adb").chmod(0o755)
    (folder / "devices").write_text("A1\tdevice\n")
    (folder / "screen").write_text(SCREEN)
    world.connect().env["PATH"] = f"{folder}{os.pathsep}{world.env['PATH']}"
    return folder


@pytest.mark.slow
def test_each_action_reaches_the_device_and_no_tool_can_run_adb_itself(world, device):
    install = Call("phone_install", {"package": "org.example.notes"})
    calls = [Call("phone_open", {"app": "grocer"}), tap("Organic"), act("type", text="oat milk; $x")]
    calls += [act("press", key="enter"), act("swipe", direction="up"), act("tap", x=10, y=310)]
    world.vendor.script(*replies([*calls, Call("phone_settings", {"page": "wifi"}), install, install]))
    done = world.run("--phone", "run", "go", "--json", "--permissions", "full")
    assert (done.returncode, done.stderr) == (0, "")
    assert (device / "told").read_text().replace("A1 shell ", "").splitlines() == [
        "monkey -p com.example.grocer -c android.intent.category.LAUNCHER 1",
        "input tap 500 150",
        "input text 'oat%smilk;%s$x'",
        "input keyevent KEYCODE_ENTER",
        "input swipe 500 1800 500 1200 300",
        "am start -W -a android.settings.WIFI_SETTINGS",
        "am start -W -a android.intent.action.VIEW -d 'market://details?id=org.example.notes'",
        "input tap 500 250",
    ]
    summaries = [event.get("summary") for event in map(json.loads, done.stdout.splitlines())]
    assert 'handed over: "Buy now" pays' in summaries
    offered = set(world.vendor.requests[0].tool_names)
    assert "read_file" in offered and not offered & {"execute_bash", "execute_python", "exercise"}


@pytest.mark.parametrize(
    ("devices", "said"),
    [
        (None, "needs adb"),
        ("", "sees no phone"),
        ("A1\tunauthorized\n", "allow USB debugging"),
        ("A1\tdevice\nB2\tdevice\n", "Set ANDROID_SERIAL to one of the devices that adb sees: A1, B2"),
    ],
)
def test_without_one_ready_phone_it_says_what_is_wrong(world, device, devices, said):
    if devices is None:
        world.env["PATH"] = str(world.workspace)
    else:
        (device / "devices").write_text(devices)
    done = world.run("run", "go", "--phone")
    assert done.returncode == 2 and said in done.stderr and not world.vendor.requests
