"""The parts of the Harbor integration that can be tested without Harbor installed."""

import json
import sys

import pytest

from otto.core.errors import ConfigError, OttoError
from otto.evals.harbor.benchmark import grade_from_rewards
from otto.evals.harbor.container_turn import HarborContainer
from otto.evals.harbor.model_names import parse_harbor_model, with_endpoint_for
from otto.evals.isolated_home import PortableConfig
from otto.runtime.runtime import AgentRuntime


@pytest.mark.parametrize(
    ("harbor_name", "otto_name"),
    [
        ("anthropic/claude-sonnet-5-5", "anthropic:claude-sonnet-5-5"),
        ("Google/gemini-4-neon", "gemini:gemini-4-neon"),
        ("openrouter/qwen/qwen3:free", "openrouter:qwen/qwen3:free"),
        ("ollama_chat/qwen3:8b", "ollama:qwen3:8b"),
        ("local:org/model", "local:org/model"),
    ],
)
def test_harbors_model_names_become_ottos(harbor_name, otto_name):
    assert str(parse_harbor_model(harbor_name)) == otto_name


@pytest.mark.parametrize("name", ["gpt-6", "openai/", "/gpt-6", " "])
def test_a_model_without_its_provider_is_refused(name):
    with pytest.raises(ConfigError, match="PROVIDER/MODEL"):
        parse_harbor_model(name)


@pytest.mark.parametrize("user_url", [None, "http://127.0.0.1:9/v1"])
async def test_a_known_service_needs_no_setup_but_the_users_own_url_is_kept(tmp_path, user_url):
    routes = json.dumps({"version": 1, "endpoints": {"groq": {"base_url": user_url}}}) if user_url else ""
    config = with_endpoint_for(PortableConfig(routes, "", {}), parse_harbor_model("groq/llama"))
    environ = {"OTTO_HOME": str(tmp_path / "own"), "GROQ_API_KEY": "gsk_0123456789abcdef"}
    runtime = AgentRuntime(config.create_home(tmp_path / "home", None, environ))
    await runtime.close()
    assert runtime.config.endpoints["groq"].base_url == (user_url or "https://api.groq.com/openai/v1")


@pytest.mark.parametrize(("limit", "seconds"), [(None, None), (8, 4), (60, 50), (200, 180), (3600, 3570)])
def test_the_turn_ends_before_harbors_limit(limit, seconds):
    assert HarborContainer("podman", "box", limit=limit).turn_seconds == seconds


@pytest.mark.parametrize(
    ("rewards", "passed"),
    [
        ({"reward": 1, "style": 0}, True),
        ({"reward": 0.99}, False),
        ({"reward": float("nan")}, False),
        ({"a": 1, "b": 1}, True),
        ({"a": 1, "b": 0}, False),
    ],
)
def test_only_full_marks_pass(rewards, passed):
    assert grade_from_rewards({"rewards": rewards, "exception": None}).passed is passed


@pytest.mark.parametrize("rewards", [None, {}])
def test_no_reward_is_the_graders_failure(rewards):
    with pytest.raises(OttoError, match="It broke"):
        grade_from_rewards({"rewards": rewards, "exception": "It broke"})


@pytest.mark.skipif(sys.platform == "win32", reason="Harbor runs need a POSIX host")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Name either a folder"),
        ((".", "--dataset", "a"), "Name either a folder"),
        ((".", "--harbor-python", "./absent"), "can't be run"),
        ((".",), "--harbor-python"),
    ],
)
def test_the_command_says_what_it_lacks(world, arguments, message):
    (world.workspace / "harbor.py").write_text("raise ModuleNotFoundError(\"No module named 'harbor'\")")
    world.env["PYTHONPATH"] = str(world.workspace)
    done = world.run("eval-terminal-bench", *arguments)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
