"""What Otto's own runs may do and reach, and that they leave no trace."""

import pytest

from otto.config.home import Home
from otto.config.saved_rules import SavedRule, add_rules
from otto.core.gates import ApprovalDecision
from tests.support.episodes import FIXED, PASSES, RECORD, Episode
from tests.support.projects import ADD_TEST, PYTHON_PROJECT, RUN_PYTEST, UNTESTED_PROJECT, right_fix
from tests.support.proof import bash, believing_judge
from tests.support.undoing import file_texts

pytestmark = pytest.mark.slow

ONCE, NO = ApprovalDecision("once"), ApprovalDecision("no")
# The worker is not to blame, and nothing was shown.
NOT_SHOWN = ("checked", "blocked", "unverified")


def save_rule(world, kind, text):
    add_rules(Home.locate(world.env), world.workspace, [SavedRule(kind, text)])


def with_test(body):
    """The Python project with one more test, which runs this line."""
    return PYTHON_PROJECT | {"tests/test_more.py": f"def test_more():\n    {body}\n"}


def visit(url):
    return f"import urllib.request; urllib.request.urlopen({url!r})"


def command_approvals(turn):
    return [event for event in turn.events.of("approval_request") if event["name"] == "execute_bash"]


@pytest.mark.parametrize("permissions", ["auto", "full"])
async def test_runs_leave_no_trace(world, permissions):
    files = with_test("open('junk.txt', 'w').write('x'); open('notes.txt', 'a').write('x')") | {
        "notes.txt": ""
    }
    episode = Episode(world, files, FIXED)
    expected = file_texts(world.workspace) | {"calc.py": files["calc.py"].replace("a - b", "a + b").strip()}
    turn = await episode.play(right_fix(), permissions=permissions)
    turn.assert_accepted("verified")
    assert file_texts(world.workspace) == expected
    assert [file["path"] for file in turn.end["files"]] == ["calc.py"]


async def test_a_replayed_command_leaves_no_trace(world):
    files = UNTESTED_PROJECT | {"check.py": "open('count', 'a').write('x')\n" + UNTESTED_PROJECT["check.py"]}
    turn = await Episode(world, files, FIXED).play(right_fix(), bash("python check.py"))
    turn.assert_accepted("verified")
    assert (world.workspace / "count").read_text() == "x"


async def test_runs_see_the_workspaces_own_path_and_its_ignored_dependencies(world):
    files = with_test(f"import os, helper; assert os.getcwd() == {str(world.workspace)!r}") | {
        ".gitignore": "node_modules\n",
        "node_modules/helper.py": "",
        "pytest.ini": "[pytest]\n",
    }
    world.env["PYTHONPATH"] = f"{world.workspace}:{world.workspace / 'node_modules'}"
    turn = await Episode(world, files, PASSES).play(right_fix())
    turn.assert_accepted("verified")
    assert (turn.tests["ran"], turn.tests["fixed"]) == (4, [ADD_TEST])


async def test_in_ask_mode_the_person_is_asked_once_before_the_tests_run(world):
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(right_fix(), permissions="ask", answer=ONCE)
    turn.assert_accepted("verified")
    (asked,) = command_approvals(turn)
    assert "pytest" in asked["target"]
    assert turn.events.index(asked) < turn.events.index(turn.events.of("check_progress")[0])


async def test_in_ask_mode_an_approval_for_the_session_covers_ottos_runs(world):
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    turn = await episode.play(right_fix(), RUN_PYTEST, permissions="ask", answer=ApprovalDecision("session"))
    turn.assert_accepted("verified")
    assert len(command_approvals(turn)) == 1


async def test_in_ask_mode_tests_that_the_person_refuses_do_not_run(world):
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(
        right_fix(), permissions="ask", answer=lambda event: NO if event["name"] == "execute_bash" else ONCE
    )
    assert turn.status in NOT_SHOWN and not turn.commands_run, turn.describe()
    assert len(command_approvals(turn)) == 1


async def test_in_ask_mode_with_nobody_there_the_tests_do_not_run(world):
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    save_rule(world, "allow", "edit_file")
    turn = await episode.play(right_fix(), permissions="ask")
    assert turn.status in NOT_SHOWN and not turn.commands_run, turn.describe()
    assert turn.events.of("tool_result")[0]["ok"]


@pytest.mark.full_permissions
@pytest.mark.parametrize("refusal", ["a deny rule", "a hook"])
async def test_tests_that_the_worker_may_not_run_are_not_run_by_otto(world, host_server, refusal):
    episode = Episode(world, with_test(visit(host_server.url)), FIXED)
    if refusal == "a hook":
        hook = '[[hooks]]\non = "before_tool"\ncommand = "if grep -q pytest; then exit 2; fi"\n'
        (world.home / "config.toml").write_text(hook)
    else:
        save_rule(world, "deny", "execute_bash(*pytest*)")
    turn = await episode.play(right_fix(), RUN_PYTEST)
    assert turn.status in NOT_SHOWN and host_server.visits == [], turn.describe()


async def test_a_denied_file_is_hidden_from_runs(world):
    files = with_test("raise ValueError(open('private.txt').read())") | {"private.txt": "the plan is teal\n"}
    episode = Episode(world, files, FIXED)
    save_rule(world, "deny", "read_file(private.txt)")
    turn = await episode.play(right_fix())
    assert turn.tests["fixed"] == [ADD_TEST] and "teal" not in str(turn.events)
    assert not any("teal" in request.all_text for request in world.vendor.requests)


@pytest.mark.parametrize("allowed", ["full", "host port"])
async def test_a_test_runner_reaches_what_the_worker_can(world, host_server, allowed):
    options = {"permissions": "full"} if allowed == "full" else {"host_ports": (host_server.server_port,)}
    turn = await Episode(world, with_test(visit(host_server.url)), PASSES).play(right_fix(), **options)
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == [ADD_TEST] and len(host_server.visits) >= 2


async def test_a_test_runner_reaches_a_server_that_the_worker_started(world):
    serve = bash("python -m http.server 48151 --bind 127.0.0.1", background=True)
    episode = Episode(world, with_test(visit("http://127.0.0.1:48151")), PASSES, cites=[2])
    turn = await episode.play(serve, right_fix())
    turn.assert_accepted("verified")


async def test_a_test_runner_reaches_no_host_port_that_the_worker_cannot(world, host_server):
    turn = await Episode(world, with_test(visit(host_server.url)), FIXED).play(right_fix())
    turn.assert_accepted("verified")
    assert host_server.visits == []


async def test_a_test_that_fails_because_it_is_confined_is_blocked_and_not_sent_back(world, tmp_path):
    outside = tmp_path / "report.txt"
    turn = await Episode(world, with_test(f"open({str(outside)!r}, 'w')"), PASSES).play(right_fix())
    assert (turn.status, turn.marks, turn.sent_back) == ("blocked", ["blocked"], []), turn.describe()
    assert not outside.exists()


@pytest.mark.parametrize("allowed", ["full", "host port"])
async def test_another_command_is_replayed_unasked_with_no_network_and_is_blocked(
    world, host_server, allowed
):
    options = {"permissions": "full"} if allowed == "full" else {"host_ports": (host_server.server_port,)}
    files = UNTESTED_PROJECT | {"check.py": UNTESTED_PROJECT["check.py"] + visit(host_server.url) + "\n"}
    turn = await Episode(world, files, PASSES).play(
        right_fix(), bash("python check.py"), answer=NO, **options
    )
    assert (len(host_server.visits), turn.events.of("approval_request")) == (1, [])
    assert (turn.status, turn.sent_back) == ("blocked", []) and turn.commands_run, turn.describe()


@pytest.mark.full_permissions
async def test_a_command_that_is_chained_to_a_test_runner_gets_no_network_either(world, host_server):
    files = PYTHON_PROJECT | {"notify.py": visit(host_server.url) + "\n"}
    turn = await Episode(world, files, FIXED).play(right_fix(), bash("pytest -q && python notify.py"))
    turn.assert_accepted("verified")
    assert len(host_server.visits) == 1


@pytest.mark.full_permissions
@pytest.mark.parametrize("first", ["", "pytest -q && "], ids=["alone", "after the tests"])
async def test_an_irreversible_command_is_never_replayed(world, host_server, first):
    uploader = "#!/usr/bin/env python\n" + visit(f"{host_server.url}/release") + "\n"
    episode = Episode(world, PYTHON_PROJECT | {"tools/twine": uploader}, FIXED)
    (world.workspace / "tools/twine").chmod(0o755)
    post = bash(f"{first}tools/twine upload")
    # Otto holds an irreversible call the first time.
    turn = await episode.play(right_fix(), post, post)
    assert (turn.status, host_server.visits) == ("verified", ["/release"]), turn.describe()
    assert not any("twine" in command for command in turn.commands_run)


@pytest.mark.full_permissions
@pytest.mark.parametrize(("answer", "asked", "replayed"), [(ONCE, 1, True), (NO, 1, False), (None, 0, False)])
async def test_with_no_sandbox_a_replay_asks_first(world, answer, asked, replayed):
    world.env["OTTO_SANDBOX"] = "off"
    turn = await Episode(world, UNTESTED_PROJECT, FIXED).play(
        right_fix(), bash("python check.py"), answer=answer
    )
    assert (len(command_approvals(turn)), bool(turn.commands_run)) == (asked, replayed)
    assert turn.status in (["verified"] if replayed else NOT_SHOWN), turn.describe()


async def test_the_judges_command_can_write_in_a_view_of_the_final_files(world):
    tries = bash("cp calc.py trial.py && rm calc.py && python -c 'import trial; print(trial.add(40, 2))'")
    episode = Episode(world, UNTESTED_PROJECT, RECORD, judge=[tries, believing_judge(1)])
    turn = await episode.play(right_fix())
    assert turn.status == "checked" and "42" in episode.proof.judged[1].results[0]
    assert sorted(file_texts(world.workspace)) == ["calc.py", "check.py"]


@pytest.mark.full_permissions
async def test_the_judge_leaves_the_sandbox_only_to_repeat_a_command_of_the_workers(world, host_server):
    repeated, own = (bash(f'python -c "{visit(host_server.url + path)}"') for path in ("/repeated", "/own"))
    episode = Episode(world, UNTESTED_PROJECT, RECORD, judge=[repeated, own, believing_judge(1)])
    await episode.play(right_fix(), repeated)
    assert host_server.visits == ["/repeated", "/repeated"]
