"""The `otto sessions` command."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from otto.cli.sessions import sessions
from otto.core.errors import ConfigError
from tests.sessions.helpers import open_store, prompts_of, save_session
from tests.support.terminal import ENTER


@pytest.fixture
def store(world):
    with open_store(world.home) as opened:
        yield opened


@pytest.fixture
def run(world, monkeypatch):
    monkeypatch.chdir(world.workspace)
    return lambda *flags: CliRunner().invoke(sessions, flags, env=world.env, catch_exceptions=False)


def test_the_list_shows_each_session_as_text_with_this_workspace_first(world, store, run):
    assert "No sessions yet" in run().stdout
    here = save_session(
        store, "[/bold] \x1b[2Jlist[int]", workspace=world.workspace, cost=0.5, status="failed"
    )
    save_session(store, "newer")
    first = run().stdout.splitlines()[0]
    assert all(part in first for part in (here[:8], "1 turn", "$0.50", "failed", "[/bold] list[int]"))
    (row,) = json.loads(run("--json", "--limit", "1").stdout)
    assert row.keys() >= {"id", "title", "workspace", "turns", "created_at", "updated_at", "cost", "outcome"}


def test_a_search_shows_the_hit(store, run):
    save_session(store, "ports", "It listens on 8443 now.")
    assert run("--search", "844").stdout.endswith("\n    It listens on 8443 now.\n")
    assert json.loads(run("--search", "844", "--json").stdout)[0]["hit"] == "It listens on 8443 now."
    assert "No session matches" in run("--search", '"(').stdout


def test_a_session_is_renamed_forked_exported_and_imported_by_prefix(world, store, run):
    session = save_session(store, "hello")
    assert json.loads(run("--rename", session[:6], "--title", "Hi", "--json").stdout)["title"] == "Hi"
    run("--export", session[:6], "--to", "out.json")
    assert run("--export", session, "--to", "-").stdout == (world.workspace / "out.json").read_text()
    for flags in (("--fork", session), ("--import", "out.json")):
        copy = store.summary(run(*flags).stdout.removesuffix("\n"))
        assert copy.id != session and (copy.title, prompts_of(store, copy.id)) == ("Hi", ["hello"])


def test_with_no_terminal_deleting_needs_the_sessions_id(world, store, run):
    session = save_session(store, "hello", workspace=world.workspace)
    assert run("--delete", "last").exit_code == 2
    with pytest.raises(ConfigError, match="No session"):
        run("--delete", "")
    assert json.loads(run("--delete", session[:8], "--json").stdout) == {"deleted": [session]}
    assert store.count() == 0


def test_pruning_with_no_terminal_only_previews_until_told_yes(store, run):
    old, recent = save_session(store, "ancient", at=1e9), save_session(store, "recent")
    assert run("--prune").stdout == "Nothing to prune.\n"
    preview = run("--prune", "--older-than", "30d").stdout
    assert "ancient" in preview and "--yes" in preview and store.count() == 2
    assert json.loads(run("--prune", "--older-than", "30d", "--yes", "--json").stdout)["deleted"] == [old]
    assert [session.id for session in store.recent(None)] == [recent]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX pty")
@pytest.mark.parametrize(("prune", "answer", "left"), [(False, "", 1), (False, "y", 0), (True, "y", 0)])
def test_on_a_terminal_the_user_confirms_before_anything_is_deleted(world, store, prune, answer, left):
    session = save_session(store, "ancient", at=1e9)
    flags = ["--prune", "--older-than", "1y"] if prune else ["--delete", session]
    with world.terminal("sessions", *flags) as terminal:
        terminal.expect("for good?")
        terminal.send(answer + ENTER)
        terminal.expect("Nothing was deleted" if left else "Deleted")
    assert store.count() == left


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--fork a --delete b", "not both"),
        ("--rename a", "needs --title"),
        ("--export a", "needs --to"),
        ("--title t", "only with --rename"),
        ("--older-than 3d", "only with --prune"),
        ("--prune --older-than 30", "such as 30d"),
        ("--fork a --yes", "only with --delete or --prune"),
    ],
)
def test_flags_that_do_not_go_together_are_a_usage_error(run, flags, complaint):
    result = run(*flags.split())
    assert result.exit_code == 2 and complaint in result.stderr


def test_the_flags_module_does_not_import_sqlite():
    script = "import sys, otto.cli.sessions; sys.exit('sqlite3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
