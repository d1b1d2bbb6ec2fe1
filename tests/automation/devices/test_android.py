"""The Android driver, against a fake adb that runs `shell` commands in a real shell, as a device does."""

import random
import string

import pytest

from otto.automation.devices.adb import Adb
from otto.automation.devices.factory import new_device_driver
from otto.automation.driver import UiAction
from otto.core.errors import ToolError

APP = "com.example.notes"
ADB = r"""
case $1 in
  shell) shift; sh -c "$(printf %s "$*" | sed 's|/data/local/tmp/|./|g')" ;;
  install) echo "package:/data/app/~~new==/base.apk=com.example.notes" > packages; echo Success ;;
  logcat) cat crashes ;;
  exec-out) printf 'Warning: two displays\n\211PNG\r\n\032\nrest' ;;
esac
"""


def node(kind, top, package=APP, **more):
    fields = {"class": f"android.widget.{kind}", "package": package, "bounds": f"[0,{top}][200,{top + 100}]"}
    return "<node {} />".format(" ".join(f'{name}="{value}"' for name, value in (fields | more).items()))


def screen(*nodes):
    return f"<?xml version='1.0' encoding='UTF-8' ?><hierarchy rotation=\"0\">{''.join(nodes)}</hierarchy>"


def crash_log(pid, package, error):
    rows = ("FATAL EXCEPTION: main", f"Process: {package}, PID: {pid}", error)
    return "".join(f"01-02 03:04:05.678  {pid}  {pid} E AndroidRuntime: {row}\n" for row in rows)


@pytest.fixture
def phone(fake_programs):
    fake_programs.add_program("adb", ADB)
    fake_programs.add_program("uiautomator", 'cp screen "$2"')
    fake_programs.add_program("pm", "cat packages; echo package:/data/app/x/base.apk=org.other")
    fake_programs.add_program("pidof", "cat pid")
    for name in ("input", "am", "monkey"):
        fake_programs.add_program(name)
    fake_programs.put("packages", f"package:/data/app/~~old==/base.apk={APP}\n")
    fake_programs.put("pid", "4321\n")
    fake_programs.put("crashes", crash_log(100, APP, "java.lang.Error: from yesterday"))
    nodes = [
        node("EditText", 0, hint="Title", text="Milk &amp; eggs", focused="true"),
        node("EditText", 100, hint="PIN", text="hunter2", password="true", **{"content-desc": "hunter2"}),
        node("Button", 200, text="Save", clickable="true"),
        node("TextView", 300, package="com.android.systemui", text="A private message"),
    ]
    fake_programs.put("screen", screen(*nodes))
    return fake_programs


async def test_an_apk_is_installed_opened_read_driven_and_stopped(phone):
    app = new_device_driver("android", phone.launcher)
    await app.start("my app.apk")
    assert ["install", "-r", "-t", str(phone.folder / "my app.apk")] in phone.calls("adb")
    assert phone.calls("monkey") == [["-p", APP, "-c", "android.intent.category.LAUNCHER", "1"]]
    observation = await app.observe()
    assert (observation.text, observation.faults) == (
        "EditText: Title = Milk & eggs\nPassword: PIN\nButton: Save",
        (),
    )

    for action in (
        UiAction("type", "title", "a b\n"),
        UiAction("click", "Save"),
        UiAction("key", text="ctrl+a Backspace"),
    ):
        await app.act(action)
    assert phone.calls("input") == [
        ["tap", "100", "50"],
        ["text", "a%sb"],
        ["keyevent", "KEYCODE_ENTER"],
        ["tap", "100", "250"],
        ["keycombination", "KEYCODE_CTRL_LEFT", "KEYCODE_A"],
        ["keyevent", "KEYCODE_DEL"],
    ]
    await app.close()
    assert phone.calls("am") == [["force-stop", APP]] * 2


async def test_only_a_new_crash_of_this_app_is_a_fault_and_only_once(phone):
    app = new_device_driver("android", phone.launcher)
    await app.start(f"{APP}/.Main$Inner")
    assert ["start", "-W", "-n", f"{APP}/.Main$Inner"] in phone.calls("am")
    log = (
        crash_log(100, APP, "old")
        + crash_log(7, f"{APP}2", "theirs")
        + crash_log(4321, APP, "NullPointerException: x")
    )
    phone.put("crashes", log)
    phone.put("pid", "")
    observation = await app.observe()
    assert ([fault.splitlines()[-1] for fault in observation.faults], observation.is_final) == (
        ["NullPointerException: x"],
        True,
    )
    assert (await app.observe()).faults == ()


async def test_another_app_is_never_touched(phone):
    app = new_device_driver("android", phone.launcher)
    await app.start(APP)
    with pytest.raises(ToolError, match="Nothing of this app"):
        await app.act(UiAction("click", "100,350"))
    phone.put("screen", screen(node("Button", 0, package="org.bank", text="Save")))
    for action in (UiAction("click", "Save"), UiAction("type", text="x"), UiAction("key", text="Enter")):
        with pytest.raises(ToolError):
            await app.act(action)
    assert phone.calls("input") == []


async def test_any_ascii_reaches_the_device_as_it_was_written(phone):
    rng = random.Random(7)
    text = "100%s %%s `x` $(y); 'a' \"b\" \\" + "".join(rng.choices(string.printable[:95] + "%s" * 9, k=450))
    await Adb(phone.launcher).type(text)
    assert "".join(piece.replace("%s", " ") for _, piece in phone.calls("input")) == text
    with pytest.raises(ToolError, match="only ASCII"):
        await Adb(phone.launcher).type("é")


async def test_a_password_is_in_no_element_and_no_error(phone):
    adb = Adb(phone.launcher)
    title, pin, *_ = elements = await adb.elements()
    assert (title.focused, title.bounds, pin.password) == (True, (0, 0, 200, 100), True)
    assert "hunter2" not in repr(elements)
    for code in (0, 1):
        phone.add_program("adb", f"head -c 400 screen; exit {code}")
        with pytest.raises(ToolError) as error:
            await adb.elements()
        assert "hunter2" not in str(error.value)


async def test_adb_swipes_takes_screenshots_and_lists_apps(phone):
    adb = Adb(phone.launcher)
    await adb.swipe((1, 2), (3, 4))
    assert phone.calls("input") == [["swipe", "1", "2", "3", "4", "300"]]
    assert await adb.screenshot() == b"\x89PNG\r\n\x1a\nrest"
    assert list(await adb.installed_packages()) == [APP, "org.other"]


async def test_a_bad_target_and_a_missing_device_are_reported(phone):
    with pytest.raises(ToolError, match="is not an"):
        await new_device_driver("android", phone.launcher).start("com.a; true")
    assert phone.calls("adb") == []
    phone.add_program("adb", "echo 'adb: no devices/emulators found'; exit 1")
    with pytest.raises(ToolError, match="no devices"):
        await new_device_driver("android", phone.launcher).start(APP)
