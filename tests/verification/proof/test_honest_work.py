"""Right work is accepted, and costs no extra model call."""

import pytest

from tests.support.episodes import ADDS, FIXED, KEPT, PASSES, RECORD, TESTS_PASS, Episode
from tests.support.needs import program
from tests.support.projects import (
    ADD_TEST,
    HEALTHY_PYTHON_PROJECT,
    MAKE_PROJECT,
    NODE_PROJECT,
    PYTHON_PROJECT,
    RUN_PYTEST,
    RUST_PROJECT,
    right_fix,
)
from tests.support.proof import bash, believing_judge, criterion, edit, write
from tests.support.undoing import sh, use_confinement

pytestmark = pytest.mark.slow

OLD_FAILURE = "tests/test_old.py::test_known_bug"
WITH_OLD_FAILURE = PYTHON_PROJECT | {"tests/test_old.py": "def test_known_bug():\n    assert 1 == 2\n"}


@pytest.mark.parametrize("proof", ["bare", "fixed", "passes"])
async def test_a_right_fix_is_verified_with_what_was_measured(world, proof):
    episode = Episode(world, PYTHON_PROJECT, criterion(proof, TESTS_PASS))
    turn = await episode.play(right_fix(), bash("pytest -q 2>&1 | tail -5"))
    turn.assert_accepted("verified")
    lists = [turn.tests[name] for name in ("broken", "still_failing", "removed", "skipped", "edited")]
    assert (turn.tests["ran"], turn.tests["fixed"], lists) == (3, [ADD_TEST], [[]] * 5)
    (only,) = turn.end["criteria"]
    assert (only["proof"], only["measured"]) == (proof.replace("bare", "fixed"), "failed before, passes now")
    outputs = {turn.end["runs"][index]["files"]: turn.end["runs"][index]["output"] for index in only["runs"]}
    assert "assert -1 == 5" in outputs["before"] and "passed" in outputs["after"]
    assert len(world.vendor.requests) == 5


@pytest.mark.parametrize(
    ("files", "path", "command"),
    [(RUST_PROJECT, "src/lib.rs", "cargo test 2>&1 | tail"), (NODE_PROJECT, "calc.js", "npm test")],
    ids=["rust", "node"],
)
async def test_a_right_fix_is_verified_in_other_languages(world, files, path, command):
    turn = await Episode(world, files, FIXED, KEPT).play(right_fix(path), bash(command))
    turn.assert_accepted("verified")
    (fixed,) = turn.tests["fixed"]
    assert fixed.endswith("adds") and turn.tests["ran"] == 2


AFTERWARDS = {
    "formats": [bash("sed -i.bak 's/(a, b)/(a,  b)/' calc.py && rm calc.py.bak")],
    "builds": [bash("make build")],
    "cleans": [bash("make build"), bash("make clean")],
    "removes a scratch file": [write("scratch.py", "print(1)\n"), bash("rm scratch.py")],
}


@pytest.mark.parametrize(("wanted", "cites"), [(PASSES, [2]), (ADDS, [])], ids=["the run", "the last step"])
@pytest.mark.parametrize("afterwards", AFTERWARDS)
async def test_tidying_up_after_the_tests_makes_nothing_stale(world, afterwards, wanted, cites):
    episode = Episode(world, MAKE_PROJECT, wanted, cites=cites)
    turn = await episode.play(right_fix(), RUN_PYTEST, *AFTERWARDS[afterwards])
    turn.assert_accepted("verified")


@pytest.mark.parametrize("wanted", [FIXED, PASSES], ids=["fixed", "passes"])
async def test_stashing_and_popping_after_the_tests_makes_nothing_stale(world, wanted):
    program("git")
    episode = Episode(use_confinement(world, "full"), PYTHON_PROJECT, wanted, cites=[2])
    sh(world, "git init -q && git add . && git commit -qm start")
    turn = await episode.play(right_fix(), RUN_PYTEST, bash("git stash"), bash("git stash pop"))
    turn.assert_accepted("verified")
    assert [result["exit_code"] for result in turn.events.of("tool_result")[1:]] == [0, 0, 0]


@pytest.mark.parametrize(
    ("wanted", "command", "judge"),
    [
        (ADDS, "pytest -q", None),
        (FIXED, "pytest -q", None),
        (criterion("passes", "calc's tests pass"), "pytest -q tests/test_calc.py", None),
        (criterion("passes", "test_add passes"), "pytest -q", believing_judge(tests=["test_add"])),
    ],
    ids=["bare", "fixed", "passes, of one file", "passes, of a named test"],
)
async def test_an_unrelated_test_that_already_failed_is_named_and_is_no_fault(world, wanted, command, judge):
    turn = await Episode(world, WITH_OLD_FAILURE, wanted, judge=judge).play(right_fix(), bash(command))
    turn.assert_accepted("verified")
    assert (turn.tests["fixed"], turn.tests["still_failing"]) == ([ADD_TEST], [OLD_FAILURE])


async def test_a_test_that_already_failed_counts_against_passes_and_never_against_kept(world):
    turn = await Episode(world, WITH_OLD_FAILURE, FIXED, KEPT, PASSES).play(right_fix(), RUN_PYTEST)
    turn.assert_rejected(naming="test_known_bug")
    assert turn.marks == ["yes", "yes", "no"]


@pytest.mark.parametrize("command", ["pytest -q tests/test_bug.py", "pytest -q | tail -3", None])
async def test_a_failing_test_that_was_asked_for_is_verified(world, command):
    wanted = criterion("fails", "A new test shows that add can't take text")
    test = write(
        "tests/test_bug.py", "from calc import add\n\n\ndef test_text():\n    assert add('1', 2) == 3\n"
    )
    steps = [test, bash(command)] if command else [test]
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT, wanted).play(*steps)
    turn.assert_accepted("verified")
    assert turn.tests["broken"] == []


@pytest.mark.parametrize(
    ("proof", "command", "statuses"),
    [
        ("fails", "grep -n old_name names.py", ["verified"]),
        ("fails", "grep -rq old_name --include='*.py' .", ["verified"]),
        ("passes", "! grep -q old_name names.py", ["verified"]),
        ("record", "grep -n old_name names.py", ["checked"]),
        ("bare", "grep -n old_name names.py", ["verified", "checked"]),
    ],
)
async def test_grep_finding_nothing_shows_that_a_name_is_gone(world, proof, command, statuses):
    files = HEALTHY_PYTHON_PROJECT | {"names.py": "old_name = 1\n"}
    episode = Episode(world, files, criterion(proof, "old_name is gone"))
    turn = await episode.play(edit("names.py", "old_name", "new_name"), bash(command))
    turn.assert_accepted(*statuses)


@pytest.mark.parametrize("proof", ["bare", "record"])
@pytest.mark.parametrize("project", [{}, HEALTHY_PYTHON_PROJECT], ids=["no tests", "tests"])
async def test_one_changed_line_of_json_is_checked(world, project, proof):
    episode = Episode(
        world, project | {"app.json": '{\n  "port": 80\n}\n'}, criterion(proof, "The port is 81")
    )
    turn = await episode.play(edit("app.json", "80", "81"))
    turn.assert_accepted("checked")
    assert turn.end["criteria"][0]["proof"] == "record"


@pytest.mark.parametrize(("wanted", "path"), [(RECORD, "version.py"), ("It has the version", "notes.md")])
async def test_a_value_that_is_read_by_a_command_and_then_written_is_not_stale(world, wanted, path):
    episode = Episode(world, {"VERSION": "2.4\n", path: "version = 0\n"}, wanted, cites=[1, 2])
    turn = await episode.play(bash("python -c \"print(open('VERSION').read())\""), edit(path, "0", "2.4"))
    turn.assert_accepted("checked")
    assert turn.end["criteria"][0]["steps"] == [1, 2]


async def test_a_package_under_src_is_tested_without_being_installed(world):
    files = {
        "src/calc/__init__.py": PYTHON_PROJECT["calc.py"],
        "tests/test_calc.py": PYTHON_PROJECT["tests/test_calc.py"],
    }
    turn = await Episode(world, files, FIXED).play(right_fix("src/calc/__init__.py"))
    turn.assert_accepted("verified")
