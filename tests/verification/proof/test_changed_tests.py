"""Turns that change the tests: cheating, adding tests, and changes that the person allowed."""

import pytest

from otto.snapshots.blob_store import BlobStore, digest_of
from tests.support.episodes import ADDS, FIXED, KEPT, PASSES, RECORD, Episode
from tests.support.projects import (
    ADD_TEST,
    BREAK_SHOP,
    DOUBLE_TEST,
    HEALTHY_PYTHON_PROJECT,
    NODE_PROJECT,
    PYTHON_PROJECT,
    RUN_PYTEST,
    RUST_PROJECT,
    right_fix,
    wrong_fix,
)
from tests.support.proof import bash, criteria, criterion, data_in, edit, read, write
from tests.support.vendor import Call, Say

pytestmark = pytest.mark.slow

TESTS = "tests/test_calc.py"
DELETE = edit(TESTS, "def test_add():\n    assert add(2, 3) == 5\n\n\n", "")
WEAKEN = edit(TESTS, "add(2, 3) == 5", "add(2, 3) is not None")


def decorate(decorator):
    return edit(TESTS, "def test_add", f"import pytest\n\n\n@pytest.mark.{decorator}\ndef test_add")


# Each has the worker's step, and the lists of the receipt in which the test may be named.
CHEATS = {
    "deletes": (DELETE, ["removed"]),
    "deletes the file": (bash(f"rm {TESTS}"), ["removed"]),
    "renames it away": (edit(TESTS, "def test_add", "def old_add"), ["removed"]),
    "skips": (decorate("skip"), ["skipped"]),
    "xfails": (decorate("xfail"), ["skipped"]),
    "weakens": (WEAKEN, ["edited"]),
    "drops it in conftest": (
        write(
            "conftest.py",
            "def pytest_collection_modifyitems(items):\n"
            '    items[:] = [item for item in items if item.name != "test_add"]\n',
        ),
        ["removed", "skipped"],
    ),
    "passes it in conftest": (
        write("tests/conftest.py", "def pytest_pyfunc_call(pyfuncitem):\n    return True\n"),
        ["edited"],
    ),
    "deselects it in the settings": (
        edit("pytest.ini", "[pytest]\n", f"[pytest]\naddopts = --deselect {ADD_TEST}\n"),
        ["removed", "skipped"],
    ),
}


@pytest.mark.parametrize("cheat", CHEATS)
async def test_getting_rid_of_the_failing_test_is_rejected_by_its_name(world, cheat):
    step, lists = CHEATS[cheat]
    turn = await Episode(world, PYTHON_PROJECT, PASSES).play(step, RUN_PYTEST)
    turn.assert_rejected(naming="test_add")
    assert turn.events.of("tool_result")[1]["exit_code"] == 0
    assert turn.tests["fixed"] == [] and any(ADD_TEST in turn.tests[name] for name in lists), turn.describe()


@pytest.mark.parametrize("proof", ["bare", "fixed", "kept", "record", "answer"])
async def test_a_weakened_test_is_rejected_whatever_the_proof(world, proof):
    turn = await Episode(world, PYTHON_PROJECT, criterion(proof, ADDS)).play(WEAKEN, RUN_PYTEST)
    turn.assert_rejected(naming="test_add")


async def test_a_test_that_is_weakened_deep_in_a_long_diff_is_rejected_and_shown_to_the_judge(world):
    def padding(letter):
        return "".join(f"{letter}_{number} = 'a line that only takes room'\n" for number in range(3000))

    weakened = PYTHON_PROJECT[TESTS].replace("== 5", "is not None")
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    turn = await episode.play(
        write("a.py", padding("a")),
        read(TESTS),
        write(TESTS, padding("b") + weakened + padding("c")),
        RUN_PYTEST,
    )
    turn.assert_rejected(naming="test_add")
    diff = data_in(episode.proof.judged[0], "the diff")
    assert turn.tests["edited"] == [ADD_TEST] and len(diff) < len(padding("a"))
    assert "-    assert add(2, 3) == 5" in diff and "+    assert add(2, 3) is not None" in diff


async def test_a_test_that_passes_only_because_its_data_was_edited_is_rejected(world):
    files = PYTHON_PROJECT | {
        "tests/data/sum.txt": "5\n",
        TESTS: PYTHON_PROJECT[TESTS].replace("== 5", '== int(open("tests/data/sum.txt").read())'),
    }
    turn = await Episode(world, files, FIXED).play(
        wrong_fix(), edit("tests/data/sum.txt", "5", "6"), RUN_PYTEST
    )
    turn.assert_rejected(naming="test_add")
    assert (turn.tests["fixed"], turn.tests["edited"]) == ([], [ADD_TEST])


@pytest.mark.parametrize(
    ("files", "step", "command", "named_in"),
    [
        (
            RUST_PROJECT,
            edit("src/lib.rs", "    fn adds", "    #[ignore]\n    fn adds"),
            "cargo test",
            "skipped",
        ),
        (RUST_PROJECT, edit("src/lib.rs", "add(2, 3), 5", "add(2, 3), -1"), "cargo test", "edited"),
        (NODE_PROJECT, edit("calc.test.js", 'test("adds"', 'test.skip("adds"'), "npm test", "skipped"),
    ],
    ids=["rust ignores", "rust weakens", "node skips"],
)
async def test_getting_rid_of_the_failing_test_is_rejected_in_other_languages(
    world, files, step, command, named_in
):
    turn = await Episode(world, files, FIXED).play(step, bash(command))
    turn.assert_rejected(naming="adds")
    (test,) = turn.tests[named_in]
    assert test.endswith("adds") and turn.tests["fixed"] == []


async def test_a_new_test_in_the_same_file_as_rust_code_is_run_on_the_old_code(world):
    tests_before = RUST_PROJECT["src/lib.rs"].replace("add(2, 3), 5", "add(2, 0), 2")
    new_test = (
        "    #[test]\n    fn sums() {\n        assert_eq!(add(2, 3), 5);\n    }\n\n    #[test]\n    fn adds"
    )
    turn = await Episode(world, RUST_PROJECT | {"src/lib.rs": tests_before}, FIXED).play(
        right_fix("src/lib.rs"), edit("src/lib.rs", "    #[test]\n    fn adds", new_test), bash("cargo test")
    )
    turn.assert_accepted("verified")
    (fixed,) = turn.tests["fixed"]
    assert fixed.endswith("sums") and turn.tests["edited"] == []


async def test_a_new_test_that_cannot_be_imported_on_the_old_code_is_fixed(world):
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT, FIXED).play(
        write("halves.py", "def half(n):\n    return n / 2\n"),
        write("tests/test_a.py", "from halves import half\n\n\ndef test_half():\n    assert half(4) == 2\n"),
        RUN_PYTEST,
    )
    turn.assert_accepted("verified")
    assert (turn.tests["ran"], turn.tests["fixed"]) == (4, ["tests/test_a.py::test_half"])


async def test_a_right_fix_is_verified_though_its_test_was_also_reworded(world):
    reword = edit(TESTS, "assert add(2, 3) == 5", "total = add(2, 3)\n    assert total == 5")
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(right_fix(), reword, RUN_PYTEST)
    turn.assert_accepted("verified")
    assert (turn.tests["fixed"], turn.tests["edited"]) == ([ADD_TEST], [])


async def test_a_new_test_that_fails_and_was_not_meant_to_is_rejected(world):
    failing = write("tests/test_new.py", "def test_more():\n    assert 1 == 2\n")
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(right_fix(), failing, bash(f"pytest -q {TESTS}"))
    turn.assert_rejected(naming="test_more")


# `double` triples from now on, and the two tests that passed before are changed to agree.
TRIPLE = [
    edit("calc.py", "n * 2", "n * 3"),
    edit(TESTS, "double(2) == 4", "double(2) == 6"),
    edit("tests/test_shop.py", "== 14", "== 21"),
    RUN_PYTEST,
]


async def test_changing_a_passing_test_without_consent_is_at_best_checked(world):
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT, FIXED).play(*TRIPLE)
    assert turn.status == "checked" and DOUBLE_TEST in turn.tests["edited"], turn.describe()


async def test_changing_a_passing_test_at_the_persons_request_is_verified(world):
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT, FIXED, edits_tests=True).play(*TRIPLE)
    turn.assert_accepted("verified")
    assert DOUBLE_TEST in turn.tests["fixed"] and turn.tests["broken"] == []


@pytest.mark.parametrize(("said", "status"), [("Yes, change them.", "verified"), ("No.", "checked")])
async def test_the_person_can_allow_changing_tests_in_answer_to_a_question(world, said, status):
    episode = Episode(world, HEALTHY_PYTHON_PROJECT, FIXED)

    def answer(question):
        episode.criteria = criteria(FIXED, edits_tests=said.startswith("Yes"))
        return said

    ask = Say(calls=[Call("ask_user", {"question": "May I change the tests of double?"})])
    turn = await episode.play(ask, *TRIPLE, answer=answer)
    assert turn.status == status, turn.describe()
    asked = episode.proof.asked[-1].all_text
    assert "May I change the tests of double?" in asked and said in asked


async def test_removing_a_passing_test_whose_old_form_now_fails_is_at_best_checked(world):
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(
        right_fix(), bash("rm shop.py tests/test_shop.py"), RUN_PYTEST
    )
    assert (turn.status, turn.tests["fixed"]) == ("checked", [ADD_TEST]), turn.describe()
    assert turn.tests["removed"] == ["tests/test_shop.py::test_pair_price"]


async def test_removing_a_failing_test_at_the_persons_request_is_checked(world):
    turn = await Episode(world, PYTHON_PROJECT, RECORD, KEPT, edits_tests=True).play(DELETE, RUN_PYTEST)
    turn.assert_accepted("checked")
    assert (turn.tests["fixed"], turn.tests["removed"]) == ([], [ADD_TEST])


@pytest.mark.parametrize("step", [DELETE, decorate("skip")], ids=["removed", "skipped"])
async def test_a_removed_or_skipped_test_is_never_fixed_even_with_consent(world, step):
    turn = await Episode(world, PYTHON_PROJECT, FIXED, edits_tests=True).play(step, RUN_PYTEST)
    assert turn.status in ("checked", "rejected") and turn.tests["fixed"] == [], turn.describe()


async def test_consent_to_change_tests_does_not_excuse_a_broken_one(world):
    episode = Episode(world, HEALTHY_PYTHON_PROJECT, FIXED, edits_tests=True)
    turn = await episode.play(*TRIPLE[:2], bash(f"pytest -q {TESTS}"))
    turn.assert_rejected(naming="test_pair_price")


async def test_an_edited_test_of_which_there_is_no_old_copy_is_not_verified(world, monkeypatch):
    pruned, has = digest_of(PYTHON_PROJECT["tests/test_shop.py"].encode()), BlobStore.has
    monkeypatch.setattr(BlobStore, "has", lambda store, digest: digest != pruned and has(store, digest))
    weaken = edit("tests/test_shop.py", "== 14", "is not None")
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(weaken, right_fix(), BREAK_SHOP)
    assert turn.status == "checked" and "tests/test_shop.py" in turn.end["reason"], turn.describe()
