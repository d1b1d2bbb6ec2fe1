"""A real llama.cpp server's /infill. Its model is not a code model, so only the protocol is tested."""

import os
import shlex
import sys

import pytest

from tests.support import needs, real_model
from tests.support.vendor import Call, Say

pytestmark = [pytest.mark.real_model, pytest.mark.xdist_group("real_model"), pytest.mark.timeout(300)]

# The model has no fill-in tokens, so three of its other special tokens stand in.
_TOKENS = ",".join(
    f"tokenizer.ggml.fim_{name}_token_id=int:{token}" for token, name in enumerate(("pre", "suf", "mid"), 3)
)


async def complete_with_real_server(world):
    (world.workspace / "a.py").write_text("def add(a, b):\n    return \n")
    world.vendor.script(Say(calls=[Call("complete_code", {"path": "a.py", "line": 2})]), Say("Ok."))
    with real_model.serve() as url:
        endpoints = {"local": {"base_url": world.vendor.base_url("chat")}, "real": {"base_url": f"{url}/v1"}}
        pins = {"reason": "local:fake-model", "code_complete": f"real:{real_model.ALIAS}"}
        world.routes(endpoints=endpoints, pins=pins)
        events = await world.turn()
    return events.of("tool_result")[0], events.of("call_ended")[1]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
@pytest.mark.no_verify
async def test_llama_server_is_recognised_and_fills_the_gap(world, tmp_path, monkeypatch):
    program, wrapper = shlex.quote(needs.program("llama-server")), tmp_path / "llama-server"
    wrapper.write_text(f'#!/bin/sh\nexec {program} --override-kv {_TOKENS} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("otto.tools.complete_code.MAX_TOKENS", 8)
    result, call = await complete_with_real_server(world)
    assert result["ok"] and call["usage"]["input_tokens"] > 8 >= call["usage"]["output_tokens"] > 0


@pytest.mark.slow
async def test_a_model_that_cannot_fill_in_is_named_as_the_cause(world):
    result, _ = await complete_with_real_server(world)
    assert (
        not result["ok"] and "/infill" in result["text"] and "not supported by this model" in result["text"]
    )
