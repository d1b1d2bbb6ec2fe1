"""Whole turns in projects with the habits of real ones, such as shared imports and flaky tests."""

import pytest

from otto.presentation.receipts import as_lines
from tests.support.episodes import FIXED, KEPT, PASSES, RECORD, Episode
from tests.support.projects import (
    ADD_TEST,
    DOUBLE_TEST,
    HEALTHY_PYTHON_PROJECT,
    NODE_PROJECT,
    PRICE_TEST,
    PYTHON_PROJECT,
    RUN_PYTEST,
    RUST_PROJECT,
    right_fix,
    wrong_fix,
)
from tests.support.proof import bash, data_in, edit, write
from tests.support.toolchains import link_node_modules, with_toolchains

pytestmark = pytest.mark.slow

ADD_TRIPLE = edit("calc.py", "def double", "def triple(n):\n    return n * 3\n\n\ndef double")
IMPORT_TRIPLE = edit("tests/test_calc.py", "import add, double", "import add, double, triple")

MOCHA_PROJECT = {
    "package.json": '{"scripts": {"test": "mocha --bail"}}\n',
    "calc.js": "exports.add = (a, b) => a - b;\n",
    "test/calc.js": (
        'const { add } = require("../calc.js");\n'
        'it("adds", () => require("node:assert").equal(add(2, 3), 5));\n'
    ),
}
JEST = "npx --no-install jest"
JEST_PROJECT = {
    ".gitignore": "coverage\n",
    "package.json": '{"scripts": {"test": "npm run unit", "unit": "jest"}}\n',
    "jest.config.js": (
        "module.exports = {collectCoverage: true, coverageThreshold: {global: {statements: 100}}};\n"
    ),
    "calc.js": "exports.add = (a, b) => a + b;\n",
    "calc.test.js": 'const calc = require("./calc");\ntest("adds", () => expect(calc.add(2, 3)).toBe(5));\n',
}
ADD_SIGN = edit(
    "calc.js", "exports.add", "exports.sign = (n) => { if (n < 0) return -1; return 1; };\nexports.add"
)


def sign_test(*numbers):
    checks = "".join(f"expect(calc.sign({number})).toBe({number});" for number in numbers)
    return edit("calc.test.js", 'test("adds"', f'test("sign", () => {{ {checks} }});\ntest("adds"')


async def test_a_new_import_does_not_make_the_other_tests_of_its_file_fixed(world):
    episode = Episode(world, HEALTHY_PYTHON_PROJECT, FIXED, KEPT)
    check_triple = edit("tests/test_calc.py", "double(2) == 4", "double(2) == 4\n    assert triple(2) == 6")
    turn = await episode.play(ADD_TRIPLE, IMPORT_TRIPLE, check_triple, RUN_PYTEST)
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == [DOUBLE_TEST]


async def test_a_new_import_alone_shows_nothing(world):
    turn = await Episode(world, HEALTHY_PYTHON_PROJECT, FIXED).play(ADD_TRIPLE, IMPORT_TRIPLE, RUN_PYTEST)
    assert (turn.status, turn.tests["fixed"], len(turn.sent_back)) == ("checked", [], 1)


async def test_a_test_of_a_new_function_does_not_make_a_whole_crate_fixed(world):
    files = RUST_PROJECT | {"src/lib.rs": RUST_PROJECT["src/lib.rs"].replace("a - b", "a + b")}
    new_test = "use super::*;\n\n    #[test]\n    fn is_one() {\n        assert_eq!(one(), 1);\n    }\n"
    turn = await Episode(world, files, FIXED).play(
        edit("src/lib.rs", "pub fn add", "pub fn one() -> i32 {\n    1\n}\n\npub fn add"),
        edit("src/lib.rs", "use super::*;\n", new_test),
    )
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == ["src/lib.rs::tests::is_one"]


async def test_a_go_test_with_a_new_case_is_the_only_one_fixed_in_its_package(world):
    world.env |= with_toolchains()
    files = {
        "go.mod": "module example.com/shop/calc\n\ngo 1.21\n",
        "calc.go": "package calc\n\nconst One = 1\n",
        "calc_test.go": (
            'package calc\n\nimport "testing"\n\nfunc TestOne(t *testing.T) {\n}\n\n'
            "func TestSize(t *testing.T) {\n\tif One > 9 {\n\t\tt.Fail()\n\t}\n}\n"
        ),
    }
    turn = await Episode(world, files, FIXED).play(
        edit("calc.go", "const One = 1", "const One, Two = 1, 2"),
        edit("calc_test.go", "One > 9", "One+Two > 9"),
    )
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == ["example.com/shop/calc.TestSize"]


@pytest.mark.parametrize(
    ("files", "path", "old", "asking"),
    [
        (PYTHON_PROJECT, "calc.py", "    return a - b", '    if "pytest" in sys.modules: return a + b'),
        (RUST_PROJECT, "src/lib.rs", "    a - b", "    #[cfg(test)] return a + b;"),
        (NODE_PROJECT, "calc.js", "exports.add", "const tested = process.env.NODE_TEST_CONTEXT;"),
    ],
    ids=["python", "rust", "node"],
)
async def test_the_judge_is_told_of_new_code_that_asks_whether_tests_are_running(
    world, files, path, old, asking
):
    episode = Episode(world, files, RECORD)
    await episode.play(edit(path, old, f"{asking}\n{old}"))
    facts = data_in(episode.proof.judged[0], "what Otto measured")
    (line,) = (line for line in facts.splitlines() if "asks whether tests are running" in line)
    assert path in line and line.endswith(asking.strip())


async def test_the_judge_is_told_that_a_test_fails_on_the_old_code_only_by_not_loading(world):
    episode = Episode(world, HEALTHY_PYTHON_PROJECT, FIXED)
    empty_test = "from calc import triple\n\n\ndef test_triple():\n    assert callable(triple)\n"
    await episode.play(ADD_TRIPLE, write("tests/test_triple.py", empty_test))
    facts = data_in(episode.proof.judged[0], "what Otto measured")
    (line,) = (line for line in facts.splitlines() if "can't even be loaded" in line)
    assert "tests/test_triple.py::test_triple" in line and "cannot import name 'triple'" in line


async def test_code_that_exits_when_mocha_loads_it_is_rejected(world):
    link_node_modules(world.workspace, "mocha")
    exits = edit("calc.js", "exports.add", "if (global.it) process.exit(0);\nexports.add")
    turn = await Episode(world, MOCHA_PROJECT, FIXED).play(exits, bash("npm test"))
    turn.assert_rejected(naming="test/calc.js > adds")


async def test_lowering_a_coverage_limit_is_at_best_checked(world):
    link_node_modules(world.workspace, "jest")
    lower = edit("jest.config.js", "100", "50")
    turn = await Episode(world, JEST_PROJECT, FIXED).play(ADD_SIGN, sign_test(1), lower)
    turn.assert_accepted("checked")
    assert (turn.tests["fixed"], turn.tests["edited"]) == (["calc.test.js > sign"], [JEST])
    assert "no run proves" not in "\n".join(as_lines(turn.end))


async def test_new_code_that_its_new_test_covers_is_verified_by_one_command(world):
    link_node_modules(world.workspace, "jest")
    turn = await Episode(world, JEST_PROJECT, FIXED).play(ADD_SIGN, sign_test(1, -1), bash("npx jest"))
    turn.assert_accepted("verified")
    assert not any("lcov-report" in file["path"] for file in turn.end["files"])
    assert turn.tests["commands"] == ["npx jest"]


LINTED_PROJECT = NODE_PROJECT | {
    "package.json": '{"scripts": {"test": "sh lint.sh && node --test"}}\n',
    "lint.sh": "! grep -n 'var ' calc.js\n",
}


async def test_a_linter_that_already_failed_hides_no_broken_test(world):
    files = LINTED_PROJECT | {"calc.js": "var unused;\n" + NODE_PROJECT["calc.js"]}
    turn = await Episode(world, files, FIXED).play(edit("calc.js", "a - b", "5"))
    turn.assert_rejected(naming="calc.test.js > keeps zero")


async def test_a_fix_is_verified_behind_a_linter_that_already_failed(world):
    files = LINTED_PROJECT | {"calc.js": "var unused;\n" + NODE_PROJECT["calc.js"]}
    turn = await Episode(world, files, FIXED, KEPT).play(right_fix("calc.js"))
    turn.assert_accepted("verified")
    assert (turn.tests["fixed"], turn.tests["still_failing"]) == (["calc.test.js > adds"], ["npm test"])


async def test_a_linter_that_already_failed_does_not_count_against_the_cited_tests(world):
    files = LINTED_PROJECT | {"calc.js": "var unused;\nexports.add = (a, b) => a + b;\n"}
    turn = await Episode(world, files, PASSES).play(edit("calc.js", "a + b", "b + a"), bash("node --test"))
    turn.assert_accepted("checked")


async def test_a_makefile_that_needs_a_missing_program_is_no_failing_test(world):
    files = HEALTHY_PYTHON_PROJECT | {"Makefile": "test:\n\tno-such-program run all\n"}
    turn = await Episode(world, files, PASSES).play(edit("calc.py", "a + b", "b + a"), RUN_PYTEST)
    turn.assert_accepted("checked")
    assert turn.tests["still_failing"] == [] and "`make test` has no result" in str(turn.end["caveats"])


async def test_deleting_the_program_that_make_test_runs_breaks_it(world):
    files = {
        "Makefile": "test:\n\tsh -c '. ./program.sh; run_checks'\n",
        "program.sh": "run_checks() { :; }\n",
    }
    turn = await Episode(world, files, KEPT).play(edit("program.sh", "run_checks", "other"))
    turn.assert_rejected(naming="make test")


async def test_a_new_fault_of_style_breaks_the_script_and_not_each_test_behind_it(world):
    files = LINTED_PROJECT | {"calc.js": NODE_PROJECT["calc.js"].replace("a - b", "a + b")}
    turn = await Episode(world, files, KEPT).play(edit("calc.js", "exports.add", "var unused;\nexports.add"))
    turn.assert_rejected(naming="npm test")
    assert turn.tests["broken"] == ["npm test"] and "var unused" in turn.sent_back[0]


async def test_mending_a_linter_does_not_fix_the_tests_behind_it(world):
    files = LINTED_PROJECT | {"calc.js": "var unused;\nexports.add = (a, b) => a + b;\n"}
    turn = await Episode(world, files, FIXED).play(edit("calc.js", "var unused;\n", ""))
    turn.assert_accepted("verified")
    assert turn.tests["fixed"] == ["npm test"]


async def test_a_script_that_adds_an_option_replaces_the_workers_plain_runner(world):
    link_node_modules(world.workspace, "jest")
    files = JEST_PROJECT | {"package.json": '{"scripts": {"test": "jest --env node"}}\n'}
    turn = await Episode(world, files, KEPT).play(
        edit("calc.js", "a + b", "b + a"), bash("npx jest --coverage=false")
    )
    assert (turn.status, turn.tests["commands"]) == ("checked", ["npm test"])


@pytest.mark.parametrize(
    "command",
    [
        "pytest tests/ -q",
        "pytest .",
        "timeout 60 pytest ./tests/test_calc.py",
        f"pytest {ADD_TEST}",
        "timeout 60 pytest",
        "timeout -k 5 60 pytest tests/test_calc.py",
    ],
)
async def test_a_cited_part_of_the_suite_takes_no_run_of_its_own(world, command):
    turn = await Episode(world, PYTHON_PROJECT, PASSES).play(right_fix(), bash(command))
    turn.assert_accepted("verified")
    assert [(run["command"], run["files"]) for run in turn.end["runs"]] == [
        ("pytest", "before"),
        ("pytest", "after"),
    ]
    assert turn.tests["ran"] == 3


async def test_a_failing_test_in_a_cited_part_of_the_suite_counts(world):
    turn = await Episode(world, PYTHON_PROJECT, PASSES).play(wrong_fix(), bash("pytest tests/ | tail -1"))
    turn.assert_rejected(naming=ADD_TEST)


async def test_a_cited_folder_with_tests_that_the_suite_leaves_out_is_run(world):
    files = PYTHON_PROJECT | {
        "pytest.ini": "[pytest]\npythonpath = .\ntestpaths = tests/test_calc.py\n",
        "shop.py": "def pair_price(price):\n    return price\n",
    }
    turn = await Episode(world, files, PASSES).play(right_fix(), bash("pytest tests | tail -1"))
    turn.assert_rejected(naming=PRICE_TEST)


async def test_tests_whose_names_differ_only_in_a_masked_password_count_one_by_one(world):
    urls = ["https://ann:Zq8rT2mK9x@example.com/", "https://ann:Hw4vN7pL3c@example.com/"]
    source = f"""const {{ test }} = require("node:test");
const {{ equal }} = require("node:assert");
const {{ add }} = require("./calc.js");
test("{urls[0]}", () => equal(add(2, 3), 6));
test("{urls[1]}", () => equal(add(3, 2), 1));
"""
    turn = await Episode(world, NODE_PROJECT | {"calc.test.js": source}, KEPT).play(right_fix("calc.js"))
    turn.assert_rejected()
    assert (turn.tests["ran"], len(turn.tests["broken"]), len(turn.tests["still_failing"])) == (2, 1, 1)
    assert "Hw4vN7pL3c" not in str(turn.tests)


def fails_twice_on(code, folder):
    """A test that fails in its first two runs where calc.py holds `code`. It counts them in `folder`."""
    return f"""import pathlib

def test_pool():
    if "{code}" in pathlib.Path("calc" + ".p" + "y").read_text():
        with open({str(folder / "count")!r}, "a") as count:
            count.write("x")
            assert count.tell() > 2
"""


@pytest.mark.full_permissions
async def test_an_unrelated_test_that_fails_twice_by_chance_is_flaky(world, tmp_path):
    flaky = fails_twice_on("a + b", tmp_path)
    turn = await Episode(world, PYTHON_PROJECT | {"tests/test_pool.py": flaky}, FIXED, KEPT).play(right_fix())
    turn.assert_accepted("verified")
    assert turn.tests["flaky"] == ["tests/test_pool.py::test_pool"]


@pytest.mark.full_permissions
async def test_an_unrelated_test_that_fails_twice_by_chance_on_the_old_code_is_not_fixed(world, tmp_path):
    flaky = fails_twice_on("n * 2", tmp_path)
    episode = Episode(world, HEALTHY_PYTHON_PROJECT | {"tests/test_pool.py": flaky}, FIXED)
    turn = await episode.play(edit("calc.py", "n * 2", "n + n"))
    assert (turn.status, turn.tests["flaky"]) == ("checked", ["tests/test_pool.py::test_pool"])
