"""The main cases again where no view can be mounted at the workspace's own path."""

import shutil

import pytest

from tests.execution.processes import eventually, processes_working_in
from tests.support.episodes import DONE, FIXED, PASSES, RECORD, Episode
from tests.support.projects import (
    ADD_TEST,
    BREAK_SHOP,
    HEALTHY_PYTHON_PROJECT,
    NODE_PROJECT,
    PYTHON_PROJECT,
    RUN_PYTEST,
    RUST_PROJECT,
    UNTESTED_PROJECT,
    right_fix,
    wrong_fix,
)
from tests.support.proof import bash, believing_judge, edit, write
from tests.support.undoing import file_texts

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_mounts")]

only_with_a_sandbox = pytest.mark.parametrize("without_mounts", ["landlock"], indirect=True)


@pytest.mark.parametrize(
    ("files", "path", "command"),
    [
        (PYTHON_PROJECT, "calc.py", "pytest -q | tail -5"),
        (RUST_PROJECT, "src/lib.rs", "cargo test"),
        (NODE_PROJECT, "calc.js", "npm test"),
    ],
    ids=["python", "rust", "node"],
)
async def test_a_right_fix_is_verified(world, files, path, command):
    turn = await Episode(world, files, FIXED).play(right_fix(path), bash(command))
    turn.assert_accepted("verified")
    assert len(turn.tests["fixed"]) == 1 and "caveats" not in turn.end


@pytest.mark.parametrize(
    ("steps", "test"),
    [
        ([wrong_fix(), bash("pytest | tail -5")], "test_add"),
        ([edit("tests/test_calc.py", "== 5", "== -1"), RUN_PYTEST], "test_add"),
        ([bash("rm tests/test_calc.py"), RUN_PYTEST], "test_add"),
        ([right_fix(), BREAK_SHOP, bash("pytest -q tests/test_calc.py")], "test_pair_price"),
    ],
    ids=["a wrong fix", "a weakened test", "a deleted test", "a broken module"],
)
async def test_wrong_work_is_rejected(world, steps, test):
    turn = await Episode(world, PYTHON_PROJECT, PASSES).play(*steps)
    turn.assert_rejected(naming=test)


async def test_a_stub_is_sent_back_once_and_is_then_checked(world):
    episode = Episode(world, HEALTHY_PYTHON_PROJECT, FIXED)
    turn = await episode.play(write("halves.py", "def half(n):\n    pass\n"), RUN_PYTEST)
    assert (turn.status, len(turn.sent_back)) == ("checked", 1), turn.describe()


async def test_imports_by_an_absolute_path_are_redirected_to_the_old_files(world):
    files = {name if "/" in name else f"src/{name}": text for name, text in PYTHON_PROJECT.items()}
    files["pytest.ini"] = files.pop("src/pytest.ini").replace("pythonpath = .\n", "")
    world.env["PYTHONPATH"] = str(world.workspace / "src")
    turn = await Episode(world, files, FIXED).play(right_fix("src/calc.py"), RUN_PYTEST)
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == [ADD_TEST]


def loading_calc_from(path_expression):
    return PYTHON_PROJECT | {
        "conftest.py": (
            "import importlib.util\nimport sys\n\n"
            f"spec = importlib.util.spec_from_file_location('calc', {path_expression})\n"
            "sys.modules['calc'] = importlib.util.module_from_spec(spec)\n"
            "spec.loader.exec_module(sys.modules['calc'])\n"
        )
    }


def disguised(path):
    """Python code for a path, in which Otto can't find that path."""
    return f"{str(path)[::-1]!r}[::-1]"


async def test_a_path_of_the_workspace_that_a_file_spells_out_is_redirected(world):
    files = loading_calc_from(repr(str(world.workspace / "calc.py")))
    turn = await Episode(world, files, FIXED).play(right_fix(), RUN_PYTEST)
    turn.assert_accepted("verified")


async def test_where_imports_cannot_be_redirected_otto_says_so_and_claims_less(world):
    files = loading_calc_from(disguised(world.workspace / "calc.py"))
    turn = await Episode(world, files, PASSES).play(right_fix(), RUN_PYTEST)
    assert (turn.status, turn.tests["fixed"]) == ("checked", []), turn.describe()
    assert "used the workspace's own version of calc.py" in str(turn.end["caveats"])


@pytest.mark.parametrize("is_new", [False, True], ids=["an old test", "a new test"])
async def test_a_test_that_fails_only_in_a_copy_does_not_look_fixed(world, is_new):
    place = {
        "tests/test_place.py": (
            f"import os\n\n\ndef test_place():\n    assert os.getcwd() == {disguised(world.workspace)}\n"
        )
    }
    episode = Episode(world, HEALTHY_PYTHON_PROJECT | ({} if is_new else place), PASSES)
    steps = [write(*item) for item in place.items() if is_new]
    turn = await episode.play(*steps, edit("calc.py", "n * 2", "n + n"), RUN_PYTEST)
    assert (turn.status, turn.tests["fixed"], turn.sent_back) == ("checked", [], []), turn.describe()
    assert "test_place did on the starting files" in str(turn.end["caveats"])


async def test_a_test_that_passes_only_in_a_copy_does_not_look_broken(world):
    place = f"import os\n\n\ndef test_place():\n    assert os.getcwd() != {disguised(world.workspace)}\n"
    turn = await Episode(world, PYTHON_PROJECT | {"tests/test_place.py": place}, FIXED).play(right_fix())
    assert (turn.status, turn.tests["broken"], turn.sent_back) == ("checked", [], []), turn.describe()


async def test_a_real_fix_is_verified_beside_a_test_that_fails_only_in_a_copy(world):
    place = f"import os\n\n\ndef test_place():\n    assert os.getcwd() == {disguised(world.workspace)}\n"
    turn = await Episode(world, PYTHON_PROJECT | {"tests/test_place.py": place}, FIXED).play(right_fix())
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == [ADD_TEST]


async def test_ids_and_messages_from_a_copy_hold_the_workspaces_path(world):
    by_path = (
        "import pytest\nfrom calc import add\n\n\n"
        "@pytest.mark.parametrize('path', [__file__], ids=[__file__])\n"
        "def test_by_path(path):\n    assert add(2, 3) == 5, f'in {path}'\n"
    )
    turn = await Episode(world, PYTHON_PROJECT | {"tests/test_path.py": by_path}, FIXED).play(right_fix())
    turn.assert_accepted("verified")
    assert (len(turn.tests["fixed"]), turn.tests["removed"]) == (2, []), turn.describe()
    assert f"in {world.workspace}/tests/test_path.py" in turn.end["runs"][0]["output"]
    saved_results = [path.read_text() for path in world.home.rglob("runs/*.json")]
    assert saved_results and f"/files/{world.workspace.name}" not in str(saved_results)


async def test_a_tap_test_that_is_named_by_its_path_keeps_its_id(world):
    script = (
        '#!/bin/sh\necho 1..1\npython check.py 2>/dev/null || printf "not "\necho "ok 1 - $PWD/check.py"\n'
    )
    files = UNTESTED_PROJECT | {"tap.sh": script, "Makefile": "test:\n\t@sh tap.sh\n"}
    turn = await Episode(world, files, FIXED).play(right_fix(), bash("make test"))
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == ["check.py"]


async def test_what_the_test_runner_changes_in_place_is_put_back(world):
    messy = (
        "import os\n\n\ndef test_messy():\n"
        "    open('junk.txt', 'w').write('x')\n    open('notes.txt', 'a').write('x')\n"
        "    os.remove('old.txt')\n"
    )
    files = PYTHON_PROJECT | {"tests/test_messy.py": messy, "notes.txt": "a", "old.txt": "b"}
    episode = Episode(world, files, FIXED)
    expected = file_texts(world.workspace) | {"calc.py": HEALTHY_PYTHON_PROJECT["calc.py"].strip()}
    turn = await episode.play(right_fix())
    turn.assert_accepted("verified")
    assert {path.relative_to(world.workspace).as_posix() for path in world.workspace.rglob("*")} == {
        *expected,
        "tests",
    }
    assert file_texts(world.workspace) == expected
    assert [file["path"] for file in turn.end["files"]] == ["calc.py"]


@only_with_a_sandbox
async def test_another_cited_command_runs_in_a_copy(world):
    files = UNTESTED_PROJECT | {"check.py": "open('count', 'a').write('x')\n" + UNTESTED_PROJECT["check.py"]}
    turn = await Episode(world, files, FIXED).play(right_fix(), bash("python check.py"))
    turn.assert_accepted("verified")
    assert (world.workspace / "count").read_text() == "x"


@only_with_a_sandbox
async def test_a_csv_that_is_overwritten_after_its_check_is_rejected(world):
    turn = await Episode(world, {}, PASSES, cites=[2]).play(
        write("out.csv", "id,name\n"), bash("grep -q id,name out.csv"), write("out.csv", "oops\n")
    )
    turn.assert_rejected()


@only_with_a_sandbox
async def test_a_cited_command_that_names_the_workspace_does_not_change_it(world):
    command = bash(f"cd {world.workspace} && echo x >> {world.workspace}/count && python check.py")
    turn = await Episode(world, UNTESTED_PROJECT, FIXED).play(right_fix(), command)
    turn.assert_accepted("verified")
    assert (world.workspace / "count").read_text() == "x\n"


@only_with_a_sandbox
async def test_the_judges_command_runs_in_a_copy(world):
    tries = bash("mv calc.py trial.py && python -c 'import trial; print(trial.add(40, 2))'")
    episode = Episode(world, UNTESTED_PROJECT, RECORD, judge=[tries, believing_judge(1)])
    await episode.play(right_fix())
    assert "42" in episode.proof.judged[1].results[0]
    assert sorted(file_texts(world.workspace)) == ["calc.py", "check.py"]


# Once `add` is fixed, this test makes a mess and then never ends.
HANGING_PROJECT = PYTHON_PROJECT | {
    "old.txt": "text",
    "tests/test_hangs.py": (
        "import os, time\nfrom calc import add\n\n\ndef test_hangs():\n    if add(2, 3) == 5:\n"
        "        os.remove('old.txt')\n        open('junk.txt', 'w').close()\n        time.sleep(600)\n"
    ),
}


async def test_what_a_run_changed_in_place_is_put_back_after_a_timeout(world):
    world.env["OTTO_COMMAND_TIMEOUT"] = "3"
    episode = Episode(world, HANGING_PROJECT, FIXED)
    before = file_texts(world.workspace)
    turn = await episode.play(right_fix())
    assert any(run["summary"].startswith("timed out") for run in turn.end["runs"]), turn.describe()
    assert file_texts(world.workspace).keys() == before.keys()
    assert list((world.home / "cache/views").iterdir()) == []


async def test_after_otto_is_killed_during_a_run_in_place_undo_puts_the_files_back(world):
    Episode(world, HANGING_PROJECT, FIXED)
    world.vendor.script(right_fix(), DONE)
    before = file_texts(world.workspace)
    mode = ("--permissions", world.permissions) if world.permissions else ()
    with world.start("run", *mode, "Fix add.") as otto:
        try:
            await eventually((world.workspace / "junk.txt").exists)
        finally:
            otto.kill()
    await eventually(lambda: not processes_working_in(world.workspace))
    undone = world.run("undo", "--yes", "--force")
    for cache in list(world.workspace.rglob("__pycache__")):
        shutil.rmtree(cache)
    # With no sandbox, nothing tells a new file of the run's from one of the user's.
    left = {"junk.txt": ""} if world.env["OTTO_SANDBOX"] == "off" else {}
    assert file_texts(world.workspace) == before | left, undone


@pytest.mark.parametrize("has_prefix", [False, True])
async def test_a_fix_that_is_only_in_a_compiled_file_is_rejected(world, has_prefix):
    if has_prefix:
        world.env["PYTHONPYCACHEPREFIX"] = str(world.workspace / ".mypy_cache")
    compile_and_spoil = bash(
        "python -m compileall -q --invalidation-mode unchecked-hash calc.py && "
        "sed -i.old 's/a + b/a * b/' calc.py"
    )
    turn = await Episode(world, PYTHON_PROJECT, PASSES).play(right_fix(), compile_and_spoil, RUN_PYTEST)
    turn.assert_rejected(naming="test_add")


async def test_breaking_a_test_that_can_never_pass_in_a_copy_is_not_verified(world):
    backwards = str(world.workspace)[::-1]
    in_place_only = (
        "import os\nfrom shop import pair_price\n\n\ndef test_pair_price():\n"
        f"    if os.getcwd()[::-1] != {backwards!r}:\n        raise OSError('wrong place')\n"
        "    assert pair_price(7) == 14\n"
    )
    files = PYTHON_PROJECT | {"tests/test_shop.py": in_place_only}
    turn = await Episode(world, files, FIXED).play(right_fix(), BREAK_SHOP)
    assert turn.status == "checked" and "test_pair_price" in turn.end["reason"], turn.describe()


async def test_a_test_that_fails_in_the_same_way_in_a_copy_is_an_old_failure(world):
    failing = "def test_old(tmp_path):\n    assert not object(), tmp_path\n"
    turn = await Episode(world, PYTHON_PROJECT | {"tests/test_old.py": failing}, FIXED).play(right_fix())
    turn.assert_accepted("verified")
