"""Which tools a model is offered, and how much of its context they take."""

import json

import pytest

from otto.tools.registry import optional_tools_by_name
from tests.support import needs
from tests.support.vendor import Say

ESSENTIAL = {"read_file", "write_file", "edit_file", "list_files", "search_files", "execute_bash"}
ESSENTIAL |= {"ask_user", "recall_memory"}
SEATED = {"view_image", "web_search", "look", "look_act", "complete_code", "predict_edit"}


async def first_request(world):
    world.vendor.script(Say("Hello."))
    await world.turn()
    request = world.vendor.requests[-1]
    return set(request.tool_names), len((request.system + json.dumps(request.json["tools"])).encode())


async def test_every_tool_and_the_system_prompt_fit_in_12_kb(world):
    for program in ("chromium", "Xvfb", "xdotool", "tesseract"):
        needs.program(program)
    world.connect().connect("anthropic")
    seats = dict.fromkeys(("reason", "vision", "code_complete", "code_edit"), "local:fake-model")
    world.routes(pins=seats | {"web": "anthropic:claude-haiku-5-5"})
    names, size = await first_request(world)
    assert names == {*ESSENTIAL, "switch_mode", "delegate", *optional_tools_by_name()}
    assert size < 12_000


async def test_a_small_window_gets_only_the_essentials_in_5_kb(world):
    names, size = await first_request(world.connect(context_window=15_000))
    assert names == ESSENTIAL and size < 5000


@pytest.mark.slow
async def test_what_cannot_work_is_not_offered_and_doctor_says_how_to_get_it(world, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "bash").symlink_to(needs.program("bash"))
    world.connect().env["PATH"] = str(tmp_path / "bin")
    names, _ = await first_request(world)
    assert "browse" in names and not names & {*SEATED, "browse_act"}
    world.vendor.respond = lambda request: Say("ok")
    findings = json.loads(world.run("doctor", "--json").stdout)["findings"]
    fixes = {
        name.strip(" ."): finding["fix"]
        for finding in findings
        if finding["subject"] == "not offered"
        for name in finding["message"].split(",")
    }
    assert fixes.keys() == {*SEATED, "browse_act"}
    assert "Chromium" in fixes["browse_act"] and "otto route vision --pin" in fixes["view_image"]
