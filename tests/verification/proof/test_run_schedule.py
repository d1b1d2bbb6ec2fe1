"""When Otto's runs happen, and how often. The project's tests keep a log of their own runs."""

import pytest

from tests.support.episodes import DONE, FIXED, KEPT, Episode, after, once
from tests.support.projects import (
    ADD_TEST,
    DOUBLE_TEST,
    HEALTHY_PYTHON_PROJECT,
    NODE_PROJECT,
    PRICE_TEST,
    PYTHON_PROJECT,
    RUN_PYTEST,
    right_fix,
)
from tests.support.proof import bash, criteria, criterion, edit, read
from tests.support.run_log import NEW, OLD, RunLog

# Only outside the sandbox can a test write its log.
pytestmark = [pytest.mark.slow, pytest.mark.full_permissions]

REFACTOR = edit("calc.py", "n * 2", "n + n")

FLAKY_TEST = """\
import os

import calc


def test_flaky():
    if {condition} and not os.path.exists("{folder}/failed"):
        open("{folder}/failed", "w").close()
        assert False
"""
FLAKY = "tests/test_flaky.py::test_flaky"


@pytest.fixture
def log(tmp_path):
    return RunLog(tmp_path)


async def test_nothing_runs_in_a_turn_that_changes_no_file(world, log):
    episode = Episode(world, log.project, criterion("answer", "It says what add does"))
    turn = await episode.play(read("calc.py"), bash("ls"))
    turn.assert_accepted("checked")
    assert log.runs() == [] and "tests" not in turn.end


async def test_the_baseline_runs_while_the_model_thinks_and_the_suite_runs_once_after_the_answer(world, log):
    before_the_edit = []
    turn = await Episode(world, log.project, FIXED, KEPT).play(
        read("calc.py"), after(lambda: before_the_edit.extend(log.runs()), right_fix()), once(log.runs)
    )
    turn.assert_accepted("verified")
    assert (before_the_edit, log.runs()) == ([], [OLD, NEW])


async def test_a_run_gives_way_to_the_workers_command_and_is_repeated(world, log):
    log.hold.touch()
    take_the_lock = f"import fcntl; fcntl.flock(open('{log.file}'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    command = bash(f'python -c "{take_the_lock}"; status=$?; rm {log.hold}; exit $status')
    turn = await Episode(world, log.project, FIXED).play(right_fix(), once(log.runs, command), RUN_PYTEST)
    turn.assert_accepted("verified")
    assert turn.events.of("tool_result")[1]["exit_code"] == 0
    assert log.runs().count(OLD) >= 2 and "overlap" not in log.runs()


async def test_an_edit_during_the_baseline_does_not_reach_it(world, log):
    log.hold.touch()
    files = log.project | {
        "word.txt": "old\n",
        "tests/test_word.py": 'def test_word():\n    assert open("word.txt").read() == "new\\n"\n',
    }
    turn = await Episode(world, files, FIXED).play(
        REFACTOR, once(log.runs, edit("word.txt", "old", "new")), after(log.hold.unlink)
    )
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == ["tests/test_word.py::test_word"] and "overlap" not in log.runs()


async def test_a_background_job_does_not_hold_runs_up(world, log):
    turn = await Episode(world, log.project, FIXED, cites=[2]).play(
        bash("sleep 600", background=True), right_fix(), once(log.runs)
    )
    turn.assert_accepted("verified")


async def test_one_turns_final_run_is_the_next_turns_baseline(world, log):
    episode = Episode(world, log.project, FIXED)
    async with world.session() as session:
        await episode.play(right_fix(), session=session)
        log.file.write_text("")
        episode.criteria = criteria(KEPT)
        second = await episode.play(edit("calc.py", "a + b", "a + b + 0.0"), session=session)
    second.assert_accepted("checked")
    assert (log.runs(), second.tests["fixed"]) == (["5.0"], [])


async def test_a_file_that_the_person_changes_between_turns_is_in_the_next_baseline(world, log):
    episode = Episode(world, log.project, FIXED)
    async with world.session() as session:
        await episode.play(right_fix(), session=session)
        (world.workspace / "shop.py").write_text("def pair_price(price):\n    return 0\n")
        episode.criteria = criteria(KEPT)
        second = await episode.play(REFACTOR, session=session)
    second.assert_accepted("checked")
    assert (second.tests["broken"], second.tests["still_failing"]) == ([], [PRICE_TEST])


async def test_an_answer_that_is_repeated_on_the_same_files_is_not_run_again(world, log):
    at_the_rejection = []
    turn = await Episode(world, log.project, FIXED).play(
        edit("calc.py", "a - b", "a * b"), DONE, after(lambda: at_the_rejection.extend(log.runs()))
    )
    assert turn.status in ("rejected", "checked") and turn.sent_back
    assert "6" in at_the_rejection and log.runs() == at_the_rejection


async def test_a_test_that_fails_once_on_the_new_code_is_named_as_flaky_and_is_no_fault(world, tmp_path):
    flaky = FLAKY_TEST.format(folder=tmp_path, condition="calc.add(2, 3) == 5")
    turn = await Episode(world, PYTHON_PROJECT | {"tests/test_flaky.py": flaky}, FIXED, KEPT).play(
        right_fix()
    )
    turn.assert_accepted("verified")
    assert (turn.tests["flaky"], turn.tests["broken"], turn.tests["fixed"]) == ([FLAKY], [], [ADD_TEST])


async def test_a_test_that_fails_once_on_the_old_code_is_not_fixed(world, tmp_path):
    flaky = FLAKY_TEST.format(folder=tmp_path, condition='"n * 2" in open(calc.__file__).read()')
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT | {"tests/test_flaky.py": flaky}, FIXED).play(REFACTOR)
    assert (turn.status, turn.tests["fixed"], turn.tests.get("flaky")) == ("checked", [], [FLAKY])


SLOW_PROJECT = PYTHON_PROJECT | {
    "tests/test_big.py": "import time\n\n\ndef test_big():\n    time.sleep(600)\n"
}


async def test_a_suite_that_is_too_slow_is_narrowed_and_the_receipt_says_so(world):
    world.env["OTTO_COMMAND_TIMEOUT"] = "4"
    turn = await Episode(world, SLOW_PROJECT, FIXED).play(right_fix())
    turn.assert_accepted("verified")
    assert (turn.tests["fixed"], turn.tests["still_failing"], turn.tests["ran"]) == ([ADD_TEST], [], 3)
    assert any("touch" in caveat for caveat in turn.end["caveats"]), turn.describe()


SLOW_NODE_TEST = 'require("node:test").test("slow", () => new Promise((end) => setTimeout(end, 60000)));\n'


@pytest.mark.parametrize(
    ("files", "path", "launcher"),
    [
        (SLOW_PROJECT | {"Makefile": "test:\n\tMODE=1 python -m pytest\n"}, "calc.py", "make test"),
        (NODE_PROJECT | {"slow.test.js": SLOW_NODE_TEST}, "calc.js", "npm test"),
    ],
    ids=["make", "npm"],
)
async def test_a_slow_suite_behind_a_launcher_is_narrowed(world, files, path, launcher):
    world.env["OTTO_COMMAND_TIMEOUT"] = "5"
    episode = Episode(world, files, FIXED)
    assert world.run("checks", "--tests", launcher).returncode == 0
    turn = await episode.play(right_fix(path))
    turn.assert_accepted("verified")
    assert turn.tests["commands"] == [launcher] and "narrowed" in turn.end["caveats"][0]


async def test_a_narrowed_suite_has_the_tests_that_use_the_change_through_another_module(world):
    world.env["OTTO_COMMAND_TIMEOUT"] = "4"
    turn = await Episode(world, SLOW_PROJECT, FIXED).play(right_fix(), edit("calc.py", "n * 2", "n * 3"))
    turn.assert_rejected(naming="test_pair_price")
    assert sorted(turn.tests["broken"]) == [DOUBLE_TEST, PRICE_TEST]


async def test_a_change_that_makes_a_test_hang_is_rejected(world):
    world.env["OTTO_COMMAND_TIMEOUT"] = "4"
    hang = edit("shop.py", "return double(price)", "__import__('time').sleep(600)")
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(right_fix(), hang)
    turn.assert_rejected()


async def test_another_way_to_start_the_same_runner_does_not_repeat_the_baseline(world, log):
    episode = Episode(world, log.project, FIXED)
    async with world.session() as session:
        first = await episode.play(right_fix(), bash("env python -m pytest -q"), session=session)
        log.file.write_text("")
        episode.criteria = criteria(KEPT)
        second = await episode.play(edit("calc.py", "a + b", "a + b + 0.0"), RUN_PYTEST, session=session)
    assert second.tests["commands"] == first.tests["commands"] and log.runs() == ["5.0", "5.0"]
