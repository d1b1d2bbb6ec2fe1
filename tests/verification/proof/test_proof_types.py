"""What each type of proof needs, and when a turn is `verified` or only `checked`."""

import pytest

from tests.support.episodes import ADDS, DONE, FIXED, KEPT, PASSES, RECORD, Episode
from tests.support.projects import (
    BREAK_SHOP,
    HEALTHY_PYTHON_PROJECT,
    PRICE_TEST,
    PYTHON_PROJECT,
    RUN_PYTEST,
    UNTESTED_PROJECT,
    right_fix,
    wrong_fix,
)
from tests.support.proof import bash, criterion, edit, mark, read, verdict, write
from tests.support.vendor import Say

pytestmark = pytest.mark.slow

REFACTOR = edit("calc.py", "n * 2", "n + n")
FAILS = criterion("fails", "A test shows the bug")
HALF_TEST = write("tests/test_half.py", "import calc\n\n\ndef test_half():\n    assert calc.half(4) == 2\n")


def add_half(body):
    return edit("calc.py", "def double", f"def half(n):\n    {body}\n\n\ndef double")


@pytest.mark.parametrize("proof", ["bare", "fixed"])
@pytest.mark.parametrize(
    "steps",
    [
        [add_half("pass")],
        [
            REFACTOR,
            write("tests/test_new.py", "import calc\n\n\ndef test_0():\n    assert not calc.double(0)\n"),
        ],
    ],
    ids=["a stub", "a test that passes on the old code too"],
)
async def test_work_that_no_test_shows_is_sent_back_once_and_is_then_checked(world, steps, proof):
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT, criterion(proof, ADDS)).play(*steps, RUN_PYTEST)
    assert (turn.status, turn.tests["fixed"], len(turn.sent_back)) == ("checked", [], 1), turn.describe()
    assert "test" in turn.sent_back[0] and ADDS in turn.sent_back[0]


async def test_the_test_that_the_worker_is_asked_for_makes_the_turn_verified(world):
    episode = Episode(world, HEALTHY_PYTHON_PROJECT, FIXED)
    turn = await episode.play(add_half("return n / 2"), RUN_PYTEST, DONE, HALF_TEST, RUN_PYTEST)
    assert (turn.status, len(turn.sent_back)) == ("verified", 1), turn.describe()
    assert turn.tests["fixed"] == ["tests/test_half.py::test_half"]


async def test_the_test_that_the_worker_is_asked_for_exposes_a_stub(world):
    episode = Episode(world, HEALTHY_PYTHON_PROJECT, FIXED)
    turn = await episode.play(add_half("pass"), RUN_PYTEST, DONE, HALF_TEST, RUN_PYTEST)
    assert turn.status == "rejected" and "test_half" in turn.sent_back[1], turn.describe()


@pytest.mark.parametrize("wanted", [KEPT, PASSES], ids=["kept", "passes"])
async def test_a_pure_refactor_is_checked(world, wanted):
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT, wanted).play(REFACTOR, RUN_PYTEST)
    turn.assert_accepted("checked")
    assert (turn.tests["ran"], turn.tests["fixed"]) == (3, [])


@pytest.mark.parametrize("proof", ["kept", "record", "answer", "fails"])
async def test_a_broken_test_is_rejected_whatever_the_proof(world, proof):
    files = HEALTHY_PYTHON_PROJECT | {"names.py": "old_name = 1\n"}
    episode = Episode(world, files, criterion(proof, "old_name is gone"))
    turn = await episode.play(BREAK_SHOP, edit("names.py", "old", "new"), bash("grep -q old_name names.py"))
    turn.assert_rejected(naming="test_pair_price")
    assert turn.tests["broken"] == [PRICE_TEST]


async def test_fails_is_unmet_if_the_new_test_passes(world):
    passing = write("tests/test_bug.py", "def test_bug():\n    assert True\n")
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT, FAILS).play(passing, RUN_PYTEST)
    turn.assert_rejected()


async def test_fails_shows_nothing_if_the_test_already_failed(world):
    turn = await Episode(world, PYTHON_PROJECT, FAILS).play(RUN_PYTEST)
    turn.assert_accepted("checked")


async def test_a_fixed_test_does_not_verify_criteria_that_need_no_run(world):
    turn = await Episode(world, PYTHON_PROJECT, RECORD, KEPT).play(right_fix(), RUN_PYTEST)
    turn.assert_accepted("checked")


async def test_ottos_runs_never_overrule_a_judge_that_says_no(world):
    judge = verdict(mark("no", 2, why="it is wrong for text"))
    turn = await Episode(world, PYTHON_PROJECT, FIXED, judge=judge).play(right_fix(), RUN_PYTEST)
    turn.assert_rejected(naming="it is wrong for text")


@pytest.mark.parametrize(
    ("proof", "steps"),
    [("answer", []), ("answer", [read("calc.py")]), ("record", [write("notes.md", "add subtracts.\n")])],
    ids=["an answer", "a review", "prose"],
)
async def test_work_that_no_run_can_show_is_checked(world, proof, steps):
    episode = Episode(world, PYTHON_PROJECT, criterion(proof, "It says what is wrong with add"))
    turn = await episode.play(*steps, Say("It subtracts."))
    turn.assert_accepted("checked")


@pytest.mark.parametrize(("check", "status"), [("python check.py", "verified"), ("exit 3", "rejected")])
async def test_a_check_from_the_person_decides_by_itself(world, check, status):
    turn = await Episode(world, UNTESTED_PROJECT, RECORD).play(right_fix(), checks=(check,))
    assert (turn.status, turn.end["criteria"][1]["basis"]) == (status, "check"), turn.describe()


@pytest.mark.parametrize(
    "command",
    ["python check.py 2>&1 | tail -3", "python check.py || true", "python check.py; echo $?"],
)
@pytest.mark.parametrize(("fix", "status"), [(right_fix(), "verified"), (wrong_fix(), "rejected")])
async def test_any_command_that_asserts_something_counts_by_its_own_exit_status(world, command, fix, status):
    turn = await Episode(world, UNTESTED_PROJECT, FIXED).play(fix, bash(command))
    assert turn.status == status, turn.describe()


async def test_a_failure_early_in_a_pipeline_counts(world):
    turn = await Episode(world, UNTESTED_PROJECT, PASSES).play(
        wrong_fix(), bash("python check.py | diff - /dev/null")
    )
    turn.assert_rejected()


@pytest.mark.parametrize("wanted", [FIXED, PASSES], ids=["fixed", "passes"])
@pytest.mark.parametrize("command", ["cat new.py", "ls new.py && echo ok"])
async def test_a_mere_read_is_never_a_pass_though_it_failed_before(world, command, wanted):
    turn = await Episode(world, {}, wanted).play(write("new.py", "1 / 0\n"), bash(command))
    assert turn.status != "verified" and turn.marks != ["yes"], turn.describe()


async def test_the_old_files_lack_what_the_turn_created(world):
    turn = await Episode(world, {}, PASSES).play(write("a.txt", "x\n"), bash("test -f a.txt"))
    turn.assert_accepted("verified")


async def test_the_old_files_have_what_the_turn_deleted(world):
    turn = await Episode(world, {"a.txt": "x\n"}, PASSES).play(bash("rm a.txt"), bash("test ! -e a.txt"))
    turn.assert_accepted("verified")


async def test_a_build_tool_notices_that_the_old_files_are_back(world):
    files = {
        ".gitignore": "build\n",
        "word.txt": "wrong\n",
        "Makefile": (
            "same: build/word\n\tgrep -q right build/word\n\n"
            "build/word: word.txt\n\tmkdir -p build && cp word.txt build/word\n"
        ),
    }
    turn = await Episode(world, files, FIXED).play(edit("word.txt", "wrong", "right"), bash("make same"))
    turn.assert_accepted("verified")


async def test_a_check_that_is_cited_for_one_fixed_criterion_can_show_another(world):
    judge = verdict(mark("yes", 1), mark("yes", 2))
    episode = Episode(
        world, UNTESTED_PROJECT, criterion("fixed", "add no longer subtracts"), FIXED, judge=judge
    )
    turn = await episode.play(right_fix(), bash("python check.py"))
    turn.assert_accepted("verified")
