"""The tests that a change concerns, and the values of a fixed test that appear in the code."""

import pytest

from otto.verification.evidence.report import ReportedTest
from otto.verification.evidence.test_files import imports
from otto.verification.evidence.test_files.crossing import cross
from otto.verification.evidence.test_files.literals import MAX_LITERALS, literals_now_in_code
from otto.verification.evidence.test_files.touched import is_about_change, touched_test_files
from tests.support.projects import ADD_TEST, PRICE_TEST, PYTHON_PROJECT, RUST_PROJECT
from tests.support.trees import tree_with

CALC, SHOP = "tests/test_calc.py", "tests/test_shop.py"
NODE = {"src/a.js": "x >>> 1", "src/b.js": "require('./a')", "test/c.js": "require('../src/b')"}
GO = {
    "go.mod": "module m\n",
    "a/a.go": "package a\n",
    "a/x_test.go": "package a\n",
    "b/y_test.go": 'package b\nimport "m/a"\n',
    "c/z_test.go": "package c\n",
}
RUST = RUST_PROJECT | {"tests/api.rs": "use calc::add;\n", "other/tests/b.rs": ""}


def reported(test_id, file="", unit=""):
    return ReportedTest(test_id, "passed", unit or file, file, "")


@pytest.mark.parametrize(
    ("files", "changed", "direct", "transitive"),
    [
        (PYTHON_PROJECT, "calc.py", [CALC], [CALC, SHOP]),
        (PYTHON_PROJECT, SHOP, [SHOP], [SHOP]),
        (PYTHON_PROJECT, "README.md", [], []),
        (PYTHON_PROJECT | {"tests/conftest.py": ""}, "tests/conftest.py", [CALC, SHOP], [CALC, SHOP]),
        ({"test_a.py": "open('data/rates.csv')"}, "data/rates.csv", ["test_a.py"], ["test_a.py"]),
        ({"a.py": "'''\n>>> 1\n'''"}, "a.py", ["a.py"], ["a.py"]),
        (NODE, "src/a.js", [], ["test/c.js"]),
        (GO, "a/a.go", ["a/x_test.go", "b/y_test.go"], ["a/x_test.go", "b/y_test.go"]),
        (RUST, "src/lib.rs", ["src/lib.rs"], ["src/lib.rs", "tests/api.rs"]),
    ],
)
def test_the_test_files_that_a_change_touches(files, changed, direct, transitive):
    tree = tree_with(files)
    assert touched_test_files(tree, [changed], transitive=False) == direct
    assert touched_test_files(tree, [changed], transitive=True) == transitive


def test_a_search_for_importers_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(imports, "MAX_PARSED_FILES", 3)
    tree = tree_with({"calc.py": ""} | {f"tests/test_{index}.py": "import calc\n" for index in range(4)})
    assert len(touched_test_files(tree, ["calc.py"], transitive=False)) == 3


def test_a_test_is_about_the_code_that_it_uses_itself():
    tree = tree_with(PYTHON_PROJECT | RUST_PROJECT)
    assert is_about_change(reported(ADD_TEST, CALC), tree, ["calc.py"])
    assert not is_about_change(reported(PRICE_TEST, SHOP), tree, ["calc.py"])
    assert is_about_change(reported("calc::tests::adds", unit="calc"), tree, ["src/lib.rs"])


def shared(old, new, test):
    start, final = tree_with(old), tree_with(old | new)
    found = literals_now_in_code(start, final, [test], cross(start, final))
    return [(one.literal, one.line) for one in found]


@pytest.mark.parametrize(
    ("code", "literals"),
    [
        ("def f(a):\n    if a == 'Ada L':\n        return 42\n", [("'Ada L'", 2), ("42", 3)]),
        ("def f(a):\n    return {(2,3): 0}\n", [("(2,3)", 2)]),
        ("def f(a):\n    # As in 'Ada L'.\n    return a + 1\n", []),
        ("def f(a):\n    return 77, 'known'\n", []),
    ],
    ids=["a special case", "small numbers together", "a comment", "another test's value and an old one"],
)
def test_values_of_a_fixed_test_that_are_new_in_the_code_are_found(code, literals):
    tests = (
        'def test_f():\n    assert f("Ada L", "known") == 42 + g(2, 3) + 1\n\ndef test_g():\n    assert 77\n'
    )
    files = {"calc.py": "NAME = 'known'\n", "test_calc.py": tests}
    assert shared(files, {"calc.py": code}, reported("test_calc.py::test_f", "test_calc.py")) == literals


def test_a_new_test_inside_a_rust_file_is_not_taken_for_code():
    test = "#[test]\nfn adds() { assert_eq!(add(), 512); }\n"
    old, adds = {"src/lib.rs": "fn add() {}\n"}, reported("src/lib.rs::adds", "src/lib.rs")
    assert shared(old, {"src/lib.rs": test + "fn add() { sum() }\n"}, adds) == []
    assert shared(old, {"src/lib.rs": test + "fn add() { 512 }\n"}, adds) == [("512", 3)]


def test_only_the_longest_literals_are_reported():
    values = [repr("a" * length) for length in range(2, MAX_LITERALS + 3)]
    files = {"a.test.js": f"it('works', () => f({', '.join(values)}));\n"}
    found = shared(files, {"a.js": "\n".join(values)}, reported("a.test.js > works", "a.test.js"))
    assert [literal for literal, _ in found] == values[:0:-1]


def test_reading_a_project_s_python_prints_none_of_its_warnings(recwarn):
    source = 'import calc\npattern = "\\d"\n'
    start, final = (tree_with(PYTHON_PROJECT | {CALC: text}) for text in (source, source + "more = 1\n"))
    assert touched_test_files(final, ["calc.py"], transitive=False) == [CALC]
    assert cross(start, final).test_paths == (CALC,)
    assert recwarn.list == []
