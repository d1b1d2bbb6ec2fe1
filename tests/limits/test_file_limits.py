"""What happens past the limits on configuration, extensions, hosted tools and imported files."""

import asyncio
import json

import pytest
from acp import RequestError, schema

from otto.config.hooks import load_hooks
from otto.config.mcp_servers import load_user_servers
from otto.core.errors import ConfigError
from otto.core.tools import ToolSpec
from otto.evals.compare import questions
from otto.evals.tasks import folders
from otto.extensions.commands import load_commands
from otto.extensions.mcp.results import read_result
from otto.extensions.search_paths import SearchPaths
from otto.extensions.skills import load_skills
from otto.routing import outcomes
from otto.runtime.tool_profiles import check_host_tools
from otto.servers.acp.agent import MAX_SESSIONS
from otto.servers.acp.session_options import parse_mcp_servers
from otto.servers.websocket.protocol import RequestRefused, decode
from otto.sessions import importing
from otto.tools.hosted import HostedTool
from tests.execution.processes import posix_only
from tests.extensions.mcp.conftest import long_server_timeouts as long_server_timeouts
from tests.extensions.mcp.helpers import configure_servers, misbehaving_server, run_calls, server_state
from tests.extensions.test_skills import write_file, write_skill
from tests.servers.acp.editor import open_editor
from tests.sessions.helpers import open_store, save_session, search_session_ids
from tests.support.vendor import Call, Say
from tests.support.waiting import until

HOOK = '[[hooks]]\non = "prompt"\ncommand = "{}"\n'


@pytest.fixture
def search_paths(tmp_path):
    return SearchPaths(tmp_path, None, None)


def test_skills_past_the_limit_are_left_out_with_a_warning(search_paths, monkeypatch):
    monkeypatch.setattr("otto.extensions.skills.MAX_SKILLS", 2)
    for name in "abc":
        write_skill(search_paths.otto_home / "skills", name, "x" * 1025)
    skills = load_skills(search_paths)
    assert [len(each.description) for each in skills.found] == [1024, 1024]
    assert "over 2 skills" in skills.warnings[0]


def test_front_matter_that_is_too_long_leaves_its_skill_out(search_paths):
    write_skill(search_paths.otto_home / "skills", "a", "x" * 16 * 1024)
    assert "front matter is over 16 KB" in load_skills(search_paths).warnings[0]


def test_commands_past_the_limit_are_left_out_with_a_warning(search_paths):
    for number in range(501):
        write_file(search_paths.otto_home / f"commands/c{number}.md", "Do it.")
    commands, (warning,) = load_commands(search_paths)
    assert len(commands) == 500 and "over 500 commands" in warning


def test_commands_nested_too_deep_are_left_out_with_a_warning(search_paths):
    for name in ("a/b/c/near.md", "a/b/c/d/far.md", "a/b/c/notes.txt"):
        write_file(search_paths.otto_home / "commands" / name, "Do it.")
    commands, (warning,) = load_commands(search_paths)
    assert [command.name for command in commands if ":" in command.name] == ["a:b:c:near"]
    assert str(search_paths.otto_home / "commands/a/b/c/d") in warning and "over 3 folders deep" in warning


@pytest.mark.parametrize(
    ("text", "words"),
    [(HOOK.format("true") * 101, "over 100 hooks"), (HOOK.format("true") + "timeout = 601", "at most 600")],
    ids=["many", "slow"],
)
def test_too_many_hooks_or_too_long_a_timeout_is_refused(tmp_path, text, words):
    with pytest.raises(ConfigError, match=words):
        load_hooks(write_file(tmp_path / "config.toml", text))


@posix_only
async def test_only_the_start_of_a_hooks_output_is_kept(world):
    write_file(world.workspace / "words", "z" * 10_000 + "the end")
    write_file(world.home / "config.toml", HOOK.format("cat words"))
    world.connect().vendor.script(Say("Ok."))
    await world.turn()
    sent = world.vendor.requests[0].all_text
    assert "z" * 10_000 in sent and "zthe end" not in sent
    assert "7 bytes more of the hook's output were not kept" in sent


def test_mcp_servers_past_the_limit_are_left_out_with_a_warning(tmp_path):
    text = "".join(f'[mcp.s{number}]\ncommand = "x"\n' for number in range(65))
    assert "only the first 64" in load_user_servers(write_file(tmp_path / "config.toml", text)).warnings[0]
    listed = [schema.McpServerStdio(name=f"s{n}", command="x", args=[], env=[]) for n in range(65)]
    servers, (warning,) = parse_mcp_servers(listed)
    assert len(servers) == 64 and "first 64" in warning


async def test_a_server_with_too_many_tools_is_stopped(world, monkeypatch):
    monkeypatch.setattr("otto.extensions.mcp.client.MAX_TOOLS", 50)
    configure_servers(world.connect(), a=misbehaving_server(extra_tools=51))
    async with world.session() as session:
        await run_calls(world, session)
        assert server_state(session, "a").state == "failed" and "over 50 tools" in str(
            server_state(session, "a")
        )


async def test_a_server_that_keeps_exiting_is_not_restarted_again(world, monkeypatch):
    monkeypatch.setattr("otto.extensions.mcp.manager.MAX_AUTOMATIC_RESTARTS", 1)
    configure_servers(world.connect(), a=misbehaving_server())
    async with world.session() as session:
        for _ in range(2):
            assert "out of cheese" in (await run_calls(world, session, Call("mcp__a__die")))[0]
            await until(lambda: server_state(session, "a").state == "failed")
        assert (await run_calls(world, session, Call("mcp__a__echo")))[0].startswith("Not run")


def test_files_past_the_limit_in_one_result_are_counted(tmp_path):
    image = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
    assert read_result({"content": [image] * 22}, tmp_path, ()).text.endswith("[2 more files left out]")


def hosted_tool(name="a", description="Does it.", about=""):
    return HostedTool(ToolSpec(name, description, {"type": "object", "description": about}), asyncio.sleep)


@pytest.mark.parametrize(
    ("give", "words"),
    [
        (lambda: check_host_tools([hosted_tool(f"t{number}") for number in range(101)]), "at most 100 tools"),
        (lambda: hosted_tool(about="x" * 32 * 1024), "over 32 KB"),
        (lambda: hosted_tool(description="x" * 8001), "8,000 characters at most"),
    ],
    ids=["many", "schema", "description"],
)
def test_a_hosts_tools_past_a_limit_are_refused(give, words):
    with pytest.raises(ConfigError, match=words):
        give()


@pytest.mark.slow
async def test_an_editor_is_refused_one_session_too_many(world):
    async with open_editor(world.connect()) as editor:
        for _ in range(MAX_SESSIONS):
            await editor.new()
        with pytest.raises(RequestError, match="Close some"):
            await editor.new()


def test_a_request_id_that_is_too_long_is_refused():
    assert decode(json.dumps({"id": "x" * 128, "method": "list"}))["method"] == "list"
    with pytest.raises(RequestRefused, match="short string"):
        decode(json.dumps({"id": "x" * 129, "method": "list"}))


def write_export(tmp_path, *bodies):
    about = {"id": "a", "title": "t" * 201, "workspace": None, "created_at": 1, "updated_at": 1}
    entries = [{"kind": "prompt", "at": 1, "body": body} for body in bodies]
    data = {"format": "otto-session", "version": 2, "session": about, "entries": entries}
    return write_file(tmp_path / "export.json", json.dumps(data))


@pytest.mark.parametrize(
    ("limit", "words"), [("MAX_BYTES", "over the limit"), ("MAX_ENTRIES", "over 1 entr")]
)
def test_a_session_too_large_to_import_is_refused(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(importing, limit, 1)
    with pytest.raises(ConfigError, match=f"Nothing was imported.*{words}"):
        importing.read_export(write_export(tmp_path, {"text": "a"}, {"text": "b"}))


def test_a_session_nested_too_deep_is_refused(tmp_path):
    body = {"text": "a", "more": json.loads("[" * 101 + "]" * 101)}
    with pytest.raises(ConfigError, match="nested more than 100 deep"):
        importing.read_export(write_export(tmp_path, body))


def test_a_long_title_is_cut_and_a_long_search_uses_its_first_words(tmp_path):
    words = " ".join(f"word{letter}" for letter in "abcdefghijkl")
    with open_store(tmp_path) as store:
        session = save_session(store, words)
        store.rename(session, "t" * 201)
        assert len(store.recent(None)[0].title) == 200
        assert search_session_ids(store, f"{words} absent") and not search_session_ids(
            store, f"absent {words}"
        )
        assert search_session_ids(store, f"{'worda':500}absent") and not search_session_ids(
            store, "worda absent"
        )


def test_a_file_of_outcomes_that_is_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(outcomes, "MAX_FILE_BYTES", 1)
    with pytest.raises(ConfigError, match=r"over the limit.*Nothing was imported"):
        outcomes._read_export(write_file(tmp_path / "outcomes.json", "{}"))


@pytest.mark.parametrize(("limit", "words"), [("MAX_TASKS", "in parts"), ("MAX_FILES", "data elsewhere")])
def test_a_suite_that_is_too_large_is_refused(monkeypatch, limit, words):
    monkeypatch.setattr(folders, limit, 1)
    with pytest.raises(ConfigError, match=words):
        folders.read_tasks(folders.find_task_folders([]))


@pytest.mark.parametrize(("limit", "words"), [("MAX_QUESTIONS", "over 1 questions"), ("MAX_BYTES", "over")])
def test_a_file_of_too_many_questions_is_refused(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(questions, limit, 1)
    with pytest.raises(ConfigError, match=words):
        questions.read_questions(write_file(tmp_path / "q.jsonl", '{"question": "a", "answer": "b"}\n' * 2))
