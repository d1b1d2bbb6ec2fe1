"""The setup screen: keys, local servers, seats and pins."""

import json
import sys

import pytest

from otto.setup.discover import discover_local_servers
from tests.support.chat import open_chat
from tests.support.vendor import Fail, Say, Silence
from tests.support.waiting import TIMEOUT_SECONDS
from tests.support.world import KEY

LISTED = ["claude-sonnet-5-5", "claude-haiku-5-5", "gpt-6.2-sol", "gpt-6.3-astra", "gemini-4-neon"]


@pytest.fixture(autouse=True)
def vendor(world):
    world.vendor.models, world.vendor.respond = LISTED, lambda request: Say("Hello.")
    return world.vendor


@pytest.fixture(autouse=True)
def _wait_longer_for_local_servers(monkeypatch):
    """On a busy machine, a slow answer must not be taken to mean that no server is running."""
    monkeypatch.setitem(discover_local_servers.__kwdefaults__, "seconds", TIMEOUT_SECONDS)


def routes(world):
    return json.loads((world.home / "routes.json").read_text())


async def choose(ui, label):
    await ui.expect("otto setup")
    for _ in range(20):
        if f"› {label}" in ui.text:
            return
        await ui.press("down")
    raise AssertionError(ui.text)


async def accept_and_chat(ui):
    await ui.expect("accept and chat")
    await ui.expect("code_edit")
    await ui.press("enter")
    await ui.until(lambda: ui.app.screen is ui.chat)
    await ui.idle()
    await ui.say("hi")
    await ui.expect("Hello.")
    await ui.idle()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "variable", "api"),
    [
        ("sk-ant-0123456789wxyz", "ANTHROPIC_API_KEY", "anthropic"),
        ("AIza0123456789wxyz", "GEMINI_API_KEY", "gemini"),
        ("gsk_0123456789wxyz", "GROQ_API_KEY", "chat"),
    ],
)
async def test_a_pasted_key_finds_its_vendor_and_two_enters_lead_to_the_chat(
    world, vendor, key, variable, api
):
    (world.home / ".env").write_text("# mine\nOTHER=1\n")
    world.env["GROQ_BASE_URL"] = vendor.base_url("chat")
    async with open_chat(world) as ui:
        await ui.expect("Paste your key")
        await ui.paste(f'\n "{key}" \n')
        assert "wxyz" not in ui.text
        await ui.press("enter")
        await accept_and_chat(ui)
        await ui.press("f2")
        await ui.expect("…wxyz")
        assert "0123" not in ui.text
    assert {request.api for request in vendor.requests} == {api} and routes(world)["pins"] == {}
    assert (world.home / ".env").read_text() == f"# mine\nOTHER=1\n{variable}={key}\n"
    assert sys.platform == "win32" or (world.home / ".env").stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
async def test_a_key_pasted_over_a_found_servers_url_is_masked_and_goes_to_its_vendor(world, vendor):
    world.env["OLLAMA_BASE_URL"] = vendor.base_url("chat")
    async with open_chat(world) as ui:
        await ui.expect("Ollama is running")
        await ui.paste("sk-ant-api03-SECRET0123456789")
        assert "SECRET" not in ui.text
        await ui.press("enter")
        await accept_and_chat(ui)
    assert {request.api for request in vendor.requests} == {"anthropic"}


@pytest.mark.slow
async def test_a_key_that_names_no_vendor_is_sent_nowhere_until_one_is_chosen(world, vendor):
    world.env["DEEPSEEK_BASE_URL"] = vendor.base_url("chat")
    async with open_chat(world) as ui:
        await ui.expect("Paste your key")
        await ui.say("sk-0123456789abcdef0123456789")
        await ui.expect("Whose key is this?")
        await choose(ui, "DeepSeek")
        await ui.press("enter")
        await accept_and_chat(ui)
    assert {request.api for request in vendor.requests} == {"chat"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["qwen3", "big"])
async def test_a_typed_name_pins_that_model_and_not_a_longer_one(world, vendor, name):
    vendor.models = ["qwen3-32b", "qwen3", "big-v2"]
    async with open_chat(world.connect(), size=(60, 15), setup=True) as ui:
        await ui.expect("✓")
        await ui.press("tab", "tab", "p")
        await ui.expect("local:qwen3-32b")
        await ui.say(f"local:{name}")
        await ui.until(lambda: routes(world).get("pins") == {"reason": f"local:{name}"})


@pytest.mark.slow
async def test_choosing_a_local_server_leaves_a_key_in_the_environment_unused(world, vendor):
    world.connect("anthropic").env["OLLAMA_BASE_URL"] = vendor.base_url("chat")
    async with open_chat(world, setup=True) as ui:
        await ui.expect("running here")
        await ui.expect("✓")
        await choose(ui, "Ollama")
        await ui.press("enter")
        await ui.expect("anthropic is not used")
        await accept_and_chat(ui)
    assert vendor.requests[-1].api == "chat" and routes(world)["accepted"] == ["ollama"]


@pytest.mark.slow
async def test_with_no_key_a_running_server_is_one_enter_away(world, vendor):
    world.env["LMSTUDIO_BASE_URL"] = vendor.base_url("chat")
    async with open_chat(world) as ui:
        await ui.expect("LM Studio is running")
        await ui.press("enter")
        await accept_and_chat(ui)


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "accepted"), [([], ["anthropic", "openai"]), (["x"], ["anthropic"])])
async def test_a_second_vendor_in_the_environment_is_named_before_it_is_accepted(world, keys, accepted):
    async with open_chat(world.connect("anthropic").connect("responses"), setup=True) as ui:
        await ui.until(lambda: ui.text.count("✓") == 2)
        await ui.press("tab")
        await ui.expect("Accepting lets openai")
        await ui.press(*keys)
        await ui.expect("is not used" if keys else "openai:gpt-6.3-astra")
        await accept_and_chat(ui)
    assert routes(world)["accepted"] == accepted


@pytest.mark.slow
async def test_a_url_without_its_version_is_corrected_on_a_small_screen(world, vendor):
    async with open_chat(world, size=(60, 15)) as ui:
        await choose(ui, "Another URL")
        await ui.say(vendor.base_url("chat").removesuffix("/v1"))
        await ui.expect("Enter.")
        await ui.press("tab", *"box", "enter")
        await ui.expect("box:claude")
        await ui.press("tab")
        await ui.expect("5 of 5")
        await ui.press("shift+tab", "pagedown")
        await accept_and_chat(ui)
    assert routes(world)["endpoints"] == {"box": {"base_url": vendor.base_url("chat")}}


@pytest.mark.slow
async def test_a_check_that_hangs_can_be_cancelled_and_an_unreachable_server_saved_anyway(world, vendor):
    asked = []
    vendor.list_models = lambda api, query: asked.append(api) or Silence()
    async with open_chat(world) as ui:
        await choose(ui, "Another URL")
        await ui.say(vendor.base_url("chat"))
        await ui.until(lambda: asked and "Checking…" in ui.text)
        await ui.press("escape")
        await ui.expect("Cancelled.")
        assert not (world.home / "routes.json").exists()
        vendor.list_models = lambda api, query: Fail(503)
        await ui.press("enter")
        await ui.expect("save anyway")
        await ui.press("ctrl+s")
        await ui.expect("couldn't be listed")
    assert list(routes(world)["endpoints"]) == ["local"]


async def test_it_says_when_the_environment_overrides_a_saved_key(world):
    async with open_chat(world.connect("anthropic"), setup=True) as ui:
        await ui.expect(f"…{KEY[-4:]} from the environment")
        await ui.say("sk-ant-another-0123456789")
        await ui.expect("ANTHROPIC_API_KEY in the environment overrides it")


@pytest.mark.slow
async def test_a_pin_made_from_the_chat_takes_effect_at_once_and_can_be_undone(world, vendor):
    async with open_chat(world.connect("anthropic")) as ui:
        await ui.press("f2")
        await ui.expect("✓")
        await ui.press("tab", "p")
        await ui.expect("5 of 5")
        await ui.press(*"haiku", "tab", *"anthropic:unlisted", "tab", "enter")
        await ui.expect("pinned, then 1 more")
        assert routes(world)["pins"] == {"reason": ["anthropic:claude-haiku-5-5", "anthropic:unlisted"]}
        await ui.press("down")
        await accept_and_chat(ui)
        assert vendor.requests[-1].model == "claude-haiku-5-5"
        await ui.press("f2")
        await ui.expect("✓")
        await ui.press("tab", "u")
        await ui.until(lambda: routes(world)["pins"] == {})


@pytest.mark.slow
async def test_an_endpoint_is_removed_only_when_asked_twice(world):
    (world.connect().home / ".env").write_text(f"LOCAL_API_KEY={KEY}\n")
    async with open_chat(world, setup=True) as ui:
        await ui.expect("› local")
        await ui.expect("✓")
        await ui.press("ctrl+r")
        await ui.expect("again to remove")
        assert routes(world)["endpoints"]
        await ui.press("ctrl+r")
        await ui.expect("local is removed")
    assert routes(world)["endpoints"] == {} and KEY not in (world.home / ".env").read_text()


@pytest.mark.slow
async def test_a_missing_llama_server_names_its_install_command(world):
    world.env["PATH"] = str(world.workspace)
    async with open_chat(world) as ui:
        await choose(ui, "Run a model")
        await ui.expect("install llama.cpp")


@pytest.mark.slow
@pytest.mark.no_verify
async def test_cost_and_context_show_in_the_status_line_and_the_usage_panel(world, vendor):
    vendor.respond = lambda request: Say("Hello.", usage=(50_000, 0, 1000))
    world.connect("anthropic").routes(endpoints={"anthropic": {"context_window": 100_000}})
    await world.turn()
    async with open_chat(world, size=(80, 24), resume="last") as ui:
        await ui.expect("ctx 51% · $0.11")
        await ui.say("again")
        await ui.expect("$0.22")
        await ui.idle()
        await ui.press("f4")
        await ui.expect("This session  $0.22  2 requests")
        await ui.press("tab")
        await ui.expect("By day")
