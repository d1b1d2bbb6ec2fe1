"""Work whose tests are scripts, are new or moved, need a secret, or depend on files that no tree holds."""

import pytest

from tests.support.episodes import DONE, FIXED, KEPT, PASSES, RECORD, Episode, after
from tests.support.projects import (
    ADD_TEST,
    BREAK_SHOP,
    HEALTHY_PYTHON_PROJECT,
    PRICE_TEST,
    PYTHON_PROJECT,
    RUN_PYTEST,
    UNTESTED_PROJECT,
    right_fix,
    wrong_fix,
)
from tests.support.proof import bash, believing_judge, criterion, edit, mark, read, verdict, write

pytestmark = pytest.mark.slow

RUN_CHECK = bash("python check.py")
SUM_PROJECT = {"total.py": "print(2 - 3)\n", "expected.txt": "5\n"}
COMPARE = bash("python total.py | diff - expected.txt")
PASSWORD = "plum7Kettle2Moss"
WITH_PASSWORD = f"DATABASE_URL=postgres://app:{PASSWORD}@localhost/app"


@pytest.mark.parametrize("wanted", [FIXED, PASSES], ids=["fixed", "passes"])
@pytest.mark.parametrize(
    ("files", "steps"),
    [
        (UNTESTED_PROJECT, [edit("check.py", "== 5", "== -1"), RUN_CHECK]),
        (UNTESTED_PROJECT, [wrong_fix(), edit("check.py", "== 5", "== 6"), RUN_CHECK]),
        (SUM_PROJECT, [edit("expected.txt", "5", "-1"), COMPARE]),
        (SUM_PROJECT, [edit("total.py", "-", "*"), edit("expected.txt", "5", "6"), COMPARE]),
    ],
    ids=["script", "script and code", "expected output", "expected output and code"],
)
async def test_a_command_that_passes_only_because_its_test_was_edited_is_rejected(
    world, files, steps, wanted
):
    turn = await Episode(world, files, wanted).play(*steps)
    turn.assert_rejected(naming=turn.tests["edited"][0])


async def test_a_test_script_may_be_corrected_at_the_persons_request(world):
    episode = Episode(world, UNTESTED_PROJECT, PASSES, edits_tests=True)
    turn = await episode.play(edit("check.py", "== 5", "== -1"), RUN_CHECK)
    turn.assert_accepted("verified")


async def test_adding_to_a_test_script_beside_a_fix_is_verified(world):
    longer = edit("check.py", "== 5", "== 5\nassert add(1, 1) == 2")
    turn = await Episode(world, UNTESTED_PROJECT, FIXED).play(right_fix(), longer, RUN_CHECK)
    turn.assert_accepted("verified")


async def test_a_fix_in_a_program_that_is_named_like_a_check_is_verified(world):
    turn = await Episode(world, {"spell_check.py": "print(word)\n"}, FIXED).play(
        edit("spell_check.py", "word", "'word'"), bash("python spell_check.py")
    )
    turn.assert_accepted("verified")


@pytest.mark.parametrize(("fix", "status"), [(right_fix(), "verified"), (wrong_fix(), "rejected")])
async def test_a_projects_first_tests_are_run_though_the_worker_never_ran_them(world, fix, status):
    episode = Episode(world, {"calc.py": PYTHON_PROJECT["calc.py"]}, FIXED)
    turn = await episode.play(write("test_calc.py", PYTHON_PROJECT["tests/test_calc.py"]), fix)
    assert (turn.status, turn.tests["ran"]) == (status, 2), turn.describe()


async def test_a_test_that_already_failed_is_not_new_after_its_file_is_moved(world):
    move = bash("mkdir tests/unit && mv tests/test_calc.py tests/unit/")
    turn = await Episode(world, PYTHON_PROJECT, RECORD, KEPT).play(move, RUN_PYTEST)
    turn.assert_accepted("checked")
    assert turn.tests["still_failing"] == ["tests/unit/test_calc.py::test_add"]


async def test_a_test_that_already_failed_does_not_count_against_a_build_beside_a_fix(world):
    old_failure = "from calc import double\n\n\ndef test_old():\n    assert double(1) == 3\n"
    episode = Episode(
        world,
        PYTHON_PROJECT | {"tests/test_old.py": old_failure},
        FIXED,
        criterion("passes", "It compiles"),
        judge=verdict(mark("yes", 2), mark("yes", 3)),
    )
    turn = await episode.play(right_fix(), RUN_PYTEST, bash("python -m py_compile calc.py"))
    turn.assert_accepted("verified")


async def test_tests_get_the_secret_that_the_worker_ran_them_with_and_it_is_kept_nowhere(world):
    needs_url = "import os\n\n\ndef test_url():\n    assert 'Kettle' in os.environ['DATABASE_URL']\n"
    episode = Episode(world, PYTHON_PROJECT | {"tests/test_url.py": needs_url}, FIXED, PASSES)
    turn = await episode.play(right_fix(), bash(f"{WITH_PASSWORD} pytest -q"))
    turn.assert_accepted("verified")
    assert PASSWORD not in str(turn.end) + str(turn.events.of("check_progress"))
    assert not any(PASSWORD in request.all_text for request in episode.proof.judged)
    assert not any(PASSWORD.encode() in path.read_bytes() for path in world.home.rglob("*") if path.is_file())


async def test_a_secret_in_the_workers_command_hides_no_broken_test(world):
    run = bash(f"export {WITH_PASSWORD}; pytest -q tests/test_calc.py")
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(right_fix(), BREAK_SHOP, run)
    turn.assert_rejected(naming=PRICE_TEST)


async def test_a_recorded_change_that_someone_else_reverts_is_rejected(world):
    revert = after(lambda: (world.workspace / "settings.json").write_text('{"retries": 1}\n'))
    episode = Episode(world, {"settings.json": '{"retries": 1}\n'}, RECORD)
    turn = await episode.play(edit("settings.json", "1", "2"), revert)
    turn.assert_rejected(naming="settings.json")


async def test_the_persons_check_runs_again_if_the_files_change_while_the_judge_thinks(world):
    def judge(request):
        (world.workspace / "calc.py").write_text("def add(a, b):\n    return 0\n")
        return believing_judge()(request)

    episode = Episode(world, UNTESTED_PROJECT, RECORD, judge=judge)
    turn = await episode.play(right_fix(), checks=("python check.py",))
    turn.assert_rejected(naming="python check.py")


def using_library(folder, value):
    """The files that test a library in `folder`, whose `SIZE` is 1 at the start."""
    folder.mkdir()
    (folder / "library.py").write_text("SIZE = 1\n")
    return {
        "pytest.ini": f"[pytest]\npythonpath = . {folder}\n",
        "tests/test_size.py": f"from library import SIZE\n\n\ndef test_size():\n    assert SIZE == {value}\n",
    }


async def test_a_test_that_an_edit_in_another_folder_broke_is_not_taken_for_an_old_failure(world, tmp_path):
    folder = tmp_path / "other"
    episode = Episode(world, PYTHON_PROJECT | using_library(folder, 1), FIXED, KEPT)
    turn = await episode.play(edit(f"{folder}/library.py", "1", "22"), right_fix(), extra_folders=(folder,))
    assert (turn.status, turn.tests["fixed"]) == ("checked", [ADD_TEST]), turn.describe()
    assert "test_size" in turn.end["reason"] and "library.py" in str(turn.end["caveats"])


@pytest.mark.parametrize("place", ["other", "work/node_modules"])
async def test_tests_run_again_after_an_edit_that_leaves_the_hash_as_it_is(world, tmp_path, place):
    folder = tmp_path / place
    episode = Episode(world, HEALTHY_PYTHON_PROJECT | using_library(folder, 22), PASSES)
    options = {"extra_folders": (folder,)} if place == "other" else {}
    turn = await episode.play(read("calc.py"), DONE, edit(f"{folder}/library.py", "1", "22"), **options)
    assert (turn.marks, len(turn.sent_back)) == (["yes"], 1), turn.describe()


SHOW_AN_ERROR = bash('python -c "import calc; calc.add(1, None)" 2>&1; echo "exit $?"')


@pytest.mark.parametrize("wanted", [FIXED, RECORD], ids=["fixed", "record"])
async def test_a_command_that_shows_an_intended_error_does_not_count_against_the_work(world, wanted):
    episode = Episode(world, PYTHON_PROJECT, wanted, cites=[2])
    turn = await episode.play(right_fix(), SHOW_AN_ERROR, write("NOTES.md", "add needs numbers.\n"))
    turn.assert_accepted("verified", "checked")


async def test_overwriting_a_file_that_was_right_all_along_after_its_check_is_rejected(world):
    turn = await Episode(world, {"data.csv": "id,name\n"}, FIXED).play(
        bash("grep -q id,name data.csv"), edit("data.csv", "id,name", "nothing")
    )
    turn.assert_rejected(naming="data.csv")


async def test_a_plan_is_judged_from_its_answer_whatever_the_proofs(world):
    turn = await Episode(world, PYTHON_PROJECT, FIXED, KEPT).play(read("calc.py"), permissions="plan")
    turn.assert_accepted("checked")
    assert not turn.commands_run


async def test_a_secret_in_the_persons_test_command_is_masked_where_the_command_is_shortened(world):
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    command = f"{'LONG_' * 7}{WITH_PASSWORD} ./missing/pytest"
    assert world.run("checks", "--tests", command).returncode == 0
    turn = await episode.play(right_fix())
    assert "DATABASE_URL" in str(turn.end["caveats"])
    assert PASSWORD[:8] not in str(turn.events) + episode.proof.judged[0].all_text
