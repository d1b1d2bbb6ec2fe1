"""Asking to read a hidden folder."""

import pytest

from otto.core.gates import ApprovalDecision
from tests.execution.sandbox.home_helpers import SECRET, deny, home_of, put, sent, turn
from tests.support.asking import bash, outcomes
from tests.support.vendor import Call

pytestmark = pytest.mark.slow

READ = "cat ~/data/a"
ASKING = bash(READ, read="~/data")


@pytest.fixture(autouse=True)
def data(confined):
    return put(home_of(confined) / "data/a", "rows").parent


def were_read(events):
    return [text.strip() == "rows" for text in events.sent]


@pytest.mark.parametrize("mode", ["auto", "plan", "ask"])
async def test_once_opens_it_for_one_command(confined, data, mode):
    events = await turn(confined, ASKING, READ, answer=ApprovalDecision("once"), permissions=mode)
    (question,) = events.of("approval_request")
    assert str(data) in question["why"] and not question["outside"]
    assert were_read(events) == [True, False]


async def test_for_the_session_opens_it_to_every_later_program_of_that_session(confined, data):
    python = Call("execute_python", {"code": f"print(open('{data}/a').read())"})
    events = await turn(confined, ASKING, READ, ASKING, python, answer=ApprovalDecision("session"))
    assert len(events.of("approval_request")) == 1 and all(were_read(events))
    assert were_read(await turn(confined, READ)) == [False]


async def test_always_opens_it_to_later_sessions(confined, data):
    events = await turn(confined, ASKING, answer=ApprovalDecision("always"))
    assert events.of("approval_request")[0]["rules"] == [f"read_folder({data})"]
    assert await sent(confined, READ, ASKING) == ["rows", "rows"]


async def test_no_runs_nothing(confined):
    assert outcomes(await turn(confined, ASKING)) == ["denied"]


async def test_it_stays_in_the_sandbox_and_opens_no_credentials(confined, data):
    put(home_of(confined) / ".ssh/id_test"), put(confined.home / "notes")
    wide = bash(f"grep -rs {SECRET} ~; touch ~/data/new; {READ}", read="~")
    direct = [bash("ls", read=name) for name in ("~/.ssh", "~/.ssh/id_test", str(confined.home))]
    events = await turn(confined, wide, *direct, answer=ApprovalDecision("once"))
    assert "rows" in events.sent[0] and SECRET not in events.sent[0] and not (data / "new").exists()
    assert len(events.of("approval_request")) == 1
    assert all("`read` can't open it" in text for text in events.sent[1:])


async def test_a_deny_rule_holds_in_an_opened_folder(confined, data):
    put(data / "a.pem"), deny(confined, "*.pem")
    events = await turn(confined, bash("cat ~/data/*", read="~/data"), answer=ApprovalDecision("once"))
    assert "rows" in events.sent[0] and SECRET not in events.sent[0]


async def test_the_question_names_where_a_symlink_leads(confined, data):
    (confined.workspace / "docs").symlink_to(data)
    events = await turn(
        confined, bash("cat docs/a", read="docs", background=True), answer=ApprovalDecision("once")
    )
    assert str(data) in events.of("approval_request")[0]["why"] and "rows" in events.sent[0]


async def test_nobody_is_asked_about_what_is_open_or_missing_or_no_path(confined):
    names = (".", "/usr", "~/nothing", "a\0b")
    results = await sent(confined, *(bash("echo ran", read=name) for name in names))
    assert results[:2] == ["ran", "ran"] and "does not exist" in results[2] and "not a path" in results[3]
    assert await sent(confined, ASKING, permissions="full") == ["rows"]
