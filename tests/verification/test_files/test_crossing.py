"""Dividing a change into tests and code, and crossing the two."""

import json
import tomllib

import pytest

from otto.code.file_types import MAX_BYTES
from otto.verification.evidence.test_files.crossing import cross
from tests.support.projects import PYTHON_PROJECT, RUST_PROJECT
from tests.support.trees import files_in, tree_with

RUST = RUST_PROJECT["src/lib.rs"]
DOCTEST = 'def add(a, b):\n    """Add.\n\n    >>> add(2, 3)\n    5\n    """\n    return a - b\n'
RUST_EXAMPLE = (
    "/// ```\n/// assert_eq!(calc::add(2, 3), 5);\n/// ```\npub fn add(a: i32, b: i32) -> i32 { a - b }\n"
)


def crossed(files, changes, known=()):
    return cross(tree_with(files), tree_with(files | changes), known_test_files=known)


def test_each_crossed_tree_has_the_code_of_one_side_and_the_tests_of_the_other():
    code = {"calc.py": "new", "shop.py": None, "extra.py": "new"}
    tests = {"tests/test_calc.py": "new", "tests/test_shop.py": None, "tests/deep/test_new.py": "new"}
    crossing = crossed(PYTHON_PROJECT, code | tests)
    assert files_in(crossing.old_tests_on_new_code) == files_in(tree_with(PYTHON_PROJECT | code))
    assert files_in(crossing.new_tests_on_old_code) == files_in(tree_with(PYTHON_PROJECT | tests))
    assert crossing.edited_paths == ("tests/test_calc.py", "tests/test_shop.py")


TEST_PATHS = """
conftest.py pytest.ini sitecustomize.py unittest.py src/test_a.py tests/data/a.csv a_test.go
pkg/testdata/a.txt src/a.test.ts src/__snapshots__/a.test.js.snap jest.config.js vitest.setup.ts
crates/a/tests/b.rs app/src/test/java/ATest.java spec/a_spec.rb out.golden
"""


@pytest.mark.parametrize("path", TEST_PATHS.split())
def test_tests_and_their_data_and_settings_belong_to_the_tests(path):
    crossing = crossed({path: "old"}, {path: "new"})
    assert (crossing.test_paths, crossing.code_paths) == ((path,), ())


@pytest.mark.parametrize(
    ("path", "others"),
    [
        ("latest.py", {}),
        ("app/testing.py", {}),
        ("spec/api.yaml", {}),
        (".github/workflows/run-tests.yml", {}),
        ("app/unittest.py", {"app/__init__.py": ""}),
        ("app/ab_test.py", {"app/main.py": "from app import ab_test\n"}),
        ("app/test/client.py", {"app/main.py": "from app.test.client import Client\n"}),
        ("fixtures.json", {"app.py": "open('fixtures.json')", "test_app.py": "open('fixtures.json')"}),
        ("expected.txt", {}),
    ],
)
def test_code_that_only_looks_like_a_test_is_code(path, others):
    crossing = crossed(others | {path: "old"}, {path: "new"})
    assert (crossing.test_paths, crossing.code_paths) == ((), (path,))


def test_data_that_only_tests_name_belongs_to_them():
    files = {"expected.txt": "5", "test_a.py": "open('expected.txt')"}
    assert crossed(files, {"expected.txt": "6"}).edited_paths == ("expected.txt",)


def test_importing_a_test_from_the_code_does_not_make_it_code():
    files = {"app/test_a.py": "old", "app/main.py": ""}
    crossing = crossed(files, {"app/test_a.py": "new", "app/main.py": "from app import test_a\n"})
    assert crossing.test_paths == ("app/test_a.py",)


def test_a_file_in_which_a_runner_found_tests_belongs_to_them_whatever_its_name():
    assert crossed({"checks.js": "old"}, {"checks.js": "new"}, ["checks.js"]).test_paths == ("checks.js",)


# Each file has the code `a - b`, and a test that changes from the first text to the second.
MIXED = {
    "rust test": ("src/lib.rs", RUST, "5);", "6);"),
    "rust ignore": ("src/lib.rs", RUST, "#[test]\n    fn adds", "#[test]\n    #[ignore]\n    fn adds"),
    "rust example": ("src/lib.rs", RUST_EXAMPLE, "5);", "6);"),
    "doctest": ("calc.py", DOCTEST, "    5\n", "    6\n"),
    "python test": (
        "calc.py",
        "def add(a, b):\n    return a - b\n\ndef test_add():\n    assert 5\n",
        "5",
        "6",
    ),
    "make": ("Makefile", "all:\n\techo a - b\n\ntest:\n\tpytest\n", "pytest", "true"),
    "ini": ("setup.cfg", "[metadata]\nname = a - b\n[tool:pytest]\naddopts = -q\n", "-q", "-k no"),
    "vite": ("vite.config.ts", "export default { base: 'a - b', test: { exclude: [] } }\n", "[]", "['a']"),
}


@pytest.mark.parametrize(("path", "text", "old_test", "new_test"), MIXED.values(), ids=MIXED)
@pytest.mark.parametrize("is_from_windows", [False, True], ids=["plain", "BOM and CRLF"])
def test_tests_that_share_a_file_with_the_code_are_crossed(path, text, old_test, new_test, is_from_windows):
    def version(*, is_fixed, is_edited):
        content = text.replace("a - b", "a + b") if is_fixed else text
        content = content.replace(old_test, new_test) if is_edited else content
        return {path: "\ufeff" + content.replace("\n", "\r\n") if is_from_windows else content}

    old = version(is_fixed=False, is_edited=False)
    fixed, edited = version(is_fixed=True, is_edited=False), version(is_fixed=False, is_edited=True)
    both = crossed(old, version(is_fixed=True, is_edited=True), [path])
    assert both.test_paths == both.code_paths == both.edited_paths == (path,)
    assert both.old_tests_on_new_code.text(path).split() == tree_with(fixed).text(path).split()
    assert both.new_tests_on_old_code.text(path).split() == tree_with(edited).text(path).split()
    assert crossed(old, fixed, [path]).test_paths == crossed(old, edited, [path]).code_paths == ()


def test_a_first_rust_test_is_added_to_the_old_code():
    untested = RUST.partition("#[cfg")[0]
    crossing = crossed({"src/lib.rs": untested}, {"src/lib.rs": RUST.replace("a - b", "a + b")})
    assert crossing.new_tests_on_old_code.text("src/lib.rs").split() == RUST.split()
    assert "test" not in crossing.old_tests_on_new_code.text("src/lib.rs") and not crossing.edited_paths


def test_formatting_rust_changes_no_test():
    formatted = RUST.replace("(add(2, 3), 5)", "(\n add(2, 3), // the sum\n 5,\n)")
    assert crossed({"src/lib.rs": RUST}, {"src/lib.rs": formatted}).test_paths == ()


@pytest.mark.parametrize(
    ("path", "template", "load"),
    [
        (
            "pyproject.toml",
            '[project]\nversion = "%s"\n[tool.pytest.ini_options]\naddopts = "%s"\n',
            tomllib.loads,
        ),
        ("Cargo.toml", '[package]\nversion = "%s"\n[lib]\ndoctest = "%s"\n', tomllib.loads),
        ("package.json", '{"scripts": {"build": "%s", "test": "%s"}}', json.loads),
    ],
)
def test_test_settings_are_crossed_apart_from_a_projects_other_settings(path, template, load):
    old = {path: template % ("old", "old")}
    crossing = crossed(old, {path: template % ("new", "new")})
    assert load(crossing.old_tests_on_new_code.text(path)) == load(template % ("new", "old"))
    assert load(crossing.new_tests_on_old_code.text(path)) == load(template % ("old", "new"))
    assert crossing.changes_shared_setup and crossing.edited_paths == (path,)
    assert crossed(old, {path: template % ("new", "old")}).test_paths == ()
    assert crossed(old, {path: "{broken"}).code_paths == (path,)


PYTHON_TEST = "import a\n\n@pytest.mark.parametrize('n', [1, 2])\ndef test_a(n):\n    assert a.f(n)\n"
JS_TEST = (
    "import { a } from './a';\ndescribe('a', () => {\n  it('b', () => {\n    expect(a).toBe(1);\n  });\n});\n"
)
RUST_MACROS = "case!(a, 1);\ncase!(b, 2);\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "is_edit"),
    [
        ("test_a.py", PYTHON_TEST, "import a\n", "import a, b\ndef test_b(): ...\n", False),
        ("test_a.py", PYTHON_TEST, "'n'", '"n"', False),
        ("test_a.py", PYTHON_TEST, "[1, 2]", "[0, 1, 2]", False),
        ("test_a.py", PYTHON_TEST, "[1, 2]", "[1]", True),
        ("test_a.py", PYTHON_TEST, "    assert", "    return\n    assert", True),
        ("test_a.py", PYTHON_TEST, "def test", "@pytest.mark.skip\ndef test", True),
        ("test_a.py", PYTHON_TEST, "f(n)\n", "f(n)\ndef test_a(): ...\n", True),
        ("a.test.js", JS_TEST, "  });\n", "  });\n  it('c', () => {\n    expect(2);\n  });\n", False),
        ("a.test.js", JS_TEST, "{ a }", "{ a, b }", False),
        ("a.test.js", JS_TEST, "    expect", "    return;\n    expect", True),
        ("a.test.js", JS_TEST, "it(", "it.skip(", True),
        ("tests/a.rs", RUST_MACROS, "2);\n", "2);\ncase!(c, 3);\n", False),
        ("tests/a.rs", RUST_MACROS, "a, 1", "a, 0", True),
        ("src/lib.rs", RUST, "super::*;", "super::*;\n#[test]\nfn more() {}", False),
        ("tests/data.csv", "a\nb\n", "b", "c", True),
    ],
)
def test_adding_a_test_differs_from_editing_one(path, text, old, new, is_edit):
    crossing = crossed({path: text}, {path: text.replace(old, new)})
    assert (crossing.test_paths, bool(crossing.edited_paths)) == ((path,), is_edit)


@pytest.mark.parametrize(
    ("path", "others", "is_shared"),
    [
        ("tests/test_a.py", {"tests/test_b.py": ""}, False),
        ("tests/test_a.py", {"tests/test_b.py": "from tests.test_a import helper\n"}, True),
        ("tests/helpers.py", {}, True),
        ("a_test.go", {"b_test.go": ""}, True),
    ],
)
def test_a_change_that_other_test_files_can_feel_is_told_apart(path, others, is_shared):
    assert crossed(others | {path: "old"}, {path: "new"}).changes_shared_setup is is_shared


def test_a_file_that_is_too_large_to_split_counts_as_code():
    large = RUST + "//" + "a" * MAX_BYTES
    crossing = crossed({"src/lib.rs": large}, {"src/lib.rs": large.replace("5);", "6);")})
    assert (crossing.test_paths, crossing.code_paths) == ((), ("src/lib.rs",))
