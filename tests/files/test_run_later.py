"""Recognising the files that other programs run later."""

import os
import subprocess

import pytest

from otto.config.home import Home
from otto.config.saved_rules import SavedRule, add_rules
from otto.core.gates import ApprovalDecision
from otto.files.run_later import RunLaterClassifier
from tests.support.asking import attended, outcomes
from tests.support.vendor import Call

HOOK = "a git hook"


@pytest.fixture
def home(tmp_path):
    return tmp_path.resolve()


@pytest.fixture
def root(home):
    (home / "project").mkdir()
    return home / "project"


@pytest.fixture
def kind(home, root):
    environ = {"HOME": str(home), "USERPROFILE": str(home)}
    return lambda name, **more: RunLaterClassifier([root], environ | more).kind_of(root / name)


def git(folder, *words):
    folder.mkdir(parents=True, exist_ok=True)
    environ = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    identity = ["-c", "user.name=n", "-c", "user.email=n@example.com"]
    subprocess.run(["git", *identity, *words], cwd=folder, env=environ, check=True, capture_output=True)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


@pytest.mark.parametrize(
    "name",
    [
        ".envrc",
        "a/b/.EnvRC",
        ".zshrc",
        ".config/fish/conf.d/x.fish",
        "app/.VSCode/Tasks.json",
        "app.code-workspace",
        ".config/Code - Insiders/User/settings.json",
        "Library/Application Support/Code/User/profiles/-1a2b/mcp.json",
        "AppData/Roaming/Zed/debug.json",
        ".idea/workspace.xml",
        ".run/Server.run.xml",
        "app.ipr",
        ".gemini/.env",
        ".gemini/policies/shell.toml",
        ".gemini/sandbox.Dockerfile",
        ".cursor/permissions.json",
        ".cursor/sandbox.json",
        ".codex/review.config.toml",
        ".codex/agents/reviewer.toml",
        ".codex/environments/environment.toml",
        ".devcontainer/gpu/devcontainer.json",
        ".claude/settings.local.json",
        ".claude/hooks/deep/x.py",
        ".mcp.json",
        "mise.local.toml",
        ".mise.dev.local.toml",
        ".config/mise/conf.d/a.toml",
        ".config/lefthook-local.toml",
        ".factory/hooks.json",
        ".github/copilot/settings.local.json",
        ".kilo/kilo.jsonc",
        ".agents/hooks.toml",
        ".husky/_/pre-commit",
        "lib/.git/hooks/pre-push",
        ".git/modules/lib/hooks/pre-push",
        "remote.git/hooks/update",
    ],
)
def test_listed_names_count_at_any_depth_and_in_any_case(kind, name):
    assert kind(name)


@pytest.mark.parametrize(
    "name",
    [
        ".venv/bin/activate",
        "Makefile",
        "AGENTS.md",
        ".git/config",
        ".git/hooks/pre-commit.sample",
        ".git/refs/heads/hooks/new",
        ".git/modules/lib/refs/heads/hooks/new",
        "src/hooks/useThing.ts",
        "tasks.json",
        ".envrc.example",
        ".vscode/extensions.json",
        ".idea/modules.xml",
        "thesis.run.xml",
        ".cursor/rules/style.mdc",
        "node_modules/left-pad/.vscode/settings.json",
    ],
)
def test_other_files_do_not_count(kind, root, name):
    git(root, "init")
    assert kind(name) == ""


def test_hooks_are_found_where_any_repositorys_settings_point(kind, root):
    git(root, "init")
    git(root, "config", "core.hooksPath", "ci/my hooks; #1")
    git(root / "libs/inner", "init")
    git(root / "libs/inner", "config", "core.hooksPath", "../../scripts")
    assert kind("ci/my hooks; #1/lib/common.sh") == kind("scripts/pre-push") == HOOK
    assert kind("scripts/build.sh") == kind("ci/pre-push") == ""


def test_a_linked_work_tree_has_the_hooks_of_its_repository(kind, root, home):
    git(home / "main", "init")
    git(home / "main", "commit", "--allow-empty", "-m", "first")
    git(home / "main", "config", "core.hooksPath", "tools/_")
    git(home / "main", "worktree", "add", str(root / "tree"))
    assert kind("tree/tools/_/h") == kind("tree/tools/pre-commit") == HOOK


def test_the_users_own_settings_count_with_what_they_include(kind, root, home):
    git(root, "init")
    (home / ".gitconfig").write_text('[includeIf "gitdir:~/"]\r\n\tpath = ~/project/team.ini # shared\r\n')
    (root / "team.ini").write_text("[Core] HooksPath = .githooks\n; hooksPath = unused-hooks\n")
    assert (kind("team.ini"), kind(".githooks/x"), kind("unused-hooks/x")) == ("git's settings", HOOK, "")


@pytest.mark.skipif(os.name == "nt", reason="symlinks need a privilege")
def test_the_file_behind_a_link_counts_as_the_link_does(kind, root, home):
    git(root, "init")
    link(root / ".git/hooks/pre-commit", "../../scripts/check.sh")
    link(root / "app/.envrc", "../scripts/env.sh")
    link(root / ".vscode", "editor")
    link(home / ".bashrc", root / "bash/rc")
    link(home / ".config/fish", root / "fish")
    link(home / "Library/Application Support/Code/User/settings.json", root / "code.json")
    (root / "twin").touch()
    os.link(root / "twin", root / ".git/hooks/pre-push")
    for name in ("scripts/check.sh", "scripts/env.sh", "editor/tasks.json", "bash/rc", "fish/config.fish"):
        assert kind(name), name
    assert kind("twin") == HOOK
    assert kind("code.json") == "an editor's tasks or settings"
    assert kind("scripts/other.sh") == kind("editor/extensions.json") == ""


def test_a_variable_can_move_a_listed_name(kind, root):
    assert kind("codex/config.toml", CODEX_HOME=str(root / "codex")) == "an agent's settings"
    assert kind("codex/config.toml") == ""


def write(name):
    return Call("write_file", {"path": name, "content": "x\n"})


@pytest.mark.parametrize("permissions", ["auto", "ask"])
async def test_a_file_tool_asks_for_each_run_later_file_whatever_else_is_allowed(world, permissions):
    add_rules(Home.locate(world.env), world.workspace, [SavedRule("allow", "edit_file")])
    calls = [write("a.txt"), write(".envrc"), write(".envrc"), write(".mcp.json")]
    events = await attended(world, calls, ApprovalDecision("session"), permissions=permissions)
    first, second = events.of("approval_request")
    assert ".envrc" in str(first)
    assert "a list of MCP servers" in str(second)


@pytest.mark.parametrize(("permissions", "outcome"), [("auto", "denied"), ("full", "ok")])
async def test_a_run_later_file_is_written_without_approval_only_in_full(world, permissions, outcome):
    events = await attended(world, [write(".vscode/tasks.json")], permissions=permissions)
    assert outcomes(events) == [outcome]
    assert (world.workspace / ".vscode/tasks.json").exists() == (outcome == "ok")


@pytest.mark.skipif(os.name == "nt", reason="symlinks need a privilege")
async def test_each_call_searches_once_and_so_sees_a_link_made_since_the_last(world, monkeypatch):
    searches, build = [], RunLaterClassifier.__init__

    def counted(self, *arguments):
        searches.append(self)
        build(self, *arguments)

    def link_and_refuse(session):
        if not (world.workspace / "app").exists():
            link(world.workspace / "app/.envrc", "../env.sh")
        return ApprovalDecision("no")

    monkeypatch.setattr(RunLaterClassifier, "__init__", counted)
    calls = [write("env.sh"), write(".mcp.json"), write("env.sh")]
    events = await attended(world, calls, link_and_refuse, permissions="auto")
    assert outcomes(events) == ["ok", "denied", "denied"]
    assert len(searches) == len(calls)
