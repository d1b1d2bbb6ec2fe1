"""Changing a file whose secrets the model sees only masked."""

import pytest

from tests.support.vendor import Call, Say
from tests.support.world import KEY

FILE = f"MODE=test\r\nAPI_KEY={KEY}\r\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "after", "expected_text"),
    [
        (
            "write_file",
            {"content": "MODE=live\nAPI_KEY=[secret]\n"},
            FILE.replace("=test", "=live"),
            "Replaced",
        ),
        ("write_file", {"content": "TOKEN='[secret]'\n"}, f"TOKEN='{KEY}'\r\n", "Replaced"),
        ("write_file", {"content": "A=[secret]\nB=[secret]\n"}, FILE, "which goes where"),
        ("write_file", {"path": "copy", "content": "A=[secret]\n"}, FILE, "written as plain text"),
        (
            "edit_file",
            {"old": "test\nAPI_KEY=[secret]", "new": "1\nK=[secret]"},
            f"MODE=1\r\nK={KEY}\r\n",
            "Edited",
        ),
        ("edit_file", {"old": "  API_KEY=[secret]\n", "new": ""}, "MODE=test\r\n", "Edited"),
        ("edit_file", {"old": "test", "new": "live", "replace_all": True}, FILE, "also matches a key"),
    ],
)
async def test_a_masked_key_is_kept_when_the_model_changes_its_file(
    world, tool, arguments, after, expected_text
):
    file = world.workspace / "settings"
    file.write_bytes(FILE.encode())
    calls = [Call("read_file", {"path": "settings"}), Call(tool, {"path": "settings"} | arguments)]
    world.connect("anthropic").vendor.script(*(Say(calls=[call]) for call in calls), Say("Done."))
    events = await world.turn()
    last = world.vendor.requests[-1]
    assert file.read_bytes().decode() == after and expected_text in last.results[-1]
    assert "API_KEY=[secret]" in last.results[0] and KEY not in last.all_text + str(events)
