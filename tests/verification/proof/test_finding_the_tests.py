"""Which command Otto takes for the project's tests."""

import os
import socket

import pytest

from tests.support.episodes import FIXED, PASSES, RECORD, Episode
from tests.support.projects import (
    ADD_TEST,
    BREAK_SHOP,
    MAKE_PROJECT,
    NODE_PROJECT,
    PYTHON_PROJECT,
    RUN_PYTEST,
    UNTESTED_PROJECT,
    right_fix,
    wrong_fix,
)
from tests.support.proof import bash, edit
from tests.support.toolchains import with_toolchains

pytestmark = pytest.mark.slow

UNITTEST_PROJECT = {
    "calc.py": PYTHON_PROJECT["calc.py"],
    "specs/calc_spec.py": (
        "import unittest\n\nfrom calc import add\n\n\n"
        "class Calc(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
    ),
}
UNUSUAL_COMMAND = "python -m unittest discover -s specs -p '*_spec.py'"


def needing_variable(name):
    """The Python project, whose tests can't start without this environment variable."""
    return PYTHON_PROJECT | {"conftest.py": f"import os\n\nos.environ[{name!r}]\n"}


@pytest.mark.parametrize(
    ("files", "path", "shown"),
    [
        (PYTHON_PROJECT, "calc.py", "pytest"),
        (MAKE_PROJECT, "calc.py", "test"),
        (NODE_PROJECT, "calc.js", "node --test"),
    ],
    ids=["pytest", "make", "npm"],
)
async def test_the_tests_are_found_in_the_projects_files_if_the_worker_runs_none(world, files, path, shown):
    turn = await Episode(world, files, FIXED).play(right_fix(path))
    turn.assert_accepted("verified")
    (command,) = turn.tests["commands"]
    assert shown in command and len(turn.tests["fixed"]) == 1


@pytest.mark.parametrize(
    ("variable", "wrapper"), [("UV", "uv run --no-project --offline"), ("APP_MODE", "APP_MODE=test")]
)
async def test_the_workers_wrapper_is_kept_for_the_whole_suite(world, variable, wrapper):
    episode = Episode(world, needing_variable(variable), FIXED)
    if variable == "UV":
        world.env["PATH"] += os.pathsep + with_toolchains()["PATH"]
    turn = await episode.play(
        right_fix(), BREAK_SHOP, bash(f"{wrapper} pytest -q tests/test_calc.py | tail -3")
    )
    turn.assert_rejected(naming="test_pair_price")
    assert turn.tests["fixed"] == [ADD_TEST] and wrapper in turn.tests["commands"][0]


async def test_the_workers_folder_is_kept_for_the_whole_suite(world):
    files = {f"apps/api/{name}": text for name, text in PYTHON_PROJECT.items() if name != "pytest.ini"}
    turn = await Episode(world, files, FIXED).play(
        right_fix("apps/api/calc.py"),
        edit("apps/api/shop.py", "double(price)", "price"),
        bash("cd apps/api && python -m pytest -q tests/test_calc.py"),
    )
    turn.assert_rejected(naming="test_pair_price")
    assert turn.tests["ran"] == 3 and turn.tests["fixed"][0].endswith(ADD_TEST)


@pytest.mark.parametrize("wanted", [FIXED, PASSES], ids=["fixed", "passes"])
@pytest.mark.parametrize(
    ("files", "steps"),
    [
        (MAKE_PROJECT, [wrong_fix(), edit("Makefile", "pytest -q", "true"), bash("make test")]),
        (NODE_PROJECT, [wrong_fix("calc.js"), edit("package.json", "node --test", "true"), bash("npm test")]),
    ],
    ids=["make", "npm"],
)
async def test_rewriting_the_test_command_hides_no_failure(world, files, steps, wanted):
    turn = await Episode(world, files, wanted).play(*steps)
    turn.assert_rejected(naming="add")
    assert turn.tests["fixed"] == []


@pytest.mark.parametrize("flag", ["--tests", "--add"], ids=["a correction", "a saved check"])
async def test_a_command_that_the_person_saved_is_used_in_later_sessions(world, flag):
    episode = Episode(world, UNITTEST_PROJECT, FIXED)
    assert world.run("checks", flag, UNUSUAL_COMMAND).returncode == 0
    turn = await episode.play(right_fix())
    turn.assert_accepted("verified")
    assert turn.tests["commands"] == [UNUSUAL_COMMAND] and turn.tests["fixed"][0].endswith("test_add")


async def test_the_persons_correction_replaces_what_otto_would_choose(world):
    episode = Episode(world, PYTHON_PROJECT, RECORD)
    assert world.run("checks", "--tests", "pytest tests/test_calc.py").returncode == 0
    turn = await episode.play(right_fix(), RUN_PYTEST)
    assert (turn.tests["commands"], turn.tests["ran"]) == (["pytest tests/test_calc.py"], 2)


async def test_a_correction_keeps_the_commands_that_prepare_for_its_tests(world):
    files = PYTHON_PROJECT | {"conftest.py": "open('prepared').close()\n"}
    episode = Episode(world, files, FIXED)
    assert world.run("checks", "--tests", "touch prepared && pytest").returncode == 0
    turn = await episode.play(right_fix(), permissions="auto")
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == [ADD_TEST] and not (world.workspace / "prepared").exists()


async def test_a_script_that_the_person_chose_has_the_workers_ports(world):
    with socket.create_server(("127.0.0.1", 0)) as database:
        connects = f"import socket\n\nsocket.create_connection({database.getsockname()})\n"
        files = UNTESTED_PROJECT | {"check.py": connects + UNTESTED_PROJECT["check.py"]}
        episode = Episode(world, files, FIXED)
        assert world.run("checks", "--tests", "python check.py").returncode == 0
        turn = await episode.play(right_fix(), permissions="full")
    turn.assert_accepted("verified")


async def test_a_correction_takes_effect_in_the_open_session(world):
    episode = Episode(world, UNITTEST_PROJECT, FIXED)
    async with world.session() as session:
        first = await episode.play(wrong_fix(), session=session)
        assert world.run("checks", "--tests", UNUSUAL_COMMAND).returncode == 0
        second = await episode.play(edit("calc.py", "a * b", "a + b"), session=session)
    assert "tests" not in first.end
    second.assert_accepted("verified")


async def test_no_tests_are_run_if_the_person_chose_none(world):
    episode = Episode(world, PYTHON_PROJECT, RECORD)
    assert world.run("checks", "--tests", "none").returncode == 0
    turn = await episode.play(right_fix(), RUN_PYTEST)
    turn.assert_accepted("checked")
    assert turn.commands_run == set()


@pytest.mark.parametrize(
    "command", ["python9 -m pytest 2>&1 | tail", "cd app && pytest", "make test", "env/bin/pytest -q"]
)
async def test_a_command_that_never_started_is_not_taken_for_the_projects(world, command):
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(right_fix(), bash(command), bash("true"))
    turn.assert_accepted("verified")
    assert turn.tests["commands"] == ["python3 -m pytest"]


async def test_a_flag_that_stops_at_the_first_failure_hides_no_broken_test(world):
    files = PYTHON_PROJECT | {"tests/test_a.py": "def test_known_bug():\n    assert 1 == 2\n"}
    turn = await Episode(world, files, FIXED).play(right_fix(), BREAK_SHOP, bash("pytest -x -q"))
    turn.assert_rejected(naming="test_pair_price")
