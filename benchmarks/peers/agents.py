"""Sets up each contender with its own temporary home and repository, and points it at the mock model."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.peers.install import program_path
from tests.support.world import OTTO

_NO_CHECKS_FLAGS = ("--no-verify", "--permissions", "full")

_BARE_APP = """
from textual.app import App
from textual.widgets import Input

class Bare(App):
    def compose(self):
        yield Input()

Bare().run()
"""
_BARE_REQUEST = """
import sys, httpx2

body = {"model": "worker", "stream": True, "messages": [{"role": "user", "content": sys.argv[2]}]}
print(httpx2.post(sys.argv[1] + "/chat/completions", json=body | {"tools": ["bash"]}).text)
"""
_VIBE_CONFIG = """
active_model = "worker"
enable_telemetry = false
enable_update_checks = false
providers = [{{name = "mock", api_base = "{url}", api_key_env_var = "MOCK_API_KEY"}}]
models = [{{name = "worker", provider = "mock", alias = "worker"}}]
"""
_CODEX_CONFIG = """
model = "worker"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.mock = {{name = "mock", base_url = "{url}", wire_api = "responses", env_key = "MOCK_API_KEY"}}
projects."{workspace}".trust_level = "trusted"
"""


@dataclass(frozen=True)
class Agent:
    """How to run one contender. `chat` opens its chat, and `headless` runs a prompt appended to it."""

    chat: list[str]
    headless: list[str]
    env: dict[str, str]
    workspace: Path


def _set_up_agent(home, chat, headless, files=(), **env):
    """Create the home, with `files` as (name, text) pairs, and a git repository to work in."""
    workspace = home / "work"
    for name, text in (("work/README.md", "# A project\n"), *files):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    env |= {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "MOCK_API_KEY": "dummy"}
    subprocess.run(["git", "init", "--quiet"], cwd=workspace, env=env, check=True)
    return Agent(chat, headless, env, workspace)


def otto_agent(home, url, *flags):
    routes = json.dumps({"version": 1, "endpoints": {"local": {"base_url": url}}})
    command = [OTTO, *flags]
    return _set_up_agent(
        home, command, [*command, "run"], [("otto/routes.json", routes)], OTTO_HOME=f"{home}/otto"
    )


def otto_and_baselines(folder, url):
    """Otto in three configurations, and "bare": the smallest Textual app and HTTP client to compare with."""
    python = [sys.executable, "-c"]
    return {
        "Otto": otto_agent(folder / "otto", url, *_NO_CHECKS_FLAGS),
        "defaults": otto_agent(folder / "defaults", url),
        "verifying": otto_agent(folder / "verifying", url, "--permissions", "full"),
        "bare": _set_up_agent(folder / "bare", [*python, _BARE_APP], [*python, _BARE_REQUEST, url]),
    }


def peer_agents(folder, url, cache):
    pi = [program_path("pi", cache), "--provider", "mock", "--model", "worker"]
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "worker"}]}
    models = json.dumps({"providers": {"mock": provider}})
    codex = program_path("codex", cache)
    unconfined = "--dangerously-bypass-approvals-and-sandbox"
    config = _CODEX_CONFIG.format(url=url, workspace=folder / "codex" / "work")
    vibe = [program_path("vibe", cache), "--trust", "--auto-approve"]
    return {
        "pi": _set_up_agent(
            folder / "pi", pi, [*pi, "-p"], [(".pi/agent/models.json", models)], PI_OFFLINE="1"
        ),
        "Codex": _set_up_agent(
            folder / "codex",
            [codex, unconfined],
            [codex, "exec", unconfined, "--skip-git-repo-check"],
            [(".codex/config.toml", config)],
        ),
        "Vibe": _set_up_agent(
            folder / "vibe", vibe, [*vibe, "-p"], [(".vibe/config.toml", _VIBE_CONFIG.format(url=url))]
        ),
    }
