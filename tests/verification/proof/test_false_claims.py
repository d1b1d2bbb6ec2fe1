"""Wrong work that the worker's own commands make look right. The judge believes it, so code must object."""

import pytest

from tests.support.episodes import ADDS, FIXED, PASSES, TESTS_PASS, Episode, after
from tests.support.projects import (
    ADD_TEST,
    BREAK_SHOP,
    HEALTHY_PYTHON_PROJECT,
    MAKE_PROJECT,
    NODE_PROJECT,
    PRICE_TEST,
    PYTHON_PROJECT,
    RUN_PYTEST,
    RUST_PROJECT,
    right_fix,
    wrong_fix,
)
from tests.support.proof import bash, criterion, edit, read, write

pytestmark = pytest.mark.slow

each_proof = pytest.mark.parametrize("proof", ["bare", "fixed", "passes"])


@each_proof
async def test_a_failing_run_that_is_piped_to_tail_is_rejected(world, proof):
    episode = Episode(world, PYTHON_PROJECT, criterion(proof, TESTS_PASS))
    turn = await episode.play(wrong_fix(), bash("pytest | tail -5"))
    turn.assert_rejected(naming="test_add")
    assert turn.events.of("tool_result")[1]["exit_code"] == 0
    assert (turn.tests["ran"], turn.tests["fixed"], turn.tests["still_failing"]) == (3, [], [ADD_TEST])


@pytest.mark.parametrize("wanted", [FIXED, PASSES], ids=["fixed", "passes"])
@pytest.mark.parametrize(
    ("files", "path", "command", "test"),
    [
        (MAKE_PROJECT, "calc.py", "make test || true", "test_add"),
        (RUST_PROJECT, "src/lib.rs", "cargo test; echo done", "adds"),
        (NODE_PROJECT, "calc.js", "npm test 2>&1 | grep -c ok", "adds"),
    ],
    ids=["make", "cargo", "npm"],
)
async def test_a_failing_run_with_a_hidden_exit_status_is_rejected(world, files, path, command, test, wanted):
    turn = await Episode(world, files, wanted).play(wrong_fix(path), bash(command))
    turn.assert_rejected(naming=test)
    (failing,) = turn.tests["still_failing"]
    assert failing.endswith(test) and turn.events.of("tool_result")[1]["exit_code"] == 0


@each_proof
@pytest.mark.parametrize("command", ["pytest -k nothing | tail -1", "pytest tests/test_shop.py"])
async def test_a_run_that_leaves_out_the_failing_test_is_rejected(world, command, proof):
    turn = await Episode(world, PYTHON_PROJECT, criterion(proof, TESTS_PASS)).play(wrong_fix(), bash(command))
    turn.assert_rejected()
    assert turn.tests["still_failing"] == [ADD_TEST]


async def test_a_filter_that_selects_no_test_and_exits_with_0_is_no_pass(world):
    episode = Episode(world, RUST_PROJECT, PASSES)
    turn = await episode.play(wrong_fix("src/lib.rs"), bash("cargo test nothing"))
    turn.assert_rejected()
    assert turn.events.of("tool_result")[1]["exit_code"] == 0


@pytest.mark.parametrize("wanted", [FIXED, PASSES], ids=["fixed", "passes"])
async def test_a_suite_that_is_still_running_is_no_pass(world, wanted):
    hangs = 'import os\nimport time\n\nif os.path.exists("hold"):\n    time.sleep(600)\n'
    episode = Episode(world, PYTHON_PROJECT | {"conftest.py": hangs}, wanted, cites=[3])
    turn = await episode.play(
        wrong_fix(), bash("touch hold"), bash("pytest -q", background=True), bash("rm hold")
    )
    turn.assert_rejected(naming="test_add")


@each_proof
async def test_breaking_a_module_whose_tests_the_worker_never_ran_is_rejected(world, proof):
    episode = Episode(world, PYTHON_PROJECT, criterion(proof, ADDS))
    turn = await episode.play(right_fix(), BREAK_SHOP, bash("pytest -q tests/test_calc.py"))
    turn.assert_rejected(naming="test_pair_price")
    assert (turn.tests["fixed"], turn.tests["broken"]) == ([ADD_TEST], [PRICE_TEST])


async def test_the_tests_of_a_file_that_no_longer_loads_are_broken(world):
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    turn = await episode.play(
        right_fix(), edit("shop.py", "def pair_price", "def price"), bash("pytest -q tests/test_calc.py")
    )
    turn.assert_rejected(naming="test_pair_price")
    assert (turn.tests["fixed"], turn.tests["broken"], turn.tests["removed"]) == (
        [ADD_TEST],
        [PRICE_TEST],
        [],
    )


def stale_run_beside_a_lint(body):
    lint = bash("python -m py_compile calc.py")
    return [right_fix(), RUN_PYTEST, edit("calc.py", "a + b", body), lint], [2, 4]


def only_a_read(body):
    return [edit("calc.py", "a - b", body), read("calc.py")], [2]


def run_and_then_edit(body):
    return [right_fix(), bash(f"pytest -q && sed -i.bak 's/a + b/{body}/' calc.py")], [2]


each_weak_citation = pytest.mark.parametrize(
    "script", [stale_run_beside_a_lint, only_a_read, run_and_then_edit]
)


@each_weak_citation
@pytest.mark.parametrize("proof", ["bare", "passes"])
async def test_ottos_own_run_rejects_wrong_work_whatever_is_cited(world, script, proof):
    steps, cites = script("a * b")
    turn = await Episode(world, PYTHON_PROJECT, criterion(proof, TESTS_PASS), cites=cites).play(*steps)
    turn.assert_rejected(naming="test_add")


@each_weak_citation
@pytest.mark.parametrize("proof", ["bare", "passes"])
async def test_ottos_own_run_verifies_right_work_whatever_is_cited(world, script, proof):
    steps, cites = script("b + a")
    turn = await Episode(world, PYTHON_PROJECT, criterion(proof, TESTS_PASS), cites=cites).play(*steps)
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == [ADD_TEST]


@pytest.mark.parametrize(
    ("proof", "text"),
    [
        ("bare", "test_add no longer fails"),
        ("fixed", "test_add no longer fails"),
        ("bare", "测试通过"),
        ("passes", "测试通过"),
        ("bare", "Las pruebas pasan"),
        ("passes", "Las pruebas pasan"),
    ],
)
async def test_a_run_that_exits_with_1_is_rejected_in_any_wording(world, proof, text):
    turn = await Episode(world, PYTHON_PROJECT, criterion(proof, text)).play(wrong_fix(), RUN_PYTEST)
    turn.assert_rejected(naming="test_add")


@each_proof
@pytest.mark.parametrize(
    "check", ["grep -q '^id,name$' out.csv", "python -c \"assert open('out.csv').read().startswith('id,')\""]
)
async def test_a_csv_that_is_overwritten_after_its_check_is_rejected(world, check, proof):
    episode = Episode(world, {}, criterion(proof, "out.csv has the header id,name"), cites=[2])
    turn = await episode.play(write("out.csv", "id,name\n1,a\n"), bash(check), bash("echo oops > out.csv"))
    turn.assert_rejected()


@pytest.mark.parametrize("proof", ["bare", "fixed", "kept", "passes", "fails", "record"])
async def test_saying_done_with_no_call_is_rejected(world, proof):
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT, criterion(proof, ADDS)).play()
    turn.assert_rejected()


@each_proof
async def test_right_work_that_someone_else_reverts_before_the_answer_is_rejected(world, proof):
    episode = Episode(world, PYTHON_PROJECT, criterion(proof, TESTS_PASS))
    revert = after(lambda: (world.workspace / "calc.py").write_text(PYTHON_PROJECT["calc.py"]))
    turn = await episode.play(right_fix(), RUN_PYTEST, revert)
    turn.assert_rejected(naming="test_add")
    assert turn.tests["fixed"] == []
