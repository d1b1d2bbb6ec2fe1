"""`otto doctor` and its checks."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from otto.cli.doctor import run_doctor
from otto.config.home import Home
from otto.core.models import Endpoint
from otto.net.http_client import new_client
from otto.setup.doctor.endpoints import check_endpoints
from otto.setup.doctor.files import check_files
from otto.setup.doctor.finding import DoctorCheck
from otto.setup.doctor.keys import check_keys
from otto.setup.doctor.model_checks import ModelChecks, check_arrival_times
from otto.setup.doctor.server_state import LoadedModel, check_context_window, query_loaded_model
from otto.setup.doctor.terminal import TerminalInfo, check_terminal
from otto.setup.local_models import LocalModels
from tests.execution.processes import posix_only
from tests.execution.sandbox.sandbox_rig import CONFINING_BACKENDS, require_backend
from tests.setup.fake_servers import GGUF, FakeLlama, Site, closed_port_url, open_runtime
from tests.support import needs
from tests.support.vendor import APIS, Call, Fail, Raw, Say
from tests.support.world import KEY, MODELS

COUNTING_REPLY = Say("1, 2, 3, 4", chunk=2)
TOOL_CALL = Say(calls=[Call("get_weather", {"city": "Paris"})])
CHECK = DoctorCheck("endpoints", "local")


def count_or_call_tool(request):
    return TOOL_CALL if request.tool_names else COUNTING_REPLY


def by_subject(findings):
    assert all(finding.fix for finding in findings if finding.status != "ok")
    return {finding.subject: finding for finding in findings}


async def endpoint_findings(world):
    async with open_runtime(world) as runtime:
        parts = runtime.home, runtime.config, runtime.gateway, runtime.http_client
        return by_subject(await check_endpoints(*parts))


@pytest.fixture
def doctor(world, capsys):
    def run(as_json=True):
        with mock.patch.dict(os.environ, world.env | {"COLUMNS": "200"}, clear=True):
            code = run_doctor(as_json)
        output = capsys.readouterr().out
        return code, json.loads(output) if as_json else output

    return run


def test_a_working_setup_passes_and_shows_no_key(world, doctor):
    world.connect("anthropic").vendor.respond = count_or_call_tool
    code, report = doctor()
    assert (code, report["ok"]) == (0, True)
    areas = {finding["area"] for finding in report["findings"]}
    assert areas == {"keys", "files", "programs", "sandbox", "terminal", "endpoints", "tools"}
    assert list(report["findings"][0]) == ["area", "subject", "status", "message", "fix"]
    assert KEY[-4:] in str(report) and KEY[-5:] not in str(report)


def test_an_empty_home_fails_and_names_setup(doctor):
    code, text = doctor(as_json=False)
    assert code == 1 and "No model is set up" in text and "Fix: Run `otto setup`" in text
    assert "1 failure," in text


def sandbox_findings(doctor):
    return [finding for finding in doctor()[1]["findings"] if finding["area"] == "sandbox"]


@pytest.mark.parametrize("name", CONFINING_BACKENDS)
def test_the_back_end_and_each_of_its_gaps_are_named(world, doctor, name):
    gaps = require_backend(name).gaps
    (world.home / "config.toml").write_text(f'sandbox = "{name}"')
    first, *rest = sandbox_findings(doctor)
    assert first["message"].startswith(f"{name} confines commands")
    assert [(gap["status"], gap["message"]) for gap in rest] == [("warn", gap) for gap in gaps]


def test_having_no_sandbox_is_a_warning_that_says_why(world, doctor):
    world.env["OTTO_SANDBOX"] = "off"
    [finding] = sandbox_findings(doctor)
    assert finding["status"] == "warn" and "no sandbox" in finding["message"]
    assert 'setting is "off"' in finding["fix"]


@pytest.mark.parametrize(
    "name", [".env", "config.toml", "routes.json", "prices.json", "otto.db", "routing.db"]
)
def test_a_broken_file_is_reported_and_left_alone(world, doctor, name):
    (world.home / name).write_text(content := "{ not what it should be\n" * 10)
    code, report = doctor()
    failed = [finding["subject"] for finding in report["findings"] if finding["status"] == "fail"]
    assert (code, report["ok"], failed) == (1, False, [name])
    assert (world.home / name).read_text() == content


def test_a_database_from_a_newer_otto_fails(world, doctor):
    with closing(sqlite3.connect(world.home / "otto.db")) as database:
        database.execute("PRAGMA user_version = 99")
    code, text = doctor(as_json=False)
    assert code == 1 and "Otto can't start" in text


def test_markup_and_escape_codes_in_a_servers_error_are_not_interpreted(world, doctor):
    world.connect().vendor.script(Fail(500, "[bold]odd[/] :smile: \x1b]0;title\x07\x1b[2Jend"))
    code, text = doctor(as_json=False)
    assert code == 1 and "[bold]odd[/] :smile: end" in text and "\x1b" not in text and "fail  " in text


async def test_an_overridden_key_is_shown_by_its_last_characters_only(world):
    (world.home / ".env").write_text("OPENAI_API_KEY=sk-saved-00001111\nBOX_API_KEY=tiny\n")
    found = by_subject(await check_keys(Home.locate(world.env), {"OPENAI_API_KEY": "sk-shell-00002222"}))
    assert found["OPENAI_API_KEY"].status == "warn"
    assert "(…2222) overrides" in found["OPENAI_API_KEY"].message
    assert "sk-" not in str(found) and "tiny" not in str(found)


@posix_only
async def test_loose_permissions_and_a_full_disk_are_reported(world, monkeypatch):
    (world.home / ".env").touch()
    (world.home / ".env").chmod(0o644)
    world.home.chmod(0o755)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    found = by_subject(await check_files(Home.locate(world.env), {}))
    assert "chmod 700" in found["home"].fix and "chmod 600" in found["key file mode"].fix
    assert found["free space"].status == "fail"


async def test_damage_deep_in_a_database_is_found(world):
    with closing(sqlite3.connect(file := world.home / "other.db")) as database, database:
        database.execute("CREATE TABLE t AS SELECT 1 AS n")
    file.write_bytes(file.read_bytes()[:4096] + b"\xff" * 4096)
    assert "damaged" in by_subject(await check_files(Home.locate(world.env), {}))["other.db"].message


@posix_only
@pytest.mark.parametrize(("options", "status"), [(("10", "on"), "ok"), (("500", "external"), "warn")])
async def test_the_terminal_and_tmux_are_judged(tmp_path, options, status):
    script = '#!/bin/sh\nif [ "$3" = escape-time ]; then echo {}; else echo {}; fi\n'
    (tmp_path / "tmux").write_text(script.format(*options))
    (tmp_path / "tmux").chmod(0o755)
    good, poor = TerminalInfo(True, 100, 30, "256", "UTF-8"), TerminalInfo(True, 40, 10, "standard", "ascii")
    environ = {"PATH": str(tmp_path), "TMUX": "yes"}
    found = by_subject(await check_terminal(good if status == "ok" else poor, environ))
    subjects = ("size", "colours", "UTF-8", "tmux escape-time", "tmux set-clipboard")
    assert {found[subject].status for subject in subjects} == {status}


@pytest.mark.parametrize("api", APIS)
async def test_the_pinned_model_streams_and_calls_a_tool(world, monkeypatch, api):
    # A busy machine must not look like a proxy that holds the reply back.
    monkeypatch.setattr("otto.setup.doctor.model_checks.BUFFERED_WAIT_SECONDS", 60)
    world.connect(api).routes(pins={"reason": MODELS[api]})
    world.vendor.respond, world.vendor.models = count_or_call_tool, ["other"]
    name, model = MODELS[api].split(":")
    found = await endpoint_findings(world)
    assert [found[name + part].status for part in ("", " streaming", " tool call")] == ["ok"] * 3
    assert world.vendor.requests[-1].model == model


@pytest.mark.parametrize(
    ("steps", "status", "words"),
    [
        ([Say("Sunny.", usage=(20, 0, 2))] * 2, "fail", "silently drops"),
        ([Say("Sunny.", usage=(90, 20, 2)), Say("Sunny.", usage=(20, 0, 2))], "warn", "didn't call it"),
        ([Say("Sunny.", usage=(0, 0, 2))], "warn", "can't tell"),
        ([Say('{"name": "get_weather"}')], "warn", "as text"),
        ([Say(calls=[Call("get_weather", "{")])], "warn", "wrong name or arguments"),
        ([Fail(400, "tiny does not support tools")], "fail", "was refused"),
    ],
)
async def test_a_server_that_drops_tools_is_distinguished_from_a_model_that_does_not_call_them(
    world, steps, status, words
):
    world.connect().vendor.script(COUNTING_REPLY, *steps)
    found = (await endpoint_findings(world))["local tool call"]
    assert found.status == status and words in found.message


async def test_a_reply_that_is_not_streamed_is_noticed(world):
    whole = {"choices": [{"message": {"role": "assistant", "content": "1, 2, 3"}, "finish_reason": "stop"}]}
    world.connect().vendor.script(Raw(json.dumps(whole), content_type="application/json"), TOOL_CALL)
    assert "one piece" in (await endpoint_findings(world))["local streaming"].message


def test_a_buffered_reply_is_noticed():
    assert check_arrival_times(CHECK, [3.0, 3.001, 3.002]).status == "warn"
    assert check_arrival_times(CHECK, [3.0, 3.1, 3.2]).status == "ok"


async def test_a_pinned_model_needs_no_list(world):
    world.connect().routes(pins={"reason": "local:hidden"})
    world.vendor.respond, world.vendor.list_models = count_or_call_tool, lambda *_: Raw("", 404)
    found = await endpoint_findings(world)
    assert found["local"].status == found["local tool call"].status == "ok"


async def test_each_broken_endpoint_is_reported_beside_a_good_one(world):
    urls = {
        "good": world.vendor.base_url("chat"),
        "down": closed_port_url(),
        "short": f"{world.vendor.url}/chat",
    }
    world.routes(endpoints={name: {"base_url": url} for name, url in urls.items()}, pins={"plan": "lost:x"})
    world.env["OPENAI_API_KEY"] = "two words"
    world.vendor.respond = count_or_call_tool
    found = await endpoint_findings(world)
    assert {name for name in found if found[name].status == "fail"} == {"down", "short", "lost", "settings"}
    assert urls["good"] in found["short"].fix and found["good tool call"].status == "ok"


@pytest.mark.parametrize(
    ("path", "page", "words"),
    [
        ("/props?model=m", {"default_generation_settings": {"n_ctx": 4096}}, "llama-server"),
        ("/api/ps", {"models": [1, {"name": "m:latest", "context_length": 4096}]}, "OLLAMA_CONTEXT_LENGTH"),
        ("/api/v0/models", {"data": [{"id": "m", "loaded_context_length": 4096}]}, "LM Studio"),
        (
            "/api/v1/models",
            {"models": [{"key": "m", "loaded_instances": [{"config": {"context_length": 4096}}]}]},
            "LM Studio",
        ),
    ],
)
async def test_each_server_is_asked_for_its_loaded_context(path, page, words):
    with Site({"/api/ps": b"<html>", path: page}) as site:
        endpoint = Endpoint("local", "chat", f"{site.url}/v1")
        async with new_client() as client:
            loaded = await query_loaded_model(endpoint, "m", client)
    found = check_context_window(CHECK, endpoint, loaded, 4096)
    assert found.status == "warn" and "4,096" in found.message and words in found.fix


@pytest.mark.parametrize(
    ("loaded", "configured", "status", "words"),
    [
        (32768, 32768, "ok", "32,768"),
        (32768, 65536, "warn", "routes.json says 65,536"),
        (32768, None, "warn", "Otto assumes"),
        (None, None, "warn", "doesn't say"),
    ],
)
def test_the_loaded_window_is_compared_with_the_one_otto_uses(loaded, configured, status, words):
    endpoint = Endpoint("local", "chat", "", context_window=configured)
    found = check_context_window(CHECK, endpoint, LoadedModel(loaded), configured)
    assert found.status == status and words in found.message


@posix_only
async def test_a_local_model_is_tested_but_never_downloaded(world, tmp_path):
    (tmp_path / "tiny.gguf").write_bytes(GGUF)
    sources = {
        "here": str(tmp_path / "tiny.gguf"),
        "later": "acme/tiny-GGUF",
        "gone": str(tmp_path / "x.gguf"),
    }
    world.routes(endpoints={name: {"serve": source} for name, source in sources.items()})
    with Site() as hub:
        world.env |= {"PATH": str(FakeLlama(tmp_path).folder), "HF_ENDPOINT": hub.url}
        found = await endpoint_findings(world)
    assert (found["later"].status, found["gone"].status, hub.seen) == ("warn", "fail", [])
    assert "silently drops" in found["here tool call"].message and "8,192" in found["here context"].message


@pytest.mark.slow
@pytest.mark.real_model
@pytest.mark.xdist_group("real_model")
@pytest.mark.timeout(300)
async def test_a_real_server_that_drops_tools_is_detected_by_its_template_and_by_token_counts(
    world, monkeypatch
):
    monkeypatch.setattr("otto.setup.doctor.model_checks.BUFFERED_WAIT_SECONDS", 300)
    model = needs.variable("OTTO_TEST_GGUF")
    folder = str(Path(needs.program("llama-server")).parent)
    environ = {"PATH": folder, "LLAMA_ARG_THREADS": "1", "LLAMA_ARG_N_PREDICT": "24"}
    async with new_client() as client:
        local = LocalModels(Home.locate(world.env), world.env | environ, client, None)
        try:
            real = await local.start(
                Endpoint("x", "chat", "", context_window=2048, serve=model), lambda _: None
            )
            world.routes(endpoints={"real": {"base_url": real.base_url, "context_window": 8192}})
            world.env["REAL_API_KEY"] = real.key
            found = await endpoint_findings(world)
            async with open_runtime(world) as runtime:
                by_count = await ModelChecks(real, "model", runtime.gateway).check_tool_call(CHECK, None)
        finally:
            await local.close()
    assert found["real streaming"].status == "ok"
    assert found["real tool call"].status == "fail" and "chat template" in found["real tool call"].message
    assert by_count.status == "fail" and "tokens with a tool" in by_count.message
    assert "2,048 tokens are loaded, but routes.json says 8,192" in found["real context"].message
