"""The model asks to read a hidden folder, and the user allows or refuses it."""

import pytest

from otto.core.gates import ApprovalDecision
from tests.execution.sandbox.home_helpers import SECRET, deny, home_of, put, results_sent_to_model, run_turn
from tests.support.asking import bash, outcomes
from tests.support.vendor import Call

pytestmark = pytest.mark.slow

READ = "cat ~/data/a"
READ_WITH_REQUEST = bash(READ, read="~/data")


@pytest.fixture(autouse=True)
def data(confined):
    return put(home_of(confined) / "data/a", "rows").parent


def were_read(events):
    return [text.strip() == "rows" for text in events.sent]


@pytest.mark.parametrize("mode", ["auto", "plan", "ask"])
async def test_allowing_once_opens_the_folder_for_one_command(confined, data, mode):
    events = await run_turn(
        confined, READ_WITH_REQUEST, READ, answer=ApprovalDecision("once"), permissions=mode
    )
    (question,) = events.of("approval_request")
    assert str(data) in question["why"] and not question["outside"]
    assert were_read(events) == [True, False]


async def test_allowing_for_the_session_opens_the_folder_to_its_later_programs(confined, data):
    python = Call("execute_python", {"code": f"print(open('{data}/a').read())"})
    events = await run_turn(
        confined, READ_WITH_REQUEST, READ, READ_WITH_REQUEST, python, answer=ApprovalDecision("session")
    )
    assert len(events.of("approval_request")) == 1 and all(were_read(events))
    assert were_read(await run_turn(confined, READ)) == [False]


async def test_allowing_always_opens_the_folder_to_later_sessions(confined, data):
    events = await run_turn(confined, READ_WITH_REQUEST, answer=ApprovalDecision("always"))
    assert events.of("approval_request")[0]["rules"] == [f"read_folder({data})"]
    assert await results_sent_to_model(confined, READ, READ_WITH_REQUEST) == ["rows", "rows"]


@pytest.mark.parametrize("rule", ["read_folder(data)", "read_folder(../data/*)", "read_folder"])
def test_a_rule_without_a_full_path_is_refused_because_it_would_open_nothing(world, rule):
    done = world.run("permissions", "--allow", "edit_file", "--allow", rule)
    assert done.returncode == 2 and "full path" in done.stderr
    assert not (world.home / "workspaces.json").exists()


async def test_refusing_the_folder_runs_nothing(confined):
    assert outcomes(await run_turn(confined, READ_WITH_REQUEST)) == ["denied"]


async def test_a_command_with_a_granted_folder_stays_confined_and_gets_no_credentials(confined, data):
    put(home_of(confined) / ".ssh/id_test"), put(confined.home / "notes")
    wide = bash(f"grep -rs {SECRET} ~; touch ~/data/new; {READ}", read="~")
    direct = [bash("ls", read=name) for name in ("~/.ssh", "~/.ssh/id_test", str(confined.home))]
    events = await run_turn(confined, wide, *direct, answer=ApprovalDecision("once"))
    assert "rows" in events.sent[0] and SECRET not in events.sent[0] and not (data / "new").exists()
    assert len(events.of("approval_request")) == 1
    assert all("`read` can't open it" in text for text in events.sent[1:])


async def test_a_deny_rule_still_applies_in_a_granted_folder(confined, data):
    put(data / "a.pem"), deny(confined, "*.pem")
    events = await run_turn(confined, bash("cat ~/data/*", read="~/data"), answer=ApprovalDecision("once"))
    assert "rows" in events.sent[0] and SECRET not in events.sent[0]


async def test_the_question_names_where_a_symlink_leads(confined, data):
    (confined.workspace / "docs").symlink_to(data)
    events = await run_turn(
        confined, bash("cat docs/a", read="docs", background=True), answer=ApprovalDecision("once")
    )
    assert str(data) in events.of("approval_request")[0]["why"] and "rows" in events.sent[0]


async def test_the_user_is_not_asked_about_an_open_missing_or_invalid_path(confined):
    names = (".", "/usr", "~/nothing", "a\0b")
    results = await results_sent_to_model(confined, *(bash("echo ran", read=name) for name in names))
    assert results[:2] == ["ran", "ran"] and "does not exist" in results[2] and "not a path" in results[3]
    assert await results_sent_to_model(confined, READ_WITH_REQUEST, permissions="full") == ["rows"]
