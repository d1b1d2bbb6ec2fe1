"""The iOS simulator driver, against fake xcrun and idb programs."""

import plistlib

import pytest

from otto.automation.devices.factory import new_device_driver
from otto.automation.driver import UiAction
from otto.core.errors import ToolError
from tests.support.waiting import until

APP = "com.example.Notes"
XCRUN = """
case $2 in
  list) echo 'a warning [1]'; cat devices ;;
  spawn) cat jobs 2>/dev/null || true ;;
  launch) echo "12 0 UIKitApplication:$5[ab]" > jobs
    until [ -e crash ]; do sleep 0.05; done
    echo "*** Terminating app due to uncaught exception 'NSRangeException'" ;;
esac
"""


def element(kind, top, label, value=None):
    return {
        "type": kind,
        "AXLabel": label,
        "AXValue": value,
        "frame": {"x": 0, "y": top, "width": 80.4, "height": 40},
    }


@pytest.fixture
def mac(fake_programs):
    fake_programs.add_program("xcrun", XCRUN)
    phones = [{"udid": "OFF", "state": "Shutdown"}, {"udid": "U1", "state": "Booted"}]
    fake_programs.put(
        "devices", {"devices": {"watchOS-11": [{"udid": "W", "state": "Booted"}], "iOS-18": phones}}
    )
    fake_programs.put("Notes.app/Info.plist", plistlib.dumps({"CFBundleIdentifier": APP}).decode())
    return fake_programs


async def test_with_idb_an_app_is_installed_driven_and_seen_to_crash(mac):
    mac.add_program("idb", '[ "$2" != describe-all ] || cat tree')
    fields = [element("TextField", 0, "Title", "Milk"), element("SecureTextField", 40, "PIN", "hunter2")]
    mac.put("tree", [*fields, element("Button", 80, "Save")])
    app = new_device_driver("ios", mac.launcher)
    await app.start("Notes.app/")
    assert ["simctl", "install", "U1", str(mac.folder / "Notes.app")] in mac.calls("xcrun")
    assert (await app.observe()).text == "TextField: Title = Milk\nSecureTextField: PIN\nButton: Save"
    for action in (
        UiAction("type", "Title", "--help me"),
        UiAction("key", text="Enter"),
        UiAction("click", "Save"),
    ):
        await app.act(action)
    assert [call[1:] for call in mac.calls("idb") if call[1] != "describe-all"] == [
        ["tap", "--udid", "U1", "40", "20"],
        ["text", "--udid", "U1", "--", "--help me"],
        ["key", "--udid", "U1", "40"],
        ["tap", "--udid", "U1", "40", "100"],
    ]
    mac.put("crash", "")
    await until(lambda: app.has_exited)
    assert "NSRangeException" in (await app.observe()).faults[0]
    await app.close()
    assert mac.calls("xcrun")[-1] == ["simctl", "terminate", "U1", APP]


async def test_without_idb_it_launches_and_says_what_it_cannot_do(mac):
    app = new_device_driver("ios", mac.launcher)
    await app.start("com.example.app")
    assert (mac.folder / "jobs").read_text() == "12 0 UIKitApplication:com.example.app[ab]\n"
    assert "takes idb" in (await app.observe()).text
    with pytest.raises(ToolError, match="takes idb"):
        await app.act(UiAction("click", "Save"))
    await app.close()


@pytest.mark.parametrize(
    ("target", "words"),
    [(APP, "No iOS simulator"), ("build/Gone.app", "no Info.plist"), ("--wait", "is not an")],
)
async def test_a_missing_simulator_or_a_bad_target_is_reported(mac, target, words):
    mac.put("devices", {"devices": {}})
    with pytest.raises(ToolError, match=words):
        await new_device_driver("ios", mac.launcher).start(target)
